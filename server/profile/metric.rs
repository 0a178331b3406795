//! What a profile measures, and in which unit.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const INUSE_SPACE: &str = "inuse_space";
pub const ALLOC_SPACE: &str = "alloc_space";
pub const ALLOC_OBJECTS: &str = "alloc_objects";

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
        let name = name.trim().to_lowercase();
        let singular = if name.chars().count() > 2 { name.strip_suffix('s').unwrap_or(&name) } else { &name };
        let binary = |power: i32| (Self::Bytes, 1024_f64.powi(power));
        match singular {
            "ns" | "nsec" | "nsecond" | "nanosecond" => (Self::Nanoseconds, 1.0),
            "us" | "µs" | "μs" | "usec" | "usecond" | "microsecond" => (Self::Nanoseconds, 1e3),
            "ms" | "msec" | "msecond" | "millisecond" => (Self::Nanoseconds, 1e6),
            "s" | "sec" | "second" => (Self::Nanoseconds, 1e9),
            "minute" => (Self::Nanoseconds, 60e9),
            "hr" | "hour" => (Self::Nanoseconds, 3600e9),
            "b" | "by" | "byte" => binary(0),
            // pprof's kilobyte has 1,024 bytes. OpenTelemetry writes that as `KiBy`, and 1,000 bytes as `kBy`.
            "kb" | "kbyte" | "kilobyte" | "kib" | "kiby" => binary(1),
            "mb" | "mbyte" | "megabyte" | "mib" | "miby" => binary(2),
            "gb" | "gbyte" | "gigabyte" | "gib" | "giby" => binary(3),
            "tb" | "tbyte" | "terabyte" | "tib" | "tiby" => binary(4),
            "pb" | "pbyte" | "petabyte" => binary(5),
            "kby" => (Self::Bytes, 1e3),
            "mby" => (Self::Bytes, 1e6),
            "gby" => (Self::Bytes, 1e9),
            // What an export makes of fractional counts, since pprof's values are whole.
            "millionth" => (Self::Count, 1e-6),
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
