//! Opens and migrates the database.

use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Any, AnyPool, ConnectOptions, Executor, Transaction};

use super::StoreError;

static SQLITE_MIGRATIONS: Migrator = sqlx::migrate!("migrations/sqlite");
pub const SQLITE_FILE: &str = "emberview.db";

#[derive(Args, Clone)]
#[command(next_help_heading = "Storage")]
pub struct Location {
    /// Where profiles are kept
    #[arg(long, env = "EMBERVIEW_DATA", value_name = "DIR", global = true, default_value_os_t = default_data())]
    pub data: PathBuf,
}

fn default_data() -> PathBuf {
    dirs::data_dir().unwrap_or_default().join("emberview")
}

#[derive(Clone)]
pub struct Database {
    pub(super) read: AnyPool,
    /// One connection, so that writers queue here and never meet in SQLite.
    pub(super) write: AnyPool,
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        const SQLITE_FULL: &str = "13";
        match &error {
            sqlx::Error::Database(inner) if inner.code().is_some_and(|code| code == SQLITE_FULL) => Self::DiskFull,
            sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => {
                Self::Unavailable(error.to_string())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<MigrateError> for StoreError {
    fn from(error: MigrateError) -> Self {
        Self::Failed(match error {
            MigrateError::VersionMissing(_) => {
                "the data is from a newer release of emberview, and is left as it is; upgrade to open it".into()
            }
            error => format!("the database cannot be migrated: {error}"),
        })
    }
}

/// Profiles show private code, so only their owner may read the directory.
pub(super) fn create_private_dir(path: &Path) -> Result<(), StoreError> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let created = builder.recursive(true).create(path);
    created.map_err(|error| {
        StoreError::Failed(format!("{} cannot be created: {error}; choose another with --data", path.display()))
    })
}

impl Database {
    pub async fn open(location: &Location) -> Result<Self, StoreError> {
        sqlx::any::install_default_drivers();
        create_private_dir(&location.data)?;
        let file = std::path::absolute(location.data.join(SQLITE_FILE))?;
        let url = SqliteConnectOptions::new().filename(file).create_if_missing(true).to_url_lossy();
        let pool = |connections| {
            let options = AnyPoolOptions::new().max_connections(connections).acquire_timeout(Duration::from_secs(60));
            let options = options.test_before_acquire(false).after_connect(|connection, _| {
                // A commit is on disk before it is acknowledged, and the log shrinks after a large upload.
                let settings =
                    "PRAGMA busy_timeout = 30000; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 4194304";
                Box::pin(async move { connection.execute(settings).await.map(drop) })
            });
            Ok::<_, sqlx::Error>(
                options.connect_lazy_with(AnyConnectOptions::from_url(&url)?.disable_statement_logging()),
            )
        };
        let database = Self { read: pool(4)?, write: pool(1)? };
        if sqlx::query_scalar::<_, i64>("PRAGMA page_count").fetch_one(&database.write).await? == 0 {
            database.write.execute("PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL").await?;
        }
        database.write.execute("PRAGMA journal_mode = WAL").await?;
        SQLITE_MIGRATIONS.run(&database.write).await?;
        Ok(database)
    }

    /// Takes the write lock at once: another process may share the file.
    pub(super) async fn begin(&self) -> Result<Transaction<'static, Any>, StoreError> {
        Ok(self.write.begin_with("BEGIN IMMEDIATE").await?)
    }

    /// Gives the pages of deleted rows back to the file system.
    pub(super) async fn shrink(&self) -> Result<(), StoreError> {
        self.write.execute("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE)").await?;
        Ok(())
    }

    /// Writes the data as of one moment to a new data directory, while servers go on using it.
    pub async fn back_up(location: &Location, target: &Path) -> Result<(), StoreError> {
        let (source, copy) = (location.data.join(SQLITE_FILE), target.join(SQLITE_FILE));
        if !source.exists() {
            return Err(StoreError::Failed(format!(
                "{} holds no data; name the server's directory with --data",
                location.data.display()
            )));
        }
        if copy.exists() {
            return Err(StoreError::Failed(format!("{} already holds data; choose a new directory", target.display())));
        }
        create_private_dir(target)?;
        // This neither migrates nor writes, so it also copies the data of an older server that is running.
        let mut connection = SqliteConnectOptions::new().filename(source).read_only(true).connect().await?;
        let unfinished = tempfile::NamedTempFile::new_in(target)?;
        sqlx::query("VACUUM INTO $1").bind(unfinished.path().to_string_lossy()).execute(&mut connection).await?;
        unfinished.as_file().sync_all()?;
        unfinished.persist_noclobber(copy).map_err(|error| error.error)?;
        Ok(())
    }

    pub async fn close(&self) {
        self.read.close().await;
        self.write.close().await;
    }
}
