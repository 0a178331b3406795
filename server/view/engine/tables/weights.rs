//! The weight of every node of the stack tree, for one choice of samples.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::fanout::Fanouts;
use super::labels::{Label, LabelSet};
use super::selection::Selection;
use crate::budget::{Budget, Overrun};
use crate::profile::{FrameId, Profile, StackId, StackTree, Stacks};

/// A node of a grouped tree is held by the growing tree, the finished one and their weights.
const BYTES_PER_GROUPED_NODE: usize = 64;
/// If the tree has this many nodes for each sample, as in a short time range, it is quicker not to read the whole tree. The
/// number is low in tests, whose trees are small.
const NODES_FOR_EACH_OF_FEW_SAMPLES: usize = if cfg!(test) { 2 } else { 256 };

/// A value of a `group` key. The value is empty for the samples that lack the key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group {
    pub key: String,
    pub value: String,
}

impl Group {
    pub fn name(&self) -> String {
        if self.value.is_empty() { format!("(no {})", self.key) } else { self.value.clone() }
    }
}

/// The label sets of each combination of groups. A combination has a group for each key.
pub type Grouping<'a> = BTreeMap<Vec<Group>, Vec<&'a LabelSet>>;

/// Sorts the selection's label sets by their values of `keys`, which `value_of` spells.
pub fn group_sets<'a, 'v>(
    selection: &Selection<'a>,
    keys: &[String],
    value_of: impl Fn(Label) -> &'v str,
    budget: &Budget,
) -> Result<Grouping<'a>, Overrun> {
    let profile = selection.profile;
    let key_ids: Vec<_> = keys.iter().map(|key| selection.label_index.find_key(profile, key)).collect();
    let mut grouping = Grouping::new();
    for set in selection.sets() {
        let mut groups = Vec::new();
        for (key, &id) in keys.iter().zip(&key_ids) {
            budget.spend(set.label_count(profile))?;
            let values: Vec<&str> = set.labels(profile).filter(|label| Some(label.key) == id).map(&value_of).collect();
            budget.hold(size_of::<Group>() + key.len() + values.iter().map(|value| value.len()).sum::<usize>())?;
            groups.push(Group { key: key.clone(), value: values.join(", ") });
        }
        grouping.entry(groups).or_default().push(set);
    }
    Ok(grouping)
}

/// The weights of a side's stack tree. Each column is indexed by node.
#[derive(Default)]
pub struct Weights {
    /// With `group`, the tree that has the groups on top. Their frames are numbered after the profile's own.
    pub grouped_tree: Option<Stacks>,
    /// What each of those frames stands for.
    pub groups: Vec<Group>,
    pub self_weight: Vec<f64>,
    pub total: Vec<f64>,
    /// Present only if some values are negative, and so may cancel out in `total`. See [`Self::magnitude`].
    magnitude: Option<Vec<f64>>,
    pub fanouts: OnceLock<Fanouts>,
}

impl Weights {
    /// A node's `self_weight` and `total`, and about what `fanouts` adds for each node.
    pub const BYTES_PER_STACK: usize = 2 * size_of::<f64>() + 2;

    pub fn new(selection: &Selection, budget: &Budget) -> Result<Self, Overrun> {
        let stacks = &selection.profile.stacks;
        let mut self_weight = vec![0.0; stacks.len()];
        let (mut first_stacks, few) = (Vec::new(), stacks.len() / NODES_FOR_EACH_OF_FEW_SAMPLES);
        for set in selection.sets() {
            selection.spend_on(set, budget)?;
            selection.weights(set).for_each(|(stack, weight)| {
                self_weight[stack.index()] += weight;
                if first_stacks.len() <= few {
                    first_stacks.push(stack);
                }
            });
        }
        let weight_of = |stack: StackId| self_weight[stack.index()];
        if first_stacks.len() > few || first_stacks.iter().any(|&stack| weight_of(stack) < 0.0) {
            return Ok(Self::from_self_weights(stacks, self_weight));
        }
        Ok(Self { total: stacks.sum_up_few(&first_stacks, weight_of), self_weight, ..Self::default() })
    }

    fn from_self_weights(stacks: &Stacks, self_weight: Vec<f64>) -> Self {
        let has_negatives = self_weight.iter().any(|&weight| weight < 0.0);
        let magnitude = has_negatives.then(|| stacks.sum_up(self_weight.iter().map(|weight| weight.abs()).collect()));
        Self { total: stacks.sum_up(self_weight.clone()), self_weight, magnitude, ..Self::default() }
    }

    /// Each combination of groups gets a copy of the stacks that its samples use.
    pub fn grouped(selection: &Selection, grouping: Grouping, budget: &Budget) -> Result<Self, Overrun> {
        let profile = selection.profile;
        let mut copier = StackCopier::new(&profile.stacks);
        let mut groups: IndexSet<Group, RandomState> = IndexSet::default();
        let mut self_weight = Vec::new();
        for (combination, sets) in grouping {
            let frames =
                combination.into_iter().map(|group| FrameId::at(profile.frames.len() + groups.insert_full(group).0));
            copier.start_below(frames);
            for set in sets {
                selection.spend_on(set, budget)?;
                for (stack, weight) in selection.weights(set) {
                    let copy = copier.copy(stack, budget)?;
                    self_weight.resize(copier.tree.len(), 0.0);
                    self_weight[copy.index()] += weight;
                }
            }
        }
        let weighty = || self_weight.iter().enumerate().filter(|&(_, &weight)| weight != 0.0);
        let (stacks, moved) = copier.tree.finish(&weighty().map(|(node, _)| node).collect());
        let mut in_order = vec![0.0; stacks.len()];
        weighty().for_each(|(node, &weight)| in_order[moved[node].index()] = weight);
        let weights = Self::from_self_weights(&stacks, in_order);
        Ok(Self { grouped_tree: Some(stacks), groups: groups.into_iter().collect(), ..weights })
    }

    /// Each node's total with negative values counted as positive. The magnitude is a node's width in a graph, and a
    /// node whose magnitude is zero is not shown.
    pub fn magnitude(&self) -> &[f64] {
        self.magnitude.as_deref().unwrap_or(&self.total)
    }

    pub fn has_negatives(&self) -> bool {
        self.magnitude.is_some()
    }
}

/// Copies stacks of a profile into a new tree, below one group after another.
struct StackCopier<'a> {
    source: &'a Stacks,
    tree: StackTree,
    group: StackId,
    /// For each source node, its latest copy.
    copies: Vec<NodeCopy>,
}

#[derive(Clone, Copy, Default)]
struct NodeCopy {
    group: StackId,
    node: StackId,
}

impl<'a> StackCopier<'a> {
    fn new(source: &'a Stacks) -> Self {
        Self {
            source,
            tree: StackTree::default(),
            group: StackId::ROOT,
            copies: vec![NodeCopy::default(); source.len()],
        }
    }

    fn start_below(&mut self, group_frames: impl Iterator<Item = FrameId>) {
        self.group = self.tree.extend(StackId::ROOT, group_frames);
        self.copies[StackId::ROOT.index()] = NodeCopy { group: self.group, node: self.group };
    }

    fn copy(&mut self, stack: StackId, budget: &Budget) -> Result<StackId, Overrun> {
        let missing: Vec<StackId> =
            self.source.ancestry(stack).take_while(|node| self.copies[node.index()].group != self.group).collect();
        budget.hold(missing.len() * BYTES_PER_GROUPED_NODE)?;
        for node in missing.into_iter().rev() {
            let parent = self.copies[self.source.parent[node.index()].index()].node;
            let copy = self.tree.child(parent, self.source.frame[node.index()]);
            self.copies[node.index()] = NodeCopy { group: self.group, node: copy };
        }
        Ok(self.copies[stack.index()].node)
    }
}

/// What each frame weighs in the whole profile, under its default metric. It only ranks frames, so recursion may count
/// more than once.
pub fn frame_magnitudes(profile: &Profile) -> Vec<f32> {
    let mut magnitudes = vec![0.0; profile.frames.len()];
    for (frame, total) in profile.stacks.frame.iter().zip(profile.default_magnitudes()).skip(1) {
        magnitudes[frame.index()] += total as f32;
    }
    magnitudes
}
