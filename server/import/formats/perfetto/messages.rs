//! The messages of `perfetto_trace.proto`, with the fields that are read. Texts are bytes, since a recorder may write
//! any.

use prost::Message;

use super::samples::{PerfSampleDefaults, SampleCounter, StackSample, StackSampleDefaults, Task};

#[derive(Clone, Message)]
pub struct Packet {
    #[prost(uint64, optional, tag = 8)]
    pub timestamp: Option<u64>,
    #[prost(uint32, optional, tag = 58)]
    pub clock_id: Option<u32>,
    #[prost(uint32, tag = 10)]
    pub sequence_id: u32,
    #[prost(uint32, tag = 13)]
    pub sequence_flags: u32,
    #[prost(bool, tag = 42)]
    pub previous_packet_dropped: bool,
    #[prost(bool, tag = 41)]
    pub incremental_state_cleared: bool,
    #[prost(message, optional, tag = 59)]
    pub defaults: Option<PacketDefaults>,
    #[prost(message, optional, tag = 12)]
    pub interned: Option<InternedData>,
    #[prost(message, optional, tag = 6)]
    pub clock_snapshot: Option<ClockSnapshot>,
    #[prost(message, optional, tag = 60)]
    pub track_descriptor: Option<TrackDescriptor>,
    #[prost(message, optional, tag = 11)]
    pub track_event: Option<TrackEvent>,
    #[prost(message, optional, tag = 43)]
    pub process_descriptor: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = 44)]
    pub thread_descriptor: Option<ThreadDescriptor>,
    #[prost(message, optional, tag = 2)]
    pub process_tree: Option<ProcessTree>,
    #[prost(message, optional, tag = 66)]
    pub perf_sample: Option<PerfSample>,
    #[prost(message, optional, tag = 54)]
    pub streaming_profile: Option<StreamingProfile>,
    #[prost(message, optional, tag = 61)]
    pub module_symbols: Option<ModuleSymbols>,
    #[prost(message, optional, tag = 135)]
    pub stack_sample: Option<StackSample>,
}

#[derive(Clone, Message)]
pub struct PacketDefaults {
    #[prost(uint32, optional, tag = 58)]
    pub clock_id: Option<u32>,
    #[prost(message, optional, tag = 11)]
    pub track_event: Option<TrackEventDefaults>,
    #[prost(message, optional, tag = 12)]
    pub perf_sample: Option<PerfSampleDefaults>,
    #[prost(message, optional, tag = 100)]
    pub stack_sample: Option<StackSampleDefaults>,
}

#[derive(Clone, Message)]
pub struct TrackEventDefaults {
    #[prost(uint64, optional, tag = 11)]
    pub track_uuid: Option<u64>,
}

#[derive(Clone, Message)]
pub struct ClockSnapshot {
    #[prost(message, repeated, tag = 1)]
    pub clocks: Vec<Clock>,
}

#[derive(Clone, Message)]
pub struct Clock {
    #[prost(uint32, tag = 1)]
    pub id: u32,
    #[prost(uint64, tag = 2)]
    pub timestamp: u64,
    #[prost(bool, tag = 3)]
    pub is_incremental: bool,
    #[prost(uint64, optional, tag = 4)]
    pub nanoseconds_per_unit: Option<u64>,
}

#[derive(Clone, Message)]
pub struct TrackDescriptor {
    #[prost(uint64, tag = 1)]
    pub uuid: u64,
    #[prost(uint64, optional, tag = 5)]
    pub parent_uuid: Option<u64>,
    #[prost(bytes, optional, tag = 2)]
    pub name: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = 10)]
    pub static_name: Option<Vec<u8>>,
    #[prost(message, optional, tag = 3)]
    pub process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = 4)]
    pub thread: Option<ThreadDescriptor>,
    /// Only its presence matters.
    #[prost(bytes, optional, tag = 6)]
    pub chrome_process: Option<Vec<u8>>,
    #[prost(message, optional, tag = 8)]
    pub counter: Option<CounterDescriptor>,
}

#[derive(Clone, Message)]
pub struct ProcessDescriptor {
    #[prost(int32, tag = 1)]
    pub pid: i32,
    #[prost(bytes, tag = 6)]
    pub name: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct ThreadDescriptor {
    #[prost(int32, tag = 1)]
    pub pid: i32,
    #[prost(int64, tag = 2)]
    pub tid: i64,
    #[prost(bytes, tag = 5)]
    pub name: Vec<u8>,
    #[prost(int64, optional, tag = 6)]
    pub reference_timestamp_us: Option<i64>,
}

#[derive(Clone, Message)]
pub struct CounterDescriptor {
    #[prost(int32, tag = 3)]
    pub unit: i32,
    #[prost(int64, optional, tag = 4)]
    pub unit_multiplier: Option<i64>,
    #[prost(bool, tag = 5)]
    pub is_incremental: bool,
}

#[derive(Clone, Message)]
pub struct ProcessTree {
    #[prost(message, repeated, tag = 1)]
    pub processes: Vec<TreeProcess>,
    #[prost(message, repeated, tag = 2)]
    pub threads: Vec<TreeThread>,
}

#[derive(Clone, Message)]
pub struct TreeProcess {
    #[prost(int32, tag = 1)]
    pub pid: i32,
    #[prost(bytes, repeated, tag = 3)]
    pub command_line: Vec<Vec<u8>>,
}

#[derive(Clone, Message)]
pub struct TreeThread {
    #[prost(int32, tag = 1)]
    pub tid: i32,
    #[prost(bytes, tag = 2)]
    pub name: Vec<u8>,
    #[prost(int32, tag = 3)]
    pub pid: i32,
}

#[derive(Clone, Message)]
pub struct TrackEvent {
    #[prost(int32, tag = 9)]
    pub event_type: i32,
    #[prost(uint64, optional, tag = 11)]
    pub track_uuid: Option<u64>,
    #[prost(bytes, optional, tag = 23)]
    pub name: Option<Vec<u8>>,
    #[prost(uint64, optional, tag = 10)]
    pub name_iid: Option<u64>,
    #[prost(bytes, repeated, tag = 22)]
    pub categories: Vec<Vec<u8>>,
    #[prost(uint64, repeated, tag = 3)]
    pub category_iids: Vec<u64>,
    #[prost(message, repeated, tag = 4)]
    pub annotations: Vec<Annotation>,
    #[prost(int64, optional, tag = 30)]
    pub counter_value: Option<i64>,
    #[prost(double, optional, tag = 44)]
    pub double_counter_value: Option<f64>,
    #[prost(int64, optional, tag = 1)]
    pub timestamp_delta_us: Option<i64>,
    #[prost(int64, optional, tag = 16)]
    pub timestamp_absolute_us: Option<i64>,
    #[prost(message, optional, tag = 6)]
    pub legacy: Option<LegacyEvent>,
}

/// An event of Chrome's JSON format.
#[derive(Clone, Message)]
pub struct LegacyEvent {
    #[prost(uint64, optional, tag = 1)]
    pub name_iid: Option<u64>,
    #[prost(int32, tag = 2)]
    pub phase: i32,
    #[prost(int64, tag = 3)]
    pub duration_us: i64,
    #[prost(uint64, optional, tag = 6)]
    pub unscoped_id: Option<u64>,
    #[prost(uint64, optional, tag = 10)]
    pub local_id: Option<u64>,
    #[prost(uint64, optional, tag = 11)]
    pub global_id: Option<u64>,
    #[prost(int32, optional, tag = 18)]
    pub pid: Option<i32>,
    #[prost(int32, optional, tag = 19)]
    pub tid: Option<i32>,
}

/// An argument of an event.
#[derive(Clone, Message)]
pub struct Annotation {
    #[prost(bytes, optional, tag = 10)]
    pub name: Option<Vec<u8>>,
    #[prost(uint64, optional, tag = 1)]
    pub name_iid: Option<u64>,
    #[prost(bool, optional, tag = 2)]
    pub bool_value: Option<bool>,
    #[prost(uint64, optional, tag = 3)]
    pub uint_value: Option<u64>,
    #[prost(int64, optional, tag = 4)]
    pub int_value: Option<i64>,
    #[prost(double, optional, tag = 5)]
    pub double_value: Option<f64>,
    #[prost(uint64, optional, tag = 7)]
    pub pointer_value: Option<u64>,
    #[prost(bytes, optional, tag = 6)]
    pub string_value: Option<Vec<u8>>,
    #[prost(uint64, optional, tag = 17)]
    pub string_value_iid: Option<u64>,
    #[prost(bytes, optional, tag = 9)]
    pub json_value: Option<Vec<u8>>,
    #[prost(message, repeated, tag = 11)]
    pub entries: Vec<Annotation>,
    #[prost(message, repeated, tag = 12)]
    pub items: Vec<Annotation>,
}

/// What later packets of the sequence refer to by an `iid`.
#[derive(Clone, Message)]
pub struct InternedData {
    #[prost(message, repeated, tag = 48)]
    pub tasks: Vec<Task>,
    #[prost(message, repeated, tag = 50)]
    pub sample_counters: Vec<SampleCounter>,
    #[prost(message, repeated, tag = 1)]
    pub categories: Vec<InternedText>,
    #[prost(message, repeated, tag = 2)]
    pub event_names: Vec<InternedText>,
    #[prost(message, repeated, tag = 3)]
    pub annotation_names: Vec<InternedText>,
    #[prost(message, repeated, tag = 29)]
    pub annotation_values: Vec<InternedText>,
    #[prost(message, repeated, tag = 5)]
    pub function_names: Vec<InternedText>,
    #[prost(message, repeated, tag = 16)]
    pub build_ids: Vec<InternedText>,
    #[prost(message, repeated, tag = 17)]
    pub mapping_paths: Vec<InternedText>,
    #[prost(message, repeated, tag = 18)]
    pub source_paths: Vec<InternedText>,
    #[prost(message, repeated, tag = 19)]
    pub mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = 6)]
    pub frames: Vec<Frame>,
    #[prost(message, repeated, tag = 7)]
    pub callstacks: Vec<Callstack>,
}

#[derive(Clone, Message)]
pub struct InternedText {
    #[prost(uint64, tag = 1)]
    pub iid: u64,
    #[prost(bytes, tag = 2)]
    pub text: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct Mapping {
    #[prost(uint64, tag = 1)]
    pub iid: u64,
    #[prost(uint64, tag = 2)]
    pub build_id_iid: u64,
    /// One for each folder of the path, and one for the file.
    #[prost(uint64, repeated, tag = 7)]
    pub path_iids: Vec<u64>,
}

#[derive(Clone, Message)]
pub struct Frame {
    #[prost(uint64, tag = 1)]
    pub iid: u64,
    #[prost(uint64, optional, tag = 2)]
    pub function_name_iid: Option<u64>,
    #[prost(uint64, tag = 3)]
    pub mapping_iid: u64,
    #[prost(uint64, tag = 4)]
    pub offset: u64,
    #[prost(uint64, optional, tag = 5)]
    pub source_path_iid: Option<u64>,
    #[prost(uint32, tag = 6)]
    pub line: u32,
}

#[derive(Clone, Message)]
pub struct Callstack {
    #[prost(uint64, tag = 1)]
    pub iid: u64,
    /// Outermost first.
    #[prost(uint64, repeated, tag = 2)]
    pub frame_iids: Vec<u64>,
}

#[derive(Clone, Message)]
pub struct PerfSample {
    #[prost(uint32, tag = 2)]
    pub pid: u32,
    #[prost(uint32, tag = 3)]
    pub tid: u32,
    #[prost(uint64, optional, tag = 4)]
    pub callstack_iid: Option<u64>,
    #[prost(uint64, tag = 17)]
    pub lost_records: u64,
    #[prost(int32, optional, tag = 18)]
    pub skip_reason: Option<i32>,
}

/// Samples of the sequence's thread, as Chrome writes them.
#[derive(Clone, Message)]
pub struct StreamingProfile {
    #[prost(uint64, repeated, tag = 1)]
    pub callstack_iids: Vec<u64>,
    #[prost(int64, repeated, tag = 2)]
    pub timestamp_deltas_us: Vec<i64>,
}

/// What `traceconv symbolize` adds to a trace.
#[derive(Clone, Message)]
pub struct ModuleSymbols {
    #[prost(bytes, tag = 2)]
    pub build_id: Vec<u8>,
    #[prost(message, repeated, tag = 3)]
    pub addresses: Vec<AddressSymbols>,
}

#[derive(Clone, Message)]
pub struct AddressSymbols {
    #[prost(uint64, tag = 1)]
    pub offset: u64,
    /// Innermost first.
    #[prost(message, repeated, tag = 2)]
    pub lines: Vec<SourceLine>,
}

#[derive(Clone, Message)]
pub struct SourceLine {
    #[prost(bytes, tag = 1)]
    pub function: Vec<u8>,
    #[prost(bytes, tag = 2)]
    pub file: Vec<u8>,
    #[prost(uint32, tag = 3)]
    pub line: u32,
}
