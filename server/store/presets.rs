//! A team's own presets. `key@3` names one revision, which never changes and is never deleted.

use std::sync::Arc;

use super::{Database, StoreError};
use crate::filter::{Preset, built_in};

impl Database {
    /// The built-in presets, then the team's. A team keeps its key when a later release builds in one of that name.
    pub async fn presets(&self) -> Result<Vec<Arc<Preset>>, StoreError> {
        let select = sqlx::query_scalar("SELECT body FROM presets WHERE is_current = 1 ORDER BY key");
        let bodies: Vec<String> = select.fetch_all(&self.read).await?;
        let team: Vec<Arc<Preset>> = bodies.iter().map(|body| serde_json::from_str(body)).collect::<Result<_, _>>()?;
        let is_free = |preset: &&Arc<Preset>| team.iter().all(|own| own.key != preset.key);
        Ok(built_in().iter().filter(is_free).chain(&team).cloned().collect())
    }

    /// [`Self::presets`], and the revisions that `keys` name.
    pub async fn presets_with(&self, keys: &[String]) -> Result<Vec<Arc<Preset>>, StoreError> {
        let mut presets = self.presets().await?;
        for pinned in keys {
            let Some((key, Ok(revision))) =
                pinned.split_once('@').map(|(key, revision)| (key, revision.parse::<i64>()))
            else {
                continue;
            };
            let select = sqlx::query_scalar::<_, String>("SELECT body FROM presets WHERE key = $1 AND revision = $2");
            if let Some(body) = select.bind(key).bind(revision).fetch_optional(&self.read).await? {
                presets.push(Arc::new(Preset { key: pinned.clone(), ..serde_json::from_str(&body)? }));
            }
        }
        Ok(presets)
    }

    /// The name of a team preset's current revision. Any other key comes back as it is.
    pub async fn pin_preset(&self, key: &str) -> Result<String, StoreError> {
        let select = sqlx::query_scalar::<_, i64>("SELECT revision FROM presets WHERE key = $1 AND is_current = 1");
        let revision = select.bind(key).fetch_optional(&self.read).await?;
        Ok(revision.map_or_else(|| key.into(), |revision| format!("{key}@{revision}")))
    }

    /// Returns true if it replaces one.
    pub async fn put_preset(&self, preset: &Preset) -> Result<bool, StoreError> {
        let mut transaction = self.begin().await?;
        let retired = sqlx::query(RETIRE).bind(&preset.key).execute(&mut *transaction).await?.rows_affected();
        let insert = sqlx::query(
            "INSERT INTO presets (key, revision, is_current, body) SELECT $1, COALESCE(MAX(revision), 0) + 1, 1, $2 FROM presets WHERE key = $1",
        );
        insert.bind(&preset.key).bind(serde_json::to_string(preset)?).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(retired > 0)
    }

    /// Returns false if there is no such preset.
    pub async fn delete_preset(&self, key: &str) -> Result<bool, StoreError> {
        Ok(sqlx::query(RETIRE).bind(key).execute(&self.write).await?.rows_affected() > 0)
    }
}

const RETIRE: &str = "UPDATE presets SET is_current = 0 WHERE key = $1 AND is_current = 1";
