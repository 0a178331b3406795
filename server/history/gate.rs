//! Judges one profile against earlier ones: each function by its own spread in them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::blame::{Shift, StepGraph, Weight};
use super::changes::{LEAST_SHARE_OF_FUNCTION, STEADY_PART, Tested, at_steady_speed, tested_series};
use super::names::{Callee, FunctionName};
use super::steps::{FALSE_ALARM_RATE, LEAST_POINTS, Level, Series, mean};
use super::table::{Point, Table, mean_total, sample_weight};
use crate::budget::{Budget, Overrun};
use crate::profile::{Amount, Origin};
use crate::view::Detail;
use crate::view::reports::summary::MetricName;

/// Interrupts or a cold disk slow a single run, where no code of the user's is to blame. Such growth must be this many times
/// the least that matters.
const HICCUP_FACTOR: f64 = 5.0;

/// A weight in the new profile, and what the base leads one to expect.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Judged {
    /// The base's mean since its last step.
    pub before: Amount,
    /// The noise that the verdict allows for, as a standard deviation.
    pub spread: Amount,
    pub after: Amount,
    /// Whether it has grown by more than the noise explains, and by enough to matter.
    pub fails: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JudgedFunction {
    #[serde(flatten)]
    pub function: FunctionName,
    /// Which of its weights the figures are. A function that does not fail is given with its self weight.
    pub weight: Weight,
    #[serde(flatten)]
    pub judged: Judged,
    /// If its total fails: the functions below it whose self weights grew most.
    pub callees: Vec<Callee>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Judgement {
    /// False if the base has fewer than three profiles. Nothing fails then.
    pub is_judged: bool,
    /// Null if the base has no profile.
    pub total: Option<Judged>,
    /// Those that fail come first, and then those that changed most.
    pub functions: Vec<JudgedFunction>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Regressions {
    pub metric: MetricName,
    /// The ids of the profiles that it is judged against, oldest first.
    pub base: Vec<String>,
    #[serde(flatten)]
    pub judgement: Judgement,
}

struct Verdict {
    judged: Judged,
    /// The points of the base that the new weight is held against.
    level: Level,
    /// Whether it fails against the rest of the program.
    is_relative: bool,
}

struct Cause {
    function: usize,
    weight: Weight,
    callees: Vec<(usize, Shift)>,
}

/// The table's last point is the new profile. Growth below `least_share` of the base's total never fails.
pub fn judge(table: &Table, least_share: f64, detail: Detail, budget: &Budget) -> Result<Judgement, Overrun> {
    let points: Vec<&Point> = table.points.iter().collect();
    let points = if points.len() > LEAST_POINTS + 1 { without_odd_runs(table, points, budget)? } else { points };
    if points.len() < 2 {
        return Ok(Judgement::default());
    }
    let (base, new) = points.split_at(points.len() - 1);
    let rule =
        Rule { points: &points, least_growth: least_share * mean_total(base), sample_weight: sample_weight(&points) };
    let all = table.judged_series(rule.least_growth, &points);
    let tested = tested_series(&all, rule.least_growth, mean_total(&points));
    let apply = |series: &Tested| budget.spend(20 * points.len()).map(|()| rule.apply_to_function(series));
    let verdicts: Vec<Verdict> = tested.par_iter().map(apply).collect::<Result<_, _>>()?;
    let judged_as = |function: usize, weight: Weight| {
        let of_function = || tested.iter().zip(&verdicts).filter(|(series, _)| series.function == function);
        of_function()
            .find(|(series, _)| series.weight == weight)
            .or(of_function().next())
            .map(|(_, verdict)| verdict.judged)
    };

    let mut failing: Vec<_> = tested.iter().zip(&verdicts).filter(|(_, verdict)| verdict.judged.fails).collect();
    let clarity =
        |judged: &Judged| (judged.after.0 - judged.before.0).powi(2) / (judged.after.0 + judged.before.0).abs();
    failing.sort_by(|(_, a), (_, b)| clarity(&b.judged).total_cmp(&clarity(&a.judged)));
    let graph_since =
        |level: &Level| StepGraph::new(table, &Vec::from_iter(level.iter().map(|&index| base[index])), new);
    let mut causes: Vec<Cause> = Vec::new();
    for (series, verdict) in failing {
        budget.check()?;
        let measured = graph_since(&verdict.level);
        let steady = verdict.is_relative.then(|| measured.at_steady_speed(series.function, series.weight));
        let graph = steady.as_ref().unwrap_or(&measured);
        let (function, weight) = graph.cause(series.function, series.weight);
        let known = causes.iter().map(|cause| (cause.function, cause.weight));
        let is_known =
            |(known, weight)| known == function || weight == Weight::Total && graph.is_part_of(function, known);
        let is_explained =
            known.clone().any(is_known) || weight == Weight::Total && graph.is_explained_by(function, known);
        let is_runtimes_hiccup = rule.sample_weight > 0.0
            && table.function(function).origin != Origin::Own
            && graph.shift(function, weight).growth() < HICCUP_FACTOR * rule.least_growth;
        if !is_explained
            && !is_runtimes_hiccup
            && !graph.is_machines_doing(function, weight)
            && !measured.is_renamed(function, rule.least_growth)
        {
            let callees = if weight == Weight::Total { measured.callees(function) } else { Vec::new() };
            causes.push(Cause { function, weight, callees });
        }
    }

    let row = |function: usize, weight, fails, callees: &[(usize, Shift)]| {
        Some(JudgedFunction {
            function: FunctionName::new(new[0].function(function).unwrap_or(table.function(function)), detail),
            weight,
            judged: Judged { fails, ..judged_as(function, weight)? },
            callees: Callee::all(table, callees, detail),
        })
    };
    let is_listed = |function: usize| causes.iter().any(|cause| cause.function == function);
    let passing = tested.iter().filter(|series| series.weight == Weight::SelfWeight && !is_listed(series.function));
    let mut functions: Vec<JudgedFunction> =
        (causes.iter().filter_map(|cause| row(cause.function, cause.weight, true, &cause.callees)))
            .chain(passing.filter_map(|series| row(series.function, Weight::SelfWeight, false, &[])))
            .collect();
    let change = |function: &JudgedFunction| (function.judged.after.0 - function.judged.before.0).abs();
    functions.sort_by(|a, b| b.judged.fails.cmp(&a.judged.fails).then(change(b).total_cmp(&change(a))));

    let totals: Vec<f64> = points.iter().map(|point| point.weights.total).collect();
    let total = rule.apply(&totals, FALSE_ALARM_RATE / (tested.len() + 1) as f64).judged;
    Ok(Judgement { is_judged: base.len() >= LEAST_POINTS, total: Some(total), functions })
}

/// Drops each profile of the base that is an outlier in most of the heavy functions, as one from a busy machine is.
fn without_odd_runs<'a>(table: &Table, points: Vec<&'a Point>, budget: &Budget) -> Result<Vec<&'a Point>, Overrun> {
    const HEAVY_SHARE: f64 = 0.01;
    const MAX_HEAVY: usize = 50;
    let base = &points[..points.len() - 1];
    let functions = table.heaviest(base, HEAVY_SHARE * mean_total(base), MAX_HEAVY, |weights| weights.self_weight);
    let (mut usual_in, sample_weight) = (vec![0; base.len()], sample_weight(base));
    for series in table.series(&functions, base) {
        budget.spend(20 * base.len())?;
        let levels = Series::new(&series.self_weights, sample_weight).levels(FALSE_ALARM_RATE);
        levels.into_iter().filter(|level| level.len() > 1).flatten().for_each(|point| usual_in[point] += 1);
    }
    let is_odd = |index: usize| usual_in.get(index).is_some_and(|&count| 2 * count < functions.len());
    Ok(points.iter().enumerate().filter(|&(index, _)| !is_odd(index)).map(|(_, &point)| point).collect())
}

struct Rule<'a> {
    /// The last is the new profile.
    points: &'a [&'a Point],
    least_growth: f64,
    sample_weight: f64,
}

impl Rule<'_> {
    /// Judges the last of `weights`.
    fn apply(&self, weights: &[f64], false_alarm_rate: f64) -> Verdict {
        let (base, after) = (&weights[..weights.len() - 1], weights[weights.len() - 1]);
        let series = Series::new(base, self.sample_weight);
        let levels = series.levels(false_alarm_rate);
        let expected = series.expectation(&levels);
        let before = mean(base, expected.level);
        let judged = Judged {
            before: Amount(before),
            spread: Amount(if before == 0.0 { 0.0 } else { expected.spread() }),
            after: Amount(after),
            fails: base.len() >= LEAST_POINTS
                && self.matters(before, after)
                && expected.chance_of(after) < false_alarm_rate,
        };
        Verdict { judged, level: expected.level.clone(), is_relative: false }
    }

    fn matters(&self, before: f64, after: f64) -> bool {
        after - before >= self.least_growth.max(LEAST_SHARE_OF_FUNCTION * before.abs())
    }

    /// On a machine whose speed varies, a function's growth shows more clearly against the rest of the program.
    fn apply_to_function(&self, series: &Tested) -> Verdict {
        let Some(steady) = at_steady_speed(series.values, self.points, self.sample_weight) else {
            return self.apply(series.values, series.false_alarm_rate);
        };
        let measured = self.apply(series.values, series.false_alarm_rate * (1.0 - STEADY_PART));
        let Verdict { judged: relative, level, .. } = self.apply(&steady, series.false_alarm_rate * STEADY_PART);
        let (before, after) = (mean(series.values, &level), measured.judged.after);
        // When another function shrinks, this one's share grows although its weight does not.
        let has_grown =
            self.matters(before, after.0) && after.0 - before >= (relative.after.0 - relative.before.0) / 2.0;
        if relative.fails && has_grown {
            return Verdict { judged: Judged { before: Amount(before), after, ..relative }, level, is_relative: true };
        }
        measured
    }
}
