//! The recorders that give trace events a meaning of their own. This file asks each of them in turn.

mod autograd;
mod costs;
pub mod kineto;
pub mod operators;
mod rocprof;
pub mod sglang;
pub mod sycl;
mod unitrace;
pub mod xla;

use super::event::{Event, bare};
use super::role::Role;
use crate::import::gpu::{StepMark, step_mark};
use crate::import::read::decimal;
use crate::profile::{ArgumentsId, Builder, LaunchConfig};

pub use unitrace::NOT_WORK;
pub use xla::{is_xla_process, source};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Kineto,
    Rocprof,
    Sycl,
    Unitrace,
    Xla,
}

impl Dialect {
    pub fn format_name(self) -> &'static str {
        match self {
            Self::Kineto => "kineto",
            Self::Rocprof => "rocprof",
            Self::Sycl => "sycl-prof",
            Self::Unitrace => "unitrace",
            Self::Xla => "jax",
        }
    }

    /// The recorder that a span gives away, if any.
    pub fn of_span(event: &Event, role: Role) -> Option<Self> {
        match role {
            _ if unitrace::is_on_device(event) => Some(Self::Unitrace),
            _ if rocprof::correlation(event).is_some() => Some(Self::Rocprof),
            Role::Python | Role::Runtime | Role::Device => Some(Self::Kineto),
            _ if rocprof::duration(event).is_some() => Some(Self::Rocprof),
            _ => sycl::has_written(event).then_some(Self::Sycl),
        }
    }
}

/// `known` is the dialect of the events so far.
pub fn role(event: &Event, known: Option<Dialect>) -> Role {
    match kineto::role(event, known == Some(Dialect::Kineto)) {
        Some(role) => role,
        None if unitrace::is_on_device(event) || rocprof::is_on_device(event) => Role::Device,
        None if bare(event.category).is_empty() => Role::Unknown,
        None => Role::Plain,
    }
}

/// In nanoseconds. The format's times are microseconds, whatever `displayTimeUnit` says.
pub fn start(event: &Event) -> Option<i64> {
    rocprof::start(event).or_else(|| sycl::start(event)).or_else(|| decimal::scaled(bare(event.ts), 3))
}

pub fn duration(event: &Event) -> Option<i64> {
    rocprof::duration(event).or_else(|| decimal::scaled(bare(event.dur), 3))
}

/// What to add to a flow's `ts` to bring it onto the spans' clock, judging by this span. `ts` is cut to whole
/// microseconds, which makes the result too large, so the smallest result of all spans is the most exact.
pub fn flow_offset(event: &Event, start: i64, dialect: Option<Dialect>) -> Option<i64> {
    if dialect == Some(Dialect::Rocprof) { start.checked_sub(decimal::scaled(bare(event.ts), 3)?) } else { None }
}

/// The id that a launch and its work share.
#[derive(Hash)]
pub enum Correlation<'a> {
    /// A flow with this id is of the same launch.
    Shared(&'a str),
    /// The flows are numbered on their own.
    OfSpans(&'a str),
}

pub fn correlation<'a>(event: &Event<'a>) -> Option<Correlation<'a>> {
    let shared =
        kineto::correlation(event).or_else(|| xla::correlation(event)).or_else(|| unitrace::correlation(event));
    let of_spans = || rocprof::correlation(event).map(|id| Correlation::OfSpans(id.bare()));
    shared.map(|id| Correlation::Shared(id.bare())).or_else(of_spans)
}

/// Whether a span on a device is a kernel, copy or memset.
pub fn is_work(event: &Event) -> bool {
    unitrace::is_work(event)
}

/// Whether the category of a span on a device says that it is a copy or memset.
pub fn is_copy(event: &Event) -> bool {
    kineto::is_copy(event) || rocprof::is_copy(event)
}

/// For a span on the host that is the range of a step.
pub fn step(event: &Event) -> Option<StepMark> {
    step_mark(bare(event.name)).or_else(|| xla::step(event).map(StepMark::Numbered))
}

pub fn launch_config(event: &Event) -> LaunchConfig {
    xla::config(event).or_else(|| unitrace::config(event)).unwrap_or_else(|| kineto::config(event))
}

pub fn arguments(event: &Event, builder: &mut Builder) -> ArgumentsId {
    builder.arguments(&arguments_json(event))
}

/// Ids that only tie events together are left out. Each is unique, so no two events could share their arguments.
pub fn arguments_json(event: &Event) -> String {
    let is_kept = |name: &str| !kineto::is_bookkeeping(name) && name != xla::CORRELATION && !rocprof::is_time(name);
    event.args.to_json(is_kept)
}

pub enum Flow {
    /// From a launch to its work.
    Launch,
    /// From a forward operator to its backward operator.
    Backward,
    /// It says what the correlation ids say too.
    Redundant,
}

pub fn flow(event: &Event) -> Option<Flow> {
    match bare(event.category) {
        category if rocprof::is_launch_flow(category) || unitrace::is_launch_flow(category) => Some(Flow::Launch),
        category if kineto::is_backward_flow(category) => Some(Flow::Backward),
        category => (kineto::is_launch_flow(category) || autograd::is_flow(category)).then_some(Flow::Redundant),
    }
}

/// Where the spans of a thread belong, if they have no category to tell.
pub enum ThreadPlace<'a> {
    Host,
    Stream {
        device: &'a str,
        stream: &'a str,
    },
    /// Nested ranges of a device's time, in a trace that has no kernels.
    DeviceRanges,
    /// It covers the time of a device's streams again, or its spans are no work.
    Overlay,
    /// A device that is no GPU. Its rows cover the same time several times.
    OtherDevice,
}

pub struct ThreadNames<'a> {
    pub pid: &'a str,
    pub process: &'a str,
    pub tid: &'a str,
    pub thread: &'a str,
}

pub fn thread_place(names: ThreadNames<'_>, dialect: Option<Dialect>) -> ThreadPlace<'_> {
    let ThreadNames { pid, process, tid, thread } = names;
    if let Some(device) = xla::device(process) {
        xla::stream(thread).map_or(ThreadPlace::Overlay, |stream| ThreadPlace::Stream { device, stream })
    } else if xla::is_device(process) {
        ThreadPlace::OtherDevice
    } else if let (Some(device), Some(_)) = (rocprof::device(process), dialect) {
        ThreadPlace::Stream { device, stream: tid }
    } else if rocprof::has_barriers(process) {
        ThreadPlace::Overlay
    } else if autograd::is_device(pid) {
        ThreadPlace::DeviceRanges
    } else {
        ThreadPlace::Host
    }
}
