//! The changes in a history: the steps in its functions' weights, with one entry for each cause.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use utoipa::ToSchema;

use super::blame::{Shift, StepGraph, Weight};
use super::names::{Callee, FunctionName};
use super::steps::{BRIEF, FALSE_ALARM_RATE, LEAST_POINTS, Level, Series, mean};
use super::table::{FunctionSeries, Point, Table, mean_total, sample_weight};
use crate::budget::{Budget, Overrun};
use crate::profile::Amount;
use crate::timestamp::timestamp;
use crate::view::Detail;

const MAX_CHANGES: usize = 50;
/// At most this many steps are traced to their causes.
const MAX_STEPS: usize = 400;
/// A change is listed if it is at least this share of the mean total, and this share of the function's own weight.
const LEAST_SHARE_OF_TOTAL: f64 = 0.005;
pub(super) const LEAST_SHARE_OF_FUNCTION: f64 = 0.02;
/// Interrupts or a cold disk may take this share of a run, so a change that few sampled points show must be larger.
const LEAST_BRIEF_SHARE: f64 = 0.05;
/// A series that is also tested at a steady speed gives this part of its allowed false alarms to that test.
pub(super) const STEADY_PART: f64 = 0.8;
/// A change of pushes is compared over at most this many points on each side.
const MAX_COMPARED_POINTS: usize = 12;

/// A step in a function's weight. The function is the one that a person would fix.
#[derive(Serialize, ToSchema)]
pub struct Change {
    /// With its key in `profile`, or in `base` if the function is gone.
    #[serde(flatten)]
    pub function: FunctionName,
    /// The first upload that shows it. Null for pushes.
    pub profile: Option<String>,
    #[schema(format = DateTime)]
    pub time: String,
    /// Which of the function's weights `before` and `after` are.
    pub weight: Weight,
    /// The mean from the function's previous change, and up to its next.
    pub before: Amount,
    pub after: Amount,
    /// For a change of the total: the functions below it whose self weights changed most.
    pub callees: Vec<Callee>,
    /// The last upload before it, to compare with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// For pushes: two ranges to compare, with equally many points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranges: Option<ComparedRanges>,
}

#[derive(Serialize, ToSchema)]
pub struct ComparedRanges {
    base_since: String,
    base_until: String,
    since: String,
    until: String,
}

/// One weight of one function in each point, and the chance with which noise may seem to give it a step.
pub(super) struct Tested<'a> {
    pub function: usize,
    pub weight: Weight,
    pub values: &'a [f64],
    pub false_alarm_rate: f64,
}

/// The self weights and totals that reach `least`, in points whose mean total is `whole`.
///
/// The allowed false alarms go mostly to the large parts of the program. Small functions have the most erratic noise, and
/// the frames that hold nearly everything are many and say little.
pub(super) fn tested_series(all: &[FunctionSeries], least: f64, whole: f64) -> Vec<Tested<'_>> {
    const SHARED_EVENLY: f64 = 0.2;
    let mut tested = Vec::new();
    for FunctionSeries { function, self_weights, totals } in all {
        let has_callees = self_weights != totals;
        for (weight, values) in [(Weight::SelfWeight, self_weights), (Weight::Total, totals)] {
            if (has_callees || weight == Weight::SelfWeight)
                && values.iter().any(|value| value.abs() >= least && *value != 0.0)
            {
                tested.push(Tested { function: *function, weight, values, false_alarm_rate: 0.0 });
            }
        }
    }
    let interest = |series: &Tested| {
        let share =
            (series.values.iter().map(|value| value.abs()).sum::<f64>() / series.values.len() as f64 / whole).min(0.99);
        share * share * (1.0 - share)
    };
    let (count, interest_of_all) = (tested.len() as f64, tested.iter().map(interest).sum::<f64>());
    for series in &mut tested {
        let part = SHARED_EVENLY / count + (1.0 - SHARED_EVENLY) * interest(series) / interest_of_all;
        series.false_alarm_rate = FALSE_ALARM_RATE * part;
    }
    tested
}

/// The values as they would be if the rest of the program had always taken the same time. That takes a machine's changing
/// speed out of them. `None` if there is too little of a rest, or if the rest is steady anyway.
pub(super) fn at_steady_speed(values: &[f64], points: &[&Point], sample_weight: f64) -> Option<Vec<f64>> {
    let rests: Vec<f64> = points.iter().zip(values).map(|(point, value)| point.weights.total - value).collect();
    let usual = rests.iter().sum::<f64>() / rests.len() as f64;
    let variance = rests.iter().map(|rest| (rest - usual).powi(2)).sum::<f64>() / rests.len() as f64;
    let is_telling = rests.iter().all(|&rest| rest > 0.0) && usual >= 0.3 * mean_total(points);
    let is_unsteady = sample_weight > 0.0 && variance > sample_weight * usual;
    (is_telling && is_unsteady).then(|| values.iter().zip(rests).map(|(value, rest)| value * usual / rest).collect())
}

/// A step between two levels of a function's weight.
struct Step {
    function: usize,
    weight: Weight,
    levels: [Level; 2],
    shift: Shift,
    /// Whether it was found against the rest of the program.
    is_relative: bool,
}

impl Step {
    fn new(function: usize, weight: Weight, values: &[f64], levels: [Level; 2]) -> Self {
        Self {
            function,
            weight,
            shift: Shift { before: mean(values, &levels[0]), after: mean(values, &levels[1]) },
            levels,
            is_relative: false,
        }
    }

    /// Whether another step lies somewhere between this step's two levels.
    fn spans(&self, other: &Self) -> bool {
        let [earlier, later] = &self.levels;
        (earlier[0] + 1..=later[later.len() - 1]).contains(&other.levels[1][0])
    }

    fn may_be(&self, other: &Self) -> bool {
        self.shift.share_of(other.shift) > 0.0 && self.spans(other)
    }

    /// When another function grows, this one's share falls.
    fn may_be_echo_of(&self, other: &Self) -> bool {
        self.is_relative && self.shift.share_of(other.shift) < 0.0 && self.spans(other)
    }
}

fn steps_in(series: &Tested, points: &[&Point], sample_weight: f64) -> Vec<Step> {
    let steps_of = |values: &[f64], part_of_rate: f64| {
        let levels = Series::new(values, sample_weight).lasting_levels(series.false_alarm_rate * part_of_rate);
        let step =
            |pair: &[Level]| Step::new(series.function, series.weight, values, [pair[0].clone(), pair[1].clone()]);
        levels.windows(2).map(step).collect::<Vec<_>>()
    };
    let Some(steady_values) = at_steady_speed(series.values, points, sample_weight) else {
        return steps_of(series.values, 1.0);
    };
    let mut steps = steps_of(series.values, 1.0 - STEADY_PART);
    for steady in steps_of(&steady_values, STEADY_PART) {
        // When another function grows, this one's share falls although its weight does not.
        let real = Step::new(series.function, series.weight, series.values, steady.levels);
        if real.shift.share_of(steady.shift) >= 0.3 {
            steps.insert(0, Step { is_relative: true, ..real });
        }
    }
    steps
}

/// The whole points of uploads, and those of pushes. They measure different amounts of work, so each are a series of their own.
fn judged_points(table: &Table) -> [Vec<&Point>; 2] {
    let whole_points = table.points.iter().filter(|point| !point.is_partial);
    whole_points.partition::<Vec<_>, _>(|point| point.upload.is_some()).into()
}

/// Whether there are enough points to tell a change from noise.
pub fn can_judge(table: &Table) -> bool {
    judged_points(table).iter().any(|points| points.len() > LEAST_POINTS)
}

/// If some functions are asked for, these are the changes that they cause or take part in.
pub fn changes(table: &Table, detail: Detail, budget: &Budget) -> Result<Vec<Change>, Overrun> {
    let mut changes = Vec::new();
    for points in judged_points(table).iter().filter(|points| points.len() > LEAST_POINTS) {
        changes.extend(changes_in(table, points, detail, budget)?);
    }
    let size = |change: &Change| (change.after.0 - change.before.0).abs();
    changes.sort_by(|a, b| size(b).total_cmp(&size(a)));
    changes.truncate(MAX_CHANGES);
    Ok(changes)
}

fn changes_in(table: &Table, points: &[&Point], detail: Detail, budget: &Budget) -> Result<Vec<Change>, Overrun> {
    let (least_change, sample_weight) = (LEAST_SHARE_OF_TOTAL * mean_total(points), sample_weight(points));
    let least_brief_change = if sample_weight > 0.0 { LEAST_BRIEF_SHARE * mean_total(points) } else { least_change };
    let matters = |Step { shift, levels, .. }: &Step| {
        let least = if levels.iter().any(|level| level.len() < BRIEF) { least_brief_change } else { least_change };
        shift.growth().abs() >= least.max(LEAST_SHARE_OF_FUNCTION * shift.before.abs())
    };
    let all = table.judged_series(least_change, points);
    let find_steps =
        |series: &Tested| budget.spend(20 * points.len()).map(|()| steps_in(series, points, sample_weight));
    let steps: Vec<Vec<Step>> =
        tested_series(&all, least_change, mean_total(points)).par_iter().map(find_steps).collect::<Result<_, _>>()?;
    let mut steps: Vec<Step> = steps.into_iter().flatten().filter(matters).collect();
    // The clearest steps come first. A function's own growth is a larger share of it than of its callers.
    let clarity = |step: &Step| step.shift.growth().powi(2) / (step.shift.before.abs() + step.shift.after.abs());
    steps.sort_by(|a, b| clarity(b).total_cmp(&clarity(a)));
    steps.truncate(MAX_STEPS);

    let mut graphs: BTreeMap<[usize; 3], StepGraph> = BTreeMap::new();
    let mut causes: Vec<(Step, Vec<(usize, Shift)>)> = Vec::new();
    for step in steps {
        budget.check()?;
        if causes.iter().any(|(known, _)| step.may_be_echo_of(known)) {
            continue;
        }
        let [earlier, later] = &step.levels;
        let in_level = |level: &Level| level.iter().map(|&index| points[index]).collect::<Vec<_>>();
        if graphs.len() > MAX_CHANGES {
            graphs.clear();
        }
        let graph = graphs.entry([earlier[0], later[0], later.len()]);
        let measured = &*graph.or_insert_with(|| StepGraph::new(table, &in_level(earlier), &in_level(later)));
        let steady = step.is_relative.then(|| measured.at_steady_speed(step.function, step.weight));
        let graph = steady.as_ref().unwrap_or(measured);
        let (function, weight) = graph.cause(step.function, step.weight);
        let known = causes.iter().map(|(known, _)| known).filter(|known| step.may_be(known));
        let is_known = known.clone().any(|known| {
            known.function == function || known.weight == Weight::Total && graph.is_part_of(function, known.function)
        });
        let is_explained = weight == Weight::Total
            && graph.is_explained_by(function, known.map(|known| (known.function, known.weight)));
        if is_known || is_explained || graph.is_machines_doing(function, weight) {
            continue;
        }
        let Some(series) = all.iter().find(|series| series.function == function) else { continue };
        let values = if weight == Weight::Total { &series.totals } else { &series.self_weights };
        let mut levels = step.levels.clone();
        if function != step.function {
            let steady = at_steady_speed(values, points, sample_weight);
            Series::new(steady.as_ref().unwrap_or(values), sample_weight).move_steps_to_best_fit(&mut levels);
        }
        let cause = Step::new(function, weight, values, levels);
        if matters(&cause) && cause.shift.share_of(step.shift) > 0.0 {
            causes.push((cause, if weight == Weight::Total { measured.callees(function) } else { Vec::new() }));
        }
    }
    let is_wanted = |(step, callees): &(Step, Vec<(usize, Shift)>)| {
        callees
            .iter()
            .map(|&(callee, _)| callee)
            .chain([step.function])
            .any(|function| table.function(function).is_wanted)
    };
    Ok(causes
        .into_iter()
        .filter(is_wanted)
        .map(|(step, callees)| describe(table, points, step, &callees, detail))
        .collect())
}

fn describe(table: &Table, points: &[&Point], step: Step, callees: &[(usize, Shift)], detail: Detail) -> Change {
    let [earlier, later] = &step.levels;
    let (last_before, first) = (points[earlier[earlier.len() - 1]], points[later[0]]);
    // The two ranges must hold equally many whole spans, so each ends at a gap or at a point that is left out.
    let follows = |pair: &&[usize]| points[pair[0]].time.end == points[pair[1]].time.start;
    let further =
        earlier.windows(2).rev().take_while(follows).count().min(later.windows(2).take_while(follows).count());
    let further = further.min(MAX_COMPARED_POINTS - 1);
    let ranges = first.upload.is_none().then(|| ComparedRanges {
        base_since: timestamp(points[earlier[earlier.len() - 1 - further]].time.start),
        base_until: timestamp(last_before.time.end),
        since: timestamp(first.time.start),
        until: timestamp(points[later[further]].time.end),
    });
    // A key depends on the folder in which a commit was built.
    let function = first.function(step.function).or(last_before.function(step.function));
    Change {
        function: FunctionName::new(function.unwrap_or(table.function(step.function)), detail),
        profile: first.upload.as_ref().map(|upload| upload.id.clone()),
        time: timestamp(first.time.start),
        weight: step.weight,
        before: Amount(step.shift.before),
        after: Amount(step.shift.after),
        callees: Callee::all(table, callees, detail),
        base: last_before.upload.as_ref().map(|upload| upload.id.clone()),
        ranges,
    }
}
