//! What importers build a profile with.

pub mod batch;
pub mod builder;
pub mod edges;
mod finish;
pub mod linked;
pub mod markers;
pub mod merge;
pub mod merged_parts;
pub mod rows;
mod shift;
pub mod spans;
pub mod symbols;
pub mod waits;
