use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use clap::builder::styling::{AnsiColor, Style};
use serde_json::{Value, json};

use crate::cli::client::{ProfileLink, query_string};
use crate::cli::outcome::{Failure, Outcome, fail, tell};
use crate::cli::report::{Report, Row, print_json, print_table};
use crate::cli::source::{Source, ViewArguments};
use crate::cli::view_flags::ViewFlags;
use crate::limits::parse_duration;

const EXAMPLES: &str = "Examples:
  emberview diff old.pb.gz new.pb.gz --preset hide_go_runtime
  emberview diff \"$BASE_LINK\" \"$(emberview upload new.folded)\" --fail-above 5 --markdown --share 30d";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("base", |flag| flag.hide(true)))]
pub struct Diff {
    /// The earlier profile: a file, or the link that `upload` printed
    #[arg(value_name = "BASE")]
    before: String,
    /// The later one. With two links, the output links to the comparison
    #[arg(value_name = "NEW")]
    after: String,
    /// Exit with 1 if the total grew by more than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_negative_numbers = true)]
    fail_above: Option<f64>,
    /// Print the reply of the API's /top, with change_percent
    #[arg(long)]
    json: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// With two links: print a short link, which needs no sign-in and works for this long, such as 30d
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    share: Option<Duration>,
    /// Most rows; 0 gives all
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    arguments: ViewArguments,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|percent: &f64| percent.is_finite())
        .ok_or("expected a percentage such as 5 or 2.5")
}

impl Diff {
    pub fn run(mut self) -> Outcome {
        if self.fail_above.is_some() && self.arguments.view.get("normalize") == Some("true") {
            return Err(fail("--normalize makes the totals equal, so --fail-above could never fail; leave one out"));
        }
        let (mut table, link) = self.compare()?;
        let report = Report::read(&table)?;
        let before = report.base_matched.unwrap_or(0.0);
        if self.fail_above.is_some() && before == 0.0 && report.matched == 0.0 {
            return Err(fail(
                "no sample of either profile matches, so --fail-above could never fail; check the filters",
            ));
        }
        let exceeded = self.fail_above.filter(|limit| (report.matched - before) * 100.0 > limit * before.abs());
        let verdict = exceeded
            .map(|limit| format!("the total changed by {}, which is above {limit}%", change(before, report.matched)));
        let printed = if self.json {
            table["change_percent"] = json!(percent(before, report.matched));
            table["url"] = json!(link);
            print_json(&table)
        } else if self.markdown {
            let passed = self.fail_above.map(|limit| format!("**Passed:** the total grew by no more than {limit}%."));
            let failed = verdict.as_ref().map(|verdict| format!("**Regression:** {verdict}."));
            print_markdown(&report, &self.arguments.view, failed.or(passed).as_deref(), link.as_deref())
        } else {
            print(&report, &self.arguments.view)
                .and_then(|()| link.map_or(Ok(()), |link| writeln!(io::stdout(), "\n{link}")))
        };
        // A closed pipe must not hide a regression.
        if let Some(verdict) = verdict {
            tell(AnsiColor::Red, "regression", verdict);
            return Ok(ExitCode::FAILURE);
        }
        printed.map(|()| ExitCode::SUCCESS).map_err(Failure::from)
    }

    /// The table, and where a browser shows it.
    fn compare(&mut self) -> Outcome<(Value, Option<String>)> {
        let link = ProfileLink::parse(&self.after)?;
        if link.is_none() && self.share.is_some() {
            return Err(fail("--share needs two links; `emberview upload FILE` prints a file's link"));
        }
        // Each link may open on a view of its own, so only the flags say what is compared.
        let after = link.map_or(self.after.clone(), |link| format!("{}/p/{}", link.server, link.id));
        let view = &mut self.arguments.view;
        view.set("base", &self.before);
        let has_default_sort = view.get("sort").is_none();
        if has_default_sort {
            view.set("sort", "self_change");
        }
        let opened = self.arguments.open(Path::new(&after))?;
        let table = opened.function_table(self.limit)?;
        let Source::Server(mut remote) = opened.source else { return Ok((table, None)) };
        // The page would also colour its graph by the table's order.
        remote.view.0.retain(|(name, _)| !(has_default_sort && name == "sort"));
        let view = query_string(&remote.view.0);
        let link = match self.share {
            Some(time) => remote.client.share(&remote.id, &view, time)?,
            None => format!("{after}?{view}"),
        };
        Ok((table, Some(link)))
    }
}

fn percent(before: f64, after: f64) -> Option<f64> {
    if before == after { Some(0.0) } else { (before != 0.0).then(|| (after - before) * 100.0 / before.abs()) }
}

fn change(before: f64, after: f64) -> String {
    percent(before, after).map_or("new".into(), |percent| format!("{percent:+.1}%"))
}

fn heading(report: &Report, view: &ViewFlags) -> String {
    let before = report.base_matched.unwrap_or(0.0);
    let scale = if view.get("normalize") == Some("true") { "the base is scaled to the same total" } else { "absolute" };
    format!(
        "{}: {} → {} ({}, {scale})",
        report.metric.name,
        report.amount(before),
        report.amount(report.matched),
        change(before, report.matched)
    )
}

const COLUMNS: [&str; 6] = ["self before", "self after", "self change", "total change", "total %", "name"];

/// The rows that changed.
fn cells(report: &Report) -> impl Iterator<Item = (&Row, Vec<String>)> {
    let signed = |value: f64| format!("{}{}", if value > 0.0 { "+" } else { "" }, report.amount(value));
    report.rows.iter().filter(|row| row.self_weight != row.base_self || row.total != row.base_total).map(move |row| {
        let relative = match row.total / row.base_total {
            0.0 => "removed".into(),
            1.0 => "same".into(),
            times @ 10.0..f64::INFINITY => format!("{times:.0}×"),
            _ => change(row.base_total, row.total),
        };
        let (self_change, total) = (signed(row.self_weight - row.base_self), signed(row.total - row.base_total));
        (
            row,
            vec![
                report.amount(row.base_self),
                report.amount(row.self_weight),
                self_change,
                total,
                relative,
                row.label(),
            ],
        )
    })
}

pub fn print(report: &Report, view: &ViewFlags) -> io::Result<()> {
    let color = |row: &Row| {
        if (row.self_weight, row.total) > (row.base_self, row.base_total) { AnsiColor::Red } else { AnsiColor::Blue }
    };
    let mut rows = vec![(COLUMNS.map(String::from).to_vec(), Style::new().bold())];
    rows.extend(cells(report).map(|(row, cells)| (cells, color(row).on_default())));
    match rows.len() {
        1 => writeln!(
            io::stdout(),
            "{}\n\nNo function changed.",
            crate::cli::terminal::printable(&heading(report, view))
        ),
        _ => print_table(&heading(report, view), &rows),
    }
}

/// A code span, in which no name can become a link, a mention or another cell.
fn code(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    format!("{fence} {} {fence}", crate::cli::terminal::printable(text).replace('|', "\\|"))
}

fn print_markdown(report: &Report, view: &ViewFlags, verdict: Option<&str>, link: Option<&str>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let heading = heading(report, view);
    writeln!(out, "{}{}\n", code(&report.metric.name), &heading[report.metric.name.len()..])?;
    verdict.map_or(Ok(()), |verdict| writeln!(out, "{verdict}\n"))?;
    match cells(report).next() {
        Some(_) => writeln!(out, "| {} |\n| ---: | ---: | ---: | ---: | ---: | --- |", COLUMNS.join(" | "))?,
        None => writeln!(out, "No function changed.")?,
    }
    for (_, cells) in cells(report) {
        writeln!(out, "| {} | {} |", cells[..5].join(" | "), code(&cells[5]))?;
    }
    link.map_or(Ok(()), |link| writeln!(out, "\n[Open the comparison](<{link}>)"))
}
