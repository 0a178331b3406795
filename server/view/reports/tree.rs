//! The call tree, a few levels at a time. Unlike the flame graph, it leaves out no node for being narrow.

use serde::Serialize;
use utoipa::ToSchema;

use super::Report;
use super::summary::Summary;
use crate::budget::Overrun;
use crate::profile::Amount;
use crate::view::engine::describe::{FrameInfo, describe};
use crate::view::engine::display::DisplayFrames;
use crate::view::engine::figures::graph::{Branch, Grower};
use crate::view::engine::figures::zoom::zoom;
use crate::view::engine::tables::sides::BySide;
use crate::view::query::arguments::Argument;
use crate::view::{Detail, Request, ViewError};

pub static REPORT: Report<CallTree> = Report::new(
    "tree",
    "Get a part of the call tree\n\n\
     The first level has the callees of the `focus` path, or with `invert` its callers. Each further level has those of\n\
     the heaviest row in the level before.",
    "The levels",
    |request, arguments| {
        let [depth, offset, limit] = ["depth", "offset", "limit"].map(|name| arguments.count(name));
        tree(request, Extent { depth, offset, limit })
    },
)
.with_arguments(&[
    Argument::number("depth", "Most levels; 1 by default", [1, 500], 1),
    Argument::number("offset", "How many rows of the first level to skip", [0, u32::MAX as i64], 0),
    Argument::number("limit", "Most rows in each level; 100 by default", [1, 10_000], 100),
]);

/// How much of the tree to give.
#[derive(Clone, Copy)]
pub struct Extent {
    pub depth: usize,
    /// Applies to the first level alone.
    pub offset: usize,
    pub limit: usize,
}

#[derive(Serialize, ToSchema)]
pub struct CallTree {
    #[serde(flatten)]
    pub summary: Summary,
    /// The call path that the `focus` parameter led to, in this reply's keys.
    pub focus: String,
    /// The frame at the end of that path.
    pub frame: FrameInfo,
    pub levels: Vec<TreeLevel>,
}

/// The children of one node.
#[derive(Serialize, ToSchema)]
pub struct TreeLevel {
    /// How many there are before `offset` and `limit`.
    pub count: usize,
    /// Heaviest first.
    pub rows: Vec<TreeRow>,
}

#[derive(Serialize, ToSchema)]
pub struct TreeRow {
    #[serde(flatten)]
    pub frame: FrameInfo,
    /// From the level `normal`, if the frame merges several functions: the key of the heaviest at this node, unless that
    /// is the frame's own key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    pub total: Amount,
    /// The weight of the stacks that end at the node, read in the tree's direction.
    #[serde(rename = "self")]
    pub self_weight: Amount,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_total: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_self: Option<Amount>,
    pub has_children: bool,
}

pub fn tree(request: &Request, extent: Extent) -> Result<CallTree, ViewError> {
    let frames = DisplayFrames::for_graph(request)?;
    let mut grower = Grower::for_flame_graph(&frames)?;
    let start = zoom(&mut grower)?.start;
    let focus = start.call_path().map(|node| frames.key(node.frame).to_string()).collect::<Vec<_>>().join(".");
    let frame = describe(&frames, start.top.node.frame)?;

    let (mut levels, mut parent) = (Vec::new(), Some(start.top));
    while let Some(mut branch) = parent.take().filter(|_| levels.len() < extent.depth) {
        let children = grower.open(&mut branch, 0.0)?;
        let (count, skipped) = (children.len(), if levels.is_empty() { extent.offset } else { 0 });
        let mut listed: Vec<Branch> = children.into_iter().skip(skipped).take(extent.limit).collect();
        let rows = listed.iter_mut().map(|child| describe_row(&mut grower, child)).collect::<Result<Vec<_>, _>>()?;
        if rows.first().is_some_and(|row| row.has_children) {
            parent = listed.into_iter().next();
        }
        levels.push(TreeLevel { count, rows });
    }
    Ok(CallTree { summary: Summary::new(&frames.samples)?, focus, frame, levels })
}

fn describe_row(grower: &mut Grower, branch: &mut Branch) -> Result<TreeRow, Overrun> {
    // No child is infinitely wide, so all their weight becomes `pruned`.
    grower.open(branch, f64::INFINITY)?;
    let (frames, samples, node) = (grower.frames, &grower.frames.samples, branch.node);
    // Children of both signs may add up to nothing, and still have a width.
    let is_wider_than_self = node.width > (node.self_weight.main.abs() + node.self_weight.base.abs()) * (1.0 + 1e-9);
    Ok(TreeRow {
        frame: describe(frames, node.frame)?,
        part: node.part.filter(|_| samples.params.detail >= Detail::Normal).map(|key| key.to_string()),
        total: Amount(node.total.main),
        self_weight: Amount(node.self_weight.main),
        base_total: samples.if_compared(|| Amount(node.total.base)),
        base_self: samples.if_compared(|| Amount(node.self_weight.base)),
        has_children: node.pruned != BySide::default() || is_wider_than_self,
    })
}
