//! Decides which frames read the same, within a profile and across the two of a comparison, and finds frames by key.

use foldhash::{HashMap, HashSet};

use super::caches::Measured;
use super::labels::Label;
use super::sides::{BySide, SideId};
use crate::profile::code::places::{Place, is_program};
use crate::profile::{FrameId, Function, Key, Origin, Profile, StringId};
use crate::symbol::{Definition, Level};

/// Identifies a file or binary on both sides of a comparison. If the main profile has the file or binary, or a
/// counterpart, the id is that of its name in the main profile's strings. Otherwise the id is higher than all of those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PlaceId(u32);

/// Frames with equal identities show as one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Identity {
    Function { name: u64, binary: PlaceId, file: PlaceId, realm: u8, position: u64 },
    Place(Place, PlaceId),
}

/// How the names in a base line up with those in the main profile. It is empty for a view of one profile.
#[derive(Default)]
pub struct Alignment {
    main_strings: u32,
    places: HashMap<(Place, StringId), StringId>,
    pub labels: HashMap<Label, StringId>,
    /// By the key of a base's function that has namesakes: the hash of its name in the main profile, where it may have moved.
    namesakes: HashMap<u64, u64>,
}

impl Measured for Alignment {
    fn bytes(&self) -> usize {
        self.places.capacity() * size_of::<(Place, StringId, StringId)>()
            + self.namesakes.capacity() * size_of::<(u64, u64)>()
            + self.labels.capacity() * size_of::<(Label, StringId)>()
    }
}

impl Alignment {
    pub fn new(main: &Profile, base: &Profile, labels: HashMap<Label, StringId>) -> Self {
        let mut places = HashMap::default();
        for place in [Place::Binary, Place::File] {
            let [ours, theirs] = [main, base].map(|profile| {
                let ids: HashSet<StringId> =
                    profile.functions.iter().map(|function| function.aligned_place(place)).collect();
                ids.into_iter().map(|id| (profile.text(id), id)).collect::<HashMap<&str, StringId>>()
            });
            let mut pairs = place.align(&ours.keys().copied().collect(), &theirs.keys().copied().collect());
            if place == Place::Binary
                && let (Some(our_program), Some(their_program)) = (only_own_program(main), only_own_program(base))
                && !theirs.contains_key(our_program)
                && !ours.contains_key(their_program)
                && !pairs.values().any(|&paired| paired == our_program)
            {
                // Two builds of a program may be called `old` and `new`.
                pairs.entry(their_program).or_insert(our_program);
            }
            // Go's text names no binary, and its pprof file of the same run names the program.
            if place == Place::Binary
                && let ([our_only], [their_only]) =
                    (&Vec::from_iter(ours.keys())[..], &Vec::from_iter(theirs.keys())[..])
                && (our_only.is_empty() || their_only.is_empty())
            {
                pairs.insert(their_only, our_only);
            }
            for (name, id) in theirs {
                let counterpart = ours.get(pairs.get(name).unwrap_or(&name));
                places.extend(counterpart.map(|&counterpart| ((place, id), counterpart)));
            }
        }
        let mut alignment =
            Self { main_strings: main.strings.len() as u32, places, labels, namesakes: HashMap::default() };
        alignment.namesakes = alignment.pair_namesakes(main, base);
        alignment
    }

    fn pair_namesakes(&self, main: &Profile, base: &Profile) -> HashMap<u64, u64> {
        let sides = [(SideId::Main, main), (SideId::Base, base)];
        let family = |side, function: &Function| self.function_identity(side, function, Level::One, 0);
        let mut families: HashMap<Identity, BySide<Vec<(Definition, &Function)>>> = HashMap::default();
        for (side, profile) in sides {
            let namesakes =
                profile.functions.iter().filter(|function| function.as_namesake(&profile.strings).is_some());
            families.extend(namesakes.map(|function| (family(side, function), BySide::default())));
        }
        for (side, profile) in sides.into_iter().take(if families.is_empty() { 0 } else { 2 }) {
            // A run may have sampled only one of the namesakes. That one starts at about its first line with a sample.
            let mut first_lines = vec![u32::MAX; profile.functions.len()];
            for frame in &profile.frames {
                first_lines[frame.function.index()] = first_lines[frame.function.index()].min(frame.line);
            }
            for (function, line) in profile.functions.iter().zip(first_lines) {
                if let Some(members) = families.get_mut(&family(side, function)) {
                    let stated = function.as_namesake(&profile.strings).map(|(_, definition)| definition);
                    members[side].push((stated.unwrap_or(Definition { line, column: 0 }), function));
                }
            }
        }
        let mut names = HashMap::default();
        for BySide { main, base } in families.into_values() {
            // Without a partner, it must not merge with a function that has moved to its line.
            names.extend(base.iter().map(|(_, function)| (function.key, !function.name_hash(Level::Full))));
            let [ours, theirs] =
                [&main, &base].map(|members| Vec::from_iter(members.iter().map(|&(definition, _)| definition)));
            let pairs = Definition::pair(&ours, &theirs).into_iter();
            names.extend(pairs.map(|(ours, theirs)| (base[theirs].1.key, main[ours].1.name_hash(Level::Full))));
        }
        names
    }

    /// The main profile's name for a file or binary of either side, if it has one.
    pub fn in_main(&self, side: SideId, place: Place, name: StringId) -> Option<StringId> {
        if side == SideId::Main {
            return Some(name);
        }
        self.places.get(&(place, name)).copied().or((name == StringId::EMPTY).then_some(name))
    }

    pub fn place_id(&self, side: SideId, place: Place, name: StringId) -> PlaceId {
        PlaceId(self.in_main(side, place, name).map_or(self.main_strings + name.0, |name| name.0))
    }

    pub fn place_identity(&self, side: SideId, function: &Function, place: Place) -> Identity {
        Identity::Place(place, self.place_id(side, place, function.aligned_place(place)))
    }

    /// `position` is 0 for the function as a whole.
    pub fn function_identity(&self, side: SideId, function: &Function, level: Level, position: u64) -> Identity {
        let moved =
            if side == SideId::Base && level != Level::One { self.namesakes.get(&function.key).copied() } else { None };
        Identity::Function {
            // An unnamed frame reads as its library, whose version may differ between two runs.
            name: if function.is_named() { moved.unwrap_or(function.name_hash(level)) } else { 0 },
            binary: self.place_id(side, Place::Binary, function.aligned_binary),
            file: self.place_id(side, Place::File, function.aligned_file),
            realm: function.kind.realm() as u8,
            position,
        }
    }
}

/// The executable that holds the user's code, if there is just one.
fn only_own_program(profile: &Profile) -> Option<&str> {
    let own_functions = profile.functions.iter().filter(|function| function.origin == Origin::Own);
    let binaries: HashSet<StringId> = own_functions.map(|function| function.aligned_binary).collect();
    let mut programs =
        binaries.into_iter().map(|binary| profile.text(binary)).filter(|name| !name.is_empty() && is_program(name));
    let first = programs.next()?;
    programs.next().is_none().then_some(first)
}

/// The key of the row that stands for a whole file or binary.
pub fn place_key(place: Place, name: &str) -> Key {
    // Links hold these keys, so the numbers must never change.
    let realm = match place {
        Place::File => 4,
        Place::Binary => 5,
    };
    Key { function: Key::hash(name, "", "", realm), position: 0 }
}

/// The key of the frame for a label's value. With an empty `key`, it is that of another frame without code, such as the root.
pub fn group_key(key: &str, value: &str) -> Key {
    /// See `Kind::realm`.
    const NO_FUNCTION: u64 = 3;
    Key { function: Key::hash(value, key, "", NO_FUNCTION), position: 0 }
}

/// For the key of each file and binary of a profile, one of its frames.
pub struct PlaceIndex(HashMap<Key, (Place, FrameId)>);

impl PlaceIndex {
    pub fn new(profile: &Profile) -> Self {
        let mut places = HashMap::default();
        for place in [Place::Binary, Place::File] {
            let frames = (0..profile.frames.len()).map(FrameId::at);
            let names: HashMap<StringId, FrameId> =
                frames.map(|frame| (profile.function(frame).place(place), frame)).collect();
            places
                .extend(names.into_iter().map(|(name, frame)| (place_key(place, profile.text(name)), (place, frame))));
        }
        Self(places)
    }

    pub fn find(&self, key: Key) -> Option<(Place, FrameId)> {
        self.0.get(&key).copied()
    }
}
