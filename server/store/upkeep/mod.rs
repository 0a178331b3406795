//! Work on a whole store.

pub mod backup;
pub mod check;
pub mod retention;
pub mod transfer;
