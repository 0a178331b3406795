//! What a view is asked for: its parameters and its level of detail.

pub mod arguments;
pub mod detail;
pub mod params;
pub mod parsers;
pub mod sharing;
