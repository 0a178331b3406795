//! One reader for every GPU profiler's CSV, also as a spreadsheet saves it again.

use csv_core::ReadFieldResult;
use foldhash::HashSet;

use super::csv_layouts::{LAYOUTS, Layout, NVPROF, ROCPROF, Role, TITLES, scale};
use super::{Join, Summed, Work, blocks, device_frame, dimensions, unitrace};
use crate::import::lines::{each_line, excerpt};
use crate::import::{Head, Source, decimal};
use crate::profile::{Builder, ImportError, LaunchConfig, Spread};

const DAMAGED: &str = "lines that are cut off or are no row of the table";

type Result<T> = std::result::Result<T, ImportError>;

pub fn recognise(head: &Head) -> bool {
    head.is_text() && head.lines().any(|line| Table::starting_at(line).is_some())
}

/// Splits a line at a time, so that a stray quote in a program's output cannot swallow rows.
struct Splitter {
    reader: csv_core::Reader,
    delimiter: u8,
}

impl Splitter {
    fn new(delimiter: u8) -> Self {
        Self { reader: csv_core::ReaderBuilder::new().delimiter(delimiter).build(), delimiter }
    }

    fn split(&mut self, line: &str) -> Vec<String> {
        let (mut rest, mut cells) = (line.trim_start_matches(' ').as_bytes(), Vec::new());
        let (mut cell, mut length) = (vec![0; rest.len() + 1], 0);
        self.reader.reset();
        loop {
            let (result, read, written) = self.reader.read_field(rest, &mut cell[length..]);
            (rest, length) = (&rest[read..], length + written);
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::Field { .. } => {
                    cells.push(String::from_utf8_lossy(&cell[..std::mem::take(&mut length)]).into())
                }
                ReadFieldResult::End | ReadFieldResult::OutputFull => return cells,
            }
        }
    }
}

struct Table {
    layout: &'static Layout,
    splitter: Splitter,
    titles: Vec<String>,
    units: Vec<String>,
    /// The column of each role.
    columns: Vec<Option<usize>>,
    cells: Vec<String>,
}

impl Table {
    fn starting_at(line: &str) -> Option<Self> {
        let line = line.to_lowercase();
        let mut layouts =
            LAYOUTS.iter().filter(|layout| layout.signature.iter().all(|title| line.contains(title))).peekable();
        layouts.peek()?;
        let delimiter =
            [b'\t', b';', b','].into_iter().max_by_key(|&sign| line.bytes().filter(|&byte| byte == sign).count())?;
        let mut splitter = Splitter::new(delimiter);
        let (mut titles, units): (Vec<String>, Vec<String>) = (splitter.split(&line).iter())
            .map(|cell| {
                let cell = cell.trim().trim_matches('"');
                let split = cell
                    .strip_suffix([')', ']'])
                    .and_then(|cell| cell.rsplit_once(['(', '[']))
                    .filter(|(_, unit)| *unit != "%");
                split.map_or((cell.into(), String::new()), |(title, unit)| (title.trim().into(), unit.into()))
            })
            .unzip();
        while titles.pop_if(|title| title.is_empty()).is_some() {}
        let column = |title: &str| titles.iter().position(|has| has == title);
        let layout = layouts.find(|layout| layout.signature.iter().all(|title| column(title).is_some()))?;
        let columns = TITLES.iter().map(|aliases| aliases.split('|').find_map(column)).collect();
        Some(Self { layout, splitter, titles, units, columns, cells: Vec::new() })
    }

    fn has(&self, role: Role) -> bool {
        self.columns[role as usize].is_some()
    }

    /// Nsight Compute's rows stop before the columns about its rules.
    fn is_whole(&self) -> bool {
        let least = self.columns[Role::MetricValue as usize].map_or(self.titles.len(), |column| column + 1);
        (least..=self.titles.len()).contains(&self.cells.len())
    }

    fn text(&self, role: Role) -> &str {
        let cell = self.columns[role as usize].and_then(|column| self.cells.get(column)).map_or("", |cell| cell.trim());
        if cell == "None" { "" } else { cell }
    }

    /// A cell in nanoseconds, bytes or as it is. `None` if it holds no number.
    fn number(&self, role: Role) -> Result<Option<i64>> {
        let (text, format) = (self.text(role), self.layout.format);
        let Some(column) = self.columns[role as usize].filter(|_| text.starts_with(|c: char| c.is_ascii_digit()))
        else {
            return Ok(None);
        };
        let unit = if role == Role::MetricValue {
            self.text(Role::MetricUnit).to_lowercase()
        } else {
            self.units[column].clone()
        };
        let problem = |what: &str| {
            ImportError::unreadable(format_args!("{} in the column {:?} {what}", excerpt(text), self.titles[column]))
        };
        let is_time = matches!(role, Role::Start | Role::Time | Role::MetricValue);
        let (power, factor) = match scale(&unit, format) {
            Some(scale) => scale,
            None if is_time && (format != "rocprof" || !unit.is_empty()) => {
                return Err(problem("has no known unit of time; export the table again, with its units"));
            }
            None => (0, 1),
        };
        let has_lost_digits = |(digits, exponent): (&str, &str)| {
            exponent.parse().is_ok_and(|exponent: usize| exponent > digits.len().saturating_sub(2))
        };
        if text.split_once(['E', 'e']).is_some_and(has_lost_digits) {
            return Err(problem("has lost digits in a spreadsheet; open the file that the profiler wrote"));
        }
        let text = text.replace([' ', '\u{a0}', '\u{202f}', '\''], "");
        let plain = match text.rfind([',', '.']).map(|at| (&text[..at], &text[at..=at], &text[at + 1..])) {
            None => text.clone(),
            Some((whole, sign, fraction)) => {
                let may_group = fraction.len() == 3
                    && !fraction.contains(['E', 'e'])
                    && whole.len() <= 3
                    && !whole.starts_with('0')
                    && format != "nvprof";
                let is_as_written = sign == "." && self.splitter.delimiter == b',';
                let is_whole = (power, factor) == (0, 1);
                let groups = whole.contains(sign) || may_group && is_whole && !is_as_written;
                if may_group && !is_whole && !is_as_written && is_time && format == "ncu" {
                    return Err(problem("could be a fraction or thousands; open the file that the profiler wrote"));
                }
                format!("{}{}{fraction}", whole.replace([',', '.'], ""), if groups { "" } else { "." })
            }
        };
        Ok(match factor {
            1 => decimal::scaled(&plain, power),
            _ => plain.parse::<f64>().ok().map(|value| (value * factor as f64).round() as i64),
        })
    }

    fn size(&self, role: Role) -> Option<u32> {
        self.number(role).ok()??.try_into().ok()
    }

    fn config(&self) -> LaunchConfig {
        let shape = |[x, y, z]: [Role; 3]| match self.size(x) {
            Some(first) => Some([first, self.size(y).unwrap_or(1), self.size(z).unwrap_or(1)]),
            None => dimensions(self.text(x)),
        };
        let (grid, block) =
            (shape([Role::GridX, Role::GridY, Role::GridZ]), shape([Role::BlockX, Role::BlockY, Role::BlockZ]));
        let shared_memory =
            self.size(Role::Shared).map(|size| size.saturating_add(self.size(Role::MoreShared).unwrap_or(0)));
        LaunchConfig {
            grid: if self.layout.format == "rocprof" { blocks(grid, block) } else { grid },
            block,
            registers: self.size(Role::Registers),
            shared_memory,
        }
    }
}

#[derive(Default)]
struct Reader {
    table: Option<Table>,
    /// The titles of the first table of device work. Others would count the same work again.
    chosen: Option<Vec<String>>,
    /// What to run, if the file turns out to hold only host calls.
    instead: Option<&'static str>,
    /// The number of rows so far, and the sums of their counts and times.
    sums: [i64; 3],
    launches: HashSet<String>,
    timed_launches: HashSet<String>,
    join: Join,
}

pub fn read(source: &mut Source, builder: &mut Builder) -> Result<()> {
    let mut reader = Reader::default();
    each_line(source, builder.limits.max_line, |line, number| {
        reader.line(line, builder).map_err(|error| error.within(format_args!("line {number}")))
    })?;
    builder.skip("launches without a duration", (reader.launches.len() - reader.timed_launches.len()) as u64);
    if reader.join.streams.is_empty() && reader.join.summed.is_empty() {
        let ncu = (builder.about.format == "ncu").then_some("ncu --csv --metrics gpu__time_duration.sum");
        return Err(ImportError::unreadable(match reader.instead.or(ncu) {
            Some(command) => {
                format!("the table holds host calls or counters, but no device time; `{command}` gives that")
            }
            None => "the table has a header but no whole row of device work; export it again".into(),
        }));
    }
    reader.join.finish(builder);
    Ok(())
}

impl Reader {
    fn line(&mut self, line: &str, builder: &mut Builder) -> Result<()> {
        let text = line.trim_matches([' ', '\t', ',', ';', '"']);
        if text.starts_with("==") || text.starts_with("Processing [") {
            // Nsight Compute's messages can fall between rows. The others' start another section.
            self.table.take_if(|table| table.layout.format != "ncu");
        }
        if text.is_empty() || text.starts_with(['=', '#']) {
            return Ok(());
        }
        let may_be_header = self.table.is_none() || !text.starts_with(|c: char| c.is_ascii_digit());
        if let Some(table) = may_be_header.then(|| Table::starting_at(line)).flatten() {
            self.instead = self.instead.or(table.layout.instead);
            self.table = table.layout.instead.is_none().then_some(table);
            if self
                .table
                .take_if(|table| *self.chosen.get_or_insert_with(|| table.titles.clone()) != table.titles)
                .is_some()
            {
                builder.skip("further tables of device work", 1);
            }
            if let Some(table) = &self.table {
                builder.about.format = table.layout.format.into();
            }
            return Ok(());
        }
        let Some(table) = &mut self.table else { return Ok(()) };
        table.cells = table.splitter.split(line);
        while table.cells.len() > table.titles.len() && table.cells.pop_if(|cell| cell.is_empty()).is_some() {}
        let extra = table.cells.len().saturating_sub(table.titles.len());
        if let Some(name) = table.columns[Role::Name as usize].filter(|_| extra > 0 && table.layout.format == "rocprof")
        {
            // Older rocprof does not quote a name that has commas.
            let whole = table.cells[name..=name + extra].join(",");
            table.cells.splice(name..=name + extra, [whole]);
        }
        let time = table.columns[Role::Time as usize].and_then(|column| table.cells.get(column));
        if time.is_some_and(|cell| scale(&cell.trim().to_lowercase(), "").is_some()) {
            table.units.iter_mut().zip(&table.cells).for_each(|(unit, cell)| *unit = cell.trim().to_lowercase());
        } else if !table.is_whole() || line.matches('"').count() % 2 == 1 {
            builder.skip(DAMAGED, 1);
        } else {
            self.row(builder)?;
        }
        Ok(())
    }

    fn row(&mut self, builder: &mut Builder) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        let (name, format) = (table.text(Role::Name), table.layout.format);
        let is_call = ["hip", "__hip"].iter().any(|prefix| {
            name.strip_prefix(prefix)
                .is_some_and(|rest| rest.starts_with(char::is_uppercase) && !rest.contains(['(', '.']))
        });
        if ["api calls", "cuda_api", "openacc (excl)", "range:"].contains(&&*table.text(Role::Type).to_lowercase()) {
            self.instead = Some(NVPROF);
            return Ok(());
        } else if format == "rocprof" && table.has(Role::Count) && (is_call || name.starts_with("hsa_")) {
            self.instead = Some(ROCPROF);
            builder.skip("rows of host calls", 1);
            return Ok(());
        } else if name.starts_with("[Unified Memory") || !unitrace::is_work(name) {
            builder.skip(if format == "unitrace" { unitrace::NOT_WORK } else { "rows of unified memory events" }, 1);
            return Ok(());
        }
        if table.has(Role::Metric) || table.has(Role::Counter) {
            let launch = format!("{} {}", table.text(Role::Process), table.text(Role::Launch));
            self.launches.insert(launch.clone());
            let is_time = table.has(Role::Counter)
                || ["duration", "gpu__time_duration.sum"].contains(&&*table.text(Role::Metric).to_lowercase());
            if !is_time || !self.timed_launches.insert(launch) {
                return Ok(());
            }
        }
        let (start, end) = (table.number(Role::Start)?, table.number(Role::End)?);
        let time = table
            .number(if table.has(Role::Metric) { Role::MetricValue } else { Role::Time })?
            .or_else(|| end?.checked_sub(start?));
        let count = if table.has(Role::Count) { table.number(Role::Count)? } else { Some(1) };
        let (Some(time @ 0..), Some(count), false) = (time, count, name.is_empty()) else {
            builder.skip(DAMAGED, 1);
            return Ok(());
        };
        let [rows, counts, times] = self.sums;
        let is_called_sum =
            ["total", "totals", "grand total", "sum"].contains(&name.trim_end_matches(':').to_lowercase().as_str());
        if rows > 0 && time == times && (is_called_sum || rows > 1 && count == counts) {
            builder.skip("rows that only sum the rows above them", 1);
            return Ok(());
        } else if is_called_sum && name.starts_with(char::is_uppercase) {
            builder.warn(format!("The row {name:?} is counted as a kernel. If it is a spreadsheet's sum, remove it."));
        }
        self.sums = [rows + 1, counts.saturating_add(count), times.saturating_add(time)];
        // NVIDIA's tools write `Tesla V100 (0)`.
        let named = table.text(Role::Device).strip_suffix(')').and_then(|device| device.rsplit_once(" ("));
        let (model, device) =
            named.unwrap_or((table.text(Role::DeviceName), table.text(Role::Device).trim_start_matches("Agent ")));
        builder.device(model.into());
        let labels = builder.labels([
            ("device", device),
            ("stream", table.text(Role::Stream)),
            ("process", table.text(Role::Process)),
        ]);
        let frame = device_frame(builder, name);
        let config = builder.launch_config(if format == "unitrace" { unitrace::config(name) } else { table.config() });
        if let Some(start) = start {
            self.join.streams.entry(labels).or_default().push(Work {
                start,
                end: start.saturating_add(time),
                frame,
                config,
                ..Work::default()
            });
        } else {
            let [min, max, median] = [Role::Min, Role::Max, Role::Median]
                .map(|role| table.number(role).ok().flatten().map(|time| time as f64));
            self.join.summed.entry(labels).or_default().push(Summed {
                frame,
                config,
                count: count as f64,
                total: time as f64,
                spread: Spread { min, max, median },
            });
        }
        Ok(())
    }
}
