//! Finds the display frames that hold a text: in their name at any level, their symbol, their file or their binary's path.

use fixedbitset::FixedBitSet;

use crate::budget::Overrun;
use crate::filter::{Needle, TestedTexts};
use crate::profile::{FrameId, StringId};
use crate::view::engine::display::{DisplayFrames, DisplayId, Subject};
use crate::view::engine::samples::Side;
use crate::view::engine::tables::sides::SideId;
use crate::view::query::params::RowKind;

pub struct Found {
    /// The display frames that hold the text, or have an original that does.
    pub frames: FixedBitSet,
    /// The display frames whose name as shown holds the text.
    by_shown_name: FixedBitSet,
    /// The frames of the main profile that hold the text.
    main_originals: FixedBitSet,
}

pub fn find(frames: &DisplayFrames, text: &str) -> Result<Found, Overrun> {
    let text = text.trim();
    let needle = Needle::new(text);
    let mut found = Found {
        frames: FixedBitSet::with_capacity(frames.count()),
        by_shown_name: FixedBitSet::with_capacity(frames.count()),
        main_originals: FixedBitSet::with_capacity(frames.samples.main.profile().frames.len()),
    };
    for side in frames.samples.sides() {
        find_in_originals(frames, side, &needle, &mut found)?;
    }
    // A shortened name is the full name with parts left out. A single word in the shortened name is also in the full
    // name, which has been searched already. But `Vec::push` is not in `Vec<T>::push`, so a text with punctuation must
    // also be looked for in the names as shown.
    let needs_shown_names = frames.rows == RowKind::Line || !text.chars().all(|c| c.is_alphanumeric() || c == '_');
    for id in (DisplayId::ALL_HIDDEN.0..frames.count() as u32).map(DisplayId) {
        let is_worth_a_look = match frames.subject(id) {
            Subject::Special => true,
            Subject::Place(_) => frames.function(id).is_some(),
            Subject::Function { .. } => {
                needs_shown_names
                    && (!found.frames[id.index()] || frames.merges_functions(id))
                    && frames.function(id).is_some()
            }
        };
        if is_worth_a_look && needle.is_in(&frames.name(id)?) {
            found.frames.insert(id.index());
            found.by_shown_name.insert(id.index());
        }
    }
    Ok(found)
}

fn find_in_originals(frames: &DisplayFrames, side: &Side, needle: &Needle, found: &mut Found) -> Result<(), Overrun> {
    let profile = side.profile();
    let mut tested = TestedTexts::new(profile);
    let holds_needle = |text: StringId| {
        frames.samples.budget.spend_on_text(profile.text(text))?;
        Ok::<_, Overrun>(needle.is_in(profile.text(text)))
    };
    for frame in (0..profile.frames.len()).map(FrameId::at) {
        let (id, function) = (frames.display_of(side, frame), profile.function(frame));
        if !matches!(frames.subject(id), Subject::Function { .. }) {
            continue;
        }
        for text in [function.demangled, function.symbol, function.file, function.path] {
            if tested.passes(text, holds_needle)? {
                found.frames.insert(id.index());
                if side.id() == SideId::Main {
                    found.main_originals.insert(frame.index());
                }
                break;
            }
        }
    }
    Ok(())
}

impl Found {
    /// The weight of the main profile's stacks that hold the text. Of a merged frame only the matching originals
    /// count, so the name level does not change the figure.
    pub fn weight(&self, frames: &DisplayFrames) -> f64 {
        let side = &frames.samples.main;
        let is_match = |frame: FrameId| {
            self.main_originals.contains(frame.index())
                || self.by_shown_name.contains(frames.display_of(side, frame).index())
        };
        side.stacks().outermost(is_match).fold(0.0, |sum, node| sum + side.weights.total[node.index()])
    }
}
