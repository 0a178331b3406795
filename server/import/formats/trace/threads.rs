//! The events of each `pid` and `tid`. The format calls that a thread, although recorders use it for a device's stream
//! too. A thread's name may come after its events.

use std::collections::VecDeque;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::dialects::{self, Dialect, ThreadNames, ThreadPlace, sglang};
use super::event::{Event, bare};
use super::shared_ids::{self, ThreadEvents};
use super::unclosed::close_built_in_calls;
use crate::import::gpu::{DeviceWork, Join, xla};
use crate::profile::build::edges::{Edges, Ending, NameId};
use crate::profile::build::spans::Span;
use crate::profile::tracks::events::{Marker, MarkerKind};
use crate::profile::{ArgumentsId, Builder, FrameSpec, Kind, Labels, TimeRange};

/// Where a thread has the span that a `B` event began.
#[derive(Clone, Copy)]
enum Begun {
    Span(usize),
    Overlay(usize),
    Work { stream: usize, index: usize },
}

struct StreamWork {
    device: String,
    stream: String,
    work: Vec<DeviceWork>,
}

#[derive(Default)]
pub struct Thread {
    name: String,
    spans: Vec<Span>,
    /// The `B` and `E` events.
    edges: Edges<Begun>,
    streams: Vec<StreamWork>,
    /// Spans without a category. The thread's name will tell whether they are on a device.
    pub unknown: Vec<DeviceWork>,
    /// The calls whose flows end here, by the microsecond of their `ts`.
    pub arrivals: HashMap<i64, VecDeque<u32>>,
    pub instants: Vec<Marker>,
    overlays: Vec<Marker>,
}

impl Thread {
    /// With a name in `begun_as`, the span gets its end from a later [`Self::end`].
    pub fn add_span(&mut self, span: Span, begun_as: Option<NameId>) {
        if let Some(name) = begun_as {
            self.edges.begin(span.start, name, Begun::Span(self.spans.len()));
        }
        self.spans.push(span);
    }

    pub fn add_overlay(&mut self, overlay: Marker, begun_as: Option<NameId>) {
        if let Some(name) = begun_as {
            self.edges.begin(overlay.start, name, Begun::Overlay(self.overlays.len()));
        }
        self.overlays.push(overlay);
    }

    pub fn add_work(&mut self, device: &str, stream: &str, work: DeviceWork, begun_as: Option<NameId>) {
        if self.streams.last().is_none_or(|last| last.device != device || last.stream != stream) {
            self.streams.push(StreamWork { device: device.into(), stream: stream.into(), work: Vec::new() });
        }
        let stream = self.streams.len() - 1;
        if let Some(name) = begun_as {
            self.edges.begin(work.start, name, Begun::Work { stream, index: self.streams[stream].work.len() });
        }
        self.streams[stream].work.push(work);
    }

    pub fn end(&mut self, time: i64, name: Option<NameId>, arguments: ArgumentsId) {
        self.edges.end(time, name, arguments);
    }

    /// Gives each `B` event its end.
    fn pair_edges(&mut self, builder: &mut Builder) {
        if self.edges.is_empty() {
            return;
        }
        let ends = self.spans.iter().map(|span| span.end).chain(self.instants.iter().map(|instant| instant.end));
        let last_time = ends.max().unwrap_or(i64::MIN);
        std::mem::take(&mut self.edges).pair(last_time, builder, |ending: Ending<Begun>, builder| {
            let (end, arguments) = match ending.span {
                Begun::Span(index) => {
                    let Span { end, arguments, .. } = &mut self.spans[index];
                    (end, arguments)
                }
                Begun::Overlay(index) => {
                    let Marker { end, arguments, .. } = &mut self.overlays[index];
                    (end, arguments)
                }
                Begun::Work { stream, index } => {
                    let DeviceWork { end, arguments, .. } = &mut self.streams[stream].work[index];
                    (end, arguments)
                }
            };
            *end = ending.time;
            *arguments = builder.join_arguments(*arguments, ending.arguments);
        });
    }

    /// Moves the spans without a category to where `place` says they belong. Adding `flow_offset` to a flow's `ts`
    /// brings it onto the spans' clock.
    fn place_unknown(&mut self, place: ThreadPlace, flow_offset: i64, builder: &mut Builder) {
        let mut unknown = std::mem::take(&mut self.unknown);
        match place {
            ThreadPlace::OtherDevice => builder.skip(xla::NOT_A_GPU, unknown.len() as u64),
            ThreadPlace::Host | ThreadPlace::DeviceRanges => {
                put_parents_first(&mut unknown, |event| event.start..event.end);
                self.spans.extend(unknown.into_iter().map(
                    |DeviceWork { start, end, frame, call, arguments, .. }| Span {
                        arguments,
                        ..Span::new(start, end, frame, call)
                    },
                ));
            }
            ThreadPlace::Stream { device, stream } => {
                for work in &mut unknown {
                    work.frame =
                        builder.combine(work.frame, work.frame, |spec, _| FrameSpec::named(spec.symbol, Kind::Gpu));
                    let arrival = self
                        .arrivals
                        .get_mut(&(work.start.saturating_sub(flow_offset) / 1000))
                        .and_then(VecDeque::pop_front);
                    work.call = arrival.unwrap_or(work.call);
                }
                self.streams.push(StreamWork { device: device.into(), stream: stream.into(), work: unknown });
            }
            ThreadPlace::Overlay => {
                for DeviceWork { start, end, frame, arguments, .. } in unknown {
                    let name = builder.describe(frame).symbol.to_owned();
                    self.overlays.push(Marker { start, end: end.max(start), name: builder.text(&name), arguments });
                }
            }
        }
    }
}

#[derive(Default)]
pub struct Threads {
    /// By `pid` and `tid` with a NUL between them.
    threads: IndexMap<String, Thread, RandomState>,
    process_names: HashMap<String, String>,
    /// The rank of the whole file.
    pub rank: String,
    /// By their places, in a file of several ranks.
    ranks: HashMap<String, String>,
    /// The key and the index of the latest event's thread. Most events are on the same thread as the one before.
    key: String,
    index: usize,
}

/// A recorder that writes each event when it ends writes a child before its parent. Of two spans with the same times,
/// the first is taken for the parent.
fn put_parents_first<T>(events: &mut [T], time_of: impl Fn(&T) -> TimeRange) {
    if events.is_sorted_by_key(|event| time_of(event).end) && !events.is_sorted_by_key(|event| time_of(event).start) {
        events.reverse();
    }
}

/// Appends the id to the name, unless the name has that number already. `pool-12` with the id 12 stays as it is, and with
/// the id 1 it becomes `pool-12 1`.
fn named(name: &str, id: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    let is_whole = |(at, _)| !name[..at].ends_with(is_digit) && !name[at + id.len()..].starts_with(is_digit);
    if id.is_empty() || name.match_indices(id).any(is_whole) {
        name.into()
    } else {
        format!("{name} {id}").trim().into()
    }
}

fn pid_and_tid(key: &str) -> (&str, &str) {
    key.split_once('\0').unwrap_or_default()
}

impl Threads {
    pub fn index_of(&mut self, event: &Event) -> usize {
        let (pid, tid) = (bare(event.pid), bare(event.tid));
        if self.key.strip_prefix(pid).and_then(|rest| rest.strip_prefix('\0')) != Some(tid) {
            self.key.clear();
            self.key.extend([pid, "\0", tid]);
            let known = self.threads.get_index_of(&self.key);
            self.index = known.unwrap_or_else(|| self.threads.insert_full(self.key.clone(), Thread::default()).0);
        }
        self.index
    }

    pub fn of(&mut self, event: &Event) -> &mut Thread {
        let index = self.index_of(event);
        &mut self.threads[index]
    }

    pub fn add_metadata(&mut self, event: &Event) {
        let name = event.args.get("name").map(|name| name.text().into_owned()).unwrap_or_default();
        match bare(event.name) {
            "process_name" => drop(self.process_names.insert(bare(event.pid).into(), name)),
            "thread_name" => self.of(event).name = name,
            _ => {}
        }
    }

    pub fn is_xla(&self) -> bool {
        self.process_names.values().any(|name| dialects::is_xla_process(name))
    }

    fn process_name(&self, pid: &str) -> &str {
        self.process_names.get(pid).map_or("", String::as_str)
    }

    /// Call this after the last event, and before asking for any labels.
    pub fn number_ranks(&mut self) {
        self.ranks = sglang::ranks(self.threads.keys().map(|key| pid_and_tid(key).0));
    }

    /// `place` is from [`sglang::place`].
    pub fn rank_at(&self, place: &str) -> &str {
        self.ranks.get(place).unwrap_or(&self.rank)
    }

    pub fn process_labels(&self, pid: &str, builder: &mut Builder) -> Labels {
        builder.labels([("process", &*named(self.process_name(pid), pid)), ("rank", self.rank_at(sglang::place(pid)))])
    }

    pub fn labels(&self, index: usize, builder: &mut Builder) -> Labels {
        let Some((key, thread)) = self.threads.get_index(index) else { return Labels::new() };
        let (pid, tid) = pid_and_tid(key);
        builder.labels([
            ("process", named(self.process_name(pid), pid)),
            ("thread", named(&thread.name, tid)),
            ("rank", self.rank_at(sglang::place(pid)).into()),
        ])
    }

    /// Hands every thread to `join`: its spans under the same index as here, and its device work to the streams.
    pub fn finish(
        mut self,
        join: &mut Join,
        python_calls: &FixedBitSet,
        dialect: Option<Dialect>,
        flow_offset: i64,
        builder: &mut Builder,
    ) {
        let labels: Vec<Labels> = (0..self.threads.len()).map(|index| self.labels(index, builder)).collect();
        let rank_of = |key: &String| self.rank_at(sglang::place(key)).to_owned();
        let ranks: Vec<String> = self.threads.keys().map(rank_of).collect();
        let (mut events, mut unclosed_count) = (Vec::new(), 0);
        for ((key, thread), rank) in self.threads.iter_mut().zip(&ranks) {
            let ((pid, tid), name) = (pid_and_tid(key), thread.name.clone());
            let process = self.process_names.get(pid).map_or("", String::as_str);
            if dialect.is_none() && thread.edges.is_empty() {
                put_parents_first(&mut thread.spans, |span| span.start..span.end);
            }
            let place = dialects::thread_place(ThreadNames { pid, process, tid, thread: &name }, dialect);
            let has_device_ranges = matches!(place, ThreadPlace::DeviceRanges);
            thread.place_unknown(place, flow_offset, builder);
            thread.pair_edges(builder);
            unclosed_count += close_built_in_calls(&mut thread.spans, python_calls, builder);
            if has_device_ranges {
                let labels = builder.labels([("device", tid), ("rank", rank)]);
                join.device_ranges.push((labels, std::mem::take(&mut thread.spans)));
            }
            events.push((pid, thread));
        }
        if unclosed_count > 0 {
            builder.warn(format!(
                "Built-in calls whose return PyTorch missed, and that now end with the function that made them: \
                 {unclosed_count}."
            ));
        }
        let thread_events = events.into_iter().map(|(pid, thread)| ThreadEvents {
            pid,
            spans: &mut thread.spans,
            streams: thread.streams.iter_mut().map(|stream| &mut stream.work[..]).collect(),
        });
        shared_ids::separate(thread_events.collect(), join, builder);
        for ((thread, labels), rank) in self.threads.into_values().zip(labels).zip(&ranks) {
            for StreamWork { device, stream, mut work } in thread.streams {
                let stream_labels = builder.labels([("device", &*device), ("stream", &stream), ("rank", rank)]);
                let stream = join.streams.entry(stream_labels).or_default();
                if stream.is_empty() { *stream = work } else { stream.append(&mut work) }
            }
            builder.add_markers(&labels, MarkerKind::Instants, thread.instants);
            builder.add_markers(&labels, MarkerKind::Asynchronous, thread.overlays);
            join.threads.push((labels, thread.spans));
        }
    }
}
