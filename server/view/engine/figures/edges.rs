//! The weight of the calls from one display frame to another.

use foldhash::HashMap;

use crate::budget::Overrun;
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::tables::sides::BySide;

/// The caller of a stack's outermost frame is the root.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Edge {
    pub caller: DisplayId,
    pub callee: DisplayId,
}

/// A stack counts once for an edge, however often it recurses through it. Frames that `is_kept` rejects are passed over.
pub fn edge_weights(
    frames: &DisplayFrames,
    is_kept: impl Fn(DisplayId) -> bool,
    is_wanted: impl Fn(Edge) -> bool,
) -> Result<HashMap<Edge, BySide>, Overrun> {
    let mut weights: HashMap<Edge, BySide> = HashMap::default();
    for side in frames.samples.sides() {
        let (stacks, mut counted_until) = (side.stacks(), HashMap::<Edge, usize>::default());
        frames.samples.budget.spend(2 * stacks.len())?;
        let mut nearest = vec![DisplayId::ROOT; stacks.len()];
        for node in (1..stacks.len()).filter(|&node| side.weights.magnitude()[node] != 0.0) {
            let edge = Edge { caller: nearest[stacks.parent[node].index()], callee: frames.display_at(side, node) };
            let is_shown = edge.callee != DisplayId::HIDDEN && is_kept(edge.callee);
            nearest[node] = if is_shown { edge.callee } else { edge.caller };
            if is_shown
                && is_wanted(edge)
                && let until = counted_until.entry(edge).or_default()
                && node >= *until
            {
                *until = stacks.end[node].index();
                weights.entry(edge).or_default()[side.id()] += side.weights.total[node] * side.scale;
            }
        }
        frames.samples.budget.hold(weights.len() * size_of::<(Edge, BySide)>())?;
    }
    Ok(weights)
}
