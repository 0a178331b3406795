//! Finds the function that a person would fix, for a step in some function's weight.
//!
//! When `lookup` loops over a map more often, `main`, `lookup` and several functions of the library all grow. From any of
//! them, the search first follows the growth down as far as one callee explains it. It then goes up to the user's own code.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::steps::BRIEF;
use super::table::{Point, Table};
use crate::profile::Origin;

/// A callee, or a function's self weight, explains the function's growth if it has this share of it.
const EXPLAINS: f64 = 0.75;
/// Growth comes from one caller if this share of it does.
const COMES_FROM: f64 = 0.6;
/// A callee is listed under a change if it has this share of the change.
const LEAST_LISTED: f64 = 0.1;
const MAX_LISTED: usize = 5;
/// A step is looked at in at most this many points on each side.
const MAX_POINTS: usize = 24;
/// A machine's speed varies by up to this factor from one time to another.
const MACHINE_FACTOR: f64 = 1.25;
/// For a few runs it varies by up to this factor, as when a neighbour takes half of the core.
const BRIEF_MACHINE_FACTOR: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Weight {
    /// Without the function's callees.
    #[serde(rename = "self")]
    SelfWeight,
    Total,
}

/// A mean weight on both sides of a step.
#[derive(Clone, Copy, Default)]
pub struct Shift {
    pub before: f64,
    pub after: f64,
}

impl Shift {
    pub fn growth(self) -> f64 {
        self.after - self.before
    }

    /// The growth as a share of the larger weight.
    fn relative(self) -> f64 {
        self.growth() / self.before.abs().max(self.after.abs()).max(f64::MIN_POSITIVE)
    }

    /// What share of `other`'s growth this growth is. It is negative if the two go opposite ways.
    pub fn share_of(self, other: Self) -> f64 {
        if other.growth() == 0.0 { 0.0 } else { self.growth() / other.growth() }
    }
}

#[derive(Clone, Default)]
struct Node {
    self_weight: Shift,
    total: Shift,
    callers: Vec<(usize, Shift)>,
    callees: Vec<(usize, Shift)>,
}

/// The call graph on both sides of a step. Functions are indexes in the table.
#[derive(Clone)]
pub struct StepGraph<'a> {
    table: &'a Table,
    total: Shift,
    is_sampled: bool,
    /// Whether one side of the step has only a few points.
    is_brief: bool,
    nodes: HashMap<usize, Node>,
    absent: Node,
}

impl<'a> StepGraph<'a> {
    pub fn new(table: &'a Table, before: &[&Point], after: &[&Point]) -> Self {
        let (before, after) =
            (&before[before.len().saturating_sub(MAX_POINTS)..], &after[..after.len().min(MAX_POINTS)]);
        let is_sampled = before.iter().chain(after).all(|point| point.weights.sample_weight > 0.0);
        let mut graph = Self {
            table,
            total: Shift::default(),
            is_sampled,
            is_brief: before.len().min(after.len()) <= BRIEF,
            nodes: HashMap::default(),
            absent: Node::default(),
        };
        let mut calls: HashMap<(usize, usize), Shift> = HashMap::default();
        for (points, is_after) in [(before, false), (after, true)] {
            let add = |shift: &mut Shift, weight: f64| {
                *if is_after { &mut shift.after } else { &mut shift.before } += weight / points.len() as f64;
            };
            for point in points {
                add(&mut graph.total, point.weights.total);
                for (function, weights) in point.functions() {
                    let node = graph.nodes.entry(function).or_default();
                    add(&mut node.self_weight, weights.self_weight);
                    add(&mut node.total, weights.total);
                }
                point.calls().for_each(|(call, weight)| add(calls.entry(call).or_default(), weight));
            }
        }
        let mut calls = Vec::from_iter(calls);
        calls.sort_unstable_by_key(|&(call, _)| call);
        for ((caller, callee), shift) in calls {
            graph.nodes.entry(caller).or_default().callees.push((callee, shift));
            graph.nodes.entry(callee).or_default().callers.push((caller, shift));
        }
        graph
    }

    /// The graph as it would be if all but this weight of a function had kept its sum.
    pub fn at_steady_speed(&self, function: usize, weight: Weight) -> Self {
        let (own, mut graph) = (self.shift(function, weight), self.clone());
        let factor = (self.total.before - own.before) / (self.total.after - own.after);
        graph.total.after *= factor;
        for Node { self_weight, total, callers, callees } in graph.nodes.values_mut() {
            let calls = callers.iter_mut().chain(callees).map(|(_, shift)| shift);
            calls.chain([self_weight, total]).for_each(|shift| shift.after *= factor);
        }
        graph
    }

    fn node(&self, function: usize) -> &Node {
        self.nodes.get(&function).unwrap_or(&self.absent)
    }

    pub fn shift(&self, function: usize, weight: Weight) -> Shift {
        if weight == Weight::Total { self.node(function).total } else { self.node(function).self_weight }
    }

    fn is_own(&self, function: usize) -> bool {
        self.table.function(function).origin == Origin::Own
    }

    /// The caller or callee with the largest share of `growth`, if that is at least `least_share`.
    fn largest(calls: &[(usize, Shift)], growth: Shift, least_share: f64) -> Option<(usize, Shift)> {
        let largest = calls.iter().max_by(|(_, a), (_, b)| a.share_of(growth).total_cmp(&b.share_of(growth)))?;
        (largest.1.share_of(growth) >= least_share).then_some(*largest)
    }

    /// The function that a step in a weight of `function` comes from, and which of its weights shows the step.
    pub fn cause(&self, function: usize, weight: Weight) -> (usize, Weight) {
        let innermost = if weight == Weight::Total { self.follow_down(function) } else { function };
        let growth = if weight == Weight::Total { self.node(innermost).total } else { self.node(function).self_weight };
        let cause = self.follow_up(innermost, growth);
        let Node { self_weight, total, .. } = *self.node(cause);
        let is_self = cause == function && weight == Weight::SelfWeight || self_weight.share_of(total) >= EXPLAINS;
        (cause, if is_self { Weight::SelfWeight } else { Weight::Total })
    }

    fn follow_down(&self, start: usize) -> usize {
        let (mut function, growth, mut visited) = (start, self.node(start).total, BTreeSet::from([start]));
        while let Some((callee, _)) = Self::largest(&self.node(function).callees, growth, EXPLAINS)
            && visited.insert(callee)
        {
            function = callee;
        }
        function
    }

    /// A library function stays the cause if its growth comes from many callers, or if the profile has no own code above it.
    fn follow_up(&self, start: usize, growth: Shift) -> usize {
        let (mut function, mut cause, mut visited) = (start, start, BTreeSet::from([start]));
        while let Some((caller, call)) = Self::largest(&self.node(function).callers, growth, COMES_FROM)
            && visited.insert(caller)
        {
            if self.is_own(cause) {
                let (total, above) = (self.node(cause).total, self.node(caller).total);
                let grew_for_this_caller_alone = function == cause && total.relative() / call.relative() < COMES_FROM;
                let caller_grew_as_a_whole =
                    total.share_of(above) < EXPLAINS && above.relative() / total.relative() >= EXPLAINS;
                let is_passing_through = !self.is_own(caller) || above.relative() / total.relative() >= EXPLAINS;
                if !grew_for_this_caller_alone && !is_passing_through {
                    break;
                }
                if self.is_own(caller) && (grew_for_this_caller_alone || caller_grew_as_a_whole) {
                    cause = caller;
                }
            } else if self.is_own(caller) {
                cause = caller;
            }
            function = caller;
        }
        cause
    }

    /// The functions that `function` calls, directly or not.
    fn below(&self, function: usize) -> BTreeSet<usize> {
        let (mut below, mut pending) = (BTreeSet::new(), vec![function]);
        while let Some(caller) = pending.pop() {
            pending.extend(
                self.node(caller).callees.iter().map(|&(callee, _)| callee).filter(|&callee| below.insert(callee)),
            );
        }
        below.remove(&function);
        below
    }

    /// Whether the growth of `function` is a part of that of `cause`, whose callees all grew together.
    pub fn is_part_of(&self, function: usize, cause: usize) -> bool {
        let (part, whole) = (self.node(function).total, self.node(cause).total);
        (!self.is_own(function) || whole.relative() / part.relative() >= 0.5) && self.below(cause).contains(&function)
    }

    /// Whether other causes below a function explain half of the growth of its total.
    pub fn is_explained_by(&self, function: usize, causes: impl Iterator<Item = (usize, Weight)>) -> bool {
        let (below, total) = (self.below(function), self.node(function).total);
        let shares = causes
            .filter(|(cause, _)| below.contains(cause))
            .map(|(cause, weight)| self.shift(cause, weight).share_of(total));
        shares.sum::<f64>() >= 0.5
    }

    /// The functions below a cause whose self weights have most of its growth.
    pub fn callees(&self, cause: usize) -> Vec<(usize, Shift)> {
        let growth = self.node(cause).total;
        let mut callees: Vec<(usize, Shift)> =
            self.below(cause).into_iter().map(|callee| (callee, self.node(callee).self_weight)).collect();
        callees.retain(|(_, shift)| shift.share_of(growth) >= LEAST_LISTED);
        callees.sort_by(|(_, a), (_, b)| b.share_of(growth).total_cmp(&a.share_of(growth)));
        callees.truncate(MAX_LISTED);
        callees
    }

    /// Whether the machine was merely slower or faster, so that the rest of the program changed as the function did.
    pub fn is_machines_doing(&self, function: usize, weight: Weight) -> bool {
        let (own, changed_parts) = (self.shift(function, weight), self.share_of_changed_parts());
        let rest = Shift { before: self.total.before - own.before, after: self.total.after - own.after };
        let factor = if self.is_brief && changed_parts == 1.0 { BRIEF_MACHINE_FACTOR } else { MACHINE_FACTOR };
        let is_slight = |shift: Shift| shift.after < factor * shift.before && shift.before < factor * shift.after;
        if rest.before < 0.2 * self.total.before {
            return self.is_sampled && weight == Weight::Total && is_slight(own) && changed_parts > 0.5;
        }
        self.is_sampled && is_slight(rest) && rest.relative() / own.relative() >= 0.5
    }

    /// The share of the program's own large functions that went the way of the total. It is 0 unless several did.
    fn share_of_changed_parts(&self) -> f64 {
        let is_part = |&(&function, node): &(&usize, &Node)| {
            self.is_own(function) && (0.05..0.7).contains(&(node.total.before / self.total.before))
        };
        let parts: Vec<Shift> = self.nodes.iter().filter(is_part).map(|(_, node)| node.total).collect();
        let changed = parts.iter().filter(|part| part.relative() / self.total.relative() >= 0.3).count();
        if changed >= 2 { changed as f64 / parts.len() as f64 } else { 0.0 }
    }

    /// Whether a new function has only taken over the weight of functions that are gone, or of its caller.
    pub fn is_renamed(&self, function: usize, least_weight: f64) -> bool {
        const LEAST_SHARE_RENAMED: f64 = 0.8;
        let Node { total, callers, .. } = self.node(function);
        let is_gone = |node: &&Node| node.total.after == 0.0 && node.total.before >= least_weight;
        let gone: f64 = self.nodes.values().filter(is_gone).map(|node| node.total.before).sum();
        let moved: f64 = callers.iter().map(|&(caller, _)| (-self.node(caller).self_weight.growth()).max(0.0)).sum();
        total.before == 0.0 && gone + moved >= LEAST_SHARE_RENAMED * total.after
    }
}
