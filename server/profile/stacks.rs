//! Stacks as a prefix tree. Node 0 is the empty stack, and a parent precedes its children.

use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{FrameId, StackId};

impl StackId {
    pub const ROOT: Self = Self(0);
}

/// A finished tree, in depth-first order: the descendants of node `n` are `n + 1..end[n]`.
#[derive(Default, Serialize, Deserialize)]
pub struct Stacks {
    pub parent: Vec<StackId>,
    pub frame: Vec<FrameId>,
    pub end: Vec<StackId>,
}

impl Stacks {
    pub fn len(&self) -> usize {
        self.parent.len()
    }

    /// The nodes of a stack, leaf first, without the root.
    pub fn ancestry(&self, leaf: StackId) -> impl Iterator<Item = StackId> {
        std::iter::successors(Some(leaf), |node| Some(self.parent[node.index()]))
            .take_while(|&node| node != StackId::ROOT)
    }

    /// A node and its descendants.
    pub fn subtree(&self, node: StackId) -> Range<usize> {
        node.index()..self.end[node.index()].index()
    }

    /// Turns each node's self weight into its total.
    pub fn sum_up(&self, mut weights: Vec<f64>) -> Vec<f64> {
        for node in (1..self.len()).rev() {
            weights[self.parent[node].index()] += weights[node];
        }
        weights
    }

    pub fn depths(&self) -> Vec<u32> {
        let mut depths = vec![0; self.len()];
        for node in 1..self.len() {
            depths[node] = depths[self.parent[node].index()] + 1;
        }
        depths
    }

    /// The nodes whose frame passes `test` and that have no such ancestor.
    pub fn outermost(&self, mut test: impl FnMut(FrameId) -> bool) -> impl Iterator<Item = StackId> {
        let mut next = 1;
        std::iter::from_fn(move || {
            let found = next + self.frame.get(next..)?.iter().position(|&frame| test(frame))?;
            next = self.end[found].index();
            Some(StackId::at(found))
        })
    }
}

/// A tree that is still growing.
pub struct StackTree {
    nodes: Vec<(StackId, FrameId)>,
    /// Children other than one that directly follows its parent. Most stacks end in a chain of new
    /// nodes, so most nodes need no entry and are found without hashing.
    branches: HashMap<(StackId, FrameId), StackId>,
}

impl Default for StackTree {
    fn default() -> Self {
        Self { nodes: vec![(StackId::ROOT, FrameId(0))], branches: HashMap::default() }
    }
}

impl StackTree {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// A node's parent and frame.
    pub fn node(&self, stack: StackId) -> (StackId, FrameId) {
        self.nodes[stack.index()]
    }

    #[inline]
    pub fn child(&mut self, parent: StackId, frame: FrameId) -> StackId {
        let new = StackId::at(self.nodes.len());
        let child = match self.nodes.get(parent.index() + 1) {
            None => new,
            Some(&next) if next == (parent, frame) => return StackId(parent.0 + 1),
            Some(_) => *self.branches.entry((parent, frame)).or_insert(new),
        };
        if child == new {
            self.nodes.push((parent, frame));
        }
        child
    }

    /// The stack that `frames`, outermost first, make below `base`.
    pub fn extend(&mut self, base: StackId, frames: impl IntoIterator<Item = FrameId>) -> StackId {
        frames.into_iter().fold(base, |parent, frame| self.child(parent, frame))
    }

    /// The frames of `stack`, below `base`.
    pub fn graft(&mut self, base: StackId, stack: StackId) -> StackId {
        if base == StackId::ROOT { stack } else { self.extend(base, self.frames(stack)) }
    }

    /// A stack's frames, outermost first.
    pub fn frames(&self, mut stack: StackId) -> Vec<FrameId> {
        let mut frames = Vec::new();
        while stack != StackId::ROOT {
            let (parent, frame) = self.node(stack);
            frames.push(frame);
            stack = parent;
        }
        frames.reverse();
        frames
    }

    /// Puts the nodes that lead to a `used` one in depth-first order, and says where each went.
    pub fn finish(self, used: impl IntoIterator<Item = StackId>) -> (Stacks, Vec<StackId>) {
        let Self { nodes, branches } = self;
        drop(branches);
        let mut size = vec![0; nodes.len()];
        for stack in used.into_iter().chain([StackId::ROOT]) {
            size[stack.index()] = 1;
        }
        let mut below = vec![0_u32; nodes.len()];
        for node in (0..nodes.len()).rev() {
            if below[node] > 0 {
                size[node] = below[node] + 1;
            }
            below[nodes[node].0.index()] += size[node];
        }
        let count = size[0] as usize;
        let mut stacks = Stacks {
            parent: vec![StackId::ROOT; count],
            frame: vec![FrameId(0); count],
            end: vec![StackId::at(count); count],
        };
        let mut moved = vec![StackId::ROOT; nodes.len()];
        let mut next_child = below;
        next_child[0] = 1;
        for (node, &(parent, frame)) in nodes.iter().enumerate().skip(1).filter(|&(node, _)| size[node] > 0) {
            let place = StackId(next_child[parent.index()]);
            next_child[parent.index()] += size[node];
            next_child[node] = place.0 + 1;
            moved[node] = place;
            stacks.parent[place.index()] = moved[parent.index()];
            stacks.frame[place.index()] = frame;
            stacks.end[place.index()] = StackId(place.0 + size[node]);
        }
        (stacks, moved)
    }
}
