//! The call graph for Graphviz: a box for each function, and an arrow for each pair of caller and callee.
//!
//! It is pruned as pprof prunes by default. A dotted arrow passes through functions that are left out.

use std::io::Write;

use foldhash::HashSet;

use super::stacks::ExportError;
use super::svg::without_controls;
use crate::profile::Amount;
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::edges::{Edge, edge_weights};
use crate::view::engine::figures::sums::frame_sums;
use crate::view::engine::tables::sides::BySide;
use crate::view::text::percent;

const MAX_NODES: usize = 80;
const LEAST_NODE_SHARE: f64 = 0.005;
const LEAST_EDGE_SHARE: f64 = 0.001;

/// In a comparison, each figure is the change.
pub fn write(frames: &DisplayFrames, title: &str, out: &mut dyn Write) -> Result<(), ExportError> {
    let (samples, sums) = (&frames.samples, frame_sums(frames)?);
    let (whole, unit) = (
        samples.sides().map(|side| side.weights.magnitude()[0] * side.scale).fold(0.0, f64::max),
        samples.main.metric().unit,
    );
    let size = |weight: BySide| weight.change().abs();
    let least_node_share = samples.params.min_width.unwrap_or(LEAST_NODE_SHARE);
    let is_large = |id: &DisplayId| {
        *id != DisplayId::ROOT
            && sums[id.index()].is_present
            && size(sums[id.index()].total) >= least_node_share * whole
    };
    let mut nodes: Vec<DisplayId> = (0..frames.count() as u32).map(DisplayId).filter(is_large).collect();
    // A function with self weight says more than one that only passes weight on.
    let interest = |id: &DisplayId| size(sums[id.index()].total) + 10.0 * size(sums[id.index()].self_weight);
    nodes.sort_by(|a, b| interest(b).total_cmp(&interest(a)));
    nodes.truncate(MAX_NODES);
    let kept: HashSet<DisplayId> = nodes.iter().copied().collect();
    let is_drawn = |Edge { caller, callee }| caller != callee && kept.contains(&caller) && kept.contains(&callee);
    let direct = edge_weights(frames, |_| true, is_drawn)?;
    let mut edges = Vec::from_iter(edge_weights(frames, |id| kept.contains(&id), is_drawn)?);
    edges.retain(|&(_, weight)| size(weight) >= LEAST_EDGE_SHARE * whole);
    edges.sort_by_key(|&(edge, _)| edge);

    let figure =
        |weight: BySide| format!("{} ({})", Amount(weight.change()).readable(unit), percent(weight.change(), whole));
    let heading =
        format!("{title}: {} {}", samples.main.metric().name, Amount(samples.main.weights.total[0]).readable(unit));
    writeln!(
        out,
        "digraph profile {{\n  label=\"{}\"; labelloc=t;\n  node [shape=box, style=filled, fontname=\"sans-serif\"];",
        escaped(&heading)
    )?;
    for id in nodes {
        let (sum, name) = (sums[id.index()], escaped(&format!("{:.120}", frames.name(id)?)));
        let (font_size, saturation) =
            (9.0 + 20.0 * (size(sum.self_weight) / whole).sqrt(), 0.6 * size(sum.total) / whole);
        let (own, total, hue) =
            (figure(sum.self_weight), figure(sum.total), if sum.total.change() < 0.0 { 0.58 } else { 0.07 });
        writeln!(
            out,
            "  n{} [label=\"{name}\\nself {own}\\ntotal {total}\", fontsize={font_size:.0}, fillcolor=\"{hue} {saturation:.2} 1\"];",
            id.0
        )?;
    }
    for (edge, weight) in edges {
        let style = if direct.contains_key(&edge) { "solid" } else { "dotted" };
        let (label, width) = (Amount(weight.change()).readable(unit), 1.0 + 5.0 * size(weight) / whole);
        writeln!(
            out,
            "  n{} -> n{} [label=\" {label}\", penwidth={width:.1}, style={style}];",
            edge.caller.0, edge.callee.0
        )?;
    }
    Ok(writeln!(out, "}}")?)
}

/// Graphviz reads escapes and HTML's entities in a label.
fn escaped(text: &str) -> String {
    without_controls(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
