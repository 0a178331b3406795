//! Follows a heap through its allocations and frees, in memory that grows only with the number of stacks.
//!
//! A sample of `inuse_space` is a stack's growth in one interval. So the samples add up to what is live at the end, and a time
//! range gives the growth within it.

use crate::profile::tracks::events::{Counter, HEAP_IN_USE, Reading};
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, Builder, INUSE_SPACE, LabelledSeries, Labels, PEAK_MEMORY, StackId, Track, Unit,
};

/// An interval lasts at least this part of the time so far, so a long recording has few more intervals than a short one.
const INTERVALS: i64 = 256;

#[derive(Clone, Copy, Default)]
struct Site {
    live: f64,
    /// What was live at the peak whose number is `peak_number`. It is saved at the first change after that peak.
    at_peak: f64,
    peak_number: u64,
    has_changed: bool,
    /// The growth, the allocated bytes and the allocations in the current interval.
    in_interval: [f64; 3],
}

pub struct HeapHistory {
    labels: Labels,
    series: LabelledSeries,
    /// By stack.
    sites: Vec<Site>,
    changed: Vec<StackId>,
    live: f64,
    peak: f64,
    /// How often the heap has been fuller than ever before.
    peak_number: u64,
    first_time: i64,
    interval_start: i64,
    now: i64,
    highest_in_interval: f64,
    readings: Vec<Reading>,
}

impl HeapHistory {
    /// `has_allocations` is false for a file that has only snapshots.
    pub fn new(labels: Labels, start: i64, has_allocations: bool, builder: &mut Builder) -> Self {
        let metrics = [(INUSE_SPACE, Unit::Bytes), (ALLOC_SPACE, Unit::Bytes), (ALLOC_OBJECTS, Unit::Count)];
        builder.metric(PEAK_MEMORY, Unit::Bytes);
        let metrics = metrics.into_iter().take(if has_allocations { 3 } else { 1 });
        let metrics: Vec<_> = metrics.map(|(name, unit)| builder.metric(name, unit)).collect();
        let series = builder.series_for(&labels, &metrics, true);
        builder.series[series.id.index()].track = Track::Memory;
        Self {
            labels,
            series,
            sites: Vec::new(),
            changed: Vec::new(),
            live: 0.0,
            peak: 0.0,
            peak_number: 0,
            first_time: start,
            interval_start: start,
            now: start,
            highest_in_interval: 0.0,
            readings: Vec::new(),
        }
    }

    pub fn allocate(&mut self, stack: StackId, bytes: f64) {
        let [_, allocated, allocations] = &mut self.grow(stack, bytes).in_interval;
        *allocated += bytes;
        *allocations += 1.0;
    }

    /// Changes what is live, and counts no allocation. A free has negative `bytes`.
    pub fn change(&mut self, stack: StackId, bytes: f64) {
        self.grow(stack, bytes);
    }

    fn grow(&mut self, stack: StackId, bytes: f64) -> &mut Site {
        if self.sites.len() <= stack.index() {
            self.sites.resize(stack.index() + 1, Site::default());
        }
        let site = &mut self.sites[stack.index()];
        if site.peak_number != self.peak_number {
            (site.at_peak, site.peak_number) = (site.live, self.peak_number);
        }
        if !std::mem::replace(&mut site.has_changed, true) {
            self.changed.push(stack);
        }
        site.live += bytes;
        site.in_interval[0] += bytes;
        self.live += bytes;
        self.highest_in_interval = self.highest_in_interval.max(self.live);
        if self.live > self.peak {
            (self.peak, self.peak_number) = (self.live, self.peak_number + 1);
        }
        site
    }

    /// Later changes are at `time`, in nanoseconds.
    pub fn advance(&mut self, time: i64, builder: &mut Builder) {
        if time.saturating_sub(self.interval_start) > time.saturating_sub(self.first_time).max(0) / INTERVALS {
            self.end_interval(builder);
            self.interval_start = time;
        }
        self.now = self.now.max(time);
    }

    fn end_interval(&mut self, builder: &mut Builder) {
        if self.changed.is_empty() {
            return;
        }
        for stack in self.changed.drain(..) {
            let site = &mut self.sites[stack.index()];
            site.has_changed = false;
            builder.add(self.series, stack, Some(self.interval_start), std::mem::take(&mut site.in_interval));
        }
        self.readings.push(Reading { time: self.interval_start, value: self.highest_in_interval });
        self.readings.push(Reading { time: self.now.saturating_add(1), value: self.live });
        self.highest_in_interval = self.live;
    }

    /// `readings` are for a file that knows the heap's size at more times than it has stacks for.
    pub fn finish(mut self, readings: Option<Vec<Reading>>, builder: &mut Builder) {
        self.end_interval(builder);
        // A sample without weight makes the profile last until the recording's end.
        if let Some(&stack) = builder.series[self.series.id.index()].stacks().last() {
            builder.add(self.series, stack, Some(self.now), [0.0; 3]);
        }
        let peak = builder.metric(PEAK_MEMORY, Unit::Bytes);
        let series = builder.series_for(&self.labels, &[peak], false);
        builder.series[series.id.index()].track = Track::Memory;
        for (stack, site) in self.sites.iter().enumerate() {
            let bytes = if site.peak_number == self.peak_number { site.at_peak } else { site.live };
            if bytes != 0.0 {
                builder.add(series, StackId::at(stack), None, [bytes]);
            }
        }
        builder.default_metric = Some(peak);
        let (name, readings) = (builder.text(HEAP_IN_USE), readings.unwrap_or(self.readings));
        builder.annotations.counters.push(Counter { labels: self.labels, name, unit: Unit::Bytes, readings });
    }
}
