//! A profile's page, by its id or by a short link.

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Html;
use serde::Serialize;

use super::access::{Caller, Need};
use super::error::{Result, Segments};
use super::page::{Chrome, sentence};
use super::presets::PresetInfo;
use super::profiles::ProfileInfo;
use super::query::Query;
use super::site::Site;
use super::{App, Shared, assets, router};
use crate::view::params::is_parameter;
use crate::view::{Detail, Params, Request};

/// What the page's script starts from.
#[derive(Serialize)]
struct Boot {
    profile: ProfileInfo,
    presets: Vec<PresetInfo>,
    /// The query string, without what is unknown or not valid.
    view: String,
    notices: Vec<String>,
    /// The link's code, for a reader who has nothing else.
    bearer: Option<String>,
    site: String,
    is_closed: bool,
    may_change: bool,
    has_kernels: bool,
    has_files: bool,
    duration: i64,
}

#[derive(Template)]
#[template(path = "profile.html")]
struct ProfilePage {
    chrome: Chrome,
    boot: Boot,
    boot_json: String,
    /// The rest is for the form and the picture that stand in for the script.
    params: Params,
    metric: String,
    hidden_fields: Vec<(String, String)>,
    picture: String,
}

impl ProfilePage {
    fn modules(&self) -> Vec<String> {
        assets::modules(&["profile", "common"])
    }
}

/// Applies the parameters that fit, and takes the others out of `query`. Says why for each bad value.
async fn sift(app: &App, caller: &Caller, id: &str, query: &mut Query) -> Result<(Request, Vec<String>)> {
    query.pairs.retain(|(name, _)| name != "detail" && is_parameter(name));
    let presets = query.clone().take_all("preset");
    let mut request = app.request(id, Params { presets, ..Params::default() }).await?;
    request.params = Params::default();
    let mut notices = Vec::new();
    if let Some(base) = query.take("base") {
        let load = async {
            caller.may_view(&base)?;
            request.base = Some(app.store.load(&base).await?);
            request.check(&request.params)?;
            Ok::<_, super::error::ApiError>(())
        };
        match load.await {
            Ok(()) => query.pairs.push(("base".into(), base)),
            Err(error) if error.status == StatusCode::SERVICE_UNAVAILABLE => return Err(error),
            Err(error) => {
                request.base = None;
                notices.push(format!("The comparison is left out. {}", sentence(&error.message)));
            }
        }
    }
    query.pairs.retain(|(name, value)| {
        let mut params = request.params.clone();
        let outcome = params.set(name, value).and_then(|()| request.check(&params));
        match &outcome {
            Ok(_) => request.params = params,
            Err(error) => notices.push(format!("Part of the address is left out: {}.", error.message)),
        }
        outcome.is_ok()
    });
    Ok((request, notices))
}

async fn render(app: &App, caller: &Caller, site: Site, id: &str, mut query: Query) -> Result<Html<String>> {
    let (request, notices) = sift(app, caller, id, &mut query).await?;
    let (chrome, view, profile) = (Chrome::new(app, caller), query.text(), &request.main.profile);
    let bearer = if let Caller::Link(link) = caller { Some(link.code.clone()) } else { None };
    let picture = match &bearer {
        Some(code) => format!("{}/s/{code}/graph.svg?{view}", chrome.root),
        None => format!("{}{}/profiles/{id}/export?to=svg&{view}", chrome.root, router::API),
    };
    let metric = profile.metrics[request.check(&request.params)?.1[0].index()].name.clone();
    let boot = Boot {
        profile: app.profile(id, Detail::Normal, &site).await?,
        presets: request.catalog.into_iter().map(PresetInfo::from).collect(),
        view,
        notices,
        bearer,
        site: site.0,
        is_closed: !matches!(caller, Caller::Anyone),
        may_change: chrome.may_change,
        has_kernels: profile.has_activities(),
        has_files: profile.functions.iter().any(|function| !profile.text(function.file).is_empty()),
        duration: profile.duration,
    };
    query.pairs.retain(|(name, _)| !["metric", "names", "preset", "invert", "collapse"].contains(&name.as_str()));
    let boot_json = serde_json::to_string(&boot)?;
    Ok(Html(
        ProfilePage { chrome, boot, boot_json, params: request.params, metric, hidden_fields: query.pairs, picture }
            .render()?,
    ))
}

pub async fn by_id(
    State(app): State<Shared>,
    Extension(caller): Extension<Caller>,
    Segments(id): Segments<String>,
    site: Site,
    query: Query,
) -> Result<Html<String>> {
    render(&app, &caller, site, &id, query).await
}

pub async fn by_link(
    State(app): State<Shared>,
    Extension(caller): Extension<Caller>,
    Segments(code): Segments<String>,
    site: Site,
    query: Query,
) -> Result<Html<String>> {
    let link = app.open_link(&code).await?;
    // A mail program may add a parameter of its own, which must not replace the view.
    let is_view = query.pairs.iter().any(|(name, _)| is_parameter(name));
    let (query, id) = (if is_view { query } else { Query::parse(&link.view)? }, link.profile.clone());
    let caller = if caller.may(Need::Read) { caller } else { Caller::Link(link) };
    render(&app, &caller, site, &id, query).await
}
