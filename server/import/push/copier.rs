//! Copies the samples of one pushed profile into a roll-up.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::pushed::{MAX_TAG_CHARACTERS, Pushed};
use crate::import::formats::rollup::dictionary::{DictionaryBuilder, Unnamed};
use crate::import::formats::rollup::messages::Metric;
use crate::import::formats::rollup::sums::{PartKey, RollUp, Row};
use crate::profile::{Builder, FrameId, FrameSpec, Kind, Series, StackId};

/// The numbers that a push's tags have in a roll-up's dictionary.
#[derive(Clone, Copy)]
pub struct TagNumbers {
    pub tags: u32,
    pub of_gauges: u32,
}

/// Where the samples of a series that have certain labels go.
#[derive(Clone, Copy)]
pub struct Destination {
    pub tags: TagNumbers,
    pub labels: u32,
}

/// Copies each frame and stack once.
pub struct Copier<'a> {
    profile: &'a Builder,
    pushed: &'a Pushed,
    time: Range<i64>,
    frames: HashMap<FrameId, FrameId>,
    stacks: Vec<Option<StackId>>,
    /// The metric and tags of each part that has been given the profile's time.
    timed_parts: HashSet<(u32, u32)>,
}

impl<'a> Copier<'a> {
    pub fn new(profile: &'a Builder, pushed: &'a Pushed, time: Range<i64>) -> Self {
        let mut stacks = vec![None; profile.tree.len()];
        stacks[StackId::ROOT.index()] = Some(StackId::ROOT);
        Self { profile, pushed, time, frames: HashMap::default(), stacks, timed_parts: HashSet::default() }
    }

    pub fn copy_samples(&mut self, series: &Series, rows: &[usize], to: Destination, roll_up: &mut RollUp) {
        let dictionary = &mut roll_up.dictionary;
        let entry_of = |&row: &usize| {
            let stack = self.stack(series.stacks()[row], dictionary);
            dictionary.entry(stack, to.labels)
        };
        let entries: Vec<u32> = rows.iter().map(entry_of).collect();
        for (metric, column) in &series.columns {
            let (sums, factor) = self.part_of(roll_up, metric.index(), to.tags);
            let value_of = |row: usize| series.weight(column, row, None) * factor;
            sums.extend(rows.iter().zip(&entries).map(|(&row, &entry)| Row { entry, value: value_of(row) }));
        }
    }

    /// The rows for one of the profile's metrics, and what its values are multiplied by.
    pub fn part_of<'r>(&mut self, roll_up: &'r mut RollUp, metric: usize, tags: TagNumbers) -> (&'r mut Vec<Row>, f64) {
        let (recorded, seconds) = (&self.profile.metrics[metric], self.time.end - self.time.start);
        let is_gauge = self.pushed.is_gauge(&recorded.name);
        let tags = if is_gauge { tags.of_gauges } else { tags.tags };
        let name = match self.pushed.kind_of_waiting {
            Some(kind) => format!("{kind}_{}", recorded.name),
            None => recorded.name.chars().filter(|c| !c.is_control()).take(MAX_TAG_CHARACTERS).collect(),
        };
        let metric = roll_up.dictionary.metric(Metric { name, unit: recorded.unit.name().into(), is_gauge });
        let sums = roll_up.parts.entry(PartKey { metric, tags, start: self.time.start }).or_default();
        if !self.pushed.is_subtracted && self.timed_parts.insert((metric, tags)) {
            sums.covered.push(self.time.clone());
            sums.pushed_seconds += seconds;
        }
        let factor = match (is_gauge, self.pushed.is_subtracted) {
            (true, false) => seconds as f64,
            (true, true) => 0.0,
            (false, false) => 1.0,
            (false, true) => -1.0,
        };
        (&mut sums.rows, factor)
    }

    fn stack(&mut self, mut stack: StackId, dictionary: &mut DictionaryBuilder) -> StackId {
        let mut uncopied = Vec::new();
        let mut copy = loop {
            match self.stacks[stack.index()] {
                Some(copy) => break copy,
                None => uncopied.push(stack),
            }
            stack = self.profile.tree.node(stack).0;
        };
        for stack in uncopied.into_iter().rev() {
            let frame = self.frame(self.profile.tree.node(stack).1, dictionary);
            copy = dictionary.tree.child(copy, frame);
            self.stacks[stack.index()] = Some(copy);
        }
        copy
    }

    fn frame(&mut self, frame: FrameId, dictionary: &mut DictionaryBuilder) -> FrameId {
        *self.frames.entry(frame).or_insert_with(|| {
            let spec = self.profile.describe(frame);
            let (mapping, build_id) = self.profile.describe_mapping(spec.mapping);
            let offset = if spec.symbol.is_empty() { mapping.offset_of(spec.address) } else { None };
            let unnamed = offset.map(|offset| Unnamed { build_id, offset, offsets: mapping.offsets });
            dictionary.frame(if self.pushed.has_node_names { without_node_packing(spec) } else { spec }, unnamed)
        })
    }
}

/// Splits `./app.js:work:12` and `./app.js:(anonymous:L#3:C#9):3`.
fn without_node_packing(spec: FrameSpec) -> FrameSpec {
    let packed = spec.symbol.rsplit_once(':').filter(|(_, line)| line.parse::<u32>().is_ok());
    let unpacked = packed.and_then(|(rest, _)| match rest.split_once(":(anonymous") {
        Some((file, _)) => Some((file, "(anonymous)")),
        None => rest.rsplit_once(':'),
    });
    let (file, symbol) = unpacked.unwrap_or(("", spec.symbol));
    let symbol = if symbol == "Garbage Collection" { "(garbage collector)" } else { symbol };
    FrameSpec { symbol, file: if spec.file.is_empty() { file } else { spec.file }, kind: Kind::Js, ..spec }
}
