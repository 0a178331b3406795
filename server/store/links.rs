//! Short links.

use sqlx::FromRow;

use super::{Database, StoreError, now, random_text};

/// 95 bits.
pub const CODE_LENGTH: usize = 16;

#[derive(Clone, FromRow)]
pub struct Link {
    pub code: String,
    pub profile: String,
    /// Empty unless the view is a comparison.
    pub base: String,
    pub view: String,
    pub created_at: i64,
    /// 0 is never.
    pub expires_at: i64,
    pub revoked: i64,
}

impl Link {
    pub fn has_expired(&self) -> bool {
        self.expires_at != 0 && self.expires_at <= now()
    }
}

impl Database {
    pub async fn add_link(&self, profile: &str, base: &str, view: &str, expires_at: i64) -> Result<Link, StoreError> {
        let insert = sqlx::query_as(
            "INSERT INTO links (code, profile, base, view, created_at, expires_at, revoked) VALUES ($1, $2, $3, $4, $5, $6, 0) RETURNING *",
        );
        let insert =
            insert.bind(random_text(CODE_LENGTH)).bind(profile).bind(base).bind(view).bind(now()).bind(expires_at);
        // SQLite commits only once every row has been read.
        Ok(insert.fetch_all(&self.write).await?.remove(0))
    }

    pub async fn link(&self, code: &str) -> Result<Option<Link>, StoreError> {
        Ok(sqlx::query_as("SELECT * FROM links WHERE code = $1").bind(code).fetch_optional(&self.read).await?)
    }

    /// The links that still open and that show `profile`, newest first.
    pub async fn links_to(&self, profile: &str) -> Result<Vec<Link>, StoreError> {
        let select = sqlx::query_as(
            "SELECT * FROM links WHERE (profile = $1 OR base = $1) AND revoked = 0 AND (expires_at = 0 OR expires_at > $2)
             ORDER BY created_at DESC, code",
        );
        Ok(select.bind(profile).bind(now()).fetch_all(&self.read).await?)
    }

    /// Returns false if there is no such link.
    pub async fn revoke_link(&self, code: &str) -> Result<bool, StoreError> {
        let update = sqlx::query("UPDATE links SET revoked = 1 WHERE code = $1").bind(code);
        Ok(update.execute(&self.write).await?.rows_affected() > 0)
    }
}
