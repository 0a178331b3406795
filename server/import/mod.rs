//! Recognises a file's format by its content, and reads it into a profile.

mod archive;
mod call_graph;
mod callgrind;
mod decimal;
mod dtrace;
mod firefox;
mod folded;
mod frame_text;
mod gpu;
mod jfr;
mod jfr_chunk;
mod json;
mod lines;
mod marshal;
mod otlp;
mod otlp_messages;
mod perf_line;
mod perf_script;
mod pprof;
pub mod pprof_messages;
mod protobuf;
mod pstats;
mod refusals;
mod source;
mod speedscope;
mod trace;
mod v8;

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::io::BufRead;

use source::{Raw, Source, Within};

use crate::limits::ImportLimits;
use crate::profile::{Builder, ImportError, Profile, advice};

struct Format {
    name: &'static str,
    recognise: fn(&Head) -> bool,
    read: fn(&mut Source, &mut Builder) -> Result<(), ImportError>,
}

macro_rules! formats {
    ($($name:literal => $($module:ident)::+,)*) => {
        &[$(Format { name: $name, recognise: $($module)::+::recognise, read: $($module)::+::read }),*]
    };
}

/// Tried in this order, from the surest signs to none at all. A reader may give a more exact name.
const FORMATS: &[Format] = formats! {
    "merge" => archive,
    "jfr" => jfr,
    "nsys" => gpu::nsys,
    "rocprof" => gpu::rpd,
    "rocprof" => gpu::rocpd,
    "pstats" => pstats,
    "jax" => gpu::xspace,
    "otlp" => otlp,
    "pprof" => pprof,
    "rocprof" => gpu::rocprof_json,
    "trace-event" => trace,
    "firefox" => firefox,
    "speedscope" => speedscope,
    "v8" => v8,
    "unitrace" => gpu::unitrace,
    "csv" => gpu::csv,
    "callgrind" => callgrind,
    "dtrace" => dtrace,
    "perf-script" => perf_script,
    "folded" => folded,
};

/// The start of a file, once unpacked.
pub struct Head<'a> {
    pub bytes: &'a [u8],
    pub text: Cow<'a, str>,
    /// The outermost keys, if it is a JSON object, or those of its first item if it is an array.
    json_keys: Vec<String>,
}

impl Head<'_> {
    /// A few control characters do not make a file binary: a program's output has colours and bells.
    fn is_text(&self) -> bool {
        let start = &self.bytes[..self.bytes.len().min(4096)];
        start.iter().filter(|&&byte| byte < 7 || (0x0e..0x1b).contains(&byte)).count() * 25 <= start.len()
            && !start.contains(&0)
    }

    fn has_key(&self, keys: &[&str]) -> bool {
        self.json_keys.iter().any(|key| keys.contains(&key.as_str()))
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.split(['\n', '\r']).filter(|line| !line.is_empty()).take(5000)
    }
}

pub fn import(raw: Raw, limits: ImportLimits) -> Result<Profile, ImportError> {
    import_within(raw, limits, Within::default())
}

fn import_within(raw: Raw, limits: ImportLimits, within: Within) -> Result<Profile, ImportError> {
    let mut builder = Builder::new(limits);
    let mut source = Source::open(raw, limits.max_unpacked, within)?;
    let outcome = recognise(source.fill_buf()?).and_then(|format| {
        builder.about.format = format.name.into();
        (format.read)(&mut source, &mut builder)
    });
    if source.was_cut_short() {
        builder.warn("The compressed file is cut short, so the samples after the cut are missing.");
    }
    let mut profile = outcome.and_then(|()| builder.finish()).map_err(|error| match source.was_cut_short() {
        true => error.within("the compressed file is cut short; copy it again. Of what is there"),
        false => error,
    })?;
    if profile.about.format != "merge" {
        profile.about.warnings.extend(advice::advise(&profile));
    }
    Ok(profile)
}

fn recognise(bytes: &[u8]) -> Result<&'static Format, ImportError> {
    refusals::check(bytes)?;
    let head = Head { bytes, text: String::from_utf8_lossy(bytes), json_keys: json::outermost_keys(bytes) };
    FORMATS.iter().find(|format| (format.recognise)(&head)).ok_or_else(|| refusals::unknown(&head))
}
