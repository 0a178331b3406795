//! The command of each report that declares one, such as `top`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Args, FromArgMatches, Subcommand};

use crate::cli::location::ViewArguments;
use crate::cli::outcome::{Outcome, fail, warn};
use crate::cli::terminal;
use crate::cli::terminal::{print, print_json};
use crate::cli::view_flags::{ViewFlags, help_for};
use crate::view::query::arguments::{Argument, ArgumentKind};
use crate::view::reports::{AnyReport, Command, FunctionArgument, REPORTS};
use crate::view::text::Layout;
use crate::view::text::TextOptions;

#[derive(Args)]
struct Flags {
    /// A profile: a file, - for standard input, a link, or an address to download
    file: PathBuf,
    /// Print the API's reply
    #[arg(long)]
    json: bool,
    /// Print all rows as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with_all = ["json", "csv"])]
    markdown: bool,
    /// Most rows; 0 gives all
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    arguments: ViewArguments,
}

pub struct ReportCommand {
    report: &'static dyn AnyReport,
    command: &'static Command,
    flags: Flags,
    /// The report's own arguments.
    own_arguments: Vec<(&'static str, String)>,
}

pub fn commands() -> impl Iterator<Item = (&'static dyn AnyReport, &'static Command)> {
    REPORTS.iter().filter_map(|&report| Some((report, report.declaration().command.as_ref()?)))
}

/// `--limit` and `--search` stand for the other two.
pub fn arguments_with_flags(report: &dyn AnyReport) -> impl Iterator<Item = &'static Argument> {
    report.declaration().arguments.iter().filter(|argument| !["limit", "q"].contains(&argument.name))
}

fn flag_of(argument: &Argument) -> Arg {
    let flag = Arg::new(argument.name).long(argument.name).help(argument.about);
    match argument.kind {
        ArgumentKind::Flag => flag.action(clap::ArgAction::Set).num_args(0).default_missing_value("true"),
        _ => flag.value_name("N"),
    }
}

impl Subcommand for ReportCommand {
    fn augment_subcommands(parent: clap::Command) -> clap::Command {
        parent.subcommands(commands().map(
            |(report, Command { name, about, examples, parameters, rows, function, .. })| {
                let own = arguments_with_flags(report).map(flag_of);
                let command = Flags::augment_args(clap::Command::new(name).args(own)).about(about);
                let function = (*function != FunctionArgument::None).then(|| {
                    let argument =
                        Arg::new("function").value_name("FUNCTION").help("A function's name, a part of it, or its key");
                    if *function == FunctionArgument::Required {
                        argument.required_unless_present("frame")
                    } else {
                        argument
                    }
                });
                let command = command
                    .args(function)
                    .mut_arg("source", |flag| flag.hide(report.declaration().wanted_sources.is_none()));
                help_for(command.after_help(format!("Examples:\n  {}", examples.replace('\n', "\n  "))), *parameters)
                    .mut_arg("limit", |flag| flag.help(format!("Most rows, {rows} by default; 0 gives all")))
                    .mut_arg("search", |flag| flag.help("Only rows whose name, symbol, file or library holds this"))
                    .mut_arg("csv", |flag| flag.hide(report.declaration().csv_name.is_none()))
            },
        ))
    }

    fn augment_subcommands_for_update(parent: clap::Command) -> clap::Command {
        Self::augment_subcommands(parent)
    }

    fn has_subcommand(name: &str) -> bool {
        commands().any(|(_, command)| command.name == name)
    }
}

impl FromArgMatches for ReportCommand {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (name, matches) = matches.subcommand().expect("clap has found a subcommand");
        let (report, command) = commands().find(|(_, command)| command.name == name).expect("it is a report's");
        let given = |own: &'static Argument| Some((own.name, matches.get_one::<String>(own.name)?.clone()));
        let own_arguments = arguments_with_flags(report).filter_map(given).collect();
        let mut flags = Flags::from_arg_matches(matches)?;
        if let Ok(Some(function)) = matches.try_get_one::<String>("function") {
            flags.arguments.view.set("frame", function);
        }
        Ok(Self { report, command, flags, own_arguments })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|command| *self = command)
    }
}

impl ReportCommand {
    pub fn run(self) -> Outcome {
        let Self { report, command, mut flags, mut own_arguments } = self;
        if flags.csv && report.declaration().csv_name.is_none() {
            return Err(fail(format_args!("{} is no single table, so it has no CSV; use --json", command.name)));
        }
        if !flags.json {
            flags.arguments.view.set("detail", "normal");
        }
        let mut opened = flags.arguments.open(&flags.file)?;
        flags.arguments.read_sources(&mut opened, report.declaration(), &own_arguments)?;
        let (params, limit) = (opened.params()?, flags.limit.unwrap_or(if flags.csv { 0 } else { command.rows }));
        own_arguments.extend([("limit", limit.to_string()), ("q", params.search.clone())]);
        let reply = opened.ask_any(report, &own_arguments)?;
        if flags.json || flags.csv {
            opened.warn(reply.warnings());
        }
        if flags.json {
            let mut json = Vec::new();
            reply.write_json(&mut json)?;
            print_json(&opened.with_import_warnings(serde_json::from_slice(&json).map_err(fail)?))?;
        } else if flags.csv {
            terminal::write_file(|out| reply.table().write_csv(out))?;
        } else {
            let call =
                |command: &str, further: &[(&str, &str)]| command_line(command, &flags.file, &opened.flags, further);
            let parts =
                reply.text(&TextOptions { params: &params, limit, call: (!flags.markdown).then_some(&call) })?;
            opened.warnings_beside(&Layout::default().plain(&parts), reply.warnings()).for_each(warn);
            print(Layout { is_markdown: flags.markdown, page: opened.page() }, &parts)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// What to type for another command on the same profile and view.
fn command_line(command: &str, file: &Path, view: &ViewFlags, further: &[(&str, &str)]) -> String {
    let mut words = vec!["emberview".to_owned(), command.into(), file.to_string_lossy().into()];
    for (name, value) in view.carried_over(further) {
        match (name, value) {
            ("frame", function) => words.push(function.into()),
            (_, "true") => words.push(format!("--{}", name.replace('_', "-"))),
            _ => words.extend([format!("--{}", name.replace('_', "-")), value.into()]),
        }
    }
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
