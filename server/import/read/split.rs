//! Splits a block of lines into known trunks and pieces, and hashes each piece.

use std::ops::Range;

use memchr::memchr_iter;

use super::blocks::BLOCK_BYTES;
use super::byte_search::offsets_of;
use super::lines::after_ending;
use super::text_hash::TextHash;
use super::trunks::{Cut, KnownTrunks, Layout};
use crate::limits::ImportLimits;
use crate::profile::StackId;

/// A piece takes far more memory than its text, so a stack that is much too deep is refused before it is all split. This
/// is more than the other lines of its block can have.
const SPARE_PIECES: u64 = 4 * BLOCK_BYTES as u64;

pub enum Part {
    Piece(PieceSpan),
    /// It stands for all pieces of a trunk.
    KnownTrunk(StackId),
    /// The cut that makes a trunk which is not known yet.
    NewTrunk(TextHash),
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
    pub parts: Vec<Part>,
    pub line_count: u32,
    piece_count: u64,
    /// Where the line after those that are counted starts.
    line_start: usize,
}

/// What splitting a block reads.
pub struct Splitting<'a> {
    /// Each line has an ending.
    pub text: &'a [u8],
    pub layout: Layout,
    pub trunks: &'a KnownTrunks,
    pub limits: ImportLimits,
}

impl SplitBlock {
    /// The error is the limit that the line after those that are counted has passed. Nothing further is split then.
    pub fn split(&mut self, input: &Splitting) -> Result<(), LineLimit> {
        self.parts.clear();
        (self.line_count, self.piece_count, self.line_start) = (0, 0, 0);
        let (mut start, mut cuts) = (0, Vec::new());
        while start < input.text.len() {
            let end = input.layout.cut_stack(input.text, start, &mut cuts);
            self.split_stack(input, start..end, &cuts)?;
            start = end;
        }
        Ok(())
    }

    fn split_stack(&mut self, input: &Splitting, stack: Range<usize>, cuts: &[Cut]) -> Result<(), LineLimit> {
        let Some((index, trunk)) = input.trunks.longest(cuts) else { return self.split_at_cuts(input, stack, cuts) };
        let (offset, new_cuts) = (cuts[index].offset, &cuts[index + 1..]);
        match input.layout {
            Layout::Folded => {
                self.parts.push(Part::KnownTrunk(trunk));
                self.split_at_cuts(input, offset..stack.end, new_cuts)
            }
            Layout::Perf => {
                self.split_at_cuts(input, stack.start..offset, new_cuts)?;
                self.parts.push(Part::KnownTrunk(trunk));
                self.line_count += memchr_iter(b'\n', &input.text[offset..stack.end]).count() as u32;
                self.line_start = stack.end;
                Ok(())
            }
        }
    }

    /// `cuts` are in `bytes`, from the root on.
    fn split_at_cuts(&mut self, input: &Splitting, bytes: Range<usize>, cuts: &[Cut]) -> Result<(), LineLimit> {
        let mut start = bytes.start;
        if !cuts.is_empty() && input.layout.suits_trunks(&input.text[bytes.clone()]) {
            for index in 0..cuts.len() {
                let cut = &cuts[if input.layout == Layout::Folded { index } else { cuts.len() - 1 - index }];
                self.split_pieces(input, start..cut.offset)?;
                self.parts.push(Part::NewTrunk(cut.trunk));
                start = cut.offset;
            }
        }
        self.split_pieces(input, start..bytes.end)
    }

    fn split_pieces(&mut self, input: &Splitting, bytes: Range<usize>) -> Result<(), LineLimit> {
        let &Splitting { text, layout, limits: ImportLimits { max_line, max_depth, .. }, .. } = input;
        let (mut start, mut brackets) = (bytes.start, OpenBrackets::default());
        let mut ends = offsets_of([b'\n', b'\r', layout.separator()], text, start);
        while start < bytes.end
            && let Some(end) = ends.next()
        {
            if (end - self.line_start) as u64 > max_line {
                return Err(LineLimit::Length);
            }
            if self.piece_count > max_depth.saturating_add(SPARE_PIECES) {
                return Err(LineLimit::Depth);
            }
            let ends_line = matches!(text[end], b'\n' | b'\r');
            if !ends_line && text[end + 1] == b' ' && brackets.enclose(text, start, end) {
                continue;
            }
            let hash = TextHash::of(&text[start..end]);
            self.parts.push(Part::Piece(PieceSpan { bytes: start..end, hash, line: self.line_count, ends_line }));
            self.piece_count += 1;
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
