//! The list of presets, and a team's own.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::error::{ApiError, JsonBody, Result, Segments};
use super::profiles::{check_name, check_text};
use super::query::Query;
use super::{App, Shared};
use crate::filter::{Entry, Preset, built_in};

#[derive(Serialize, ToSchema)]
#[schema(as = ListedPreset)]
pub struct PresetInfo {
    #[serde(flatten)]
    #[schema(value_type = Preset)]
    pub preset: Arc<Preset>,
    /// A built-in preset cannot be changed or deleted.
    built_in: bool,
}

impl From<Arc<Preset>> for PresetInfo {
    fn from(preset: Arc<Preset>) -> Self {
        Self { built_in: is_built_in(&preset), preset }
    }
}

fn is_built_in(preset: &Arc<Preset>) -> bool {
    built_in().iter().any(|known| Arc::ptr_eq(known, preset))
}

#[derive(Serialize, ToSchema)]
pub struct PresetList {
    presets: Vec<PresetInfo>,
}

/// List presets: the built-in ones, then the team's
#[utoipa::path(get, path = "/presets", operation_id = "list_presets", tag = "Presets",
    responses((status = 200, description = "The presets", body = PresetList)))]
pub async fn list(State(app): State<Shared>, query: Query) -> Result<Json<PresetList>> {
    query.finish()?;
    Ok(Json(PresetList { presets: app.store.database.presets().await?.into_iter().map(PresetInfo::from).collect() }))
}

/// Other fields are ignored, so that a preset from the list can be sent back.
#[derive(Deserialize, ToSchema)]
pub struct NewPreset {
    /// The key by default.
    name: Option<String>,
    description: Option<String>,
    /// Never removes a `gpu` frame.
    host_only: Option<bool>,
    #[schema(min_items = 1)]
    filters: Vec<Entry>,
}

async fn check_own(app: &App, key: &str) -> Result<()> {
    let refusal = || {
        ApiError::new(StatusCode::CONFLICT, "built_in", format_args!("{key} is built in; save yours under another key"))
    };
    let presets = app.store.database.presets().await?;
    if presets.iter().any(|preset| preset.key == key && is_built_in(preset)) { Err(refusal()) } else { Ok(()) }
}

/// Save a team preset
///
/// The key has up to 64 lower-case letters, digits, `_` and `-`. Short links keep the rules that they were made with.
#[utoipa::path(put, path = "/presets/{key}", operation_id = "save_preset", tag = "Presets",
    request_body(content = NewPreset, example = json!({"name": "Our logging", "filters": ["frame:file:not_contains:logging/"]})),
    responses(
        (status = 200, description = "It replaces one", body = PresetInfo),
        (status = 201, description = "It is new", body = PresetInfo),
    ))]
pub async fn put(
    State(app): State<Shared>,
    Segments(key): Segments<String>,
    query: Query,
    JsonBody(new): JsonBody<NewPreset>,
) -> Result<(StatusCode, Json<PresetInfo>)> {
    query.finish()?;
    check_own(&app, &key).await?;
    if key.len() > 64 || !key.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-')) {
        return Err(ApiError::invalid("a preset's key has up to 64 lower-case letters, digits, _ and -"));
    }
    let limit = app.options.limits.max_filters;
    if !(1..=limit).contains(&new.filters.iter().flat_map(Entry::filters).count()) {
        return Err(ApiError::invalid(format_args!(
            "a preset takes from 1 to {limit} filters; --max-filters raises the limit"
        )));
    }
    let (name, description) = (new.name.unwrap_or_else(|| key.clone()), new.description.unwrap_or_default());
    check_name(&name).and(check_text("a description", &description))?;
    let preset = Preset { key, name, description, host_only: new.host_only.unwrap_or(false), filters: new.filters };
    let status = if app.store.database.put_preset(&preset).await? { StatusCode::OK } else { StatusCode::CREATED };
    Ok((status, Json(Arc::new(preset).into())))
}

/// Delete a team preset
#[utoipa::path(delete, path = "/presets/{key}", operation_id = "delete_preset", tag = "Presets",
    responses((status = 204, description = "It is deleted; short links keep their copy")))]
pub async fn delete(State(app): State<Shared>, Segments(key): Segments<String>, query: Query) -> Result<StatusCode> {
    query.finish()?;
    check_own(&app, &key).await?;
    let is_deleted = app.store.database.delete_preset(&key).await?;
    is_deleted
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(|| ApiError::not_found(format_args!("there is no preset {key:?}")))
}
