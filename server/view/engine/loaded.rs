//! A profile in memory, with caches of what its latest views have worked out.
//!
//! Weights, masks and display frames each take a pass over the profile. Each has its own cache, so that changing a
//! preset does not work out the weights again.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use quick_cache::sync::Cache;

use super::tables::caches::SizedCache;
use super::tables::categories::Categories;
use super::tables::event_index::EventIndex;
use super::tables::former_keys::FormerKeys;
use super::tables::frame_sum::FrameSum;
use super::tables::frame_table::{FrameTable, TableShape};
use super::tables::identity::{Alignment, PlaceIndex};
use super::tables::indexes::{Indexes, StoredMask};
use super::tables::labels::LabelIndex;
use super::tables::step_labels::with_steps;
use super::tables::weights::{Weights, frame_magnitudes};
use super::time::device_sets::DeviceSets;
use super::time::steps::Steps;
use crate::budget::{Budget, Overrun, Reservation};
use crate::filter::FrameMask;
use crate::profile::code::places::Place;
use crate::profile::encoding::Footprint;
use crate::profile::{FrameId, GPU_IDLE, Key, Profile, Series, SeriesId};
use crate::view::query::sharing::Sharing;

const CACHED_WEIGHTS: usize = 6;
const CACHED_MASKS: usize = 64;
const CACHED_TABLES: usize = 8;
const CACHED_SUMS: usize = 2;
/// `alignments`, `steps`, `derived_labels` and `overviews`.
const SIZED_CACHES: u64 = 4;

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
    /// The packages that count as the user's own, if the preset looks at origins.
    pub own: Vec<String>,
}

/// All that a table of display frames depends on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct TableKey {
    pub shape: TableShape,
    /// The fingerprint of the parameters that merge frames.
    pub parameters: String,
    pub base: Option<LoadId>,
}

/// All that the sums of a view's frames depend on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct SumsKey {
    pub table: TableKey,
    pub base_scale_bits: u64,
    /// Each side's fingerprint.
    pub sides: Vec<String>,
}

pub struct LoadedProfile {
    pub profile: Profile,
    pub id: LoadId,
    pub footprint: Footprint,
    /// The server counts the profile's memory for as long as this lasts.
    pub reservation: Option<Arc<Reservation>>,
    /// Present if the profile's private parts have been taken out, for a link or a file.
    pub sharing: Option<Arc<Sharing>>,
    /// In a shared profile: the keys of the files and groups whose names have changed, by their keys in the whole profile.
    pub(super) renamed_keys: HashMap<Key, Key>,
    pub(super) indexes: OnceLock<Indexes>,
    pub(super) stored_masks: Vec<StoredMask>,
    pub(super) weights: Cache<String, Arc<Weights>>,
    pub(super) masks: Cache<MaskKey, Arc<FrameMask>>,
    pub(super) tables: Cache<TableKey, Arc<FrameTable>>,
    pub(super) alignments: SizedCache<LoadId, Alignment>,
    pub(super) sums: Cache<SumsKey, Arc<Vec<FrameSum>>>,
    steps: SizedCache<Option<String>, Steps>,
    derived_labels: SizedCache<Option<String>, LabelIndex>,
    /// The overviews of a large job as JSON, by all that each depends on.
    pub overviews: SizedCache<String, Vec<u8>>,
    labels: OnceLock<Arc<LabelIndex>>,
    categories: OnceLock<Categories>,
    places: OnceLock<PlaceIndex>,
    former_keys: OnceLock<FormerKeys>,
    frame_magnitudes: OnceLock<Vec<f32>>,
    by_series: Vec<SeriesIndexes>,
}

#[derive(Default)]
struct SeriesIndexes {
    events: OnceLock<Arc<EventIndex>>,
    /// For a device's idle time.
    device_sets: OnceLock<Arc<DeviceSets>>,
}

impl LoadedProfile {
    pub fn new(mut profile: Profile) -> Self {
        // Idle time counts only within the devices' spans, which follow from the steps.
        if let Some(idle) = profile.metric(GPU_IDLE).filter(|_| profile.has_devices())
            && let Ok(steps) = Steps::find(&profile, None, &Budget::unlimited())
        {
            profile.metrics[idle.index()].total = steps.idle_time(&profile);
        }
        let total = (profile.bytes() + cache_bytes(&profile)) as u64;
        let footprint =
            Footprint { total, events: profile.event_bytes() as u64, indexes: index_bytes(&profile, total) };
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
            by_series: profile.series.iter().map(|_| SeriesIndexes::default()).collect(),
            footprint,
            reservation: None,
            sharing: None,
            renamed_keys: HashMap::default(),
            profile,
            indexes,
            stored_masks,
            id: LoadId(LOADS.fetch_add(1, Ordering::Relaxed)),
            weights: Cache::new(CACHED_WEIGHTS),
            masks: Cache::new(CACHED_MASKS),
            tables: Cache::new(CACHED_TABLES),
            alignments: SizedCache::new(sized_cache_bytes(footprint.total)),
            sums: Cache::new(CACHED_SUMS),
            steps: SizedCache::new(sized_cache_bytes(footprint.total)),
            derived_labels: SizedCache::new(sized_cache_bytes(footprint.total)),
            overviews: SizedCache::new(sized_cache_bytes(footprint.total)),
            labels: OnceLock::new(),
            categories: OnceLock::new(),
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

    /// Works out [`Self::labels`] at the budget's expense.
    pub(super) fn prepare_labels(&self, budget: &Budget) -> Result<(), Overrun> {
        const STEPS_TO_SORT_A_ROW: usize = 8;
        if self.labels.get().is_none() {
            budget.announce(STEPS_TO_SORT_A_ROW * LabelIndex::labelled_row_count(&self.profile))?;
            self.labels();
        }
        Ok(())
    }

    /// `name` is the `steps` parameter.
    pub fn steps(&self, name: &Option<String>, budget: &Budget) -> Result<Arc<Steps>, Overrun> {
        self.steps.get_or_compute(name.clone(), || Steps::find(&self.profile, name.as_deref(), budget))
    }

    pub fn categories(&self, budget: &Budget) -> Result<&Categories, Overrun> {
        if let Some(known) = self.categories.get() {
            return Ok(known);
        }
        let categories = Categories::new(&self.profile, budget)?;
        Ok(self.categories.get_or_init(|| categories))
    }

    /// The labels, with `step`, `phase` and `category` among them.
    pub(super) fn derived_labels(&self, name: &Option<String>, budget: &Budget) -> Result<Arc<LabelIndex>, Overrun> {
        let (profile, steps) = (&self.profile, self.steps(name, budget)?);
        if steps.processes.is_empty() && !profile.has_activities() {
            return Ok(self.labels().clone());
        }
        self.derived_labels.get_or_compute(name.clone(), || {
            if !profile.has_activities() {
                return with_steps(self.labels(), profile, &steps, budget);
            }
            let labels = self.categories(budget)?.label(self.labels(), profile, budget)?;
            if steps.processes.is_empty() { Ok(labels) } else { with_steps(&labels, profile, &steps, budget) }
        })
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
        places.find(self.current_key(key)).or_else(|| Some((Place::Binary, self.former_keys().frame_in_binary(key)?)))
    }

    /// The key that a file or a group has here, given its key here or in the whole profile.
    pub(super) fn current_key(&self, key: Key) -> Key {
        self.renamed_keys.get(&key).copied().unwrap_or(key)
    }

    /// A packed thread's index is not kept, since it is as large as the thread.
    pub(super) fn event_index(&self, id: SeriesId) -> Arc<EventIndex> {
        let make = || Arc::new(EventIndex::new(&self.profile, &self.profile.unpacked(id)));
        match self.profile.series[id.index()].packed() {
            Some(_) => make(),
            None => self.by_series[id.index()].events.get_or_init(make).clone(),
        }
    }

    /// `id` is the series of the device's idle time.
    pub(super) fn device_sets(&self, id: SeriesId, budget: &Budget) -> Result<Arc<DeviceSets>, Overrun> {
        let known = &self.by_series[id.index()].device_sets;
        if let Some(sets) = known.get() {
            return Ok(sets.clone());
        }
        let sets = DeviceSets::new(&self.profile, &self.profile.series[id.index()], budget)?;
        Ok(known.get_or_init(|| Arc::new(sets)).clone())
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

/// The capacity of each of the [`SIZED_CACHES`], for a profile whose [`Footprint::total`] is given.
fn sized_cache_bytes(total: u64) -> u64 {
    total / 48 + (16 << 10)
}

/// What [`Footprint::indexes`] counts. The indexes that few views ask for are small, and are taken as full.
fn index_bytes(profile: &Profile, total: u64) -> u64 {
    // `frame_magnitudes`, the frames by key, and the two lists of `former_keys`.
    const BYTES_PER_FRAME: usize = 4 * size_of::<FrameId>();
    let of_series = |series: &Series| {
        let event_count = if series.packed().is_some() { 0 } else { series.calls().len() + series.activities().len() };
        let of_device = series.device().map_or(0, |device| DeviceSets::max_bytes(profile, device));
        size_of::<SeriesIndexes>() + event_count * size_of::<FrameId>() + of_device
    };
    let by_rows = profile.series.iter().map(of_series).sum::<usize>()
        + profile.frames.len() * BYTES_PER_FRAME
        + profile.stacks.len()
        + profile.room_for_unpacked_threads()
        + LabelIndex::max_bytes(profile);
    (size_of::<LoadedProfile>() + by_rows) as u64 + SIZED_CACHES * sized_cache_bytes(total)
}
