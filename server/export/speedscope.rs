//! speedscope's JSON. It is written piece by piece, since the samples can be far larger than the graph.

use std::io::{self, Write};

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde_json::json;

use super::stacks::{ExportError, ExportedView, exported_name};
use crate::profile::{Amount, Unit};
use crate::view::engine::display::DisplayId;
use crate::view::engine::tables::sides::SideId;

const SCHEMA: &str = "https://www.speedscope.app/file-format-schema.json";

/// One of the profiles in the file. speedscope refuses negative weights, so the stacks with a negative weight go into a
/// second profile, with the sign removed.
struct FileProfile {
    side: SideId,
    is_negative: bool,
}

pub fn write(exported: &mut ExportedView, title: &str, out: &mut dyn Write) -> Result<(), ExportError> {
    let frames = exported.frames;
    let mut file_profiles = Vec::new();
    for side in frames.samples.sides() {
        file_profiles.push(FileProfile { side: side.id(), is_negative: false });
        if side.weights.has_negatives() {
            file_profiles.push(FileProfile { side: side.id(), is_negative: true });
        }
    }
    let mut shared_frames: IndexSet<DisplayId, RandomState> = IndexSet::default();
    write!(out, r#"{{"$schema":"{SCHEMA}","exporter":"emberview","name":{},"profiles":["#, json!(title))?;
    for (index, file_profile) in file_profiles.iter().enumerate() {
        write_separator(index, out)?;
        write_profile(exported, file_profile, &mut shared_frames, out)?;
    }
    out.write_all(br#"],"shared":{"frames":["#)?;
    for (index, id) in shared_frames.into_iter().enumerate() {
        let mut frame = json!({"name": exported_name(frames, id)?});
        let file = frames.function(id).map_or("", |(profile, function)| profile.text(function.file));
        if !file.is_empty() {
            frames.samples.budget.spend_on_text(file)?;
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
    exported: &mut ExportedView,
    file_profile: &FileProfile,
    shared_frames: &mut IndexSet<DisplayId, RandomState>,
    out: &mut dyn Write,
) -> Result<(), ExportError> {
    let metric = exported.frames.samples.main.metric();
    let unit = if metric.unit == Unit::Count { "none" } else { metric.unit.name() };
    let prefix = if file_profile.side == SideId::Base { "base_" } else { "" };
    let (suffix, sign) = if file_profile.is_negative { (" (negative values)", -1.0) } else { ("", 1.0) };
    let name = json!(format!("{prefix}{}{suffix}", metric.name));
    write!(out, r#"{{"type":"sampled","name":{name},"unit":"{unit}","#)?;
    // speedscope ignores this field. emberview's importer reads it, and makes the weights negative again.
    if file_profile.is_negative {
        out.write_all(br#""isNegative":true,"#)?;
    }
    out.write_all(br#""samples":["#)?;
    let (mut weights, mut indexes, mut text) = (Vec::new(), Vec::new(), Vec::new());
    exported.each_stack(|stack, weight| {
        if weight[file_profile.side] * sign > 0.0 {
            indexes.clear();
            for &frame in stack {
                let (index, _) = shared_frames.insert_full(frame);
                indexes.push(index);
            }
            text.clear();
            serde_json::to_writer(&mut text, &indexes).map_err(io::Error::from)?;
            write_separator(weights.len(), out)?;
            out.write_all(&text)?;
            weights.push(Amount(weight[file_profile.side] * sign));
        }
        Ok(())
    })?;
    let total = json!(Amount(weights.iter().map(|&Amount(weight)| weight).sum()));
    write!(out, r#"],"startValue":0,"endValue":{total},"weights":"#)?;
    serde_json::to_writer(&mut *out, &weights).map_err(io::Error::from)?;
    Ok(out.write_all(b"}")?)
}
