//! How the model's large parts are kept small in the store.

pub mod deltas;
pub mod section;
pub mod writer;
