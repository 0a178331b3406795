use std::sync::Arc;

use quick_cache::sync::Cache;

use super::weights::Weights;
use crate::filter::{KeyResolver, Preset, Verdict};
use crate::profile::Profile;

const CACHED_WEIGHTS: usize = 6;
const CACHED_VERDICTS: usize = 64;

/// A profile, with what its latest views worked out and the next can use again.
pub struct Open {
    pub profile: Profile,
    pub(super) weights: Cache<String, Arc<Weights>>,
    verdicts: Cache<String, Arc<Verdict>>,
}

impl Open {
    pub fn new(profile: Profile) -> Self {
        Self { profile, weights: Cache::new(CACHED_WEIGHTS), verdicts: Cache::new(CACHED_VERDICTS) }
    }

    /// Roughly the memory it takes once its caches are full.
    pub fn bytes(&self) -> usize {
        let Profile { stacks, frames, .. } = &self.profile;
        self.profile.bytes() + CACHED_WEIGHTS * stacks.len() * 2 * size_of::<f64>() + CACHED_VERDICTS * frames.len()
    }

    pub(super) fn verdict(&self, preset: &Preset, keys: KeyResolver) -> Arc<Verdict> {
        let judge = || Arc::new(preset.judge(&self.profile, keys));
        // What a key matches depends on the other profile of a comparison.
        if preset.has_keys() { judge() } else { cached(&self.verdicts, preset.fingerprint(), judge) }
    }
}

/// Two threads may both compute a value. Waiting for the other could deadlock in a shared pool.
pub(super) fn cached<V: Clone>(cache: &Cache<String, V>, key: String, compute: impl FnOnce() -> V) -> V {
    cache.get(&key).unwrap_or_else(|| {
        let value = compute();
        cache.insert(key, value.clone());
        value
    })
}
