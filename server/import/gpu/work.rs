//! What a GPU format hands to the join.

use crate::profile::{ArgumentsId, FrameId, Spread, StackId};

/// A kernel, copy or memset.
#[derive(Clone, Copy, Default)]
pub struct DeviceWork {
    pub start: i64,
    pub end: i64,
    pub frame: FrameId,
    /// From `Join::call`; 0 if the file does not say what launched it.
    pub call: u32,
    pub config: u32,
    /// Frames that the recorder names as its source. They go just above the launching call.
    pub source: StackId,
    pub arguments: ArgumentsId,
}

/// Work of which the file has no start: one activity, or a summary of several.
pub struct Summed {
    pub frame: FrameId,
    pub config: u32,
    pub count: f64,
    pub total: f64,
    pub spread: Spread,
}

/// A time on a thread.
#[derive(Clone, Copy)]
pub struct Moment {
    /// An index in the join's threads.
    pub thread: usize,
    pub time: i64,
}

/// The work of the span that starts at `from` belongs under the span that starts at `to`, as that of a backward
/// operator belongs under its forward operator.
pub struct Attribution {
    pub from: Moment,
    pub to: Moment,
}

/// What the names of a recorder's host spans mean to the join.
#[derive(Clone, Copy)]
pub struct HostNames {
    /// Whether a launch by this call gives its grid in threads, and not in blocks.
    pub gives_grid_in_threads: fn(&str) -> bool,
    /// Whether an [`Attribution`] can mean this span, where several start at its moment.
    pub can_be_attributed: fn(&str) -> bool,
    /// Whether this span only wraps one that is attributed, and so moves with it.
    pub wraps_attributed: fn(&str) -> bool,
}

impl Default for HostNames {
    fn default() -> Self {
        Self { gives_grid_in_threads: |_| false, can_be_attributed: |_| true, wraps_attributed: |_| false }
    }
}
