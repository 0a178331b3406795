use rayon::prelude::*;

use super::{ShownId, View};
use crate::filter::Needle;
use crate::profile::FrameId;
use crate::symbol::Level;

impl View<'_> {
    /// For each shown frame, whether `text` is in its name or in the whole name of an original.
    pub(super) fn matching(&self, text: &str) -> Vec<bool> {
        let needle = Needle::new(text);
        // A shortened name is its original with parts left out, so only text that could reach across
        // such a gap needs the name as shown.
        let may_span_gap = !text.chars().all(|c| c.is_alphanumeric() || c == '_');
        let named_apart = |id| may_span_gap || self.rows != super::Rows::Function || self.function(id).is_none();
        let mut found: Vec<bool> = (0..self.shown.len() as u32)
            .into_par_iter()
            .map(ShownId)
            .map(|id| id != ShownId::ROOT && named_apart(id) && needle.is_in(&self.name(id)))
            .collect();
        for side in self.sides.iter().filter(|_| matches!(self.rows, super::Rows::Function | super::Rows::Line)) {
            let profile = side.profile();
            let is_raw = self.params.names == Level::Raw;
            let functions: Vec<bool> = (profile.functions.par_iter())
                .map(|function| {
                    needle.is_in(profile.text(function.demangled))
                        || is_raw && needle.is_in(profile.text(function.symbol))
                })
                .collect();
            for (frame, id) in profile.frames.iter().zip(&side.shown).filter(|(_, id)| **id != ShownId::HIDDEN) {
                found[id.index()] |= functions[frame.function.index()];
            }
        }
        found
    }

    /// The weight of the main profile's stacks that hold one of `frames`.
    pub(super) fn weight_holding(&self, frames: &[bool]) -> f64 {
        let side = &self.sides[0];
        let holds = |frame: FrameId| frames.get(side.shown[frame.index()].index()) == Some(&true);
        side.stacks().outermost(holds).fold(0.0, |sum, node| sum + side.weights.total[node.index()])
    }
}
