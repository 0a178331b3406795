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
mod otlp;
mod otlp_messages;
mod perf_line;
mod perf_script;
mod pprof;
pub mod pprof_messages;
mod protobuf;
mod pstats;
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

/// Files that people bring and that need a step first: how each starts, and what to do.
const NEEDS_CONVERTING: &[(&[u8], &str)] = &[
    (
        b"PERFILE2",
        "this is perf.data, which has addresses but no names; run `perf script -i perf.data > perf.txt` on the machine that recorded it, and open that",
    ),
    (
        b"NVIDIA Tegra Profiler Report",
        "this is an Nsight Systems report; run `nsys export --type sqlite report.nsys-rep` and open the .sqlite file",
    ),
    (
        b"NVR\0",
        "this is an Nsight Compute report; run `ncu --import report.ncu-rep --csv --page raw > report.csv` and open that",
    ),
    (
        b"HCAT\x01",
        "this is a recording of Python's sampling profiler; run `python -m profiling.sampling replay --gecko -o app.json FILE` and open that",
    ),
    (b"Nettrace", "this is a .NET trace; run `dotnet-trace convert --format Speedscope FILE` and open that"),
    (b"SIMPLEPERF", "this is a simpleperf report; run `report_sample.py -i perf.data > perf.txt` and open that"),
    (b"v8-version,", "this is the log of `node --prof`; record with `node --cpu-prof` instead"),
    (
        b"{\"snapshot\":",
        "this is a heap snapshot, which has objects but no stacks; record with `node --heap-prof`, or the Memory panel's allocation sampling",
    ),
    (
        b"\xdc\xdfJSLB",
        "this is the Firefox Profiler's binary format; open it at profiler.firefox.com, download it from there, and open that",
    ),
    (b"BZh", "this is compressed with bzip2; unpack it with `bunzip2`, or use gzip or zstd"),
    (b"\xfd7zXZ", "this is compressed with xz; unpack it with `unxz`, or use gzip or zstd"),
    (
        b"\x7fELF",
        "this is a program, not a profile of one; record it with `perf record -g`, and open the output of `perf script`",
    ),
    (
        b"<?xml",
        "this is XML, perhaps a drawn flame graph; open the profile or the folded stacks that it was drawn from",
    ),
    (
        b"go 1.",
        "this is a Go execution trace; run `go tool trace -pprof=sched trace.out > sched.pprof`, or record a CPU profile",
    ),
];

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
    if bytes.is_empty() {
        return Err(ImportError::unreadable("the file is empty; check that the recorder ran to its end"));
    }
    if let Some((_, advice)) = NEEDS_CONVERTING.iter().find(|(start, _)| bytes.starts_with(start)) {
        return Err(ImportError::unreadable(advice));
    }
    let head = Head { bytes, text: String::from_utf8_lossy(bytes), json_keys: json::outermost_keys(bytes) };
    FORMATS.iter().find(|format| (format.recognise)(&head)).ok_or_else(|| {
        unrecognised(&match &head.json_keys[..] {
            _ if bytes.starts_with(gpu::SQLITE) => "this is an SQLite database, but not one of `nsys export --type sqlite` or `rocprofv3 --output-format rocpd`".into(),
            [] => format!("this is binary data that starts with \"{}\"", bytes[..bytes.len().min(12)].escape_ascii()),
            keys => format!("this is JSON, but no profile: its keys are {}", lines::excerpt(&keys.join(", "))),
        })
    })
}

fn unrecognised(found: &str) -> ImportError {
    ImportError::unreadable(format_args!(
        "{found}. Open a profile from pprof, `perf script`, folded stacks, PyTorch, Nsight, nvprof, rocprof, unitrace, JAX, \
         Chrome, V8, speedscope, Firefox, JFR, callgrind, pstats, DTrace, bpftrace or OpenTelemetry"
    ))
}
