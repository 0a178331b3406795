use std::io::{self, Write};

use foldhash::HashMap;

use super::NARROW;
use crate::view::graph::{Graph, Pair};
use crate::view::{Amount, ShownId, View};

/// Calls `each` with the frames of every stack, as `spell` has them and joined by semicolons.
pub fn each_line(
    view: &View,
    graph: &Graph,
    spell: fn(&str) -> String,
    mut each: impl FnMut(&str, Pair) -> io::Result<()>,
) -> io::Result<()> {
    let mut names: HashMap<ShownId, String> = HashMap::default();
    // Consecutive stacks share most of their frames, so only the end of the line is written anew.
    let (mut line, mut written): (String, Vec<(ShownId, usize)>) = (String::new(), Vec::new());
    graph.each_stack(|frames, weight| {
        written.truncate(written.iter().zip(frames).take_while(|((old, _), new)| old == *new).count());
        line.truncate(written.last().map_or(0, |&(_, end)| end));
        for &frame in &frames[written.len()..] {
            line.push_str(if written.is_empty() { "" } else { ";" });
            line.push_str(names.entry(frame).or_insert_with(|| spell(&view.name(frame))));
            written.push((frame, line.len()));
        }
        each(if frames.is_empty() { NARROW } else { &line }, weight)
    })
}

/// A comparison has the base's count first, as differential flame graphs do.
pub fn write(view: &View, graph: &Graph, out: &mut dyn Write) -> io::Result<()> {
    // The format has no escapes.
    let spell = |name: &str| name.replace(';', ":").replace(char::is_control, " ");
    each_line(view, graph, spell, |line, [weight, base]| match view.is_comparison() {
        true => writeln!(out, "{line} {} {}", Amount(base), Amount(weight)),
        false => writeln!(out, "{line} {}", Amount(weight)),
    })
}
