//! Tables as CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use super::kernels::Kernels;
use super::summary::Summary;
use super::table::Table;
use super::{Amount, Field};

/// A spreadsheet runs a cell that starts like a formula, and turns `1e5` into a number, unless an
/// apostrophe comes first.
fn text(cell: &str) -> Cow<'_, str> {
    let is_active = cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r']);
    if is_active || cell.parse::<f64>().is_ok_and(f64::is_finite) { format!("'{cell}").into() } else { cell.into() }
}

fn number(amount: Option<Amount>) -> Cow<'static, str> {
    amount.map(|amount| amount.to_string()).unwrap_or_default().into()
}

/// `columns` that end in `*` are in the metric's unit. Those from `base_` on are for comparisons.
fn write<'a, const N: usize>(
    summary: &Summary,
    columns: [&str; N],
    rows: impl Iterator<Item = [Cow<'a, str>; N]>,
    mut out: impl Write,
) -> io::Result<()> {
    let width = columns.iter().position(|name| name.starts_with("base_") && summary.base_total.is_none()).unwrap_or(N);
    // Without a byte order mark, Excel reads the ellipses of shortened names as another encoding.
    out.write_all("\u{feff}".as_bytes())?;
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(
        columns[..width].iter().map(|name| name.replace('*', &format!("_{}", summary.metric.unit.name()))),
    )?;
    for row in rows {
        csv.write_record(row[..width].iter().map(|cell| cell.as_bytes()))?;
    }
    csv.flush()
}

impl Table {
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        fn optional(field: &Field<1, Option<String>>) -> Cow<'_, str> {
            text(field.0.as_ref().and_then(Option::as_deref).unwrap_or(""))
        }
        let rows = self.rows.iter().map(|row| {
            let [own, total, base_self, base_total] =
                [Some(row.own), Some(row.total), row.base_self, row.base_total].map(number);
            [
                text(&row.frame.name),
                optional(&row.frame.binary),
                optional(&row.frame.file),
                own,
                total,
                base_self,
                base_total,
            ]
        });
        write(&self.summary, ["name", "binary", "file", "self*", "total*", "base_self*", "base_total*"], rows, out)
    }
}

impl Kernels {
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let rows = self.rows.iter().map(|row| {
            let share = Some(Amount(row.total.0 / self.summary.matched.0)).filter(|share| share.0.is_finite());
            let [mean, min, max, p50, p95] =
                [&row.mean, &row.min, &row.max, &row.p50, &row.p95].map(|field| number(field.0.flatten()));
            let [count, total, share, base_count, base_total] =
                [Some(row.count), Some(row.total), share, row.base_count, row.base_total].map(number);
            [text(&row.name), count, total, share, mean, min, max, p50, p95, base_count, base_total]
        });
        let columns =
            ["name", "count", "total*", "share", "mean*", "min*", "max*", "p50*", "p95*", "base_count", "base_total*"];
        write(&self.summary, columns, rows, out)
    }
}
