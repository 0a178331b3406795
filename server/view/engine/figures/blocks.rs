//! Turns calls or markers into the blocks of a track. Those that are too short to see join into stretches.

use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;
use utoipa::ToSchema;

use crate::budget::{Budget, Overrun};
use crate::profile::TimeRange;

const BYTES_PER_BLOCK: usize = 36;

/// The blocks of one track, in columns.
#[derive(Default, Serialize, ToSchema)]
pub struct Blocks {
    pub depth: Vec<u32>,
    pub start: Vec<i64>,
    pub end: Vec<i64>,
    /// An index in `frames`, or -1 for a stretch of calls that are each too short to see.
    pub frame: Vec<i64>,
    /// The same as `frame`, but for such a stretch the call that fills most of it.
    pub mostly: Vec<usize>,
}

#[derive(Clone)]
pub struct ChartShape {
    pub range: TimeRange,
    /// Nanoseconds to a pixel.
    pub pixel: i64,
    /// Deeper calls are left out.
    pub max_depth: u32,
    pub max_blocks: usize,
}

impl ChartShape {
    /// Whether something from `start` to `end` touches the range.
    #[inline]
    pub fn shows(&self, start: i64, end: i64) -> bool {
        end >= self.range.start && start < self.range.end
    }
}

/// Collects the blocks of one track after another. `Name` identifies what a block shows: a frame, or a marker's name.
pub struct Packer<'a, Name> {
    pub shape: ChartShape,
    /// The names that the blocks refer to.
    pub names: IndexSet<Name, RandomState>,
    /// Whether a stretch narrower than a pixel is drawn below the top row too.
    pub keeps_subpixel_stretches: bool,
    budget: &'a Budget,
    block_count: usize,
    blocks: Blocks,
    /// The narrow calls at each depth that may yet grow into a stretch wide enough to see.
    stretches: Vec<Option<Stretch<Name>>>,
}

#[derive(Clone)]
struct Stretch<Name> {
    time: TimeRange,
    has_several_calls: bool,
    /// The calls with the most time so far. A further name takes the place of the lightest.
    heaviest: [(Name, i64); 4],
}

impl<Name: Copy + Eq> Stretch<Name> {
    fn add(&mut self, name: Name, time: &TimeRange) {
        (self.time.end, self.has_several_calls) = (self.time.end.max(time.end), true);
        let known = self.heaviest.iter().position(|&(known, _)| known == name);
        let slot = known.or_else(|| (0..self.heaviest.len()).min_by_key(|&slot| self.heaviest[slot].1)).unwrap_or(0);
        self.heaviest[slot] = (name, self.heaviest[slot].1.saturating_add(time.end - time.start));
    }
}

impl<'a, Name: Copy + Eq + Hash> Packer<'a, Name> {
    pub fn new(shape: ChartShape, budget: &'a Budget) -> Self {
        let (names, blocks, stretches) = Default::default();
        Self { shape, names, keeps_subpixel_stretches: false, budget, block_count: 0, blocks, stretches }
    }

    /// The calls of one depth must come in time order.
    #[inline]
    pub fn add(&mut self, depth: usize, name: Name, time: TimeRange) -> Result<(), Overrun> {
        if !self.shape.shows(time.start, time.end) {
            return Ok(());
        }
        self.stretches.resize(self.stretches.len().max(depth + 1), None);
        let least_width = (2 * self.shape.pixel).max(1);
        let is_wide = time.end - time.start >= least_width;
        if !is_wide
            && let Some(stretch) = &mut self.stretches[depth]
            && time.start - stretch.time.end <= 2 * self.shape.pixel
        {
            stretch.add(name, &time);
            return Ok(());
        }
        self.end_stretch(depth)?;
        if is_wide {
            return self.add_block(depth, time, name, false);
        }
        let heaviest = [(name, time.end - time.start), (name, 0), (name, 0), (name, 0)];
        self.stretches[depth] = Some(Stretch { time, has_several_calls: false, heaviest });
        Ok(())
    }

    pub fn finish_track(&mut self) -> Result<Blocks, Overrun> {
        (0..self.stretches.len()).try_for_each(|depth| self.end_stretch(depth))?;
        self.stretches.clear();
        Ok(std::mem::take(&mut self.blocks))
    }

    /// Gives back the memory of the blocks so far, for a caller that drops them.
    pub fn discard(self) {
        self.budget.release(self.block_count * BYTES_PER_BLOCK);
    }

    fn end_stretch(&mut self, depth: usize) -> Result<(), Overrun> {
        let Some(Stretch { time, has_several_calls, heaviest }) = self.stretches[depth].take() else { return Ok(()) };
        let is_seen = depth == 0 || time.end - time.start >= self.shape.pixel || self.keeps_subpixel_stretches;
        let (name, _) = heaviest.into_iter().rev().max_by_key(|&(_, time)| time).expect("a stretch has a call");
        if is_seen { self.add_block(depth, time, name, has_several_calls) } else { Ok(()) }
    }

    fn add_block(&mut self, depth: usize, time: TimeRange, name: Name, is_stretch: bool) -> Result<(), Overrun> {
        if self.block_count == self.shape.max_blocks {
            return Err(Overrun::Nodes(self.shape.max_blocks));
        }
        self.block_count += 1;
        self.blocks.depth.push(depth as u32);
        self.blocks.start.push(time.start);
        self.blocks.end.push(time.end);
        let (index, _) = self.names.insert_full(name);
        self.blocks.frame.push(if is_stretch { -1 } else { index as i64 });
        self.blocks.mostly.push(index);
        self.budget.hold(BYTES_PER_BLOCK)
    }
}

/// Gives each span a row: the first free row below the innermost span that contains it. If the spans nest properly, a
/// span's row is its depth. Spans must be added in order of their starts, and the longest first where starts are equal.
pub struct Lanes<Name> {
    /// The latest span of each row.
    latest: Vec<LatestSpan<Name>>,
}

struct LatestSpan<Name> {
    end: i64,
    name: Name,
}

pub struct Lane<Name> {
    pub depth: usize,
    /// The innermost span that contains this one.
    pub inside: Option<Name>,
}

impl<Name: Copy> Lanes<Name> {
    pub fn new() -> Self {
        Self { latest: Vec::new() }
    }

    #[inline]
    pub fn find(&mut self, time: &TimeRange, budget: &Budget) -> Result<Lane<Name>, Overrun> {
        let is_over = |span: &LatestSpan<Name>| span.end <= time.start;
        while self.latest.pop_if(|span| is_over(span)).is_some() {}
        let around = self.latest.iter().rposition(|span| span.end >= time.end);
        let first = around.map_or(0, |depth| depth + 1);
        budget.spend(1 + self.latest.len() - first)?;
        let depth = (first..self.latest.len()).find(|&depth| is_over(&self.latest[depth])).unwrap_or(self.latest.len());
        Ok(Lane { depth, inside: around.map(|depth| self.latest[depth].name) })
    }

    pub fn occupy(&mut self, depth: usize, end: i64, name: Name) {
        match self.latest.get_mut(depth) {
            Some(latest) => *latest = LatestSpan { end, name },
            None => self.latest.push(LatestSpan { end, name }),
        }
    }
}
