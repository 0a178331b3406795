//! Nsight Systems' SQLite export. Times are nanoseconds, and tables and columns come and go.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::database::{Database, DatabaseRow, Texts, has_table};
use super::nsys_ids::{Numbering, Process, thread_of};
use super::{
    Allocation, Caller, DeviceWork, Join, StepRange, allocated_memory_name, copy_arguments, device_frame, host_frame,
    step_mark,
};
use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::build::spans::Span;
use crate::profile::tracks::events::{Counter, Reading};
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, Labels, LaunchConfig, StackId, Unit};

/// By CUPTI's `copyKind`.
const COPIES: [&str; 14] = [
    "",
    " HtoD",
    " DtoH",
    " HtoA",
    " AtoH",
    " AtoA",
    " AtoD",
    " DtoA",
    " DtoD",
    " HtoH",
    " PtoP",
    " HtoD (Unified)",
    " DtoH (Unified)",
    " DtoD (Unified)",
];
const WHOLE_GRAPH: &str = "CUDA graph";
/// By `srcKind` and `dstKind`.
const MEMORY_KINDS: [&str; 7] = ["Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"];
/// The kinds of memory that are the host's.
const HOST_MEMORY: [i64; 2] = [0, 1];
/// The `memoryOperationType` of an allocation. Any other is a free.
const ALLOCATION: i64 = 0;
/// NVTX's push and pop ranges, and its start and end ranges, each also as NVTXT has them.
const RANGES: [i64; 4] = [59, 60, 70, 71];

pub fn recognise(head: &Head) -> bool {
    has_table(head, "StringIds") || has_table(head, "CUPTI_ACTIVITY_KIND")
}

struct Export<'a> {
    database: Database,
    strings: Texts,
    thread_names: HashMap<i64, i64>,
    numbering: Numbering,
    builder: &'a mut Builder,
    threads: IndexMap<i64, Vec<Span>, RandomState>,
    join: Join,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let mut database = Database::open(source)?;
    let (strings, mut thread_names) = (database.texts("StringIds", "id value")?, HashMap::default());
    database.each("ThreadNames", "globalTid nameId", |row| {
        _ = thread_names.insert(row.int("globalTid"), row.int("nameId"))
    })?;
    database.each("TARGET_INFO_GPU", "name", |row| builder.device(row.text("name")))?;
    let numbering = Numbering::read(&mut database)?;
    let mut export = Export {
        database,
        strings,
        thread_names,
        numbering,
        builder,
        threads: IndexMap::default(),
        join: Join::default(),
    };
    export.device_work()?;
    export.calls()?;
    export.ranges()?;
    export.samples()?;
    export.allocations()?;
    let Export { strings, thread_names, numbering, builder, threads, mut join, .. } = export;
    join.threads = threads
        .into_iter()
        .map(|(id, spans)| (thread_labels(builder, &strings, &thread_names, &numbering, id), spans))
        .collect();
    join.finish_or(builder, "nsys profile --trace=cuda,nvtx --export=sqlite")
}

fn thread_labels(
    builder: &mut Builder,
    strings: &Texts,
    names: &HashMap<i64, i64>,
    numbering: &Numbering,
    global: i64,
) -> Labels {
    let (process, thread) = (Process::of(global), thread_of(global));
    builder.labels([
        ("host", numbering.host(process)),
        ("process", process.pid().to_string()),
        ("thread", format!("{} {thread}", strings.get(names.get(&global).copied())).trim().into()),
    ])
}

impl Export<'_> {
    fn device_work(&mut self) -> Result<(), ImportError> {
        const COLUMNS: &str = "start end deviceId streamId correlationId globalPid mangledName demangledName copyKind \
                               bytes srcKind dstKind \
                               gridX gridY gridZ blockX blockY blockZ registersPerThread staticSharedMemory dynamicSharedMemory";
        let Self { database, strings, numbering, builder, join, .. } = self;
        let (mut all_time, mut time_in_graphs) = (0.0, 0.0);
        for (table, what) in [
            ("CUPTI_ACTIVITY_KIND_KERNEL", ""),
            ("CUPTI_ACTIVITY_KIND_MEMCPY", "Memcpy"),
            ("CUPTI_ACTIVITY_KIND_MEMSET", "Memset"),
            // By default a graph is traced as a whole, and its kernels are in no table.
            ("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", WHOLE_GRAPH),
        ] {
            database.each(table, COLUMNS, |row| {
                let symbol = [row.get("mangledName"), row.get("demangledName")]
                    .map(|id| strings.get(id))
                    .into_iter()
                    .find(|name| !name.is_empty());
                let name = symbol.map_or_else(
                    || format!("{what}{}", COPIES.get(row.int("copyKind") as usize).unwrap_or(&"")),
                    String::from,
                );
                let config = LaunchConfig {
                    grid: row.sizes(["gridX", "gridY", "gridZ"]),
                    block: row.sizes(["blockX", "blockY", "blockZ"]),
                    registers: row.size("registersPerThread"),
                    shared_memory: row
                        .size("staticSharedMemory")
                        .and_then(|size| size.checked_add(row.size("dynamicSharedMemory")?)),
                };
                let process = Process::of(row.int("globalPid"));
                let labels = builder.labels([
                    ("host", numbering.host(process)),
                    ("process", process.pid().to_string()),
                    ("device", numbering.device(process, row.int("deviceId"))),
                    ("stream", row.int("streamId").to_string()),
                ]);
                let call = row.get("correlationId").map_or(0, |id| join.call((process, id)));
                let (frame, config) = (device_frame(builder, &name), builder.launch_config(config));
                let memory_kind = |column| MEMORY_KINDS.get(row.get(column)? as usize).copied();
                let memory_kinds = ["srcKind", "dstKind"].map(|column| memory_kind(column).unwrap_or_default());
                let arguments = copy_arguments(row.get("bytes"), &memory_kinds, builder);
                let work = DeviceWork { arguments, is_copy: what.starts_with("Mem"), ..row.work(frame, call, config) };
                let duration = work.duration().unwrap_or(0) as f64;
                all_time += duration;
                time_in_graphs += if what == WHOLE_GRAPH { duration } else { 0.0 };
                join.streams.entry(labels).or_default().push(work);
            })?;
        }
        if time_in_graphs > 0.05 * all_time {
            builder.warn(format!(
                "{:.0}% of the device time is inside CUDA graphs that were recorded as a whole, so their kernels, gaps and \
                 communication do not show. Record with `nsys profile --cuda-graph-trace=node`.",
                100.0 * time_in_graphs / all_time
            ));
        }
        Ok(())
    }

    /// Each call chain's stack, by its id.
    fn chains(&mut self, table: &'static str) -> Result<HashMap<i64, StackId>, ImportError> {
        let mut chains: HashMap<i64, Vec<(i64, FrameId)>> = HashMap::default();
        self.database.each(table, "id symbol module unresolved kernelMode originalIP stackDepth", |row| {
            let symbol = if row.int("unresolved") == 0 { self.strings.get(row.get("symbol")) } else { "" };
            let kind = if row.int("kernelMode") == 0 { Kind::Native } else { Kind::Os };
            let spec = FrameSpec {
                path: self.strings.get(row.get("module")),
                address: row.int("originalIP") as u64,
                ..FrameSpec::named(symbol, kind)
            };
            chains
                .entry(row.int("id"))
                .or_default()
                .push((row.int("stackDepth"), self.builder.frame(frame_text::classify(spec))));
        })?;
        let stacks = chains.into_iter().map(|(id, mut frames)| {
            frames.sort_unstable();
            (id, self.builder.stack(frames.into_iter().rev().map(|(_, frame)| frame)))
        });
        Ok(stacks.collect())
    }

    fn calls(&mut self) -> Result<(), ImportError> {
        let chains = self.chains("CUDA_CALLCHAINS")?;
        // With backtraces on, a call has a second row that adds nothing.
        let mut calls: IndexMap<_, (Span, Option<i64>), RandomState> = IndexMap::default();
        self.database.each(
            "CUPTI_ACTIVITY_KIND_RUNTIME",
            "start end globalTid correlationId nameId callchainId",
            |row: &DatabaseRow| {
                let name = self.strings.get(row.get("nameId"));
                let name = name
                    .rsplit_once("_v")
                    .filter(|(_, version)| version.len() > 3 && version.parse::<u32>().is_ok())
                    .map_or(name, |(name, _)| name);
                let (thread, id, chain) = (row.int("globalTid"), row.get("correlationId"), row.get("callchainId"));
                let tag = id.map_or(0, |id| self.join.call((Process::of(thread), id)));
                let span = row.span(host_frame(self.builder, name), tag);
                // A range with the same times is around the call.
                self.builder.set_nesting_rank(span.frame, 1);
                let known = calls.entry((thread, span.frame, id.ok_or(span.start))).or_insert((span, chain));
                *known = if chain.is_some() { (span, chain) } else { *known };
            },
        )?;
        let Self { builder, threads, .. } = self;
        let names = |call: FrameId, chain: StackId| {
            let name = builder.describe(call).symbol;
            builder.tree.frames(chain).iter().any(|&frame| builder.describe(frame).symbol == name)
        };
        let chain_of = |id: Option<i64>, shift: i64| chains.get(&id?.checked_add(shift)?).copied();
        // Some exports count `callchainId` from 0 and the chains from 1. The right chain has a frame with the call's
        // name, so the ids are shifted by 1 if more calls then find their name in their chain.
        let hits = |shift: i64| {
            let chained = calls.values().filter_map(|&(span, id)| Some((span.frame, id, chain_of(id, shift)?)));
            let distinct: HashSet<_> = chained.take(2000).collect();
            (distinct.iter().filter(|&&(call, _, chain)| names(call, chain)).count(), distinct.len())
        };
        let shift = i64::from(hits(1) > hits(0));
        for ((thread, ..), (mut span, id)) in calls {
            if let Some(chain) = chain_of(id, shift) {
                (span.callers, span.frame) =
                    if names(span.frame, chain) { builder.tree.node(chain) } else { (chain, span.frame) };
            }
            threads.entry(thread).or_default().push(span);
        }
        Ok(())
    }

    fn ranges(&mut self) -> Result<(), ImportError> {
        let last = self.threads.values().flatten().map(|span| span.end).max();
        self.database.each("NVTX_EVENTS", "start end eventType text textId globalTid", |row| {
            if !RANGES.contains(&row.get("eventType").unwrap_or(RANGES[0])) {
                return;
            }
            let (start, text) = (row.int("start"), row.text("text"));
            let text = if text.is_empty() { self.strings.get(row.get("textId")) } else { &text };
            // A range without an end was still open when the recording stopped.
            let end = row.get("end").or(last.map(|last| last.max(start))).unwrap_or(start);
            let frame = self.builder.frame(FrameSpec::named(&frame_text::without_ids(text), Kind::Span));
            let entry = self.threads.entry(row.int("globalTid"));
            // PyTorch's `emit_nvtx` makes a range of each operator.
            if !text.contains("::") && !text.contains(", seq = ") {
                self.join.ranges.grow_and_insert(frame.index());
            }
            self.join.steps.extend(step_mark(text).map(|mark| StepRange { thread: entry.index(), mark, start, frame }));
            entry.or_default().push(Span::new(start, end, frame, 0));
        })
    }

    /// `--cuda-memory-usage=true` records these.
    fn allocations(&mut self) -> Result<(), ImportError> {
        const COLUMNS: &str = "start globalPid deviceId address bytes memKind memoryOperationType correlationId";
        let mut by_device: IndexMap<(String, String), Vec<Allocation>, RandomState> = IndexMap::default();
        self.database.each("CUDA_GPU_MEMORY_USAGE_EVENTS", COLUMNS, |row| {
            if HOST_MEMORY.contains(&row.int("memKind")) {
                return;
            }
            let (process, size) = (Process::of(row.int("globalPid")), row.int("bytes").max(0));
            let device = (self.numbering.host(process), self.numbering.device(process, row.int("deviceId")));
            by_device.entry(device).or_default().push(Allocation {
                time: row.int("start"),
                // Two processes may use the same address.
                address: row.int("address") as u64 ^ (process.pid() as u64).rotate_right(16),
                bytes: if row.int("memoryOperationType") == ALLOCATION { size } else { -size },
                total: 0,
                caller: Caller::Call(row.get("correlationId").map_or(0, |id| self.join.call((process, id)))),
            });
        })?;
        for ((host, device), mut changes) in by_device {
            add_up(&mut changes);
            let labels = self.builder.labels([("host", &host), ("device", &device)]);
            let name = self.builder.text(&allocated_memory_name(&device));
            let readings =
                changes.iter().map(|change| Reading { time: change.time, value: change.total as f64 }).collect();
            self.builder.annotations.counters.push(Counter {
                labels: labels.clone(),
                name,
                unit: Unit::Bytes,
                readings,
            });
            self.join.allocations.insert(labels, changes);
        }
        Ok(())
    }

    fn samples(&mut self) -> Result<(), ImportError> {
        let chains = self.chains("SAMPLING_CALLCHAINS")?;
        self.database.each("COMPOSITE_EVENTS", "id start globalTid cpuCycles", |row| {
            // The other rows are taken when a thread is switched out, not at the sampling rate.
            if row.get("cpuCycles") != Some(0) {
                let labels = thread_labels(
                    self.builder,
                    &self.strings,
                    &self.thread_names,
                    &self.numbering,
                    row.int("globalTid"),
                );
                let (metric, stack) =
                    (self.builder.metric("cpu_samples", Unit::Count), chains.get(&row.int("id")).copied());
                self.builder.sample(&labels, stack.unwrap_or_default(), row.get("start"), &[(metric, 1.0)]);
            }
        })
    }
}

/// Puts the changes in time order, and gives each its total. A free of memory from before the recording changes nothing.
fn add_up(changes: &mut [Allocation]) {
    changes.sort_by_key(|change| change.time);
    let (mut sizes, mut total): (HashMap<u64, i64>, i64) = Default::default();
    for change in changes {
        total = total.saturating_sub(sizes.remove(&change.address).unwrap_or(0));
        if change.bytes > 0 {
            sizes.insert(change.address, change.bytes);
            total = total.saturating_add(change.bytes);
        }
        change.total = total;
    }
}
