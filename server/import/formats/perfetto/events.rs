//! Puts a track event on its track: a slice's begin or end, an instant, or a counter's value.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use serde_json::{Map, Value};

use super::interned::Interned;
use super::messages::{LegacyEvent, TrackEvent};
use super::rocprof;
use super::tracks::Track;
use crate::import::gpu::{DeviceWork, Join, device_frame, host_frame};
use crate::profile::Builder;
use crate::profile::build::spans::Span;
use crate::profile::tracks::events::{Marker, Reading};

/// Values of a track event's `type`. A legacy event has no type, and gives its phase instead.
const UNSPECIFIED: i32 = 0;
const SLICE_BEGIN: i32 = 1;
const SLICE_END: i32 = 2;
const INSTANT: i32 = 3;
const COUNTER: i32 = 4;

/// The letter that Chrome's JSON format has for this kind of event, or 0 if the kind is unknown.
fn phase(event: &TrackEvent) -> u8 {
    match (event.event_type, &event.legacy) {
        (SLICE_BEGIN, _) => b'B',
        (SLICE_END, _) => b'E',
        (INSTANT, _) => b'I',
        (COUNTER, _) => b'C',
        (UNSPECIFIED, Some(legacy)) => legacy.phase.try_into().unwrap_or(0),
        _ => 0,
    }
}

/// The id of an asynchronous span. Its begin and end may be on different threads.
pub fn asynchronous_id(event: &TrackEvent) -> Option<u64> {
    let LegacyEvent { unscoped_id, local_id, global_id, .. } = event.legacy.as_ref()?;
    b"beSF".contains(&phase(event)).then(|| unscoped_id.or(*local_id).or(*global_id).unwrap_or(0))
}

pub fn add(
    event: &TrackEvent,
    time: i64,
    interned: &Interned,
    track: &mut Track,
    join: &mut Join,
    builder: &mut Builder,
) {
    let (name, mut all_arguments) = (interned.name(event), interned.arguments(&event.annotations));
    if name.is_empty() && event.name_iid.is_some() {
        builder.warn("The trace lacks the names of some events, as it does when its buffer has wrapped around.");
    }
    if phase(event) == b'C' {
        return add_readings(event, &name, time, &all_arguments, track, builder);
    }
    let call = rocprof::correlation(&all_arguments).map_or(0, |id| join.call(id));
    all_arguments.retain(|name, _| !rocprof::is_bookkeeping(name));
    let json = if all_arguments.is_empty() {
        String::new()
    } else {
        serde_json::to_string(&all_arguments).unwrap_or_default()
    };
    let arguments = builder.arguments(&json);
    let marker = |builder: &mut Builder| Marker { start: time, end: time, name: builder.text(&name), arguments };
    let span =
        |end, builder: &mut Builder| Span { arguments, ..Span::new(time, end, host_frame(builder, &name), call) };
    match phase(event) {
        b'B' if rocprof::is_device_work(&interned.category(event)) => {
            let (frame, config) =
                (device_frame(builder, &name), builder.launch_config(rocprof::config(&all_arguments)));
            let work = DeviceWork { start: time, end: time, frame, call, config, arguments, ..DeviceWork::default() };
            track.begin_work(rocprof::device(&all_arguments), work);
        }
        b'B' => track.begin(span(time, builder)),
        b'E' => track.end(time, arguments),
        b'X' => {
            let duration = event.legacy.as_ref().map_or(0, |legacy| legacy.duration_us.saturating_mul(1000));
            track.add_whole(span(time.saturating_add(duration), builder));
        }
        b'I' | b'i' | b'R' | b'n' | b'T' | b'p' => track.instants.push(marker(builder)),
        phase @ (b'b' | b'e' | b'S' | b'F') => {
            // An end may lack its name.
            let key = FixedState::default().hash_one((interned.category(event), asynchronous_id(event)));
            track.asynchronous.add_edge(key, marker(builder), matches!(phase, b'b' | b'S'));
        }
        b'M' => {}
        _ => builder.skip("flows, samples of V8 and events of other kinds", 1),
    }
}

/// An event on a counter's track holds a single value. A legacy counter event holds a value in each of its arguments.
fn add_readings(
    event: &TrackEvent,
    name: &str,
    time: i64,
    arguments: &Map<String, Value>,
    track: &mut Track,
    builder: &mut Builder,
) {
    let mut add = |name: String, value: Option<f64>| match value.filter(|value| value.is_finite()) {
        Some(value) => track.readings.entry(name).or_default().push(Reading { time, value }),
        None => builder.skip("counter values that are no numbers", 1),
    };
    if event.event_type == UNSPECIFIED {
        for (key, value) in arguments {
            add(if key == "value" { name.into() } else { format!("{name} {key}") }, value.as_f64());
        }
    } else {
        add(String::new(), event.double_counter_value.or(Some(event.counter_value.unwrap_or(0) as f64)));
    }
}
