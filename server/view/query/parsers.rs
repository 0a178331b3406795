//! How the text of a parameter becomes its field.

use std::ops::Range;
use std::str::FromStr;

use crate::filter::Filter;
use crate::profile::{Key, NumberType};

/// What a value looks like, for a flag's help and the API's description.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Text,
    Repeated,
    Flag,
    Integer,
    Share,
    Choice(&'static [&'static str]),
}

pub struct Parser<Field> {
    pub shape: Shape,
    /// The error says what is wrong with the text.
    pub assign: fn(&mut Field, &str) -> Result<(), String>,
}

pub const fn choice<T: FromStr<Err = String>>(names: &'static [&'static str]) -> Parser<T> {
    Parser { shape: Shape::Choice(names), assign: |field, text| set(field, text.parse()?) }
}

pub const fn optional<T: FromStr<Err = String>>(shape: Shape) -> Parser<Option<T>> {
    Parser { shape, assign: |field, text| set(field, Some(text.parse()?)) }
}

pub const TEXT: Parser<Option<String>> =
    Parser { shape: Shape::Text, assign: |field, text| set(field, Some(text.into())) };

const MAX_NOTE_CHARACTERS: usize = 300;

pub const NOTE: Parser<Option<String>> = Parser {
    shape: Shape::Text,
    assign: |field, text| match text.chars().count() {
        ..=MAX_NOTE_CHARACTERS => set(field, Some(text.into())),
        _ => Err(format!("it may have at most {MAX_NOTE_CHARACTERS} characters")),
    },
};

pub const TRIMMED_TEXT: Parser<String> =
    Parser { shape: Shape::Text, assign: |field, text| set(field, text.trim().into()) };

pub const FLAG: Parser<bool> = Parser {
    shape: Shape::Flag,
    assign: |field, text| set(field, text.parse().map_err(|_| format!("{text:?} is not valid; use true or false"))?),
};

pub const TIME: Parser<Option<i64>> = Parser {
    shape: Shape::Integer,
    assign: |field, text| match text.parse() {
        Ok(time @ 0..) => set(field, Some(time)),
        _ => Err(format!("{text:?} is not a whole number of nanoseconds, from 0")),
    },
};

pub const SHARE: Parser<Option<f64>> = Parser {
    shape: Shape::Share,
    assign: |field, text| match text.parse() {
        Ok(share @ 0.0..=1.0) => set(field, Some(share)),
        _ => Err(format!("{text:?} is not a share from 0 to 1")),
    },
};

pub const SHARES: Parser<Option<Range<f64>>> = Parser {
    shape: Shape::Text,
    assign: |field, text| match numbers::<f64, 2>(text) {
        Some([start, end]) if 0.0 <= start && start < end && end <= 1.0 => set(field, Some(start..end)),
        _ => Err(format!("{text:?} is not START:END, two rising shares from 0 to 1")),
    },
};

pub const BLOCK: Parser<Option<[i64; 4]>> = Parser {
    shape: Shape::Text,
    assign: |field, text| {
        set(field, Some(numbers(text).ok_or_else(|| format!("{text:?} is not TRACK:START:END:DEPTH"))?))
    },
};

pub const CALL_PATH: Parser<Vec<Key>> = Parser {
    shape: Shape::Text,
    assign: |field, text| set(field, text.split('.').map(str::parse).collect::<Result<_, _>>()?),
};

pub const DISTINCT_TEXTS: Parser<Vec<String>> = Parser {
    shape: Shape::Repeated,
    assign: |field, text| if field.iter().any(|known| known == text) { Ok(()) } else { push(field, text.into()) },
};

pub const FILTERS: Parser<Vec<Filter>> =
    Parser { shape: Shape::Repeated, assign: |field, text| push(field, text.parse()?) };

pub const LABELS: Parser<Vec<(String, String)>> = Parser {
    shape: Shape::Repeated,
    assign: |field, text| {
        let (key, value) = text.split_once('=').ok_or_else(|| format!("{text:?} is not KEY=VALUE"))?;
        push(field, (key.into(), value.into()))
    },
};

/// The type is `None` for the memory's bandwidth.
pub const PEAKS: Parser<Vec<(Option<NumberType>, f64)>> = Parser {
    shape: Shape::Repeated,
    assign: |field, text| {
        let peak = text.split_once('=').and_then(|(of, rate)| {
            let number_type = if of == "memory" { None } else { Some(serde_json::from_value(of.into()).ok()?) };
            Some((number_type, rate.parse().ok().filter(|rate: &f64| (1.0..1e30).contains(rate))?))
        });
        let problem = || {
            format!(
                "{text:?} is not such as bf16=8e14 or memory=3e12; the types are fp64, fp32, tf32, fp16, bf16, fp8, fp4 and int8"
            )
        };
        push(field, peak.ok_or_else(problem)?)
    },
};

fn set<T>(field: &mut T, value: T) -> Result<(), String> {
    *field = value;
    Ok(())
}

fn push<T>(field: &mut Vec<T>, value: T) -> Result<(), String> {
    field.push(value);
    Ok(())
}

/// Exactly `N` numbers with colons between them.
fn numbers<T: FromStr, const N: usize>(text: &str) -> Option<[T; N]> {
    text.split(':').map(|number| number.parse().ok()).collect::<Option<Vec<T>>>()?.try_into().ok()
}
