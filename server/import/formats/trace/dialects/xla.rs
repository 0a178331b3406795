//! JAX and XLA.

use crate::import::formats::trace::event::{Event, bare};
use crate::import::gpu::xla;
pub use crate::import::gpu::xla::{device, stream};
use crate::import::read::json::RawJson;
use crate::profile::{Builder, LaunchConfig, StackId};

pub const CORRELATION: &str = "correlation_id";

pub fn is_xla_process(name: &str) -> bool {
    name.contains("/host:CPU") || device(name).is_some()
}

pub fn correlation<'a>(event: &Event<'a>) -> Option<RawJson<'a>> {
    event.args.get(CORRELATION)
}

pub fn config(event: &Event) -> Option<LaunchConfig> {
    event.args.get("kernel_details").map(|details| xla::config(details.bare()))
}

/// The compiled module and the operation that a kernel is for, or the root.
pub fn source(event: &Event, builder: &mut Builder) -> StackId {
    let Some(operation) = event.args.get("hlo_op") else { return StackId::ROOT };
    xla::source(builder, [bare(event.args.get("hlo_module")), operation.bare()])
}
