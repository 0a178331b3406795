//! Uploaded binaries and debug files, which are a further input to an import.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use tokio::io::AsyncWriteExt;

use super::importer::{ImporterOptions, InspectedFile, Task};
use super::ingest::ImportedModel;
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
        match inspected.and_then(|reply| Ok(serde_json::from_slice(&reply)?)) {
            Ok(InspectedFile { build_id, contents }) => {
                self.publish_symbol_file(&build_id, contents, name, &blob).await
            }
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
        let encoded = match self.import_with(&files, original, options).await {
            Ok(encoded) => Bytes::from(encoded),
            // A symbol file must not keep a profile from opening.
            Err(error @ (StoreError::Import(_) | StoreError::Damaged(_))) => {
                tracing::warn!(%error, "a profile is imported without its symbol files");
                imported.outline.warnings.push(format!("The symbol files for this profile cannot be used: {error}."));
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let ImportedModel { loaded, outline, details, .. } = self.load_and_describe(encoded.clone(), None).await?;
        (imported.loaded, imported.outline, imported.details) = (loaded, outline, details);
        Ok(Some(encoded))
    }

    async fn import_with(
        &self,
        files: &[SymbolFile],
        original: impl Stream<Item = Result<Bytes, StoreError>>,
        options: ImporterOptions,
    ) -> Result<Vec<u8>, StoreError> {
        // The permit comes first, so that only the running imports have copies of their files.
        let permit = self.importer.imports.enter().await?;
        tokio::fs::create_dir_all(self.scratch()).await?;
        let folder = tempfile::tempdir_in(self.scratch())?;
        for file in files {
            let mut copy = tokio::fs::File::create(folder.path().join(file.seq.to_string())).await?;
            let mut chunks = pin!(self.blobs.read(&file.blob));
            while let Some(chunk) = chunks.try_next().await? {
                copy.write_all(&chunk).await?;
            }
            copy.flush().await?;
        }
        self.importer.start(permit, options, Task::Import { symbols: Some(folder.path()) })?.run(original).await
    }
}
