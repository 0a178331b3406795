//! Everything that is kept: the database, blobs, and the cache of loaded profiles.

mod backend;
mod error;
mod gate;
pub mod history;
pub mod models;
pub mod rows;
mod stamps;
pub mod upkeep;

use std::path::Path;
use std::sync::Arc;

use tokio::sync::watch;

use crate::filter::Preset;
use crate::limits::ImportLimits;
use backend::blobs::Blobs;
pub use backend::database::{Database, Location};
use backend::reserve::Reserve;
pub use error::StoreError;
pub use gate::{Gate, Permit};
pub use history::options::PushOptions;
use history::readers::Readers;
use history::writer::PushWriter;
use models::cache::ProfileCache;
pub use models::describe::{Details, NamedFile, Outline, TopFunction};
use models::importer::{Importer, ImporterOptions};
pub use models::ingest::NewProfile;
pub use models::progress::{ImportProgress, ImportStage, SharedProgress};
pub use rows::list::ProfileSearch;
pub use stamps::now;
pub use upkeep::retention::Retention;

/// Revisions of team presets, by key and revision number. They are cached so that each view does not have to parse
/// them and compile their regular expressions.
type ParsedPresets = quick_cache::sync::Cache<(String, i64), Arc<Preset>>;

pub struct Store {
    database: Database,
    blobs: Blobs,
    importer: Importer,
    cache: ProfileCache,
    /// Limits how many models are decoded at once, since decoding briefly takes several times a model's size.
    load_gate: Gate,
    parsed_presets: ParsedPresets,
    reserve: Reserve,
    push_options: PushOptions,
    push_readers: Readers,
    push_writer: PushWriter,
    /// When this server last wrote each label set's row, by the set's JSON.
    seen_label_sets: quick_cache::sync::Cache<String, i64>,
    /// Wakes event subscribers after a change on this server.
    changed: watch::Sender<()>,
}

impl Store {
    pub async fn open(
        location: &Location,
        options: ImporterOptions,
        push_options: PushOptions,
        cache_bytes: u64,
    ) -> Result<Arc<Self>, StoreError> {
        let database = Database::open(location).await?;
        backend::database::create_private_dir(&location.data)?;
        let importer = Importer::new(&location.data, options)?;
        let store = Self {
            blobs: Blobs::open(database.clone(), location).await?,
            push_options,
            push_readers: Readers::new(ImportLimits { max_unpacked: push_options.max_push, ..options.limits }),
            push_writer: PushWriter::start(database.clone()),
            seen_label_sets: quick_cache::sync::Cache::new(push_options.max_label_sets.clamp(1, 100_000) as usize * 2),
            database,
            importer,
            cache: ProfileCache::new(cache_bytes, options.max_model),
            load_gate: Gate::new("profiles", 2, 1024),
            parsed_presets: ParsedPresets::new(1024),
            reserve: Reserve::new(&location.data),
            changed: watch::Sender::new(()),
        };
        // Servers that share a PostgreSQL database may each have their own data directory, so its lock proves nothing.
        let is_alone = store.importer.started_alone && store.database.is_sqlite;
        match store.blobs.sweep(is_alone).await {
            // The server must start on a full disk, or nobody could delete a profile.
            Ok(()) | Err(StoreError::DiskFull) => Ok(Arc::new(store)),
            Err(error) => Err(error),
        }
    }

    /// Removes what is no longer needed. The server calls this every minute.
    pub async fn clean_up(&self, retention: Retention) -> Result<(), StoreError> {
        self.apply_retention(retention).await?;
        self.delete_old_pushes().await?;
        self.trim_events().await?;
        self.blobs.sweep(false).await?;
        self.reserve.restore().await;
        Ok(())
    }

    pub fn max_push(&self) -> u64 {
        self.push_options.max_push
    }

    pub fn cached_bytes(&self) -> u64 {
        self.cache.bytes()
    }

    /// A folder for temporary files. Create it before use, since it may have been removed while the server runs.
    pub fn scratch(&self) -> &Path {
        &self.importer.scratch
    }

    pub async fn close(&self) {
        self.database.close().await;
    }
}
