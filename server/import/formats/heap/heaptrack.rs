//! heaptrack's text. A line's first letter says what it is, and its numbers are hexadecimal. Texts, addresses and stacks are
//! numbered from 1 in the order in which they come.

use super::history::HeapHistory;
use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::{each_line, excerpt};
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Labels, StackId};

/// From this version of the file on, a text has its length before it.
const SIZED_TEXTS: u64 = 3;
const LATEST_VERSION: u64 = 3;

fn numbers(text: &str) -> impl Iterator<Item = Option<u64>> {
    text.split_ascii_whitespace().map(|digits| u64::from_str_radix(digits, 16).ok())
}

/// The data's first line has the version of heaptrack, and that of the file.
fn is_first_line(line: &str) -> bool {
    let versions = line.strip_prefix("v ").and_then(|rest| numbers(rest).collect::<Option<Vec<_>>>());
    matches!(versions.as_deref(), Some([(0x10000..), ..]))
}

pub fn recognise(head: &Head) -> bool {
    head.lines()
        .take(100)
        .skip_while(|line| !is_first_line(line))
        .nth(1)
        .is_some_and(|line| line.get(1..2) == Some(" "))
}

struct Reader {
    version: u64,
    texts: Vec<String>,
    /// For each address, its function and those that are inlined there, outermost first.
    addresses: Vec<Vec<FrameId>>,
    stacks: Vec<StackId>,
    /// The distinct pairs of a stack and a size, which allocations and frees name from 0.
    blocks: Vec<(StackId, f64)>,
    heap: HeapHistory,
    is_whole: bool,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let mut reader = Reader {
        version: 0,
        texts: vec![String::new()],
        addresses: vec![Vec::new()],
        stacks: vec![StackId::ROOT],
        blocks: Vec::new(),
        heap: HeapHistory::new(Labels::new(), 0, true, builder),
        is_whole: false,
    };
    let mut unreadable = None;
    each_line(source, builder.limits.max_line, |line, number| {
        if reader.version == 0 && !is_first_line(line) {
            return Ok(());
        }
        if line.starts_with("m 1 ") {
            return Err(ImportError::unreadable(
                "this is heaptrack's raw data; run the command with `heaptrack_interpret` that `heaptrack --raw` has printed",
            ));
        }
        // Only the last line can be unreadable because the file is cut short.
        if let Some(problem) = unreadable.take() {
            return Err(problem);
        }
        if reader.read_line(line, builder).is_none() {
            let problem =
                format_args!("this heaptrack file is damaged: line {number} reads {}; record it again", excerpt(line));
            unreadable = Some(ImportError::unreadable(problem));
        }
        if reader.version > LATEST_VERSION {
            return Err(ImportError::unreadable(
                "this file is from a later heaptrack; run `heaptrack_print FILE --flamegraph-cost-type peak -F heap.folded`, and open that",
            ));
        }
        Ok(())
    })?;
    if !reader.is_whole {
        builder.warn("The file lacks its end, so it is cut short, and what was freed later counts as still in use.");
    }
    reader.heap.finish(None, builder);
    Ok(())
}

impl Reader {
    /// `None` if the line is damaged.
    fn read_line(&mut self, line: &str, builder: &mut Builder) -> Option<()> {
        let Some((kind, rest)) = line.split_at_checked(2) else { return matches!(line, "" | "A").then_some(()) };
        let index = || usize::from_str_radix(rest, 16).ok();
        let pair = || Some((numbers(rest).next()??, numbers(rest).nth(1)?? as usize));
        match kind {
            "+ " => self.blocks.get(index()?).map(|&(stack, bytes)| self.heap.allocate(stack, bytes))?,
            "- " => self.blocks.get(index()?).map(|&(stack, bytes)| self.heap.change(stack, -bytes))?,
            "a " => self.blocks.push(pair().and_then(|(bytes, stack)| Some((*self.stacks.get(stack)?, bytes as f64)))?),
            "t " => {
                let (address, parent) = pair()?;
                let frames = self.addresses.get(address as usize)?.iter().copied();
                self.stacks.push(builder.tree.extend(*self.stacks.get(parent)?, frames));
            }
            "i " => self.addresses.push(self.frames(&numbers(rest).collect::<Option<Vec<_>>>()?, builder)?),
            "s " => self.texts.push(if self.version >= SIZED_TEXTS { rest.split_once(' ')?.1 } else { rest }.into()),
            "c " => self.heap.advance(i64::try_from(index()?).ok()?.checked_mul(1_000_000)?, builder),
            "X " => drop(builder.about.metadata.insert("cmd".into(), rest.into())),
            "v " => self.version = numbers(rest).nth(1).unwrap_or(Some(1))?,
            "# " => self.is_whole |= rest.starts_with("ips:"),
            // The resident size, the machine, and suppressions.
            "R " | "I " | "S " => {}
            _ => return None,
        }
        Some(())
    }

    /// An address and its binary, and then a function, a file and a line for each frame, innermost first.
    fn frames(&self, fields: &[u64], builder: &mut Builder) -> Option<Vec<FrameId>> {
        let text = |index: Option<&u64>| self.texts.get(index.map_or(0, |&index| index as usize)).map(String::as_str);
        let [_address, binary, calls @ ..] = fields else { return None };
        let calls = if calls.is_empty() { &[0] } else { calls };
        let frames = calls.chunks(3).rev().map(|call| {
            Some(builder.frame(frame_text::classify(FrameSpec {
                symbol: text(call.first())?,
                path: text(Some(binary))?,
                file: text(call.get(1))?,
                line: call.get(2).map_or(0, |&line| line as u32),
                ..FrameSpec::default()
            })))
        });
        frames.collect()
    }
}
