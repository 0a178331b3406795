//! Builds a profile from spans in any order: nests them, and keeps each one's self time as samples.

use std::cmp::Reverse;

use super::{Builder, Column, FrameId, Labels, MetricId, Series, SeriesId, StackId};

#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: i64,
    pub end: i64,
    pub frame: FrameId,
    /// A whole call stack that the recorder took. It stands between the frame and the spans around
    /// it that have none.
    pub callers: StackId,
    /// Of spans with the same start and end, the lowest is outermost, then the first.
    pub rank: u32,
    /// The importer's own.
    pub tag: u32,
}

#[derive(Clone, Copy)]
pub struct Placed {
    pub start: i64,
    pub end: i64,
    pub stack: StackId,
    /// The stack of the nearest span that neither has nor is inside one with `callers`.
    base: StackId,
    parent: u32,
    pub tag: u32,
}

/// A thread's spans in order of their starts.
pub struct Nested {
    pub series: SeriesId,
    pub spans: Vec<Placed>,
}

impl Nested {
    /// A span's index, then those of the spans around it.
    pub fn ancestry(&self, span: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(span), |&span| {
            Some(self.spans[span].parent as usize).filter(|&parent| parent != span)
        })
    }

    pub fn innermost(&self, time: i64) -> Option<usize> {
        let last = self.spans.partition_point(|span| span.start <= time).checked_sub(1)?;
        self.ancestry(last).find(|&span| self.spans[span].end >= time)
    }
}

impl Series {
    /// Extends the samples up to `end`, as time spent in `stack`.
    fn spend(&mut self, stack: StackId, now: &mut i64, end: i64) {
        if end > *now {
            self.stacks.push(stack);
            self.starts.push(*now);
            self.durations.push(end.saturating_sub(*now));
            *now = end;
        }
    }
}

impl Builder {
    /// A span that outlasts its parent stays inside it, so the samples cover the same time as the spans.
    pub fn nest(&mut self, labels: Labels, metric: MetricId, mut spans: Vec<Span>) -> Nested {
        spans.sort_by_key(|span| (span.start, Reverse(span.end), span.rank));
        let mut series = Series { labels, columns: vec![(metric, Column::Duration)], ..Series::default() };
        let (mut open, mut now): (Vec<(u32, Placed, StackId)>, _) = (Vec::new(), i64::MIN);
        let spans = spans.into_iter().zip(0..).map(|(Span { start, end, frame, callers, tag, .. }, index)| {
            // With whole microseconds, a short last call has no length and lies on its caller's end.
            while let Some((_, ended, _)) = open.pop_if(|(_, outer, _)| outer.end <= start && outer.end < end) {
                series.spend(ended.stack, &mut now, ended.end);
            }
            let (parent, above, base, outer_callers) = match open.last() {
                Some(&(parent, outer, outer_callers)) => {
                    series.spend(outer.stack, &mut now, start);
                    (parent, outer.stack, outer.base, outer_callers)
                }
                None => (index, StackId::ROOT, StackId::ROOT, StackId::ROOT),
            };
            now = now.max(start);
            let (above, callers) = match callers == StackId::ROOT || callers == outer_callers {
                true => (above, outer_callers),
                false => (self.tree.graft(base, callers), callers),
            };
            let stack = self.tree.child(above, frame);
            let placed =
                Placed { start, end, stack, base: if callers == StackId::ROOT { stack } else { base }, parent, tag };
            open.push((index, placed, callers));
            placed
        });
        let spans = spans.collect();
        while let Some((_, ended, _)) = open.pop() {
            series.spend(ended.stack, &mut now, ended.end);
        }
        self.series.push(series);
        Nested { series: SeriesId::at(self.series.len() - 1), spans }
    }
}
