//! Finds the call of an operator that each launch counts toward, and what that call costs.
//!
//! `aten::linear` may cast its inputs, and then call `aten::addmm`. The call's cost is that of the product inside it, in the
//! type that it multiplied in. The casts are time that could be won.

use fixedbitset::FixedBitSet;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::hosts::{HostSpan, Hosts, SpanId};
use super::work::HostNames;
use crate::profile::{ArgumentsId, Builder, Cost, FrameId, Operation, OperationId, OperatorCallId, StackId, StringId};

/// What the arguments of an operator's span say.
#[derive(Clone, Copy, Default)]
pub struct SpanFacts {
    pub cost: Option<Cost>,
    generated_file: StringId,
}

struct CallSums {
    frame: FrameId,
    generated_file: StringId,
    /// Of the spans inside the call that have operations, and of those that only move bytes.
    arithmetic: Cost,
    traffic: u64,
    has_kernel_without_cost: bool,
}

pub struct OperatorCalls {
    names: HostNames,
    /// The frames that are operators.
    operators: FixedBitSet,
    /// By the stack of a launch: how many spans out its operator is.
    distances: HashMap<StackId, Option<usize>>,
    facts: HashMap<(FrameId, ArgumentsId), SpanFacts>,
    counted_spans: HashSet<SpanId>,
    calls: IndexMap<SpanId, CallSums, RandomState>,
}

impl OperatorCalls {
    pub fn new(names: HostNames, operators: FixedBitSet) -> Self {
        let (distances, facts, counted_spans, calls) = Default::default();
        Self { names, operators, distances, facts, counted_spans, calls }
    }

    /// `launch` is from `Join::call`. A memset needs no formula, since it only prepares a kernel's output.
    pub fn add(&mut self, launch: u32, is_copy: bool, hosts: &Hosts, builder: &mut Builder) -> Option<OperatorCallId> {
        if self.operators.is_clear() {
            return None;
        }
        let distance = self.distance_to_operator(launch, hosts, builder)?;
        let around = hosts.spans_around(launch, builder).take(distance + 1);
        let spans: Vec<HostSpan> = around.filter(|span| self.operators.contains(span.frame.index())).collect();
        let outermost = spans.last()?;
        let mut costs = Vec::new();
        for span in spans.iter().rev() {
            costs.extend(self.facts_of(span, builder).cost.map(|cost| (span.id, cost)));
        }
        let generated_file = self.facts_of(outermost, builder).generated_file;
        let entry = self.calls.entry(outermost.id);
        let id = OperatorCallId::at(entry.index());
        let sums = entry.or_insert(CallSums {
            frame: outermost.frame,
            generated_file,
            arithmetic: Cost::default(),
            traffic: 0,
            has_kernel_without_cost: false,
        });
        match costs.iter().find(|(_, cost)| cost.flops > 0).or(costs.first()) {
            None => sums.has_kernel_without_cost |= !is_copy,
            Some(&(span, _)) if !self.counted_spans.insert(span) => {}
            Some((_, Cost { flops: 0, bytes, .. })) => sums.traffic = sums.traffic.saturating_add(*bytes),
            Some((_, cost)) => {
                let Cost { flops, bytes, .. } = sums.arithmetic;
                sums.arithmetic =
                    Cost { flops: flops.saturating_add(cost.flops), bytes: bytes.saturating_add(cost.bytes), ..*cost };
            }
        }
        Some(id)
    }

    fn distance_to_operator(&mut self, launch: u32, hosts: &Hosts, builder: &Builder) -> Option<usize> {
        *self.distances.entry(hosts.span_of_call(launch)?.stack).or_insert_with(|| {
            let around = hosts.spans_around(launch, builder).enumerate();
            let (distances, names): (Vec<usize>, Vec<&str>) = around
                .filter(|(_, span)| self.operators.contains(span.frame.index()))
                .map(|(distance, span)| (distance, builder.describe(span.frame).symbol))
                .unzip();
            (self.names.outermost_operator)(&names).map(|index| distances[index])
        })
    }

    pub fn facts_of(&mut self, span: &HostSpan, builder: &mut Builder) -> SpanFacts {
        *self.facts.entry((span.frame, span.arguments)).or_insert_with(|| {
            let arguments: Value = serde_json::from_str(builder.describe_arguments(span.arguments)).unwrap_or_default();
            let cost = (self.names.cost_of)(builder.describe(span.frame).symbol, &arguments);
            SpanFacts { cost, generated_file: builder.text(arguments["kernel_file"].as_str().unwrap_or_default()) }
        })
    }

    pub fn finish(self, builder: &mut Builder) {
        let mut operations: IndexSet<Operation, RandomState> = IndexSet::default();
        for CallSums { frame, generated_file, arithmetic, traffic, has_kernel_without_cost } in self.calls.into_values()
        {
            // A library's operator may need what it does beside its products.
            let is_plain_product = arithmetic.flops > 0 && builder.describe(frame).symbol.starts_with("aten::");
            let bytes = arithmetic.bytes.saturating_add(if is_plain_product { 0 } else { traffic });
            let cost = (bytes > 0 && !has_kernel_without_cost).then_some(Cost { bytes, ..arithmetic });
            let (index, _) = operations.insert_full(Operation { frame, cost, generated_file });
            builder.operators.add_call(OperationId::at(index));
        }
        builder.operators.operations.extend(operations);
    }
}
