//! Lets a graph skip the narrow children of a node without looking at each child. A node may have a hundred thousand.
//!
//! A child cannot be skipped just because it is narrow. Several narrow children may show as one wide frame, as
//! `sort<int>` and `sort<long>` do when both are shortened to `sort`.
//!
//! A unique function, whose name differs from every other function's at every name level, never merges like that. So no
//! graph node of that function can be wider than all of the function's calls together. This sum is the function's width
//! limit, and a child is skipped if its limit is too small to draw.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use crate::profile::{FrameId, Profile, StackId, Stacks};

/// A node with fewer children than this is quick to scan. The number is low in tests, whose trees are small.
const MANY_CHILDREN: usize = if cfg!(test) { 2 } else { 64 };

pub struct Fanouts {
    /// For each frame of the profile, a width that no node of the graph can exceed if it holds the frame.
    width_limits: Vec<f32>,
    /// The children of the nodes that have many, with the highest limit first.
    children: HashMap<StackId, Vec<Child>>,
}

pub struct Child {
    pub node: StackId,
    width_limit: f32,
    /// The weight of this child and of all later children in the list.
    weight_from_here: f64,
}

/// The children of one node, split into those that a graph must look at and those that it can skip.
pub struct Fanout<'a> {
    pub may_be_wide: &'a [Child],
    /// The total weight of the children that are sure to be too narrow.
    pub narrow_weight: f64,
}

impl Fanouts {
    /// `total` and `magnitude` are indexed by node.
    pub fn new(
        profile: &Profile,
        unique_functions: &FixedBitSet,
        stacks: &Stacks,
        total: &[f64],
        magnitude: &[f64],
    ) -> Self {
        let mut fanouts = Self {
            width_limits: width_limits(profile, unique_functions, stacks, magnitude),
            children: HashMap::default(),
        };
        let large_subtrees = (0..stacks.len()).map(StackId::at).filter(|&node| has_room_for_many(stacks, node));
        for parent in large_subtrees.filter(|&node| stacks.children(node).nth(MANY_CHILDREN - 1).is_some()) {
            let children = fanouts.sorted_children(stacks, parent, total, magnitude);
            fanouts.children.insert(parent, children);
        }
        fanouts
    }

    /// The children of `parent` that have any weight, with the highest width limit first.
    fn sorted_children(&self, stacks: &Stacks, parent: StackId, total: &[f64], magnitude: &[f64]) -> Vec<Child> {
        let child = |node: StackId| Child {
            node,
            width_limit: self.width_limit(stacks.frame[node.index()]),
            weight_from_here: 0.0,
        };
        let mut children: Vec<Child> =
            stacks.children(parent).filter(|node| magnitude[node.index()] > 0.0).map(child).collect();
        children.sort_unstable_by(|a, b| b.width_limit.total_cmp(&a.width_limit));
        let mut weight = 0.0;
        for child in children.iter_mut().rev() {
            weight += total[child.node.index()];
            child.weight_from_here = weight;
        }
        children
    }

    /// The frames of groups are numbered after those of the profile, and have an infinite limit.
    pub fn width_limit(&self, frame: FrameId) -> f32 {
        self.width_limits.get(frame.index()).copied().unwrap_or(f32::INFINITY)
    }

    /// Splits the children of `node` by whether their width limit reaches `least_width`.
    ///
    /// Returns `None` if the node has few children, or if fewer than half of them can be skipped. It is then quicker to
    /// read all of the children in the tree's order.
    #[inline]
    pub fn of(&self, stacks: &Stacks, node: StackId, least_width: f64) -> Option<Fanout<'_>> {
        if !has_room_for_many(stacks, node) {
            return None;
        }
        let children = self.children.get(&node)?;
        let (may_be_wide, narrow) =
            children.split_at(children.partition_point(|child| f64::from(child.width_limit) >= least_width));
        let narrow_weight = narrow.first()?.weight_from_here;
        (narrow.len() >= may_be_wide.len()).then_some(Fanout { may_be_wide, narrow_weight })
    }
}

/// A quick test that rules out most nodes: a node cannot have more children than it has descendants.
fn has_room_for_many(stacks: &Stacks, node: StackId) -> bool {
    stacks.subtree(node).len() > MANY_CHILDREN
}

/// The width limit of each frame. It is infinite for a function that may merge with another.
fn width_limits(profile: &Profile, unique_functions: &FixedBitSet, stacks: &Stacks, magnitude: &[f64]) -> Vec<f32> {
    let mut by_frame = vec![0.0; profile.frames.len()];
    for (frame, magnitude) in stacks.frame.iter().zip(magnitude).skip(1) {
        if let Some(sum) = by_frame.get_mut(frame.index()) {
            *sum += magnitude;
        }
    }
    let mut by_function = vec![0.0; profile.functions.len()];
    profile.frames.iter().zip(by_frame).for_each(|(frame, sum)| by_function[frame.function.index()] += sum);
    let limit_of = |function: usize| {
        // Rounding must not make a limit too low.
        if unique_functions.contains(function) { (by_function[function] as f32).next_up() } else { f32::INFINITY }
    };
    profile.frames.iter().map(|frame| limit_of(frame.function.index())).collect()
}
