//! A trace's rows: threads and streams. Their names may come after their events.

use std::collections::VecDeque;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::event::{Event, bare};
use super::frames::Role;
use crate::import::gpu::{Join, Work, xla};
use crate::profile::build::spans::Span;
use crate::profile::{Builder, FrameSpec, Kind, Labels};

#[derive(Default)]
pub struct Row {
    name: String,
    spans: Vec<Span>,
    /// When each `B` event began, with its span, and when each `E` event came.
    edges: Vec<(i64, Option<usize>)>,
    /// By device and stream.
    work: Vec<([String; 2], Vec<Work>)>,
    /// Events without a category.
    pub unknown: Vec<Work>,
    /// The calls whose flows end here, by microsecond.
    pub arrivals: HashMap<i64, VecDeque<u32>>,
}

impl Row {
    pub fn add(&mut self, span: Span, is_open: bool) {
        self.edges.extend(is_open.then_some((span.start, Some(self.spans.len()))));
        self.spans.push(span);
    }

    pub fn close(&mut self, time: i64) {
        self.edges.push((time, None));
    }

    pub fn work(&mut self, device: &str, stream: &str) -> &mut Vec<Work> {
        if self.work.last().is_none_or(|(place, _)| *place != [device, stream]) {
            self.work.push(([device.into(), stream.into()], Vec::new()));
        }
        let last = self.work.len() - 1;
        &mut self.work[last].1
    }

    /// Gives each `B` event its end: an `E` event closes the innermost, whatever its name.
    fn pair(&mut self, builder: &mut Builder) {
        self.edges.sort_by_key(|&(time, _)| time);
        let mut open = Vec::new();
        for &(time, span) in &self.edges {
            match span {
                Some(span) => open.push(span),
                None if open.is_empty() => builder.skip("end events without a beginning", 1),
                None => self.spans[open.pop().unwrap_or(0)].end = time,
            }
        }
        if let Some(last) = self.spans.iter().map(|span| span.end).max().filter(|_| !open.is_empty()) {
            builder.warn("Some spans never end. They are taken to last until their thread's last event.");
            open.into_iter().for_each(|span| self.spans[span].end = last);
        }
    }
}

#[derive(Default)]
pub struct Rows {
    /// By `pid` and `tid` with a NUL between them.
    rows: IndexMap<String, Row, RandomState>,
    processes: HashMap<String, String>,
    key: String,
}

/// A name with its id, unless it holds that already.
fn named(name: &str, id: &str) -> String {
    if name.contains(id) { name.into() } else { format!("{name} {id}").trim().into() }
}

impl Rows {
    pub fn of(&mut self, event: &Event) -> (usize, &mut Row) {
        self.key.clear();
        self.key.extend([bare(event.pid), "\0", bare(event.tid)]);
        let index = self
            .rows
            .get_index_of(&self.key)
            .unwrap_or_else(|| self.rows.insert_full(self.key.clone(), Row::default()).0);
        (index, &mut self.rows[index])
    }

    pub fn name(&mut self, event: &Event) {
        let name = event.args.name.map(|name| name.text().into_owned()).unwrap_or_default();
        match bare(event.name) {
            "process_name" => drop(self.processes.insert(bare(event.pid).into(), name)),
            "thread_name" => self.of(event).1.name = name,
            _ => {}
        }
    }

    pub fn is_xla(&self) -> bool {
        self.processes.values().any(|name| name.contains("/host:CPU") || xla::device(name).is_some())
    }

    /// A row's process's name and id, and its own id.
    fn place(&self, index: usize) -> [&str; 3] {
        let (pid, tid) = self.rows.get_index(index).and_then(|(key, _)| key.split_once('\0')).unwrap_or_default();
        [self.processes.get(pid).map_or("", String::as_str), pid, tid]
    }

    pub fn labels(&self, index: usize, rank: &str, builder: &mut Builder) -> Labels {
        let [process, pid, tid] = self.place(index);
        builder.labels([
            ("process", named(process, pid)),
            ("thread", named(&self.rows[index].name, tid)),
            ("rank", rank.into()),
        ])
    }

    /// Hands every row to `join`, as the thread with its index or as a stream.
    pub fn finish(mut self, join: &mut Join, rank: &str, is_plain: bool, builder: &mut Builder) {
        for index in 0..self.rows.len() {
            let labels = self.labels(index, rank, builder);
            let [process, _, tid] = self.place(index).map(String::from);
            let mut row = std::mem::take(&mut self.rows[index]);
            let rocprof = process
                .strip_prefix("GPU")
                .filter(|number| number.parse::<u32>().is_ok())
                .or((process == "COPY").then_some("copy"));
            match (xla::device(&process), xla::stream(&row.name), rocprof.filter(|_| !is_plain)) {
                (Some(_), None, _) => {}
                (Some(device), Some(stream), _) => row.work.push((
                    [device.into(), stream.into()],
                    on_device(row.unknown.drain(..), &mut row.arrivals, builder),
                )),
                (None, _, Some(device)) => {
                    row.work.push(([device.into(), tid], on_device(row.unknown.drain(..), &mut row.arrivals, builder)))
                }
                (None, _, None) => {
                    // A recorder that writes each event when it ends writes a child before its parent.
                    if row.unknown.is_sorted_by_key(|event| event.end)
                        && !row.unknown.is_sorted_by_key(|event| event.start)
                    {
                        row.unknown.reverse();
                    }
                    let rank = Role::Plain as u32;
                    row.spans.extend(row.unknown.iter().map(|&Work { start, end, frame, call, .. }| Span {
                        rank,
                        ..Span::new(start, end, frame, call)
                    }));
                }
            }
            row.pair(builder);
            for ([device, stream], mut work) in row.work {
                let stream = join
                    .streams
                    .entry(builder.labels([("device", &*device), ("stream", &stream), ("rank", rank)]))
                    .or_default();
                if stream.is_empty() { *stream = work } else { stream.append(&mut work) }
            }
            join.threads.push((labels, row.spans));
        }
    }
}

fn on_device(
    events: impl Iterator<Item = Work>,
    arrivals: &mut HashMap<i64, VecDeque<u32>>,
    builder: &mut Builder,
) -> Vec<Work> {
    let work = events.map(|event| {
        let frame = builder.combine(event.frame, event.frame, |spec, _| FrameSpec::named(spec.symbol, Kind::Gpu));
        Work {
            frame,
            call: arrivals.get_mut(&(event.start / 1000)).and_then(VecDeque::pop_front).unwrap_or(event.call),
            ..event
        }
    });
    work.collect()
}
