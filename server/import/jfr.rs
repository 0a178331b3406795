//! Java Flight Recorder, as the JDK and async-profiler write it: chunks that each stand alone.

use std::io::{Cursor, Read};

use foldhash::HashMap;
use jfrs::reader::event::{Accessor, Event};
use jfrs::reader::value_descriptor::{Primitive, ValueDescriptor};
use jfrs::reader::{Chunk, JfrReader};

use super::{Head, Source, frame_text};
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, StackId, Unit};

const MAGIC: &[u8] = b"FLR\0";
const HEADER: usize = 68;

/// Each event that counts: its metric, and the field that weighs it, if not each weighs 1.
const EVENTS: [(&str, &str, Unit, Option<&str>); 9] = [
    ("jdk.ExecutionSample", "samples", Unit::Count, None),
    ("jdk.CPUTimeSample", "cpu_time_samples", Unit::Count, None),
    ("jdk.NativeMethodSample", "native_samples", Unit::Count, None),
    ("profiler.WallClockSample", "wall_samples", Unit::Count, Some("samples")),
    ("jdk.ObjectAllocationInNewTLAB", "alloc_space", Unit::Bytes, Some("tlabSize")),
    ("jdk.ObjectAllocationOutsideTLAB", "alloc_space", Unit::Bytes, Some("allocationSize")),
    // It estimates the same bytes as the two above, so it must not be added to them.
    ("jdk.ObjectAllocationSample", "sampled_alloc_space", Unit::Bytes, Some("weight")),
    ("jdk.JavaMonitorEnter", "lock_delay", Unit::Nanoseconds, Some("duration")),
    ("jdk.ThreadPark", "park_delay", Unit::Nanoseconds, Some("duration")),
];

pub fn recognise(head: &Head) -> bool {
    head.bytes.starts_with(MAGIC)
}

fn damaged(what: impl std::fmt::Display) -> ImportError {
    ImportError::unreadable(format_args!(
        "this flight recording is damaged or cut short ({what}); write a whole one with `jcmd PID JFR.dump`"
    ))
}

pub fn read(source: &mut Source, builder: &mut Builder) -> Result<(), ImportError> {
    loop {
        let mut bytes = Vec::new();
        if source.by_ref().take(HEADER as u64).read_to_end(&mut bytes)? == 0 {
            break;
        }
        let size = bytes.get(8..16).and_then(|size| size.try_into().ok()).map_or(0, u64::from_be_bytes);
        source.by_ref().take(size.saturating_sub(HEADER as u64)).read_to_end(&mut bytes)?;
        if bytes.len() as u64 != size || !has_whole_events(&bytes) {
            if builder.series.is_empty() {
                return Err(damaged("its first chunk is not whole"));
            }
            builder.warn("The recording is cut short, so the events of its last chunk are missing.");
            break;
        }
        for chunk in JfrReader::new(Cursor::new(bytes)).chunks() {
            let (mut reader, chunk) = chunk.map_err(damaged)?;
            let mut stacks = HashMap::default();
            reader
                .events(&chunk)
                .try_for_each(|event| event.map(|event| add(&event, &chunk, &mut stacks, builder)))
                .map_err(damaged)?;
        }
    }
    let has = |name| builder.metrics.iter().position(|metric| metric.name == name);
    let (default, sampled, exact) =
        (EVENTS.iter().find_map(|event| has(event.1)), has("sampled_alloc_space"), has("alloc_space"));
    if let (Some(sampled), None) = (sampled, exact) {
        builder.metrics[sampled].name = "alloc_space".into();
    }
    builder.default_metric = default.map(crate::profile::MetricId::at);
    Ok(())
}

/// jfrs steps from event to event by their sizes, and would stand still at a size of 0.
fn has_whole_events(chunk: &[u8]) -> bool {
    let mut at = HEADER;
    while let Some(mut rest) = chunk.get(at..).filter(|rest| !rest.is_empty()) {
        let is_compressed = chunk[HEADER - 1] & 1 == 1;
        let size = if is_compressed {
            prost::encoding::decode_varint(&mut rest).ok()
        } else {
            rest.first_chunk().map(|size| u32::from_be_bytes(*size).into())
        };
        let Some(size @ 1..0x8000_0000) = size else { return false };
        at += size as usize;
    }
    at == chunk.len()
}

fn field<'a>(value: &Accessor<'a>, path: &str) -> Option<&'a ValueDescriptor> {
    let mut names = path.split('.');
    let first = value.get_field(names.next()?)?;
    names.try_fold(first, |value, name| value.get_field(name)).map(|found| found.value)
}

fn number(value: &Accessor, path: &str) -> Option<i64> {
    match field(value, path)? {
        ValueDescriptor::Primitive(Primitive::Long(number)) => Some(*number),
        ValueDescriptor::Primitive(Primitive::Integer(number)) => Some((*number).into()),
        _ => None,
    }
}

fn text<'a>(value: &Accessor<'a>, path: &str) -> &'a str {
    field(value, path).and_then(|text| text.try_into().ok()).unwrap_or("")
}

fn add(event: &Event, chunk: &Chunk, stacks: &mut HashMap<*const ValueDescriptor, StackId>, builder: &mut Builder) {
    let Some(&(_, metric, unit, weight)) = EVENTS.iter().find(|known| known.0 == event.class.name()) else { return };
    let (value, header) = (event.value(), &chunk.header);
    let nanos = |ticks: i64| (i128::from(ticks) * 1_000_000_000 / i128::from(header.ticks_per_second.max(1))) as i64;
    let weight = weight.map_or(1, |name| {
        number(&value, name).map_or(0, |weight| if unit == Unit::Nanoseconds { nanos(weight) } else { weight })
    });
    let time = number(&value, "startTime")
        .map(|ticks| header.start_time_nanos.saturating_add(nanos(ticks.saturating_sub(header.start_ticks))));
    let stack = value.get_field("stackTrace").map_or(StackId::ROOT, |trace| {
        *stacks.entry(trace.value).or_insert_with(|| {
            let mut frames: Vec<FrameId> = trace
                .get_field("frames")
                .and_then(Accessor::as_iter)
                .into_iter()
                .flatten()
                .map(|it| frame(&it, builder))
                .collect();
            if matches!(field(&trace, "truncated"), Some(ValueDescriptor::Primitive(Primitive::Boolean(true)))) {
                builder.warn(
                    "Some stacks lack their outer frames. Record with `-XX:FlightRecorderOptions:stackdepth=1024`.",
                );
                frames.push(builder.frame(FrameSpec::named("(truncated)", Kind::Other)));
            }
            builder.stack(frames.into_iter().rev())
        })
    });
    let names = ["sampledThread.javaName", "eventThread.javaName", "sampledThread.osName", "eventThread.osName"];
    let thread = names.into_iter().map(|path| text(&value, path)).find(|name| !name.is_empty()).unwrap_or("");
    let class = text(&value, "objectClass.name.string").replace('/', ".");
    let labels = builder.labels([
        ("thread", thread),
        ("state", text(&value, "state.name").trim_start_matches("STATE_")),
        ("class", &class),
    ]);
    let metric = builder.metric(metric, unit);
    builder.sample(&labels, stack, time, &[(metric, weight as f64)]);
}

fn frame(frame: &Accessor, builder: &mut Builder) -> FrameId {
    let (class, method) = (text(frame, "method.type.name.string"), text(frame, "method.name.string"));
    let kind = match text(frame, "type.description") {
        "Kernel" => Kind::Os,
        "C++" => Kind::Native,
        // async-profiler gives a native frame its library as its class.
        _ if class.is_empty() || frame_text::is_library(class) => Kind::Native,
        _ => Kind::Jvm,
    };
    if kind != Kind::Jvm {
        return builder.frame(frame_text::complete(FrameSpec { path: class, ..FrameSpec::named(method, kind) }));
    }
    // A lambda's class ends in an address, which differs from run to run.
    let class =
        class.split_once("$$Lambda").map_or(class.into(), |(outer, _)| format!("{outer}$$Lambda")).replace('/', ".");
    let line = number(frame, "lineNumber").and_then(|line| line.try_into().ok()).unwrap_or(0);
    builder.frame(FrameSpec { line, ..FrameSpec::named(&format!("{class}.{method}"), kind) })
}
