//! pprof's protobuf. Its samples come from the profile's own stacks and not from the graph, so that each frame keeps
//! its line, which `pprof -list` needs.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use prost::Message;
use prost::encoding::{message, string, uint64};

use super::stacks::{ExportError, ExportedView, exported_name};
use crate::budget::Overrun;
use crate::import::formats::pprof::messages::{Function, Line, Location, Mapping, Sample, ValueType, field};
use crate::profile::{StackId, Unit};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::samples::Side;
use crate::view::engine::tables::sides::SideId;

/// A frame at one of its lines. The line is 0 if the file gives none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FrameLine {
    frame: DisplayId,
    line: u32,
}

struct Writer<W> {
    out: W,
    buffer: Vec<u8>,
    strings: IndexSet<String, RandomState>,
    locations: IndexSet<FrameLine, RandomState>,
}

pub fn write(exported: &mut ExportedView, out: &mut dyn Write) -> Result<(), ExportError> {
    let (frames, samples) = (exported.frames, &exported.frames.samples);
    let mut writer = Writer {
        out: BufWriter::new(GzEncoder::new(out, Compression::fast())),
        buffer: Vec::new(),
        strings: IndexSet::from_iter([String::new()]),
        locations: IndexSet::default(),
    };
    let metric = samples.main.metric();
    let has_fractions =
        |side: &Side| side.weights.self_weight.iter().any(|weight| (weight * side.scale).fract() != 0.0);
    let is_small = |side: &Side| side.weights.magnitude()[0] * side.scale < 1e12;
    let counts_millionths =
        metric.unit == Unit::Count && samples.sides().any(has_fractions) && samples.sides().all(is_small);
    for side in samples.sides() {
        let prefix = if side.id() == SideId::Base { "base_" } else { "" };
        let value_type = ValueType {
            name: writer.string_id(&format!("{prefix}{}", metric.name)),
            unit: writer.string_id(if counts_millionths { "millionths" } else { metric.unit.name() }),
        };
        writer.write_field(field::SAMPLE_TYPE, &value_type)?;
    }
    let pruning = Pruning::new(exported)?;
    for side in samples.sides() {
        writer.write_samples(frames, side, &pruning, if counts_millionths { 1e6 } else { 1.0 })?;
    }
    writer.write_locations(frames)?;
    let mut rest = Vec::new();
    uint64::encode(field::DEFAULT_SAMPLE_TYPE as u32, &writer.string_id(&metric.name), &mut rest);
    writer.strings.iter().for_each(|text| string::encode(field::STRING as u32, text, &mut rest));
    writer.out.write_all(&rest)?;
    writer.out.into_inner().map_err(io::Error::from)?.finish()?;
    Ok(())
}

impl<W: Write> Writer<W> {
    /// The text's index in the file's string table, to which the text is added if it is new.
    fn string_id(&mut self, text: &str) -> u64 {
        if let Some(index) = self.strings.get_index_of(text) {
            return index as u64;
        }
        let (index, _) = self.strings.insert_full(text.into());
        index as u64
    }

    /// pprof's ids start at 1.
    fn location_id(&mut self, location: FrameLine) -> u64 {
        let (index, _) = self.locations.insert_full(location);
        index as u64 + 1
    }

    fn write_field(&mut self, number: u64, value: &impl Message) -> io::Result<()> {
        self.buffer.clear();
        message::encode(number as u32, value, &mut self.buffer);
        self.out.write_all(&self.buffer)
    }

    fn write_samples(
        &mut self,
        frames: &DisplayFrames,
        side: &Side,
        pruning: &Pruning,
        factor: f64,
    ) -> Result<(), ExportError> {
        let mut stack = Vec::new();
        // pprof's values are whole. Carrying each rounding error to the next value keeps the total right.
        let mut rounding_error = 0.0;
        for (node, weight) in weights_by_shown_leaf(frames, side).into_iter().enumerate() {
            if weight == 0.0 {
                continue;
            }
            read_stack(frames, side, StackId::at(node), &mut stack)?;
            let Some(kept) = pruning.prune(&stack) else { continue };
            let exact = weight * side.scale * factor + rounding_error;
            rounding_error = exact - exact.round();
            let values =
                frames.samples.sides().map(|other| if other.id() == side.id() { exact.round() as i64 } else { 0 });
            let locations = kept.iter().rev().map(|&location| self.location_id(location));
            let sample = Sample { locations: locations.collect(), values: values.collect(), labels: Vec::new() };
            self.write_field(field::SAMPLE, &sample)?;
        }
        Ok(())
    }

    fn write_locations(&mut self, frames: &DisplayFrames) -> Result<(), ExportError> {
        let mut mappings: HashMap<&str, u64> = HashMap::default();
        let mut functions: IndexSet<DisplayId, RandomState> = IndexSet::default();
        for (id, FrameLine { frame, line }) in (1..).zip(std::mem::take(&mut self.locations)) {
            let place = frames
                .function(frame)
                .map(|(profile, function)| (profile.text(function.path), profile.text(function.file)));
            let (path, file) = place.unwrap_or_default();
            frames.samples.budget.spend(path.len() + file.len())?;
            if !path.is_empty() && !mappings.contains_key(path) {
                let (id, filename) = (mappings.len() as u64 + 1, self.string_id(path));
                let mapping = Mapping { id, filename, has_functions: true, ..Mapping::default() };
                mappings.insert(path, mapping.id);
                self.write_field(field::MAPPING, &mapping)?;
            }
            let (index, is_new) = functions.insert_full(frame);
            let function = index as u64 + 1;
            if is_new {
                let name = frames.samples.budget.copy(&exported_name(frames, frame)?)?;
                // pprof shortens `name` once more if `system_name` is the same text, so `system_name` stays empty.
                let message = Function {
                    id: function,
                    name: self.string_id(&name),
                    system_name: 0,
                    filename: self.string_id(file),
                };
                self.write_field(field::FUNCTION, &message)?;
            }
            let mapping = mappings.get(path).copied().unwrap_or(0);
            let lines = vec![Line { function, line: line.into() }];
            self.write_field(field::LOCATION, &Location { id, mapping, address: 0, lines })?;
        }
        Ok(())
    }
}

/// Each node's self weight, with that of hidden frames given to the nearest shown frame above them.
fn weights_by_shown_leaf(frames: &DisplayFrames, side: &Side) -> Vec<f64> {
    let mut weights = side.weights.self_weight.clone();
    for node in (1..weights.len()).rev().filter(|&node| frames.display_at(side, node) == DisplayId::HIDDEN) {
        let weight = std::mem::take(&mut weights[node]);
        weights[side.stacks().parent[node].index()] += weight;
    }
    weights
}

/// Fills `stack` with the shown frames of the stack that ends at `leaf`, in the order in which the graph has them below
/// its root: the frames of groups first, and then the calls, which are reversed if the view is inverted.
fn read_stack(frames: &DisplayFrames, side: &Side, leaf: StackId, stack: &mut Vec<FrameLine>) -> Result<(), Overrun> {
    let mut groups = Vec::new();
    stack.clear();
    for node in side.stacks().ancestry(leaf) {
        frames.samples.budget.spend(4)?;
        let original = side.stacks().frame[node.index()];
        let frame = frames.display_of(side, original);
        let repeats = stack.last().is_some_and(|callee| callee.frame == frame) && frames.collapses(frame);
        if side.is_group(original) {
            groups.push(FrameLine { frame, line: 0 });
        } else if frame != DisplayId::HIDDEN && !repeats {
            stack.push(FrameLine { frame, line: side.profile().frames[original.index()].line });
        }
    }
    if stack.is_empty() {
        stack.push(FrameLine { frame: DisplayId::ALL_HIDDEN, line: 0 });
    }
    if !frames.samples.params.invert {
        stack.reverse();
    }
    stack.splice(..0, groups.into_iter().rev());
    Ok(())
}

/// Cuts the profile's stacks down to what the zoom and `min_width` leave of the graph.
struct Pruning {
    /// The path from below the root to the zoomed frame.
    focus: Vec<DisplayId>,
    /// A number for each node that is wide enough, where the root's is 0. `None` if the view has no `min_width` or `window`.
    wide_nodes: Option<HashMap<Edge, usize>>,
    /// By that number: whether the stacks that end at the node are in the view's `window`.
    is_in_sight: Vec<bool>,
}

/// The way from a node of the graph to one of its children.
#[derive(PartialEq, Eq, Hash)]
struct Edge {
    parent: usize,
    frame: DisplayId,
}

impl Pruning {
    fn new(exported: &mut ExportedView) -> Result<Self, Overrun> {
        let (start, min_width, budget) = (&exported.start, exported.min_width(), exported.frames.samples.budget);
        let focus = start.path.iter().chain([&start.top.node]).skip(1).map(|node| node.frame).collect();
        let mut is_in_sight = Vec::new();
        if min_width == 0.0 && exported.grower.window.is_none() {
            return Ok(Self { focus, wide_nodes: None, is_in_sight });
        }
        let (mut wide_nodes, mut ancestors) = (HashMap::default(), vec![0]);
        let _ = exported.grower.walk(start, min_width, |node| {
            is_in_sight.push(node.is_self_in_sight);
            if node.depth > 0 {
                ancestors.truncate(node.depth as usize);
                let number = wide_nodes.len() + 1;
                wide_nodes.insert(Edge { parent: ancestors[ancestors.len() - 1], frame: node.frame }, number);
                ancestors.push(number);
            }
            budget.hold(4 * size_of::<usize>()).map(ControlFlow::Continue)
        })?;
        Ok(Self { focus, wide_nodes: Some(wide_nodes), is_in_sight })
    }

    /// A stack without its narrow end, or `None` if it does not go through the zoomed frame.
    fn prune<'a>(&self, stack: &'a [FrameLine]) -> Option<&'a [FrameLine]> {
        const NARROW: &[FrameLine] = &[FrameLine { frame: DisplayId::ROOT, line: 0 }];
        if !stack.iter().map(|step| step.frame).take(self.focus.len()).eq(self.focus.iter().copied()) {
            return None;
        }
        let Some(wide_nodes) = &self.wide_nodes else { return Some(stack) };
        let mut parent = 0;
        let mut wide_frames = 0;
        for step in stack {
            let Some(&child) = wide_nodes.get(&Edge { parent, frame: step.frame }) else { break };
            parent = child;
            wide_frames += 1;
        }
        self.is_in_sight[parent].then(|| if wide_frames == 0 { NARROW } else { &stack[..wide_frames] })
    }
}
