//! Gathers host spans and device work in any order. Then it puts each piece of work under its launch, and finds out why
//! the device was idle in between.

mod backward;
mod captures;
mod classes;
mod classify;
mod hosts;
mod idle;
mod memory;
mod missing;
mod operator_calls;
mod streams;
pub mod work;

use std::hash::{BuildHasher, Hash};

use fixedbitset::FixedBitSet;
use foldhash::fast::{FixedState, RandomState};
use indexmap::{IndexMap, IndexSet};

use crate::profile::build::spans::{Nested, NestedSpan, Span};
use crate::profile::{Batch, Builder, GPU_TIME, HOST_TIME, ImportError, Labels, MetricId, RecordedStep, Unit};
use hosts::Hosts;
use operator_calls::OperatorCalls;
use streams::DeviceSeries;
use work::{Allocation, Attribution, DeviceWork, HostNames, Moment, StepMark, StepRange, Summed};

#[derive(Default)]
pub struct Join {
    /// A span's `tag` is its call.
    pub threads: Vec<(Labels, Vec<Span>)>,
    pub streams: IndexMap<Labels, Vec<DeviceWork>, RandomState>,
    /// Nested ranges of device time, from a recorder that times operators and not their kernels.
    pub device_ranges: Vec<(Labels, Vec<Span>)>,
    pub summed: IndexMap<Labels, Vec<Summed>, RandomState>,
    /// Calls that are known only by the microsecond in which they were running.
    pub calls_at: Vec<(u32, Moment)>,
    pub attributions: Vec<Attribution>,
    pub steps: Vec<StepRange>,
    /// The frames that are the user's ranges, and not operators.
    pub ranges: FixedBitSet,
    /// The frames that are operators.
    pub operators: FixedBitSet,
    /// By the labels of their device.
    pub allocations: IndexMap<Labels, Vec<Allocation>, RandomState>,
    pub names: HostNames,
    calls: IndexSet<CallKey, RandomState>,
}

/// A hash of a recorder's correlation id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallKey(u64);

impl CallKey {
    pub fn of(id: impl Hash) -> Self {
        Self(FixedState::default().hash_one(id))
    }
}

impl Join {
    /// Numbers a recorder's correlation ids from 1. A launch and its work have the same id, and so get the same number.
    pub fn call(&mut self, id: impl Hash) -> u32 {
        self.call_of_key(CallKey::of(id))
    }

    pub fn call_of_key(&mut self, key: CallKey) -> u32 {
        self.calls.insert_full(key).0 as u32 + 1
    }

    /// As [`Self::finish`], for a file that should hold device work. If the file has none, the warning or the error
    /// tells the user to record with `command`.
    pub fn finish_or(self, builder: &mut Builder, command: &str) -> Result<(), ImportError> {
        if self.streams.is_empty() {
            if self.threads.is_empty() && builder.series.is_empty() {
                return Err(ImportError::unreadable(format_args!(
                    "the file has no kernels and no host calls; record with `{command}`"
                )));
            }
            builder.warn(format!(
                "The file has no kernels, copies or memsets, so this is host time alone. Record with `{command}`."
            ));
        }
        self.finish(builder);
        Ok(())
    }

    pub fn finish(mut self, builder: &mut Builder) {
        self.streams.retain(|_, works| !works.is_empty());
        let has_work = !self.streams.is_empty() || !self.summed.is_empty();
        let device_series = has_work.then(|| DeviceSeries::new(self.names, builder));
        let has_device_time = has_work || !self.device_ranges.is_empty();
        let gpu_time = has_device_time.then(|| builder.metric(GPU_TIME, Unit::Nanoseconds));
        let has_spans = self.threads.iter().any(|(_, spans)| !spans.is_empty());
        let host_name = if has_device_time { HOST_TIME } else { "duration" };
        let host_time = has_spans.then(|| builder.metric(host_name, Unit::Nanoseconds));
        builder.default_metric = gpu_time.or(builder.default_metric).or(host_time);

        let call_count = std::mem::take(&mut self.calls).len();
        let threads: Vec<Option<Nested>> =
            self.threads.into_iter().map(|(labels, spans)| nest(labels, host_time, spans, builder)).collect();
        add_steps(&self.steps, &threads, builder);
        add_device_ranges(self.device_ranges, gpu_time, builder);
        let ranges = if has_work { self.ranges } else { FixedBitSet::new() };
        let mut hosts = Hosts::new(threads, call_count, ranges, builder);
        let mut operators = OperatorCalls::new(self.names, self.operators);
        let with_work: FixedBitSet = self.streams.values().flatten().map(|work| work.call as usize).collect();
        captures::keep(&with_work, &hosts, &mut operators, builder);
        let Some(mut device_series) = device_series else {
            operators.finish(builder);
            memory::add_peaks(self.allocations, &[], &hosts, builder);
            return hosts.keep_calls(builder);
        };

        self.calls_at.into_iter().for_each(|(call, moment)| hosts.place_call(call, moment, builder));
        self.attributions.iter().for_each(|attribution| hosts.attribute(attribution, self.names, builder));
        device_series.classifier.prepare(&mut operators, self.streams.values().flatten(), &hosts, builder);
        missing::warn_of_lost_replays(&with_work, &hosts, builder);
        let streams: Vec<_> = (self.streams.into_iter())
            .map(|(labels, works)| device_series.add_stream(labels, works, &mut hosts, &mut operators, builder))
            .collect();
        operators.finish(builder);
        self.summed.into_iter().for_each(|(labels, rows)| device_series.add_summary(labels, &rows, builder));
        device_series.warn(builder);
        let devices = idle::add_devices(&streams, &hosts, builder);
        memory::add_peaks(self.allocations, &devices, &hosts, builder);
        hosts.keep_calls(builder);
    }
}

/// `None` if there are no spans.
fn nest(labels: Labels, metric: Option<MetricId>, mut spans: Vec<Span>, builder: &mut Builder) -> Option<Nested> {
    let count = spans.len();
    spans.retain(|span| span.start <= span.end);
    builder.skip("events that end before they start", (count - spans.len()) as u64);
    if spans.is_empty() { None } else { Some(builder.nest(labels, metric?, spans)) }
}

fn add_steps(steps: &[StepRange], threads: &[Option<Nested>], builder: &mut Builder) {
    const MAX_SPANS_AT_ONCE: usize = 256;
    for &StepRange { thread, mark, start, frame } in steps {
        let Some(nested) = &threads[thread] else { continue };
        let from_start = &nested.spans[nested.spans.partition_point(|span| span.start < start)..];
        let mut candidates = from_start.iter().take_while(|span| span.start == start).take(MAX_SPANS_AT_ONCE);
        let is_the_step = |span: &&NestedSpan| {
            let (_, innermost) = builder.tree.node(span.stack);
            innermost == frame
        };
        if let Some(span) = candidates.find(is_the_step) {
            let (number, batch) = match mark {
                StepMark::Numbered(number) => (Some(number), None),
                StepMark::Served => (None, Batch::of_range(builder.describe(frame).symbol)),
            };
            builder.steps.push(RecordedStep { series: nested.series, number, batch, start, end: span.end });
        }
    }
}

fn add_device_ranges(devices: Vec<(Labels, Vec<Span>)>, gpu_time: Option<MetricId>, builder: &mut Builder) {
    for (labels, ranges) in devices {
        builder.warn(
            "The trace times operators on the device, and has no kernels. Record with `torch.profiler` to see those.",
        );
        if let Some(nested) = nest(labels, gpu_time, ranges, builder) {
            nested.keep_calls(builder);
        }
    }
}
