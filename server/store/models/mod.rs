//! A profile's way from its upload into memory.

pub mod cache;
pub mod describe;
pub mod importer;
pub mod ingest;
pub mod load;
pub mod original;
pub(super) mod progress;
pub(super) mod symbol_copies;
mod symbols;
mod upload_size;
