//! Large values, written in chunks of a short transaction each so that an upload blocks nobody.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use sqlx::FromRow;
use tokio::task::{JoinHandle, spawn_blocking};

use super::bucket::Bucket;
use crate::store::error::missing_chunk;
use crate::store::stamps::random_text;
use crate::store::{Database, Location, StoreError, now};

/// Small enough that one chunk never fills the room that a deletion needs in SQLite's log.
const CHUNK_BYTES: usize = 1 << 20;
/// Earlier releases wrote chunks of this size.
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
    chunks: i64,
    /// The previous chunk, which is compressed and stored while the next one fills.
    storing: Option<JoinHandle<Result<(), StoreError>>>,
}

/// Where a blob's chunks are.
#[derive(Clone, Copy, FromRow)]
pub(in crate::store) struct Place {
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
        BlobWriter { id: random_text(20), size: 0, blobs: self.clone(), buffer: Vec::new(), chunks: 0, storing: None }
    }

    /// The blob's row comes first, so that the sweep knows of every chunk.
    pub(in crate::store) async fn put(&self, id: &str, number: i64, packed: Vec<u8>) -> Result<(), StoreError> {
        self.database.check_room().await?;
        let mut transaction = self.database.write.begin().await?;
        sqlx::query(
            "INSERT INTO blobs (id, in_use, touched_at, chunks, stored_size, in_bucket) VALUES ($1, 0, $2, 1, $3, $4)
             ON CONFLICT (id) DO UPDATE SET touched_at = $2, chunks = blobs.chunks + 1, stored_size = blobs.stored_size + $3",
        )
        .bind(id)
        .bind(now())
        .bind(packed.len() as i64)
        .bind(i64::from(self.bucket.is_some()))
        .execute(&mut *transaction)
        .await?;
        if let Some(bucket) = &self.bucket {
            transaction.commit().await?;
            return bucket.put(id, number, packed).await;
        }
        let insert = sqlx::query("INSERT INTO chunks (blob, number, bytes) VALUES ($1, $2, $3)");
        insert.bind(id).bind(number).bind(packed).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    fn bucket_of(&self, place: Place) -> Result<Option<&Bucket>, StoreError> {
        let missing = || StoreError::Unavailable("the profile is in a bucket, but --blobs names none".into());
        (place.in_bucket != 0).then(|| self.bucket.as_ref().ok_or_else(missing)).transpose()
    }

    pub(in crate::store) async fn get(&self, id: &str, place: Place, number: i64) -> Result<Vec<u8>, StoreError> {
        if let Some(bucket) = self.bucket_of(place)? {
            return bucket.get(id, number).await;
        }
        let select = sqlx::query_scalar("SELECT bytes FROM chunks WHERE blob = $1 AND number = $2");
        select.bind(id).bind(number).fetch_optional(&self.database.read).await?.ok_or_else(missing_chunk)
    }

    pub(in crate::store) async fn place(&self, id: &str) -> Result<Option<Place>, StoreError> {
        Ok(sqlx::query_as("SELECT chunks, in_bucket FROM blobs WHERE id = $1")
            .bind(id)
            .fetch_optional(&self.database.read)
            .await?)
    }

    pub fn read(&self, id: &str) -> impl Stream<Item = Result<Bytes, StoreError>> + Send + use<> {
        let (blobs, id) = (self.clone(), id.to_owned());
        let chunks = async move {
            let place = blobs.place(&id).await?.ok_or_else(missing_chunk)?;
            let chunk = move |number| {
                let (blobs, id) = (blobs.clone(), id.clone());
                async move {
                    let packed = blobs.get(&id, place, number).await?;
                    spawn_blocking(move || unpack(number, &packed)).await?
                }
            };
            Ok::<_, StoreError>(stream::iter(0..place.chunks).map(chunk).buffered(2))
        };
        stream::once(chunks).try_flatten()
    }

    pub async fn delete(&self, id: &str) -> Result<(), StoreError> {
        let Some(place) = self.place(id).await? else { return Ok(()) };
        // From the last to the first, a new blob leaves the end of the file, and no other page has to move.
        for number in (0..place.chunks).rev() {
            if let Some(bucket) = self.bucket_of(place)? {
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

    /// Deletes the blobs that no profile has. `is_alone` says that no upload can be running anywhere.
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

/// One zstd frame with a checksum of its content.
fn pack(plain: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    compressor.compress(plain)
}

/// zstd verifies the checksum of a frame that has one. Those of earlier releases have none.
fn unpack(number: i64, packed: &[u8]) -> Result<Bytes, StoreError> {
    let plain = zstd::bulk::decompress(packed, MAX_CHUNK_BYTES);
    plain.map(Bytes::from).map_err(|error| StoreError::Damaged(format!("chunk {number}: {error}")))
}

impl BlobWriter {
    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<(), StoreError> {
        self.size += bytes.len() as u64;
        while !bytes.is_empty() {
            let part;
            (part, bytes) = bytes.split_at(bytes.len().min(CHUNK_BYTES - self.buffer.len()));
            self.buffer.extend_from_slice(part);
            if self.buffer.len() == CHUNK_BYTES {
                self.store_buffer().await?;
                self.buffer.reserve_exact(CHUNK_BYTES);
            }
        }
        Ok(())
    }

    async fn store_buffer(&mut self) -> Result<(), StoreError> {
        self.settle().await?;
        let (blobs, id, number, plain) =
            (self.blobs.clone(), self.id.clone(), self.chunks, std::mem::take(&mut self.buffer));
        self.chunks += 1;
        self.storing = Some(tokio::spawn(async move {
            let packed = spawn_blocking(move || pack(&plain)).await??;
            blobs.put(&id, number, packed).await
        }));
        Ok(())
    }

    async fn settle(&mut self) -> Result<(), StoreError> {
        match self.storing.take() {
            Some(task) => task.await?,
            None => Ok(()),
        }
    }

    pub async fn finish(&mut self) -> Result<(), StoreError> {
        self.store_buffer().await?;
        self.settle().await
    }

    /// What cannot be deleted now is left to the sweep.
    pub async fn discard(mut self) {
        let _ = self.settle().await;
        if let Err(error) = self.blobs.delete(&self.id).await {
            tracing::warn!(%error, "a refused upload is not deleted yet");
        }
    }
}
