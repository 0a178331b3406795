//! What a GPU format hands to the join.

use serde_json::Value;

use crate::profile::{ArgumentsId, Cost, FrameId, Peer, Spread, StackId};

/// The `device` label of copies, where the file does not say which device they are for.
pub const COPY_ENGINE: &str = "copy";

/// Ends the name of a copy that the driver makes of its own accord, when a page of unified memory is missing.
pub const MIGRATION_SUFFIX: &str = "(Unified)";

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
    /// Whether the file says that it is a copy or memset. If not, its name decides.
    pub is_copy: bool,
}

impl DeviceWork {
    /// `None` if the work ends before it starts.
    pub fn duration(&self) -> Option<i64> {
        self.end.checked_sub(self.start).filter(|&duration| duration >= 0)
    }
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

#[derive(Clone, Copy)]
pub enum StepMark {
    /// An iteration of a training loop.
    Numbered(i64),
    /// A batch of an inference server, which the range's name describes.
    Served,
}

#[derive(Clone, Copy)]
pub struct StepRange {
    /// An index in the join's threads.
    pub thread: usize,
    pub mark: StepMark,
    /// These find the step's span, whose end may not be known yet.
    pub start: i64,
    pub frame: FrameId,
}

/// An allocation of device memory, or a free.
pub struct Allocation {
    pub time: i64,
    pub address: u64,
    /// Negative for a free.
    pub bytes: i64,
    /// The bytes that are allocated on the device afterwards.
    pub total: i64,
    pub caller: Caller,
}

/// How a file says which host call did something.
#[derive(Clone, Copy)]
pub enum Caller {
    RunningAt(Moment),
    /// From `Join::call`.
    Call(u32),
}

/// What one event says about a collective. Empty text and zero mean that it does not say.
#[derive(Default)]
pub struct CollectiveFacts {
    pub name: String,
    pub group: String,
    pub members: String,
    pub group_size: u32,
    pub bytes: u64,
    pub sequence: Option<u64>,
    pub peer: Option<Peer>,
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
    /// Reads the name and arguments of a communication kernel, or of a span around its launch.
    pub collective_facts: fn(&str, &Value) -> CollectiveFacts,
    /// Chooses among the names of the operators around a launch, which are innermost first.
    pub outermost_operator: fn(&[&str]) -> Option<usize>,
    /// Reads the name and arguments of an operator.
    pub cost_of: fn(&str, &Value) -> Option<Cost>,
}

impl Default for HostNames {
    fn default() -> Self {
        Self {
            gives_grid_in_threads: |_| false,
            can_be_attributed: |_| true,
            wraps_attributed: |_| false,
            collective_facts: |_, _| CollectiveFacts::default(),
            outermost_operator: |_| None,
            cost_of: |_, _| None,
        }
    }
}
