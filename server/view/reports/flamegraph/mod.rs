//! The flame graph.

mod outline;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::summary::Summary;
use super::{Command, FunctionArgument, Report};
use crate::budget::Overrun;
use crate::profile::Amount;
use crate::view::engine::describe::{FrameInfo, describe_all};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::graph::{Graph, Grower, Node};
use crate::view::engine::figures::search;
use crate::view::engine::figures::sums::{FrameSum, frame_sums};
use crate::view::engine::figures::zoom::zoom;
use crate::view::engine::side_by_side::side_by_side;
use crate::view::query::params::{GRAPH, ParameterSet, Tab};
use crate::view::{Detail, Request, ViewError};

pub static REPORT: Report<Flamegraph> = Report::new(
    "flamegraph",
    "Get the flame graph",
    "The graph, in columns",
    |request, _| flamegraph(request),
)
.with_csv("tree")
.with_command(Command {
    name: "tree",
    about: "Print the call tree, down to a share that suits a screen",
    examples: "emberview tree cpu.pb.gz --preset only_my_code\nemberview tree app.folded --invert --focus malloc",
    parameters: ParameterSet::of(GRAPH, &["min_width"]),
    rows: 40,
    tab: Tab::Tree,
    function: FunctionArgument::None,
});

/// What a node takes in the columns of [`Nodes`].
const BYTES_PER_NODE: usize = 56;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Flamegraph {
    #[serde(flatten)]
    pub summary: Summary,
    /// The call path that the `focus` parameter led to, in this reply's keys.
    pub focus: String,
    /// The node at the end of that path. The nodes before it lead to it, and those after are below it.
    pub focus_node: usize,
    /// True if the view has no sample that goes all the way along the `focus` parameter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focus_is_cut_short: Option<bool>,
    /// The `min_width` that was used.
    pub min_width: f64,
    /// The `frame` parameter in this reply's keys, if the view shows that frame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    pub frames: Vec<FrameInfo>,
    /// In an inverted graph and in callers and callees: what each of `frames` weighs in the function table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame_weights: Option<FrameWeights>,
    pub nodes: Nodes,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Search {
    /// The weight of the stacks that hold a match.
    pub total: Amount,
    /// The indexes in `frames` that match.
    pub frames: Vec<usize>,
}

/// Columns. Node 0 is the root, a parent precedes its children, and wider siblings come first.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Nodes {
    /// -1 for the root.
    pub parent: Vec<i64>,
    pub frame: Vec<usize>,
    pub total: Vec<Amount>,
    /// The weight of the stacks that end at the node, read in the graph's direction.
    #[serde(rename = "self")]
    pub self_weight: Vec<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_total: Option<Vec<Amount>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_self: Option<Vec<Amount>>,
    /// Where values are negative: the sum of magnitudes, which is the width to draw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub width: Option<Vec<Amount>>,
    /// From the level `normal`, where frames merge several functions: the key of the heaviest at each node, or null if
    /// that is the frame's own key. With longer names, a path of these keys leads to the heaviest part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<Vec<Option<String>>>,
}

/// Columns with an entry for each frame, over all of its calls.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct FrameWeights {
    pub total: Vec<Amount>,
    #[serde(rename = "self")]
    pub self_weight: Vec<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_total: Option<Vec<Amount>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_self: Option<Vec<Amount>>,
}

pub fn flamegraph(request: &Request) -> Result<Flamegraph, ViewError> {
    let (params, frames) = (&request.params, DisplayFrames::for_graph(request)?);
    let grow = || {
        let mut grower = Grower::for_flame_graph(&frames)?;
        let zoom = zoom(&mut grower)?;
        grower.window = params.window.clone();
        let graph = grower.graph(&zoom.start, params.picture_min_width(), request.limits.max_nodes())?;
        Ok::<_, ViewError>((zoom, graph))
    };
    let (grown, sums) = match params.invert {
        true => side_by_side(&request.main.profile, grow, || frame_sums(&frames).map(Some)),
        false => (grow(), Ok(None)),
    };
    let ((zoom, graph), sums) = (grown?, sums?);
    let mut reply = Flamegraph::new(&frames, &graph, sums.as_deref().map(Vec::as_slice))?;
    reply.focus_is_cut_short = zoom.is_cut_short.then_some(true);
    // A click both selects a frame and zooms to it. If longer names have split that frame, the zoom may end at another
    // frame of the same family, and the selection then follows the zoom.
    let zoomed = graph.nodes[graph.focus].frame;
    if let Some(selected) = params.frame.filter(|key| params.focus.last() == Some(key)).and_then(|key| frames.find(key))
        && !zoom.is_cut_short
        && frames.family(selected) == frames.family(zoomed)
    {
        reply.frame = Some(frames.key(zoomed).to_string());
    }
    Ok(reply)
}

impl Flamegraph {
    pub(super) fn new(frames: &DisplayFrames, graph: &Graph, sums: Option<&[FrameSum]>) -> Result<Self, Overrun> {
        let samples = &frames.samples;
        samples.budget.hold(graph.nodes.len() * BYTES_PER_NODE)?;
        let mut listed: IndexSet<DisplayId, RandomState> = IndexSet::default();
        let frame_column = graph.nodes.iter().map(|node| listed.insert_full(node.frame).0).collect();
        let listed: Vec<DisplayId> = listed.into_iter().collect();
        let mut summary = Summary::new(samples)?;
        if graph.min_width > samples.params.picture_min_width() {
            let (limit, raised) = (samples.request.limits.max_nodes(), graph.min_width);
            summary.warn(format!(
                "The graph has more than {limit} nodes (--max-nodes), so min_width is raised to {raised}."
            ));
        }
        let focus: Vec<String> =
            graph.nodes[1..=graph.focus].iter().map(|node| frames.key(node.frame).to_string()).collect();
        Ok(Self {
            summary,
            focus: focus.join("."),
            focus_node: graph.focus,
            focus_is_cut_short: None,
            min_width: graph.min_width,
            frame: frames.selected_key(),
            search: Search::new(frames, &listed)?,
            frames: describe_all(frames, listed.iter().copied())?,
            frame_weights: sums.map(|sums| FrameWeights::new(frames, &listed, sums)),
            nodes: Nodes::new(frames, &graph.nodes, frame_column),
        })
    }
}

impl Nodes {
    fn new(frames: &DisplayFrames, nodes: &[Node], frame_column: Vec<usize>) -> Self {
        let samples = &frames.samples;
        let column = |value: fn(&Node) -> f64| nodes.iter().map(|node| Amount(value(node))).collect();
        let has_parts = samples.params.detail >= Detail::Normal && nodes.iter().any(|node| node.part.is_some());
        Self {
            parent: parents(nodes),
            frame: frame_column,
            total: column(|node| node.total.main),
            self_weight: column(|node| node.self_weight.main),
            base_total: samples.if_compared(|| column(|node| node.total.base)),
            base_self: samples.if_compared(|| column(|node| node.self_weight.base)),
            width: samples.has_negatives().then(|| column(|node| node.width)),
            part: has_parts.then(|| nodes.iter().map(|node| node.part.map(|key| key.to_string())).collect()),
        }
    }
}

/// In depth-first order, a node's parent is the latest node that is one less deep.
fn parents(nodes: &[Node]) -> Vec<i64> {
    let mut latest_at_depth: Vec<i64> = Vec::new();
    let parent_of = |(index, node): (i64, &Node)| {
        latest_at_depth.truncate(node.depth as usize);
        let parent = latest_at_depth.last().copied().unwrap_or(-1);
        latest_at_depth.push(index);
        parent
    };
    (0..).zip(nodes).map(parent_of).collect()
}

impl FrameWeights {
    fn new(frames: &DisplayFrames, listed: &[DisplayId], sums: &[FrameSum]) -> Self {
        let column = |value: fn(&FrameSum) -> f64| listed.iter().map(|id| Amount(value(&sums[id.index()]))).collect();
        Self {
            total: column(|sum| sum.total.main),
            self_weight: column(|sum| sum.self_weight.main),
            base_total: frames.samples.if_compared(|| column(|sum| sum.total.base)),
            base_self: frames.samples.if_compared(|| column(|sum| sum.self_weight.base)),
        }
    }
}

impl Search {
    /// `listed` are the reply's frames. There is no search without the `search` parameter.
    pub(super) fn new(frames: &DisplayFrames, listed: &[DisplayId]) -> Result<Option<Self>, Overrun> {
        let text = &frames.samples.params.search;
        if text.is_empty() {
            return Ok(None);
        }
        let found = search::find(frames, text)?;
        let indexes = (0..listed.len()).filter(|&index| found.frames[listed[index].index()]).collect();
        Ok(Some(Self { total: Amount(found.weight(frames)), frames: indexes }))
    }
}
