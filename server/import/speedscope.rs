//! speedscope's JSON: profiles of samples, or of open and close events, over one table of frames.

use serde::Deserialize;

use super::json::Reader;
use super::{Head, Source, frame_text};
use crate::profile::spans::Span;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, StackId, StackTree, Unit};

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
    unit: String,
    end: f64,
    samples: Vec<StackId>,
    weights: Vec<f64>,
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
        let mut profile = Self::default();
        json.object(|json, key| match key {
            "name" => json.value().map(|name: Option<_>| profile.name = name.unwrap_or_default()),
            "unit" => json.value().map(|unit| profile.unit = unit),
            "endValue" => json.value().map(|end| profile.end = end),
            "samples" => json.array(|json| {
                json.value().map(|frames: Vec<FrameId>| profile.samples.push(tree.extend(StackId::ROOT, frames)))
            }),
            "weights" => json.large().map(|weights| profile.weights = weights),
            "events" => json.array(|json| json.value().map(|event| profile.events.push(event))),
            _ => json.skip(),
        })?;
        Ok(profile)
    }

    fn add(&self, frames: &[FrameId], stacks: &[StackId], builder: &mut Builder) -> Result<(), ImportError> {
        let (unit, factor) = Unit::parse(&self.unit);
        let name = match unit {
            Unit::Nanoseconds => "time",
            Unit::Bytes => "space",
            Unit::Count => "samples",
        };
        let (metric, labels) = (builder.metric(name, unit), builder.labels([("thread", &self.name)]));
        let scaled = |value: f64| if factor == 1.0 { value } else { (value * factor).round() };
        if self.samples.len() != self.weights.len() {
            return Err(damaged("a profile's samples and weights differ in number"));
        }
        // Samples are in time order with nothing between them, if their weights are times at all.
        let is_timed = unit == Unit::Nanoseconds
            && self.weights.iter().all(|&weight| weight >= 0.0 && scaled(weight).fract() == 0.0);
        let (series, mut now) = (builder.series_for(&labels, &[metric], is_timed), 0.0);
        for (stack, &weight) in self.samples.iter().zip(&self.weights) {
            builder.add(series, stacks[stack.index()], is_timed.then_some(now as i64), [scaled(weight)]);
            now += scaled(weight);
        }
        let (mut spans, mut open, mut last): (Vec<Span>, Vec<(usize, StackId)>, f64) =
            (Vec::new(), Vec::new(), f64::MIN);
        for event in &self.events {
            let (frame, time, above) =
                (frame_at(frames, event.frame)?, scaled(event.at), open.last().map(|&(_, stack)| stack));
            if let Some(stack) = above.filter(|_| unit != Unit::Nanoseconds && time > last) {
                builder.add(series, stack, None, [time - last]);
            }
            if time < std::mem::replace(&mut last, time) {
                return Err(damaged("its events are not in time order"));
            } else if event.kind == 'O' {
                open.push((spans.len(), builder.tree.child(above.unwrap_or_default(), frame)));
                spans.push(Span {
                    start: time as i64,
                    end: scaled(self.end).max(time) as i64,
                    frame,
                    ..Span::default()
                });
            } else {
                spans[open.pop().ok_or_else(|| damaged("it closes a frame that is not open"))?.0].end = time as i64;
            }
        }
        if !open.is_empty() {
            builder.warn("Some frames are never closed, so the profile may be cut short.");
        }
        if unit == Unit::Nanoseconds && !spans.is_empty() {
            builder.nest(labels, metric, spans);
        }
        Ok(())
    }
}
