//! One HTML file with the flame graph, the function table and a GPU trace's other tables, which needs no server. It runs the page's own scripts.
//!
//! The file holds each frame's names and presets, and not the code that works them out, so the browser needs no Rust.
//! `tests/browser/html_file.test.js` holds its figures against the server's.

mod bundle;
mod contents;
mod fixed_replies;
mod frames;
mod tree;

use std::io::{self, Write};

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use self::contents::Contents;
use super::stacks::{ExportError, ExportedView, Titles};
use crate::profile::{Amount, Key, Unit};
use crate::view::Params;
use crate::view::query::params::{RowKind, Sort, Tab, stages};
use crate::view::reports::summary::warnings;

const ENTRY: &str = "standalone/main.js";
const STYLE_SHEETS: [&str; 7] = [
    "styles/overview.css",
    "styles/base.css",
    "styles/profile.css",
    "styles/side.css",
    "styles/tabs.css",
    "styles/details.css",
    "styles/overlays.css",
];
const THINNED: &str = "This file is thinned: the lightest call paths are summed as “(narrow frames)”, so a function’s figures may be \
                       lower than in the whole profile.";

#[derive(Template)]
#[template(path = "standalone.html")]
struct StandalonePage<'a> {
    titles: &'a Titles,
    boot_json: String,
    /// The contents as gzipped JSON, in Base64.
    contents: String,
    import_map: String,
}

/// Returns a warning if the file is thinned, and one if it lacks the view's tab.
pub fn write(
    exported: &ExportedView,
    titles: &Titles,
    omit_hidden: bool,
    out: &mut dyn Write,
) -> Result<Vec<String>, ExportError> {
    let (samples, contents) = (&exported.frames.samples, Contents::new(exported, omit_hidden)?);
    let lacking = samples.params.tab.filter(|&tab| !has_tab(&contents, tab));
    let lacking = lacking
        .map(|tab| format!("This file has no tab “{}”, so it opens on the flame graph.", Tab::NAMES[tab as usize]));
    let shortfalls = Vec::from_iter(contents.is_thinned.then(|| THINNED.to_owned()).into_iter().chain(lacking));
    let mut notices = Vec::from_iter(shortfalls.iter().cloned().chain(describe_fixed(samples.params, omit_hidden)));
    // A warning may name what is hidden.
    if !omit_hidden {
        notices.extend(samples.main.profile().about.warnings.iter().take(100).cloned().chain(warnings(samples)?));
    }
    let metrics: Vec<_> =
        contents.metrics.iter().map(|metric| json!({"name": metric.name, "unit": metric.unit})).collect();
    let boot = json!({
        "form": "file",
        "profile": {"id": "file", "name": titles.main, "metrics": metrics, "default_metric": samples.main.metric().name, "warnings": []},
        "presets": contents.rules,
        "view": opening_view(samples.params, &contents, omit_hidden),
        "stages": stages(),
        "notices": notices,
    });
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(&serde_json::to_vec(&contents).map_err(io::Error::from)?)?;
    let page = StandalonePage {
        titles,
        boot_json: boot.to_string(),
        contents: BASE64_STANDARD.encode(packed.finish()?),
        import_map: bundle::import_map(ENTRY),
    };
    page.write_into(out)?;
    Ok(shortfalls)
}

fn has_tab(contents: &Contents, tab: Tab) -> bool {
    let has_reply = fixed_replies::route_of(tab).is_some_and(|route| contents.fixed_replies.contains_key(route));
    has_reply || matches!(tab, Tab::Flamegraph | Tab::Functions)
}

/// Sentences on the parts of the view that the file's reader cannot change.
fn describe_fixed(params: &Params, omit_hidden: bool) -> impl Iterator<Item = String> {
    let time = |time: i64| Amount(time as f64).readable(Unit::Nanoseconds);
    let range =
        [params.from.map(|from| format!("from {}", time(from))), params.to.map(|to| format!("up to {}", time(to)))];
    let labels = params.labels.iter().map(|(key, value)| format!("with {key}={value}"));
    let choice: Vec<String> = labels.chain(range.into_iter().flatten()).collect();
    let hides_any = !params.presets.is_empty() || !params.filters.is_empty();
    let sentences = [
        (!choice.is_empty()).then(|| format!("This file has only the samples {}.", choice.join(", "))),
        (omit_hidden && hides_any).then(|| "Hidden frames and stacks were left out of this file.".into()),
    ];
    sentences.into_iter().flatten()
}

/// The query string of the parameters that the file's page follows.
fn opening_view(params: &Params, contents: &Contents, omit_hidden: bool) -> String {
    let flag = |is_on: bool| if is_on { "true" } else { "" }.to_owned();
    let pairs = [
        ("names", params.names.name().into()),
        ("invert", flag(params.invert)),
        ("collapse", flag(params.collapse)),
        ("unfold", flag(params.unfold)),
        // The search may name what is left out.
        ("search", if omit_hidden { String::new() } else { params.search.clone() }),
        ("focus", contents.focus.iter().map(Key::to_string).collect::<Vec<_>>().join(".")),
        ("window", params.window.as_ref().map(|window| format!("{}:{}", window.start, window.end)).unwrap_or_default()),
        ("frame", contents.frame.map(|key| key.to_string()).unwrap_or_default()),
        ("tab", params.tab.filter(|&tab| has_tab(contents, tab)).map_or("", |tab| Tab::NAMES[tab as usize]).into()),
        ("note", params.note.clone().unwrap_or_default()),
        ("sort", params.sort.map_or("", |sort| Sort::NAMES[sort as usize]).into()),
        ("reverse", flag(params.reverse)),
        (
            "by",
            if matches!(params.by, RowKind::File | RowKind::Binary) { RowKind::NAMES[params.by as usize] } else { "" }
                .into(),
        ),
        ("normalize", flag(params.normalize)),
        ("base", if params.base.is_some() || !params.base_labels.is_empty() { "base" } else { "" }.into()),
    ];
    let presets = contents.rules.iter().filter(|rule| rule.is_on).map(|rule| ("preset", rule.key.clone()));
    let given = pairs.into_iter().chain(presets).filter(|(_, value)| !value.is_empty());
    form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
}
