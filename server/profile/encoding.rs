//! The bytes in which a profile is stored, and in which an import hands it to the server.

use std::io::{self, BufWriter, Write};

use super::{Profile, legacy};

/// Raise this when the model, an importer's result or a shortened name changes. A profile stored under an earlier
/// version is imported again from its original.
pub const VERSION: i64 = 4;

/// `memory` is what the profile will take once it is loaded. It comes first, so that a reader can refuse in time.
pub fn encode(profile: &Profile, memory: u64, out: impl Write) -> io::Result<()> {
    postcard::to_io(&(memory, profile), BufWriter::with_capacity(1 << 16, out)).map_err(io::Error::other)?.flush()
}

/// The `memory` that [`encode`] was given, from the first bytes.
pub fn stated_memory(start: &[u8]) -> Option<u64> {
    postcard::from_bytes(start).ok()
}

pub fn decode(bytes: &[u8]) -> io::Result<Profile> {
    postcard::from_bytes::<(u64, Profile)>(bytes).map(|(_, profile)| profile).map_err(io::Error::other)
}

/// For a profile whose original can no longer be imported.
pub fn decode_earlier(version: i64, bytes: &[u8]) -> io::Result<Profile> {
    match version {
        1 | 2 => legacy::decode_without_origins(bytes).map_err(io::Error::other),
        3 => legacy::decode_without_events(bytes).map_err(io::Error::other),
        _ => Err(io::Error::other(format!("no release has written the model version {version}"))),
    }
}
