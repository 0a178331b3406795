//! Samples in time order: the activity strip, and the flame chart with a track for each series.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::chart::Chart;
use super::flamegraph::Search;
use super::summary::Summary;
use super::weights::Selection;
use super::{Amount, FrameInfo, ShownId, View};
use crate::profile::{Column, Launch, Series, SeriesId, StackId, TimeRange};

#[derive(Serialize, ToSchema)]
pub struct Activity {
    #[serde(flatten)]
    pub summary: Summary,
    /// Nanoseconds that the profile spans; 0 if its samples have no times.
    pub duration: i64,
    /// The metric's weight in equal slices of the whole duration, whatever `from` and `to` say.
    pub buckets: Vec<Amount>,
}

#[derive(Serialize, ToSchema)]
pub struct Timeline {
    #[serde(flatten)]
    pub summary: Summary,
    pub duration: i64,
    pub from: i64,
    pub to: i64,
    /// The `frame` parameter in this reply's keys, if the view shows that frame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    pub frames: Vec<FrameInfo>,
    pub tracks: Vec<Track>,
}

/// A thread or a stream. Its blocks come in columns.
#[derive(Default, Serialize, ToSchema)]
pub struct Track {
    pub id: u32,
    pub name: String,
    pub is_device: bool,
    pub depth: Vec<u32>,
    pub start: Vec<i64>,
    pub end: Vec<i64>,
    /// An index in `frames`, or -1 for a stretch of calls that are each too short to see.
    pub frame: Vec<i64>,
}

/// Device activities and their launches.
#[derive(Serialize, ToSchema)]
pub struct Connections {
    /// How many there are; at most 1000 are listed.
    pub count: usize,
    pub frames: Vec<FrameInfo>,
    pub launches: Vec<Connection>,
}

#[derive(Serialize, ToSchema)]
pub struct Connection {
    pub host_track: u32,
    pub launched: i64,
    pub device_track: u32,
    pub start: i64,
    pub end: i64,
    /// The activity, as an index in `frames`.
    pub frame: usize,
    /// The nearest shown frame of the stack that launched it, or the activity's if none is shown.
    pub caller: usize,
}

const MAX_CONNECTIONS: usize = 1000;

impl View<'_> {
    pub fn activity(&self, width: usize) -> Activity {
        let profile = self.sides[0].profile();
        let selection = Selection { range: None, ..self.sides[0].selection(self.params) };
        let mut buckets = vec![0.0; if super::is_timed(profile, selection.metric) { width } else { 0 }];
        let size = profile.duration as f64 / width as f64;
        for series in profile.series.iter().filter(|series| series.is_timed() && selection.has_labels(profile, series))
        {
            let is_spread = matches!(series.column(selection.metric), Some(Column::Duration));
            for (row, weight) in selection.samples(series) {
                let (start, end) = (series.starts[row] as f64, series.end(row) as f64);
                let bucket = |time: f64| ((time / size) as usize).min(width - 1);
                let (first, last) = (bucket(start), bucket(if is_spread { end } else { start }));
                if first == last {
                    buckets[first] += weight;
                    continue;
                }
                for (index, sum) in buckets.iter_mut().enumerate().take(last + 1).skip(first) {
                    *sum += end.min((index + 1) as f64 * size) - start.max(index as f64 * size);
                }
            }
        }
        Activity {
            summary: self.summary(),
            duration: profile.duration,
            buckets: buckets.into_iter().map(Amount).collect(),
        }
    }

    /// Only blocks that are wide enough to see at `width` pixels are given one by one.
    pub fn timeline(&self, width: usize) -> Timeline {
        let (profile, selection) = (self.sides[0].profile(), self.sides[0].selection(self.params));
        let range = self.params.range().unwrap_or(0..i64::MAX);
        let range = range.start.min(profile.duration)..range.end.min(profile.duration);
        let mut chart = Chart::new(self, (range.end - range.start) / width as i64);
        let mut tracks: Vec<Track> = (profile.series.iter().enumerate())
            // Spans and device work have a metric each but share a time axis; sampled events do not.
            .filter(|(_, series)| {
                series.is_timed() && (!series.durations.is_empty() || series.column(selection.metric).is_some())
            })
            .filter(|(_, series)| selection.has_labels(profile, series) || self.is_host_of_selection(series))
            .map(|(id, series)| {
                let is_device = !series.activities.is_empty();
                let mut track = Track { id: id as u32, name: self.track_name(series), is_device, ..Track::default() };
                chart.draw(series, &selection, &range, &mut track);
                track
            })
            .collect();
        tracks
            .sort_by_key(|track| (track.is_device, std::cmp::Reverse(profile.series[track.id as usize].stacks.len())));
        let frames: Vec<ShownId> = chart.frames.into_iter().collect();
        Timeline {
            summary: self.summary(),
            duration: profile.duration,
            from: range.start,
            to: range.end,
            frame: self.selected(),
            search: self.search(&frames),
            frames: self.describe(&frames),
            tracks,
        }
    }

    /// Choosing a stream or a device should not hide the threads that launch its work.
    fn is_host_of_selection(&self, series: &Series) -> bool {
        let profile = self.sides[0].profile();
        let labels: Vec<_> =
            self.params.labels.iter().filter(|(key, _)| key != "stream" && key != "device").cloned().collect();
        let others = Selection { labels: &labels, metric: self.sides[0].metric, range: None, stacks: Vec::new() };
        series.activities.is_empty() && others.has_labels(profile, series)
    }

    fn track_name(&self, series: &Series) -> String {
        let profile = self.sides[0].profile();
        let parts = [("source", ""), ("rank", "rank "), ("thread", ""), ("device", "device "), ("stream", "stream ")];
        let parts: Vec<String> = parts
            .iter()
            .filter_map(|(key, prefix)| Some(format!("{prefix}{}", profile.label(series, key).next()?)))
            .collect();
        if parts.is_empty() { "all".into() } else { parts.join(" · ") }
    }

    /// For a block on a device track, its launch. For one on a host track, all that it launched.
    pub fn connections(&self, track: SeriesId, block: &TimeRange) -> Connections {
        let side = &self.sides[0];
        let profile = side.profile();
        let mut frames: IndexSet<ShownId, RandomState> = IndexSet::default();
        let (mut count, mut launches) = (0, Vec::new());
        for (id, series) in profile.series.iter().enumerate().filter(|(_, series)| series.is_timed()) {
            for (row, activity) in series.activities.iter().enumerate() {
                let Some(Launch { series: host, start: launched }) = activity.launch else { continue };
                let is_the_block =
                    id == track.index() && series.starts[row] == block.start && series.end(row) == block.end;
                let is_from_the_block = host == track && block.contains(&launched);
                if !is_the_block && !is_from_the_block {
                    continue;
                }
                let shown = |node: StackId| side.shown[profile.stacks.frame[node.index()].index()];
                let frame = shown(series.stacks[row]);
                count += usize::from(frame != ShownId::HIDDEN);
                if frame != ShownId::HIDDEN && count <= MAX_CONNECTIONS {
                    let caller = profile
                        .stacks
                        .ancestry(series.stacks[row])
                        .skip(1)
                        .map(shown)
                        .find(|&id| id != ShownId::HIDDEN);
                    let [frame, caller] = [frame, caller.unwrap_or(frame)].map(|id| frames.insert_full(id).0);
                    let (start, end) = (series.starts[row], series.end(row));
                    launches.push(Connection {
                        host_track: host.0,
                        launched,
                        device_track: id as u32,
                        start,
                        end,
                        frame,
                        caller,
                    });
                }
            }
        }
        launches.sort_by_key(|launch| launch.start);
        Connections { count, frames: self.describe(&frames.into_iter().collect::<Vec<_>>()), launches }
    }
}
