//! GPU profilers' formats, and the one join that puts device work under the host stack of its launch.

pub mod amd;
mod database;
mod join;
pub mod nsys;
mod nsys_ids;
pub mod replays;
pub mod tables;
pub mod unitrace;
pub mod xla;

use serde_json::{Map, Value};

use super::read::frame_text::without_ids;
use crate::profile::{ArgumentsId, Batch, Builder, FrameId, FrameSpec, Kind};
pub use database::SQLITE;
pub use join::work::{
    Allocation, Attribution, COPY_ENGINE, Caller, CollectiveFacts, DeviceWork, HostNames, Moment, StepMark, StepRange,
    Summed,
};
pub use join::{CallKey, Join};

pub fn device_frame(builder: &mut Builder, name: &str) -> FrameId {
    builder.frame(FrameSpec::named(name.trim(), Kind::Gpu))
}

/// A call of a runtime is in that runtime's library. Anything else is a span.
pub fn host_frame(builder: &mut Builder, name: &str) -> FrameId {
    let libraries = [
        ("cuda", "libcudart.so"),
        ("cu", "libcuda.so"),
        ("hip", "libamdhip64.so"),
        ("__hip", "libamdhip64.so"),
        ("ze", "libze_loader.so"),
        ("ur", "libur_loader.so"),
        ("cl", "libOpenCL.so"),
    ];
    let is_call =
        |prefix| name.strip_prefix(prefix).is_some_and(|rest: &str| rest.starts_with(|c: char| c.is_ascii_uppercase()));
    let library = libraries.into_iter().find(|&(prefix, _)| is_call(prefix)).map(|(_, library)| library);
    match library.or_else(|| name.starts_with("hsa_").then_some("libhsa-runtime64.so")) {
        Some(path) => builder.frame(FrameSpec { path, ..FrameSpec::named(name, Kind::Native) }),
        None => builder.frame(FrameSpec::named(&without_ids(name), Kind::Span)),
    }
}

/// The arguments of a copy or memset, for a format whose events have none of their own. `memory_kinds` are those of
/// the source and the destination, such as `Pageable` and `Device`.
pub fn copy_arguments(bytes: Option<i64>, memory_kinds: &[&str], builder: &mut Builder) -> ArgumentsId {
    let kinds = ["source", "destination"].into_iter().zip(memory_kinds).filter(|(_, kind)| !kind.is_empty());
    let mut arguments = Map::from_iter(bytes.map(|bytes| ("bytes".into(), bytes.into())));
    arguments.extend(kinds.map(|(name, &kind)| (name.into(), kind.into())));
    if arguments.is_empty() { ArgumentsId::NONE } else { builder.arguments(&Value::Object(arguments).to_string()) }
}

/// Whether a range is a step: PyTorch's `ProfilerStep#12`, or a batch of an inference server.
#[inline]
pub fn step_mark(range_name: &str) -> Option<StepMark> {
    match range_name.strip_prefix("ProfilerStep#") {
        Some(number) => number.parse().ok().map(StepMark::Numbered),
        None => Batch::of_range(range_name).map(|_| StepMark::Served),
    }
}

/// The name of the counter of the bytes that are allocated on a device.
pub fn allocated_memory_name(device: &str) -> String {
    format!("Memory allocated on device {device}")
}

/// AMD's tools give a grid in threads; NVIDIA's, and the model, in blocks.
pub fn blocks(threads: Option<[u32; 3]>, block: Option<[u32; 3]>) -> Option<[u32; 3]> {
    let (threads, block) = (threads?, block?);
    Some([0, 1, 2].map(|axis| threads[axis].div_ceil(block[axis].max(1))))
}

/// Up to three numbers, whatever stands between them: `(64, 64, 1)`, `{1024; 1; 1}`, `256`.
pub fn dimensions(text: &str) -> Option<[u32; 3]> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    Some([numbers.next()?, numbers.next().unwrap_or(1), numbers.next().unwrap_or(1)])
}
