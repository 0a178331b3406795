//! Java Flight Recorder, as the JDK and async-profiler write it: chunks that each stand alone.
//!
//! The crate jfrs is not used, since it allocates whatever a count in the file asks for.

mod chunk;

use std::collections::BTreeMap;
use std::io::{BufRead, Read};

use foldhash::HashMap;

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, MetricId, StackId, Unit};
use chunk::{Chunk, HEADER, Value};

const MAGIC: &[u8] = b"FLR\0";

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

const EVENTS: [EventKind; 13] = [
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
    read_with_contexts(source, &Contexts::default(), builder)
}

pub fn read_with_contexts(
    source: &mut InputStream,
    contexts: &Contexts,
    builder: &mut Builder,
) -> Result<(), ImportError> {
    while !source.fill_buf()?.is_empty() {
        let mut bytes = source.read_up_to(HEADER as u64)?;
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
        add_events(&chunk, contexts, builder)?;
    }
    let has = |name| builder.metrics.iter().position(|metric| metric.name == name);
    let (default, sampled, exact) =
        (EVENTS.iter().find_map(|event| has(event.metric)), has("sampled_alloc_space"), has("alloc_space"));
    if let (Some(sampled), None) = (sampled, exact) {
        builder.metrics[sampled].name = "alloc_space".into();
    }
    builder.default_metric = default.map(MetricId::at);
    Ok(())
}

fn add_events(chunk: &Chunk, contexts: &Contexts, builder: &mut Builder) -> Result<(), ImportError> {
    let mut stacks = HashMap::default();
    for &(class, bytes) in &chunk.events {
        let (name, event) = (chunk.class_name(class), || chunk.event(class, bytes));
        if let Some(kind) = EVENTS.iter().find(|known| known.class == name) {
            add(&event().ok_or_else(|| damaged("an event is not whole"))?, kind, chunk, contexts, &mut stacks, builder);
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
    event: &Value,
    &EventKind { metric, unit, weight_field, .. }: &EventKind,
    chunk: &Chunk,
    contexts: &Contexts,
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
            let mut frames: Vec<FrameId> = calls.iter().map(|call| frame(call, chunk, builder)).collect();
            if chunk.number(trace, "truncated") == Some(1) {
                builder.warn(
                    "Some stacks lack their outer frames. Record with `-XX:FlightRecorderOptions:stackdepth=1024`.",
                );
                frames.push(builder.frame(FrameSpec::named("(truncated)", Kind::Other)));
            }
            builder.stack(frames.into_iter().rev())
        })
    });
    let first =
        |paths: &[&str]| paths.iter().map(|path| chunk.text(event, path)).find(|text| !text.is_empty()).unwrap_or("");
    let thread =
        first(&["sampledThread.javaName", "eventThread.javaName", "sampledThread.osName", "eventThread.osName"]);
    let class = first(&["objectClass.name.string", "monitorClass.name.string", "parkedClass.name.string"]);
    let (state, class) = (chunk.text(event, "state.name"), class.replace('/', "."));
    let mut labels = vec![("thread", thread), ("state", state.trim_start_matches("STATE_")), ("class", &class)];
    if let Some(context) = chunk.number(event, "contextId").and_then(|id| contexts.get(&id)) {
        labels.retain(|(key, _)| !context.contains_key(*key));
        labels.extend(context.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    }
    let labels = builder.labels(labels);
    let metric = builder.metric(metric, unit);
    builder.sample(&labels, stack, time, &[(metric, weight as f64)]);
}

fn frame(frame: &Value, chunk: &Chunk, builder: &mut Builder) -> FrameId {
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
    builder.frame(FrameSpec { line, ..FrameSpec::named(&format!("{class}.{method}"), kind) })
}
