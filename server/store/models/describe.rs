//! What is stored beside a model, so that describing a profile never opens one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::binary::comparable_build_id;
use crate::budget::Budget;
use crate::profile::Phase;
use crate::profile::missing_symbols::{self, MissingSymbols, missing_symbols};
use crate::profile::{Amount, FrameId, Metric, Origin, Profile, StringId};
use crate::view::query::arguments::PageRequest;
use crate::view::query::params::{PHASE, STEP};
use crate::view::reports::top::top;
use crate::view::{Detail, LoadedProfile, Params, Request, ViewError};

const TOP_FUNCTIONS: usize = 10;
const MAX_MISSING_SYMBOLS: usize = 20;
/// A recording of a whole machine has a few thousand binaries.
const MAX_WANTED_BUILDS: usize = 10_000;
const MAX_LABEL_VALUES: usize = 100;
/// A model holds a text once however often it is used, but a description spells out each use. So every list in a
/// description is cut to this many entries, and every text to this many characters.
const MAX_ENTRIES: usize = 1000;
const MAX_CHARACTERS: usize = 1000;
/// No further label is described once the values of all labels together pass this size.
const MAX_LABEL_BYTES: usize = 256 << 10;

/// The part of a description that is shown at normal detail.
#[derive(Default, Serialize, Deserialize)]
pub struct Outline {
    pub metrics: Vec<Metric>,
    pub default_metric: String,
    pub warnings: Vec<String>,
    pub devices: Vec<String>,
    #[serde(default)]
    pub missing_symbols: Vec<MissingSymbols>,
}

/// The part of a description that is shown only at verbose detail.
#[derive(Default, Serialize, Deserialize)]
pub struct Details {
    pub labels: BTreeMap<String, Vec<String>>,
    pub binaries: Vec<String>,
    pub metadata: BTreeMap<String, String>,
    pub top: Vec<TopFunction>,
    #[serde(default)]
    pub files: Vec<NamedFile>,
}

/// A source file in which a profile has lines.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct NamedFile {
    pub path: String,
    /// Whether its origin is `own`.
    pub is_own: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TopFunction {
    pub name: String,
    #[serde(rename = "self")]
    pub self_weight: Amount,
    pub total: Amount,
}

pub fn describe(loaded: &Arc<LoadedProfile>) -> Result<(Outline, Details), ViewError> {
    let Profile { about, metrics, default_metric, .. } = &loaded.profile;
    let all_truncated = |texts: &[String]| texts.iter().take(MAX_ENTRIES).map(|text| truncated(text)).collect();
    let outline = Outline {
        metrics: metrics
            .iter()
            .take(MAX_ENTRIES)
            .map(|metric| Metric { name: truncated(&metric.name), ..*metric })
            .collect(),
        default_metric: truncated(&metrics[default_metric.index()].name),
        warnings: all_truncated(&about.warnings),
        devices: all_truncated(&about.devices),
        missing_symbols: (missing_symbols(&loaded.profile).into_iter().take(MAX_MISSING_SYMBOLS))
            .map(|binary| MissingSymbols {
                path: truncated(&binary.path),
                build_id: truncated(&binary.build_id),
                ..binary
            })
            .collect(),
    };
    let request = Request::plain(loaded.clone(), Params { detail: Detail::Basic, ..Params::default() });
    let rows = top(&request, &PageRequest { limit: TOP_FUNCTIONS, ..PageRequest::default() })?.rows.into_iter();
    let details = Details {
        labels: labels(loaded),
        binaries: binaries(&loaded.profile),
        files: named_files(&loaded.profile),
        metadata: about
            .metadata
            .iter()
            .take(MAX_ENTRIES)
            .map(|(key, value)| (truncated(key), truncated(value)))
            .collect(),
        top: rows
            .map(|row| TopFunction { name: truncated(&row.frame.name), self_weight: row.self_weight, total: row.total })
            .collect(),
    };
    Ok((outline, details))
}

fn truncated(text: &str) -> String {
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// The first `count` of the texts, in alphabetical order.
fn first_sorted(profile: &Profile, ids: impl Iterator<Item = StringId>, count: usize) -> Vec<StringId> {
    let mut ids: Vec<StringId> = ids.collect();
    // Only the start of each text is compared, so that very long texts sort quickly. A character has up to 4 bytes.
    ids.sort_by_key(|&id| profile.text(id).as_bytes().chunks(4 * MAX_CHARACTERS).next());
    ids.truncate(count);
    ids
}

fn binaries(profile: &Profile) -> Vec<String> {
    let paths: BTreeSet<StringId> = profile.functions.iter().map(|function| function.path).collect();
    let paths = first_sorted(profile, paths.into_iter().filter(|&path| path != StringId::EMPTY), MAX_ENTRIES);
    paths.into_iter().map(|path| truncated(profile.text(path))).collect()
}

/// The user's own files come first, and then those with the most lines.
pub fn named_files(profile: &Profile) -> Vec<NamedFile> {
    let mut line_counts: BTreeMap<(StringId, bool), usize> = BTreeMap::new();
    for frame in (0..profile.frames.len()).map(FrameId::at).filter(|&frame| profile.has_line(frame)) {
        let function = profile.function(frame);
        *line_counts.entry((function.file, function.origin == Origin::Own)).or_default() += 1;
    }
    let mut files: Vec<_> = line_counts.into_iter().collect();
    files.sort_by_key(|&((_, is_own), count)| std::cmp::Reverse((is_own, count)));
    let mut seen = BTreeSet::new();
    files.retain(|&((file, _), _)| profile.text(file).len() <= MAX_CHARACTERS && seen.insert(file));
    let named = |((file, is_own), _)| NamedFile { path: profile.text(file).into(), is_own };
    files.into_iter().take(MAX_ENTRIES).map(named).collect()
}

/// The builds for which a symbol file would be used.
pub fn wanted_build_ids(profile: &Profile) -> Vec<String> {
    let build_ids: BTreeSet<String> = missing_symbols::wanted_build_ids(profile).map(comparable_build_id).collect();
    build_ids.into_iter().filter(|build_id| !build_id.is_empty()).take(MAX_WANTED_BUILDS).collect()
}

fn labels(loaded: &LoadedProfile) -> BTreeMap<String, Vec<String>> {
    let (profile, index) = (&loaded.profile, loaded.labels());
    let (mut labels, mut bytes) = (BTreeMap::new(), 0);
    for key in first_sorted(profile, index.keys(), MAX_ENTRIES) {
        let values = first_sorted(profile, index.values(key), MAX_LABEL_VALUES);
        let values: Vec<String> = values.into_iter().map(|value| truncated(profile.text(value))).collect();
        bytes += values.iter().map(String::len).sum::<usize>();
        labels.insert(truncated(profile.text(key)), values);
        if bytes > MAX_LABEL_BYTES {
            break;
        }
    }
    if let Ok(steps) = loaded.steps(&None, &Budget::unlimited()) {
        let numbers: BTreeSet<i64> = steps.all().map(|step| step.number).collect();
        let phases: BTreeSet<Phase> = steps.all().filter_map(|step| step.phase()).collect();
        let by_key: [(&str, Vec<String>); 2] = [
            (STEP, numbers.iter().take(MAX_LABEL_VALUES).map(i64::to_string).collect()),
            (PHASE, phases.iter().map(|phase| phase.name().into()).collect()),
        ];
        labels.extend(
            by_key.into_iter().filter(|(_, values)| !values.is_empty()).map(|(key, values)| (key.into(), values)),
        );
    }
    labels
}
