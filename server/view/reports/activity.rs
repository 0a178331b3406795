//! Weight over time.

use serde::Serialize;
use utoipa::ToSchema;

use super::Report;
use super::summary::Summary;
use crate::profile::{Amount, Column};
use crate::view::engine::samples::Samples;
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
    /// The metric's weight in equal slices of the whole duration, whatever `from` and `to` say.
    pub buckets: Vec<Amount>,
}

pub fn activity(request: &Request, bucket_count: usize) -> Result<WeightOverTime, ViewError> {
    let samples = Samples::new(request)?;
    let (profile, budget) = (samples.main.profile(), samples.budget);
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
