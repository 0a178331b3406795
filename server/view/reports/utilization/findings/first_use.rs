//! The first launch of a kernel loads its code, and may compile it. A library such as cuDNN also sets itself up on first use.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;

use super::finding::{Draft, Finding, FindingKind, Writer};
use super::pattern::Pattern;
use crate::profile::{GPU_IDLE, IdleCause, SeriesId, StackId, TimeRange, WorkClass};
use crate::view::ViewError;
use crate::view::engine::time::idle::HostSamples;
use crate::view::engine::time::time_set::TimeSet;
use crate::view::reports::utilization::job::Job;
use crate::view::reports::utilization::stack_times::StackTimes;

/// A launch call usually takes some microseconds.
const LONG_LAUNCH: i64 = 1_000_000;
/// Calls that set up a context or load a library. Libraries do that by calling `cudaFree(0)`.
const SETTING_UP: &str = "stack:name:matches:(?-i)^(cu|cuda|hip)(Init|Free|(Module|Library)Load.*)$";
/// One such call that keeps an idle device waiting for this long does more than free memory.
const LONG_SETUP: i64 = 100_000_000;

#[derive(Default)]
pub struct FirstUses {
    /// The calls of each thread that are long because of a first use.
    calls: BTreeMap<SeriesId, TimeSet>,
    /// The viewed time in which the device waits for such a call, and the number of calls that it waits for.
    waits: StackTimes,
    count: usize,
}

impl FirstUses {
    pub fn find(job: &Job) -> Result<Self, ViewError> {
        let (profile, stacks) = (job.profile, &job.profile.stacks);
        let (mut uses, mut calls) = (Self::default(), BTreeMap::<SeriesId, Vec<TimeRange>>::new());
        for (_, device) in job.chosen_devices() {
            job.budget.spend(device.times.works().count() + profile.functions.len() / 64)?;
            let mut launched = FixedBitSet::with_capacity(profile.functions.len());
            for work in device.times.works() {
                let kernel = profile.frames[stacks.frame[work.stack.index()].index()].function;
                let is_first = !launched.put(kernel.index()) && !matches!(work.activity.class, WorkClass::Copy { .. });
                let Some(launch) =
                    work.activity.launch.filter(|launch| is_first && launch.end - launch.start >= LONG_LAUNCH)
                else {
                    continue;
                };
                // A graph's launch is long because of its many kernels, and a full queue holds up a launch on a busy device.
                let is_graph_launch = |node: StackId| {
                    profile.text(profile.function(stacks.frame[node.index()]).name).contains("GraphLaunch")
                };
                let wait = device.split(launch.start..launch.end.min(work.time.start)).idle_host;
                if wait > 0 && !stacks.ancestry(work.stack).any(is_graph_launch) {
                    calls.entry(launch.series).or_default().push(launch.start..launch.end);
                    uses.waits.add(work.stack, wait as f64);
                    uses.count += 1;
                }
            }
            let (idle, mut setting_up) = (device.times.series, None);
            for (row, &cause) in device.times.device.causes.iter().enumerate() {
                let (IdleCause::Host(thread), LONG_SETUP..) = (cause, idle.durations()[row]) else { continue };
                let pattern = match &setting_up {
                    Some(pattern) => pattern,
                    None => setting_up.insert(Pattern::new(job, SETTING_UP)?),
                };
                job.budget.check()?;
                let charges = HostSamples::new(profile).charges(idle, row, &device.times.span);
                for charge in charges.filter(|charge| charge.length() >= LONG_SETUP && pattern.is_in(charge.stack)) {
                    uses.waits.add(charge.stack, device.viewed.length_within(&charge.time) as f64);
                    uses.count += 1;
                    calls.entry(thread).or_default().push(charge.time);
                }
            }
        }
        uses.calls = calls.into_iter().map(|(thread, times)| (thread, times.into_iter().collect())).collect();
        Ok(uses)
    }

    pub fn calls_of(&self, thread: SeriesId) -> Option<&TimeSet> {
        self.calls.get(&thread)
    }

    pub fn finding(&self, writer: &Writer) -> Option<Finding> {
        let time = self.waits.total();
        let calls = match self.count {
            1 => "one call that loads or compiles code".into(),
            count => format!("{count} single calls that load or compile code"),
        };
        writer.matters(time).then(|| {
            writer.write(Draft {
                kind: FindingKind::FirstUse,
                time,
                observation: format!("{} inside {calls}", writer.gpu_waits(time)),
                advice: "that happens only on first use, so warm up before you record",
                stacks: Some(&self.waits),
                view: vec![("metric", GPU_IDLE.into())],
            })
        })
    }
}
