//! Tells quickly whether a stack has a frame that a filter matches.

use fixedbitset::FixedBitSet;

use crate::filter::Preset;
use crate::profile::{FrameId, StackId};
use crate::view::ViewError;
use crate::view::engine::tables::selection::dropped_stacks;
use crate::view::reports::utilization::job::Job;

pub struct Pattern {
    frames: FixedBitSet,
    /// The stacks that have none of the frames. `None` if no frame matches.
    other_stacks: Option<FixedBitSet>,
}

impl Pattern {
    /// `filter` is a stack filter.
    pub fn new(job: &Job, filter: &str) -> Result<Self, ViewError> {
        let mask = job.side.viewed.mask(&Preset::of(filter.parse().expect("the filter is valid")))?;
        let frames = mask.stack_tests[0].matches.clone();
        let find_others = || dropped_stacks(&job.profile.stacks, &mask.stack_tests, job.budget);
        Ok(Self { other_stacks: (!frames.is_clear()).then(find_others).transpose()?, frames })
    }

    pub fn is_absent(&self) -> bool {
        self.other_stacks.is_none()
    }

    pub fn matches(&self, frame: FrameId) -> bool {
        self.frames.contains(frame.index())
    }

    #[inline]
    pub fn is_in(&self, stack: StackId) -> bool {
        self.other_stacks.as_ref().is_some_and(|others| !others.contains(stack.index()))
    }
}
