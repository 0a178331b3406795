//! What a stack sample measures, and the messages that say so.

use prost::Message;

use crate::profile::Unit;

#[derive(Clone, Message)]
pub struct PerfSampleDefaults {
    #[prost(message, optional, tag = 1)]
    pub timebase: Option<Timebase>,
}

/// The event on which perf takes a sequence's samples.
#[derive(Clone, Message)]
pub struct Timebase {
    #[prost(uint32, tag = 4)]
    pub counter: u32,
    #[prost(message, optional, tag = 3)]
    pub tracepoint: Option<Tracepoint>,
    #[prost(bytes, tag = 10)]
    pub name: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct Tracepoint {
    #[prost(bytes, tag = 1)]
    pub name: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct StackSampleDefaults {
    #[prost(message, optional, tag = 2)]
    pub counter: Option<SampleCounter>,
}

/// A sample of any profiler. Each part is either given, or named by its `iid`.
#[derive(Clone, Message)]
pub struct StackSample {
    #[prost(message, optional, tag = 1)]
    pub task: Option<Task>,
    #[prost(uint64, tag = 2)]
    pub task_iid: u64,
    #[prost(message, optional, tag = 5)]
    pub callstack: Option<InlineCallstack>,
    #[prost(uint64, optional, tag = 6)]
    pub callstack_iid: Option<u64>,
    #[prost(message, optional, tag = 9)]
    pub counter: Option<SampleCounter>,
    #[prost(uint64, tag = 10)]
    pub counter_iid: u64,
    #[prost(uint64, optional, tag = 11)]
    pub weight: Option<u64>,
    #[prost(uint64, repeated, tag = 14)]
    pub further_weights: Vec<u64>,
}

#[derive(Clone, Message)]
pub struct Task {
    #[prost(uint64, tag = 1)]
    pub iid: u64,
    #[prost(uint32, tag = 2)]
    pub pid: u32,
    #[prost(uint32, tag = 3)]
    pub tid: u32,
}

/// Its frames are outermost first.
#[derive(Clone, Message)]
pub struct InlineCallstack {
    #[prost(message, repeated, tag = 1)]
    pub frames: Vec<InlineFrame>,
}

#[derive(Clone, Message)]
pub struct InlineFrame {
    #[prost(bytes, tag = 1)]
    pub function: Vec<u8>,
    #[prost(bytes, tag = 2)]
    pub file: Vec<u8>,
    #[prost(uint32, tag = 3)]
    pub line: u32,
}

#[derive(Clone, Message)]
pub struct SampleCounter {
    #[prost(uint64, tag = 1)]
    pub iid: u64,
    #[prost(bytes, tag = 2)]
    pub name: Vec<u8>,
    #[prost(uint32, tag = 3)]
    pub unit: u32,
    #[prost(uint64, optional, tag = 5)]
    pub multiplier: Option<u64>,
}

/// perf's names for the values of [`Timebase::counter`], from 1.
const COUNTERS: [&str; 20] = [
    "cpu-clock",
    "page-faults",
    "task-clock",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
    "dummy",
];

impl Timebase {
    /// Empty if the trace does not say.
    pub fn event(&self) -> String {
        let given = [Some(&self.name), self.tracepoint.as_ref().map(|tracepoint| &tracepoint.name)];
        match given.into_iter().flatten().find(|name| !name.is_empty()) {
            Some(name) => String::from_utf8_lossy(name).into(),
            None => COUNTERS.get((self.counter as usize).wrapping_sub(1)).copied().unwrap_or_default().into(),
        }
    }
}

impl SampleCounter {
    pub fn unit(&self) -> Unit {
        match self.unit {
            1 => Unit::Nanoseconds,
            4 => Unit::Bytes,
            _ => Unit::Count,
        }
    }
}
