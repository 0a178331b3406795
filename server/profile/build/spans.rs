//! Builds a profile from spans in any order: nests them, and keeps each one as a call.

use crate::profile::tracks::events::{Call, Calls};
use crate::profile::tracks::nesting::{CallStack, Follower, SelfTime};
use crate::profile::{
    ArgumentsId, Builder, Column, FrameId, Labels, MetricId, Series, SeriesId, StackId, StackTree, TimeRange, Track,
};

#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: i64,
    pub end: i64,
    pub frame: FrameId,
    /// The call stack that the recorder took when the span began, or the root. In the span's stack, these frames come
    /// after those of the enclosing spans that have no call stack, and before the span's own frame.
    pub callers: StackId,
    /// A number that the importer chooses, and gets back in [`NestedSpan`].
    pub tag: u32,
    pub arguments: ArgumentsId,
}

impl Span {
    pub fn new(start: i64, end: i64, frame: FrameId, tag: u32) -> Self {
        Self { start, end, frame, tag, ..Self::default() }
    }
}

#[derive(Clone, Copy)]
pub struct NestedSpan {
    pub start: i64,
    pub end: i64,
    pub stack: StackId,
    parent: u32,
    pub tag: u32,
    pub arguments: ArgumentsId,
}

/// A thread's spans in order of their starts.
#[must_use = "the series lacks its calls until `keep_calls`"]
pub struct Nested {
    pub series: SeriesId,
    pub spans: Vec<NestedSpan>,
    self_time: SelfTime,
}

impl Nested {
    /// Hands the spans to their series, once nothing more needs to know how they nest.
    pub fn keep_calls(self, builder: &mut Builder) {
        let as_call = |NestedSpan { start, end, stack, arguments, .. }| Call { start, end, stack, arguments };
        let mut calls: Vec<Call> = self.spans.into_iter().map(as_call).collect();
        calls.shrink_to_fit();
        builder.series[self.series.index()].set_calls(Calls(calls), self.self_time);
    }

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

#[derive(Clone, Copy)]
struct RunningSpan {
    index: u32,
    frame: FrameId,
    own_callers: StackId,
    stack: StackId,
    /// The stack on which the `callers` of an inner span are put. It is the stack of the nearest span, this one
    /// included, that has no `callers` and is not inside a span that has.
    base: StackId,
    /// Its own, or else those of the nearest span around it that has any.
    callers: StackId,
    is_restacked: bool,
}

struct Nester<'a> {
    tree: &'a mut StackTree,
    self_time: SelfTime,
}

impl Nester<'_> {
    /// Gives a span its stack inside `outer`.
    #[inline]
    fn place(&mut self, index: u32, frame: FrameId, own_callers: StackId, outer: Option<&RunningSpan>) -> RunningSpan {
        let (outer_stack, outer_base, outer_callers) =
            outer.map_or_else(Default::default, |outer| (outer.stack, outer.base, outer.callers));
        let has_new_callers = own_callers != StackId::ROOT && own_callers != outer_callers;
        let (parent_stack, callers) = if has_new_callers {
            (self.tree.graft(outer_base, own_callers), own_callers)
        } else {
            (outer_stack, outer_callers)
        };
        let stack = self.tree.child(parent_stack, frame);
        let base = if callers == StackId::ROOT { stack } else { outer_base };
        RunningSpan { index, frame, own_callers, stack, base, callers, is_restacked: false }
    }
}

impl Follower for Nester<'_> {
    type Call = RunningSpan;

    #[inline]
    fn add_self_time(&mut self, span: &RunningSpan, time: TimeRange) {
        self.self_time.count_slice(time);
        if span.is_restacked {
            self.self_time.restacked.push(span.stack);
        }
    }

    fn restack(&mut self, span: RunningSpan, outer: Option<&RunningSpan>) -> RunningSpan {
        RunningSpan { is_restacked: true, ..self.place(span.index, span.frame, span.own_callers, outer) }
    }
}

impl Builder {
    /// Decides how spans with the same start and end nest: the span whose frame has the lowest rank is outermost. Spans
    /// of equal rank nest in the order in which they were given.
    ///
    /// A frame keeps the first rank that it is given. The default rank is 0.
    pub fn set_nesting_rank(&mut self, frame: FrameId, rank: u8) {
        self.nesting_ranks.entry(frame).or_insert(rank);
    }

    /// The stretches in which each stack is the innermost, without adding a series for them.
    pub fn self_times(&mut self, spans: Vec<Span>) -> Vec<(StackId, TimeRange)> {
        self.nest(Labels::new(), MetricId::default(), spans).keep_calls(self);
        let series = self.series.pop().unwrap_or_default();
        series.rows(None).map(|row| (series.stacks()[row], series.starts()[row]..series.end(row))).collect()
    }

    pub fn nest(&mut self, labels: Labels, metric: MetricId, mut spans: Vec<Span>) -> Nested {
        let rank = |span: &Span| self.nesting_ranks.get(&span.frame).copied().unwrap_or(0);
        spans.sort_by(|a, b| a.start.cmp(&b.start).then(b.end.cmp(&a.end)).then_with(|| rank(a).cmp(&rank(b))));
        let mut running = CallStack::new(Nester { tree: &mut self.tree, self_time: SelfTime::default() });
        let nest_span = |(index, Span { start, end, frame, callers, tag, arguments }): (usize, Span)| {
            let mut nested = NestedSpan { start, end, stack: StackId::ROOT, parent: index as u32, tag, arguments };
            running.start(start..end, |nester, outer| {
                let span = nester.place(index as u32, frame, callers, outer);
                (nested.stack, nested.parent) = (span.stack, outer.unwrap_or(&span).index);
                span
            });
            nested
        };
        let spans = spans.into_iter().enumerate().map(nest_span).collect();
        let self_time = running.finish().self_time;
        self.series.push(Series::new(labels, Track::Sampled, vec![(metric, Column::Duration)]));
        Nested { series: SeriesId::at(self.series.len() - 1), spans, self_time }
    }
}
