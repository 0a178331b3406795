//! The command line.

mod address;
mod attach;
mod client;
mod commands;
mod folder;
mod function_names;
mod history_gate;
mod local;
mod location;
mod memory;
mod outcome;
mod progress;
mod signals;
mod symbol_flags;
mod terminal;
mod view_flags;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use commands::{
    backup, check, completions, demangle, diff, export, mcp, open, push_worker, report, serve, symbols, token,
    transfer, upload, worker,
};
use outcome::{Failure, Outcome, fail};
use view_flags::help_for;

use crate::profile::gpu::categories;
use crate::view::query::params::{FRAMES, GRAPH, ParameterSet, Stage};

const EXAMPLES: &str = "Examples:
  emberview perf.data                           From a file to the browser, as `open` does
  emberview summary cpu.pb.gz                   Where the time goes, in the terminal
  emberview callers cpu.pb.gz malloc            Who calls it
  emberview serve --data /srv/profiles          Serve; plain `emberview` does this too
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
    #[command(flatten)]
    Report(report::ReportCommand),
    /// Print what changed between two profiles
    Diff(diff::Diff),
    /// Offer the reports to a coding agent, in the Model Context Protocol
    Mcp(mcp::Mcp),
    /// Upload, list and delete a server's binaries and debug files
    Symbols(symbols::Symbols),
    /// Make C++ and Rust names readable, one a line
    Demangle(demangle::Demangle),
    /// Create, list and revoke access tokens
    Token(token::Token),
    /// Copy the data, while the server runs
    Backup(backup::Backup),
    /// Verify every stored profile
    Check(check::Check),
    /// Copy the SQLite data in --data to --database and --blobs, with ids and links unchanged
    Transfer(transfer::Transfer),
    /// Print a shell's completion script
    Completions(completions::Completions),
    #[command(hide = true)]
    ImportWorker(worker::Worker),
    #[command(hide = true)]
    PushWorker(push_worker::PushWorker),
}

/// The command line, with each command's help cut down to the flags that change its output.
fn command() -> clap::Command {
    let view_of_link = ParameterSet::of(&[Stage::Filters], &["metric", "names", "base", "tab", "note"]);
    Cli::command()
        .mut_subcommand("open", |open| open::hide_server_flags(help_for(open, view_of_link)))
        .mut_subcommand("upload", |upload| help_for(upload, view_of_link))
        .mut_subcommand("export", |export| {
            help_for(export, ParameterSet::of(GRAPH, &["search", "min_width", "window", "tab", "note"]))
        })
        .mut_subcommand("mcp", |mcp| help_for(mcp, ParameterSet::of(&[], &[])))
        .mut_subcommand("diff", |diff| {
            help_for(diff, ParameterSet::of(FRAMES, &["sort", "by"]).except(&["base", "collapse"]))
        })
}

fn add_own_categories() -> Outcome<()> {
    let Some(path) = std::env::var_os("EMBERVIEW_CATEGORIES").filter(|path| !path.is_empty()) else { return Ok(()) };
    let failure =
        |problem: &dyn std::fmt::Display| fail(format_args!("EMBERVIEW_CATEGORIES: {}: {problem}", path.display()));
    categories::add_rules(&std::fs::read_to_string(&path).map_err(|error| failure(&error))?)
        .map_err(|error| failure(&error))
}

/// Runs the `emberview` command with this process's arguments.
pub fn run() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let is_top_level_flag =
        |flag: &std::ffi::OsString| ["-h", "--help", "-V", "--version"].iter().any(|known| flag == known);
    // `serve` is the default command: `emberview --data x` means `emberview serve --data x`.
    if arguments.get(1).is_none_or(|first| first.as_encoded_bytes().starts_with(b"-") && !is_top_level_flag(first)) {
        arguments.insert(arguments.len().min(1), "serve".into());
    }
    // `emberview FILE` means `emberview open FILE`. Any other word is a command that is misspelt.
    let first = std::path::Path::new(&arguments[1]);
    let is_profile = first.exists() || first.extension().is_some() || first.components().count() > 1;
    if is_profile && command().find_subcommand(first).is_none() {
        arguments.insert(1, "open".into());
    }
    let cli = Cli::from_arg_matches(&command().get_matches_from(arguments)).unwrap_or_else(|error| error.exit());
    if let Err(failure) = add_own_categories() {
        return failure.report();
    }
    let outcome = match cli.command {
        Command::Serve(command) => command.run(),
        Command::Open(command) => command.run(),
        Command::Upload(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Diff(command) => command.run(),
        Command::Mcp(command) => command.run(),
        Command::Symbols(command) => command.run(),
        Command::Demangle(command) => command.run(),
        Command::Token(command) => command.run(),
        Command::Backup(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Transfer(command) => command.run(),
        Command::Completions(completions) => completions.run(command()),
        Command::ImportWorker(command) => command.run(),
        Command::PushWorker(command) => command.run(),
    };
    outcome.unwrap_or_else(Failure::report)
}
