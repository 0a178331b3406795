//! Samples, as columns. A series holds the samples of one track, such as a thread or a device's stream.

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::clock::TimeRange;
use super::events::{Call, Calls, shifted};
use super::nesting::SelfTime;
use super::packed::PackedCalls;
use crate::budget::{Budget, Overrun};
use crate::profile::{
    ArgumentsId, Device, DeviceActivity, Labels, LabelsId, MetricId, Section, SeriesId, Spread, StackId, Track,
};

/// The samples' values in one metric.
#[derive(Clone, Serialize, Deserialize)]
pub enum Column {
    Values(Vec<f64>),
    Constant(f64),
    /// Each sample weighs its duration, so a time range takes just the part of it inside.
    Duration,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Series {
    /// The labels that all of its samples have.
    pub labels: Labels,
    pub track: Track,
    pub columns: Vec<(MetricId, Column)>,
    /// Each sample's further labels. Empty if no sample has any.
    pub sample_labels: Vec<LabelsId>,
    timing: Timing,
    /// A view decodes only the series that have its metric. In a GPU trace, the default metric needs no host thread.
    samples: Section<SampleColumns>,
    /// If this is present, the track's own calls are absent.
    packed: Option<Box<PackedCalls>>,
    #[serde(skip)]
    longest_duration: OnceLock<i64>,
}

#[derive(Default, Serialize, Deserialize)]
enum Timing {
    #[default]
    Untimed,
    Timed,
    /// The samples follow from the calls of [`Track::Traced`], and are absent until they are first read.
    OfCalls(Box<SelfTime>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct SampleColumns {
    pub stacks: Vec<StackId>,
    #[serde(with = "crate::profile::packing::deltas")]
    pub starts: Vec<i64>,
    pub durations: Vec<i64>,
}

enum SamplesMut<'a> {
    Stored(&'a mut SampleColumns),
    OfCalls(&'a mut SelfTime),
}

enum CallsMut<'a> {
    Each(&'a mut [Call]),
    Packed(&'a mut PackedCalls),
}

impl Series {
    pub fn new(labels: Labels, track: Track, columns: Vec<(MetricId, Column)>) -> Self {
        Self { labels, track, columns, ..Self::default() }
    }

    pub fn with_samples(self, samples: SampleColumns) -> Self {
        let timing = if samples.starts.is_empty() { Timing::Untimed } else { Timing::Timed };
        Self { timing, samples: samples.into(), ..self }
    }

    /// Makes the series a traced thread.
    pub fn set_calls(&mut self, calls: Calls, self_time: SelfTime) {
        self.track = Track::Traced { calls: calls.into() };
        if self_time.slice_count > 0 {
            (self.timing, self.samples) = (Timing::OfCalls(Box::new(self_time)), Section::absent());
        }
    }

    /// Compresses a traced thread that has enough calls to be worth it.
    pub fn pack_calls(&mut self) {
        const LEAST_CALLS: usize = if cfg!(test) { 2 } else { 1000 };
        let is_plain =
            self.sample_labels.is_empty() && self.columns.iter().all(|(_, it)| matches!(it, Column::Duration));
        if let (Track::Traced { calls }, Timing::OfCalls(self_time), None) =
            (&mut self.track, &self.timing, &self.packed)
            && is_plain
            && calls.0.len() >= LEAST_CALLS
        {
            self.packed = Some(Box::new(PackedCalls::new(std::mem::take(&mut calls.0), self_time)));
            (*calls, self.samples) = (Section::absent(), Section::absent());
        }
    }

    pub fn packed(&self) -> Option<&PackedCalls> {
        self.packed.as_deref()
    }

    pub(super) fn unpacked_copy(&self) -> Self {
        let mut copy = Self::new(self.labels.clone(), Track::Sampled, self.columns.clone());
        if let (Some(packed), Timing::OfCalls(self_time)) = (&self.packed, &self.timing) {
            copy.set_calls(packed.calls(), SelfTime::clone(self_time));
        }
        copy
    }

    /// For changing a traced thread's calls.
    fn calls_mut(&mut self) -> CallsMut<'_> {
        match (&mut self.track, &mut self.packed) {
            (Track::Traced { calls }, Some(packed)) => {
                *calls = Section::absent();
                CallsMut::Packed(packed)
            }
            (Track::Traced { calls }, None) => CallsMut::Each(&mut calls.0),
            _ => CallsMut::Each(&mut []),
        }
    }

    #[inline]
    pub fn samples(&self) -> &SampleColumns {
        self.samples.get_or_derive(|| self.slices_of_self_time())
    }

    /// Decodes the samples, or works them out from the calls, at the budget's expense. Later reads are free. A packed
    /// thread is only charged for.
    pub fn prepare_samples(&self, budget: &Budget) -> Result<(), Overrun> {
        const STEPS_FOR_A_SLICE: usize = 4;
        match &self.timing {
            Timing::OfCalls(self_time) if self.packed.is_some() => {
                budget.announce(STEPS_FOR_A_SLICE * self_time.slice_count)
            }
            Timing::OfCalls(self_time) if !self.samples.is_decoded() => {
                self.prepare_calls(budget)?;
                budget.announce(STEPS_FOR_A_SLICE * self_time.slice_count)?;
                self.samples();
                Ok(())
            }
            _ => self.samples.decoded(budget).map(drop),
        }
    }

    /// Decodes a traced thread's calls at the budget's expense.
    pub fn prepare_calls(&self, budget: &Budget) -> Result<(), Overrun> {
        const STEPS_TO_UNPACK_A_CALL: usize = 4;
        match (&self.track, &self.packed) {
            (_, Some(packed)) => budget.announce(STEPS_TO_UNPACK_A_CALL * packed.count),
            (Track::Traced { calls }, None) => calls.decoded(budget).map(drop),
            _ => Ok(()),
        }
    }

    #[cold]
    fn slices_of_self_time(&self) -> SampleColumns {
        let Timing::OfCalls(self_time) = &self.timing else { return SampleColumns::default() };
        let count = self_time.slice_count;
        let (mut stacks, mut starts, mut durations) =
            (Vec::with_capacity(count), Vec::with_capacity(count), Vec::with_capacity(count));
        self_time.each_slice(self.calls(), |stack, time| {
            stacks.push(stack);
            starts.push(time.start);
            durations.push(time.end.saturating_sub(time.start));
        });
        SampleColumns { stacks, starts, durations }
    }

    /// For changing the series' stacks or times. Samples that follow from calls are dropped, to be derived anew.
    fn samples_mut(&mut self) -> SamplesMut<'_> {
        match &mut self.timing {
            Timing::OfCalls(self_time) => {
                self.samples = Section::absent();
                SamplesMut::OfCalls(self_time)
            }
            _ => SamplesMut::Stored(&mut self.samples),
        }
    }

    pub fn sample_count(&self) -> usize {
        if let Timing::OfCalls(self_time) = &self.timing { self_time.slice_count } else { self.stacks().len() }
    }

    /// From the first sample to the end of the last, if they have times. An instant takes up its own nanosecond, so that
    /// the range holds every sample.
    pub fn sampled_time(&self) -> Option<TimeRange> {
        if let Timing::OfCalls(self_time) = &self.timing {
            return Some(self_time.time.clone());
        }
        let ends = (0..self.starts().len()).map(|row| self.end(row).max(self.starts()[row].saturating_add(1)));
        Some(*self.starts().first()?..ends.max()?)
    }

    /// Adds a sample that is an instant, or that has no time.
    #[inline]
    pub fn push(&mut self, stack: StackId, time: Option<i64>) {
        let samples = &mut *self.samples;
        samples.stacks.push(stack);
        samples.starts.extend(time);
        self.timing = if time.is_some() { Timing::Timed } else { Timing::Untimed };
    }

    /// Adds a sample that lasts.
    #[inline]
    pub fn push_lasting(&mut self, stack: StackId, start: i64, duration: i64) {
        self.push(stack, Some(start));
        self.samples.durations.push(duration);
        self.longest_duration.take();
    }

    #[inline]
    pub fn stacks(&self) -> &[StackId] {
        &self.samples().stacks
    }

    /// Moves an activity to another stack.
    pub fn set_stack(&mut self, row: usize, stack: StackId) {
        self.samples.stacks[row] = stack;
    }

    /// Ascending. Empty where samples have no time.
    #[inline]
    pub fn starts(&self) -> &[i64] {
        &self.samples().starts
    }

    /// Empty where samples are instants.
    #[inline]
    pub fn durations(&self) -> &[i64] {
        &self.samples().durations
    }

    pub fn is_timed(&self) -> bool {
        !matches!(self.timing, Timing::Untimed)
    }

    pub fn is_traced(&self) -> bool {
        matches!(self.track, Track::Traced { .. })
    }

    pub fn is_on_device(&self) -> bool {
        !self.activities().is_empty()
    }

    /// The activity of each sample. The slice is empty unless the series is on a device.
    pub fn activities(&self) -> &[DeviceActivity] {
        match &self.track {
            Track::Stream { activities } | Track::DeviceSummary { activities, .. } => activities,
            _ => &[],
        }
    }

    /// The device whose idle time the series holds, if it is such a series.
    pub fn device(&self) -> Option<&Device> {
        if let Track::Idle(device) = &self.track { Some(device) } else { None }
    }

    /// The thread that launched an activity, or the work that ended a stretch of idle time.
    pub fn launching_thread(&self, row: usize) -> Option<SeriesId> {
        match self.device() {
            Some(device) => device.causes[row].launching_thread(),
            None => Some(self.activities().get(row)?.launch?.series),
        }
    }

    pub fn spread(&self, row: usize) -> Option<Spread> {
        if let Track::DeviceSummary { spreads, .. } = &self.track { spreads.get(row).copied() } else { None }
    }

    /// The recorded calls. The slice is empty unless the series is a traced thread.
    pub fn calls(&self) -> &[Call] {
        match (&self.track, &self.packed) {
            (Track::Traced { calls }, Some(packed)) => &calls.get_or_derive(|| packed.calls()).0,
            (Track::Traced { calls }, None) => &calls.0,
            _ => &[],
        }
    }

    /// The memory of the calls, as they are kept.
    pub fn call_bytes(&self) -> usize {
        self.packed().map_or_else(|| size_of_val(self.calls()), PackedCalls::bytes)
    }

    #[inline]
    pub fn end(&self, row: usize) -> i64 {
        self.starts()[row].saturating_add(self.durations().get(row).copied().unwrap_or(0))
    }

    #[inline]
    pub fn time(&self, row: usize) -> TimeRange {
        self.starts()[row]..self.end(row)
    }

    pub fn column(&self, metric: MetricId) -> Option<&Column> {
        self.columns.iter().find(|(id, _)| *id == metric).map(|(_, column)| column)
    }

    /// The rows that can touch `range`.
    pub fn rows(&self, range: Option<&TimeRange>) -> Range<usize> {
        let Some(range) = range else { return 0..self.stacks().len() };
        let end = self.starts().partition_point(|&start| start < range.end);
        let first_inside = self.starts()[..end].partition_point(|&start| start < range.start);
        if self.is_on_device() {
            // A kernel may outlast any number of later ones.
            let longest = *self.longest_duration.get_or_init(|| self.durations().iter().copied().max().unwrap_or(0));
            self.starts()[..first_inside].partition_point(|&start| start < range.start.saturating_sub(longest))..end
        } else if self.durations().is_empty() {
            first_inside..end
        } else {
            // A thread's samples never overlap, so only the one before can reach into the range.
            first_inside.saturating_sub(1)..end
        }
    }

    /// What a row weighs within `range`.
    #[inline]
    pub fn weight(&self, column: &Column, row: usize, range: Option<&TimeRange>) -> f64 {
        self.weigher(column, range.cloned())(row)
    }

    /// [`Self::weight`], for a loop over many rows.
    #[inline]
    pub fn weigher<'a>(&'a self, column: &'a Column, range: Option<TimeRange>) -> impl Fn(usize) -> f64 + use<'a> {
        let (starts, durations) = (self.starts(), self.durations());
        move |row| match (column, &range) {
            (Column::Duration, None) => durations[row] as f64,
            (Column::Duration, Some(range)) => {
                let end = starts[row].saturating_add(durations[row]);
                end.min(range.end).saturating_sub(starts[row].max(range.start)).max(0) as f64
            }
            (_, Some(range)) if !range.contains(&starts[row]) => 0.0,
            (Column::Values(values), _) => values[row],
            (Column::Constant(value), _) => *value,
        }
    }

    pub fn total(&self, metric: MetricId, range: Option<&TimeRange>) -> f64 {
        let Some(column) = self.column(metric) else { return 0.0 };
        if let (Timing::OfCalls(self_time), Column::Duration, None) = (&self.timing, column, range) {
            return self_time.total;
        }
        self.rows(range).fold(0.0, |sum, row| sum + self.weight(column, row, range))
    }

    pub fn shift(&mut self, nanoseconds: i64) {
        let shift = |time: &mut i64| *time = shifted(*time, nanoseconds);
        match self.samples_mut() {
            SamplesMut::Stored(samples) => samples.starts.iter_mut().for_each(shift),
            SamplesMut::OfCalls(SelfTime { time, .. }) => [&mut time.start, &mut time.end].into_iter().for_each(shift),
        }
        for launch in self.track.activities_mut().iter_mut().filter_map(|activity| activity.launch.as_mut()) {
            shift(&mut launch.start);
            shift(&mut launch.end);
        }
        if let Track::Idle(device) = &mut self.track {
            device.memory.iter_mut().for_each(|reading| shift(&mut reading.time));
        }
        match self.calls_mut() {
            CallsMut::Each(calls) => calls.iter_mut().flat_map(|call| [&mut call.start, &mut call.end]).for_each(shift),
            CallsMut::Packed(packed) => packed.shift = packed.shift.saturating_add(nanoseconds),
        }
    }

    /// Visits the arguments of every call and activity.
    pub fn each_arguments(&mut self, mut visit: impl FnMut(&mut ArgumentsId)) {
        self.track.activities_mut().iter_mut().for_each(|activity| visit(&mut activity.arguments));
        match self.calls_mut() {
            CallsMut::Each(calls) => calls.iter_mut().for_each(|call| visit(&mut call.arguments)),
            CallsMut::Packed(packed) => packed.arguments.iter_mut().for_each(visit),
        }
    }

    /// Visits every stack that the series refers to.
    pub fn each_stack(&mut self, mut visit: impl FnMut(&mut StackId)) {
        match self.samples_mut() {
            SamplesMut::Stored(samples) => samples.stacks.iter_mut().for_each(&mut visit),
            SamplesMut::OfCalls(self_time) => self_time.restacked.iter_mut().for_each(&mut visit),
        }
        if let Track::CallGraph { call_counts } = &mut self.track {
            call_counts.iter_mut().for_each(|calls| visit(&mut calls.stack));
        }
        match self.calls_mut() {
            CallsMut::Each(calls) => calls.iter_mut().for_each(|call| visit(&mut call.stack)),
            CallsMut::Packed(packed) => packed.stacks.iter_mut().for_each(visit),
        }
    }

    pub fn sort_by_time(&mut self) {
        if !matches!(self.timing, Timing::Timed) || self.starts().is_sorted() {
            return;
        }
        let samples = &mut *self.samples;
        let mut order: Vec<usize> = (0..samples.starts.len()).collect();
        order.sort_by_key(|&row| samples.starts[row]);
        reorder(&mut samples.stacks, &order);
        reorder(&mut samples.starts, &order);
        reorder(&mut samples.durations, &order);
        reorder(&mut self.sample_labels, &order);
        reorder(self.track.activities_mut(), &order);
        for (_, column) in &mut self.columns {
            if let Column::Values(values) = column {
                reorder(values, &order);
            }
        }
    }

    /// Stores a column of equal values as one value.
    pub fn compact_columns(&mut self) {
        for (_, column) in &mut self.columns {
            if let Column::Values(values) = column
                && let Some(&first) = values.first()
                && values.iter().all(|&value| value == first)
            {
                *column = Column::Constant(first);
            }
        }
    }

    /// Frees most of the memory of a series that is about to be stored.
    pub fn pack(&mut self) {
        if let Track::Traced { calls } = &mut self.track {
            calls.pack();
        }
        self.samples.pack();
    }

    pub fn bytes(&self) -> usize {
        let fixed_bytes = size_of::<Self>() + size_of_val(&*self.labels) + size_of_val(&*self.columns);
        if let Some(packed) = &self.packed {
            return fixed_bytes + packed.bytes();
        }
        let value_columns = self.columns.iter().filter(|(_, column)| matches!(column, Column::Values(_))).count();
        let time_bytes = match &self.timing {
            Timing::OfCalls(self_time) => self_time.slice_count * size_of::<TimeRange>(),
            _ => size_of_val(self.starts()) + size_of_val(self.durations()),
        };
        fixed_bytes
            + self.sample_count() * (size_of::<StackId>() + value_columns * size_of::<f64>())
            + time_bytes
            + size_of_val(&*self.sample_labels)
            + self.track.bytes()
    }
}

fn reorder<T: Copy>(column: &mut [T], order: &[usize]) {
    if !column.is_empty() {
        let reordered: Vec<T> = order.iter().map(|&row| column[row]).collect();
        column.copy_from_slice(&reordered);
    }
}
