//! A profile in memory, with what its latest views worked out and the next can use again.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use quick_cache::sync::Cache;

use super::frame_sum::FrameSum;
use super::frame_table::{FrameTable, TableShape};
use super::identity::{Alignment, KeyIndex};
use super::labels::LabelIndex;
use super::weights::{Weights, frame_magnitudes};
use crate::filter::FrameMask;
use crate::profile::Profile;

const CACHED_WEIGHTS: usize = 6;
const CACHED_MASKS: usize = 64;
const CACHED_TABLES: usize = 8;
const CACHED_SUMS: usize = 2;
const CACHED_ALIGNMENTS: usize = 4;

/// Tells loaded profiles apart, so that what was worked out for a comparison is used only with the same base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoadId(u64);

/// All that the sums of a view's frames depend on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct SumsKey {
    pub shape: TableShape,
    pub base: Option<LoadId>,
    pub base_scale_bits: u64,
    /// Each side's fingerprint.
    pub sides: Vec<String>,
}

pub struct LoadedProfile {
    pub profile: Profile,
    pub id: LoadId,
    pub(super) weights: Cache<String, Arc<Weights>>,
    pub(super) masks: Cache<(String, Option<LoadId>), Arc<FrameMask>>,
    pub(super) tables: Cache<(TableShape, Option<LoadId>), Arc<FrameTable>>,
    pub(super) alignments: Cache<LoadId, Arc<Alignment>>,
    pub(super) sums: Cache<SumsKey, Arc<Vec<FrameSum>>>,
    model_bytes: usize,
    cache_bytes: usize,
    labels: OnceLock<LabelIndex>,
    keys: OnceLock<KeyIndex>,
    frame_magnitudes: OnceLock<Vec<f32>>,
}

impl LoadedProfile {
    pub fn new(profile: Profile) -> Self {
        static LOADS: AtomicU64 = AtomicU64::new(0);
        let weights = CACHED_WEIGHTS * Weights::BYTES_PER_STACK * profile.stacks.len();
        let per_frame =
            CACHED_MASKS / 8 + CACHED_TABLES * FrameTable::BYTES_PER_FRAME + CACHED_SUMS * size_of::<FrameSum>();
        Self {
            model_bytes: profile.bytes(),
            cache_bytes: weights + per_frame * profile.frames.len(),
            profile,
            id: LoadId(LOADS.fetch_add(1, Ordering::Relaxed)),
            weights: Cache::new(CACHED_WEIGHTS),
            masks: Cache::new(CACHED_MASKS),
            tables: Cache::new(CACHED_TABLES),
            alignments: Cache::new(CACHED_ALIGNMENTS),
            sums: Cache::new(CACHED_SUMS),
            labels: OnceLock::new(),
            keys: OnceLock::new(),
            frame_magnitudes: OnceLock::new(),
        }
    }

    /// Roughly the memory that it takes once its caches are full.
    pub fn bytes(&self) -> usize {
        self.model_bytes + self.cache_bytes
    }

    /// Roughly the memory of the profile alone.
    pub fn model_bytes(&self) -> usize {
        self.model_bytes
    }

    pub fn labels(&self) -> &LabelIndex {
        self.labels.get_or_init(|| LabelIndex::new(&self.profile))
    }

    pub(super) fn keys(&self) -> &KeyIndex {
        self.keys.get_or_init(|| KeyIndex::new(&self.profile))
    }

    /// What each frame weighs in the whole profile, under its default metric.
    pub(super) fn frame_magnitudes(&self) -> &[f32] {
        self.frame_magnitudes.get_or_init(|| frame_magnitudes(&self.profile))
    }
}

/// Two threads may both compute a value. If one waited for the other, it could not be stopped on its own.
pub(super) fn cached<K: Eq + std::hash::Hash, V, E>(
    cache: &Cache<K, Arc<V>>,
    key: K,
    compute: impl FnOnce() -> Result<V, E>,
) -> Result<Arc<V>, E> {
    if let Some(value) = cache.get(&key) {
        return Ok(value);
    }
    let value = Arc::new(compute()?);
    cache.insert(key, value.clone());
    Ok(value)
}
