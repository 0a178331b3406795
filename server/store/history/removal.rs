//! Removes pushes that should not have been sent.
//!
//! Each block is replaced in a transaction of its own, so that pushes keep arriving meanwhile. A removal that is
//! interrupted can be asked for again.

use std::ops::Range;

use sqlx::FromRow;
use tokio::task::spawn_blocking;

use super::blocks::insert_block;
use crate::history::pushes::TagCondition;
use crate::history::removal::{remove_samples, without_unused_texts};
use crate::import::formats::rollup::block::{PushBlock, Resolution};
use crate::import::formats::rollup::dictionary::Tags;
use crate::import::formats::rollup::sums::RollUp;
use crate::import::push::SERVICE;
use crate::store::rows::sums::LostPart;
use crate::store::{Store, StoreError};
use crate::timestamp::timestamp;

#[derive(Clone)]
pub struct Removal {
    pub service: String,
    /// One of them names the service.
    pub tags: Vec<TagCondition>,
    pub time: Range<i64>,
}

pub enum RemovalOutcome {
    Removed,
    /// The range cuts a span whose pushes are summed. This is the narrowest range around it that does not.
    CutsASpan(Range<i64>),
}

#[derive(FromRow)]
struct BlockRow {
    seq: i64,
    since: i64,
    until: i64,
    step: i64,
    received_at: i64,
}

/// What a removal makes of one block.
enum BlockChange {
    Unchanged,
    /// The block has the samples of `removed` taken out. Without a `rest`, nothing is left of it.
    Changed {
        removed: Range<i64>,
        rest: Option<Box<PushBlock>>,
    },
    /// A roll-up has joined the block with others meanwhile.
    Gone,
}

impl Removal {
    fn covers(&self, time: &Range<i64>) -> bool {
        self.time.start <= time.start && time.end <= self.time.end
    }

    fn takes_any_tags(&self) -> bool {
        self.tags.iter().all(|tag| tag.key == SERVICE && tag.value.as_ref().is_none_or(|name| *name == self.service))
    }
}

impl Store {
    pub async fn remove_pushes(&self, removal: &Removal) -> Result<RemovalOutcome, StoreError> {
        loop {
            let select = sqlx::query_as(
                "SELECT seq, since, until, step, received_at FROM push_blocks WHERE service = $1 AND until > $2 AND since < $3",
            );
            let select = select.bind(&removal.service).bind(removal.time.start).bind(removal.time.end);
            let blocks: Vec<BlockRow> = select.fetch_all(&self.database.read).await?;
            let needed = self.range_without_cuts(removal, &blocks).await?;
            if needed != removal.time {
                return Ok(RemovalOutcome::CutsASpan(needed));
            }
            let mut is_complete = true;
            for block in &blocks {
                is_complete &= self.remove_from_block(removal, block).await?;
            }
            if is_complete {
                self.forget_label_sets(removal).await?;
                // A baseline may hold the names of what was removed.
                let delete = sqlx::query("DELETE FROM push_baselines WHERE service = $1").bind(&removal.service);
                delete.execute(&self.database.write).await?;
                self.delete_old_temporary_ranges().await?;
                return Ok(RemovalOutcome::Removed);
            }
        }
    }

    async fn range_without_cuts(&self, removal: &Removal, blocks: &[BlockRow]) -> Result<Range<i64>, StoreError> {
        let mut needed = removal.time.clone();
        for block in blocks.iter().filter(|block| !removal.covers(&(block.since..block.until))) {
            if let BlockChange::Changed { removed, .. } = self.change_of(removal, block).await? {
                needed = needed.start.min(removed.start)..needed.end.max(removed.end);
            }
        }
        Ok(needed)
    }

    async fn change_of(&self, removal: &Removal, block: &BlockRow) -> Result<BlockChange, StoreError> {
        let BlockRow { seq, since, until, step, .. } = *block;
        // Such a block is not read, so a damaged one can be removed too.
        if removal.takes_any_tags() && removal.covers(&(since..until)) {
            return Ok(BlockChange::Changed { removed: since..until, rest: None });
        }
        let select = sqlx::query_as("SELECT dictionary, fine_parts FROM push_blocks WHERE seq = $1").bind(seq);
        let Some((dictionary, parts)): Option<(Vec<u8>, Vec<u8>)> = select.fetch_optional(&self.database.read).await?
        else {
            return Ok(BlockChange::Gone);
        };
        let Removal { service, tags, time } = removal.clone();
        let change = spawn_blocking(move || {
            let mut roll_up = RollUp::default();
            roll_up.add_block(&dictionary, &parts).map_err(|_| {
                let [since, until] = [since, until].map(timestamp);
                StoreError::Damaged(format!(
                    "the pushes from {since} to {until} are damaged, and can only be removed whole"
                ))
            })?;
            let Some(removed) = remove_samples(&mut roll_up, &tags, &time, step) else {
                return Ok(BlockChange::Unchanged);
            };
            if roll_up.parts.is_empty() {
                return Ok(BlockChange::Changed { removed, rest: None });
            }
            let rest = without_unused_texts(roll_up)?.into_block(service, Resolution::of_step(step))?;
            Ok(BlockChange::Changed { removed, rest: Some(Box::new(rest)) })
        });
        change.await?
    }

    /// Returns false if the block has been joined with others meanwhile.
    async fn remove_from_block(&self, removal: &Removal, block: &BlockRow) -> Result<bool, StoreError> {
        let (removed, rest) = match self.change_of(removal, block).await? {
            BlockChange::Unchanged => return Ok(true),
            BlockChange::Gone => return Ok(false),
            BlockChange::Changed { removed, rest } => (removed, rest),
        };
        let mut transaction = self.database.begin_exclusive().await?;
        let delete = sqlx::query("DELETE FROM push_blocks WHERE seq = $1").bind(block.seq);
        if delete.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        if let Some(rest) = rest {
            insert_block(&mut transaction, &rest, block.received_at).await?;
        }
        let lost = LostPart::Pushes { service: &removal.service, time: removed };
        lost.end_temporary_ranges(&mut transaction).await?;
        lost.leave_to_sums(&mut transaction).await?;
        transaction.commit().await?;
        self.database.shrink().await;
        Ok(true)
    }

    /// Deletes the label sets that no push has any more, so that they are no longer offered or counted.
    async fn forget_label_sets(&self, removal: &Removal) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        let select =
            sqlx::query_as("SELECT MIN(since), MAX(until) FROM push_blocks WHERE service = $1 GROUP BY service");
        let remaining: Option<(i64, i64)> = select.bind(&removal.service).fetch_optional(&mut *transaction).await?;
        match remaining {
            None => {
                for delete in
                    ["DELETE FROM label_sets WHERE service = $1", "DELETE FROM dropped_labels WHERE service = $1"]
                {
                    sqlx::query(delete).bind(&removal.service).execute(&mut *transaction).await?;
                }
            }
            Some((since, until)) if removal.covers(&(since..until)) && !removal.takes_any_tags() => {
                let select =
                    sqlx::query_as("SELECT hash, tags FROM label_sets WHERE service = $1").bind(&removal.service);
                let label_sets: Vec<(String, String)> = select.fetch_all(&mut *transaction).await?;
                for (hash, json) in label_sets {
                    let tags: Tags = serde_json::from_str(&json)?;
                    if removal.tags.iter().all(|condition| condition.holds_in(&tags)) {
                        sqlx::query("DELETE FROM label_sets WHERE hash = $1")
                            .bind(hash)
                            .execute(&mut *transaction)
                            .await?;
                    }
                }
            }
            Some(_) => {}
        }
        Ok(transaction.commit().await?)
    }
}
