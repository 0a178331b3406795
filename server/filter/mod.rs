//! Conditions on frames, and presets that name lists of them.

mod condition;
mod preset;

pub use condition::{Filter, KeyResolver, Needle, Scope};
pub use preset::{Entry, Preset, Verdict, built_in};
