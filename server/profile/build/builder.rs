//! Builds a profile from whole stacks.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::merged_parts::MergedParts;
use crate::limits::ImportLimits;
use crate::profile::events::{Annotations, Counter, Marker, MarkerKind, MarkerTrack};
use crate::profile::functions::{RawFunction, name_all};
use crate::profile::strings::Interner;
use crate::profile::{
    About, ArgumentsId, Column, Frame, FrameId, FrameSpec, FunctionId, ImportError, Kind, Labels, LaunchConfig, Metric,
    MetricId, Profile, Series, SeriesId, StackId, StackTree, StringId, TimeBase, TimeRange, Unit,
};

pub struct Builder {
    pub about: About,
    pub limits: ImportLimits,
    pub tree: StackTree,
    pub metrics: Vec<Metric>,
    /// The last metric that is not all zero stands in, if this one is or if there is none.
    pub default_metric: Option<MetricId>,
    pub series: Vec<Series>,
    pub annotations: Annotations,
    pub time_base: TimeBase,
    pub(in crate::profile) merged_parts: MergedParts,
    interner: Interner,
    arguments: Interner,
    functions: IndexSet<RawFunction, RandomState>,
    frames: IndexSet<Frame, RandomState>,
    launch_configs: IndexSet<LaunchConfig, RandomState>,
    series_index: HashMap<(Labels, Vec<MetricId>, bool), SeriesId>,
    untimed_rows: HashMap<(SeriesId, StackId), u32>,
    skipped: IndexMap<&'static str, u64, RandomState>,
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
            time_base: TimeBase::default(),
            arguments: Interner::default(),
            merged_parts: MergedParts::default(),
            interner: Interner::default(),
            functions: IndexSet::default(),
            frames: IndexSet::default(),
            launch_configs: IndexSet::default(),
            series_index: HashMap::default(),
            untimed_rows: HashMap::default(),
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
        let function =
            FunctionId::at(self.functions.insert_full(RawFunction { symbol, path, file, kind: spec.kind }).0);
        FrameId::at(self.frames.insert_full(Frame { function, line: spec.line, address: spec.address }).0)
    }

    pub(in crate::profile) fn function_of(&self, frame: FrameId) -> RawFunction {
        self.functions[self.frames[frame.index()].function.index()]
    }

    pub fn describe(&self, frame: FrameId) -> FrameSpec<'_> {
        let Frame { line, address, .. } = self.frames[frame.index()];
        let RawFunction { symbol, path, file, kind } = self.function_of(frame);
        let [symbol, path, file] = [symbol, path, file].map(|id| self.interner.strings.get(id));
        FrameSpec { symbol, path, file, line, address, kind }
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
        let FrameSpec { line, address, kind, .. } = spec;
        self.frame(FrameSpec { symbol: &symbol, path: &path, file: &file, line, address, kind })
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

    pub fn describe_launch(&self, config: u32) -> LaunchConfig {
        self.launch_configs[config as usize]
    }

    /// `json` is an object, or empty.
    pub fn arguments(&mut self, json: &str) -> ArgumentsId {
        ArgumentsId::at(self.arguments.intern(json).index())
    }

    /// The arguments of a span whose begin and end both have some.
    pub fn join_arguments(&mut self, begin: ArgumentsId, end: ArgumentsId) -> ArgumentsId {
        let json = |id: ArgumentsId| self.arguments.strings.get(StringId(id.0));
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

    /// With [`Self::add`], a quicker [`Self::sample`] for an importer that keeps the series at hand.
    pub fn series_for(&mut self, labels: &Labels, metrics: &[MetricId], timed: bool) -> SeriesId {
        *self.series_index.entry((labels.clone(), metrics.to_vec(), timed)).or_insert_with(|| {
            let columns = metrics.iter().map(|&metric| (metric, Column::Values(Vec::new()))).collect();
            self.series.push(Series { labels: labels.clone(), columns, ..Series::default() });
            SeriesId::at(self.series.len() - 1)
        })
    }

    /// `values` has one for each of the series' metrics.
    pub fn add(&mut self, id: SeriesId, stack: StackId, time: Option<i64>, values: impl IntoIterator<Item = f64>) {
        let stack = match stack {
            StackId::ROOT => {
                let frame = self.frame(FrameSpec::named("(no stack)", Kind::Other));
                self.stack([frame])
            }
            stack => stack,
        };
        let series = &mut self.series[id.index()];
        let rows = series.stacks.len();
        let row = match time {
            Some(_) => rows,
            None => *self.untimed_rows.entry((id, stack)).or_insert(rows as u32) as usize,
        };
        if row == rows {
            series.stacks.push(stack);
            series.starts.extend(time);
        }
        for ((_, column), value) in series.columns.iter_mut().zip(values) {
            if let Column::Values(column) = column {
                column.resize(series.stacks.len(), 0.0);
                column[row] += value;
            }
        }
    }

    pub fn finish(mut self) -> Result<Profile, ImportError> {
        if self.series.iter().all(|series| series.stacks.is_empty()) {
            self.skip(
                "counters, instants and asynchronous spans, which have no stacks",
                self.annotations.count() as u64,
            );
            let format = &self.about.format;
            let skipped = self.skip_warnings().map(|warning| format!(" {warning}")).collect::<String>();
            return Err(ImportError::unreadable(format_args!(
                "this is {format} data, but it holds no samples; record for longer, or while the program is busy.{skipped}"
            )));
        }
        let length = |id: StringId| self.interner.strings.get(id).len() as u64;
        if self.functions.iter().any(|function| length(function.symbol) > self.limits.max_name) {
            return Err(ImportError::past_size("a function's name", self.limits.max_name, "--max-name"));
        }
        let skipped: Vec<String> = self.skip_warnings().collect();
        self.about.warnings.extend(skipped);
        drop(self.untimed_rows);

        let used = self
            .series
            .iter()
            .flat_map(|series| series.stacks.iter().copied().chain(series.calls.iter().map(|call| call.stack)));
        let (mut stacks, moved) = self.tree.finish(used);
        if stacks.depths().into_iter().any(|depth| u64::from(depth) > self.limits.max_depth) {
            return Err(ImportError::too_deep(self.limits.max_depth));
        }
        for series in &mut self.series {
            series.renumber_stacks(&moved);
            series.sort_by_time();
            series.compact_columns();
        }
        self.annotations.sort();
        let sampled_time = sampled_time(&self.series)?;
        match &sampled_time {
            Some(time) => shift(
                &mut self.series,
                &mut self.annotations.marker_tracks,
                &mut self.annotations.counters,
                time.start.saturating_neg(),
            ),
            // There is no timeline to show them in.
            None if self.annotations.count() > 0 => {
                let count = std::mem::take(&mut self.annotations).count();
                self.about.warnings.push(format!("Skipped markers and counters, since no sample has a time: {count}."));
            }
            None => {}
        }
        let default_metric = total_metrics(&mut self.metrics, &self.series, self.default_metric)?;

        let mut frames = keep_used(&self.frames, stacks.frame.iter_mut().skip(1).map(|frame| &mut frame.0));
        let raw = keep_used(&self.functions, frames.iter_mut().map(|frame| &mut frame.function.0));
        let (mut functions, failed) = name_all(&raw, &mut self.interner);
        self.merged_parts.apply(&raw, &mut functions, &mut self.interner);
        if failed > 0 {
            self.about.warnings.retain(|warning| !warning.contains("Mangled names that"));
            self.about.warnings.push(format!(
                "Mangled names that are cut off or cannot be demangled, and show as the file has them: {failed}."
            ));
        }
        Ok(Profile {
            about: self.about,
            metrics: self.metrics,
            default_metric,
            duration: sampled_time.as_ref().map_or(0, |time| time.end - time.start),
            clock: sampled_time.and_then(|time| self.time_base.clock(time.start)),
            annotations: self.annotations,
            arguments: self.arguments.strings,
            strings: self.interner.strings,
            functions,
            frames,
            stacks,
            series: self.series,
            launch_configs: self.launch_configs.into_iter().collect(),
        })
    }

    fn skip_warnings(&self) -> impl Iterator<Item = String> {
        self.skipped.iter().map(|(what, count)| format!("Skipped {what}: {count}."))
    }
}

/// The rows of `table` that `references` point to; the references are renumbered to match.
fn keep_used<'a, T: Copy>(table: &IndexSet<T, RandomState>, references: impl Iterator<Item = &'a mut u32>) -> Vec<T> {
    let mut moved = vec![None; table.len()];
    let mut kept = Vec::new();
    for reference in references {
        *reference = *moved[*reference as usize].get_or_insert_with(|| {
            kept.push(table[*reference as usize]);
            kept.len() as u32 - 1
        });
    }
    kept
}

/// From the first sample to the end of the last, if any has a time.
fn sampled_time(all: &[Series]) -> Result<Option<TimeRange>, ImportError> {
    let Some(&start) = all.iter().filter_map(|series| series.starts.first()).min() else { return Ok(None) };
    // An instant takes up its own nanosecond, so that the range holds every sample.
    let ends = all.iter().flat_map(|series| {
        (0..series.starts.len()).map(|row| series.end(row).max(series.starts[row].saturating_add(1)))
    });
    let end = ends.max().unwrap_or(start);
    if end.checked_sub(start).is_none_or(|duration| duration >= i64::MAX / 2) {
        return Err(ImportError::unreadable("the samples' times span more than a century"));
    }
    Ok(Some(start..end))
}

pub(super) fn shift(
    series: &mut [Series],
    marker_tracks: &mut [MarkerTrack],
    counters: &mut [Counter],
    nanoseconds: i64,
) {
    series.iter_mut().for_each(|series| series.shift(nanoseconds));
    marker_tracks.iter_mut().for_each(|track| track.shift(nanoseconds));
    counters.iter_mut().for_each(|counter| counter.shift(nanoseconds));
}

/// Sums each metric, gives each a name of its own, and picks the one to open on.
fn total_metrics(metrics: &mut [Metric], all: &[Series], wanted: Option<MetricId>) -> Result<MetricId, ImportError> {
    for series in all {
        for &(id, _) in &series.columns {
            metrics[id.index()].total += series.total(id, None);
        }
    }
    let mut uses: HashMap<String, usize> = HashMap::default();
    for metric in metrics.iter_mut() {
        if !metric.total.is_finite() {
            return Err(ImportError::unreadable(format_args!("the values of {} are not finite numbers", metric.name)));
        }
        let count = uses.entry(metric.name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            metric.name = format!("{}_{count}", metric.name);
        }
    }
    let has_weight = |&id: &MetricId| {
        all.iter().any(|series| {
            series.column(id).is_some_and(|column| series.rows(None).any(|row| series.weight(column, row, None) != 0.0))
        })
    };
    let mut candidates = wanted.into_iter().chain((0..metrics.len()).rev().map(MetricId::at));
    candidates
        .clone()
        .find(has_weight)
        .or(candidates.next())
        .ok_or_else(|| ImportError::unreadable("the file has no metric"))
}
