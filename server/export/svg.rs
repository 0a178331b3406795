use std::io::{self, Write};

use inferno::flamegraph::{self, Options, TextTruncateDirection};

use super::folded::each_line;
use crate::profile::Unit;
use crate::view::View;
use crate::view::graph::Graph;

/// inferno takes every stack spelled out, which for very deep ones is out of all proportion.
const MAX_INPUT: usize = 512 << 20;
const EMPTY: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="60"><text x="600" y="35" text-anchor="middle" font-family="sans-serif">No samples match this view.</text></svg>"#;

fn without_controls(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

/// Swaps in look-alikes for what inferno would read as a separator, a count or a comment.
fn spell(name: &str) -> String {
    let mut name = without_controls(name.trim()).replace(';', "\u{37e}").replacen("# ", "#\u{a0}", 1);
    if let Some(at) = name.rfind(' ').filter(|&at| name[at + 1..].chars().all(|c| c.is_ascii_digit() || c == '.')) {
        name.replace_range(at..=at, "\u{a0}");
    }
    name
}

pub fn write(view: &View, graph: &Graph, title: &str, out: &mut dyn Write) -> io::Result<()> {
    // inferno counts in whole numbers.
    let is_whole = graph.nodes.iter().all(|node| node.own[0].fract() == 0.0) && graph.base_scale.fract() == 0.0;
    let scale = if is_whole || graph.nodes[graph.focus].width > 1e9 { 1.0 } else { 1e6 };
    let (mut input, mut drawn) = (String::new(), 0);
    each_line(view, graph, spell, |line, weights| {
        let [weight, base] = weights.map(|weight| (weight.abs() * scale).round() as u64);
        drawn |= weight;
        input.push_str(line);
        input.push_str(&if view.is_comparison() { format!(" {base} {weight}\n") } else { format!(" {weight}\n") });
        (input.len() <= MAX_INPUT)
            .then_some(())
            .ok_or_else(|| io::Error::other("the graph is too large to draw; raise min_width"))
    })?;
    if drawn == 0 {
        return out.write_all(EMPTY.as_bytes());
    }
    let mut options = Options::default();
    options.title = without_controls(title);
    options.count_name = match view.metric().unit {
        Unit::Count => without_controls(&view.metric().name),
        unit => unit.name().into(),
    };
    options.factor = 1.0 / scale;
    options.min_width = 0.0;
    options.deterministic = true;
    options.text_truncate_direction = TextTruncateDirection::Right;
    options.direction = flamegraph::Direction::Inverted;
    // This takes the lines as they come, last first, which keeps wider frames on the left.
    options.flame_chart = true;
    flamegraph::from_lines(&mut options, input.lines().rev(), out)
}
