//! Adds whole profiles to one, with the label `source` to tell them apart.

use foldhash::{HashMap, HashSet};

use super::functions::RawFunction;
use super::places::Place;
use super::strings::Interner;
use super::{Builder, FrameSpec, Function, MetricId, Origin, Profile, SeriesId, StackId, StringId};

pub const MAX_PARTS: usize = 4096;
const SOURCE: &str = "source";

/// What a merge remembers about the functions of its parts.
#[derive(Default)]
pub(super) struct MergedParts {
    /// An origin depends on how the function's own recording writes paths, so it is not decided again.
    origins: HashMap<RawFunction, Origin>,
    files: AlignedNames,
    binaries: AlignedNames,
}

/// The names of files, or of binaries, in the parts so far.
#[derive(Default)]
struct AlignedNames {
    first_names: HashSet<String>,
    /// For a name in a later part, the first name that it lines up with.
    aliases: HashMap<String, String>,
}

impl AlignedNames {
    fn add(&mut self, part: &Profile, place: Place) {
        // A part that is itself a merge has lined up some names already.
        let names: HashSet<(StringId, StringId)> =
            part.functions.iter().map(|function| (function.place(place), function.aligned_place(place))).collect();
        let known_as = |name: StringId| self.aliases.get(part.text(name)).map_or(part.text(name), String::as_str);
        let theirs: HashSet<&str> = names.iter().map(|&(_, aligned)| known_as(aligned)).collect();
        let pairs = place.align(&self.first_names.iter().map(String::as_str).collect(), &theirs);
        let first_name = |aligned| pairs.get(known_as(aligned)).copied().unwrap_or(known_as(aligned));
        let new: Vec<(&str, String)> =
            names.iter().map(|&(name, aligned)| (part.text(name), first_name(aligned).into())).collect();
        for (name, first_name) in new {
            if name != first_name && !self.first_names.contains(name) {
                self.aliases.entry(name.into()).or_insert(first_name.clone());
            }
            self.first_names.insert(first_name);
        }
    }

    fn first_name(&self, name: StringId, interner: &mut Interner) -> StringId {
        self.aliases.get(interner.strings.get(name)).map_or(name, |first_name| interner.intern(first_name))
    }
}

impl MergedParts {
    /// `functions` are `raw` with their names, in the same order.
    pub fn apply(&self, raw: &[RawFunction], functions: &mut [Function], interner: &mut Interner) {
        for (raw, function) in raw.iter().zip(functions) {
            if let Some(&origin) = self.origins.get(raw) {
                function.origin = origin;
                function.aligned_file = self.files.first_name(function.file, interner);
                function.aligned_binary = self.binaries.first_name(function.binary, interner);
            }
        }
    }
}

impl Builder {
    /// Each part's times count from its own start.
    pub fn absorb(&mut self, mut part: Profile, source: &str) {
        let frames: Vec<_> = (part.frames.iter())
            .map(|frame| {
                let function = &part.functions[frame.function.index()];
                let [symbol, path, file] = [function.symbol, function.path, function.file].map(|id| part.text(id));
                let (line, address, kind) = (frame.line, frame.address, function.kind);
                let copy = self.frame(FrameSpec { symbol, path, file, line, address, kind });
                self.merged_parts.origins.insert(self.function_of(copy), function.origin);
                copy
            })
            .collect();
        self.merged_parts.files.add(&part, Place::File);
        self.merged_parts.binaries.add(&part, Place::Binary);
        let mut stacks = vec![StackId::ROOT];
        for (parent, frame) in part.stacks.parent.iter().zip(&part.stacks.frame).skip(1) {
            stacks.push(self.tree.child(stacks[parent.index()], frames[frame.index()]));
        }
        let metrics: Vec<MetricId> = part.metrics.iter().map(|metric| self.metric(&metric.name, metric.unit)).collect();
        self.default_metric.get_or_insert(metrics[part.default_metric.index()]);
        let configs: Vec<u32> = part.launch_configs.iter().map(|&config| self.launch_config(config)).collect();
        let first_series = self.series.len();
        for mut series in std::mem::take(&mut part.series) {
            let source = part.label(&series, SOURCE).next().map_or(source.into(), |inner| format!("{source}/{inner}"));
            let labels = series.labels.iter().map(|&(key, value)| (part.text(key), part.text(value)));
            series.labels = self.labels(labels.filter(|&(key, _)| key != SOURCE).chain([(SOURCE, &*source)]));
            series.stacks.iter_mut().for_each(|stack| *stack = stacks[stack.index()]);
            series.columns.iter_mut().for_each(|(metric, _)| *metric = metrics[metric.index()]);
            for activity in &mut series.activities {
                activity.config = configs[activity.config as usize];
                if let Some(launch) = &mut activity.launch {
                    launch.series = SeriesId::at(first_series + launch.series.index());
                }
            }
            self.series.push(series);
        }
        part.about.devices.into_iter().for_each(|device| self.device(device));
        self.about.metadata.insert(source.into(), part.about.format);
    }
}
