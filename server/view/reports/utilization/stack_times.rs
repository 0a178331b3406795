//! Time summed by stack, and the code that answers for most of it.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use crate::profile::{FrameId, Function, Kind, Origin, Profile, StackId, StringId};

/// Beyond this many stacks, a table with a place for every stack is quicker than hashing.
const MAX_HASHED: usize = if cfg!(test) { 8 } else { 4096 };

#[derive(Default)]
pub struct StackTimes {
    few: HashMap<StackId, f64>,
    /// By stack. Once it is in use, `few` is empty.
    many: Vec<f64>,
}

impl StackTimes {
    #[inline]
    pub fn add(&mut self, stack: StackId, nanoseconds: f64) {
        match self.many.get_mut(stack.index()) {
            Some(time) => *time += nanoseconds,
            None => self.add_outside_table(stack, nanoseconds),
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.sorted().for_each(|(stack, time)| self.add(stack, time));
    }

    fn add_outside_table(&mut self, stack: StackId, nanoseconds: f64) {
        *self.few.entry(stack).or_default() += nanoseconds;
        if self.few.len() > MAX_HASHED || !self.many.is_empty() {
            for (stack, time) in std::mem::take(&mut self.few) {
                self.many.resize(self.many.len().max((stack.index() + 1).next_multiple_of(MAX_HASHED)), 0.0);
                self.many[stack.index()] = time;
            }
        }
    }

    pub fn total(&self) -> i64 {
        self.sorted().map(|(_, time)| time).sum::<f64>().round() as i64
    }

    pub fn stacks(&self) -> impl Iterator<Item = StackId> {
        self.sorted().map(|(stack, _)| stack)
    }

    /// The stacks that have any time. They are in depth-first order, in which the stacks below any node are next to each
    /// other.
    fn sorted(&self) -> impl Iterator<Item = (StackId, f64)> {
        let mut few: Vec<(StackId, f64)> = self.few.iter().map(|(&stack, &time)| (stack, time)).collect();
        few.sort_unstable_by_key(|&(stack, _)| stack);
        few.into_iter().chain((0..).map(StackId).zip(self.many.iter().copied())).filter(|&(_, time)| time != 0.0)
    }

    pub fn heaviest(&self) -> Option<StackId> {
        self.sorted().max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(stack, _)| stack)
    }

    /// The frames that each have more than half of the time below them, innermost first.
    pub fn dominant_frames(&self, profile: &Profile) -> Vec<FrameId> {
        let (mut sum, times) = (0.0, Vec::from_iter(self.sorted()));
        let mut time_before = vec![0.0];
        time_before.extend(times.iter().map(|&(_, time)| {
            sum += time;
            sum
        }));
        // Any run of stacks with more than half of the time includes the stack at the halfway mark.
        let halfway = time_before[1..].partition_point(|&until| until <= sum / 2.0);
        let Some(&(stack, _)) = times.get(halfway) else { return Vec::new() };
        let is_dominant = |&node: &StackId| {
            let subtree = profile.stacks.subtree(node);
            let before = |bound: usize| time_before[times.partition_point(|(stack, _)| stack.index() < bound)];
            before(subtree.end) - before(subtree.start) > sum / 2.0
        };
        profile.stacks.ancestry(stack).filter(is_dominant).map(|node| profile.stacks.frame[node.index()]).collect()
    }

    /// The time of the stacks for which `is_wanted` holds.
    pub fn total_where(&self, is_wanted: impl Fn(StackId) -> bool) -> i64 {
        self.sorted().filter(|&(stack, _)| is_wanted(stack)).map(|(_, time)| time).sum::<f64>().round() as i64
    }

    /// The line of the user's own code that holds most of the time, if it holds a quarter.
    pub fn own_line(&self, profile: &Profile, own: &[String]) -> Option<FrameId> {
        let is_own_line =
            |function: &Function| profile.origin_of(function, own) == Origin::Own && function.file != StringId::EMPTY;
        self.heaviest_innermost(profile, is_own_line, FrameId::index)
    }

    /// How many calls lie between `frame` and the end of the heaviest stack through it.
    pub fn usual_depth_below(&self, profile: &Profile, frame: FrameId) -> usize {
        let mut stacks = Vec::from_iter(self.sorted());
        stacks.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let depth_below =
            |stack| profile.stacks.ancestry(stack).position(|node| profile.stacks.frame[node.index()] == frame);
        stacks.into_iter().take(100).find_map(|(stack, _)| depth_below(stack)).unwrap_or(0)
    }

    /// The operator or module that holds most of the time, if it holds a quarter. Failing that, the innermost one that has
    /// more than half of the time below it.
    pub fn operator(&self, profile: &Profile) -> Option<FrameId> {
        let is_operator = |function: &Function| {
            let name = profile.text(function.name);
            profile.is_module(function) || function.kind == Kind::Span && name.contains("::")
        };
        let heaviest =
            self.heaviest_innermost(profile, is_operator, |frame| profile.frames[frame.index()].function.index());
        heaviest
            .or_else(|| self.dominant_frames(profile).into_iter().find(|&frame| is_operator(profile.function(frame))))
    }

    /// Each stack counts toward its innermost frame of a wanted function. Frames with the same `identity` count as one.
    fn heaviest_innermost(
        &self,
        profile: &Profile,
        is_wanted: impl Fn(&Function) -> bool,
        identity: impl Fn(FrameId) -> usize,
    ) -> Option<FrameId> {
        let wanted: FixedBitSet =
            (0..profile.frames.len()).filter(|&frame| is_wanted(profile.function(FrameId::at(frame)))).collect();
        // A parent comes before its children, so one pass finds each node's innermost wanted frame.
        let none = FrameId::at(profile.frames.len());
        let mut innermost = vec![none; profile.stacks.len()];
        for (node, (parent, &frame)) in profile.stacks.parent.iter().zip(&profile.stacks.frame).enumerate().skip(1) {
            innermost[node] = if wanted.contains(frame.index()) { frame } else { innermost[parent.index()] };
        }
        let (mut held, mut total) = (vec![(none, 0.0); profile.frames.len()], 0.0);
        for (stack, time) in self.sorted() {
            total += time;
            let frame = innermost[stack.index()];
            if frame != none {
                let sum = &mut held[identity(frame)];
                *sum = (frame, sum.1 + time);
            }
        }
        let (frame, time) = held.into_iter().rev().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        (time > 0.0 && time >= total / 4.0).then_some(frame)
    }
}
