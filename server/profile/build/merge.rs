//! Adds whole profiles to one, with the label `source` to tell them apart.

use crate::profile::places::Place;
use crate::profile::{Builder, FrameSpec, MetricId, Profile, SeriesId, StackId};

pub const MAX_PARTS: usize = 4096;
const SOURCE: &str = "source";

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
