//! Finds the frames of a profile that a filter names.

use std::borrow::Cow;

use fixedbitset::FixedBitSet;
use indexmap::IndexMap;

use super::condition::{Field, Filter, Test};
use super::pattern::{FilterError, Pattern, lowercase};
use super::tested_texts::TestedTexts;
use crate::budget::Budget;
use crate::profile::code::places::{Place, last_parts, without_version};
use crate::profile::{Frame, Function, Key, Profile, StringId};
use crate::symbol::Level;

/// The questions that a matcher leaves to the view, since in a comparison their answers depend on the other profile.
pub trait Counterparts {
    /// The frames that read like one of `keys` at `level`.
    fn frames_like(&self, level: Level, keys: &[Key]) -> FixedBitSet;

    /// The name under which the view shows the file or binary that `name` is aligned to.
    fn shown_place(&self, place: Place, name: StringId) -> &str;
}

pub struct Matcher<'a> {
    pub profile: &'a Profile,
    pub counterparts: &'a dyn Counterparts,
    /// The packages that count as the user's own.
    pub own: &'a [String],
    pub budget: &'a Budget,
}

type Matches = Result<FixedBitSet, FilterError>;

/// A `u32` holds the results for one text, with a bit for each pattern.
const PATTERNS_IN_A_PASS: usize = 32;

/// A function without a name has none to match, although it is shown as its library.
fn stored_text(field: Field, function: &Function) -> StringId {
    match field {
        Field::Function if function.is_named() => function.demangled,
        Field::Name if function.is_named() => function.name,
        Field::Symbol => function.symbol,
        Field::Path => function.path,
        Field::Place(place) => function.place(place),
        _ => StringId::EMPTY,
    }
}

impl Matcher<'_> {
    /// For each filter, the frames that match it. A `not_` is ignored here, so `not_equal` gives the same frames as
    /// `equal`.
    pub fn frames_of_each(&self, filters: &[&Filter]) -> Result<Vec<FixedBitSet>, FilterError> {
        let mut matches = vec![FixedBitSet::new(); filters.len()];
        let mut by_field: IndexMap<Field, Vec<(usize, &Pattern)>> = IndexMap::new();
        for (index, filter) in filters.iter().enumerate() {
            filter.compile(self.budget)?;
            match &filter.test {
                Test::Keys(level, keys) => matches[index] = self.counterparts.frames_like(*level, keys),
                Test::Text(field, pattern) => match self.by_derived_field(*field, pattern)? {
                    Some(frames) => matches[index] = frames,
                    None => by_field.entry(*field).or_default().push((index, pattern)),
                },
            }
        }
        for (field, patterns) in by_field {
            for patterns in patterns.chunks(PATTERNS_IN_A_PASS) {
                self.by_stored_text(field, patterns, &mut matches)?;
            }
        }
        self.add_by_unsummarised_names(filters, &mut matches)?;
        Ok(matches)
    }

    /// A filter on names may have been made with all of a generated name, with a run's numbers in it, or with the
    /// name that several functions of a file share.
    fn add_by_unsummarised_names(&self, filters: &[&Filter], matches: &mut [FixedBitSet]) -> Result<(), FilterError> {
        let (profile, mut names_at) = (self.profile, IndexMap::<Level, Vec<(usize, Cow<str>)>>::new());
        for (filter, matches) in filters.iter().zip(matches) {
            let (level, pattern) = match &filter.test {
                Test::Text(Field::Name, pattern) => (Level::One, pattern),
                Test::Text(Field::ShownName(level), pattern) if *level < Level::Full => (*level, pattern),
                Test::Text(Field::Function | Field::Symbol, pattern) => (Level::Full, pattern),
                _ => continue,
            };
            if !names_at.contains_key(&level) {
                let mut names = Vec::new();
                for (index, function) in profile.functions.iter().enumerate() {
                    self.budget.spend(1)?;
                    names.extend(function.unsummarised_name(&profile.strings, level).map(|name| (index, name)));
                }
                names_at.insert(level, names);
            }
            let mut functions = FixedBitSet::new();
            for (index, name) in &names_at[&level] {
                if self.is_match(pattern, name)? {
                    functions.grow_and_insert(*index);
                }
            }
            if !functions.is_clear() {
                matches.union_with(&self.by_frame(|frame| Ok(functions.contains(frame.function.index())))?);
            }
        }
        Ok(())
    }

    /// Tests each distinct text of a field once, against all `patterns`. Each pattern has its index in `matches`.
    fn by_stored_text(
        &self,
        field: Field,
        patterns: &[(usize, &Pattern)],
        matches: &mut [FixedBitSet],
    ) -> Result<(), FilterError> {
        let profile = self.profile;
        self.budget.spend(profile.frames.len())?;
        let texts: Vec<StringId> = profile.functions.iter().map(|function| stored_text(field, function)).collect();
        let mut distinct_texts = FixedBitSet::with_capacity(profile.strings.len());
        distinct_texts.extend(texts.iter().map(|text| text.index()));
        // For each text, a bit for each pattern that it matches. The texts are read in the order in which they lie.
        let mut outcomes = vec![0_u32; profile.strings.len()];
        for text in distinct_texts.ones() {
            for (bit, (_, pattern)) in patterns.iter().enumerate() {
                outcomes[text] |= u32::from(self.is_match(pattern, profile.text(StringId::at(text)))?) << bit;
            }
        }
        patterns.iter().for_each(|&(index, _)| matches[index].grow(profile.frames.len()));
        for (frame, Frame { function, .. }) in profile.frames.iter().enumerate() {
            let outcome = outcomes[texts[function.index()].index()];
            if outcome != 0 {
                let matching = patterns.iter().enumerate().filter(|(bit, _)| outcome & 1 << bit != 0);
                matching.for_each(|(_, &(index, _))| matches[index].insert(frame));
            }
        }
        Ok(())
    }

    /// The frames that match a field whose text must first be worked out, such as a library without its version.
    /// Returns `None` for a field that [`Self::by_stored_text`] can test as the model stores it.
    fn by_derived_field(&self, field: Field, pattern: &Pattern) -> Result<Option<FixedBitSet>, FilterError> {
        let is_match = |text: StringId| self.is_match(pattern, self.profile.text(text));
        let matches = match (field, pattern) {
            (Field::Library, _) => self.by_text(
                |function| function.binary,
                |binary| self.is_match(pattern, &without_version(self.profile.text(binary))),
            ),
            // Two runs may have different paths for a file that the view shows under one name. That name must match the
            // file in both runs.
            (Field::Place(place), Pattern::Equal(_)) => {
                let is_shown_as = |name| self.is_match(pattern, self.counterparts.shown_place(place, name));
                let as_shown = self.by_text(|function| function.aligned_place(place), is_shown_as)?;
                Ok(&as_shown | &self.by_text(|function| function.place(place), is_match)?)
            }
            (Field::Function | Field::Name | Field::Symbol | Field::Path | Field::Place(_), _) => return Ok(None),
            (Field::ShownName(level), Pattern::Equal(spelling)) => self.spelled_as(spelling, level),
            (Field::ShownName(level), _) => {
                self.by_function(|function| self.is_match(pattern, &self.name_at(function, level)?))
            }
            (Field::Kind, _) => self.by_function(|function| pattern.is_match(function.kind.name())),
            (Field::Origin, _) => {
                self.by_function(|function| pattern.is_match(self.profile.origin_of(function, self.own).name()))
            }
            (Field::Role, _) => {
                let (details, of_detail, of_structure) =
                    (self.profile.detail_frames(), pattern.is_match("detail")?, pattern.is_match("structure")?);
                let mut frames = 0..;
                self.by_frame(|_| {
                    Ok(if frames.next().is_some_and(|frame| details.contains(frame)) {
                        of_detail
                    } else {
                        of_structure
                    })
                })
            }
            (Field::Line, _) => {
                self.by_frame(|frame| Ok(frame.line != 0 && self.is_match(pattern, &frame.line.to_string())?))
            }
            (Field::Address, _) => self
                .by_frame(|frame| Ok(frame.address != 0 && self.is_match(pattern, &format!("{:#x}", frame.address))?)),
        };
        matches.map(Some)
    }

    fn is_match(&self, pattern: &Pattern, text: &str) -> Result<bool, FilterError> {
        self.budget.spend_on_text(text)?;
        pattern.is_match(text)
    }

    fn name_at(&self, function: &Function, level: Level) -> Result<Cow<'_, str>, FilterError> {
        self.budget.spend_on_text(self.profile.text(function.demangled))?;
        Ok(function.name_at(&self.profile.strings, level))
    }

    fn by_frame(&self, mut test: impl FnMut(&Frame) -> Result<bool, FilterError>) -> Matches {
        self.budget.spend(self.profile.frames.len())?;
        let mut matches = FixedBitSet::with_capacity(self.profile.frames.len());
        for (index, frame) in self.profile.frames.iter().enumerate() {
            matches.set(index, test(frame)?);
        }
        Ok(matches)
    }

    fn by_function(&self, test: impl FnMut(&Function) -> Result<bool, FilterError>) -> Matches {
        let functions = self.profile.functions.iter().map(test).collect::<Result<Vec<bool>, _>>()?;
        self.by_frame(|frame| Ok(functions[frame.function.index()]))
    }

    fn by_text(
        &self,
        text_of: impl Fn(&Function) -> StringId,
        test: impl Fn(StringId) -> Result<bool, FilterError>,
    ) -> Matches {
        let mut tested = TestedTexts::new(self.profile);
        self.by_function(|function| tested.passes(text_of(function), &test))
    }

    /// A spelling is a name as shown, which a position and a place may narrow down: `forward:10 (model.py)`.
    fn spelled_as(&self, spelling: &str, level: Level) -> Matches {
        let after_name = |function: &Function| {
            let name = lowercase(&self.name_at(function, level)?);
            // A frame without a name shows as its library, and the library's version does not count.
            let unversioned =
                || if function.is_named() { None } else { spelling.strip_prefix(&*without_version(&name)) };
            Ok(spelling.strip_prefix(&name).or_else(unversioned))
        };
        let rests = self.profile.functions.iter().map(after_name).collect::<Result<Vec<_>, FilterError>>()?;
        self.by_frame(|frame| {
            let Some(rest) = rests[frame.function.index()] else { return Ok(false) };
            self.budget.spend_on_text(rest)?;
            let rest = rest.strip_prefix(&lowercase(&frame.position_suffix(&self.profile.strings))).unwrap_or(rest);
            let place = rest.strip_prefix(" (").and_then(|rest| rest.strip_suffix(')'));
            let function = &self.profile.functions[frame.function.index()];
            Ok(rest.is_empty() || place.is_some_and(|place| self.is_in_place(function, place)))
        })
    }

    /// `place` is the end of a file's path, or a library without its version.
    fn is_in_place(&self, function: &Function, place: &str) -> bool {
        let file = last_parts(self.profile.text(function.file), place.split(['/', '\\']).count());
        lowercase(file) == place || lowercase(&without_version(self.profile.text(function.binary))) == place
    }
}
