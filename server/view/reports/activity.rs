//! Weight over time.

use serde::Serialize;
use utoipa::ToSchema;

use super::Report;
use super::summary::Summary;
use crate::budget::{Budget, Overrun};
use crate::profile::tracks::events::HEAP_IN_USE;
use crate::profile::{Amount, Column, INUSE_SPACE, PEAK_MEMORY};
use crate::view::engine::samples::{Samples, Side};
use crate::view::engine::tables::selection::{Selection, is_timed};
use crate::view::query::arguments::Argument;
use crate::view::{Request, ViewError};

pub static REPORT: Report<WeightOverTime> =
    Report::new("activity", "Get the weight over time", "A weight for each slice", |request, arguments| {
        activity(request, arguments.count("width"))
    })
    .with_arguments(&[Argument::number("width", "How many slices; 1000 by default", [1, 10_000], 1000)]);

#[derive(Serialize, ToSchema)]
#[schema(as = Activity)]
pub struct WeightOverTime {
    #[serde(flatten)]
    pub summary: Summary,
    /// Nanoseconds that the profile spans; 0 if its samples have no times.
    pub duration: i64,
    /// The metric's weight in equal slices of the whole duration, whatever `from` and `to` say. For the peak and
    /// the bytes in use of a heap profile, it is the heap's greatest size in each slice.
    pub buckets: Vec<Amount>,
}

pub fn activity(request: &Request, bucket_count: usize) -> Result<WeightOverTime, ViewError> {
    let samples = Samples::new(request)?;
    let (profile, budget) = (samples.main.profile(), samples.budget);
    if let Some(buckets) = heap_sizes(&samples.main, bucket_count, budget)? {
        return Ok(WeightOverTime { summary: Summary::new(&samples)?, duration: profile.duration, buckets });
    }
    let selection = Selection { range: None, ..samples.main.selection()? };
    let mut buckets = vec![0.0; if is_timed(profile, selection.metric) { bucket_count } else { 0 }];
    let bucket_length = profile.duration as f64 / bucket_count as f64;
    let bucket_at = |time: f64| ((time / bucket_length) as usize).min(bucket_count - 1);
    for set in selection.sets().filter(|set| set.series(profile).is_timed()) {
        selection.spend_on(set, budget)?;
        let series = set.series(profile);
        let weighs_duration = matches!(series.column(selection.metric), Some(Column::Duration));
        for sample in selection.samples(set) {
            let start = sample.start as f64;
            let end = if weighs_duration { start + sample.weight } else { start };
            let (first, last) = (bucket_at(start), bucket_at(end));
            budget.spend(1 + last - first)?;
            if first == last {
                buckets[first] += sample.weight;
                continue;
            }
            for (index, sum) in buckets.iter_mut().enumerate().take(last + 1).skip(first) {
                *sum += end.min((index + 1) as f64 * bucket_length) - start.max(index as f64 * bucket_length);
            }
        }
    }
    let buckets = buckets.into_iter().map(Amount).collect();
    Ok(WeightOverTime { summary: Summary::new(&samples)?, duration: profile.duration, buckets })
}

/// `None` unless the metric is of live memory, and the profile has its heap's size over time. Several heaps are added up.
fn heap_sizes(side: &Side, bucket_count: usize, budget: &Budget) -> Result<Option<Vec<Amount>>, Overrun> {
    let profile = side.profile();
    if ![PEAK_MEMORY, INUSE_SPACE].contains(&side.metric().name.as_str()) {
        return Ok(None);
    }
    let (mut buckets, length) = (None, profile.duration as f64 / bucket_count as f64);
    let counters = &profile.annotations.decoded(budget)?.counters;
    for counter in counters.iter().filter(|counter| profile.text(counter.name) == HEAP_IN_USE) {
        budget.spend(counter.readings.len() + bucket_count)?;
        let (mut readings, mut size) = (counter.readings.iter().peekable(), 0.0_f64);
        for (index, sum) in buckets.get_or_insert_with(|| vec![Amount(0.0); bucket_count]).iter_mut().enumerate() {
            let mut greatest = size;
            while let Some(reading) = readings.next_if(|reading| reading.time as f64 <= (index + 1) as f64 * length) {
                (size, greatest) = (reading.value, greatest.max(reading.value));
            }
            sum.0 += greatest;
        }
    }
    Ok(buckets)
}
