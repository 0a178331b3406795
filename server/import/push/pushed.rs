//! What a request says about a profile, besides the profile itself.

use std::ops::Range;

use crate::import::formats::rollup::dictionary::Tags;

pub const MAX_TAG_CHARACTERS: usize = 256;

/// Whether a metric says how much there is at a moment, and not how much happened in a while.
pub fn is_gauge(metric: &str) -> bool {
    metric.starts_with("inuse_") || ["goroutine", "goroutines", "objects", "space", "peak_memory"].contains(&metric)
}

/// What a request says about one of its profiles.
#[derive(Default)]
pub struct Pushed {
    pub tags: Tags,
    /// In seconds since 1970. Without it, the profile's own times are used.
    pub time: Option<Range<i64>>,
    /// `mutex` or `block`. Go's two profiles of waiting have the same metrics, so this goes before their names.
    pub kind_of_waiting: Option<&'static str>,
    /// The metrics that the client says are gauges.
    pub gauges: Vec<String>,
    /// The profile has counts since the process began, which are to be taken from those of the next.
    pub is_subtracted: bool,
    /// The profile's allocations count from the start of its process, and the previous profile came in an earlier request.
    pub is_cumulative: bool,
    /// The reader has given every sample the attributes of its process as labels.
    pub labels_are_tags: bool,
    /// Node's client names a function `file:function:line`.
    pub has_node_names: bool,
}

impl Pushed {
    pub fn is_gauge(&self, metric: &String) -> bool {
        is_gauge(metric) || self.gauges.contains(metric)
    }
}
