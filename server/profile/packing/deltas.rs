//! Stores ascending times as their differences, which take a byte or two each.

use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<S: Serializer>(times: &[i64], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq((0..times.len()).map(|row| times[row] - row.checked_sub(1).map_or(0, |before| times[before])))
}

pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<i64>, D::Error> {
    let mut times = Vec::<i64>::deserialize(input)?;
    for row in 1..times.len() {
        times[row] += times[row - 1];
    }
    Ok(times)
}
