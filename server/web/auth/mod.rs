//! Who is asking, and what they may do.

pub mod access;
pub mod need;
pub mod open_link;
