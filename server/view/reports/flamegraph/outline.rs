//! The graph as an indented tree, for a terminal.

use super::Flamegraph;
use crate::profile::{Amount, Origin};
use crate::view::ViewError;
use crate::view::reports::summary::Summary;
use crate::view::reports::{Printable, Tabular};
use crate::view::text::{Columns, Medium, Part, Table, TextOptions, at_most, describe_change, percent};

/// The least share of a listed node is the first of these with which the tree fits.
const SHARES: [f64; 9] = [0.0, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5];
/// A node with at least this share of its caller's width only passes the weight on.
const WHOLE_OF_CALLER: f64 = 0.97;
/// From this length on, a run of such nodes is one line.
const LONG_RUN: usize = 3;
/// Of a run of the user's own frames, this many are listed at each end.
const OWN_RUN_ENDS: usize = 3;
/// Deeper lines are indented no further, and give their depth.
const MAX_INDENT: usize = 30;

#[derive(Clone, Copy)]
struct Line {
    node: usize,
    depth: usize,
    /// If the line stands for a run of nodes that ends at `node`: their number.
    folded: Option<usize>,
}

impl Flamegraph {
    fn width(&self, node: usize) -> f64 {
        let of_base = self.nodes.base_total.as_ref().map_or(0.0, |totals| totals[node].0);
        self.nodes.width.as_ref().map_or(self.nodes.total[node].0 + of_base, |widths| widths[node].0)
    }

    fn lines(&self, least_share: f64, folds: bool) -> Vec<Line> {
        let (count, least) = (self.nodes.parent.len(), least_share * self.width(self.focus_node));
        let parent = |node: usize| self.nodes.parent[node] as usize;
        // The widest callee comes first.
        let passes_on = |node: usize| {
            node + 1 < count
                && parent(node + 1) == node
                && self.width(node + 1) >= (WHOLE_OF_CALLER * self.width(node)).max(least)
        };
        let is_own = |node: usize| self.frames[self.nodes.frame[node]].origin.0 == Some(Origin::Own);
        let (mut lines, mut depths, mut node) = (Vec::new(), vec![0; count], self.focus_node.max(1));
        while node < count {
            if self.width(node) < least {
                node += 1;
                continue;
            }
            let run = (node..).take_while(|&at| folds && passes_on(at) && is_own(at) == is_own(node)).count();
            let ends = if is_own(node) { OWN_RUN_ENDS } else { 0 };
            let is_folded = run >= LONG_RUN + 2 * ends;
            let (first_folded, folded_count) = (node + ends, run.saturating_sub(2 * ends));
            for at in node..node + run.max(1) {
                let is_inside = is_folded && (first_folded..first_folded + folded_count).contains(&at);
                depths[at] = depths[parent(at)] + usize::from(!is_inside || at == first_folded);
                if !is_inside || at + 1 == first_folded + folded_count {
                    lines.push(Line { node: at, depth: depths[at] - 1, folded: is_inside.then_some(folded_count) });
                }
            }
            node += run.max(1);
        }
        lines
    }

    fn columns(&self, lines: Vec<Line>, medium: Medium) -> Columns<'_, Line> {
        let (nodes, unit, mut columns) = (&self.nodes, self.summary.metric.unit, Columns::new(lines, medium));
        let frame = |line: &Line| &self.frames[nodes.frame[line.node]];
        if medium == Medium::Csv {
            columns.figure("depth", |line| line.depth.to_string());
            columns.text("name", move |line| frame(line).name.clone());
            columns.text("binary", move |line| frame(line).binary.text().unwrap_or_default().into());
            columns.text("file", move |line| frame(line).file.text().unwrap_or_default().into());
        } else {
            columns.text("name", move |line| {
                let depth = if line.depth > MAX_INDENT { format!("[{}] ", line.depth) } else { String::new() };
                let folded = line.folded.map(|count| format!("… {count} frames, down to ")).unwrap_or_default();
                format!("{}{depth}{folded}{}", "  ".repeat(line.depth.min(MAX_INDENT)), frame(line).short_label())
            });
        }
        columns.amount("total", unit, |line| Some(nodes.total[line.node]));
        columns.share(self.summary.matched, |line| nodes.total[line.node]);
        columns.amount("self", unit, |line| Some(nodes.self_weight[line.node]));
        match (&nodes.base_total, medium) {
            (Some(before), Medium::Csv) => columns.amount("base_total", unit, |line| Some(before[line.node])),
            (Some(before), Medium::Text) => {
                columns.figure("change", |line| describe_change(before[line.node].0, nodes.total[line.node].0))
            }
            (None, _) => {}
        }
        columns
    }
}

impl Tabular for Flamegraph {
    fn table(&self, medium: Medium) -> Table<'_> {
        self.columns(self.lines(0.0, false), medium).under(String::new())
    }
}

impl Printable for Flamegraph {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn text(&self, options: &TextOptions) -> Result<Vec<Part<'_>>, ViewError> {
        let (limit, Summary { metric, matched, .. }) = (at_most(options.limit), &self.summary);
        let mut attempts = SHARES
            .into_iter()
            .flat_map(|share| [(share, false), (share, true)])
            .filter(|&(share, folds)| folds || share <= 0.01);
        let (share, folds) =
            attempts.find(|&(share, folds)| self.lines(share, folds).len() <= limit).unwrap_or((0.5, true));
        let mut lines = self.lines(share, folds);
        lines.truncate(limit);
        let direction = if options.params.invert { "callers" } else { "callees" };
        let heading = format!(
            "{}: {}; under each function, its {direction}",
            metric.name,
            Amount(matched.0).readable(metric.unit)
        );
        let cut = if share > 0.0 { format!(" of {} or more", percent(share, 1.0)) } else { String::new() };
        Ok(vec![Part::Table(self.columns(lines, Medium::Text).under(heading + &cut))])
    }
}
