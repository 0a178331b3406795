//! From a block of the timeline to its launch, or to what it launched.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::Report;
use crate::profile::{Launch, Series, SeriesId, StackId, TimeRange};
use crate::view::engine::describe::{FrameInfo, describe_all};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::query::arguments::of_block;
use crate::view::{Request, ViewError};

pub static REPORT: Report<Connections> = Report::new(
    "launches",
    "Get the launch of a block on a device track, or all that a block on a host track launched",
    "The activities and their launches",
    |request, block| {
        launches(request, SeriesId::at(block.count("track")), &(block.number("start")..block.number("end")))
    },
)
.with_arguments(&of_block(0));

const MAX_CONNECTIONS: usize = 1000;

/// Device activities and their launches.
#[derive(Serialize, ToSchema)]
pub struct Connections {
    /// How many there are; the first 1000 are listed.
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

struct Launched<'a> {
    track: SeriesId,
    series: &'a Series,
    row: usize,
    launch: Launch,
}

/// For a block on a device track, its launch. For one on a host track, all that it launched and the view shows.
pub fn launches(request: &Request, track: SeriesId, block: &TimeRange) -> Result<Connections, ViewError> {
    let frames = DisplayFrames::for_graph(request)?;
    let (side, selection) = (&frames.samples.main, frames.samples.main.selection()?);
    let stacks = &side.profile().stacks;
    let display_at = |node: StackId| frames.innermost(side, node);
    let mut found = Vec::new();
    for set in selection.sets().filter(|set| set.series(side.profile()).is_on_device()) {
        selection.spend_on(set, &request.budget)?;
        let series = set.series(side.profile());
        for row in set.each_row(side.profile()) {
            let Some(launch) = series.activities()[row].launch else { continue };
            let is_the_block = set.series == track && (series.starts()[row]..series.end(row)) == *block;
            let is_from_the_block = launch.series == track && block.contains(&launch.start);
            let is_shown =
                selection.keeps(series.stacks()[row]) && display_at(series.stacks()[row]) != DisplayId::HIDDEN;
            if (is_the_block || is_from_the_block) && is_shown {
                found.push(Launched { track: set.series, series, row, launch });
            }
        }
    }
    found.sort_by_key(|launched| launched.series.starts()[launched.row]);
    let mut listed: IndexSet<DisplayId, RandomState> = IndexSet::default();
    let connect = |&Launched { track, series, row, launch }: &Launched| {
        let frame = display_at(series.stacks()[row]);
        let caller = stacks.ancestry(series.stacks()[row]).skip(1).map(display_at).find(|&id| id != DisplayId::HIDDEN);
        Connection {
            host_track: launch.series.0,
            launched: launch.start,
            device_track: track.0,
            start: series.starts()[row],
            end: series.end(row),
            frame: listed.insert_full(frame).0,
            caller: listed.insert_full(caller.unwrap_or(frame)).0,
        }
    };
    let launches = found.iter().take(MAX_CONNECTIONS).map(connect).collect();
    Ok(Connections { count: found.len(), frames: describe_all(&frames, listed)?, launches })
}
