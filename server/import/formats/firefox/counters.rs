//! A process's counters, such as that of its memory.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::table::Table;
use crate::profile::tracks::events;
use crate::profile::tracks::events::Reading;
use crate::profile::{Builder, Labels, Unit};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Counter {
    name: String,
    category: String,
    pub pid: serde_json::Value,
    samples: Table,
    /// Older versions have the samples in a group, or in a list of groups.
    #[serde(rename = "sampleGroups", alias = "sample_groups")]
    groups: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Group {
    samples: Table,
}

impl Counter {
    /// `time_of` converts the file's milliseconds to the profile's nanoseconds.
    pub fn add(&self, labels: &Labels, time_of: impl Fn(f64) -> i64, builder: &mut Builder) {
        let groups = self.groups.as_deref().map_or("[]", RawValue::get);
        let groups = serde_json::from_str(groups).or_else(|_| serde_json::from_str(groups).map(|only| vec![only]));
        let groups: Vec<Group> = groups.unwrap_or_else(|_| {
            builder.skip("counters of an unknown shape", 1);
            Vec::new()
        });
        let unit = if matches!(&*self.category, "Memory" | "Bandwidth") { Unit::Bytes } else { Unit::Count };
        for table in groups.iter().map(|group| &group.samples).chain([&self.samples]) {
            // Each `count` is the change since the reading before.
            let (mut value, mut readings) = (0.0, Vec::new());
            for (row, millis) in table.times().take(table.column("count").len()).enumerate() {
                value += table.number("count", row).unwrap_or(0.0);
                match millis {
                    Some(millis) => readings.push(Reading { time: time_of(millis), value }),
                    None => builder.skip("counter values without a time", 1),
                }
            }
            if !readings.is_empty() {
                let counter =
                    events::Counter { labels: labels.clone(), name: builder.text(&self.name), unit, readings };
                builder.annotations.counters.push(counter);
            }
        }
    }
}
