//! Stacks as a prefix tree. Node 0 is the empty stack, and a parent precedes its children.
//!
//! The nodes are in depth-first order, so a subtree is a range, and a view skips a hidden or narrow one in one step.
//! Nothing recurses on a stack's depth.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::profile::{FrameId, StackId};

impl StackId {
    pub const ROOT: Self = Self(0);
}

/// A finished tree, in depth-first order: the descendants of node `n` are `n + 1..end[n]`.
#[derive(Default)]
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

    pub fn children(&self, parent: StackId) -> impl Iterator<Item = StackId> {
        let end = self.end[parent.index()];
        let if_inside = move |node: StackId| (node < end).then_some(node);
        std::iter::successors(if_inside(StackId(parent.0 + 1)), move |child| if_inside(self.end[child.index()]))
    }

    /// Turns each node's self weight into its total.
    pub fn sum_up(&self, mut weights: Vec<f64>) -> Vec<f64> {
        for node in (1..self.len()).rev() {
            weights[self.parent[node].index()] += weights[node];
        }
        weights
    }

    /// The same as [`Self::sum_up`], where only the `weighed` nodes have a self weight. It reads no node but those and
    /// their ancestors.
    pub fn sum_up_few(&self, weighed: &[StackId], self_weight: impl Fn(StackId) -> f64) -> Vec<f64> {
        let mut totals = vec![0.0; self.len()];
        weighed.iter().for_each(|&node| totals[node.index()] = self_weight(node));
        // A parent comes before its children, so the last pending node has its whole total.
        let mut pending: BTreeSet<StackId> = weighed.iter().copied().collect();
        while let Some(node) = pending.pop_last().filter(|&node| node != StackId::ROOT) {
            let parent = self.parent[node.index()];
            totals[parent.index()] += totals[node.index()];
            pending.insert(parent);
        }
        totals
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

/// Stores each node's frame and the size of its subtree, which is mostly one byte. The parents follow from the sizes.
impl Serialize for Stacks {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        struct Sizes<'a>(&'a Stacks);
        impl Serialize for Sizes<'_> {
            fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_seq(self.0.end.iter().enumerate().map(|(node, end)| end.0 - node as u32))
            }
        }
        (&self.frame, Sizes(self)).serialize(out)
    }
}

impl<'de> Deserialize<'de> for Stacks {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (frame, sizes): (Vec<FrameId>, Vec<u32>) = Deserialize::deserialize(input)?;
        let end: Vec<StackId> = sizes.into_iter().enumerate().map(|(node, size)| StackId(node as u32 + size)).collect();
        let mut parent = vec![StackId::ROOT; end.len()];
        for node in 1..end.len() {
            let mut above = node - 1;
            while above > 0 && end[above].index() <= node {
                above = parent[above].index();
            }
            parent[node] = StackId::at(above);
        }
        Ok(Self { parent, frame, end })
    }
}
