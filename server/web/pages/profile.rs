//! A profile's page, by its id or by a short link.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Html;
use serde::Serialize;

use super::layout::{Layout, sentence};
use crate::assets;
use crate::binary::comparable_build_id;
use crate::profile::{Amount, Profile, StringId, base_name};
use crate::store::models::load::EARLIER_READING;
use crate::view::query::params::{is_parameter, stages};
use crate::view::reports::first_view::first_view;
use crate::view::reports::name_example::name_example;
use crate::view::{Detail, LoadedProfile, Params, Request, ViewError};
use crate::web::api::presets::PresetInfo;
use crate::web::api::profiles::ProfileInfo;
use crate::web::app::{App, SharedApp};
use crate::web::auth::access::Caller;
use crate::web::auth::need::Need;
use crate::web::auth::open_link::view_of_link;
use crate::web::http::error::{PathParams, Result};
use crate::web::http::query::Query;
use crate::web::http::site::{API, Site};

const MAX_WARNINGS: usize = 100;

/// What the page's script starts from.
#[derive(Serialize)]
struct Boot {
    profile: ProfileInfo,
    presets: Vec<PresetInfo>,
    /// The query string, without what is unknown or not valid.
    view: String,
    /// The stage that reads each parameter.
    stages: BTreeMap<&'static str, &'static str>,
    notices: Vec<String>,
    /// The link's code, for a reader who has nothing else.
    bearer: Option<String>,
    /// The code of the link that the page was opened by, whoever opened it.
    link: Option<String>,
    /// Whether the profile is a range that was only looked at, and is not in the list.
    is_temporary: bool,
    site: String,
    /// Whether the server requires a sign-in.
    is_closed: bool,
    may_change: bool,
    has_kernels: bool,
    /// Whether any device work has times, so that there is an overview.
    has_devices: bool,
    is_large_job: bool,
    has_shapes: bool,
    builds: Vec<Build>,
    has_files: bool,
    has_lines: bool,
    may_read_source: bool,
    duration: i64,
    /// One of the profile's names at each level.
    name_example: [String; 6],
    /// `page`, `embedded` or, in an HTML export, `file`.
    form: &'static str,
}

#[derive(Template)]
#[template(path = "profile.html")]
struct ProfilePage {
    layout: Layout,
    boot: Boot,
    boot_json: String,
    /// For a chat program's preview of a link.
    description: String,
    /// This field and those below are for a browser without JavaScript, which gets a form and a picture.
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

/// The part of an address that fits the profile, and what the page needs to know of the profile.
struct UsableView {
    query: Query,
    params: Params,
    /// A sentence for each parameter that is left out, which says why.
    notices: Vec<String>,
    metric: String,
    has_kernels: bool,
    has_shapes: bool,
    builds: Vec<Build>,
    has_files: bool,
    name_example: [String; 6],
}

/// A binary of the profile, so that the page can say why a dropped file changes nothing.
#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Build {
    name: String,
    build_id: String,
}

fn builds(profile: &Profile) -> Vec<Build> {
    const MAX_MAPPINGS: usize = 1000;
    let builds = profile.mappings.iter().skip(1).take(MAX_MAPPINGS).map(|mapping| Build {
        name: format!("{:.200}", base_name(profile.text(mapping.path))),
        build_id: comparable_build_id(profile.text(mapping.build_id)),
    });
    BTreeSet::from_iter(builds).into_iter().collect()
}

/// A view that cannot be worked out in time is no reason to fail, since the plain graph is right too.
fn with_first_view(request: &Request, mut query: Query) -> Query {
    if query.pairs.iter().all(|(name, _)| name == "base") {
        query.pairs.extend(first_view(request).into_iter().flatten().map(|(name, value)| (name.into(), value)));
    }
    query
}

/// Tries the parameters one by one, so that a bad value is left out and the rest of the view still opens.
fn usable_view(request: &Request, mut query: Query) -> Result<UsableView> {
    let (mut request, mut notices) = (request.with_params(Params::default()), Vec::new());
    if let Err(error) = request.validate() {
        request.base = None;
        query.take("base");
        notices.push(format!("The comparison is left out. {}", sentence(&error.to_string())));
    }
    // The label `step` may exist only because of `steps`, so that parameter goes first.
    query.pairs.sort_by_key(|(name, _)| name != "steps");
    for (name, value) in std::mem::take(&mut query.pairs) {
        let mut tried = request.clone();
        match tried.params.set(&name, &value).and_then(|()| tried.validate_fully()) {
            Ok(_) => {
                request = tried;
                query.pairs.push((name, value));
            }
            Err(ViewError::Overrun(overrun)) => return Err(overrun.into()),
            Err(error) => notices.push(format!("Part of the address is left out: {error}.")),
        }
    }
    notices.dedup();
    let profile = &request.main.profile;
    Ok(UsableView {
        query,
        notices,
        metric: profile.metrics[request.validate()?.metric.main.index()].name.clone(),
        has_kernels: profile.has_activities(),
        has_shapes: profile.has_shapes(),
        builds: builds(profile),
        has_files: profile.functions.iter().any(|function| function.file != StringId::EMPTY),
        name_example: name_example(&request.main, &request.budget)?,
        params: request.params,
    })
}

/// Works out the view that the page opens on. If the base cannot be loaded, the page opens without the comparison.
async fn read_address(
    app: &App,
    caller: &Caller,
    main: Arc<LoadedProfile>,
    mut query: Query,
    chooses_view: bool,
) -> Result<UsableView> {
    query.pairs.retain(|(name, _)| name != "detail" && is_parameter(name));
    let (presets, base) = (query.clone().take_all("preset"), query.clone().take("base"));
    let params = Params { presets, base, ..Params::default() };
    let (request, base_notice) = match app.view_request(caller, main.clone(), params.clone()).await {
        Ok(request) => (request, None),
        Err(error) if error.status == StatusCode::SERVICE_UNAVAILABLE => return Err(error),
        Err(error) => {
            query.take("base");
            let notice = format!("The comparison is left out. {}", sentence(&error.message));
            (app.view_request(caller, main, Params { base: None, ..params }).await?, Some(notice))
        }
    };
    if chooses_view {
        let given = query.clone();
        let chosen = app.run_view(request.clone(), move |request| Ok(with_first_view(request, given.clone())));
        query = chosen.await.unwrap_or(query);
    }
    let mut view = app.run_view(request, move |request| usable_view(request, query.clone())).await?;
    view.notices.extend(base_notice);
    Ok(view)
}

async fn prepare(
    app: &App,
    caller: &Caller,
    site: Site,
    id: &str,
    mut query: Query,
    form: &'static str,
    link: Option<String>,
) -> Result<ProfilePage> {
    let sharing = app.sharing_of(caller).await?;
    sharing.iter().for_each(|sharing| sharing.translate(&mut query.pairs));
    let main = app.store.load_as(id, sharing).await?;
    let is_bare = query.pairs.iter().all(|(name, _)| name == "base" || !is_parameter(name));
    let chooses_view = is_bare && link.is_none() && app.store.record(id, Detail::Basic).await?.view.is_empty();
    let UsableView { mut query, params, notices, metric, has_kernels, has_shapes, builds, has_files, name_example } =
        read_address(app, caller, main.clone(), query, chooses_view).await?;
    let (layout, view) = (Layout::new(app, caller), query.text());
    let bearer = if let Caller::Link(link) = caller { Some(link.code.clone()) } else { None };
    let picture = match &bearer {
        Some(code) => format!("{}/s/{code}/graph.svg?{}", layout.root, if view.is_empty() { "names=2" } else { &view }),
        None => format!("{}{}/profiles/{id}/export?format=svg&{view}", layout.root, API),
    };
    let mut profile = app.profile_for_caller(caller, id, Detail::Normal, &site).await?.profile;
    // An outdated model that could not be imported again has an extra warning, which the stored description lacks.
    let warnings = profile.warnings.0.get_or_insert_default();
    warnings.extend(main.profile.about.warnings.last().filter(|last| last.starts_with(EARLIER_READING)).cloned());
    warnings.truncate(MAX_WARNINGS);
    let boot = Boot {
        profile,
        presets: app.preset_catalog(caller, &params.presets).await?.into_iter().map(PresetInfo::from).collect(),
        view,
        stages: stages(),
        notices,
        bearer,
        link,
        is_temporary: app.store.is_temporary(id).await?,
        site: site.base_url,
        is_closed: !matches!(caller, Caller::Anyone),
        may_change: layout.may_change,
        has_kernels,
        has_devices: main.profile.has_devices(),
        is_large_job: main.profile.is_large_job(),
        has_shapes,
        builds,
        has_files,
        has_lines: main.profile.has_lines(),
        may_read_source: caller.may_read_source(),
        duration: main.profile.duration,
        name_example,
        form,
    };
    let description = describe(&boot, &params, &main.profile, &metric);
    // The form has controls for these parameters, and carries the others in hidden fields.
    query.pairs.retain(|(name, _)| !["metric", "names", "preset", "invert", "collapse"].contains(&name.as_str()));
    let boot_json = serde_json::to_string(&boot)?;
    Ok(ProfilePage { layout, boot, boot_json, description, params, metric, hidden_fields: query.pairs, picture })
}

/// `A profile of 1.2 s cpu, compared with a base. Presets: Only my code.`
fn describe(boot: &Boot, params: &Params, profile: &Profile, metric: &str) -> String {
    let total = profile.metric(metric).map(|id| &profile.metrics[id.index()]);
    let total = total.map(|metric| Amount(metric.total).in_prose(metric.unit)).unwrap_or_default();
    let note = params.note.as_ref().map(|note| format!("{note} — ")).unwrap_or_default();
    let compared = if params.base.is_some() { ", compared with a base" } else { "" };
    let mut description = format!(
        "{note}A profile of {total} {}{compared}.",
        metric.replace("gpu", "GPU").replace("cpu", "CPU").replace('_', " ")
    );
    let presets = boot.presets.iter().filter(|listed| params.presets.contains(&listed.preset.key));
    let presets: Vec<&str> = presets.map(|listed| listed.preset.name.as_str()).collect();
    if !presets.is_empty() {
        description += &format!(" Presets: {}.", presets.join(", "));
    }
    if !params.search.is_empty() {
        description += &format!(" Search: {:.100}.", params.search);
    }
    description
}

pub async fn by_id(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    PathParams(id): PathParams<String>,
    site: Site,
    query: Query,
) -> Result<Html<String>> {
    Ok(Html(prepare(&app, &caller, site, &id, query, "page", None).await?.render()?))
}

pub async fn by_link(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    PathParams(code): PathParams<String>,
    site: Site,
    query: Query,
) -> Result<Html<String>> {
    let link = app.open_link(&code).await?;
    let (id, query) = (link.profile.clone(), view_of_link(&link, query)?);
    let caller = if caller.may(Need::Read) { caller } else { Caller::Link(link) };
    Ok(Html(prepare(&app, &caller, site, &id, query, "page", Some(code)).await?.render()?))
}

/// Any site may frame this page, so its reader is always the link, whoever is signed in.
pub async fn embedded(
    State(app): State<SharedApp>,
    PathParams(code): PathParams<String>,
    site: Site,
    query: Query,
) -> Result<Html<String>> {
    let link = app.open_link(&code).await?;
    let (id, query) = (link.profile.clone(), view_of_link(&link, query)?);
    Ok(Html(prepare(&app, &Caller::Link(link), site, &id, query, "embedded", Some(code)).await?.render()?))
}
