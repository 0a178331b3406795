//! The tree of stacks while it is still growing.

use std::hash::BuildHasher;

use fixedbitset::FixedBitSet;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::profile::{FrameId, StackId, Stacks};

pub struct StackTree {
    nodes: Vec<(StackId, FrameId)>,
    /// Finds a child by its parent and frame. A child that directly follows its parent in `nodes` has no entry here.
    /// Most stacks end in a chain of new nodes, so most nodes are found without hashing.
    branches: HashTable<StackId>,
    hasher: RandomState,
    /// Whether some nodes are missing from `branches`, until a child is next looked for.
    lacks_branches: bool,
}

/// A way down the tree: the node that it has reached, and the frames that are yet to come.
struct Descent<'a> {
    node: StackId,
    frames: &'a [FrameId],
}

impl Default for StackTree {
    fn default() -> Self {
        let nodes = vec![(StackId::ROOT, FrameId(0))];
        Self { nodes, branches: HashTable::new(), hasher: RandomState::default(), lacks_branches: false }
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
            Some(_) => self.branch_or(new, (parent, frame)),
        };
        if child == new {
            self.nodes.push((parent, frame));
        }
        child
    }

    /// The branch that has this parent and frame. If there is none, `new` becomes that branch.
    #[inline]
    fn branch_or(&mut self, new: StackId, node: (StackId, FrameId)) -> StackId {
        if self.lacks_branches || self.branches.len() == self.branches.capacity() {
            self.index_branches();
        }
        let Self { nodes, branches, hasher, .. } = self;
        let hash_of = |child: &StackId| hasher.hash_one(nodes[child.index()]);
        *branches.entry(hasher.hash_one(node), |child| nodes[child.index()] == node, hash_of).or_insert(new).get()
    }

    /// Makes `branches` anew, with room to spare. If the table grew by itself, it would read the nodes in no order.
    #[cold]
    fn index_branches(&mut self) {
        let Self { nodes, branches, hasher, lacks_branches } = self;
        let all = || (1..nodes.len()).filter(|&child| nodes[child].0.index() + 1 != child).map(StackId::at);
        let hash_of = |child: &StackId| hasher.hash_one(nodes[child.index()]);
        *branches = HashTable::new();
        // A long chain has few branches. Room in proportion to the nodes keeps the passes over them few.
        branches.reserve((all().count() * 3 / 2).max(nodes.len() / 8) + 1, hash_of);
        all().for_each(|child| _ = branches.insert_unique(hash_of(&child), child, hash_of));
        *lacks_branches = false;
    }

    /// As [`Self::child`], for a caller who knows that `parent` has no such child yet.
    #[inline]
    pub fn new_child(&mut self, parent: StackId, frame: FrameId) -> StackId {
        self.nodes.push((parent, frame));
        self.lacks_branches = true;
        StackId::at(self.nodes.len() - 1)
    }

    /// As [`Self::extend`], for each base and its frames.
    pub fn extend_each<'a>(&mut self, lists: impl Iterator<Item = (StackId, &'a [FrameId])>) -> Vec<StackId> {
        let mut descents: Vec<Descent> = lists.map(|(node, frames)| Descent { node, frames }).collect();
        // A descent mostly waits for memory. When they take turns, the processor waits for several at once.
        let mut descending: Vec<&mut Descent> = descents.iter_mut().collect();
        while !descending.is_empty() {
            descending.retain_mut(|descent| self.descend_past_a_branch(descent));
        }
        descents.into_iter().map(|Descent { node, frames }| self.extend(node, frames.iter().copied())).collect()
    }

    /// Returns false if the descent has gone as far as the tree does.
    #[inline]
    fn descend_past_a_branch(&self, Descent { node, frames }: &mut Descent) -> bool {
        while let [frame, ref rest @ ..] = **frames {
            let wanted = (*node, frame);
            if self.nodes.get(node.index() + 1) == Some(&wanted) {
                (*node, *frames) = (StackId(node.0 + 1), rest);
                continue;
            }
            let branch = self.branches.find(self.hasher.hash_one(wanted), |child| self.nodes[child.index()] == wanted);
            return branch.inspect(|&&child| (*node, *frames) = (child, rest)).is_some();
        }
        false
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

    /// Keeps the `used` nodes and their ancestors, and puts them in depth-first order. Also returns the new id of each
    /// node, indexed by its old id.
    pub fn finish(self, used: &FixedBitSet) -> (Stacks, Vec<StackId>) {
        let Self { nodes, branches, .. } = self;
        drop(branches);
        // The size of each node's subtree, or 0 for a node that is dropped.
        let mut size = vec![0_u32; nodes.len()];
        for (node, &(parent, _)) in nodes.iter().enumerate().skip(1).rev() {
            if size[node] > 0 || used.contains(node) {
                size[node] += 1;
                size[parent.index()] += size[node];
            }
        }
        size[0] += 1;
        let count = size[0] as usize;
        let mut stacks = Stacks {
            parent: vec![StackId::ROOT; count],
            frame: vec![FrameId(0); count],
            end: vec![StackId::at(count); count],
        };
        // Until all of a node's children are placed, its `end` is where the next of them goes.
        stacks.end[0] = StackId(1);
        // `moved` reuses the memory of `size`. An entry holds the node's size until the node is placed, and the node's
        // new id from then on.
        let mut moved: Vec<StackId> = size.into_iter().map(StackId).collect();
        moved[0] = StackId::ROOT;
        for (node, &(parent, frame)) in nodes.iter().enumerate().skip(1) {
            let (size, parent) = (moved[node].0, moved[parent.index()]);
            if size > 0 {
                let place = stacks.end[parent.index()];
                stacks.end[parent.index()].0 += size;
                stacks.parent[place.index()] = parent;
                stacks.frame[place.index()] = frame;
                stacks.end[place.index()] = StackId(place.0 + 1);
                moved[node] = place;
            }
        }
        (stacks, moved)
    }
}
