//! The formats in which Pyroscope's clients send a profile.

use std::collections::HashMap;
use std::io::{BufRead, Cursor, Read};

use prost::Message;

use super::batch::clean;
use super::pushed::MAX_TAG_CHARACTERS;
use crate::import::formats::{folded, jfr, pprof, speedscope};
use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::{InputStream, Within};
use crate::import::read::lines::each_line;
use crate::limits::ImportLimits;
use crate::profile::{Builder, FrameId, ImportError, Labels, Unit};

/// What the content of a profile does not tell.
#[derive(Default)]
pub struct Hints {
    /// The text has a line for each sample, and no counts.
    pub is_lines: bool,
    pub contexts: jfr::Contexts,
}

/// The query's `format` is not always given, so the content decides. All profiles of a `request` share one limit.
pub fn read_profile(
    bytes: Vec<u8>,
    hints: &Hints,
    limits: ImportLimits,
    request: &Within,
) -> Result<Builder, ImportError> {
    let mut source = InputStream::open(Box::new(Cursor::new(bytes)), limits.max_unpacked, request.clone())?;
    let mut builder = Builder::new(limits);
    let start = source.fill_buf()?;
    match &Head::new(&start[..start.len().min(4096)]) {
        head if head.bytes.is_empty() => return Err(ImportError::unreadable("the profile is empty")),
        head if jfr::recognise(head) => jfr::read_pushed(&mut source, &hints.contexts, &mut builder)?,
        head if pprof::recognise(head) => pprof::read(&mut source, &mut builder)?,
        head if speedscope::recognise(head) => speedscope::read(&mut source, &mut builder)?,
        head if head.is_text() && hints.is_lines => read_lines(&mut source, &mut builder)?,
        head if head.is_text() => folded::read(&mut source, &mut builder)?,
        _ => return Err(ImportError::unreadable("the profile is not pprof, JFR, speedscope or folded stacks")),
    }
    if source.was_cut_short() {
        return Err(ImportError::unreadable("the compressed profile is cut short"));
    }
    Ok(builder)
}

fn read_lines(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let samples = builder.metric("samples", Unit::Count);
    each_line(source, builder.limits.max_line, |line, _| {
        let texts = line.split(';').map(str::trim).filter(|text| !text.is_empty());
        let frames: Vec<FrameId> = texts.map(|text| builder.frame(frame_text::parse(text))).collect();
        if !frames.is_empty() {
            let stack = builder.stack(frames);
            builder.sample(&Labels::new(), stack, None, &[(samples, 1.0)]);
        }
        Ok(())
    })
}

/// The `labels` part of a push from Java.
#[derive(Message)]
struct LabelsSnapshot {
    #[prost(map = "int64, message", tag = "1")]
    contexts: HashMap<i64, Context>,
    #[prost(map = "int64, string", tag = "2")]
    strings: HashMap<i64, String>,
}

#[derive(PartialEq, Message)]
struct Context {
    /// Keys and values are both numbers in `strings`.
    #[prost(map = "int64, int64", tag = "1")]
    labels: HashMap<i64, i64>,
}

pub fn read_jfr_labels(part: Vec<u8>, limits: ImportLimits) -> Result<jfr::Contexts, ImportError> {
    let (mut source, mut bytes) = (InputStream::of_bytes(part, limits.max_unpacked)?, Vec::new());
    source.read_to_end(&mut bytes)?;
    let snapshot = LabelsSnapshot::decode(&bytes[..]).ok().filter(|_| !source.was_cut_short());
    let LabelsSnapshot { contexts, strings } = snapshot
        .ok_or_else(|| ImportError::unreadable("the part `labels` is not a whole LabelsSnapshot in protobuf"))?;
    let text = |number: &i64| strings.get(number).map_or("", String::as_str).chars().take(MAX_TAG_CHARACTERS).collect();
    let labels_of =
        |context: &Context| clean(context.labels.iter().map(|(key, value)| (text(key), text(value))).collect());
    contexts.iter().map(|(&id, context)| Ok((id, labels_of(context)?))).collect()
}
