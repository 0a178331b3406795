use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::local::{Local, about_file, file_name, is_standard};
use super::{Outcome, warn};
use crate::export::Format;

const EXAMPLES: &str = "Examples:
  emberview export perf.txt --to svg --preset hide_libc -o graph.svg
  perf script | emberview export - --to folded";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("to", |flag| {
    let about = "The format: svg, folded, pprof or speedscope. A second --to, a number, ends the time range";
    flag.required(true).value_name("FORMAT").help(about).help_heading(None)
}))]
pub struct Export {
    /// A profile, or - for standard input
    file: PathBuf,
    /// Where to write; standard output by default
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    local: Local,
}

impl Export {
    pub fn run(mut self) -> Outcome {
        let format = Format::take(&mut self.local.view.0)?;
        let request = self.local.request(&self.file)?;
        let view = request.view()?;
        view.warnings().into_iter().for_each(warn);
        let write = |out: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(1 << 16, out);
            format.write(&view, &file_name(&self.file), &mut out).and_then(|()| out.flush())
        };
        match self.output.as_ref().filter(|path| !is_standard(path)) {
            Some(path) => {
                File::create(path).and_then(|mut file| write(&mut file)).map_err(|error| about_file(path, error))?
            }
            None => write(&mut io::stdout().lock())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
