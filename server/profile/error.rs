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
        }
    }
}

/// A reader reports a limit by wrapping an `ImportError`, which comes out again here.
impl From<io::Error> for ImportError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::Unreadable(format!("the file cannot be read: {error}")))
    }
}
