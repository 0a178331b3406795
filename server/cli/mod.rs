//! The command line.

mod client;
mod demangle;
mod diff;
mod export;
mod local;
mod open;
mod report;
mod serve;
mod token;
mod top;
mod upload;
mod view_flags;
mod worker;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::styling::AnsiColor;
use clap::{CommandFactory, Parser, Subcommand};

use crate::store::transfer::transfer;
use crate::store::{Database, Location, StoreError};
use crate::view::ViewError;

const EXAMPLES: &str = "Examples:
  emberview open perf.txt                       From a file to the browser
  emberview serve --data /srv/profiles          Serve; plain `emberview` does this too
  emberview top cpu.pb.gz --preset hide_libc    The hottest functions, in the terminal
  emberview diff old.folded new.folded --fail-above 5";

/// A viewer for CPU and GPU profiles
#[derive(Parser)]
#[command(name = "emberview", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the pages and the API
    Serve(serve::Serve),
    /// Import files and open the browser on them
    Open(open::Open),
    /// Upload files to a server and print their links
    Upload(upload::Upload),
    /// Convert a profile, without a server
    Export(export::Export),
    /// Print the function table
    Top(top::Top),
    /// Print what changed between two profiles
    Diff(diff::Diff),
    /// Make C++ and Rust names readable, one a line
    Demangle(demangle::Demangle),
    /// Create, list and revoke access tokens
    Token(token::Token),
    /// Copy the data, while the server runs
    #[command(after_help = "Example:\n  emberview backup /mnt/backups/monday --data /srv/profiles")]
    Backup {
        /// A new directory, which `serve --data` can use as it is
        target: PathBuf,
        #[command(flatten)]
        location: Location,
    },
    /// Copy the SQLite data in --data to --database and --blobs, with ids and links unchanged
    #[command(
        after_help = "Example:\n  emberview transfer --data /srv/profiles --database postgres://db/emberview --blobs s3://profiles"
    )]
    Transfer {
        #[command(flatten)]
        location: Location,
    },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(emberview completions bash)")]
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    ImportWorker(worker::Worker),
}

enum Failure {
    /// The reader of standard output has all that it wants.
    ClosedPipe,
    /// Names the file, if there is one, and the fix.
    Error(String),
}

type Outcome<T = ExitCode> = Result<T, Failure>;

fn fail(message: impl Display) -> Failure {
    Failure::Error(message.to_string())
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::ClosedPipe } else { fail(error) }
    }
}

impl From<ViewError> for Failure {
    fn from(error: ViewError) -> Self {
        fail(error)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        fail(error)
    }
}

impl Failure {
    /// Exit 1 is kept for a regression that `diff` finds.
    fn report(self) -> ExitCode {
        let Self::Error(message) = self else { return ExitCode::SUCCESS };
        tell(AnsiColor::Red, "error", message);
        ExitCode::from(2)
    }
}

fn warn(message: impl Display) {
    tell(AnsiColor::Yellow, "warning", message);
}

fn tell(color: AnsiColor, kind: &str, message: impl Display) {
    let style = color.on_default().bold();
    let lines: Vec<String> = message.to_string().lines().map(printable).collect();
    let _ = writeln!(anstream::stderr(), "{style}{kind}:{style:#} {}", lines.join("\n"));
}

/// A name from a profile must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

fn block_on<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    tokio::runtime::Runtime::new()?.block_on(work)
}

/// Runs the `emberview` command with this process's arguments.
pub fn run() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let is_own = |flag: &std::ffi::OsString| ["-h", "--help", "-V", "--version"].iter().any(|own| flag == own);
    if arguments.get(1).is_none_or(|first| first.as_encoded_bytes().starts_with(b"-") && !is_own(first)) {
        arguments.insert(arguments.len().min(1), "serve".into());
    }
    let outcome = match Cli::parse_from(arguments).command {
        Command::Serve(command) => command.run(),
        Command::Open(command) => command.run(),
        Command::Upload(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Top(command) => command.run(),
        Command::Diff(command) => command.run(),
        Command::Demangle(command) => command.run(),
        Command::Token(command) => command.run(),
        Command::Backup { target, location } => {
            block_on(async { Ok(Database::back_up(&location, &target).await.map(|()| ExitCode::SUCCESS)?) })
        }
        Command::Transfer { location } => block_on(async {
            eprintln!("Profiles copied: {}. The SQLite data is left as it was.", transfer(&location).await?);
            Ok(ExitCode::SUCCESS)
        }),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "emberview", &mut script);
            io::stdout().write_all(&script).map(|()| ExitCode::SUCCESS).map_err(Failure::from)
        }
        Command::ImportWorker(command) => command.run(),
    };
    outcome.unwrap_or_else(Failure::report)
}
