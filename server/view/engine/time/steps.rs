//! Steps, as the host runs them and as the device lives them. A step holds for every thread of its process.
//!
//! The host often runs ahead. Here it launches the work `a` in step 1 and `b` in step 2:
//!
//! ```text
//! host     |1 |2 |
//! device    aaaaaaaaabbbbbbbbb
//! steps    |1        |2       |
//! ```

use std::collections::{BTreeMap, BTreeSet};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::device_sets::all_works;
use super::step_ranges::{calls_named, outermost};
use super::time_set::{hull, intersection};
use crate::budget::{Budget, Overrun};
use crate::profile::{Batch, Device, IdleCause, Phase, Profile, RecordedStep, Series, SeriesId, TimeRange};
use crate::view::engine::tables::caches::Measured;

pub struct Step {
    pub number: i64,
    pub batch: Option<Batch>,
    /// Of the host's range, as recorded.
    pub duration: i64,
    /// The recorded range, cut where the next step starts, so that no moment is in two steps.
    pub on_host: TimeRange,
    /// From when the device has finished all earlier work, until both the range and the step's own work have ended.
    pub on_device: TimeRange,
    pub launches_work: bool,
}

impl Step {
    /// The length of [`Self::on_device`].
    pub fn time(&self) -> i64 {
        self.on_device.end - self.on_device.start
    }

    pub fn phase(&self) -> Option<Phase> {
        self.batch?.phase
    }
}

pub struct ProcessSteps {
    /// A thread of the process.
    pub thread: SeriesId,
    /// In time order.
    pub steps: Vec<Step>,
}

impl ProcessSteps {
    /// Steps without a number of their own count from 1.
    fn new(ranges: Vec<RecordedStep>) -> Self {
        let ranges = outermost(ranges);
        let step = |(index, &RecordedStep { number, batch, start, end, .. }): (usize, &RecordedStep)| {
            let on_host = start..ranges.get(index + 1).map_or(end, |next| next.start.min(end));
            let number = number.unwrap_or(index as i64 + 1);
            Step { number, batch, duration: end - start, on_device: on_host.clone(), on_host, launches_work: false }
        };
        Self { thread: ranges[0].series, steps: ranges.iter().enumerate().map(step).collect() }
    }

    /// The index of the step that the host is in at `time`.
    pub fn step_at(&self, time: i64) -> Option<usize> {
        let begun = self.begun_by(time).checked_sub(1)?;
        self.steps[begun].on_host.contains(&time).then_some(begun)
    }

    fn begun_by(&self, time: i64) -> usize {
        self.steps.partition_point(|step| step.on_host.start <= time)
    }

    fn place_on_device(&mut self, mut work: ProcessWork) {
        work.without_launch.sort_unstable_by_key(|time| time.start);
        let mut without_launch = work.without_launch.into_iter().peekable();
        let mut free_from = work.earlier_work_end;
        for ((step, own), earlier_end) in self.steps.iter_mut().zip(work.own).zip(work.earlier_ends) {
            let own_start = own.as_ref().map_or(step.on_host.start, |own| own.start);
            while let Some(time) = without_launch.next_if(|time| time.start < own_start) {
                free_from = free_from.max(time.end);
            }
            free_from = free_from.max(earlier_end);
            let start = step.on_host.start.max(free_from);
            step.launches_work = own.is_some();
            step.on_device = start..step.on_host.end.max(own.map_or(start, |own| own.end)).max(start);
        }
    }
}

/// When the work of one process ran.
struct ProcessWork {
    /// For each step, from the start of the work that it launches to the end.
    own: Vec<Option<TimeRange>>,
    /// For each step, the end of the work that was launched before it and after the start of the step before.
    earlier_ends: Vec<i64>,
    without_launch: Vec<TimeRange>,
    /// The end of the work from before the recording, which the file lacks.
    earlier_work_end: i64,
}

pub struct Steps {
    pub processes: Vec<ProcessSteps>,
    /// For each series, an index in `processes`.
    process_of_series: Vec<Option<usize>>,
    /// By the series of a device's idle time.
    spans: HashMap<SeriesId, TimeRange>,
}

impl Measured for Steps {
    fn bytes(&self) -> usize {
        let of_process = |process: &ProcessSteps| size_of::<ProcessSteps>() + size_of_val(&*process.steps);
        let of_spans = self.spans.capacity() * size_of::<(SeriesId, TimeRange)>();
        self.processes.iter().map(of_process).sum::<usize>() + size_of_val(&*self.process_of_series) + of_spans
    }
}

impl Steps {
    /// Uses the calls named `wanted`. If `wanted` is `None`, uses the steps that the recorder marked.
    pub fn find(profile: &Profile, wanted: Option<&str>, budget: &Budget) -> Result<Self, Overrun> {
        let ranges = match wanted {
            Some(name) => calls_named(profile, name, budget)?,
            None => profile.steps.clone(),
        };
        budget.spend(64 * (ranges.len() + profile.series.len()))?;
        let mut by_process: BTreeMap<_, Vec<RecordedStep>> = BTreeMap::new();
        for range in ranges {
            by_process.entry(process_key(profile, &profile.series[range.series.index()])).or_default().push(range);
        }
        let keys: Vec<_> = by_process.keys().copied().collect();
        let owners = step_owners_by_rank(profile, &keys);
        let process_of = |series| {
            let key = process_key(profile, series);
            keys.binary_search(&key).ok().or_else(|| owners.get(&(key.source, key.rank)).copied())
        };
        let mut process_of_series: Vec<Option<usize>> = profile.series.iter().map(process_of).collect();
        // A device follows the steps of the first process that launches work on it and has any.
        for (id, _, device) in devices(profile) {
            let activities = device.streams.iter().flat_map(|stream| profile.series[stream.index()].activities());
            let mut launches = activities.filter_map(|activity| activity.launch);
            process_of_series[id.index()] = launches.find_map(|launch| process_of_series[launch.series.index()]);
        }
        let processes = by_process.into_values().map(ProcessSteps::new).collect();
        let mut steps = Self { processes, process_of_series, spans: HashMap::default() };
        steps.place_on_devices(profile, budget)?;
        Ok(steps)
    }

    fn place_on_devices(&mut self, profile: &Profile, budget: &Budget) -> Result<(), Overrun> {
        let no_work = |process: &ProcessSteps| ProcessWork {
            own: vec![None; process.steps.len()],
            earlier_ends: vec![i64::MIN; process.steps.len() + 1],
            without_launch: Vec::new(),
            earlier_work_end: i64::MIN,
        };
        let mut by_process: Vec<ProcessWork> = self.processes.iter().map(no_work).collect();
        for (id, idle, device) in devices(profile) {
            idle.prepare_samples(budget)?;
            for stream in device.streams.iter().map(|stream| &profile.series[stream.index()]) {
                stream.prepare_samples(budget)?;
                budget.spend(4 * stream.activities().len())?;
            }
            self.spans.insert(id, hull(all_works(profile, device).map(|work| work.time)).unwrap_or_default());
            let Some(owner) = self.process_index(id) else { continue };
            let end = &mut by_process[owner].earlier_work_end;
            *end = earlier_work_end(idle, device).unwrap_or(i64::MIN).max(*end);
            for work in all_works(profile, device) {
                let Some(launch) = work.activity.launch else {
                    by_process[owner].without_launch.push(work.time);
                    continue;
                };
                let Some(index) = self.process_index(launch.series) else { continue };
                let (process, of_process) = (&self.processes[index], &mut by_process[index]);
                let earlier_end = &mut of_process.earlier_ends[process.begun_by(launch.start)];
                *earlier_end = work.time.end.max(*earlier_end);
                if let Some(step) = process.step_at(launch.start) {
                    of_process.own[step] = hull(of_process.own[step].take().into_iter().chain([work.time]));
                }
            }
        }
        self.processes.iter_mut().zip(by_process).for_each(|(process, work)| process.place_on_device(work));
        for (id, idle, device) in devices(profile) {
            let steps = self.of_series(id).map_or(&[][..], |process| &process.steps);
            let ends = steps.first().into_iter().chain(steps.last()).map(|step| step.on_device.clone());
            let work = self.span(id);
            let span = hull(ends.chain([work.clone()])).unwrap_or_default();
            self.spans.insert(id, intersection(&span, &accounted_time(idle, device, work)));
        }
        Ok(())
    }

    /// From the start of a device's first work or step to the end of its last. `device` is the series of its idle time.
    pub fn span(&self, device: SeriesId) -> TimeRange {
        self.spans[&device].clone()
    }

    /// The total of the metric `gpu_idle`.
    pub fn idle_time(&self, profile: &Profile) -> f64 {
        let within_span = |(id, idle, _): (SeriesId, &Series, &Device)| {
            let span = self.span(id);
            let parts = idle.rows(Some(&span)).map(|row| intersection(&idle.time(row), &span));
            parts.map(|part| part.end - part.start).sum::<i64>() as f64
        };
        devices(profile).map(within_span).sum()
    }

    /// The index in `processes` of the process that a thread is in, or that a device works for.
    pub fn process_index(&self, series: SeriesId) -> Option<usize> {
        self.process_of_series[series.index()]
    }

    pub fn of_series(&self, series: SeriesId) -> Option<&ProcessSteps> {
        self.process_index(series).map(|process| &self.processes[process])
    }

    pub fn all(&self) -> impl Iterator<Item = &Step> {
        self.processes.iter().flat_map(|process| &process.steps)
    }

    /// For each step's number, the number of the step of another run that it is compared with, if that is a different
    /// one. Two runs pair their steps by number if they have a number in common, and otherwise in order.
    pub fn renumbered_as(&self, other: &Self) -> HashMap<String, String> {
        let [ours, theirs] = [self, other].map(|steps| steps.all().map(|step| step.number).collect::<BTreeSet<_>>());
        let pairs = ours.is_disjoint(&theirs).then(|| ours.iter().zip(&theirs)).into_iter().flatten();
        pairs.map(|(ours, theirs)| (ours.to_string(), theirs.to_string())).collect()
    }
}

/// Each device, with the series of its idle time.
fn devices(profile: &Profile) -> impl Iterator<Item = (SeriesId, &Series, &Device)> {
    profile
        .series
        .iter()
        .enumerate()
        .filter_map(|(index, series)| Some((SeriesId::at(index), series, series.device()?)))
}

fn earlier_work_end(idle: &Series, device: &Device) -> Option<i64> {
    (device.causes.first() == Some(&IdleCause::EarlierWork)).then(|| idle.end(0))
}

/// The time for which the model knows what a device did.
fn accounted_time(idle: &Series, device: &Device, work: TimeRange) -> TimeRange {
    let outer_rows = device.causes.len().checked_sub(1).into_iter().flat_map(|last| [0, last]);
    let all = hull(outer_rows.map(|row| idle.time(row)).chain([work])).unwrap_or_default();
    earlier_work_end(idle, device).unwrap_or(all.start)..all.end
}

/// The labels that all threads of a process have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ProcessKey<'a> {
    source: Option<&'a str>,
    rank: Option<&'a str>,
    host: Option<&'a str>,
    process: Option<&'a str>,
}

fn process_key<'a>(profile: &'a Profile, series: &'a Series) -> ProcessKey<'a> {
    let [source, rank, host, process] =
        ["source", "rank", "host", "process"].map(|key| profile.label(&series.labels, key).next());
    ProcessKey { source, rank, host, process }
}

/// A process may mark the steps and leave all launching to others, which then follow its steps.
///
/// Gives, for each source and rank, its only process with steps if that process launches nothing. A process is an index in
/// `with_steps`, which is sorted.
fn step_owners_by_rank<'a>(
    profile: &'a Profile,
    with_steps: &[ProcessKey<'a>],
) -> BTreeMap<(Option<&'a str>, Option<&'a str>), usize> {
    if with_steps.is_empty() {
        return BTreeMap::new();
    }
    let launches = profile.series.iter().flat_map(Series::activities).filter_map(|activity| activity.launch);
    let threads: FixedBitSet = launches.map(|launch| launch.series.index()).collect();
    let launching: BTreeSet<ProcessKey> =
        threads.ones().map(|thread| process_key(profile, &profile.series[thread])).collect();
    let indexed: Vec<(usize, &ProcessKey)> = with_steps.iter().enumerate().collect();
    let by_rank = indexed.chunk_by(|(_, a), (_, b)| (a.source, a.rank) == (b.source, b.rank));
    let owner_among = |processes: &[(usize, &ProcessKey<'a>)]| match *processes {
        [(index, only)] if !launching.contains(only) => Some(((only.source, only.rank), index)),
        _ => None,
    };
    by_rank.filter_map(owner_among).collect()
}
