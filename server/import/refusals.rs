//! What to tell someone whose file no importer reads.

use super::gpu;
use super::read::head::Head;
use super::read::lines;
use crate::profile::ImportError;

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

/// Refuses a file that is known to be of no use as it is.
pub fn check(bytes: &[u8]) -> Result<(), ImportError> {
    if bytes.is_empty() {
        return Err(ImportError::unreadable("the file is empty; check that the recorder ran to its end"));
    }
    let known = NEEDS_CONVERTING.iter().find(|(start, _)| bytes.starts_with(start));
    known.map_or(Ok(()), |(_, advice)| Err(ImportError::unreadable(advice)))
}

pub fn unknown(Head { bytes, json_keys, .. }: &Head) -> ImportError {
    unrecognised(&match &json_keys[..] {
        _ if bytes.starts_with(gpu::SQLITE) => "this is an SQLite database, but not one of `nsys export --type sqlite` or `rocprofv3 --output-format rocpd`".into(),
        [] => format!("this is binary data that starts with \"{}\"", bytes[..bytes.len().min(12)].escape_ascii()),
        keys => format!("this is JSON, but no profile: its keys are {}", lines::excerpt(&keys.join(", "))),
    })
}

pub fn unrecognised(found: &str) -> ImportError {
    ImportError::unreadable(format_args!(
        "{found}. Open a profile from pprof, `perf script`, folded stacks, PyTorch, Nsight, nvprof, rocprof, unitrace, JAX, \
         Chrome, V8, speedscope, Firefox, JFR, callgrind, pstats, DTrace, bpftrace or OpenTelemetry"
    ))
}
