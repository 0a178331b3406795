//! Lays a reply's text out, for a terminal or as Markdown.

use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};

use super::markdown::{code_span, plain_text};
use super::printable::printable;
use super::{Item, Part, Table, Tone};

/// The widest column of text that is padded. A longer cell pushes the rest of its own row aside.
const MAX_PADDING: usize = 60;

#[derive(Clone, Copy, Default)]
pub struct Layout<'a> {
    pub is_markdown: bool,
    /// The address of the profile's page, if it is on a server.
    pub page: Option<&'a str>,
}

impl Layout<'_> {
    /// Without the escape sequences for bold and colour.
    pub fn plain(self, parts: &[Part]) -> String {
        let mut styled = Vec::new();
        self.write(parts, &mut styled).expect("writing to memory does not fail");
        anstream::adapter::strip_str(&String::from_utf8_lossy(&styled)).to_string()
    }

    pub fn write(self, parts: &[Part], out: &mut dyn Write) -> io::Result<()> {
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            match part {
                Part::Sentence(text) => writeln!(out, "{}", self.text(text))?,
                Part::Table(table) => {
                    self.write_heading(&table.heading, out)?;
                    if self.is_markdown { write_markdown_table(table, out) } else { write_table(table, out) }?;
                }
                Part::List { heading, items } => {
                    self.write_heading(heading, out)?;
                    items.iter().try_for_each(|item| self.write_item(item, out))?;
                }
            }
        }
        Ok(())
    }

    fn text(self, text: &str) -> String {
        if self.is_markdown { plain_text(text) } else { printable(text) }
    }

    fn write_heading(self, heading: &str, out: &mut dyn Write) -> io::Result<()> {
        let bold = if self.is_markdown { "**" } else { "" };
        if heading.is_empty() { Ok(()) } else { writeln!(out, "{bold}{}{bold}\n", self.text(heading)) }
    }

    fn write_item(self, Item { text, view }: &Item, out: &mut dyn Write) -> io::Result<()> {
        let link = match self.page.zip(view.as_ref()).map(|(page, view)| printable(&format!("{page}?{view}"))) {
            Some(link) if self.is_markdown => format!(" [Show](<{link}>)"),
            Some(link) => format!("\n  {link}"),
            None => String::new(),
        };
        writeln!(out, "- {}{link}", self.text(text))
    }
}

struct WrittenColumn {
    is_text: bool,
    /// The title comes first.
    cells: Vec<String>,
}

/// Figures come before texts, since names may be of any length.
fn written_columns(table: &Table) -> Vec<WrittenColumn> {
    let columns = table.columns.iter().map(|column| {
        let cells = [column.title.clone()].into_iter().chain((0..table.row_count).map(&column.cell));
        WrittenColumn { is_text: column.is_text, cells: cells.map(|cell| printable(&cell)).collect() }
    });
    let mut columns: Vec<WrittenColumn> = columns.collect();
    columns.sort_by_key(|column| column.is_text);
    columns
}

fn write_table(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    let columns = written_columns(table);
    let width = |column: &WrittenColumn| column.cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = columns.iter().map(|column| width(column).min(MAX_PADDING)).collect();
    for line in 0..=table.row_count {
        let style = match line.checked_sub(1).map(&table.tone) {
            None => Style::new().bold(),
            Some(Tone::Plain) => Style::new(),
            Some(Tone::Grew) => AnsiColor::Red.on_default(),
            Some(Tone::Shrank) => AnsiColor::Blue.on_default(),
        };
        let (mut figures, mut texts) = (String::new(), String::new());
        for (WrittenColumn { is_text, cells }, width) in columns.iter().zip(&widths) {
            match is_text {
                true => texts += &format!("{:width$}  ", cells[line]),
                false => figures += &format!("{:>width$}  ", cells[line]),
            }
        }
        writeln!(out, "{style}{figures}{style:#}{}", texts.trim_end())?;
    }
    Ok(())
}

fn write_markdown_table(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    let columns = written_columns(table);
    let mut write_line = |cell: &dyn Fn(&WrittenColumn) -> String| {
        writeln!(out, "| {} |", columns.iter().map(cell).collect::<Vec<_>>().join(" | "))
    };
    write_line(&|column| plain_text(&column.cells[0]))?;
    write_line(&|column| if column.is_text { "---" } else { "---:" }.into())?;
    (1..=table.row_count).try_for_each(|line| {
        write_line(&|column| match &column.cells[line] {
            cell if column.is_text && !cell.is_empty() => code_span(cell),
            cell => cell.clone(),
        })
    })
}
