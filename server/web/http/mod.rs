//! Plumbing that any route may need.

pub mod assets;
pub mod body;
pub mod error;
pub mod query;
pub mod runner;
pub mod site;
pub mod spool;
