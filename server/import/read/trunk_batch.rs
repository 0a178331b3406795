//! Puts the stacks of a text format into the tree, and finds the nodes of the trunks that are new in them.

use super::text_hash::TextHash;
use super::trunks::{Layout, Trunk};
use crate::profile::build::batch::StackBatch;
use crate::profile::{FrameId, StackId, StackTree};

/// A new trunk in the stack that is being read.
struct Mark {
    trunk: TextHash,
    /// How many frames had been read when its cut came.
    frames_before: usize,
}

/// A new trunk whose stack is in the batch.
struct WaitingTrunk {
    hash: TextHash,
    /// The stack's index in the batch.
    stack: usize,
    /// How many frames of that stack are not in the trunk.
    inner_frames: usize,
}

pub struct TrunkBatch<Sample> {
    layout: Layout,
    /// The node below which the frames go that are being read.
    base: StackId,
    marks: Vec<Mark>,
    batch: StackBatch<Sample>,
    waiting: Vec<WaitingTrunk>,
    learned: Vec<Trunk>,
}

impl<Sample> TrunkBatch<Sample> {
    pub fn new(layout: Layout) -> Self {
        let (marks, batch, waiting, learned) = Default::default();
        Self { layout, base: StackId::ROOT, marks, batch, waiting, learned }
    }

    /// The stack that is being read has this trunk. Returns the trunk's innermost frame, which the importer keeps with
    /// the frames that it reads itself.
    pub fn use_trunk(&mut self, trunk: StackId, tree: &StackTree) -> FrameId {
        let (parent, frame) = tree.node(trunk);
        self.base = parent;
        frame
    }

    pub fn mark(&mut self, trunk: TextHash, frames_before: usize) {
        self.marks.push(Mark { trunk, frames_before });
    }

    /// Drops a mark that no frame has followed yet.
    pub fn drop_mark_at(&mut self, frames_before: usize) {
        self.marks.pop_if(|mark| mark.frames_before == frames_before);
    }

    pub fn drop_marks(&mut self) {
        self.marks.clear();
    }

    /// Gives up the stack that is being read. Returns the node that its frames were to go below.
    pub fn abandon(&mut self) -> StackId {
        self.drop_marks();
        std::mem::take(&mut self.base)
    }

    /// Ends the stack that is being read. `frames` are outermost first.
    pub fn push(&mut self, sample: Sample, frames: impl Iterator<Item = FrameId>) {
        let stack = self.batch.len();
        let frame_count = self.batch.push_below(std::mem::take(&mut self.base), sample, frames);
        self.waiting.extend(self.marks.drain(..).map(|Mark { trunk, frames_before }| {
            let inner_frames = match self.layout {
                Layout::Folded => frame_count - frames_before,
                Layout::Perf => frames_before,
            };
            WaitingTrunk { hash: trunk, stack, inner_frames }
        }));
    }

    pub fn is_full(&self) -> bool {
        self.batch.is_full()
    }

    /// Empties the batch, and gives its samples in order, with their stacks.
    pub fn insert_into(&mut self, tree: &mut StackTree) -> Vec<(Sample, StackId)> {
        let samples: Vec<(Sample, StackId)> = self.batch.insert_into(tree).collect();
        for trunks in self.waiting.chunk_by_mut(|a, b| a.stack == b.stack) {
            trunks.sort_unstable_by_key(|trunk| trunk.inner_frames);
            let (mut node, mut climbed) = (samples[trunks[0].stack].1, 0);
            for &WaitingTrunk { hash, inner_frames, .. } in trunks.iter() {
                node = (climbed..inner_frames).fold(node, |node, _| tree.node(node).0);
                climbed = inner_frames;
                self.learned.push(Trunk { hash, stack: node });
            }
        }
        self.waiting.clear();
        samples
    }

    pub fn take_learned(&mut self) -> Vec<Trunk> {
        std::mem::take(&mut self.learned)
    }
}
