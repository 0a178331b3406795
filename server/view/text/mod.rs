//! A reply as text: tables, which are also its CSV, lists and sentences. `layout` writes them out.

mod csv;
mod layout;
pub mod markdown;
pub mod printable;
mod table;

pub use layout::Layout;
pub use table::{Columns, Medium, Table, Tone};

use super::Params;
use crate::profile::{Amount, Unit};

pub enum Part<'a> {
    Table(Table<'a>),
    Sentence(String),
    List { heading: String, items: Vec<Item> },
}

pub struct Item {
    pub text: String,
    /// The query string of a view that shows it.
    pub view: Option<String>,
}

impl Part<'_> {
    pub fn list(heading: &str, items: impl IntoIterator<Item = String>) -> Option<Self> {
        let items: Vec<Item> = items.into_iter().map(|text| Item { text, view: None }).collect();
        (!items.is_empty()).then(|| Self::List { heading: heading.into(), items })
    }
}

pub struct TextOptions<'a> {
    pub params: &'a Params,
    /// The most rows of a table; 0 gives all.
    pub limit: usize,
    /// Writes the call of another command on the same profile and view, with further parameters. Its function is `frame`.
    pub call: Option<WriteCall<'a>>,
}

pub type WriteCall<'a> = &'a dyn Fn(&str, &[(&str, &str)]) -> String;

/// How many rows a `limit` allows.
pub fn at_most(limit: usize) -> usize {
    if limit == 0 { usize::MAX } else { limit }
}

/// A name with its file or binary, such as `malloc (libc.so.6)`, unless the name holds that already.
pub fn label_with_place(name: &str, place: Option<&str>) -> String {
    place.filter(|place| !name.contains(place)).map_or_else(|| name.into(), |place| format!("{name} ({place})"))
}

pub fn time(nanoseconds: f64) -> String {
    Amount(nanoseconds).readable(Unit::Nanoseconds)
}

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.1}%", if whole == 0.0 { 0.0 } else { part * 100.0 / whole })
}

/// With a decimal prefix, as data sheets give a rate: `12.7 TFLOP/s`.
pub fn rate(per_second: f64, unit: &str) -> String {
    let prefixes = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (size, prefix) = prefixes.into_iter().find(|&(size, _)| per_second >= size).unwrap_or((1.0, ""));
    format!("{:.1} {prefix}{unit}", per_second / size)
}

/// `None` for growth from zero.
pub fn percent_change(before: f64, after: f64) -> Option<f64> {
    if before == after { Some(0.0) } else { (before != 0.0).then(|| (after - before) * 100.0 / before.abs()) }
}

pub fn describe_change(before: f64, after: f64) -> String {
    percent_change(before, after).map_or("new".into(), |percent| format!("{percent:+.1}%"))
}

/// Such as `30 of 412 rows`.
pub fn row_count(listed: usize, count: usize) -> String {
    if listed < count {
        format!("{listed} of {count} rows")
    } else if count == 1 {
        "1 row".into()
    } else {
        format!("{count} rows")
    }
}
