//! Sorts the samples of one request into a roll-up for each service and hour.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::copier::{Copier, Destination, TagNumbers};
use super::label_sets::{DroppedKeys, LabelSets, SERVICE, is_dropped};
use super::pushed::{MAX_TAG_CHARACTERS, Pushed};
use crate::import::formats::rollup::block::{PushBlock, Resolution};
use crate::import::formats::rollup::dictionary::Tags;
use crate::import::formats::rollup::messages::DROPPED_TAGS;
use crate::import::formats::rollup::sums::{RollUp, round_down};
use crate::profile::{Builder, ImportError, LabelsId, Series};

/// What OpenTelemetry calls a service that has no name.
const UNKNOWN_SERVICE: &str = "unknown_service";
/// Some clients give each process a random one.
const SESSION: &str = "__session_id__";
const MAX_TAGS: usize = 64;
/// Each of these has another value for nearly every request or allocation, so it is no tag.
const FLEETING_LABELS: [&str; 4] = ["span_id", "trace_id", "profile_id", "bytes"];
/// The kinds of Go profile whose metrics are `contentions` and `delay`.
pub const KINDS_OF_WAITING: [&str; 2] = ["mutex", "block"];
const NANOSECONDS: i64 = 1_000_000_000;
/// A push may cover this long, and start this far in the future.
const DAY: i64 = 24 * 3600;
/// A clock that was never set reads 1970, and one such push would squeeze a chart into its last column.
const YEAR_2000: i64 = 946_684_800;
/// No sum of such values overflows.
const MAX_VALUE: f64 = 1e30;

#[derive(Default, Serialize, Deserialize)]
pub struct ReadPush {
    pub blocks: Vec<PushBlock>,
    /// By service: each distinct set of a push's tags together with a sample's labels.
    pub label_sets: BTreeMap<String, LabelSets>,
}

pub struct Batch<'a> {
    now: i64,
    max_bytes: u64,
    /// By service.
    dropped: &'a BTreeMap<String, DroppedKeys>,
    roll_ups: BTreeMap<RollUpKey, RollUp>,
    label_sets: BTreeMap<String, LabelSets>,
    label_set_bytes: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RollUpKey {
    service: String,
    hour: i64,
    cumulative: Option<Cumulative>,
}

/// Each cumulative profile has a roll-up to itself.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Cumulative {
    /// Its place among the request's profiles.
    order: usize,
    process: String,
}

/// The tags of a push, or of one process in an OpenTelemetry request.
struct KeptTags {
    tags: Tags,
    /// Also has a hash of the session and of the tags that are dropped. Processes that differ only in those have gauges that
    /// add up, and that would be averaged under equal tags.
    of_gauges: Tags,
}

impl<'a> Batch<'a> {
    pub fn new(now: i64, max_bytes: u64, dropped: &'a BTreeMap<String, DroppedKeys>) -> Self {
        Self { now, max_bytes, dropped, roll_ups: BTreeMap::new(), label_sets: BTreeMap::new(), label_set_bytes: 0 }
    }

    pub fn add(&mut self, profile: &Builder, pushed: &Pushed) -> Result<(), ImportError> {
        let time = self.time_of(profile, pushed)?;
        let mut copiers: BTreeMap<String, Copier> = BTreeMap::new();
        let has_gauges = profile.metrics.iter().any(|metric| pushed.is_gauge(&metric.name));
        let mut kept = self.kept_tags(pushed.tags.clone(), has_gauges)?;
        let cumulative =
            pushed.is_cumulative.then(|| Cumulative { order: self.roll_ups.len(), process: hash_of(&pushed.tags) });
        let key_of = |tags: &Tags| RollUpKey {
            service: tags[SERVICE].clone(),
            hour: round_down(time.start, Resolution::MINUTES.block),
            cumulative: cumulative.clone(),
        };
        let new_copier = || Copier::new(profile, pushed, time.clone());
        if !pushed.labels_are_tags {
            // An idle process pushes no samples, and that still counts as a total of zero.
            self.add_label_set(&kept.tags, &Tags::new())?;
            let roll_up = self.roll_ups.entry(key_of(&kept.tags)).or_default();
            let (tags, copier) =
                (kept.numbers_in(roll_up), copiers.entry(kept.tags[SERVICE].clone()).or_insert_with(new_copier));
            (0..profile.metrics.len()).for_each(|metric| _ = copier.part_of(roll_up, metric, tags));
        }
        for series in &profile.series {
            for (sample_labels, rows) in rows_by_labels(series) {
                let labels = profile.label_texts(series, sample_labels).map(|(key, value)| (key.into(), value.into()));
                let mut labels: Tags = labels.collect();
                if pushed.labels_are_tags {
                    kept = self.kept_tags(std::mem::take(&mut labels), has_gauges)?;
                }
                let (service, mut labels) = (&kept.tags[SERVICE], clean(labels)?);
                labels.retain(|key, _| !kept.tags.contains_key(key) && !self.is_dropped(service, key));
                self.add_label_set(&kept.tags, &labels)?;
                let roll_up = self.roll_ups.entry(key_of(&kept.tags)).or_default();
                let to = Destination { tags: kept.numbers_in(roll_up), labels: roll_up.dictionary.label_set(&labels) };
                copiers.entry(service.clone()).or_insert_with(new_copier).copy_samples(series, &rows, to, roll_up);
            }
        }
        Ok(())
    }

    fn is_dropped(&self, service: &str, key: &str) -> bool {
        self.dropped.get(service).is_some_and(|dropped| is_dropped(key, dropped))
    }

    fn kept_tags(&self, tags: Tags, has_gauges: bool) -> Result<KeptTags, ImportError> {
        let session = tags.get(SESSION).map(|id| (SESSION.to_owned(), id.clone()));
        let all = with_service(clean(tags)?);
        let service = all[SERVICE].clone();
        let (mut dropped, tags): (Tags, Tags) = all.into_iter().partition(|(key, _)| self.is_dropped(&service, key));
        dropped.extend(session);
        let mut of_gauges = if has_gauges { tags.clone() } else { Tags::new() };
        if has_gauges && !dropped.is_empty() {
            of_gauges.insert(DROPPED_TAGS.into(), hash_of(&dropped));
        }
        Ok(KeptTags { tags, of_gauges })
    }

    fn add_label_set(&mut self, tags: &Tags, labels: &Tags) -> Result<(), ImportError> {
        let all: BTreeMap<&String, &String> = tags.iter().chain(labels).collect();
        self.label_set_bytes += self.label_sets.entry(tags[SERVICE].clone()).or_default().insert(all) as u64;
        if self.label_set_bytes > self.max_bytes {
            return Err(ImportError::past_size(
                "the push, with the labels of each sample,",
                self.max_bytes,
                "--max-push",
            ));
        }
        Ok(())
    }

    /// At least a second long.
    fn time_of(&self, profile: &Builder, pushed: &Pushed) -> Result<Range<i64>, ImportError> {
        let stated = |key: &str| profile.about.metadata.get(key)?.parse::<i64>().ok().filter(|&value| value > 0);
        let in_header = || {
            let start = stated("time_nanos")?;
            Some(start / NANOSECONDS..start.saturating_add(stated("duration_nanos").unwrap_or(0)) / NANOSECONDS)
        };
        let of_samples = || {
            let times = profile.series.iter().flat_map(|series| series.starts()).map(|time| time / NANOSECONDS);
            if pushed.labels_are_tags { Some(times.clone().min()?..times.max()?) } else { None }
        };
        let Range { start, end } =
            pushed.time.clone().or_else(in_header).or_else(of_samples).unwrap_or(self.now..self.now);
        if !(YEAR_2000..self.now + DAY).contains(&start) {
            return Err(ImportError::unreadable(
                "the profile's time is before 2000 or over a day ahead; check the client's clock",
            ));
        }
        Ok(start..end.clamp(start + 1, start + DAY))
    }

    pub fn finish(self) -> Result<ReadPush, ImportError> {
        let mut rows = self.roll_ups.values().flat_map(|roll_up| roll_up.parts.values()).flat_map(|sums| &sums.rows);
        if !rows.all(|row| row.value.abs() <= MAX_VALUE) {
            return Err(ImportError::unreadable(format_args!("a sample's value is above {MAX_VALUE:e}")));
        }
        let roll_ups = self.roll_ups.into_iter().filter(|(_, roll_up)| !roll_up.parts.is_empty());
        let blocks = roll_ups.map(|(key, roll_up)| {
            let cumulative_of = key.cumulative.map(|cumulative| cumulative.process);
            Ok(PushBlock { cumulative_of, ..roll_up.into_block(key.service, Resolution::MINUTES)? })
        });
        let blocks: Vec<PushBlock> = blocks.collect::<Result<_, ImportError>>()?;
        check_stored_size(&blocks, 0, self.max_bytes)?;
        Ok(ReadPush { blocks, label_sets: self.label_sets })
    }
}

impl KeptTags {
    fn numbers_in(&self, roll_up: &mut RollUp) -> TagNumbers {
        TagNumbers {
            tags: roll_up.dictionary.label_set(&self.tags),
            of_gauges: roll_up.dictionary.label_set(&self.of_gauges),
        }
    }
}

/// Fails if a push's blocks, uncompressed, and the rows of its new label sets are larger than a push may be.
pub fn check_stored_size(blocks: &[PushBlock], label_set_bytes: usize, limit: u64) -> Result<(), ImportError> {
    const BYTES_PER_ROW: usize = 128;
    let bytes_of =
        |block: &PushBlock| BYTES_PER_ROW * (1 + block.build_ids.len()) + block.size as usize + block.totals.len();
    if (blocks.iter().map(bytes_of).sum::<usize>() + label_set_bytes) as u64 > limit {
        return Err(ImportError::past_size("the push, as it would be stored,", limit, "--max-push"));
    }
    Ok(())
}

fn hash_of(tags: &Tags) -> String {
    format!("{:x}", xxh3_64(format!("{tags:?}").as_bytes()))
}

fn rows_by_labels(series: &Series) -> BTreeMap<LabelsId, Vec<usize>> {
    let mut by_labels: BTreeMap<LabelsId, Vec<usize>> = BTreeMap::new();
    for row in 0..series.stacks().len() {
        by_labels.entry(series.sample_labels.get(row).copied().unwrap_or(LabelsId::NONE)).or_default().push(row);
    }
    by_labels
}

/// Drops the labels that are no tags, and cuts long texts. Pyroscope's own labels start with `__`.
pub fn clean(tags: Tags) -> Result<Tags, ImportError> {
    let text = |text: &str| text.chars().filter(|c| !c.is_control()).take(MAX_TAG_CHARACTERS).collect::<String>();
    let is_tag = |(key, value): &(&String, &String)| {
        !key.is_empty() && !value.is_empty() && !key.starts_with("__") && !FLEETING_LABELS.contains(&key.as_str())
    };
    let tags: Tags =
        tags.iter().filter(is_tag).map(|(key, value)| (text(key).replace('=', "_"), text(value))).collect();
    if tags.len() > MAX_TAGS {
        return Err(ImportError::TooLarge(format!("a push has {} labels, and may have {MAX_TAGS}", tags.len())));
    }
    Ok(tags)
}

fn with_service(mut tags: Tags) -> Tags {
    let name = tags.remove("service.name").unwrap_or_else(|| UNKNOWN_SERVICE.into());
    tags.entry(SERVICE.into()).or_insert(name);
    tags
}
