//! Binaries and debug files, which name the frames of every profile that has their build id.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::openapi::Binary;
use super::profiles::check_name;
use crate::binary::comparable_build_id;
use crate::store::rows::symbol_files::SymbolFile;
use crate::timestamp::timestamp;
use crate::web::app::SharedApp;
use crate::web::http::body::{stated_length, stream_of};
use crate::web::http::error::{ApiError, PathParams, Result};
use crate::web::http::query::Query;

#[derive(Serialize, ToSchema)]
#[schema(as = SymbolFile)]
pub struct SymbolFileInfo {
    build_id: String,
    name: String,
    /// In bytes.
    size: i64,
    /// Whether it has the machine code, which unwinding a DWARF recording takes.
    has_code: bool,
    /// Whether it names all functions, and not only the exported ones.
    has_names: bool,
    /// Whether it has files, lines and inlined functions.
    has_lines: bool,
    /// How many stored profiles it may add to.
    profiles: i64,
    #[schema(format = DateTime)]
    created_at: String,
}

impl From<SymbolFile> for SymbolFileInfo {
    fn from(file: SymbolFile) -> Self {
        Self {
            build_id: file.build_id,
            name: file.name,
            size: file.size,
            has_code: file.has_code != 0,
            has_names: file.has_names != 0,
            has_lines: file.has_lines != 0,
            profiles: file.profiles,
            created_at: timestamp(file.created_at),
        }
    }
}

/// Upload a binary or debug file
///
/// The body is an ELF file with a build id. It names the frames of every profile with that build id, now and later. If
/// the server has a fuller file of the same build and kind, that one stays, and the reply describes it.
#[utoipa::path(post, path = "/symbols", operation_id = "upload_symbols", tag = "Symbols and source",
    params(("name" = Option<String>, Query, description = "What the list calls the file", max_length = 256)),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 201, description = "The file is stored", body = SymbolFileInfo)))]
pub async fn upload(
    State(app): State<SharedApp>,
    mut query: Query,
    request: Request,
) -> Result<(StatusCode, Json<SymbolFileInfo>)> {
    let name = query.take("name").unwrap_or_else(|| "untitled".into());
    query.refuse_leftovers()?;
    check_name(&name)?;
    app.store.check_size(stated_length(&request), false)?;
    let bytes = stream_of(request);
    // In a task of its own, a refused file is cleaned up even if the client disconnects.
    let file = tokio::spawn(async move { app.store.add_symbol_file(&name, bytes).await }).await??;
    Ok((StatusCode::CREATED, Json(file.into())))
}

#[derive(Serialize, ToSchema)]
pub struct SymbolFileList {
    symbols: Vec<SymbolFileInfo>,
    /// The `cursor` of the next page, or null after the last.
    next: Option<String>,
}

/// List binaries and debug files, newest first
#[utoipa::path(get, path = "/symbols", operation_id = "list_symbols", tag = "Symbols and source",
    params(
        ("limit" = Option<u32>, Query, description = "Files on a page; 100 by default", minimum = 1, maximum = 1000),
        ("cursor" = Option<String>, Query, description = "The `next` of the page before", pattern = "^[0-9]{1,18}$"),
    ),
    responses((status = 200, description = "A page of files", body = SymbolFileList)))]
pub async fn list(State(app): State<SharedApp>, mut query: Query) -> Result<Json<SymbolFileList>> {
    let limit = query.number("limit", 1..=1000)?.unwrap_or(100) as usize;
    let before = query.number("cursor", 0..=i64::MAX)?;
    query.refuse_leftovers()?;
    let mut files = app.store.symbol_files(before, limit + 1).await?;
    let next = (files.len() > limit).then(|| files[limit - 1].seq.to_string());
    files.truncate(limit);
    Ok(Json(SymbolFileList { symbols: files.into_iter().map(SymbolFileInfo::from).collect(), next }))
}

/// Delete the files of a build
#[utoipa::path(delete, path = "/symbols/{build_id}", operation_id = "delete_symbols", tag = "Symbols and source",
    responses((status = 204, description = "They are deleted, and profiles lose the names that came from them")))]
pub async fn delete(
    State(app): State<SharedApp>,
    PathParams(build_id): PathParams<String>,
    query: Query,
) -> Result<StatusCode> {
    query.refuse_leftovers()?;
    if app.store.delete_symbol_files(&comparable_build_id(&build_id)).await? {
        return Ok(StatusCode::NO_CONTENT);
    }
    Err(ApiError::not_found(format_args!("there is no symbol file with the build id {build_id:?}")))
}
