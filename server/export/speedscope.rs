//! speedscope's JSON. It is written piece by piece, since the samples can be far larger than the graph.

use std::io::{self, Write};

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde_json::json;

use super::stacks::{ExportError, Exported, exported_name};
use crate::profile::{Amount, Unit};
use crate::view::engine::display::DisplayId;
use crate::view::engine::sides::SideId;

const SCHEMA: &str = "https://www.speedscope.app/file-format-schema.json";

/// One of the file's profiles. speedscope refuses a negative weight, so stacks that have one get a profile of their
/// own, with their magnitudes as weights.
struct Part {
    side: SideId,
    is_negative: bool,
}

pub fn write(exported: &mut Exported, title: &str, out: &mut dyn Write) -> Result<(), ExportError> {
    let frames = exported.frames;
    let mut parts = Vec::new();
    for side in frames.samples.sides() {
        parts.push(Part { side: side.id(), is_negative: false });
        if side.weights.has_negatives() {
            parts.push(Part { side: side.id(), is_negative: true });
        }
    }
    let mut listed: IndexSet<DisplayId, RandomState> = IndexSet::default();
    write!(out, r#"{{"$schema":"{SCHEMA}","exporter":"emberview","name":{},"profiles":["#, json!(title))?;
    for (index, part) in parts.iter().enumerate() {
        write_separator(index, out)?;
        write_profile(exported, part, &mut listed, out)?;
    }
    out.write_all(br#"],"shared":{"frames":["#)?;
    for (index, id) in listed.into_iter().enumerate() {
        let mut frame = json!({"name": exported_name(frames, id)?});
        let file = frames.function(id).map_or("", |(profile, function)| profile.text(function.file));
        if !file.is_empty() {
            frames.samples.budget.read(file)?;
            frame["file"] = file.into();
        }
        write_separator(index, out)?;
        write!(out, "{frame}")?;
    }
    Ok(out.write_all(b"]}}")?)
}

fn write_separator(index: usize, out: &mut dyn Write) -> io::Result<()> {
    if index == 0 { Ok(()) } else { out.write_all(b",") }
}

fn write_profile(
    exported: &mut Exported,
    part: &Part,
    listed: &mut IndexSet<DisplayId, RandomState>,
    out: &mut dyn Write,
) -> Result<(), ExportError> {
    let metric = exported.frames.samples.main.metric();
    let unit = if metric.unit == Unit::Count { "none" } else { metric.unit.name() };
    let prefix = if part.side == SideId::Base { "base_" } else { "" };
    let (suffix, sign) = if part.is_negative { (" (negative values)", -1.0) } else { ("", 1.0) };
    let name = json!(format!("{prefix}{}{suffix}", metric.name));
    write!(out, r#"{{"type":"sampled","name":{name},"unit":"{unit}","#)?;
    // speedscope ignores this field. Our own importer gives the weights their sign back by it.
    if part.is_negative {
        out.write_all(br#""isNegative":true,"#)?;
    }
    out.write_all(br#""samples":["#)?;
    let (mut weights, mut indexes, mut text) = (Vec::new(), Vec::new(), Vec::new());
    exported.each_stack(|stack, weight| {
        if weight[part.side] * sign > 0.0 {
            indexes.clear();
            indexes.extend(stack.iter().map(|&frame| listed.insert_full(frame).0));
            text.clear();
            serde_json::to_writer(&mut text, &indexes).map_err(io::Error::from)?;
            write_separator(weights.len(), out)?;
            out.write_all(&text)?;
            weights.push(Amount(weight[part.side] * sign));
        }
        Ok(())
    })?;
    let total = json!(Amount(weights.iter().map(|weight| weight.0).sum()));
    write!(out, r#"],"startValue":0,"endValue":{total},"weights":"#)?;
    serde_json::to_writer(&mut *out, &weights).map_err(io::Error::from)?;
    Ok(out.write_all(b"}")?)
}
