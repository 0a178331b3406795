//! Uploaded binaries and debug files, which are a further input to an import.
//!
//! A profile's row says which symbol files its model was made with, and each load compares that with the files there
//! are. So adding a file changes no profile's row, and no race between servers can leave a model outdated.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::Stream;

use super::cache::Beside;
use super::importer::{ChildOutput, ImporterOptions, Task};
use super::ingest::ImportedModel;
use crate::binary::Disassembly;
use crate::import::WantedCode;
use crate::store::rows::symbol_files::{SymbolFile, fingerprint};
use crate::store::{Store, StoreError};

impl Store {
    /// The profiles that want the file are imported again when they are next loaded.
    pub async fn add_symbol_file(
        &self,
        name: &str,
        upload: impl Stream<Item = Result<Bytes, StoreError>>,
    ) -> Result<SymbolFile, StoreError> {
        let mut blob = self.blobs.writer();
        let inspected = self.receive(upload, &mut blob, Task::InspectSymbols, &Default::default()).await;
        match inspected.and_then(|reply| Ok(serde_json::from_slice(&reply.bytes)?)) {
            Ok(inspected) => self.publish_symbol_file(&inspected, name, blob).await,
            Err(error) => {
                blob.discard().await;
                Err(error)
            }
        }
    }

    /// Only an import can tell which builds a profile has. So if the store has symbols for any of them, `original` is
    /// imported a second time, with those. This then replaces `imported`, and returns the new encoded model.
    pub(in crate::store) async fn apply_symbol_files(
        &self,
        imported: &mut ImportedModel,
        original: impl Stream<Item = Result<Bytes, StoreError>>,
        options: ImporterOptions,
    ) -> Result<Option<Bytes>, StoreError> {
        let files = self.symbol_files_of(&imported.wanted_build_ids).await?;
        imported.symbols_used = fingerprint(&files);
        if files.is_empty() {
            return Ok(None);
        }
        let beside = imported.loaded.reservation.as_ref().map(Arc::downgrade).unwrap_or_default();
        let output = match self.import_with(&files, original, options, &beside).await {
            Ok(output) => output,
            // A symbol file must not keep a profile from opening.
            Err(error @ (StoreError::Import(_) | StoreError::Damaged(_))) => {
                tracing::warn!(%error, "a profile is imported without its symbol files");
                imported.outline.warnings.push(format!("The symbol files for this profile cannot be used: {error}."));
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let encoded = output.bytes.clone();
        let ImportedModel { loaded, outline, details, .. } = self.load_and_describe(output, None).await?;
        (imported.loaded, imported.outline, imported.details) = (loaded, outline, details);
        Ok(Some(encoded))
    }

    /// `None` unless the store has the binary itself.
    pub async fn disassemble(&self, wanted: &WantedCode) -> Result<Option<Disassembly>, StoreError> {
        let files = self.symbol_files_of(std::slice::from_ref(&wanted.build_id)).await?;
        if files.iter().all(|file| file.has_code == 0) {
            return Ok(None);
        }
        let permit = self.importer.imports.enter().await?;
        let folder = self.symbol_copies.folder_with(&files, &self.blobs, self.scratch()).await?;
        let job = self.importer.start(permit, self.importer.options, Task::Disassemble { symbols: folder.path() })?;
        let output = job.run(futures_util::stream::iter([Ok(serde_json::to_vec(wanted)?.into())])).await?;
        Ok(Some(serde_json::from_slice(&output.bytes)?))
    }

    async fn import_with(
        &self,
        files: &[SymbolFile],
        original: impl Stream<Item = Result<Bytes, StoreError>>,
        options: ImporterOptions,
        beside: &Beside,
    ) -> Result<ChildOutput, StoreError> {
        // The permit comes first, so that only the running imports need copies of their files.
        let permit = self.importer.imports.enter().await?;
        let folder = self.symbol_copies.folder_with(files, &self.blobs, self.scratch()).await?;
        self.importer.start(permit, options, Task::Import { symbols: Some(folder.path()), beside })?.run(original).await
    }
}
