//! Finds the host stack that launched a piece of device work.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::backward::Backward;
use super::work::{Attribution, Caller, DeviceWork, HostNames, Moment};
use crate::profile::build::spans::{Nested, NestedSpan};
use crate::profile::{ArgumentsId, Builder, FrameId, Launch, NearbySearch, SeriesId, StackId};

/// Every call that starts work on a device has one of these words in its name.
const LAUNCHING_WORDS: [&str; 5] = ["Launch", "Memcpy", "Memset", "Append", "Enqueue"];
const MAX_CALLS_IN_A_MICROSECOND: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SpanId {
    thread: u32,
    span: u32,
}

pub struct HostSpan {
    pub id: SpanId,
    pub frame: FrameId,
    pub arguments: ArgumentsId,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Move {
    /// The stack that the launch is attributed to, or the root.
    target: StackId,
    launch: StackId,
    source: StackId,
}

pub struct Hosts {
    /// `None` for a thread without spans.
    threads: Vec<Option<Nested>>,
    /// The index in `threads` of each thread's series.
    thread_of_series: HashMap<SeriesId, usize>,
    /// The span that made each call.
    callers: Vec<Option<SpanId>>,
    /// For a span whose work belongs elsewhere, the stack that it belongs under.
    attributed: HashMap<SpanId, StackId>,
    backward: Backward,
    moved_stacks: HashMap<Move, StackId>,
    launch_search: NearbySearch,
}

fn name_of<'a>(thread: &Nested, span: usize, builder: &'a Builder) -> &'a str {
    let (_, frame) = builder.tree.node(thread.spans[span].stack);
    builder.describe(frame).symbol
}

/// The root if the thread is in no span.
fn stack_at(threads: &[Option<Nested>], Moment { thread, time }: Moment) -> StackId {
    let innermost = |nested: &Nested| Some(nested.spans[nested.innermost(time)?].stack);
    threads[thread].as_ref().and_then(innermost).unwrap_or(StackId::ROOT)
}

impl Hosts {
    pub fn new(threads: Vec<Option<Nested>>, call_count: usize, ranges: FixedBitSet, builder: &Builder) -> Self {
        let mut callers = vec![None; call_count + 1];
        for (thread, nested) in (0..).zip(&threads) {
            let spans = (0..).zip(nested.iter().flat_map(|nested| &nested.spans));
            for (span, placed) in spans.filter(|(_, placed)| placed.tag != 0) {
                callers[placed.tag as usize] = Some(SpanId { thread, span });
            }
        }
        let series_and_thread = |(thread, nested): (usize, &Option<Nested>)| Some((nested.as_ref()?.series, thread));
        let thread_of_series = threads.iter().enumerate().filter_map(series_and_thread).collect();
        Self {
            backward: Backward::new(&threads, ranges, builder),
            threads,
            thread_of_series,
            callers,
            attributed: HashMap::default(),
            moved_stacks: HashMap::default(),
            launch_search: NearbySearch::default(),
        }
    }

    /// For a call that is known only by the microsecond in which it was running. Several calls can share that
    /// microsecond, and only some of them start work.
    pub fn place_call(&mut self, call: u32, Moment { thread, time }: Moment, builder: &Builder) {
        let Some(nested) = &self.threads[thread] else { return };
        let first_from = |time: i64| nested.spans.partition_point(|span| span.start < time);
        let starting = (first_from(time)..first_from(time.saturating_add(1000))).take(MAX_CALLS_IN_A_MICROSECOND);
        let mut near = nested.innermost(time).into_iter().chain(starting);
        let starts_work =
            |&span: &usize| LAUNCHING_WORDS.iter().any(|word| name_of(nested, span, builder).contains(word));
        let span = near.clone().find(starts_work).or(near.next());
        self.callers[call as usize] = span.map(|span| SpanId { thread: thread as u32, span: span as u32 });
    }

    pub fn attribute(&mut self, &Attribution { from, to }: &Attribution, names: HostNames, builder: &mut Builder) {
        // A span's first child can start at the same time, but the attribution means the outer span.
        let span_at = |Moment { thread, time }| {
            let nested = self.threads[thread].as_ref()?;
            let innermost = nested.innermost(time)?;
            let may_be_meant = |&span: &usize| {
                nested.spans[span].start == time && (names.can_be_attributed)(name_of(nested, span, builder))
            };
            Some((nested, nested.ancestry(innermost).take_while(may_be_meant).last().unwrap_or(innermost)))
        };
        let (Some((thread, span)), Some((target_thread, target))) = (span_at(from), span_at(to)) else { return };
        let wrapper =
            thread.ancestry(span).nth(1).filter(|&outer| (names.wraps_attributed)(name_of(thread, outer, builder)));
        let moved = SpanId { thread: from.thread as u32, span: wrapper.unwrap_or(span) as u32 };
        // On the forward operator's own thread, the moment itself is inside the backward operator already.
        let just_before = thread.spans[moved.span as usize].start.saturating_sub(1);
        let calling = stack_at(&self.threads, Moment { thread: to.thread, time: just_before });
        self.attributed
            .insert(moved, self.backward.with_open_ranges(target_thread.spans[target].stack, calling, builder));
    }

    /// The stack that work goes under, and its launch.
    pub fn launch_of(&mut self, work: DeviceWork, builder: &mut Builder) -> Option<(StackId, Launch)> {
        let SpanId { thread, span } = self.callers[work.call as usize]?;
        let nested = self.threads[thread as usize].as_ref()?;
        let call = nested.spans[span as usize];
        let launch = Launch { series: nested.series, start: call.start, end: call.end };
        let target_of = |outer: usize| self.attributed.get(&SpanId { thread, span: outer as u32 }).copied();
        let attributed_span = if self.attributed.is_empty() {
            None
        } else {
            nested.ancestry(span as usize).find(|&outer| target_of(outer).is_some())
        };
        let stack_on = |thread| stack_at(&self.threads, Moment { thread, time: call.start });
        let target = match attributed_span.and_then(target_of) {
            Some(forward) => forward,
            None => self.backward.ranges_above(thread as usize, work.is_copy, stack_on, builder),
        };
        if target == StackId::ROOT && work.source == StackId::ROOT {
            return Some((call.stack, launch));
        }
        let tree = &mut builder.tree;
        let stack =
            self.moved_stacks.entry(Move { target, launch: call.stack, source: work.source }).or_insert_with(|| {
                let mut frames = tree.frames(call.stack);
                let above_the_call = frames.len() - 1;
                frames.splice(above_the_call..above_the_call, tree.frames(work.source));
                let outside = attributed_span.map_or(0, |span| tree.frames(nested.spans[span].stack).len() - 1);
                tree.extend(target, frames.into_iter().skip(outside))
            });
        Some((*stack, launch))
    }

    /// The span that made a call, and then the spans around it.
    pub fn spans_around(&self, call: u32, builder: &Builder) -> impl Iterator<Item = HostSpan> {
        let found = self.callers[call as usize].and_then(|id| Some((id, self.threads[id.thread as usize].as_ref()?)));
        found.into_iter().flat_map(move |(SpanId { thread, span }, nested)| {
            nested.ancestry(span as usize).map(move |outer| {
                let (_, frame) = builder.tree.node(nested.spans[outer].stack);
                HostSpan { id: SpanId { thread, span: outer as u32 }, frame, arguments: nested.spans[outer].arguments }
            })
        })
    }

    /// The stack of a launch call on its own thread, whatever its work is attributed to.
    pub fn stack_of(&self, launch: Launch) -> StackId {
        let Some(nested) = &self.threads[self.thread_of_series[&launch.series]] else { return StackId::ROOT };
        // Spans are in order of their starts, and the longest first. Of those with the same times, the last is innermost.
        let is_up_to_launch = |start: i64, end: i64| start < launch.start || start == launch.start && end >= launch.end;
        let count = self.launch_search.partition_point(&nested.spans, |span| is_up_to_launch(span.start, span.end));
        nested.spans[..count].last().map_or(StackId::ROOT, |span| span.stack)
    }

    pub fn stack_of_caller(&self, caller: Caller) -> Option<StackId> {
        match caller {
            Caller::RunningAt(moment) => Some(stack_at(&self.threads, moment)).filter(|&stack| stack != StackId::ROOT),
            Caller::Call(call) => self.span_of_call(call).map(|span| span.stack),
        }
    }

    pub fn span_of_call(&self, call: u32) -> Option<&NestedSpan> {
        let SpanId { thread, span } = self.callers[call as usize]?;
        Some(&self.threads[thread as usize].as_ref()?.spans[span as usize])
    }

    pub fn thread_of_call(&self, call: u32) -> Option<SeriesId> {
        Some(self.threads[self.callers[call as usize]?.thread as usize].as_ref()?.series)
    }

    pub fn call_count(&self) -> u32 {
        self.callers.len() as u32 - 1
    }

    pub fn threads(&self) -> impl Iterator<Item = &Nested> {
        self.threads.iter().flatten()
    }

    /// See [`Backward::owner_of`].
    pub fn owner_of(&self, thread: SeriesId) -> SeriesId {
        let owner = &self.threads[self.backward.owner_of(self.thread_of_series[&thread])];
        owner.as_ref().map_or(thread, |owner| owner.series)
    }

    pub fn keep_calls(self, builder: &mut Builder) {
        self.threads.into_iter().flatten().for_each(|thread| thread.keep_calls(builder));
    }
}
