//! A profile in memory, with caches of what its latest views have worked out.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use quick_cache::sync::Cache;

use super::event_index::EventIndex;
use super::former_keys::FormerKeys;
use super::frame_sum::FrameSum;
use super::frame_table::{FrameTable, TableShape};
use super::identity::{Alignment, PlaceIndex};
use super::indexes::{Indexes, StoredMask};
use super::labels::LabelIndex;
use super::step_labels::with_steps;
use super::time::devices::DeviceSets;
use super::time::steps::Steps;
use super::weights::{Weights, frame_magnitudes};
use crate::budget::{Budget, Overrun};
use crate::filter::FrameMask;
use crate::profile::encoding::Footprint;
use crate::profile::places::Place;
use crate::profile::{FrameId, Key, Profile, SeriesId};

const CACHED_WEIGHTS: usize = 6;
const CACHED_MASKS: usize = 64;
const CACHED_TABLES: usize = 8;
const CACHED_SUMS: usize = 2;
const CACHED_ALIGNMENTS: usize = 4;
const CACHED_STEPS: usize = 2;
const CACHED_DEVICES: usize = 16;

/// Tells loaded profiles apart, so that what was worked out for a comparison is used only with the same base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoadId(u64);

/// All that a preset's mask depends on.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct MaskKey {
    /// The preset's fingerprint.
    pub fingerprint: String,
    /// The other profile of a comparison, if that profile affects which frames the preset matches.
    pub counterpart: Option<LoadId>,
}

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
    pub footprint: Footprint,
    indexes: OnceLock<Indexes>,
    pub(super) stored_masks: Vec<StoredMask>,
    pub(super) weights: Cache<String, Arc<Weights>>,
    pub(super) masks: Cache<MaskKey, Arc<FrameMask>>,
    pub(super) tables: Cache<(TableShape, Option<LoadId>), Arc<FrameTable>>,
    pub(super) alignments: Cache<LoadId, Arc<Alignment>>,
    pub(super) sums: Cache<SumsKey, Arc<Vec<FrameSum>>>,
    pub(super) device_sets: Cache<SeriesId, Arc<DeviceSets>>,
    steps: Cache<Option<String>, Arc<Steps>>,
    labels_with_steps: Cache<Option<String>, Arc<LabelIndex>>,
    labels: OnceLock<Arc<LabelIndex>>,
    places: OnceLock<PlaceIndex>,
    former_keys: OnceLock<FormerKeys>,
    frame_magnitudes: OnceLock<Vec<f32>>,
    /// By series.
    event_indexes: Vec<OnceLock<EventIndex>>,
}

impl LoadedProfile {
    pub fn new(profile: Profile) -> Self {
        let total = (profile.bytes() + cache_bytes(&profile)) as u64;
        let footprint = Footprint { total, events: profile.event_bytes() as u64 };
        Self::from_stored(profile, OnceLock::new(), Vec::new(), footprint)
    }

    /// The footprint is stored because working it out decodes every section.
    pub(super) fn from_stored(
        profile: Profile,
        indexes: OnceLock<Indexes>,
        stored_masks: Vec<StoredMask>,
        footprint: Footprint,
    ) -> Self {
        static LOADS: AtomicU64 = AtomicU64::new(0);
        Self {
            event_indexes: profile.series.iter().map(|_| OnceLock::new()).collect(),
            footprint,
            profile,
            indexes,
            stored_masks,
            id: LoadId(LOADS.fetch_add(1, Ordering::Relaxed)),
            weights: Cache::new(CACHED_WEIGHTS),
            masks: Cache::new(CACHED_MASKS),
            tables: Cache::new(CACHED_TABLES),
            alignments: Cache::new(CACHED_ALIGNMENTS),
            sums: Cache::new(CACHED_SUMS),
            device_sets: Cache::new(CACHED_DEVICES),
            steps: Cache::new(CACHED_STEPS),
            labels_with_steps: Cache::new(CACHED_STEPS),
            labels: OnceLock::new(),
            places: OnceLock::new(),
            former_keys: OnceLock::new(),
            frame_magnitudes: OnceLock::new(),
        }
    }

    /// Roughly the memory of the profile alone.
    pub fn model_bytes(&self) -> usize {
        (self.footprint.total as usize).saturating_sub(cache_bytes(&self.profile))
    }

    pub(super) fn indexes(&self) -> &Indexes {
        self.indexes.get_or_init(|| Indexes::new(&self.profile))
    }

    pub fn labels(&self) -> &Arc<LabelIndex> {
        self.labels.get_or_init(|| Arc::new(LabelIndex::new(&self.profile)))
    }

    /// `name` is the `steps` parameter.
    pub(super) fn steps(&self, name: &Option<String>, budget: &Budget) -> Result<Arc<Steps>, Overrun> {
        cached(&self.steps, name.clone(), || Steps::find(&self.profile, name.as_deref(), budget))
    }

    /// The labels, with `step` among them.
    pub(super) fn labels_with_steps(&self, name: &Option<String>, budget: &Budget) -> Result<Arc<LabelIndex>, Overrun> {
        let steps = self.steps(name, budget)?;
        if steps.processes.is_empty() {
            return Ok(self.labels().clone());
        }
        cached(&self.labels_with_steps, name.clone(), || with_steps(self.labels(), &self.profile, &steps, budget))
    }

    /// The frames of the function that `key` names, at any position.
    pub(super) fn frames_of(&self, key: Key) -> impl Iterator<Item = FrameId> {
        let mut frames = self.indexes().frames_of(key, &self.profile).peekable();
        let former =
            if frames.peek().is_none() { self.former_keys().frames_of(key, &self.profile) } else { Vec::new() };
        frames.chain(former)
    }

    fn former_keys(&self) -> &FormerKeys {
        self.former_keys.get_or_init(|| FormerKeys::new(&self.profile))
    }

    /// If `key` names a file or a binary, returns which of the two it names, and one frame in that file or binary.
    pub(super) fn place_of(&self, key: Key) -> Option<(Place, FrameId)> {
        // Most keys name a function, and need no index of places.
        if self.frames_of(key).next().is_some() {
            return None;
        }
        let places = self.places.get_or_init(|| PlaceIndex::new(&self.profile));
        places.find(key).or_else(|| Some((Place::Binary, self.former_keys().frame_in_binary(key)?)))
    }

    pub(super) fn event_index(&self, id: SeriesId) -> &EventIndex {
        self.event_indexes[id.index()].get_or_init(|| EventIndex::new(&self.profile, &self.profile.series[id.index()]))
    }

    /// What each frame weighs in the whole profile, under its default metric.
    pub fn frame_magnitudes(&self) -> &[f32] {
        self.frame_magnitudes.get_or_init(|| frame_magnitudes(&self.profile))
    }
}

fn cache_bytes(profile: &Profile) -> usize {
    let per_stack = CACHED_WEIGHTS * Weights::BYTES_PER_STACK;
    let per_frame =
        CACHED_MASKS / 8 + CACHED_TABLES * FrameTable::BYTES_PER_FRAME + CACHED_SUMS * size_of::<FrameSum>();
    per_stack * profile.stacks.len() + per_frame * profile.frames.len()
}

/// Returns the cached value, or else computes and caches it.
///
/// Two views may compute the same value at once. This is deliberate: a view that waited for another view's result could
/// not be stopped by its own budget.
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
