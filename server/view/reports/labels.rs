//! The values of each label, with their weights.

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::Report;
use super::summary::Summary;
use crate::budget::{Budget, Overrun};
use crate::profile::{Amount, StringId};
use crate::view::engine::samples::Samples;
use crate::view::engine::tables::labels::Unmet;
use crate::view::engine::tables::selection::Selection;
use crate::view::query::arguments::{ANY_COUNT, Argument};
use crate::view::{Params, Request, ViewError};

pub static REPORT: Report<LabelWeights> =
    Report::new("labels", "Get each label's values and their weights", "The labels", |request, arguments| {
        labels(request, arguments.count("limit"))
    })
    .with_arguments(&[Argument::number(
        "limit",
        "Values of each key; 100 by default, and 0 gives all",
        ANY_COUNT,
        100,
    )]);

#[derive(Serialize, ToSchema)]
#[schema(as = Labels)]
pub struct LabelWeights {
    #[serde(flatten)]
    pub summary: Summary,
    pub labels: Vec<LabelKey>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Label)]
pub struct LabelKey {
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

/// `limit` values of each key, or all if it is 0.
pub fn labels(request: &Request, limit: usize) -> Result<LabelWeights, ViewError> {
    request.validate()?;
    let request = request.with_params(Params { groups: Vec::new(), ..request.params.clone() });
    let samples = Samples::new(&request)?;
    let (viewed, budget) = (samples.main.viewed.clone().with_derived_labels()?, samples.budget);
    let selection = viewed.select(samples.main.metric, samples.main.stack_tests())?;
    let mut labels = Vec::new();
    for (key, totals) in totals_by_label(&selection, budget)? {
        let mut totals: Vec<(&str, f64)> =
            totals.into_iter().map(|(value, total)| (viewed.label_text(value), total)).collect();
        totals.sort_unstable_by(|(a_value, a), (b_value, b)| {
            b.abs().total_cmp(&a.abs()).then_with(|| a_value.cmp(b_value))
        });
        let listed = totals.iter().take(if limit == 0 { usize::MAX } else { limit });
        let values = listed.map(|&(value, total)| Ok(LabelValue { value: budget.copy(value)?, total: Amount(total) }));
        let values = values.collect::<Result<_, Overrun>>()?;
        labels.push(LabelKey { key: budget.copy(viewed.label_text(key))?, count: totals.len(), values });
    }
    labels.sort_unstable_by(|a, b| a.key.cmp(&b.key));
    Ok(LabelWeights { summary: Summary::new(&samples)?, labels })
}

/// By key, then by value.
fn totals_by_label(
    selection: &Selection,
    budget: &Budget,
) -> Result<HashMap<StringId, HashMap<StringId, f64>>, Overrun> {
    let profile = selection.profile;
    let mut totals: HashMap<StringId, HashMap<StringId, f64>> = HashMap::default();
    for set in selection.label_index.sets.iter().filter(|set| set.series(profile).column(selection.metric).is_some()) {
        selection.spend_on(set, budget)?;
        let weight = selection.weights(set).fold(0.0, |sum, (_, weight)| sum + weight);
        let unmet = selection.labels.unmet(profile, set);
        for label in set.labels(profile) {
            // The values chosen for this label's own key are ignored. With `thread=a`, the thread `b` still shows the
            // weight that choosing it would add.
            let counts = unmet == Unmet::None || unmet == Unmet::Only(label.key);
            *totals.entry(label.key).or_default().entry(label.value).or_default() += if counts { weight } else { 0.0 };
        }
    }
    Ok(totals)
}
