//! The HTTP server: pages, and the JSON API that they and scripts use.

mod api;
mod app;
mod auth;
mod http;
mod listen;
mod monitor;
mod options;
mod pages;
mod point_cache;
mod router;
mod watched_uploads;

pub use listen::serve;
pub use options::Options;
