//! Splits a block of lines into pieces, and hashes each piece.
//!
//! Stacks that are close in a file share most of their frames. So where a piece has come before, the text that follows
//! is compared with what followed then. The pieces that are the same need no splitting or hashing.

use std::ops::Range;

use super::blocks::BLOCK_BYTES;
use super::byte_search::{common_prefix_length, offsets_of};
use super::lines::{LOOKAHEAD, after_ending};
use super::text_hash::TextHash;
use crate::limits::ImportLimits;

const RECENT_PIECES: usize = 1 << 10;
/// A piece takes far more memory than its text, so a stack that is much too deep is refused before it is all split. This
/// is more than the other lines of its block can have.
const SPARE_PIECES: u64 = 4 * BLOCK_BYTES as u64;

/// Where a piece is in its block.
#[derive(Clone)]
pub struct PieceSpan {
    pub bytes: Range<usize>,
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
    pub spans: Vec<PieceSpan>,
    /// One for each span.
    pub hashes: Vec<TextHash>,
    pub line_count: u32,
    /// The limit that the line after those that are counted has passed. Nothing further is split then.
    pub passed_limit: Option<LineLimit>,
    /// Maps the low bits of a hash to the index of the latest piece with those bits. An entry may be left from an earlier
    /// block, so the full hash is checked.
    recent: Vec<u32>,
}

impl SplitBlock {
    /// Each line of `text` has an ending.
    pub fn split(&mut self, text: &[u8], separator: u8, ImportLimits { max_line, max_depth, .. }: ImportLimits) {
        self.spans.clear();
        self.hashes.clear();
        self.recent.resize(RECENT_PIECES, 0);
        (self.line_count, self.passed_limit) = (0, None);
        let max_pieces = max_depth.saturating_add(SPARE_PIECES);
        let may_have_long_line = text.len() as u64 > max_line;
        // Copying repeated pieces skips the checks for long lines and brackets, so it is off when either may matter.
        let mut may_repeat = !may_have_long_line;
        let (mut start, mut line_start, mut brackets) = (0, 0, OpenBrackets::default());
        let mut ends = offsets_of([b'\n', b'\r', separator], text);
        while let Some(end) = ends.next() {
            if may_have_long_line && (end - line_start) as u64 > max_line {
                self.passed_limit = Some(LineLimit::Length);
                return;
            }
            if self.spans.len() as u64 > max_pieces {
                self.passed_limit = Some(LineLimit::Depth);
                return;
            }
            let ends_line = matches!(text[end], b'\n' | b'\r');
            if !ends_line && text[end + 1] == b' ' {
                may_repeat = false;
                if brackets.enclose(text, start, end) {
                    continue;
                }
            }
            let hash = TextHash::of(&text[start..end]);
            let earlier = std::mem::replace(&mut self.recent[hash.bits() % RECENT_PIECES], self.spans.len() as u32);
            let has_come_before = self.hashes.get(earlier as usize) == Some(&hash);
            self.push(start..end, ends_line, hash);
            let last_end = if has_come_before && may_repeat { self.repeat(text, earlier as usize) } else { end };
            start = after_ending(text, last_end);
            if start > end + 1 {
                ends.skip_to(start);
            }
            if ends_line {
                line_start = start;
            }
        }
    }

    #[inline]
    fn push(&mut self, bytes: Range<usize>, ends_line: bool, hash: TextHash) {
        self.spans.push(PieceSpan { bytes, line: self.line_count, ends_line });
        self.hashes.push(hash);
        self.line_count += u32::from(ends_line);
    }

    /// The latest piece is the same as the one at `earlier`. This adds the pieces after it for as long as they are the same
    /// too, and returns where the last one ends.
    #[inline]
    fn repeat(&mut self, text: &[u8], earlier: usize) -> usize {
        let latest = self.spans.len() - 1;
        let (from, to) = (self.spans[earlier].bytes.end, self.spans[latest].bytes.end);
        let same_until = from + common_prefix_length(&text[from..to], &text[to..]);
        let count = self.spans[earlier + 1..].iter().take_while(|span| span.bytes.end + LOOKAHEAD < same_until).count();
        let repeated = earlier + 1..earlier + 1 + count;
        let (bytes, lines) = (to - from, self.spans[latest].line - self.spans[earlier].line);
        self.hashes.extend_from_within(repeated.clone());
        self.spans.extend_from_within(repeated);
        for span in &mut self.spans[latest + 1..] {
            span.bytes = span.bytes.start + bytes..span.bytes.end + bytes;
            span.line += lines;
        }
        let last = &self.spans[latest + count];
        self.line_count = last.line + u32::from(last.ends_line);
        last.bytes.end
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
