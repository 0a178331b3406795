//! Signs that a device ran work which the file lacks. Such time only looks idle.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::hosts::Hosts;
use crate::profile::{Builder, Launch, SeriesId, TimeRange};

/// A device starts work, and a synchronization with an idle device returns, in far less time than this.
pub const LONG_WAIT: i64 = 1_000_000;

pub struct TimedWork<'a> {
    pub time: TimeRange,
    pub launch: Option<&'a Launch>,
    pub is_first_of_stream: bool,
}

/// When the device finished work from before the recording, if a stream's first work shows it by waiting while nothing
/// runs. `works` are in order of their starts.
pub fn end_of_earlier_work(works: &[TimedWork], first_step_start: Option<i64>) -> Option<i64> {
    let (mut recorded_time, mut busy_until, mut end) = (0_i64, i64::MIN, None);
    for TimedWork { time, launch, is_first_of_stream } in works {
        if let (true, Some(launch)) = (is_first_of_stream, launch) {
            let wait = time.start.saturating_sub(launch.end.max(busy_until));
            // After the host has prepared input for 200 ms, a wait of 1 ms is no sign of a device that was busy all along.
            let is_early = first_step_start.is_none_or(|start| wait >= time.start.saturating_sub(start) / 10);
            if wait >= LONG_WAIT && recorded_time < wait / 100 && is_early {
                end = Some(time.start);
            }
        }
        recorded_time = recorded_time.saturating_add(time.end - time.start);
        busy_until = busy_until.max(time.end);
    }
    end
}

/// For each thread, in time order: the stretches in which it is blocked in a synchronization, although all the recorded
/// work that its process had launched is done. A blocking copy is no such sign, since it has work of its own on the host.
pub fn unexplained_waits(streams: &[SeriesId], hosts: &Hosts, builder: &Builder) -> HashMap<SeriesId, Vec<TimeRange>> {
    let mut waits: HashMap<SeriesId, Vec<TimeRange>> = HashMap::default();
    for thread in hosts.threads() {
        let long_spans = thread.spans.iter().filter(|span| span.end.saturating_sub(span.start) >= LONG_WAIT);
        for span in
            long_spans.filter(|span| is_synchronization(builder.describe(builder.tree.node(span.stack).1).symbol))
        {
            let of_thread = waits.entry(thread.series).or_default();
            // The runtime's call has the driver's inside it.
            if of_thread.last().is_none_or(|last| last.end <= span.start) {
                of_thread.push(span.start..span.end);
            }
        }
    }
    if waits.is_empty() {
        return waits;
    }
    let process_of: HashMap<SeriesId, _> =
        hosts.threads().map(|thread| (thread.series, builder.process_of(thread.series))).collect();
    // By process, then by the start of a wait: the end of the work that was launched before it.
    let mut work_ends: BTreeMap<_, BTreeMap<i64, i64>> = BTreeMap::new();
    for (thread, times) in &waits {
        work_ends.entry(process_of[thread]).or_default().extend(times.iter().map(|time| (time.start, i64::MIN)));
    }
    for stream in streams.iter().map(|id| &builder.series[id.index()]) {
        let launches =
            stream.activities().iter().enumerate().filter_map(|(row, activity)| Some((row, activity.launch?)));
        for (row, launch) in launches {
            let next_wait =
                work_ends.get_mut(&process_of[&launch.series]).and_then(|ends| ends.range_mut(launch.start..).next());
            next_wait.into_iter().for_each(|(_, end)| *end = stream.end(row).max(*end));
        }
    }
    for ends in work_ends.values_mut() {
        let mut latest = i64::MIN;
        for end in ends.values_mut() {
            latest = latest.max(*end);
            *end = latest;
        }
    }
    for (thread, times) in &mut waits {
        times
            .iter_mut()
            .for_each(|time| time.start = work_ends[&process_of[thread]][&time.start].clamp(time.start, time.end));
    }
    waits
}

fn is_synchronization(call: &str) -> bool {
    let is_of_runtime = ["cu", "hip", "ze"].iter().any(|prefix| call.starts_with(prefix));
    is_of_runtime && call.contains("Synchronize") || matches!(call, "urQueueFinish" | "urEventWait" | "clFinish")
}

/// The last replay may have been under way when the recording stopped, so one without work is no sign of a loss.
pub fn warn_of_lost_replays(with_work: &FixedBitSet, hosts: &Hosts, builder: &mut Builder) {
    let mut is_replay_by_frame = HashMap::default();
    let mut is_replay = |&call: &u32| {
        hosts.span_of_call(call).is_some_and(|span| {
            let (_, frame) = builder.tree.node(span.stack);
            *is_replay_by_frame.entry(frame).or_insert_with(|| builder.describe(frame).symbol.contains("GraphLaunch"))
        })
    };
    let lost =
        (1..=hosts.call_count()).filter(|&call| !with_work.contains(call as usize)).filter(&mut is_replay).count();
    if lost < 2 {
        return;
    }
    let all = (1..=hosts.call_count()).filter(&mut is_replay).count();
    builder.warn(format!(
        "{lost} of {all} graph replays have no work in the file, so the device was busier than it shows. The recorder may \
         miss the kernels of graphs, or may have dropped records; record fewer steps, or without graphs."
    ));
}
