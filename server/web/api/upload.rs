//! Takes a file in, from a script or from a form.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::extract::{FromRequest, Multipart, Request, State};
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Redirect};
use axum::{Extension, Json};
use futures_util::{Stream, TryStreamExt};
use utoipa::ToSchema;

use super::history::scope::parse_time;
use super::openapi::{Binary, ViewParameters};
use super::profiles::{ProfileInfo, check_name, check_tags};
use crate::store::{NewProfile, StoreError};
use crate::view::Detail;
use crate::view::engine::request::chosen_presets;
use crate::web::app::{App, SharedApp};
use crate::web::auth::access::Caller;
use crate::web::auth::need::Need;
use crate::web::http::body::{content_type, stated_length, stream_of};
use crate::web::http::error::{ApiError, Result};
use crate::web::http::query::Query;
use crate::web::http::site::{API, Site, profile_path};

const UNTITLED: &str = "untitled";

impl App {
    /// Checks, imports and stores a profile, and returns its id. Run this in a task of its own. Otherwise a client that
    /// disconnects would cancel it half way, and its blobs would stay until the sweep.
    pub(in crate::web) async fn add_profile(
        &self,
        caller: &Caller,
        new: &NewProfile,
        bytes: impl Stream<Item = Result<Bytes, StoreError>>,
    ) -> Result<String> {
        check_name(&new.name)?;
        check_tags(&new.tags)?;
        let mut params = Query::parse(&new.view)?.view(self.options.limits)?;
        // An error about the base would tell an upload-only token what that profile holds, so the base is not checked.
        // If the base does not fit, the profile's page says so.
        if !caller.may(Need::Read) {
            params.base = None;
        }
        // Unknown presets and an unknown base are refused before the file is read.
        let catalog: Vec<_> =
            self.preset_catalog(caller, &params.presets).await?.into_iter().map(|listed| listed.preset).collect();
        chosen_presets(&params, &catalog, self.options.limits)?;
        if let Some(base) = &params.base {
            self.store.record(base, Detail::Basic).await?;
        }
        let outcome = self.store.add(new, bytes, |main| self.check_view(caller, main, params)).await;
        let label = outcome.as_ref().map_or_else(|error| error.code, |_| "stored");
        self.monitor.imports.get_or_create(&[("outcome", label.into())]).inc();
        outcome
    }
}

/// The body is the file, or a form with the file in it.
async fn receive(app: SharedApp, caller: Caller, mut new: NewProfile, request: Request) -> Result<String> {
    new.stated_size = stated_length(&request);
    app.store.check_size(new.stated_size, true)?;
    let mut name_by_default = |file: Option<&str>| {
        if new.name.is_empty() {
            new.name = file.filter(|name| !name.is_empty()).unwrap_or(UNTITLED).into();
        }
    };
    if !content_type(&request).to_lowercase().starts_with("multipart/form-data") {
        name_by_default(None);
        return app.add_profile(&caller, &new, stream_of(request)).await;
    }
    let invalid = |problem: String| ApiError::new(StatusCode::BAD_REQUEST, "invalid_body", problem);
    let mut form = Multipart::from_request(request, &()).await.map_err(|rejection| invalid(rejection.body_text()))?;
    while let Some(part) = form.next_field().await.map_err(|error| invalid(error.body_text()))? {
        if part.name() == Some("file") {
            name_by_default(part.file_name());
            return app
                .add_profile(&caller, &new, part.map_err(|error| StoreError::Interrupted(error.body_text())))
                .await;
        }
    }
    Err(invalid("the form has no part called `file`".into()))
}

/// The start of the reply that a profile has been stored.
pub fn created(app: &App, id: &str) -> (StatusCode, [(HeaderName, String); 1]) {
    (StatusCode::CREATED, [(header::LOCATION, format!("{}{API}/profiles/{id}", app.options.prefix()))])
}

struct ParsedTags {
    tags: BTreeMap<String, String>,
    /// One for each value that a later value of the same key replaces.
    warnings: Vec<String>,
}

fn parse_tags(pairs: Vec<String>) -> Result<ParsedTags> {
    let (mut tags, mut warnings) = (BTreeMap::new(), Vec::new());
    for pair in pairs {
        let (key, value) =
            pair.split_once('=').ok_or_else(|| ApiError::invalid(format_args!("tag: {pair:?} is not KEY=VALUE")))?;
        if let Some(earlier) = tags.insert(key.to_owned(), value.to_owned())
            && earlier != value
        {
            warnings.push(format!("A tag has one value, so {key}={value} replaces {key}={earlier}."));
        }
    }
    Ok(ParsedTags { tags, warnings })
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only describes the form")]
struct UploadForm {
    file: Binary,
}

/// Upload a profile
///
/// The body is the file, whatever its content type, or a form with a `file` part. View parameters
/// become the view that the profile opens on.
#[utoipa::path(post, path = "/profiles", tag = "Profiles",
    params(
        ("name" = Option<String>, Query, description = "The profile's name", max_length = 256),
        ("tag" = Option<Vec<String>>, Query, description = "KEY=VALUE"),
        ("time" = Option<String>, Query, description = "Its place in a history, such as 2026-01-31T12:00:00Z; now by default"),
        ("Upload-Id" = Option<String>, Header, description = "A random id, by which `/uploads/{upload_id}` tells how far the import is", min_length = 16, max_length = 64),
        ViewParameters,
    ),
    request_body(content((Binary = "application/octet-stream"), (UploadForm = "multipart/form-data"))),
    responses((status = 201, description = "The profile is stored", body = ProfileInfo)))]
pub async fn upload(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    site: Site,
    mut query: Query,
    request: Request,
) -> Result<impl IntoResponse> {
    let (detail, name) = (query.detail()?, query.take("name").unwrap_or_default());
    let ParsedTags { tags, warnings } = parse_tags(query.take_all("tag"))?;
    let time = query.take("time").map(|text| parse_time("time", &text)).transpose()?.map(|time| time.as_second());
    // The remaining parameters are the opening view.
    query.view(app.options.limits)?;
    let progress = app.watched_uploads.watch(request.headers())?;
    let new = NewProfile { name, tags, view: query.text(), time, progress, ..NewProfile::default() };
    let id = tokio::spawn(receive(app.clone(), caller, new, request)).await??;
    let mut profile = app.profile_info(&id, detail, &site).await?;
    if let Some(import_warnings) = &mut profile.warnings.0 {
        import_warnings.extend(warnings);
    }
    let (status, headers) = created(&app, &id);
    Ok((status, headers, Json(profile)))
}

/// The home page's form, for a browser without JavaScript.
pub async fn from_form(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<Redirect> {
    let id = tokio::spawn(receive(app.clone(), caller, NewProfile::default(), request)).await??;
    Ok(Redirect::to(&format!("{}{}", app.options.prefix(), profile_path(&id, ""))))
}
