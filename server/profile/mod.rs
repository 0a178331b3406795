//! The model that every format is imported into, and that never changes afterwards.

pub mod advice;
mod amount;
pub mod build;
pub mod code;
pub mod encoding;
mod error;
pub mod gpu;
mod ids;
pub mod legacy;
mod metric;
pub mod missing_symbols;
mod origin;
pub mod packing;
pub mod privacy;
mod strings;
pub mod tracks;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use amount::Amount;
pub use build::builder::{Builder, LabelledSeries};
pub use code::functions::{Frame, FrameSpec, Function, Key, base_name};
pub use code::kind::Kind;
pub use code::mapping::{Mapping, Offsets};
pub use code::stack_tree::StackTree;
pub use code::stacks::Stacks;
pub use error::ImportError;
pub use ids::{
    ArgumentsId, CollectiveId, FrameId, FunctionId, Labels, LabelsId, MappingId, MetricId, OperationId, OperatorCallId,
    SeriesId, StackId, StringId,
};
pub use metric::{ALLOC_OBJECTS, ALLOC_SPACE, INUSE_SPACE, Metric, Unit};
pub use origin::Origin;
pub use packing::section::Section;
pub use strings::Strings;
pub use tracks::clock::{Clock, TimeBase, TimeRange};
pub use tracks::device::{
    Collective, Device, DeviceActivity, GPU_IDLE, GPU_TIME, HOST_TIME, IdleCause, LAUNCHES, Launch, LaunchConfig,
    PEAK_MEMORY, Peer, QUEUED, Spread, WorkClass,
};
pub use tracks::operators::{CapturedLaunch, Cost, NumberType, Operation, Operators};
pub use tracks::search::NearbySearch;
pub use tracks::series::{Column, Series};
pub use tracks::step::{Batch, Phase, RecordedStep};
pub use tracks::track::{CallCount, Track};
pub use tracks::unpacked::Unpacked;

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
    /// The first mapping is an empty placeholder, for the frames whose mapping is not known.
    pub mappings: Vec<Mapping>,
    pub stacks: Stacks,
    pub series: Vec<Series>,
    /// The distinct labels of single samples. The first is empty.
    pub sample_labels: Vec<Labels>,
    pub launch_configs: Vec<LaunchConfig>,
    pub collectives: Vec<Collective>,
    pub steps: Vec<RecordedStep>,
    pub operators: Operators,
    pub annotations: Section<tracks::events::Annotations>,
    /// The distinct arguments of events, each as a JSON object.
    pub arguments: Section<Strings>,
    #[serde(skip)]
    recent_threads: tracks::unpacked::RecentThreads,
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
            if let Some(packed) = series.packed() {
                packed.sums().for_each(|(stack, sum)| weights[stack.index()] += sum.self_time as f64);
                continue;
            }
            for (row, stack) in series.stacks().iter().enumerate() {
                weights[stack.index()] += series.weight(column, row, None).abs();
            }
        }
        self.stacks.sum_up(weights)
    }

    pub fn label<'a>(&'a self, labels: &'a Labels, key: &'a str) -> impl Iterator<Item = &'a str> {
        labels.iter().filter(move |(k, _)| self.text(*k) == key).map(|(_, value)| self.text(*value))
    }

    pub fn has_activities(&self) -> bool {
        self.series.iter().any(|series| series.is_on_device())
    }

    /// Whether any device work has times, and so whether there is idle time between it.
    pub fn has_devices(&self) -> bool {
        self.series.iter().any(|series| series.device().is_some())
    }

    /// Whether it has more devices than the usual host.
    pub fn is_large_job(&self) -> bool {
        self.series.iter().filter_map(Series::device).count() > 8
    }

    /// The series that the file itself has. The derived ones follow them.
    pub fn recorded_series(&self) -> &[Series] {
        &self.series[..self.series.partition_point(|series| !series.track.is_derived())]
    }

    pub fn has_calls(&self) -> bool {
        self.series.iter().any(Series::is_traced)
    }

    pub fn has_lines(&self) -> bool {
        (0..self.frames.len()).any(|frame| self.has_line(FrameId::at(frame)))
    }

    /// Whether a frame has both a source file and a line in it.
    pub fn has_line(&self, frame: FrameId) -> bool {
        self.frames[frame.index()].line != 0 && self.function(frame).file != StringId::EMPTY
    }

    pub fn has_shapes(&self) -> bool {
        self.frames.iter().any(Frame::has_shapes)
    }

    /// The part of [`Self::bytes`] that is calls, idle time, markers, counters and arguments.
    pub fn event_bytes(&self) -> usize {
        let bytes_of = |series: &Series| if series.device().is_some() { series.bytes() } else { series.call_bytes() };
        self.series.iter().map(bytes_of).sum::<usize>() + self.annotations.bytes() + self.arguments.bytes()
    }

    /// Roughly what the profile takes in memory with every section decoded, for bounding a cache.
    pub fn bytes(&self) -> usize {
        let About { devices, metadata, warnings, .. } = &self.about;
        let texts = devices.iter().chain(warnings).chain(metadata.keys()).chain(metadata.values());
        let texts = texts.chain(self.metrics.iter().map(|metric| &metric.name));
        texts.map(|text| size_of::<Metric>() + text.len()).sum::<usize>()
            + size_of_val(&*self.launch_configs)
            + size_of_val(&*self.collectives)
            + size_of_val(&*self.steps)
            + self.operators.bytes()
            + self.strings.bytes()
            + self.arguments.bytes()
            + self.annotations.bytes()
            + size_of_val(&*self.functions)
            + size_of_val(&*self.frames)
            + size_of_val(&*self.mappings)
            + self.sample_labels.iter().map(|labels| size_of::<Labels>() + size_of_val(&**labels)).sum::<usize>()
            + self.stacks.len() * 3 * size_of::<StackId>()
            + self.series.iter().map(Series::bytes).sum::<usize>()
    }
}
