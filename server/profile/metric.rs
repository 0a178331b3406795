//! What a profile measures, and in which unit.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Nanoseconds,
    Bytes,
    #[default]
    Count,
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nanoseconds => "nanoseconds",
            Self::Bytes => "bytes",
            Self::Count => "count",
        }
    }

    /// A recorder's name for a unit as one of ours, with the factor that converts its values.
    pub fn parse(name: &str) -> (Self, f64) {
        match name.trim().to_lowercase().as_str() {
            "ns" | "nsec" | "nsecond" | "nanosecond" | "nanoseconds" => (Self::Nanoseconds, 1.0),
            "us" | "µs" | "μs" | "usec" | "usecond" | "microsecond" | "microseconds" => (Self::Nanoseconds, 1e3),
            "ms" | "msec" | "msecond" | "millisecond" | "milliseconds" => (Self::Nanoseconds, 1e6),
            "s" | "sec" | "second" | "seconds" => (Self::Nanoseconds, 1e9),
            "b" | "by" | "byte" | "bytes" => (Self::Bytes, 1.0),
            "kilobyte" | "kilobytes" => (Self::Bytes, 1024.0),
            "megabyte" | "megabytes" => (Self::Bytes, 1024.0 * 1024.0),
            _ => (Self::Count, 1.0),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Metric {
    pub name: String,
    pub unit: Unit,
    pub total: f64,
}
