//! Pyroscope's `PusherService`: profiles with their labels, in protobuf or in its JSON form.

use std::io::Read;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use prost::Message;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::batch::{Batch, KINDS_OF_WAITING};
use super::cumulative::is_cumulative;
use super::profile::{Hints, read_profile};
use super::pushed::Pushed;
use crate::import::formats::rollup::dictionary::Tags;
use crate::import::read::input::{InputStream, Within};
use crate::limits::ImportLimits;
use crate::profile::ImportError;

#[derive(Message, Deserialize)]
#[serde(default)]
struct PushRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<ProfileSeries>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct ProfileSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<LabelPair>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<RawProfile>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct LabelPair {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct RawProfile {
    #[prost(bytes = "vec", tag = "1")]
    #[serde(alias = "rawProfile", deserialize_with = "from_base64")]
    raw_profile: Vec<u8>,
}

/// Protobuf's JSON allows either alphabet, with or without padding.
fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let config = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let text = String::deserialize(deserializer)?.replace('-', "+").replace('_', "/");
    GeneralPurpose::new(&alphabet::STANDARD, config).decode(text).map_err(D::Error::custom)
}

pub fn read_series(body: Vec<u8>, is_json: bool, limits: ImportLimits, batch: &mut Batch) -> Result<(), ImportError> {
    let (mut source, mut bytes) = (InputStream::of_bytes(body, limits.max_unpacked)?, Vec::new());
    source.read_to_end(&mut bytes)?;
    let (request, encoding) = match is_json {
        true => (serde_json::from_slice(&bytes).ok(), "JSON"),
        false => (PushRequest::decode(&bytes[..]).ok(), "protobuf"),
    };
    let request = request.filter(|request| !request.series.is_empty() && !source.was_cut_short()).ok_or_else(|| {
        ImportError::unreadable(format_args!(
            "the body is not a whole PushRequest in {encoding}, with at least one series"
        ))
    })?;
    let within = Within::default();
    for series in request.series {
        let tags: Tags = series.labels.into_iter().map(|label| (label.name, label.value)).collect();
        let kind_of_waiting =
            KINDS_OF_WAITING.into_iter().find(|&kind| tags.get("__name__").is_some_and(|name| name == kind));
        let mut pushed = Pushed { kind_of_waiting, tags, ..Pushed::default() };
        for sample in series.samples {
            let profile = read_profile(sample.raw_profile, &Hints::default(), limits, &within)?;
            pushed.is_cumulative = is_cumulative(&pushed.tags, &profile);
            batch.add(&profile, &pushed)?;
        }
    }
    Ok(())
}
