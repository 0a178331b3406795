//! A table's columns are declared once, for CSV and for a terminal.

use std::rc::Rc;

use super::percent;
use crate::profile::{Amount, Unit};

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    /// Exact numbers, with the unit in the column's title.
    Csv,
    /// Rounded figures with their units, for people.
    Text,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Grew,
    Shrank,
}

/// Cells are made only as they are written.
pub struct Table<'a> {
    pub heading: String,
    pub row_count: usize,
    pub columns: Vec<Column<'a>>,
    pub tone: Box<dyn Fn(usize) -> Tone + 'a>,
}

pub struct Column<'a> {
    pub title: String,
    /// Whether the cells hold a profile's own text, and not figures.
    pub is_text: bool,
    pub cell: Box<dyn Fn(usize) -> String + 'a>,
}

/// Makes a [`Table`].
pub struct Columns<'a, Row> {
    rows: Rc<[Row]>,
    medium: Medium,
    table: Table<'a>,
    /// Whether a figure that is absent or zero is left blank for people, since most rows have none.
    has_blanks: bool,
}

impl<'a, Row: 'a> Columns<'a, Row> {
    pub fn new(rows: impl IntoIterator<Item = Row>, medium: Medium) -> Self {
        let rows: Rc<[Row]> = rows.into_iter().collect();
        let tone = Box::new(|_| Tone::Plain);
        Self {
            table: Table { heading: String::new(), row_count: rows.len(), columns: Vec::new(), tone },
            rows,
            medium,
            has_blanks: false,
        }
    }

    pub fn with_blanks(self) -> Self {
        Self { has_blanks: true, ..self }
    }

    fn add(&mut self, title: String, is_text: bool, cell: impl Fn(&Row) -> String + 'a) {
        let rows = self.rows.clone();
        self.table.columns.push(Column { title, is_text, cell: Box::new(move |row| cell(&rows[row])) });
    }

    pub fn text(&mut self, title: &str, cell: impl Fn(&Row) -> String + 'a) {
        self.add(title.into(), true, cell);
    }

    /// A figure that is written out already.
    pub fn figure(&mut self, title: &str, cell: impl Fn(&Row) -> String + 'a) {
        self.add(title.into(), false, cell);
    }

    /// `readable` writes a value for people.
    pub fn number(
        &mut self,
        title: &str,
        readable: impl Fn(f64) -> String + 'a,
        value: impl Fn(&Row) -> Option<Amount> + 'a,
    ) {
        match self.medium {
            Medium::Csv => self.figure(title, move |row| value(row).map(|value| value.to_string()).unwrap_or_default()),
            Medium::Text if self.has_blanks => self.figure(&title.replace('_', " "), move |row| {
                value(row).filter(|value| value.0 != 0.0).map(|value| readable(value.0)).unwrap_or_default()
            }),
            Medium::Text => self
                .figure(&title.replace('_', " "), move |row| value(row).map_or("-".into(), |value| readable(value.0))),
        }
    }

    pub fn amount(&mut self, title: &str, unit: Unit, value: impl Fn(&Row) -> Option<Amount> + 'a) {
        let title = if self.medium == Medium::Csv { format!("{title}_{}", unit.name()) } else { title.into() };
        self.number(&title, move |value| Amount(value).readable(unit), value);
    }

    pub fn count(&mut self, title: &str, value: impl Fn(&Row) -> Option<Amount> + 'a) {
        self.number(title, |value| Amount(value).readable(Unit::Count), value);
    }

    /// The share of `whole` that the column before has.
    pub fn share(&mut self, whole: Amount, part: impl Fn(&Row) -> Amount + 'a) {
        let title = if self.medium == Medium::Csv { "share" } else { "" };
        self.number(
            title,
            |share| percent(share, 1.0),
            move |row| (whole.0 != 0.0).then(|| Amount(part(row).0 / whole.0)),
        );
    }

    pub fn tone(&mut self, tone: impl Fn(&Row) -> Tone + 'a) {
        let rows = self.rows.clone();
        self.table.tone = Box::new(move |row| tone(&rows[row]));
    }

    pub fn under(self, heading: String) -> Table<'a> {
        Table { heading, ..self.table }
    }
}
