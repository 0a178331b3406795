//! What views need to know about every function. The import works these indexes out once, and stores them with the
//! profile.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::filter::FrameMask;
use crate::profile::{FrameId, Key, Profile, Section};
use crate::symbol::Level;

#[derive(Serialize, Deserialize)]
pub struct Indexes {
    /// The functions that have a name and that merge with no other function at any name level.
    pub unique_functions: FixedBitSet,
    /// Every frame, in the order of its function's key.
    frames_by_key: Section<Vec<FrameId>>,
}

/// The mask of a built-in preset, which the import has worked out.
#[derive(Serialize, Deserialize)]
pub struct StoredMask {
    /// The preset's fingerprint at the time of the import. If a later release changes the preset's rules, the
    /// fingerprints no longer match, and the view works out a new mask.
    pub fingerprint: String,
    pub mask: Section<Arc<FrameMask>>,
}

impl Indexes {
    pub fn new(profile: &Profile) -> Self {
        let mut frames_by_key: Vec<FrameId> = (0..profile.frames.len()).map(FrameId::at).collect();
        frames_by_key.sort_by_cached_key(|&frame| profile.function(frame).key);
        Self { unique_functions: unique_functions(profile), frames_by_key: frames_by_key.into() }
    }

    /// The frames of the function that `key` names, at any position.
    pub fn frames_of(&self, key: Key, profile: &Profile) -> impl Iterator<Item = FrameId> {
        let first = self.frames_by_key.partition_point(|&frame| profile.function(frame).key < key.function);
        self.frames_by_key[first..]
            .iter()
            .copied()
            .take_while(move |&frame| profile.function(frame).key == key.function)
    }
}

/// How a function shows at one name level.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ShownName {
    /// A hash of the name, the binary and the file.
    hash: u32,
    /// The function's index in the profile.
    function: u32,
}

fn unique_functions(profile: &Profile) -> FixedBitSet {
    let mut unique = FixedBitSet::with_capacity(profile.functions.len());
    // A function has an entry for each name level. If two hashes collide, their functions merely lose the fast paths
    // that unique functions have.
    let mut names: Vec<ShownName> = Vec::new();
    for (index, function) in (0..).zip(&profile.functions).filter(|(_, function)| function.is_named()) {
        unique.insert(index as usize);
        let place = u64::from(function.aligned_binary.0) << 32 | u64::from(function.aligned_file.0);
        for level in Level::ALL {
            let hash = xxh3_64_with_seed(&function.name_hash(level).to_le_bytes(), place) as u32;
            let name = ShownName { hash, function: index };
            if names.last() != Some(&name) {
                names.push(name);
            }
        }
    }
    names.sort_unstable();
    names.dedup();
    let shared = names.chunk_by(|a, b| a.hash == b.hash).filter(|alike| alike.len() > 1);
    shared.flatten().for_each(|name| unique.remove(name.function as usize));
    unique
}
