//! How far an upload's import is.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ImportStage {
    /// The file is arriving, and will be read once it is whole.
    #[default]
    Receiving,
    /// The file is whole, and waits for other imports.
    Waiting,
    /// The importer reads the file, which may still be arriving.
    Reading,
    /// The file is read. Its stacks and names are put in order, and the profile is stored.
    Building,
    /// The profile is stored, or the file is refused.
    Ended,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct ImportProgress {
    pub stage: ImportStage,
    /// The bytes of the file that have arrived.
    pub received: u64,
    /// The bytes of the file that the importer has been given.
    pub read: u64,
}

/// Written by an import, and read by whoever asks about it.
#[derive(Default)]
pub struct SharedProgress(Mutex<ImportProgress>);

impl SharedProgress {
    pub fn lock(&self) -> MutexGuard<'_, ImportProgress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn enter(&self, stage: ImportStage) {
        self.lock().stage = stage;
    }

    /// The file will be read from its start.
    pub(super) fn start_over(&self, stage: ImportStage) {
        let mut progress = self.lock();
        (progress.stage, progress.read) = (stage, 0);
    }

    /// Returns the bytes that are read in all.
    pub(super) fn add_read(&self, bytes: usize) -> u64 {
        let mut progress = self.lock();
        progress.stage = ImportStage::Reading;
        progress.read += bytes as u64;
        progress.read
    }
}
