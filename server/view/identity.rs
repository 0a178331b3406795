//! Decides which frames read the same, within a profile and across the two of a comparison.

use foldhash::{HashMap, HashSet};

use super::params::Rows;
use crate::profile::{Frame, Function, Key, Profile, StringId, base_name};
use crate::symbol::Level;

/// Frames with equal identities show as one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    name: u64,
    binary: StringId,
    file: StringId,
    realm: u8,
    pub position: u64,
}

pub struct Identities<'a> {
    profiles: Vec<&'a Profile>,
    /// The base's binaries and files as those of the main profile.
    aligned: HashMap<StringId, StringId>,
}

/// What `lines=true` tells frames apart by.
pub fn position(frame: &Frame) -> u64 {
    if frame.line != 0 { frame.line.into() } else { frame.address }
}

impl<'a> Identities<'a> {
    pub fn new(profiles: Vec<&'a Profile>) -> Self {
        let mut aligned = HashMap::default();
        if let [main, base] = profiles[..] {
            align(main, base, |function| function.binary, library_stem, &mut aligned);
            align(main, base, |function| function.file, base_name, &mut aligned);
        }
        Self { profiles, aligned }
    }

    pub fn of(&self, side: usize, function: &Function, level: Level, rows: Rows) -> Identity {
        let place = |id: StringId| match side {
            0 => id,
            _ if id == StringId::EMPTY => id,
            _ => self.aligned.get(&id).copied().unwrap_or(StringId(id.0 + self.profiles[0].strings.len() as u32)),
        };
        let (binary, file) = (place(function.binary), place(function.file));
        match rows {
            Rows::Binary => Identity { binary, ..Identity::default() },
            Rows::File => Identity { file, ..Identity::default() },
            _ => Identity {
                // An unnamed frame reads as its library, whose version may differ between two runs.
                name: if function.is_named() { function.name_hash(level) } else { 0 },
                binary,
                file,
                realm: function.kind.realm() as u8,
                position: 0,
            },
        }
    }

    /// The side and function that each of `keys` names, for those that exist.
    pub fn find(&self, keys: &[Key]) -> HashMap<u64, (usize, &'a Function)> {
        let wanted: HashSet<u64> = keys.iter().map(|key| key.function).collect();
        let mut found = HashMap::default();
        for (side, profile) in self.profiles.iter().enumerate().filter(|_| !keys.is_empty()) {
            for function in profile.functions.iter().filter(|function| wanted.contains(&function.key)) {
                found.entry(function.key).or_insert((side, function));
            }
        }
        found
    }

    /// For each frame of a side, whether it reads like one of `keys` at `level`. A line's key names that line alone.
    pub fn like(&self, side: usize, level: Level, keys: &[Key]) -> Vec<bool> {
        let (identity, found) = (|side, function| self.of(side, function, level, Rows::Function), self.find(keys));
        let wanted = keys.iter().filter_map(|key| {
            let &(side, function) = found.get(&key.function)?;
            Some(Identity { position: key.position, ..identity(side, function) })
        });
        let (wanted, profile): (HashSet<Identity>, _) = (wanted.collect(), self.profiles[side]);
        let is_wanted = |frame: &Frame| {
            let function = identity(side, &profile.functions[frame.function.index()]);
            wanted.contains(&function) || wanted.contains(&Identity { position: position(frame), ..function })
        };
        profile.frames.iter().map(is_wanted).collect()
    }
}

/// `libcuda.so.575.57` and `_json.cpython-312-x86_64-linux-gnu.so` without their versions.
fn library_stem(binary: &str) -> &str {
    let versioned = binary.match_indices(['.', '-']).find(|&(at, mark)| {
        at > 0
            && (mark == "."
                || binary[at + 1..]
                    .split('.')
                    .next()
                    .is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_hexdigit())))
    });
    versioned.map_or(binary, |(at, _)| &binary[..at])
}

/// Pairs each name that only the base has with the main profile's name of the same `stem` whose
/// ending is most alike, so that runs installed in different places line up.
fn align(
    main: &Profile,
    base: &Profile,
    field: fn(&Function) -> StringId,
    stem: fn(&str) -> &str,
    aligned: &mut HashMap<StringId, StringId>,
) {
    fn names(profile: &Profile, field: fn(&Function) -> StringId) -> HashMap<&str, StringId> {
        let ids: HashSet<StringId> = profile.functions.iter().map(field).collect();
        ids.into_iter().map(|id| (profile.text(id), id)).collect()
    }
    let (ours, theirs) = (names(main, field), names(base, field));
    let mut unpaired: HashMap<&str, Vec<&str>> = HashMap::default();
    for name in ours.keys().filter(|name| !theirs.contains_key(*name)) {
        unpaired.entry(stem(name)).or_default().push(name);
    }
    let mut offers = Vec::new();
    for (&name, &id) in &theirs {
        aligned.extend(ours.get(name).map(|&same| (id, same)));
        let shared =
            |other: &str| name.rsplit(['/', '\\']).zip(other.rsplit(['/', '\\'])).take_while(|(a, b)| a == b).count();
        let candidates = unpaired.get(stem(name)).filter(|_| !ours.contains_key(name));
        offers.extend(candidates.into_iter().flatten().map(|&other| (shared(other), name, other)).max());
    }
    offers.sort_unstable_by(|a, b| b.cmp(a));
    let mut taken = HashSet::default();
    for (_, name, other) in offers {
        if taken.insert(other) {
            aligned.insert(theirs[name], ours[other]);
        }
    }
}
