//! The keys that frames had before their binary's symbols were added, so that links from that time still open.
//!
//! At first, all frames of a binary are one function without a name, such as `[app]`. A symbol table gives them names,
//! and debug information gives them files. Both are part of a key. Links may also hold the key that namesakes shared, that of a
//! Java method without its file, and that of a JavaScript function whose file was still written as an address.

use foldhash::HashMap;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::profile::{FrameId, Function, Key, Kind, MappingId, Profile, StringId};

/// What Node escapes in the address of a file, besides all that is not ASCII.
const ESCAPED: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'<').add(b'>').add(b'?').add(b'`').add(b'{').add(b'}');

#[derive(Default)]
pub struct FormerKeys {
    /// By the key of the binary's function without a name.
    in_binary: HashMap<u64, Vec<FrameId>>,
    /// By a key that the frame's function had before.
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
        let plainer_keys: Vec<Option<u64>> =
            profile.functions.iter().map(|function| plainer_key(profile, function)).collect();
        for (index, frame) in profile.frames.iter().enumerate() {
            if let Some(key) = plainer_keys[frame.function.index()] {
                keys.in_function.entry(key).or_default().push(FrameId::at(index));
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

fn plainer_key(profile: &Profile, function: &Function) -> Option<u64> {
    let symbol = function.as_namesake(&profile.strings).map_or(profile.text(function.symbol), |(name, _)| name);
    let file = match function.kind {
        Kind::Jvm => "".into(),
        Kind::Js if profile.text(function.file).starts_with('/') => {
            utf8_percent_encode(profile.text(function.file), ESCAPED).to_string()
        }
        Kind::Js | Kind::Python => profile.text(function.file).into(),
        _ => return None,
    };
    Some(Key::hash(symbol, profile.text(function.binary), &file, function.kind.realm()))
        .filter(|&key| key != function.key)
}
