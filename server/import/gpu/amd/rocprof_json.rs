//! The JSON of rocprofv3: for each process, records that refer to tables by id.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::import::gpu::{DeviceWork, Join, blocks, device_frame, host_frame};
use crate::import::read::head::Head;
use crate::import::read::json::Reader;
use crate::import::read::source::Source;
use crate::profile::build::spans::Span;
use crate::profile::{Builder, ImportError, LaunchConfig, TimeBase};

const TOP: &str = "rocprofiler-sdk-tool";

pub fn recognise(head: &Head) -> bool {
    head.has_key(&[TOP])
}

/// The small objects that wrap a number or three.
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

pub fn read(source: &mut Source, builder: &mut Builder) -> Result<(), ImportError> {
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

    fn add(self, join: &mut Join, builder: &mut Builder) {
        const GPU: u32 = 2;
        let gpus = || self.agents.iter().filter(|agent| agent.kind == GPU);
        gpus().for_each(|gpu| builder.device(gpu.product_name.clone().unwrap_or_default()));
        let markers: HashMap<u64, &str> =
            self.strings.marker_api.iter().map(|marker| (marker.key, &*marker.value)).collect();
        let (process, mut threads) = (self.id.handle.to_string(), IndexMap::<u64, Vec<Span>, RandomState>::default());
        for record in &self.records {
            let (start, end, call) =
                (record.start_timestamp, record.end_timestamp, join.call((&process, record.correlation_id.handle)));
            let operation =
                self.strings.buffer_records.get(record.kind).and_then(|names| names.operations.get(record.operation));
            let (operation, dispatch) = (operation.map_or("", String::as_str), record.dispatch_info.as_ref());
            let agents = [dispatch.map(|dispatch| dispatch.agent_id), record.dst_agent_id, record.src_agent_id];
            if agents.iter().all(Option::is_none) {
                let frame = host_frame(builder, markers.get(&record.correlation_id.handle).unwrap_or(&operation));
                threads.entry(record.thread_id).or_default().push(Span::new(start, end, frame, call));
                continue;
            }
            let symbol = dispatch.and_then(|dispatch| self.symbols.get(&dispatch.kernel_id));
            let config = dispatch.map(|dispatch| {
                let [threads, block] =
                    [dispatch.grid_size, dispatch.workgroup_size].map(|size| size.map(|Size { x, y, z }| [x, y, z]));
                let registers = symbol.and_then(|symbol| symbol.arch_vgpr_count);
                LaunchConfig {
                    grid: blocks(threads, block),
                    block,
                    registers,
                    shared_memory: dispatch.group_segment_size,
                }
            });
            let device =
                agents.into_iter().flatten().find_map(|id| gpus().find(|gpu| gpu.id.handle == id.handle)?.gpu_index);
            let stream =
                record.stream_id.or(dispatch.map(|dispatch| dispatch.queue_id)).map(|id| id.handle.to_string());
            let labels = builder.labels([
                ("process", process.clone()),
                ("device", device.map(|index| index.to_string()).unwrap_or_default()),
                ("stream", stream.unwrap_or_default()),
            ]);
            let (frame, config) = (
                device_frame(builder, symbol.map_or(operation, |symbol| &symbol.kernel_name)),
                builder.launch_config(config.unwrap_or_default()),
            );
            join.streams.entry(labels).or_default().push(DeviceWork {
                start,
                end,
                frame,
                call,
                config,
                ..DeviceWork::default()
            });
        }
        join.threads.extend(
            threads
                .into_iter()
                .map(|(id, spans)| (builder.labels([("process", process.clone()), ("thread", id.to_string())]), spans)),
        );
    }
}
