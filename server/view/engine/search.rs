//! Finds the display frames that hold a text: in their name at any level, their symbol, their file or their binary.

use fixedbitset::FixedBitSet;

use super::display::{DisplayFrames, DisplayId, Subject};
use super::samples::Side;
use crate::budget::Overrun;
use crate::filter::Needle;
use crate::profile::{FrameId, StringId};
use crate::view::query::params::RowKind;

/// Indexed by display frame.
pub fn matching_frames(frames: &DisplayFrames, text: &str) -> Result<FixedBitSet, Overrun> {
    let text = text.trim();
    let needle = Needle::new(text);
    let mut found = FixedBitSet::with_capacity(frames.count());
    for side in frames.samples.sides() {
        find_in_originals(frames, side, &needle, &mut found)?;
    }
    // A shortened name is its original with parts left out, so only a text that could reach across such a gap needs
    // the name as shown.
    let needs_shown_names = frames.rows == RowKind::Line || !text.chars().all(|c| c.is_alphanumeric() || c == '_');
    for id in (DisplayId::ALL_HIDDEN.0..frames.count() as u32).map(DisplayId) {
        let is_worth_a_look = match frames.subject(id) {
            Subject::Special => true,
            Subject::Place(_) => frames.function(id).is_some(),
            Subject::Function { .. } => needs_shown_names && !found[id.index()] && frames.function(id).is_some(),
        };
        if is_worth_a_look && needle.is_in(&frames.name(id)?) {
            found.insert(id.index());
        }
    }
    Ok(found)
}

fn find_in_originals(
    frames: &DisplayFrames,
    side: &Side,
    needle: &Needle,
    found: &mut FixedBitSet,
) -> Result<(), Overrun> {
    let profile = side.profile();
    let mut known: Vec<Option<bool>> = vec![None; profile.strings.len()];
    let mut holds_needle = |text: StringId| match known[text.index()] {
        Some(is_match) => Ok(is_match),
        None => {
            frames.samples.budget.read(profile.text(text))?;
            Ok(*known[text.index()].insert(needle.is_in(profile.text(text))))
        }
    };
    for frame in (0..profile.frames.len()).map(FrameId::at) {
        let (id, function) = (frames.display_of(side, frame), profile.function(frame));
        if !matches!(frames.subject(id), Subject::Function { .. }) {
            continue;
        }
        for text in [function.demangled, function.symbol, function.file, function.binary] {
            if holds_needle(text)? {
                found.insert(id.index());
                break;
            }
        }
    }
    Ok(())
}

/// The weight of the main profile's stacks that hold one of the `wanted` display frames.
pub fn weight_holding(frames: &DisplayFrames, wanted: &FixedBitSet) -> f64 {
    let side = &frames.samples.main;
    let calls = side.stacks().outermost(|frame| wanted.contains(frames.display_of(side, frame).index()));
    calls.fold(0.0, |sum, node| sum + side.weights.total[node.index()])
}
