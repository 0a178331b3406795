//! The times at which a device computed, communicated and stood idle, and how any range divides among them.

use std::iter::Sum;
use std::ops::{Add, Range};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::time_set::TimeSet;
use crate::budget::{Budget, Overrun};
use crate::profile::{Device, DeviceActivity, IdleCause, Profile, Series, StackId, TimeRange, WorkClass};

/// How a device's time divides, in nanoseconds. `span` equals `compute + exposed_communication + exposed_copy + idle`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Split {
    /// From the start of the device's first work or step to the end of its last, as far as the view reaches.
    pub span: i64,
    /// At least one stream runs a compute kernel.
    pub compute: i64,
    /// At least one stream runs a communication kernel.
    pub communication: i64,
    /// Communication runs, and no compute does.
    pub exposed_communication: i64,
    /// Only copies and memsets run.
    pub exposed_copy: i64,
    /// Nothing runs. It equals `idle_host + idle_queued + idle_unknown`.
    pub idle: i64,
    /// The call that launches the next work has not returned.
    pub idle_host: i64,
    /// The next work is launched, and has not started.
    pub idle_queued: i64,
    /// The next work has no launch in the file, or the host waits for work that the file lacks.
    pub idle_unknown: i64,
}

impl Add for Split {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            span: self.span.saturating_add(other.span),
            compute: self.compute.saturating_add(other.compute),
            communication: self.communication.saturating_add(other.communication),
            exposed_communication: self.exposed_communication.saturating_add(other.exposed_communication),
            exposed_copy: self.exposed_copy.saturating_add(other.exposed_copy),
            idle: self.idle.saturating_add(other.idle),
            idle_host: self.idle_host.saturating_add(other.idle_host),
            idle_queued: self.idle_queued.saturating_add(other.idle_queued),
            idle_unknown: self.idle_unknown.saturating_add(other.idle_unknown),
        }
    }
}

impl Sum for Split {
    fn sum<I: Iterator<Item = Self>>(splits: I) -> Self {
        splits.fold(Self::default(), Add::add)
    }
}

/// A kernel, copy or memset on one of a device's streams.
pub struct Work<'a> {
    pub time: TimeRange,
    pub stack: StackId,
    pub activity: &'a DeviceActivity,
}

/// The times at which a device did each thing. No view changes them, so they are worked out once.
pub struct DeviceSets {
    pub compute: TimeSet,
    communication: TimeSet,
    /// Compute and communication.
    pub kernels: TimeSet,
    idle_host: TimeSet,
    idle_queued: TimeSet,
    idle_unknown: TimeSet,
}

/// The work in the rows that `rows_of` chooses of each stream, by their starts.
pub fn works<'a>(
    profile: &'a Profile,
    device: &'a Device,
    rows_of: impl Fn(&[i64]) -> Range<usize>,
) -> impl Iterator<Item = Work<'a>> {
    device.streams.iter().map(|stream| &profile.series[stream.index()]).flat_map(move |series| {
        let (starts, durations, stacks) = (series.starts(), series.durations(), series.stacks());
        let activities = series.activities();
        rows_of(starts).map(move |row| Work {
            time: starts[row]..starts[row] + durations[row],
            stack: stacks[row],
            activity: &activities[row],
        })
    })
}

pub fn all_works<'a>(profile: &'a Profile, device: &'a Device) -> impl Iterator<Item = Work<'a>> {
    works(profile, device, |starts| 0..starts.len())
}

impl DeviceSets {
    /// Each activity is in at most two of the sets, and each stretch of idle time in one.
    pub fn max_bytes(profile: &Profile, device: &Device) -> usize {
        (2 * activity_count(profile, device) + device.causes.len()) * TimeSet::BYTES_PER_RANGE
    }

    /// `series` is a device's idle time.
    pub fn new(profile: &Profile, series: &Series, budget: &Budget) -> Result<Self, Overrun> {
        let device = series.device().expect("the series is a device's idle time");
        device.streams.iter().try_for_each(|stream| profile.series[stream.index()].prepare_samples(budget))?;
        series.prepare_samples(budget)?;
        budget.announce(16 * activity_count(profile, device))?;
        let covered_by = |is_wanted: fn(WorkClass) -> bool| -> TimeSet {
            all_works(profile, device).filter(|work| is_wanted(work.activity.class)).map(|work| work.time).collect()
        };
        let idle_by = |is_wanted: fn(IdleCause) -> bool| -> TimeSet {
            series.rows(None).filter(|&row| is_wanted(device.causes[row])).map(|row| series.time(row)).collect()
        };
        let compute = covered_by(|class| matches!(class, WorkClass::Compute { .. }));
        let communication = covered_by(|class| matches!(class, WorkClass::Communication(_)));
        Ok(Self {
            kernels: compute.union(&communication),
            compute,
            communication,
            idle_host: idle_by(|cause| matches!(cause, IdleCause::Host(_))),
            idle_queued: idle_by(|cause| matches!(cause, IdleCause::Queued(_))),
            idle_unknown: idle_by(|cause| matches!(cause, IdleCause::Unknown | IdleCause::Unrecorded)),
        })
    }

    /// `range` lies in the device's span.
    pub fn split(&self, range: TimeRange) -> Split {
        let length = |times: &TimeSet| times.length_within(&range);
        let (span, compute, kernels) = (range.end - range.start, length(&self.compute), length(&self.kernels));
        let [idle_host, idle_queued, idle_unknown] =
            [&self.idle_host, &self.idle_queued, &self.idle_unknown].map(length);
        let idle = idle_host + idle_queued + idle_unknown;
        Split {
            span,
            compute,
            communication: length(&self.communication),
            exposed_communication: kernels - compute,
            exposed_copy: span - idle - kernels,
            idle,
            idle_host,
            idle_queued,
            idle_unknown,
        }
    }
}

fn activity_count(profile: &Profile, device: &Device) -> usize {
    device.streams.iter().map(|stream| profile.series[stream.index()].activities().len()).sum()
}
