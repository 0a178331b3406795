//! The uploads whose progress a client may ask for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::HeaderMap;

use super::http::error::{ApiError, Result};
use crate::store::{ImportProgress, ImportStage, SharedProgress};

const UPLOAD_ID: &str = "upload-id";
/// An id must be long enough that nobody else picks or guesses it.
const ID_LENGTHS: std::ops::RangeInclusive<usize> = 16..=64;

/// The uploads that have an id. One that has ended is kept until the next begins.
#[derive(Default)]
pub struct WatchedUploads(Mutex<HashMap<String, Arc<SharedProgress>>>);

/// The map holds one reference, and an upload holds another until it is answered.
fn is_in_flight(progress: &Arc<SharedProgress>) -> bool {
    Arc::strong_count(progress) > 1
}

impl WatchedUploads {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Arc<SharedProgress>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where the import of an upload with these headers reports to.
    pub fn watch(&self, headers: &HeaderMap) -> Result<Arc<SharedProgress>> {
        let progress = Arc::default();
        let Some(id) = headers.get(UPLOAD_ID) else { return Ok(progress) };
        let is_valid = |id: &&str| {
            ID_LENGTHS.contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let id = (id.to_str().ok().filter(is_valid))
            .ok_or_else(|| ApiError::invalid("Upload-Id: use 16 to 64 random letters, digits and hyphens"))?;
        let mut uploads = self.lock();
        uploads.retain(|_, progress| is_in_flight(progress));
        uploads.insert(id.into(), Arc::clone(&progress));
        Ok(progress)
    }

    pub fn progress_of(&self, id: &str) -> Option<ImportProgress> {
        let uploads = self.lock();
        let shared = uploads.get(id)?;
        let progress = *shared.lock();
        Some(if is_in_flight(shared) { progress } else { ImportProgress { stage: ImportStage::Ended, ..progress } })
    }
}
