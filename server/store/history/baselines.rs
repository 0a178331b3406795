//! The latest cumulative push of each process, from which the next one's growth is taken.

use sqlx::AnyConnection;
use tokio::task::spawn_blocking;

use crate::import::formats::rollup::block::PushBlock;
use crate::import::push::cumulative::{Baseline, growth};
use crate::store::{StoreError, now};

/// A process that has not pushed for this long starts afresh.
pub(super) const KEEP_BASELINES_SECONDS: i64 = 24 * 3600;

/// Returns what is to be stored of the push, and makes it the baseline. The transaction must be exclusive.
pub(super) async fn advance_baseline(
    transaction: &mut AnyConnection,
    process: &str,
    block: &PushBlock,
) -> Result<Option<PushBlock>, StoreError> {
    let select = sqlx::query_as("SELECT dictionary, parts FROM push_baselines WHERE process = $1").bind(process);
    let baseline =
        select.fetch_optional(&mut *transaction).await?.map(|(dictionary, parts)| Baseline { dictionary, parts });
    let pushed = Baseline { dictionary: block.dictionary.clone(), parts: block.fine_parts.clone() };
    let service = block.service.clone();
    let growth = spawn_blocking(move || growth(service, &pushed, baseline.as_ref())).await??;
    if growth.is_latest {
        let replace = sqlx::query(
            "INSERT INTO push_baselines (process, service, received_at, dictionary, parts) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (process) DO UPDATE
             SET received_at = excluded.received_at, dictionary = excluded.dictionary, parts = excluded.parts",
        );
        let replace = replace.bind(process).bind(&block.service).bind(now());
        replace.bind(&block.dictionary).bind(&block.fine_parts).execute(transaction).await?;
    }
    Ok(growth.block)
}
