//! Graphs as replies: the flame graph, and the callers and callees of a frame.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::graph::{Direction, Graph, Node};
use super::params::DEFAULT_MIN_WIDTH;
use super::summary::Summary;
use super::{Amount, FrameInfo, ShownId, View, ViewError};
use crate::profile::Key;

#[derive(Serialize, ToSchema)]
pub struct Flamegraph {
    #[serde(flatten)]
    pub summary: Summary,
    /// The part of the `focus` parameter that was followed, in this reply's keys.
    pub focus: String,
    /// The node at the end of that path. The nodes before it lead to it, and those after are below it.
    pub focus_node: usize,
    /// The `min_width` that was used.
    pub min_width: f64,
    /// The `frame` parameter in this reply's keys, if the view shows that frame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    pub frames: Vec<FrameInfo>,
    pub nodes: Nodes,
}

#[derive(Serialize, ToSchema)]
pub struct Search {
    /// The weight of the stacks that hold a match.
    pub total: Amount,
    /// The indexes in `frames` that match.
    pub frames: Vec<usize>,
}

/// Columns. Node 0 is the root, a parent precedes its children, and wider siblings come first.
#[derive(Serialize, ToSchema)]
pub struct Nodes {
    /// -1 for the root.
    pub parent: Vec<i64>,
    pub frame: Vec<usize>,
    pub total: Vec<Amount>,
    #[serde(rename = "self")]
    pub own: Vec<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_total: Option<Vec<Amount>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_self: Option<Vec<Amount>>,
    /// Where values are negative: the sum of magnitudes, which is the width to draw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub width: Option<Vec<Amount>>,
}

/// Both graphs have the frame as their root.
#[derive(Serialize, ToSchema)]
pub struct Sandwich {
    pub callers: Flamegraph,
    pub callees: Flamegraph,
}

impl View<'_> {
    pub fn flamegraph(&self) -> Flamegraph {
        self.reply(&self.graph(self.min_width(), self.request.limits.max_nodes))
    }

    pub fn sandwich(&self) -> Result<Sandwich, ViewError> {
        let missing = || {
            ViewError::new("missing_parameter", "frame: give the key of the frame whose callers and callees you want")
        };
        let frame = self.require(self.params.frame.ok_or_else(missing)?)?;
        let reply = |direction| {
            self.reply(&self.graph_around(frame, direction, self.min_width(), self.request.limits.max_nodes))
        };
        Ok(Sandwich { callers: reply(Direction::Callers), callees: reply(Direction::Callees) })
    }

    pub fn require(&self, key: Key) -> Result<ShownId, ViewError> {
        let message = || format!("the view has no frame {key}: a filter hides it, or it is from another profile");
        self.find(key).ok_or_else(|| ViewError::new("unknown_frame", message()))
    }

    fn min_width(&self) -> f64 {
        self.params.min_width.unwrap_or(DEFAULT_MIN_WIDTH)
    }

    fn reply(&self, graph: &Graph) -> Flamegraph {
        let mut frames: IndexSet<ShownId, RandomState> = IndexSet::default();
        let column = |value: &dyn Fn(&Node) -> f64| graph.nodes.iter().map(|node| Amount(value(node))).collect();
        let nodes = Nodes {
            parent: graph.nodes.iter().map(|node| node.parent.map_or(-1, i64::from)).collect(),
            frame: graph.nodes.iter().map(|node| frames.insert_full(node.frame).0).collect(),
            total: column(&|node| node.total[0]),
            own: column(&|node| node.own[0]),
            base_total: self.compared(|| column(&|node| node.total[1] * graph.base_scale)),
            base_self: self.compared(|| column(&|node| node.own[1] * graph.base_scale)),
            width: self.sides.iter().any(|side| side.weights.has_negatives()).then(|| column(&|node| node.width)),
        };
        let frames: Vec<ShownId> = frames.into_iter().collect();
        let mut summary = self.summary();
        if let Some(warnings) = summary.warnings.0.as_mut().filter(|_| graph.min_width > self.min_width()) {
            let (limit, raised) = (self.request.limits.max_nodes, graph.min_width);
            warnings.push(format!(
                "The graph has more than {limit} nodes (--max-nodes), so min_width is raised to {raised}."
            ));
        }
        let focus: Vec<String> =
            graph.nodes[1..=graph.focus].iter().map(|node| self.key(node.frame).to_string()).collect();
        Flamegraph {
            summary,
            focus: focus.join("."),
            focus_node: graph.focus,
            min_width: graph.min_width,
            frame: self.selected(),
            search: self.search(&frames),
            frames: self.describe(&frames),
            nodes,
        }
    }

    pub(super) fn selected(&self) -> Option<String> {
        self.params.frame.and_then(|key| self.find(key)).map(|id| self.key(id).to_string())
    }

    pub(super) fn search(&self, frames: &[ShownId]) -> Option<Search> {
        let matching = (!self.params.search.is_empty()).then(|| self.matching(&self.params.search))?;
        let frames = (0..frames.len()).filter(|&index| matching[frames[index].index()]).collect();
        Some(Search { total: Amount(self.weight_holding(&matching)), frames })
    }
}
