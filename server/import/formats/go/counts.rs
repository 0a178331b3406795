//! Go's profiles with `?debug=1`. A record is a line of figures and addresses, and then a comment for each frame.
//!
//! ```text
//! 2: 2048 [3: 3072] @ 0x401001 0x401101
//! #    0x401000    main.pack+0x2c    /src/app/code.go:46
//! ```

use std::collections::BTreeMap;

use super::plain;
use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::each_line;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Labels, MetricId, StackId, Unit};

/// What a profile measures, with what is needed to scale its samples up as `go tool pprof` does.
#[derive(Clone, Copy)]
enum ProfileKind {
    /// A count of goroutines, of threads, or of whatever a program's custom profile tracks.
    Count {
        stated_total: f64,
    },
    /// One allocation is recorded for about every `bytes_per_sample`.
    Heap {
        bytes_per_sample: f64,
    },
    Contention {
        cycles_per_second: f64,
        period: f64,
    },
}

/// The kind and the name of the profile that the line starts, as `goroutine profile: total 12` does.
fn parse_heading(line: &str) -> Option<(ProfileKind, &str)> {
    if let Some(figures) = line.strip_prefix("heap profile: ") {
        let (_, sampling) = figures.rsplit_once("@ ")?;
        let bytes_per_sample = match sampling.split_once('/') {
            // Go states twice its rate.
            Some(("heap", rate)) => (rate.parse::<u64>().ok()? / 2) as f64,
            Some((_, rate)) => rate.parse::<u64>().ok()? as f64,
            None => 1.0,
        };
        Some((ProfileKind::Heap { bytes_per_sample }, "heap"))
    } else if matches!(line, "--- contention:" | "--- mutex:") {
        Some((ProfileKind::Contention { cycles_per_second: 1e9, period: 1.0 }, "contention"))
    } else {
        let (name, total) = line.split_once(" profile: total ")?;
        Some((ProfileKind::Count { stated_total: total.parse::<u64>().ok()? as f64 }, name))
    }
}

pub fn recognise(head: &Head) -> bool {
    head.is_text() && head.lines().take(100).any(|line| parse_heading(plain(line).trim()).is_some())
}

struct Record {
    values: Vec<f64>,
    labels: Labels,
    /// The addresses and the frames are both leaf first. The addresses make the stack if no comment gives a frame.
    addresses: Vec<u64>,
    frames: Vec<FrameId>,
}

#[derive(Default)]
struct Reader {
    kind: Option<ProfileKind>,
    metrics: Vec<MetricId>,
    record: Option<Record>,
    /// The totals that the headings state, less the counts of the records so far.
    missing_count: f64,
    is_in_memory_map: bool,
    /// The stacks, counts and cycles of a contention profile. They are added at its end, when it is known whether they are scaled.
    contentions: Vec<(StackId, [f64; 2])>,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let mut reader = Reader::default();
    each_line(source, builder.limits.max_line, |line, _| {
        reader.read_line(plain(line).trim(), builder);
        if builder.metrics.len() > MAX_METRICS {
            return Err(ImportError::TooLarge(format!(
                "the file has more than the limit of {MAX_METRICS} kinds of profile"
            )));
        }
        Ok(())
    })?;
    reader.end_profile(builder);
    if reader.missing_count > 0.0 {
        builder.warn(format!(
            "The file states {} more than its records add up to, so it is cut short.",
            reader.missing_count
        ));
    }
    Ok(())
}

impl Reader {
    fn read_line(&mut self, line: &str, builder: &mut Builder) {
        if let Some(comment) = line.strip_prefix('#') {
            self.read_comment(comment.trim(), builder);
        } else if let Some((kind, name)) = parse_heading(line) {
            self.end_profile(builder);
            self.start_profile(kind, name, builder);
        } else if let Some(record) = self.parse_record(line) {
            self.end_record(builder);
            self.record = Some(record);
        } else if let (Some(ProfileKind::Contention { cycles_per_second, period }), Some((key, number))) =
            (&mut self.kind, line.split_once('='))
            && let Ok(number @ 1..) = number.trim().parse::<u64>()
        {
            match key.trim() {
                "cycles/second" => *cycles_per_second = number as f64,
                "sampling period" => *period = number as f64,
                _ => {}
            }
        } else {
            // gperftools ends its heap profiles with the process's mappings.
            self.is_in_memory_map |= line == "MAPPED_LIBRARIES:";
            builder.skip("lines that are no part of the profile", (!line.is_empty() && !self.is_in_memory_map).into());
        }
    }

    fn start_profile(&mut self, kind: ProfileKind, name: &str, builder: &mut Builder) {
        if self.kind.replace(kind).is_some() {
            builder.warn("The file holds several profiles. Those of one kind are added up.");
        }
        let metrics: &[(&str, Unit)] = match kind {
            ProfileKind::Count { stated_total } => {
                self.missing_count += stated_total;
                &[(name, Unit::Count)]
            }
            ProfileKind::Heap { .. } => &HEAP_METRICS,
            ProfileKind::Contention { .. } => &[("contentions", Unit::Count), ("delay", Unit::Nanoseconds)],
        };
        self.metrics = metrics.iter().map(|&(name, unit)| builder.metric(name, unit)).collect();
        // As in pprof, the profile opens on its last metric.
        builder.default_metric = self.metrics.last().copied();
    }

    fn parse_record(&mut self, line: &str) -> Option<Record> {
        let (figures, addresses) = line.split_once('@')?;
        let figures = figures.split([' ', ':', '[', ']']).filter(|word| !word.is_empty());
        let figures: Vec<f64> = figures.map(|word| Some(word.parse::<i64>().ok()? as f64)).collect::<Option<_>>()?;
        let addresses = addresses.split_whitespace().map(frame_text::hexadecimal).collect::<Option<_>>()?;
        let values = match (self.kind?, &figures[..]) {
            (ProfileKind::Count { .. }, &[count]) => {
                self.missing_count -= count;
                vec![count]
            }
            (ProfileKind::Heap { bytes_per_sample }, &[live_objects, live_bytes, objects, bytes]) => {
                [scale_up(objects, bytes, bytes_per_sample), scale_up(live_objects, live_bytes, bytes_per_sample)]
                    .concat()
            }
            (ProfileKind::Contention { .. }, &[cycles, count]) => vec![count, cycles],
            _ => return None,
        };
        Some(Record { values, labels: Labels::new(), addresses, frames: Vec::new() })
    }

    /// Comments that are neither a frame nor labels hold the runtime's statistics.
    fn read_comment(&mut self, comment: &str, builder: &mut Builder) {
        let Some(record) = &mut self.record else { return };
        if let Some(labels) = comment.strip_prefix("labels: ") {
            match serde_json::from_str::<BTreeMap<String, String>>(labels) {
                Ok(labels) => record.labels = builder.labels(labels),
                Err(_) => builder.skip("labels that cannot be read", 1),
            }
        } else {
            let (first_word, rest) = comment.split_once(char::is_whitespace).unwrap_or((comment, ""));
            if let Some(address) = frame_text::hexadecimal(first_word) {
                record.frames.push(add_frame(address, rest.trim(), builder));
            }
        }
    }

    fn end_record(&mut self, builder: &mut Builder) {
        let Some(Record { values, labels, addresses, mut frames }) = self.record.take() else { return };
        if frames.is_empty() {
            let unnamed = |address| builder.frame(frame_text::classify(FrameSpec { address, ..FrameSpec::default() }));
            frames = addresses.into_iter().map(unnamed).collect();
        }
        let stack = builder.stack(frames.into_iter().rev());
        if let (Some(ProfileKind::Contention { .. }), &[count, cycles]) = (self.kind, &values[..]) {
            return self.contentions.push((stack, [count, cycles]));
        }
        let series = builder.series_for(&labels, &self.metrics, false);
        builder.add(series, stack, None, values);
    }

    /// From Go 1.20 on, the runtime multiplies each sampled contention by the period. Earlier versions leave that to the reader.
    /// The text has no version, but only a runtime that scales makes both figures of a record multiples of the period.
    fn end_profile(&mut self, builder: &mut Builder) {
        self.end_record(builder);
        let Some(ProfileKind::Contention { cycles_per_second, period }) = self.kind else { return };
        let multiples =
            self.contentions.iter().filter(|(_, figures)| figures.iter().all(|figure| figure % period == 0.0));
        let factor = if 2 * multiples.count() > self.contentions.len() { 1.0 } else { period };
        for (stack, [count, cycles]) in self.contentions.drain(..) {
            let series = builder.series_for(&Labels::new(), &self.metrics, false);
            builder.add(series, stack, None, [count * factor, (cycles * factor / (cycles_per_second / 1e9)).trunc()]);
        }
    }
}

/// `text` reads like `main.pack+0x2c    /src/app/code.go:46`. It is empty if Go has no name for the address.
fn add_frame(address: u64, text: &str, builder: &mut Builder) -> FrameId {
    let (symbol, rest) = text.rsplit_once("+0x").unwrap_or((text, ""));
    let place = rest.split_once(char::is_whitespace).map_or("", |(_offset, place)| place.trim());
    let position = frame_text::source_position(place);
    if !symbol.is_empty() && position.is_none() {
        builder.warn("A frame has no file and line, so the file may be cut short.");
    }
    let (file, line) = position.unwrap_or_default();
    builder.frame(frame_text::classify(FrameSpec { symbol, file, line, address, ..FrameSpec::default() }))
}

const MAX_METRICS: usize = 256;

const HEAP_METRICS: [(&str, Unit); 4] = [
    ("alloc_objects", Unit::Count),
    ("alloc_space", Unit::Bytes),
    ("inuse_objects", Unit::Count),
    ("inuse_space", Unit::Bytes),
];

/// Estimates all objects and their bytes from the recorded ones. A small object is less likely to be recorded.
pub fn scale_up(objects: f64, bytes: f64, bytes_per_sample: f64) -> [f64; 2] {
    if objects == 0.0 || bytes == 0.0 {
        return [0.0, 0.0];
    }
    let chance = if bytes_per_sample <= 1.0 { 1.0 } else { 1.0 - (-(bytes / objects) / bytes_per_sample).exp() };
    [objects, bytes].map(|recorded| (recorded * (1.0 / chance)).trunc())
}
