//! The model that every format is imported into, and that never changes afterwards.

pub mod advice;
mod amount;
pub mod build;
mod clock;
mod deltas;
pub mod encoding;
mod error;
pub mod events;
mod functions;
mod kind;
mod legacy;
mod origin;
pub mod places;
mod series;
mod stacks;
mod strings;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use amount::Amount;
pub use build::builder::Builder;
pub use clock::{Clock, TimeBase};
pub use error::ImportError;
pub use functions::{Frame, FrameSpec, Function, Key, base_name};
pub use kind::Kind;
pub use origin::Origin;
pub use series::{Activity, Column, Labels, Launch, LaunchConfig, Series, Spread, TimeRange};
pub use stacks::{StackTree, Stacks};
pub use strings::Strings;

/// The metrics that every series of device activities has.
pub const GPU_TIME: &str = "gpu_time";
pub const LAUNCHES: &str = "launches";

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            pub fn at(index: usize) -> Self {
                Self(u32::try_from(index).expect("memory runs out before a table has 2^32 rows"))
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handles!(StringId, FunctionId, FrameId, StackId, MetricId, SeriesId, ArgumentsId);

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

/// What a recording says about itself, apart from its samples.
#[derive(Default, Serialize, Deserialize)]
pub struct About {
    pub format: String,
    pub devices: Vec<String>,
    pub metadata: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub about: About,
    pub metrics: Vec<Metric>,
    pub default_metric: MetricId,
    /// Nanoseconds from the first timed sample to the end of the last; 0 if no sample has a time.
    pub duration: i64,
    /// `None` if the times count from the start of the recording.
    pub clock: Option<Clock>,
    pub strings: Strings,
    pub functions: Vec<Function>,
    pub frames: Vec<Frame>,
    pub stacks: Stacks,
    pub series: Vec<Series>,
    pub launch_configs: Vec<LaunchConfig>,
    pub annotations: events::Annotations,
    /// The distinct arguments of events, each as a JSON object.
    pub arguments: Strings,
}

impl Profile {
    pub fn text(&self, id: StringId) -> &str {
        self.strings.get(id)
    }

    /// A JSON object, or the empty text for an event without arguments.
    pub fn arguments_of(&self, id: ArgumentsId) -> &str {
        self.arguments.get(StringId(id.0))
    }

    pub fn function(&self, frame: FrameId) -> &Function {
        &self.functions[self.frames[frame.index()].function.index()]
    }

    pub fn metric(&self, name: &str) -> Option<MetricId> {
        self.metrics.iter().position(|metric| metric.name == name).map(MetricId::at)
    }

    /// Each stack's total under the default metric, with negative values counted as positive.
    pub fn default_magnitudes(&self) -> Vec<f64> {
        let mut weights = vec![0.0; self.stacks.len()];
        for series in &self.series {
            let Some(column) = series.column(self.default_metric) else { continue };
            for (row, stack) in series.stacks.iter().enumerate() {
                weights[stack.index()] += series.weight(column, row, None).abs();
            }
        }
        self.stacks.sum_up(weights)
    }

    pub fn label<'a>(&'a self, labels: &'a Labels, key: &'a str) -> impl Iterator<Item = &'a str> {
        labels.iter().filter(move |(k, _)| self.text(*k) == key).map(|(_, value)| self.text(*value))
    }

    pub fn has_activities(&self) -> bool {
        self.series.iter().any(|series| !series.activities.is_empty())
    }

    /// Roughly what the profile takes in memory, for bounding a cache.
    pub fn bytes(&self) -> usize {
        let About { devices, metadata, warnings, .. } = &self.about;
        let texts = devices.iter().chain(warnings).chain(metadata.keys()).chain(metadata.values());
        let texts = texts.chain(self.metrics.iter().map(|metric| &metric.name));
        texts.map(|text| size_of::<Metric>() + text.len()).sum::<usize>()
            + size_of_val(&*self.launch_configs)
            + self.strings.bytes()
            + self.arguments.bytes()
            + self.annotations.bytes()
            + size_of_val(&*self.functions)
            + size_of_val(&*self.frames)
            + self.stacks.len() * 3 * size_of::<StackId>()
            + self.series.iter().map(Series::bytes).sum::<usize>()
    }
}
