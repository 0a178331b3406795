use std::fmt::Display;
use std::io;

use crate::limits::show_size;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    /// The file is no profile, or is damaged. The text says what was found and what to do.
    #[error("{0}")]
    Unreadable(String),
    /// The file is past a limit. The text names the limit and its flag.
    #[error("{0}")]
    TooLarge(String),
    /// The computer failed and not the file, as when a temporary file cannot be written.
    #[error("{0}")]
    System(io::Error),
}

impl ImportError {
    pub fn unreadable(message: impl Display) -> Self {
        Self::Unreadable(message.to_string())
    }

    pub fn past_size(what: &str, limit: u64, flag: &str) -> Self {
        Self::TooLarge(format!("{what} is larger than the limit of {}; {flag} raises it", show_size(limit)))
    }

    pub fn too_deep(limit: u64) -> Self {
        Self::TooLarge(format!("a stack is deeper than the limit of {limit} frames; --max-depth raises it"))
    }

    pub fn within(self, place: impl Display) -> Self {
        match self {
            Self::Unreadable(message) => Self::Unreadable(format!("{place}: {message}")),
            Self::TooLarge(message) => Self::TooLarge(format!("{place}: {message}")),
            Self::System(error) => Self::System(error),
        }
    }

    /// `damaged` describes the errors that come from the file's content. A reader reports a limit by wrapping an
    /// `ImportError`, which comes out again here.
    pub fn from_io(error: io::Error, damaged: impl FnOnce(io::Error) -> Self) -> Self {
        use io::ErrorKind::{NotFound, OutOfMemory, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        error.downcast().unwrap_or_else(|error| {
            // The errors of temporary files keep their kind, but not their number.
            let system_kinds =
                [NotFound, OutOfMemory, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull];
            if error.raw_os_error().is_some() || system_kinds.contains(&error.kind()) {
                Self::System(error)
            } else {
                damaged(error)
            }
        })
    }
}

impl From<io::Error> for ImportError {
    fn from(error: io::Error) -> Self {
        Self::from_io(error, |error| Self::Unreadable(format!("the file cannot be read: {error}")))
    }
}
