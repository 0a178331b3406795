use std::io::{self, BufRead, BufReader, Write};
use std::process::ExitCode;

use clap::Args;
use rayon::prelude::*;

use crate::cli::outcome::{Outcome, warn};
use crate::cli::terminal::printable;
use crate::symbol::{self, Demangled, Level};

const EXAMPLES: &str = "Examples:
  echo _ZN3app4workIfEEvPT_ | emberview demangle
  emberview demangle --names 1 < kernels.txt | sort | uniq -c";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Demangle {
    /// How much of each name to show: 1 to 5, or raw
    #[arg(long, value_name = "LEVEL", default_value = "2")]
    names: Level,
}

impl Demangle {
    pub fn run(self) -> Outcome {
        let text =
            encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(io::stdin());
        let (mut input, mut failed) = (BufReader::with_capacity(1 << 20, text), 0);
        // Each batch is what has arrived, so a program that waits for its answer gets one.
        while !input.fill_buf()?.is_empty() {
            let mut batch = input.buffer().to_vec();
            input.consume(batch.len());
            if !batch.ends_with(b"\n") {
                input.read_until(b'\n', &mut batch)?;
            }
            let batch = String::from_utf8_lossy(&batch);
            let symbols: Vec<&str> = batch.lines().map(str::trim).collect();
            let demangled = symbol::demangle_all(symbols.iter().copied());
            failed += demangled.iter().filter(|outcome| matches!(outcome, Demangled::Failed)).count();
            let lines = symbols.par_iter().zip(&demangled).map(|(symbol, demangled)| match demangled {
                Demangled::Readable(name) if self.names != Level::Raw => {
                    printable(&symbol::shorten(name, self.names)) + "\n"
                }
                _ => {
                    symbol
                        .split('\t')
                        .map(|cell| printable(&symbol::shorten(cell, self.names)))
                        .collect::<Vec<_>>()
                        .join("\t")
                        + "\n"
                }
            });
            io::stdout().write_all(lines.collect::<String>().as_bytes())?;
        }
        if failed > 0 {
            warn(format_args!("mangled names that are cut off or cannot be demangled, and stay as they are: {failed}"));
        }
        Ok(ExitCode::SUCCESS)
    }
}
