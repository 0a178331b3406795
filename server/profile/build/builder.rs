//! Builds a profile from whole stacks.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::merged_parts::MergedParts;
use super::rows::RowIndex;
use crate::limits::ImportLimits;
use crate::profile::code::functions::RawFunction;
use crate::profile::strings::Interner;
use crate::profile::tracks::events::{Annotations, Marker, MarkerKind, MarkerTrack};
use crate::profile::{
    About, ArgumentsId, Collective, CollectiveId, Column, Frame, FrameId, FrameSpec, FunctionId, Kind, Labels,
    LabelsId, LaunchConfig, Mapping, MappingId, Metric, MetricId, Offsets, Operators, RecordedStep, Series, SeriesId,
    StackId, StackTree, StringId, TimeBase, Track, Unit,
};

/// The labels that say which track a sample is on. Any other label is kept in a column of the track's series.
const TRACK_KEYS: [&str; 6] = ["source", "rank", "process", "thread", "device", "stream"];

pub struct Builder {
    pub about: About,
    pub limits: ImportLimits,
    pub tree: StackTree,
    pub metrics: Vec<Metric>,
    /// If it is not set, or if all of its values are zero, the profile opens on the last metric that has a value.
    pub default_metric: Option<MetricId>,
    pub series: Vec<Series>,
    pub annotations: Annotations,
    pub steps: Vec<RecordedStep>,
    pub operators: Operators,
    pub time_base: TimeBase,
    pub(super) merged_parts: MergedParts,
    pub(super) interner: Interner,
    pub(super) arguments: Interner,
    pub(super) functions: IndexSet<RawFunction, RandomState>,
    pub(super) frames: IndexSet<Frame, RandomState>,
    /// See [`Self::set_nesting_rank`].
    pub(super) nesting_ranks: HashMap<FrameId, u8>,
    pub(super) mappings: IndexSet<Mapping, RandomState>,
    pub(super) sample_labels: IndexSet<Labels, RandomState>,
    pub(super) launch_configs: IndexSet<LaunchConfig, RandomState>,
    pub(super) collectives: IndexSet<Collective, RandomState>,
    series_index: HashMap<SeriesKey, SeriesId>,
    pub(super) untimed_rows: RowIndex<LabelledSeries>,
    pub(super) skipped: IndexMap<&'static str, u64, RandomState>,
}

#[derive(PartialEq, Eq, Hash)]
struct SeriesKey {
    track_labels: Labels,
    metrics: Vec<MetricId>,
    is_timed: bool,
}

/// Where samples with certain labels go.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LabelledSeries {
    pub id: SeriesId,
    /// The labels that these samples have in addition to the labels of the series.
    pub(super) sample_labels: LabelsId,
}

impl Builder {
    pub fn new(limits: ImportLimits) -> Self {
        Self {
            about: About::default(),
            limits,
            tree: StackTree::default(),
            metrics: Vec::new(),
            default_metric: None,
            series: Vec::new(),
            annotations: Annotations::default(),
            steps: Vec::new(),
            operators: Operators::default(),
            time_base: TimeBase::default(),
            arguments: Interner::default(),
            merged_parts: MergedParts::default(),
            interner: Interner::default(),
            functions: IndexSet::default(),
            frames: IndexSet::default(),
            nesting_ranks: HashMap::default(),
            mappings: IndexSet::from_iter([Mapping::default()]),
            sample_labels: IndexSet::from_iter([Labels::new()]),
            launch_configs: IndexSet::default(),
            collectives: IndexSet::default(),
            series_index: HashMap::default(),
            untimed_rows: RowIndex::default(),
            skipped: IndexMap::default(),
        }
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.about.warnings.contains(&warning) {
            self.about.warnings.push(warning);
        }
    }

    pub fn device(&mut self, name: String) {
        if !name.is_empty() && !self.about.devices.contains(&name) {
            self.about.devices.push(name);
        }
    }

    /// Counts something that is left out. `what` is a plural, such as "events without a time".
    pub fn skip(&mut self, what: &'static str, count: u64) {
        if count > 0 {
            let skipped = self.skipped.entry(what).or_default();
            *skipped = skipped.saturating_add(count);
        }
    }

    pub fn metric(&mut self, name: &str, unit: Unit) -> MetricId {
        let known = self.metrics.iter().position(|metric| metric.name == name && metric.unit == unit);
        known.map_or_else(|| self.new_metric(name, unit), MetricId::at)
    }

    /// A metric of its own, even if another has its name.
    pub fn new_metric(&mut self, name: &str, unit: Unit) -> MetricId {
        self.metrics.push(Metric { name: if name.is_empty() { "samples" } else { name }.into(), unit, total: 0.0 });
        MetricId::at(self.metrics.len() - 1)
    }

    pub fn frame(&mut self, spec: FrameSpec) -> FrameId {
        let [symbol, path, file] = [spec.symbol, spec.path, spec.file].map(|text| self.interner.intern(text));
        let function = FunctionId::at(
            self.functions
                .insert_full(RawFunction { symbol, path, file, kind: spec.kind, definition: spec.definition })
                .0,
        );
        let FrameSpec { line, address, mapping, .. } = spec;
        FrameId::at(self.frames.insert_full(Frame { function, line, address, mapping, shapes: StringId::EMPTY }).0)
    }

    /// Another line or address of a frame's function. It reads no text again, however long the function's name is.
    pub fn frame_at(&mut self, frame: FrameId, line: u32, address: u64) -> FrameId {
        FrameId::at(self.frames.insert_full(Frame { line, address, ..self.frames[frame.index()] }).0)
    }

    /// The frame of an operator whose inputs have these shapes. It nests as `frame` does.
    pub fn with_shapes(&mut self, frame: FrameId, shapes: &str) -> FrameId {
        let shaped = Frame { shapes: self.text(shapes), ..self.frames[frame.index()] };
        let shaped = FrameId::at(self.frames.insert_full(shaped).0);
        if let Some(&rank) = self.nesting_ranks.get(&frame) {
            self.nesting_ranks.insert(shaped, rank);
        }
        shaped
    }

    /// `base` is the address of the binary's first byte.
    pub fn mapping(&mut self, path: &str, build_id: &str, base: u64, offsets: Offsets) -> MappingId {
        let mapping = Mapping { path: self.text(path), build_id: self.text(&build_id.to_lowercase()), base, offsets };
        MappingId::at(self.mappings.insert_full(mapping).0)
    }

    pub(super) fn function_of(&self, frame: FrameId) -> RawFunction {
        self.functions[self.frames[frame.index()].function.index()]
    }

    pub fn describe(&self, frame: FrameId) -> FrameSpec<'_> {
        let Frame { line, address, mapping, .. } = self.frames[frame.index()];
        let RawFunction { symbol, path, file, kind, definition } = self.function_of(frame);
        let [symbol, path, file] = [symbol, path, file].map(|id| self.interner.strings.get(id));
        FrameSpec { symbol, path, file, line, address, mapping, kind, definition }
    }

    /// Also returns its build id.
    pub fn describe_mapping(&self, mapping: MappingId) -> (Mapping, &str) {
        let mapping = self.mappings[mapping.index()];
        (mapping, self.interner.strings.get(mapping.build_id))
    }

    /// The keys and values of a series' labels, and then those of `sample_labels`.
    pub fn label_texts<'a>(
        &'a self,
        series: &'a Series,
        sample_labels: LabelsId,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let labels = series.labels.iter().chain(&self.sample_labels[sample_labels.index()]);
        labels.map(|&(key, value)| (self.interner.strings.get(key), self.interner.strings.get(value)))
    }

    /// The frame that `mix` makes of the fields of two others.
    pub fn combine(
        &mut self,
        first: FrameId,
        second: FrameId,
        mix: impl for<'a> FnOnce(FrameSpec<'a>, FrameSpec<'a>) -> FrameSpec<'a>,
    ) -> FrameId {
        let spec = mix(self.describe(first), self.describe(second));
        let [symbol, path, file] = [spec.symbol, spec.path, spec.file].map(String::from);
        let FrameSpec { line, address, mapping, kind, definition, .. } = spec;
        self.frame(FrameSpec { symbol: &symbol, path: &path, file: &file, line, address, mapping, kind, definition })
    }

    pub fn with_kind(&mut self, frame: FrameId, kind: Kind) -> FrameId {
        self.combine(frame, frame, |spec, _| FrameSpec { kind, ..spec })
    }

    /// The stack that `frames` make, outermost first.
    pub fn stack(&mut self, frames: impl IntoIterator<Item = FrameId>) -> StackId {
        self.tree.extend(StackId::ROOT, frames)
    }

    pub fn launch_config(&mut self, config: LaunchConfig) -> u32 {
        self.launch_configs.insert_full(config).0 as u32
    }

    pub fn label(&self, series: SeriesId, key: &str) -> Option<&str> {
        let text = |id| self.interner.strings.get(id);
        self.series[series.index()].labels.iter().find(|&&(known, _)| text(known) == key).map(|&(_, value)| text(value))
    }

    /// The labels that tell a series' process from the others of its file.
    pub fn process_of(&self, series: SeriesId) -> [Option<&str>; 3] {
        ["host", "rank", "process"].map(|key| self.label(series, key))
    }

    pub fn describe_launch(&self, config: u32) -> LaunchConfig {
        self.launch_configs[config as usize]
    }

    pub fn collective(&mut self, collective: Collective) -> CollectiveId {
        CollectiveId::at(self.collectives.insert_full(collective).0)
    }

    pub fn describe_text(&self, id: StringId) -> &str {
        self.interner.strings.get(id)
    }

    /// Visits every stack that the profile refers to.
    pub(super) fn each_stack(&mut self, mut visit: impl FnMut(&mut StackId)) {
        self.series.iter_mut().for_each(|series| series.each_stack(&mut visit));
        self.operators.captures.iter_mut().flatten().for_each(|launch| visit(&mut launch.stack));
    }

    pub fn describe_arguments(&self, id: ArgumentsId) -> &str {
        self.arguments.strings.get(StringId(id.0))
    }

    /// `json` is an object, or empty.
    pub fn arguments(&mut self, json: &str) -> ArgumentsId {
        ArgumentsId::at(self.arguments.intern(json).index())
    }

    /// The arguments of a span whose begin and end both have some.
    pub fn join_arguments(&mut self, begin: ArgumentsId, end: ArgumentsId) -> ArgumentsId {
        let json = |id: ArgumentsId| self.describe_arguments(id);
        match (json(begin).strip_suffix('}'), json(end).strip_prefix('{')) {
            (Some(first), Some(second)) if begin != end => self.arguments(&format!("{first},{second}")),
            (None, _) => end,
            _ => begin,
        }
    }

    pub fn add_markers(&mut self, labels: &Labels, kind: MarkerKind, markers: Vec<Marker>) {
        if !markers.is_empty() {
            self.annotations.marker_tracks.push(MarkerTrack { labels: labels.clone(), kind, markers });
        }
    }

    /// A label's key or value, or the name of a marker or counter.
    pub fn text(&mut self, text: &str) -> StringId {
        self.interner.intern(text)
    }

    /// Pairs with an empty value are left out.
    pub fn labels<K: AsRef<str>, V: AsRef<str>>(&mut self, pairs: impl IntoIterator<Item = (K, V)>) -> Labels {
        let pairs = pairs.into_iter().filter(|(_, value)| !value.as_ref().is_empty());
        Self::labels_of_ids(pairs.map(|(key, value)| (self.text(key.as_ref()), self.text(value.as_ref()))))
    }

    /// For a format with a table of strings, in which many labels may share one long text.
    pub fn labels_of_ids(pairs: impl IntoIterator<Item = (StringId, StringId)>) -> Labels {
        let mut labels: Labels = pairs.into_iter().filter(|&(_, value)| value != StringId::EMPTY).collect();
        labels.sort_unstable();
        labels.dedup();
        labels
    }

    /// Adds a sample. One without a time is summed with others of its stack and labels.
    pub fn sample(&mut self, labels: &Labels, stack: StackId, time: Option<i64>, values: &[(MetricId, f64)]) {
        let metrics: Vec<MetricId> = values.iter().map(|&(metric, _)| metric).collect();
        let series = self.series_for(labels, &metrics, time.is_some());
        self.add(series, stack, time, values.iter().map(|&(_, value)| value));
    }

    /// Finds or makes the series for samples with these labels and metrics. An importer that keeps the result and
    /// passes it to [`Self::add`] is quicker than one that calls [`Self::sample`] each time.
    pub fn series_for(&mut self, labels: &Labels, metrics: &[MetricId], is_timed: bool) -> LabelledSeries {
        let is_of_track = |(key, _): &&(StringId, StringId)| TRACK_KEYS.contains(&self.interner.strings.get(*key));
        let (track_labels, others): (Labels, Labels) = labels.iter().partition(is_of_track);
        let key = SeriesKey { track_labels, metrics: metrics.to_vec(), is_timed };
        let id = *self.series_index.entry(key).or_insert_with_key(|key| {
            let columns = metrics.iter().map(|&metric| (metric, Column::Values(Vec::new()))).collect();
            self.series.push(Series::new(key.track_labels.clone(), Track::Sampled, columns));
            SeriesId::at(self.series.len() - 1)
        });
        LabelledSeries { id, sample_labels: LabelsId::at(self.sample_labels.insert_full(others).0) }
    }

    #[inline]
    pub(super) fn or_no_stack(&mut self, stack: StackId) -> StackId {
        if stack == StackId::ROOT { self.placeholder("(no stack)") } else { stack }
    }

    /// A stack of one frame that is no code, such as `(no stack)`.
    pub fn placeholder(&mut self, name: &str) -> StackId {
        let frame = self.frame(FrameSpec::named(name, Kind::Other));
        self.stack([frame])
    }

    /// Adds a sample. `values` has a value for each of the series' metrics.
    pub fn add(
        &mut self,
        to: LabelledSeries,
        stack: StackId,
        time: Option<i64>,
        values: impl IntoIterator<Item = f64>,
    ) {
        let stack = self.or_no_stack(stack);
        let series = &mut self.series[to.id.index()];
        let new_row = series.stacks().len();
        let is_match = |row: usize| {
            series.stacks().get(row) == Some(&stack)
                && series.sample_labels.get(row).copied().unwrap_or(LabelsId::NONE) == to.sample_labels
        };
        let row = if time.is_some() { new_row } else { self.untimed_rows.row(to, stack, new_row, is_match) };
        if row == new_row {
            series.push(stack, time);
            if to.sample_labels != LabelsId::NONE || !series.sample_labels.is_empty() {
                series.sample_labels.resize(new_row, LabelsId::NONE);
                series.sample_labels.push(to.sample_labels);
            }
        }
        for ((_, column), value) in series.columns.iter_mut().zip(values) {
            if let Column::Values(column) = column {
                column.resize(column.len().max(row + 1), 0.0);
                column[row] += value;
            }
        }
    }
}
