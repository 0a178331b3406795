//! Finds nodes of a graph without growing the whole graph: the node that `focus` names, or the nodes of given frames.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use fixedbitset::FixedBitSet;

use super::graph::{Branch, Direction, Grower, Node, Start};
use super::sums::frame_sums;
use crate::budget::{Budget, Overrun};
use crate::filter::{Preset, Scope};
use crate::view::engine::display::{DisplayFrames, DisplayId, Family};
use crate::view::engine::tables::sides::BySide;
use crate::view::error::ViewError;
use crate::view::query::params::Params;

pub struct Zoom {
    pub start: Start,
    /// Whether the path ends early, because the view has no sample that goes on as `focus` says.
    pub is_cut_short: bool,
}

/// A key of `focus` that the view shows.
struct Step {
    frame: DisplayId,
    family: Option<Family>,
}

/// How closely a path in the graph must match the steps of `focus`.
#[derive(Clone, Copy)]
struct Strictness {
    /// How many of the last steps must match their frame exactly. An earlier step may match any frame of its family,
    /// since a key from a view with shorter names stands for just one of the functions that were merged there.
    exact_steps: usize,
    /// Whether other frames may lie between two steps, as they do if a filter hid them when the path was made.
    allows_gaps: bool,
    /// Whether a step may match a numbered sibling of its frame, as it must if they were merged when the path was made.
    ignores_numbers: bool,
}

/// Follows the `focus` parameter. The path is matched exactly at first, and more loosely only if that does not reach
/// its end.
pub fn zoom(grower: &mut Grower) -> Result<Zoom, ViewError> {
    let (mut steps, has_unknown_key) = steps_of(grower.frames)?;
    let wanted = steps.len();
    let mut best = follow_without_gaps(grower, &steps)?;
    if best.progress < wanted && !is_path_in_other_samples(grower.frames)? {
        let sums = frame_sums(grower.frames)?;
        steps.truncate(steps.iter().rposition(|step| sums[step.frame.index()].is_present).map_or(0, |last| last + 1));
        let with_gaps = Strictness { exact_steps: 1, allows_gaps: true, ignores_numbers: false };
        for strictness in [with_gaps, Strictness { exact_steps: 0, allows_gaps: false, ignores_numbers: true }] {
            if best.progress < steps.len() {
                let looser = follow(grower, &steps, strictness)?;
                best = if looser.progress > best.progress { looser } else { best };
            }
        }
    }
    Ok(Zoom { start: best.start, is_cut_short: has_unknown_key || best.progress < wanted })
}

/// Returns the steps before the first key that names nothing, and whether there is such a key. The key of a hidden
/// frame makes no step.
fn steps_of(frames: &DisplayFrames) -> Result<(Vec<Step>, bool), Overrun> {
    let mut steps: Vec<Step> = Vec::new();
    for &key in &frames.samples.params.focus {
        frames.samples.budget.check()?;
        match frames.find(key).or_else(|| frames.numbered_group(key)) {
            Some(frame) if frames.collapses(frame) && steps.last().is_some_and(|last| last.frame == frame) => {}
            Some(frame) => steps.push(Step { frame, family: frames.family(frame) }),
            None if frames.knows(key) => {}
            None => return Ok((steps, true)),
        }
    }
    Ok((steps, false))
}

fn follow_without_gaps(grower: &mut Grower, steps: &[Step]) -> Result<Reached, Overrun> {
    let mut best =
        follow(grower, steps, Strictness { exact_steps: steps.len(), allows_gaps: false, ignores_numbers: false })?;
    for exact_steps in [1, 0] {
        if best.progress < steps.len() {
            let looser = follow(grower, steps, Strictness { exact_steps, allows_gaps: false, ignores_numbers: false })?;
            best = if looser.progress > best.progress { looser } else { best };
        }
    }
    Ok(best)
}

/// Whether the path exists without gaps in the samples that the range, the labels or the stack filters leave out. If
/// so, allowing gaps would zoom to other calls of the same function than the user meant.
fn is_path_in_other_samples(frames: &DisplayFrames) -> Result<bool, ViewError> {
    let samples = &frames.samples;
    if samples.params.range().is_none()
        && samples.params.labels.is_empty()
        && samples.main.stack_tests().next().is_none()
    {
        return Ok(false);
    }
    let mut whole = samples.request.with_params(Params {
        from: None,
        to: None,
        labels: Vec::new(),
        base_labels: Vec::new(),
        ..samples.params.clone()
    });
    whole.params.filters.retain(|filter| filter.scope == Scope::Frame);
    for preset in whole.catalog.iter_mut().filter(|preset| samples.params.presets.contains(&preset.key)) {
        let on_frames = preset.filters.iter().filter(|entry| entry.filters()[0].scope == Scope::Frame);
        *preset = Preset { filters: on_frames.cloned().collect(), ..Preset::clone(preset) }.into();
    }
    let frames = DisplayFrames::for_graph(&whole)?;
    let (steps, _) = steps_of(&frames)?;
    Ok(follow_without_gaps(&mut Grower::for_flame_graph(&frames)?, &steps)?.progress == steps.len())
}

/// The widest node that lies furthest along the steps.
struct Reached {
    start: Start,
    /// How many steps lead to the node.
    progress: usize,
}

fn follow(grower: &mut Grower, steps: &[Step], strictness: Strictness) -> Result<Reached, Overrun> {
    let frames = grower.frames;
    let takes_step = |progress: usize, frame: DisplayId| {
        let (step, must_be_exact) = (&steps[progress], steps.len() - progress <= strictness.exact_steps);
        frame == step.frame
            || !must_be_exact && step.family.is_some() && frames.family(frame) == step.family
            || strictness.ignores_numbers && frames.are_numbered_siblings(frame, step.frame)
    };
    let reach = match steps.last() {
        Some(last) if strictness.allows_gaps => Some(Reach::new(grower, |frame| frame == last.frame)?),
        _ => None,
    };
    let mut search = WidestFirst::new(grower.root());
    let mut best = search.heap.peek().cloned().expect("a search starts with the root");
    while let Some(mut candidate) = search.heap.pop() {
        if candidate.progress > best.progress {
            best = candidate.clone();
        }
        if candidate.progress == steps.len() {
            break;
        }
        let progress = candidate.progress;
        let children = match reach {
            Some(_) => grower.open(&mut candidate.branch, 0.0)?,
            None if strictness.ignores_numbers => grower.open(&mut candidate.branch, 0.0)?,
            None => {
                grower.open_to(&mut candidate.branch, steps[progress].frame, |frame| takes_step(progress, frame))?
            }
        };
        let parent = search.add_opened(&candidate, frames.samples.budget)?;
        for child in children {
            if takes_step(candidate.progress, child.node.frame) {
                search.push(child, parent, candidate.progress + 1);
            } else if reach.as_ref().is_some_and(|reach| reach.leads_on(grower, &child)) {
                search.push(child, parent, candidate.progress);
            }
        }
    }
    Ok(Reached { start: Start { path: search.path_to(best.parent), top: best.branch }, progress: best.progress })
}

/// The paths from the root to the widest nodes of the `wanted` frames, widest first.
pub fn widest_nodes(grower: &mut Grower, wanted: &FixedBitSet, count: usize) -> Result<Vec<Vec<Node>>, Overrun> {
    let reach = Reach::new(grower, |frame| wanted.contains(frame.index()))?;
    let (mut search, mut paths) = (WidestFirst::new(grower.root()), Vec::new());
    while paths.len() < count
        && let Some(mut candidate) = search.heap.pop()
    {
        let children = grower.open(&mut candidate.branch, 0.0)?;
        let opened = search.add_opened(&candidate, grower.frames.samples.budget)?;
        if wanted.contains(candidate.branch.node.frame.index()) {
            grower.frames.samples.budget.hold(candidate.branch.node.depth as usize * size_of::<Node>())?;
            paths.push(search.path_to(Some(opened)));
        }
        for child in children {
            if wanted.contains(child.node.frame.index()) || reach.leads_on(grower, &child) {
                search.push(child, opened, 0);
            }
        }
    }
    Ok(paths)
}

/// For each node of each side's tree, whether a wanted frame lies at or beyond it in the graph's direction.
struct Reach(BySide<FixedBitSet>);

impl Reach {
    fn new(grower: &Grower, is_wanted: impl Fn(DisplayId) -> bool) -> Result<Self, Overrun> {
        let (frames, mut reach) = (grower.frames, BySide::<FixedBitSet>::default());
        for side in frames.samples.sides() {
            let (stacks, nodes) = (side.stacks(), &mut reach[side.id()]);
            frames.samples.budget.spend(stacks.len())?;
            nodes.grow(stacks.len());
            let is_hit = |node| side.weights.magnitude()[node] > 0.0 && is_wanted(frames.display_at(side, node));
            match grower.direction {
                Direction::Callers => {
                    for node in 1..stacks.len() {
                        nodes.set(node, nodes[stacks.parent[node].index()] || is_hit(node));
                    }
                }
                Direction::Callees => {
                    for node in (1..stacks.len()).rev() {
                        if nodes[node] || is_hit(node) {
                            nodes.extend([node, stacks.parent[node].index()]);
                        }
                    }
                }
            }
        }
        Ok(Self(reach))
    }

    fn leads_on(&self, grower: &Grower, branch: &Branch) -> bool {
        grower.is_above_stacks(branch.node.frame)
            || branch.cursors.iter().any(|cursor| self.0[cursor.side][cursor.node.index()])
    }
}

/// A search that always opens the widest branch next. No child is wider than its parent, so the first match that it
/// finds is the widest match.
struct WidestFirst {
    heap: BinaryHeap<Candidate>,
    /// The nodes that have been opened.
    opened: Vec<OpenedNode>,
}

struct OpenedNode {
    node: Node,
    /// An index in [`WidestFirst::opened`].
    parent: Option<usize>,
}

#[derive(Clone)]
struct Candidate {
    branch: Branch,
    /// An index in [`WidestFirst::opened`].
    parent: Option<usize>,
    progress: usize,
}

impl WidestFirst {
    fn new(root: Branch) -> Self {
        Self { heap: [Candidate { branch: root, parent: None, progress: 0 }].into(), opened: Vec::new() }
    }

    /// Gives the node's index among the opened ones.
    fn add_opened(&mut self, candidate: &Candidate, budget: &Budget) -> Result<usize, Overrun> {
        budget.hold(size_of::<Candidate>())?;
        self.opened.push(OpenedNode { node: candidate.branch.node, parent: candidate.parent });
        Ok(self.opened.len() - 1)
    }

    fn push(&mut self, branch: Branch, parent: usize, progress: usize) {
        self.heap.push(Candidate { branch, parent: Some(parent), progress });
    }

    fn path_to(&self, last: Option<usize>) -> Vec<Node> {
        let indexes = std::iter::successors(last, |&index| self.opened[index].parent);
        let mut path: Vec<Node> = indexes.map(|index| self.opened[index].node).collect();
        path.reverse();
        path
    }
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        let tie_break = |candidate: &Self| Reverse((candidate.parent, candidate.branch.node.frame));
        self.branch.node.width.total_cmp(&other.branch.node.width).then(tie_break(self).cmp(&tie_break(other)))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate {}
