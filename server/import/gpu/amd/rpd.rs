//! The database of rocmProfileData. Its tables start with `rocpd_` too, but its schema is its own.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::import::gpu::database::{Database, has_table};
use crate::import::gpu::{Join, device_frame, host_frame};
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::build::spans::Span;
use crate::profile::{Builder, ImportError, LaunchConfig, TimeBase};

pub fn recognise(head: &Head) -> bool {
    has_table(head, "rocpd_api_ops")
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    builder.time_base = TimeBase::System(0);
    let (mut database, mut join) = (Database::open(source)?, Join::default());
    let (strings, arguments) =
        (database.texts("rocpd_string", "id string")?, database.texts("rocpd_ustring", "id string")?);
    let (mut launches, mut configs) = (HashMap::default(), HashMap::default());
    database.each("rocpd_api_ops", "api_id op_id", |row| _ = launches.insert(row.int("op_id"), row.int("api_id")))?;
    database.each(
        "rocpd_kernelapi",
        "api_ptr_id gridX gridY gridZ workgroupX workgroupY workgroupZ groupSegmentSize",
        |row| {
            let (grid, block) =
                (row.sizes(["gridX", "gridY", "gridZ"]), row.sizes(["workgroupX", "workgroupY", "workgroupZ"]));
            configs.insert(
                row.int("api_ptr_id"),
                LaunchConfig { grid, block, registers: None, shared_memory: row.size("groupSegmentSize") },
            );
        },
    )?;
    let mut threads: IndexMap<_, Vec<Span>, RandomState> = IndexMap::default();
    database.each("rocpd_api", "id pid tid start end apiName_id args_id", |row| {
        // A range has its text as its argument, in a table of its own from schema 3.
        let name = match (strings.get(row.get("apiName_id")), arguments.get(row.get("args_id"))) {
            ("UserMarker", "") => strings.get(row.get("args_id")),
            ("UserMarker", text) | (text, _) => text,
        };
        let span = row.span(host_frame(builder, name), join.call(row.int("id")));
        threads
            .entry(builder.labels([("process", row.text("pid")), ("thread", row.text("tid"))]))
            .or_default()
            .push(span);
    })?;
    database.each("rocpd_op", "id gpuId queueId start end description_id opType_id", |row| {
        let name = Some(strings.get(row.get("description_id")))
            .filter(|name| !name.is_empty())
            .unwrap_or(strings.get(row.get("opType_id")));
        let launch = launches.get(&row.int("id"));
        let config = builder.launch_config(launch.and_then(|call| configs.get(call)).copied().unwrap_or_default());
        let (frame, call) = (device_frame(builder, name), launch.map_or(0, |&call| join.call(call)));
        let labels = builder.labels([("device", row.text("gpuId")), ("stream", row.text("queueId"))]);
        join.streams.entry(labels).or_default().push(row.work(frame, call, config));
    })?;
    join.names.gives_grid_in_threads = super::hip::gives_grid_in_threads;
    join.threads = threads.into_iter().collect();
    join.finish_or(builder, "runTracer.sh")
}
