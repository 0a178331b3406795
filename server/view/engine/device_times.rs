//! What each device was doing at each moment.

use std::sync::Arc;

use super::time::device_sets::{DeviceSets, all_works, works};
pub use super::time::device_sets::{Split, Work};
use super::time::steps::Steps;
use super::time::time_set::intersection;
use crate::budget::{Budget, Overrun};
use crate::profile::{Device, Profile, Series, SeriesId, TimeRange};
use crate::view::engine::loaded::LoadedProfile;

pub struct DeviceTimes<'a> {
    profile: &'a Profile,
    pub id: SeriesId,
    /// The device's idle time, and its labels.
    pub series: &'a Series,
    pub device: &'a Device,
    pub sets: Arc<DeviceSets>,
    pub span: TimeRange,
}

impl<'a> DeviceTimes<'a> {
    /// In the order of their ranks, and then of their own numbers.
    pub fn all(loaded: &'a LoadedProfile, steps: &Steps, budget: &Budget) -> Result<Vec<Self>, Overrun> {
        let (profile, mut all) = (&loaded.profile, Vec::new());
        for (index, series) in profile.series.iter().enumerate() {
            let Some(device) = series.device() else { continue };
            let id = SeriesId::at(index);
            let sets = loaded.device_sets(id, budget)?;
            budget.spend(16 * all_works(profile, device).count())?;
            all.push(Self { profile, id, series, device, sets, span: steps.span(id) });
        }
        // Sorting by length first puts `2` before `10`.
        let as_number = |label: Option<&'a str>| label.map(|text| (text.len(), text));
        all.sort_by_cached_key(|times| ["rank", "host", "device", "source"].map(|key| as_number(times.label(key))));
        Ok(all)
    }

    pub fn label(&self, key: &'a str) -> Option<&'a str> {
        self.profile.label(&self.series.labels, key).next()
    }

    /// Stream by stream.
    pub fn works(&self) -> impl Iterator<Item = Work<'a>> + use<'a> {
        all_works(self.profile, self.device)
    }

    pub fn works_starting_at(&self, time: i64) -> impl Iterator<Item = Work<'a>> + use<'a> {
        works(self.profile, self.device, move |starts| {
            starts.partition_point(|&start| start < time)..starts.partition_point(|&start| start <= time)
        })
    }

    pub fn split(&self, range: &TimeRange) -> Split {
        self.sets.split(intersection(range, &self.span))
    }
}
