//! A thread's markers: instants, and intervals that may overlap.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::table::Table;
use crate::profile::build::markers::MarkerPairs;
use crate::profile::tracks::events::{Marker, MarkerKind};
use crate::profile::{Builder, Labels};

/// The values of the column `phase`. An instant's is 0.
const INTERVAL: usize = 1;
const INTERVAL_START: usize = 2;
const INTERVAL_END: usize = 3;

#[derive(Default)]
pub struct Markers {
    table: Table,
    /// Each marker's `data`, as JSON.
    payloads: Vec<String>,
}

impl<'de> Deserialize<'de> for Markers {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::parse(<&RawValue>::deserialize(input)?.get()).map_err(serde::de::Error::custom)
    }
}

/// Before the column `phase`, the payload said whether a marker was an interval.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OldPayload {
    start_time: Option<f64>,
    end_time: Option<f64>,
    /// `start` or `end`.
    interval: String,
}

impl Markers {
    fn parse(json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Shape<'a> {
            schema: Option<HashMap<String, usize>>,
            #[serde(borrow, default)]
            data: Vec<&'a RawValue>,
        }
        if !json.starts_with('{') {
            return Ok(Self::default());
        }
        let Shape { schema, data } = serde_json::from_str(json)?;
        let payload_of = |entry: &RawValue| {
            let Some(schema) = &schema else { return Ok(entry.get().into()) };
            let cells: Vec<&RawValue> = serde_json::from_str(entry.get())?;
            Ok(schema.get("data").and_then(|&column| cells.get(column)).map_or("", |cell| cell.get()).into())
        };
        let payloads = data.into_iter().map(payload_of).collect::<serde_json::Result<_>>()?;
        Ok(Self { table: serde_json::from_str(json)?, payloads })
    }

    /// `time_of` converts the file's milliseconds to the profile's nanoseconds.
    pub fn add(&self, strings: &[String], labels: &Labels, time_of: impl Fn(f64) -> i64, builder: &mut Builder) {
        let (table, mut instants, mut intervals) = (&self.table, Vec::new(), MarkerPairs::default());
        for row in 0..table.column("name").len() {
            let has_fields = |json: &&str| json.strip_prefix('{').is_some_and(|rest| rest.trim() != "}");
            let payload = self.payloads.get(row).map(String::as_str).filter(has_fields).unwrap_or("");
            let name = table.index("name", row).and_then(|index| strings.get(index));
            let (Some(name), Some(Timing { phase, start, end })) = (name, self.timing(row, payload)) else {
                builder.skip("markers without a name or a time", 1);
                continue;
            };
            let (name, arguments) = (builder.text(name), builder.arguments(payload));
            let marker = Marker { start: time_of(start), end: time_of(end.max(start)), name, arguments };
            match phase {
                INTERVAL => intervals.add_whole(marker),
                INTERVAL_START | INTERVAL_END => intervals.add_edge(name.0.into(), marker, phase == INTERVAL_START),
                _ => instants.push(marker),
            }
        }
        let intervals = intervals.finish(builder);
        builder.add_markers(labels, MarkerKind::Instants, instants);
        builder.add_markers(labels, MarkerKind::Asynchronous, intervals);
    }

    fn timing(&self, row: usize, payload: &str) -> Option<Timing> {
        let number = |column| self.table.number(column, row);
        let at = |phase, time: Option<f64>| time.map(|time| Timing { phase, start: time, end: time });
        match self.table.index("phase", row) {
            Some(INTERVAL) => Some(Timing { phase: INTERVAL, start: number("startTime")?, end: number("endTime")? }),
            Some(INTERVAL_END) => at(INTERVAL_END, number("endTime")),
            Some(phase) => at(phase, number("startTime")),
            None => match serde_json::from_str(payload).unwrap_or_default() {
                OldPayload { start_time: Some(start), end_time: Some(end), .. } => {
                    Some(Timing { phase: INTERVAL, start, end })
                }
                OldPayload { interval, .. } if interval == "start" => at(INTERVAL_START, number("time")),
                OldPayload { interval, .. } if interval == "end" => at(INTERVAL_END, number("time")),
                _ => at(0, number("time")),
            },
        }
    }
}

/// In milliseconds.
struct Timing {
    phase: usize,
    start: f64,
    end: f64,
}
