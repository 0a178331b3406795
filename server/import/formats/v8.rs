//! V8's `.cpuprofile`, as a list of nodes or as the older tree, and its `.heapprofile`.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::json::Reader;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, Labels, StackId, TimeBase, Unit};
use crate::symbol::Definition;

pub fn recognise(head: &Head) -> bool {
    head.has_key(&["nodes", "head", "timeDeltas", "timestamps"])
        || head.has_key(&["samples"]) && head.json_keys.len() < 4
}

/// The times for which a thread has samples already.
pub type Covered = Vec<RangeInclusive<i64>>;

/// Times are microseconds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Profile {
    pub nodes: Vec<Node>,
    pub samples: Vec<i64>,
    pub time_deltas: Vec<f64>,
    pub start_time: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    id: i64,
    call_frame: CallFrame,
    hit_count: f64,
    self_size: Option<f64>,
    children: Vec<i64>,
    parent: Option<i64>,
    position_ticks: Vec<LineTicks>,
}

/// How many of a node's samples were on one line.
#[derive(Deserialize)]
struct LineTicks {
    line: u32,
    ticks: u32,
}

/// Deals a node's samples out to its lines. The file does not say which sample was on which line, so each line gets its
/// share evenly over time.
struct HotLines(Vec<HotLine>);

struct HotLine {
    stack: StackId,
    ticks: f64,
    dealt: f64,
}

impl HotLines {
    const MAX_LINES: usize = 1000;

    fn next_stack(&mut self) -> Option<StackId> {
        let due = |line: &HotLine| (line.dealt + 0.5) / line.ticks;
        let line = self.0.iter_mut().min_by(|a, b| due(a).total_cmp(&due(b)))?;
        line.dealt += 1.0;
        Some(line.stack)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CallFrame {
    function_name: String,
    url: String,
    /// From 0.
    line_number: i64,
    column_number: i64,
}

/// Times are nanoseconds.
struct TimedSample {
    time: i64,
    /// The time since the previous sample.
    weight: i64,
    node: i64,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    builder.time_base = TimeBase::System(0);
    let (mut json, mut profile, mut timestamps) =
        (Reader::new(source, builder)?, Profile::default(), Vec::<f64>::new());
    let max_depth = builder.limits.max_depth;
    json.object(|json, key| match key {
        "nodes" => json.array(|json| json.value().map(|node| profile.nodes.push(node))),
        "head" => read_tree(json, max_depth).map(|nodes| profile.nodes = nodes),
        // A heap profile's samples are objects, which add nothing to its tree.
        "samples" => json.array(|json| {
            if json.peek()? == Some(b'{') { json.skip() } else { json.value().map(|id| profile.samples.push(id)) }
        }),
        "timeDeltas" => json.large().map(|deltas| profile.time_deltas = deltas),
        "timestamps" => json.large().map(|times| timestamps = times),
        _ => json.skip(),
    })?;
    json.finish(builder)?;
    if let [first, second, ..] = timestamps[..] {
        profile.time_deltas =
            [second - first].into_iter().chain(timestamps.windows(2).map(|pair| pair[1] - pair[0])).collect();
    }
    builder.about.format = if profile.is_heap() { "heapprofile" } else { "cpuprofile" }.into();
    profile.add(&Vec::new(), &mut Covered::new(), builder);
    Ok(())
}

/// The tree is as deep as the stacks, so this does not recurse.
fn read_tree(json: &mut Reader, max_depth: u64) -> Result<Vec<Node>, ImportError> {
    let (mut nodes, mut open, mut parents) = (vec![Node::default()], vec![0], vec![None]);
    json.enter(b'{')?;
    while let Some(&current) = open.last() {
        let (key, node) = (json.next_key()?, &mut nodes[current]);
        match key.as_deref() {
            Some("id") => node.id = json.value()?,
            Some("callFrame") => node.call_frame = json.value()?,
            Some("functionName") => node.call_frame.function_name = json.value()?,
            Some("url") => node.call_frame.url = json.value()?,
            Some("lineNumber") => node.call_frame.line_number = json.value::<i64>()?.saturating_sub(1),
            Some("hitCount") => node.hit_count = json.value()?,
            Some("selfSize") => node.self_size = Some(json.value()?),
            Some("children") => json.enter(b'[')?,
            Some(_) => json.skip()?,
            None => drop(open.pop()),
        }
        if matches!(key.as_deref(), Some("children") | None) && !open.is_empty() && json.has_item()? {
            if open.len() as u64 > max_depth {
                return Err(ImportError::too_deep(max_depth));
            }
            json.enter(b'{')?;
            parents.push(open.last().copied());
            open.push(nodes.len());
            // An old heap profile has no ids.
            nodes.push(Node { id: -(nodes.len() as i64), ..Node::default() });
        }
    }
    for (node, parent) in parents.into_iter().enumerate() {
        nodes[node].parent = parent.map(|parent: usize| nodes[parent].id);
    }
    Ok(nodes)
}

impl Profile {
    fn is_heap(&self) -> bool {
        self.nodes.iter().any(|node| node.self_size.is_some())
    }

    pub fn add(&self, labels: &Labels, covered: &mut Covered, builder: &mut Builder) {
        let listed: HashMap<i64, i64> =
            self.nodes.iter().flat_map(|node| node.children.iter().map(|&child| (child, node.id))).collect();
        let nodes = self.nodes.iter().map(|Node { id, parent, call_frame, .. }| {
            let parent = parent.or(listed.get(id).copied());
            let is_root = parent.is_none() && call_frame.function_name == "(root)";
            (*id, parent, (!is_root).then(|| call_frame.add(builder)))
        });
        let nodes: Vec<_> = nodes.collect();
        let stacks = builder.linked_stacks(nodes);
        let mut hot_lines: HashMap<i64, HotLines> = HashMap::default();
        for node in self.nodes.iter().filter(|node| !node.position_ticks.is_empty() && !node.call_frame.url.is_empty())
        {
            let stack = stacks.of(node.id, builder);
            hot_lines.insert(node.id, node.hot_lines(stack, builder));
        }
        let mut stack_of = |id: i64, builder: &mut Builder| {
            hot_lines.get_mut(&id).and_then(HotLines::next_stack).unwrap_or_else(|| stacks.of(id, builder))
        };
        let count =
            if self.is_heap() { builder.metric("space", Unit::Bytes) } else { builder.metric("samples", Unit::Count) };
        if self.samples.is_empty() {
            // A heap profile, or a CPU profile that lists no samples, has its weights in the nodes.
            for node in &self.nodes {
                let weight = node.self_size.unwrap_or(node.hit_count);
                if weight != 0.0 {
                    let stack = stacks.of(node.id, builder);
                    builder.sample(labels, stack, None, &[(count, weight)]);
                }
            }
            return;
        }
        if self.time_deltas.len() < self.samples.len() {
            for &id in &self.samples {
                let stack = stack_of(id, builder);
                builder.sample(labels, stack, None, &[(count, 1.0)]);
            }
            return;
        }
        let time_metric = builder.metric("time", Unit::Nanoseconds);
        builder.default_metric = Some(time_metric);
        let (series, samples) = (builder.series_for(labels, &[count, time_metric], true), self.timed_samples());
        for &TimedSample { time, weight, node: id } in &samples {
            if covered.iter().any(|range| range.contains(&time)) {
                builder.skip("samples that a second profiler took of the same thread at the same time", 1);
            } else {
                let stack = stack_of(id, builder);
                builder.add(series, stack, Some(time), [1.0, weight as f64]);
            }
        }
        covered.extend(samples.first().zip(samples.last()).map(|(first, last)| first.time..=last.time));
    }

    /// The samples in order of time.
    fn timed_samples(&self) -> Vec<TimedSample> {
        let nanos = |micros: f64| (micros * 1e3).round() as i64;
        let times = self.time_deltas.iter().scan(nanos(self.start_time.unwrap_or(0.0)), |time, &delta| {
            *time = time.saturating_add(nanos(delta));
            Some(*time)
        });
        // V8 can write two samples in the wrong order, with a negative delta.
        let mut samples: Vec<(i64, &i64)> = times.zip(&self.samples).collect();
        samples.sort_by_key(|&(time, _)| time);
        // The first delta includes the time to start the profiler, so the first sample weighs at most the median delta.
        let mut deltas: Vec<i64> = self.time_deltas.iter().take(1000).map(|&delta| nanos(delta).max(0)).collect();
        deltas.sort_unstable();
        let first_weight = deltas[deltas.len() / 2].min(nanos(self.time_deltas[0]).max(0));
        let (first_time, _) = samples[0];
        let mut previous = first_time.saturating_sub(first_weight);
        let mut since = |time: i64| time.saturating_sub(std::mem::replace(&mut previous, time));
        samples.into_iter().map(|(time, &node)| TimedSample { time, weight: since(time), node }).collect()
    }
}

impl Node {
    fn hot_lines(&self, stack: StackId, builder: &mut Builder) -> HotLines {
        let lines = self.position_ticks.iter().filter(|line| line.ticks > 0 && line.line > 0 && stack != StackId::ROOT);
        let hot_line = |&LineTicks { line, ticks }: &LineTicks| {
            let (caller, frame) = builder.tree.node(stack);
            let frame = builder.frame_at(frame, line, 0);
            HotLine { stack: builder.tree.child(caller, frame), ticks: ticks.into(), dealt: 0.0 }
        };
        HotLines(lines.take(HotLines::MAX_LINES).map(hot_line).collect())
    }
}

impl CallFrame {
    fn add(&self, builder: &mut Builder) -> FrameId {
        let Self { function_name: name, url, line_number, column_number } = self;
        let from_one =
            |number: &i64| if url.is_empty() { 0 } else { u32::try_from(number.saturating_add(1)).unwrap_or(0) };
        let definition = Definition { line: from_one(line_number), column: from_one(column_number) };
        let file = url.strip_prefix("file://").map_or(url.into(), |path| percent_decode_str(path).decode_utf8_lossy());
        let name = if name.is_empty() { "(anonymous)" } else { name };
        builder.frame(FrameSpec { file: &file, line: definition.line, definition, ..FrameSpec::named(name, Kind::Js) })
    }
}
