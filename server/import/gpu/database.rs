//! Reads the tables of an uploaded SQLite database, which is not trusted.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use foldhash::HashMap;
use futures_util::TryStreamExt;
use sqlx::sqlite::{SqliteConnectOptions, SqliteRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Row as _, SqliteConnection};
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;

use super::DeviceWork;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::build::spans::Span;
use crate::profile::{FrameId, ImportError};

pub const SQLITE: &[u8] = b"SQLite format 3\0";
/// Reading a table takes a step or two a byte. A view that takes many more will not end.
const STEPS_PER_BYTE: i64 = 20;
const STEPS_PER_CHECK: i32 = 1000;

/// Whether this is a database whose schema, which comes first, names the table.
pub fn has_table(head: &Head, table: &str) -> bool {
    head.bytes.starts_with(SQLITE) && head.text.contains(table)
}

pub struct Database {
    connection: SqliteConnection,
    runtime: Runtime,
    steps_left: Arc<AtomicI64>,
    _file: NamedTempFile,
}

/// A column that the table lacks reads as NULL.
pub struct DatabaseRow<'a> {
    names: &'a [&'a str],
    cells: SqliteRow,
}

impl DatabaseRow<'_> {
    fn place(&self, name: &str) -> usize {
        self.names.iter().position(|&known| known == name).unwrap_or(usize::MAX)
    }

    pub fn get(&self, name: &str) -> Option<i64> {
        self.cells.try_get(self.place(name)).ok()?
    }

    pub fn int(&self, name: &str) -> i64 {
        self.get(name).unwrap_or(0)
    }

    pub fn size(&self, name: &str) -> Option<u32> {
        self.get(name)?.try_into().ok()
    }

    pub fn sizes(&self, [x, y, z]: [&str; 3]) -> Option<[u32; 3]> {
        Some([self.size(x)?, self.size(y)?, self.size(z)?])
    }

    pub fn text(&self, name: &str) -> String {
        let bytes = self.cells.try_get_unchecked::<Option<&[u8]>, _>(self.place(name));
        String::from_utf8_lossy(bytes.ok().flatten().unwrap_or_default()).into()
    }

    /// The call or range that lasts from this row's `start` to its `end`.
    pub fn span(&self, frame: FrameId, call: u32) -> Span {
        Span::new(self.int("start"), self.int("end"), frame, call)
    }

    /// The device activity that lasts from this row's `start` to its `end`.
    pub fn work(&self, frame: FrameId, call: u32, config: u32) -> DeviceWork {
        DeviceWork { start: self.int("start"), end: self.int("end"), frame, call, config, ..DeviceWork::default() }
    }
}

fn damaged(error: sqlx::Error) -> ImportError {
    ImportError::unreadable(format_args!("the database is damaged or cut short ({error}); export or copy it again"))
}

impl Database {
    pub fn open(source: &mut InputStream) -> Result<Self, ImportError> {
        let (file, runtime) = (source.spool()?, tokio::runtime::Builder::new_current_thread().enable_time().build()?);
        let size = file.as_file().metadata()?.len() as i64;
        let steps_left = Arc::new(AtomicI64::new(size * STEPS_PER_BYTE + 1_000_000));
        let options =
            SqliteConnectOptions::new().filename(file.path()).read_only(true).immutable(true).row_buffer_size(4096);
        let connection = runtime.block_on(async {
            let mut connection = options.pragma("trusted_schema", "OFF").disable_statement_logging().connect().await?;
            let left = steps_left.clone();
            let goes_on = move || left.fetch_sub(STEPS_PER_CHECK.into(), Ordering::Relaxed) > 0;
            connection.lock_handle().await?.set_progress_handler(STEPS_PER_CHECK, goes_on);
            Ok(connection)
        });
        Ok(Self { connection: connection.map_err(damaged)?, runtime, steps_left, _file: file })
    }

    /// Calls `each` with the rows of a table, if there is one. `columns` are apart by spaces.
    pub fn each(
        &mut self,
        table: &'static str,
        columns: &str,
        mut each: impl FnMut(&DatabaseRow),
    ) -> Result<(), ImportError> {
        let names: Vec<&str> = columns.split_whitespace().collect();
        let read = self.runtime.block_on(async {
            let present = sqlx::query_scalar("SELECT name FROM pragma_table_info($1)").bind(table);
            let present: Vec<String> = present.fetch_all(&mut self.connection).await?;
            if present.is_empty() {
                return Ok(());
            }
            // An expression has no declared type, which sqlx would panic on if it were not UTF-8.
            let cell = |name: &&str| {
                if present.iter().any(|has| has.eq_ignore_ascii_case(name)) {
                    format!("+\"{name}\" AS \"{name}\"")
                } else {
                    "NULL".into()
                }
            };
            let select = format!("SELECT {} FROM {table}", names.iter().map(cell).collect::<Vec<_>>().join(", "));
            let mut rows = sqlx::query(AssertSqlSafe(select)).fetch(&mut self.connection);
            while let Some(cells) = rows.try_next().await? {
                each(&DatabaseRow { names: &names, cells });
            }
            Ok(())
        });
        read.map_err(|error| match self.steps_left.load(Ordering::Relaxed) {
            ..=0 => ImportError::unreadable(format_args!(
                "{table} is a view that does not end, which no profiler writes; export the database again"
            )),
            _ => damaged(error),
        })
    }

    /// The text in the second of two columns, by the number in the first.
    pub fn texts(&mut self, table: &'static str, columns: &'static str) -> Result<Texts, ImportError> {
        let (mut texts, (id, text)) = (HashMap::default(), columns.split_once(' ').unwrap_or_default());
        self.each(table, columns, |row| drop(texts.insert(row.int(id), row.text(text))))?;
        Ok(Texts(texts))
    }
}

pub struct Texts(HashMap<i64, String>);

impl Texts {
    /// Empty if there is none.
    pub fn get(&self, id: Option<i64>) -> &str {
        id.and_then(|id| self.0.get(&id)).map_or("", String::as_str)
    }
}
