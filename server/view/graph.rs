//! Grows a graph from its top. A node stands for a set of source nodes, and a narrow one is never
//! opened, so the work follows the size of the picture and not that of the profile.

use super::shown::Shown;
use super::{ShownId, Side, View};
use crate::profile::{Key, StackId};

/// The main profile's weight and the base's, before `normalize`.
pub type Pair = [f64; 2];

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Callees,
    Callers,
}

pub struct Node {
    /// `None` for the root.
    pub parent: Option<u32>,
    pub frame: ShownId,
    pub total: Pair,
    pub own: Pair,
    /// The weight of the children that are too narrow to be in the graph.
    pub pruned: Pair,
    /// Both sides' magnitudes together.
    pub width: f64,
}

/// Nodes in depth-first order, wider siblings first.
pub struct Graph {
    pub nodes: Vec<Node>,
    /// The node that is zoomed to. The nodes before it are the path to it.
    pub focus: usize,
    pub min_width: f64,
    /// What the base's weights are to be multiplied by.
    pub base_scale: f64,
}

/// A source node, with the weight that reaches it along the path of an output node.
#[derive(Clone, Copy)]
struct Cursor {
    frame: ShownId,
    node: StackId,
    side: u8,
    weight: f64,
    mass: f64,
}

struct Branch {
    node: Node,
    cursors: Vec<Cursor>,
}

struct Grower<'a> {
    view: &'a View<'a>,
    direction: Direction,
    /// For each side and source node, the outermost node of the nearest shown frame at or above it.
    anchors: Vec<Vec<StackId>>,
    found: Vec<Cursor>,
    /// For each shown frame, its place among the children being grouped.
    places: Vec<u32>,
}

const NO_PLACE: u32 = u32::MAX;

impl View<'_> {
    /// The flame graph of the view.
    pub fn graph(&self, min_width: f64, max_nodes: usize) -> Graph {
        let direction = if self.params.invert { Direction::Callers } else { Direction::Callees };
        let mut grower = Grower::new(self, direction);
        let roots = (0..self.sides.len()).map(|side| grower.cursor(side, 0, ShownId::ROOT)).collect();
        let root = grower.branch(ShownId::ROOT, roots);
        let (path, top) = grower.follow(root, &self.params.focus);
        grower.grow(path, top, min_width, max_nodes)
    }

    /// The graph of what calls `frame`, or of what it calls. Recursion counts once.
    pub fn graph_around(&self, frame: ShownId, direction: Direction, min_width: f64, max_nodes: usize) -> Graph {
        if frame == ShownId::ALL_HIDDEN {
            let total = self.sums()[frame.index()].total;
            let node = Node { parent: None, frame, total, own: total, pruned: [0.0; 2], width: total[0] + total[1] };
            return Graph { nodes: vec![node], focus: 0, min_width, base_scale: 1.0 };
        }
        let mut grower = Grower::new(self, direction);
        let mut cursors = Vec::new();
        for (at, side) in self.sides.iter().enumerate() {
            let calls = side.stacks().outermost(|source| side.shown[source.index()] == frame);
            cursors.extend(calls.map(|node| grower.cursor(at, node.index(), frame)).filter(|cursor| cursor.mass > 0.0));
        }
        let top = grower.branch(frame, cursors);
        grower.grow(Vec::new(), top, min_width, max_nodes)
    }

    fn anchors(&self, side: &Side) -> Vec<StackId> {
        let stacks = side.stacks();
        let mut anchors = vec![StackId::ROOT; stacks.len()];
        for node in 1..stacks.len() {
            let (frame, above) = (side.shown_at(node), anchors[stacks.parent[node].index()]);
            let repeats = || above != StackId::ROOT && side.shown_at(above.index()) == frame && self.collapses(frame);
            let is_group = stacks.frame[node].index() >= side.profile().frames.len();
            anchors[node] = if frame == ShownId::HIDDEN || is_group || repeats() { above } else { StackId::at(node) };
        }
        anchors
    }
}

impl<'a> Grower<'a> {
    fn new(view: &'a View<'a>, direction: Direction) -> Self {
        let anchors =
            view.sides.iter().filter(|_| direction == Direction::Callers).map(|side| view.anchors(side)).collect();
        Self { view, direction, anchors, found: Vec::new(), places: vec![NO_PLACE; view.shown.len()] }
    }

    fn cursor(&self, side: usize, node: usize, frame: ShownId) -> Cursor {
        let weights = &self.view.sides[side].weights;
        Cursor {
            frame,
            node: StackId::at(node),
            side: side as u8,
            weight: weights.total[node],
            mass: weights.mass()[node],
        }
    }

    fn empty_branch(frame: ShownId) -> Branch {
        let node = Node { parent: None, frame, total: [0.0; 2], own: [0.0; 2], pruned: [0.0; 2], width: 0.0 };
        Branch { node, cursors: Vec::new() }
    }

    fn count(&self, node: &mut Node, cursor: &Cursor) {
        node.total[usize::from(cursor.side)] += cursor.weight;
        node.width += cursor.mass * self.view.sides[usize::from(cursor.side)].scale.abs();
    }

    fn branch(&self, frame: ShownId, cursors: Vec<Cursor>) -> Branch {
        let mut node = Self::empty_branch(frame).node;
        cursors.iter().for_each(|cursor| self.count(&mut node, cursor));
        Branch { node, cursors }
    }

    /// Sets the branch's own weight, and gives its children that are at least `least` wide.
    fn open(&mut self, branch: &mut Branch, least: f64) -> Vec<Branch> {
        let frame = branch.node.frame;
        let is_above_stacks = frame == ShownId::ROOT || matches!(self.view.shown[frame.index()], Shown::Group(..));
        let mut own = [0.0; 2];
        self.found.clear();
        for &cursor in &branch.cursors {
            own[usize::from(cursor.side)] += match self.direction {
                _ if frame == ShownId::ALL_HIDDEN => cursor.weight,
                Direction::Callers if !is_above_stacks => self.step_up(cursor),
                Direction::Callers if !self.has_groups_below(cursor) => self.start_at_leaves(cursor),
                _ => self.step_down(cursor, is_above_stacks),
            };
        }
        let mut children: Vec<Branch> = Vec::new();
        for cursor in &self.found {
            let place = &mut self.places[cursor.frame.index()];
            if *place == NO_PLACE {
                *place = children.len() as u32;
                children.push(Self::empty_branch(cursor.frame));
            }
            let child = &mut children[*place as usize];
            self.count(&mut child.node, cursor);
        }
        for cursor in &self.found {
            let child = &mut children[self.places[cursor.frame.index()] as usize];
            if child.node.width >= least {
                child.cursors.push(*cursor);
            }
        }
        let mut pruned = [0.0; 2];
        children.retain(|Branch { node, cursors }| {
            self.places[node.frame.index()] = NO_PLACE;
            if cursors.is_empty() {
                pruned = [pruned[0] + node.total[0], pruned[1] + node.total[1]];
            }
            !cursors.is_empty()
        });
        children.sort_unstable_by(|a, b| b.node.width.total_cmp(&a.node.width).then(a.node.frame.cmp(&b.node.frame)));
        (branch.node.own, branch.node.pruned) = (own, pruned);
        children
    }

    /// Finds the nearest shown descendants, and returns the weight that ends on the way to them.
    fn step_down(&mut self, cursor: Cursor, is_above_stacks: bool) -> f64 {
        let side = &self.view.sides[usize::from(cursor.side)];
        let (stacks, weights, mass) = (side.stacks(), &side.weights, side.weights.mass());
        let repeat = if self.view.collapses(cursor.frame) { cursor.frame } else { ShownId::HIDDEN };
        let (mut node, end) = (cursor.node.index() + 1, stacks.end[cursor.node.index()].index());
        let (mut own, mut own_mass) = (weights.own[cursor.node.index()], 0.0);
        while node < end {
            let frame = side.shown[stacks.frame[node].index()];
            if mass[node] > 0.0 && (frame == ShownId::HIDDEN || frame == repeat) {
                own += weights.own[node];
                own_mass += weights.own[node].abs();
                node += 1;
                continue;
            }
            if mass[node] > 0.0 {
                self.found.push(Cursor {
                    frame,
                    node: StackId::at(node),
                    weight: weights.total[node],
                    mass: mass[node],
                    ..cursor
                });
            }
            node = stacks.end[node].index();
        }
        if is_above_stacks && own_mass > 0.0 {
            self.found.push(Cursor { frame: ShownId::ALL_HIDDEN, weight: own, mass: own_mass, ..cursor });
            return 0.0;
        }
        own
    }

    fn has_groups_below(&self, cursor: Cursor) -> bool {
        let side = &self.view.sides[usize::from(cursor.side)];
        let (stacks, first) = (side.stacks(), cursor.node.index() + 1);
        first < stacks.end[cursor.node.index()].index() && stacks.frame[first].index() >= side.profile().frames.len()
    }

    fn start_at_leaves(&mut self, cursor: Cursor) -> f64 {
        let side = &self.view.sides[usize::from(cursor.side)];
        for node in cursor.node.index()..side.stacks().end[cursor.node.index()].index() {
            let (weight, anchor) = (side.weights.own[node], self.anchors[usize::from(cursor.side)][node]);
            if weight != 0.0 {
                let frame = if anchor == StackId::ROOT { ShownId::ALL_HIDDEN } else { side.shown_at(anchor.index()) };
                self.found.push(Cursor { frame, node: anchor, weight, mass: weight.abs(), ..cursor });
            }
        }
        0.0
    }

    /// Finds the nearest shown caller, or returns the weight if there is none.
    fn step_up(&mut self, cursor: Cursor) -> f64 {
        let side = &self.view.sides[usize::from(cursor.side)];
        let caller = self.anchors[usize::from(cursor.side)][side.stacks().parent[cursor.node.index()].index()];
        if caller == StackId::ROOT {
            return cursor.weight;
        }
        self.found.push(Cursor { frame: side.shown_at(caller.index()), node: caller, ..cursor });
        0.0
    }

    /// Walks down `focus`. Gives the nodes on the way, and the branch at which it ends.
    fn follow(&mut self, mut at: Branch, focus: &[Key]) -> (Vec<Node>, Branch) {
        let view = self.view;
        let functions = view.identities.find(focus);
        let mut path = Vec::new();
        for &key in focus {
            let mut children = self.open(&mut at, 0.0);
            let function = functions.get(&key.function);
            let wanted = function.and_then(|&(side, function)| view.shown_as(side, function, key.position));
            let family = function.map(|&(side, function)| view.family_of(side, function));
            let position = |test: &dyn Fn(ShownId) -> bool| children.iter().position(|child| test(child.node.frame));
            // The key may be that of an original which, at this level, no longer reads like the one here.
            let next = position(&|child| Some(child) == wanted || view.key(child) == key)
                .or_else(|| position(&|child| family.is_some() && view.family(child) == family));
            match next {
                Some(next) => {
                    let mut child = children.swap_remove(next);
                    child.node.parent = Some(path.len() as u32);
                    path.push(std::mem::replace(&mut at, child).node);
                }
                None if function.is_some() && wanted.is_none_or(|wanted| wanted == at.node.frame) => {}
                None => break,
            }
        }
        (path, at)
    }

    fn grow(&mut self, mut nodes: Vec<Node>, top: Branch, mut min_width: f64, max_nodes: usize) -> Graph {
        let focus = nodes.len();
        let fresh_top = || Branch { node: Node { ..top.node }, cursors: top.cursors.clone() };
        let mut pending = vec![fresh_top()];
        while let Some(mut branch) = pending.pop() {
            if nodes.len() >= max_nodes.max(focus + 1) {
                min_width = (min_width * 4.0).max(1e-7);
                nodes.truncate(focus);
                pending = vec![fresh_top()];
                continue;
            }
            let mut children = self.open(&mut branch, top.node.width * min_width);
            children.iter_mut().for_each(|child| child.node.parent = Some(nodes.len() as u32));
            pending.extend(children.into_iter().rev());
            nodes.push(branch.node);
        }
        Graph { nodes, focus, min_width, base_scale: self.view.sides.get(1).map_or(1.0, |base| base.scale) }
    }
}

impl Graph {
    /// Calls `each` with every stack at or below the focus that has weight of its own, or of children
    /// that are left out: the frames from the top, without the root, and that weight.
    pub fn each_stack<E>(&self, mut each: impl FnMut(&[ShownId], Pair) -> Result<(), E>) -> Result<(), E> {
        let (mut path, mut frames): (Vec<u32>, Vec<ShownId>) = (Vec::new(), Vec::new());
        for (index, node) in self.nodes.iter().enumerate() {
            while path.last().copied() != node.parent {
                path.pop();
                frames.pop();
            }
            path.push(index as u32);
            frames.push(node.frame);
            let weight = [node.own[0] + node.pruned[0], (node.own[1] + node.pruned[1]) * self.base_scale];
            if index >= self.focus && weight != [0.0; 2] {
                each(&frames[1..], weight)?;
            }
        }
        Ok(())
    }
}
