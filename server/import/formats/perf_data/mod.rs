//! The binary file that `perf record` writes.
//!
//! `resolve` reads its records and makes a `Recording`, in which the stacks are unwound and named as far as the binaries
//! can be found. `build` makes the profile of that. The command line does the first step, and uploads the recording.

mod binaries;
mod build;
mod code;
mod file;
mod generated;
mod header;
mod naming;
mod processes;
mod recording;
mod resolve;
mod samples;
mod unwind;

use std::fs::File;
use std::io::{self, BufRead, Read, Seek};

pub use build::build;
use file::MAGIC;
use recording::Recording;
pub use resolve::resolve;

use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::{Builder, ImportError};

pub const NAME: &str = "perf-data";

pub fn recognise(head: &Head) -> bool {
    is_unresolved(head) || Recording::recognise(head)
}

pub fn is_unresolved(head: &Head) -> bool {
    head.bytes.starts_with(MAGIC)
}

/// Whether a file is `perf.data`, and is neither compressed as a whole nor a pipe.
pub fn is_plain_file(mut file: &File) -> io::Result<bool> {
    if !file.metadata()?.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    file.take(MAGIC.len() as u64).read_to_end(&mut start)?;
    file.rewind()?;
    Ok(start == MAGIC)
}

pub fn resolve_stream(source: &mut InputStream) -> Result<Recording, ImportError> {
    resolve(source.spool()?.into_file(), source.within.written_at, &source.within.symbols)
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let recording = if source.fill_buf()?.starts_with(MAGIC) {
        resolve_stream(source)?
    } else {
        let mut recording = Recording::read(source)?;
        recording.add_symbols(&source.within.symbols);
        recording
    };
    build(recording, builder);
    Ok(())
}
