//! The self and total weight of each display frame, over all of its calls.

use std::sync::Arc;

use foldhash::HashMap;

use crate::budget::Overrun;
use crate::profile::Key;
use crate::view::engine::display::{DisplayFrames, DisplayId, Original, table_key};
use crate::view::engine::loaded::SumsKey;
use crate::view::engine::samples::Side;
use crate::view::engine::tables::caches::cached;
pub use crate::view::engine::tables::frame_sum::FrameSum;
use crate::view::engine::tables::sides::BySide;

/// The sums, indexed by display frame. They are cached, since sorting, searching and scrolling a table all need the
/// same sums again.
pub fn frame_sums(frames: &DisplayFrames) -> Result<Arc<Vec<FrameSum>>, Overrun> {
    let request = frames.samples.request;
    let key = SumsKey {
        table: table_key(request, frames.shape),
        base_scale_bits: frames.samples.base_scale().to_bits(),
        sides: frames.samples.sides().map(|side| side.fingerprint.clone()).collect(),
    };
    cached(&request.main.sums, key, || sum_frames(frames))
}

fn sum_frames(frames: &DisplayFrames) -> Result<Vec<FrameSum>, Overrun> {
    let mut sums = vec![FrameSum::default(); frames.count()];
    for side in frames.samples.sides() {
        frames.samples.budget.spend(side.stacks().len())?;
        add_side(&mut sums, frames, side);
    }
    let scale = frames.samples.base_scale();
    for sum in &mut sums {
        sum.self_weight = sum.self_weight.with_base_scaled(scale);
        sum.total = sum.total.with_base_scaled(scale);
    }
    Ok(sums)
}

/// What one side has added to a display frame so far. It is kept small and together, since a pass over the tree mostly
/// waits for these.
#[derive(Clone, Copy, Default)]
struct RunningSum {
    self_weight: f64,
    total: f64,
    /// The end of the subtree of the frame's latest outermost call. A node before that end is inside the call, so it is
    /// recursive and must not add to the total again.
    call_end: u32,
    is_present: bool,
}

fn add_side(sums: &mut [FrameSum], frames: &DisplayFrames, side: &Side) {
    let (id, running) = (side.id(), sum_side(frames, side));
    for (sum, RunningSum { self_weight, total, is_present, .. }) in sums.iter_mut().zip(running) {
        (sum.self_weight[id], sum.total[id]) = (self_weight, total);
        sum.is_present |= is_present;
    }
    let all_hidden = &mut sums[DisplayId::ALL_HIDDEN.index()];
    all_hidden.total[id] = all_hidden.self_weight[id];
    sums[DisplayId::ROOT.index()].total[id] = side.weights.total[0];
}

fn sum_side(frames: &DisplayFrames, side: &Side) -> Vec<RunningSum> {
    let (stacks, weights, magnitude) = (side.stacks(), &side.weights, side.weights.magnitude());
    let mut sums = vec![RunningSum::default(); frames.count()];
    // For each node, the nearest shown frame at or above it, which gets the node's self weight.
    let mut owners = vec![DisplayId::ALL_HIDDEN; stacks.len()];
    let mut node = 1;
    while node < stacks.len() {
        let end = stacks.end[node].0;
        if magnitude[node] == 0.0 {
            node = end as usize;
            continue;
        }
        let frame = frames.display_at(side, node);
        if frame != DisplayId::HIDDEN
            && let sum = &mut sums[frame.index()]
            && node as u32 >= sum.call_end
        {
            (sum.call_end, sum.is_present) = (end, true);
            sum.total += weights.total[node];
        }
        let is_code = frame != DisplayId::HIDDEN && !side.is_group(stacks.frame[node]);
        owners[node] = if is_code { frame } else { owners[stacks.parent[node].index()] };
        if weights.self_weight[node] != 0.0 {
            let owner = &mut sums[owners[node].index()];
            owner.self_weight += weights.self_weight[node];
            owner.is_present = true;
        }
        node += 1;
    }
    sums
}

/// For each of `ids` that merges several functions, the key of the function that is heaviest in this view. A frame that
/// itself has that key is left out.
pub fn heaviest_parts(frames: &DisplayFrames, ids: &[DisplayId]) -> Result<HashMap<DisplayId, Key>, Overrun> {
    let merged: Vec<DisplayId> = ids.iter().copied().filter(|&id| frames.merges_functions(id)).collect();
    if merged.is_empty() {
        return Ok(HashMap::default());
    }
    let mut magnitudes: BySide<Vec<f64>> = BySide::default();
    for side in frames.samples.sides() {
        frames.samples.budget.spend(side.stacks().len())?;
        let by_frame = &mut magnitudes[side.id()];
        by_frame.resize(side.profile().frames.len() + side.weights.groups.len(), 0.0);
        for (frame, magnitude) in side.stacks().frame.iter().zip(side.weights.magnitude()).skip(1) {
            by_frame[frame.index()] += magnitude;
        }
    }
    let weighed = |original: Original| (original, magnitudes[original.side][original.frame.index()]);
    let part_of = |id| Some((id, frames.heaviest_part(id, frames.originals(id).map(weighed))?));
    Ok(merged.into_iter().filter_map(part_of).collect())
}
