//! Which samples of a profile count, and what each weighs.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::labels::{LabelChoice, LabelIndex, LabelSet};
use crate::budget::{Budget, Overrun};
use crate::filter::StackTest;
use crate::profile::tracks::packed::PackedCalls;
use crate::profile::{Column, MetricId, Profile, Series, StackId, Stacks, TimeRange};
use crate::view::engine::time::idle::{HostSamples, prepare_late_threads};
use crate::view::engine::time::steps::Steps;
use crate::view::engine::time::time_set::{ALL_TIME, TimeSet, intersection};

#[derive(Clone)]
pub struct Selection<'a> {
    pub profile: &'a Profile,
    pub label_index: &'a LabelIndex,
    pub metric: MetricId,
    pub labels: LabelChoice,
    /// Samples without times are outside every range.
    pub range: Option<TimeRange>,
    /// The stacks that the stack filters leave out.
    pub dropped: FixedBitSet,
    /// For the metric of idle time, which counts only within the devices' spans.
    pub steps: Option<Arc<Steps>>,
    /// What the `unit` parameter multiplies each weight by.
    pub factor: f64,
}

#[derive(Clone, Copy)]
pub struct Sample {
    /// Its row in its series.
    pub row: usize,
    pub stack: StackId,
    /// When its part within the time range begins. 0 if it has no time.
    pub start: i64,
    /// What it weighs within the time range.
    pub weight: f64,
}

/// Sorted points in time on one thread.
pub struct Moments(Vec<i64>);

impl Moments {
    pub fn new(times: impl Iterator<Item = i64>) -> Self {
        let mut times: Vec<i64> = times.collect();
        times.sort_unstable();
        Self(times)
    }

    pub fn any_in(&self, time: &TimeRange) -> bool {
        self.0.get(self.0.partition_point(|&moment| moment < time.start)).is_some_and(|&moment| moment < time.end)
    }
}

impl<'a> Selection<'a> {
    /// The label sets that have the chosen labels.
    pub fn sets(&self) -> impl Iterator<Item = &'a LabelSet> {
        self.label_index.sets.iter().filter(|set| self.labels.admits(self.profile, set))
    }

    pub fn keeps(&self, stack: StackId) -> bool {
        !self.dropped.contains(stack.index())
    }

    /// The starts of a series' samples that pass the stack filters. A call passes if it is running at one of them.
    pub fn passing_starts(&self, series: &Series) -> impl Iterator<Item = i64> {
        series.starts().iter().zip(series.stacks()).filter(|&(_, &stack)| self.keeps(stack)).map(|(&start, _)| start)
    }

    /// The time that the sets' steps cover within the time range.
    pub fn viewed_time(&self, sets: &[&LabelSet]) -> TimeSet {
        sets.iter().map(|set| self.range_of(set).unwrap_or(ALL_TIME)).collect()
    }

    fn range_of(&self, set: &LabelSet) -> Option<TimeRange> {
        match (&self.range, &set.window) {
            (Some(range), Some(window)) => Some(intersection(range, window)),
            (range, window) => range.as_ref().or(window.as_ref()).cloned(),
        }
    }

    /// The samples of a label set that lie in the time range and pass the stack filters. This does not check whether
    /// the set has the chosen labels.
    ///
    /// A row of idle time may give several samples, one for each stack that the host had meanwhile.
    pub fn samples(&self, set: &'a LabelSet) -> impl Iterator<Item = Sample> {
        let (series, range) = (set.series(self.profile), self.range_of(set));
        let column = if series.is_timed() || range.is_none() { series.column(self.metric) } else { None };
        let (recorded, packed, idle) = match column {
            Some(_) if series.device().is_some() => (None, None, Some(self.idle_samples(set, range))),
            Some(_) if series.packed().is_some() => (None, Some(self.packed_samples(set, range)), None),
            column => (column.map(|column| self.recorded_samples(set, column, range)), None, None),
        };
        recorded.into_iter().flatten().chain(packed.into_iter().flatten()).chain(idle.into_iter().flatten())
    }

    /// The calls of a set, if it is all of a packed thread. Its sums then answer for it.
    pub fn whole_thread(&self, set: &LabelSet) -> Option<&'a PackedCalls> {
        let series = set.series(self.profile);
        series.packed().filter(|_| self.range_of(set).is_none() && series.column(self.metric).is_some())
    }

    /// The stacks and weights of [`Self::samples`], in any order and perhaps summed.
    pub fn weights(&self, set: &'a LabelSet) -> impl Iterator<Item = (StackId, f64)> {
        let sums = self.whole_thread(set).map(PackedCalls::sums);
        let samples = sums.is_none().then(|| self.samples(set).map(|sample| (sample.stack, sample.weight)));
        let sums = sums.into_iter().flatten().filter(|&(stack, sum)| sum.self_time != 0 && self.keeps(stack));
        samples.into_iter().flatten().chain(sums.map(|(stack, sum)| (stack, sum.self_time as f64 * self.factor)))
    }

    fn packed_samples(&self, set: &'a LabelSet, range: Option<TimeRange>) -> impl Iterator<Item = Sample> {
        let (thread, range) = (self.profile.unpacked(set.series), range.unwrap_or(ALL_TIME));
        let samples = thread.rows(Some(&range)).map(move |row| {
            let TimeRange { start, end } = intersection(&thread.time(row), &range);
            Sample { row, stack: thread.stacks()[row], start, weight: (end - start) as f64 * self.factor }
        });
        samples.filter(|sample| self.keeps(sample.stack))
    }

    fn recorded_samples(
        &self,
        set: &'a LabelSet,
        column: &'a Column,
        range: Option<TimeRange>,
    ) -> impl Iterator<Item = Sample> {
        let series = set.series(self.profile);
        let (stacks, starts) = (series.stacks(), series.starts());
        let earliest = range.as_ref().map_or(0, |range| range.start);
        let weight_of = series.weigher(column, range.clone());
        set.rows_near(self.profile, range.as_ref()).filter(|&row| self.keeps(stacks[row])).map(move |row| Sample {
            row,
            stack: stacks[row],
            start: starts.get(row).map_or(0, |&start| start.max(earliest)),
            weight: weight_of(row) * self.factor,
        })
    }

    fn idle_samples(&self, set: &'a LabelSet, range: Option<TimeRange>) -> impl Iterator<Item = Sample> {
        let span = self.steps.as_ref().map_or(ALL_TIME, |steps| steps.span(set.series));
        let (profile, range) = (self.profile, intersection(&range.unwrap_or(ALL_TIME), &span));
        let (hosts, idle) = (HostSamples::new(profile), set.series(profile));
        set.rows_near(profile, Some(&range)).flat_map(move |row| {
            let kept = hosts.charges(idle, row, &range).filter(|charge| self.keeps(charge.stack));
            kept.map(move |charge| Sample {
                row,
                stack: charge.stack,
                start: charge.time.start,
                weight: charge.length() as f64,
            })
        })
    }

    /// Reports the work of decoding a set, and of looking at its every sample and label.
    pub fn spend_on(&self, set: &LabelSet, budget: &Budget) -> Result<(), Overrun> {
        let series = set.series(self.profile);
        if series.column(self.metric).is_some() {
            series.prepare_samples(budget)?;
            if series.device().is_some() {
                // Each row may stand for any number of the host's samples.
                prepare_late_threads(self.profile, series, budget)?;
                return budget.check();
            }
        }
        let sample_count = match &set.rows {
            Some(rows) => rows.len(),
            // Counting the samples would decode them.
            None if series.column(self.metric).is_none() => series.activities().len(),
            None => series.sample_count(),
        };
        budget.spend(sample_count + set.label_count(self.profile) + series.columns.len())
    }
}

/// Whether any sample of the metric has a time.
pub fn is_timed(profile: &Profile, metric: MetricId) -> bool {
    profile.series.iter().any(|series| series.is_timed() && series.column(metric).is_some())
}

/// The stacks that fail one of the tests.
pub fn dropped_stacks<'a>(
    stacks: &Stacks,
    tests: impl IntoIterator<Item = &'a StackTest>,
    budget: &Budget,
) -> Result<FixedBitSet, Overrun> {
    let mut dropped = FixedBitSet::new();
    for test in tests {
        budget.spend(stacks.len())?;
        let mut failing = FixedBitSet::with_capacity(stacks.len());
        for node in stacks.outermost(|frame| test.matches.contains(frame.index())) {
            failing.insert_range(stacks.subtree(node));
        }
        if !test.negated {
            failing.toggle_range(..);
        }
        dropped.union_with(&failing);
    }
    Ok(dropped)
}
