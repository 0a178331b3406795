//! The style sheets and scripts inside the binary.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::IntoResponse;
use rust_embed::Embed;

use super::error::{ApiError, Result, Segments};

#[derive(Embed)]
#[folder = "static"]
struct Assets;

/// Changes with any file. It is part of every file's address, so a browser can keep them for good.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let hashes: Vec<u8> =
        Assets::iter().filter_map(|path| Assets::get(&path)).flat_map(|file| file.metadata.sha256_hash()).collect();
    format!("{:08x}", xxhash_rust::xxh3::xxh3_64(&hashes) as u32)
});

/// The modules in these folders. A page names them up front, so that they load side by side.
pub fn modules(folders: &[&str]) -> Vec<String> {
    let is_wanted =
        |path: &str| path.ends_with(".js") && path.split_once('/').is_some_and(|(folder, _)| folders.contains(&folder));
    Assets::iter().filter(|path| is_wanted(path)).map(String::from).collect()
}

pub async fn file(Segments((version, path)): Segments<(String, String)>) -> Result<impl IntoResponse> {
    let file = Assets::get(&path).ok_or_else(|| ApiError::not_found("there is no such file"))?;
    let lifetime = if version == *VERSION { "public, max-age=31536000, immutable" } else { "no-cache" };
    Ok((
        [(header::CONTENT_TYPE, file.metadata.mimetype().to_owned()), (header::CACHE_CONTROL, lifetime.into())],
        file.data,
    ))
}
