//! Decides whose code a function is, from its binary, its file and its name.

mod by_binary;
mod by_file;
mod by_name;
mod evidence;
mod known;

#[cfg(test)]
mod tests;

use foldhash::HashMap;

use evidence::with_slashes;
pub use evidence::{Evidence, Origin};

use super::Kind;

/// The origin of each of a recording's functions.
pub fn decide<'a>(functions: impl Iterator<Item = Evidence<'a>> + Clone) -> Vec<Origin> {
    let recording = by_file::Recording::of(functions.clone());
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
            *files.entry(function.file).or_insert_with(|| by_file::origin(&with_slashes(function.file), &recording));
        by_binary.or(by_file).or_else(|| by_name::origin(function, &recording)).unwrap_or(Origin::Own)
    };
    functions.map(decide_one).collect()
}
