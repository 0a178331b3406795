//! Versions 1 to 4, which have no sections.

use serde::Deserialize;

use super::rows::{StoredCall, StoredFunction};
use crate::profile::code::names::set_origins;
use crate::profile::tracks::events::{Annotations, Call, Calls};
use crate::profile::tracks::series::SampleColumns;
use crate::profile::{
    About, ArgumentsId, Clock, Column, DeviceActivity, Frame, FrameId, Function, FunctionId, Kind, Labels, Launch,
    LaunchConfig, Mapping, MappingId, Metric, MetricId, Origin, Profile, Series, SeriesId, Spread, StackId, Stacks,
    StringId, Strings, Track, WorkClass,
};

/// A field that a version lacks has the type `()`, which takes no bytes.
#[derive(Deserialize)]
struct StoredProfile<ItsClock, ItsFunction, ItsSeries> {
    about: About,
    metrics: Vec<Metric>,
    default_metric: MetricId,
    duration: i64,
    clock: ItsClock,
    strings: Strings,
    functions: Vec<ItsFunction>,
    frames: Vec<StoredFrame>,
    stack_parents: Vec<StackId>,
    stack_frames: Vec<FrameId>,
    stack_ends: Vec<StackId>,
    series: Vec<ItsSeries>,
    launch_configs: Vec<LaunchConfig>,
}

#[derive(Deserialize)]
struct StoredFrame {
    function: FunctionId,
    line: u32,
    address: u64,
}

#[derive(Deserialize)]
struct StoredSeries<ItsArguments, ItsCalls> {
    labels: Labels,
    stacks: Vec<StackId>,
    #[serde(with = "crate::profile::packing::deltas")]
    starts: Vec<i64>,
    durations: Vec<i64>,
    columns: Vec<(MetricId, Column)>,
    activities: Vec<StoredActivity<ItsArguments>>,
    spreads: Vec<Spread>,
    calls: ItsCalls,
}

type SeriesWithoutEvents = StoredSeries<(), ()>;
type SeriesWithEvents = StoredSeries<ArgumentsId, Vec<StoredCall>>;

#[derive(Deserialize)]
struct StoredActivity<ItsArguments> {
    config: u32,
    launch: Option<StoredLaunch>,
    arguments: ItsArguments,
}

#[derive(Deserialize)]
struct StoredLaunch {
    series: SeriesId,
    start: i64,
}

#[derive(Deserialize)]
struct FunctionWithoutOrigin {
    symbol: StringId,
    demangled: StringId,
    name: StringId,
    path: StringId,
    binary: StringId,
    file: StringId,
    kind: Kind,
    #[serde(with = "postcard::fixint::le")]
    key: u64,
    hashes: [[u8; 8]; 6],
}

impl From<FunctionWithoutOrigin> for Function {
    fn from(stored: FunctionWithoutOrigin) -> Self {
        let FunctionWithoutOrigin { symbol, demangled, name, path, binary, file, kind, key, hashes } = stored;
        let (aligned_binary, aligned_file, origin) = (binary, file, Origin::Own);
        Self { symbol, demangled, name, path, binary, file, aligned_binary, aligned_file, kind, origin, key, hashes }
    }
}

impl<A, C> StoredSeries<A, C> {
    fn upgrade(self, arguments_of: fn(A) -> ArgumentsId, calls_of: fn(C) -> Vec<Call>) -> Series {
        let Self { labels, stacks, starts, durations, columns, activities, spreads, calls } = self;
        let upgrade = |StoredActivity { config, launch, arguments }| DeviceActivity {
            config,
            launch: launch.map(|StoredLaunch { series, start }| Launch { series, start, end: start }),
            arguments: arguments_of(arguments),
            class: WorkClass::PLAIN_COMPUTE,
            operator_call: None,
        };
        let (activities, calls): (Vec<_>, _) = (activities.into_iter().map(upgrade).collect(), calls_of(calls));
        let track = if !spreads.is_empty() {
            Track::DeviceSummary { activities, spreads }
        } else if !activities.is_empty() {
            Track::Stream { activities }
        } else if !calls.is_empty() {
            Track::Traced { calls: Calls(calls).into() }
        } else {
            Track::Sampled
        };
        Series::new(labels, track, columns).with_samples(SampleColumns { stacks, starts, durations })
    }
}

impl From<SeriesWithoutEvents> for Series {
    fn from(stored: SeriesWithoutEvents) -> Self {
        stored.upgrade(|()| ArgumentsId::NONE, |()| Vec::new())
    }
}

impl From<SeriesWithEvents> for Series {
    fn from(stored: SeriesWithEvents) -> Self {
        stored.upgrade(|arguments| arguments, |calls| calls.into_iter().map(Call::from).collect())
    }
}

impl<C, F: Into<Function>, S: Into<Series>> From<StoredProfile<C, F, S>> for Profile {
    fn from(stored: StoredProfile<C, F, S>) -> Self {
        let upgrade = |StoredFrame { function, line, address }| Frame {
            function,
            line,
            address,
            mapping: MappingId::NONE,
            shapes: StringId::EMPTY,
        };
        Self {
            about: stored.about,
            metrics: stored.metrics,
            default_metric: stored.default_metric,
            duration: stored.duration,
            clock: None,
            strings: stored.strings,
            functions: stored.functions.into_iter().map(F::into).collect(),
            frames: stored.frames.into_iter().map(upgrade).collect(),
            mappings: vec![Mapping::default()],
            stacks: Stacks { parent: stored.stack_parents, frame: stored.stack_frames, end: stored.stack_ends },
            series: stored.series.into_iter().map(S::into).collect(),
            sample_labels: vec![Labels::new()],
            launch_configs: stored.launch_configs,
            collectives: Vec::new(),
            steps: Vec::new(),
            operators: Default::default(),
            recent_threads: Default::default(),
            annotations: Default::default(),
            arguments: Default::default(),
        }
    }
}

pub fn decode_version_1_or_2(bytes: &[u8]) -> postcard::Result<Profile> {
    let stored: StoredProfile<(), FunctionWithoutOrigin, SeriesWithoutEvents> = postcard::from_bytes(bytes)?;
    let mut profile = Profile::from(stored);
    set_origins(&mut profile.functions, &profile.strings);
    Ok(profile)
}

pub fn decode_version_3(bytes: &[u8]) -> postcard::Result<Profile> {
    let (_memory, stored): (u64, StoredProfile<(), StoredFunction, SeriesWithoutEvents>) = postcard::from_bytes(bytes)?;
    Ok(stored.into())
}

pub fn decode_version_4(bytes: &[u8]) -> postcard::Result<Profile> {
    type Stored = StoredProfile<Option<Clock>, StoredFunction, SeriesWithEvents>;
    let (_memory, stored, annotations, arguments): (u64, Stored, Annotations, Strings) = postcard::from_bytes(bytes)?;
    Ok(Profile { clock: stored.clock, annotations: annotations.into(), arguments: arguments.into(), ..stored.into() })
}
