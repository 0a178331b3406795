//! The table of operators as CSV, and for a terminal.

use std::collections::BTreeMap;

use super::{Bound, OperatorRow, OperatorTable};
use crate::profile::{Amount, Unit};
use crate::view::ViewError;
use crate::view::reports::summary::Summary;
use crate::view::reports::{Printable, Tabular};
use crate::view::text::{
    Columns, Medium, Part, Table, TextOptions, Tone, describe_change, percent, rate, row_count, time,
};

/// An operator of an inference server may take dozens of tensors.
const MAX_SHAPES_CHARACTERS: usize = 90;

impl OperatorRow {
    /// Such as `BFloat16[8,512] [512,64]`. A type is left out if it is that of the tensor before.
    pub fn describe_shapes(&self) -> String {
        let types = self.types.0.as_deref().unwrap_or_default();
        let tensors = self.shapes.iter().enumerate().map(|(index, sizes)| match types.get(index) {
            Some(name) if index == 0 || types[index - 1] != *name => format!("{name}{sizes}"),
            _ => sizes.to_string(),
        });
        tensors.collect::<Vec<_>>().join(" ")
    }

    /// The name, and as much of the shapes as suits a line.
    pub fn label(&self) -> String {
        let shapes = self.describe_shapes();
        let end = if shapes.chars().count() > MAX_SHAPES_CHARACTERS { "…" } else { "" };
        format!("{} {shapes:.MAX_SHAPES_CHARACTERS$}{end}", self.name).trim_end().into()
    }

    pub fn per_second(&self, amount: Option<Amount>) -> Option<Amount> {
        (self.total.0 > 0.0).then_some(Amount((amount?.0 * 1e9 / self.total.0).round()))
    }

    /// Above 1 if the data came from a cache.
    pub fn share_of_peak(&self) -> Option<Amount> {
        (self.total.0 > 0.0).then_some(Amount(self.best_time?.0 / self.total.0))
    }
}

impl Tabular for OperatorTable {
    fn table(&self, medium: Medium) -> Table<'_> {
        let (matched, mut columns) = (self.summary.matched, Columns::new(&self.rows, medium));
        let (is_comparison, is_csv) = (self.summary.base_matched.is_some(), medium == Medium::Csv);
        for key in self.rows.first().into_iter().flat_map(|row| &row.group).flat_map(BTreeMap::keys) {
            columns
                .text(key, move |row| row.group.as_ref().and_then(|group| group.get(key).cloned()).unwrap_or_default());
        }
        columns.text("category", |row| row.category.name().into());
        columns.text("name", move |row| if is_csv { row.name.clone() } else { row.label() });
        if is_csv {
            columns.text("shapes", |row| row.describe_shapes());
        }
        columns.count("count", |row| Some(row.count));
        columns.amount("total", Unit::Nanoseconds, |row| Some(row.total));
        columns.share(matched, |row| row.total);
        if is_comparison {
            columns.count("base_count", |row| row.base_count);
            columns.amount("base_total", Unit::Nanoseconds, |row| row.base_total);
        }
        if is_comparison && !is_csv {
            let growth = |row: &&OperatorRow| row.total.0 - row.base_total.unwrap_or_default().0;
            columns.figure("change", move |row| {
                format!("{}{}", if growth(row) > 0.0 { "+" } else { "" }, time(growth(row)))
            });
            columns.figure("", |row| describe_change(row.base_total.unwrap_or_default().0, row.total.0));
            columns.tone(move |row| if growth(row) > 0.0 { Tone::Grew } else { Tone::Shrank });
        } else {
            let titles = if is_csv { ["flops_per_second", "bytes_per_second"] } else { ["FLOP/s", "bytes/s"] };
            columns.number(titles[0], |flops| rate(flops, ""), |row| row.per_second(row.flops));
            columns.number(titles[1], |bytes| rate(bytes, ""), |row| row.per_second(row.bytes));
            columns.figure("bound", move |row| match row.bound {
                Some(Bound::Compute) => "compute".into(),
                Some(Bound::Memory) => "memory".into(),
                None => if is_csv { "" } else { "-" }.into(),
            });
            columns.number("of_peak", |share| percent(share, 1.0), |row| row.share_of_peak());
            columns.amount("gain", Unit::Nanoseconds, |row| row.gain);
        }
        let device = self.device.name.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        columns.under(format!("Operators: {}{device} ({})", time(matched.0), row_count(self.rows.len(), self.count)))
    }
}

impl Printable for OperatorTable {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn text(&self, options: &TextOptions) -> Result<Vec<Part<'_>>, ViewError> {
        let comparison =
            self.summary.base_matched.map(|_| Part::Sentence(self.summary.describe_comparison(options.params)));
        Ok(comparison.into_iter().chain([Part::Table(self.table(Medium::Text))]).collect())
    }
}
