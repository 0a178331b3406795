//! Blobs are the large values: originals, encoded models and symbol files. A blob is written in chunks, in many
//! short transactions, so that an upload does not block other writers.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use sqlx::{AnyConnection, FromRow};
use tokio::task::{JoinHandle, spawn_blocking};

use super::bucket::Bucket;
use crate::store::error::missing_chunk;
use crate::store::stamps::random_text;
use crate::store::{Database, Location, StoreError, now};

const CHUNK_BYTES: usize = 1 << 20;
/// Each transaction waits for the disk, so chunks that compress well share one. It has about this many bytes at most,
/// so that it never fills the room that a deletion needs in SQLite's log.
const TRANSACTION_BYTES: usize = CHUNK_BYTES;
/// A transaction also tells the sweep that its upload is alive, so a slow upload does not wait to fill one.
const MAX_TRANSACTION_PAUSE: Duration = Duration::from_millis(250);
/// The largest chunk that can be read. A store may hold chunks of this size, although new chunks are smaller.
const MAX_CHUNK_BYTES: usize = 4 << 20;
/// A blob without a profile is kept this long after its last write, since its upload may be running
/// on another server.
const GRACE_SECONDS: i64 = 6 * 3600;

#[derive(Clone)]
pub struct Blobs {
    database: Database,
    /// Where new chunks go, if not into the database.
    bucket: Option<Bucket>,
}

pub struct BlobWriter {
    pub id: String,
    pub size: u64,
    blobs: Blobs,
    buffer: Vec<u8>,
    /// The previous chunk, which is compressed while the next one fills.
    compressing: Option<JoinHandle<std::io::Result<Vec<u8>>>>,
    /// The chunks for the next transaction.
    compressed: Vec<Vec<u8>>,
    /// The previous transaction.
    storing: Option<JoinHandle<Result<(), StoreError>>>,
    /// How many chunks the transactions so far have.
    stored_count: i64,
    stored_at: Instant,
}

/// How many chunks a blob has, and whether they are in the bucket or in the database.
#[derive(Clone, Copy, FromRow)]
pub(in crate::store) struct ChunkLayout {
    pub chunks: i64,
    in_bucket: i64,
}

impl Blobs {
    pub async fn open(database: Database, location: &Location) -> Result<Self, StoreError> {
        let bucket = match &location.blobs {
            Some(url) => Some(Bucket::open(url).await?),
            None => None,
        };
        Ok(Self { database, bucket })
    }

    pub fn writer(&self) -> BlobWriter {
        BlobWriter {
            id: random_text(20),
            size: 0,
            blobs: self.clone(),
            buffer: Vec::new(),
            compressing: None,
            compressed: Vec::new(),
            storing: None,
            stored_count: 0,
            stored_at: Instant::now(),
        }
    }

    /// Stores chunks that are numbered from `first` on. The blob's row is written before them, so that the sweep can find
    /// every chunk.
    pub(in crate::store) async fn put(&self, id: &str, first: i64, compressed: Vec<Vec<u8>>) -> Result<(), StoreError> {
        self.database.check_disk_space().await?;
        let mut transaction = self.database.write.begin().await?;
        sqlx::query(
            "INSERT INTO blobs (id, in_use, touched_at, chunks, stored_size, in_bucket) VALUES ($1, 0, $2, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET touched_at = $2, chunks = blobs.chunks + $3, stored_size = blobs.stored_size + $4",
        )
        .bind(id)
        .bind(now())
        .bind(compressed.len() as i64)
        .bind(compressed.iter().map(Vec::len).sum::<usize>() as i64)
        .bind(i64::from(self.bucket.is_some()))
        .execute(&mut *transaction)
        .await?;
        let chunks = (first..).zip(compressed);
        if let Some(bucket) = &self.bucket {
            transaction.commit().await?;
            for (number, chunk) in chunks {
                bucket.put(id, number, chunk).await?;
            }
            return Ok(());
        }
        for (number, chunk) in chunks {
            let insert = sqlx::query("INSERT INTO chunks (blob, number, bytes) VALUES ($1, $2, $3)");
            insert.bind(id).bind(number).bind(chunk).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The bucket that holds a blob's chunks, or `None` if they are in the database.
    fn bucket_of(&self, layout: ChunkLayout) -> Result<Option<&Bucket>, StoreError> {
        if layout.in_bucket == 0 {
            return Ok(None);
        }
        match &self.bucket {
            Some(bucket) => Ok(Some(bucket)),
            None => Err(StoreError::Unavailable("the profile is in a bucket, but --blobs names none".into())),
        }
    }

    pub(in crate::store) async fn get(
        &self,
        id: &str,
        layout: ChunkLayout,
        number: i64,
    ) -> Result<Vec<u8>, StoreError> {
        if let Some(bucket) = self.bucket_of(layout)? {
            return bucket.get(id, number).await;
        }
        let select = sqlx::query_scalar("SELECT bytes FROM chunks WHERE blob = $1 AND number = $2");
        select.bind(id).bind(number).fetch_optional(&self.database.read).await?.ok_or_else(missing_chunk)
    }

    pub(in crate::store) async fn layout(&self, id: &str) -> Result<Option<ChunkLayout>, StoreError> {
        Ok(sqlx::query_as("SELECT chunks, in_bucket FROM blobs WHERE id = $1")
            .bind(id)
            .fetch_optional(&self.database.read)
            .await?)
    }

    pub fn read(&self, id: &str) -> impl Stream<Item = Result<Bytes, StoreError>> + Send + use<> {
        let (blobs, id) = (self.clone(), id.to_owned());
        let chunks = async move {
            let layout = blobs.layout(&id).await?.ok_or_else(missing_chunk)?;
            let chunk = move |number| {
                let (blobs, id) = (blobs.clone(), id.clone());
                async move {
                    let compressed = blobs.get(&id, layout, number).await?;
                    spawn_blocking(move || decompress(number, &compressed)).await?
                }
            };
            Ok::<_, StoreError>(stream::iter(0..layout.chunks).map(chunk).buffered(2))
        };
        stream::once(chunks).try_flatten()
    }

    pub async fn delete(&self, id: &str) -> Result<(), StoreError> {
        let Some(layout) = self.layout(id).await? else { return Ok(()) };
        // A recent blob lies at the end of SQLite's file. Deleting its last chunk first lets the file shrink without
        // moving any other page.
        for number in (0..layout.chunks).rev() {
            if let Some(bucket) = self.bucket_of(layout)? {
                bucket.delete(id, number).await?;
                continue;
            }
            let delete = sqlx::query("DELETE FROM chunks WHERE blob = $1 AND number = $2");
            delete.bind(id).bind(number).execute(&self.database.write).await?;
            self.database.shrink().await;
        }
        sqlx::query("DELETE FROM blobs WHERE id = $1").bind(id).execute(&self.database.write).await?;
        Ok(())
    }

    /// Deletes the blobs that belong to no profile. `is_alone` says that no upload can be running on any server, so
    /// that the grace period is not needed.
    pub async fn sweep(&self, is_alone: bool) -> Result<(), StoreError> {
        let select = sqlx::query_scalar("SELECT id FROM blobs WHERE in_use = 0 AND touched_at < $1");
        let before = if is_alone { i64::MAX } else { now() - GRACE_SECONDS };
        let orphans: Vec<String> = select.bind(before).fetch_all(&self.database.read).await?;
        for id in orphans {
            self.delete(&id).await?;
        }
        Ok(())
    }

    /// What cannot be deleted now is left to a later sweep.
    pub async fn sweep_or_warn(&self) {
        if let Err(error) = self.sweep(false).await {
            tracing::warn!(%error, "the space of deleted data is not freed yet");
        }
    }
}

/// Marks a blob as in use, so that the sweep keeps it. Fails if the sweep has deleted the blob already.
pub(in crate::store) async fn claim_blob(connection: &mut AnyConnection, id: &str) -> Result<(), StoreError> {
    let claimed = sqlx::query("UPDATE blobs SET in_use = 1 WHERE id = $1").bind(id).execute(connection).await?;
    if claimed.rows_affected() != 1 {
        return Err(StoreError::Interrupted("the upload took too long; send it again".into()));
    }
    Ok(())
}

/// Leaves a blob to the next sweep. `touched_at = 0` skips the grace period.
pub(in crate::store) async fn release_blob(connection: &mut AnyConnection, id: &str) -> Result<(), StoreError> {
    sqlx::query("UPDATE blobs SET in_use = 0, touched_at = 0 WHERE id = $1").bind(id).execute(connection).await?;
    Ok(())
}

/// One zstd frame with a checksum of its content.
fn compress(plain: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    let mut compressed = compressor.compress(plain)?;
    compressed.shrink_to_fit();
    Ok(compressed)
}

/// zstd verifies the frame's checksum. A stored chunk without a checksum is accepted too.
fn decompress(number: i64, compressed: &[u8]) -> Result<Bytes, StoreError> {
    let plain = zstd::bulk::decompress(compressed, MAX_CHUNK_BYTES);
    plain.map(Bytes::from).map_err(|error| StoreError::Damaged(format!("chunk {number}: {error}")))
}

impl BlobWriter {
    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<(), StoreError> {
        self.size += bytes.len() as u64;
        while !bytes.is_empty() {
            let room = CHUNK_BYTES - self.buffer.len();
            let (fitting, rest) = bytes.split_at(bytes.len().min(room));
            self.buffer.extend_from_slice(fitting);
            bytes = rest;
            if self.buffer.len() == CHUNK_BYTES {
                self.compress_buffer().await?;
                self.buffer.reserve_exact(CHUNK_BYTES);
            }
        }
        Ok(())
    }

    async fn compress_buffer(&mut self) -> Result<(), StoreError> {
        self.collect_compressed().await?;
        let plain = std::mem::take(&mut self.buffer);
        self.compressing = Some(spawn_blocking(move || compress(&plain)));
        Ok(())
    }

    async fn collect_compressed(&mut self) -> Result<(), StoreError> {
        let Some(task) = self.compressing.take() else { return Ok(()) };
        let chunk = task.await??;
        let waiting_bytes: usize = self.compressed.iter().map(Vec::len).sum();
        if waiting_bytes > 0 && waiting_bytes + chunk.len() > TRANSACTION_BYTES {
            self.store_compressed().await?;
        }
        self.compressed.push(chunk);
        if self.stored_at.elapsed() > MAX_TRANSACTION_PAUSE {
            self.store_compressed().await?;
        }
        Ok(())
    }

    async fn store_compressed(&mut self) -> Result<(), StoreError> {
        self.wait_for_previous_transaction().await?;
        let (blobs, id, first) = (self.blobs.clone(), self.id.clone(), self.stored_count);
        let chunks = std::mem::take(&mut self.compressed);
        self.stored_count += chunks.len() as i64;
        self.stored_at = Instant::now();
        self.storing = Some(tokio::spawn(async move { blobs.put(&id, first, chunks).await }));
        Ok(())
    }

    async fn wait_for_previous_transaction(&mut self) -> Result<(), StoreError> {
        match self.storing.take() {
            Some(task) => task.await?,
            None => Ok(()),
        }
    }

    pub async fn finish(&mut self) -> Result<(), StoreError> {
        self.compress_buffer().await?;
        self.collect_compressed().await?;
        if !self.compressed.is_empty() {
            self.store_compressed().await?;
        }
        self.wait_for_previous_transaction().await
    }

    /// Deletes the chunks that were written. Any that cannot be deleted now are left to the sweep.
    pub async fn discard(mut self) {
        let _ = self.wait_for_previous_transaction().await;
        if let Err(error) = self.blobs.delete(&self.id).await {
            tracing::warn!(%error, "a refused upload is not deleted yet");
        }
    }
}
