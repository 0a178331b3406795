//! A picture of the graph, drawn by inferno.
//!
//! inferno is given only each frame's width. That is not enough in a comparison, or where values are negative: there a
//! frame's width is the sum of its absolute values, as on the page. So in those views the frame's real figures go into
//! its label, and its colour is set here.

use std::fmt::Write as _;
use std::io::Write;

use inferno::flamegraph::color::{Color, PaletteMap};
use inferno::flamegraph::{self, FuncFrameAttrsMap, Options, TextTruncateDirection};

use super::stacks::{ExportError, ExportedView, NARROW_FRAMES};
use crate::budget::Overrun;
use crate::profile::{Amount, Unit};
use crate::view::engine::display::DisplayFrames;
use crate::view::engine::figures::graph::{Graph, Node};
use crate::view::text::percent;

/// A browser cannot open a picture with many more nodes than this.
const MAX_NODES: usize = 100_000;
/// The memory that inferno takes for a frame, besides the frame's name.
const BYTES_PER_NODE: usize = 256;
const EMPTY: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="60"><text x="600" y="35" text-anchor="middle" font-family="sans-serif">No samples match this view.</text></svg>"#;
const UNCHANGED: Color = Color { r: 225, g: 223, b: 218 };
const GREW: Color = Color { r: 245, g: 130, b: 50 };
const SHRANK: Color = Color { r: 90, g: 160, b: 235 };

pub fn write(exported: &mut ExportedView, title: &str, out: &mut dyn Write) -> Result<(), ExportError> {
    let (frames, samples) = (exported.frames, &exported.frames.samples);
    let (min_width, max_nodes) =
        (samples.params.picture_min_width(), samples.request.limits.max_nodes().min(MAX_NODES));
    let graph = exported.grower.graph(&exported.start, min_width, max_nodes)?;
    let mut drawing = Drawing::new(frames, &graph);
    drawing.add_nodes(&graph)?;
    if drawing.lines.is_empty() {
        return Ok(out.write_all(EMPTY.as_bytes())?);
    }
    let mut notes = Vec::from_iter(drawing.legend());
    if graph.min_width > min_width {
        let percent = graph.min_width * 100.0;
        notes.push(format!(
            "The graph has more than {max_nodes} nodes, so frames narrower than {percent:.4}% are left out."
        ));
    }
    let mut options = Options::default();
    options.title = without_controls(title);
    options.subtitle = (!notes.is_empty()).then(|| notes.join(" "));
    options.count_name = drawing.unit_name();
    options.factor = 1.0 / drawing.scale;
    options.min_width = 0.0;
    options.deterministic = true;
    options.text_truncate_direction = TextTruncateDirection::Right;
    options.direction = flamegraph::Direction::Inverted;
    options.func_frameattrs = FuncFrameAttrsMap::from_reader(drawing.titles.as_bytes())?;
    options.palette_map = drawing.has_figures.then_some(&mut drawing.colors);
    // A flame chart is not sorted by name, so wider frames stay on the left. inferno reverses a flame chart's lines, so
    // they are given to it in reverse.
    options.flame_chart = true;
    Ok(flamegraph::from_lines(&mut options, drawing.lines.lines().rev(), out)?)
}

/// inferno's input.
struct Drawing<'a> {
    frames: &'a DisplayFrames<'a>,
    /// Whether widths alone would mislead, so that each label gives the frame's figures.
    has_figures: bool,
    /// inferno counts in whole numbers, so fractions are multiplied by this. Their labels then give the figures too.
    scale: f64,
    /// The zoomed frame's width.
    whole: f64,
    /// Folded stacks of labels.
    lines: String,
    /// Each label's tooltip, in the form of inferno's name attributes.
    titles: String,
    colors: PaletteMap,
}

impl<'a> Drawing<'a> {
    fn new(frames: &'a DisplayFrames<'a>, graph: &Graph) -> Self {
        let is_whole = graph.nodes.iter().all(|node| node.width.fract() == 0.0);
        Self {
            frames,
            has_figures: frames.samples.base.is_some() || frames.samples.has_negatives(),
            scale: if is_whole || graph.nodes[graph.focus].width > 1e6 { 1.0 } else { 1e6 },
            whole: graph.nodes[graph.focus].width,
            lines: String::new(),
            titles: String::new(),
            colors: PaletteMap::default(),
        }
    }

    fn unit_name(&self) -> String {
        let metric = self.frames.samples.main.metric();
        let unit = if metric.unit == Unit::Count { without_controls(&metric.name) } else { metric.unit.name().into() };
        match self.frames.samples.base {
            Some(_) => format!("{unit} in both runs together"),
            None if self.has_figures => format!("{unit} of either sign"),
            None => unit,
        }
    }

    fn legend(&self) -> Option<String> {
        let text = match self.frames.samples.base {
            Some(_) => "A frame's width is the sum of both runs. Orange grew, and blue shrank.",
            None => "Orange is positive, and blue is negative. Both count toward a frame's width.",
        };
        self.has_figures.then(|| text.into())
    }

    fn add_nodes(&mut self, graph: &Graph) -> Result<(), Overrun> {
        let (budget, self_widths) = (self.frames.samples.budget, widths_without_children(graph));
        // The labels from the root to the current node, and where each of them starts.
        let (mut line, mut starts) = (String::new(), Vec::new());
        for (index, node) in graph.nodes.iter().enumerate() {
            // The path to the zoomed frame is only as wide as that frame, and so gets its figures.
            let figures = &graph.nodes[index.max(graph.focus)];
            if let Some(&start) = starts.get(node.depth as usize) {
                line.truncate(start);
                starts.truncate(node.depth as usize);
            }
            starts.push(line.len());
            // inferno's own root shows only a width, so a root with figures goes below it.
            if node.depth > 0 || self.has_figures || self.scale != 1.0 {
                let label = self.label(&self.frames.name(node.frame)?, figures);
                budget.hold(BYTES_PER_NODE + 4 * label.len())?;
                line.extend([if line.is_empty() { "" } else { ";" }, &label]);
            }
            let width = (self_widths[index] * self.scale).round() as u64;
            if index >= graph.focus && node.is_self_in_sight && width > 0 {
                let stack = if line.is_empty() { NARROW_FRAMES } else { &line };
                budget.hold(stack.len())?;
                let _ = writeln!(self.lines, "{stack} {width}");
            }
        }
        Ok(())
    }

    fn label(&mut self, name: &str, node: &Node) -> String {
        let unit = self.frames.samples.main.metric().unit;
        if !self.has_figures && self.scale == 1.0 {
            return escape(name);
        }
        if !self.has_figures {
            let label =
                escape(&format!("{name} ({}, {})", Amount(node.width).readable(unit), percent(node.width, self.whole)));
            let _ = writeln!(self.titles, "{label}\ttitle={label}");
            return label;
        }
        let (before, after) = (node.total.base, node.total.main);
        let readable = |weight: f64| Amount(weight).readable(unit);
        let figures = match self.frames.samples.base {
            None => readable(after),
            Some(_) => format!("{} → {}, {}", readable(before), readable(after), describe_change(before, after)),
        };
        let label = escape(&format!("{name} ({figures})"));
        let larger = before.abs().max(after.abs()).max(f64::MIN_POSITIVE);
        let strength = (node.total.change().abs() / larger).min(1.0).sqrt();
        self.colors.insert(&label, blend(UNCHANGED, if after > before { GREW } else { SHRANK }, strength));
        let _ = writeln!(self.titles, "{label}\ttitle={label}");
        label
    }
}

fn describe_change(before: f64, after: f64) -> String {
    match (before, after) {
        _ if (after - before).abs() <= after.abs() * 1e-12 => "no change".into(),
        (0.0, _) => "new".into(),
        (_, 0.0) => "removed".into(),
        _ => format!("{:+.1}%", (after - before) / before.abs() * 100.0),
    }
}

/// For each node, the part of its width that no child in the graph takes.
fn widths_without_children(graph: &Graph) -> Vec<f64> {
    let mut widths: Vec<f64> = graph.nodes.iter().map(|node| node.width).collect();
    let mut ancestors: Vec<usize> = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        ancestors.truncate(node.depth as usize);
        if let Some(&parent) = ancestors.last() {
            widths[parent] -= node.width;
        }
        ancestors.push(index);
    }
    widths
}

fn blend(from: Color, to: Color, share: f64) -> Color {
    let channel = |from: u8, to: u8| (f64::from(from) + (f64::from(to) - f64::from(from)) * share).round() as u8;
    Color { r: channel(from.r, to.r), g: channel(from.g, to.g), b: channel(from.b, to.b) }
}

pub(super) fn without_controls(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

/// Replaces what inferno would misread with characters that look the same. `;` separates frames, and becomes a Greek
/// question mark. The space in `# ` (a comment) or in `thread 12` (a count) becomes a no-break space.
fn escape(name: &str) -> String {
    let mut name = without_controls(name.trim()).replace(';', "\u{37e}").replacen("# ", "#\u{a0}", 1);
    if let Some(at) = name.rfind(' ').filter(|&at| name[at + 1..].chars().all(|c| c.is_ascii_digit() || c == '.')) {
        name.replace_range(at..=at, "\u{a0}");
    }
    name
}
