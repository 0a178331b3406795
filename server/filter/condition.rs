//! One `TYPE:FIELD:MATCH:VALUE`.

use std::str::FromStr;

use memchr::memmem::Finder;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::profile::{FrameId, Key, Kind, Profile, StringId};
use crate::symbol::Level;

/// Matching takes time in proportion to the compiled expression's size, so this bounds it.
const MAX_REGEX_BYTES: usize = 1 << 20;
const FIELDS: &str = "function, name, symbol, binary, path, file, line, address, kind, key1 to key5 or keyraw";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Frame,
    Stack,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Field {
    Function,
    Name,
    Symbol,
    Binary,
    Path,
    File,
    Line,
    Address,
    Kind,
}

/// Text to look for, without regard to case.
#[derive(Clone, Debug)]
pub struct Needle(Box<Finder<'static>>);

impl Needle {
    pub fn new(text: &str) -> Self {
        Self(Box::new(Finder::new(&text.to_lowercase()).into_owned()))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.0.find(text.to_lowercase().as_bytes()).is_some()
    }
}

#[derive(Clone, Debug)]
enum Pattern {
    Equal(String),
    StartsWith(String),
    Contains(Needle),
    Matches(Regex),
}

impl Pattern {
    fn fits(&self, text: &str) -> bool {
        let lowered = || text.chars().flat_map(char::to_lowercase);
        match self {
            _ if text.is_empty() => false,
            Self::Equal(value) => lowered().eq(value.chars()),
            Self::StartsWith(value) => lowered().take(value.chars().count()).eq(value.chars()),
            Self::Contains(needle) => needle.is_in(text),
            Self::Matches(regex) => regex.is_match(text),
        }
    }
}

#[derive(Clone, Debug)]
enum Test {
    Text(Field, Pattern),
    Keys(Level, Vec<Key>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Filter {
    pub text: String,
    pub scope: Scope,
    pub negated: bool,
    test: Test,
}

/// Says for each frame of the profile whether it reads like one of the keys at a level. In a
/// comparison a key may come from the other profile, which only the view can tell.
pub type KeyResolver<'a> = &'a (dyn Fn(Level, &[Key]) -> Vec<bool> + Sync);

impl Filter {
    pub fn has_keys(&self) -> bool {
        matches!(self.test, Test::Keys(..))
    }

    /// Tells whether a frame matches, leaving `not_` aside. Each distinct text is tested once.
    pub fn matcher<'a>(&'a self, profile: &'a Profile, keys: KeyResolver) -> Box<dyn FnMut(FrameId) -> bool + 'a> {
        let (field, pattern) = match &self.test {
            Test::Text(field, pattern) => (*field, pattern),
            Test::Keys(level, wanted) => {
                let found = keys(*level, wanted);
                return Box::new(move |frame| found[frame.index()]);
            }
        };
        let mut known: Vec<Option<bool>> = vec![None; profile.strings.len()];
        Box::new(move |id| {
            let (frame, function) = (profile.frames[id.index()], profile.function(id));
            let text = match field {
                Field::Function | Field::Name if !function.is_named() => StringId::EMPTY,
                Field::Function => function.demangled,
                Field::Name => function.name,
                Field::Symbol => function.symbol,
                Field::Binary => function.binary,
                Field::Path => function.path,
                Field::File => function.file,
                Field::Line => return frame.line != 0 && pattern.fits(&frame.line.to_string()),
                Field::Address => return frame.address != 0 && pattern.fits(&format!("{:#x}", frame.address)),
                Field::Kind => return pattern.fits(function.kind.name()),
            };
            *known[text.index()].get_or_insert_with(|| pattern.fits(profile.text(text)))
        })
    }
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [scope, field, comparison, value] = text.splitn(4, ':').collect::<Vec<_>>()[..] else {
            return Err(format!("{text:?} is not TYPE:FIELD:MATCH:VALUE, such as frame:binary:not_contains:libc.so"));
        };
        let scope = match scope {
            "frame" => Scope::Frame,
            "stack" => Scope::Stack,
            _ => return Err(format!("{scope:?} is not a filter's type; use frame or stack")),
        };
        let positive = comparison.strip_prefix("not_").unwrap_or(comparison);
        let test = match field.strip_prefix("key").and_then(|level| level.parse().ok()) {
            Some(level) if positive == "equal" => {
                Test::Keys(level, value.split(',').map(str::parse).collect::<Result<_, _>>()?)
            }
            Some(_) => return Err(format!("the field {field} takes equal or not_equal")),
            None => Test::Text(parse_field(field)?, parse_pattern(positive, value)?),
        };
        if let Test::Text(Field::Kind, Pattern::Equal(kind)) = &test
            && Kind::ALL.iter().all(|known| known.name() != kind)
        {
            return Err(format!("{value:?} is not a kind; use {}", Kind::ALL.map(Kind::name).join(", ")));
        }
        Ok(Self { text: text.into(), scope, negated: positive != comparison, test })
    }
}

fn parse_field(name: &str) -> Result<Field, String> {
    Ok(match name {
        "function" => Field::Function,
        "name" => Field::Name,
        "symbol" => Field::Symbol,
        "binary" => Field::Binary,
        "path" => Field::Path,
        "file" => Field::File,
        "line" => Field::Line,
        "address" => Field::Address,
        "kind" => Field::Kind,
        _ => return Err(format!("{name:?} is not a filter's field; use {FIELDS}")),
    })
}

fn parse_pattern(comparison: &str, value: &str) -> Result<Pattern, String> {
    let lowered = || value.chars().flat_map(char::to_lowercase).collect();
    Ok(match comparison {
        "equal" => Pattern::Equal(lowered()),
        "starts_with" => Pattern::StartsWith(lowered()),
        "contains" => Pattern::Contains(Needle::new(value)),
        "matches" => {
            let regex = RegexBuilder::new(value).case_insensitive(true).size_limit(MAX_REGEX_BYTES).build();
            Pattern::Matches(regex.map_err(|error| format!("{value:?} is not a usable regular expression: {error}"))?)
        }
        _ => {
            return Err(format!(
                "{comparison:?} is not a filter's match; use equal, contains, starts_with or matches, or one of them after not_"
            ));
        }
    })
}

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Filter> for String {
    fn from(filter: Filter) -> Self {
        filter.text
    }
}
