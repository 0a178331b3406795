//! Copies an SQLite store that is in use.

use std::path::Path;

use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use super::database::{SQLITE_FILE, create_private_dir};
use super::{Location, StoreError};

/// Writes the data as of one moment to a new data directory, while servers go on using it.
pub async fn back_up(location: &Location, target: &Path) -> Result<(), StoreError> {
    let (source, copy) = (location.data.join(SQLITE_FILE), target.join(SQLITE_FILE));
    if location.database.is_some() || location.blobs.is_some() {
        return Err(StoreError::Failed(
            "this copies SQLite data alone; back up PostgreSQL with pg_dump, and a bucket with its own tools".into(),
        ));
    }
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
