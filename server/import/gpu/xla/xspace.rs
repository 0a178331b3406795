//! XSpace (`.xplane.pb`), which JAX and TensorFlow write. Planes hold lines, and lines hold events.

use std::borrow::Cow;
use std::collections::HashMap;

use prost::Message;
use serde_json::json;

use crate::import::gpu::{DeviceWork, Join, StepMark, StepRange, device_frame, xla};
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::protobuf::{Value, decode, each_field, peek};
use crate::profile::build::spans::Span;
use crate::profile::{ArgumentsId, Builder, ImportError};

const PLANE: u64 = 1;

#[derive(Message)]
struct Plane {
    #[prost(string, tag = 2)]
    name: String,
    #[prost(message, repeated, tag = 3)]
    lines: Vec<Line>,
    #[prost(map = "int64, message", tag = 4)]
    events: HashMap<i64, Named>,
    #[prost(map = "int64, message", tag = 5)]
    stats: HashMap<i64, Named>,
}

#[derive(Message)]
struct Line {
    #[prost(int64, tag = 1)]
    id: i64,
    #[prost(string, tag = 2)]
    name: String,
    #[prost(int64, tag = 3)]
    start_nanos: i64,
    #[prost(message, repeated, tag = 4)]
    events: Vec<Event>,
}

#[derive(Message)]
struct Event {
    #[prost(int64, tag = 1)]
    name: i64,
    #[prost(int64, tag = 2)]
    offset_picos: i64,
    #[prost(int64, tag = 3)]
    duration_picos: i64,
    #[prost(message, repeated, tag = 4)]
    stats: Vec<Stat>,
}

#[derive(PartialEq, Message)]
struct Named {
    #[prost(bytes, tag = 2)]
    name: Vec<u8>,
}

#[derive(Message)]
struct Stat {
    #[prost(int64, tag = 1)]
    name: i64,
    #[prost(uint64, optional, tag = 3)]
    unsigned: Option<u64>,
    #[prost(uint64, optional, tag = 4)]
    signed: Option<u64>,
    #[prost(bytes, tag = 5)]
    text: Vec<u8>,
    /// Text that is stored as the name of another stat.
    #[prost(int64, optional, tag = 7)]
    reference: Option<i64>,
}

/// The first plane has a name such as `/host:CPU`, after its id if that is not 0.
pub fn recognise(head: &Head) -> bool {
    let Some(Some((PLANE, Value::Bytes(plane)))) = peek(head.bytes).next() else { return false };
    let name = peek(plane).find(|field| !matches!(field, Some((1, Value::Number(_)))));
    matches!(name, Some(Some((2, Value::Bytes(name)))) if ["/host:", "/device:", "Task Env", "Host Threads"].iter().any(|start| name.starts_with(start.as_bytes())))
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let mut join = Join::default();
    each_field(source, None, |number, value| match (number, value) {
        (PLANE, Value::Bytes(bytes)) => decode(bytes).map(|plane: Plane| plane.add(&mut join, builder)),
        _ => Ok(()),
    })?;
    join.finish(builder);
    Ok(())
}

fn name_of(table: &HashMap<i64, Named>, id: i64) -> Cow<'_, str> {
    String::from_utf8_lossy(table.get(&id).map_or(&[], |named| &named.name))
}

impl Plane {
    fn add(&self, join: &mut Join, builder: &mut Builder) {
        let device = xla::device(&self.name);
        if device.is_none() && xla::is_device(&self.name) {
            return builder.skip(xla::NOT_A_GPU, self.lines.iter().map(|line| line.events.len() as u64).sum());
        }
        for line in &self.lines {
            let stream = match device.map(|device| (device, xla::stream(&line.name))) {
                Some((device, Some(stream))) => Some(builder.labels([("device", device), ("stream", stream)])),
                Some((_, None)) => continue,
                None => None,
            };
            let mut spans = Vec::new();
            for event in &line.events {
                let number = |name| self.stat(event, name).and_then(|stat| stat.unsigned.or(stat.signed));
                let call = number("correlation_id").map_or(0, |id| join.call(id));
                let nanos = |picos: i64| picos.saturating_add(500) / 1000;
                let start = line.start_nanos.saturating_add(nanos(event.offset_picos));
                let end = start.saturating_add(nanos(event.duration_picos));
                let name = name_of(&self.events, event.name);
                let Some(labels) = &stream else {
                    let frame = xla::frame(builder, &name);
                    spans.push(Span::new(start, end, frame, call));
                    if let Some(number) = number(xla::STEP_NUMBER) {
                        join.steps.push(StepRange {
                            thread: join.threads.len(),
                            mark: StepMark::Numbered(number as i64),
                            start,
                            frame,
                        });
                    }
                    continue;
                };
                let text = |name| self.stat_text(event, name);
                let config = builder.launch_config(xla::config(&text("kernel_details")));
                let source = xla::source(builder, [&text("hlo_module"), &text("hlo_op")]);
                let frame = device_frame(builder, &name);
                let arguments = match &*text("memcpy_details") {
                    "" => ArgumentsId::NONE,
                    details => builder.arguments(&json!({"memcpy_details": details}).to_string()),
                };
                let work = DeviceWork { start, end, frame, call, config, source, arguments, is_copy: false };
                join.streams.entry(labels.clone()).or_default().push(work);
            }
            let thread = if line.name.is_empty() { line.id.to_string() } else { line.name.clone() };
            join.threads.push((builder.labels([("thread", thread)]), spans));
        }
    }

    fn stat<'a>(&self, event: &'a Event, name: &str) -> Option<&'a Stat> {
        event.stats.iter().find(|stat| name_of(&self.stats, stat.name) == name)
    }

    /// Empty if the event has no such stat.
    fn stat_text<'a>(&'a self, event: &'a Event, name: &str) -> Cow<'a, str> {
        let Some(stat) = self.stat(event, name) else { return Cow::default() };
        match stat.reference {
            Some(id) => name_of(&self.stats, id),
            None => String::from_utf8_lossy(&stat.text),
        }
    }
}
