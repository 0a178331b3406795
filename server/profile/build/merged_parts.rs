//! What a merge remembers about its parts' functions: their origins, and which files and binaries line up.

use foldhash::{HashMap, HashSet};

use crate::profile::code::functions::RawFunction;
use crate::profile::code::places::Place;
use crate::profile::strings::Interner;
use crate::profile::{Function, Origin, Profile, StringId};

#[derive(Default)]
pub(super) struct MergedParts {
    /// An origin depends on how the function's own recording writes paths, so it is not decided again.
    pub origins: HashMap<RawFunction, Origin>,
    pub files: AlignedNames,
    pub binaries: AlignedNames,
}

/// The names of files, or of binaries, in the parts so far.
#[derive(Default)]
pub struct AlignedNames {
    first_names: HashSet<String>,
    /// For a name in a later part, the first name that it lines up with.
    aliases: HashMap<String, String>,
}

impl AlignedNames {
    pub fn add(&mut self, part: &Profile, place: Place) {
        // A part that is itself a merge has lined up some names already.
        let names: HashSet<(StringId, StringId)> =
            part.functions.iter().map(|function| (function.place(place), function.aligned_place(place))).collect();
        self.add_names(
            &names.into_iter().map(|(name, aligned)| (part.text(name), part.text(aligned))).collect::<Vec<_>>(),
            place,
        );
    }

    /// `names` has each of a part's names, with the name that it has there once it is lined up.
    pub fn add_names(&mut self, names: &[(&str, &str)], place: Place) {
        let theirs: HashSet<&str> = names.iter().map(|&(_, aligned)| self.aligned(aligned)).collect();
        let pairs = place.align(&self.first_names.iter().map(String::as_str).collect(), &theirs);
        let first_name = |aligned| pairs.get(self.aligned(aligned)).copied().unwrap_or(self.aligned(aligned));
        let new: Vec<(&str, String)> =
            names.iter().map(|&(name, aligned)| (name, first_name(aligned).into())).collect();
        for (name, first_name) in new {
            if name != first_name && !self.first_names.contains(name) {
                self.aliases.entry(name.into()).or_insert(first_name.clone());
            }
            self.first_names.insert(first_name);
        }
    }

    /// The first name that `name` lines up with, which may be itself.
    pub fn aligned<'a>(&'a self, name: &'a str) -> &'a str {
        self.aliases.get(name).map_or(name, String::as_str)
    }

    fn first_name(&self, name: StringId, interner: &mut Interner) -> StringId {
        self.aliases.get(interner.strings.get(name)).map_or(name, |first_name| interner.intern(first_name))
    }
}

impl MergedParts {
    /// `functions` are `raw` with their names, in the same order.
    pub fn apply<'a>(
        &self,
        raw: impl Iterator<Item = &'a RawFunction>,
        functions: &mut [Function],
        interner: &mut Interner,
    ) {
        for (raw, function) in raw.zip(functions) {
            if let Some(&origin) = self.origins.get(raw) {
                function.origin = origin;
                function.aligned_file = self.files.first_name(function.file, interner);
                function.aligned_binary = self.binaries.first_name(function.binary, interner);
            }
        }
    }
}
