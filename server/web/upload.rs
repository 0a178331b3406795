//! Takes a file in, from a script or from a form.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Multipart, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect};
use futures_util::{Stream, TryStreamExt};
use utoipa::ToSchema;

use super::error::{ApiError, Result};
use super::openapi::{Binary, ViewParameters};
use super::profiles::{ProfileInfo, check_name, check_tags};
use super::query::Query;
use super::site::{Site, profile_path};
use super::{App, Shared};
use crate::store::{NewProfile, StoreError};
use crate::view::{self, Detail};

const UNTITLED: &str = "untitled";

impl App {
    /// Run this in a task of its own: dropped half way, it would leave its blobs to the sweep.
    pub(super) async fn add(
        &self,
        new: &NewProfile,
        bytes: impl Stream<Item = Result<Bytes, StoreError>>,
    ) -> Result<String> {
        check_name(&new.name)?;
        check_tags(&new.tags)?;
        let params = Query::parse(&new.view)?.view()?;
        let (base, catalog) = self.context(&params).await?;
        let limits = self.options.limits;
        view::rules(&params, &catalog, limits)?;
        let fits = |main: &std::sync::Arc<view::Open>| {
            let request = view::Request { main: main.clone(), base, params, catalog, limits };
            request.check(&request.params).map(drop).map_err(ApiError::from)
        };
        let outcome = self.store.add(new, bytes, fits).await;
        let label = outcome.as_ref().map_or_else(|error| error.code, |_| "stored");
        self.monitor.imports.get_or_create(&[("outcome", label.into())]).inc();
        outcome
    }
}

/// The body is the file, or a form with the file in it.
async fn receive(app: Shared, mut new: NewProfile, request: Request) -> Result<String> {
    let [length, media_type] = [header::CONTENT_LENGTH, header::CONTENT_TYPE]
        .map(|name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or("").to_lowercase());
    app.store.check_size(length.parse().unwrap_or(0))?;
    let mut name_after = |file: Option<&str>| {
        if new.name.is_empty() {
            new.name = file.filter(|name| !name.is_empty()).unwrap_or(UNTITLED).into();
        }
    };
    if !media_type.starts_with("multipart/form-data") {
        name_after(None);
        let bytes = request.into_body().into_data_stream().map_err(|error| StoreError::Interrupted(error.to_string()));
        return app.add(&new, bytes).await;
    }
    let invalid = |problem: String| ApiError::new(StatusCode::BAD_REQUEST, "invalid_body", problem);
    let mut form = Multipart::from_request(request, &()).await.map_err(|rejection| invalid(rejection.body_text()))?;
    while let Some(part) = form.next_field().await.map_err(|error| invalid(error.body_text()))? {
        if part.name() == Some("file") {
            name_after(part.file_name());
            return app.add(&new, part.map_err(|error| StoreError::Interrupted(error.body_text()))).await;
        }
    }
    Err(invalid("the form has no part called `file`".into()))
}

pub async fn created(app: &App, id: &str, detail: Detail, site: &Site) -> Result<impl IntoResponse + use<>> {
    let location = format!("{}{}/profiles/{id}", app.options.prefix(), super::router::API);
    Ok((StatusCode::CREATED, [(header::LOCATION, location)], Json(app.profile(id, detail, site).await?)))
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
        ViewParameters,
    ),
    request_body(content((Binary = "application/octet-stream"), (UploadForm = "multipart/form-data"))),
    responses((status = 201, description = "The profile is stored", body = ProfileInfo)))]
pub async fn upload(
    State(app): State<Shared>,
    site: Site,
    mut query: Query,
    request: Request,
) -> Result<impl IntoResponse> {
    let (detail, name) = (query.detail()?, query.take("name").unwrap_or_default());
    let tags = query.take_all("tag").into_iter().map(|tag| {
        let pair = tag.split_once('=').ok_or_else(|| ApiError::invalid(format_args!("tag: {tag:?} is not KEY=VALUE")));
        pair.map(|(key, value)| (key.into(), value.into()))
    });
    let tags = tags.collect::<Result<_>>()?;
    query.view()?;
    let id = tokio::spawn(receive(app.clone(), NewProfile { name, tags, view: query.text() }, request)).await??;
    created(&app, &id, detail, &site).await
}

/// The home page's form, for a browser without JavaScript.
pub async fn from_form(State(app): State<Shared>, request: Request) -> Result<Redirect> {
    let id = tokio::spawn(receive(app.clone(), NewProfile::default(), request)).await??;
    Ok(Redirect::to(&format!("{}{}", app.options.prefix(), profile_path(&id, ""))))
}
