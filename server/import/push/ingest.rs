//! Pyroscope's `/ingest`: one profile, described by the query.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::Range;

use futures_util::{FutureExt, stream};
use multer::Multipart;
use serde::Deserialize;

use super::batch::{Batch, KINDS_OF_WAITING};
use super::label_sets::SERVICE;
use super::metrics::{add_sampled_times, name_metric};
use super::profile::{Hints, read_jfr_labels, read_profile};
use super::pushed::Pushed;
use crate::import::formats::rollup::dictionary::Tags;
use crate::import::read::input::Within;
use crate::limits::ImportLimits;
use crate::profile::{Builder, ImportError};

/// No time in seconds is this large before the year 5000, so a larger one is in a smaller unit.
const MAX_SECONDS: i64 = 100_000_000_000;

/// The parts of a multipart body. A plain body is the `profile`.
#[derive(Default)]
struct IngestForm {
    profile: Vec<u8>,
    /// The one before it, from a client whose counts grow from the process's start.
    previous_profile: Vec<u8>,
    sample_type_config: Vec<u8>,
    /// The labels that the events of a flight recording refer to.
    labels: Vec<u8>,
}

impl IngestForm {
    fn read(content_type: &str, body: Vec<u8>) -> Result<Self, ImportError> {
        if !content_type.to_lowercase().starts_with("multipart/form-data") {
            return Ok(Self { profile: body, ..Self::default() });
        }
        let read_parts = async {
            let whole = stream::iter([Ok::<_, Infallible>(body)]);
            let (mut parts, mut form) = (Multipart::new(whole, multer::parse_boundary(content_type)?), Self::default());
            while let Some(part) = parts.next_field().await? {
                let field = match part.name() {
                    Some("profile" | "jfr") => &mut form.profile,
                    Some("prev_profile") => &mut form.previous_profile,
                    Some("sample_type_config") => &mut form.sample_type_config,
                    Some("labels") => &mut form.labels,
                    _ => continue,
                };
                *field = part.bytes().await?.into();
            }
            Ok(form)
        };
        // The whole body is there, so the parser never waits.
        let form = read_parts.now_or_never().unwrap_or(Err(multer::Error::IncompleteStream));
        let form = form.map_err(|error| ImportError::unreadable(format_args!("the form cannot be read: {error}")))?;
        if form.profile.is_empty() {
            return Err(ImportError::unreadable("the form has no part called `profile`"));
        }
        Ok(form)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct SampleTypeConfig {
    #[serde(default)]
    aggregation: String,
    #[serde(default)]
    display_name: String,
}

pub fn read_ingest(
    query: &BTreeMap<String, String>,
    content_type: &str,
    body: Vec<u8>,
    limits: ImportLimits,
    batch: &mut Batch,
) -> Result<(), ImportError> {
    let (form, request) = (IngestForm::read(content_type, body)?, Within::default());
    let parameter = |name: &str| query.get(name).map_or("", String::as_str);
    let config: BTreeMap<String, SampleTypeConfig> = match form.sample_type_config.trim_ascii() {
        [] | b"null" => BTreeMap::new(),
        json => serde_json::from_slice(json)
            .map_err(|_| ImportError::unreadable("sample_type_config is not a JSON object of sample types"))?,
    };
    let is_waiting = |kind: &&str| config.values().any(|config| config.display_name.starts_with(kind));
    let gauges = config.iter().filter(|(_, config)| config.aggregation == "average");
    let (name, mut tags) = application_and_tags(parameter("name"))?;
    let hints = Hints { is_lines: parameter("format") == "lines", contexts: read_jfr_labels(form.labels, limits)? };
    let rate = sample_rate(parameter("sampleRate"))?.filter(|_| ["", "samples"].contains(&parameter("units")));
    let read = |bytes: Vec<u8>| -> Result<(Builder, &str), ImportError> {
        let mut profile = read_profile(bytes, &hints, limits, &request)?;
        let application = name_metric(name, &mut profile);
        add_sampled_times(&mut profile, rate);
        Ok((profile, application))
    };
    let (profile, application) = read(form.profile)?;
    let key = if tags.get(SERVICE).is_some_and(|service| !service.is_empty()) { "app_name" } else { SERVICE };
    if tags.get(SERVICE).is_none_or(|service| service != application) && tags.get(key).is_none_or(String::is_empty) {
        tags.insert(key.into(), application.into());
    }
    let mut pushed = Pushed {
        tags,
        time: time_range(parameter("from"), parameter("until"))?,
        kind_of_waiting: KINDS_OF_WAITING.into_iter().find(is_waiting),
        gauges: gauges.map(|(name, _)| name.clone()).collect(),
        has_node_names: parameter("spyName") == "nodespy",
        ..Pushed::default()
    };
    if parameter("aggregationType") == "average" && config.is_empty() && profile.metrics.len() == 1 {
        pushed.gauges.push(profile.metrics[0].name.clone());
    }
    batch.add(&profile, &pushed)?;
    if !form.previous_profile.is_empty() {
        let (previous, _) = read(form.previous_profile).map_err(|error| error.within("prev_profile"))?;
        batch.add(&previous, &Pushed { is_subtracted: true, ..pushed })?;
    }
    Ok(())
}

/// In samples a second. A client that does not know it sends 0.
fn sample_rate(text: &str) -> Result<Option<u32>, ImportError> {
    let invalid =
        |_| ImportError::unreadable(format_args!("sampleRate: \"{text:.40}\" is not a whole number of hertz"));
    let rate = if text.is_empty() { 0 } else { text.parse().map_err(invalid)? };
    Ok((rate > 0).then_some(rate))
}

/// Reads `shop{region=eu,pod=a}`.
fn application_and_tags(name: &str) -> Result<(&str, Tags), ImportError> {
    let invalid = || {
        ImportError::unreadable(format_args!("name: \"{name:.200}\" is not APPLICATION or APPLICATION{{KEY=VALUE,…}}"))
    };
    let (application, pairs) = match name.split_once('{') {
        Some((application, rest)) => (application, rest.trim_end().strip_suffix('}').ok_or_else(invalid)?),
        None => (name, ""),
    };
    if application.trim().is_empty() {
        return Err(invalid());
    }
    // Values are not quoted, so a piece without `=` is the rest of a value that holds a comma.
    let mut tags: Vec<(String, String)> = Vec::new();
    for piece in pairs.split(',').filter(|piece| !piece.trim().is_empty()) {
        match piece.split_once('=') {
            Some((key, value)) => tags.push((key.trim().into(), value.trim().into())),
            None => tags.last_mut().ok_or_else(invalid)?.1 += &format!(",{piece}"),
        }
    }
    Ok((application.trim(), tags.into_iter().collect()))
}

fn time_range(from: &str, until: &str) -> Result<Option<Range<i64>>, ImportError> {
    let seconds = |name: &str, text: &str| {
        let invalid = || {
            ImportError::unreadable(format_args!(
                "{name}: \"{text:.40}\" is not a time in seconds or nanoseconds since 1970"
            ))
        };
        let mut time: i64 = text.parse().map_err(|_| invalid())?;
        while time >= MAX_SECONDS {
            time /= 1000;
        }
        Ok::<_, ImportError>(time)
    };
    if from.is_empty() {
        return Ok(None);
    }
    let start = seconds("from", from)?;
    let end = if until.is_empty() { start } else { seconds("until", until)? };
    if end < start {
        return Err(ImportError::unreadable("until is before from"));
    }
    Ok(Some(start..end))
}
