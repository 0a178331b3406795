//! The home page: somewhere to drop a file, and the list of profiles.

use std::collections::BTreeMap;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::response::Html;

use super::examples::{EXAMPLES, Example};
use super::layout::Layout;
use crate::profile::Unit;
use crate::store::rows::record::Record;
use crate::store::{Outline, now, timestamp};
use crate::view::{Amount, Detail};
use crate::web::app::Shared;
use crate::web::auth::access::Caller;
use crate::web::http::assets;
use crate::web::http::error::Result;
use crate::web::http::query::Query;
use crate::web::http::site::profile_path;

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage {
    layout: Layout,
    rows: Vec<ListedProfile>,
    search: String,
    tags: Vec<String>,
    is_pinned_only: bool,
    /// The query strings of the first page if this is a later one, and of the next page.
    newest: Option<String>,
    older: Option<String>,
    examples: &'static [Example],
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
            let amount = Amount(metric.total).readable(metric.unit);
            if metric.unit == Unit::Count { format!("{amount} {}", metric.name) } else { amount }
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
    match now() - created_at {
        ..60 => "just now".into(),
        seconds @ ..3600 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds @ ..2_592_000 => format!("{} days ago", seconds / 86_400),
        _ => timestamp(created_at)[..10].into(),
    }
}

impl HomePage {
    fn is_searching(&self) -> bool {
        !self.search.is_empty() || !self.tags.is_empty() || self.is_pinned_only || self.newest.is_some()
    }

    fn modules(&self) -> Vec<String> {
        assets::modules(&["home", "common"])
    }
}

pub async fn page(
    State(app): State<Shared>,
    Extension(caller): Extension<Caller>,
    mut query: Query,
) -> Result<Html<String>> {
    let (mut asked, mut search) = (query.clone(), query.clone());
    let (records, next) = app.list(&mut query, Detail::Normal).await?;
    let newest = search.take("cursor").map(|_| search.text());
    let older = next.map(|cursor| {
        search.pairs.push(("cursor".into(), cursor));
        search.text()
    });
    let page = HomePage {
        layout: Layout::new(&app, &caller),
        rows: records.into_iter().map(ListedProfile::new).collect::<Result<_>>()?,
        search: asked.take("q").unwrap_or_default(),
        tags: asked.take_all("tag"),
        is_pinned_only: asked.flag("pinned")? == Some(true),
        newest,
        older,
        examples: EXAMPLES,
    };
    Ok(Html(page.render()?))
}
