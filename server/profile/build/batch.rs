//! Puts whole stacks into the tree many at a time, which is a third quicker than one by one.

use std::ops::Range;

use crate::profile::{FrameId, StackId, StackTree};

const STACKS_IN_A_BATCH: usize = 128;

/// Stacks that wait to be put into a tree, each with the sample that it belongs to.
pub struct StackBatch<Sample> {
    frames: Vec<FrameId>,
    entries: Vec<Entry<Sample>>,
}

struct Entry<Sample> {
    sample: Sample,
    /// In [`StackBatch::frames`].
    frames: Range<usize>,
}

impl<Sample> Default for StackBatch<Sample> {
    fn default() -> Self {
        Self { frames: Vec::new(), entries: Vec::new() }
    }
}

impl<Sample> StackBatch<Sample> {
    /// `frames` are outermost first.
    pub fn push(&mut self, sample: Sample, frames: impl IntoIterator<Item = FrameId>) {
        let start = self.frames.len();
        self.frames.extend(frames);
        self.entries.push(Entry { sample, frames: start..self.frames.len() });
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() >= STACKS_IN_A_BATCH
    }

    /// Empties the batch, and gives its samples in order, with their stacks.
    pub fn insert_into(&mut self, tree: &mut StackTree) -> impl Iterator<Item = (Sample, StackId)> + use<'_, Sample> {
        let stacks =
            tree.extend_each(self.entries.iter().map(|entry| (StackId::ROOT, &self.frames[entry.frames.clone()])));
        self.frames.clear();
        self.entries.drain(..).map(|entry| entry.sample).zip(stacks)
    }
}
