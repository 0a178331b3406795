//! One `TYPE:FIELD:MATCH:VALUE`.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::pattern::{FilterError, Pattern};
use crate::budget::Budget;
use crate::profile::code::places::{Place, without_version};
use crate::profile::{Key, Kind, Origin};
use crate::symbol::Level;

const FIELDS: &str = "function, name, symbol, binary, library, path, file, line, address, kind, origin, role, \
                      name1 to name5, nameraw, key1 to key5 or keyraw";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Frame,
    Stack,
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Self::Frame => "frame",
            Self::Stack => "stack",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Function,
    Name,
    /// The name as a view shows it at a level.
    ShownName(Level),
    Symbol,
    /// The source file, or the binary's base name.
    Place(Place),
    /// The binary's base name without its version.
    Library,
    Path,
    Line,
    Address,
    Kind,
    Origin,
    /// `structure` or `detail`.
    Role,
}

#[derive(Clone, Debug)]
pub enum Test {
    Text(Field, Pattern),
    Keys(Level, Vec<Key>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Filter {
    pub text: String,
    pub scope: Scope,
    pub negated: bool,
    pub test: Test,
}

impl Filter {
    /// The VALUE, as it was written.
    pub fn value(&self) -> &str {
        self.text.splitn(4, ':').last().unwrap_or_default()
    }

    /// Whether the frames that the filter matches in one profile of a comparison depend on the other profile.
    pub fn looks_at_counterparts(&self) -> bool {
        matches!(self.test, Test::Keys(..) | Test::Text(Field::Place(_), Pattern::Equal(_)))
    }

    pub fn looks_at_origins(&self) -> bool {
        matches!(self.test, Test::Text(Field::Origin, _))
    }

    /// Finds the faults that parsing leaves for later: those of a regular expression.
    pub fn compile(&self, budget: &Budget) -> Result<(), FilterError> {
        budget.check()?;
        match &self.test {
            Test::Text(_, pattern) => pattern.compile(),
            Test::Keys(..) => Ok(()),
        }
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
            None => parse_text_test(parse_field(field)?, positive, value)?,
        };
        Ok(Self { text: text.into(), scope, negated: positive != comparison, test })
    }
}

fn parse_field(name: &str) -> Result<Field, String> {
    if let Some(level) = name.strip_prefix("name").and_then(|level| level.parse().ok()) {
        return Ok(Field::ShownName(level));
    }
    Ok(match name {
        "function" => Field::Function,
        "name" => Field::Name,
        "symbol" => Field::Symbol,
        "binary" => Field::Place(Place::Binary),
        "library" => Field::Library,
        "path" => Field::Path,
        "file" => Field::Place(Place::File),
        "line" => Field::Line,
        "address" => Field::Address,
        "kind" => Field::Kind,
        "origin" => Field::Origin,
        "role" => Field::Role,
        _ => return Err(format!("{name:?} is not a filter's field; use {FIELDS}")),
    })
}

fn parse_text_test(field: Field, comparison: &str, value: &str) -> Result<Test, String> {
    let require_one_of = |what: &str, valid: &[&str]| {
        if valid.iter().any(|name| name.eq_ignore_ascii_case(value)) {
            Ok(value)
        } else {
            Err(format!("{value:?} is not {what}; use {}", valid.join(", ")))
        }
    };
    let value = match (field, comparison) {
        (Field::Kind, "equal") => require_one_of("a kind", &Kind::ALL.map(Kind::name))?.into(),
        (Field::Origin, "equal") => require_one_of("an origin", &Origin::ALL.map(Origin::name))?.into(),
        (Field::Role, "equal") => require_one_of("a role", &["structure", "detail"])?.into(),
        (Field::Library, "equal") => without_version(value),
        _ => value.into(),
    };
    Ok(Test::Text(field, Pattern::parse(comparison, &value)?))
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
