//! Writes to standard output.

use std::io::{self, IsTerminal, Write};

use serde_json::Value;

pub use crate::view::text::printable::printable;
use crate::view::text::printable::printable_json;
use crate::view::text::{Layout, Part};

pub fn print_json(value: &Value) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", printable_json(&value.to_string()))
}

pub fn print(layout: Layout, parts: &[Part]) -> io::Result<()> {
    let mut out = io::BufWriter::new(anstream::stdout().lock());
    layout.write(parts, &mut out)?;
    out.flush()
}

/// Writes a file to standard output: as it is into a pipe, and with printable lines on a terminal.
pub fn write_file<E: From<io::Error>>(write: impl FnOnce(&mut dyn Write) -> Result<(), E>) -> Result<(), E> {
    let mut out = io::stdout().lock();
    if !out.is_terminal() {
        return write(&mut out);
    }
    let mut file = Vec::new();
    write(&mut file)?;
    Ok(String::from_utf8_lossy(&file).lines().try_for_each(|line| writeln!(out, "{}", printable(line)))?)
}
