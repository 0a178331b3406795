//! PyTorch's profiler.

use serde_json::Value;

use super::{costs, operators};
use crate::import::formats::trace::event::{Event, bare};
use crate::import::formats::trace::role::Role;
use crate::import::gpu::amd::hip;
use crate::import::gpu::{Allocation, Caller, HostNames, Moment, allocated_memory_name};
use crate::import::read::json::RawJson;
use crate::profile::LaunchConfig;
use crate::profile::gpu::devices::{self, DeviceProperties};

/// The key at the top of the file that only this recorder writes.
pub const VERSION_KEY: &str = "schemaVersion";
/// The key whose value every time in the file counts from.
pub const TIME_BASE_KEY: &str = "baseTimeNanoseconds";

pub const HOST_NAMES: HostNames = HostNames {
    gives_grid_in_threads: hip::gives_grid_in_threads,
    // A built-in Python function starts with its operator, but the flow is the operator's.
    can_be_attributed: |name| !name.starts_with('<'),
    wraps_attributed: |name| name.starts_with("autograd::engine"),
    collective_facts: operators::collective_facts,
    outermost_operator: operators::outermost_operator,
    cost_of: costs::cost_of,
};

/// Categories such as `kernel` have other meanings in other traces, so they count only if `is_known` or if the event's
/// arguments are PyTorch's.
pub fn role(event: &Event, is_known: bool) -> Option<Role> {
    let is_kineto = || is_known || correlation(event).is_some() || event.args.get("stream").is_some();
    Some(match bare(event.category) {
        "python_function" => Role::Python,
        "user_annotation" => Role::Annotation,
        "cpu_op" | "Operator" => Role::Operator,
        "cuda_runtime" | "xpu_runtime" => Role::Runtime,
        "Runtime" | "hip_runtime" | "mtia_runtime" | "privateuse1_runtime" if is_kineto() => Role::Runtime,
        "cuda_driver" | "xpu_driver" | "privateuse1_driver" => Role::Driver,
        "gpu_memcpy" | "gpu_memset" | "mtia_ccp_events" => Role::Device,
        "kernel" | "Kernel" | "Memcpy" | "Memset" if is_kineto() => Role::Device,
        "gpu_user_annotation" | "cuda_sync" | "xpu_sync" | "cuda_event" | "cuda_profiler_range" | "mtia_insight" => {
            Role::Overlay
        }
        "overhead" if is_kineto() => Role::Overlay,
        "Trace" if bare(event.name).starts_with("PyTorch Profiler") => Role::Overlay,
        _ => return None,
    })
}

pub fn is_copy(event: &Event) -> bool {
    matches!(bare(event.category), "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset")
}

pub fn correlation<'a>(event: &Event<'a>) -> Option<RawJson<'a>> {
    event.args.get("correlation")
}

/// The Python stack of an operator, in a trace from 2021.
pub fn call_stack<'a>(event: &Event<'a>) -> Option<RawJson<'a>> {
    event.args.get("Call stack")
}

pub fn device<'a>(event: &Event<'a>) -> &'a str {
    bare(event.args.get("device").or(event.pid))
}

pub fn stream<'a>(event: &Event<'a>) -> &'a str {
    bare(event.args.get("stream").or(event.tid))
}

pub fn config(event: &Event) -> LaunchConfig {
    LaunchConfig {
        grid: event.args.get("grid").and_then(RawJson::parse),
        block: event.args.get("block").and_then(RawJson::parse),
        registers: event.args.get("registers per thread").and_then(RawJson::parse),
        shared_memory: event.args.get("shared memory").and_then(RawJson::parse),
    }
}

pub fn is_bookkeeping(argument: &str) -> bool {
    matches!(
        argument,
        "correlation"
            | "External id"
            | "external id"
            | "Ev Idx"
            | "Python id"
            | "Python parent id"
            | "Python module id"
            | "Record function id"
            | "Sequence number"
            | "Fwd thread id"
            | "Profiler Event Index"
    )
}

pub fn is_backward_flow(category: &str) -> bool {
    matches!(category, "fwdbwd" | "forward_backward")
}

pub fn is_launch_flow(category: &str) -> bool {
    matches!(category, "ac2g" | "async_gpu" | "async_cpu_to_gpu" | "async")
}

/// With `profile_memory=True`, each allocation and each free is an instant that has its device's totals.
pub struct MemoryEvent<'event, 'a> {
    event: &'event Event<'a>,
    /// `None` for the host's memory.
    pub device: Option<&'a str>,
}

impl<'event, 'a> MemoryEvent<'event, 'a> {
    pub fn new(event: &'event Event<'a>) -> Option<Self> {
        if bare(event.name) != "[memory]" {
            return None;
        }
        let is_on_host = bare(event.args.get("Device Type")) == "0";
        Some(Self { event, device: (!is_on_host).then(|| bare(event.args.get("Device Id"))) })
    }

    /// Each total's name and bytes.
    pub fn totals(&self) -> impl Iterator<Item = (String, f64)> {
        let (allocated, reserved) = match self.device {
            Some(device) => (allocated_memory_name(device), format!("Memory reserved on device {device}")),
            None => ("Memory allocated on host".into(), "Memory reserved on host".into()),
        };
        let total = |name: String, argument| Some((name, self.event.args.get(argument)?.parse()?));
        total(allocated, "Total Allocated").into_iter().chain(total(reserved, "Total Reserved"))
    }

    /// A trace from 2021 has neither addresses nor totals.
    pub fn allocation(&self, moment: Moment) -> Option<Allocation> {
        let number = |argument| self.event.args.get(argument)?.parse::<i64>();
        Some(Allocation {
            time: moment.time,
            // Some versions write a high address as a negative number.
            address: bare(self.event.args.get("Addr")).parse::<i128>().ok()? as u64,
            bytes: number("Bytes")?,
            total: number("Total Allocated")?,
            caller: Caller::RunningAt(moment),
        })
    }
}

/// An entry of `deviceProperties`. ROCm may give no name, or the same for every card, and the other properties then tell.
pub fn device_name(device: &Value) -> &str {
    let by_properties = || {
        devices::by_properties(&DeviceProperties {
            major: device["computeMajor"].as_u64()?,
            minor: device["computeMinor"].as_u64()?,
            processors: device["numSms"].as_u64()?,
            gibibytes: device["totalGlobalMem"].as_u64()?.div_ceil(1 << 30),
        })
    };
    match device["name"].as_str().unwrap_or_default() {
        vague @ ("" | "AMD Radeon Graphics") => by_properties().map_or(vague, |known| &known.name),
        name => name,
    }
}
