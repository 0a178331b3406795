//! What a trace says besides its samples: each call as it was recorded, markers and counters.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

use crate::profile::{ArgumentsId, Labels, StackId, StringId, Unit};

impl ArgumentsId {
    pub const NONE: Self = Self(0);
}

/// A span on a thread.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Call {
    pub start: i64,
    pub end: i64,
    /// The stack when the call began. Its last frame is the call's own.
    pub stack: StackId,
    pub arguments: ArgumentsId,
}

/// A thread's calls, by their starts and outermost first.
pub struct Calls(pub Vec<Call>);

/// Stores each start as its distance from the start before, and each end as a duration. That halves the bytes.
impl Serialize for Calls {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut previous_start = 0;
        out.collect_seq(self.0.iter().map(|&call| {
            let distance = call.start.wrapping_sub(std::mem::replace(&mut previous_start, call.start));
            Call { start: distance, end: call.end.wrapping_sub(call.start), ..call }
        }))
    }
}

impl<'de> Deserialize<'de> for Calls {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (mut calls, mut start) = (Vec::<Call>::deserialize(input)?, 0_i64);
        for call in &mut calls {
            start = start.wrapping_add(call.start);
            (call.start, call.end) = (start, start.wrapping_add(call.end));
        }
        Ok(Self(calls))
    }
}

/// An event that is on no stack, and so has no weight. An instant ends where it starts.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Marker {
    pub start: i64,
    pub end: i64,
    pub name: StringId,
    pub arguments: ArgumentsId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum MarkerKind {
    Instants,
    /// Spans that may overlap in any way.
    Asynchronous,
}

#[derive(Serialize, Deserialize)]
pub struct MarkerTrack {
    pub labels: Labels,
    pub kind: MarkerKind,
    /// By their starts, and the longest first.
    pub markers: Vec<Marker>,
}

/// The name of a heap profile's counter, which is also its strip.
pub const HEAP_IN_USE: &str = "Heap in use";

/// A counter has its value until its next reading.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Reading {
    pub time: i64,
    pub value: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Counter {
    pub labels: Labels,
    pub name: StringId,
    pub unit: Unit,
    /// In time order.
    pub readings: Vec<Reading>,
}

/// The tracks that have no samples. Their times may lie before the first sample, and are then negative.
#[derive(Default, Serialize, Deserialize)]
pub struct Annotations {
    pub marker_tracks: Vec<MarkerTrack>,
    pub counters: Vec<Counter>,
}

impl Annotations {
    /// The number of markers and readings.
    pub fn count(&self) -> usize {
        self.marker_tracks.iter().map(|track| track.markers.len()).sum::<usize>()
            + self.counters.iter().map(|counter| counter.readings.len()).sum::<usize>()
    }

    pub fn sort(&mut self) {
        for track in &mut self.marker_tracks {
            track.markers.sort_by_key(|marker| (marker.start, std::cmp::Reverse(marker.end)));
        }
        for counter in &mut self.counters {
            counter.readings.sort_by_key(|reading| reading.time);
        }
    }

    pub fn bytes(&self) -> usize {
        let tracks = size_of_val(&*self.marker_tracks) + size_of_val(&*self.counters);
        tracks + self.count() * size_of::<Marker>()
    }
}

impl MarkerTrack {
    pub fn shift(&mut self, nanoseconds: i64) {
        for marker in &mut self.markers {
            marker.start = shifted(marker.start, nanoseconds);
            marker.end = shifted(marker.end, nanoseconds);
        }
    }
}

impl Counter {
    pub fn shift(&mut self, nanoseconds: i64) {
        self.readings.iter_mut().for_each(|reading| reading.time = shifted(reading.time, nanoseconds));
    }
}

/// A marker may be any distance from the samples. Within these bounds, any two times can be subtracted.
pub fn shifted(time: i64, nanoseconds: i64) -> i64 {
    time.saturating_add(nanoseconds).clamp(i64::MIN / 2 + 1, i64::MAX / 2)
}
