//! Decides whose code a function is, from its binary, its file and its name.

mod by_binary;
mod by_file;
mod by_name;
mod known;

#[cfg(test)]
mod tests;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Kind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The user's code, and whatever cannot be shown to be anyone else's.
    #[default]
    Own,
    /// An installed dependency.
    Package,
    /// The language's standard library.
    Standard,
    /// An interpreter, virtual machine, C library, driver or operating system, and frames without a name.
    Runtime,
}

impl Origin {
    pub const ALL: [Self; 4] = [Self::Own, Self::Package, Self::Standard, Self::Runtime];

    pub fn name(self) -> &'static str {
        match self {
            Self::Own => "own",
            Self::Package => "package",
            Self::Standard => "standard",
            Self::Runtime => "runtime",
        }
    }
}

/// What the file says of a function. Empty text means that it does not say.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    /// The name at level 1.
    pub name: &'a str,
    /// The binary's whole path.
    pub path: &'a str,
    pub file: &'a str,
    pub kind: Kind,
}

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

fn with_slashes(path: &str) -> String {
    path.replace('\\', "/")
}
