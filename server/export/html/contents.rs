//! The data in an HTML file, from which `static/standalone/` works out each view.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::fixed_replies::fixed_replies;
use super::frames::FrameList;
use super::tree::{FileSamples, FileTree, TreeBuilder};
use crate::export::stacks::ExportedView;
use crate::filter::{Preset, Test, built_in};
use crate::profile::{Amount, Key, StackId, Unit};
use crate::symbol::Level;
use crate::view::engine::describe::{FrameInfo, describe};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::graph::Direction;
use crate::view::engine::samples::Side;
use crate::view::engine::tables::sides::BySide;
use crate::view::{Detail, Field, Params, Request, ViewError};

const MAX_METRICS: usize = 12;

/// A preset or filter that the file can switch.
#[derive(Clone, Serialize)]
pub struct Rule {
    pub key: String,
    name: String,
    description: String,
    built_in: bool,
    /// For a single filter: that filter, with names in place of keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<String>,
    #[serde(skip)]
    pub is_on: bool,
    #[serde(skip)]
    preset: Arc<Preset>,
}

#[derive(Serialize)]
struct FileSide {
    /// Of the whole profile.
    total: Amount,
    samples: FileSamples,
}

#[derive(Serialize)]
pub struct FileMetric {
    pub name: String,
    pub unit: Unit,
    /// The profile, and then its base if it has one.
    sides: Vec<FileSide>,
}

#[derive(Serialize)]
pub struct Contents {
    #[serde(flatten)]
    tree: FileTree,
    root: FrameInfo,
    all_hidden: FrameInfo,
    pub rules: Vec<Rule>,
    pub metrics: Vec<FileMetric>,
    pub fixed_replies: Map<String, Value>,
    #[serde(skip)]
    pub is_thinned: bool,
    /// The view's zoom and selection, in keys that the file has.
    #[serde(skip)]
    pub focus: Vec<Key>,
    #[serde(skip)]
    pub frame: Option<Key>,
}

/// The built-in presets, and the view's other presets and filters. With `omit_hidden` it has none of the view's.
fn rules_of(view: &DisplayFrames, omit_hidden: bool) -> Vec<Rule> {
    let chosen = &view.samples.presets;
    let is_built_in = |preset: &Preset| built_in().iter().any(|other| other.key == preset.key);
    let all = built_in().iter().chain(chosen.iter().filter(|preset| !is_built_in(preset)));
    let rules = all.enumerate().map(|(number, preset)| Rule {
        key: if is_built_in(preset) { preset.key.clone() } else { format!("rule_{number}") },
        name: preset.name.clone(),
        description: preset.description.clone(),
        built_in: is_built_in(preset),
        filter: preset.key.is_empty().then(|| with_names(view, preset)).flatten(),
        is_on: chosen.iter().any(|other| other.key == preset.key),
        preset: preset.clone(),
    });
    rules.filter(|rule| !(omit_hidden && rule.is_on)).collect()
}

fn with_names(view: &DisplayFrames, filter: &Preset) -> Option<String> {
    let filter = filter.all_filters().next()?;
    let Test::Keys(_, keys) = &filter.test else { return Some(filter.text.clone()) };
    let names = keys.iter().filter_map(|&key| view.name_of_key(key)).take(3).collect::<Vec<_>>().join(", ");
    let more = if keys.len() > 3 { format!(" or {} more", keys.len() - 3) } else { String::new() };
    Some(format!("{}:name:{}equal:{names}{more}", filter.scope.name(), if filter.negated { "not_" } else { "" }))
}

impl Contents {
    pub fn new(exported: &ExportedView, omit_hidden: bool) -> Result<Self, ViewError> {
        let (view, request) = (exported.frames, exported.frames.samples.request);
        // The part of the view that the file's reader cannot change.
        let mut fixed = Params { collapse: false, detail: Detail::Normal, ..request.params.clone() };
        if !omit_hidden {
            (fixed.presets, fixed.filters) = (Vec::new(), Vec::new());
        }
        let requests_by_level = Level::ALL.map(|names| request.with_params(Params { names, ..fixed.clone() }));
        let levels = requests_by_level.iter().map(DisplayFrames::for_graph).collect::<Result<Vec<_>, _>>()?;
        let (rules, mut masks) = (rules_of(view, omit_hidden), BySide::<Vec<_>>::default());
        for side in view.samples.sides() {
            masks[side.id()] = rules.iter().map(|rule| side.viewed.mask(&rule.preset)).collect::<Result<_, _>>()?;
        }
        let mut tree = TreeBuilder::new(FrameList::new(&levels, masks));
        add_opening_view(&mut tree, exported)?;
        let metrics = add_metrics(&mut tree, &under_each_metric(view, &fixed))?;

        let raw = &levels[Level::Raw as usize];
        let key_in_file = |key: Key| raw.find(key).map(|id| raw.key(id));
        // A node that merges several functions is named by the heaviest of them.
        let path = exported.start.call_path().map(|node| node.part.unwrap_or(view.key(node.frame)));
        Ok(Self {
            is_thinned: tree.is_thinned,
            tree: tree.finish()?,
            root: describe(raw, DisplayId::ROOT)?,
            all_hidden: FrameInfo { holds: Field::absent(), ..describe(raw, DisplayId::ALL_HIDDEN)? },
            fixed_replies: fixed_replies(request, omit_hidden)?,
            rules,
            metrics,
            focus: path.filter_map(key_in_file).collect(),
            frame: request.params.frame.and_then(key_in_file),
        })
    }
}

/// What the file opens on gets a share of the nodes to itself, however light it is in the whole profile.
fn add_opening_view(tree: &mut TreeBuilder, exported: &ExportedView) -> Result<(), ViewError> {
    let request = exported.frames.samples.request;
    let request = request.with_params(Params { detail: Detail::Normal, ..request.params.clone() });
    let view = DisplayFrames::for_graph(&request)?;
    for side in view.samples.sides() {
        tree.add_heaviest(&view, side, &zoomed_nodes(exported, side))?;
    }
    Ok(())
}

/// The tree must have every metric's nodes before any sample is placed in it.
fn add_metrics(tree: &mut TreeBuilder, requests: &[Request]) -> Result<Vec<FileMetric>, ViewError> {
    for request in requests {
        let view = DisplayFrames::for_graph(request)?;
        view.samples.sides().try_for_each(|side| tree.add_heaviest(&view, side, &[StackId::ROOT]))?;
    }
    let mut metrics = Vec::new();
    for request in requests {
        let view = DisplayFrames::for_graph(request)?;
        let describe_side =
            |side: &Side| Ok(FileSide { total: Amount(side.total * side.scale), samples: tree.samples(&view, side)? });
        let sides = view.samples.sides().map(describe_side).collect::<Result<_, ViewError>>()?;
        let metric = view.samples.main.metric();
        metrics.push(FileMetric { name: metric.name.clone(), unit: metric.unit, sides });
    }
    Ok(metrics)
}

/// The nodes of a side's tree whose subtrees the zoomed graph shows.
fn zoomed_nodes(exported: &ExportedView, side: &Side) -> Vec<StackId> {
    let cursors = exported.start.top.cursors.iter().filter(|cursor| cursor.side == side.id());
    match exported.grower.direction {
        Direction::Callees => cursors.map(|cursor| cursor.node).collect(),
        Direction::Callers => vec![StackId::ROOT],
    }
}

/// A request for the view's metric, and for the first few others that both of its sides have.
fn under_each_metric(view: &DisplayFrames, params: &Params) -> Vec<Request> {
    let (samples, chosen) = (&view.samples, &view.samples.main.metric().name);
    let names = samples.main.profile().metrics.iter().map(|metric| &metric.name).enumerate();
    let names = names.filter(|&(index, name)| index < MAX_METRICS || name == chosen);
    let requests =
        names.map(|(_, name)| samples.request.with_params(Params { metric: Some(name.clone()), ..params.clone() }));
    requests.filter(|request| request.validate().is_ok()).collect()
}
