use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use super::Unit;

/// A weight in a metric's unit. A whole one is written without a fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Deserialize, ToSchema)]
pub struct Amount(pub f64);

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let whole = self.0 as i64;
        if whole as f64 == self.0 && whole < i64::MAX { out.serialize_i64(whole) } else { out.serialize_f64(self.0) }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // Adding zero turns -0 into 0.
        (self.0 + 0.0).fmt(out)
    }
}

impl Amount {
    /// [`Self::readable`], with a count's thousands apart: `8,954`.
    pub fn in_prose(self, unit: Unit) -> String {
        let mut text = self.readable(unit);
        let (first_digit, end) = (usize::from(self.0 < 0.0), text.find(['.', ' ']).unwrap_or(text.len()));
        (first_digit + 1..end.saturating_sub(2)).rev().step_by(3).for_each(|at| text.insert(at, ','));
        text
    }

    /// For people to read: `1.73 s`, `14.0 MiB`, `8954`.
    pub fn readable(self, unit: Unit) -> String {
        let steps: &[(f64, &str)] = match unit {
            Unit::Nanoseconds => &[(1e9, " s"), (1e6, " ms"), (1e3, " µs"), (1.0, " ns")],
            Unit::Bytes => &[(1_073_741_824.0, " GiB"), (1_048_576.0, " MiB"), (1024.0, " KiB"), (1.0, " B")],
            Unit::Count => &[(1.0, "")],
        };
        let &(size, suffix) = steps.iter().find(|(size, _)| self.0.abs() >= *size).unwrap_or(&steps[steps.len() - 1]);
        let value = self.0 / size + 0.0;
        let decimals = match value.abs() {
            _ if size == 1.0 && value.fract() == 0.0 => 0,
            ..10.0 => 2,
            ..100.0 => 1,
            _ => 0,
        };
        format!("{value:.decimals$}{suffix}")
    }
}
