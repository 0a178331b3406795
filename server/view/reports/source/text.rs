//! A function's lines or instructions, for a terminal.

use super::assembly::{Assembly, InstructionRow};
use super::{Listing, SourceLine};
use crate::view::ViewError;
use crate::view::reports::summary::Summary;
use crate::view::reports::{Printable, Tabular};
use crate::view::text::{Columns, Medium, Part, Table, TextOptions, at_most};

/// How many lines are shown before and after those with weight.
const CONTEXT: usize = 2;

impl Listing {
    /// All from the function's first line with weight to its last or, if those are too many, the hottest with their context.
    fn shown_lines(&self, limit: usize) -> Vec<&SourceLine> {
        let mut weighed: Vec<usize> = (0..self.lines.len()).filter(|&at| self.lines[at].is_in_function).collect();
        let (Some(&first), Some(&last)) = (weighed.first(), weighed.last()) else { return Vec::new() };
        let context = if self.has_text { CONTEXT } else { 0 };
        let around =
            |first: usize, last: usize| first.saturating_sub(context)..(last + context + 1).min(self.lines.len());
        if around(first, last).len() <= limit {
            return self.lines[around(first, last)].iter().collect();
        }
        let heat = |at: usize| self.lines[at].total.unwrap_or_default().0.abs();
        weighed.sort_by(|&a, &b| heat(b).total_cmp(&heat(a)));
        let mut shown = std::collections::BTreeSet::new();
        for at in weighed {
            if shown.is_empty() || shown.len() + 2 * context < limit {
                shown.extend(around(at, at));
            }
        }
        shown.into_iter().map(|at| &self.lines[at]).collect()
    }

    fn columns<'a>(&self, lines: Vec<&'a SourceLine>, medium: Medium) -> Columns<'a, &'a SourceLine> {
        let (Summary { metric, matched, .. }, mut columns) = (&self.summary, Columns::new(lines, medium).with_blanks());
        columns.amount("self", metric.unit, |line| line.self_weight.filter(|weight| weight.0 != 0.0));
        columns.amount("total", metric.unit, |line| line.total);
        columns.share(*matched, |line| line.total.unwrap_or_default());
        if self.summary.base_total.is_some() {
            columns.amount("base_self", metric.unit, |line| line.base_self);
            columns.amount("base_total", metric.unit, |line| line.base_total);
        }
        columns.figure("line", |line| line.line.map(|number| number.to_string()).unwrap_or_default());
        columns.text("source", |line| line.text.as_deref().unwrap_or_default().replace('\t', "    "));
        columns
    }
}

impl Listing {
    fn instruction_table<'a>(&'a self, rows: Vec<&'a InstructionRow>, medium: Medium, heading: String) -> Table<'a> {
        let (Summary { metric, matched, .. }, mut columns) = (&self.summary, Columns::new(rows, medium).with_blanks());
        columns.amount("self", metric.unit, |row| Some(row.self_weight));
        columns.amount("total", metric.unit, |row| Some(row.total));
        columns.share(*matched, |row| row.total);
        columns.figure("line", |row| {
            row.calls.iter().rev().find_map(|call| call.line).map(|line| line.to_string()).unwrap_or_default()
        });
        columns.figure("address", |row| row.address.clone());
        columns.text("instruction", |row| row.text.clone());
        columns.text("inlined", |row| {
            row.calls.last().filter(|_| row.calls.len() > 1).map(|call| call.name.clone()).unwrap_or_default()
        });
        columns.under(heading)
    }

    /// For each function, the `limit` instructions around its hottest.
    fn instruction_parts<'a>(&'a self, functions: &'a [Assembly], limit: usize) -> Result<Vec<Part<'a>>, ViewError> {
        if functions.is_empty() {
            let problem = "the function's instructions are not at hand. They take a recording with addresses, such as perf.data, and its \
                binary for x86-64 or AArch64: name its folder with --symbols, or add it to the server with `emberview symbols upload`";
            return Err(ViewError::new("invalid_value", problem));
        }
        let table = |Assembly { name, instructions }: &'a Assembly| {
            let weight_at = |&at: &usize| instructions[at].total.0.abs();
            let hottest = (0..instructions.len()).max_by(|a, b| weight_at(a).total_cmp(&weight_at(b))).unwrap_or(0);
            let count = limit.min(instructions.len());
            let first = hottest.saturating_sub(count / 2).min(instructions.len() - count);
            let rows = &instructions[first..first + count];
            let heading = format!(
                "{name}: {} of {} instructions, by {}",
                rows.len(),
                instructions.len(),
                self.summary.metric.name
            );
            Part::Table(self.instruction_table(rows.iter().collect(), Medium::Text, heading))
        };
        Ok(functions.iter().map(table).collect())
    }
}

impl Tabular for Listing {
    fn table(&self, medium: Medium) -> Table<'_> {
        if let Some(functions) = &self.assembly {
            return self.instruction_table(
                functions.iter().flat_map(|function| &function.instructions).collect(),
                medium,
                String::new(),
            );
        }
        self.columns(self.lines.iter().collect(), medium).under(String::new())
    }
}

impl Printable for Listing {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn text(&self, options: &TextOptions) -> Result<Vec<Part<'_>>, ViewError> {
        if let Some(functions) = &self.assembly {
            return self.instruction_parts(functions, at_most(options.limit));
        }
        let (Some(function), Some(file)) = (&self.function, &self.file) else {
            let problem =
                "this view has no source lines; record with debug information, such as `-g`, or ask for the callers";
            return Err(ViewError::new("invalid_value", problem));
        };
        let called =
            self.callee.as_ref().map(|callee| format!("{} has no lines. It is called most from ", callee.name));
        let heading =
            format!("{}{} in {file}, by {}", called.unwrap_or_default(), function.name, self.summary.metric.name);
        let mut parts =
            vec![Part::Table(self.columns(self.shown_lines(at_most(options.limit)), Medium::Text).under(heading))];
        let missing = "The file's text is not at hand. For a local profile, run this in the project's folder, or name that with --source.";
        parts.extend((!self.has_text).then(|| Part::Sentence(missing.into())));
        Ok(parts)
    }
}
