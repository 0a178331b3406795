//! Which source file a view shows, and what each of its lines weighs.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::budget::Overrun;
use crate::profile::code::places::Place;
use crate::profile::{FrameId, Key, Origin};
use crate::view::engine::display::{DisplayFrames, DisplayId, Original};
use crate::view::engine::samples::Side;
use crate::view::engine::tables::identity::PlaceId;
use crate::view::engine::tables::sides::{BySide, SideId};

/// A function's hottest line is the one with the most self weight, if at least this share of its total is its own.
/// Otherwise it is the line with the greatest total, which is a call.
const LEAST_SELF_SHARE: f64 = 0.25;

/// The function whose file is shown.
pub struct ShownFunction {
    pub id: DisplayId,
    /// The frame of the line that led to it.
    pub original: Original,
    /// Whether it is the selected frame itself. If not, it calls the selected frame, or nothing is selected.
    pub is_selected: bool,
}

#[derive(Clone, Copy, Default)]
pub struct LineWeight {
    pub self_weight: f64,
    /// Recursion counts once.
    pub total: f64,
    /// The part of the two weights that is the shown function's.
    pub self_of_shown: f64,
    pub total_of_shown: f64,
    pub is_of_shown: bool,
    /// The function that has the line. If several do, this is the shown one, or else the first.
    pub function: Option<Key>,
}

/// One side's part of the file.
#[derive(Default)]
pub struct FileWeights {
    /// The file's path as this side has it. The parts of a merge may have several.
    pub paths: Vec<String>,
    /// Line 0 holds the code that has this file but no line.
    pub lines: BTreeMap<u32, LineWeight>,
}

/// The function to show for the selected frame. A frame without lines, such as a kernel, leads to the line that calls it
/// most. Without a selection, each stack counts for its innermost frame that has a line. The function with the heaviest
/// line is then shown, or in a comparison the one whose weight changed most. Both rules prefer the user's own code.
pub fn shown_function(frames: &DisplayFrames, selected: Option<DisplayId>) -> Result<Option<ShownFunction>, Overrun> {
    let has_line = |original: Original| frames.profile_of(original).has_line(original.frame);
    let selection_has_lines = selected.is_some_and(|id| frames.originals(id).any(has_line));
    let mut candidates: BTreeMap<DisplayId, Candidate> = BTreeMap::new();
    for side in frames.samples.sides() {
        frames.samples.budget.spend(2 * side.stacks().len())?;
        for (frame, weight) in weight_by_calling_line(frames, side, selected, selection_has_lines) {
            let candidate = candidates.entry(frames.display_of(side, frame)).or_default();
            candidate.weight[side.id()] += weight * side.scale;
            let line = side.profile().frames[frame.index()].line;
            candidate.lines[side.id()].entry(line).or_insert(CallingLine { frame, weight: 0.0 }).weight += weight;
        }
    }
    let rank = |candidate: &Candidate| match selected {
        None if frames.samples.base.is_none() => {
            (candidate.lines.main.values().map(|line| line.weight).fold(0.0, f64::max), candidate.weight.main)
        }
        None => (candidate.weight.change().abs(), candidate.weight.main),
        Some(_) => (candidate.weight.main, candidate.weight.base),
    };
    let best = candidates.into_iter().max_by(|(_, a), (_, b)| rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal));
    Ok(best.and_then(|(id, candidate)| {
        let original = [SideId::Main, SideId::Base].into_iter().find_map(|side| {
            let heaviest = candidate.lines[side].values().rev().max_by(|a, b| a.weight.total_cmp(&b.weight))?;
            Some(Original { side, frame: heaviest.frame })
        })?;
        Some(ShownFunction { id, original, is_selected: selection_has_lines })
    }))
}

/// A function that could be shown.
#[derive(Default)]
struct Candidate {
    weight: BySide,
    lines: BySide<BTreeMap<u32, CallingLine>>,
}

struct CallingLine {
    /// One of the line's frames.
    frame: FrameId,
    weight: f64,
}

/// The nearest frames with a line at or above a node.
#[derive(Clone, Copy, Default)]
struct NearestLine {
    in_own_code: Option<FrameId>,
    in_any_code: Option<FrameId>,
}

/// How much weight speaks for showing each frame's line.
fn weight_by_calling_line(
    frames: &DisplayFrames,
    side: &Side,
    selected: Option<DisplayId>,
    selection_has_lines: bool,
) -> BTreeMap<FrameId, f64> {
    let (stacks, profile, magnitude) = (side.stacks(), side.profile(), side.weights.magnitude());
    let mut nearest = vec![NearestLine::default(); stacks.len()];
    let mut weights = BTreeMap::new();
    for node in (1..stacks.len()).filter(|&node| magnitude[node] != 0.0) {
        let (frame, id) = (stacks.frame[node], frames.display_at(side, node));
        let has_line = id != DisplayId::HIDDEN && !side.is_group(frame) && profile.has_line(frame);
        nearest[node] = nearest[stacks.parent[node].index()];
        if has_line {
            nearest[node].in_any_code = Some(frame);
            if profile.origin_of(profile.function(frame), &frames.samples.params.own) == Origin::Own {
                nearest[node].in_own_code = Some(frame);
            }
        }
        let nearest = nearest[node].in_own_code.or(nearest[node].in_any_code);
        let (line, weight) = match selected {
            None => (nearest, side.weights.self_weight[node].abs()),
            Some(selected) if selected != id => continue,
            Some(_) if selection_has_lines => (has_line.then_some(frame), magnitude[node]),
            Some(_) => (nearest, magnitude[node]),
        };
        if let Some(line) = line
            && weight != 0.0
        {
            *weights.entry(line).or_default() += weight;
        }
    }
    weights
}

pub fn file_weights(frames: &DisplayFrames, shown: &ShownFunction) -> Result<BySide<FileWeights>, Overrun> {
    let file = file_id(frames.samples.side(shown.original.side), shown.original.frame);
    let mut weights = BySide::<FileWeights>::default();
    for side in frames.samples.sides() {
        frames.samples.budget.spend(2 * side.stacks().len())?;
        weights[side.id()] = weigh_side(frames, side, file, shown.id);
    }
    Ok(weights)
}

fn file_id(side: &Side, frame: FrameId) -> PlaceId {
    side.viewed.alignment.place_id(side.id(), Place::File, side.profile().function(frame).aligned_file)
}

/// The end of the last subtree that was added to a line's total. A node before that end is a recursive call, and is not
/// added again.
#[derive(Default)]
struct CountedUpTo {
    total: usize,
    total_of_shown: usize,
}

fn weigh_side(frames: &DisplayFrames, side: &Side, file: PlaceId, shown: DisplayId) -> FileWeights {
    let (stacks, profile, weights) = (side.stacks(), side.profile(), &side.weights);
    let is_in_file: Vec<bool> =
        (0..profile.frames.len()).map(|frame| file_id(side, FrameId::at(frame)) == file).collect();
    let (mut result, mut counted) = (FileWeights::default(), HashMap::<u32, CountedUpTo>::default());
    let mut files = BTreeSet::new();
    // For each node, the nearest shown frame at or above it, if that is in the file. It gets the node's self weight.
    let mut owners: Vec<Option<FrameId>> = vec![None; stacks.len()];
    for node in (1..stacks.len()).filter(|&node| weights.magnitude()[node] != 0.0) {
        let (frame, id) = (stacks.frame[node], frames.display_at(side, node));
        let is_code = id != DisplayId::HIDDEN && !side.is_group(frame);
        owners[node] =
            if is_code { is_in_file[frame.index()].then_some(frame) } else { owners[stacks.parent[node].index()] };
        let Some(owner) = owners[node] else { continue };
        let (number, is_of_shown) = (profile.frames[owner.index()].line, frames.display_of(side, owner) == shown);
        let line = result.lines.entry(number).or_default();
        let (self_weight, total) = (weights.self_weight[node] * side.scale, weights.total[node] * side.scale);
        line.self_weight += self_weight;
        line.self_of_shown += if is_of_shown { self_weight } else { 0.0 };
        if !is_code {
            continue;
        }
        let (counted, end) = (counted.entry(number).or_default(), stacks.end[node].index());
        if node >= counted.total {
            line.total += total;
            counted.total = end;
        }
        if is_of_shown && node >= counted.total_of_shown {
            line.total_of_shown += total;
            counted.total_of_shown = end;
        }
        if line.function.is_none() || is_of_shown && !line.is_of_shown {
            line.function = Some(Key { function: profile.function(frame).key, position: 0 });
        }
        line.is_of_shown |= is_of_shown;
        files.insert(profile.function(frame).file);
    }
    result.paths = files.into_iter().map(|file| profile.text(file).into()).collect();
    result
}

impl FileWeights {
    /// The hottest line of the shown function.
    pub fn hottest_line(&self) -> Option<u32> {
        let lines = || self.lines.iter().filter(|&(&number, line)| number != 0 && line.is_of_shown);
        let self_weight: f64 = lines().map(|(_, line)| line.self_of_shown.abs()).sum();
        let greatest_total = lines().map(|(_, line)| line.total_of_shown.abs()).fold(0.0, f64::max);
        let is_by_self = self_weight >= LEAST_SELF_SHARE * greatest_total;
        let heat = |line: &LineWeight| if is_by_self { line.self_of_shown.abs() } else { line.total_of_shown.abs() };
        lines().rev().max_by(|(_, a), (_, b)| heat(a).total_cmp(&heat(b))).map(|(&number, _)| number)
    }
}
