//! Samples in time order: the flame chart, with a track for each series.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::Report;
use super::annotations::{AnnotationTracks, track_name};
use super::flamegraph::Search;
use super::summary::Summary;
use crate::budget::Overrun;
use crate::profile::gpu::categories::Category;
use crate::profile::{FrameId, Kind, SeriesId, TimeRange};
use crate::view::engine::describe::{FrameInfo, describe_all};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::blocks::{Blocks, ChartShape};
use crate::view::engine::figures::chart::Chart;
use crate::view::engine::samples::Samples;
use crate::view::engine::tables::labels::LabelSet;
use crate::view::engine::tables::selection::{Moments, Selection};
use crate::view::engine::time::time_set::{ALL_TIME, TimeSet, hull};
use crate::view::query::arguments::Argument;
use crate::view::{Detail, Request, ViewError};

pub static REPORT: Report<Timeline> = Report::new(
    "timeline",
    "Get the flame chart between `from` and `to`",
    "A track for each thread and stream",
    |request, arguments| timeline(request, arguments.count("width")),
)
.with_arguments(&[Argument::number("width", "Pixels across; 1000 by default", [1, 10_000], 1000)]);

#[derive(Serialize, ToSchema)]
pub struct Timeline {
    #[serde(flatten)]
    pub summary: Summary,
    pub duration: i64,
    /// Without a time range, this is the whole profile, or the chosen steps with the work that they launched.
    pub from: i64,
    pub to: i64,
    /// The `frame` parameter in this reply's keys, if the view shows that frame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    pub frames: Vec<FrameInfo>,
    /// From the level `normal`, if there is device work: the category that has most of each of `frames`, or null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub categories: Option<Vec<Option<Category>>>,
    pub tracks: Vec<Track>,
    #[serde(flatten)]
    pub annotations: AnnotationTracks,
}

/// A thread or a stream.
#[derive(Serialize, ToSchema)]
pub struct Track {
    pub id: u32,
    pub name: String,
    pub is_device: bool,
    /// Whether it is a thread that launches work on one of the view's streams.
    pub feeds_device: bool,
    #[serde(flatten)]
    pub blocks: Blocks,
}

/// Only blocks that are wide enough to see at `width` pixels are given one by one.
pub fn timeline(request: &Request, width: usize) -> Result<Timeline, ViewError> {
    let frames = DisplayFrames::for_graph(request)?;
    let (profile, max_blocks) = (&request.main.profile, request.limits.max_nodes());
    let chosen = ChosenTracks::new(&frames.samples)?;
    let has_chosen_steps = request.params.chooses_steps();
    let implied_range = || if has_chosen_steps { chosen.extent() } else { None };
    let range = request.params.range().or_else(implied_range).unwrap_or(ALL_TIME);
    let range = range.start.min(profile.duration)..range.end.min(profile.duration);
    let pixel = (range.end - range.start) / width as i64;
    let mut summary = Summary::new(&frames.samples)?;
    let mut max_depth = u32::MAX;
    let (tracks, listed) = loop {
        let mut chart = Chart::new(&frames, ChartShape { range: range.clone(), pixel, max_depth, max_blocks });
        match chosen.draw(&mut chart, &frames.samples) {
            Err(Overrun::Nodes(_)) if chart.depth > 1 => max_depth = chart.depth.div_ceil(4),
            tracks => break (tracks?, chart.packer.names.into_iter().collect::<Vec<DisplayId>>()),
        }
        chart.packer.discard();
    };
    if max_depth < u32::MAX {
        summary.warn(format!(
            "The timeline has more than {max_blocks} blocks (--max-nodes), so it shows only the outermost {max_depth} \
             calls of each stack. Choose a thread or a shorter range to see all."
        ));
    }
    let annotations = match AnnotationTracks::new(request, pixel) {
        Err(Overrun::Nodes(_)) => {
            summary.warn(format!(
                "The markers have more than {max_blocks} blocks (--max-nodes), so no markers or counters are shown. \
                 Choose a thread or a shorter range to see them."
            ));
            AnnotationTracks::default()
        }
        annotations => annotations?,
    };
    let has_categories = profile.has_activities() && request.params.detail >= Detail::Normal;
    Ok(Timeline {
        summary,
        duration: profile.duration,
        from: range.start,
        to: range.end,
        frame: frames.selected_key(),
        search: Search::new(&frames, &listed)?,
        categories: has_categories.then(|| categories(&frames, &listed, &tracks, &range)).transpose()?,
        frames: describe_all(&frames, listed)?,
        tracks,
        annotations,
    })
}

/// The tracks that the view's labels choose, and what its stack filters leave of them.
struct ChosenTracks<'a> {
    selection: Selection<'a>,
    /// For each track, its label sets that are chosen.
    tracks: Vec<Vec<&'a LabelSet>>,
    /// For each thread, the times at which it launched the device work that passes the stack filters. No stack of a
    /// host thread contains a kernel, so without these times a filter that picks kernels would leave the threads empty.
    launch_times: HashMap<SeriesId, Vec<i64>>,
}

impl<'a> ChosenTracks<'a> {
    fn new(samples: &'a Samples<'a>) -> Result<Self, Overrun> {
        let (side, selection) = (&samples.main, samples.main.selection()?);
        let profile = side.profile();
        // Choosing a stream or a device should not hide the threads that launch its work.
        let on_hosts = side
            .viewed
            .choose_labels(samples.params.labels.iter().filter(|(key, _)| key != "stream" && key != "device"));
        let is_chosen = |set: &&LabelSet| {
            let series = set.series(profile);
            // Spans and device work have different metrics, but are drawn together whichever metric the view has.
            // Samples without durations are drawn only if they have the view's metric.
            let is_on_axis = series.is_timed()
                && !series.track.is_derived()
                && (series.is_traced() || !series.durations().is_empty() || series.column(selection.metric).is_some());
            is_on_axis
                && (selection.labels.admits(profile, set) || !series.is_on_device() && on_hosts.admits(profile, set))
        };
        let sets: Vec<&LabelSet> = selection.label_index.sets.iter().filter(is_chosen).collect();
        let mut tracks: Vec<Vec<&LabelSet>> = sets.chunk_by(|a, b| a.series == b.series).map(<[_]>::to_vec).collect();
        tracks.sort_by_key(|sets| {
            let series = sets[0].series(profile);
            (series.is_on_device(), Reverse(series.sample_count()))
        });
        let is_kernel = |frame| profile.function(FrameId::at(frame)).kind == Kind::Gpu;
        let picks_kernels = side.stack_tests().any(|test| !test.negated && test.matches.ones().any(is_kernel));
        let launch_times = if picks_kernels { launch_times(&selection, &sets) } else { HashMap::default() };
        Ok(Self { selection, tracks, launch_times })
    }

    /// From the start of the first chosen step to the end of the last, or of its last work on a device.
    fn extent(&self) -> Option<TimeRange> {
        let profile = self.selection.profile;
        let extent_of = |set: &&LabelSet| match set.series(profile) {
            series if series.is_on_device() => hull(set.each_row(profile).map(|row| series.time(row))),
            _ => set.window.clone(),
        };
        hull(self.tracks.iter().flatten().filter_map(extent_of))
    }

    fn draw(&self, chart: &mut Chart, samples: &Samples) -> Result<Vec<Track>, Overrun> {
        let profile = self.selection.profile;
        let mut feeding = FixedBitSet::with_capacity(profile.series.len());
        for activities in self.tracks.iter().map(|sets| sets[0].series(profile).activities()) {
            samples.budget.spend(activities.len())?;
            feeding.extend(activities.iter().filter_map(|activity| Some(activity.launch?.series.index())));
        }
        let draw_track = |sets: &Vec<&LabelSet>| {
            let id = sets[0].series;
            sets[0].series(profile).prepare_calls(samples.budget)?;
            let series = &*profile.unpacked(id);
            let is_device = series.is_on_device();
            if !series.is_traced() || !self.selection.dropped.is_clear() {
                series.prepare_samples(samples.budget)?;
            }
            samples.budget.spend(series.sample_count() + series.calls().len() + series.labels.len())?;
            samples.budget.spend(sets.iter().flat_map(|set| &set.rows).map(|rows| rows.len()).sum())?;
            let steps: Option<TimeSet> = sets.iter().map(|set| set.window.clone()).collect();
            let chosen_rows: Option<FixedBitSet> =
                sets[0].rows.is_some().then(|| sets.iter().flat_map(|set| set.each_row(profile)).collect());
            let keeps_row = |row: usize| {
                self.selection.keeps(series.stacks()[row])
                    && chosen_rows.as_ref().is_none_or(|rows| rows.contains(row))
                    && steps.as_ref().is_none_or(|steps| steps.touches(&series.time(row)))
            };
            let blocks = if is_device {
                chart.draw_stream(id, keeps_row)
            } else if series.calls().is_empty() {
                chart.draw_samples(series, keeps_row)
            } else if self.selection.dropped.is_clear() {
                chart.draw_calls(id, steps.as_ref(), None)
            } else {
                let launches = self.launch_times.get(&id).into_iter().flatten().copied();
                chart.draw_calls(
                    id,
                    steps.as_ref(),
                    Some(&Moments::new(self.selection.passing_starts(series).chain(launches))),
                )
            };
            Ok(Track {
                id: id.0,
                name: samples.budget.copy(&track_name(profile, &series.labels))?,
                is_device,
                feeds_device: feeding.contains(id.index()),
                blocks: blocks?,
            })
        };
        self.tracks.iter().map(draw_track).collect()
    }
}

fn launch_times(selection: &Selection, sets: &[&LabelSet]) -> HashMap<SeriesId, Vec<i64>> {
    let mut times: HashMap<SeriesId, Vec<i64>> = HashMap::default();
    for set in sets.iter().filter(|set| set.series(selection.profile).is_on_device()) {
        let series = set.series(selection.profile);
        let picked = set.each_row(selection.profile).filter(|&row| selection.keeps(series.stacks()[row]));
        for launch in picked.filter_map(|row| series.activities()[row].launch) {
            times.entry(launch.series).or_default().push(launch.start);
        }
    }
    times
}

/// One kernel may serve several categories, as a product does in attention and outside it.
fn categories(
    frames: &DisplayFrames,
    listed: &[DisplayId],
    tracks: &[Track],
    range: &TimeRange,
) -> Result<Vec<Option<Category>>, Overrun> {
    let (side, budget) = (&frames.samples.main, frames.samples.budget);
    let (categories, mut times) =
        (side.viewed.loaded.categories(budget)?, HashMap::<(DisplayId, Category), i64>::default());
    for series in tracks.iter().filter(|track| track.is_device).map(|track| &side.profile().series[track.id as usize]) {
        let rows = series.rows(Some(range));
        budget.spend(4 * rows.len())?;
        for row in rows {
            let stack = series.stacks()[row];
            let time = times
                .entry((frames.innermost(side, stack), categories.of(stack, &series.activities()[row])))
                .or_default();
            *time = time.saturating_add(series.durations()[row]);
        }
    }
    let mut heaviest: HashMap<DisplayId, (i64, Category)> = HashMap::default();
    for ((frame, category), time) in times {
        heaviest.entry(frame).and_modify(|known| *known = (*known).max((time, category))).or_insert((time, category));
    }
    Ok(listed.iter().map(|frame| heaviest.get(frame).map(|&(_, category)| category)).collect())
}
