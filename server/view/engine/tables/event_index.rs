//! What lets a view go quickly through a traced thread's calls, or a stream's activities.
//!
//! The timeline skips each chunk of calls that ends before its range, so a short range costs only what it holds.

use std::ops::Range;

use crate::profile::{FrameId, Profile, Series, TimeRange};

/// The number is low in tests, whose threads have few calls.
const CALLS_IN_A_CHUNK: usize = if cfg!(test) { 2 } else { 1024 };

pub struct EventIndex {
    /// The frame of each call or activity. Reading these in order is quicker than going through each stack.
    pub frames: Vec<FrameId>,
    /// For each chunk of calls, when the last of them ends.
    chunk_ends: Vec<i64>,
}

impl EventIndex {
    pub fn new(profile: &Profile, series: &Series) -> Self {
        let frame_of = &profile.stacks.frame;
        let frames = match series.calls() {
            [] => series.stacks().iter().map(|stack| frame_of[stack.index()]).collect(),
            calls => calls.iter().map(|call| frame_of[call.stack.index()]).collect(),
        };
        let chunks = series.calls().chunks(CALLS_IN_A_CHUNK);
        Self { frames, chunk_ends: chunks.filter_map(|chunk| chunk.iter().map(|call| call.end).max()).collect() }
    }

    /// Ascending runs of indexes, which hold every call of `series` that touches `range`.
    pub fn calls_near(&self, series: &Series, range: &TimeRange) -> impl Iterator<Item = Range<usize>> {
        let begun_count = series.calls().partition_point(|call| call.start < range.end);
        let chunks = (0..begun_count).step_by(CALLS_IN_A_CHUNK).zip(&self.chunk_ends);
        chunks
            .filter(|&(_, &end)| end >= range.start)
            .map(move |(first, _)| first..begun_count.min(first + CALLS_IN_A_CHUNK))
    }
}
