//! A viewer for CPU and GPU profiles. The product is the `emberview` command and its HTTP API;
//! this library only starts it.

mod cli;
mod export;
mod filter;
#[cfg(fuzzing)]
pub mod fuzzing;
mod import;
mod limits;
mod profile;
mod store;
mod symbol;
#[cfg(test)]
mod testing;
mod view;
mod web;

pub use cli::run;
