//! Gathers host spans and device work in any order, then puts each piece of work under its launch.

use std::hash::Hash;

use foldhash::HashMap;
use foldhash::fast::{FixedState, RandomState};
use indexmap::{IndexMap, IndexSet};

use crate::profile::build::spans::{Nested, Span};
use crate::profile::{
    Activity, Amount, Builder, Column, FrameId, FrameSpec, GPU_TIME, ImportError, Kind, LAUNCHES, Labels, Launch,
    LaunchConfig, Series, Spread, StackId, Unit,
};

const NO_LAUNCH: &str = "(launch not in the file)";
const LAUNCHES_IN_THREADS: [&str; 2] = ["hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel"];

/// A kernel, copy or memset.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub start: i64,
    pub end: i64,
    pub frame: FrameId,
    /// From [`Join::call`]; 0 if the file does not say what launched it.
    pub call: u32,
    pub config: u32,
    /// Frames that the recorder names as its source. They go just above the launching call.
    pub source: StackId,
}

/// Work of which the file has no start: one activity, or a summary of several.
pub struct Summed {
    pub frame: FrameId,
    pub config: u32,
    pub count: f64,
    pub total: f64,
    pub spread: Spread,
}

/// A time on a thread, by its index in [`Join::threads`].
pub type Moment = (usize, i64);

#[derive(Default)]
pub struct Join {
    /// A span's `tag` is its call.
    pub threads: Vec<(Labels, Vec<Span>)>,
    pub streams: IndexMap<Labels, Vec<Work>, RandomState>,
    pub summed: IndexMap<Labels, Vec<Summed>, RandomState>,
    /// Calls that are known only by the microsecond in which they were running.
    pub calls_at: Vec<(u32, Moment)>,
    /// A forward operator's start, and its backward operator's.
    pub backward: Vec<(Moment, Moment)>,
    /// Whether a kernel's grid is the argument of its launch, and so in whatever unit that call takes.
    pub grids_are_arguments: bool,
    calls: IndexSet<u64, RandomState>,
}

/// Where a call was made.
#[derive(Clone, Copy)]
struct Caller {
    thread: u32,
    span: u32,
}

impl Join {
    /// A number from 1 for a recorder's correlation id.
    pub fn call(&mut self, id: impl Hash) -> u32 {
        self.calls.insert_full(std::hash::BuildHasher::hash_one(&FixedState::default(), id)).0 as u32 + 1
    }

    /// For a file that is expected to hold device work, which `command` records.
    pub fn finish_or(self, builder: &mut Builder, command: &str) -> Result<(), ImportError> {
        if self.streams.is_empty() {
            if self.threads.is_empty() && builder.series.is_empty() {
                return Err(ImportError::unreadable(format_args!(
                    "the file has no kernels and no host calls; record with `{command}`"
                )));
            }
            builder.warn(format!(
                "The file has no kernels, copies or memsets, so this is host time alone. Record with `{command}`."
            ));
        }
        self.finish(builder);
        Ok(())
    }

    pub fn finish(mut self, builder: &mut Builder) {
        self.streams.retain(|_, works| !works.is_empty());
        let has_work = !self.streams.is_empty() || !self.summed.is_empty();
        let device_metrics =
            has_work.then(|| [builder.metric(GPU_TIME, Unit::Nanoseconds), builder.metric(LAUNCHES, Unit::Count)]);
        let host_time = self
            .threads
            .iter()
            .any(|(_, spans)| !spans.is_empty())
            .then(|| builder.metric(if has_work { "host_time" } else { "duration" }, Unit::Nanoseconds));
        builder.default_metric = device_metrics.map(|[time, _]| time).or(builder.default_metric).or(host_time);
        let mut threads = Vec::new();
        for (labels, mut spans) in self.threads {
            let count = spans.len();
            spans.retain(|span| span.start <= span.end);
            builder.skip("events that end before they start", (count - spans.len()) as u64);
            threads.push(host_time.filter(|_| !spans.is_empty()).map(|metric| builder.nest(labels, metric, spans)));
        }
        let Some([gpu_time, launches]) = device_metrics else { return };
        let mut hosts = Hosts::new(threads, self.calls.len(), &self.calls_at, &self.backward, builder);
        let orphanage = builder.frame(FrameSpec::named(NO_LAUNCH, Kind::Other));
        let orphanage = builder.stack([orphanage]);
        let (mut all, mut orphans) = ([0.0; 2], [0.0; 2]);
        let mut count = |is_orphan, number, time| {
            all = [all[0] + number, all[1] + time];
            orphans = if is_orphan { [orphans[0] + number, orphans[1] + time] } else { orphans };
        };
        for (labels, works) in self.streams {
            let mut series = Series {
                labels,
                columns: vec![(gpu_time, Column::Duration), (launches, Column::Constant(1.0))],
                ..Series::default()
            };
            for work in works {
                let Some(duration) = work.end.checked_sub(work.start).filter(|&duration| duration >= 0) else {
                    builder.skip("device activities that end before they start", 1);
                    continue;
                };
                let (above, launch) = hosts.above(work, builder).unzip();
                let call = above.filter(|_| self.grids_are_arguments).map(|stack| builder.tree.node(stack).1);
                let is_in_threads =
                    call.is_some_and(|call| LAUNCHES_IN_THREADS.contains(&builder.describe(call).symbol));
                let config = if is_in_threads { in_blocks(work.config, builder) } else { work.config };
                let above = above.unwrap_or_else(|| builder.tree.graft(orphanage, work.source));
                series.stacks.push(builder.tree.child(above, work.frame));
                series.starts.push(work.start);
                series.durations.push(duration);
                series.activities.push(Activity { config, launch });
                count(launch.is_none(), 1.0, duration as f64);
            }
            inherit_process(&mut series, builder);
            builder.series.push(series);
        }
        for (labels, rows) in self.summed {
            let column = |value: fn(&Summed) -> f64| Column::Values(rows.iter().map(value).collect());
            rows.iter().for_each(|row| count(true, row.count, row.total));
            let stacks = rows.iter().map(|row| builder.tree.child(orphanage, row.frame)).collect();
            builder.series.push(Series {
                labels,
                stacks,
                columns: vec![(gpu_time, column(|row| row.total)), (launches, column(|row| row.count))],
                activities: rows.iter().map(|row| Activity { config: row.config, launch: None }).collect(),
                spreads: rows.iter().map(|row| row.spread).collect(),
                ..Series::default()
            });
        }
        if orphans[0] == all[0] {
            builder.warn(format!(
                "The file does not say what launched its device work, so all of it is under {NO_LAUNCH}."
            ));
        } else if orphans[0] > 0.0 {
            let (time, share) = (Amount(orphans[1]).readable(Unit::Nanoseconds), orphans[1] / all[1].max(1.0) * 100.0);
            builder.warn(format!("{} of {} device activities ({time}, {share:.1}% of device time) are under {NO_LAUNCH}. They may have been launched before the recording began.", orphans[0], all[0]));
        }
    }
}

fn in_blocks(config: u32, builder: &mut Builder) -> u32 {
    let config = builder.describe_launch(config);
    builder.launch_config(LaunchConfig { grid: super::blocks(config.grid, config.block), ..config })
}

/// A stream belongs to the process that launches its work.
fn inherit_process(series: &mut Series, builder: &mut Builder) {
    let key = builder.label_text("process");
    let host = series
        .activities
        .iter()
        .find_map(|activity| activity.launch)
        .map(|launch| &builder.series[launch.series.index()]);
    if series.labels.iter().all(|label| label.0 != key) {
        series.labels.extend(host.and_then(|host| host.labels.iter().find(|label| label.0 == key)));
        series.labels.sort_unstable();
    }
}

struct Hosts {
    threads: Vec<Option<Nested>>,
    callers: Vec<Option<Caller>>,
    /// For the outermost span of a backward step, the stack of its forward operator.
    forward: HashMap<(u32, u32), StackId>,
    /// A launch's stack, by that of its forward operator, its own, and the work's source.
    moved: HashMap<[StackId; 3], StackId>,
}

impl Hosts {
    fn new(
        threads: Vec<Option<Nested>>,
        calls: usize,
        calls_at: &[(u32, Moment)],
        backward: &[(Moment, Moment)],
        builder: &Builder,
    ) -> Self {
        let mut callers = vec![None; calls + 1];
        for (thread, nested) in (0..).zip(&threads) {
            for (span, placed) in
                (0..).zip(nested.iter().flat_map(|nested| &nested.spans)).filter(|(_, placed)| placed.tag != 0)
            {
                callers[placed.tag as usize] = Some(Caller { thread, span });
            }
        }
        let name =
            |nested: &Nested, span: usize| builder.describe(builder.tree.node(nested.spans[span].stack).1).symbol;
        for &(call, (thread, time)) in calls_at {
            let Some(nested) = &threads[thread] else { continue };
            // Several calls can share the microsecond, and only some of them start work.
            let [first, last] =
                [time, time.saturating_add(1000)].map(|time| nested.spans.partition_point(|span| span.start < time));
            let mut near = nested.innermost(time).into_iter().chain((first..last).take(32));
            let starts_work = |&span: &usize| {
                ["Launch", "Memcpy", "Memset", "Append", "Enqueue"].iter().any(|word| name(nested, span).contains(word))
            };
            let span = near.clone().find(starts_work).or(near.next());
            callers[call as usize] = span.map(|span| Caller { thread: thread as u32, span: span as u32 });
        }
        let forward = backward.iter().filter_map(|&((from, began), (to, time))| {
            let (source, target) = (threads[from].as_ref()?, threads[to].as_ref()?);
            // An operator's first child can start at the same time, but the flow is the outer one's.
            let outermost = |nested: &Nested, time| {
                let innermost = nested.innermost(time)?;
                let alike = |&span: &usize| nested.spans[span].start == time && !name(nested, span).starts_with('<');
                Some(nested.ancestry(innermost).take_while(alike).last().unwrap_or(innermost))
            };
            let operator = outermost(target, time)?;
            let step =
                target.ancestry(operator).nth(1).filter(|&outer| name(target, outer).starts_with("autograd::engine"));
            Some(((to as u32, step.unwrap_or(operator) as u32), source.spans[outermost(source, began)?].stack))
        });
        Self { forward: forward.collect(), threads, callers, moved: HashMap::default() }
    }

    /// The stack that work goes under, and its launch.
    fn above(&mut self, work: Work, builder: &mut Builder) -> Option<(StackId, Launch)> {
        let Caller { thread, span } = self.callers[work.call as usize]?;
        let nested = self.threads[thread as usize].as_ref()?;
        let call = nested.spans[span as usize];
        let mut around = nested.ancestry(span as usize).take_while(|_| !self.forward.is_empty());
        let step =
            around.find_map(|outer| Some((nested.spans[outer].stack, *self.forward.get(&(thread, outer as u32))?)));
        let launch = Launch { series: nested.series, start: call.start };
        if step.is_none() && work.source == StackId::ROOT {
            return Some((call.stack, launch));
        }
        let (tree, forward) = (&mut builder.tree, step.map_or(StackId::ROOT, |(_, forward)| forward));
        let stack = self.moved.entry([forward, call.stack, work.source]).or_insert_with(|| {
            let mut frames = tree.frames(call.stack);
            frames.splice(frames.len() - 1..frames.len() - 1, tree.frames(work.source));
            let outside = step.map_or(0, |(step, _)| tree.frames(step).len() - 1);
            tree.extend(forward, frames.into_iter().skip(outside))
        });
        Some((*stack, launch))
    }
}
