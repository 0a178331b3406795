//! Draws the timeline's threads and streams. A traced thread has a block for each call. A sampled one has a block for
//! each run of samples that share a frame.

use super::blocks::{Blocks, ChartShape, Lanes, Packer};
use crate::budget::Overrun;
use crate::profile::{FrameId, Series, SeriesId, StackId, StackTree};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::tables::selection::Moments;
use crate::view::engine::time::time_set::TimeSet;

/// Draws the tracks of the main profile, one after another.
pub struct Chart<'a> {
    display: &'a DisplayFrames<'a>,
    pub packer: Packer<'a, DisplayId>,
    /// The most rows that a track has needed so far.
    pub depth: u32,
    /// The sampled stacks as shown. The frames of this tree are display frames.
    display_tree: StackTree,
    display_depths: Vec<u32>,
    /// For each stack of the profile, its node in `display_tree` once known.
    display_stacks: Vec<Option<StackId>>,
    /// The frames of the latest sample, outermost first.
    running: Vec<Run>,
}

struct Run {
    node: StackId,
    start: i64,
}

impl<'a> Chart<'a> {
    pub fn new(display: &'a DisplayFrames<'a>, shape: ChartShape) -> Self {
        Self {
            display,
            packer: Packer::new(shape, display.samples.budget),
            depth: 0,
            display_tree: StackTree::default(),
            display_depths: vec![0],
            display_stacks: vec![Some(StackId::ROOT)],
            running: Vec::new(),
        }
    }

    /// A stream has one row, of the activities themselves.
    pub fn draw_stream(&mut self, id: SeriesId, keeps_row: impl Fn(usize) -> bool) -> Result<Blocks, Overrun> {
        let side = &self.display.samples.main;
        let (series, frames) = (&side.profile().series[id.index()], &side.viewed.loaded.event_index(id).frames);
        for row in series.rows(Some(&self.packer.shape.range)).filter(|&row| keeps_row(row)) {
            let frame = self.display.display_of(side, frames[row]);
            if frame != DisplayId::HIDDEN {
                self.packer.add(0, frame, series.starts()[row]..series.end(row))?;
            }
        }
        self.packer.finish_track()
    }

    /// If there are `moments`, only the calls that are running at one of them are drawn, however short they are.
    /// With `steps`, only the calls that touch those times are drawn.
    pub fn draw_calls(
        &mut self,
        id: SeriesId,
        steps: Option<&TimeSet>,
        moments: Option<&Moments>,
    ) -> Result<Blocks, Overrun> {
        let series = &*self.display.samples.main.profile().unpacked(id);
        self.packer.keeps_subpixel_stretches = moments.is_some();
        let (shape, mut lanes) = (self.packer.shape.clone(), Lanes::new());
        let side = &self.display.samples.main;
        let (calls, index) = (series.calls(), side.viewed.loaded.event_index(id));
        let with_frames =
            index.calls_near(series, &shape.range).flat_map(|run| calls[run.clone()].iter().zip(&index.frames[run]));
        for (call, &frame) in with_frames.filter(|(call, _)| shape.shows(call.start, call.end)) {
            let (frame, time) = (self.display.display_of(side, frame), call.start..call.end);
            let is_outside_steps = steps.is_some_and(|steps| !steps.touches(&time));
            if frame == DisplayId::HIDDEN || is_outside_steps || moments.is_some_and(|moments| !moments.any_in(&time)) {
                continue;
            }
            let lane = lanes.find(&time, self.display.samples.budget)?;
            let repeats = lane.inside == Some(frame) && self.display.collapses(frame);
            if !repeats && lane.depth < shape.max_depth as usize {
                self.depth = self.depth.max(lane.depth as u32 + 1);
                lanes.occupy(lane.depth, time.end, frame);
                self.packer.add(lane.depth, frame, time)?;
            }
        }
        self.packer.finish_track()
    }

    pub fn draw_samples(&mut self, series: &Series, keeps_row: impl Fn(usize) -> bool) -> Result<Blocks, Overrun> {
        self.packer.keeps_subpixel_stretches = false;
        self.display_stacks.resize(self.display.samples.main.profile().stacks.len(), None);
        let period = sampling_period(series);
        let mut rows = series.rows(Some(&self.packer.shape.range));
        rows.start = rows.start.saturating_sub(usize::from(series.durations().is_empty()));
        // A call may cross an edge of the range. Reading some samples beyond both edges gives such a call its true
        // length, unless the call goes on beyond the margin too.
        let margin = rows.len().max(10_000);
        let rows = rows.start.saturating_sub(margin)..series.starts().len().min(rows.end + margin);
        let mut now = 0;
        for row in rows.filter(|&row| keeps_row(row)) {
            let (start, stack) = (series.starts()[row], self.display_stack(series.stacks()[row]));
            if start > now {
                self.switch_to(StackId::ROOT, now)?;
            }
            self.switch_to(stack, start)?;
            // A sample without a duration lasts until the next sample. After a gap of more than two periods the thread
            // is taken to have slept, and the sample lasts one period.
            let next = series.starts().get(row + 1).filter(|&&next| next - start <= 2 * period);
            now = if series.durations().is_empty() { next.copied().unwrap_or(start + period) } else { series.end(row) };
        }
        self.switch_to(StackId::ROOT, now)?;
        self.packer.finish_track()
    }

    fn display_stack(&mut self, stack: StackId) -> StackId {
        if let Some(shown) = self.display_stacks[stack.index()] {
            return shown;
        }
        let side = &self.display.samples.main;
        let stacks = &side.profile().stacks;
        let missing: Vec<StackId> =
            stacks.ancestry(stack).take_while(|node| self.display_stacks[node.index()].is_none()).collect();
        let known_parent = missing.last().and_then(|top| self.display_stacks[stacks.parent[top.index()].index()]);
        let mut shown = known_parent.unwrap_or(StackId::ROOT);
        for node in missing.into_iter().rev() {
            let (frame, depth) = (self.display.innermost(side, node), self.display_depths[shown.index()]);
            let repeats = shown != StackId::ROOT && self.frame_at(shown) == frame && self.display.collapses(frame);
            if frame != DisplayId::HIDDEN && !repeats && depth < self.packer.shape.max_depth {
                shown = self.display_tree.child(shown, FrameId(frame.0));
                self.display_depths.resize(self.display_tree.len(), depth + 1);
                self.depth = self.depth.max(depth + 1);
            }
            self.display_stacks[node.index()] = Some(shown);
        }
        shown
    }

    fn parent_of(&self, node: StackId) -> StackId {
        let (parent, _) = self.display_tree.node(node);
        parent
    }

    fn frame_at(&self, node: StackId) -> DisplayId {
        let (_, frame) = self.display_tree.node(node);
        DisplayId(frame.0)
    }

    /// Ends the running calls that `stack` does not go through, and starts its new ones.
    fn switch_to(&mut self, stack: StackId, time: i64) -> Result<(), Overrun> {
        let is_running = |node: StackId| {
            let depth = self.display_depths[node.index()] as usize;
            depth == 0 || self.running.get(depth - 1).is_some_and(|run| run.node == node)
        };
        let ancestry = std::iter::successors(Some(stack), |&node| Some(self.parent_of(node)));
        let starting: Vec<StackId> = ancestry.take_while(|&node| !is_running(node)).collect();
        self.display.samples.budget.spend(1 + 4 * starting.len())?;
        let shared_depth = self.display_depths[stack.index()] as usize - starting.len();
        while self.running.len() > shared_depth
            && let Some(run) = self.running.pop()
        {
            self.packer.add(self.running.len(), self.frame_at(run.node), run.start..time)?;
        }
        self.running.extend(starting.into_iter().rev().map(|node| Run { node, start: time }));
        Ok(())
    }
}

/// The usual time between a series' first samples.
fn sampling_period(series: &Series) -> i64 {
    let mut gaps: Vec<i64> = series.starts().windows(2).take(1000).map(|pair| pair[1] - pair[0]).collect();
    gaps.retain(|&gap| gap > 0);
    gaps.sort_unstable();
    gaps.get(gaps.len() / 2).copied().unwrap_or(1)
}
