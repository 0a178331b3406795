//! Finds the gaps between a device's work, and the cause of each.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::hosts::Hosts;
use super::missing::{LONG_WAIT, TimedWork, end_of_earlier_work, unexplained_waits};
use super::streams::{NO_LAUNCH, OUTSIDE_CALLS};
use super::work::COPY_ENGINE;
use crate::profile::{
    Builder, Column, Device, FrameSpec, GPU_IDLE, IdleCause, Kind, Labels, Launch, QUEUED, Series, SeriesId, StackId,
    StringId, TimeRange, Track, Unit,
};

const UNRECORDED: &str = "(work not in the file)";

/// A stretch in which no stream of a device runs anything.
struct Gap {
    time: TimeRange,
    end: GapEnd,
}

#[derive(Clone, Copy)]
enum GapEnd {
    /// Work starts, whose launch may be in the file.
    Work(Option<Launch>),
    /// The recording stops. The thread is the one that would have launched more.
    Recording(Option<SeriesId>),
    EarlierWork,
}

/// What all devices of a file share.
struct Recording<'a> {
    hosts: &'a Hosts,
    /// From the first span of any thread to the end of the last.
    host_time: Option<TimeRange>,
    unexplained_waits: HashMap<SeriesId, Vec<TimeRange>>,
}

/// Adds a series of idle time for each device that `streams` are on, and returns these series.
pub fn add_devices(streams: &[SeriesId], hosts: &Hosts, builder: &mut Builder) -> Vec<SeriesId> {
    let times = hosts.threads().flat_map(|thread| &thread.spans).map(|span| span.start..span.end);
    let host_time = times.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    let recording = Recording { hosts, host_time, unexplained_waits: unexplained_waits(streams, hosts, builder) };
    let devices = streams_by_device(streams, builder);
    devices.into_iter().map(|streams| recording.add_device(streams, builder)).collect()
}

/// The labels that tell a device from the others of its file. GPU 0 of two ranks or hosts is two devices.
pub const DEVICE_KEYS: [&str; 3] = ["host", "rank", "device"];

fn streams_by_device(streams: &[SeriesId], builder: &mut Builder) -> Vec<Vec<SeriesId>> {
    let mut devices: IndexMap<_, Vec<SeriesId>, RandomState> = IndexMap::default();
    let mut unplaced = Vec::new();
    for &id in streams.iter().filter(|id| builder.series[id.index()].is_on_device()) {
        match builder.label(id, "device") {
            None | Some(COPY_ENGINE) => unplaced.push(id),
            Some(_) => devices.entry(DEVICE_KEYS.map(|key| builder.label(id, key))).or_default().push(id),
        }
    }
    let mut devices: Vec<Vec<SeriesId>> = devices.into_values().collect();
    match &mut devices[..] {
        _ if unplaced.is_empty() => {}
        [] => devices.push(unplaced),
        [only] => only.append(&mut unplaced),
        _ => builder.warn(
            "The file does not say on which device some work ran. The overview and gpu_idle leave that work out.",
        ),
    }
    devices
}

impl Recording<'_> {
    fn add_device(&self, streams: Vec<SeriesId>, builder: &mut Builder) -> SeriesId {
        let columns = vec![(builder.metric(GPU_IDLE, Unit::Nanoseconds), Column::Duration)];
        let mut series = Series::new(device_labels(&streams, builder), Track::default(), columns);
        let [outside_calls, no_launch] = [OUTSIDE_CALLS, NO_LAUNCH].map(|name| builder.placeholder(name));
        let queued = builder.frame(FrameSpec::named(QUEUED, Kind::Other));
        let mut causes = Vec::new();
        let mut add = |cause: IdleCause, stack: StackId, time: TimeRange| {
            if time.start < time.end || cause == IdleCause::EarlierWork {
                series.push_lasting(stack, time.start, time.end.saturating_sub(time.start));
                causes.push(cause);
            }
        };
        for Gap { time, end } in self.gaps(&streams, builder) {
            let (thread, returned) = match end {
                GapEnd::Work(Some(launch)) => (launch.series, launch.end.clamp(time.start, time.end)),
                GapEnd::Recording(Some(thread)) => (thread, time.end),
                GapEnd::Work(None) | GapEnd::Recording(None) => {
                    add(IdleCause::Unknown, no_launch, time);
                    continue;
                }
                GapEnd::EarlierWork => {
                    add(IdleCause::EarlierWork, no_launch, time);
                    continue;
                }
            };
            let mut now = time.start;
            for unrecorded in self.unrecorded_parts(thread, &time, returned) {
                add(IdleCause::Host(thread), outside_calls, now..unrecorded.start);
                now = unrecorded.end;
                add(IdleCause::Unrecorded, builder.placeholder(UNRECORDED), unrecorded);
            }
            add(IdleCause::Host(thread), outside_calls, now..returned);
            if let GapEnd::Work(Some(launch)) = end
                && returned.max(now) < time.end
            {
                let stack = builder.tree.child(self.hosts.stack_of(launch), queued);
                add(IdleCause::Queued(thread), stack, returned..time.end);
            }
        }
        series.track = Track::Idle(Box::new(Device::new(streams, causes)));
        builder.series.push(series);
        SeriesId::at(builder.series.len() - 1)
    }

    /// The parts of a gap in which the device ran work that the file lacks. That is the whole gap if the thread waits for
    /// the device through most of it. Otherwise the host is late for a reason of its own, and only the waits count.
    fn unrecorded_parts(&self, thread: SeriesId, gap: &TimeRange, launch_end: i64) -> Vec<TimeRange> {
        let is_long = |time: &TimeRange| time.end.saturating_sub(time.start) >= LONG_WAIT;
        let Some(waits) = is_long(gap).then(|| self.unexplained_waits.get(&thread)).flatten() else {
            return Vec::new();
        };
        let later = &waits[waits.partition_point(|wait| wait.end <= gap.start)..];
        let parts = later.iter().take_while(|wait| wait.start < launch_end);
        let parts: Vec<TimeRange> =
            parts.map(|wait| wait.start.max(gap.start)..wait.end.min(launch_end)).filter(is_long).collect();
        let waited = parts.iter().map(|part| part.end.abs_diff(part.start)).sum::<u64>();
        if waited >= gap.end.abs_diff(gap.start) / 2 { vec![gap.clone()] } else { parts }
    }

    fn gaps(&self, streams: &[SeriesId], builder: &Builder) -> Vec<Gap> {
        let works = sorted_works(streams, builder);
        let first_start = works.first().map_or(0, |work| work.time.start);
        let recorded = self.host_time.clone().unwrap_or(first_start..first_start);
        let (mut gaps, mut busy_until) = (Vec::new(), recorded.start.min(first_start));
        if let Some(end) = end_of_earlier_work(&works, builder.steps.iter().map(|step| step.start).min()) {
            gaps.push(Gap { time: busy_until..end, end: GapEnd::EarlierWork });
            busy_until = end;
        }
        for TimedWork { time, launch, .. } in &works {
            if time.start > busy_until {
                gaps.push(Gap { time: busy_until..time.start, end: GapEnd::Work(launch.copied()) });
            }
            busy_until = busy_until.max(time.end);
        }
        let last_thread =
            works.iter().rev().find_map(|work| work.launch).map(|launch| self.hosts.owner_of(launch.series));
        gaps.push(Gap { time: busy_until..recorded.end.max(busy_until), end: GapEnd::Recording(last_thread) });
        gaps
    }
}

/// The device and rank, and the process if all streams are of one.
fn device_labels(streams: &[SeriesId], builder: &mut Builder) -> Labels {
    let (device, stream) = (builder.text("device"), builder.text("stream"));
    let labels_of = |id: &SeriesId| &builder.series[id.index()].labels;
    let belongs_to_device = |label: &(StringId, StringId)| {
        let (key, _) = *label;
        // The first stream names the device. A later one may be of a copy engine.
        key == device || key != stream && streams.iter().all(|id| labels_of(id).contains(label))
    };
    labels_of(&streams[0]).iter().copied().filter(belongs_to_device).collect()
}

/// Of work that starts at the same time, the work whose launch call returned first comes first, and so ends a gap.
fn sorted_works<'a>(streams: &[SeriesId], builder: &'a Builder) -> Vec<TimedWork<'a>> {
    let mut works = Vec::new();
    for series in streams.iter().map(|id| &builder.series[id.index()]) {
        let first_start = series.starts().iter().copied().min();
        works.extend(series.activities().iter().enumerate().map(|(row, activity)| TimedWork {
            time: series.starts()[row]..series.end(row),
            launch: activity.launch.as_ref(),
            is_first_of_stream: Some(series.starts()[row]) == first_start,
        }));
    }
    works.sort_by_key(|work| (work.time.start, work.launch.map_or(i64::MAX, |launch| launch.end)));
    works
}
