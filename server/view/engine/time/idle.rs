//! Charges a device's idle time to what the host was doing just then.
//!
//! A gap in which the host was late only names the launching thread, and a view reads that thread's slices. So the
//! model has at most two rows for each gap.

use std::cell::RefCell;
use std::ops::Range;

use super::time_set::intersection;
use crate::budget::{Budget, Overrun};
use crate::profile::{IdleCause, NearbySearch, Profile, Series, SeriesId, StackId, TimeRange, Unpacked};

/// A stretch of idle time with one stack.
pub struct Charge {
    pub stack: StackId,
    pub time: TimeRange,
}

impl Charge {
    pub fn length(&self) -> i64 {
        self.time.end - self.time.start
    }
}

/// Works out the samples of the threads that a device's idle time is charged to.
pub fn prepare_late_threads(profile: &Profile, idle: &Series, budget: &Budget) -> Result<(), Overrun> {
    let Some(device) = idle.device() else { return Ok(()) };
    device.late_threads().iter().try_for_each(|thread| profile.series[thread.index()].prepare_samples(budget))
}

/// Finds the samples of the launching threads. It is quickest if it is asked in time order.
pub struct HostSamples<'a> {
    profile: &'a Profile,
    search: NearbySearch,
    latest_thread: RefCell<Option<(SeriesId, Unpacked<'a>)>>,
}

impl<'a> HostSamples<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        Self { profile, search: NearbySearch::default(), latest_thread: RefCell::default() }
    }

    #[inline]
    pub fn thread(&self, id: SeriesId) -> Unpacked<'a> {
        let mut latest = self.latest_thread.borrow_mut();
        latest.take_if(|(known, _)| *known != id);
        latest.get_or_insert_with(|| (id, self.profile.unpacked(id))).1.clone()
    }

    /// The same as [`Series::rows`], for a thread whose samples last.
    pub fn rows(&self, thread: &Series, range: &TimeRange) -> Range<usize> {
        let first_inside = self.first_row_from(thread.starts(), range.start);
        let end = self.first_row_from(thread.starts(), range.end);
        first_inside.min(end).saturating_sub(1)..end
    }

    #[inline]
    fn first_row_from(&self, starts: &[i64], time: i64) -> usize {
        self.search.partition_point(starts, |&start| start < time)
    }

    /// The part of an idle sample that lies in `range`, in time order. If the host was late, the part is split at each
    /// change of the launching thread's stack.
    #[inline]
    pub fn charges(&self, idle: &Series, row: usize, range: &TimeRange) -> Charges<'a> {
        let remaining = intersection(&idle.time(row), range);
        let mut charges = Charges { remaining, fallback_stack: idle.stacks()[row], thread: None, row: 0 };
        if let Some(IdleCause::Host(thread)) = idle.device().map(|device| device.causes[row])
            && !charges.remaining.is_empty()
        {
            let thread = self.thread(thread);
            let row = self.first_row_from(thread.starts(), charges.remaining.start);
            let has_begun = row > 0 && thread.end(row - 1) > charges.remaining.start;
            (charges.row, charges.thread) = (row - usize::from(has_begun), Some(thread));
        }
        charges
    }
}

pub struct Charges<'a> {
    remaining: TimeRange,
    /// For the time in which the thread has no sample.
    fallback_stack: StackId,
    /// The launching thread, whose sample at `row` is the first to end after `remaining` starts.
    thread: Option<Unpacked<'a>>,
    row: usize,
}

impl Iterator for Charges<'_> {
    type Item = Charge;

    #[inline]
    fn next(&mut self) -> Option<Charge> {
        let TimeRange { start: now, end } = self.remaining;
        if now >= end {
            return None;
        }
        let (row, samples) = (self.row, self.thread.as_ref().map(|thread| thread.samples()));
        let next_start = samples.and_then(|samples| samples.starts.get(row)).copied().unwrap_or(end);
        let (stack, until) = match samples {
            Some(samples) if next_start <= now => {
                self.row += 1;
                (samples.stacks[row], next_start + samples.durations[row])
            }
            _ => (self.fallback_stack, next_start),
        };
        self.remaining.start = until.min(end);
        Some(Charge { stack, time: now..self.remaining.start })
    }
}
