//! What is known about GPUs and their kernels, as data files.

pub mod categories;
pub mod devices;
