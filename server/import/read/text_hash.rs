//! Stands for a text in a table of what has been read before.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::xxh3_128;

/// It has 128 bits, so that two texts never share one by chance. Comparing the texts themselves would miss the
/// processor's cache once more for each of millions of frames.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct TextHash([u32; 4]);

impl TextHash {
    #[inline]
    pub fn of(text: &[u8]) -> Self {
        let hash = xxh3_128(text);
        Self([0, 32, 64, 96].map(|shift| (hash >> shift) as u32))
    }
}

impl Hash for TextHash {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(u64::from(self.0[0]) | u64::from(self.0[1]) << 32);
    }
}
