//! Java Flight Recorder, as the JDK and async-profiler write it: chunks that each stand alone.
//!
//! The crate jfrs is not used, since it allocates whatever a count in the file asks for.

mod chunk;
mod waiting;

use std::collections::BTreeMap;
use std::io::{BufRead, Read};

use foldhash::HashMap;

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::build::waits::Wait;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, MetricId, StackId, Unit};
use chunk::{Chunk, HEADER, Value};

const MAGIC: &[u8] = b"FLR\0";
const OLD_VERSION: &[u8] = b"FLR\0\0\0\0\x09";

/// The labels of the events that have each `contextId`. Pyroscope's agent writes that field, and sends these apart.
pub type Contexts = HashMap<i64, BTreeMap<String, String>>;

/// A class of events that become samples.
struct EventKind {
    class: &'static str,
    metric: &'static str,
    unit: Unit,
    /// The field that holds an event's weight. Without such a field, each event weighs 1.
    weight_field: Option<&'static str>,
}

impl EventKind {
    const fn counted(class: &'static str, metric: &'static str) -> Self {
        Self { class, metric, unit: Unit::Count, weight_field: None }
    }

    const fn weighed(class: &'static str, metric: &'static str, unit: Unit, field: &'static str) -> Self {
        Self { class, metric, unit, weight_field: Some(field) }
    }
}

const EVENTS: [EventKind; 19] = [
    EventKind::counted("jdk.ExecutionSample", "samples"),
    EventKind::counted("jdk.CPUTimeSample", "cpu_time_samples"),
    EventKind::counted("jdk.NativeMethodSample", "native_samples"),
    EventKind::weighed("profiler.WallClockSample", "wall_samples", Unit::Count, "samples"),
    EventKind::weighed("jdk.ObjectAllocationInNewTLAB", "alloc_space", Unit::Bytes, "tlabSize"),
    EventKind::weighed("jdk.ObjectAllocationOutsideTLAB", "alloc_space", Unit::Bytes, "allocationSize"),
    // This event estimates the same bytes as the two events above, so it has a metric of its own.
    EventKind::weighed("jdk.ObjectAllocationSample", "sampled_alloc_space", Unit::Bytes, "weight"),
    EventKind::weighed("jdk.JavaMonitorEnter", "lock_delay", Unit::Nanoseconds, "duration"),
    EventKind::weighed("jdk.ThreadPark", "park_delay", Unit::Nanoseconds, "duration"),
    EventKind::weighed("jdk.JavaMonitorWait", "wait_delay", Unit::Nanoseconds, "duration"),
    EventKind::weighed("jdk.SocketRead", "socket_delay", Unit::Nanoseconds, "duration"),
    EventKind::weighed("jdk.SocketWrite", "socket_delay", Unit::Nanoseconds, "duration"),
    EventKind::weighed("jdk.FileRead", "file_delay", Unit::Nanoseconds, "duration"),
    EventKind::weighed("jdk.FileWrite", "file_delay", Unit::Nanoseconds, "duration"),
    EventKind::weighed("jdk.FileForce", "file_delay", Unit::Nanoseconds, "duration"),
    EventKind::weighed("jdk.ThreadSleep", "sleep_delay", Unit::Nanoseconds, "duration"),
    EventKind::weighed("profiler.NativeLock", "native_lock_delay", Unit::Nanoseconds, "duration"),
    EventKind::weighed("profiler.LiveObject", "live_space", Unit::Bytes, "allocationSize"),
    EventKind::weighed("profiler.Malloc", "malloc_space", Unit::Bytes, "size"),
];

pub fn recognise(head: &Head) -> bool {
    head.bytes.starts_with(MAGIC)
}

fn damaged(what: &str) -> ImportError {
    ImportError::unreadable(format_args!(
        "this flight recording is damaged or cut short ({what}); write a whole one with `jcmd PID JFR.dump`"
    ))
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    Reader { contexts: &Contexts::default(), names_files: true, waits: Vec::new(), period: None }.read(source, builder)
}

/// The frames get no files, so that they line up with the pushes that are stored.
pub fn read_pushed(source: &mut InputStream, contexts: &Contexts, builder: &mut Builder) -> Result<(), ImportError> {
    Reader { contexts, names_files: false, waits: Vec::new(), period: None }.read(source, builder)
}

struct Reader<'a> {
    contexts: &'a Contexts,
    /// Whether a method gets the source file that its class's name implies.
    names_files: bool,
    waits: Vec<Wait>,
    /// The nanoseconds between two samples of a running thread.
    period: Option<f64>,
}

impl Reader<'_> {
    fn read(mut self, source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
        while !source.fill_buf()?.is_empty() {
            let mut bytes = source.read_up_to(HEADER as u64)?;
            if bytes.starts_with(OLD_VERSION) {
                return Err(ImportError::unreadable(
                    "this flight recording has version 0.9, of Oracle's JDK 7 and 8, which is not read; record with OpenJDK 8u262 or \
                 later, with JDK 11 or later, or with async-profiler",
                ));
            }
            let size = bytes.get(8..16).and_then(|size| size.try_into().ok()).map_or(0, u64::from_be_bytes);
            source.by_ref().take(size.saturating_sub(HEADER as u64)).read_to_end(&mut bytes)?;
            let chunk = if bytes.len() as u64 == size { Chunk::read(&bytes) } else { None };
            let Some(chunk) = chunk else {
                if builder.series.is_empty() {
                    return Err(damaged("a chunk is not whole"));
                }
                builder.warn("The recording is damaged or cut short, so its later chunks are missing.");
                break;
            };
            self.add_events(&chunk, builder)?;
        }
        builder.add_waits(self.waits);
        let has = |name| builder.metrics.iter().position(|metric| metric.name == name);
        let (default, sampled, exact) =
            (EVENTS.iter().find_map(|event| has(event.metric)), has("sampled_alloc_space"), has("alloc_space"));
        if let (Some(sampled), None) = (sampled, exact) {
            builder.metrics[sampled].name = "alloc_space".into();
        }
        builder.default_metric = default.map(MetricId::at);
        waiting::weigh_against_running(self.period, builder);
        Ok(())
    }

    fn add_events(&mut self, chunk: &Chunk, builder: &mut Builder) -> Result<(), ImportError> {
        let mut stacks = HashMap::default();
        for &(class, bytes) in &chunk.events {
            let (name, event) = (chunk.class_name(class), || chunk.event(class, bytes));
            if let Some(kind) = EVENTS.iter().find(|known| known.class == name) {
                self.add(&event().ok_or_else(|| damaged("an event is not whole"))?, kind, chunk, &mut stacks, builder);
            } else if name == "jdk.ActiveSetting" {
                self.period = event().and_then(|setting| waiting::sampling_period(&setting, chunk)).or(self.period);
            } else if name == "jdk.CPUTimeSamplesLost" {
                let lost = event().and_then(|event| chunk.number(&event, "lostSamples")?.try_into().ok());
                builder.skip("samples of CPU time that the recorder lost", lost.unwrap_or(0));
            } else if !name.starts_with("jdk.") && (name.ends_with("Sample") || name.contains(".WallClock")) {
                builder.skip("samples of a kind that neither the JDK nor async-profiler writes", 1);
            }
        }
        Ok(())
    }

    /// Many events share a stack trace, which is one of the chunk's constants. `stacks` remembers the stack that was made of
    /// each such constant, by the constant's address in memory.
    fn add(
        &mut self,
        event: &Value,
        &EventKind { metric, unit, weight_field, .. }: &EventKind,
        chunk: &Chunk,
        stacks: &mut HashMap<*const Value, StackId>,
        builder: &mut Builder,
    ) {
        let nanos = |ticks: i64| (i128::from(ticks) * 1_000_000_000 / i128::from(chunk.ticks_per_second.max(1))) as i64;
        let weight = weight_field.map_or(1, |name| {
            chunk.number(event, name).map_or(0, |weight| if unit == Unit::Nanoseconds { nanos(weight) } else { weight })
        });
        let time = chunk
            .number(event, "startTime")
            .map(|ticks| chunk.start_nanos.saturating_add(nanos(ticks.saturating_sub(chunk.start_ticks))));
        let stack = chunk.field(event, "stackTrace").map_or(StackId::ROOT, |trace| {
            *stacks.entry(trace).or_insert_with(|| {
                let calls = if let Some(Value::List(calls)) = chunk.field(trace, "frames") { &calls[..] } else { &[] };
                let mut frames: Vec<FrameId> =
                    calls.iter().map(|call| frame(call, chunk, self.names_files, builder)).collect();
                if chunk.number(trace, "truncated") == Some(1) {
                    builder.warn(
                        "Some stacks lack their outer frames. Record with `-XX:FlightRecorderOptions:stackdepth=1024`.",
                    );
                    frames.push(builder.frame(FrameSpec::named("(truncated)", Kind::Other)));
                }
                builder.stack(frames.into_iter().rev())
            })
        });
        let first = |paths: &[&str]| {
            paths.iter().map(|path| chunk.text(event, path)).find(|text| !text.is_empty()).unwrap_or("")
        };
        let thread =
            first(&["sampledThread.javaName", "eventThread.javaName", "sampledThread.osName", "eventThread.osName"]);
        let class = first(&["objectClass.name.string", "monitorClass.name.string", "parkedClass.name.string"]);
        let (state, class) = (chunk.text(event, "state.name"), class.replace('/', "."));
        let mut labels = vec![("thread", thread), ("state", state.trim_start_matches("STATE_")), ("class", &class)];
        if let Some(context) = chunk.number(event, "contextId").and_then(|id| self.contexts.get(&id)) {
            labels.retain(|(key, _)| !context.contains_key(*key));
            labels.extend(context.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        }
        let labels = builder.labels(labels);
        let metric = builder.metric(metric, unit);
        match time.filter(|_| unit == Unit::Nanoseconds) {
            Some(start) => self.waits.push(Wait {
                to: builder.series_for(&labels, &[metric], true),
                stack,
                start,
                duration: weight,
            }),
            None => builder.sample(&labels, stack, time, &[(metric, weight as f64)]),
        }
    }
}

fn frame(frame: &Value, chunk: &Chunk, names_file: bool, builder: &mut Builder) -> FrameId {
    let (class, method) = (chunk.text(frame, "method.type.name.string"), chunk.text(frame, "method.name.string"));
    let kind = match chunk.text(frame, "type.description") {
        "Kernel" => Kind::Os,
        "C++" => Kind::Native,
        // async-profiler gives a native frame its library as its class, and a signature that no method has.
        _ if chunk.text(frame, "method.descriptor.string") == "()L;" => Kind::Native,
        _ if class.is_empty() || frame_text::is_library(class) => Kind::Native,
        _ => Kind::Jvm,
    };
    if kind != Kind::Jvm {
        return builder.frame(frame_text::complete(FrameSpec { path: class, ..FrameSpec::named(method, kind) }));
    }
    // A lambda's class ends in an address, which differs from run to run.
    let class =
        class.split_once("$$Lambda").map_or(class.into(), |(outer, _)| format!("{outer}$$Lambda")).replace('/', ".");
    let line = chunk.number(frame, "lineNumber").and_then(|line| line.try_into().ok()).unwrap_or(0);
    // A nested class is in the file of the class around it, and Kotlin puts a file's functions into a class `NameKt`.
    let outer = class.split('$').next().unwrap_or_default().replace('.', "/");
    let file = match outer.strip_suffix("Kt") {
        _ if !names_file || outer.is_empty() || outer.ends_with('/') || outer.contains(['+', ' ']) => String::new(),
        Some(name) => format!("{name}.kt"),
        None => format!("{outer}.java"),
    };
    builder.frame(FrameSpec { file: &file, line, ..FrameSpec::named(&format!("{class}.{method}"), kind) })
}
