use std::io::{self, Write};

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde_json::json;

use super::NARROW;
use crate::profile::Unit;
use crate::view::graph::Graph;
use crate::view::{Amount, ShownId, View};

/// Written piece by piece, since the samples can be far larger than the graph.
pub fn write(view: &View, graph: &Graph, title: &str, out: &mut dyn Write) -> io::Result<()> {
    let metric = view.metric();
    let unit = if metric.unit == Unit::Count { "none" } else { metric.unit.name() };
    let mut frames: IndexSet<ShownId, RandomState> = IndexSet::default();
    write!(
        out,
        r#"{{"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"emberview","name":{},"profiles":["#,
        json!(title)
    )?;
    for side in 0..=usize::from(view.is_comparison()) {
        let name = json!([metric.name.clone(), format!("base_{}", metric.name)][side]);
        write!(
            out,
            r#"{}{{"type":"sampled","name":{name},"unit":"{unit}","samples":["#,
            if side > 0 { "," } else { "" }
        )?;
        let mut weights = Vec::new();
        graph.each_stack(|stack, weight| {
            if weight[side] != 0.0 {
                let stack = if stack.is_empty() { &[ShownId::ROOT] } else { stack };
                let indexes: Vec<usize> = stack.iter().map(|&frame| frames.insert_full(frame).0).collect();
                out.write_all(if weights.is_empty() { b"" } else { b"," })?;
                serde_json::to_writer(&mut *out, &indexes)?;
                // speedscope refuses a negative weight.
                weights.push(Amount(weight[side].abs()));
            }
            io::Result::Ok(())
        })?;
        let total = json!(Amount(weights.iter().map(|weight| weight.0).sum()));
        write!(out, r#"],"startValue":0,"endValue":{total},"weights":{}}}"#, serde_json::to_string(&weights)?)?;
    }
    let frames = frames.into_iter().map(|frame| {
        let name = if frame == ShownId::ROOT { NARROW.into() } else { view.name(frame) };
        match view
            .function(frame)
            .map(|(profile, function)| profile.text(function.file))
            .filter(|file| !file.is_empty())
        {
            Some(file) => json!({"name": name, "file": file}),
            None => json!({"name": name}),
        }
    });
    write!(out, r#"],"shared":{{"frames":{}}}}}"#, serde_json::to_string(&frames.collect::<Vec<_>>())?)
}
