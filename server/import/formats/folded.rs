//! Folded stacks: `main;parse;read 12`, or with a second count for before and after.

use foldhash::HashMap;

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::excerpt;
use crate::import::read::pieces::{Piece, PieceReader, read_pieces};
use crate::import::read::split::Layout;
use crate::import::read::text_hash::TextHash;
use crate::profile::build::batch::StackBatch;
use crate::profile::{Builder, FrameId, ImportError, Kind, LabelledSeries, Labels, StackId, Unit};

/// How many lines that may be a program's output get a warning each. The rest share one.
const MAX_LINES_WARNED_OF: usize = 5;

/// Any text that is not JSON may be folded stacks. Only reading the whole file tells whether it is.
pub fn recognise(head: &Head) -> bool {
    let start = head.text.trim_start();
    head.is_text() && (head.json_keys.is_empty() || !start.starts_with(['{', '[']))
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let limits = builder.limits;
    let mut reader = Reader::new(builder);
    read_pieces(source, limits, &mut reader)?;
    reader.finish()
}

enum Parsed<'a> {
    Caller,
    Leaf {
        leaf: &'a str,
        count: f64,
    },
    /// The last piece of a line that does not end in a number.
    NoCount,
}

impl PieceReader for Reader<'_> {
    const LAYOUT: Layout = Layout::Folded;
    type Known = FrameId;
    type Parsed<'a> = Parsed<'a>;

    fn parse(text: &str, ends_line: bool) -> Parsed<'_> {
        if !ends_line {
            return Parsed::Caller;
        }
        split_count(text).map_or(Parsed::NoCount, |(leaf, count)| Parsed::Leaf { leaf, count })
    }

    fn add(&mut self, piece: Piece, parsed: Parsed) -> Result<Option<FrameId>, ImportError> {
        match parsed {
            Parsed::Caller => return Ok(self.new_frame(piece.text)),
            Parsed::Leaf { leaf, count } => match self.series_if_usual() {
                Some(series) => self.end_usual_line(series, leaf, count),
                None => self.end_line(piece, Some((leaf, count)))?,
            },
            Parsed::NoCount => self.end_line(piece, None)?,
        }
        Ok(None)
    }

    fn add_known(&mut self, frames: &[FrameId]) {
        if !self.is_comment {
            self.frames.extend_from_slice(frames);
        }
    }
}

/// A line that ends in a number. A second number before that one stays in `leaf` for now: it may be a count from before a
/// change, or the end of a name. The file is read as pairs of counts only if every line ends in two numbers.
struct StackLine {
    line: u64,
    labels: Labels,
    callers: StackId,
    leaf: String,
    count: f64,
}

struct Reader<'a> {
    builder: &'a mut Builder,
    labels: Labels,
    /// The line's frames so far.
    frames: Vec<FrameId>,
    /// Usual lines, with their series and counts.
    batch: StackBatch<(LabelledSeries, f64)>,
    is_comment: bool,
    /// A leaf is not a piece of its own, so it is looked up here. It has often been a caller before.
    known_frames: HashMap<TextHash, KnownFrame>,
    /// Lines of one frame above the first longer stack. They may be the program's own output.
    leading: Vec<StackLine>,
    /// Lines of one frame below the latest longer stack, which may be output too.
    trailing: Vec<StackLine>,
    /// Whether the recorder gives frames a file or a library.
    has_places: bool,
    /// Every line so far, while each has had two counts.
    pairs: Vec<StackLine>,
    /// The series of lines without labels, once a line has had just one count.
    single_column: Option<LabelledSeries>,
    stack_lines: u64,
    lines_with_callers: u64,
    /// How many lines are neither a stack nor a comment.
    junk: u64,
    junk_since_stack: u64,
    junk_between_stacks: u64,
    first_junk: Option<Quote>,
}

#[derive(Clone, Copy)]
struct KnownFrame {
    frame: FrameId,
    /// Whether it has a file or a library.
    has_place: bool,
}

/// The start of a line, to quote in a message.
struct Quote {
    line: u64,
    text: String,
}

/// Whether a line reads like a program's output, such as `Files found: 12`, and not like a function with its count.
fn looks_like_prose(row: &StackLine) -> bool {
    let frame = frame_text::parse(split_count(&row.leaf).map_or(&row.leaf, |(leaf, _)| leaf));
    // The stand-ins of an export, such as `(no stack)`.
    let is_stand_in = frame.symbol.starts_with('(') && frame.symbol.ends_with(')');
    frame.kind == Kind::Other
        && !is_stand_in
        && (frame.symbol.contains([' ', ',', '=', '\t']) || frame.symbol.ends_with(':'))
}

fn is_comment(start: &str) -> bool {
    let start = start.trim_start();
    start == "#" || ["# ", "#\t", "##", "// ", "py-spy> "].iter().any(|mark| start.starts_with(mark))
}

/// Python's sampling profiler starts each stack with its thread, which differs from run to run.
fn thread_id(text: &str) -> Option<&str> {
    text.strip_prefix("tid:").filter(|id| id.parse::<u64>().is_ok())
}

/// Splits off a final number.
fn split_count(text: &str) -> Option<(&str, f64)> {
    let (rest, number) = text.trim_end().rsplit_once([' ', '\t'])?;
    let digits = number.strip_prefix('-').unwrap_or(number);
    let count = digits.starts_with(|c: char| c.is_ascii_digit() || c == '.').then(|| number.parse().ok())??;
    Some((rest.trim_end(), count))
}

fn series_for(labels: &Labels, builder: &mut Builder) -> LabelledSeries {
    let samples = builder.metric("samples", Unit::Count);
    builder.series_for(labels, &[samples], false)
}

impl<'a> Reader<'a> {
    fn new(builder: &'a mut Builder) -> Self {
        Self {
            builder,
            labels: Labels::new(),
            frames: Vec::new(),
            batch: StackBatch::default(),
            is_comment: false,
            known_frames: HashMap::default(),
            leading: Vec::new(),
            trailing: Vec::new(),
            has_places: false,
            pairs: Vec::new(),
            single_column: None,
            stack_lines: 0,
            lines_with_callers: 0,
            junk: 0,
            junk_since_stack: 0,
            junk_between_stacks: 0,
            first_junk: None,
        }
    }

    /// Returns the frame if the same text is that frame wherever it comes.
    fn new_frame(&mut self, text: &str) -> Option<FrameId> {
        self.is_comment |= self.frames.is_empty() && is_comment(text);
        if self.is_comment || text.trim().is_empty() {
            return None;
        }
        if let Some(id) = thread_id(text)
            && self.frames.is_empty()
        {
            self.labels = self.builder.labels([("thread", id)]);
            return None;
        }
        let KnownFrame { frame, has_place } = self.frame_of(text);
        self.has_places |= has_place;
        self.frames.push(frame);
        let is_no_frame_at_line_start = is_comment(text) || thread_id(text).is_some();
        (!is_no_frame_at_line_start).then_some(frame)
    }

    /// The series of the current line, if the line has callers and nothing about it or the lines above is in doubt.
    fn series_if_usual(&mut self) -> Option<LabelledSeries> {
        let is_usual = !self.frames.is_empty() && self.trailing.is_empty() && self.junk_since_stack == 0;
        let plain = self.single_column.filter(|_| is_usual)?;
        Some(if self.labels.is_empty() { plain } else { series_for(&std::mem::take(&mut self.labels), self.builder) })
    }

    /// Does what [`Self::end_line`] would, but in a batch.
    fn end_usual_line(&mut self, series: LabelledSeries, leaf: &str, count: f64) {
        self.stack_lines += 1;
        self.lines_with_callers += 1;
        let leaf = self.leaf_frame(leaf);
        self.batch.push((series, count), self.frames.drain(..).chain(leaf));
        if self.batch.is_full() {
            self.add_batch();
        }
    }

    fn add_batch(&mut self) {
        for ((series, count), stack) in self.batch.insert_into(&mut self.builder.tree) {
            self.builder.add(series, stack, None, [count]);
        }
    }

    fn end_line(
        &mut self,
        Piece { text, line }: Piece,
        leaf_and_count: Option<(&str, f64)>,
    ) -> Result<(), ImportError> {
        self.add_batch();
        let labels = std::mem::take(&mut self.labels);
        let callers = self.builder.tree.extend(StackId::ROOT, self.frames.drain(..));
        let is_alone = callers == StackId::ROOT && labels.is_empty();
        if std::mem::take(&mut self.is_comment) || is_alone && (text.trim().is_empty() || is_comment(text)) {
            return Ok(());
        }
        let Some((leaf, count)) = leaf_and_count else {
            if !is_alone
                && let Some(word) = text.trim_end().rsplit([' ', '\t']).next()
                && word.contains(',')
                && word.replace(',', "").parse::<f64>().is_ok()
            {
                return Err(ImportError::unreadable(format_args!(
                    "line {line}: the count {word} could be a fraction or thousands; write it as 1234 or 1.5"
                )));
            }
            let unread = if self.stack_lines == 0 { self.leading.drain(..).len() as u64 } else { 0 };
            self.first_junk.get_or_insert_with(|| Quote { line, text: excerpt(text) });
            self.junk += 1 + unread;
            self.junk_since_stack += 1;
            return Ok(());
        };
        let row = StackLine { line, labels, callers, leaf: leaf.into(), count };
        if is_alone && self.stack_lines == 0 {
            self.leading.push(row);
        } else if is_alone {
            self.trailing.push(row);
        } else {
            std::mem::take(&mut self.trailing).into_iter().for_each(|row| self.accept(row));
            self.lines_with_callers += 1;
            self.junk_between_stacks += std::mem::take(&mut self.junk_since_stack) * u64::from(self.stack_lines > 0);
            self.accept(row);
        }
        Ok(())
    }

    fn accept(&mut self, row: StackLine) {
        self.stack_lines += 1;
        if self.single_column.is_none() && split_count(&row.leaf).is_some() {
            return self.pairs.push(row);
        }
        let plain = *self.single_column.get_or_insert_with(|| series_for(&Labels::new(), self.builder));
        for row in std::mem::take(&mut self.pairs).into_iter().chain([row]) {
            let series = if row.labels.is_empty() { plain } else { series_for(&row.labels, self.builder) };
            let stack = self.stack_of(row.callers, &row.leaf);
            self.builder.add(series, stack, None, [row.count]);
        }
    }

    fn frame_of(&mut self, text: &str) -> KnownFrame {
        *self.known_frames.entry(TextHash::of(text.as_bytes())).or_insert_with(|| {
            let spec = frame_text::parse(text);
            KnownFrame { has_place: !spec.file.is_empty() || !spec.path.is_empty(), frame: self.builder.frame(spec) }
        })
    }

    fn leaf_frame(&mut self, leaf: &str) -> Option<FrameId> {
        (!leaf.trim().is_empty()).then(|| self.frame_of(leaf).frame)
    }

    fn stack_of(&mut self, callers: StackId, leaf: &str) -> StackId {
        let leaf = self.leaf_frame(leaf);
        self.builder.tree.extend(callers, leaf)
    }

    fn finish(mut self) -> Result<(), ImportError> {
        self.add_batch();
        if !self.is_profile() {
            return Err(self.refusal());
        }
        self.add_lines_of_one_frame();
        if let Some(Quote { line, .. }) = self.first_junk {
            let junk = self.junk;
            self.builder.warn(format!("Skipped lines that are not a stack and a count: {junk}. Line {line} is one."));
        }
        self.add_pairs();
        Ok(())
    }

    /// Any text may have lines that end in a number, so a profile must have enough stacks for the junk around them.
    fn is_profile(&self) -> bool {
        if self.lines_with_callers == 0 {
            return self.junk == 0 && !self.leading.is_empty() && !self.leading.iter().any(looks_like_prose);
        }
        self.junk_between_stacks * 2 <= self.stack_lines
            && (self.junk <= self.stack_lines || self.lines_with_callers >= 3)
    }

    fn refusal(self) -> ImportError {
        let prose = self.leading.iter().find(|row| looks_like_prose(row));
        let prose = prose.map(|row| Quote { line: row.line, text: excerpt(&format!("{} {}", row.leaf, row.count)) });
        crate::import::refusals::unrecognised(&match self.first_junk.or(prose) {
            Some(Quote { line, text }) => format!("this is text, but no profile: line {line} reads {text}"),
            None => "the file holds only blank lines and comments".into(),
        })
    }

    /// Counts the lines in `leading` and `trailing`, with a warning for each that may be the program's output.
    fn add_lines_of_one_frame(&mut self) {
        if self.lines_with_callers == 0 && self.leading.len() > 1 {
            self.builder.warn("Each line is read as a stack of one frame and its count. No line has a semicolon, so this may be no profile.");
        }
        let mut doubtful_lines = 0;
        for row in std::mem::take(&mut self.leading).into_iter().chain(std::mem::take(&mut self.trailing)) {
            let known = self.builder.tree.len();
            let is_new = self.stack_of(StackId::ROOT, &row.leaf).index() >= known;
            let is_unlike_others = self.has_places && frame_text::parse(&row.leaf).kind == Kind::Other;
            if is_new && self.lines_with_callers > 0 && (looks_like_prose(&row) || is_unlike_others) {
                doubtful_lines += 1;
                self.builder.warn(if doubtful_lines <= MAX_LINES_WARNED_OF {
                    let (line, text) = (row.line, excerpt(&row.leaf));
                    format!("Line {line} is counted as a stack of one frame, {text}. If it is the program's output, remove it.")
                } else {
                    "More lines that may be the program's output are counted as stacks of one frame.".into()
                });
            }
            self.accept(row);
        }
    }

    fn add_pairs(&mut self) {
        if self.pairs.is_empty() {
            return;
        }
        self.builder.warn("Every line ends in two numbers, which are read as the metrics before and after.");
        let metrics = ["before", "after"].map(|name| self.builder.metric(name, Unit::Count));
        for row in std::mem::take(&mut self.pairs) {
            if let Some((leaf, before)) = split_count(&row.leaf) {
                let stack = self.stack_of(row.callers, leaf);
                let series = self.builder.series_for(&row.labels, &metrics, false);
                self.builder.add(series, stack, None, [before, row.count]);
            }
        }
    }
}
