//! From an upload to a stored profile.
//!
//! Blobs are written first, and one small commit then publishes the profile. A sweep removes blobs without a profile.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::cache::Beside;
use super::describe::{describe, wanted_build_ids};
use super::importer::{ChildOutput, ImportJob, ImporterOptions, Task};
use super::progress::{ImportStage, SharedProgress};
use super::upload_size::UploadStart;
use crate::store::backend::blobs::BlobWriter;
use crate::store::rows::sums::NewMerge;
use crate::store::rows::symbol_files::fingerprint;
use crate::store::{Details, Outline, Permit, Store, StoreError};
use crate::view::{self, LoadedProfile};

/// An import runs while its upload arrives, as long as the upload keeps up this rate. The upload may fall behind the
/// rate by `STREAMING_PAUSE` in all. A slower upload is stored first and imported afterwards, so that it does not
/// occupy one of the few import processes.
const STREAMING_BYTES_PER_SECOND: f64 = (4 << 20) as f64;
const STREAMING_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct NewProfile {
    pub name: String,
    pub tags: BTreeMap<String, String>,
    /// The query string of the view that it opens on.
    pub view: String,
    /// Its place in a history, in seconds since 1970. By default that is when it is added.
    pub time: Option<i64>,
    pub progress: Arc<SharedProgress>,
    /// The size that its sender has announced, or 0.
    pub stated_size: u64,
    /// `None` for an upload.
    pub merge: Option<NewMerge>,
}

/// A model fresh from an import, loaded and with the description that goes into its profile's row.
pub(in crate::store) struct ImportedModel {
    pub loaded: Arc<LoadedProfile>,
    pub outline: Outline,
    pub details: Details,
    pub wanted_build_ids: Vec<String>,
    /// The fingerprint of the symbol files that it was imported with.
    pub symbols_used: String,
}

/// The import of an upload that is still arriving.
enum StreamingImport {
    Running {
        job: Box<ImportJob>,
        /// How long the import has waited for the upload's bytes so far.
        waited: Duration,
    },
    /// The importer needed only the start of the file. This holds the encoded model.
    Finished(ChildOutput),
    /// No import process was free, or the upload was too slow. The file is imported once it is stored.
    NotRunning,
}

impl Store {
    /// Imports and stores a file, and returns the profile's id. `accept` may still refuse the result.
    /// On any error nothing is left behind.
    pub async fn add<E: From<StoreError>, Accepted: Future<Output = Result<(), E>>>(
        &self,
        new: &NewProfile,
        upload: impl Stream<Item = Result<Bytes, StoreError>>,
        accept: impl FnOnce(Arc<LoadedProfile>) -> Accepted,
    ) -> Result<String, E> {
        let (mut original, mut model) = (self.blobs.writer(), self.blobs.writer());
        let outcome = async {
            let task = Task::Import { symbols: None, beside: &Beside::new() };
            let encoded = self.receive(upload, &mut original, task, new).await?;
            let mut imported = self.load_and_describe(encoded, Some(&mut model)).await?;
            let stored = self.blobs.read(&original.id);
            if let Some(encoded) = self.apply_symbol_files(&mut imported, stored, self.importer.options).await? {
                std::mem::replace(&mut model, self.blobs.writer()).discard().await;
                model.write(&encoded).await?;
                model.finish().await?;
            }
            accept(imported.loaded.clone()).await?;
            Ok(imported)
        };
        let imported = match outcome.await {
            Ok(imported) => imported,
            Err(error) => {
                model.discard().await;
                original.discard().await;
                return Err(error);
            }
        };
        match self.publish(new, &imported, &original, &model).await {
            Ok(id) => {
                self.cache.insert(model.id, &imported.loaded);
                Ok(id)
            }
            Err(refusal @ StoreError::Import(_)) => {
                model.discard().await;
                original.discard().await;
                Err(refusal.into())
            }
            // A commit that reports an error may still have happened, so the blobs are not discarded here. The sweep
            // deletes them if they have no profile.
            Err(error) => Err(error.into()),
        }
    }

    /// Stores the upload as `original`, and gives what a child process makes of it.
    pub(in crate::store) async fn receive(
        &self,
        upload: impl Stream<Item = Result<Bytes, StoreError>>,
        original: &mut BlobWriter,
        task: Task<'_>,
        NewProfile { progress, stated_size, .. }: &NewProfile,
    ) -> Result<ChildOutput, StoreError> {
        let importer = &self.importer;
        importer.imports.check_room()?;
        let _arriving = importer.uploads.enter().await?;
        let mut streaming = match importer.imports.try_enter() {
            Some(permit) => StreamingImport::Running {
                job: Box::new(importer.start(permit, importer.options, task)?),
                waited: Duration::ZERO,
            },
            None => StreamingImport::NotRunning,
        };
        let (mut upload, mut start) = (pin!(upload), UploadStart::default());
        while let Some(bytes) = streaming.wait_for(upload.try_next(), original.size).await? {
            start.extend(&bytes);
            let may_be_tar = matches!(task, Task::Import { .. }) && start.may_be_tar();
            self.check_size((*stated_size).max(original.size + bytes.len() as u64), may_be_tar)?;
            original.write(&bytes).await?;
            progress.lock().received = original.size;
            streaming.feed(&bytes).await?;
            match streaming {
                StreamingImport::NotRunning => progress.start_over(ImportStage::Receiving),
                _ => _ = progress.add_read(bytes.len()),
            }
        }
        progress.enter(ImportStage::Building);
        match streaming {
            StreamingImport::Running { mut job, .. } => {
                let (encoded, stored) = tokio::join!(job.finish(), original.finish());
                stored.and(encoded)
            }
            StreamingImport::Finished(encoded) => original.finish().await.map(|()| encoded),
            StreamingImport::NotRunning => {
                progress.start_over(ImportStage::Waiting);
                original.finish().await?;
                let report = |bytes: &Bytes| {
                    if progress.add_read(bytes.len()) == original.size {
                        progress.enter(ImportStage::Building);
                    }
                };
                self.import(self.blobs.read(&original.id).inspect_ok(report), importer.options, task).await
            }
        }
    }

    /// Waits for a turn, and gives what a child process makes of the file.
    pub(in crate::store) async fn import(
        &self,
        file: impl Stream<Item = Result<Bytes, StoreError>>,
        options: ImporterOptions,
        task: Task<'_>,
    ) -> Result<ChildOutput, StoreError> {
        self.importer.start(self.importer.imports.enter().await?, options, task)?.run(file).await
    }

    /// Imports a file that the server has made for one request, with the store's symbol files, and keeps nothing of it.
    pub async fn import_unstored(&self, file: Bytes) -> Result<Arc<LoadedProfile>, StoreError> {
        let (bytes, options) = (|| stream::iter([Ok(file.clone())]), self.importer.options.for_stored_file());
        let encoded = self.import(bytes(), options, Task::Import { symbols: None, beside: &Beside::new() }).await?;
        let mut imported = self.load_and_describe(encoded, None).await?;
        self.apply_symbol_files(&mut imported, bytes(), options).await?;
        Ok(imported.loaded)
    }

    /// Loads and describes an encoded model, and meanwhile writes it to `blob` if there is one.
    pub(in crate::store) async fn load_and_describe(
        &self,
        ChildOutput { bytes: encoded, reservation }: ChildOutput,
        blob: Option<&mut BlobWriter>,
    ) -> Result<ImportedModel, StoreError> {
        let loading = self.load_gate.enter().await?;
        let bytes = encoded.clone();
        let imported = spawn_blocking(move || {
            let _loading = loading;
            let loaded = Arc::new(view::stored::decode(&bytes, reservation)?);
            let (outline, details) = describe(&loaded).map_err(|error| StoreError::Failed(error.to_string()))?;
            let wanted_build_ids = wanted_build_ids(&loaded.profile);
            Ok(ImportedModel { loaded, outline, details, wanted_build_ids, symbols_used: fingerprint(&[]) })
        });
        if let Some(blob) = blob {
            blob.write(&encoded).await?;
            blob.finish().await?;
        }
        imported.await?
    }

    /// Counts a body that is about to be read into memory against `--max-uploads`.
    pub async fn admit_upload(&self) -> Result<Permit, StoreError> {
        self.importer.uploads.enter().await
    }

    pub fn check_size(&self, size: u64, may_be_tar: bool) -> Result<(), StoreError> {
        Ok(self.importer.options.check_size(size, may_be_tar)?)
    }
}

impl StreamingImport {
    /// Waits for the upload's next bytes, and gives up the import if they come too slowly.
    async fn wait_for<T>(&mut self, next_bytes: impl Future<Output = T>, received: u64) -> T {
        let mut next_bytes = pin!(next_bytes);
        if let Self::Running { waited, .. } = self {
            let allowed = STREAMING_PAUSE + Duration::from_secs_f64(received as f64 / STREAMING_BYTES_PER_SECOND);
            let started = Instant::now();
            if let Ok(bytes) = timeout(allowed.saturating_sub(*waited), &mut next_bytes).await {
                *waited += started.elapsed();
                return bytes;
            }
            *self = Self::NotRunning;
        }
        next_bytes.await
    }

    async fn feed(&mut self, bytes: &[u8]) -> Result<(), StoreError> {
        if let Self::Running { job, .. } = self
            && !job.feed(bytes).await?
        {
            *self = Self::Finished(job.finish().await?);
        }
        Ok(())
    }
}
