//! The two kinds of cache in which a loaded profile keeps what its views have worked out.
//!
//! Two views may compute the same value at once. This is deliberate: a view that waited for another view's result could
//! not be stopped by its own budget.

use std::hash::Hash;
use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

/// Returns the cached value, or else computes and caches it. The cache holds a number of values whose size follows from
/// the profile's.
pub fn cached<K: Eq + Hash, V, E>(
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

pub trait Measured {
    /// Roughly the value's memory.
    fn bytes(&self) -> usize;
}

impl Measured for Vec<u8> {
    fn bytes(&self) -> usize {
        self.len()
    }
}

#[derive(Clone)]
struct ByBytes;

impl<K, V: Measured> Weighter<K, Arc<V>> for ByBytes {
    fn weight(&self, _: &K, value: &Arc<V>) -> u64 {
        (size_of::<V>() + value.bytes()) as u64
    }
}

/// Holds a number of bytes, for values whose size depends on a view's parameters. A larger value is not kept.
pub struct SizedCache<K, V>(Cache<K, Arc<V>, ByBytes>);

impl<K: Eq + Hash, V: Measured> SizedCache<K, V> {
    pub fn new(bytes: u64) -> Self {
        let options = OptionsBuilder::new().shards(1).estimated_items_capacity(4).weight_capacity(bytes).build();
        let options = options.expect("the cache has both of its capacities");
        Self(Cache::with_options(options, ByBytes, DefaultHashBuilder::default(), DefaultLifecycle::default()))
    }

    pub fn get_or_compute<E>(&self, key: K, compute: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        if let Some(value) = self.0.get(&key) {
            return Ok(value);
        }
        let value = Arc::new(compute()?);
        self.0.insert(key, value.clone());
        Ok(value)
    }
}
