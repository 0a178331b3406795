//! Recognises a file's format by its content, and reads it into a profile.

mod folded;
mod frame_text;
mod lines;
mod perf_line;
mod perf_script;
mod pprof;
pub mod pprof_messages;
mod protobuf;
mod source;

use std::borrow::Cow;
use std::io::BufRead;

use source::{Raw, Source};

use crate::limits::ImportLimits;
use crate::profile::{Builder, ImportError, Profile};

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

/// Tried in this order, from the surest signs to none at all.
const FORMATS: &[Format] = formats! {
    "pprof" => pprof,
    "perf-script" => perf_script,
    "folded" => folded,
};

/// Files that people bring and that need a step first: how each starts, and what to do.
const NEEDS_CONVERTING: &[(&[u8], &str)] = &[
    (b"PERFILE2", "this is perf.data, which has addresses but no names; run `perf script -i perf.data > perf.txt` on the machine that recorded it, and open that"),
    (b"NVIDIA Tegra Profiler Report", "this is an Nsight Systems report; run `nsys export --type sqlite report.nsys-rep` and open the .sqlite file"),
    (b"NVR\0", "this is an Nsight Compute report; run `ncu --import report.ncu-rep --csv --page raw > report.csv` and open that"),
    (b"BZh", "this is compressed with bzip2; unpack it with `bunzip2`, or use gzip or zstd"),
    (b"\xfd7zXZ", "this is compressed with xz; unpack it with `unxz`, or use gzip or zstd"),
    (b"\x7fELF", "this is a program, not a profile of one; record it with `perf record -g`, and open the output of `perf script`"),
    (b"<?xml", "this is XML, perhaps a drawn flame graph; open the profile or the folded stacks that it was drawn from"),
    (b"go 1.", "this is a Go execution trace; run `go tool trace -pprof=sched trace.out > sched.pprof`, or record a CPU profile"),
];

/// The start of a file, once unpacked.
pub struct Head<'a> {
    pub bytes: &'a [u8],
    pub text: Cow<'a, str>,
}

impl Head<'_> {
    /// A few control characters do not make a file binary: a program's output has colours and bells.
    fn is_text(&self) -> bool {
        let start = &self.bytes[..self.bytes.len().min(4096)];
        start.iter().filter(|&&byte| byte < 7 || (0x0e..0x1b).contains(&byte)).count() * 25 <= start.len()
            && !start.contains(&0)
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.split(['\n', '\r']).filter(|line| !line.is_empty()).take(5000)
    }
}

pub fn import(raw: Raw, limits: ImportLimits) -> Result<Profile, ImportError> {
    let mut builder = Builder::new(limits);
    let mut source = Source::open(raw, limits.max_unpacked)?;
    let outcome = recognise(source.fill_buf()?).and_then(|format| {
        builder.about.format = format.name.into();
        (format.read)(&mut source, &mut builder)
    });
    if source.was_cut_short() {
        builder.warn("The compressed file is cut short, so the samples after the cut are missing.");
    }
    outcome.and_then(|()| builder.finish()).map_err(|error| match source.was_cut_short() {
        true => error.within("the compressed file is cut short; copy it again. Of what is there"),
        false => error,
    })
}

fn recognise(bytes: &[u8]) -> Result<&'static Format, ImportError> {
    if bytes.is_empty() {
        return Err(ImportError::unreadable("the file is empty; check that the recorder ran to its end"));
    }
    if let Some((_, advice)) = NEEDS_CONVERTING.iter().find(|(start, _)| bytes.starts_with(start)) {
        return Err(ImportError::unreadable(advice));
    }
    let head = Head { bytes, text: String::from_utf8_lossy(bytes) };
    FORMATS.iter().find(|format| (format.recognise)(&head)).ok_or_else(|| {
        unrecognised(&format!("this is binary data that starts with \"{}\"", bytes[..bytes.len().min(12)].escape_ascii()))
    })
}

fn unrecognised(found: &str) -> ImportError {
    let mut names: Vec<&str> = FORMATS.iter().map(|format| format.name).collect();
    names.sort_unstable();
    names.dedup();
    ImportError::unreadable(format_args!("{found}. Open a profile in one of these formats: {}", names.join(", ")))
}
