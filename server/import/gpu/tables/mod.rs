//! Device work from the tables that GPU profilers write, as CSV or as aligned text.

mod cells;
mod layouts;
mod ncu_text;
mod number;
mod rows;
mod table;

use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::each_line;
use crate::profile::{Builder, ImportError};
use layouts::{NVPROF, RowsAre};
use ncu_text::NcuText;
use rows::{DAMAGED, DeviceRows};
use table::{Line, Table};

type Result<T> = std::result::Result<T, ImportError>;

/// What the tools print before their tables, which may be far down.
const BANNERS: [&str; 3] = ["== NVPROF is profiling process", "==PROF== Connected to process", "==PROF== Profiling"];

pub fn recognise(head: &Head) -> bool {
    let is_sign = |line: &str| {
        Table::starting_at(line).is_some()
            || ncu_text::is_kernel_line(line)
            || line.starts_with("==") && BANNERS.iter().any(|banner| line.contains(banner))
    };
    head.is_text() && head.lines().any(is_sign)
}

struct AcceptedTable {
    titles: Vec<String>,
    rows: RowsAre,
}

#[derive(Default)]
struct Reader {
    table: Option<Table>,
    /// The tables of device work so far. Tables with the same titles are listed once.
    accepted: Vec<AcceptedTable>,
    /// Whether the latest heading is of a section whose tables only look like device work.
    is_in_host_section: bool,
    /// Early versions of `nsys` name the unit in a table's heading.
    heading_has_nanoseconds: bool,
    ncu_text: NcuText,
    rows: DeviceRows,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<()> {
    let mut reader = Reader::default();
    each_line(source, builder.limits.max_line, |line, number| {
        reader.read_line(line, builder).map_err(|error| error.within(format_args!("line {number}")))
    })?;
    reader.ncu_text.finish(&mut reader.rows.join, builder);
    reader.rows.finish(builder)
}

impl Reader {
    fn read_line(&mut self, line: &str, builder: &mut Builder) -> Result<()> {
        let text = line.trim_matches([' ', '\t', ',', ';', '"']);
        if text.starts_with("==")
            || text.starts_with("Processing [")
            || text.contains(" Statistics") && self.is_between_rows()
        {
            self.read_heading(text, builder);
        }
        // A quoted cell is a name, whatever it starts with.
        let is_quoted_row = self.table.is_some() && line.starts_with('"') && text.contains("\",");
        if text.is_empty() || text.starts_with(['=', '#']) && !is_quoted_row {
            return Ok(());
        }
        if self.table.is_none() && self.ncu_text.read_line(line, &mut self.rows.join, builder)? {
            return Ok(());
        }
        let may_be_header = self.table.is_none() || !text.starts_with(|c: char| c.is_ascii_digit());
        if may_be_header && let Some(table) = Table::starting_at(line) {
            self.table = self.accept(table, builder);
            return Ok(());
        }
        let Some(table) = &mut self.table else { return Ok(()) };
        if table.splitter.is_aligned() && cells::is_ruler(line) {
            // A ruler below a row is a table's lower edge, or is under the header of a table that we do not know.
            if table.has_rows {
                self.table = None
            } else {
                table.splitter.set_ruler(line)
            }
            return Ok(());
        }
        match table.load(line) {
            Line::Units | Line::Other => {}
            Line::Damaged => builder.skip(DAMAGED, 1),
            Line::Row => self.rows.add(table, builder)?,
        }
        Ok(())
    }

    fn is_between_rows(&self) -> bool {
        self.table.as_ref().is_none_or(|table| table.splitter.is_aligned())
    }

    fn read_heading(&mut self, text: &str, builder: &mut Builder) {
        let has_any = |words: &[&str]| words.iter().any(|word| text.contains(word));
        // The messages of Nsight Compute and nvprof can fall between the rows of a table.
        self.table.take_if(|table| match table.layout.format {
            "ncu" => false,
            "nvprof" => text.ends_with(':') || has_any(&["NVPROF", "Profiling", "Device \"", " Statistics"]),
            _ => true,
        });
        if has_any(&["API calls:", "NVTX result:", "OpenACC", "API Statistics"]) {
            self.is_in_host_section = true;
        } else if has_any(&["Profiling result:", " Statistics", "Processing ["]) {
            self.is_in_host_section = false;
        }
        self.heading_has_nanoseconds = text.contains("(nanoseconds)");
        if text.starts_with("==PROF==") {
            builder.about.format = "ncu".into();
        } else if text.contains("NVPROF") {
            self.rows.command_for_device_time.get_or_insert(NVPROF);
        }
    }

    /// The table, if its rows are device work that no earlier table has.
    fn accept(&mut self, mut table: Table, builder: &mut Builder) -> Option<Table> {
        let rows = if self.is_in_host_section { RowsAre::HostCalls(NVPROF) } else { table.layout.rows };
        if let RowsAre::HostCalls(command) = rows {
            self.rows.command_for_device_time.get_or_insert(command);
            return None;
        }
        let is_repeated = self.accepted.iter().any(|earlier| earlier.titles == table.titles);
        if is_repeated && matches!(table.layout.format, "nsys" | "nvprof") {
            builder.warn("The file has several tables of one kind, as of several runs or devices. They are added up.");
        } else if !is_repeated && self.accepted.iter().any(|earlier| earlier.rows.overlaps(rows)) {
            builder.skip("further tables of device work", 1);
            return None;
        }
        if !is_repeated {
            self.accepted.push(AcceptedTable { titles: table.titles.clone(), rows });
        }
        if self.heading_has_nanoseconds {
            table.set_missing_units("ns");
        }
        self.rows.table_count += 1;
        builder.about.format = table.layout.format.into();
        Some(table)
    }
}
