//! The model as versions 1 and 2 of the encoding have it. These shapes must never change.

use serde::Deserialize;

use super::functions::set_origins;
use super::{
    About, Frame, Function, Kind, LaunchConfig, Metric, MetricId, Origin, Profile, Series, Stacks, StringId, Strings,
};

#[derive(Deserialize)]
struct StoredProfile {
    about: About,
    metrics: Vec<Metric>,
    default_metric: MetricId,
    duration: i64,
    strings: Strings,
    functions: Vec<StoredFunction>,
    frames: Vec<Frame>,
    stacks: Stacks,
    series: Vec<Series>,
    launch_configs: Vec<LaunchConfig>,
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

pub fn decode(bytes: &[u8]) -> postcard::Result<Profile> {
    let StoredProfile {
        about,
        metrics,
        default_metric,
        duration,
        strings,
        functions,
        frames,
        stacks,
        series,
        launch_configs,
    } = postcard::from_bytes(bytes)?;
    let upgrade = |StoredFunction { symbol, demangled, name, path, binary, file, kind, key, hashes }| {
        let (aligned_binary, aligned_file, origin) = (binary, file, Origin::Own);
        Function {
            symbol,
            demangled,
            name,
            path,
            binary,
            file,
            aligned_binary,
            aligned_file,
            kind,
            origin,
            key,
            hashes,
        }
    };
    let mut functions: Vec<Function> = functions.into_iter().map(upgrade).collect();
    set_origins(&mut functions, &strings);
    Ok(Profile { about, metrics, default_metric, duration, strings, functions, frames, stacks, series, launch_configs })
}
