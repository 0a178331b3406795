//! How `diff` prints the reply of the API's `/regressions`.

use std::io::{self, Write};

use crate::history::blame::Weight;
use crate::history::gate::{Judged, JudgedFunction, Regressions};
use crate::history::names::FunctionName;
use crate::view::Amount;
use crate::view::text::Layout;
use crate::view::text::markdown::code_span;
use crate::view::text::{Columns, Medium, Part, Table, Tone, describe_change, label_with_place};

/// A judged function, or one of its callees.
struct Line {
    name: String,
    before: Amount,
    spread: Option<Amount>,
    after: Amount,
    fails: bool,
}

fn label(function: &FunctionName) -> String {
    label_with_place(&function.name, function.file.text().or(function.binary.text()))
}

fn with_callees(row: &JudgedFunction) -> &'static str {
    if row.weight == Weight::Total { " with its callees" } else { "" }
}

impl Regressions {
    fn amount(&self, value: Amount) -> String {
        value.readable(self.metric.unit)
    }

    /// A sentence for each function that fails, and for the total if it does. `quote` is given each name.
    pub fn failures(&self, quote: fn(&str) -> String) -> Vec<String> {
        let functions =
            self.judgement.functions.iter().map(|row| (quote(&label(&row.function)) + with_callees(row), &row.judged));
        let failing = functions
            .chain(self.judgement.total.iter().map(|total| ("the total".into(), total)))
            .filter(|(_, judged)| judged.fails);
        let describe = |(name, &Judged { before, spread, after, .. })| {
            let [usual, spread, now] = [before, spread, after].map(|value| self.amount(value));
            if before.0 == 0.0 {
                return format!("{name} is new, and is {now}");
            }
            format!("{name} is {now} ({}), where {usual} ± {spread} is usual", describe_change(before.0, after.0))
        };
        failing.map(describe).collect()
    }

    /// What follows the metric's name.
    fn heading(&self) -> String {
        let Some(Judged { before, spread, after, .. }) = self.judgement.total else {
            return ": there is no base yet".into();
        };
        let [usual, spread, now] = [before, spread, after].map(|value| self.amount(value));
        let profiles = if self.base.len() == 1 { "profile" } else { "profiles" };
        format!(
            ": {usual} ± {spread} in {} earlier {profiles} → {now} ({})",
            self.base.len(),
            describe_change(before.0, after.0)
        )
    }

    fn outcome_without_failures(&self) -> (&'static str, &'static str) {
        match self.judgement.is_judged {
            true => ("Passed", "no function grew beyond its own noise"),
            false => ("Not judged", "the base needs at least three profiles"),
        }
    }

    /// `limit` is 0 for all.
    fn table(&self, limit: usize) -> Table<'static> {
        let (functions, unit) = (&self.judgement.functions, self.metric.unit);
        let callees: Vec<String> =
            functions.iter().flat_map(|row| &row.callees).map(|callee| label(&callee.function)).collect();
        let is_listed = |row: &&JudgedFunction| row.judged.fails || !callees.contains(&label(&row.function));
        let changed = functions.iter().filter(|row| row.judged.after != row.judged.before).filter(is_listed);
        let mut lines = Vec::new();
        for row in changed.take(if limit == 0 { usize::MAX } else { limit }) {
            let Judged { before, spread, after, fails } = row.judged;
            lines.push(Line {
                name: label(&row.function) + with_callees(row),
                before,
                spread: Some(spread),
                after,
                fails,
            });
            lines.extend(row.callees.iter().map(|callee| {
                let name = format!("↳ {}", label(&callee.function));
                Line { name, before: callee.before, spread: None, after: callee.after, fails: false }
            }));
        }
        let mut columns = Columns::new(lines, Medium::Text);
        columns.text("name", |line| line.name.clone());
        columns.amount("usual", unit, |line| Some(line.before));
        columns.amount("±", unit, |line| line.spread);
        columns.amount("now", unit, |line| Some(line.after));
        columns.figure("change", |line| describe_change(line.before.0, line.after.0));
        columns.figure("verdict", |line| if line.fails { "fails" } else { "" }.into());
        columns.tone(|line| if line.fails { Tone::Grew } else { Tone::Plain });
        columns.under(String::new())
    }

    pub fn print(&self, limit: usize, has_failed: bool, link: &str) -> io::Result<()> {
        let heading = format!("{}{}", self.metric.name, self.heading());
        crate::cli::terminal::print(Layout::default(), &[Part::Table(Table { heading, ..self.table(limit) })])?;
        if !has_failed {
            let (outcome, reason) = self.outcome_without_failures();
            writeln!(io::stdout(), "\n{outcome}: {reason}.")?;
        }
        writeln!(io::stdout(), "\n{link}")
    }

    /// `further_failures` are plain sentences without names.
    pub fn print_markdown(&self, limit: usize, further_failures: &[String], link: &str) -> io::Result<()> {
        let mut out = io::stdout().lock();
        writeln!(out, "{}{}\n", code_span(&self.metric.name), self.heading())?;
        let failures = [&self.failures(code_span), further_failures].concat();
        if failures.is_empty() {
            let (outcome, reason) = self.outcome_without_failures();
            writeln!(out, "**{outcome}:** {reason}.\n")?;
        } else {
            writeln!(out, "**Regression:**\n\n- {}\n", failures.join("\n- "))?;
        }
        let table = self.table(limit);
        if table.row_count > 0 {
            Layout { is_markdown: true, page: None }.write(&[Part::Table(table)], &mut out)?;
            writeln!(out)?;
        }
        let target = if self.base.is_empty() { "the profile" } else { "the comparison with the latest of them" };
        writeln!(out, "[Open {target}](<{link}>)")
    }
}
