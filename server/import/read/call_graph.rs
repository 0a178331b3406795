//! Estimates stacks from pairs of caller and callee. Each function keeps its self cost exactly.

use std::collections::BinaryHeap;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::profile::{Builder, FrameId, MetricId, StackId};

/// A function's second and later paths are followed while they carry this share of the total.
const LEAST_SHARE: f64 = 1e-5;
const MOST_PATHS: usize = 1_000_000;

#[derive(Default)]
struct Function {
    self_costs: Vec<f64>,
    /// What its calls of each other function cost, in the first metric.
    calls: IndexMap<usize, f64, RandomState>,
}

#[derive(Default)]
pub struct CallGraph {
    functions: IndexMap<FrameId, Function, RandomState>,
}

impl CallGraph {
    fn index(&mut self, frame: FrameId) -> usize {
        let entry = self.functions.entry(frame);
        let index = entry.index();
        entry.or_default();
        index
    }

    /// Adds to a function's self cost in each metric.
    pub fn cost(&mut self, frame: FrameId, costs: &[f64]) {
        let self_costs = &mut self.functions.entry(frame).or_default().self_costs;
        self_costs.resize(self_costs.len().max(costs.len()), 0.0);
        self_costs.iter_mut().zip(costs).for_each(|(sum, cost)| *sum += cost);
    }

    pub fn call(&mut self, caller: FrameId, callee: FrameId, cost: f64) {
        let (caller, callee) = (self.index(caller), self.index(callee));
        if caller != callee {
            *self.functions[caller].calls.entry(callee).or_default() += cost.max(0.0);
        }
    }

    /// The roots, and for each other function the caller on its costliest path from one.
    fn spanning_forest(&self, inclusive: &[f64]) -> (Vec<usize>, Vec<Option<usize>>) {
        let mut called = vec![0.0; inclusive.len()];
        self.functions
            .values()
            .flat_map(|function| &function.calls)
            .for_each(|(&callee, cost)| called[callee] += cost + f64::MIN_POSITIVE);
        // A function that nothing calls is a root. In a cycle, the one with the most cost from outside is.
        let mut order: Vec<usize> = (0..inclusive.len()).collect();
        order.sort_by(|&a, &b| {
            (called[a] > 0.0)
                .cmp(&(called[b] > 0.0))
                .then((inclusive[b] - called[b]).total_cmp(&(inclusive[a] - called[a])))
        });
        let (mut roots, mut parents, mut is_reached) =
            (Vec::new(), vec![None; inclusive.len()], vec![false; inclusive.len()]);
        let (mut edges, mut order) = (BinaryHeap::new(), order.into_iter().peekable());
        loop {
            let root = order.next_if(|&next| called[next] == 0.0 || edges.is_empty());
            let Some((_, function, parent)) = root.map(|root| (0, root, None)).or_else(|| edges.pop()) else {
                return (roots, parents);
            };
            if !std::mem::replace(&mut is_reached[function], true) {
                roots.extend(root);
                parents[function] = parent;
                edges.extend(
                    self.functions[function]
                        .calls
                        .iter()
                        .map(|(&callee, cost)| (cost.to_bits(), callee, Some(function))),
                );
            }
        }
    }

    pub fn finish(self, metrics: &[MetricId], builder: &mut Builder) {
        builder.warn(match self.functions.values().all(|function| function.calls.is_empty()) {
            true => "The file has each function's self cost, but no calls, so every stack is one frame.",
            false => "The file has pairs of caller and callee, but no stacks. Each function's self cost is exact; its paths and its total are estimates.",
        });
        let self_cost = |function: &Function| function.self_costs.first().map_or(0.0, |cost| cost.abs());
        let inclusive: Vec<f64> = self
            .functions
            .values()
            .map(|function| self_cost(function) + function.calls.values().sum::<f64>())
            .collect();
        let least = self.functions.values().map(self_cost).sum::<f64>() * LEAST_SHARE;
        let (roots, parents) = self.spanning_forest(&inclusive);
        // A function hands its flow to its callees in proportion to their costs.
        let mut pending: Vec<_> = roots.iter().map(|&root| (root, StackId::ROOT, 0, inclusive[root], true)).collect();
        let (mut paths, mut path, mut is_on_path) =
            (vec![Vec::new(); inclusive.len()], Vec::new(), vec![false; inclusive.len()]);
        let mut extra_paths = 0;
        while let Some((function, above, depth, flow, is_main)) = pending.pop() {
            path.drain(depth..).for_each(|left: usize| is_on_path[left] = false);
            path.push(function);
            is_on_path[function] = true;
            let Some((&frame, Function { calls, .. })) = self.functions.get_index(function) else { continue };
            let stack = builder.tree.child(above, frame);
            paths[function].push((stack, flow.max(f64::MIN_POSITIVE)));
            for (&callee, cost) in calls.iter().take_while(|_| is_main || flow > least) {
                let (flow, is_main) = (
                    flow * cost / inclusive[function].max(f64::MIN_POSITIVE),
                    is_main && parents[callee] == Some(function),
                );
                if is_main || !is_on_path[callee] && flow > least && extra_paths < MOST_PATHS {
                    extra_paths += usize::from(!is_main);
                    pending.push((callee, stack, depth + 1, flow, is_main));
                }
            }
        }
        builder.default_metric = metrics.first().copied();
        let series = builder.series_for(&Vec::new(), metrics, false);
        for (function, paths) in self.functions.values().zip(paths) {
            let (whole, mut flowed, mut given) =
                (paths.iter().map(|(_, flow)| flow).sum::<f64>(), 0.0, vec![0.0; metrics.len()]);
            for (at, &(stack, flow)) in paths.iter().enumerate() {
                flowed += flow;
                // Rounding the running sum keeps the parts whole and their sum exact.
                let costs = given.iter_mut().enumerate().map(|(metric, given)| {
                    let cost = function.self_costs.get(metric).copied().unwrap_or(0.0);
                    let due = if at + 1 == paths.len() { cost } else { (cost * (flowed / whole)).trunc() };
                    due - std::mem::replace(given, due)
                });
                builder.add(series, stack, None, costs);
            }
        }
    }
}
