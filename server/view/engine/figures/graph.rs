//! Grows a graph from its top node. A node that is too narrow to draw is never opened, so its descendants cost nothing.
//!
//! One node of the graph stands for a set of nodes of the stack trees, and has a [`Cursor`] for each. For example, if
//! `a` and `b` are hidden, the stacks `main;a;f` and `main;b;f` give the graph one node `f` with two cursors.
//!
//! So a graph's cost follows the picture's size. Four kinds of view read more of the tree: an inverted graph, a
//! comparison, a search, and a view that hides rare functions, whose callees take their places.

use std::ops::{ControlFlow, Range};

use foldhash::HashMap;

use super::anchors::{Anchor, Anchors};
use super::sums::frame_sums;
use crate::budget::Overrun;
use crate::profile::{FrameId, Key, StackId};
use crate::view::engine::display::{DisplayFrames, DisplayId, Original};
use crate::view::engine::samples::Side;
use crate::view::engine::tables::fanout::Fanouts;
use crate::view::engine::tables::sides::{BySide, SideId};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Callees,
    Callers,
}

/// A node of the graph. The weights of the base are already multiplied by the scale that `normalize` asks for.
#[derive(Clone, Copy)]
pub struct Node {
    pub frame: DisplayId,
    /// The root has the depth 0.
    pub depth: u32,
    pub total: BySide,
    /// The weight of the stacks that end here, read in the graph's direction.
    pub self_weight: BySide,
    /// The weight of the children that are too narrow to be in the graph.
    pub pruned: BySide,
    /// The magnitudes of both sides added up. A magnitude is a total in which negative values count as positive.
    pub width: f64,
    /// If the frame merges several functions, this is the key of the function that is heaviest at this node. It is
    /// `None` if the frame itself already has that key.
    pub part: Option<Key>,
    /// Whether the part of its width that no child takes is in the grower's `window`, at least in part.
    pub is_self_in_sight: bool,
}

/// A node of a stack tree, with the weight that reaches it along the path of a graph's node.
#[derive(Clone, Copy)]
pub struct Cursor {
    frame: DisplayId,
    pub side: SideId,
    pub node: StackId,
    weight: f64,
    magnitude: f64,
}

/// A graph node with its cursors. The node's `self_weight`, `pruned` and `part` are set only once the branch is opened.
#[derive(Clone)]
pub struct Branch {
    pub node: Node,
    pub cursors: Vec<Cursor>,
}

/// Where a graph starts: the branch to grow, and the nodes that lead to it from the root.
#[derive(Clone)]
pub struct Start {
    pub path: Vec<Node>,
    pub top: Branch,
}

impl Start {
    /// The nodes that `focus` names: those below the root, down to the top.
    pub fn call_path(&self) -> impl Iterator<Item = &Node> {
        self.path.iter().chain([&self.top.node]).skip(1)
    }
}

/// Nodes in depth-first order, wider siblings first.
pub struct Graph {
    pub nodes: Vec<Node>,
    /// The node that is zoomed to. The nodes before it are the path to it.
    pub focus: usize,
    pub min_width: f64,
}

pub struct Grower<'a> {
    pub frames: &'a DisplayFrames<'a>,
    pub direction: Direction,
    /// Only for a graph of callers.
    anchors: BySide<Anchors>,
    /// The cursors of the children of the branch that is being opened.
    child_cursors: Vec<Cursor>,
    /// For each display frame, the width of its cursors in `child_cursors`. This is scratch space, which is reset to
    /// zeros after each branch.
    widths: Vec<f64>,
    shortcut: Option<Shortcut<'a>>,
    /// The weight of the children that the shortcut has kept out of `child_cursors`.
    skipped_weight: f64,
    /// The shares of the top node's width between which a graph is finer, in proportion to how narrow this part is.
    pub window: Option<Range<f64>>,
}

/// Skips the children that are sure to be too narrow. The module `fanout` says how they are known.
#[derive(Clone, Copy)]
struct Shortcut<'a> {
    fanouts: &'a Fanouts,
    /// The lowest width limit of any hidden frame. A hidden child must not be skipped, since its children take its
    /// place and may join a wide sibling.
    least_hidden_limit: f64,
}

impl<'a> Shortcut<'a> {
    fn new(side: &'a Side) -> Result<Self, Overrun> {
        let fanouts = side.fanouts()?;
        let limits = side.hidden.ones().map(|frame| f64::from(fanouts.width_limit(FrameId::at(frame))));
        Ok(Self { fanouts, least_hidden_limit: limits.fold(f64::INFINITY, f64::min) })
    }
}

impl<'a> Grower<'a> {
    pub fn new(frames: &'a DisplayFrames<'a>, direction: Direction) -> Result<Self, Overrun> {
        let mut anchors = BySide::<Anchors>::default();
        if direction == Direction::Callers {
            frames.samples.sides().for_each(|side| anchors[side.id()] = Anchors::new(frames, side));
        }
        let has_shortcut = direction == Direction::Callees && frames.keeps_functions_apart();
        let shortcut = has_shortcut.then(|| Shortcut::new(&frames.samples.main)).transpose()?;
        Ok(Self {
            frames,
            direction,
            anchors,
            child_cursors: Vec::new(),
            widths: vec![0.0; frames.count()],
            shortcut,
            skipped_weight: 0.0,
            window: None,
        })
    }

    /// In the direction that the view's `invert` asks for.
    pub fn for_flame_graph(frames: &'a DisplayFrames<'a>) -> Result<Self, Overrun> {
        Self::new(frames, if frames.samples.params.invert { Direction::Callers } else { Direction::Callees })
    }

    pub fn root(&self) -> Branch {
        let cursors = self.frames.samples.sides().map(|side| cursor_at(side, StackId::ROOT, DisplayId::ROOT));
        self.branch(DisplayId::ROOT, 0, cursors.collect())
    }

    /// The graph of the callers or of the callees of `frame`, depending on the direction. Recursion counts once.
    pub fn around(&mut self, frame: DisplayId, min_width: f64, max_nodes: usize) -> Result<Graph, Overrun> {
        let mut cursors = Vec::new();
        for side in self.frames.samples.sides() {
            let calls = side.stacks().outermost(|source| self.frames.display_of(side, source) == frame);
            cursors.extend(calls.map(|node| cursor_at(side, node, frame)).filter(|cursor| cursor.magnitude > 0.0));
        }
        let mut top = if frame == DisplayId::ROOT { self.root() } else { self.branch(frame, 0, cursors) };
        if frame == DisplayId::ALL_HIDDEN {
            top.node.total = frame_sums(self.frames)?[frame.index()].total;
            top.node.width = top.node.total.main.abs() + top.node.total.base.abs();
        }
        if frame == DisplayId::ALL_HIDDEN || self.direction == Direction::Callers && self.is_above_stacks(frame) {
            return Ok(Graph { nodes: vec![Node { self_weight: top.node.total, ..top.node }], focus: 0, min_width });
        }
        self.graph(&Start { path: Vec::new(), top }, min_width, max_nodes)
    }

    /// If the graph would have more than `max_nodes`, `min_width` is raised until it fits.
    pub fn graph(&mut self, start: &Start, mut min_width: f64, max_nodes: usize) -> Result<Graph, Overrun> {
        let (budget, focus) = (self.frames.samples.budget, start.path.len());
        loop {
            let mut nodes = Vec::new();
            let growth = self.walk(start, min_width, |node| {
                if nodes.len() >= max_nodes.max(focus + 1) {
                    return Ok(ControlFlow::Break(()));
                }
                nodes.push(*node);
                budget.hold(size_of::<Node>()).map(ControlFlow::Continue)
            })?;
            if growth.is_continue() {
                return Ok(Graph { nodes, focus, min_width });
            }
            budget.release(size_of_val(&*nodes));
            // A `min_width` up to the share of the narrowest node would give all of these nodes again.
            let narrowest = nodes.iter().map(|node| node.width).fold(f64::INFINITY, f64::min) / start.top.node.width;
            min_width = (min_width * 4.0).max(narrowest * 2.0).max(1e-7);
        }
    }

    /// Visits the path and then the nodes from the top down, depth first, without keeping them.
    pub fn walk<E: From<Overrun>>(
        &mut self,
        start: &Start,
        min_width: f64,
        mut visit: impl FnMut(&Node) -> Result<ControlFlow<()>, E>,
    ) -> Result<ControlFlow<()>, E> {
        for node in &start.path {
            if visit(node)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        let least_width = start.top.node.width * min_width;
        // Each branch comes with the width to its left.
        let mut pending = vec![(start.top.clone(), 0.0)];
        while let Some((mut branch, left)) = pending.pop() {
            let window = self.window.as_ref().filter(|window| {
                left < window.end * start.top.node.width
                    && left + branch.node.width > window.start * start.top.node.width
            });
            let children =
                self.open(&mut branch, least_width * window.map_or(1.0, |window| window.end - window.start))?;
            let mut right = left + children.iter().map(|child| child.node.width).sum::<f64>();
            branch.node.is_self_in_sight = self.window.as_ref().is_none_or(|window| {
                right < window.end * start.top.node.width
                    && left + branch.node.width > window.start * start.top.node.width
            });
            if visit(&branch.node)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            pending.extend(children.into_iter().rev().map(|child| {
                right -= child.node.width;
                (child, right)
            }));
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Whether a frame is the root or a group, and so no part of any stack.
    pub fn is_above_stacks(&self, frame: DisplayId) -> bool {
        frame == DisplayId::ROOT || self.frames.group(frame).is_some()
    }

    fn side(&self, cursor: &Cursor) -> &'a Side<'a> {
        self.frames.samples.side(cursor.side)
    }

    fn branch(&self, frame: DisplayId, depth: u32, cursors: Vec<Cursor>) -> Branch {
        let zero = BySide::default();
        let mut node = Node {
            frame,
            depth,
            total: zero,
            self_weight: zero,
            pruned: zero,
            width: 0.0,
            part: None,
            is_self_in_sight: true,
        };
        cursors.iter().for_each(|cursor| self.add_to(&mut node, cursor));
        node.total = node.total.with_base_scaled(self.frames.samples.base_scale());
        Branch { node, cursors }
    }

    fn add_to(&self, node: &mut Node, cursor: &Cursor) {
        node.total[cursor.side] += cursor.weight;
        node.width += cursor.magnitude * self.side(cursor).scale;
    }

    /// Completes the branch's node, and returns the children that are at least `least_width` wide, widest first.
    pub fn open(&mut self, branch: &mut Branch, least_width: f64) -> Result<Vec<Branch>, Overrun> {
        self.find_children(branch, least_width)?;
        Ok(self.group_children(&mut branch.node, least_width))
    }

    /// Like [`Self::open`], but returns the children whose frames are `wanted`, however narrow they are. `wanted` may
    /// accept only `frame` and the other frames of its family.
    pub fn open_to(
        &mut self,
        branch: &mut Branch,
        frame: DisplayId,
        wanted: impl Fn(DisplayId) -> bool,
    ) -> Result<Vec<Branch>, Overrun> {
        let least_limit = match (self.shortcut, self.frames.originals(frame).next()) {
            (Some(shortcut), Some(original)) => f64::from(shortcut.fanouts.width_limit(original.frame)),
            _ => 0.0,
        };
        self.find_children(branch, least_limit)?;
        self.child_cursors.retain(|cursor| wanted(cursor.frame));
        Ok(self.group_children(&mut branch.node, 0.0))
    }

    /// Fills `child_cursors`, and sets the `self_weight` and `part` of the branch's node. Children whose width limit is
    /// below `least_limit` may be skipped, and their weight then goes to `skipped_weight`.
    fn find_children(&mut self, branch: &mut Branch, least_limit: f64) -> Result<(), Overrun> {
        let (frames, frame) = (self.frames, branch.node.frame);
        let is_above_stacks = self.is_above_stacks(frame);
        let mut self_weight = BySide::default();
        self.child_cursors.clear();
        self.skipped_weight = 0.0;
        // A recursive call may collapse into the branch, so it must not be skipped. The limit of the branch's own
        // function is at least the branch's width.
        let least_limit = least_limit.min(branch.node.width);
        frames.samples.budget.spend(16 + 4 * branch.cursors.len())?;
        for &cursor in &branch.cursors {
            self_weight[cursor.side] += match self.direction {
                _ if frame == DisplayId::ALL_HIDDEN => cursor.weight,
                Direction::Callers if !is_above_stacks => self.step_up(cursor),
                Direction::Callers if !self.has_groups_below(cursor) => self.start_at_leaves(cursor),
                _ => self.step_down(cursor, is_above_stacks, least_limit)?,
            };
        }
        branch.node.self_weight = self_weight.with_base_scaled(frames.samples.base_scale());
        if frames.merges_functions(frame) {
            let original = |cursor: &Cursor| Original {
                side: cursor.side,
                frame: self.side(cursor).stacks().frame[cursor.node.index()],
            };
            branch.node.part =
                frames.heaviest_part(frame, branch.cursors.iter().map(|cursor| (original(cursor), cursor.magnitude)));
        }
        Ok(())
    }

    /// Groups `child_cursors` by display frame, and makes a branch of each group that is wide enough. Nearly all groups
    /// are too narrow, and only add to the parent's `pruned`.
    fn group_children(&mut self, parent: &mut Node, least_width: f64) -> Vec<Branch> {
        let samples = &self.frames.samples;
        let scales = BySide { main: samples.main.scale, base: samples.base_scale() };
        for cursor in &self.child_cursors {
            self.widths[cursor.frame.index()] += cursor.magnitude * scales[cursor.side];
        }
        let mut wide: HashMap<DisplayId, Vec<Cursor>> = HashMap::default();
        let mut pruned = BySide { main: self.skipped_weight, base: 0.0 };
        for cursor in &self.child_cursors {
            if self.widths[cursor.frame.index()] >= least_width {
                wide.entry(cursor.frame).or_default().push(*cursor);
            } else {
                pruned[cursor.side] += cursor.weight;
            }
        }
        self.child_cursors.iter().for_each(|cursor| self.widths[cursor.frame.index()] = 0.0);
        parent.pruned = pruned.with_base_scaled(scales.base);
        let mut children: Vec<Branch> =
            wide.into_iter().map(|(frame, cursors)| self.branch(frame, parent.depth + 1, cursors)).collect();
        children.sort_unstable_by(|a, b| b.node.width.total_cmp(&a.node.width).then(a.node.frame.cmp(&b.node.frame)));
        children
    }

    /// Adds a child cursor for each of the nearest shown descendants. Returns the cursor's self weight, which includes
    /// the self weight of the hidden and collapsed nodes on the way to those descendants.
    ///
    /// The root and the groups have no self weight. There, the weight goes to the child `(all frames hidden)` instead.
    fn step_down(&mut self, cursor: Cursor, is_above_stacks: bool, least_limit: f64) -> Result<f64, Overrun> {
        let (frames, side) = (self.frames, self.side(&cursor));
        let (stacks, weights, magnitude) = (side.stacks(), &side.weights, side.weights.magnitude());
        let collapsing_frame = if frames.collapses(cursor.frame) { cursor.frame } else { DisplayId::HIDDEN };
        let (mut self_weight, mut self_magnitude) = (weights.self_weight[cursor.node.index()], 0.0);
        let fanout_of = |node: StackId| {
            let Shortcut { fanouts, least_hidden_limit } = self.shortcut?;
            fanouts.of(stacks, node, least_limit.min(least_hidden_limit))
        };
        // The ranges of nodes that have yet to be visited. Each range is one or more whole subtrees of siblings.
        let mut pending: Vec<Range<usize>> = Vec::new();
        let (mut steps, mut skipped_weight) = (0, 0.0);
        // If the shortcut applies to `node`, this queues only the children that may be wide, and returns true.
        let mut take_shortcut = |node: StackId, pending: &mut Vec<Range<usize>>| {
            let Some(fanout) = fanout_of(node) else { return false };
            pending.extend(fanout.may_be_wide.iter().map(|child| stacks.subtree(child.node)));
            skipped_weight += fanout.narrow_weight;
            true
        };
        if !take_shortcut(cursor.node, &mut pending) {
            pending.push(cursor.node.index() + 1..stacks.subtree(cursor.node).end);
        }
        while let Some(Range { start: mut node, end }) = pending.pop() {
            while node < end {
                steps += 1;
                let after_subtree = stacks.end[node].index();
                if magnitude[node] == 0.0 {
                    node = after_subtree;
                    continue;
                }
                let frame = frames.display_at(side, node);
                if frame == DisplayId::HIDDEN || frame == collapsing_frame {
                    self_weight += weights.self_weight[node];
                    self_magnitude += weights.self_weight[node].abs();
                    node = if take_shortcut(StackId::at(node), &mut pending) { after_subtree } else { node + 1 };
                } else {
                    self.child_cursors.push(cursor_at(side, StackId::at(node), frame));
                    node = after_subtree;
                }
            }
        }
        self.skipped_weight += skipped_weight;
        frames.samples.budget.spend(steps)?;
        if is_above_stacks && self_magnitude > 0.0 {
            let frame = DisplayId::ALL_HIDDEN;
            self.child_cursors.push(Cursor { frame, weight: self_weight, magnitude: self_magnitude, ..cursor });
            return Ok(0.0);
        }
        Ok(self_weight)
    }

    fn has_groups_below(&self, cursor: Cursor) -> bool {
        let side = self.side(&cursor);
        let first_child = side.stacks().subtree(cursor.node).nth(1);
        first_child.is_some_and(|child| side.is_group(side.stacks().frame[child]))
    }

    /// Begins an inverted graph: adds a child cursor for the last shown frame of each stack below the cursor. Returns
    /// the cursor's self weight, which is always zero.
    fn start_at_leaves(&mut self, cursor: Cursor) -> f64 {
        let side = self.side(&cursor);
        for node in side.stacks().subtree(cursor.node) {
            let weight = side.weights.self_weight[node];
            if weight != 0.0 {
                let Anchor { node, frame } = self.anchors[cursor.side].at(self.frames, side, node);
                self.child_cursors.push(Cursor { frame, node, weight, magnitude: weight.abs(), ..cursor });
            }
        }
        0.0
    }

    /// Adds a child cursor for the nearest shown caller. Returns the cursor's self weight: all of its weight if there
    /// is no such caller, and otherwise zero.
    fn step_up(&mut self, cursor: Cursor) -> f64 {
        let Anchor { node, frame } = self.anchors[cursor.side].above(cursor.node);
        if node == StackId::ROOT {
            return cursor.weight;
        }
        self.child_cursors.push(Cursor { frame, node, ..cursor });
        0.0
    }
}

fn cursor_at(side: &Side, node: StackId, frame: DisplayId) -> Cursor {
    let (weight, magnitude) = (side.weights.total[node.index()], side.weights.magnitude()[node.index()]);
    Cursor { frame, side: side.id(), node, weight, magnitude }
}
