//! Whether a short link still works.

use axum::http::StatusCode;

use crate::store::StoreError;
use crate::store::rows::links::Link;
use crate::view::Detail;
use crate::web::app::App;
use crate::web::http::error::{ApiError, Result};

pub fn gone(why: &str) -> ApiError {
    ApiError::new(StatusCode::GONE, "link_gone", format_args!("{why}; ask its sender for a new link"))
}

pub fn unknown() -> ApiError {
    ApiError::not_found("there is no such link; check that it was copied whole")
}

pub fn still_open(link: Link) -> Result<Link> {
    match link {
        _ if link.revoked != 0 => Err(gone("the link has been revoked")),
        _ if link.has_expired() => Err(gone("the link has expired")),
        link => Ok(link),
    }
}

impl App {
    pub(in crate::web) async fn open_link(&self, code: &str) -> Result<Link> {
        let link = still_open(self.store.link(code).await?.ok_or_else(unknown)?)?;
        match self.store.record(&link.profile, Detail::Basic).await {
            Err(StoreError::NotFound(_)) => Err(gone("the link's profile has been deleted")),
            found => Ok(found.map(|_| link)?),
        }
    }
}
