//! The JSON of rocprof v1 and v2.

use crate::import::formats::trace::event::Event;

/// `ts` and `dur` are cut to whole microseconds, and the arguments have the nanoseconds.
pub fn start(event: &Event) -> Option<i64> {
    event.args.get("BeginNs")?.parse()
}

pub fn duration(event: &Event) -> Option<i64> {
    event.args.get("DurationNs")?.parse()
}

pub fn is_time(argument: &str) -> bool {
    matches!(argument, "BeginNs" | "EndNs" | "DurationNs")
}

pub fn is_launch_flow(category: &str) -> bool {
    category == "DataFlow"
}

/// Each device is a process called `GPU0`, and all copies are in one called `COPY`.
pub fn device(process: &str) -> Option<&str> {
    let number = process.strip_prefix("GPU").filter(|number| number.parse::<u32>().is_ok());
    number.or((process == "COPY").then_some("copy"))
}
