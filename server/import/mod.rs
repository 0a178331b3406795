//! Recognises a file's format by its content, and reads it into a profile.

mod archive;
pub mod formats;
mod gpu;
mod read;
mod refusals;

#[cfg(test)]
mod tests;

use std::io::BufRead;

use crate::limits::ImportLimits;
use crate::profile::{Builder, ImportError, Profile, advice};
use formats::{callgrind, dtrace, firefox, folded, jfr, otlp, perf_script, pprof, pstats, speedscope, trace, v8};
use read::head::Head;
use read::source::{Raw, Source, Within};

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

const ARCHIVE: Format = Format {
    name: "merge",
    recognise: archive::recognise,
    read: |source, builder| archive::read(source, builder, import_within),
};

/// Tried after [`ARCHIVE`] and in this order, from the surest signs to none at all. A reader may give a more exact name.
const FORMATS: &[Format] = formats! {
    "jfr" => jfr,
    "nsys" => gpu::nsys,
    "rocprof" => gpu::amd::rpd,
    "rocprof" => gpu::amd::rocpd,
    "pstats" => pstats,
    "jax" => gpu::xla::xspace,
    "otlp" => otlp,
    "pprof" => pprof,
    "rocprof" => gpu::amd::rocprof_json,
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
    let head = Head::new(bytes);
    std::iter::once(&ARCHIVE)
        .chain(FORMATS)
        .find(|format| (format.recognise)(&head))
        .ok_or_else(|| refusals::unknown(&head))
}
