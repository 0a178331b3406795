//! From an upload to a stored profile, and from a stored profile to an open one.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::task::spawn_blocking;

use super::blobs::BlobWriter;
use super::describe::describe;
use super::profiles::Stored;
use super::{Details, Outline, Store, StoreError};
use crate::profile::{ImportError, encoding};
use crate::view::Open;

#[derive(Default)]
pub struct NewProfile {
    pub name: String,
    pub tags: BTreeMap<String, String>,
    /// The query string of the view that it opens on.
    pub view: String,
}

/// A profile whose blobs are written, but which nobody can see yet.
pub struct Imported {
    pub open: Arc<Open>,
    pub(super) outline: Outline,
    pub(super) details: Details,
}

pub(super) struct Written<'a> {
    pub imported: &'a Imported,
    pub original: &'a BlobWriter,
    pub model: &'a BlobWriter,
}

impl Store {
    /// Imports and stores a file, and returns the profile's id. `accept` may still refuse the result.
    /// On any error nothing is left behind.
    pub async fn add<E: From<StoreError>>(
        &self,
        new: &NewProfile,
        upload: impl Stream<Item = Result<Bytes, StoreError>>,
        accept: impl FnOnce(&Arc<Open>) -> Result<(), E>,
    ) -> Result<String, E> {
        let (mut original, mut model) = (self.blobs.writer(), self.blobs.writer());
        let outcome = async {
            let imported = self.import(upload, Some(&mut original), &mut model).await?;
            accept(&imported.open)?;
            Ok(imported)
        };
        let imported = match outcome.await {
            Ok(imported) => imported,
            Err(error) => {
                original.discard().await;
                model.discard().await;
                return Err(error);
            }
        };
        self.open.insert(model.id.clone(), imported.open.clone());
        // A commit that reports an error may still have happened, so the sweep decides about these blobs.
        Ok(self.publish(new, Written { imported: &imported, original: &original, model: &model }).await?)
    }

    async fn import(
        &self,
        upload: impl Stream<Item = Result<Bytes, StoreError>>,
        mut original: Option<&mut BlobWriter>,
        model: &mut BlobWriter,
    ) -> Result<Imported, StoreError> {
        let mut job = self.importer.start().await?;
        let (mut upload, mut early) = (pin!(upload), None);
        while let Some(bytes) = upload.try_next().await? {
            if let Some(original) = &mut original {
                self.check_size(original.size + bytes.len() as u64)?;
                original.write(&bytes).await?;
            }
            if early.is_none() && !job.feed(&bytes).await? {
                early = Some(job.finish().await?);
            }
        }
        let encoded =
            async { Ok::<_, StoreError>(if let Some(encoded) = early { encoded } else { job.finish().await? }) };
        let kept = async { if let Some(original) = original { original.finish().await } else { Ok(()) } };
        let (encoded, kept) = tokio::join!(encoded, kept);
        let encoded = Bytes::from(kept.and(encoded)?);
        let bytes = encoded.clone();
        let imported = spawn_blocking(move || {
            let open = Arc::new(Open::new(encoding::decode(&bytes)?));
            let (outline, details) = describe(&open).map_err(|error| StoreError::Failed(error.message))?;
            Ok(Imported { open, outline, details })
        });
        model.write(&encoded).await?;
        model.finish().await?;
        imported.await?
    }

    pub fn check_size(&self, size: u64) -> Result<(), StoreError> {
        let limit = self.importer.options.max_upload;
        if size > limit { Err(ImportError::past_size("the upload", limit, "--max-upload").into()) } else { Ok(()) }
    }

    /// Reads the database every time, so that a deletion on another server counts at once.
    pub async fn load(&self, id: &str) -> Result<Arc<Open>, StoreError> {
        let stored = self.stored(id).await?;
        let load = async {
            if stored.model_version != encoding::VERSION {
                return self.import_again(id, &stored).await;
            }
            let chunks: Vec<Bytes> = self.blobs.read(&stored.model).try_collect().await?;
            Ok(Arc::new(Open::new(spawn_blocking(move || encoding::decode(&chunks.concat())).await??)))
        };
        self.open.get_or_insert_async(&stored.model, load).await
    }

    async fn import_again(&self, id: &str, stored: &Stored) -> Result<Arc<Open>, StoreError> {
        let mut model = self.blobs.writer();
        let imported = self.import(self.blobs.read(&stored.original), None, &mut model).await?;
        if self.replace_model(id, &stored.model, &model.id, &imported).await? {
            self.open.insert(model.id, imported.open.clone());
            self.blobs.delete(&stored.model).await?;
        } else {
            model.discard().await;
        }
        Ok(imported.open)
    }

    /// The uploaded bytes and their number.
    pub async fn original(
        &self,
        id: &str,
    ) -> Result<(impl Stream<Item = Result<Bytes, StoreError>> + use<>, u64), StoreError> {
        let stored = self.stored(id).await?;
        Ok((self.blobs.read(&stored.original), stored.original_size as u64))
    }

    /// The originals of `parts`, given by id and name, as a tar archive.
    pub async fn archive(
        &self,
        parts: &[(String, String)],
    ) -> Result<impl Stream<Item = Result<Bytes, StoreError>> + use<>, StoreError> {
        let zeros = |count: u64| stream::iter([Ok(Bytes::from(vec![0; count as usize]))]);
        let mut entries = Vec::new();
        for (id, name) in parts {
            let (content, size) = self.original(id).await?;
            let mut header = tar::Header::new_gnu();
            header.set_size(size);
            header.set_mode(0o644);
            // With no data, the builder writes just the headers, however long the name is.
            let mut headers = tar::Builder::new(Vec::new());
            let name = name.replace(['/', '\\'], "_");
            headers.append_data(
                &mut header,
                if name.starts_with('.') { format!("_{name}") } else { name },
                std::io::empty(),
            )?;
            let headers = stream::iter([Ok(Bytes::from(headers.get_ref().clone()))]);
            entries.push(headers.chain(content).chain(zeros(size.next_multiple_of(512) - size)));
        }
        Ok(stream::iter(entries).flatten().chain(zeros(1024)))
    }
}
