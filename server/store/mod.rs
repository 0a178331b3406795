//! Everything that is kept: the database, blobs, and the cache of loaded profiles.

pub mod backup;
mod blobs;
mod bucket;
mod cache;
pub mod check;
mod database;
mod describe;
mod error;
pub mod events;
mod gate;
pub mod importer;
mod ingest;
pub mod links;
mod list;
mod load;
mod original;
pub mod presets;
pub mod profiles;
mod reserve;
mod retention;
pub mod tokens;
pub mod transfer;

use std::path::Path;
use std::sync::Arc;

use rand::distr::{Alphanumeric, SampleString};
use tokio::sync::watch;

use blobs::Blobs;
use cache::ProfileCache;
pub use database::{Database, Location};
pub use describe::{Details, Outline, TopFunction};
pub use error::StoreError;
pub use gate::{Gate, Pass};
use importer::{Importer, ImporterOptions};
pub use ingest::NewProfile;
pub use list::Listing;
use presets::ParsedPresets;
use reserve::Reserve;
pub use retention::Retention;

pub struct Store {
    database: Database,
    blobs: Blobs,
    importer: Importer,
    cache: ProfileCache,
    /// Reading a model takes several times its size for a moment.
    loads: Gate,
    parsed_presets: ParsedPresets,
    reserve: Reserve,
    /// Wakes event subscribers after a change on this server.
    changed: watch::Sender<()>,
}

impl Store {
    pub async fn open(
        location: &Location,
        options: ImporterOptions,
        cache_bytes: u64,
    ) -> Result<Arc<Self>, StoreError> {
        let database = Database::open(location).await?;
        database::create_private_dir(&location.data)?;
        let importer = Importer::new(&location.data, options)?;
        let store = Self {
            blobs: Blobs::open(database.clone(), location).await?,
            database,
            importer,
            cache: ProfileCache::new(cache_bytes, options.max_model),
            loads: Gate::new("profiles", 2, 1024),
            parsed_presets: ParsedPresets::new(1024),
            reserve: Reserve::new(&location.data),
            changed: watch::Sender::new(()),
        };
        match store.blobs.sweep(store.importer.started_alone && store.database.is_sqlite).await {
            // The server must start on a full disk, or nobody could delete a profile.
            Ok(()) | Err(StoreError::DiskFull) => Ok(Arc::new(store)),
            Err(error) => Err(error),
        }
    }

    /// Removes what is no longer needed. The server calls this every minute.
    pub async fn clean_up(&self, retention: Retention) -> Result<(), StoreError> {
        self.retain(retention).await?;
        self.trim_events().await?;
        self.blobs.sweep(false).await?;
        self.reserve.restore().await;
        Ok(())
    }

    pub fn cached_bytes(&self) -> u64 {
        self.cache.bytes()
    }

    /// A folder for temporary files. It may have been removed, and then has to be made again.
    pub fn scratch(&self) -> &Path {
        &self.importer.scratch
    }

    pub async fn close(&self) {
        self.database.close().await;
    }
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// A stored time, as RFC 3339 text.
pub fn timestamp(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).unwrap_or_default().to_string()
}

/// Nearly six bits a character, from the system's secure generator.
fn random_text(length: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), length)
}
