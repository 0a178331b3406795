//! Turns symbols into names that people can read, at six levels of detail.

mod batch;
mod brackets;
mod definition;
mod demangle;
mod generated;
mod mangling;
mod path;
mod run_numbers;
mod shorten;
mod wrappers;

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::str::FromStr;

pub use batch::demangle_all;
pub use definition::Definition;
pub use demangle::{Demangled, demangle_simple};
pub use run_numbers::without_run_numbers;
pub use shorten::Signature;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// The qualified name alone.
    One,
    /// With template arguments, one level deep.
    #[default]
    Two,
    /// With template arguments, two levels deep.
    Three,
    /// With template arguments three levels deep, and parameters.
    Four,
    /// The whole demangled name.
    Full,
    /// The symbol as the file has it.
    Raw,
}

impl Level {
    pub const ALL: [Self; 6] = [Self::One, Self::Two, Self::Three, Self::Four, Self::Full, Self::Raw];

    pub fn name(self) -> &'static str {
        ["1", "2", "3", "4", "5", "raw"][self as usize]
    }
}

impl FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let level = Self::ALL.into_iter().find(|level| level.name() == text);
        level.ok_or_else(|| format!("{text:?} is not a name level; use 1, 2, 3, 4, 5 or raw"))
    }
}

/// A demangled name at `level`. A name that is not C++, Rust or a GPU library's comes back as it is.
pub fn shorten(name: &str, level: Level) -> Cow<'_, str> {
    if level < Level::Full
        && let Some(signature) = Signature::parse(name)
    {
        let mut text = String::new();
        signature.write(level, &mut text);
        return text.into();
    }
    name.into()
}

/// What a name would read at `level` if it were not summarised. A filter on names also looks at this.
pub fn unsummarised(name: &str, level: Level) -> Cow<'_, str> {
    if let Some((shared_name, _)) = Definition::split_off(name) {
        return shared_name.into();
    }
    let Some(signature) = Signature::parse(name).filter(|_| level < Level::Full) else { return name.into() };
    let mut text = String::new();
    signature.write_as_code(level, &mut text);
    text.into()
}
