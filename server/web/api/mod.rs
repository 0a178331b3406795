//! The JSON API: a file for each group of routes.

pub mod events;
pub mod export;
pub mod history;
pub mod links;
pub mod merge;
pub mod openapi;
pub mod operator;
pub mod presets;
pub mod profiles;
pub mod progress;
pub mod push;
pub mod source;
pub mod symbols;
pub mod upload;
pub mod viewing;
pub mod views;
