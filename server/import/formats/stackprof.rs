//! The JSON of Ruby's stackprof. With `raw: true` it has each stack. Without, it has pairs of caller and callee.

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::import::read::call_graph::CallGraph;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::json::Reader;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, Labels, MetricId, Unit};

pub fn recognise(head: &Head) -> bool {
    head.has_key(&["frames"]) && head.has_key(&["gc_samples", "missed_samples"])
        || head.has_key(&["gc_samples"]) && head.has_key(&["interval", "mode"])
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Method {
    name: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    /// The samples in which this method is the leaf.
    samples: f64,
    /// The samples under each callee, by its id.
    edges: std::collections::BTreeMap<u64, f64>,
}

#[derive(Default)]
struct Recording {
    mode: String,
    /// Microseconds between samples, or allocations in the mode `object`.
    interval: f64,
    methods: IndexMap<u64, Method>,
    /// Runs of equal samples. A run is a depth, that many method ids from the root on, and a count. For example,
    /// `2, 7, 9, 5` is five samples in which method 7 calls method 9.
    raw: Vec<u64>,
    /// As `raw`, with a line in place of each id.
    raw_lines: Vec<i64>,
    /// For each sample, the microseconds since the one before.
    time_deltas: Vec<i64>,
}

fn damaged(what: &str) -> ImportError {
    ImportError::unreadable(format_args!("this stackprof file is damaged: {what}; record it again"))
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let (mut json, mut recording) =
        (Reader::new(source, builder)?, Recording { interval: 1.0, ..Recording::default() });
    json.object(|json, key| match key {
        "mode" => json.value().map(|mode| recording.mode = mode),
        "interval" => json.value().map(|interval: Option<f64>| recording.interval = interval.unwrap_or(1.0)),
        "missed_samples" => {
            let count: u64 = json.value()?;
            builder.about.metadata.insert(key.into(), count.to_string());
            Ok(())
        }
        "frames" => json.object(|json, id| {
            let id = id.parse().map_err(|_| damaged("a frame's id is no number"))?;
            json.value().map(|method| drop(recording.methods.insert(id, method)))
        }),
        "raw" => json.large().map(|raw| recording.raw = raw),
        "raw_lines" => json.large().map(|lines| recording.raw_lines = lines),
        "raw_timestamp_deltas" => json.large().map(|deltas| recording.time_deltas = deltas),
        _ => json.skip(),
    })?;
    json.finish(builder)?;
    builder.about.metadata.insert("mode".into(), recording.mode.clone());
    let frames = recording.methods.iter().map(|(&id, method)| (id, method.frame(builder))).collect();
    let samples = builder.metric("samples", Unit::Count);
    let mut weights = vec![(samples, 1.0)];
    // The second metric is the number of samples times the interval that was asked for.
    match &*recording.mode {
        "cpu" | "wall" => weights.push((builder.metric(&recording.mode, Unit::Nanoseconds), recording.interval * 1e3)),
        "object" => weights.push((builder.metric("objects", Unit::Count), recording.interval)),
        _ => {}
    }
    if recording.raw.is_empty() {
        recording.add_call_graph(&frames, &weights, builder);
    } else {
        recording.add_stacks(&frames, &weights, builder)?;
    }
    // The system's timer often ticks less often than the interval asks, so the number of samples is the surer figure.
    builder.default_metric = Some(samples);
    Ok(())
}

impl Method {
    fn frame(&self, builder: &mut Builder) -> FrameId {
        let file = self.file.as_deref().unwrap_or("");
        let spec = FrameSpec::named(self.name.as_deref().unwrap_or(""), Kind::Other);
        builder.frame(FrameSpec { file, line: self.line.unwrap_or(0), ..spec })
    }
}

/// What one sample weighs in each metric.
type Weights = [(MetricId, f64)];

impl Recording {
    fn add_stacks(
        &self,
        frames: &HashMap<u64, FrameId>,
        weights: &Weights,
        builder: &mut Builder,
    ) -> Result<(), ImportError> {
        let metrics: Vec<MetricId> = weights.iter().map(|&(metric, _)| metric).collect();
        let (mut deltas, mut now, mut at) = (self.time_deltas.iter(), 0_i64, 0);
        while let Some(&depth) = self.raw.get(at) {
            let id_indexes = at + 1..(at + 1).saturating_add(depth as usize);
            let &count = self.raw.get(id_indexes.end).ok_or_else(|| damaged("its last stack is cut off"))?;
            at = id_indexes.end + 1;
            let mut stack = Default::default();
            for index in id_indexes {
                let &method =
                    frames.get(&self.raw[index]).ok_or_else(|| damaged("a stack has a frame that the file lacks"))?;
                let line =
                    self.raw_lines.get(index).and_then(|&line| u32::try_from(line).ok()).filter(|&line| line > 0);
                let frame = line.map_or(method, |line| builder.frame_at(method, line, 0));
                stack = builder.tree.child(stack, frame);
            }
            let mut untimed = count;
            for &delta in deltas.by_ref().take(count as usize) {
                now = now.saturating_add(delta.saturating_mul(1000));
                builder.sample(&Labels::new(), stack, Some(now), weights);
                untimed -= 1;
            }
            if untimed > 0 {
                let series = builder.series_for(&Labels::new(), &metrics, false);
                builder.add(series, stack, None, weights.iter().map(|(_, weight)| weight * untimed as f64));
            }
        }
        Ok(())
    }

    fn add_call_graph(&self, frames: &HashMap<u64, FrameId>, weights: &Weights, builder: &mut Builder) {
        let mut graph = CallGraph::default();
        for (id, method) in &self.methods {
            let costs: Vec<f64> = weights.iter().map(|(_, weight)| weight * method.samples).collect();
            graph.cost(frames[id], &costs);
            for (callee, &samples) in &method.edges {
                frames.get(callee).into_iter().for_each(|&callee| graph.call(frames[id], callee, samples));
            }
        }
        graph.finish(&weights.iter().map(|&(metric, _)| metric).collect::<Vec<_>>(), builder);
        builder.warn("Record with `raw: true` to get whole stacks.");
    }
}
