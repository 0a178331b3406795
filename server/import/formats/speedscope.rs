//! speedscope's JSON: profiles of samples, or of open and close events, over one table of frames.

use serde::Deserialize;

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::json::{Number, Reader};
use crate::profile::build::edges::Edges;
use crate::profile::build::spans::Span;
use crate::profile::{
    ArgumentsId, Builder, FrameId, FrameSpec, ImportError, Labels, MetricId, StackId, StackTree, Unit,
};

pub fn recognise(head: &Head) -> bool {
    head.has_key(&["profiles", "shared"]) || head.has_key(&["$schema"]) && head.text.contains("speedscope")
}

#[derive(Deserialize)]
struct Frame {
    name: String,
    file: Option<String>,
    line: Option<Number>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: char,
    at: Number,
    frame: Number,
}

#[derive(Default)]
struct Profile {
    name: String,
    unit: Unit,
    /// What converts the file's values to `unit`: 1e6 for milliseconds.
    factor: f64,
    start: f64,
    end: f64,
    samples: Vec<StackId>,
    weights: Vec<f64>,
    /// speedscope refuses negative weights, so our own export writes their magnitudes and sets this.
    is_negative: bool,
    events: Vec<Event>,
}

fn damaged(what: &str) -> ImportError {
    ImportError::unreadable(format_args!("this speedscope file is damaged: {what}; record it again"))
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    // The frames may come last, so the samples first go into a tree of their indexes.
    let (mut json, mut frames, mut profiles, mut tree) =
        (Reader::new(source, builder)?, Vec::new(), Vec::new(), StackTree::default());
    let mut active = None;
    json.object(|json, key| match key {
        "shared" => json.object(|json, key| match key {
            "frames" => json.array(|json| json.value().map(|frame| frames.push(add_frame(&frame, builder)))),
            _ => json.skip(),
        }),
        "profiles" => json.array(|json| Profile::read(json, &mut tree).map(|profile| profiles.push(profile))),
        "activeProfileIndex" => json.value().map(|index: Option<Number>| active = index),
        "exporter" => {
            json.value().map(|name: Option<String>| builder.about.metadata.extend(name.map(|name| (key.into(), name))))
        }
        _ => json.skip(),
    })?;
    json.finish(builder)?;
    let mut stacks = vec![StackId::ROOT];
    for (parent, index) in (1..tree.len()).map(|node| tree.node(StackId::at(node))) {
        stacks.push(builder.tree.child(stacks[parent.index()], frame_at(&frames, index)?));
    }
    let exporter = builder.about.metadata.get("exporter").cloned().unwrap_or_default();
    for (index, mut profile) in profiles.into_iter().enumerate() {
        if exporter.starts_with("rbspy") {
            profile.keep_own_weights(builder);
        }
        let metric = profile.add(&frames, &stacks, exporter.starts_with("memray"), builder)?;
        if active.is_some_and(|Number(active)| active == index as f64) {
            builder.default_metric = Some(metric);
        }
    }
    Ok(())
}

fn add_frame(Frame { name, file, line }: &Frame, builder: &mut Builder) -> FrameId {
    let spec = FrameSpec {
        symbol: name,
        file: file.as_deref().unwrap_or(""),
        line: line.map_or(0, |line| line.0 as u32),
        ..FrameSpec::default()
    };
    // dotnet-trace writes `Module!Namespace.Method(arguments)`.
    if let Some((module, method)) = name.split_once('!')
        && file.is_none()
        && !module.contains([' ', '(', ':'])
        && method.contains('.')
    {
        return builder.frame(frame_text::classify(FrameSpec { symbol: method, path: module, ..spec }));
    }
    builder.frame(frame_text::complete(spec))
}

/// An index in the file's frames. No file has as many frames as the index that a negative number becomes.
fn frame_index(Number(index): Number) -> FrameId {
    FrameId(if index < 0.0 { u32::MAX } else { index as u32 })
}

fn frame_at(frames: &[FrameId], index: FrameId) -> Result<FrameId, ImportError> {
    frames.get(index.index()).copied().ok_or_else(|| damaged("it refers to a frame that it does not have"))
}

impl Profile {
    fn read(json: &mut Reader, tree: &mut StackTree) -> Result<Self, ImportError> {
        let mut profile = Self { unit: Unit::Count, factor: 1.0, ..Self::default() };
        json.object(|json, key| match key {
            "name" => json.value().map(|name: Option<_>| profile.name = name.unwrap_or_default()),
            "unit" => json.value().map(|unit: String| (profile.unit, profile.factor) = Unit::parse(&unit)),
            "startValue" => json.value().map(|start: Option<Number>| profile.start = start.unwrap_or_default().0),
            "endValue" => json.value().map(|Number(end)| profile.end = end),
            "samples" => json.array(|json| {
                let frames: Vec<Number> = json.value()?;
                profile.samples.push(tree.extend(StackId::ROOT, frames.into_iter().map(frame_index)));
                Ok(())
            }),
            "isNegative" => json.value().map(|is_negative| profile.is_negative = is_negative),
            "weights" => json.array(|json| json.value().map(|Number(weight)| profile.weights.push(weight))),
            "events" => json.array(|json| json.value().map(|event| profile.events.push(event))),
            _ => json.skip(),
        })?;
        if profile.is_negative {
            profile.weights.iter_mut().for_each(|weight| *weight = -*weight);
        }
        Ok(profile)
    }

    /// A value in the metric's unit.
    fn scaled(&self, value: f64) -> f64 {
        if self.factor == 1.0 { value } else { (value * self.factor).round() }
    }

    /// With `--subprocesses`, rbspy gives each process the weights of all of them. Its samples are taken at a steady rate.
    fn keep_own_weights(&mut self, builder: &mut Builder) {
        if self.weights.len() > self.samples.len() {
            self.weights.sort_by(f64::total_cmp);
            if self.weights.first() != self.weights.last() {
                builder.warn("rbspy has mixed up the weights of its processes, so each sample has the median weight.");
            }
            self.weights = vec![self.weights[self.weights.len() / 2]; self.samples.len()];
        }
    }

    /// memray's profiles are not threads, but the bytes and the count of the same allocations.
    fn add(
        &self,
        frames: &[FrameId],
        stacks: &[StackId],
        is_memray: bool,
        builder: &mut Builder,
    ) -> Result<MetricId, ImportError> {
        let name = match self.unit {
            Unit::Nanoseconds => "time",
            Unit::Bytes => "space",
            Unit::Count if is_memray => "allocations",
            Unit::Count => "samples",
        };
        let (metric, labels) =
            (builder.metric(name, self.unit), builder.labels([("thread", if is_memray { "" } else { &self.name })]));
        if self.samples.len() != self.weights.len() {
            return Err(damaged("a profile's samples and weights differ in number"));
        }
        // Samples are in time order with nothing between them, if their weights are times at all.
        let is_timed = self.unit == Unit::Nanoseconds
            && self.weights.iter().all(|&weight| weight >= 0.0 && self.scaled(weight).fract() == 0.0);
        let (series, mut now) = (builder.series_for(&labels, &[metric], is_timed), self.scaled(self.start) as i64);
        for (stack, &weight) in self.samples.iter().zip(&self.weights) {
            builder.add(series, stacks[stack.index()], is_timed.then_some(now), [self.scaled(weight)]);
            now = now.saturating_add(self.scaled(weight) as i64);
        }
        self.add_events(frames, metric, labels, builder).map(|()| metric)
    }

    /// If the unit is a time, the events become spans. With any other unit, such as bytes, the difference between two
    /// successive events becomes a sample of the stack that is open between them.
    fn add_events(
        &self,
        frames: &[FrameId],
        metric: MetricId,
        labels: Labels,
        builder: &mut Builder,
    ) -> Result<(), ImportError> {
        if self.events.is_empty() {
            return Ok(());
        }
        let mut values: Vec<f64> = self.events.iter().map(|event| self.scaled(event.at.0)).collect();
        if !values.is_sorted() {
            return Err(damaged("its events are not in time order"));
        }
        values.push(self.scaled(self.end).max(values[values.len() - 1]));
        if self.unit == Unit::Nanoseconds {
            let spans = self.spans(frames, |event| values[event] as i64, builder)?;
            builder.nest(labels, metric, spans).keep_calls(builder);
            return Ok(());
        }
        // Other values may be fractions, so the spans are nested by the order of their values.
        let place_of = |event: usize| values.partition_point(|&value| value < values[event]) as i64;
        let spans = self.spans(frames, place_of, builder)?;
        for (stack, places) in builder.self_times(spans) {
            let weight = values[places.end as usize] - values[places.start as usize];
            builder.sample(&labels, stack, None, &[(metric, weight)]);
        }
        Ok(())
    }

    /// `time_of` gives the time of an event by its index, and of the profile's end by the index after the last.
    fn spans(
        &self,
        frames: &[FrameId],
        time_of: impl Fn(usize) -> i64,
        builder: &mut Builder,
    ) -> Result<Vec<Span>, ImportError> {
        let (mut spans, mut edges) = (Vec::new(), Edges::default());
        for (index, event) in self.events.iter().enumerate() {
            let (frame, time) = (frame_at(frames, frame_index(event.frame))?, time_of(index));
            if event.kind == 'O' {
                edges.begin(time, frame.0, spans.len());
                spans.push(Span::new(time, time, frame, 0));
            } else {
                edges.end(time, Some(frame.0), ArgumentsId::NONE);
            }
        }
        edges.pair(time_of(self.events.len()), builder, |ending, _| spans[ending.span].end = ending.time);
        Ok(spans)
    }
}
