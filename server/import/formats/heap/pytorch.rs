//! What `torch.cuda.memory._dump_snapshot` writes: the allocator's segments and blocks as they are now, and its latest events.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::history::HeapHistory;
use super::pickle::{Pickle, Value, damaged, starts_with_text};
use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::{Amount, Builder, FrameId, FrameSpec, INUSE_SPACE, ImportError, Kind, Labels, StackId, Unit};

const ALLOCATED_BEFORE: &str = "(allocated before the recording)";
const RESERVED_BUT_FREE: &str = "(reserved but free)";
/// A device gets a notice if this share of what is reserved is free.
const NOTABLE_FREE_SHARE: f64 = 0.1;

pub fn recognise(head: &Head) -> bool {
    starts_with_text(head, "device_traces")
        || starts_with_text(head, "segments") && starts_with_text(head, "total_size")
}

#[derive(Clone, Copy)]
struct Block {
    stack: StackId,
    /// What was asked for. The allocator rounds that up.
    bytes: f64,
}

#[derive(Default)]
struct Device<'a> {
    segments: Vec<Value<'a>>,
    events: Vec<Value<'a>>,
}

/// The stacks and frames that have been made, by the ids of their values.
#[derive(Default)]
struct KnownStacks {
    stacks: HashMap<u32, StackId>,
    frames: HashMap<u32, Call>,
}

fn bytes_in(value: Value, key: &str) -> Result<f64, ImportError> {
    value.field(key).number().filter(|&bytes| bytes >= 0).map(|bytes| bytes as f64).ok_or_else(damaged)
}

fn readable(bytes: f64) -> String {
    Amount(bytes).readable(Unit::Bytes)
}

impl KnownStacks {
    /// The stack of a block or an event. PyTorch 2.0 has a block's frames in its `history`.
    fn of(&mut self, owner: Value, builder: &mut Builder) -> StackId {
        let frames = owner.field("history").items().next().unwrap_or(owner).field("frames");
        if frames.items().len() == 0 {
            return builder.placeholder(ALLOCATED_BEFORE);
        }
        *self.stacks.entry(frames.id).or_insert_with(|| {
            let all = frames
                .items()
                .rev()
                .map(|frame| *self.frames.entry(frame.id).or_insert_with(|| Call::new(frame, builder)));
            let all: Vec<Call> = all.collect();
            let mut kept: Vec<Call> = all.iter().copied().filter(|call| call.role != Role::Plumbing).collect();
            kept.dedup_by(|inner, outer| inner.role == Role::Operator && outer.role == Role::Operator);
            builder.stack(if kept.is_empty() { all } else { kept }.into_iter().map(|call| call.frame))
        })
    }
}

/// A stack has some sixty native frames, and the interpreter's often have wrong names. So it keeps only the Python
/// functions, the backward nodes and the outermost operator, unless it has none of them.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Python,
    BackwardNode,
    Operator,
    Plumbing,
}

#[derive(Clone, Copy)]
struct Call {
    frame: FrameId,
    role: Role,
}

impl Call {
    fn new(frame: Value, builder: &mut Builder) -> Self {
        let (symbol, file) = (frame.field("name").text(), frame.field("filename").text());
        let line = frame.field("line").number().map_or(0, |line| line as u32);
        let between = |start: &str, end: &str| Some(symbol.strip_prefix(start)?.split_once(end)?.0);
        // `at::_ops::mul_Tensor::call` is an overload of `aten::mul`.
        let operator = between("at::_ops::", "::call(")
            .map(|name| format!("aten::{}", name.split("_Tensor").next().unwrap_or(name)));
        let (spec, role) = if line > 0 && (file.ends_with(".py") || file.starts_with('<')) {
            (FrameSpec { file, line, ..FrameSpec::named(symbol, Kind::Python) }, Role::Python)
        } else if let Some(node) = between("torch::autograd::generated::", "::apply(") {
            (FrameSpec::named(node, Kind::Span), Role::BackwardNode)
        } else if let Some(name) = &operator {
            (FrameSpec::named(name, Kind::Span), Role::Operator)
        } else {
            (frame_text::classify(FrameSpec { file, line, ..FrameSpec::named(symbol, Kind::Native) }), Role::Plumbing)
        };
        Self { frame: builder.frame(spec), role }
    }
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let pickle = Pickle::read(source, builder.limits.max_line)?;
    let (mut devices, mut stacks) = (BTreeMap::<i64, Device>::new(), KnownStacks::default());
    for segment in pickle.root().field("segments").items() {
        devices.entry(segment.field("device").number().unwrap_or(0)).or_default().segments.push(segment);
    }
    for (number, events) in
        (0..).zip(pickle.root().field("device_traces").items()).filter(|(_, events)| events.items().len() > 0)
    {
        devices.entry(number).or_default().events = events.items().collect();
    }
    for (number, device) in devices {
        let labels = builder.labels([("device", number.to_string())]);
        let live = device.add_reserved(number, &labels, &mut stacks, builder)?;
        if device.events.is_empty() {
            builder.warn("The snapshot has no history, and so no peak. Call `torch.cuda.memory._record_memory_history()` before the work.");
            let metric = builder.metric(INUSE_SPACE, Unit::Bytes);
            live.values().for_each(|block| builder.sample(&labels, block.stack, None, &[(metric, block.bytes)]));
        } else {
            device.replay(number, labels, live, &mut stacks, builder)?;
        }
    }
    Ok(())
}

impl Device<'_> {
    /// Returns the live blocks, by their addresses.
    fn add_reserved(
        &self,
        number: i64,
        labels: &Labels,
        stacks: &mut KnownStacks,
        builder: &mut Builder,
    ) -> Result<BTreeMap<i64, Block>, ImportError> {
        let metric = builder.metric("reserved_space", Unit::Bytes);
        let (mut live, mut reserved, mut free, mut largest_free) = (BTreeMap::new(), 0.0, 0.0, 0.0_f64);
        for segment in &self.segments {
            let mut address = segment.field("address").number().ok_or_else(damaged)?;
            for block in segment.field("blocks").items() {
                let size = bytes_in(block, "size")?;
                let stack = if block.field("state").text() == "inactive" {
                    (free, largest_free) = (free + size, largest_free.max(size));
                    builder.placeholder(RESERVED_BUT_FREE)
                } else {
                    let stack = stacks.of(block, builder);
                    live.insert(address, Block { stack, bytes: bytes_in(block, "requested_size").unwrap_or(size) });
                    stack
                };
                builder.sample(labels, stack, None, &[(metric, size)]);
                (reserved, address) = (reserved + size, address.wrapping_add(size as i64));
            }
        }
        if free > NOTABLE_FREE_SHARE * reserved {
            let [free, reserved, largest_free] = [free, reserved, largest_free].map(readable);
            builder.warn(format!(
                "At the snapshot, {free} of the {reserved} that are reserved on device {number} are free. The largest free block has {largest_free}."
            ));
        }
        Ok(live)
    }

    /// The history may start at any point. What it frees or leaves live without allocating it was there before.
    fn replay(
        &self,
        number: i64,
        labels: Labels,
        at_end: BTreeMap<i64, Block>,
        stacks: &mut KnownStacks,
        builder: &mut Builder,
    ) -> Result<(), ImportError> {
        let time_of = |event: &Value| event.field("time_us").number().filter(|&time| time > 0);
        let first_time = self.events.iter().find_map(time_of);
        if first_time.is_none() {
            builder.warn("The snapshot has no times, so 1 ms stands for a thousand events of the allocator.");
        }
        let mut heap = HeapHistory::new(labels, first_time.unwrap_or(0).saturating_mul(1000), true, builder);
        let (mut seen, mut live) = (HashSet::default(), BTreeMap::new());
        for event in &self.events {
            if let (action @ ("alloc" | "free" | "free_completed"), Some(address)) =
                (event.field("action").text(), event.field("addr").number())
                && seen.insert(address)
                && action != "alloc"
            {
                live.insert(
                    address,
                    Block { stack: builder.placeholder(ALLOCATED_BEFORE), bytes: bytes_in(*event, "size")? },
                );
            }
        }
        live.extend(at_end.iter().filter(|(address, _)| !seen.contains(address)));
        live.values().for_each(|block: &Block| heap.change(block.stack, block.bytes));
        for (index, &event) in (0..).zip(&self.events) {
            heap.advance(time_of(&event).or(first_time).unwrap_or(index).saturating_mul(1000), builder);
            let address = event.field("addr").number().unwrap_or(0);
            match event.field("action").text() {
                "alloc" => {
                    let block = Block { stack: stacks.of(event, builder), bytes: bytes_in(event, "size")? };
                    live.insert(address, block).iter().for_each(|lost| heap.change(lost.stack, -lost.bytes));
                    heap.allocate(block.stack, block.bytes);
                }
                "free" | "free_completed" => {
                    live.remove(&address).iter().for_each(|block| heap.change(block.stack, -block.bytes))
                }
                "oom" => builder.warn(format!(
                    "Device {number} ran out of memory: {} were asked for, and it had {} free.",
                    readable(bytes_in(event, "size")?),
                    readable(bytes_in(event, "device_free").unwrap_or(0.0))
                )),
                _ => {}
            }
        }
        // The history may have been stopped before the snapshot.
        live.values().for_each(|block| heap.change(block.stack, -block.bytes));
        at_end.values().for_each(|block| heap.change(block.stack, block.bytes));
        heap.finish(None, builder);
        Ok(())
    }
}
