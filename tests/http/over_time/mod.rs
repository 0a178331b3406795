//! Histories, and the profiles that services push.

mod history;
mod push_limits;
mod push_meaning;
mod push_removal;
pub mod pushes;
mod ranges;
