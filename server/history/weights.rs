//! What each function weighs in one point of a history, under the view's presets and name level.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::budget::Overrun;
use crate::profile::{Kind, Origin, StackId};
use crate::symbol::Level;
use crate::view::engine::describe::describe;
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::search;
use crate::view::query::params::RowKind;
use crate::view::{Detail, Params, Request, ViewError};

/// A point keeps the functions and calls that have this share of its total, and those functions that are asked for.
const LEAST_SHARE: f64 = 0.0005;
/// Of those it keeps at most this many each, which only very deep stacks reach.
const MAX_FUNCTIONS: usize = 4000;

/// A function as a history shows it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    pub key: String,
    pub kind: Kind,
    pub origin: Origin,
    pub binary: String,
    pub file: String,
    /// Whether `search` or `function` asks for it. Without either, every function is asked for.
    pub is_wanted: bool,
}

impl Function {
    /// Functions with the same fingerprint are equal.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Xxh3::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

pub struct FunctionWeight {
    pub function: Arc<Function>,
    pub fingerprint: u64,
    pub self_weight: f64,
    /// With its callees. Recursion counts once.
    pub total: f64,
}

impl FunctionWeight {
    pub fn new(function: Function, self_weight: f64, total: f64) -> Self {
        Self { fingerprint: function.fingerprint(), function: Arc::new(function), self_weight, total }
    }
}

/// The weight of the stacks in which one function calls another directly. Both are indexes in the point's functions.
pub struct CallWeight {
    pub caller: u16,
    pub callee: u16,
    pub weight: f32,
}

#[derive(Default)]
pub struct PointWeights {
    pub total: f64,
    /// The weight of the stacks that hold a function which `search` or `function` asks for.
    pub found: Option<f64>,
    /// What one sample weighs, or 0 if the weights are not sampled.
    pub sample_weight: f64,
    pub functions: Vec<FunctionWeight>,
    pub calls: Vec<CallWeight>,
}

/// A node of the stack tree whose frame is shown.
struct ShownNode {
    frame: DisplayId,
    /// An index in the shown nodes. Node 0 stands for the root.
    parent: u32,
    /// Whether no node above it has the same function. The totals of the other nodes are counted already.
    is_outermost: bool,
    /// An index in the distinct calls, for an outermost node that has a caller.
    call: Option<u32>,
}

/// Adds up samples of one profile's stacks.
pub struct Weigher<'a> {
    pub frames: DisplayFrames<'a>,
    /// In depth-first order.
    nodes: Vec<ShownNode>,
    /// Each as its caller and its callee.
    calls: Vec<(DisplayId, DisplayId)>,
    /// For each stack, the shown node that gets its self weight, or `None` if a stack filter drops it.
    owners: Vec<Option<u32>>,
    /// `None` unless some functions are asked for.
    wanted: Option<Wanted>,
    described: HashMap<DisplayId, (Arc<Function>, u64)>,
}

struct Wanted {
    frames: FixedBitSet,
    stacks: FixedBitSet,
}

/// The request as [`Weigher`] takes it.
pub fn at_normal_detail(request: &Request) -> Request {
    request.with_params(Params { detail: Detail::Normal, ..request.params.clone() })
}

impl<'a> Weigher<'a> {
    /// `function` is a function's whole name.
    pub fn new(request: &'a Request, function: Option<&str>) -> Result<Self, ViewError> {
        let frames = DisplayFrames::new(request, RowKind::Function)?;
        let side = &frames.samples.main;
        let (stacks, selection) = (side.stacks(), side.selection()?);
        request.budget.spend(8 * stacks.len())?;
        let mut nodes = vec![ShownNode { frame: DisplayId::ALL_HIDDEN, parent: 0, is_outermost: false, call: None }];
        let (mut nearest_shown, mut calls) =
            (vec![0_u32; stacks.len()], indexmap::IndexSet::<_, foldhash::fast::RandomState>::default());
        // For each function, the end of the subtree of its latest outermost node.
        let mut covered_until = vec![0; frames.count()];
        for stack in 1..stacks.len() {
            let (frame, parent) = (frames.display_at(side, stack), nearest_shown[stacks.parent[stack].index()]);
            nearest_shown[stack] = if frame == DisplayId::HIDDEN { parent } else { nodes.len() as u32 };
            if frame == DisplayId::HIDDEN {
                continue;
            }
            let is_outermost = stack >= covered_until[frame.index()];
            if is_outermost {
                covered_until[frame.index()] = stacks.subtree(StackId::at(stack)).end;
            }
            let call = (is_outermost && parent != 0)
                .then(|| calls.insert_full((nodes[parent as usize].frame, frame)).0 as u32);
            nodes.push(ShownNode { frame, parent, is_outermost, call });
        }
        let kept = |(stack, owner)| selection.keeps(StackId::at(stack)).then_some(owner);
        let owners = nearest_shown.into_iter().enumerate().map(kept).collect();
        let wanted = wanted_frames(&frames, function)?.map(|wanted| {
            let mut holding = FixedBitSet::with_capacity(stacks.len());
            let outermost = stacks.outermost(|frame| wanted.contains(frames.display_of(side, frame).index()));
            outermost.for_each(|node| holding.insert_range(stacks.subtree(node)));
            Wanted { frames: wanted, stacks: holding }
        });
        drop(selection);
        Ok(Self { frames, nodes, calls: calls.into_iter().collect(), owners, wanted, described: HashMap::default() })
    }

    pub fn weigh(
        &mut self,
        samples: impl Iterator<Item = (StackId, f64)>,
        sample_weight: f64,
    ) -> Result<PointWeights, Overrun> {
        self.frames.samples.budget.spend(2 * (self.nodes.len() + self.frames.count()))?;
        let (mut by_node, mut total, mut found) = (vec![0.0; self.nodes.len()], 0.0, 0.0);
        let (mut self_weights, mut totals) = (vec![0.0; self.frames.count()], vec![0.0; self.frames.count()]);
        for (stack, weight) in samples {
            let Some(owner) = self.owners[stack.index()] else { continue };
            by_node[owner as usize] += weight;
            self_weights[self.nodes[owner as usize].frame.index()] += weight;
            total += weight;
            if self.wanted.as_ref().is_some_and(|wanted| wanted.stacks.contains(stack.index())) {
                found += weight;
            }
        }
        totals[DisplayId::ALL_HIDDEN.index()] = by_node[0];
        let mut by_call = vec![0.0; self.calls.len()];
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            let weight = by_node[index];
            by_node[node.parent as usize] += weight;
            totals[node.frame.index()] += if node.is_outermost { weight } else { 0.0 };
            node.call.into_iter().for_each(|call| by_call[call as usize] += weight);
        }

        let least = LEAST_SHARE * self_weights.iter().map(|weight| weight.abs()).sum::<f64>();
        let size_of = |frame: usize| totals[frame].abs().max(self_weights[frame].abs());
        let is_asked_for = |frame: usize| self.wanted.as_ref().is_some_and(|wanted| wanted.frames.contains(frame));
        let is_kept = |&frame: &usize| size_of(frame) > 0.0 && (size_of(frame) >= least || is_asked_for(frame));
        let kept = heaviest((0..totals.len()).filter(is_kept).collect(), size_of);
        let place_of: HashMap<usize, u16> = kept.iter().copied().zip(0..).collect();
        let heavy_calls = (0..by_call.len()).filter(|&call| by_call[call].abs() >= least && by_call[call] != 0.0);
        let calls = heaviest(heavy_calls.collect(), |call| by_call[call].abs()).into_iter().filter_map(|call| {
            let (caller, callee) = self.calls[call];
            Some(CallWeight {
                caller: *place_of.get(&caller.index())?,
                callee: *place_of.get(&callee.index())?,
                weight: by_call[call] as f32,
            })
        });
        let calls = calls.collect();
        let functions = kept.into_iter().map(|frame| {
            let (function, fingerprint) = self.describe(DisplayId(frame as u32))?;
            Ok(FunctionWeight { function, fingerprint, self_weight: self_weights[frame], total: totals[frame] })
        });
        let functions = functions.collect::<Result<_, Overrun>>()?;
        Ok(PointWeights { total, found: self.wanted.is_some().then_some(found), sample_weight, functions, calls })
    }

    fn describe(&mut self, id: DisplayId) -> Result<(Arc<Function>, u64), Overrun> {
        if let Some(known) = self.described.get(&id) {
            return Ok(known.clone());
        }
        let frame = describe(&self.frames, id)?;
        let function = Function {
            name: frame.name,
            key: frame.key.0.unwrap_or_default(),
            kind: frame.kind.0.unwrap_or_default(),
            origin: frame.origin.0.unwrap_or(Origin::Own),
            binary: frame.binary.0.flatten().unwrap_or_default(),
            file: frame.file.0.flatten().unwrap_or_default(),
            is_wanted: self.wanted.as_ref().is_none_or(|wanted| wanted.frames.contains(id.index())),
        };
        let fingerprint = function.fingerprint();
        Ok(self.described.entry(id).or_insert((Arc::new(function), fingerprint)).clone())
    }
}

fn heaviest(mut indexes: Vec<usize>, size_of: impl Fn(usize) -> f64) -> Vec<usize> {
    if indexes.len() > MAX_FUNCTIONS {
        indexes.select_nth_unstable_by(MAX_FUNCTIONS, |&a, &b| size_of(b).total_cmp(&size_of(a)));
        indexes.truncate(MAX_FUNCTIONS);
    }
    indexes
}

/// A name that no function has at the view's level may be from another level, as after the user has changed the level.
fn wanted_frames(frames: &DisplayFrames, function: Option<&str>) -> Result<Option<FixedBitSet>, Overrun> {
    let params = frames.samples.params;
    let Some(name) = function else {
        return (!params.search.is_empty()).then(|| Ok(search::find(frames, &params.search)?.frames)).transpose();
    };
    let hash = xxh3_64(name.as_bytes());
    let named_at = |levels: &[Level]| {
        frames.samples.budget.spend(levels.len() * frames.samples.main.profile().frames.len())?;
        let has_name = |original| levels.iter().any(|&level| frames.function_of(original).name_hash(level) == hash);
        let mut named = FixedBitSet::with_capacity(frames.count());
        for id in (DisplayId::ALL_HIDDEN.0..frames.count() as u32).map(DisplayId) {
            let is_named =
                if id == DisplayId::ALL_HIDDEN { frames.name(id)? == name } else { frames.originals(id).any(has_name) };
            named.set(id.index(), is_named);
        }
        Ok(named)
    };
    let named = named_at(&[params.names])?;
    if named.is_clear() { named_at(&Level::ALL).map(Some) } else { Ok(Some(named)) }
}
