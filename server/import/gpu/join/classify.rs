//! Tells compute, communication and copies apart, and finds out how much each piece of work computed or moved.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use serde_json::Value;

use super::classes::{Class, FirstMatch};
use super::hosts::{HostSpan, Hosts, SpanId};
use super::operator_calls::OperatorCalls;
use super::work::{DeviceWork, HostNames};
use crate::profile::{ArgumentsId, Builder, Collective, CollectiveId, Cost, FrameId, Kind, WorkClass};

/// The spans that describe a collective, or a matrix product, are at most this far out from its launch.
const NEARBY_SPANS: usize = 5;
/// PyTorch's kernels that copy a bias or fill a result. A product may launch them, but they do none of its operations.
const BESIDE_PRODUCTS: [&str; 2] = ["elementwise_kernel", "copy_kernel"];

/// Of the operators with operations, only matrix products are told by their shapes alone. They have one of these in their names.
const PRODUCTS: [&str; 2] = ["mm", "mv"];

#[derive(Clone, Copy)]
struct KernelTraits {
    rule: FirstMatch,
    may_multiply: bool,
}

/// An event's name and arguments, which repeat thousands of times.
type EventText = (FrameId, ArgumentsId);

pub struct Classifier {
    names: HostNames,
    kernels: HashMap<FrameId, KernelTraits>,
    operators: HashMap<FrameId, FirstMatch>,
    copies: HashMap<EventText, WorkClass>,
    collectives: HashMap<EventText, Collective>,
    /// The operations of one call of each operator that is a matrix product.
    matrix_flops: HashMap<FrameId, f64>,
    /// For each call of a matrix product, the duration of all of its kernels.
    product_durations: HashMap<SpanId, f64>,
}

impl Classifier {
    pub fn new(names: HostNames) -> Self {
        Self {
            names,
            kernels: HashMap::default(),
            operators: HashMap::default(),
            copies: HashMap::default(),
            collectives: HashMap::default(),
            matrix_flops: HashMap::default(),
            product_durations: HashMap::default(),
        }
    }

    /// Call this with all work before [`Self::class_of`]. A product's operations are shared among its kernels by duration.
    pub fn prepare<'a>(
        &mut self,
        operators: &mut OperatorCalls,
        works: impl Iterator<Item = &'a DeviceWork> + Clone,
        hosts: &Hosts,
        builder: &mut Builder,
    ) {
        let frames: FixedBitSet = works.clone().map(|work| work.frame.index()).collect();
        let symbols: Vec<&str> = frames.ones().map(|frame| builder.describe(FrameId::at(frame)).symbol).collect();
        for ((frame, symbol), rule) in frames.ones().zip(&symbols).zip(FirstMatch::of_kernels(&symbols)) {
            let may_multiply = !BESIDE_PRODUCTS.iter().any(|word| symbol.contains(word));
            self.kernels.insert(FrameId::at(frame), KernelTraits { rule, may_multiply });
        }
        for work in works {
            let operator = operator_of(work, hosts, builder);
            if let Some(span) = &operator
                && let Some(Cost { flops: flops @ 1.., .. }) = operators.facts_of(span, builder).cost
                && PRODUCTS.iter().any(|word| builder.describe(span.frame).symbol.contains(word))
            {
                self.matrix_flops.insert(span.frame, flops as f64);
            }
            if let Some((call, _)) = self.product_of(work, operator.as_ref(), builder) {
                *self.product_durations.entry(call).or_default() += work.duration().unwrap_or(0) as f64;
            }
        }
    }

    pub fn class_of(&mut self, work: &DeviceWork, hosts: &Hosts, builder: &mut Builder) -> WorkClass {
        let operator = operator_of(work, hosts, builder);
        match self.by_names(work, operator.as_ref(), builder) {
            Class::Copy => {
                *self.copies.entry((work.frame, work.arguments)).or_insert_with(|| describe_copy(work, builder))
            }
            Class::Communication => WorkClass::Communication(self.collective_of(work, hosts, builder)),
            Class::Compute => match (self.product_of(work, operator.as_ref(), builder), work.duration()) {
                (Some((call, flops)), Some(duration @ 1..)) => {
                    WorkClass::Compute { flops: flops * duration as f64 / self.product_durations[&call] }
                }
                _ => WorkClass::PLAIN_COMPUTE,
            },
        }
    }

    fn by_names(&mut self, work: &DeviceWork, operator: Option<&HostSpan>, builder: &Builder) -> Class {
        if work.is_copy {
            return Class::Copy;
        }
        let by_operator = operator.map_or(FirstMatch::NONE, |&HostSpan { frame, .. }| {
            *self.operators.entry(frame).or_insert_with(|| FirstMatch::of_operator(builder.describe(frame).symbol))
        });
        self.kernels[&work.frame].rule.min(by_operator).class()
    }

    /// The call of a matrix product whose operations the work does, and the number of that call's operations.
    fn product_of(
        &mut self,
        work: &DeviceWork,
        operator: Option<&HostSpan>,
        builder: &Builder,
    ) -> Option<(SpanId, f64)> {
        let (call, flops) = (operator?.id, *self.matrix_flops.get(&operator?.frame)?);
        let is_compute = self.by_names(work, operator, builder) == Class::Compute;
        (is_compute && self.kernels[&work.frame].may_multiply).then_some((call, flops))
    }

    /// Each fact comes from the kernel's own arguments, or else from the outermost nearby span that has it.
    fn collective_of(&mut self, work: &DeviceWork, hosts: &Hosts, builder: &mut Builder) -> CollectiveId {
        let around = hosts.spans_around(work.call, builder).take(NEARBY_SPANS);
        let mut events: Vec<EventText> = around.map(|span| (span.frame, span.arguments)).collect();
        events.push((work.frame, work.arguments));
        let mut known = Collective::default();
        for event in events.into_iter().rev() {
            let said =
                *self.collectives.entry(event).or_insert_with(|| describe_collective(event, self.names, builder));
            known = Collective {
                name: if_unset(known.name, said.name),
                group: if_unset(known.group, said.group),
                members: if_unset(known.members, said.members),
                sequence: known.sequence.or(said.sequence),
                peer: known.peer.or(said.peer),
                group_size: if_unset(known.group_size, said.group_size),
                bytes: if_unset(known.bytes, said.bytes),
            };
        }
        builder.collective(known)
    }
}

/// The innermost operator or range around the work's launch.
fn operator_of(work: &DeviceWork, hosts: &Hosts, builder: &Builder) -> Option<HostSpan> {
    let mut around = hosts.spans_around(work.call, builder).take(NEARBY_SPANS);
    around.find(|span| builder.describe(span.frame).kind == Kind::Span)
}

fn if_unset<T: Default + PartialEq>(value: T, fallback: T) -> T {
    if value == T::default() { fallback } else { value }
}

fn parsed(arguments: ArgumentsId, builder: &Builder) -> Value {
    serde_json::from_str(builder.describe_arguments(arguments)).unwrap_or_default()
}

fn describe_collective((frame, arguments): EventText, names: HostNames, builder: &mut Builder) -> Collective {
    let facts = (names.collective_facts)(builder.describe(frame).symbol, &parsed(arguments, builder));
    Collective {
        name: builder.text(&facts.name),
        group: builder.text(&facts.group),
        members: builder.text(&facts.members),
        sequence: facts.sequence,
        peer: facts.peer,
        group_size: facts.group_size,
        bytes: facts.bytes,
    }
}

fn describe_copy(work: &DeviceWork, builder: &Builder) -> WorkClass {
    let arguments = parsed(work.arguments, builder);
    let stated_size = ["bytes", "copy_bytes", "size"].iter().find_map(|name| arguments[name].as_u64());
    // XLA writes `kind_src:pageable kind_dst:device size:1024`.
    let details = arguments["memcpy_details"].as_str().unwrap_or_default();
    let size_in_details = details.split_whitespace().find_map(|pair| pair.strip_prefix("size:")?.parse().ok());
    let texts = [builder.describe(work.frame).symbol, builder.describe_arguments(work.arguments)];
    WorkClass::Copy {
        bytes: stated_size.or(size_in_details).unwrap_or(0),
        is_pageable: texts.iter().any(|text| text.to_lowercase().contains("pageable")),
    }
}
