//! The stacks and samples of an HTML file. One tree serves every metric and both sides of a comparison.
//!
//! The tree is built first, from the heaviest nodes under each metric. The samples are then added. One whose stack is not
//! all in the tree ends in the frame `(narrow frames)`, so each node that is in the tree has its exact total.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::frames::{FileFrame, FrameList, RuleSets};
use crate::budget::Overrun;
use crate::profile::{Amount, FrameId, StackId};
use crate::view::engine::display::DisplayFrames;
use crate::view::engine::samples::Side;
use crate::view::engine::tables::selection::dropped_stacks;

/// How many nodes each metric of each side may add to the tree.
const MAX_NODES: usize = 30_000;
const BYTES_PER_NODE: usize = 64;

/// Columns. The root is stack 0 and has no entry, so entry `n` is stack `n + 1`. A parent precedes its children.
#[derive(Serialize)]
pub struct FileStacks {
    /// How many stacks before it the parent is.
    parent_distance: Vec<usize>,
    frame: Vec<usize>,
}

/// Columns, for one metric and side.
#[derive(Default, Serialize)]
pub struct FileSamples {
    /// The stack, less that of the sample before.
    stack_step: Vec<usize>,
    /// The index in `rule_sets` of the rules that leave the sample out.
    dropped_by: Vec<usize>,
    weight: Vec<Amount>,
}

#[derive(Serialize)]
pub struct FileTree {
    frames: Vec<FileFrame>,
    rule_sets: Vec<Vec<usize>>,
    stacks: FileStacks,
}

pub struct TreeBuilder<'a> {
    frames: FrameList<'a>,
    /// The parent and the frame of each stack but the root.
    nodes: IndexSet<(usize, FrameId), RandomState>,
    pub is_thinned: bool,
}

impl<'a> TreeBuilder<'a> {
    pub fn new(frames: FrameList<'a>) -> Self {
        Self { frames, nodes: IndexSet::default(), is_thinned: false }
    }

    /// Adds the heaviest nodes at and below `tops`, and the paths to them.
    pub fn add_heaviest(&mut self, view: &DisplayFrames, side: &Side, tops: &[StackId]) -> Result<(), Overrun> {
        let (stacks, magnitude, budget) = (side.stacks(), side.weights.magnitude(), view.samples.budget);
        budget.spend(4 * stacks.len())?;
        let mut heaviest: Vec<usize> =
            tops.iter().flat_map(|&top| stacks.subtree(top)).filter(|&node| magnitude[node] > 0.0).collect();
        if heaviest.len() > MAX_NODES {
            // A parent goes before a child of the same weight.
            heaviest.select_nth_unstable_by(MAX_NODES, |&a, &b| magnitude[b].total_cmp(&magnitude[a]).then(a.cmp(&b)));
            heaviest.truncate(MAX_NODES);
        }
        let mut wanted_here = vec![0.0; stacks.len()];
        heaviest.into_iter().for_each(|node| wanted_here[node] = 1.0);
        let wanted_below = stacks.sum_up(wanted_here);
        // For each node of the side's tree, its stack in the file.
        let (mut in_file, count_before) = (vec![0; stacks.len()], self.nodes.len());
        for node in (1..stacks.len()).filter(|&node| wanted_below[node] > 0.0) {
            let parent = in_file[stacks.parent[node].index()];
            let frame = self.frames.intern(view, side, stacks.frame[node])?;
            in_file[node] = frame.map_or(parent, |frame| self.nodes.insert_full((parent, frame)).0 + 1);
        }
        budget.hold((self.nodes.len() - count_before) * BYTES_PER_NODE)
    }

    pub fn samples(&mut self, view: &DisplayFrames, side: &Side) -> Result<FileSamples, Overrun> {
        let (stacks, weights, budget) = (side.stacks(), &side.weights, view.samples.budget);
        budget.spend(8 * stacks.len())?;
        let mut droppers = Vec::new();
        for (rule, mask) in
            self.frames.masks[side.id()].iter().enumerate().filter(|(_, mask)| !mask.stack_tests.is_empty())
        {
            droppers.push((rule, dropped_stacks(stacks, &mask.stack_tests, budget)?));
        }
        let mut sums: BTreeMap<(usize, usize), f64> = BTreeMap::new();
        let mut in_file = vec![0; stacks.len()];
        for node in (0..stacks.len()).filter(|&node| weights.magnitude()[node] > 0.0) {
            if node > 0 {
                in_file[node] =
                    self.stack_below(in_file[stacks.parent[node].index()], view, side, stacks.frame[node])?;
            }
            if weights.self_weight[node] != 0.0 {
                let rules = droppers.iter().filter(|(_, dropped)| dropped.contains(node)).map(|&(rule, _)| rule);
                let dropped_by = self.frames.rule_sets.insert_full(rules.collect()).0;
                *sums.entry((in_file[node], dropped_by)).or_default() += weights.self_weight[node];
            }
        }
        budget.hold(sums.len() * BYTES_PER_NODE)?;
        let (mut samples, mut previous) = (FileSamples::default(), 0);
        for ((stack, dropped_by), weight) in sums {
            samples.stack_step.push(stack - std::mem::replace(&mut previous, stack));
            samples.dropped_by.push(dropped_by);
            samples.weight.push(Amount(weight * side.scale));
        }
        Ok(samples)
    }

    fn stack_below(
        &mut self,
        parent: usize,
        view: &DisplayFrames,
        side: &Side,
        frame: FrameId,
    ) -> Result<usize, Overrun> {
        if parent > 0 && self.nodes[parent - 1].1 == FrameList::NARROW {
            return Ok(parent);
        }
        let Some(frame) = self.frames.intern(view, side, frame)? else { return Ok(parent) };
        let index = self.nodes.get_index_of(&(parent, frame)).unwrap_or_else(|| {
            self.is_thinned = true;
            self.nodes.insert_full((parent, FrameList::NARROW)).0
        });
        Ok(index + 1)
    }

    pub fn finish(self) -> Result<FileTree, Overrun> {
        let mut used: IndexMap<FrameId, FileFrame, RandomState> = IndexMap::default();
        let mut stacks = FileStacks { parent_distance: Vec::new(), frame: Vec::new() };
        for (index, &(parent, frame)) in self.nodes.iter().enumerate() {
            if !used.contains_key(&frame) {
                used.insert(frame, self.frames.describe(frame)?);
            }
            stacks.parent_distance.push(index + 1 - parent);
            stacks.frame.extend(used.get_index_of(&frame));
        }
        let rule_sets: RuleSets = self.frames.rule_sets;
        Ok(FileTree { frames: used.into_values().collect(), rule_sets: rule_sets.into_iter().collect(), stacks })
    }
}
