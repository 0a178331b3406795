//! Searches a long column in which each search ends close to where the one before ended.

use std::cell::Cell;

#[derive(Default)]
pub struct NearbySearch {
    latest: Cell<usize>,
}

impl NearbySearch {
    /// The same as [`slice::partition_point`]. It looks outward from the latest result, in steps that double.
    #[inline]
    pub fn partition_point<T>(&self, items: &[T], is_before: impl Fn(&T) -> bool) -> usize {
        let (latest, mut reach) = (self.latest.get().min(items.len()), 16);
        loop {
            let near = latest.saturating_sub(reach)..items.len().min(latest + reach);
            let reaches_back = items[..near.start].last().is_none_or(&is_before);
            if reaches_back && !items.get(near.end).is_some_and(&is_before) {
                self.latest.set(near.start + items[near].partition_point(is_before));
                return self.latest.get();
            }
            reach *= 2;
        }
    }
}
