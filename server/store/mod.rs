//! Everything that is kept: the database, blobs, and the cache of open profiles.

pub mod backup;
mod blobs;
mod bucket;
mod database;
mod describe;
pub mod events;
mod gate;
pub mod importer;
mod ingest;
pub mod links;
mod list;
mod presets;
pub mod profiles;
mod retention;
pub mod tokens;
pub mod transfer;

use std::io;
use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use rand::distr::{Alphanumeric, SampleString};
use tokio::sync::watch;

use blobs::Blobs;
pub use database::{Database, Location};
pub use describe::{Details, Outline, TopFunction};
pub use gate::Gate;
use importer::{Importer, ImporterOptions};
pub use ingest::NewProfile;
pub use list::Listing;
pub use retention::Retention;

use crate::profile::ImportError;
use crate::view::Open;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    NotFound(String),
    #[error(transparent)]
    Import(#[from] ImportError),
    /// The upload stopped before its end.
    #[error("{0}")]
    Interrupted(String),
    #[error("the server is busy with other {0}; try again shortly")]
    Busy(&'static str),
    #[error(
        "the server's disk is full or cannot be written, so nothing was stored; delete profiles or free some space"
    )]
    DiskFull,
    #[error("the store cannot be reached: {0}")]
    Unavailable(String),
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<tokio::task::JoinError> for StoreError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("a stored record cannot be read: {error}"))
    }
}

/// The cache would refuse a profile larger than itself, and then read it again for every click.
#[derive(Clone)]
struct AtMost(u64);

impl Weighter<String, Arc<Open>> for AtMost {
    fn weight(&self, _: &String, open: &Arc<Open>) -> u64 {
        (open.bytes() as u64).min(self.0)
    }
}

pub struct Store {
    pub database: Database,
    blobs: Blobs,
    importer: Importer,
    open: Cache<String, Arc<Open>, AtMost>,
    /// Wakes event subscribers after a change on this server.
    changed: watch::Sender<()>,
}

impl Store {
    pub async fn open(
        location: &Location,
        importer: ImporterOptions,
        cache_bytes: u64,
    ) -> Result<Arc<Self>, StoreError> {
        let database = Database::open(location).await?;
        let options =
            OptionsBuilder::new().shards(1).estimated_items_capacity(256).weight_capacity(cache_bytes).build();
        let options = options.map_err(|error| StoreError::Failed(error.to_string()))?;
        let open = Cache::with_options(
            options,
            AtMost(cache_bytes / 10 * 9),
            DefaultHashBuilder::default(),
            DefaultLifecycle::default(),
        );
        database::create_private_dir(&location.data)?;
        let (importer, is_alone) = Importer::new(&location.data, importer)?;
        let store = Self {
            blobs: Blobs::open(database.clone(), location).await?,
            database,
            importer,
            open,
            changed: watch::Sender::new(()),
        };
        store.blobs.sweep(is_alone && store.database.is_sqlite).await?;
        Ok(Arc::new(store))
    }

    /// Removes what is no longer needed. The server calls this every minute.
    pub async fn tidy(&self, retention: Retention) -> Result<(), StoreError> {
        self.retain(retention).await?;
        self.trim_events().await?;
        self.blobs.sweep(false).await
    }

    pub fn cached_bytes(&self) -> u64 {
        self.open.weight()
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
