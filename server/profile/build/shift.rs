//! Moves a part of what a builder holds along the time axis.

use std::ops::Range;

use super::builder::Builder;
use crate::profile::tracks::events::shifted;

/// How many of each thing with times a builder holds. A range of two extents is what was added between them.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    series: usize,
    marker_tracks: usize,
    counters: usize,
    steps: usize,
}

impl Builder {
    pub(super) fn extent(&self) -> Extent {
        Extent {
            series: self.series.len(),
            marker_tracks: self.annotations.marker_tracks.len(),
            counters: self.annotations.counters.len(),
            steps: self.steps.len(),
        }
    }

    pub(super) fn shift(&mut self, Range { start, end }: &Range<Extent>, nanoseconds: i64) {
        self.series[start.series..end.series].iter_mut().for_each(|series| series.shift(nanoseconds));
        let marker_tracks = &mut self.annotations.marker_tracks[start.marker_tracks..end.marker_tracks];
        marker_tracks.iter_mut().for_each(|track| track.shift(nanoseconds));
        let counters = &mut self.annotations.counters[start.counters..end.counters];
        counters.iter_mut().for_each(|counter| counter.shift(nanoseconds));
        for step in &mut self.steps[start.steps..end.steps] {
            step.start = shifted(step.start, nanoseconds);
            step.end = shifted(step.end, nanoseconds);
        }
    }
}
