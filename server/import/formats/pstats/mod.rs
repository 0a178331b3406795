//! Python's pstats: a marshalled dictionary from each function to its counts, times and callers.

mod marshal;

use std::io::BufRead;

use crate::import::read::call_graph::CallGraph;
use crate::import::read::frame_text::without_ids;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, Unit};
use crate::symbol::Definition;
use marshal::{KEPT, Value, damaged};

/// A dictionary whose first key is a tuple of three that starts with a string.
pub fn recognise(head: &Head) -> bool {
    let start: Vec<u8> = head.bytes.iter().take(7).map(|byte| byte & !KEPT).collect();
    matches!(start[..], [b'{', b')', 3, kind, ..] | [b'{', b'(', 3, 0, 0, 0, kind] if b"stuaAzZ".contains(&kind))
}

fn frame(key: &Value, builder: &mut Builder) -> Result<FrameId, ImportError> {
    let [Value::Text(file), Value::Number(line), Value::Text(name)] = key.items() else { return Err(damaged()) };
    let file = if &**file == "~" { "" } else { file };
    let definition = Definition { line: *line as u32, column: 0 };
    Ok(builder.frame(FrameSpec {
        file,
        line: definition.line,
        definition,
        ..FrameSpec::named(&without_ids(name), Kind::Python)
    }))
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let stats = marshal::read(source)?;
    if !source.fill_buf()?.is_empty() {
        builder.warn("What follows the first table is left out. To open several profiles as one, put them in a tar or zip archive.");
    }
    // Python's sampling profiler marks its tables, which count samples where the others count calls.
    let (marks, functions): (Vec<_>, Vec<_>) = (stats.items().as_chunks().0.iter())
        .partition(|[key, _]| matches!(key.items(), [Value::Text(mark)] if &**mark == "__sampled__"));
    let (is_sampled, mut graph) = (!marks.is_empty(), CallGraph::default());
    for [key, entry] in functions {
        let [Value::Number(direct), Value::Number(calls), Value::Number(self_seconds), Value::Number(total), callers] =
            entry.items()
        else {
            return Err(damaged());
        };
        let function = frame(key, builder)?;
        graph.cost(function, &[(self_seconds * 1e9).round(), *if is_sampled { direct } else { calls }]);
        if !is_sampled {
            graph.count_calls(function, *calls as u64);
        }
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
