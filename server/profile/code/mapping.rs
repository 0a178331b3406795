//! Where a binary was in memory, and which build of it ran.

use serde::{Deserialize, Serialize};

use crate::profile::StringId;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mapping {
    pub path: StringId,
    /// In lower case. Empty if the file does not say.
    pub build_id: StringId,
    /// The address at which the binary's first byte is, or would be. It is 0 where addresses are relative already.
    pub base: u64,
    pub offsets: Offsets,
}

/// What the offsets in a binary count. The two differ where a linker leaves gaps in memory that are not in the file.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Offsets {
    #[default]
    InFile,
    /// Bytes of memory, from the first one that the binary takes.
    InImage,
}

impl Mapping {
    /// A frame's address as an offset in the binary, which is the same in every run of one build.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        if self.path == StringId::EMPTY || address == 0 { None } else { address.checked_sub(self.base) }
    }
}
