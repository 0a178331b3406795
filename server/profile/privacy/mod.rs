//! What a link's reader must not see of a profile.

pub mod private;
pub mod redact;
