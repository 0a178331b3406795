//! What every view's reply starts with.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Amount, View, is_timed, leveled};
use crate::filter::{Entry, Scope, Verdict};
use crate::profile::Unit;

#[derive(Serialize, ToSchema)]
pub struct MetricName {
    pub name: String,
    pub unit: Unit,
}

leveled! {
    Summary {
        basic {
            metric: MetricName,
            /// The whole profile.
            total: Amount,
            /// What stack filters, labels and the time range leave.
            matched: Amount,
            /// With `base`; scaled if `normalize` is set.
            #[serde(skip_serializing_if = "Option::is_none")]
            base_total: Option<Amount>,
            #[serde(skip_serializing_if = "Option::is_none")]
            base_matched: Option<Amount>,
        }
        normal {
            /// Every filter that applies, those of presets first.
            filters: Vec<Entry>,
            warnings: Vec<String>,
        }
        verbose {}
    }
}

impl View<'_> {
    pub fn summary(&self) -> Summary {
        let detail = self.params.detail;
        let total = |at: usize| {
            Amount(self.sides[at].profile().metrics[self.sides[at].metric.index()].total * self.sides[at].scale)
        };
        let matched = |at: usize| Amount(self.sides[at].weights.total[0] * self.sides[at].scale);
        Summary {
            metric: MetricName { name: self.metric().name.clone(), unit: self.metric().unit },
            total: total(0),
            matched: matched(0),
            base_total: self.compared(|| total(1)),
            base_matched: self.compared(|| matched(1)),
            filters: detail.field(|| self.rules.iter().flat_map(|rule| rule.filters.iter().cloned()).collect()),
            warnings: detail.field(|| self.warnings()),
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (filter, at) in self.params.filters.iter().zip(self.params.presets.len()..) {
            let matches = |verdict: &Verdict| match filter.scope {
                Scope::Frame => verdict.hidden.contains(&filter.negated),
                Scope::Stack => verdict.stack_tests.iter().any(|(_, frames)| frames.contains(&true)),
            };
            if !self.sides.iter().any(|side| matches(&side.verdicts[at])) {
                warnings.push(format!("No frame matches the filter {}.", filter.text));
            }
        }
        for (key, value) in &self.params.labels {
            let mut profiles = self.sides.iter().map(|side| side.profile());
            if !profiles
                .any(|profile| profile.series.iter().any(|series| profile.label(series, key).any(|has| has == value)))
            {
                warnings.push(format!("No sample has the label {key}={value}."));
            }
        }
        if self.params.range().is_some() && self.sides.iter().any(|side| !is_timed(side.profile(), side.metric)) {
            warnings.push("The time range does not apply to samples without times.".into());
        }
        warnings
    }
}
