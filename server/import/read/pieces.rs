//! Reads the text formats whose frames repeat millions of times. A piece is a line, or the part of one between two
//! separators. Splitting the text and looking the pieces up, which is most of the work, runs on every core.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use super::blocks::Block;
use super::byte_search::places_of;
use super::lines::{after_ending, line_blocks, read_lines, too_long};
use super::source::{Source, to_text};
use super::text_hash::TextHash;
use super::turns::{Next, Turn, in_turns};
use crate::profile::ImportError;

pub struct Piece<'a> {
    pub text: &'a str,
    /// Counted from 1.
    pub line: u64,
}

/// An importer, which is given the pieces in the file's order.
pub trait PieceReader: Send {
    /// What separates the pieces of a line, or LF if a piece is a whole line. A line's last piece is then looked up too.
    const SEPARATOR: u8;
    /// What the importer makes of a piece that will come again.
    type Known: Copy + Send;
    type Parsed<'a>;

    /// The part of the work on a piece that needs no other piece, and so can be done on any core.
    fn parse(text: &str, ends_line: bool) -> Self::Parsed<'_>;

    /// If this returns a value, every later piece with the same text goes to [`Self::add_known`].
    fn add(&mut self, piece: Piece, parsed: Self::Parsed<'_>) -> Result<Option<Self::Known>, ImportError>;

    fn add_known(&mut self, run: &[Self::Known]);
}

pub fn read_pieces<R: PieceReader>(source: &mut Source, max_line: u64, reader: &mut R) -> Result<(), ImportError> {
    source.read_only_on_demand();
    let mut blocks = line_blocks(source, max_line);
    in_turns(
        &mut Shared { reader, known: HashMap::default(), lines_before: 0 },
        |worker: &mut Worker<R>| read_lines(&mut blocks, &mut worker.block),
        |worker, turn| worker.work(max_line, turn),
    )
}

struct Shared<'a, R: PieceReader> {
    reader: &'a mut R,
    known: HashMap<TextHash, R::Known>,
    /// The lines of all earlier blocks.
    lines_before: u64,
}

struct Worker<R: PieceReader> {
    block: Block,
    /// The part of [`Shared::known`] that this thread has come across. Reading it needs no lock.
    known: HashMap<TextHash, R::Known>,
    places: Vec<Place>,
    hashes: Vec<TextHash>,
    /// The values of the block's known pieces.
    values: Vec<R::Known>,
}

impl<R: PieceReader> Default for Worker<R> {
    fn default() -> Self {
        let (block, known, places, hashes, values) = Default::default();
        Self { block, known, places, hashes, values }
    }
}

/// Where a piece is in its block.
struct Place {
    bytes: Range<usize>,
    /// Counted from 0.
    line: u32,
    ends_line: bool,
}

struct UnknownPiece<'a> {
    text: Cow<'a, str>,
    /// An index in the worker's `places` and `hashes`.
    index: usize,
}

impl<R: PieceReader> Worker<R> {
    fn work(&mut self, max_line: u64, turn: Turn<Shared<R>>) -> Next {
        let Self { block, known, places, hashes, values } = self;
        let text = block.bytes();
        let lines = split(text, R::SEPARATOR, max_line, places);
        let is_looked_up = |place: &Place| !place.ends_line || R::SEPARATOR == b'\n';
        // With the hashing done first, the processor can wait for the memory of several lookups at once.
        hashes.clear();
        hashes.extend(places.iter().map(|place| TextHash::of(&text[place.bytes.clone()])));
        values.clear();
        let mut unknown = Vec::new();
        for (index, (place, hash)) in places.iter().zip(&*hashes).enumerate() {
            match known.get(hash) {
                Some(&value) if is_looked_up(place) => values.push(value),
                _ => unknown.push(UnknownPiece { text: to_text(&text[place.bytes.clone()]), index }),
            }
        }
        let parsed: Vec<_> = unknown.iter().map(|piece| R::parse(&piece.text, places[piece.index].ends_line)).collect();

        let mut learned = Vec::new();
        let next = turn.take(|shared| {
            let mut added_values = 0;
            for (unknown_before, (UnknownPiece { text, index }, parsed)) in unknown.iter().zip(parsed).enumerate() {
                let (place, hash, values_before) = (&places[*index], hashes[*index], index - unknown_before);
                shared.reader.add_known(&values[added_values..values_before]);
                added_values = values_before;
                let piece = Piece { text, line: shared.lines_before + u64::from(place.line) + 1 };
                if let Some(value) = shared.add(piece, parsed, is_looked_up(place).then_some(hash))? {
                    learned.push((hash, value));
                }
            }
            shared.reader.add_known(&values[added_values..]);
            shared.lines_before += u64::from(lines.count);
            if lines.next_is_too_long { Err(too_long(max_line, shared.lines_before + 1)) } else { Ok(()) }
        });
        known.extend(learned);
        next
    }
}

impl<R: PieceReader> Shared<'_, R> {
    /// Adds a piece that its worker did not know. Another worker may have come across it.
    fn add(
        &mut self,
        piece: Piece,
        parsed: R::Parsed<'_>,
        hash: Option<TextHash>,
    ) -> Result<Option<R::Known>, ImportError> {
        if let Some(&value) = hash.and_then(|hash| self.known.get(&hash)) {
            self.reader.add_known(&[value]);
            return Ok(Some(value));
        }
        let value = self.reader.add(piece, parsed)?;
        self.known.extend(hash.zip(value));
        Ok(value)
    }
}

/// The lines that a block has been split into.
struct Lines {
    count: u32,
    next_is_too_long: bool,
}

fn split(text: &[u8], separator: u8, max_line: u64, places: &mut Vec<Place>) -> Lines {
    places.clear();
    let (mut start, mut line, mut line_start) = (0, 0, 0);
    let mut brackets = OpenBrackets::default();
    for end in places_of([b'\n', b'\r', separator], text) {
        if (end.saturating_sub(line_start)) as u64 > max_line {
            return Lines { count: line, next_is_too_long: true };
        }
        let ends_line = matches!(text[end], b'\n' | b'\r');
        if end < start || !ends_line && text[end + 1] == b' ' && brackets.enclose(text, start, end) {
            continue;
        }
        places.push(Place { bytes: start..end, line, ends_line });
        start = after_ending(text, end);
        if ends_line {
            (line, line_start) = (line + 1, start);
        }
    }
    Lines { count: line, next_is_too_long: false }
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
