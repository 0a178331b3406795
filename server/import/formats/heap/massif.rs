//! Valgrind's massif: snapshots of the heap's size. Some have a tree, which grows from the allocating functions to their callers.
//!
//! ```text
//! n1: 9000 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.
//!  n1: 9000 0x109181: filled (leak.c:9)
//!   n0: 9000 0x10925D: main (leak.c:32)
//! ```

use super::history::HeapHistory;
use super::valgrind_frame;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::{each_line, excerpt};
use crate::profile::tracks::events::Reading;
use crate::profile::{Amount, Builder, FrameId, FrameSpec, ImportError, Kind, Labels, StackId, Unit};

const BELOW_THRESHOLD: &str = "(below massif's threshold)";

pub fn recognise(head: &Head) -> bool {
    let has = |start| head.lines().take(100).any(|line| line.starts_with(start));
    has("time_unit:") && has("snapshot=")
}

/// A node of the tree whose children are still to come.
struct OpenNode {
    /// `None` for the root.
    frame: Option<FrameId>,
    children_left: usize,
    /// Its bytes, less those of its children so far.
    bytes_left: f64,
}

struct Reader {
    heap: HeapHistory,
    nanoseconds_per_unit: i64,
    time: i64,
    readings: Vec<Reading>,
    open_nodes: Vec<OpenNode>,
    /// The stacks of the tree that is being read, and those of the last whole tree.
    tree: Vec<(StackId, f64)>,
    live: Vec<(StackId, f64)>,
    is_in_snapshot: bool,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let heap = HeapHistory::new(Labels::new(), 0, false, builder);
    let (time, readings, open_nodes, tree, live, is_in_snapshot) = Default::default();
    let mut reader = Reader { heap, nanoseconds_per_unit: 1, time, readings, open_nodes, tree, live, is_in_snapshot };
    let mut has_begun = false;
    each_line(source, builder.limits.max_line, |line, number| {
        has_begun |= ["desc:", "cmd:", "time_unit:"].iter().any(|key| line.starts_with(key));
        if !has_begun {
            return Ok(());
        }
        if reader.open_nodes.len() as u64 > builder.limits.max_depth {
            return Err(ImportError::too_deep(builder.limits.max_depth));
        }
        reader.read_line(line.trim(), builder).ok_or_else(|| {
            ImportError::unreadable(format_args!(
                "this massif file is damaged or cut short: line {number} reads {}; record it again",
                excerpt(line)
            ))
        })
    })?;
    if reader.is_in_snapshot {
        builder.warn("The file ends inside a snapshot, so it is cut short and later snapshots are missing.");
    }
    let (in_last_tree, at_end) = (
        reader.live.iter().map(|(_, bytes)| bytes).sum::<f64>(),
        reader.readings.last().map_or(0.0, |last| last.value),
    );
    if (in_last_tree - at_end).abs() > 0.1 * at_end {
        let [in_last_tree, at_end] = [in_last_tree, at_end].map(|bytes| Amount(bytes).readable(Unit::Bytes));
        builder.warn(format!(
            "The bytes in use are those of the last snapshot with stacks, {in_last_tree}. At the end, {at_end} were in use. \
             Record with `--detailed-freq=1` to see those."
        ));
    }
    reader.heap.finish(Some(reader.readings), builder);
    Ok(())
}

impl Reader {
    /// `None` if the line is damaged.
    fn read_line(&mut self, line: &str, builder: &mut Builder) -> Option<()> {
        if line.is_empty() || line.starts_with('#') {
            return Some(());
        }
        let (key, value) = line.split_once(['=', ':']).map(|(key, value)| (key, value.trim()))?;
        let number = || value.parse::<i64>().ok().filter(|&number| number >= 0);
        match key {
            "cmd" => drop(builder.about.metadata.insert(key.into(), value.into())),
            "time_unit" if value == "ms" => self.nanoseconds_per_unit = 1_000_000,
            "time_unit" => builder.warn(format!(
                "The file has no times, so 1 ms stands for a million {}. Record with `--time-unit=ms` for times.",
                if value == "B" { "allocated or freed bytes" } else { "instructions" }
            )),
            "snapshot" if self.is_in_snapshot => return None,
            "snapshot" => self.is_in_snapshot = true,
            "time" => {
                self.time = number()?.checked_mul(self.nanoseconds_per_unit)?;
                self.heap.advance(self.time, builder);
                // A change without weight makes the profile start with the first snapshot.
                self.heap.change(StackId::ROOT, 0.0);
            }
            "mem_heap_B" => self.readings.push(Reading { time: self.time, value: number()? as f64 }),
            "heap_tree" => self.is_in_snapshot = value != "empty",
            _ => {
                if let Some(Ok(children)) = key.strip_prefix('n').map(str::parse) {
                    let (bytes, text) = value.split_once(' ')?;
                    self.add_node(children, bytes.parse::<u64>().ok()? as f64, text, builder);
                }
            }
        }
        Some(())
    }

    fn add_node(&mut self, children: usize, bytes: f64, text: &str, builder: &mut Builder) {
        let frame = self.open_nodes.last_mut().map(|parent| {
            parent.children_left -= 1;
            parent.bytes_left -= bytes;
            match text.starts_with("in ") && text.contains("threshold") {
                true => builder.frame(FrameSpec::named(BELOW_THRESHOLD, Kind::Other)),
                false => valgrind_frame(text, builder),
            }
        });
        self.open_nodes.push(OpenNode { frame, children_left: children, bytes_left: bytes });
        while let Some(&OpenNode { children_left: 0, bytes_left, .. }) = self.open_nodes.last() {
            if bytes_left > 0.0 {
                self.tree.push((builder.stack(self.open_nodes.iter().rev().filter_map(|node| node.frame)), bytes_left));
            }
            self.open_nodes.pop();
        }
        if self.open_nodes.is_empty() {
            self.live.drain(..).for_each(|(stack, bytes)| self.heap.change(stack, -bytes));
            self.tree.iter().for_each(|&(stack, bytes)| self.heap.change(stack, bytes));
            (self.live, self.is_in_snapshot) = (std::mem::take(&mut self.tree), false);
        }
    }
}
