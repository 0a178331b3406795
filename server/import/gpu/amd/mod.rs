//! The databases and the JSON of AMD's profilers.

pub mod hip;
pub mod rocpd;
pub mod rocprof_json;
pub mod rpd;
