//! Works out `off_cpu` from perf's context switches: how long each thread was switched out, and with which stack it left.
//!
//! `--switch-events` gives the times. The stack is that of the sample of `context-switches` or `sched:sched_switch` just before.
//! `sched:sched_switch` alone also names the thread that runs next, but is recorded only while a watched thread leaves.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::profile::build::waits::Wait;
use crate::profile::{Builder, Labels, MetricId, StackId, Unit};

pub const SCHED_SWITCH: &str = "sched:sched_switch";
pub const SWITCH_EVENTS: [&str; 3] = [SCHED_SWITCH, "context-switches", "cs"];
const NO_STACK: &str = "(switched out without a stack)";
const HOW_TO_RECORD: &str = "Record with `perf record --switch-events -e context-switches -c1 --call-graph dwarf`.";

/// Stores hold these numbers, so they must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Change {
    In = 0,
    Out = 1,
    Exit = 2,
}

#[derive(Clone, Copy)]
enum Sign {
    Of(Change),
    /// A sample of a switch.
    Leaving(StackId),
    /// Any other sample.
    Running,
}

struct Mark {
    time: i64,
    tid: i64,
    /// An index in [`Switches::threads`].
    thread: usize,
    sign: Sign,
}

#[derive(Default)]
pub struct Switches {
    threads: IndexSet<Labels, RandomState>,
    marks: Vec<Mark>,
}

#[derive(Default)]
struct ThreadState<'a> {
    /// The stack of its latest sample of a switch, until it runs again.
    stack: Option<StackId>,
    left: Option<&'a Mark>,
    has_exited: bool,
}

/// A time for which a thread was switched out.
struct Absence<'a> {
    left: &'a Mark,
    stack: Option<StackId>,
    end: i64,
    /// Whether `end` is only the next sign that the thread had run.
    is_estimated: bool,
}

impl Switches {
    /// `labels` are those of the thread's samples. They matter only for [`Change::Out`].
    pub fn add(&mut self, time: i64, tid: i64, labels: Labels, change: Change) {
        self.marks.push(Mark { time, tid, thread: self.threads.insert_full(labels).0, sign: Sign::Of(change) });
    }

    /// `switch_counts` are the metrics that count the samples of [`SWITCH_EVENTS`].
    pub fn finish(mut self, switch_counts: &[MetricId], has_sched_switch: bool, builder: &mut Builder) {
        let has_records = self.marks.iter().any(|mark| matches!(mark.sign, Sign::Of(Change::Out)));
        if !has_records && !has_sched_switch {
            if !switch_counts.is_empty() {
                builder.warn(format!(
                    "The file counts context switches, but does not say how long threads waited. {HOW_TO_RECORD}"
                ));
            }
            return;
        }
        self.add_samples(switch_counts, builder);
        self.marks.sort_by_key(|mark| mark.time);
        let absences = self.absences(has_records);
        if absences.is_empty() {
            return;
        }
        let share = |is_counted: fn(&Absence) -> bool| {
            let length = |absence: &Absence| absence.end as f64 - absence.left.time as f64;
            absences.iter().filter(|absence| is_counted(absence)).map(length).sum::<f64>()
                / absences.iter().map(length).sum::<f64>()
        };
        let metric = builder.metric("off_cpu", Unit::Nanoseconds);
        if share(|absence| absence.is_estimated) > 0.05 {
            builder.warn(format!(
                "The file does not say when threads ran again, so each wait includes the work after it. {HOW_TO_RECORD}"
            ));
        }
        let without_stack = share(|absence| absence.stack.is_none());
        if without_stack > 0.05 {
            builder
                .warn(format!("{:.0}% of the time off the CPU has no stack. {HOW_TO_RECORD}", 100.0 * without_stack));
        }
        if without_stack < 0.5 {
            builder.default_metric = Some(metric);
        }
        let waits = absences.iter().map(|&Absence { left, stack, end, .. }| Wait {
            to: builder.series_for(&self.threads[left.thread], &[metric], true),
            stack: stack.unwrap_or_else(|| builder.placeholder(NO_STACK)),
            start: left.time,
            duration: end.saturating_sub(left.time),
        });
        let waits = waits.collect();
        builder.add_waits(waits);
    }

    fn add_samples(&mut self, switch_counts: &[MetricId], builder: &mut Builder) {
        let mut samples = Vec::new();
        for index in 0..builder.series.len() {
            let series = &builder.series[index];
            let labels = series.sample_labels.first().copied().unwrap_or_default();
            let texts: Vec<(String, String)> =
                builder.label_texts(series, labels).map(|(key, value)| (key.into(), value.into())).collect();
            // A thread's label ends in its id.
            let tid = texts
                .iter()
                .find(|(key, _)| key == "thread")
                .and_then(|(_, name)| name.rsplit(' ').next()?.parse().ok());
            let (Some(tid), thread) = (tid, self.threads.insert_full(builder.labels(texts)).0) else { continue };
            let series = &builder.series[index];
            let is_switch = switch_counts.iter().any(|&metric| series.column(metric).is_some());
            samples.extend(series.starts().iter().zip(series.stacks()).map(|(&time, &stack)| Mark {
                time,
                tid,
                thread,
                sign: if is_switch { Sign::Leaving(stack) } else { Sign::Running },
            }));
        }
        // Of a sample and a record with the same time, the sample came first.
        self.marks.splice(..0, samples);
    }

    fn absences(&self, has_records: bool) -> Vec<Absence<'_>> {
        let (mut states, mut absences) = (HashMap::<i64, ThreadState>::default(), Vec::new());
        // Thread 0 is the idle task.
        for mark in self.marks.iter().filter(|mark| mark.tid > 0) {
            let state = states.entry(mark.tid).or_default();
            let is_back = matches!(mark.sign, Sign::Of(Change::In));
            if is_back || !has_records {
                let stack = state.stack.take();
                absences.extend(state.left.take().map(|left| Absence {
                    left,
                    stack,
                    end: mark.time,
                    is_estimated: !is_back,
                }));
            }
            match mark.sign {
                Sign::Leaving(stack) => (state.stack, state.left) = (Some(stack), (!has_records).then_some(mark)),
                Sign::Of(Change::Out) => state.left = Some(mark),
                Sign::Of(change) => state.has_exited = change == Change::Exit,
                Sign::Running => {}
            }
        }
        // A thread that never comes back, as in a deadlock, waits until the end. Without the records, it may as well have ended.
        let end = self.marks.last().map_or(0, |mark| mark.time);
        let still_out = states.into_values().filter(|state| has_records && !state.has_exited);
        absences.extend(
            still_out
                .filter_map(|state| Some(Absence { left: state.left?, stack: state.stack, end, is_estimated: false })),
        );
        absences.sort_by_key(|absence| (absence.left.time, absence.left.tid));
        absences
    }
}
