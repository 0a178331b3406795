//! Reads the text formats whose frames repeat millions of times. A piece is a line, or the part of one between two
//! separators. Splitting the text and looking the pieces up, which is most of the work, runs on every core.

use std::borrow::Cow;

use foldhash::HashMap;

use super::blocks::Block;
use super::lines::{line_blocks, read_lines, too_long};
use super::source::{Source, to_text};
use super::split::{LineLimit, Part, PieceSpan, SplitBlock, Splitting};
use super::text_hash::TextHash;
use super::trunks::{KnownTrunks, Layout, Trunk};
use super::turns::{Next, Turn, in_turns};
use crate::limits::ImportLimits;
use crate::profile::{ImportError, StackId};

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

    /// Takes the place of all pieces of a trunk that [`Self::take_learned_trunks`] has given.
    fn add_trunk(&mut self, trunk: StackId);

    /// Comes at the cut of a new trunk. The importer learns the trunk only if its text adds frames and does nothing else.
    fn mark_trunk(&mut self, trunk: TextHash);

    fn take_learned_trunks(&mut self) -> Vec<Trunk>;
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
    trunks: KnownTrunks,
    split: SplitBlock,
    /// The values of the block's known pieces.
    values: Vec<R::Known>,
}

impl<R: PieceReader> Default for Worker<R> {
    fn default() -> Self {
        let (block, known, trunks, split, values) = Default::default();
        Self { block, known, trunks, split, values }
    }
}

/// A part of a block that is no known piece.
struct Step<'a> {
    part: &'a Part,
    /// Empty unless the part is a piece.
    text: Cow<'a, str>,
    /// How many known pieces come before it in the block.
    values_before: usize,
}

impl<R: PieceReader> Worker<R> {
    fn work(&mut self, limits: ImportLimits, turn: Turn<Shared<R>>) -> Next {
        let Self { block, known, trunks, split, values } = self;
        let text = block.bytes();
        let within_limits = split.split(&Splitting { text, layout: R::LAYOUT, trunks, limits });
        let is_looked_up = |span: &PieceSpan| !span.ends_line || R::LAYOUT == Layout::Perf && !span.bytes.is_empty();
        // With the hashing done first, the processor can wait for the memory of several lookups at once.
        values.clear();
        let mut steps = Vec::new();
        for part in &split.parts {
            let text = match part {
                Part::Piece(span) => match is_looked_up(span).then(|| known.get(&span.hash)).flatten() {
                    Some(&value) => {
                        values.push(value);
                        continue;
                    }
                    None => to_text(&text[span.bytes.clone()]),
                },
                Part::KnownTrunk(_) | Part::NewTrunk(_) => Cow::default(),
            };
            steps.push(Step { part, text, values_before: values.len() });
        }
        let parsed: Vec<_> = steps.iter().filter_map(Self::parse).collect();

        let (mut new_values, mut new_trunks) = (Vec::new(), Vec::new());
        let next = turn.take(|shared| {
            let (mut added_values, mut parsed) = (0, parsed.into_iter());
            for &Step { part, ref text, values_before } in &steps {
                shared.reader.add_known(&values[added_values..values_before]);
                added_values = values_before;
                match *part {
                    Part::KnownTrunk(trunk) => shared.reader.add_trunk(trunk),
                    Part::NewTrunk(trunk) => shared.reader.mark_trunk(trunk),
                    Part::Piece(ref span) => {
                        let piece = Piece { text, line: shared.lines_before + u64::from(span.line) + 1 };
                        let parsed = parsed.next().expect("each new piece was parsed");
                        let value = shared.add(piece, parsed, is_looked_up(span).then_some(span.hash))?;
                        new_values.extend(value.map(|value| (span.hash, value)));
                    }
                }
            }
            shared.reader.add_known(&values[added_values..]);
            new_trunks = shared.reader.take_learned_trunks();
            shared.lines_before += u64::from(split.line_count);
            let next_line = shared.lines_before + 1;
            within_limits.map_err(|limit| match limit {
                LineLimit::Length => too_long(limits.max_line, next_line),
                LineLimit::Depth => ImportError::too_deep(limits.max_depth).within(format_args!("line {next_line}")),
            })
        });
        known.extend(new_values);
        trunks.learn(new_trunks);
        next
    }

    fn parse<'a>(step: &'a Step) -> Option<R::Parsed<'a>> {
        let Part::Piece(span) = step.part else { return None };
        Some(R::parse(&step.text, span.ends_line))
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
