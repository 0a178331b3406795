//! Splits a block of lines into pieces, and hashes each piece.
//!
//! Stacks that are close in a file share most of their frames. So where a piece has come before, the text that follows
//! is compared with what followed then. The pieces that are the same need no splitting or hashing.

use std::ops::Range;

use super::byte_search::{common_prefix_length, places_of};
use super::lines::{LOOKAHEAD, after_ending};
use super::text_hash::TextHash;

const RECENT_PIECES: usize = 1 << 10;

/// Where a piece is in its block.
#[derive(Clone)]
pub struct Place {
    pub bytes: Range<usize>,
    /// Counted from 0.
    pub line: u32,
    pub ends_line: bool,
}

#[derive(Default)]
pub struct SplitBlock {
    pub places: Vec<Place>,
    /// One for each place.
    pub hashes: Vec<TextHash>,
    pub line_count: u32,
    /// Whether the line after those that are counted is longer than the limit. Nothing further is split then.
    pub has_long_line: bool,
    /// By a few bits of its hash, the index of the latest such piece. It may be of an earlier block.
    recent: Vec<u32>,
}

impl SplitBlock {
    /// Each line of `text` has an ending.
    pub fn split(&mut self, text: &[u8], separator: u8, max_line: u64) {
        self.places.clear();
        self.hashes.clear();
        self.recent.resize(RECENT_PIECES, 0);
        (self.line_count, self.has_long_line) = (0, false);
        let may_have_long_line = text.len() as u64 > max_line;
        // A repeat is tested neither for the length of its lines nor for brackets.
        let mut may_repeat = !may_have_long_line;
        let (mut start, mut line_start, mut brackets) = (0, 0, OpenBrackets::default());
        let mut ends = places_of([b'\n', b'\r', separator], text);
        while let Some(end) = ends.next() {
            if may_have_long_line && (end - line_start) as u64 > max_line {
                self.has_long_line = true;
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
            let earlier = std::mem::replace(&mut self.recent[hash.bits() % RECENT_PIECES], self.places.len() as u32);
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
        self.places.push(Place { bytes, line: self.line_count, ends_line });
        self.hashes.push(hash);
        self.line_count += u32::from(ends_line);
    }

    /// The latest piece is the same as the one at `earlier`. This adds the pieces after it for as long as they are the same
    /// too, and returns where the last one ends.
    #[inline]
    fn repeat(&mut self, text: &[u8], earlier: usize) -> usize {
        let latest = self.places.len() - 1;
        let (from, to) = (self.places[earlier].bytes.end, self.places[latest].bytes.end);
        let same_until = from + common_prefix_length(&text[from..to], &text[to..]);
        let count =
            self.places[earlier + 1..].iter().take_while(|place| place.bytes.end + LOOKAHEAD < same_until).count();
        let repeated = earlier + 1..earlier + 1 + count;
        let (bytes, lines) = (to - from, self.places[latest].line - self.places[earlier].line);
        self.hashes.extend_from_within(repeated.clone());
        self.places.extend_from_within(repeated);
        for place in &mut self.places[latest + 1..] {
            place.bytes = place.bytes.start + bytes..place.bytes.end + bytes;
            place.line += lines;
        }
        let last = &self.places[latest + count];
        self.line_count = last.line + u32::from(last.ends_line);
        last.bytes.end
    }
}

/// A semicolon inside brackets is part of a type, as in Rust's `[u8; 32]` and Go's `struct { Key string; Size int }`,
/// and separates no frames.
#[derive(Default)]
struct OpenBrackets {
    /// How many brackets are open in the piece, up to the place `counted_to`.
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
