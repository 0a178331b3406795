//! Where in the whole flame graph the search finds a frame, however narrow and whatever the zoom.

use serde::Serialize;
use utoipa::ToSchema;

use super::Report;
use super::summary::Summary;
use crate::profile::Amount;
use crate::view::engine::display::DisplayFrames;
use crate::view::engine::figures::graph::{Grower, Node};
use crate::view::engine::figures::search;
use crate::view::engine::figures::zoom::widest_nodes;
use crate::view::query::arguments::Argument;
use crate::view::{Request, ViewError};

pub static REPORT: Report<Matches> = Report::new(
    "matches",
    "Get the call paths of the widest nodes that `search` finds, whatever the zoom\n\nWithout a search, they are those of `frame`.",
    "The paths, widest first",
    |request, arguments| matches(request, arguments.count("limit")),
)
.with_arguments(&[Argument::number("limit", "Most paths; 100 by default", [1, 1000], 100)]);

#[derive(Serialize, ToSchema)]
pub struct Matches {
    #[serde(flatten)]
    pub summary: Summary,
    /// Widest first.
    pub matches: Vec<Match>,
    /// Whether there are more than `limit`.
    pub has_more: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Match {
    /// The node's call path, as the `focus` parameter.
    pub focus: String,
    pub total: Amount,
}

pub fn matches(request: &Request, limit: usize) -> Result<Matches, ViewError> {
    let (text, frames) = (&request.params.search, DisplayFrames::for_graph(request)?);
    let wanted = match text.is_empty() {
        true => {
            request.params.frame.and_then(|key| frames.find(key)).map(|frame| [frame.index()].into_iter().collect())
        }
        false => Some(search::find(&frames, text)?.frames),
    };
    let paths = wanted.map(|wanted| widest_nodes(&mut Grower::for_flame_graph(&frames)?, &wanted, limit + 1));
    let mut paths = paths.transpose()?.unwrap_or_default();
    paths.retain(|path| path.len() > 1);
    let describe = |path: &Vec<Node>| {
        let keys = path[1..].iter().map(|node| node.part.unwrap_or_else(|| frames.key(node.frame)).to_string());
        Match { focus: keys.collect::<Vec<_>>().join("."), total: Amount(path[path.len() - 1].total.main) }
    };
    Ok(Matches {
        summary: Summary::new(&frames.samples)?,
        matches: paths.iter().take(limit).map(describe).collect(),
        has_more: paths.len() > limit,
    })
}
