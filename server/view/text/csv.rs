//! A table as CSV.

use std::io::{self, Write};

use super::table::{Column, Table};

/// A spreadsheet runs a cell that starts like a formula, and turns `1e5` or `007` into another number, unless an apostrophe
/// comes first. A plain whole number, such as a rank, reads the same either way.
fn as_text(cell: String) -> String {
    let is_active = cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r']);
    let is_plain_number = cell.parse::<u32>().is_ok_and(|number| number.to_string() == cell);
    if is_active || !is_plain_number && cell.parse::<f64>().is_ok_and(f64::is_finite) {
        format!("'{cell}")
    } else {
        cell
    }
}

impl Table<'_> {
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        // Without a byte order mark, Excel reads the ellipses of shortened names as another encoding.
        out.write_all("\u{feff}".as_bytes())?;
        let mut csv = csv::Writer::from_writer(out);
        let mut write_row = |cells: Vec<String>| {
            csv.write_record(cells).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            })
        };
        write_row(self.columns.iter().map(|column| as_text(column.title.clone())).collect())?;
        for row in 0..self.row_count {
            let cell = |Column { is_text, cell, .. }: &Column| if *is_text { as_text(cell(row)) } else { cell(row) };
            write_row(self.columns.iter().map(cell).collect())?;
        }
        csv.flush()
    }
}
