//! Ways to look at a profile. A view never changes one, and never knows its format.
//!
//! `query` says what is asked for, `engine` has the stages that work it out, and `reports` has a file for each route.
//! `text` has what a report needs to give its reply as CSV or for a terminal.

pub mod engine;
mod error;
pub mod query;
pub mod reports;
pub mod text;

#[cfg(test)]
mod tests;

pub use engine::loaded::LoadedProfile;
pub use engine::request::{Request, SourceText};
pub use engine::stored;
pub use error::ViewError;
pub(crate) use query::detail::leveled;
pub use query::detail::{Detail, Field};
pub use query::params::Params;
pub use query::sharing::Sharing;

pub use crate::profile::Amount;
