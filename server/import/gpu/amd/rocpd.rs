//! The rocpd database of rocprofv3. Its ids hold within a `guid`, which stands for one process.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::import::gpu::database::{Database, DatabaseRow, has_table};
use crate::import::gpu::{DeviceWork, Join, blocks, copy_arguments, device_frame, host_frame};
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::build::spans::Span;
use crate::profile::{Builder, ImportError, LaunchConfig, TimeBase, TimeRange};

pub fn recognise(head: &Head) -> bool {
    has_table(head, "rocpd_")
}

/// An id, with the `guid` within which it holds.
type Id = (String, i64);

fn id(row: &DatabaseRow, column: &str) -> Id {
    (row.text("guid"), row.int(column))
}

#[derive(Clone, Default)]
struct Kernel {
    name: String,
    registers: Option<u32>,
}

#[derive(Clone, Default)]
struct Event {
    call: u32,
    /// A range's own text.
    message: Option<String>,
}

/// Where an event ran. From schema 4 on that is a row of `rocpd_track`, and before it is in the event's own columns.
#[derive(Clone)]
struct EventTrack {
    process: String,
    thread: String,
    stream: String,
    device: String,
}

const PLACE_COLUMNS: &str = "pid tid stream_id agent_id src_agent_id dst_agent_id";
const EVENT_COLUMNS: &str = "guid start end start_id end_id track_id event_id name_id";

/// The tables that events refer to.
#[derive(Default)]
struct Tables {
    strings: HashMap<Id, String>,
    kernels: HashMap<Id, Kernel>,
    /// The number of each GPU.
    agents: HashMap<Id, String>,
    events: HashMap<Id, Event>,
    tracks: HashMap<Id, EventTrack>,
    timestamps: HashMap<Id, i64>,
}

impl Tables {
    fn read(database: &mut Database, join: &mut Join, builder: &mut Builder) -> Result<Self, ImportError> {
        let mut tables = Self::default();
        database.each("rocpd_string", "guid id string", |row| {
            tables.strings.insert(id(row, "id"), row.text("string"));
        })?;
        database.each("rocpd_info_kernel_symbol", "guid id kernel_name arch_vgpr_count", |row| {
            let kernel = Kernel { name: row.text("kernel_name"), registers: row.size("arch_vgpr_count") };
            tables.kernels.insert(id(row, "id"), kernel);
        })?;
        database.each("rocpd_info_agent", "guid id type type_index product_name", |row| {
            if row.text("type") == "GPU" {
                tables.agents.insert(id(row, "id"), row.text("type_index"));
                builder.device(row.text("product_name"));
            }
        })?;
        // `correlation_id` is 0; a call and its work share `stack_id`.
        database.each("rocpd_event", "guid id stack_id extdata", |row| {
            let data = serde_json::from_str::<serde_json::Value>(&row.text("extdata")).unwrap_or_default();
            let call = if row.int("stack_id") == 0 { 0 } else { join.call(id(row, "stack_id")) };
            tables.events.insert(id(row, "id"), Event { call, message: data["message"].as_str().map(String::from) });
        })?;
        database.each("rocpd_track", &format!("guid id {PLACE_COLUMNS}"), |row| {
            tables.tracks.insert(id(row, "id"), tables.place_in_columns(row));
        })?;
        database.each("rocpd_timestamp", "guid id value", |row| {
            tables.timestamps.insert(id(row, "id"), row.int("value"));
        })?;
        Ok(tables)
    }

    fn place_in_columns(&self, row: &DatabaseRow) -> EventTrack {
        let gpu_in = |column: &str| row.get(column).and(self.agents.get(&id(row, column)));
        let device = ["agent_id", "dst_agent_id", "src_agent_id"].into_iter().find_map(gpu_in);
        EventTrack {
            process: row.text("pid"),
            thread: row.text("tid"),
            stream: row.text("stream_id"),
            device: device.cloned().unwrap_or_default(),
        }
    }

    fn place(&self, row: &DatabaseRow) -> EventTrack {
        let in_columns = self.place_in_columns(row);
        match row.get("track_id").and(self.tracks.get(&id(row, "track_id"))).cloned() {
            // A copy names its devices itself.
            Some(track) if track.device.is_empty() => EventTrack { device: in_columns.device, ..track },
            track => track.unwrap_or(in_columns),
        }
    }

    /// From schema 4 on, the times are rows of `rocpd_timestamp`.
    fn time(&self, row: &DatabaseRow, builder: &mut Builder) -> Option<TimeRange> {
        let time = |column, id_column| row.get(column).or_else(|| self.timestamps.get(&id(row, id_column)).copied());
        let time = time("start", "start_id").zip(time("end", "end_id")).map(|(start, end)| start..end);
        builder.skip("events without a start or an end", time.is_none().into());
        time
    }

    fn event(&self, row: &DatabaseRow) -> Event {
        self.events.get(&id(row, "event_id")).cloned().unwrap_or_default()
    }

    fn name(&self, row: &DatabaseRow) -> String {
        self.strings.get(&id(row, "name_id")).cloned().unwrap_or_default()
    }

    fn add_work(&self, row: &DatabaseRow, join: &mut Join, builder: &mut Builder) {
        let Some(TimeRange { start, end }) = self.time(row, builder) else { return };
        let Kernel { name, registers } = match row.get("kernel_id") {
            Some(_) => self.kernels.get(&id(row, "kernel_id")).cloned().unwrap_or_default(),
            None => Kernel { name: self.name(row), registers: None },
        };
        let block = row.sizes(["workgroup_size_x", "workgroup_size_y", "workgroup_size_z"]);
        let grid = blocks(row.sizes(["grid_size_x", "grid_size_y", "grid_size_z"]), block);
        let shared_memory = row.size("group_segment_size");
        let config = builder.launch_config(LaunchConfig { grid, block, registers, shared_memory });
        let EventTrack { process, stream, device, .. } = self.place(row);
        let labels = builder.labels([("process", process), ("device", device), ("stream", stream)]);
        let (frame, call) = (device_frame(builder, &name), self.event(row).call);
        let arguments = copy_arguments(row.get("size"), &[], builder);
        let work = DeviceWork { start, end, frame, call, config, arguments, ..DeviceWork::default() };
        join.streams.entry(labels).or_default().push(work);
    }
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    builder.time_base = TimeBase::System(0);
    let (mut database, mut join) = (Database::open(source)?, Join::default());
    let tables = Tables::read(&mut database, &mut join, builder)?;
    let mut threads: IndexMap<_, Vec<Span>, RandomState> = IndexMap::default();
    database.each("rocpd_region", &format!("{EVENT_COLUMNS} {PLACE_COLUMNS}"), |row| {
        let Some(time) = tables.time(row, builder) else { return };
        let (Event { call, message }, EventTrack { process, thread, .. }) = (tables.event(row), tables.place(row));
        let frame = host_frame(builder, &message.unwrap_or_else(|| tables.name(row)));
        let labels = builder.labels([("process", process), ("thread", thread)]);
        threads.entry(labels).or_default().push(Span::new(time.start, time.end, frame, call));
    })?;
    let columns = format!(
        "{EVENT_COLUMNS} {PLACE_COLUMNS} kernel_id size group_segment_size workgroup_size_x workgroup_size_y \
         workgroup_size_z grid_size_x grid_size_y grid_size_z"
    );
    for table in ["rocpd_kernel_dispatch", "rocpd_memory_copy"] {
        database.each(table, &columns, |row| tables.add_work(row, &mut join, builder))?;
    }
    join.threads = threads.into_iter().collect();
    join.finish_or(builder, "rocprofv3 --runtime-trace")
}
