//! When a profile's zero was, so that the parts of a merge can be set against each other.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Nanoseconds from the profile's start; the end is not included.
pub type TimeRange = Range<i64>;

/// A later time than this, in nanoseconds, counts from 1970: no computer has been running for 31 years.
const EARLIEST_UNIX_TIME: i64 = 1_000_000_000_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ClockKind {
    /// Since 1970.
    Unix,
    /// Since the computer started.
    Boot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Clock {
    pub kind: ClockKind,
    /// What the clock read at the profile's zero, in nanoseconds.
    pub zero: i64,
}

/// What the times that an importer gives count from.
#[derive(Clone, Copy, Default)]
pub enum TimeBase {
    /// The start of the recording, which no other recording shares. Or 1970, if the times are that large.
    #[default]
    Recording,
    /// A clock that the computer's processes share, plus so many nanoseconds.
    System(i64),
}

impl TimeBase {
    /// The clock of a profile whose first sample is at `first_time`.
    pub fn clock(self, first_time: i64) -> Option<Clock> {
        let (is_shared, zero) = match self {
            Self::Recording => (false, first_time),
            Self::System(offset) => (true, first_time.saturating_add(offset)),
        };
        match zero {
            EARLIEST_UNIX_TIME.. => Some(Clock { kind: ClockKind::Unix, zero }),
            _ => is_shared.then_some(Clock { kind: ClockKind::Boot, zero }),
        }
    }
}
