//! Which frames are a model's structure: modules, the user's ranges, the outermost operator and the kernel.
//!
//! A filter hides frames, whatever their callers. But `aten::mm` is the outermost operator in one stack, and inside
//! `aten::linear` in another. So the import gives an operator that is inside another a second frame, which reads the same.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use crate::profile::{FrameId, Function, Kind, Profile};

pub const MODULE: &str = "nn.Module: ";

impl Profile {
    fn is_pytorch_operator(&self, function: &Function) -> bool {
        function.kind == Kind::Span && self.text(function.name).starts_with("aten::")
    }

    pub fn is_module(&self, function: &Function) -> bool {
        self.text(function.name).starts_with(MODULE)
    }

    pub(in crate::profile) fn separate_inner_operators(&mut self) {
        let launching =
            self.operators.operations.iter().map(|operation| self.frames[operation.frame.index()].function.index());
        let of_pytorch = (0..self.functions.len()).filter(|&index| self.is_pytorch_operator(&self.functions[index]));
        let operators: FixedBitSet = launching.chain(of_pytorch).collect();
        let first = self.frames.len();
        let (mut copies, mut operator_ends_at) = (HashMap::<FrameId, FrameId>::default(), 0);
        for node in (1..self.stacks.len()).filter(|_| !operators.is_clear()) {
            let frame = self.stacks.frame[node];
            if !operators.contains(self.frames[frame.index()].function.index()) {
                continue;
            }
            if node >= operator_ends_at {
                operator_ends_at = self.stacks.end[node].index();
                continue;
            }
            self.stacks.frame[node] = *copies.entry(frame).or_insert_with(|| {
                self.frames.push(self.frames[frame.index()]);
                FrameId::at(self.frames.len() - 1)
            });
        }
        self.operators.inner_frames = first..self.frames.len();
    }

    /// The frames that are not the model's structure. A profile without device work or operators has none.
    pub fn detail_frames(&self) -> FixedBitSet {
        if !self.has_activities() && !self.functions.iter().any(|function| self.is_pytorch_operator(function)) {
            return FixedBitSet::new();
        }
        let is_structure = |function: &Function| match function.kind {
            Kind::Span | Kind::Gpu => true,
            // Such as `(queued)`.
            Kind::Other if self.text(function.name).starts_with('(') => true,
            _ => self.is_module(function),
        };
        let is_detail = |&frame: &usize| !is_structure(self.function(FrameId::at(frame)));
        (0..self.frames.len()).filter(is_detail).chain(self.operators.inner_frames.clone()).collect()
    }
}
