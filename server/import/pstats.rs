//! Python's pstats: a marshalled dictionary from each function to its counts, times and callers.

use std::io::Read;
use std::rc::Rc;

use super::call_graph::CallGraph;
use super::{Head, Source};
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, Unit};

/// On a type's byte: later values may refer to this one.
const KEPT: u8 = 0x80;

/// A dictionary whose first key is a tuple of three that starts with a string.
pub fn recognise(head: &Head) -> bool {
    let start: Vec<u8> = head.bytes.iter().take(7).map(|byte| byte & !KEPT).collect();
    matches!(start[..], [b'{', b')', 3, kind, ..] | [b'{', b'(', 3, 0, 0, 0, kind] if b"stuaAzZ".contains(&kind))
}

#[derive(Clone)]
enum Value {
    /// Ends a dictionary.
    End,
    Number(f64),
    Text(Rc<str>),
    /// A tuple, or a dictionary's keys and values in turn.
    Items(Rc<[Value]>),
}

struct Unmarshal<'a> {
    source: &'a mut Source,
    kept: Vec<Value>,
    /// Python 2 refers to interned strings by a count of their own.
    interned: Vec<Value>,
}

fn damaged() -> ImportError {
    ImportError::unreadable(
        "this pstats file is damaged or cut short; record it again with `python -m cProfile -o FILE`",
    )
}

impl Unmarshal<'_> {
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], ImportError> {
        let mut bytes = [0; N];
        self.source.read_exact(&mut bytes).map_err(|error| error.downcast().unwrap_or_else(|_| damaged()))?;
        Ok(bytes)
    }

    fn length(&mut self, is_short: bool) -> Result<u32, ImportError> {
        Ok(if is_short { self.bytes::<1>()?[0].into() } else { u32::from_le_bytes(self.bytes()?) })
    }

    /// `room` is how much deeper it may nest.
    fn value(&mut self, room: u8) -> Result<Value, ImportError> {
        let ([code], room) = (self.bytes()?, room.checked_sub(1).ok_or_else(damaged)?);
        let (kind, slot) = (code & !KEPT, self.kept.len());
        self.kept.extend((code & KEPT != 0).then_some(Value::End));
        let value = match kind {
            b'0' => Value::End,
            b'T' => Value::Number(1.0),
            b'i' => Value::Number(i32::from_le_bytes(self.bytes()?).into()),
            b'I' => Value::Number(i64::from_le_bytes(self.bytes()?) as f64),
            b'g' => Value::Number(f64::from_le_bytes(self.bytes()?)),
            b'l' => {
                let digits = (0..i32::from_le_bytes(self.bytes()?).unsigned_abs())
                    .map(|place| Ok(f64::from(u16::from_le_bytes(self.bytes()?)) * 32768_f64.powf(place.into())));
                Value::Number(digits.sum::<Result<f64, ImportError>>()?)
            }
            b's' | b't' | b'u' | b'a' | b'A' | b'z' | b'Z' => {
                let length = self.length(matches!(kind, b'z' | b'Z'))?;
                Value::Text(String::from_utf8_lossy(&self.source.read_up_to(length.into())?).into())
            }
            b'(' | b')' => {
                Value::Items((0..self.length(kind == b')')?).map(|_| self.value(room)).collect::<Result<_, _>>()?)
            }
            b'{' => Value::Items(
                std::iter::from_fn(|| Some(self.value(room)).filter(|item| !matches!(item, Ok(Value::End))))
                    .collect::<Result<_, _>>()?,
            ),
            b'r' | b'R' => {
                let index = self.length(false)? as usize;
                if kind == b'r' { &self.kept } else { &self.interned }.get(index).cloned().ok_or_else(damaged)?
            }
            _ => return Err(damaged()),
        };
        self.interned.extend((kind == b't').then(|| value.clone()));
        if code & KEPT != 0 {
            self.kept[slot] = value.clone();
        }
        Ok(value)
    }
}

impl Value {
    fn items(&self) -> &[Value] {
        if let Self::Items(items) = self { items } else { &[] }
    }
}

fn frame(key: &Value, builder: &mut Builder) -> Result<FrameId, ImportError> {
    let [Value::Text(file), Value::Number(line), Value::Text(name)] = key.items() else { return Err(damaged()) };
    let file = if &**file == "~" { "" } else { file };
    Ok(builder.frame(FrameSpec {
        file,
        line: *line as u32,
        ..FrameSpec::named(&super::gpu::without_ids(name), Kind::Python)
    }))
}

pub fn read(source: &mut Source, builder: &mut Builder) -> Result<(), ImportError> {
    let stats = Unmarshal { source, kept: Vec::new(), interned: Vec::new() }.value(8)?;
    if !std::io::BufRead::fill_buf(source)?.is_empty() {
        builder.warn("What follows the first table is left out. To open several profiles as one, put them in a tar or zip archive.");
    }
    // Python's sampling profiler marks its tables, which count samples where the others count calls.
    let (marks, functions): (Vec<_>, Vec<_>) = (stats.items().as_chunks().0.iter())
        .partition(|[key, _]| matches!(key.items(), [Value::Text(mark)] if &**mark == "__sampled__"));
    let (is_sampled, mut graph) = (!marks.is_empty(), CallGraph::default());
    for [key, entry] in functions {
        let [Value::Number(direct), Value::Number(calls), Value::Number(own), Value::Number(total), callers] =
            entry.items()
        else {
            return Err(damaged());
        };
        let function = frame(key, builder)?;
        graph.cost(function, &[(own * 1e9).round(), *if is_sampled { direct } else { calls }]);
        for [caller, edge] in callers.items().as_chunks().0 {
            // The pure-Python and the sampling profiler count for each caller, but do not time it.
            let seconds = match (edge, edge.items()) {
                (_, [_, _, _, Value::Number(seconds)]) => *seconds,
                (Value::Number(count), _) => total * count / calls.max(1.0),
                _ => return Err(damaged()),
            };
            graph.call(frame(caller, builder)?, function, seconds * 1e9);
        }
    }
    let metrics = [
        builder.metric("time", Unit::Nanoseconds),
        builder.metric(if is_sampled { "samples" } else { "calls" }, Unit::Count),
    ];
    graph.finish(&metrics, builder);
    Ok(())
}
