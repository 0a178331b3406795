//! An event's name as a frame.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::dialects::operators::Inputs;
use super::event::Event;
use super::parsed::ParsedSpan;
use super::role::Role;
use crate::import::gpu::{device_frame, host_frame, xla};
use crate::import::read::frame_text::without_ids;
use crate::import::read::json::RawJson;
use crate::import::read::text_hash::TextHash;
use crate::profile::{ArgumentsId, Builder, FrameId, FrameSpec, Kind, StackId};

const MAX_KNOWN_NAMES: usize = 800_000;

/// Frames by the text that names them, which repeats thousands of times.
#[derive(Default)]
pub struct Frames {
    by_role: [HashMap<TextHash, FrameId>; Role::Unknown as usize + 1],
    call_stacks: HashMap<Box<str>, StackId>,
    with_shapes: HashMap<(FrameId, ArgumentsId), FrameId>,
    pub kinds: FrameKinds,
}

/// Each is a set of frames.
#[derive(Default)]
pub struct FrameKinds {
    /// The user's ranges.
    pub ranges: FixedBitSet,
    pub operators: FixedBitSet,
    /// Calls of Python functions, built-in ones too.
    pub python_calls: FixedBitSet,
}

impl Frames {
    #[inline]
    pub fn known(&self, span: &ParsedSpan) -> Option<FrameId> {
        self.by_role[span.role as usize].get(&span.name).copied()
    }

    #[inline]
    pub fn get(&mut self, event: &Event, span: &ParsedSpan, builder: &mut Builder) -> FrameId {
        span.frame.or_else(|| self.known(span)).unwrap_or_else(|| self.add(span.role, event.name, builder))
    }

    fn add(&mut self, role: Role, name: Option<RawJson>, builder: &mut Builder) -> FrameId {
        let (known, raw) = (&mut self.by_role[role as usize], name.map_or("", RawJson::raw));
        let mut name = name.map(RawJson::text).unwrap_or_default();
        // PyTorch does not escape a Windows path, so the `\t` of `C:\temp` would be read as a tab.
        if role == Role::Python && name.contains(char::is_control) {
            name = raw.trim_matches('"').into();
        }
        let frame = match role {
            Role::Python => python_frame(builder, &name),
            Role::Device => device_frame(builder, &name),
            Role::Unknown => xla::frame(builder, &name),
            Role::Annotation => builder.frame(FrameSpec::named(&without_ids(&name), Kind::Span)),
            _ => host_frame(builder, &name),
        };
        match role {
            Role::Annotation => self.kinds.ranges.grow_and_insert(frame.index()),
            Role::Operator => self.kinds.operators.grow_and_insert(frame.index()),
            Role::Python => self.kinds.python_calls.grow_and_insert(frame.index()),
            _ => {}
        }
        builder.set_nesting_rank(frame, if role == Role::Unknown { Role::Plain } else { role } as u8);
        // Names that hold an address or a number of their own never come again.
        if known.len() > MAX_KNOWN_NAMES {
            known.clear();
        }
        known.insert(TextHash::of(raw.as_bytes()), frame);
        frame
    }

    /// The frame of an operator with the shapes of its inputs.
    pub fn with_shapes(
        &mut self,
        frame: FrameId,
        event: &Event,
        arguments: ArgumentsId,
        builder: &mut Builder,
    ) -> FrameId {
        *self.with_shapes.entry((frame, arguments)).or_insert_with(|| {
            let Some(inputs) = Inputs::of(event) else { return frame };
            let shaped = builder.with_shapes(frame, &inputs.shapes());
            for kind in [&mut self.kinds.ranges, &mut self.kinds.operators]
                .into_iter()
                .filter(|kind| kind.contains(frame.index()))
            {
                kind.grow_and_insert(shaped.index());
            }
            shaped
        })
    }

    /// The Python stack of an operator in a 2021 trace: leaf first, apart by semicolons.
    pub fn call_stack(&mut self, text: RawJson, builder: &mut Builder) -> StackId {
        if let Some(&stack) = self.call_stacks.get(text.raw()) {
            return stack;
        }
        let frames: Vec<FrameId> =
            text.text().rsplit(';').filter(|call| !call.is_empty()).map(|call| python_frame(builder, call)).collect();
        *self.call_stacks.entry(text.raw().into()).or_insert(builder.stack(frames))
    }
}

/// `file.py(12): function`, `<built-in method dim of Tensor object at 0x7ed7a>` or `nn.Module: Linear_0`.
fn python_frame(builder: &mut Builder, text: &str) -> FrameId {
    let text = without_ids(text);
    let place = text.split_once("): ").and_then(|(place, symbol)| Some((place.rsplit_once('(')?, symbol)));
    builder.frame(match place.and_then(|((file, line), symbol)| Some((file, line.parse::<i64>().ok()?, symbol))) {
        Some((file, line, symbol)) => {
            FrameSpec { file, line: line.try_into().unwrap_or(0), ..FrameSpec::named(symbol, Kind::Python) }
        }
        None => FrameSpec::named(&text, Kind::Python),
    })
}
