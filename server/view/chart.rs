//! Joins the consecutive samples of a track into a block for each frame that they share.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::timeline::Track;
use super::weights::Selection;
use super::{ShownId, View};
use crate::profile::{FrameId, Series, StackId, StackTree, TimeRange};

pub struct Chart<'a> {
    view: &'a View<'a>,
    /// Nanoseconds to a pixel.
    pixel: i64,
    /// The stacks as shown, whose frames are `ShownId`s, with each node's depth.
    tree: StackTree,
    depths: Vec<u32>,
    /// For each source stack, its node in `tree` once known.
    copies: Vec<Option<StackId>>,
    pub frames: IndexSet<ShownId, RandomState>,
    /// The calls that are running, outermost first.
    open: Vec<Call>,
    /// The narrow calls at each depth that may yet grow into a stretch wide enough to see.
    stretches: Vec<Option<Stretch>>,
}

#[derive(Clone)]
struct Stretch {
    time: TimeRange,
    /// The frame of its call, while it has just one.
    only: Option<ShownId>,
}

struct Call {
    node: StackId,
    start: i64,
}

impl<'a> Chart<'a> {
    pub fn new(view: &'a View<'a>, pixel: i64) -> Self {
        let mut copies = vec![None; view.sides[0].profile().stacks.len()];
        copies[0] = Some(StackId::ROOT);
        let (tree, frames) = (StackTree::default(), IndexSet::default());
        Self { view, pixel, tree, depths: vec![0], copies, frames, open: Vec::new(), stretches: Vec::new() }
    }

    fn shown_stack(&mut self, stack: StackId) -> StackId {
        if let Some(copy) = self.copies[stack.index()] {
            return copy;
        }
        let side = &self.view.sides[0];
        let stacks = &side.profile().stacks;
        let missing: Vec<StackId> =
            stacks.ancestry(stack).take_while(|node| self.copies[node.index()].is_none()).collect();
        let mut copy =
            missing.last().and_then(|top| self.copies[stacks.parent[top.index()].index()]).unwrap_or(StackId::ROOT);
        for node in missing.into_iter().rev() {
            let frame = side.shown[stacks.frame[node.index()].index()];
            let repeats = || copy != StackId::ROOT && self.tree.node(copy).1.0 == frame.0 && self.view.collapses(frame);
            if frame != ShownId::HIDDEN && !repeats() {
                let depth = self.depths[copy.index()] + 1;
                copy = self.tree.child(copy, FrameId(frame.0));
                self.depths.resize(self.tree.len(), depth);
            }
            self.copies[node.index()] = Some(copy);
        }
        copy
    }

    pub fn draw(&mut self, series: &Series, selection: &Selection, range: &TimeRange, track: &mut Track) {
        let side = &self.view.sides[0];
        let period = sampling_period(series);
        let mut rows = series.rows(Some(range));
        rows.start = rows.start.saturating_sub(usize::from(series.durations.is_empty()));
        // Going on past both edges gives the calls that cross them their true length, within reason.
        let margin = if track.is_device { 0 } else { rows.len().max(10_000) };
        let rows = rows.start.saturating_sub(margin)..series.starts.len().min(rows.end + margin);
        let mut now = 0;
        for row in rows.filter(|&row| selection.keeps(series.stacks[row])) {
            let start = series.starts[row];
            if track.is_device {
                let frame = side.shown[side.profile().stacks.frame[series.stacks[row].index()].index()];
                self.block(track, 0, frame, start..series.end(row), range);
                continue;
            }
            let stack = self.shown_stack(series.stacks[row]);
            if start > now {
                self.enter(StackId::ROOT, now, range, track);
            }
            self.enter(stack, start, range, track);
            // An instant lasts until the next, unless the thread was asleep in between.
            let next = series.starts.get(row + 1).filter(|&&next| next - start <= 2 * period);
            now = if series.durations.is_empty() { next.copied().unwrap_or(start + period) } else { series.end(row) };
        }
        self.enter(StackId::ROOT, now, range, track);
        for depth in 0..self.stretches.len() {
            self.flush(track, depth);
        }
    }

    /// Ends the open calls that `stack` does not go through, and starts its new ones.
    fn enter(&mut self, stack: StackId, time: i64, range: &TimeRange, track: &mut Track) {
        let mut shared = stack;
        while shared != StackId::ROOT
            && self.open.get(self.depths[shared.index()] as usize - 1).is_none_or(|call| call.node != shared)
        {
            shared = self.tree.node(shared).0;
        }
        let depth = self.depths[shared.index()] as usize;
        while let Some(call) = self.open.len().gt(&depth).then(|| self.open.pop()).flatten() {
            self.block(track, self.open.len(), ShownId(self.tree.node(call.node).1.0), call.start..time, range);
        }
        let new =
            std::iter::successors(Some(stack), |&node| Some(self.tree.node(node).0)).take_while(|&node| node != shared);
        self.open.extend(new.map(|node| Call { node, start: time }));
        self.open[depth..].reverse();
    }

    fn block(&mut self, track: &mut Track, depth: usize, frame: ShownId, time: TimeRange, range: &TimeRange) {
        if frame == ShownId::HIDDEN || time.end < range.start || time.start >= range.end {
            return;
        }
        self.stretches.resize(self.stretches.len().max(depth + 1), None);
        if time.end - time.start >= 2 * self.pixel {
            self.flush(track, depth);
            return track.push(depth, time, self.frames.insert_full(frame).0 as i64);
        }
        match &mut self.stretches[depth] {
            Some(stretch) if time.start - stretch.time.end <= 2 * self.pixel => {
                (stretch.time.end, stretch.only) = (stretch.time.end.max(time.end), None);
            }
            _ => {
                self.flush(track, depth);
                self.stretches[depth] = Some(Stretch { time, only: Some(frame) });
            }
        }
    }

    fn flush(&mut self, track: &mut Track, depth: usize) {
        let is_seen = |Stretch { time, .. }: &Stretch| depth == 0 || time.end - time.start >= self.pixel;
        if let Some(Stretch { time, only }) = self.stretches[depth].take().filter(is_seen) {
            track.push(depth, time, only.map_or(-1, |frame| self.frames.insert_full(frame).0 as i64));
        }
    }
}

impl Track {
    fn push(&mut self, depth: usize, time: TimeRange, frame: i64) {
        self.depth.push(depth as u32);
        self.start.push(time.start);
        self.end.push(time.end);
        self.frame.push(frame);
    }
}

/// The usual time between a series' first samples.
fn sampling_period(series: &Series) -> i64 {
    let mut gaps: Vec<i64> = series.starts.windows(2).take(1000).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable();
    gaps.get(gaps.len() / 2).map_or(1, |&gap| gap.max(1))
}
