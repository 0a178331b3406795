use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use clap::builder::PossibleValuesParser;

use crate::cli::local::{failure_in_file, file_failure, file_name, is_standard_stream};
use crate::cli::location::{OpenedView, ProfileLocation, ViewArguments};
use crate::cli::outcome::{Outcome, warn};
use crate::cli::terminal;
use crate::cli::view_flags::ViewFlags;
use crate::export::{self, Format, Titles};
use crate::view::engine::redacted::redact;
use crate::view::{Params, Request, Sharing};

const EXAMPLES: &str = "Examples:
  emberview export perf.data --format svg --preset hide_libc -o graph.svg
  emberview export trace.json --format html -o trace.html
  perf script | emberview export - --format folded";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("to", |flag| {
    flag.help("End of the time range, not included. Given a format, it is the same as --format")
}))]
pub struct Export {
    /// A profile: a file, - for standard input, a link, or an address to download
    file: PathBuf,
    /// What kind of file to write
    #[arg(long, required_unless_present = "to", value_parser = PossibleValuesParser::new(Format::NAMES))]
    format: Option<String>,
    /// Leave out of an HTML file what the presets and filters hide
    #[arg(long)]
    omit_hidden: bool,
    /// Where to write; standard output by default
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    arguments: ViewArguments,
}

impl Export {
    pub fn run(mut self) -> Outcome {
        let view = &mut self.arguments.view;
        view.pairs.extend(self.format.take().map(|format| ("format".into(), format)));
        let export = export::Export { omit_hidden: self.omit_hidden, ..export::Export::take(&mut view.pairs)? };
        let titles =
            Titles { main: file_name(&self.file), base: view.get("base").map(|base| file_name(base.as_ref())) };
        let OpenedView { location, flags, import_warnings } = self.arguments.open(&self.file)?;
        import_warnings.iter().for_each(warn);
        // The view is checked before the output file is created, so that a refusal does not empty an existing file.
        match location {
            ProfileLocation::Files(request) => {
                request.validate()?;
                let (request, titles) = match export.format {
                    Format::Html => (shared(*request, flags)?, titles.public()),
                    _ => (*request, titles),
                };
                self.write_output(|out| {
                    export.write(&request, &titles, out)?.iter().for_each(warn);
                    Ok(())
                })
            }
            ProfileLocation::Server(remote) => {
                let arguments =
                    [("format", export.format.name().into()), ("omit_hidden", self.omit_hidden.to_string())];
                let mut file = remote.client.download(&remote.path("export", &arguments))?;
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
        match self.output.as_ref().filter(|path| !is_standard_stream(path)) {
            Some(path) => {
                let mut file = File::create(path).map_err(|error| file_failure(path, error))?;
                write_buffered(&mut file).map_err(|failure| failure_in_file(path, failure))?;
            }
            None => terminal::write_file(write_buffered)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The same view, without the private parts of its profiles.
fn shared(request: Request, ViewFlags { mut pairs }: ViewFlags) -> Outcome<Request> {
    let sharing = Arc::new(Sharing::new(request.params, &request.catalog, rand::random::<u128>().to_string()));
    sharing.translate(&mut pairs);
    let base = request.base.map(|base| redact(base, sharing.clone())).transpose()?;
    Ok(Request { main: redact(request.main, sharing)?, base, params: Params::parse(pairs)?, ..request })
}
