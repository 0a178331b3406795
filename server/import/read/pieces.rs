//! Reads the text formats whose frames repeat millions of times. A piece is a line, or the part of one between two
//! separators. Splitting the text and looking the pieces up, which is most of the work, runs on every core.

use std::borrow::Cow;

use foldhash::HashMap;

use super::blocks::InputBlock;
use super::input::{InputStream, to_text};
use super::lines::{line_blocks, read_lines, too_long};
use super::split::{Layout, LineLimit, PieceSpan, SplitBlock};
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
    /// The last piece of a folded line is never looked up, since it holds the count.
    const LAYOUT: Layout;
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
    source: &mut InputStream,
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
    block: InputBlock,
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

/// A piece that its worker does not know.
struct NewPiece<'a> {
    span: &'a PieceSpan,
    text: Cow<'a, str>,
    /// How many known pieces come before it in the block.
    values_before: usize,
}

impl<R: PieceReader> Worker<R> {
    fn work(&mut self, limits: ImportLimits, turn: Turn<Shared<R>>) -> Next {
        let Self { block, known, split, values } = self;
        let text = block.bytes();
        let within_limits = split.split(text, R::LAYOUT, limits);
        let is_looked_up = |span: &PieceSpan| !span.ends_line || R::LAYOUT == Layout::Perf && !span.bytes.is_empty();
        // With the hashing done first, the processor can wait for the memory of several lookups at once.
        values.clear();
        let mut new_pieces = Vec::new();
        for span in &split.pieces {
            match is_looked_up(span).then(|| known.get(&span.hash)).flatten() {
                Some(&value) => values.push(value),
                None => new_pieces.push(NewPiece {
                    span,
                    text: to_text(&text[span.bytes.clone()]),
                    values_before: values.len(),
                }),
            }
        }
        let parsed: Vec<_> = new_pieces.iter().map(|piece| R::parse(&piece.text, piece.span.ends_line)).collect();

        let mut new_values = Vec::new();
        let next = turn.take(|shared| {
            let mut added_values = 0;
            for (&NewPiece { span, ref text, values_before }, parsed) in new_pieces.iter().zip(parsed) {
                shared.reader.add_known(&values[added_values..values_before]);
                added_values = values_before;
                let piece = Piece { text, line: shared.lines_before + u64::from(span.line) + 1 };
                let value = shared.add(piece, parsed, is_looked_up(span).then_some(span.hash))?;
                new_values.extend(value.map(|value| (span.hash, value)));
            }
            shared.reader.add_known(&values[added_values..]);
            shared.lines_before += u64::from(split.line_count);
            let next_line = shared.lines_before + 1;
            within_limits.map_err(|limit| match limit {
                LineLimit::Length => too_long(limits.max_line, next_line),
                LineLimit::Depth => ImportError::too_deep(limits.max_depth).within(format_args!("line {next_line}")),
            })
        });
        known.extend(new_values);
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
