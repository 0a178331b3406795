//! How large an upload may be.
//!
//! A folder arrives as a tar archive, and the ranks of a large job add up to more than any one file. So by default only
//! `--max-unpacked` bounds a tar archive. A `--max-upload` that is given bounds every upload.

use super::importer::ImporterOptions;
use crate::import::archive::{TAR_MARK, TAR_MARK_PLACE};
use crate::profile::ImportError;

const DEFAULT_MAX_FILE: u64 = 4 << 30;

impl ImporterOptions {
    pub fn max_file(&self) -> u64 {
        self.max_upload.unwrap_or(DEFAULT_MAX_FILE)
    }

    pub fn check_size(&self, size: u64, may_be_tar: bool) -> Result<(), ImportError> {
        let is_exempt = may_be_tar && self.max_upload.is_none() && size > DEFAULT_MAX_FILE;
        let (limit, flag) =
            if is_exempt { (self.limits.max_unpacked, "--max-unpacked") } else { (self.max_file(), "--max-upload") };
        if size > limit { Err(ImportError::past_size("the upload", limit, flag)) } else { Ok(()) }
    }
}

/// As many of an upload's first bytes as tell whether it is a tar archive.
#[derive(Default)]
pub(super) struct UploadStart(Vec<u8>);

impl UploadStart {
    pub fn extend(&mut self, bytes: &[u8]) {
        self.0.extend(bytes.iter().take(TAR_MARK_PLACE.end - self.0.len()));
    }

    pub fn may_be_tar(&self) -> bool {
        self.0.get(TAR_MARK_PLACE).is_none_or(|mark| mark == TAR_MARK)
    }
}
