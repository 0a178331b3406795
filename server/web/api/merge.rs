//! Makes one profile of several.

use std::collections::{BTreeMap, BTreeSet};

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Deserialize;
use utoipa::ToSchema;

use super::openapi::DetailParameter;
use super::profiles::ProfileInfo;
use super::upload::created;
use crate::profile::build::merge::MAX_PARTS;
use crate::store::NewProfile;
use crate::view::Detail;
use crate::web::app::Shared;
use crate::web::auth::access::Caller;
use crate::web::http::error::{ApiError, JsonBody, Result};
use crate::web::http::query::Query;
use crate::web::http::site::Site;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// The ids of the parts.
    #[schema(min_items = 2)]
    profiles: Vec<String>,
    name: Option<String>,
    tags: Option<BTreeMap<String, String>>,
}

/// Merge profiles into a new one
///
/// The label `source` tells the parts apart. The merge keeps its own copy of them.
#[utoipa::path(post, path = "/merges", tag = "Profiles", params(DetailParameter),
    request_body(content = Merge, example = json!({"profiles": ["ID", "OTHER_ID"]})),
    responses((status = 201, description = "The merged profile", body = ProfileInfo)))]
pub async fn merge(
    State(app): State<Shared>,
    Extension(caller): Extension<Caller>,
    site: Site,
    mut query: Query,
    JsonBody(merge): JsonBody<Merge>,
) -> Result<impl IntoResponse> {
    let detail = query.detail()?;
    query.finish()?;
    if !(2..=MAX_PARTS).contains(&merge.profiles.len()) {
        return Err(ApiError::invalid(format_args!("a merge takes from 2 to {MAX_PARTS} profiles")));
    }
    let (mut parts, mut common) = (Vec::new(), None::<BTreeSet<_>>);
    for id in merge.profiles {
        let part = app.profile(&id, Detail::Normal, &site).await?;
        let metrics: BTreeSet<_> =
            part.metrics.0.into_iter().flatten().map(|metric| (metric.name, metric.unit.name())).collect();
        let shared = common.get_or_insert_with(|| metrics.clone());
        shared.retain(|metric| metrics.contains(metric));
        if shared.is_empty() {
            let names = metrics.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
            let message =
                format!("{:?} has no metric in common with the profiles before it: it has {names}", part.name);
            return Err(ApiError::new(StatusCode::BAD_REQUEST, "no_common_metric", message));
        }
        parts.push((id, part.name));
    }
    let name = merge.name.unwrap_or_else(|| format!("{:.200} + {} more", parts[0].1, parts.len() - 1));
    let new = NewProfile { name, tags: merge.tags.unwrap_or_default(), view: String::new() };
    let (archive, task_app) = (app.store.archive(&parts).await?, app.clone());
    let id = tokio::spawn(async move { task_app.add(&caller, &new, archive).await }).await??;
    Ok(created(&app, app.profile(&id, detail, &site).await?))
}
