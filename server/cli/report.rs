//! The function table as the API gives it, and how a terminal shows it.

use std::io::{self, Write};

use clap::builder::styling::Style;
use serde::Deserialize;
use serde_json::Value;

use super::outcome::{Outcome, fail, warn};
use super::terminal::{printable, printable_json};
use crate::profile::Unit;
use crate::view::Amount;

#[derive(Deserialize)]
pub struct Report {
    pub metric: Metric,
    pub matched: f64,
    #[serde(default)]
    pub base_matched: Option<f64>,
    #[serde(default)]
    warnings: Vec<String>,
    pub count: usize,
    pub rows: Vec<Row>,
}

#[derive(Deserialize)]
pub struct Metric {
    pub name: String,
    pub unit: Unit,
}

#[derive(Deserialize)]
pub struct Row {
    pub name: String,
    pub binary: Option<String>,
    pub file: Option<String>,
    #[serde(rename = "self")]
    pub self_weight: f64,
    pub total: f64,
    #[serde(default)]
    pub base_self: f64,
    #[serde(default)]
    pub base_total: f64,
}

impl Report {
    /// Also prints the view's warnings.
    pub fn read(table: &Value) -> Outcome<Self> {
        let report =
            Self::deserialize(table).map_err(|error| fail(format_args!("the reply is no function table: {error}")))?;
        report.warnings.iter().for_each(warn);
        Ok(report)
    }

    pub fn amount(&self, value: f64) -> String {
        Amount(value).readable(self.metric.unit)
    }
}

impl Row {
    /// The name, and where it is from.
    pub fn label(&self) -> String {
        let place = self.file.as_ref().or(self.binary.as_ref()).filter(|place| !self.name.contains(*place));
        printable(&place.map_or_else(|| self.name.clone(), |place| format!("{} ({place})", self.name)))
    }
}

pub fn print_json(value: &Value) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", printable_json(&value.to_string()))
}

/// Numbers to the right of their columns, then a name. The first row is the header.
pub fn print_table(heading: &str, rows: &[(Vec<String>, Style)]) -> io::Result<()> {
    let mut out = io::BufWriter::new(anstream::stdout().lock());
    let width = |column: usize| rows.iter().map(|(cells, _)| cells[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].0.len() - 1).map(width).collect();
    writeln!(out, "{}\n", printable(heading))?;
    for (cells, style) in rows {
        let numbers: String = cells.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}  ")).collect();
        writeln!(out, "{style}{numbers}{style:#}{}", cells[widths.len()])?;
    }
    out.flush()
}
