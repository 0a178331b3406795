//! What `tracemalloc.take_snapshot().dump(FILE)` writes: each live block with its stack, which has lines but no functions.

use foldhash::HashMap;

use super::pickle::{Pickle, Value, damaged, starts_with_text};
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::{Builder, FrameSpec, INUSE_SPACE, ImportError, Kind, Labels, StackId, Unit, base_name};

pub fn recognise(head: &Head) -> bool {
    starts_with_text(head, "tracemalloc") && starts_with_text(head, "_traces")
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let pickle = Pickle::read(source, builder.limits.max_line)?;
    if pickle.root().field("traceback_limit").number() == Some(1) {
        builder
            .warn("The snapshot has one frame of each stack. Start with `tracemalloc.start(25)` to see the callers.");
    }
    let metrics = [builder.metric(INUSE_SPACE, Unit::Bytes), builder.metric("inuse_objects", Unit::Count)];
    builder.default_metric = Some(metrics[0]);
    let (series, mut stacks) = (builder.series_for(&Labels::new(), &metrics, false), HashMap::default());
    for block in pickle.root().field("traces").field("_traces").items() {
        // A block is a domain, a size and a stack.
        let (bytes, frames) =
            block.items().nth(1).and_then(Value::number).zip(block.items().nth(2)).ok_or_else(damaged)?;
        let stack = stacks.entry(frames.id).or_insert_with(|| stack_of(frames, builder)).ok_or_else(damaged)?;
        builder.add(series, stack, None, [bytes as f64, 1.0]);
    }
    Ok(())
}

/// `frames` are pairs of a file and a line, innermost first.
fn stack_of(frames: Value, builder: &mut Builder) -> Option<StackId> {
    frames.items().rev().try_fold(StackId::ROOT, |stack, place| {
        let (file, line) = (place.items().next()?.text(), place.items().nth(1)?.number()? as u32);
        let frame = builder.frame(FrameSpec {
            file,
            line,
            ..FrameSpec::named(&format!("{}:{line}", base_name(file)), Kind::Python)
        });
        Some(builder.tree.child(stack, frame))
    })
}
