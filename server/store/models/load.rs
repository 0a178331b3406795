//! From a stored profile to a loaded one. A model that is outdated, damaged or without the latest
//! symbols is made again from its original.

use std::cmp::Ordering;
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use tokio::task::spawn_blocking;

use super::cache::Beside;
use super::importer::Task;
use super::ingest::ImportedModel;
use crate::profile::encoding::Footprint;
use crate::profile::{encoding, legacy};
use crate::store::rows::profiles::ProfileBlobs;
use crate::store::{Store, StoreError};
use crate::view::engine::redacted::redact;
use crate::view::{self, LoadedProfile, Sharing};

pub const EARLIER_READING: &str = "This is the profile as an earlier release read it.";

/// A profile that has just been loaded, and that nothing else holds.
struct FreshModel {
    loaded: Arc<LoadedProfile>,
    /// See [`ProfileBlobs::cache_key`].
    cache_key: String,
}

impl Store {
    /// Reads the database every time, so that a deletion on another server counts at once.
    pub async fn load(self: &Arc<Self>, id: &str) -> Result<Arc<LoadedProfile>, StoreError> {
        self.load_as(id, None).await
    }

    /// With `sharing`, the profile lacks its private parts.
    pub async fn load_as(
        self: &Arc<Self>,
        id: &str,
        sharing: Option<Arc<Sharing>>,
    ) -> Result<Arc<LoadedProfile>, StoreError> {
        self.load_beside(id, sharing, Beside::new()).await
    }

    /// Loads the other side of a comparison, in the same form as `main`. The two may together be larger than the cache.
    pub async fn load_base(self: &Arc<Self>, id: &str, main: &LoadedProfile) -> Result<Arc<LoadedProfile>, StoreError> {
        self.load_beside(id, main.sharing.clone(), main.reservation.as_ref().map(Arc::downgrade).unwrap_or_default())
            .await
    }

    async fn load_beside(
        self: &Arc<Self>,
        id: &str,
        sharing: Option<Arc<Sharing>>,
        beside: Beside,
    ) -> Result<Arc<LoadedProfile>, StoreError> {
        let form = sharing.as_ref().map_or(String::new(), |sharing| format!(" shared {}", sharing.fingerprint()));
        if let Some(loaded) = self.cache.get(&(self.profile_blobs(id).await?.cache_key() + &form)) {
            return Ok(loaded);
        }
        let (store, id) = (self.clone(), id.to_owned());
        // In a task of its own, the work is not lost when the client leaves.
        let load = tokio::spawn(async move {
            let _only_loader = store.cache.lock_for_loading(&id).await;
            let stored = store.profile_blobs(&id).await?;
            if let Some(loaded) = store.cache.get(&(stored.cache_key() + &form)) {
                return Ok(loaded);
            }
            let FreshModel { mut loaded, cache_key } = store.read_or_rebuild(&stored, &beside).await?;
            if let Some(sharing) = sharing {
                let _loading = store.load_gate.enter().await?;
                let redacted = spawn_blocking(move || redact(loaded, sharing)).await?;
                loaded = redacted.map_err(|error| StoreError::Failed(error.to_string()))?;
            }
            store.cache.insert(cache_key + &form, &loaded);
            Ok(loaded)
        });
        load.await?
    }

    /// Imports a profile again if its symbol files have changed, so that its row describes it as it now opens.
    pub async fn refresh(self: &Arc<Self>, id: &str) -> Result<(), StoreError> {
        if !self.profile_blobs(id).await?.has_current_symbols() {
            self.load(id).await?;
        }
        Ok(())
    }

    /// Imports again every profile that an earlier release stored, newest first, so that the list has today's totals.
    pub async fn upgrade_models(self: &Arc<Self>) -> Result<(), StoreError> {
        let mut before = i64::MAX;
        while let Some((seq, id)) = self.newest_outdated(before).await? {
            match self.load(&id).await {
                Ok(_) | Err(StoreError::NotFound(_)) => {}
                Err(error @ (StoreError::Busy(_) | StoreError::Unavailable(_))) => return Err(error),
                Err(error) => tracing::warn!(id, %error, "a profile cannot be imported again"),
            }
            before = seq;
        }
        Ok(())
    }

    async fn read_or_rebuild(&self, stored: &ProfileBlobs, beside: &Beside) -> Result<FreshModel, StoreError> {
        let as_stored = |loaded| FreshModel { loaded, cache_key: stored.cache_key() };
        match stored.model_version.cmp(&encoding::VERSION) {
            Ordering::Equal if !stored.has_current_symbols() => match self.rebuild(stored, beside).await {
                Err(StoreError::Import(_) | StoreError::Damaged(_)) => {
                    self.read_model(stored, beside).await.map(as_stored)
                }
                outcome => outcome,
            },
            Ordering::Equal => match self.read_model(stored, beside).await {
                Err(StoreError::Damaged(problem)) => {
                    tracing::warn!(id = stored.id, problem, "a model is damaged, and is made again from its original");
                    self.rebuild(stored, beside).await
                }
                outcome => outcome.map(as_stored),
            },
            Ordering::Less => match self.rebuild(stored, beside).await {
                Err(error @ (StoreError::Import(_) | StoreError::Damaged(_))) => {
                    self.read_outdated_model(stored, beside, &error).await.map(as_stored).map_err(|_| error)
                }
                outcome => outcome,
            },
            // A newer server shares the store. Its model stays as it is, and this server keeps its own only in memory.
            Ordering::Greater => Ok(as_stored(self.import_original(stored, beside).await?.0.loaded)),
        }
    }

    async fn read_model(&self, stored: &ProfileBlobs, beside: &Beside) -> Result<Arc<LoadedProfile>, StoreError> {
        let mut chunks = pin!(self.blobs.read(&stored.model));
        let mut bytes = Vec::from(chunks.try_next().await?.unwrap_or_default());
        let reservation = self.cache.reserve(encoding::stated_footprint(&bytes), beside).await?;
        let _loading = self.load_gate.enter().await?;
        while let Some(chunk) = chunks.try_next().await? {
            bytes.extend_from_slice(&chunk);
        }
        let loaded = spawn_blocking(move || view::stored::decode(&bytes, Some(reservation))).await?;
        loaded.map(Arc::new).map_err(|error| StoreError::Damaged(format!("it cannot be decoded: {error}")))
    }

    /// Decodes a model of an earlier version. This is the last resort, for a profile whose original does not import.
    async fn read_outdated_model(
        &self,
        stored: &ProfileBlobs,
        beside: &Beside,
        cause: &StoreError,
    ) -> Result<Arc<LoadedProfile>, StoreError> {
        // An outdated model may not state the memory that it needs, which is rarely more than this many times its
        // encoded size.
        const GROWTH: u64 = 12;
        let size =
            self.blobs.read(&stored.model).try_fold(0, async |size, chunk| Ok(size + chunk.len() as u64)).await?;
        let reservation =
            self.cache.reserve(Footprint { total: size * GROWTH, ..Footprint::default() }, beside).await?;
        let _loading = self.load_gate.enter().await?;
        let bytes: Vec<u8> = self.blobs.read(&stored.model).map_ok(Vec::from).try_concat().await?;
        let version = stored.model_version;
        let warning = format!("{EARLIER_READING} It cannot be imported again: {cause}.");
        tracing::warn!(id = stored.id, %cause, "a profile cannot be imported again, and keeps its earlier model");
        let load = move || {
            let mut profile = legacy::decode(version, &bytes)?;
            profile.about.warnings.push(warning);
            let mut loaded = LoadedProfile::new(profile);
            loaded.reservation = Some(reservation);
            Ok(Arc::new(loaded))
        };
        spawn_blocking(load).await?
    }

    /// Also returns the encoded model.
    async fn import_original(
        &self,
        stored: &ProfileBlobs,
        beside: &Beside,
    ) -> Result<(ImportedModel, Bytes), StoreError> {
        let options = self.importer.options.for_stored_file();
        let output = self.import(self.read_original(stored), options, Task::Import { symbols: None, beside }).await?;
        let encoded = output.bytes.clone();
        let mut imported = self.load_and_describe(output, None).await?;
        let with_symbols = self.apply_symbol_files(&mut imported, self.read_original(stored), options).await?;
        Ok((imported, with_symbols.unwrap_or(encoded)))
    }

    /// Imports the original again, and stores the new model if it can.
    async fn rebuild(&self, stored: &ProfileBlobs, beside: &Beside) -> Result<FreshModel, StoreError> {
        let (imported, encoded) = self.import_original(stored, beside).await?;
        let (mut model, mut cache_key) = (self.blobs.writer(), stored.cache_key());
        let written = model.write(&encoded).await.and(model.finish().await);
        let replaced = match written {
            Ok(()) => self.replace_model(stored, &model.id, &imported).await,
            Err(error) => Err(error),
        };
        match replaced {
            Ok(true) => {
                self.cache.remove(&stored.model);
                cache_key = model.id;
                self.blobs.sweep_or_warn().await;
            }
            Ok(false) | Err(StoreError::DiskFull) => model.discard().await,
            // The commit may have happened, so the blob is left for the sweep, which deletes it only if it is unused.
            Err(error) => tracing::warn!(id = stored.id, %error, "a new model is used, but is not stored"),
        }
        Ok(FreshModel { loaded: imported.loaded, cache_key })
    }
}
