//! Writes the pushes that arrive together in one commit, since each commit waits for the disk.
//!
//! A cumulative push is turned into its growth in that commit, which also replaces its process's baseline. So two
//! servers never count the same growth twice.

use tokio::sync::{Semaphore, SemaphorePermit, mpsc, oneshot};

use super::baselines::advance_baseline;
use super::blocks::insert_block;
use crate::import::formats::rollup::block::PushBlock;
use crate::store::{Database, StoreError, now};

const MAX_PUSHES_IN_A_COMMIT: usize = 256;

struct Pending {
    blocks: Vec<PushBlock>,
    done: oneshot::Sender<Result<(), StoreError>>,
}

pub struct PushWriter {
    queue: mpsc::Sender<Pending>,
    /// The memory of the blocks that wait for their commit, in KiB.
    room: Semaphore,
    max_kib: u32,
}

fn stopped() -> StoreError {
    StoreError::Unavailable("the writer of pushes has stopped".into())
}

impl PushWriter {
    /// Its task ends when it is dropped.
    pub fn start(database: Database, max_bytes: u64) -> Self {
        let (sender, mut queue) = mpsc::channel(MAX_PUSHES_IN_A_COMMIT);
        tokio::spawn(async move {
            let mut pushes: Vec<Pending> = Vec::new();
            while queue.recv_many(&mut pushes, MAX_PUSHES_IN_A_COMMIT).await > 0 {
                let outcome = commit(&database, &pushes).await;
                for push in pushes.drain(..) {
                    let _ = push.done.send(outcome.as_ref().map_err(copy_of).copied());
                }
            }
        });
        let max_kib = (max_bytes >> 10).clamp(1, 1 << 28) as u32;
        Self { queue: sender, room: Semaphore::new(max_kib as usize), max_kib }
    }

    pub async fn wait_for_room(&self, blocks: &[PushBlock]) -> Result<SemaphorePermit<'_>, StoreError> {
        let bytes_of = |block: &PushBlock| block.dictionary.len() + block.fine_parts.len() + block.coarse_parts.len();
        let kib = (blocks.iter().map(bytes_of).sum::<usize>() >> 10).min(self.max_kib as usize);
        self.room.acquire_many(kib as u32).await.map_err(|_| stopped())
    }

    /// Returns once all of the blocks are on disk, or none of them is.
    pub async fn write(&self, blocks: Vec<PushBlock>, _room: SemaphorePermit<'_>) -> Result<(), StoreError> {
        let (done, outcome) = oneshot::channel();
        self.queue.send(Pending { blocks, done }).await.map_err(|_| stopped())?;
        outcome.await.map_err(|_| stopped())?
    }
}

async fn commit(database: &Database, pushes: &[Pending]) -> Result<(), StoreError> {
    let blocks = || pushes.iter().flat_map(|push| &push.blocks);
    let mut transaction = match blocks().any(|block| block.cumulative_of.is_some()) {
        true => database.begin_exclusive().await?,
        false => database.write.begin().await?,
    };
    for block in blocks() {
        match &block.cumulative_of {
            None => insert_block(&mut transaction, block, now()).await?,
            Some(process) => {
                if let Some(growth) = advance_baseline(&mut transaction, process, block).await? {
                    insert_block(&mut transaction, &growth, now()).await?;
                }
            }
        }
    }
    Ok(transaction.commit().await?)
}

fn copy_of(error: &StoreError) -> StoreError {
    match error {
        StoreError::DiskFull => StoreError::DiskFull,
        StoreError::Unavailable(cause) => StoreError::Unavailable(cause.clone()),
        error => StoreError::Failed(error.to_string()),
    }
}
