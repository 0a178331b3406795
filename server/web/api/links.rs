//! Short links: making, listing, revoking and following them.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::store::now;
use crate::store::rows::links::Link;
use crate::timestamp::timestamp;
use crate::view::Detail;
use crate::web::app::SharedApp;
use crate::web::auth::access::Caller;
use crate::web::auth::open_link::{link_gone, unknown_link};
use crate::web::http::error::{ApiError, JsonBody, PathParams, Result};
use crate::web::http::query::Query;
use crate::web::http::site::Site;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLink {
    /// The profile's id.
    profile: String,
    /// A query string of view parameters.
    view: Option<String>,
    /// Seconds until the link stops working. Without it, it works until it is revoked.
    #[schema(minimum = 1, maximum = 4294967295_u32)]
    expires_in: Option<u32>,
    /// Whether the link's reader sees the source files of the profile and its base.
    source: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewExpiry {
    /// Seconds from now until the link stops working, or null for never.
    #[schema(minimum = 1, maximum = 4294967295_u32, required = true)]
    #[serde(deserialize_with = "Option::deserialize")]
    expires_in: Option<u32>,
}

/// The value for a link's `expires_at`, in which 0 means that the link never expires.
fn expiry_time(expires_in: Option<u32>) -> Result<i64> {
    match expires_in {
        Some(0) => Err(ApiError::invalid("expires_in: give at least 1 second, or null")),
        Some(seconds) => Ok(now() + i64::from(seconds)),
        None => Ok(0),
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Link)]
pub struct LinkInfo {
    code: String,
    url: String,
    profile: String,
    view: String,
    #[schema(format = DateTime)]
    created_at: String,
    #[schema(format = DateTime)]
    expires_at: Option<String>,
    /// Whether its reader sees source files.
    source: bool,
}

impl LinkInfo {
    fn new(link: Link, site: &Site) -> Self {
        let created_at = timestamp(link.created_at);
        let expires_at = (link.expires_at != 0).then(|| timestamp(link.expires_at));
        Self {
            url: format!("{}/s/{}", site.base_url, link.code),
            code: link.code,
            profile: link.profile,
            view: link.view,
            created_at,
            expires_at,
            source: link.shows_source != 0,
        }
    }
}

/// Make a short link to a view
#[utoipa::path(post, path = "/links", operation_id = "create_link", tag = "Links",
    request_body(content = NewLink, example = json!({"profile": "ID", "view": "preset=hide_libc&names=1"})),
    responses((status = 201, description = "The link", body = LinkInfo)))]
pub async fn create(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    site: Site,
    query: Query,
    JsonBody(new): JsonBody<NewLink>,
) -> Result<(StatusCode, Json<LinkInfo>)> {
    query.refuse_leftovers()?;
    let expires_at = expiry_time(new.expires_in)?;
    let mut view = app.checked_view(&caller, &new.profile, &new.view.unwrap_or_default()).await?;
    // The link keeps today's revision of each team preset, so that a later edit does not change what it shows.
    for (_, key) in view.pairs.iter_mut().filter(|(name, _)| name == "preset") {
        *key = app.store.pin_preset(key).await?;
    }
    let base = view.clone().take("base").unwrap_or_default();
    let link = app.store.add_link(&new.profile, &base, &view.text(), expires_at, new.source == Some(true)).await?;
    Ok((StatusCode::CREATED, Json(LinkInfo::new(link, &site))))
}

/// Get the profile and the view that a link opens
///
/// The code is all that this needs. The view is as the link's reader gets it.
#[utoipa::path(get, path = "/links/{code}", operation_id = "read_link", tag = "Links",
    responses((status = 200, description = "The link", body = LinkInfo)))]
pub async fn read(
    State(app): State<SharedApp>,
    PathParams(code): PathParams<String>,
    site: Site,
    query: Query,
) -> Result<Json<LinkInfo>> {
    query.refuse_leftovers()?;
    let link = app.open_link(&code).await?;
    let mut view = Query::parse(&link.view)?;
    app.sharing_of(&Caller::Link(link.clone())).await?.iter().for_each(|sharing| sharing.translate(&mut view.pairs));
    Ok(Json(LinkInfo::new(Link { view: view.text(), ..link }, &site)))
}

/// Change when a link expires
#[utoipa::path(patch, path = "/links/{code}", operation_id = "edit_link", tag = "Links",
    request_body(content = NewExpiry, example = json!({"expires_in": 86400})),
    responses((status = 200, description = "The link, with the same code", body = LinkInfo)))]
pub async fn edit(
    State(app): State<SharedApp>,
    PathParams(code): PathParams<String>,
    site: Site,
    query: Query,
    JsonBody(new): JsonBody<NewExpiry>,
) -> Result<Json<LinkInfo>> {
    query.refuse_leftovers()?;
    app.open_link(&code).await?;
    let link = app.store.set_link_expiry(&code, expiry_time(new.expires_in)?).await?;
    Ok(Json(LinkInfo::new(link.ok_or_else(|| link_gone("the link has ended"))?, &site)))
}

#[derive(Serialize, ToSchema)]
pub struct LinkList {
    links: Vec<LinkInfo>,
}

/// List the links that show a profile
#[utoipa::path(get, path = "/profiles/{id}/links", operation_id = "list_links", tag = "Links",
    responses((status = 200, description = "The links that still open, newest first", body = LinkList)))]
pub async fn list(
    State(app): State<SharedApp>,
    PathParams(id): PathParams<String>,
    site: Site,
    query: Query,
) -> Result<Json<LinkList>> {
    query.refuse_leftovers()?;
    app.store.record(&id, Detail::Basic).await?;
    let links = app.store.links_to(&id).await?;
    Ok(Json(LinkList { links: links.into_iter().map(|link| LinkInfo::new(link, &site)).collect() }))
}

/// Revoke a link
#[utoipa::path(delete, path = "/links/{code}", operation_id = "revoke_link", tag = "Links",
    responses((status = 204, description = "The link answers 410 from now on")))]
pub async fn revoke(
    State(app): State<SharedApp>,
    PathParams(code): PathParams<String>,
    query: Query,
) -> Result<StatusCode> {
    query.refuse_leftovers()?;
    if app.store.revoke_link(&code).await? { Ok(StatusCode::NO_CONTENT) } else { Err(unknown_link()) }
}
