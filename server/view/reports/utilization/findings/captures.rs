//! While a graph is captured, launches are recorded and not run. The device is then idle by design.

use std::collections::BTreeMap;

use super::finding::readable;
use crate::budget::Overrun;
use crate::profile::{FrameId, Function, SeriesId, TimeRange};
use crate::view::engine::time::time_set::TimeSet;
use crate::view::reports::utilization::job::Job;

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    Begin,
    End,
}

/// For each thread, the times from the start of a capture until its graph is ready.
#[derive(Default)]
pub struct Captures(BTreeMap<SeriesId, TimeSet>);

impl Captures {
    pub fn find(job: &Job) -> Result<Self, Overrun> {
        let (profile, mut by_thread) = (job.profile, BTreeMap::new());
        let edge_of = |function: &Function| match profile.text(function.name) {
            name if name.contains("StreamBeginCapture") => Some(Edge::Begin),
            name => (name.contains("StreamEndCapture") || name.contains("GraphInstantiate")).then_some(Edge::End),
        };
        job.budget.spend(8 * profile.functions.len())?;
        let edges: Vec<Option<Edge>> = profile.functions.iter().map(edge_of).collect();
        if !edges.contains(&Some(Edge::Begin)) {
            return Ok(Self::default());
        }
        let edge_at = |frame: FrameId| edges[profile.frames[frame.index()].function.index()];
        for (thread, series) in profile.threads_calling(|frame| edge_at(frame).is_some()) {
            series.prepare_calls(job.budget)?;
            job.budget.spend(series.calls().len())?;
            let mut times: Vec<TimeRange> = Vec::new();
            for call in series.calls() {
                match (edge_at(profile.stacks.frame[call.stack.index()]), times.last_mut()) {
                    (Some(Edge::Begin), _) => times.push(call.start..call.end),
                    (Some(Edge::End), Some(capture)) => capture.end = call.end,
                    _ => {}
                }
            }
            if !times.is_empty() {
                by_thread.insert(thread, times.into_iter().collect());
            }
        }
        Ok(Self(by_thread))
    }

    pub fn touch(&self, thread: SeriesId, time: &TimeRange) -> bool {
        self.0.get(&thread).is_some_and(|times| times.touches(time))
    }

    /// The viewed time in which a chosen device is idle during a capture by a thread that feeds it.
    fn idle_time(&self, job: &Job) -> i64 {
        let times = job.chosen_devices().flat_map(|(_, device)| {
            let of_threads = device.times.device.late_threads().iter().filter_map(|thread| self.0.get(thread));
            let captures: TimeSet = of_threads.flat_map(TimeSet::ranges).cloned().collect();
            captures.ranges().iter().map(|time| device.split(time.clone()).idle).collect::<Vec<_>>()
        });
        times.fold(0, i64::saturating_add)
    }

    /// The rest of such a recording is the capture's preparation, so nothing in it is worth a finding.
    pub fn fill_the_view(&self, job: &Job) -> bool {
        !self.0.is_empty() && self.idle_time(job) > job.split(job.range()).span / 2
    }

    pub fn notice(&self, job: &Job) -> Option<String> {
        let time = if self.0.is_empty() { 0 } else { self.idle_time(job) };
        (time > 0).then(|| {
            format!(
                "For {} the host captures a graph, and the device is idle by design. To see how the graph runs, record \
                 its replays.",
                readable(time)
            )
        })
    }
}
