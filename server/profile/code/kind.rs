//! What sort of code a frame is.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Native,
    Os,
    Python,
    Js,
    Jvm,
    Gpu,
    Span,
    #[default]
    Other,
}

impl Kind {
    pub const ALL: [Self; 8] =
        [Self::Native, Self::Os, Self::Python, Self::Js, Self::Jvm, Self::Gpu, Self::Span, Self::Other];

    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Os => "os",
            Self::Python => "python",
            Self::Js => "js",
            Self::Jvm => "jvm",
            Self::Gpu => "gpu",
            Self::Span => "span",
            Self::Other => "other",
        }
    }

    /// A number that goes into a function's key, so that functions in different realms never merge, even if the file
    /// names no binary. The operating system's `read` is not libc's `read`, and a GPU kernel is not the host stub of
    /// the same name.
    pub fn realm(self) -> u64 {
        match self {
            Self::Os => 1,
            Self::Gpu => 2,
            _ => 0,
        }
    }

    pub fn may_be_compiled(self) -> bool {
        !matches!(self, Self::Python | Self::Js | Self::Jvm | Self::Span)
    }
}
