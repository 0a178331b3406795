//! The table of `devices.toml`: how fast each kind of device can compute, and move bytes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::bytes::RegexSet;
use serde::Deserialize;

use super::categories::expressions;
use crate::profile::NumberType;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownDevice {
    pub name: String,
    #[serde(deserialize_with = "expressions")]
    names: RegexSet,
    properties: Option<DeviceProperties>,
    pub teraflops: BTreeMap<NumberType, f64>,
    pub terabytes_per_second: f64,
    pub source: String,
}

#[derive(PartialEq, Deserialize)]
pub struct DeviceProperties {
    /// The compute capability.
    pub major: u64,
    pub minor: u64,
    /// Multiprocessors, or compute units.
    pub processors: u64,
    /// The memory, rounded up.
    pub gibibytes: u64,
}

#[derive(Deserialize)]
struct File {
    device: Vec<KnownDevice>,
}

static FILE: LazyLock<File> =
    LazyLock::new(|| toml::from_str(include_str!("devices.toml")).expect("the table is valid"));

pub fn by_name(name: &str) -> Option<&'static KnownDevice> {
    FILE.device.iter().find(|device| device.name == name || device.names.is_match(name.as_bytes()))
}

pub fn by_properties(properties: &DeviceProperties) -> Option<&'static KnownDevice> {
    FILE.device.iter().find(|device| device.properties.as_ref() == Some(properties))
}
