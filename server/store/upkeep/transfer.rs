//! Copies an SQLite store to PostgreSQL and a bucket.

use std::fs::File;

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Column, Executor, Row};

use crate::store::backend::blobs::Blobs;
use crate::store::backend::database::existing_sqlite_file;
use crate::store::error::missing_chunk;
use crate::store::{Database, Location, StoreError};

/// Returns the number of profiles. The target gets all of them or none, so it can be run again.
pub async fn transfer(location: &Location) -> Result<i64, StoreError> {
    let refuse = |message: &str| Err(StoreError::Failed(message.into()));
    if location.database.is_none() || existing_sqlite_file(&location.data).is_err() {
        return refuse("name the SQLite store with --data, and its new place with --database");
    }
    let lock = File::create(location.data.join("server.lock"))?;
    if lock.try_lock().is_err() {
        return refuse("a server is using the SQLite store; stop it first, so that no upload is left behind");
    }
    let (source, target) = (Database::sqlite(&location.data).await?, Database::open(location).await?);
    let count = async |database: &Database| {
        sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM profiles").fetch_one(&database.read).await
    };
    if count(&target).await? > 0 {
        return refuse("the target already holds profiles; transfer into an empty database");
    }
    let (from, to) = (Blobs::open(source.clone(), location).await?, Blobs::open(target.clone(), location).await?);
    for id in sqlx::query_scalar::<_, String>("SELECT id FROM blobs WHERE in_use = 1").fetch_all(&source.read).await? {
        let place = from.place(&id).await?.ok_or_else(missing_chunk)?;
        // An earlier try may have left some of it. Objects in the bucket are simply written again.
        for table in ["DELETE FROM chunks WHERE blob = $1", "DELETE FROM blobs WHERE id = $1"] {
            sqlx::query(table).bind(&id).execute(&target.write).await?;
        }
        for number in 0..place.chunks {
            to.put(&id, number, from.get(&id, place, number).await?).await?;
        }
        sqlx::query("UPDATE blobs SET in_use = 1 WHERE id = $1").bind(&id).execute(&target.write).await?;
    }
    let mut transaction = target.begin().await?;
    for table in ["profiles", "tags", "links", "presets", "tokens"] {
        let mut rows = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(&source.read);
        while let Some(row) = rows.try_next().await? {
            let (names, places): (Vec<_>, Vec<_>) =
                row.columns().iter().map(|column| (column.name(), format!("${}", column.ordinal() + 1))).unzip();
            let mut insert = sqlx::query(AssertSqlSafe(format!(
                "INSERT INTO {table} ({}) VALUES ({})",
                names.join(", "),
                places.join(", ")
            )));
            for at in 0..row.len() {
                insert = match row.try_get::<i64, _>(at) {
                    Ok(number) => insert.bind(number),
                    Err(_) => insert.bind(row.try_get::<String, _>(at)?),
                };
            }
            insert.execute(&mut *transaction).await?;
        }
    }
    transaction.execute("SELECT setval('profiles_seq_seq', MAX(seq)) FROM profiles HAVING COUNT(*) > 0").await?;
    transaction.commit().await?;
    source.close().await;
    Ok(count(&target).await?)
}
