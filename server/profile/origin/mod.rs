//! Decides whose code a function is, from its binary, its file and its name.

mod by_binary;
pub mod by_callers;
mod by_file;
mod by_name;
mod evidence;
mod known;
mod package;

#[cfg(test)]
mod tests;

use foldhash::HashMap;
use rayon::prelude::*;

use evidence::with_slashes;
pub use evidence::{Evidence, Origin};

use super::Kind;

/// Each chunk looks at its files and binaries anew, so it should be long.
const FUNCTIONS_IN_A_CHUNK: usize = 8192;

/// The origin of each of a recording's functions.
pub fn decide<'a, T: Sync>(functions: &[T], evidence: impl Fn(&T) -> Evidence<'a> + Sync) -> Vec<Origin> {
    let recording = by_file::Recording::of(functions.iter().map(&evidence));
    let decide_chunk = |chunk: &[T]| decide_each(chunk.iter().map(&evidence), &recording);
    functions.par_chunks(FUNCTIONS_IN_A_CHUNK).flat_map_iter(decide_chunk).collect()
}

fn decide_each<'a>(functions: impl Iterator<Item = Evidence<'a>>, recording: &by_file::Recording) -> Vec<Origin> {
    let (mut binaries, mut files) = (HashMap::default(), HashMap::default());
    let decide_one = |function: Evidence<'a>| {
        if function.name.is_empty() || function.kind == Kind::Os {
            return Origin::Runtime;
        }
        // An interpreted function's binary, if it has one, is the interpreter.
        let is_interpreted = matches!(function.kind, Kind::Python | Kind::Js | Kind::Jvm);
        let path = if is_interpreted { "" } else { function.path };
        let by_binary = *binaries.entry(path).or_insert_with(|| by_binary::origin(&with_slashes(path)));
        let by_file =
            *files.entry(function.file).or_insert_with(|| by_file::origin(&with_slashes(function.file), recording));
        by_binary.or(by_file).or_else(|| by_name::origin(function, recording)).unwrap_or(Origin::Own)
    };
    functions.map(decide_one).collect()
}
