//! Go's heap profile counts allocations from the start of its process. What a push adds is its growth since the one before.

use foldhash::HashMap;

use crate::import::formats::rollup::block::{PushBlock, Resolution, decode_dictionary, decode_parts};
use crate::import::formats::rollup::dictionary::Tags;
use crate::import::formats::rollup::sums::{PartKey, RollUp};
use crate::profile::{Builder, ImportError};

const CUMULATIVE_METRICS: [&str; 2] = ["alloc_objects", "alloc_space"];

/// A client that sends each interval's own allocations says so, or gives the interval's length.
pub fn is_cumulative(tags: &Tags, profile: &Builder) -> bool {
    let has_tag = |key: &str, wanted: &str| tags.get(key).is_some_and(|value| value == wanted);
    let has_duration = profile.about.metadata.get("duration_nanos").is_some_and(|nanos| nanos != "0");
    let has_allocations = profile.metrics.iter().any(|metric| CUMULATIVE_METRICS.contains(&metric.name.as_str()));
    has_tag("__name__", "memory") && has_allocations && !has_tag("__delta__", "false") && !has_duration
}

/// The encoded dictionary and fine parts of a process's latest push.
pub struct Baseline {
    pub dictionary: Vec<u8>,
    pub parts: Vec<u8>,
}

pub struct Growth {
    /// What is to be stored of the push, if anything.
    pub block: Option<PushBlock>,
    /// False for a push that a later one has overtaken.
    pub is_latest: bool,
}

/// The first push of a process has no growth, and neither has the first after a restart. Their gauges are kept.
pub fn growth(service: String, pushed: &Baseline, baseline: Option<&Baseline>) -> Result<Growth, ImportError> {
    let mut roll_up = RollUp::default();
    roll_up.add_block(&pushed.dictionary, &pushed.parts)?;
    // A damaged baseline is replaced.
    let earlier = baseline.and_then(|baseline| Totals::read(baseline, &mut roll_up).ok());
    let RollUp { dictionary, parts } = &mut roll_up;
    let is_cumulative =
        |key: &PartKey| CUMULATIVE_METRICS.contains(&dictionary.metrics[key.metric as usize].name.as_str());
    let time = parts.values().flat_map(|sums| &sums.covered).map(|time| time.start).max();
    let is_latest = earlier.as_ref().is_none_or(|earlier| earlier.time <= time);
    let mut has_growth = false;
    if let Some(earlier) = earlier.filter(|_| is_latest) {
        has_growth = true;
        for (key, sums) in parts.iter_mut().filter(|(key, _)| is_cumulative(key)) {
            for row in &mut sums.rows {
                row.value -= earlier.by_metric_and_entry.get(&(key.metric, row.entry)).unwrap_or(&0.0);
                has_growth &= row.value >= 0.0;
            }
        }
    }
    parts.retain(|key, _| has_growth || !is_cumulative(key));
    let block = (!parts.is_empty()).then(|| roll_up.into_block(service, Resolution::MINUTES)).transpose()?;
    Ok(Growth { block, is_latest })
}

struct Totals {
    time: Option<i64>,
    by_metric_and_entry: HashMap<(u32, u32), f64>,
}

impl Totals {
    /// The numbers are those of the roll-up's dictionary.
    fn read(baseline: &Baseline, roll_up: &mut RollUp) -> Result<Self, ImportError> {
        let numbers = roll_up.dictionary.absorb(&decode_dictionary(&baseline.dictionary)?);
        let mut totals = Self { time: None, by_metric_and_entry: HashMap::default() };
        for part in decode_parts(&baseline.parts)? {
            let metric = part.key(&numbers)?.metric;
            totals.time = totals.time.max(part.covered().map(|time| time.start).max());
            part.each_row(numbers.entries.len(), |row| {
                totals.by_metric_and_entry.insert((metric, numbers.entries[row.entry as usize]), row.value);
            })?;
        }
        Ok(totals)
    }
}
