//! The JSON of rocprofv3: for each process, records that refer to tables by id.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::import::gpu::{DeviceWork, Join, blocks, copy_arguments, device_frame, host_frame};
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::json::Reader;
use crate::profile::build::spans::Span;
use crate::profile::{Builder, ImportError, LaunchConfig, TimeBase};

const TOP: &str = "rocprofiler-sdk-tool";

pub fn recognise(head: &Head) -> bool {
    head.has_key(&[TOP])
}

/// An object that wraps an id, such as `{"handle": 7}`.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Handle {
    #[serde(alias = "internal", alias = "pid")]
    handle: u64,
}

#[derive(Clone, Copy, Deserialize)]
struct Size {
    x: u32,
    y: u32,
    z: u32,
}

#[derive(Deserialize)]
struct Dispatch {
    agent_id: Handle,
    queue_id: Handle,
    kernel_id: u64,
    group_segment_size: Option<u32>,
    workgroup_size: Option<Size>,
    grid_size: Option<Size>,
}

#[derive(Deserialize)]
struct Record {
    kind: usize,
    operation: usize,
    thread_id: u64,
    correlation_id: Handle,
    start_timestamp: i64,
    end_timestamp: i64,
    dispatch_info: Option<Dispatch>,
    /// The size of a copy.
    bytes: Option<i64>,
    stream_id: Option<Handle>,
    src_agent_id: Option<Handle>,
    dst_agent_id: Option<Handle>,
}

#[derive(Deserialize)]
struct Symbol {
    kernel_id: u64,
    kernel_name: String,
    arch_vgpr_count: Option<u32>,
}

#[derive(Deserialize)]
struct Agent {
    id: Handle,
    #[serde(rename = "type")]
    kind: u32,
    gpu_index: Option<i64>,
    product_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Strings {
    buffer_records: Vec<Names>,
    marker_api: Vec<Marker>,
}

#[derive(Deserialize)]
struct Names {
    operations: Vec<String>,
}

#[derive(Deserialize)]
struct Marker {
    key: u64,
    value: String,
}

#[derive(Default)]
struct Process {
    id: Handle,
    agents: Vec<Agent>,
    strings: Strings,
    symbols: HashMap<u64, Symbol>,
    records: Vec<Record>,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    builder.time_base = TimeBase::System(0);
    let (mut json, mut join) = (Reader::new(source, builder)?, Join::default());
    json.object(|json, key| match key {
        TOP => json.array(|json| Process::read(json).map(|process| process.add(&mut join, builder))),
        _ => json.skip(),
    })?;
    json.finish(builder)?;
    join.finish_or(builder, "rocprofv3 --runtime-trace")
}

impl Process {
    fn read(json: &mut Reader) -> Result<Self, ImportError> {
        let mut process = Self::default();
        json.object(|json, key| match key {
            "metadata" => json.value().map(|id| process.id = id),
            "agents" => json.value().map(|agents| process.agents = agents),
            "strings" => json.large().map(|strings| process.strings = strings),
            "kernel_symbols" => json.array(|json| {
                json.value().map(|symbol: Symbol| drop(process.symbols.insert(symbol.kernel_id, symbol)))
            }),
            "buffer_records" => json.object(|json, kind| match kind {
                "kernel_dispatch" | "memory_copy" | "hip_api" | "hsa_api" | "marker_api" | "rccl_api" => {
                    json.array(|json| json.value().map(|record| process.records.push(record)))
                }
                _ => json.skip(),
            }),
            _ => json.skip(),
        })?;
        Ok(process)
    }

    fn gpus(&self) -> impl Iterator<Item = &Agent> {
        const GPU: u32 = 2;
        self.agents.iter().filter(|agent| agent.kind == GPU)
    }

    fn add(self, join: &mut Join, builder: &mut Builder) {
        self.gpus().for_each(|gpu| builder.device(gpu.product_name.clone().unwrap_or_default()));
        let markers: HashMap<u64, &str> =
            self.strings.marker_api.iter().map(|marker| (marker.key, &*marker.value)).collect();
        let process = self.id.handle.to_string();
        let mut threads = IndexMap::<u64, Vec<Span>, RandomState>::default();
        for record in &self.records {
            let call = join.call((&process, record.correlation_id.handle));
            if record.agents().next().is_some() {
                self.add_work(record, call, &process, join, builder);
            } else {
                let name = markers.get(&record.correlation_id.handle).copied().unwrap_or(self.operation(record));
                let span = Span::new(record.start_timestamp, record.end_timestamp, host_frame(builder, name), call);
                threads.entry(record.thread_id).or_default().push(span);
            }
        }
        for (id, spans) in threads {
            let labels = builder.labels([("process", process.clone()), ("thread", id.to_string())]);
            join.threads.push((labels, spans));
        }
    }

    /// The name of a call, or of a kind of copy.
    fn operation(&self, record: &Record) -> &str {
        let names = self.strings.buffer_records.get(record.kind);
        names.and_then(|names| names.operations.get(record.operation)).map_or("", String::as_str)
    }

    fn add_work(&self, record: &Record, call: u32, process: &str, join: &mut Join, builder: &mut Builder) {
        let dispatch = record.dispatch_info.as_ref();
        let symbol = dispatch.and_then(|dispatch| self.symbols.get(&dispatch.kernel_id));
        let device = record.agents().find_map(|id| self.gpus().find(|gpu| gpu.id.handle == id.handle)?.gpu_index);
        let stream = record.stream_id.or(dispatch.map(|dispatch| dispatch.queue_id));
        let labels = builder.labels([
            ("process", process.to_owned()),
            ("device", device.map(|index| index.to_string()).unwrap_or_default()),
            ("stream", stream.map(|id| id.handle.to_string()).unwrap_or_default()),
        ]);
        let frame = device_frame(builder, symbol.map_or(self.operation(record), |symbol| &symbol.kernel_name));
        let config = builder.launch_config(dispatch.map(|dispatch| dispatch.config(symbol)).unwrap_or_default());
        let (start, end) = (record.start_timestamp, record.end_timestamp);
        let arguments = copy_arguments(record.bytes, &[], builder);
        let work = DeviceWork { start, end, frame, call, config, arguments, ..DeviceWork::default() };
        join.streams.entry(labels).or_default().push(work);
    }
}

impl Record {
    /// The device that a kernel ran on, or a copy's destination and then its source. A host call has no agents.
    fn agents(&self) -> impl Iterator<Item = Handle> {
        let of_kernel = self.dispatch_info.as_ref().map(|dispatch| dispatch.agent_id);
        [of_kernel, self.dst_agent_id, self.src_agent_id].into_iter().flatten()
    }
}

impl Dispatch {
    fn config(&self, symbol: Option<&Symbol>) -> LaunchConfig {
        let [threads, block] = [self.grid_size, self.workgroup_size].map(|size| size.map(|Size { x, y, z }| [x, y, z]));
        let registers = symbol.and_then(|symbol| symbol.arch_vgpr_count);
        LaunchConfig { grid: blocks(threads, block), block, registers, shared_memory: self.group_segment_size }
    }
}
