//! Weight over time.

use serde::Serialize;
use utoipa::ToSchema;

use super::summary::Summary;
use super::weights::Selection;
use super::{Amount, View};
use crate::profile::Column;

#[derive(Serialize, ToSchema)]
pub struct Activity {
    #[serde(flatten)]
    pub summary: Summary,
    /// Nanoseconds that the profile spans; 0 if its samples have no times.
    pub duration: i64,
    /// The metric's weight in equal slices of the whole duration, whatever `from` and `to` say.
    pub buckets: Vec<Amount>,
}

impl View<'_> {
    pub fn activity(&self, width: usize) -> Activity {
        let profile = self.sides[0].profile();
        let selection = Selection { range: None, ..self.sides[0].selection(self.params) };
        let mut buckets = vec![0.0; if super::is_timed(profile, selection.metric) { width } else { 0 }];
        let size = profile.duration as f64 / width as f64;
        for series in profile.series.iter().filter(|series| series.is_timed() && selection.has_labels(profile, series))
        {
            let is_spread = matches!(series.column(selection.metric), Some(Column::Duration));
            for (row, weight) in selection.samples(series) {
                let (start, end) = (series.starts[row] as f64, series.end(row) as f64);
                let bucket = |time: f64| ((time / size) as usize).min(width - 1);
                let (first, last) = (bucket(start), bucket(if is_spread { end } else { start }));
                if first == last {
                    buckets[first] += weight;
                    continue;
                }
                for (index, sum) in buckets.iter_mut().enumerate().take(last + 1).skip(first) {
                    *sum += end.min((index + 1) as f64 * size) - start.max(index as f64 * size);
                }
            }
        }
        Activity {
            summary: self.summary(),
            duration: profile.duration,
            buckets: buckets.into_iter().map(Amount).collect(),
        }
    }
}
