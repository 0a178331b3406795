//! What every view's reply starts with, and the warnings about a view that may not show what was meant.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::budget::Overrun;
use crate::filter::{Entry, FrameMask, Scope};
use crate::profile::{Amount, Unit};
use crate::view::Params;
use crate::view::engine::samples::{Samples, Side, scale_between};
use crate::view::engine::tables::selection::{Selection, is_timed};
use crate::view::query::detail::leveled;
use crate::view::text::describe_change;

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct MetricName {
    pub name: String,
    pub unit: Unit,
}

leveled! {
    #[derive(Deserialize)]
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
            /// True if the base has no sample with the view's labels and in its range, so that nothing is compared.
            #[serde(skip_serializing_if = "Option::is_none")]
            base_is_empty: Option<bool>,
        }
        normal {
            /// Every filter that applies, those of presets first.
            filters: Vec<Entry>,
            warnings: Vec<String>,
        }
        verbose {}
    }
}

impl Summary {
    pub fn new(samples: &Samples) -> Result<Self, Overrun> {
        let (detail, metric) = (samples.params.detail, samples.main.metric());
        let total = |side: &Side| Amount(side.total * side.scale);
        let matched = |side: &Side| Amount(side.weights.total[0] * side.scale);
        Ok(Self {
            metric: MetricName { name: metric.name.clone(), unit: metric.unit },
            total: total(&samples.main),
            matched: matched(&samples.main),
            base_total: samples.base.as_ref().map(total),
            base_matched: samples.base.as_ref().map(matched),
            base_is_empty: is_base_empty(samples)?.then_some(true),
            filters: detail
                .field(|| samples.presets.iter().flat_map(|preset| preset.filters.iter().cloned()).collect()),
            warnings: detail.try_field(|| warnings(samples))?,
        })
    }

    pub fn warnings(&self) -> &[String] {
        self.warnings.0.as_deref().unwrap_or_default()
    }

    /// Such as `cpu: 1.00 s → 1.20 s (+20.0%, absolute)`.
    pub fn describe_comparison(&self, params: &Params) -> String {
        let (MetricName { name, unit }, before, after) =
            (&self.metric, self.base_matched.unwrap_or_default(), self.matched);
        let scale = if params.normalize { "the base is scaled to the same total" } else { "absolute" };
        format!(
            "{name}: {} → {} ({}, {scale})",
            before.readable(*unit),
            after.readable(*unit),
            describe_change(before.0, after.0)
        )
    }

    pub fn warn(&mut self, warning: String) {
        if let Some(warnings) = &mut self.warnings.0 {
            warnings.push(warning);
        }
    }
}

/// Whether the labels and the time range leave the base without samples. Stack filters are ignored: if a filter picks a
/// kernel that only the main profile has, the comparison rightly shows that the kernel is new.
fn is_base_empty(samples: &Samples) -> Result<bool, Overrun> {
    let is_narrowed = samples.params.range().is_some() || samples.params.all_labels().next().is_some();
    let Some(base) = samples.base.as_ref().filter(|base| is_narrowed && base.weights.magnitude()[0] == 0.0) else {
        return Ok(false);
    };
    let selection = base.selection_passing([])?;
    for set in selection.sets() {
        selection.spend_on(set, samples.budget)?;
        if selection.samples(set).any(|sample| sample.weight != 0.0) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn warnings(samples: &Samples) -> Result<Vec<String>, Overrun> {
    let mut warnings: Vec<String> = about_unmatched_filters(samples).chain(about_unmatched_labels(samples)).collect();
    for package in &samples.params.own {
        let has_it = |side: &Side| {
            let mut packages =
                side.profile().functions.iter().filter_map(|function| side.profile().package_of(function));
            packages.any(|known| known.eq_ignore_ascii_case(package))
        };
        samples.budget.spend(samples.sides().map(|side| 4 * side.profile().functions.len()).sum())?;
        warnings.extend((!samples.sides().any(has_it)).then(|| format!("No frame is of the package {package}.")));
    }
    if samples.params.range().is_some() {
        warnings.extend(about_untimed_samples(samples)?);
    }
    if let Some(base) = &samples.base {
        warnings.extend(about_the_base(samples, base)?);
    }
    Ok(warnings)
}

fn about_unmatched_filters(samples: &Samples) -> impl Iterator<Item = String> {
    let with_mask_index = samples.params.filters.iter().zip(samples.params.presets.len()..);
    with_mask_index.filter_map(|(filter, index)| {
        let matches_a_frame = |mask: &FrameMask| match filter.scope {
            Scope::Frame if filter.negated => !mask.hidden.is_clear(),
            Scope::Frame => !mask.hidden.is_full(),
            Scope::Stack => mask.stack_tests.iter().any(|test| !test.matches.is_clear()),
        };
        let is_unmatched = !samples.sides().any(|side| matches_a_frame(&side.masks[index]));
        is_unmatched.then(|| format!("No frame matches the filter {}.", filter.text))
    })
}

fn about_unmatched_labels(samples: &Samples) -> impl Iterator<Item = String> {
    samples.params.all_labels().filter_map(|label @ (key, value)| {
        let is_in = |side: &Side| side.viewed.choose_labels([label].into_iter()).chosen().next().is_some();
        (!samples.sides().any(is_in)).then(|| format!("No sample has the label {key}={value}."))
    })
}

fn about_untimed_samples(samples: &Samples) -> Result<Vec<String>, Overrun> {
    let mut warnings = Vec::new();
    if samples.sides().any(|side| !is_timed(side.profile(), side.metric)) {
        warnings.push("The time range does not apply to samples without times.".into());
    }
    for (side, whose) in samples.sides().zip(["", " of the base"]) {
        let has_untimed_series = side.profile().series.iter().any(|series| !series.is_timed());
        if !has_untimed_series || !is_timed(side.profile(), side.metric) {
            continue;
        }
        let selection = Selection { range: None, ..side.selection()? };
        let untimed = selection.sets().filter(|set| !set.series(side.profile()).is_timed());
        let weights: Vec<f64> = untimed.flat_map(|set| selection.samples(set)).map(|sample| sample.weight).collect();
        if weights.iter().any(|&weight| weight != 0.0) {
            let (weight, metric) = (Amount(weights.iter().sum()).readable(side.metric().unit), &side.metric().name);
            warnings
                .push(format!("The time range leaves out the parts{whose} that have no times ({metric}: {weight})."));
        }
    }
    Ok(warnings)
}

fn about_the_base(samples: &Samples, base: &Side) -> Result<Vec<String>, Overrun> {
    let (params, main, mut warnings) = (samples.params, &samples.main, Vec::new());
    let base_duration = base.profile().duration;
    let outlasts_base = is_timed(base.profile(), base.metric)
        && params.range().is_some_and(|range| range.end.min(main.profile().duration) > base_duration);
    let base_end = Amount(base_duration as f64).readable(Unit::Nanoseconds);
    if is_base_empty(samples)? {
        let reason = match (params.all_labels().next().is_none(), params.range()) {
            (_, Some(range)) if outlasts_base && range.start >= base_duration => {
                format!("ends at {base_end}, before the time range")
            }
            (true, _) => "has no sample in the time range".into(),
            (false, None) => "has no sample with the chosen labels".into(),
            (false, Some(_)) => "has no sample with the chosen labels in the time range".into(),
        };
        warnings.push(format!("The base {reason}, so nothing is compared."));
    } else if outlasts_base {
        warnings.push(format!("The base ends at {base_end}, so it covers only a part of the time range."));
    }
    let mut stand_ins: Vec<String> = (base.viewed.choose_labels(base.viewed.chosen_labels()).chosen())
        .filter(|&label| base.viewed.shown_value(label) != base.viewed.label_text(label.value))
        .map(|label| {
            let [key, value] = [label.key, label.value].map(|text| base.viewed.label_text(text));
            format!("In the base, the {key} “{value:.100}” stands for “{:.100}”.", base.viewed.shown_value(label))
        })
        .collect();
    stand_ins.sort_unstable();
    warnings.extend(stand_ins);
    if params.normalize && scale_between(main, base).is_none() {
        warnings.push("The base is not scaled, because one total is zero or the two differ in sign.".into());
    }
    Ok(warnings)
}
