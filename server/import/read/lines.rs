//! Reads a text format line by line. A line may end in LF, CRLF or CR.

use memchr::{memchr2_iter, memrchr};

use super::blocks::{Blocks, InputBlock};
use super::input::{InputStream, to_text};
use crate::profile::ImportError;

/// The longest ending is CR CR LF, so the two bytes after a CR must be seen before cutting there.
const LOOKAHEAD: usize = 2;

/// Calls `each` with every line, without its ending, and with the line's number.
pub fn each_line(
    source: &mut InputStream,
    max_line: u64,
    mut each: impl FnMut(&str, u64) -> Result<(), ImportError>,
) -> Result<(), ImportError> {
    let (mut blocks, mut block, mut line) = (line_blocks(source, max_line), InputBlock::default(), 1);
    while read_lines(&mut blocks, &mut block)? {
        let (text, mut start) = (block.bytes(), 0);
        for end in memchr2_iter(b'\n', b'\r', text) {
            if end < start {
                continue;
            }
            if (end - start) as u64 > max_line {
                return Err(too_long(max_line, line));
            }
            each(&to_text(&text[start..end]), line)?;
            (start, line) = (after_ending(text, end), line + 1);
        }
    }
    Ok(())
}

pub fn line_blocks(source: &mut InputStream, max_line: u64) -> Blocks<'_> {
    Blocks::new(source, max_line.saturating_add(LOOKAHEAD as u64))
}

/// Fills `block` with whole lines, each with an ending. Returns false at the end of the file. A line past the limit is
/// returned cut, but still longer than the limit, so the caller reports it.
pub fn read_lines(blocks: &mut Blocks, block: &mut InputBlock) -> Result<bool, ImportError> {
    blocks.read(block, whole_lines)?;
    if block.bytes().last().is_some_and(|byte| !matches!(byte, b'\n' | b'\r')) {
        block.append(b"\n");
    }
    Ok(!block.bytes().is_empty())
}

fn whole_lines(text: &[u8], searched: usize) -> Option<usize> {
    let start = searched.saturating_sub(LOOKAHEAD);
    let text = &text[start..];
    let last_ending = memrchr(b'\n', text).or_else(|| memrchr(b'\r', &text[..text.len().checked_sub(LOOKAHEAD)?]))?;
    Some(start + after_ending(text, last_ending))
}

/// Where the next line starts. CRLF that is converted once more becomes CR CR LF.
#[inline]
pub fn after_ending(text: &[u8], ending: usize) -> usize {
    match text[ending..] {
        [b'\r', b'\n', ..] => ending + 2,
        [b'\r', b'\r', b'\n', ..] => ending + 3,
        _ => ending + 1,
    }
}

pub fn too_long(max_line: u64, line: u64) -> ImportError {
    ImportError::past_size("a line", max_line, "--max-line").within(format_args!("line {line}"))
}

/// The start of a line, to quote in a message.
pub fn excerpt(line: &str) -> String {
    let line = line.trim();
    let start: String = line.chars().take(60).collect();
    format!("{start:?}{}", if start.len() < line.len() { "…" } else { "" })
}
