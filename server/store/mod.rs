//! Everything that is kept: the database, blobs, and the cache of loaded profiles.

mod backend;
mod error;
mod gate;
pub mod history;
pub mod models;
pub mod rows;
mod stamps;
pub mod upkeep;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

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
use history::spooled_push::Arrivals;
pub use history::spooled_push::SpooledPush;
use history::writer::PushWriter;
use models::cache::ProfileCache;
pub use models::describe::{Details, NamedFile, Outline, TopFunction};
use models::importer::{Importer, ImporterOptions};
pub use models::ingest::NewProfile;
pub use models::progress::{ImportProgress, ImportStage, SharedProgress};
use models::symbol_copies::SymbolCopies;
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
    cache: Arc<ProfileCache>,
    symbol_copies: SymbolCopies,
    retention: Retention,
    /// Limits how many models are decoded at once, since decoding briefly takes several times a model's size.
    load_gate: Gate,
    parsed_presets: ParsedPresets,
    reserve: Reserve,
    push_options: PushOptions,
    push_readers: Readers,
    push_writer: PushWriter,
    push_arrivals: Arrivals,
    /// The `seq` of each block that a roll-up could not read. Later roll-ups leave them out.
    damaged_blocks: Mutex<BTreeSet<i64>>,
    /// Wakes event subscribers after a change on this server.
    changed: watch::Sender<()>,
}

impl Store {
    pub async fn open(
        location: &Location,
        options: ImporterOptions,
        push_options: PushOptions,
        retention: Retention,
        cache_bytes: u64,
    ) -> Result<Arc<Self>, StoreError> {
        let database = Database::open(location).await?;
        backend::database::create_private_dir(&location.data)?;
        let cache = Arc::new(ProfileCache::new(cache_bytes, options.max_model));
        let importer = Importer::new(&location.data, options, cache.clone())?;
        let store = Self {
            blobs: Blobs::open(database.clone(), location).await?,
            push_options,
            push_readers: Readers::new(ImportLimits { max_unpacked: push_options.max_push, ..options.limits }),
            push_writer: PushWriter::start(database.clone(), push_options.max_push),
            push_arrivals: Arrivals::new(options.max_uploads),
            damaged_blocks: Mutex::default(),
            database,
            importer,
            cache,
            symbol_copies: SymbolCopies::new(options.max_file()),
            retention,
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
    pub async fn clean_up(&self) -> Result<(), StoreError> {
        self.symbol_copies.remove_unused();
        self.delete_old_pushes().await?;
        self.delete_old_temporary_ranges().await?;
        self.apply_retention().await?;
        self.trim_events().await?;
        self.blobs.sweep(false).await?;
        self.reserve.restore().await;
        Ok(())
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
