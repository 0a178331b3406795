//! Samples, as columns. A series holds the samples that share their labels: a thread, a stream.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::events::{Call, shifted};
use super::{ArgumentsId, Labels, MetricId, SeriesId, StackId};

/// Nanoseconds from the profile's start; the end is not included.
pub type TimeRange = Range<i64>;

#[derive(Clone, Serialize, Deserialize)]
pub enum Column {
    Values(Vec<f64>),
    Constant(f64),
    /// Each sample weighs its duration, so a time range takes just the part of it inside.
    Duration,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Series {
    pub labels: Labels,
    pub stacks: Vec<StackId>,
    /// Ascending. Empty where samples have no time.
    #[serde(with = "super::deltas")]
    pub starts: Vec<i64>,
    /// Empty where samples are instants.
    pub durations: Vec<i64>,
    pub columns: Vec<(MetricId, Column)>,
    /// One for each sample if the series is work on a device, else empty.
    pub activities: Vec<Activity>,
    /// One for each sample if the file sums activities by name, else empty.
    pub spreads: Vec<Spread>,
    /// The spans of a traced thread, by their starts and outermost first. Its samples are then their slices of self time.
    pub calls: Vec<Call>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Activity {
    /// An index into the profile's launch configurations.
    pub config: u32,
    pub launch: Option<Launch>,
    pub arguments: ArgumentsId,
}

/// Where and when the host asked for an activity.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub series: SeriesId,
    pub start: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct LaunchConfig {
    /// Blocks in each dimension.
    pub grid: Option<[u32; 3]>,
    /// Threads of a block in each dimension.
    pub block: Option<[u32; 3]>,
    /// Registers of a thread.
    pub registers: Option<u32>,
    /// Bytes for a block.
    pub shared_memory: Option<u32>,
}

/// What a summary says of the activities behind one of its rows.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spread {
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub median: Option<f64>,
}

impl Series {
    pub fn is_timed(&self) -> bool {
        !self.starts.is_empty()
    }

    pub fn end(&self, row: usize) -> i64 {
        self.starts[row].saturating_add(self.durations.get(row).copied().unwrap_or(0))
    }

    pub fn column(&self, metric: MetricId) -> Option<&Column> {
        self.columns.iter().find(|(id, _)| *id == metric).map(|(_, column)| column)
    }

    /// The rows that can touch `range`.
    pub fn rows(&self, range: Option<&TimeRange>) -> Range<usize> {
        let Some(range) = range else { return 0..self.stacks.len() };
        let last = self.starts.partition_point(|&start| start < range.end);
        let first = self.starts[..last].partition_point(|&start| start < range.start);
        // Host samples never overlap, but a kernel may outlast any number of later ones.
        let lead = if self.activities.is_empty() { usize::from(!self.durations.is_empty()) } else { first };
        first.saturating_sub(lead)..last
    }

    /// What a row weighs within `range`.
    #[inline]
    pub fn weight(&self, column: &Column, row: usize, range: Option<&TimeRange>) -> f64 {
        match (column, range) {
            (Column::Duration, None) => self.durations[row] as f64,
            (Column::Duration, Some(range)) => {
                self.end(row).min(range.end).saturating_sub(self.starts[row].max(range.start)).max(0) as f64
            }
            (_, Some(range)) if !range.contains(&self.starts[row]) => 0.0,
            (Column::Values(values), _) => values[row],
            (Column::Constant(value), _) => *value,
        }
    }

    pub fn total(&self, metric: MetricId, range: Option<&TimeRange>) -> f64 {
        let Some(column) = self.column(metric) else { return 0.0 };
        self.rows(range).fold(0.0, |sum, row| sum + self.weight(column, row, range))
    }

    pub(super) fn shift(&mut self, nanoseconds: i64) {
        let launches = self.activities.iter_mut().filter_map(|activity| activity.launch.as_mut());
        let calls = self.calls.iter_mut().flat_map(|call| [&mut call.start, &mut call.end]);
        for time in self.starts.iter_mut().chain(launches.map(|launch| &mut launch.start)).chain(calls) {
            *time = shifted(*time, nanoseconds);
        }
    }

    pub(super) fn renumber_stacks(&mut self, new_ids: &[StackId]) {
        for stack in self.stacks.iter_mut().chain(self.calls.iter_mut().map(|call| &mut call.stack)) {
            *stack = new_ids[stack.index()];
        }
    }

    pub(super) fn sort_by_time(&mut self) {
        if !self.starts.is_sorted() {
            let mut order: Vec<usize> = (0..self.starts.len()).collect();
            order.sort_by_key(|&row| self.starts[row]);
            reorder(&mut self.stacks, &order);
            reorder(&mut self.starts, &order);
            reorder(&mut self.durations, &order);
            reorder(&mut self.activities, &order);
            for (_, column) in &mut self.columns {
                if let Column::Values(values) = column {
                    reorder(values, &order);
                }
            }
        }
    }

    /// Stores a column of equal values as one value.
    pub(super) fn compact_columns(&mut self) {
        for (_, column) in &mut self.columns {
            if let Column::Values(values) = column
                && let Some(&first) = values.first()
                && values.iter().all(|&value| value == first)
            {
                *column = Column::Constant(first);
            }
        }
    }

    pub(super) fn bytes(&self) -> usize {
        let values = self.columns.iter().filter(|(_, column)| matches!(column, Column::Values(_))).count();
        size_of::<Self>()
            + self.stacks.len() * (size_of::<StackId>() + values * size_of::<f64>())
            + size_of_val(&*self.starts)
            + size_of_val(&*self.durations)
            + size_of_val(&*self.activities)
            + size_of_val(&*self.spreads)
            + size_of_val(&*self.calls)
            + size_of_val(&*self.labels)
            + size_of_val(&*self.columns)
    }
}

fn reorder<T: Copy>(column: &mut Vec<T>, order: &[usize]) {
    if !column.is_empty() {
        *column = order.iter().map(|&row| column[row]).collect();
    }
}
