//! The bytes in which a profile is stored, and in which an import hands it to the server.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Profile;
pub use super::packing::writer::encode;

/// Raise this when the model, an importer's result or a shortened name changes. A profile stored under an earlier
/// version is imported again from its original. `legacy` must then decode the version before, and `fixtures/models` hold it.
pub const VERSION: i64 = 8;

/// Roughly the bytes that a profile takes once it is loaded, with every section decoded and every cache full.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Footprint {
    /// The model, and the caches of weights, masks and display frames.
    pub total: u64,
    /// The part of `total` that is a trace's calls, idle time, markers, counters and arguments.
    pub events: u64,
    /// The indexes of labels, events, steps and devices' times, and the alignments with other profiles.
    pub indexes: u64,
}

impl Footprint {
    /// The most bytes that its encoding takes.
    pub const MAX_ENCODED_BYTES: u64 = 30;

    /// What the server's cache counts.
    pub fn reserved_bytes(self) -> u64 {
        self.total.saturating_add(self.indexes)
    }

    /// What `--max-model` bounds. Events may take as much again as the limit. Stored profiles that were
    /// imported without their events must fit the same limit when they are imported again.
    pub fn counted_bytes(self) -> u64 {
        self.total.saturating_sub(self.events).max(self.total / 2)
    }
}

/// `P` is the profile, and `I` the indexes that the views keep beside it.
#[derive(Serialize, Deserialize)]
pub struct Encoded<P, I> {
    /// It comes first, so that a reader can refuse in time.
    pub footprint: Footprint,
    pub profile: P,
    pub indexes: I,
}

/// [`Encoded::footprint`], from the first bytes. It is zero if they are damaged, which decoding then reports.
pub fn stated_footprint(start: &[u8]) -> Footprint {
    postcard::from_bytes(start).unwrap_or_default()
}

pub fn decode<I: DeserializeOwned>(bytes: &[u8]) -> io::Result<Encoded<Profile, I>> {
    postcard::from_bytes(bytes).map_err(io::Error::other)
}
