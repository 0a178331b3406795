//! For `merge_numbered`: finds names that differ only in a final number, such as `BertLayer_0` and `BertLayer_3`.

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::identity::Identity;
use super::weights::Group;
use crate::profile::{Function, Profile};
use crate::symbol::Level;

/// The name with `*` in place of its number: `worker-17` gives `worker-*`, and `Thread-3 (run)` gives `Thread-* (run)`.
/// The number must follow a separator, so `sha256` has none.
pub fn without_number(name: &str) -> Option<String> {
    let note_start = name.find(" (").filter(|_| name.ends_with(')')).unwrap_or(name.len());
    let (numbered, note) = name.split_at(note_start);
    let stem = numbered.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem.len() < numbered.len() && stem.len() > 1 && stem.ends_with(['_', '-', '#', '.', ' ']))
        .then(|| format!("{stem}*{note}"))
}

/// The identity that a function shares with its numbered siblings.
pub fn merged_identity(mut identity: Identity, profile: &Profile, function: &Function, level: Level) -> Identity {
    // The shortest name is stored, and the others take time to make.
    if function.is_named()
        && without_number(profile.text(function.name)).is_some()
        && let Some(pattern) = without_number(&function.name_at(&profile.strings, level))
        && let Identity::Function { name, .. } = &mut identity
    {
        *name = xxh3_64(pattern.as_bytes());
    }
    identity
}

/// For each group that has numbered siblings, the group that shows them all.
pub fn merged_groups<'a>(groups: impl Iterator<Item = &'a Group>) -> HashMap<Group, Group> {
    let mut siblings: HashMap<Group, HashSet<&Group>> = HashMap::default();
    for group in groups {
        if let Some(value) = without_number(&group.value) {
            siblings.entry(Group { key: group.key.clone(), value }).or_default().insert(group);
        }
    }
    let merged = siblings.into_iter().filter(|(_, members)| members.len() > 1);
    merged.flat_map(|(shown, members)| members.into_iter().map(move |member| (member.clone(), shown.clone()))).collect()
}
