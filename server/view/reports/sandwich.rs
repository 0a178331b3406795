//! The callers and the callees of a function, a line, a file, a binary or a group.

use serde::Serialize;
use utoipa::ToSchema;

use super::Report;
use super::flamegraph::Flamegraph;
use crate::view::engine::display::DisplayFrames;
use crate::view::engine::figures::graph::{Direction, Grower};
use crate::view::engine::figures::sums::frame_sums;
use crate::view::{Request, ViewError};

pub static REPORT: Report<Sandwich> = Report::new(
    "sandwich",
    "Get the callers and callees of the frame that `frame` names",
    "Two graphs",
    |request, _| sandwich(request),
);

/// Both graphs have the frame as their root.
#[derive(Serialize, ToSchema)]
pub struct Sandwich {
    pub callers: Flamegraph,
    pub callees: Flamegraph,
}

pub fn sandwich(request: &Request) -> Result<Sandwich, ViewError> {
    let params = &request.params;
    let key = params.frame.ok_or_else(|| {
        ViewError::new("missing_parameter", "frame: give the key of the frame whose callers and callees you want")
    })?;
    let frames = DisplayFrames::around(request, params.graph_rows(), key)?;
    let (center, sums) = (frames.require(key)?, frame_sums(&frames)?);
    let half = |direction| {
        let graph =
            Grower::new(&frames, direction)?.around(center, params.picture_min_width(), request.limits.max_nodes())?;
        Flamegraph::new(&frames, &graph, Some(&sums))
    };
    Ok(Sandwich { callers: half(Direction::Callers)?, callees: half(Direction::Callees)? })
}
