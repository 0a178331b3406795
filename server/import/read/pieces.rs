//! Reads the text formats whose frames repeat millions of times. A piece is a line, or the part of one between two
//! separators. Splitting the text and looking the pieces up, which is most of the work, runs on every core.

use std::borrow::Cow;

use foldhash::HashMap;

use super::blocks::Block;
use super::lines::{line_blocks, read_lines, too_long};
use super::source::{Source, to_text};
use super::split::{LineLimit, PieceSpan, SplitBlock};
use super::text_hash::TextHash;
use super::turns::{Next, Turn, in_turns};
use crate::limits::ImportLimits;
use crate::profile::ImportError;

pub struct Piece<'a> {
    pub text: &'a str,
    /// Counted from 1.
    pub line: u64,
}

/// An importer, which is given the pieces in the file's order.
pub trait PieceReader: Send {
    /// What separates the pieces of a line, or LF if a piece is a whole line. With another separator than LF, a line's
    /// last piece is never looked up, since it holds the count.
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

pub fn read_pieces<R: PieceReader>(
    source: &mut Source,
    limits: ImportLimits,
    reader: &mut R,
) -> Result<(), ImportError> {
    source.read_only_on_demand();
    let mut blocks = line_blocks(source, limits.max_line);
    in_turns(
        &mut Shared { reader, known: HashMap::default(), lines_before: 0 },
        |worker: &mut Worker<R>| read_lines(&mut blocks, &mut worker.block),
        |worker, turn| worker.work(limits, turn),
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
    split: SplitBlock,
    /// The values of the block's known pieces.
    values: Vec<R::Known>,
}

impl<R: PieceReader> Default for Worker<R> {
    fn default() -> Self {
        let (block, known, split, values) = Default::default();
        Self { block, known, split, values }
    }
}

struct UnknownPiece<'a> {
    text: Cow<'a, str>,
    /// An index in [`SplitBlock::spans`].
    index: usize,
}

impl<R: PieceReader> Worker<R> {
    fn work(&mut self, limits: ImportLimits, turn: Turn<Shared<R>>) -> Next {
        let Self { block, known, split, values } = self;
        let text = block.bytes();
        split.split(text, R::SEPARATOR, limits);
        let SplitBlock { spans, hashes, line_count, passed_limit, .. } = &*split;
        let is_looked_up = |span: &PieceSpan| !span.ends_line || R::SEPARATOR == b'\n' && !span.bytes.is_empty();
        // With the hashing done first, the processor can wait for the memory of several lookups at once.
        values.clear();
        let mut unknown = Vec::new();
        for (index, (span, hash)) in spans.iter().zip(hashes).enumerate() {
            match is_looked_up(span).then(|| known.get(hash)).flatten() {
                Some(&value) => values.push(value),
                None => unknown.push(UnknownPiece { text: to_text(&text[span.bytes.clone()]), index }),
            }
        }
        let parsed: Vec<_> = unknown.iter().map(|piece| R::parse(&piece.text, spans[piece.index].ends_line)).collect();

        let mut learned = Vec::new();
        let next = turn.take(|shared| {
            let mut added_values = 0;
            for (unknown_before, (UnknownPiece { text, index }, parsed)) in unknown.iter().zip(parsed).enumerate() {
                // `values` holds only the known pieces, so `index - unknown_before` of them come before this piece.
                let (span, hash, values_before) = (&spans[*index], hashes[*index], index - unknown_before);
                shared.reader.add_known(&values[added_values..values_before]);
                added_values = values_before;
                let piece = Piece { text, line: shared.lines_before + u64::from(span.line) + 1 };
                if let Some(value) = shared.add(piece, parsed, is_looked_up(span).then_some(hash))? {
                    learned.push((hash, value));
                }
            }
            shared.reader.add_known(&values[added_values..]);
            shared.lines_before += u64::from(*line_count);
            let next_line = shared.lines_before + 1;
            match passed_limit {
                None => Ok(()),
                Some(LineLimit::Length) => Err(too_long(limits.max_line, next_line)),
                Some(LineLimit::Depth) => {
                    Err(ImportError::too_deep(limits.max_depth).within(format_args!("line {next_line}")))
                }
            }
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
