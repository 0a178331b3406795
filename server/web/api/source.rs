//! Source files: attaching them to a profile, and finding them for a report.

use std::io::Read;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use encoding_rs_io::DecodeReaderBytes;
use serde::Serialize;
use utoipa::ToSchema;

use super::viewing::Viewing;
use crate::binary::Disassembly;
use crate::import::WantedCode;
use crate::profile::privacy::private::public_text;
use crate::profile::{ImportError, Profile};
use crate::store::{StoreError, now};
use crate::view::engine::tables::sides::BySide;
use crate::view::{self, Detail, SourceText};
use crate::web::app::{App, SharedApp};
use crate::web::auth::access::Caller;
use crate::web::auth::need::Need;
use crate::web::http::body::read_limited;
use crate::web::http::error::{ApiError, PathParams, Result};
use crate::web::http::query::Query;

/// How long after its upload a token that only uploads may attach files to a profile.
const UPLOADER_SECONDS: i64 = 3600;
/// PostgreSQL cannot index much longer texts.
const MAX_PATH_BYTES: usize = 2000;

impl Viewing {
    /// From the binary if the server has it. Otherwise from what was attached under the binary's path, as long as the source
    /// file is attached too.
    pub(super) async fn instructions(
        &self,
        wanted: &WantedCode,
        request: &view::Request,
    ) -> Result<Option<Disassembly>> {
        if let Some(code) = self.app.store.disassemble(wanted).await? {
            return Ok(Some(code));
        }
        let attached = self.app.attached_text(&self.id, vec![wanted.path.clone()], request).await?;
        Ok(attached
            .filter(|_| request.sources.main.is_some())
            .and_then(|attached| serde_json::from_str(&attached.text).ok()))
    }

    /// For each side, the first of its `paths` that is attached.
    pub(super) async fn attached_texts(
        &self,
        paths: BySide<Vec<String>>,
        request: &view::Request,
    ) -> Result<BySide<Option<SourceText>>> {
        let main = self.app.attached_text(&self.id, paths.main, request).await?;
        let Some(base) = &request.params.base else { return Ok(BySide { main, base: None }) };
        Ok(BySide { main, base: self.app.attached_text(base, paths.base, request).await? })
    }
}

impl App {
    /// The text of the first of `paths` that is attached. The paths are as the view has them.
    async fn attached_text(
        &self,
        id: &str,
        mut paths: Vec<String>,
        view: &view::Request,
    ) -> Result<Option<SourceText>> {
        if view.main.sharing.is_some() {
            let attached = self.store.attached_sources(id).await?;
            let whole_path = |shown: &String| attached.iter().find(|file| public_text(&file.path) == **shown);
            paths = paths.iter().filter_map(whole_path).map(|file| file.path.clone()).collect();
        }
        Ok(self.store.source_text(id, &paths).await?)
    }
}

#[derive(Serialize, ToSchema)]
pub struct AttachedSource {
    /// As the profile has it.
    path: String,
    /// In bytes.
    size: i64,
}

#[derive(Serialize, ToSchema)]
pub struct AttachedSources {
    sources: Vec<AttachedSource>,
}

/// List the source files that are attached to a profile
#[utoipa::path(get, path = "/profiles/{id}/sources", operation_id = "list_sources", tag = "Symbols and source",
    responses((status = 200, description = "The files", body = AttachedSources)))]
pub async fn list(
    State(app): State<SharedApp>,
    PathParams(id): PathParams<String>,
    query: Query,
) -> Result<Json<AttachedSources>> {
    query.refuse_leftovers()?;
    let files = app.store.attached_sources(&id).await?.into_iter();
    Ok(Json(AttachedSources {
        sources: files.map(|file| AttachedSource { path: file.path, size: file.size }).collect(),
    }))
}

/// Attach a source file to a profile
///
/// The body is the file. A token that only uploads can add a file to a profile of the last hour, but not replace one.
#[utoipa::path(put, path = "/profiles/{id}/sources", operation_id = "attach_source", tag = "Symbols and source",
    params(
        ("path" = String, Query, description = "One of the profile's `files`", example = "app.py"),
        ("newer" = Option<bool>, Query, description = "Whether the file was saved after the recording"),
    ),
    request_body(content = String, content_type = "text/plain"),
    responses((status = 200, description = "The file is attached", body = AttachedSource)))]
pub async fn attach(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    PathParams(id): PathParams<String>,
    mut query: Query,
    request: Request,
) -> Result<Json<AttachedSource>> {
    let path = query.take("path").ok_or_else(|| ApiError::missing("path", "one of the profile's files"))?;
    let is_newer = query.flag("newer")?.unwrap_or(false);
    query.refuse_leftovers()?;
    let may_change = caller.may(Need::Change);
    if !may_change && app.store.record(&id, Detail::Basic).await?.created_at < now() - UPLOADER_SECONDS {
        return Err(ApiError::forbidden("the token can only upload, and the profile is older than an hour"));
    }
    let names_file = |profile: &Profile| {
        profile
            .functions
            .iter()
            .any(|function| [function.file, function.path].iter().any(|&text| profile.text(text) == path))
    };
    if path.len() > MAX_PATH_BYTES || !names_file(&app.store.load(&id).await?.profile) {
        return Err(ApiError::invalid("path: the profile names no such file; `detail=verbose` lists its `files`"));
    }
    let _arriving = app.store.admit_upload().await?;
    let source =
        SourceText { path: path.clone(), text: read_text(request, app.options.max_source_file).await?, is_newer };
    if !app.store.attach_source(&id, &source, may_change, app.options.max_source).await? {
        return Err(ApiError::forbidden("the file is attached already, and the token can only upload"));
    }
    Ok(Json(AttachedSource { path, size: source.text.len() as i64 }))
}

async fn read_text(request: Request, max_bytes: u64) -> Result<String, StoreError> {
    let bytes = read_limited(request, "the source file", max_bytes, "--max-source-file").await?;
    let mut decoded = Vec::new();
    DecodeReaderBytes::new(&bytes[..]).read_to_end(&mut decoded)?;
    if decoded.contains(&0) {
        return Err(ImportError::unreadable("this is binary data, and not a source file").into());
    }
    Ok(String::from_utf8_lossy(&decoded).into())
}

/// Remove a profile's source files
#[utoipa::path(delete, path = "/profiles/{id}/sources", operation_id = "detach_sources", tag = "Symbols and source",
    params(("path" = Option<String>, Query, description = "Only this file")),
    responses((status = 204, description = "They are removed")))]
pub async fn detach(
    State(app): State<SharedApp>,
    PathParams(id): PathParams<String>,
    mut query: Query,
) -> Result<StatusCode> {
    if query.pairs.iter().any(|(name, value)| name == "path" && value.is_empty()) {
        return Err(ApiError::invalid("path: name a file, or leave the parameter out to remove them all"));
    }
    let path = query.take("path");
    query.refuse_leftovers()?;
    app.store.detach_sources(&id, path.as_deref()).await?;
    Ok(StatusCode::NO_CONTENT)
}
