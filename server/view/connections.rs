//! From a block of the timeline to its launch, or to what it launched.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::{FrameInfo, ShownId, View};
use crate::profile::{Launch, SeriesId, StackId, TimeRange};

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
