//! The home page: somewhere to drop a file, and the list of profiles.

use std::collections::BTreeMap;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::response::Html;

use super::examples::{EXAMPLES, Example};
use super::layout::Layout;
use crate::assets;
use crate::import::formats::rollup::block::Resolution;
use crate::import::formats::rollup::sums::round_down;
use crate::import::push::SERVICE;
use crate::profile::Unit;
use crate::store::history::services::Service;
use crate::store::rows::record::Record;
use crate::store::{Outline, now};
use crate::timestamp::timestamp;
use crate::view::{Amount, Detail};
use crate::web::api::profiles::ListPage;
use crate::web::app::SharedApp;
use crate::web::auth::access::Caller;
use crate::web::http::error::Result;
use crate::web::http::query::Query;
use crate::web::http::site::profile_path;

const MAX_SERVICES: usize = 50;
/// Further services are folded away, so that the profiles stay in sight.
const SHOWN_SERVICES: usize = 3;
/// A day, in spans of ten minutes.
const SPARKLINE_SPANS: i64 = 144;

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage {
    layout: Layout,
    rows: Vec<ListedProfile>,
    search: String,
    tags: Vec<String>,
    is_pinned_only: bool,
    /// The query string of the first page, unless this is the first page.
    newest: Option<String>,
    /// The query string of the next page, if there is one.
    older: Option<String>,
    examples: &'static [Example],
    services: Vec<ListedService>,
}

struct ListedService {
    name: String,
    /// The query string of its history, from its first push within its latest day.
    history: String,
    /// The path of an SVG chart, which is as wide as `SPARKLINE_SPANS` and 100 high.
    sparkline: String,
    total: String,
    age: String,
}

impl ListedService {
    fn new(Service { name, until, recent }: Service) -> Self {
        let step = Resolution::MINUTES.coarse;
        let since = round_down(until - 1, step) - (SPARKLINE_SPANS - 1) * step;
        let totals = recent.iter().flat_map(|metric| metric.totals.range(since..));
        let first_start = totals.clone().next().map_or(since, |(&start, _)| start);
        let highest = totals.clone().map(|(_, &total)| total).fold(f64::MIN_POSITIVE, f64::max);
        let bars = totals.clone().map(|(start, total)| {
            format!("M{} 100v-{:.0}h1V100z", (start - since) / step, (100.0 * total / highest).max(3.0))
        });
        let total = recent.as_ref().filter(|metric| !metric.is_gauge).map(|metric| {
            let amount = Amount(totals.map(|(_, total)| total).sum()).in_prose(Unit::parse(&metric.unit).0);
            format!("{amount} {}", metric.name)
        });
        let pairs = vec![("tag".into(), format!("{SERVICE}={name}")), ("since".into(), timestamp(first_start))];
        let history = form_urlencoded::Serializer::new(String::new()).extend_pairs::<_, String, String>(pairs).finish();
        Self { name, history, sparkline: bars.collect(), total: total.unwrap_or_default(), age: age(until) }
    }
}

struct ListedProfile {
    record: Record,
    path: String,
    tags: BTreeMap<String, String>,
    total: String,
    created_at: String,
    age: String,
}

impl ListedProfile {
    fn new(record: Record) -> Result<Self> {
        let outline: Outline = serde_json::from_str(&record.outline)?;
        let total = outline.metrics.iter().find(|metric| metric.name == outline.default_metric).map(|metric| {
            let amount = Amount(metric.total).in_prose(metric.unit);
            let singular =
                metric.name.strip_suffix('s').filter(|stem| metric.total == 1.0 && stem.ends_with(['e', 't', 'n']));
            if metric.unit == Unit::Count { format!("{amount} {}", singular.unwrap_or(&metric.name)) } else { amount }
        });
        Ok(Self {
            path: profile_path(&record.id, &record.view),
            tags: serde_json::from_str(&record.tags)?,
            total: total.unwrap_or_default(),
            created_at: timestamp(record.created_at),
            age: age(record.created_at),
            record,
        })
    }
}

fn age(created_at: i64) -> String {
    const MINUTE: i64 = 60;
    const HOUR: i64 = 60 * MINUTE;
    const DAY: i64 = 24 * HOUR;
    match now() - created_at {
        seconds if seconds < MINUTE => "just now".into(),
        seconds if seconds < HOUR => format!("{} min ago", seconds / MINUTE),
        seconds if seconds < 2 * DAY => format!("{} h ago", seconds / HOUR),
        seconds if seconds < 30 * DAY => format!("{} days ago", seconds / DAY),
        _ => timestamp(created_at)[.."YYYY-MM-DD".len()].into(),
    }
}

impl HomePage {
    /// Those that are shown at once, and those that are folded away.
    fn service_groups(&self) -> [&[ListedService]; 2] {
        let is_few = self.services.len() <= SHOWN_SERVICES + 1;
        self.services.split_at(if is_few { self.services.len() } else { SHOWN_SERVICES }).into()
    }

    fn is_searching(&self) -> bool {
        !self.search.is_empty() || !self.tags.is_empty() || self.is_pinned_only || self.newest.is_some()
    }

    fn modules(&self) -> Vec<String> {
        assets::modules(&["home", "common"])
    }
}

pub async fn page(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    mut query: Query,
) -> Result<Html<String>> {
    // Reading a parameter removes it from its query, so the search form and the paging links each get a copy.
    let mut form = query.clone();
    let mut paging = query.clone();
    let ListPage { records, next_cursor } = app.list_profiles(&mut query, Detail::Normal).await?;
    let is_later_page = paging.take("cursor").is_some();
    let newest = is_later_page.then(|| paging.text());
    let older = next_cursor.map(|cursor| {
        paging.pairs.push(("cursor".into(), cursor));
        paging.text()
    });
    let page = HomePage {
        layout: Layout::new(&app, &caller),
        rows: records.into_iter().map(ListedProfile::new).collect::<Result<_>>()?,
        search: form.take("q").unwrap_or_default(),
        tags: form.take_all("tag"),
        is_pinned_only: form.flag("pinned")? == Some(true),
        newest,
        older,
        examples: EXAMPLES,
        services: app.store.services(MAX_SERVICES).await?.into_iter().map(ListedService::new).collect(),
    };
    Ok(Html(page.render()?))
}
