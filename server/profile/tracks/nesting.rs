//! Follows a thread's calls through time. The import nests the calls in this way, and a view finds their self time again.
//!
//! The timeline draws the calls. Weights are summed from the slices of self time, which never overlap, so a binary
//! search finds those in a time range. The slices would be a third of an import's memory, so only the calls are stored.

use serde::{Deserialize, Serialize};

use super::events::Call;
use crate::profile::{StackId, TimeRange};

/// A call may end later than calls that enclose its start. If it outlasts more of them than this, the enclosing calls
/// are kept running until it ends. This keeps the work linear.
const MAX_OUTLASTED: usize = 64;

/// Receives each slice of self time and each restack. `Call` is what it keeps for a running call.
pub trait Follower {
    type Call: Copy;

    /// `call` is the innermost for this stretch of time.
    fn add_self_time(&mut self, call: &Self::Call, time: TimeRange);

    /// A call may outlast the call around it, as a PyTorch range does that starts inside `__enter__`. It then goes on
    /// inside `outer`, with a new stack that lacks the ended call.
    fn restack(&mut self, call: Self::Call, outer: Option<&Self::Call>) -> Self::Call;
}

#[derive(Clone, Copy)]
struct Running<Call> {
    call: Call,
    end: i64,
    /// Among this call and the calls around it, the index in `running` of the call that ends first.
    ends_first: usize,
}

/// The calls must come in order of their starts, and outermost first.
pub struct CallStack<F: Follower> {
    pub follower: F,
    running: Vec<Running<F::Call>>,
    now: i64,
}

impl<F: Follower> CallStack<F> {
    pub fn new(follower: F) -> Self {
        Self { follower, running: Vec::new(), now: i64::MIN }
    }

    /// Starts the next call, which `make_call` makes from the call around it.
    #[inline]
    pub fn start(&mut self, time: TimeRange, make_call: impl FnOnce(&mut F, Option<&F::Call>) -> F::Call) {
        // With whole microseconds, a short last call has no length and lies on its caller's end.
        self.leave(|outer_end| outer_end <= time.start && outer_end < time.end);
        self.advance(time.start);
        let call = make_call(&mut self.follower, self.running.last().map(|outer| &outer.call));
        self.enter(call, time.end);
    }

    pub fn finish(mut self) -> F {
        self.leave(|_| true);
        self.follower
    }

    #[inline]
    fn advance(&mut self, until: i64) {
        if until > self.now {
            if let Some(inner) = self.running.last() {
                self.follower.add_self_time(&inner.call, self.now..until);
            }
            self.now = until;
        }
    }

    #[inline]
    fn enter(&mut self, call: F::Call, end: i64) {
        let depth = self.running.len();
        let outlasted = (self.running.last().map(|outer| outer.ends_first))
            .filter(|&first| self.running[first].end < end && depth - first <= MAX_OUTLASTED);
        self.running.push(Running { call, end, ends_first: outlasted.unwrap_or(depth) });
    }

    /// Ends each running call whose end time passes `is_over`.
    #[inline]
    fn leave(&mut self, is_over: impl Fn(i64) -> bool) {
        while let Some(first) = self.running.last().map(|inner| inner.ends_first)
            && is_over(self.running[first].end)
        {
            self.advance(self.running[first].end);
            if first + 1 == self.running.len() {
                self.running.pop();
            } else {
                self.restack_above(first);
            }
        }
    }

    #[cold]
    fn restack_above(&mut self, ended: usize) {
        let outlasting: Vec<Running<F::Call>> = self.running.drain(ended..).skip(1).collect();
        for Running { call, end, .. } in outlasting {
            let call = self.follower.restack(call, self.running.last().map(|outer| &outer.call));
            self.enter(call, end);
        }
    }
}

/// Stands for a traced thread's samples, which are the slices of its calls' self time. There are about two for each
/// call, and the default view of a GPU trace needs none. So they are neither built by the import nor stored.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SelfTime {
    pub slice_count: usize,
    /// From the start of the first slice to the end of the last.
    pub time: TimeRange,
    /// The slices' durations, summed.
    pub total: f64,
    /// The stack of each slice whose call has been restacked, in order. Any other slice has its call's own stack.
    pub restacked: Vec<StackId>,
}

impl SelfTime {
    #[inline]
    pub fn count_slice(&mut self, slice: TimeRange) {
        let start = if self.slice_count == 0 { slice.start } else { self.time.start };
        self.slice_count += 1;
        self.total += slice.end.saturating_sub(slice.start) as f64;
        self.time = start..slice.end;
    }

    /// Visits the slices in time order.
    pub fn each_slice(&self, calls: &[Call], visit: impl FnMut(StackId, TimeRange)) {
        let mut running = CallStack::new(Replay { restacked: self.restacked.iter(), visit });
        for call in calls {
            running.start(call.start..call.end, |_, _| Some(call.stack));
        }
        running.finish();
    }
}

struct Replay<'a, Visit> {
    restacked: std::slice::Iter<'a, StackId>,
    visit: Visit,
}

impl<Visit: FnMut(StackId, TimeRange)> Follower for Replay<'_, Visit> {
    /// The call's own stack, until the call is restacked.
    type Call = Option<StackId>;

    #[inline]
    fn add_self_time(&mut self, stack: &Self::Call, time: TimeRange) {
        (self.visit)(stack.or_else(|| self.restacked.next().copied()).unwrap_or_default(), time);
    }

    fn restack(&mut self, _: Self::Call, _: Option<&Self::Call>) -> Self::Call {
        None
    }
}
