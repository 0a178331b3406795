//! Splits a device's compute time by category. Where kernels overlap, the time goes to the one that started first, so the
//! categories add up to `compute`.

use std::collections::BTreeMap;

use crate::budget::{Budget, Overrun};
use crate::profile::gpu::categories::Category;
use crate::profile::{TimeRange, WorkClass};
use crate::view::engine::device_times::DeviceTimes;
use crate::view::engine::tables::categories::Categories;
use crate::view::engine::time::time_set::TimeSet;

/// Nanoseconds. A category without time is left out.
pub type ByCategory = BTreeMap<Category, i64>;

#[derive(Default)]
pub struct CategoryTimes(BTreeMap<Category, TimeSet>);

impl CategoryTimes {
    pub fn new(device: &DeviceTimes, categories: &Categories, budget: &Budget) -> Result<Self, Overrun> {
        let kernels = device.works().filter(|work| matches!(work.activity.class, WorkClass::Compute { .. }));
        let mut kernels: Vec<(TimeRange, Category)> =
            kernels.map(|work| (work.time, categories.of(work.stack, work.activity))).collect();
        budget.spend(16 * kernels.len())?;
        kernels.sort_by_key(|(time, _)| time.start);
        let (mut by_category, mut covered_until) = (BTreeMap::<Category, Vec<TimeRange>>::new(), i64::MIN);
        for (time, category) in kernels {
            by_category.entry(category).or_default().push(time.start.max(covered_until)..time.end);
            covered_until = covered_until.max(time.end);
        }
        Ok(Self(by_category.into_iter().map(|(category, times)| (category, times.into_iter().collect())).collect()))
    }

    pub fn add_within(&self, range: &TimeRange, sums: &mut ByCategory) {
        for (&category, times) in &self.0 {
            if let time @ 1.. = times.length_within(range) {
                let sum = sums.entry(category).or_default();
                *sum = sum.saturating_add(time);
            }
        }
    }
}
