//! The rows that hold pushed samples.

use std::collections::BTreeSet;
use std::ops::Range;

use futures_util::TryStreamExt;
use sqlx::{AnyConnection, AssertSqlSafe};
use tokio::task::spawn_blocking;

use crate::budget::Overrun;
use crate::history::pushes::EncodedBlock;
use crate::import::formats::rollup::block::{MetricTotals, PushBlock, Resolution, decode_dictionary};
use crate::profile::ImportError;
use crate::store::{Store, StoreError};

/// The pushes of one service that touch a range of time.
pub struct PushExtent {
    pub service: String,
    /// The time of each of its blocks, by their starts.
    pub times: Vec<Range<i64>>,
    /// The longest fine span among its blocks.
    pub step: i64,
    /// The metrics of its latest blocks, each possibly several times.
    pub metrics: Vec<MetricTotals>,
    /// Whether some of those blocks count samples without a rate.
    pub lacks_rates: bool,
}

pub(super) async fn insert_block(
    connection: &mut AnyConnection,
    block: &PushBlock,
    received_at: i64,
) -> Result<(), StoreError> {
    let insert = sqlx::query_scalar(
        "INSERT INTO push_blocks (service, since, until, step, size, received_at, totals, dictionary, coarse_parts, fine_parts)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING seq",
    );
    let insert = insert.bind(&block.service).bind(block.since).bind(block.until).bind(block.step).bind(block.size);
    let insert = insert.bind(received_at).bind(&block.totals).bind(&block.dictionary);
    let seq = insert.bind(&block.coarse_parts).bind(&block.fine_parts).fetch_all(&mut *connection).await?.remove(0);
    insert_builds(connection, seq, &block.build_ids).await
}

async fn insert_builds(
    connection: &mut AnyConnection,
    block: i64,
    build_ids: &BTreeSet<String>,
) -> Result<(), StoreError> {
    for build_id in build_ids {
        let insert = sqlx::query("INSERT INTO pushed_builds (block, build_id) VALUES ($1, $2)");
        insert.bind(block).bind(build_id).execute(&mut *connection).await?;
    }
    Ok(())
}

/// Damaged totals count as none. Whoever reads the block's samples reports the damage.
pub(super) fn parse_totals(json: &str) -> Vec<MetricTotals> {
    serde_json::from_str(json).unwrap_or_default()
}

/// The blocks of the service `$1` that touch the time from `$2` to `$3`.
const IN_RANGE: &str = "push_blocks WHERE service = $1 AND until > $2 AND since < $3";
/// A service's metrics are taken from this many of its latest blocks.
const BLOCKS_FOR_METRICS: usize = 200;

impl Store {
    pub async fn push_extent(&self, service: &str, time: &Range<i64>) -> Result<Option<PushExtent>, StoreError> {
        let select = format!("SELECT since, until, step FROM {IN_RANGE} ORDER BY since");
        let select = sqlx::query_as(AssertSqlSafe(select)).bind(service).bind(time.start).bind(time.end);
        let blocks: Vec<(i64, i64, i64)> = select.fetch_all(&self.database.read).await?;
        let Some(step) = blocks.iter().map(|&(.., step)| step).max() else { return Ok(None) };
        let select = format!("SELECT totals FROM {IN_RANGE} ORDER BY since DESC LIMIT {BLOCKS_FOR_METRICS}");
        let select = sqlx::query_scalar(AssertSqlSafe(select)).bind(service).bind(time.start).bind(time.end);
        let totals: Vec<String> = select.fetch_all(&self.database.read).await?;
        let by_block: Vec<Vec<MetricTotals>> = totals.iter().map(|json| parse_totals(json)).collect();
        let lacks_rates = by_block.iter().any(|block| lacks_rate(block));
        let metrics = by_block.into_iter().flatten().collect();
        let times = blocks.into_iter().map(|(since, until, _)| since..until).collect();
        Ok(Some(PushExtent { service: service.into(), times, step, metrics, lacks_rates }))
    }

    /// Fills in which builds the blocks have that were stored without that list.
    pub(in crate::store) async fn find_builds_of_earlier_blocks(&self) -> Result<(), StoreError> {
        const NEXT: &str = "SELECT seq, dictionary FROM push_blocks WHERE seq = (SELECT MIN(block) FROM pushed_builds WHERE build_id = '')";
        while let Some((seq, dictionary)) =
            sqlx::query_as::<_, (i64, Vec<u8>)>(NEXT).fetch_optional(&self.database.read).await?
        {
            let build_ids =
                spawn_blocking(move || decode_dictionary(&dictionary).map(|whole| whole.build_ids())).await?;
            let mut transaction = self.database.begin_exclusive().await?;
            let delete = sqlx::query("DELETE FROM pushed_builds WHERE block = $1 AND build_id = ''").bind(seq);
            if delete.execute(&mut *transaction).await?.rows_affected() > 0 {
                insert_builds(&mut transaction, seq, &build_ids.unwrap_or_default()).await?;
            }
            transaction.commit().await?;
        }
        Ok(())
    }

    /// A service's blocks that touch `time`, for sums over spans of `step` seconds or over all of `time`. One statement reads
    /// them, so a roll-up that runs meanwhile neither hides nor doubles any.
    pub async fn push_blocks(
        &self,
        service: &str,
        time: &Range<i64>,
        step: Option<i64>,
        max_bytes: u64,
    ) -> Result<Vec<EncodedBlock>, StoreError> {
        // A block's coarse parts will do if none of them crosses an end of the range, or of one of the spans.
        let coarse_will_do = [Resolution::MINUTES, Resolution::HOURS].map(|Resolution { fine, coarse, .. }| {
            let fits = |time: i64| if time.rem_euclid(coarse) == 0 { "1 = 1" } else { "1 = 0" };
            let (fits_start, fits_end, fits_step) = (fits(time.start), fits(time.end), fits(step.unwrap_or(0)));
            format!("step = {fine} AND {fits_step} AND (since >= $2 OR {fits_start}) AND (until <= $3 OR {fits_end})")
        });
        let select = format!(
            "SELECT since, until, dictionary, CASE WHEN LENGTH(coarse_parts) > 0 AND ({}) THEN coarse_parts ELSE fine_parts END
             FROM {IN_RANGE} ORDER BY since",
            coarse_will_do.join(" OR ")
        );
        let select = sqlx::query_as(AssertSqlSafe(select)).bind(service).bind(time.start).bind(time.end);
        let (mut rows, mut blocks, mut bytes) = (select.fetch(&self.database.read), Vec::new(), 0);
        while let Some(row) = rows.try_next().await? {
            let (since, until, dictionary, parts): (i64, i64, Vec<u8>, Vec<u8>) = row;
            bytes += (dictionary.len() + parts.len()) as u64;
            if bytes > max_bytes {
                return Err(ImportError::TooLarge(Overrun::Memory(max_bytes).to_string()).into());
            }
            blocks.push(EncodedBlock { time: since..until, dictionary, parts });
        }
        Ok(blocks)
    }
}

/// Whether a block has counts of samples, and not the time that they stand for.
pub(super) fn lacks_rate(metrics: &[MetricTotals]) -> bool {
    let has = |name: &str| metrics.iter().any(|metric| metric.name == name);
    has("samples") && !has("cpu") && !has("wall")
}
