//! Turns the tree of locations into stacks of frames.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::damaged;
use super::dropped::{DroppedFrames, GrowingStack};
use crate::profile::{Builder, FrameId, ImportError, StackId, StackTree};

/// The frames of each location, outermost first.
#[derive(Default)]
pub struct LocationFrames {
    frames: Vec<FrameId>,
    places: HashMap<FrameId, Range<u32>>,
}

impl LocationFrames {
    pub fn insert(&mut self, location: FrameId, frames: impl IntoIterator<Item = FrameId>) {
        let start = self.frames.len() as u32;
        self.frames.extend(frames);
        self.places.insert(location, start..self.frames.len() as u32);
    }

    fn of(&self, location: FrameId) -> Result<&[FrameId], ImportError> {
        let place = self.places.get(&location).ok_or_else(|| damaged("a sample's location is missing"))?;
        Ok(&self.frames[place.start as usize..place.end as usize])
    }

    /// Whether no two locations start with the same frame. Different stacks of locations then never merge.
    fn are_distinct(&self) -> bool {
        let outermost: FixedBitSet =
            self.places.values().map(|place| self.frames[place.start as usize].index()).collect();
        outermost.count_ones(..) == self.places.len()
    }

    /// The builder's stack for each node of `locations`.
    pub fn stacks(
        &self,
        locations: StackTree,
        mut dropped: DroppedFrames,
        builder: &mut Builder,
    ) -> Result<Vec<StackId>, ImportError> {
        let nodes = (1..locations.len()).map(|node| locations.node(StackId::at(node)));
        if dropped.keeps_all() && self.are_distinct() && builder.tree.len() == 1 {
            let mut stacks = Vec::with_capacity(locations.len());
            stacks.push(StackId::ROOT);
            for (parent, location) in nodes {
                let add_frame = |above, &frame| builder.tree.new_child(above, frame);
                stacks.push(self.of(location)?.iter().fold(stacks[parent.index()], add_frame));
            }
            return Ok(stacks);
        }
        let mut stacks = Vec::with_capacity(locations.len());
        stacks.push(GrowingStack::default());
        for (parent, location) in nodes {
            stacks.push(dropped.extend(stacks[parent.index()], self.of(location)?, builder));
        }
        Ok(stacks.into_iter().map(|growing| growing.stack).collect())
    }
}
