//! One profile's devices and steps, and how much of them a view looks at.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::categories::CategoryTimes;
use crate::budget::{Budget, Overrun};
use crate::profile::{Profile, Series, TimeRange};
use crate::view::Detail;
use crate::view::Params;
use crate::view::engine::device_times::{DeviceTimes, Split};
use crate::view::engine::samples::{Samples, Side};
use crate::view::engine::time::steps::{Step, Steps};
use crate::view::engine::time::time_set::{ALL_TIME, TimeSet, hull, intersection};
use crate::view::query::params::{PHASE, STEP};

/// The labels that choose devices.
pub const DEVICE_KEYS: [&str; 4] = ["source", "rank", "host", "device"];

pub struct ViewedDevice<'a> {
    pub times: DeviceTimes<'a>,
    /// A device that the labels do not choose still takes part in its collectives.
    pub is_chosen: bool,
    /// The part of the device's span that is in the view's time range and steps.
    pub viewed: TimeSet,
    /// Empty until [`Job::with_categories`].
    pub categories: CategoryTimes,
}

impl ViewedDevice<'_> {
    /// Of the viewed part of `range`.
    pub fn split(&self, range: TimeRange) -> Split {
        self.viewed.parts_of(range).map(|part| self.times.split(&part)).sum()
    }

    /// The length of the viewed part of `range` in which `hiding` does not run.
    pub fn exposed_length(&self, range: TimeRange, hiding: &TimeSet, budget: &Budget) -> Result<i64, Overrun> {
        let exposed = |part: TimeRange| budget.spend(32).map(|()| part.end - part.start - hiding.length_within(&part));
        self.viewed.parts_of(range).map(exposed).sum()
    }
}

pub struct Job<'a> {
    pub side: &'a Side<'a>,
    pub profile: &'a Profile,
    pub params: &'a Params,
    pub budget: &'a Budget,
    pub steps: Arc<Steps>,
    pub devices: Vec<ViewedDevice<'a>>,
    /// The numbers that the steps have in the other profile of a comparison, where the two differ.
    pub paired_steps: HashMap<String, String>,
    chosen_steps: BTreeSet<&'a str>,
    chosen_phases: BTreeSet<&'a str>,
}

impl<'a> Job<'a> {
    pub fn new(samples: &Samples<'a>, side: &'a Side<'a>) -> Result<Self, Overrun> {
        let (profile, params, budget) = (side.profile(), samples.params, samples.budget);
        let mut job = Self {
            side,
            profile,
            params,
            budget,
            steps: side.viewed.steps()?,
            devices: Vec::new(),
            paired_steps: side.viewed.paired_steps()?,
            chosen_steps: side.viewed.label_values(STEP).collect(),
            chosen_phases: side.viewed.label_values(PHASE).collect(),
        };
        for times in DeviceTimes::all(side.viewed.loaded, &job.steps, budget)? {
            let viewed = job.viewed_time(&times)?;
            job.devices.push(ViewedDevice {
                is_chosen: job.is_chosen(times.series),
                viewed,
                times,
                categories: CategoryTimes::default(),
            });
        }
        Ok(job)
    }

    /// Only replies from the level `normal` on need them.
    pub fn with_categories(mut self) -> Result<Self, Overrun> {
        for device in self.devices.iter_mut().filter(|device| device.is_chosen && self.params.detail >= Detail::Normal)
        {
            device.categories =
                CategoryTimes::new(&device.times, self.side.viewed.loaded.categories(self.budget)?, self.budget)?;
        }
        Ok(self)
    }

    fn viewed_time(&self, times: &DeviceTimes) -> Result<TimeSet, Overrun> {
        let in_range = intersection(&times.span, &self.range());
        if !self.params.chooses_steps() {
            return Ok([in_range].into_iter().collect());
        }
        let steps = self.steps.of_series(times.id).map_or(&[][..], |process| &process.steps);
        self.budget.spend(16 * steps.len())?;
        Ok(steps
            .iter()
            .filter(|step| self.is_step_chosen(step))
            .map(|step| intersection(&step.on_device, &in_range))
            .collect())
    }

    pub fn range(&self) -> TimeRange {
        self.params.range().unwrap_or(ALL_TIME)
    }

    pub fn is_step_chosen(&self, step: &Step) -> bool {
        let has_number = || {
            let number = step.number.to_string();
            [Some(&number), self.paired_steps.get(&number)]
                .into_iter()
                .flatten()
                .any(|number| self.chosen_steps.contains(&**number))
        };
        let has_phase = || step.phase().is_some_and(|phase| self.chosen_phases.contains(phase.name()));
        (self.chosen_steps.is_empty() || has_number()) && (self.chosen_phases.is_empty() || has_phase())
    }

    /// Whether the labels choose a device, a stream or a thread. A thread has no `device` label, so choosing a
    /// device keeps every thread.
    pub fn is_chosen(&self, series: &Series) -> bool {
        DEVICE_KEYS.into_iter().all(|key| {
            let mut chosen = self.side.viewed.label_values(key).peekable();
            match self.profile.label(&series.labels, key).next() {
                _ if chosen.peek().is_none() => true,
                Some(value) => chosen.any(|chosen| chosen == value),
                None => key == "device",
            }
        })
    }

    /// With their indexes in `devices`.
    pub fn chosen_devices(&self) -> impl Iterator<Item = (usize, &ViewedDevice<'a>)> {
        self.devices.iter().enumerate().filter(|(_, device)| device.is_chosen)
    }

    /// The sum over the chosen devices.
    pub fn split(&self, range: TimeRange) -> Split {
        self.chosen_devices().map(|(_, device)| device.split(range.clone())).sum()
    }

    pub fn extent(&self) -> TimeRange {
        let ranges = self.chosen_devices().flat_map(|(_, device)| device.viewed.ranges()).cloned();
        hull(ranges).unwrap_or_default()
    }

    /// The label that tells a device from the other ranks of its job.
    pub fn rank_label(&self, device: usize) -> (&'static str, &'a str) {
        let times = &self.devices[device].times;
        let label = |key| Some((key, times.label(key)?));
        let is_not_shared = |&(key, value): &(&'static str, &str)| {
            self.devices.iter().any(|other| other.times.label(key) != Some(value))
        };
        let label_of = |key| label(key).filter(is_not_shared);
        ["rank", "source", "device", "host"].into_iter().find_map(label_of).unwrap_or(("device", ""))
    }

    pub fn rank_name(&self, device: usize) -> &'a str {
        let (_, name) = self.rank_label(device);
        name
    }

    pub fn copy_label(&self, series: &Series, key: &str) -> Result<Option<String>, Overrun> {
        self.profile.label(&series.labels, key).next().map(|value| self.budget.copy(value)).transpose()
    }
}

/// Of an even count, the mean of the two in the middle.
pub fn median(mut values: Vec<i64>) -> Option<i64> {
    let (middle, is_even) = (values.len() / 2, values.len().is_multiple_of(2));
    if values.is_empty() {
        return None;
    }
    let (lower_half, &mut upper, _) = values.select_nth_unstable(middle);
    Some(if is_even { upper.midpoint(*lower_half.iter().max()?) } else { upper })
}
