//! What a graph of callers needs to climb a stack tree.

use crate::profile::StackId;
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::samples::Side;

/// The nearest node at or above another that the graph shows, or else the root.
///
/// In `main;f;f;malloc`, with `malloc` hidden and `collapse` set, the outer `f` is the anchor of the last three nodes.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub node: StackId,
    /// What that node shows as.
    pub frame: DisplayId,
}

const NONE_SHOWN: Anchor = Anchor { node: StackId::ROOT, frame: DisplayId::ALL_HIDDEN };

/// For each node of a side's tree, the anchor of its parent. A step up then reads one place in memory.
#[derive(Default)]
pub struct Anchors(Vec<Anchor>);

impl Anchors {
    pub fn new(frames: &DisplayFrames, side: &Side) -> Self {
        let mut anchors = Self(Vec::with_capacity(side.stacks().len()));
        for parent in &side.stacks().parent {
            anchors.0.push(anchors.at(frames, side, parent.index()));
        }
        anchors
    }

    #[inline]
    pub fn above(&self, node: StackId) -> Anchor {
        self.0[node.index()]
    }

    #[inline]
    pub fn at(&self, frames: &DisplayFrames, side: &Side, node: usize) -> Anchor {
        if node == StackId::ROOT.index() {
            return NONE_SHOWN;
        }
        let (frame, above) = (frames.display_at(side, node), self.0[node]);
        let repeats = above.frame == frame && frames.collapses(frame);
        let is_left_out = frame == DisplayId::HIDDEN || side.is_group(side.stacks().frame[node]) || repeats;
        if is_left_out { above } else { Anchor { node: StackId::at(node), frame } }
    }
}
