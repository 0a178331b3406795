//! A report's own arguments, such as a table's `limit`. Unlike parameters, they are no part of a view or a link.

use std::collections::BTreeMap;

use crate::view::error::ViewError;

pub struct Argument {
    pub name: &'static str,
    pub about: &'static str,
    pub kind: ArgumentKind,
}

#[derive(Clone, Copy)]
pub enum ArgumentKind {
    Text,
    /// `true` or `false`, which is the default.
    Flag,
    /// Text that is a part of the route's path.
    InPath,
    Number {
        min: i64,
        max: i64,
        default: i64,
    },
    /// A number of the timeline's block, which must be given.
    OfBlock {
        min: i64,
        max: i64,
        example: i64,
    },
}

impl Argument {
    pub const fn number(name: &'static str, about: &'static str, [min, max]: [i64; 2], default: i64) -> Self {
        Self { name, about, kind: ArgumentKind::Number { min, max, default } }
    }
}

pub const ANY_COUNT: [i64; 2] = [0, i64::MAX];

/// What [`Arguments::page`] reads.
pub const fn of_table(default_limit: i64) -> [Argument; 3] {
    [
        Argument {
            name: "q",
            about: "Only rows whose name, symbol, file or binary holds this",
            kind: ArgumentKind::Text,
        },
        Argument::number("offset", "Rows to skip", ANY_COUNT, 0),
        Argument::number("limit", "Most rows; 0 gives all", ANY_COUNT, default_limit),
    ]
}

/// The arguments that name a block of the timeline. Neither of its times may be before `earliest`.
pub const fn of_block(earliest: i64) -> [Argument; 3] {
    use ArgumentKind::OfBlock;
    [
        Argument {
            name: "track",
            about: "The track's id in the timeline",
            kind: OfBlock { min: 0, max: u32::MAX as i64, example: 0 },
        },
        Argument {
            name: "start",
            about: "The block's start",
            kind: OfBlock { min: earliest, max: i64::MAX, example: 0 },
        },
        Argument {
            name: "end",
            about: "The block's end",
            kind: OfBlock { min: earliest, max: i64::MAX, example: 1_000_000 },
        },
    ]
}

/// Which rows of a table to give.
#[derive(Clone, Default)]
pub struct PageRequest {
    /// Only the rows that a search for this finds.
    pub text: String,
    pub offset: usize,
    /// 0 gives all.
    pub limit: usize,
}

/// The values of a report's arguments. Asking for one that the report does not declare is a bug, and panics.
#[derive(Clone, Default)]
pub struct Arguments {
    numbers: BTreeMap<&'static str, i64>,
    texts: BTreeMap<&'static str, String>,
}

impl Arguments {
    /// `given` returns an argument's text, if there is one.
    pub fn parse(
        declared: &[Argument],
        mut given: impl FnMut(&'static str) -> Option<String>,
    ) -> Result<Self, ViewError> {
        let mut arguments = Self::default();
        for &Argument { name, kind, .. } in declared {
            let number = match (kind, given(name)) {
                (ArgumentKind::Text | ArgumentKind::InPath, text) => {
                    arguments.texts.insert(name, text.unwrap_or_default());
                    continue;
                }
                (ArgumentKind::Number { min, max, .. } | ArgumentKind::OfBlock { min, max, .. }, Some(text)) => {
                    parse_number(name, &text, min, max)?
                }
                (ArgumentKind::Number { default, .. }, None) => default,
                (ArgumentKind::Flag, text) => match text.as_deref() {
                    None | Some("false") => 0,
                    Some("true") => 1,
                    Some(_) => return Err(ViewError::new("invalid_value", format_args!("{name}: use true or false"))),
                },
                (ArgumentKind::OfBlock { .. }, None) => {
                    let message = format_args!("{name} is missing; it names a block of the timeline");
                    return Err(ViewError::new("missing_parameter", message));
                }
            };
            arguments.numbers.insert(name, number);
        }
        Ok(arguments)
    }

    pub fn text(&self, name: &str) -> &str {
        &self.texts[name]
    }

    pub fn number(&self, name: &str) -> i64 {
        self.numbers[name]
    }

    pub fn count(&self, name: &str) -> usize {
        self.numbers[name] as usize
    }

    pub fn page(&self) -> PageRequest {
        PageRequest { text: self.text("q").into(), offset: self.count("offset"), limit: self.count("limit") }
    }
}

pub fn parse_number(name: &str, text: &str, min: i64, max: i64) -> Result<i64, ViewError> {
    text.parse().ok().filter(|number| (min..=max).contains(number)).ok_or_else(|| {
        let end = if max == i64::MAX { String::new() } else { format!(" to {max}") };
        ViewError::new("invalid_value", format_args!("{name}: {text:?} is not a whole number from {min}{end}"))
    })
}
