//! speedscope's JSON: profiles of samples, or of open and close events, over one table of frames.

use serde::Deserialize;

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::json::Reader;
use crate::import::read::source::Source;
use crate::profile::build::spans::Span;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Labels, MetricId, StackId, StackTree, Unit};

pub fn recognise(head: &Head) -> bool {
    head.has_key(&["profiles", "shared"]) || head.has_key(&["$schema"]) && head.text.contains("speedscope")
}

#[derive(Deserialize)]
struct Frame {
    name: String,
    file: Option<String>,
    line: Option<i64>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: char,
    at: f64,
    frame: u32,
}

#[derive(Default)]
struct Profile {
    name: String,
    /// With the factor that converts its values.
    unit: (Unit, f64),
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

pub fn read(source: &mut Source, builder: &mut Builder) -> Result<(), ImportError> {
    // The frames may come last, so the samples first go into a tree of their indexes.
    let (mut json, mut frames, mut profiles, mut tree) =
        (Reader::new(source, builder)?, Vec::new(), Vec::new(), StackTree::default());
    json.object(|json, key| match key {
        "shared" => json.object(|json, key| match key {
            "frames" => json.array(|json| json.value().map(|frame| frames.push(add_frame(&frame, builder)))),
            _ => json.skip(),
        }),
        "profiles" => json.array(|json| Profile::read(json, &mut tree).map(|profile| profiles.push(profile))),
        "exporter" => {
            json.value().map(|name: Option<String>| builder.about.metadata.extend(name.map(|name| (key.into(), name))))
        }
        _ => json.skip(),
    })?;
    json.finish(builder)?;
    let mut stacks = vec![StackId::ROOT];
    for (parent, index) in (1..tree.len()).map(|node| tree.node(StackId::at(node))) {
        stacks.push(builder.tree.child(stacks[parent.index()], frame_at(&frames, index.0)?));
    }
    profiles.iter().try_for_each(|profile| profile.add(&frames, &stacks, builder))
}

fn add_frame(Frame { name, file, line }: &Frame, builder: &mut Builder) -> FrameId {
    let spec = FrameSpec {
        symbol: name,
        file: file.as_deref().unwrap_or(""),
        line: line.and_then(|line| line.try_into().ok()).unwrap_or(0),
        ..FrameSpec::default()
    };
    // dotnet-trace writes `Module!Namespace.Method(arguments)`.
    builder.frame(
        match name
            .split_once('!')
            .filter(|(module, method)| file.is_none() && !module.contains([' ', '(', ':']) && method.contains('.'))
        {
            Some((path, symbol)) => frame_text::classify(FrameSpec { symbol, path, ..spec }),
            None => frame_text::complete(spec),
        },
    )
}

fn frame_at(frames: &[FrameId], index: u32) -> Result<FrameId, ImportError> {
    frames.get(index as usize).copied().ok_or_else(|| damaged("it refers to a frame that it does not have"))
}

impl Profile {
    fn read(json: &mut Reader, tree: &mut StackTree) -> Result<Self, ImportError> {
        let mut profile = Self { unit: (Unit::Count, 1.0), ..Self::default() };
        json.object(|json, key| match key {
            "name" => json.value().map(|name: Option<_>| profile.name = name.unwrap_or_default()),
            "unit" => json.value().map(|unit: String| profile.unit = Unit::parse(&unit)),
            "startValue" => json.value().map(|start: Option<_>| profile.start = start.unwrap_or(0.0)),
            "endValue" => json.value().map(|end| profile.end = end),
            "samples" => json.array(|json| {
                json.value().map(|frames: Vec<FrameId>| profile.samples.push(tree.extend(StackId::ROOT, frames)))
            }),
            "isNegative" => json.value().map(|is_negative| profile.is_negative = is_negative),
            "weights" => json.large().map(|weights| profile.weights = weights),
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
        if self.unit.1 == 1.0 { value } else { (value * self.unit.1).round() }
    }

    fn add(&self, frames: &[FrameId], stacks: &[StackId], builder: &mut Builder) -> Result<(), ImportError> {
        let name = match self.unit.0 {
            Unit::Nanoseconds => "time",
            Unit::Bytes => "space",
            Unit::Count => "samples",
        };
        let (metric, labels) = (builder.metric(name, self.unit.0), builder.labels([("thread", &self.name)]));
        if self.samples.len() != self.weights.len() {
            return Err(damaged("a profile's samples and weights differ in number"));
        }
        // Samples are in time order with nothing between them, if their weights are times at all.
        let is_timed = self.unit.0 == Unit::Nanoseconds
            && self.weights.iter().all(|&weight| weight >= 0.0 && self.scaled(weight).fract() == 0.0);
        let (series, mut now) = (builder.series_for(&labels, &[metric], is_timed), self.scaled(self.start) as i64);
        for (stack, &weight) in self.samples.iter().zip(&self.weights) {
            builder.add(series, stacks[stack.index()], is_timed.then_some(now), [self.scaled(weight)]);
            now = now.saturating_add(self.scaled(weight) as i64);
        }
        self.add_events(frames, metric, labels, builder)
    }

    /// Events in a unit of time become spans. In any other, what lies between two is a sample.
    fn add_events(
        &self,
        frames: &[FrameId],
        metric: MetricId,
        labels: Labels,
        builder: &mut Builder,
    ) -> Result<(), ImportError> {
        let (is_timed, mut last) = (self.unit.0 == Unit::Nanoseconds, f64::MIN);
        let (mut spans, mut open): (Vec<Span>, Vec<(usize, StackId)>) = (Vec::new(), Vec::new());
        let spend = |open: &[(usize, StackId)], weight: f64, builder: &mut Builder| {
            if !is_timed
                && weight > 0.0
                && let Some(&(_, stack)) = open.last()
            {
                builder.sample(&labels, stack, None, &[(metric, weight)]);
            }
        };
        let end = self.scaled(self.end);
        for event in &self.events {
            let (frame, time) = (frame_at(frames, event.frame)?, self.scaled(event.at));
            spend(&open, time - last, builder);
            if time < std::mem::replace(&mut last, time) {
                return Err(damaged("its events are not in time order"));
            } else if event.kind == 'O' {
                let above = open.last().map_or(StackId::ROOT, |&(_, stack)| stack);
                open.push((spans.len(), builder.tree.child(above, frame)));
                spans.push(Span::new(time as i64, end.max(time) as i64, frame, 0));
            } else {
                let span = &mut spans[open.pop().ok_or_else(|| damaged("it closes a frame that is not open"))?.0];
                span.end = time as i64;
                if span.frame != frame {
                    builder.warn(
                        "Some events close another frame than the innermost. Each is taken to close the innermost.",
                    );
                }
            }
        }
        if !open.is_empty() {
            builder.warn("Some frames are never closed, so the profile may be cut short.");
            spend(&open, end - last, builder);
        }
        if is_timed && !spans.is_empty() {
            builder.nest(labels, metric, spans).keep_calls(builder);
        }
        Ok(())
    }
}
