//! Random recordings and views, and a slow, obvious way to their numbers.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::limits::ImportLimits;
use crate::profile::build::spans::Span;
use crate::profile::{
    Builder, Column, DeviceActivity, FrameSpec, GPU_TIME, Kind, LAUNCHES, Launch, LaunchConfig, Series, Track, Unit,
};
use crate::view::LoadedProfile;

const FRAMES: &[&str] = &["a", "b", "c", "f<int>", "f<char>"];
const KERNELS: &[&str] = &["k<int>", "k<char>", "m"];
const THREADS: &[&str] = &["main", "worker"];
const STREAMS: &[&str] = &["7", "8"];
/// Each entry of a recording has a slot of this many nanoseconds to itself.
const SLOT: i64 = 40;

type Stack = Vec<&'static str>;

#[derive(Clone, Debug)]
pub enum Entry {
    Untimed {
        weight: i32,
    },
    Instant {
        weight: i32,
    },
    /// Each frame of the stack is a span that starts 1 ns after its caller, and ends 1 ns before it.
    Spans,
    /// It may run on past its slot.
    Kernel {
        name: &'static str,
        stream: &'static str,
        duration: i64,
    },
}

#[derive(Clone, Debug)]
pub struct Recording(pub Vec<(Stack, &'static str, Entry)>);

pub fn recording() -> impl Strategy<Value = Recording> {
    let weight = || prop_oneof![4 => 1..100, 1 => -100..0];
    let entry = prop_oneof![
        1 => weight().prop_map(|weight| Entry::Untimed { weight }),
        3 => weight().prop_map(|weight| Entry::Instant { weight }),
        3 => Just(Entry::Spans),
        4 => (select(KERNELS), select(STREAMS), 1..90_i64).prop_map(|(name, stream, duration)| Entry::Kernel { name, stream, duration }),
    ];
    let entries = prop::collection::vec((prop::collection::vec(select(FRAMES), 1..6), select(THREADS), entry), 1..20);
    // These two put time's zero at the first slot, and give every recording each label key.
    let first_kernel = Entry::Kernel { name: "m", stream: "7", duration: 5 };
    let start = [(vec!["a"], "main", Entry::Instant { weight: 1000 }), (vec!["a"], "worker", first_kernel)];
    entries.prop_map(move |entries| Recording(start.iter().cloned().chain(entries).collect()))
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub stack: Stack,
    pub thread: &'static str,
    /// Empty on the host.
    pub stream: &'static str,
    pub start: Option<i64>,
    /// Only a sample that weighs its duration has one.
    pub duration: Option<i64>,
    pub weight: f64,
}

impl Recording {
    pub fn samples(&self) -> Vec<Sample> {
        let mut samples = Vec::new();
        for (slot, (stack, thread, entry)) in (0..).step_by(SLOT as usize).zip(&self.0) {
            let host = Sample { stack: stack.clone(), thread, stream: "", start: None, duration: None, weight: 0.0 };
            let lasting = |stack: Stack, start, duration: i64| Sample {
                stack,
                start: Some(start),
                duration: Some(duration),
                weight: duration as f64,
                ..host.clone()
            };
            match *entry {
                Entry::Untimed { weight } => samples.push(Sample { weight: weight.into(), ..host }),
                Entry::Instant { weight } => samples.push(Sample { start: Some(slot), weight: weight.into(), ..host }),
                Entry::Spans => {
                    for depth in 1..stack.len() {
                        samples.push(lasting(stack[..depth].to_vec(), slot + depth as i64 - 1, 1));
                        samples.push(lasting(stack[..depth].to_vec(), slot + SLOT - depth as i64, 1));
                    }
                    let inset = stack.len() as i64 - 1;
                    samples.push(lasting(stack.clone(), slot + inset, SLOT - 2 * inset));
                }
                Entry::Kernel { name, stream, duration } => {
                    samples.push(Sample { stream, ..lasting([&stack[..], &[name]].concat(), slot, duration) });
                }
            }
        }
        samples
    }

    /// Everything counts toward one metric, so that every report has something to say about it.
    pub fn load(&self) -> Arc<LoadedProfile> {
        let mut builder = Builder::new(ImportLimits::default());
        let (metric, launches) = (builder.metric(GPU_TIME, Unit::Nanoseconds), builder.metric(LAUNCHES, Unit::Count));
        builder.default_metric = Some(metric);
        let config = builder.launch_config(LaunchConfig::default());
        let mut spans: BTreeMap<&str, Vec<Span>> = BTreeMap::new();
        let mut streams: BTreeMap<&str, (Series, Vec<DeviceActivity>)> = BTreeMap::new();
        for (slot, (names, thread, entry)) in (0..).step_by(SLOT as usize).zip(&self.0) {
            let frames: Vec<_> = names.iter().map(|name| builder.frame(FrameSpec::named(name, Kind::Native))).collect();
            let (stack, labels) = (builder.stack(frames.iter().copied()), builder.labels([("thread", thread)]));
            match *entry {
                Entry::Untimed { weight } => builder.sample(&labels, stack, None, &[(metric, weight.into())]),
                Entry::Instant { weight } => builder.sample(&labels, stack, Some(slot), &[(metric, weight.into())]),
                Entry::Spans => {
                    let nested =
                        (0..).zip(frames).map(|(depth, frame)| Span::new(slot + depth, slot + SLOT - depth, frame, 0));
                    spans.entry(thread).or_default().extend(nested);
                }
                Entry::Kernel { name, stream, duration } => {
                    let launch = Some(Launch {
                        series: builder.series_for(&labels, &[metric], true).id,
                        start: slot,
                        end: slot,
                    });
                    let kernel = builder.frame(FrameSpec::named(name, Kind::Gpu));
                    let (series, activities) = streams.entry(stream).or_default();
                    series.push_lasting(builder.tree.child(stack, kernel), slot, duration);
                    activities.push(DeviceActivity {
                        operator_call: None,
                        arguments: Default::default(),
                        config,
                        launch,
                        class: crate::profile::WorkClass::PLAIN_COMPUTE,
                    });
                }
            }
        }
        for (thread, spans) in spans {
            let labels = builder.labels([("thread", thread)]);
            builder.nest(labels, metric, spans).keep_calls(&mut builder);
        }
        for (stream, (mut series, activities)) in streams {
            let columns = vec![(metric, Column::Duration), (launches, Column::Constant(1.0))];
            let labels = builder.labels([("stream", stream)]);
            (series.labels, series.columns, series.track) = (labels, columns, Track::Stream { activities });
            builder.series.push(series);
        }
        Arc::new(LoadedProfile::new(builder.finish().unwrap()))
    }
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub hidden: Vec<&'static str>,
    pub through: Option<&'static str>,
    pub not_through: Option<&'static str>,
    pub thread: Option<&'static str>,
    pub stream: Option<&'static str>,
    pub range: Option<(i64, i64)>,
    pub group: Option<&'static str>,
    pub is_short: bool,
    pub invert: bool,
    pub collapse: bool,
    pub normalize: bool,
}

pub fn choice() -> impl Strategy<Value = Choice> {
    let sometimes = |names: &'static [&'static str]| prop::option::weighted(0.25, select(names));
    let range = prop::option::weighted(0.5, (0..300_i64, 1..600_i64).prop_map(|(from, length)| (from, from + length)));
    let hidden = subsequence(&["a", "c", "f<int>", "m"][..], 0..3);
    (
        hidden,
        sometimes(&["b", "k<int>"]),
        sometimes(&["c"]),
        sometimes(THREADS),
        sometimes(STREAMS),
        range,
        sometimes(&["thread", "stream"]),
        any::<[bool; 4]>(),
    )
        .prop_map(
            |(hidden, through, not_through, thread, stream, range, group, [is_short, invert, collapse, normalize])| {
                Choice {
                    hidden,
                    through,
                    not_through,
                    thread,
                    stream,
                    range,
                    group,
                    is_short,
                    invert,
                    collapse,
                    normalize,
                }
            },
        )
}

impl Choice {
    pub fn query(&self) -> String {
        let Self { invert, collapse, normalize, .. } = self;
        let names = if self.is_short { 1 } else { 5 };
        let mut parts =
            vec![format!("names={names}&invert={invert}&collapse={collapse}&normalize={normalize}&min_width=0")];
        parts.extend(self.hidden.iter().map(|name| format!("filter=frame:function:not_equal:{name}")));
        parts.extend(self.through.map(|name| format!("filter=stack:function:equal:{name}")));
        parts.extend(self.not_through.map(|name| format!("filter=stack:function:not_equal:{name}")));
        parts.extend(self.thread.map(|thread| format!("label=thread={thread}")));
        parts.extend(self.stream.map(|stream| format!("label=stream={stream}")));
        parts.extend(self.range.map(|(from, to)| format!("from={from}&to={to}")));
        parts.extend(self.group.map(|key| format!("group={key}")));
        parts.join("&")
    }

    /// The samples that count, each with its weight inside the range.
    pub fn select(&self, recording: &Recording) -> Vec<Sample> {
        let is_chosen = |sample: &Sample| {
            self.through.is_none_or(|name| sample.stack.contains(&name))
                && !self.not_through.is_some_and(|name| sample.stack.contains(&name))
                && self.thread.is_none_or(|thread| sample.thread == thread)
                && self.stream.is_none_or(|stream| sample.stream == stream)
        };
        let in_range = |sample: Sample| {
            let Some((from, to)) = self.range else { return Some(sample) };
            let (start, end) = (sample.start?, sample.start? + sample.duration.unwrap_or(1));
            let overlap = end.min(to) - start.max(from);
            let weight = if sample.duration.is_some() { overlap as f64 } else { sample.weight };
            (overlap > 0).then_some(Sample { weight, ..sample })
        };
        recording.samples().into_iter().filter(is_chosen).filter_map(in_range).collect()
    }

    pub fn name(&self, frame: &str) -> String {
        if self.is_short { frame[..1].into() } else { frame.into() }
    }

    /// Outermost first.
    pub fn shown_stack(&self, sample: &Sample) -> Vec<String> {
        let mut names: Vec<String> =
            sample.stack.iter().filter(|frame| !self.hidden.contains(frame)).map(|frame| self.name(frame)).collect();
        if names.is_empty() {
            names.push("(all frames hidden)".into());
        }
        if self.collapse {
            names.dedup();
        }
        names
    }

    pub fn group_value(&self, sample: &Sample) -> Option<&'static str> {
        self.group.map(|key| if key == "thread" { sample.thread } else { sample.stream })
    }

    /// The sample's path in the flame graph, without the root.
    pub fn path(&self, sample: &Sample) -> Vec<String> {
        let mut path = self.shown_stack(sample);
        if self.invert {
            path.reverse();
        }
        let group = self.group_value(sample).map(|value| if value.is_empty() { "(no stream)" } else { value });
        group.map(String::from).into_iter().chain(path).collect()
    }
}
