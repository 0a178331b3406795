//! Merges whole profiles, called parts, into one profile. The label `source` tells the parts apart.

use std::ops::Range;

use super::builder::Builder;
use super::shift::Extent;
use crate::profile::code::places::Place;
use crate::profile::tracks::clock::Clock;
use crate::profile::{
    ArgumentsId, CapturedLaunch, Collective, CollectiveId, FrameId, FrameSpec, Labels, LabelsId, MappingId, MetricId,
    Operation, OperationId, OperatorCallId, Operators, Profile, RecordedStep, SeriesId, StackId, StringId, TimeBase,
    WorkClass,
};

pub const MAX_PARTS: usize = 4096;
const SOURCE: &str = "source";

/// A part whose samples have times.
pub struct TimedPart {
    clock: Option<Clock>,
    duration: i64,
    /// What the builder holds of this part.
    extent: Range<Extent>,
}

pub struct CopiedCode {
    /// The merge's copy of each of the part's stacks.
    stacks: Vec<StackId>,
    /// What the part's first operator call is in the merge.
    first_call: u32,
}

impl Builder {
    /// The part's times count from its own start, until [`Self::line_up`] moves them.
    pub fn absorb(&mut self, mut part: Profile, source: &str) -> Option<TimedPart> {
        let CopiedCode { stacks, first_call } = self.absorb_code(&part);
        let metrics: Vec<MetricId> = part.metrics.iter().map(|metric| self.metric(&metric.name, metric.unit)).collect();
        self.default_metric.get_or_insert(metrics[part.default_metric.index()]);
        let configs: Vec<u32> = part.launch_configs.iter().map(|&config| self.launch_config(config)).collect();
        let arguments: Vec<ArgumentsId> =
            (0..part.arguments.len()).map(|index| self.arguments(part.arguments.get(StringId::at(index)))).collect();
        let sample_labels: Vec<LabelsId> = (part.sample_labels.iter())
            .map(|labels| {
                let copy = self.labels(labels.iter().map(|&(key, value)| (part.text(key), part.text(value))));
                LabelsId::at(self.sample_labels.insert_full(copy).0)
            })
            .collect();
        let collectives: Vec<CollectiveId> = (part.collectives.iter())
            .map(|&collective| {
                let texts = [collective.name, collective.group, collective.members];
                let [name, group, members] = texts.map(|text| self.text(part.text(text)));
                self.collective(Collective { name, group, members, ..collective })
            })
            .collect();
        let (before, first_series) = (self.extent(), self.series.len());
        let moved = |series: SeriesId| SeriesId::at(first_series + series.index());
        for mut series in std::mem::take(&mut part.series) {
            series.labels = self.with_source(&part, &series.labels, source);
            series.sample_labels.iter_mut().for_each(|labels| *labels = sample_labels[labels.index()]);
            series.each_stack(|stack| *stack = stacks[stack.index()]);
            series.each_arguments(|id| *id = arguments[id.index()]);
            series.columns.iter_mut().for_each(|(metric, _)| *metric = metrics[metric.index()]);
            for activity in series.track.activities_mut() {
                activity.operator_call.iter_mut().for_each(|call| call.0 += first_call);
                activity.config = configs[activity.config as usize];
                if let WorkClass::Communication(collective) = &mut activity.class {
                    *collective = collectives[collective.index()];
                }
            }
            series.track.each_series(|id| *id = moved(*id));
            self.series.push(series);
        }
        self.steps.extend(part.steps.iter().map(|&step| RecordedStep { series: moved(step.series), ..step }));
        self.absorb_annotations(&mut part, &arguments, source);
        part.about.devices.into_iter().for_each(|device| self.device(device));
        self.about.metadata.insert(source.into(), part.about.format);
        (part.duration > 0).then_some(TimedPart {
            clock: part.clock,
            duration: part.duration,
            extent: before..self.extent(),
        })
    }

    /// Copies a part's stacks and operators, and none of its time.
    pub fn absorb_code(&mut self, part: &Profile) -> CopiedCode {
        let mappings: Vec<MappingId> = (part.mappings.iter())
            .map(|mapping| {
                self.mapping(part.text(mapping.path), part.text(mapping.build_id), mapping.base, mapping.offsets)
            })
            .collect();
        let frames: Vec<FrameId> = (part.frames.iter())
            .map(|frame| {
                let function = &part.functions[frame.function.index()];
                let copy = self.frame(FrameSpec {
                    symbol: part.text(function.symbol),
                    path: part.text(function.path),
                    file: part.text(function.file),
                    line: frame.line,
                    address: frame.address,
                    mapping: mappings[frame.mapping.index()],
                    kind: function.kind,
                    ..FrameSpec::default()
                });
                self.merged_parts.origins.insert(self.function_of(copy), function.origin);
                if frame.has_shapes() { self.with_shapes(copy, part.text(frame.shapes)) } else { copy }
            })
            .collect();
        self.merged_parts.files.add(part, Place::File);
        self.merged_parts.binaries.add(part, Place::Binary);
        let mut stacks = vec![StackId::ROOT];
        for (parent, frame) in part.stacks.parent.iter().zip(&part.stacks.frame).skip(1) {
            stacks.push(self.tree.child(stacks[parent.index()], frames[frame.index()]));
        }
        let Operators { operations, calls, captures, .. } = &part.operators;
        let (first_operation, first_call) = (self.operators.operations.len() as u32, self.operators.calls.len() as u32);
        for operation in operations {
            let (frame, generated_file) =
                (frames[operation.frame.index()], self.text(part.text(operation.generated_file)));
            self.operators.operations.push(Operation { frame, generated_file, ..*operation });
        }
        self.operators.calls.extend(calls.iter().map(|operation| OperationId(first_operation + operation.0)));
        for launches in captures {
            let copies = launches.iter().map(|launch| CapturedLaunch {
                stack: stacks[launch.stack.index()],
                kernel: self.text(part.text(launch.kernel)),
                operator_call: launch.operator_call.map(|call| OperatorCallId(first_call + call.0)),
                ..*launch
            });
            let copies = copies.collect();
            self.operators.captures.push(copies);
        }
        CopiedCode { stacks, first_call }
    }

    fn with_source(&mut self, part: &Profile, labels: &Labels, source: &str) -> Labels {
        let source = part.label(labels, SOURCE).next().map_or(source.into(), |inner| format!("{source}/{inner}"));
        let labels = labels.iter().map(|&(key, value)| (part.text(key), part.text(value)));
        self.labels(labels.filter(|&(key, _)| key != SOURCE).chain([(SOURCE, &*source)]))
    }

    fn absorb_annotations(&mut self, part: &mut Profile, arguments: &[ArgumentsId], source: &str) {
        let annotations = std::mem::take(&mut *part.annotations);
        for mut track in annotations.marker_tracks {
            track.labels = self.with_source(part, &track.labels, source);
            for marker in &mut track.markers {
                marker.name = self.text(part.text(marker.name));
                marker.arguments = arguments[marker.arguments.index()];
            }
            self.annotations.marker_tracks.push(track);
        }
        for mut counter in annotations.counters {
            counter.labels = self.with_source(part, &counter.labels, source);
            counter.name = self.text(part.text(counter.name));
            self.annotations.counters.push(counter);
        }
    }

    /// Parts that overlap on one clock, such as the ranks of a job, count from the start of the earliest of them.
    pub fn line_up(&mut self, mut parts: Vec<TimedPart>) {
        parts.sort_by_key(|part| part.clock);
        let mut groups: Vec<Overlapping> = Vec::new();
        for part in &parts {
            let Some(clock) = part.clock else { continue };
            let end = clock.zero.saturating_add(part.duration);
            match groups.last_mut() {
                Some(group) if group.clock.kind == clock.kind && clock.zero < group.end => {
                    group.end = group.end.max(end);
                    self.shift(&part.extent, clock.zero.saturating_sub(group.clock.zero));
                }
                _ => groups.push(Overlapping { clock, end }),
            }
        }
        if let [only] = &groups[..]
            && parts.iter().all(|part| part.clock.is_some())
        {
            self.time_base = TimeBase::System(only.clock.zero);
        }
    }
}

struct Overlapping {
    /// The clock of the earliest of the overlapping parts.
    clock: Clock,
    end: i64,
}
