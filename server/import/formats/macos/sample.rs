//! The report of `sample`, and of Activity Monitor's "Sample Process". Its call graph has each node's total.
//!
//! ```text
//! 825 Thread_15758523   DispatchQueue_1: com.apple.main-thread  (serial)
//! + 825 start  (in libdyld.dylib) + 1  [0x7fff737cf3d5]
//! +   825 main  (in rg) + 41  [0x10384b549]  main.rs:12
//! ```

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::each_line;
use crate::profile::{Builder, FrameSpec, ImportError, Labels, StackId, Unit};

const GRAPH_START: &str = "Call graph:";
const GRAPH_ENDS: [&str; 3] = ["Total number in stack", "Sort by top of stack", "Binary Images:"];

pub fn recognise(head: &Head) -> bool {
    let mut graph = head.lines().map(str::trim).skip_while(|&line| line != GRAPH_START);
    head.is_text() && graph.nth(1).and_then(parse_node).is_some_and(|node| node.text.starts_with("Thread_"))
}

struct NodeLine<'a> {
    indent: usize,
    count: f64,
    text: &'a str,
}

fn parse_node(line: &str) -> Option<NodeLine<'_>> {
    let rest = line.trim_start_matches([' ', '+', '!', ':', '|']);
    let (count, text) = rest.split_once(' ')?;
    Some(NodeLine { indent: line.len() - rest.len(), count: count.parse::<u64>().ok()? as f64, text: text.trim() })
}

/// A node whose children are being read.
struct Ancestor {
    indent: usize,
    stack: StackId,
    /// Its count, less those of its children so far.
    self_count: f64,
}

#[derive(Default)]
struct Reader {
    is_in_graph: bool,
    thread: Labels,
    ancestors: Vec<Ancestor>,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let mut reader = Reader::default();
    each_line(source, builder.limits.max_line, |line, number| {
        reader.read_line(line, builder).map_err(|error| error.within(format_args!("line {number}")))
    })?;
    if reader.is_in_graph {
        builder.warn("The report ends inside its call graph, so it is cut short and later calls may be missing.");
    }
    reader.leave(0, builder);
    Ok(())
}

impl Reader {
    fn read_line(&mut self, line: &str, builder: &mut Builder) -> Result<(), ImportError> {
        let text = line.trim();
        if text == GRAPH_START || GRAPH_ENDS.iter().any(|end| text.starts_with(end)) {
            self.is_in_graph = text == GRAPH_START;
            self.leave(0, builder);
        } else if !self.is_in_graph {
            let fact =
                text.split_once(':').filter(|(key, _)| ["Process", "Path", "Date/Time", "OS Version"].contains(key));
            builder.about.metadata.extend(fact.map(|(key, value)| (key.into(), value.trim().into())));
        } else if let Some(node) = parse_node(line) {
            self.enter(node, builder)?;
        } else {
            builder.skip("lines in the call graph that are no call", (!text.is_empty()).into());
        }
        Ok(())
    }

    fn enter(&mut self, NodeLine { indent, count, text }: NodeLine, builder: &mut Builder) -> Result<(), ImportError> {
        self.leave(indent, builder);
        let stack = match self.ancestors.last_mut() {
            Some(parent) => {
                parent.self_count -= count;
                let frame = builder.frame(parse_frame(text));
                builder.tree.child(parent.stack, frame)
            }
            None if !text.starts_with("Thread_") => {
                return Err(ImportError::unreadable(
                    "a call is not indented under its thread, so the callers are unknown; open the file that `sample` wrote",
                ));
            }
            None => {
                self.thread = builder.labels([("thread", thread_name(text))]);
                StackId::ROOT
            }
        };
        self.ancestors.push(Ancestor { indent, stack, self_count: count });
        Ok(())
    }

    /// Ends every open node whose indent is `indent` or more, and adds its self count as a sample.
    fn leave(&mut self, indent: usize, builder: &mut Builder) {
        while let Some(Ancestor { stack, self_count, .. }) = self.ancestors.pop_if(|node| node.indent >= indent) {
            if self_count > 0.0 {
                let metric = builder.metric("samples", Unit::Count);
                builder.sample(&self.thread, stack, None, &[(metric, self_count)]);
            } else if self_count < 0.0 {
                builder.warn("Some calls have more samples than their caller, so the report's indentation is damaged.");
            }
        }
    }
}

/// `worker 4711` for `Thread_4711: worker`, and the queue's name for a thread that has none.
fn thread_name(text: &str) -> String {
    let text = text.strip_prefix("Thread_").unwrap_or(text);
    let (id, name) = text.split_once([' ', ':']).unwrap_or((text, ""));
    let name =
        if name.contains("DispatchQueue_") { name.split_once(": ").map_or("", |(_, queue)| queue) } else { name };
    format!("{} {id}", name.trim().trim_end_matches("(serial)").trim_end_matches("(concurrent)").trim()).trim().into()
}

/// `name  (in binary) + offsets  [addresses]  file:line`. Any part after the name may be missing.
fn parse_frame(text: &str) -> FrameSpec<'_> {
    let (before, after) = text.rsplit_once("[0x").unwrap_or((text, ""));
    let (addresses, place) = after.split_once(']').unwrap_or_default();
    let address = addresses.split(',').next().and_then(|digits| u64::from_str_radix(digits, 16).ok());
    let (symbol, binary) = before.rsplit_once(" (in ").unwrap_or((before, ""));
    let binary = binary.rsplit_once(')').map_or("", |(binary, _)| binary);
    let (file, line) = frame_text::source_position(place.trim()).unwrap_or_default();
    let symbol = symbol.trim();
    frame_text::classify(FrameSpec {
        // LLVM's suffix, as in `main (.llvm.123)`, differs from build to build.
        symbol: symbol.split_once(" (.llvm.").map_or(symbol, |(name, _)| name),
        path: if binary == "<unknown binary>" { "" } else { binary },
        file,
        line,
        address: address.unwrap_or(0),
        ..FrameSpec::default()
    })
}
