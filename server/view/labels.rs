//! The values of each label, with their weights.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::summary::Summary;
use super::weights::Selection;
use super::{Amount, View};
use crate::profile::Profile;

#[derive(Serialize, ToSchema)]
pub struct Labels {
    #[serde(flatten)]
    pub summary: Summary,
    pub labels: Vec<Label>,
}

#[derive(Serialize, ToSchema)]
pub struct Label {
    pub key: String,
    /// How many values there are before `limit`.
    pub count: usize,
    /// Heaviest first.
    pub values: Vec<LabelValue>,
}

#[derive(Serialize, ToSchema)]
pub struct LabelValue {
    pub value: String,
    /// Under the view's choices for every other key.
    pub total: Amount,
}

pub fn keys(profile: &Profile) -> impl Iterator<Item = &str> {
    let keys: HashSet<_> = profile.series.iter().flat_map(|series| &series.labels).map(|&(key, _)| key).collect();
    keys.into_iter().map(|key| profile.text(key))
}

pub fn values(profile: &Profile) -> BTreeMap<String, BTreeSet<String>> {
    let mut values: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for &(key, value) in profile.series.iter().flat_map(|series| &series.labels) {
        values.entry(profile.text(key).into()).or_default().insert(profile.text(value).into());
    }
    values
}

impl View<'_> {
    /// `limit` values of each key, or all if it is 0.
    pub fn labels(&self, limit: usize) -> Labels {
        let (profile, selection) = (self.sides[0].profile(), self.sides[0].selection(self.params));
        let measured = profile.series.iter().filter(|series| series.column(selection.metric).is_some());
        let measured: Vec<_> = measured
            .map(|series| (series, selection.samples(series).fold(0.0, |sum, (_, weight)| sum + weight)))
            .collect();
        let labels = keys(profile).collect::<BTreeSet<_>>().into_iter().filter_map(|key| {
            let others: Vec<_> = self.params.labels.iter().filter(|(other, _)| other != key).cloned().collect();
            let others = Selection { labels: &others, metric: selection.metric, range: None, stacks: Vec::new() };
            let mut totals: BTreeMap<&str, f64> = BTreeMap::new();
            for &(series, weight) in &measured {
                let weight = if others.has_labels(profile, series) { weight } else { 0.0 };
                profile.label(series, key).for_each(|value| *totals.entry(value).or_default() += weight);
            }
            let mut values: Vec<_> = totals
                .into_iter()
                .map(|(value, total)| LabelValue { value: value.into(), total: Amount(total) })
                .collect();
            values.sort_by(|a, b| b.total.0.abs().total_cmp(&a.total.0.abs()));
            let count = values.len();
            values.truncate(if limit == 0 { count } else { limit });
            (count > 0).then(|| Label { key: key.into(), count, values })
        });
        Labels { summary: self.summary(), labels: labels.collect() }
    }
}
