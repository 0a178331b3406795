//! The bytes in which a profile is stored, and in which an import hands it to the server.

use std::io::{self, BufWriter, Write};

use super::Profile;

/// Raise this when the model, an importer's result or a shortened name changes. A profile stored
/// under another version is imported again from its original.
pub const VERSION: i64 = 2;

pub fn encode(profile: &Profile, out: impl Write) -> io::Result<()> {
    postcard::to_io(profile, BufWriter::with_capacity(1 << 16, out)).map_err(io::Error::other)?.flush()
}

pub fn decode(bytes: &[u8]) -> io::Result<Profile> {
    postcard::from_bytes(bytes).map_err(io::Error::other)
}

/// Ascending times as their differences, which take a byte or two each.
pub(super) mod deltas {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(times: &[i64], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq((0..times.len()).map(|row| times[row] - row.checked_sub(1).map_or(0, |before| times[before])))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<i64>, D::Error> {
        let mut times = Vec::<i64>::deserialize(input)?;
        for row in 1..times.len() {
            times[row] += times[row - 1];
        }
        Ok(times)
    }
}
