//! Splits label sets by step, so that `step` and `phase` work as any other label does.
//!
//! The user can name any range as the step, so this is done for a view, and not at import.

use foldhash::HashMap;

use super::labels::{Label, LabelIndex, LabelSet};
use crate::budget::{Budget, Overrun};
use crate::profile::{Profile, Series, TimeRange};
use crate::view::engine::time::steps::{ProcessSteps, Step, Steps};
use crate::view::engine::time::time_set::ALL_TIME;
use crate::view::query::params::{PHASE, STEP};

/// Device work belongs to the step in which its launch began. Idle time belongs to the step that the device is in, and any
/// other time to the step that the host is in.
pub fn with_steps(
    plain: &LabelIndex,
    profile: &Profile,
    steps: &Steps,
    budget: &Budget,
) -> Result<LabelIndex, Overrun> {
    let mut index = plain.without_sets();
    let numbers = add_values(&mut index, profile, STEP, steps.all().map(|step| (step.number, step.number)));
    let phases =
        add_values(&mut index, profile, PHASE, steps.all().filter_map(Step::phase).map(|phase| (phase, phase.name())));
    let labels_of = |step: Option<&Step>| {
        (step.map(|step| numbers[&step.number]), step.and_then(Step::phase).map(|phase| phases[&phase]))
    };
    for set in &plain.sets {
        let series = set.series(profile);
        let count_before = index.sets.len();
        match steps.of_series(set.series) {
            _ if series.is_on_device() => {
                budget.spend(8 * set.rows.as_ref().map_or(series.activities().len(), |rows| rows.len()))?;
                let step_of = |row: usize| {
                    let launch = series.activities()[row].launch?;
                    let process = steps.of_series(launch.series)?;
                    Some(&process.steps[process.step_at(launch.start)?])
                };
                let parts = set.split_rows(profile, |row| labels_of(step_of(row)));
                index.sets.extend(parts.map(|((step, phase), part)| LabelSet { step, phase, ..part }));
            }
            Some(process) if series.is_timed() => {
                let in_window = |(window, step): (TimeRange, Option<&Step>)| {
                    let (step, phase) = labels_of(step);
                    LabelSet { step, phase, window: Some(window), ..set.clone() }
                };
                index.sets.extend(windows(process, series).into_iter().map(in_window));
            }
            _ => index.sets.push(set.clone()),
        }
        budget.hold((index.sets.len() - count_before) * size_of::<LabelSet>())?;
    }
    Ok(index)
}

/// Adds a label for each distinct value, which comes with its text.
fn add_values<T: std::hash::Hash + Eq>(
    index: &mut LabelIndex,
    profile: &Profile,
    key: &str,
    values: impl Iterator<Item = (T, impl ToString)>,
) -> HashMap<T, Label> {
    let key = index.find_key(profile, key).unwrap_or_else(|| index.add_text(profile, key.into()));
    let mut labels = HashMap::default();
    for (value, text) in values {
        labels.entry(value).or_insert_with(|| index.add_value(profile, key, text.to_string()));
    }
    labels
}

/// All time, cut into the steps and the stretches outside any step.
fn windows<'a>(process: &'a ProcessSteps, series: &Series) -> Vec<(TimeRange, Option<&'a Step>)> {
    let (mut windows, mut now) = (Vec::new(), ALL_TIME.start);
    for step in &process.steps {
        let time = if series.device().is_some() { &step.on_device } else { &step.on_host };
        windows.extend([(now..time.start, None), (time.clone(), Some(step))]);
        now = time.end;
    }
    windows.push((now..ALL_TIME.end, None));
    windows.retain(|(window, _)| !window.is_empty());
    windows
}
