//! Intel's unitrace.

use crate::import::formats::trace::event::{Event, bare};
use crate::import::gpu::unitrace;
pub use crate::import::gpu::unitrace::NOT_WORK;
use crate::import::read::json::RawJson;
use crate::profile::LaunchConfig;

pub fn is_on_device(event: &Event) -> bool {
    bare(event.category) == "gpu_op"
}

pub fn is_work(event: &Event) -> bool {
    unitrace::is_work(bare(event.name))
}

/// The id of the flow that leads to the work.
pub fn correlation<'a>(event: &Event<'a>) -> Option<RawJson<'a>> {
    if is_on_device(event) { event.args.get("id") } else { None }
}

pub fn config(event: &Event) -> Option<LaunchConfig> {
    is_on_device(event).then(|| unitrace::config(bare(event.name)))
}

pub fn is_launch_flow(category: &str) -> bool {
    category.contains("Flow_H2D_")
}
