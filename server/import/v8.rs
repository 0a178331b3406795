//! V8's `.cpuprofile`, as a list of nodes or as the older tree, and its `.heapprofile`.

use foldhash::HashMap;
use serde::Deserialize;

use super::json::Reader;
use super::{Head, Source};
use crate::profile::{Builder, FrameSpec, ImportError, Kind, Labels, StackId, Unit};

pub fn recognise(head: &Head) -> bool {
    head.has_key(&["nodes", "head", "timeDeltas", "timestamps"])
        || head.has_key(&["samples"]) && head.json_keys.len() < 4
}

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
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CallFrame {
    function_name: String,
    url: String,
    /// From 0.
    line_number: i64,
}

pub fn read(source: &mut Source, builder: &mut Builder) -> Result<(), ImportError> {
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
    profile.add(&Vec::new(), builder)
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

    /// Each node's stack, by its id. A node that no root leads to has none.
    fn stacks(&self, builder: &mut Builder) -> HashMap<i64, StackId> {
        let mut parents: HashMap<i64, i64> =
            self.nodes.iter().flat_map(|node| node.children.iter().map(|&child| (child, node.id))).collect();
        parents.extend(self.nodes.iter().filter_map(|node| Some((node.id, node.parent?))));
        let mut children: HashMap<Option<i64>, Vec<&Node>> = HashMap::default();
        self.nodes.iter().for_each(|node| children.entry(parents.get(&node.id).copied()).or_default().push(node));
        let (mut stacks, mut pending) = (HashMap::default(), vec![(None, StackId::ROOT)]);
        while let Some((parent, above)) = pending.pop() {
            for Node { id, call_frame: CallFrame { function_name: name, url, line_number }, .. } in
                children.remove(&parent).unwrap_or_default()
            {
                let line = if url.is_empty() { 0 } else { u32::try_from(line_number.saturating_add(1)).unwrap_or(0) };
                let symbol = if name.is_empty() { "(anonymous)" } else { name };
                let frame = builder.frame(FrameSpec {
                    file: url.strip_prefix("file://").unwrap_or(url),
                    line,
                    ..FrameSpec::named(symbol, Kind::Js)
                });
                let stack = if name == "(root)" && parent.is_none() { above } else { builder.tree.child(above, frame) };
                stacks.insert(*id, stack);
                pending.push((Some(*id), stack));
            }
        }
        stacks
    }

    pub fn add(&self, labels: &Labels, builder: &mut Builder) -> Result<(), ImportError> {
        let stacks = self.stacks(builder);
        let stack = |id: &i64| {
            stacks.get(id).copied().ok_or_else(|| {
                ImportError::unreadable(format_args!(
                    "this V8 profile is damaged: no root leads to its node {id}; record it again"
                ))
            })
        };
        let count =
            if self.is_heap() { builder.metric("space", Unit::Bytes) } else { builder.metric("samples", Unit::Count) };
        if self.samples.is_empty() {
            for (node, weight) in self
                .nodes
                .iter()
                .map(|node| (node, node.self_size.unwrap_or(node.hit_count)))
                .filter(|(_, weight)| *weight != 0.0)
            {
                builder.sample(labels, stack(&node.id)?, None, &[(count, weight)]);
            }
        } else if self.time_deltas.len() < self.samples.len() {
            self.samples
                .iter()
                .try_for_each(|id| stack(id).map(|stack| builder.sample(labels, stack, None, &[(count, 1.0)])))?;
        } else {
            let nanos = |micros: f64| (micros * 1e3).round() as i64;
            let times = self.time_deltas.iter().scan(nanos(self.start_time.unwrap_or(0.0)), |time, &delta| {
                *time = time.saturating_add(nanos(delta));
                Some(*time)
            });
            // V8 can write two samples in the wrong order, with a negative delta.
            let mut samples: Vec<(i64, &i64)> = times.zip(&self.samples).collect();
            samples.sort_by_key(|&(time, _)| time);
            // The first delta includes starting the profiler.
            let mut usual: Vec<i64> = self.time_deltas.iter().take(1000).map(|&delta| nanos(delta).max(0)).collect();
            usual.sort_unstable();
            let mut previous =
                samples[0].0.saturating_sub(usual[usual.len() / 2].min(nanos(self.time_deltas[0]).max(0)));
            let time_metric = builder.metric("time", Unit::Nanoseconds);
            builder.default_metric = Some(time_metric);
            let series = builder.series_for(labels, &[count, time_metric], true);
            for (time, id) in samples {
                builder.add(
                    series,
                    stack(id)?,
                    Some(time),
                    [1.0, time.saturating_sub(std::mem::replace(&mut previous, time)) as f64],
                );
            }
        }
        Ok(())
    }
}
