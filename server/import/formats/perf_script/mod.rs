//! The text that `perf script` and simpleperf's `report_sample.py` print.

pub mod events;
mod line;
pub mod switches;

use foldhash::HashMap;

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::pieces::{Piece, PieceReader, read_pieces};
use crate::import::read::split::Layout;
use crate::import::read::text_hash::TextHash;
use crate::profile::build::batch::StackBatch;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, LabelledSeries, Labels, TimeBase};
use events::Events;
use line::Header;
use switches::{Change, SCHED_SWITCH};

pub fn recognise(head: &Head) -> bool {
    let lines = || head.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty());
    let frame = |text| line::frame(text).map(|(spec, _)| spec);
    lines().zip(lines().skip(1).chain([""])).any(|(line, next)| match Header::parse(line) {
        Some(header) => {
            let has_frame = next.starts_with([' ', '\t']) && frame(next).is_some() || frame(header.rest).is_some();
            // Without `-g`, a tracepoint has its arguments and no frame.
            let is_tracepoint = header.time.is_some() && !header.tid.is_empty() && header.event.contains(':');
            is_tracepoint || has_frame && !(header.tid.is_empty() && header.event.is_empty() && !next.starts_with('\t'))
        }
        // Perf pads an address to 16 characters after a tab.
        None => {
            let address = line.strip_prefix('\t').and_then(|line| line.get(..17)?.strip_suffix(' '));
            address.is_some_and(|padded| u64::from_str_radix(padded.trim_start(), 16).is_ok())
        }
    })
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    builder.time_base = TimeBase::System(0);
    let limits = builder.limits;
    let batch = StackBatch::default();
    let mut reader = Reader { builder, current: None, frames: Vec::new(), batch, state: State::default() };
    read_pieces(source, limits, &mut reader)?;
    reader.finish();
    Ok(())
}

pub fn thread_labels(command: &str, pid: &str, tid: &str, builder: &mut Builder) -> Labels {
    builder.labels([("thread", format!("{command} {tid}").trim()), ("comm", command), ("process", pid)])
}

impl PieceReader for Reader<'_> {
    const LAYOUT: Layout = Layout::Perf;
    type Known = Line;
    type Parsed<'a> = Option<ParsedHeader<'a>>;

    fn parse(line: &str, _: bool) -> Option<ParsedHeader<'_>> {
        if line.is_empty() || line.starts_with(['\t', '#']) { None } else { Header::parse(line).map(ParsedHeader::new) }
    }

    fn add(&mut self, piece: Piece, header: Option<ParsedHeader>) -> Result<Option<Line>, ImportError> {
        let known = self.new_line(piece.text, header);
        self.add_known(known.as_slice());
        Ok(known)
    }

    fn add_known(&mut self, lines: &[Line]) {
        for &line in lines {
            match line {
                Line::Frame(frame) => self.frames.push(frame),
                Line::InputStream(position) => self.place_last_frame(position),
            }
        }
    }
}

struct ParsedHeader<'a> {
    header: Header<'a>,
    /// A hash of the header's fields that choose the sample's series.
    series_key: TextHash,
    /// The frame on the header's own line, and whether it is inlined.
    frame: Option<(FrameSpec<'a>, bool)>,
}

impl<'a> ParsedHeader<'a> {
    fn new(header: Header<'a>) -> Self {
        let Header { command, pid, tid, event, time, period, rest } = header;
        let fields = [if time.is_some() { "time" } else { "" }, if period.is_some() { "period" } else { "" }];
        let series_key = TextHash::of([command, pid, tid, event, fields[0], fields[1]].join("\n").as_bytes());
        let may_have_frame = rest.ends_with(')') || !rest.is_empty() && !events::without_modifiers(event).contains(':');
        Self { header, series_key, frame: if may_have_frame { line::frame_in_header(rest) } else { None } }
    }
}

#[derive(Clone, Copy)]
struct Call {
    frame: FrameId,
    is_inlined: bool,
}

#[derive(Clone, Copy)]
enum Line {
    Frame(Call),
    /// `-F +srcline` puts a line with `file:line` after each frame. This call's frame holds only that file and line.
    InputStream(Call),
}

struct Sample {
    series: LabelledSeries,
    time: Option<i64>,
    period: Option<f64>,
    /// The frame on the header's own line, which counts if no call chain follows.
    only_frame: Option<Call>,
}

#[derive(Default)]
struct State {
    events: Events,
    series: HashMap<TextHash, LabelledSeries>,
    /// A line that is a header only if frames follow, as `-F comm,tid,ip,sym` prints it.
    possible_header: Option<String>,
    with_binary: HashMap<(FrameId, FrameId), FrameId>,
    with_source: HashMap<(FrameId, FrameId), FrameId>,
    last_line_is_cut: bool,
    names_binaries: bool,
    indents_frames_by_tab: bool,
}

struct Reader<'a> {
    builder: &'a mut Builder,
    current: Option<Sample>,
    /// Leaf first.
    frames: Vec<Call>,
    batch: StackBatch<Sample>,
    state: State,
}

impl Reader<'_> {
    fn new_line(&mut self, line: &str, header: Option<ParsedHeader>) -> Option<Line> {
        self.state.last_line_is_cut = false;
        if header.is_none() && line.starts_with([' ', '\t']) && !line.trim().is_empty() {
            return self.indented_line(line);
        }
        self.end_sample();
        header.iter().for_each(|parsed| self.note_switch(&parsed.header));
        match (header, line.strip_prefix('#')) {
            (Some(ParsedHeader { header, .. }), _) if header.rest.starts_with("PERF_RECORD_") => {}
            (Some(header), _) => self.current = Some(self.sample(header)),
            (None, Some(comment)) => {
                if let Some((key, value)) = comment.split_once(':').filter(|(key, _)| !key.trim().starts_with("event"))
                {
                    self.builder.about.metadata.insert(key.trim().into(), value.trim().into());
                }
            }
            (None, None) => self.state.possible_header = (!line.trim().is_empty()).then(|| line.into()),
        }
        None
    }

    /// `perf script --show-switch-events` prints lines such as `PERF_RECORD_SWITCH OUT preempt`.
    fn note_switch(&mut self, &Header { command, pid, tid, time, event, rest, .. }: &Header) {
        let Some(time) = time else { return };
        if rest.starts_with("PERF_RECORD_SWITCH")
            && let Ok(id) = tid.parse()
        {
            let change = if rest.split_whitespace().nth(1) == Some("OUT") { Change::Out } else { Change::In };
            self.state.events.switches.add(time, id, thread_labels(command, pid, tid, self.builder), change);
        } else if event == SCHED_SWITCH
            && let Some(next) = line::next_thread(rest)
        {
            self.state.events.switches.add(time, next, Labels::new(), Change::In);
        }
    }

    fn indented_line(&mut self, line: &str) -> Option<Line> {
        let text = line.trim();
        let (place, is_inlined) = text.strip_suffix(" (inlined)").map_or((text, false), |place| (place, true));
        if line.starts_with("  ") && !place.contains([' ', '\t']) && place.contains([':', '['])
            || place.starts_with('/')
        {
            let (file, line) = frame_text::source_position(place).filter(|&(_, line)| line > 0).unwrap_or_default();
            let frame = self.builder.frame(FrameSpec { file, line, ..FrameSpec::default() });
            return Some(Line::InputStream(Call { frame, is_inlined }));
        }
        self.state.indents_frames_by_tab |= line.starts_with('\t');
        if self.state.indents_frames_by_tab && line.starts_with(' ') && !text.ends_with(')') && self.current.is_some() {
            // Fields such as registers and `phys_addr` have a line of their own after the call chain.
            return None;
        }
        let Some((spec, is_inlined)) = line::frame(text) else {
            self.builder.skip("lines that are neither a sample nor a frame", 1);
            return None;
        };
        self.state.last_line_is_cut = self.state.names_binaries && !text.ends_with(')');
        self.state.names_binaries = text.ends_with(')');
        Some(Line::Frame(Call { frame: self.builder.frame(spec), is_inlined }))
    }

    fn place_last_frame(&mut self, position: Call) {
        let only_frame = self.current.as_mut().and_then(|sample| sample.only_frame.as_mut());
        let Some(last) = self.frames.last_mut().or(only_frame) else { return };
        last.is_inlined |= position.is_inlined;
        last.frame = *self.state.with_source.entry((last.frame, position.frame)).or_insert_with(|| {
            self.builder.combine(last.frame, position.frame, |frame, position| FrameSpec {
                file: position.file,
                line: position.line,
                ..frame
            })
        });
    }

    fn sample(&mut self, ParsedHeader { header, series_key, frame }: ParsedHeader) -> Sample {
        let Header { command, pid, tid, event, time, period, .. } = header;
        let series = *self.state.series.entry(series_key).or_insert_with(|| {
            let metrics = self.state.events.metrics(event, period.is_some(), self.builder);
            let labels = thread_labels(command, pid, tid, self.builder);
            self.builder.series_for(&labels, &metrics, time.is_some())
        });
        let only_frame = frame.map(|(spec, is_inlined)| Call { frame: self.builder.frame(spec), is_inlined });
        Sample { series, time, period, only_frame }
    }

    fn end_sample(&mut self) {
        let possible_header = self.state.possible_header.take();
        if possible_header.is_some() && self.frames.is_empty() {
            self.builder.skip("lines that are neither a sample nor a frame", 1);
        }
        if self.current.is_none() && possible_header.is_none() && self.state.events.any_is_named() {
            let count = self.frames.drain(..).len();
            self.builder.skip("frames that a blank line parts from their sample", count as u64);
        }
        if self.current.is_none() && !self.frames.is_empty() {
            let header = Header::thread(possible_header.as_deref().unwrap_or(""));
            self.current = Some(self.sample(ParsedHeader::new(header)));
        }
        let Some(sample) = self.current.take() else { return };
        if self.frames.is_empty() {
            self.frames.extend(sample.only_frame);
        }
        self.give_inlined_frames_their_binary();
        self.batch.push(sample, self.frames.drain(..).rev().map(|call| call.frame));
        if self.batch.is_full() {
            self.add_batch();
        }
    }

    fn add_batch(&mut self) {
        for (sample, stack) in self.batch.insert_into(&mut self.builder.tree) {
            self.builder.add(sample.series, stack, sample.time, [1.0].into_iter().chain(sample.period));
        }
    }

    /// perf prints `(inlined)` in place of an inlined function's binary. That binary is the one of the next frame, which
    /// has the same address.
    fn give_inlined_frames_their_binary(&mut self) {
        for index in (1..self.frames.len()).rev() {
            if let [inner, outer] = &mut self.frames[index - 1..=index]
                && inner.is_inlined
            {
                inner.frame = *self.state.with_binary.entry((inner.frame, outer.frame)).or_insert_with(|| {
                    self.builder.combine(inner.frame, outer.frame, |inner, outer| {
                        match inner.address == outer.address {
                            true => FrameSpec { path: outer.path, kind: outer.kind, ..inner },
                            false => inner,
                        }
                    })
                });
            }
        }
    }

    fn finish(mut self) {
        if self.state.last_line_is_cut {
            self.builder
                .warn("The file ends in the middle of a frame, so it is cut short and later samples are missing.");
        }
        self.end_sample();
        self.add_batch();
        self.state.events.finish(self.builder);
    }
}
