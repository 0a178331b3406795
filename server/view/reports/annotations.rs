//! The timeline's tracks of markers and counters. No filter on frames or stacks touches them.

use serde::Serialize;
use utoipa::ToSchema;

use crate::budget::Overrun;
use crate::profile::tracks::events::{Counter, MarkerKind, MarkerTrack, Reading};
use crate::profile::{Labels, Profile, StringId, TimeRange, Unit};
use crate::view::Request;
use crate::view::engine::figures::blocks::{Blocks, ChartShape, Lanes, Packer};

/// Asynchronous spans that run at once, beyond this many, share the last row.
const MAX_ROWS: usize = 64;

#[derive(Default, Serialize, ToSchema)]
pub struct AnnotationTracks {
    /// Their `frame` column is an index in `marker_names`.
    pub marker_tracks: Vec<MarkerBlocks>,
    pub marker_names: Vec<String>,
    pub counters: Vec<CounterLine>,
}

#[derive(Serialize, ToSchema)]
pub struct MarkerBlocks {
    /// No other track has it.
    pub id: u32,
    pub name: String,
    pub kind: MarkerKind,
    #[serde(flatten)]
    pub blocks: Blocks,
}

/// The readings in the range, after the last one before it. Of those in one pixel, only the lowest, the highest and the
/// last are given.
#[derive(Serialize, ToSchema)]
pub struct CounterLine {
    /// No other track has it.
    pub id: u32,
    pub name: String,
    pub unit: Unit,
    pub time: Vec<i64>,
    pub value: Vec<f64>,
}

impl AnnotationTracks {
    /// Without a time range, the tracks include the markers and readings from before the first sample and after the
    /// last.
    pub(super) fn new(request: &Request, pixel: i64) -> Result<Self, Overrun> {
        let (profile, params, budget) = (&request.main.profile, &request.params, &*request.budget);
        let range = params.from.unwrap_or(i64::MIN)..params.to.unwrap_or(i64::MAX);
        let shape =
            ChartShape { range: range.clone(), pixel, max_depth: u32::MAX, max_blocks: request.limits.max_nodes() };
        let mut packer = Packer::new(shape, budget);
        packer.keeps_subpixel_stretches = true;
        let (mut marker_tracks, mut counters) = (Vec::new(), Vec::new());
        let mut ids = profile.recorded_series().len() as u32..;
        for (track, id) in profile.annotations.decoded(budget)?.marker_tracks.iter().zip(&mut ids) {
            if is_chosen(request, &track.labels) {
                let kind = if track.kind == MarkerKind::Instants { "Instants" } else { "Asynchronous spans" };
                let name = budget.copy(&titled(kind, profile, &track.labels))?;
                marker_tracks.push(MarkerBlocks {
                    id,
                    name,
                    kind: track.kind,
                    blocks: draw_markers(track, &mut packer, request)?,
                });
            }
        }
        for (counter, id) in profile.annotations.counters.iter().zip(ids) {
            if is_chosen(request, &counter.labels) {
                budget.spend(counter.readings.len())?;
                let readings = visible_readings(counter, &range, pixel);
                budget.hold(size_of_val(&*readings))?;
                counters.push(CounterLine {
                    id,
                    name: budget.copy(&titled(profile.text(counter.name), profile, &counter.labels))?,
                    unit: counter.unit,
                    time: readings.iter().map(|reading| reading.time).collect(),
                    value: readings.iter().map(|reading| reading.value).collect(),
                });
            }
        }
        let marker_names =
            packer.names.iter().map(|&name| budget.copy(profile.text(name))).collect::<Result<_, _>>()?;
        Ok(Self { marker_tracks, marker_names, counters })
    }
}

/// Whether the `label` parameters choose a track. A key that the track lacks is ignored, so choosing a thread keeps the
/// counters of its process.
fn is_chosen(request: &Request, labels: &Labels) -> bool {
    let (profile, chosen) = (&request.main.profile, &request.params.labels);
    labels.iter().all(|&(key, value)| {
        let mut values = chosen.iter().filter(|(chosen_key, _)| chosen_key == profile.text(key)).peekable();
        values.peek().is_none() || values.any(|(_, chosen_value)| chosen_value == profile.text(value))
    })
}

fn draw_markers(track: &MarkerTrack, packer: &mut Packer<StringId>, request: &Request) -> Result<Blocks, Overrun> {
    request.budget.spend(track.markers.len())?;
    let mut lanes = Lanes::new();
    for marker in &track.markers {
        if packer.shape.shows(marker.start, marker.end) {
            let depth = lanes.find(&(marker.start..marker.end), &request.budget)?.depth.min(MAX_ROWS - 1);
            lanes.occupy(depth, marker.end, ());
            packer.add(depth, marker.name, marker.start..marker.end)?;
        }
    }
    packer.finish_track()
}

fn visible_readings(counter: &Counter, range: &TimeRange, pixel: i64) -> Vec<Reading> {
    let first_from = |time: i64| counter.readings.partition_point(|reading| reading.time < time);
    let end = first_from(range.end);
    let readings = &counter.readings[first_from(range.start).saturating_sub(1).min(end)..end];
    let pixel_of = |reading: &Reading| reading.time.div_euclid(pixel.max(1));
    let mut visible = Vec::new();
    for in_pixel in readings.chunk_by(|a, b| pixel_of(a) == pixel_of(b)) {
        let by_value = |&a: &usize, &b: &usize| in_pixel[a].value.total_cmp(&in_pixel[b].value);
        let indexes = 0..in_pixel.len();
        let mut kept: Vec<usize> = [indexes.clone().min_by(by_value), indexes.clone().max_by(by_value), indexes.last()]
            .into_iter()
            .flatten()
            .collect();
        kept.sort_unstable();
        kept.dedup();
        visible.extend(kept.into_iter().map(|index| in_pixel[index]));
    }
    visible
}

/// What tells a track from the others: its part of a merge, its rank, and its thread or stream.
pub(super) fn track_name(profile: &Profile, labels: &Labels) -> String {
    let parts = label_values(
        profile,
        labels,
        &[("source", ""), ("rank", "rank "), ("thread", ""), ("device", "device "), ("stream", "stream ")],
    );
    if parts.is_empty() { "all".into() } else { parts.join(" · ") }
}

fn titled(title: &str, profile: &Profile, labels: &Labels) -> String {
    let parts = label_values(profile, labels, &[("source", ""), ("rank", "rank "), ("process", ""), ("thread", "")]);
    [vec![title.into()], parts].concat().join(" · ")
}

fn label_values(profile: &Profile, labels: &Labels, keys_and_prefixes: &[(&str, &str)]) -> Vec<String> {
    let spelled = |(key, prefix): &(&str, &str)| Some(format!("{prefix}{}", profile.label(labels, key).next()?));
    keys_and_prefixes.iter().filter_map(spelled).collect()
}
