//! Deletes old profiles, if the server is told to.

use std::time::Duration;

use clap::Args;

use super::{Store, StoreError, now};
use crate::limits::{parse_duration, parse_size};

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Storage")]
pub struct Retention {
    /// Delete profiles older than this, such as 90d, unless they are pinned or linked
    #[arg(long, env = "EMBERVIEW_KEEP_FOR", value_name = "TIME", value_parser = parse_duration)]
    keep_for: Option<Duration>,
    /// Delete the oldest profiles while all take more than this, unless they are pinned or linked
    #[arg(long, env = "EMBERVIEW_KEEP_SIZE", value_name = "SIZE", value_parser = parse_size)]
    keep_size: Option<u64>,
}

impl Store {
    pub(super) async fn retain(&self, retention: Retention) -> Result<(), StoreError> {
        if retention.keep_for.is_none() && retention.keep_size.is_none() {
            return Ok(());
        }
        let oldest_kept = retention.keep_for.map_or(0, |age| now() - age.as_secs() as i64);
        let total =
            sqlx::query_scalar("SELECT CAST(COALESCE(SUM(stored_size), 0) AS BIGINT) FROM blobs WHERE in_use = 1");
        let total: i64 = total.fetch_one(&self.database.read).await?;
        let (mut excess, mut after) = (retention.keep_size.map_or(0, |size| total.saturating_sub_unsigned(size)), 0);
        loop {
            let oldest = sqlx::query_as(
                "SELECT p.seq, p.id, p.created_at, (SELECT CAST(SUM(stored_size) AS BIGINT) FROM blobs WHERE id IN (p.original, p.model))
                 FROM profiles p WHERE p.seq > $1 AND p.pinned = 0 AND NOT EXISTS (
                     SELECT 1 FROM links WHERE (profile = p.id OR base = p.id) AND revoked = 0 AND (expires_at = 0 OR expires_at > $2)
                 ) ORDER BY p.seq LIMIT 1",
            );
            let oldest: Option<(i64, String, i64, i64)> =
                oldest.bind(after).bind(now()).fetch_optional(&self.database.read).await?;
            let Some((seq, id, _, size)) =
                oldest.filter(|&(_, _, created_at, _)| excess > 0 || created_at < oldest_kept)
            else {
                return Ok(());
            };
            match self.delete(&id).await {
                Ok(()) => tracing::info!(id, "retention deleted a profile"),
                Err(StoreError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
            (excess, after) = (excess.saturating_sub(size), seq);
        }
    }
}
