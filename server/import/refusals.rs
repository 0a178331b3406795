//! What to tell someone whose file no importer reads.

use super::gpu;
use super::read::head::Head;
use super::read::lines;
use crate::profile::ImportError;

/// Files that people bring and that need a step first: how each starts, and what to do.
const NEEDS_CONVERTING: &[(&[u8], &str)] = &[
    (b"2ELIFREP", "this is the perf.data of a big-endian machine; run `perf script > perf.txt` there, and open that"),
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
        "this is a program, not a profile of one; record it with `perf record --call-graph dwarf`, or add its symbols with `emberview symbols upload`",
    ),
    (b"7z\xbc\xaf\x27\x1c", "this is a 7-Zip archive; unpack it with `7z x`, or use tar or zip"),
    (b"Rar!\x1a\x07", "this is a RAR archive; unpack it with `unrar x`, or use tar or zip"),
    (LZ4, "this is compressed with LZ4; unpack it with `unlz4`, or use gzip or zstd"),
    (b"\x04\x08{", "this is a Ruby dump, as stackprof writes it; run `stackprof --json FILE > app.json` and open that"),
    (
        b"bplist00",
        "this is a property list, perhaps from inside an Instruments trace; run `xctrace export --input app.trace --xpath '/trace-toc/*/data/table[@schema=\"time-profile\"]' > app.xml` and open that",
    ),
    (
        b"JAVA PROFILE 1.0",
        "this is a Java heap dump, which has objects but no samples; record with `java -XX:StartFlightRecording=filename=app.jfr,settings=profile`",
    ),
    (
        b"gmon",
        "this is gprof's data, which has addresses but no names; record with `perf record --call-graph dwarf`, and open perf.data",
    ),
    (b"memray\0", MEMRAY),
    (b"tlZ\x04", TRACY),
    (b"tZst", TRACY),
    (b"tr\xfdP", TRACY),
    (b"*version\n", ANDROID_METHODS),
    (b"SLOW\xf3\0", ANDROID_METHODS),
    (b"SLOW\xf2\0", ANDROID_METHODS),
    (
        b"TRACE:\n",
        "this is the text of Android's atrace, which has no stacks; record with simpleperf, run `report_sample.py > perf.txt`, and open that",
    ),
    (b"\x17\x08\x44tracing", "this is trace-cmd's data; record with `perf record -g -e EVENT`, and open perf.data"),
    (b"\x89PNG", "this is a picture; open the profile that it was drawn from"),
    (
        b"go 1.",
        "this is a Go execution trace; run `go tool trace -pprof=sync trace.out > sync.pprof` for the waits on locks and channels, \
         or use `-pprof=net`, `-pprof=syscall` or `-pprof=sched` for the network, system calls or the scheduler, and open that",
    ),
];

const MEMRAY: &str = "this is a capture of memray, whose format changes with its version; run `memray transform speedscope FILE`, \
    with `--leaks` for what was never freed, and open the JSON that it writes";
const TRACY: &str = "this is a capture of Tracy, which only Tracy reads; record with `perf record --call-graph dwarf`, and open perf.data";
const ANDROID_METHODS: &str =
    "this is an Android method trace; record with simpleperf, run `report_sample.py > perf.txt`, and open that";
const LZ4: &[u8] = b"\x04\x22\x4d\x18";

/// Refuses a file that is known to be of no use as it is.
pub fn check(&Head { bytes, .. }: &Head) -> Result<(), ImportError> {
    if bytes.is_empty() {
        return Err(ImportError::unreadable("the file is empty; check that the recorder ran to its end"));
    }
    // LZ4 leaves a file's first bytes as they are.
    if bytes.starts_with(LZ4) && memchr::memmem::find(&bytes[..bytes.len().min(400)], b"memray").is_some() {
        return Err(ImportError::unreadable(MEMRAY));
    }
    let known = NEEDS_CONVERTING.iter().find(|(start, _)| bytes.starts_with(start));
    known.map_or(Ok(()), |(_, advice)| Err(ImportError::unreadable(advice)))
}

/// Files that have no fixed start, and that no reader has recognised: texts that each holds, and what to do.
const KNOWN_BY_CONTENT: &[(&[&str], &str)] = &[
    (
        &["# Samples: ", "# Event count"],
        "this is the output of `perf report`, which has percentages and no whole stacks; open perf.data itself",
    ),
    (
        &["Performance counter stats for"],
        "this is the output of `perf stat`, which has no stacks; record with `perf record --call-graph dwarf`, and open perf.data",
    ),
    (&["\"elapsed_time_sec\"", "\"files\""], SCALENE),
    (&["<html", "Scalene"], SCALENE),
    (&["\"version\"", "\"sources\""], "this is a source map; drop it on the page of a profile of its bundle"),
    (
        &["<html", "memray"],
        "this is a report of memray; run `memray transform speedscope FILE` on the capture, and open the JSON that it writes",
    ),
    (
        &["<html", "async-profiler"],
        "this is async-profiler's HTML; record with `asprof -o collapsed -f app.folded PID` or `asprof -o jfr -f app.jfr PID`, and open that",
    ),
    (
        &["--- Execution profile ---"],
        "this is async-profiler's text; record with `asprof -o collapsed -f app.folded PID` and open that",
    ),
    (
        &["<html", "pyinstrument"],
        "this is pyinstrument's HTML; record with `pyinstrument -r speedscope -o app.json` and open that",
    ),
    (
        &["<svg"],
        "this is a drawn picture, perhaps a flame graph; open the profile or the folded stacks that it was drawn from",
    ),
    (
        &["<html"],
        "this is a web page; open the profile itself. If you downloaded it, check that the address gives the raw file",
    ),
    (&["<?xml"], "this is XML, but not from `xctrace export`; open the profile that it was made from"),
    (&["SQLite format 3", "CREATE TABLE", "\"KernelName\""], ROCPROF_DATABASE),
    (&["SQLite format 3", "CREATE TABLE", "\"BeginNs\""], ROCPROF_DATABASE),
    (
        &["SQLite format 3", "CUPTI_ACTIVITY_KIND_", "StringTable"],
        "this is nvprof's database; run `nvprof -i FILE --print-gpu-trace --log-file trace.txt` and open that",
    ),
    (
        &[" function calls ", "ncalls  tottime"],
        "this is the text of cProfile, which has no callers; record with `python -m cProfile -o app.pstats app.py` and open that",
    ),
    (
        &["Self CPU %", "# of Calls"],
        "this is the table that PyTorch's profiler prints; call `export_chrome_trace(\"trace.json.gz\")` and open that",
    ),
    (
        &["flat  flat%   sum%"],
        "this is the text of `pprof -top`; open the profile itself, or run `go tool pprof -proto`",
    ),
    (
        &["Flat profile:", "Each sample counts as"],
        "this is gprof's report; record with `perf record --call-graph dwarf`, and open perf.data",
    ),
    (&["# tracer: "], "this is ftrace's text; record with `perf record -g -e EVENT`, and open perf.data"),
    (
        &["Full thread dump"],
        "this is a Java thread dump; record with `java -XX:StartFlightRecording=filename=app.jfr,settings=profile` and open that",
    ),
    (
        &["version https://git-lfs.github.com/spec/"],
        "this is a Git LFS pointer, and not the file itself; run `git lfs pull`",
    ),
];

const SCALENE: &str = "this is a report of scalene, which has figures for lines; for stacks, record time with \
    `py-spy record --native -f raw -o app.folded -- python app.py`, or memory with `memray run app.py`";

const ROCPROF_DATABASE: &str = "this is the database of rocprof v1; open the results.json or results.csv beside it, \
                                which `rocprof --hip-trace` and `rocprof --stats` write";

pub fn by_content(head: &Head) -> Option<ImportError> {
    // Folded stacks may have any of these texts in a name, but most of their lines end in a count.
    let ends_in_count = |line: &&str| line.contains(';') && line.trim_end().ends_with(|c: char| c.is_ascii_digit());
    if head.is_text() && head.lines().filter(ends_in_count).count() * 2 >= head.lines().count() {
        return None;
    }
    let known = KNOWN_BY_CONTENT.iter().find(|(texts, _)| texts.iter().all(|text| head.text.contains(text)));
    known.map(|(_, advice)| ImportError::unreadable(advice))
}

pub fn symbols_alone() -> ImportError {
    ImportError::unreadable(
        "this is samply's symbol file, which has no samples; drop it together with its profile, or put both in a tar or zip archive",
    )
}

pub fn unknown(Head { bytes, json_keys, .. }: &Head) -> ImportError {
    unrecognised(&match &json_keys[..] {
        _ if bytes.starts_with(gpu::SQLITE) => "this is an SQLite database, but not one of `nsys export --type sqlite` or `rocprofv3 --output-format rocpd`".into(),
        _ if matches!(bytes, [0x80, 2..=5, ..]) => "this is a Python pickle, but no snapshot of tracemalloc or of PyTorch's memory".into(),
        [] => format!("this is binary data that starts with \"{}\"", bytes[..bytes.len().min(12)].escape_ascii()),
        keys => format!("this is JSON, but no profile: its keys are {}", lines::excerpt(&keys.join(", "))),
    })
}

pub fn unrecognised(found: &str) -> ImportError {
    ImportError::unreadable(format_args!(
        "{found}. Open the file that the profiler itself wrote. The home page has the command that records one in each \
         language, under “Record a profile”"
    ))
}
