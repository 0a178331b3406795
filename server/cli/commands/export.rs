use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use crate::cli::local::{about_file, file_name, is_standard};
use crate::cli::outcome::{Failure, Outcome, warn};
use crate::cli::source::{Source, ViewArguments};
use crate::cli::terminal;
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
    /// A profile: a file, - for standard input, or the link that `upload` printed
    file: PathBuf,
    /// Where to write; standard output by default
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    arguments: ViewArguments,
}

impl Export {
    pub fn run(mut self) -> Outcome {
        let format = Format::take(&mut self.arguments.view.0)?;
        let opened = self.arguments.open(&self.file)?;
        opened.import_warnings.iter().for_each(warn);
        // A refusal comes before the output file is made, so that it leaves an earlier one as it is.
        match &opened.source {
            Source::Files(request) => {
                request.validate()?;
                self.write_output(|out| {
                    format.write(request, &file_name(&self.file), out)?.iter().for_each(warn);
                    Ok(())
                })
            }
            Source::Server(remote) => {
                let mut file = remote.client.download(&remote.path("export", "to", format.name()))?;
                self.write_output(|out| Ok(io::copy(&mut file, out).map(drop)?))
            }
        }
    }

    fn write_output(&self, write: impl FnOnce(&mut dyn Write) -> Outcome<()>) -> Outcome {
        let write_buffered = |out: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(1 << 16, out);
            write(&mut out)?;
            Ok(out.flush()?)
        };
        match self.output.as_ref().filter(|path| !is_standard(path)) {
            Some(path) => {
                let mut file = File::create(path).map_err(|error| about_file(path, error))?;
                write_buffered(&mut file).map_err(|failure| match failure {
                    Failure::Error(problem) => about_file(path, problem),
                    failure => failure,
                })?;
            }
            None => terminal::write_file(write_buffered)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
