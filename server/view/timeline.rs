//! Samples in time order: the flame chart, with a track for each series.

use serde::Serialize;
use utoipa::ToSchema;

use super::chart::Chart;
use super::flamegraph::Search;
use super::summary::Summary;
use super::weights::Selection;
use super::{FrameInfo, ShownId, View};
use crate::profile::Series;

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

impl View<'_> {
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
}
