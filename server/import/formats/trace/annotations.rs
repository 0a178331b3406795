//! A trace's counters and asynchronous spans. They belong to a process, and to none of its threads.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::{FixedState, RandomState};
use indexmap::IndexMap;

use super::dialects;
use super::event::{Event, bare};
use super::threads::Threads;
use crate::import::read::json::RawJson;
use crate::profile::build::markers::MarkerPairs;
use crate::profile::tracks::events::{Counter, Marker, MarkerKind, Reading};
use crate::profile::{Builder, Unit};

/// The event as a marker from `start` to `end`.
pub fn marker(event: &Event, start: i64, end: i64, builder: &mut Builder) -> Marker {
    let name = builder.text(&event.name.map(RawJson::text).unwrap_or_default());
    Marker { start, end: end.max(start), name, arguments: dialects::arguments(event, builder) }
}

#[derive(Default)]
struct Process {
    spans: MarkerPairs,
    counters: IndexMap<String, (Unit, Vec<Reading>), RandomState>,
}

#[derive(Default)]
pub struct Processes {
    by_pid: IndexMap<String, Process, RandomState>,
    /// A span with a global id may begin in one process and end in another. Both events go to the process of whichever
    /// comes first in the file. This holds the index of that process, by the span's key.
    homes: HashMap<u64, usize>,
}

impl Processes {
    fn index_of(&mut self, event: &Event) -> usize {
        let known = self.by_pid.get_index_of(bare(event.pid));
        known.unwrap_or_else(|| self.by_pid.insert_full(bare(event.pid).into(), Process::default()).0)
    }

    fn of(&mut self, event: &Event) -> &mut Process {
        let index = self.index_of(event);
        &mut self.by_pid[index]
    }

    pub fn add_reading(&mut self, event: &Event, name: String, unit: Unit, reading: Reading) {
        let (_, readings) = self.of(event).counters.entry(name).or_insert((unit, Vec::new()));
        readings.push(reading);
    }

    /// Each argument is a counter of its own.
    pub fn add_counter(&mut self, event: &Event, time: i64, builder: &mut Builder) {
        let event_name = event.name.map(RawJson::text).unwrap_or_default();
        builder.skip("counter events without a value", event.args.0.is_empty().into());
        for &(key, value) in &event.args.0 {
            let Some(value) = value.parse::<f64>() else {
                builder.skip("counter values that are no numbers", 1);
                continue;
            };
            let key = key.text();
            let says_more = key != "value" && key != event_name;
            let words = [&*event_name, bare(event.id), if says_more { &key } else { "" }];
            let name = words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
            self.add_reading(event, name, Unit::Count, Reading { time, value });
        }
    }

    pub fn add_span(&mut self, event: &Event, span: Marker) {
        self.of(event).spans.add_whole(span);
    }

    /// A begin and an end belong together if they have the same category, scope, id and name.
    pub fn add_edge(&mut self, event: &Event, edge: Marker, is_begin: bool) {
        let id = bare(event.id.or(event.id2));
        let key = FixedState::default().hash_one((bare(event.category), bare(event.scope), id, edge.name));
        let mut index = self.index_of(event);
        if id.contains("global") {
            index = *self.homes.entry(key).or_insert(index);
        }
        self.by_pid[index].spans.add_edge(key, edge, is_begin);
    }

    pub fn finish(self, threads: &Threads, builder: &mut Builder) {
        for (pid, process) in self.by_pid {
            let labels = threads.process_labels(&pid, builder);
            let spans = process.spans.finish(builder);
            builder.add_markers(&labels, MarkerKind::Asynchronous, spans);
            for (name, (unit, readings)) in process.counters {
                let counter = Counter { labels: labels.clone(), name: builder.text(&name), unit, readings };
                builder.annotations.counters.push(counter);
            }
        }
    }
}
