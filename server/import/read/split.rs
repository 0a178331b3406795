//! Splits a block of lines into pieces, and hashes each piece.

use std::ops::Range;

use super::blocks::BLOCK_BYTES;
use super::byte_search::offsets_of;
use super::lines::after_ending;
use super::text_hash::TextHash;
use crate::limits::ImportLimits;

/// A piece takes far more memory than its text, so a stack that is much too deep is refused before it is all split. This
/// is more than the other lines of its block can have.
const SPARE_PIECES: u64 = 4 * BLOCK_BYTES as u64;

/// How a file writes a stack.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// One line, from the root on, with a semicolon after each caller.
    Folded,
    /// A line for each frame, with the root last, and then an empty line.
    Perf,
}

/// Where a piece is in its block.
pub struct PieceSpan {
    pub bytes: Range<usize>,
    pub hash: TextHash,
    /// Counted from 0.
    pub line: u32,
    pub ends_line: bool,
}

#[derive(Clone, Copy)]
pub enum LineLimit {
    Length,
    Depth,
}

#[derive(Default)]
pub struct SplitBlock {
    pub pieces: Vec<PieceSpan>,
    pub line_count: u32,
    /// Where the line after those that are counted starts.
    line_start: usize,
}

impl SplitBlock {
    /// The error is the limit that the line after those that are counted has passed. Nothing further is split then.
    /// Each line of `text` has an ending.
    pub fn split(&mut self, text: &[u8], layout: Layout, limits: ImportLimits) -> Result<(), LineLimit> {
        let ImportLimits { max_line, max_depth, .. } = limits;
        self.pieces.clear();
        (self.line_count, self.line_start) = (0, 0);
        let (mut start, mut brackets) = (0, OpenBrackets::default());
        let separator = if layout == Layout::Folded { b';' } else { b'\n' };
        let mut ends = offsets_of([b'\n', b'\r', separator], text, start);
        while start < text.len()
            && let Some(end) = ends.next()
        {
            if (end - self.line_start) as u64 > max_line {
                return Err(LineLimit::Length);
            }
            if self.pieces.len() as u64 > max_depth.saturating_add(SPARE_PIECES) {
                return Err(LineLimit::Depth);
            }
            let ends_line = matches!(text[end], b'\n' | b'\r');
            if !ends_line && text[end + 1] == b' ' && brackets.enclose(text, start, end) {
                continue;
            }
            let hash = TextHash::of(&text[start..end]);
            self.pieces.push(PieceSpan { bytes: start..end, hash, line: self.line_count, ends_line });
            start = after_ending(text, end);
            if start > end + 1 {
                ends.skip_to(start);
            }
            if ends_line {
                (self.line_count, self.line_start) = (self.line_count + 1, start);
            }
        }
        Ok(())
    }
}

/// A semicolon inside brackets is part of a type, as in Rust's `[u8; 32]` and Go's `struct { Key string; Size int }`,
/// and separates no frames.
#[derive(Default)]
struct OpenBrackets {
    /// How many brackets are open in the piece, up to the offset `counted_to`.
    count: isize,
    counted_to: usize,
}

impl OpenBrackets {
    /// Whether the separator at `at` is inside brackets, in the piece that begins at `start`.
    fn enclose(&mut self, text: &[u8], start: usize, at: usize) -> bool {
        if self.counted_to <= start {
            *self = Self { count: 0, counted_to: start };
        }
        self.count += text[self.counted_to..at].iter().map(bracket_change).sum::<isize>();
        self.counted_to = at;
        self.count > 0 && closes_a_bracket(&text[at..])
    }
}

fn bracket_change(byte: &u8) -> isize {
    isize::from(matches!(byte, b'[' | b'{')) - isize::from(matches!(byte, b']' | b'}'))
}

/// Whether the line goes on to close a bracket that is open.
fn closes_a_bracket(rest: &[u8]) -> bool {
    const MAX_TYPE_LENGTH: usize = 4096;
    let mut depth = 0;
    let line = rest.iter().take(MAX_TYPE_LENGTH).take_while(|byte| !matches!(byte, b'\n' | b'\r'));
    line.map(bracket_change).any(|change| {
        depth += change;
        depth < 0
    })
}
