//! The keys that frames had before their binary's symbols were added, so that links from that time still open.
//!
//! At first, all frames of a binary are one function without a name, such as `[app]`. A symbol table gives them names,
//! and debug information gives them files. Both are part of a key.

use foldhash::HashMap;

use crate::profile::{FrameId, Key, MappingId, Profile, StringId};

#[derive(Default)]
pub struct FormerKeys {
    /// By the key of the binary's function without a name.
    in_binary: HashMap<u64, Vec<FrameId>>,
    /// By the key that the frame's function has without its file.
    in_function: HashMap<u64, Vec<FrameId>>,
}

impl FormerKeys {
    pub fn new(profile: &Profile) -> Self {
        let mut frames_of_function: HashMap<usize, Vec<FrameId>> = HashMap::default();
        for (index, frame) in profile.frames.iter().enumerate() {
            if frame.mapping != MappingId::NONE && profile.mappings[frame.mapping.index()].build_id != StringId::EMPTY {
                frames_of_function.entry(frame.function.index()).or_default().push(FrameId::at(index));
            }
        }
        let mut keys = Self::default();
        for (index, function) in profile.functions.iter().enumerate() {
            let Some(frames) = frames_of_function.get(&index) else { continue };
            let key = |symbol| Key::hash(symbol, profile.text(function.binary), "", function.kind.realm());
            keys.in_binary.entry(key("")).or_default().extend(frames);
            if function.file != StringId::EMPTY {
                keys.in_function.entry(key(profile.text(function.symbol))).or_default().extend(frames);
            }
        }
        keys
    }

    /// The frames of the function that `key` named before it had a file, or those at the address that `key` named before
    /// it had a function.
    pub fn frames_of(&self, key: Key, profile: &Profile) -> Vec<FrameId> {
        if let Some(frames) = self.in_function.get(&key.function) {
            return frames.clone();
        }
        let in_binary = self.in_binary.get(&key.function).into_iter().flatten().copied();
        in_binary.filter(|frame| key.position != 0 && profile.frames[frame.index()].address == key.position).collect()
    }

    /// The key of the unnamed frame `[app]` now stands for all of `app`. Returns any frame in that binary.
    pub fn frame_in_binary(&self, key: Key) -> Option<FrameId> {
        if key.position == 0 { self.in_binary.get(&key.function)?.first().copied() } else { None }
    }
}
