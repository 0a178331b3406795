//! Versions 5 to 7. A section is a run of bytes with an encoding of its own.

use serde::Deserialize;

use super::rows::{StoredCall, StoredFunction};
use crate::profile::tracks::events::{Annotations, Calls, Reading};
use crate::profile::tracks::nesting::SelfTime;
use crate::profile::tracks::series::SampleColumns;
use crate::profile::{
    About, ArgumentsId, CallCount, Clock, Collective, Column, Device, DeviceActivity, Frame, FunctionId, IdleCause,
    Labels, LabelsId, Launch, LaunchConfig, Mapping, MappingId, Metric, MetricId, Profile, RecordedStep, Series,
    SeriesId, Spread, StackId, Stacks, StringId, Strings, Track, WorkClass,
};

#[derive(Deserialize)]
struct StoredProfile<'a, ItsFootprint, ItsCollective, ItsStep> {
    _footprint: ItsFootprint,
    about: About,
    metrics: Vec<Metric>,
    default_metric: MetricId,
    duration: i64,
    clock: Option<Clock>,
    strings: Strings,
    functions: Vec<StoredFunction>,
    frames: Vec<StoredFrame>,
    mappings: Vec<Mapping>,
    stacks: Stacks,
    #[serde(borrow)]
    series: Vec<StoredSeries<'a>>,
    sample_labels: Vec<Labels>,
    launch_configs: Vec<LaunchConfig>,
    collectives: Vec<ItsCollective>,
    steps: Vec<ItsStep>,
    annotations: &'a [u8],
    arguments: &'a [u8],
}

#[derive(Deserialize)]
struct StoredFrame {
    function: FunctionId,
    line: u32,
    address: u64,
    mapping: MappingId,
    shapes: StringId,
}

#[derive(Deserialize)]
struct StoredSeries<'a> {
    labels: Labels,
    #[serde(borrow)]
    track: StoredTrack<'a>,
    columns: Vec<(MetricId, Column)>,
    sample_labels: Vec<LabelsId>,
    timing: StoredTiming,
    samples: &'a [u8],
}

#[derive(Deserialize)]
enum StoredTrack<'a> {
    Sampled,
    Traced { calls: &'a [u8] },
    CallGraph { call_counts: Vec<CallCount> },
    Stream { activities: Vec<StoredActivity> },
    DeviceSummary { activities: Vec<StoredActivity>, spreads: Vec<Spread> },
    Idle { streams: Vec<SeriesId>, causes: Vec<IdleCause>, memory: &'a [u8] },
    PeakMemory,
}

/// Version 5 has `false` or `true` here, which encode as the first two variants.
#[derive(Deserialize)]
enum StoredTiming {
    Untimed,
    Timed,
    OfCalls(SelfTime),
}

#[derive(Deserialize)]
struct StoredSamples {
    stacks: Vec<StackId>,
    #[serde(with = "crate::profile::packing::deltas")]
    starts: Vec<i64>,
    durations: Vec<i64>,
}

#[derive(Deserialize)]
struct StoredActivity {
    config: u32,
    launch: Option<Launch>,
    arguments: ArgumentsId,
    class: WorkClass,
}

#[derive(Deserialize)]
struct StoredCollective {
    name: StringId,
    group: StringId,
    group_size: u32,
    bytes: u64,
}

#[derive(Deserialize)]
struct StoredStep {
    series: SeriesId,
    number: i64,
    start: i64,
    end: i64,
}

impl From<StoredCollective> for Collective {
    fn from(StoredCollective { name, group, group_size, bytes }: StoredCollective) -> Self {
        Self { name, group, group_size, bytes, ..Self::default() }
    }
}

impl From<StoredStep> for RecordedStep {
    fn from(StoredStep { series, number, start, end }: StoredStep) -> Self {
        Self { series, number: Some(number), batch: None, start, end }
    }
}

type Version5Or6<'a> = StoredProfile<'a, [u64; 2], StoredCollective, StoredStep>;
type DecodeCalls = fn(&[u8]) -> postcard::Result<Calls>;

pub fn decode_version_5(bytes: &[u8]) -> postcard::Result<Profile> {
    postcard::from_bytes::<Version5Or6>(bytes)?.upgrade(calls_with_times)
}

pub fn decode_version_6(bytes: &[u8]) -> postcard::Result<Profile> {
    postcard::from_bytes::<Version5Or6>(bytes)?.upgrade(calls_with_differences)
}

pub fn decode_version_7(bytes: &[u8]) -> postcard::Result<Profile> {
    postcard::from_bytes::<StoredProfile<[u64; 3], Collective, RecordedStep>>(bytes)?.upgrade(calls_with_differences)
}

fn calls_with_times(bytes: &[u8]) -> postcard::Result<Calls> {
    Ok(Calls(postcard::from_bytes::<Vec<StoredCall>>(bytes)?.into_iter().map(Into::into).collect()))
}

/// Each start is a distance from the start before, and each end is a duration.
fn calls_with_differences(bytes: &[u8]) -> postcard::Result<Calls> {
    let (mut calls, mut start) = (calls_with_times(bytes)?, 0_i64);
    for call in &mut calls.0 {
        start = start.wrapping_add(call.start);
        (call.start, call.end) = (start, start.wrapping_add(call.end));
    }
    Ok(calls)
}

impl<Footprint, C: Into<Collective>, S: Into<RecordedStep>> StoredProfile<'_, Footprint, C, S> {
    fn upgrade(self, decode_calls: DecodeCalls) -> postcard::Result<Profile> {
        let frame = |StoredFrame { function, line, address, mapping, shapes }| Frame {
            function,
            line,
            address,
            mapping,
            shapes,
        };
        Ok(Profile {
            about: self.about,
            metrics: self.metrics,
            default_metric: self.default_metric,
            duration: self.duration,
            clock: self.clock,
            strings: self.strings,
            functions: self.functions.into_iter().map(Into::into).collect(),
            frames: self.frames.into_iter().map(frame).collect(),
            mappings: self.mappings,
            stacks: self.stacks,
            series: self.series.into_iter().map(|series| series.upgrade(decode_calls)).collect::<Result<_, _>>()?,
            sample_labels: self.sample_labels,
            launch_configs: self.launch_configs,
            collectives: self.collectives.into_iter().map(Into::into).collect(),
            steps: self.steps.into_iter().map(Into::into).collect(),
            operators: Default::default(),
            recent_threads: Default::default(),
            annotations: postcard::from_bytes::<Annotations>(self.annotations)?.into(),
            arguments: postcard::from_bytes::<Strings>(self.arguments)?.into(),
        })
    }
}

impl StoredSeries<'_> {
    fn upgrade(self, decode_calls: DecodeCalls) -> postcard::Result<Series> {
        let mut series = Series::new(self.labels, Track::Sampled, self.columns);
        series.sample_labels = self.sample_labels;
        if let (StoredTrack::Traced { calls }, StoredTiming::OfCalls(self_time)) = (&self.track, self.timing) {
            series.set_calls(decode_calls(calls)?, self_time);
            return Ok(series);
        }
        series.track = self.track.upgrade(decode_calls)?;
        let StoredSamples { stacks, starts, durations } = postcard::from_bytes(self.samples)?;
        Ok(series.with_samples(SampleColumns { stacks, starts, durations }))
    }
}

impl StoredTrack<'_> {
    fn upgrade(self, decode_calls: DecodeCalls) -> postcard::Result<Track> {
        let activity = |StoredActivity { config, launch, arguments, class }| DeviceActivity {
            config,
            launch,
            arguments,
            class,
            operator_call: None,
        };
        let upgrade = |activities: Vec<StoredActivity>| activities.into_iter().map(activity).collect();
        Ok(match self {
            Self::Sampled => Track::Sampled,
            Self::Traced { calls } => Track::Traced { calls: decode_calls(calls)?.into() },
            Self::CallGraph { call_counts } => Track::CallGraph { call_counts },
            Self::Stream { activities } => Track::Stream { activities: upgrade(activities) },
            Self::DeviceSummary { activities, spreads } => {
                Track::DeviceSummary { activities: upgrade(activities), spreads }
            }
            Self::Idle { streams, causes, memory } => {
                let mut device = Device::new(streams, causes);
                device.memory = postcard::from_bytes::<Vec<Reading>>(memory)?.into();
                Track::Idle(Box::new(device))
            }
            Self::PeakMemory => Track::Memory,
        })
    }
}
