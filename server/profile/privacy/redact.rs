//! Takes the [private](super::private) parts out of a profile. Every stack, weight and key stays as it is.

use std::borrow::Cow;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::private::{public_arguments, public_label, public_text};
use crate::profile::{Function, Labels, Profile, StringId};

/// A command line in py-spy's folded stacks has at most this many semicolons that are recognised as its own.
const MAX_COMMAND_LINE_PIECES: usize = 256;

impl Profile {
    /// `shown_value` gives what a label's key and value show as. Without a value, the label is removed.
    pub fn redact(&mut self, shown_value: impl Fn(&str, &str) -> Option<String>) {
        let (starts, rests) = self.command_line_functions();
        let mut strings = self.strings.rewritten(public_text);
        let ellipsis = strings.push("…");
        for index in starts.union(&rests) {
            let function = &mut self.functions[index];
            // The importer may have taken a part of the command line for a file or a library.
            [function.file, function.aligned_file] = [StringId::EMPTY; 2];
            [function.path, function.binary, function.aligned_binary] = [StringId::EMPTY; 3];
            let name = if rests.contains(index) { ellipsis } else { function.symbol };
            [function.symbol, function.demangled, function.name] = [name; 3];
        }

        let mut shown: HashMap<(StringId, StringId), Option<StringId>> = HashMap::default();
        let mut new_values: HashMap<String, StringId> = HashMap::default();
        let redact_labels = |labels: &mut Labels| {
            labels.retain_mut(|(key, value)| {
                let id = *shown.entry((*key, *value)).or_insert_with(|| {
                    let text = shown_value(self.strings.get(*key), self.strings.get(*value))?;
                    if text == strings.get(*value) {
                        return Some(*value);
                    }
                    Some(*new_values.entry(text).or_insert_with_key(|text| strings.push(text)))
                });
                *value = id.unwrap_or(*value);
                id.is_some()
            });
        };
        let annotations = &mut *self.annotations;
        let of_series = self.series.iter_mut().map(|series| &mut series.labels);
        let of_markers = annotations.marker_tracks.iter_mut().map(|track| &mut track.labels);
        let of_counters = annotations.counters.iter_mut().map(|counter| &mut counter.labels);
        of_series.chain(&mut self.sample_labels).chain(of_markers).chain(of_counters).for_each(redact_labels);

        self.strings = strings;
        self.arguments = self.arguments.rewritten(public_arguments).into();
        self.about.metadata.clear();
        self.about.devices.iter_mut().for_each(|device| *device = public_label("device", device));
        for warning in &mut self.about.warnings {
            if let Cow::Owned(public) = public_text(warning) {
                *warning = public;
            }
        }
    }

    /// py-spy's frame `process 57:"python -c import a; a.run()"` is cut at each semicolon or line break of a folded file.
    /// Returns the functions that are its first piece, and those that are later pieces.
    fn command_line_functions(&self) -> (FixedBitSet, FixedBitSet) {
        let those = |test: &dyn Fn(&Function) -> bool| -> FixedBitSet {
            (0..self.functions.len()).filter(|&index| test(&self.functions[index])).collect()
        };
        let starts = those(&|function| {
            let rest = self.text(function.symbol).strip_prefix("process ").unwrap_or_default();
            rest.split_once(":\"").is_some_and(|(pid, _)| pid.parse::<u32>().is_ok())
        });
        let ends = those(&|function| [function.symbol, function.file].iter().any(|&id| self.text(id).ends_with('"')));
        let mut rests = FixedBitSet::with_capacity(self.functions.len());
        if ends.is_clear() {
            return (starts, rests);
        }
        let function_at = |node: usize| self.frames[self.stacks.frame[node].index()].function.index();
        let ends_a_piece = |&node: &usize| ends.contains(function_at(node)) && !starts.contains(function_at(node));
        for end in (1..self.stacks.len()).filter(ends_a_piece) {
            let above = self.stacks.ancestry(crate::profile::StackId::at(end)).map(|node| function_at(node.index()));
            let above: Vec<usize> = above.take(MAX_COMMAND_LINE_PIECES).collect();
            let is_unmatched_quote = self.text(self.functions[above[0]].symbol).matches('"').count() % 2 == 1;
            // After a line break, the rest of the command line starts a stack of its own.
            let piece_count = above.iter().position(|&function| starts.contains(function));
            rests.extend(above.iter().copied().take(piece_count.unwrap_or(if is_unmatched_quote {
                above.len()
            } else {
                0
            })));
        }
        (starts, rests)
    }
}
