//! Tells an uploader how far its import is, while the upload's own request still waits for its reply.

use axum::Json;
use axum::extract::{Path, State};

use crate::store::ImportProgress;
use crate::web::app::SharedApp;
use crate::web::http::error::{ApiError, Result};

/// See how far an upload's import is
///
/// Only the server that has the upload knows it, and forgets it soon after its answer.
#[utoipa::path(get, path = "/uploads/{upload_id}", tag = "Profiles",
    params(("upload_id" = String, Path, description = "The upload's `Upload-Id` header")),
    responses((status = 200, description = "The server has the upload", body = ImportProgress)))]
pub async fn read(State(app): State<SharedApp>, Path(id): Path<String>) -> Result<Json<ImportProgress>> {
    let progress = app.watched_uploads.progress_of(&id);
    progress.map(Json).ok_or_else(|| ApiError::not_found("this server knows no upload with this id"))
}
