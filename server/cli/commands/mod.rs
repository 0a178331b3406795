//! A file for each command, and `report` for all that print a report.

pub mod backup;
pub mod check;
pub mod completions;
pub mod demangle;
pub mod diff;
pub mod export;
pub mod mcp;
pub mod open;
pub mod push_worker;
pub mod report;
pub mod serve;
pub mod symbols;
pub mod token;
pub mod transfer;
pub mod upload;
pub mod worker;
