//! Lets `--frame`, `--focus` and a command's function be a name as well as a key.

use super::outcome::{Outcome, fail};
use super::view_flags::ViewFlags;
use crate::profile::Key;
use crate::view::reports::top::{FunctionRow, FunctionTable};

const MAX_LISTED: usize = 12;
const KEY_DIGITS: usize = 12;

/// A word such as `face` is hexadecimal too, but shorter than a key.
fn is_key(text: &str) -> bool {
    text.split('-').next().is_some_and(|function| function.len() == KEY_DIGITS) && text.parse::<Key>().is_ok()
}

/// Takes the values that are names out of a view's flags.
pub fn take_names(view: &mut ViewFlags) -> Vec<(String, String)> {
    let is_name = |(flag, value): &mut (String, String)| {
        ["frame", "focus"].contains(&flag.as_str()) && !value.is_empty() && !value.split('.').all(is_key)
    };
    view.pairs.extract_if(.., is_name).collect()
}

/// Gives the rows of the view's function table that have a text in their names.
type Search<'a> = &'a dyn Fn(&str) -> Outcome<FunctionTable>;

/// A call path is names with semicolons between them, as in folded stacks.
pub fn keys_for(flag: &str, names: &str, search: Search) -> Outcome<String> {
    let names: Vec<&str> = if flag == "focus" { names.split(';').collect() } else { vec![names] };
    Ok(names.into_iter().map(|name| key_for(name.trim(), search)).collect::<Outcome<Vec<_>>>()?.join("."))
}

fn key_for(wanted: &str, search: Search) -> Outcome<String> {
    // Tables print `parse:12 (app.py)`, of which a search finds only the name.
    let without_place = wanted.rsplit_once(" (").map_or(wanted, |(name, _)| name);
    let bare = without_place
        .rsplit_once(':')
        .filter(|(_, line)| line.parse::<u32>().is_ok())
        .map_or(without_place, |(name, _)| name);
    let (FunctionTable { rows, summary, .. }, spelling) = (search(bare)?, wanted.replacen(without_place, bare, 1));
    let has_symbol = |row: &FunctionRow| {
        row.frame.symbols.0.iter().flatten().any(|original| original.symbol == wanted || original.demangled == wanted)
    };
    let last_part = |name: &str| {
        name.split(['<', '(']).find(|part| !part.is_empty())?.rsplit(['.', ':', '/', ' ']).next().map(str::to_lowercase)
    };
    let ends_so = |name: &str| name.strip_suffix(wanted).is_some_and(|start| start.ends_with(['.', ':', '/', ' ']));
    let tests: [&dyn Fn(&FunctionRow) -> bool; 4] = [
        &|row| {
            [row.frame.name.clone(), row.frame.label(), row.frame.short_label()]
                .iter()
                .any(|name| name == wanted || *name == spelling)
                || has_symbol(row)
        },
        &|row| row.frame.name.eq_ignore_ascii_case(wanted),
        &|row| ends_so(&row.frame.name) || last_part(&row.frame.name) == Some(wanted.to_lowercase()),
        &|row| row.frame.name.to_lowercase().contains(&wanted.to_lowercase()) || bare == wanted,
    ];
    let mut attempts = tests.iter().map(|fits| rows.iter().filter(|row| fits(row)).collect::<Vec<_>>());
    let key = |row: &FunctionRow| row.frame.key.0.clone().unwrap_or_default();
    match &attempts.find(|fitting| !fitting.is_empty()).unwrap_or_default()[..] {
        [] => Err(fail(format_args!(
            "no function with weight in {} has {wanted:?} in its name; `top` lists them, and `--metric` chooses another metric",
            summary.metric.name
        ))),
        [only] => Ok(key(only)),
        several => {
            let unit = summary.metric.unit;
            let lines = several
                .iter()
                .take(MAX_LISTED)
                .map(|row| format!("\n  {}  {:>9}  {:.200}", key(row), row.total.readable(unit), row.frame.label()));
            let more = if several.len() > MAX_LISTED { "\n  …" } else { "" };
            Err(fail(format_args!(
                "{wanted:?} fits {} functions. Give one's key, or its name as it stands here:{}{more}",
                several.len(),
                lines.collect::<String>()
            )))
        }
    }
}
