//! A file or a folder for each format. Those that only GPU tools write are in `gpu`.

pub mod callgrind;
pub mod dtrace;
pub mod firefox;
pub mod folded;
pub mod go;
pub mod gperftools;
pub mod heap;
pub mod jfr;
pub mod macos;
pub mod otlp;
pub mod perf_data;
pub mod perf_script;
pub mod perfetto;
pub mod pprof;
pub mod pstats;
pub mod rollup;
pub mod speedscope;
pub mod stackprof;
pub mod trace;
pub mod v8;
