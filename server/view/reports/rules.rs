//! The view's filters as rules that people can read and that hold in other profiles: names in place of keys, and
//! neither a library's version nor the folder that a program was installed in.

use serde::Serialize;
use utoipa::ToSchema;

use super::Report;
use crate::filter::{Entry, Field, Filter, Pattern, Scope, Test};
use crate::profile::code::places::{Place, last_parts, without_version};
use crate::profile::{Function, Key, Profile};
use crate::symbol::Level;
use crate::view::engine::display::{DisplayFrames, Subject};
use crate::view::engine::samples::Samples;
use crate::view::query::params::RowKind;
use crate::view::{Params, Request, ViewError};

pub static REPORT: Report<Rules> = Report::new(
    "rules",
    "Get the view's filters as rules for a preset\n\n\
     Keys become names, and libraries and files lose their versions and folders, so that the rules hold in other profiles.",
    "The rules",
    |request, _| rules(request),
);

/// A file is told from others by at most this many of the last parts of its path.
const MAX_PATH_PARTS: usize = 6;

#[derive(Serialize, ToSchema)]
pub struct Rules {
    /// In the shape that a preset takes. A key that names nothing in the profile stays as it is.
    pub filters: Vec<Entry>,
}

/// The FIELD, MATCH and VALUE of a filter.
struct Condition {
    field: String,
    comparison: &'static str,
    value: String,
}

impl Condition {
    fn equal(field: impl Into<String>, value: impl Into<String>) -> Self {
        Self { field: field.into(), comparison: "equal", value: value.into() }
    }

    fn filter(&self, scope: Scope, negated: bool) -> Result<Filter, ViewError> {
        let Self { field, comparison, value } = self;
        let text = format!("{}:{field}:{}{comparison}:{value}", scope.name(), if negated { "not_" } else { "" });
        text.parse().map_err(|problem| ViewError::new("invalid_filter", problem))
    }
}

pub fn rules(request: &Request) -> Result<Rules, ViewError> {
    request.validate_fully()?;
    let unfiltered = request.with_params(Params { metric: request.params.metric.clone(), ..Params::default() });
    let samples = Samples::new(&unfiltered)?;
    let mut entries = Vec::new();
    for filter in &request.params.filters {
        let conditions = match &filter.test {
            Test::Keys(level, keys) => {
                keys.iter().map(|&key| for_key(&samples, *level, key)).collect::<Result<_, _>>()?
            }
            Test::Text(Field::Place(place), Pattern::Equal(_)) => {
                Some(vec![for_place(&samples, *place, filter.value())?])
            }
            Test::Text(..) => None,
        };
        match conditions {
            Some(conditions) => entries.extend(combine(&samples, filter, conditions)?),
            None => entries.push(Entry::One(filter.clone())),
        }
    }
    Ok(Rules { filters: entries })
}

/// Rewrites `filter` in terms of `conditions`. The filter must match exactly the frames that meet at least one
/// condition.
fn combine(samples: &Samples, filter: &Filter, conditions: Vec<Condition>) -> Result<Vec<Entry>, ViewError> {
    let filters = conditions.iter().map(|condition| condition.filter(filter.scope, filter.negated));
    let filters = filters.collect::<Result<Vec<Filter>, _>>()?;
    if filter.negated || filters.len() == 1 {
        return Ok(filters.into_iter().map(Entry::One).collect());
    }
    if filter.scope == Scope::Frame {
        return Ok(vec![Entry::Any(filters)]);
    }
    // Stack filters have no list of alternatives, so the names go into one expression.
    let names: Vec<String> = conditions.iter().map(|condition| regex::escape(&condition.value)).collect();
    let any_name = Condition {
        field: conditions[0].field.clone(),
        comparison: "matches",
        value: format!("^({})$", names.join("|")),
    };
    let readable = any_name.filter(Scope::Stack, false)?;
    // An expression cannot tell functions of one name apart by their files.
    Ok(vec![Entry::One(if match_alike(samples, &readable, filter)? { readable } else { filter.clone() })])
}

fn match_alike(samples: &Samples, first: &Filter, second: &Filter) -> Result<bool, ViewError> {
    for matcher in samples.sides().map(|side| side.viewed.matcher()) {
        if matcher.frames_of_each(&[first])? != matcher.frames_of_each(&[second])? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The first candidate that matches the same frames as `exact` in the view's profiles. If none does, the last
/// candidate.
fn shortest(samples: &Samples, exact: &Condition, mut candidates: Vec<Condition>) -> Result<Condition, ViewError> {
    let exact = exact.filter(Scope::Frame, false)?;
    while candidates.len() > 1 && !match_alike(samples, &candidates[0].filter(Scope::Frame, false)?, &exact)? {
        candidates.remove(0);
    }
    Ok(candidates.remove(0))
}

/// `main.py`, `app/main.py` and so on, up to the whole path.
fn path_endings(path: &str) -> Vec<&str> {
    let mut endings: Vec<&str> = (1..=MAX_PATH_PARTS).map(|count| last_parts(path, count)).collect();
    endings.dedup();
    endings
}

fn for_place(samples: &Samples, place: Place, name: &str) -> Result<Condition, ViewError> {
    if place == Place::Binary {
        return Ok(Condition::equal("library", without_version(name)));
    }
    let in_any_folder = |ending: &str| Condition {
        field: "file".into(),
        comparison: "matches",
        value: format!(r"(^|[/\\]){}$", regex::escape(ending)),
    };
    shortest(samples, &Condition::equal("file", name), path_endings(name).into_iter().map(in_any_folder).collect())
}

fn for_key(samples: &Samples, level: Level, key: Key) -> Result<Option<Condition>, ViewError> {
    let request =
        samples.request.with_params(Params { names: level, shapes: key.has_shapes(), ..samples.params.clone() });
    let rows = if key.position == 0 || key.has_shapes() { RowKind::Function } else { RowKind::Line };
    let frames = DisplayFrames::around(&request, rows, key)?;
    let Some(id) = frames.find(key) else { return Ok(None) };
    let Some((profile, function)) = frames.function(id) else { return Ok(None) };
    let name = frames.name(id)?;
    if let Subject::Place(place) = frames.subject(id) {
        return for_place(samples, place, &name).map(Some);
    }
    let name = if function.is_named() { name.clone() } else { without_version(&name) };
    let spellings = std::iter::once(name.to_string())
        .chain(qualifiers(profile, function).into_iter().map(|place| format!("{name} ({place})")));
    let candidates = spellings.map(|spelling| Condition::equal(format!("name{}", level.name()), spelling));
    shortest(samples, &Condition::equal(format!("key{}", level.name()), key.to_string()), candidates.collect())
        .map(Some)
}

/// What may tell a function from others of its name.
fn qualifiers(profile: &Profile, function: &Function) -> Vec<String> {
    let library = without_version(profile.text(function.binary));
    let places = [&*library].into_iter().chain(path_endings(profile.text(function.file)));
    places.filter(|place| !place.is_empty()).map(String::from).collect()
}
