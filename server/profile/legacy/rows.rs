//! The rows that several versions have in common.

use serde::Deserialize;

use crate::profile::tracks::events::Call;
use crate::profile::{ArgumentsId, Function, Kind, Origin, StackId, StringId};

/// From version 3 on.
#[derive(Deserialize)]
pub struct StoredFunction {
    symbol: StringId,
    demangled: StringId,
    name: StringId,
    path: StringId,
    binary: StringId,
    file: StringId,
    aligned_binary: StringId,
    aligned_file: StringId,
    kind: Kind,
    origin: Origin,
    #[serde(with = "postcard::fixint::le")]
    key: u64,
    hashes: [[u8; 8]; 6],
}

impl From<StoredFunction> for Function {
    fn from(stored: StoredFunction) -> Self {
        let StoredFunction { symbol, demangled, name, path, binary, file, kind, origin, key, hashes, .. } = stored;
        let StoredFunction { aligned_binary, aligned_file, .. } = stored;
        Self { symbol, demangled, name, path, binary, file, aligned_binary, aligned_file, kind, origin, key, hashes }
    }
}

/// From version 4 on.
#[derive(Deserialize)]
pub struct StoredCall {
    pub start: i64,
    pub end: i64,
    stack: StackId,
    arguments: ArgumentsId,
}

impl From<StoredCall> for Call {
    fn from(StoredCall { start, end, stack, arguments }: StoredCall) -> Self {
        Self { start, end, stack, arguments }
    }
}
