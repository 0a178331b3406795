//! Functions, the frames inside them, and the keys that name them in links.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::places::Place;
use crate::profile::{FunctionId, Kind, MappingId, Origin, StringId, Strings};
use crate::symbol::{self, Definition, Level};

/// A frame as an importer describes it. Empty text and zero mean that the file does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FrameSpec<'a> {
    pub symbol: &'a str,
    /// The binary's whole path.
    pub path: &'a str,
    pub file: &'a str,
    pub line: u32,
    pub address: u64,
    /// From `Builder::mapping`.
    pub mapping: MappingId,
    pub kind: Kind,
    /// For a language in which a file can have several functions of one name.
    pub definition: Definition,
}

impl<'a> FrameSpec<'a> {
    pub fn named(symbol: &'a str, kind: Kind) -> Self {
        Self { symbol, kind, ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: FunctionId,
    pub line: u32,
    pub address: u64,
    pub mapping: MappingId,
    /// The shapes and types of an operator's inputs, such as `float[8,512], float[512,512]`.
    pub shapes: StringId,
}

/// The high bits of every position that stands for shapes. No line or address has them, and links hold them.
const SHAPES_MARK: u64 = 0x5000 << 48;

impl Frame {
    pub fn has_shapes(&self) -> bool {
        self.shapes != StringId::EMPTY
    }

    /// What tells the frame from the others of its function: a hash of its shapes, or its line, or else its address.
    /// With `shapes=true` or `lines=true`, a function has a separate frame for each position.
    pub fn position(&self, strings: &Strings) -> u64 {
        if self.has_shapes() {
            SHAPES_MARK | xxh3_64(strings.get(self.shapes).as_bytes()) >> 16
        } else if self.line != 0 {
            self.line.into()
        } else {
            self.address
        }
    }

    /// What follows the function's name where frames are told apart by position.
    pub fn position_suffix(&self, strings: &Strings) -> String {
        if self.has_shapes() {
            return format!("({})", strings.get(self.shapes));
        }
        match (self.line, self.address) {
            (0, 0) => String::new(),
            (0, address) => format!(" {address:#x}"),
            (line, _) => format!(":{line}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RawFunction {
    pub symbol: StringId,
    pub path: StringId,
    pub file: StringId,
    pub kind: Kind,
    pub definition: Definition,
}

#[derive(Serialize, Deserialize)]
pub struct Function {
    /// As the file has it. Empty for a frame without a name.
    pub symbol: StringId,
    /// The whole readable name; `[library]` or `[unknown]` if there is no symbol.
    pub demangled: StringId,
    /// The name at level 1.
    pub name: StringId,
    pub path: StringId,
    /// The base name of `path`.
    pub binary: StringId,
    pub file: StringId,
    /// The aligned names usually equal `binary` and `file`. In a merge whose parts were installed in different places,
    /// they are the names that the first part has for the same binary and file.
    pub aligned_binary: StringId,
    pub aligned_file: StringId,
    pub kind: Kind,
    pub origin: Origin,
    #[serde(with = "postcard::fixint::le")]
    pub key: u64,
    /// A hash of the name at each level, so that a view merges frames without shortening any name.
    pub hashes: [[u8; 8]; Level::ALL.len()],
}

impl Function {
    pub fn is_named(&self) -> bool {
        self.symbol != StringId::EMPTY
    }

    pub fn place(&self, place: Place) -> StringId {
        match place {
            Place::File => self.file,
            Place::Binary => self.binary,
        }
    }

    pub fn aligned_place(&self, place: Place) -> StringId {
        match place {
            Place::File => self.aligned_file,
            Place::Binary => self.aligned_binary,
        }
    }

    /// If its file has other functions of its name: that name, and where this one is defined.
    pub fn as_namesake<'a>(&self, strings: &'a Strings) -> Option<(&'a str, Definition)> {
        if self.name == self.demangled { None } else { Definition::split_off(strings.get(self.symbol)) }
    }

    pub fn name_hash(&self, level: Level) -> u64 {
        u64::from_le_bytes(self.hashes[level as usize])
    }

    /// The name at `level` with a generated kernel name in full, and with a run's numbers. `None` for most other names.
    pub fn unsummarised_name<'a>(&self, strings: &'a Strings, level: Level) -> Option<Cow<'a, str>> {
        if level == Level::Full {
            return self.as_namesake(strings).map(|(name, _)| name.into());
        }
        let is_shortened = self.name != self.demangled || self.name_hash(Level::Two) != self.name_hash(Level::Full);
        let is_kernel_or_no_cpp =
            || self.kind == Kind::Gpu || !strings.get(self.name).contains("::") || self.kind == Kind::Jvm;
        (is_shortened && is_kernel_or_no_cpp()).then(|| symbol::unsummarised(strings.get(self.demangled), level))
    }

    pub fn name_at<'a>(&self, strings: &'a Strings, level: Level) -> Cow<'a, str> {
        let same = |other| self.name_hash(level) == self.name_hash(other);
        if same(Level::One) {
            strings.get(self.name).into()
        } else if same(Level::Full) {
            strings.get(self.demangled).into()
        } else if level == Level::Raw {
            strings.get(self.symbol).into()
        } else {
            symbol::shorten(strings.get(self.demangled), level)
        }
    }
}

/// Names a frame in a link. It depends on nothing but what the file says of the frame, so it
/// outlives a new import and any change to the way names are shortened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub function: u64,
    /// [`Frame::position`], in a view that tells frames apart by it; else 0.
    pub position: u64,
}

impl Key {
    /// Whether the key names an operator with certain shapes.
    pub fn has_shapes(self) -> bool {
        self.position >> 48 == SHAPES_MARK >> 48
    }

    /// Shared links hold these hashes, so this must never change.
    pub fn hash(symbol: &str, binary: &str, file: &str, realm: u64) -> u64 {
        [symbol, binary, file].iter().fold(realm, |seed, text| xxh3_64_with_seed(text.as_bytes(), seed)) >> 16
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:012x}", self.function)?;
        if self.position != 0 {
            write!(out, "-{:x}", self.position)?;
        }
        Ok(())
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (function, position) = text.split_once('-').unwrap_or((text, "0"));
        match (u64::from_str_radix(function, 16), u64::from_str_radix(position, 16)) {
            (Ok(function), Ok(position)) => Ok(Self { function, position }),
            _ => Err(format!("{text:?} is not a frame's key; take one from the `key` of a frame in a reply")),
        }
    }
}

pub fn base_name(path: &str) -> &str {
    memchr::memrchr2(b'/', b'\\', path.as_bytes()).map_or(path, |at| &path[at + 1..])
}
