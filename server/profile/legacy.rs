//! The model as versions 1 to 3 of the encoding have it. These shapes must never change.

use serde::Deserialize;

use super::functions::set_origins;
use super::{
    About, Activity, ArgumentsId, Column, Frame, Function, Kind, Labels, Launch, LaunchConfig, Metric, MetricId,
    Origin, Profile, Series, Spread, StackId, Stacks, StringId, Strings,
};

#[derive(Deserialize)]
struct StoredProfile<F> {
    about: About,
    metrics: Vec<Metric>,
    default_metric: MetricId,
    duration: i64,
    strings: Strings,
    functions: Vec<F>,
    frames: Vec<Frame>,
    stacks: Stacks,
    series: Vec<StoredSeries>,
    launch_configs: Vec<LaunchConfig>,
}

#[derive(Deserialize)]
struct StoredSeries {
    labels: Labels,
    stacks: Vec<StackId>,
    #[serde(with = "super::deltas")]
    starts: Vec<i64>,
    durations: Vec<i64>,
    columns: Vec<(MetricId, Column)>,
    activities: Vec<StoredActivity>,
    spreads: Vec<Spread>,
}

#[derive(Deserialize)]
struct StoredActivity {
    config: u32,
    launch: Option<Launch>,
}

#[derive(Deserialize)]
struct StoredFunction {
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

impl From<StoredFunction> for Function {
    fn from(StoredFunction { symbol, demangled, name, path, binary, file, kind, key, hashes }: StoredFunction) -> Self {
        let (aligned_binary, aligned_file, origin) = (binary, file, Origin::Own);
        Self { symbol, demangled, name, path, binary, file, aligned_binary, aligned_file, kind, origin, key, hashes }
    }
}

impl From<StoredSeries> for Series {
    fn from(StoredSeries { labels, stacks, starts, durations, columns, activities, spreads }: StoredSeries) -> Self {
        let upgrade = |StoredActivity { config, launch }| Activity { config, launch, arguments: ArgumentsId::NONE };
        let activities = activities.into_iter().map(upgrade).collect();
        Self { labels, stacks, starts, durations, columns, activities, spreads, calls: Vec::new() }
    }
}

impl<F: Into<Function>> From<StoredProfile<F>> for Profile {
    fn from(stored: StoredProfile<F>) -> Self {
        Self {
            about: stored.about,
            metrics: stored.metrics,
            default_metric: stored.default_metric,
            duration: stored.duration,
            clock: None,
            strings: stored.strings,
            functions: stored.functions.into_iter().map(F::into).collect(),
            frames: stored.frames,
            stacks: stored.stacks,
            series: stored.series.into_iter().map(Series::from).collect(),
            launch_configs: stored.launch_configs,
            annotations: Default::default(),
            arguments: Strings::default(),
        }
    }
}

/// Versions 1 and 2.
pub fn decode_without_origins(bytes: &[u8]) -> postcard::Result<Profile> {
    let mut profile: Profile = postcard::from_bytes::<StoredProfile<StoredFunction>>(bytes)?.into();
    set_origins(&mut profile.functions, &profile.strings);
    Ok(profile)
}

/// Version 3.
pub fn decode_without_events(bytes: &[u8]) -> postcard::Result<Profile> {
    let (_memory, stored): (u64, StoredProfile<Function>) = postcard::from_bytes(bytes)?;
    Ok(stored.into())
}
