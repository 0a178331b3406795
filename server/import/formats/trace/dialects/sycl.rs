//! sycl-prof.

use crate::import::formats::trace::event::{Event, bare};

pub const WARNING: &str = "sycl-prof times each task on the host, so a kernel's span is its submission and not its time \
                           on the device. `unitrace --chrome-kernel-logging` records that.";

/// It quotes every number.
pub fn has_written(event: &Event) -> bool {
    matches!(bare(event.category), "SYCL" | "API" | "Plugin")
        && event.ts.is_some_and(|time| time.raw().starts_with('"'))
}

/// Its times without a fraction are nanoseconds since 1970.
pub fn start(event: &Event) -> Option<i64> {
    let time = bare(event.ts);
    if time.len() >= 19 && has_written(event) { time.parse().ok() } else { None }
}
