use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use clap::builder::styling::Style;

use super::diff;
use crate::cli::outcome::Outcome;
use crate::cli::report::{Report, print_json, print_table};
use crate::cli::source::ViewArguments;

const EXAMPLES: &str = "Examples:
  emberview top cpu.pb.gz --sort total --limit 10
  emberview top trace.json.gz --names 1 --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Top {
    /// A profile: a file, - for standard input, or the link that `upload` printed
    file: PathBuf,
    /// Print the reply of the API's /top
    #[arg(long)]
    json: bool,
    /// Most rows; 0 gives all
    #[arg(long, value_name = "N", default_value_t = 30)]
    limit: usize,
    #[command(flatten)]
    arguments: ViewArguments,
}

impl Top {
    pub fn run(self) -> Outcome {
        let table = self.arguments.open(&self.file)?.function_table(self.limit)?;
        let report = Report::read(&table)?;
        match report.base_matched {
            _ if self.json => print_json(&table)?,
            Some(_) => diff::print(&report, &self.arguments.view)?,
            None => print(&report)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print(report: &Report) -> std::io::Result<()> {
    let share = |value: f64| {
        if report.matched == 0.0 { String::new() } else { format!("{:.1}%", value / report.matched * 100.0) }
    };
    let mut rows = vec![(["self", "", "total", "", "name"].map(String::from).to_vec(), Style::new().bold())];
    rows.extend(report.rows.iter().map(|row| {
        (
            vec![
                report.amount(row.self_weight),
                share(row.self_weight),
                report.amount(row.total),
                share(row.total),
                row.label(),
            ],
            Style::new(),
        )
    }));
    let shown =
        if report.rows.len() < report.count { format!("the first {} of ", report.rows.len()) } else { String::new() };
    print_table(
        &format!("{}: {} ({shown}{} rows)", report.metric.name, report.amount(report.matched), report.count),
        &rows,
    )
}
