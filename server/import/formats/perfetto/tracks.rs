//! A trace's tracks and their events. A track's description may come after its events.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::interned::text;
use super::messages::{CounterDescriptor, ProcessTree, ThreadDescriptor, TrackDescriptor};
use super::rocprof;
use crate::import::gpu::{DeviceWork, Join};
use crate::profile::build::edges::Edges;
use crate::profile::build::markers::MarkerPairs;
use crate::profile::build::spans::Span;
use crate::profile::tracks::events::{Counter, Marker, MarkerKind, Reading};
use crate::profile::{ArgumentsId, Builder, Labels, MetricId, StackId, Unit};

/// A track's parents are followed this far to find its process.
const MAX_PARENTS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TrackId {
    Uuid(u64),
    /// Samples, and the events of early versions, name their thread and no track.
    Thread {
        pid: i32,
        tid: i64,
    },
}

/// Values of a counter's `unit`.
const UNIT_TIME_NS: i32 = 1;
const UNIT_SIZE_BYTES: i32 = 3;

pub struct Sample {
    pub time: i64,
    pub stack: StackId,
    /// An index in [`Tracks::events`].
    pub event: usize,
    pub weight: Option<(MetricId, f64)>,
}

struct WorkOnDevice {
    device: String,
    work: DeviceWork,
}

#[derive(Default)]
pub struct Track {
    name: String,
    parent: Option<u64>,
    pid: Option<i32>,
    tid: Option<i64>,
    counter: Option<CounterDescriptor>,
    spans: Vec<Span>,
    edges: Edges<usize>,
    work: Vec<WorkOnDevice>,
    /// The indexes in `work` of the activities that have begun and not ended. rocprof writes an activity's end right
    /// after its begin, so these need no sorting by time. `None` stands for an ordinary slice that began inside an
    /// activity, so that its end does not close the activity.
    running_work: Vec<Option<usize>>,
    pub instants: Vec<Marker>,
    pub asynchronous: MarkerPairs,
    /// The values of each counter, by the counter's name. If the track itself is a counter, its values are under the
    /// empty name.
    pub readings: IndexMap<String, Vec<Reading>>,
    pub samples: Vec<Sample>,
}

impl Track {
    pub fn add_whole(&mut self, span: Span) {
        self.spans.push(span);
    }

    pub fn begin(&mut self, span: Span) {
        if !self.running_work.is_empty() {
            self.running_work.push(None);
        }
        self.edges.begin(span.start, 0, self.spans.len());
        self.spans.push(span);
    }

    pub fn begin_work(&mut self, device: String, work: DeviceWork) {
        self.running_work.push(Some(self.work.len()));
        self.work.push(WorkOnDevice { device, work });
    }

    /// An end closes the innermost slice, whatever its name.
    pub fn end(&mut self, time: i64, arguments: ArgumentsId) {
        match self.running_work.pop().flatten() {
            Some(index) => self.work[index].work.end = time,
            None => self.edges.end(time, None, arguments),
        }
    }

    fn pair_edges(&mut self, builder: &mut Builder) {
        let last_time = self.instants.iter().map(|instant| instant.end).max().unwrap_or(i64::MIN);
        std::mem::take(&mut self.edges).pair(last_time, builder, |ending, builder| {
            let span = &mut self.spans[ending.span];
            (span.end, span.arguments) = (ending.time, builder.join_arguments(span.arguments, ending.arguments));
        });
        if !self.running_work.is_empty() {
            builder.warn("Some device activities never end, and count with no time.");
        }
    }

    fn add_counters(&mut self, labels: &Labels, builder: &mut Builder) {
        let CounterDescriptor { unit, unit_multiplier, is_incremental } = self.counter.take().unwrap_or_default();
        let unit = match unit {
            UNIT_TIME_NS => Unit::Nanoseconds,
            UNIT_SIZE_BYTES => Unit::Bytes,
            _ => Unit::Count,
        };
        for (name, mut readings) in std::mem::take(&mut self.readings) {
            let mut previous = 0.0;
            for Reading { value, .. } in &mut readings {
                *value = *value * unit_multiplier.unwrap_or(1) as f64 + if is_incremental { previous } else { 0.0 };
                previous = *value;
            }
            let name = builder.text(if name.is_empty() { &self.name } else { &name });
            builder.annotations.counters.push(Counter { labels: labels.clone(), name, unit, readings });
        }
    }
}

#[derive(Default)]
pub struct Tracks {
    tracks: IndexMap<TrackId, Track, RandomState>,
    /// A thread has one track, whichever of its uuids an event names.
    threads_by_uuid: HashMap<u64, TrackId>,
    process_names: HashMap<i32, String>,
    /// In a trace from Chrome, a track that is not a thread shows time that the threads have too. The slices of such a
    /// track get no weight, so that no time counts twice.
    is_from_chrome: bool,
    /// The names of the events on which samples are taken. Samples of different events cannot be added up.
    pub events: IndexSet<String>,
}

impl Tracks {
    pub fn get(&mut self, id: TrackId) -> &mut Track {
        let id = if let TrackId::Uuid(uuid) = id { self.threads_by_uuid.get(&uuid).copied().unwrap_or(id) } else { id };
        self.tracks.entry(id).or_insert_with(|| match id {
            TrackId::Thread { pid, tid } => Track { pid: Some(pid), tid: Some(tid), ..Track::default() },
            TrackId::Uuid(_) => Track::default(),
        })
    }

    pub fn describe(&mut self, descriptor: TrackDescriptor) {
        self.is_from_chrome |= descriptor.chrome_process.is_some();
        let id = TrackId::Uuid(descriptor.uuid);
        if let Some(ThreadDescriptor { pid, tid, .. }) = descriptor.thread
            && !self.tracks.contains_key(&id)
        {
            self.threads_by_uuid.insert(descriptor.uuid, TrackId::Thread { pid, tid });
        }
        if let Some(process) = &descriptor.process {
            self.name_process(process.pid, &process.name);
            self.get(id).pid = Some(process.pid);
        }
        let track = self.get(id);
        let mut name = descriptor.name.or(descriptor.static_name).unwrap_or_default();
        if let Some(thread) = descriptor.thread {
            (track.pid, track.tid) = (Some(thread.pid), Some(thread.tid));
            name = if thread.name.is_empty() { name } else { thread.name };
        }
        track.set_name(&name);
        track.parent = descriptor.parent_uuid.or(track.parent);
        track.counter = descriptor.counter.or(track.counter.take());
    }

    pub fn name_process(&mut self, pid: i32, name: &[u8]) {
        if !name.is_empty() {
            self.process_names.insert(pid, text(name).into());
        }
    }

    pub fn name_thread(&mut self, pid: i32, tid: i64, name: &[u8]) {
        self.get(TrackId::Thread { pid, tid }).set_name(name);
    }

    pub fn name_from_tree(&mut self, tree: &ProcessTree) {
        for process in &tree.processes {
            self.name_process(process.pid, process.command_line.first().map_or(&[], Vec::as_slice));
        }
        tree.threads.iter().for_each(|thread| self.name_thread(thread.pid, thread.tid.into(), &thread.name));
    }

    fn process_label(&self, track: &Track) -> String {
        let parent_of = |track: &&Track| {
            let uuid = track.parent?;
            self.tracks.get(self.threads_by_uuid.get(&uuid).unwrap_or(&TrackId::Uuid(uuid)))
        };
        let pid = std::iter::successors(Some(track), parent_of).take(MAX_PARENTS).find_map(|track| track.pid);
        let name = pid.and_then(|pid| self.process_names.get(&pid)).map_or("", String::as_str);
        pid.map_or(String::new(), |pid| format!("{name} {pid}").trim().into())
    }

    pub fn finish(self, join: &mut Join, builder: &mut Builder) {
        let processes: Vec<String> = self.tracks.values().map(|track| self.process_label(track)).collect();
        // Chrome makes a track for each asynchronous span. Here, all asynchronous spans of a process share one track.
        let mut overlays: IndexMap<Labels, Vec<Marker>> = IndexMap::new();
        let mut name_counts: HashMap<(String, String), usize> = HashMap::default();
        for (mut track, process) in self.tracks.into_values().zip(processes) {
            let mut thread = track.tid.map_or(track.name.clone(), |tid| format!("{} {tid}", track.name));
            if !track.spans.is_empty() {
                let count =
                    name_counts.entry((process.clone(), thread.clone())).and_modify(|count| *count += 1).or_insert(1);
                if *count > 1 {
                    thread = format!("{thread} ({count})");
                }
            }
            let of_process = builder.labels([("process", &process)]);
            let labels = builder.labels([("process", &*process), ("thread", thread.trim())]);
            track.pair_edges(builder);
            track.add_counters(&of_process, builder);
            for Sample { time, stack, event, weight } in track.samples {
                let name = &self.events[event];
                let name = if self.events.len() == 1 || name.is_empty() {
                    "samples".into()
                } else {
                    format!("{name}_samples")
                };
                let count = builder.metric(&name, Unit::Count);
                if event == 0 {
                    builder.default_metric = Some(weight.map_or(count, |(metric, _)| metric));
                }
                builder.sample(&labels, stack, Some(time), &Vec::from_iter([(count, 1.0)].into_iter().chain(weight)));
            }
            for WorkOnDevice { device, work } in track.work {
                let stream = rocprof::stream(&track.name);
                let labels = builder.labels([("process", &*process), ("device", &device), ("stream", stream)]);
                join.streams.entry(labels).or_default().push(work);
            }
            let overlay = overlays.entry(of_process).or_default();
            overlay.extend(track.asynchronous.finish(builder));
            if self.is_from_chrome && track.tid.is_none() {
                overlay.extend(track.spans.iter().map(|span| as_marker(span, builder)).chain(track.instants));
            } else {
                builder.add_markers(&labels, MarkerKind::Instants, track.instants);
                join.threads.push((labels, track.spans));
            }
        }
        overlays
            .into_iter()
            .for_each(|(labels, markers)| builder.add_markers(&labels, MarkerKind::Asynchronous, markers));
    }
}

impl Track {
    fn set_name(&mut self, name: &[u8]) {
        if !name.is_empty() {
            self.name = text(name).trim().into();
        }
    }
}

fn as_marker(&Span { start, end, frame, arguments, .. }: &Span, builder: &mut Builder) -> Marker {
    let name = builder.describe(frame).symbol.to_owned();
    Marker { start, end: end.max(start), name: builder.text(&name), arguments }
}
