//! The source files that are attached to a profile. They are in neither its original nor its model.

use sqlx::{AnyConnection, FromRow};

use super::profiles::not_found;
use crate::profile::ImportError;
use crate::store::upkeep::retention::Addition;
use crate::store::{Store, StoreError};
use crate::view::SourceText;

#[derive(FromRow)]
pub struct AttachedFile {
    pub path: String,
    pub size: i64,
}

async fn profile_seq(connection: &mut AnyConnection, id: &str) -> Result<i64, StoreError> {
    let select = sqlx::query_scalar("SELECT seq FROM profiles WHERE id = $1").bind(id);
    select.fetch_optional(connection).await?.ok_or_else(|| not_found(id))
}

impl Store {
    /// Fails if all of the profile's files would have more than `max_bytes`. Returns false, and changes nothing, if the
    /// profile has the file already and `may_replace` is false.
    pub async fn attach_source(
        &self,
        id: &str,
        source: &SourceText,
        may_replace: bool,
        max_bytes: u64,
    ) -> Result<bool, StoreError> {
        let path = &source.path;
        self.database.check_disk_space().await?;
        let mut transaction = self.database.begin_exclusive().await?;
        let seq = profile_seq(&mut transaction, id).await?;
        let delete = sqlx::query("DELETE FROM source_files WHERE profile = $1 AND path = $2").bind(seq).bind(path);
        if delete.execute(&mut *transaction).await?.rows_affected() > 0 && !may_replace {
            return Ok(false);
        }
        let others =
            sqlx::query_scalar("SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM source_files WHERE profile = $1");
        let others: i64 = others.bind(seq).fetch_one(&mut *transaction).await?;
        if others as u64 + source.text.len() as u64 > max_bytes {
            return Err(ImportError::past_size("the source of one profile", max_bytes, "--max-source").into());
        }
        let insert =
            sqlx::query("INSERT INTO source_files (profile, path, size, is_newer, text) VALUES ($1, $2, $3, $4, $5)");
        let insert = insert.bind(seq).bind(path).bind(source.text.len() as i64).bind(i64::from(source.is_newer));
        insert.bind(&source.text).execute(&mut *transaction).await?;
        self.check_retention_keeps(&mut transaction, Addition::Profile(seq)).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// The text of the first of `paths` that is attached.
    pub async fn source_text(&self, id: &str, paths: &[String]) -> Result<Option<SourceText>, StoreError> {
        for path in paths.iter().filter(|path| !path.contains('\0')) {
            let select = sqlx::query_as(
                "SELECT text, is_newer FROM source_files WHERE profile = (SELECT seq FROM profiles WHERE id = $1) AND path = $2",
            );
            let found: Option<(String, i64)> = select.bind(id).bind(path).fetch_optional(&self.database.read).await?;
            if let Some((text, is_newer)) = found {
                return Ok(Some(SourceText { path: path.clone(), text, is_newer: is_newer != 0 }));
            }
        }
        Ok(None)
    }

    pub async fn source_texts(&self, id: &str) -> Result<Vec<SourceText>, StoreError> {
        let select = sqlx::query_as(
            "SELECT path, text, is_newer FROM source_files WHERE profile = (SELECT seq FROM profiles WHERE id = $1) ORDER BY path",
        );
        let rows: Vec<(String, String, i64)> = select.bind(id).fetch_all(&self.database.read).await?;
        Ok(rows.into_iter().map(|(path, text, is_newer)| SourceText { path, text, is_newer: is_newer != 0 }).collect())
    }

    pub async fn attached_sources(&self, id: &str) -> Result<Vec<AttachedFile>, StoreError> {
        let mut connection = self.database.read.acquire().await?;
        let seq = profile_seq(&mut connection, id).await?;
        let select = sqlx::query_as("SELECT path, size FROM source_files WHERE profile = $1 ORDER BY path");
        Ok(select.bind(seq).fetch_all(&mut *connection).await?)
    }

    /// Removes one file, or without a `path` all of them.
    pub async fn detach_sources(&self, id: &str, path: Option<&str>) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        let seq = profile_seq(&mut transaction, id).await?;
        let delete = sqlx::query("DELETE FROM source_files WHERE profile = $1 AND (path = $2 OR $2 = '')");
        delete.bind(seq).bind(path.unwrap_or_default()).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
