//! Joins the consecutive samples of a track into a block for each frame that they share.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;
use utoipa::ToSchema;

use super::display::{DisplayFrames, DisplayId};
use crate::budget::Overrun;
use crate::profile::{FrameId, Series, StackId, StackTree, TimeRange};

const BYTES_PER_BLOCK: usize = 28;

/// The blocks of one track, in columns.
#[derive(Default, Serialize, ToSchema)]
pub struct Blocks {
    pub depth: Vec<u32>,
    pub start: Vec<i64>,
    pub end: Vec<i64>,
    /// An index in `frames`, or -1 for a stretch of calls that are each too short to see.
    pub frame: Vec<i64>,
}

pub struct ChartShape {
    pub range: TimeRange,
    /// Nanoseconds to a pixel.
    pub pixel: i64,
    /// Deeper calls are left out.
    pub max_depth: u32,
    pub max_blocks: usize,
}

/// Draws the tracks of the main profile, one after another.
pub struct Chart<'a> {
    display: &'a DisplayFrames<'a>,
    shape: ChartShape,
    /// The stacks as shown. The frames of this tree are display frames.
    shown_tree: StackTree,
    shown_depths: Vec<u32>,
    /// For each stack of the profile, its node in `shown_tree` once known.
    shown_stacks: Vec<Option<StackId>>,
    /// The frames that the blocks refer to.
    pub frames: IndexSet<DisplayId, RandomState>,
    block_count: usize,
    track: TrackInProgress,
}

#[derive(Default)]
struct TrackInProgress {
    blocks: Blocks,
    /// The calls that are running, outermost first.
    running: Vec<Call>,
    /// The narrow calls at each depth that may yet grow into a stretch wide enough to see.
    stretches: Vec<Option<Stretch>>,
    /// If given, only the calls that are running at one of these ascending times are drawn.
    moments: Option<Vec<i64>>,
}

#[derive(Clone)]
struct Stretch {
    time: TimeRange,
    /// The frame of its call, while it has just one.
    only_frame: Option<DisplayId>,
}

struct Call {
    node: StackId,
    start: i64,
}

impl<'a> Chart<'a> {
    pub fn new(display: &'a DisplayFrames<'a>, shape: ChartShape) -> Self {
        let mut shown_stacks = vec![None; display.samples.main.profile().stacks.len()];
        shown_stacks[StackId::ROOT.index()] = Some(StackId::ROOT);
        Self {
            display,
            shape,
            shown_tree: StackTree::default(),
            shown_depths: vec![0],
            shown_stacks,
            frames: IndexSet::default(),
            block_count: 0,
            track: TrackInProgress::default(),
        }
    }

    /// The depth of the deepest stack so far.
    pub fn depth(&self) -> u32 {
        self.shown_depths.iter().copied().max().unwrap_or(0)
    }

    /// Gives back the memory of the blocks so far, for a caller that drops them.
    pub fn discard(self) {
        self.display.samples.budget.release(self.block_count * BYTES_PER_BLOCK);
    }

    /// A stream has one row, of the activities themselves.
    pub fn draw_stream(&mut self, series: &Series, keeps_row: impl Fn(usize) -> bool) -> Result<Blocks, Overrun> {
        let side = &self.display.samples.main;
        for row in series.rows(Some(&self.shape.range)).filter(|&row| keeps_row(row)) {
            let frame = self.display.display_of(side, side.profile().stacks.frame[series.stacks[row].index()]);
            self.add_call(0, frame, series.starts[row]..series.end(row))?;
        }
        self.finish_track()
    }

    /// If there are `moments`, only the calls that are running at one of them are drawn, at their whole length.
    pub fn draw_thread(
        &mut self,
        series: &Series,
        keeps_stack: impl Fn(StackId) -> bool,
        moments: Option<Vec<i64>>,
    ) -> Result<Blocks, Overrun> {
        self.track.moments = moments;
        let period = sampling_period(series);
        let mut rows = series.rows(Some(&self.shape.range));
        rows.start = rows.start.saturating_sub(usize::from(series.durations.is_empty()));
        // Going on past both edges gives the calls that cross them their true length, within reason.
        let margin = rows.len().max(10_000);
        let rows = rows.start.saturating_sub(margin)..series.starts.len().min(rows.end + margin);
        let mut now = 0;
        for row in rows.filter(|&row| keeps_stack(series.stacks[row])) {
            let (start, stack) = (series.starts[row], self.shown_stack(series.stacks[row]));
            if start > now {
                self.switch_to(StackId::ROOT, now)?;
            }
            self.switch_to(stack, start)?;
            // An instant lasts until the next, unless the thread was asleep in between.
            let next = series.starts.get(row + 1).filter(|&&next| next - start <= 2 * period);
            now = if series.durations.is_empty() { next.copied().unwrap_or(start + period) } else { series.end(row) };
        }
        self.switch_to(StackId::ROOT, now)?;
        self.finish_track()
    }

    fn finish_track(&mut self) -> Result<Blocks, Overrun> {
        (0..self.track.stretches.len()).try_for_each(|depth| self.end_stretch(depth))?;
        Ok(std::mem::take(&mut self.track).blocks)
    }

    fn shown_stack(&mut self, stack: StackId) -> StackId {
        if let Some(shown) = self.shown_stacks[stack.index()] {
            return shown;
        }
        let side = &self.display.samples.main;
        let stacks = &side.profile().stacks;
        let missing: Vec<StackId> =
            stacks.ancestry(stack).take_while(|node| self.shown_stacks[node.index()].is_none()).collect();
        let known_parent = missing.last().and_then(|top| self.shown_stacks[stacks.parent[top.index()].index()]);
        let mut shown = known_parent.unwrap_or(StackId::ROOT);
        for node in missing.into_iter().rev() {
            let (frame, depth) =
                (self.display.display_of(side, stacks.frame[node.index()]), self.shown_depths[shown.index()]);
            let repeats = shown != StackId::ROOT && self.frame_at(shown) == frame && self.display.collapses(frame);
            if frame != DisplayId::HIDDEN && !repeats && depth < self.shape.max_depth {
                shown = self.shown_tree.child(shown, FrameId(frame.0));
                self.shown_depths.resize(self.shown_tree.len(), depth + 1);
            }
            self.shown_stacks[node.index()] = Some(shown);
        }
        shown
    }

    fn frame_at(&self, node: StackId) -> DisplayId {
        let (_, frame) = self.shown_tree.node(node);
        DisplayId(frame.0)
    }

    /// Ends the running calls that `stack` does not go through, and starts its new ones.
    fn switch_to(&mut self, stack: StackId, time: i64) -> Result<(), Overrun> {
        let is_running = |node: StackId| {
            let depth = self.shown_depths[node.index()] as usize;
            depth == 0 || self.track.running.get(depth - 1).is_some_and(|call| call.node == node)
        };
        let ancestry = std::iter::successors(Some(stack), |&node| Some(self.shown_tree.node(node).0));
        let starting: Vec<StackId> = ancestry.take_while(|&node| !is_running(node)).collect();
        self.display.samples.budget.spend(1 + 4 * starting.len())?;
        let shared_depth = self.shown_depths[stack.index()] as usize - starting.len();
        while self.track.running.len() > shared_depth
            && let Some(call) = self.track.running.pop()
        {
            self.add_call(self.track.running.len(), self.frame_at(call.node), call.start..time)?;
        }
        self.track.running.extend(starting.into_iter().rev().map(|node| Call { node, start: time }));
        Ok(())
    }

    fn add_call(&mut self, depth: usize, frame: DisplayId, time: TimeRange) -> Result<(), Overrun> {
        let ChartShape { ref range, pixel, .. } = self.shape;
        let holds_a_moment = |moments: &Vec<i64>| {
            moments.get(moments.partition_point(|&moment| moment < time.start)).is_some_and(|&moment| moment < time.end)
        };
        let is_in_range = time.end >= range.start && time.start < range.end;
        if frame == DisplayId::HIDDEN || !is_in_range || !self.track.moments.as_ref().is_none_or(holds_a_moment) {
            return Ok(());
        }
        let stretches = &mut self.track.stretches;
        stretches.resize(stretches.len().max(depth + 1), None);
        let is_wide = time.end - time.start >= 2 * pixel;
        if let Some(stretch) = stretches[depth].as_mut().filter(|stretch| time.start - stretch.time.end <= 2 * pixel)
            && !is_wide
        {
            stretch.time.end = stretch.time.end.max(time.end);
            stretch.only_frame = None;
            return Ok(());
        }
        self.end_stretch(depth)?;
        if is_wide {
            return self.add_block(depth, time, Some(frame));
        }
        self.track.stretches[depth] = Some(Stretch { time, only_frame: Some(frame) });
        Ok(())
    }

    fn end_stretch(&mut self, depth: usize) -> Result<(), Overrun> {
        let Some(Stretch { time, only_frame }) = self.track.stretches[depth].take() else { return Ok(()) };
        // Calls that were asked for by their moments are few, and are drawn however short they are.
        let is_seen = depth == 0 || time.end - time.start >= self.shape.pixel || self.track.moments.is_some();
        if is_seen { self.add_block(depth, time, only_frame) } else { Ok(()) }
    }

    fn add_block(&mut self, depth: usize, time: TimeRange, frame: Option<DisplayId>) -> Result<(), Overrun> {
        if self.block_count == self.shape.max_blocks {
            return Err(Overrun::Nodes(self.shape.max_blocks));
        }
        self.block_count += 1;
        let blocks = &mut self.track.blocks;
        blocks.depth.push(depth as u32);
        blocks.start.push(time.start);
        blocks.end.push(time.end);
        blocks.frame.push(frame.map_or(-1, |frame| self.frames.insert_full(frame).0 as i64));
        self.display.samples.budget.hold(BYTES_PER_BLOCK)
    }
}

/// The usual time between a series' first samples.
fn sampling_period(series: &Series) -> i64 {
    let mut gaps: Vec<i64> = series.starts.windows(2).take(1000).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable();
    gaps.get(gaps.len() / 2).map_or(1, |&gap| gap.max(1))
}
