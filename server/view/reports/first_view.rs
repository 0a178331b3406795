//! The view on which a page opens if its address has none. It hides and merges frames, and drops no sample but a
//! browser's idle time and clang's sums.

use super::operators::operators;
use super::presets::effect;
use crate::profile::{Function, GPU_TIME, Kind, Origin};
use crate::view::engine::samples::Samples;
use crate::view::query::arguments::PageRequest;
use crate::view::query::params::CATEGORY;
use crate::view::{Params, Request, ViewError};

/// The presets that hide only the plumbing between one function of interest and the next.
const PLUMBING: [&str; 12] = [
    "hide_cuda_internals",
    "hide_rocm_internals",
    "hide_level_zero",
    "hide_sycl_runtime",
    "hide_pytorch_internals",
    "hide_python_internals",
    "hide_v8_internals",
    "hide_jvm_internals",
    "hide_dotnet_internals",
    "hide_tokio",
    "hide_rust_futures",
    "hide_rust_panic",
];
/// A preset that hides less than this share of the frames is not worth a switch.
const LEAST_HIDDEN_SHARE: f64 = 0.1;
/// A preset hides the answer if it leaves more than this share of the weight to no frame, or to one such as `start_thread`.
const MAX_ORPHANED_SHARE: f64 = 0.1;
/// Recursion is collapsed if this share of the frames repeats its caller.
const MUCH_RECURSION: f64 = 0.25;

pub type Pairs = Vec<(&'static str, String)>;

/// `request` has no parameters, or only `base`.
pub fn first_view(request: &Request) -> Result<Pairs, ViewError> {
    let samples = Samples::new(request)?;
    let is_device_time = samples.main.metric().name == GPU_TIME;
    if request.base.is_some() {
        let first_row = PageRequest { limit: 1, ..PageRequest::default() };
        let is_by_operator = is_device_time && operators(request, &first_row)?.compares_better_than_kernels;
        return Ok(Vec::from_iter(is_by_operator.then(|| ("tab", "operators".into()))));
    }
    let profile = samples.main.profile();
    let has_modules = share_through(&samples, |function| profile.is_module(function)) >= 0.1;
    let has_python = share_through(&samples, |function| function.kind == Kind::Python) >= 0.5;
    let has_ranges = share_through(&samples, |function| function.kind == Kind::Span) >= 0.5;
    let replays_graphs = is_device_time
        && share_through(&samples, |function| profile.text(function.name).contains("GraphLaunch")) >= 0.5;
    let shows_structure = has_modules || is_device_time && (replays_graphs || has_ranges && !has_python);
    let candidates = if shows_structure { &["model_structure"][..] } else { &PLUMBING };
    let mut view = Pairs::new();
    for preset in request.catalog.iter().filter(|preset| candidates.contains(&preset.key.as_str())) {
        let least = if shows_structure { f64::MIN_POSITIVE } else { LEAST_HIDDEN_SHARE };
        if effect(&samples, preset)?.hidden_share >= least {
            view.push(("preset", preset.key.clone()));
            if orphaned_share(request, &view)? > MAX_ORPHANED_SHARE {
                view.pop();
            }
        }
    }
    view.extend(has_modules.then(|| ("merge_numbered", "true".into())));
    if share_through(&samples, |function| profile.text(function.name) == "(idle)") >= 0.5 {
        view.push(("preset", "hide_idle".into()));
    }
    // clang's `-ftime-trace` adds a span for the sum of each kind of work, so that work would count twice.
    if share_through(&samples, |function| profile.text(function.name) == "Total ExecuteCompiler") > 0.0 {
        view.push(("filter", r"stack:name:not_matches:^Total\s".into()));
    }
    if !is_device_time && recursion_share(&samples) >= MUCH_RECURSION {
        view.push(("collapse", "true".into()));
    }
    if profile.is_large_job() {
        view.push(("tab", "overview".into()));
    } else if replays_graphs && is_mostly_flat(&samples) {
        view.push(("group", CATEGORY.into()));
    } else if is_device_time && !has_ranges && !has_python && is_row_of_slivers(&samples) {
        view.push(("tab", "kernels".into()));
    }
    Ok(view)
}

fn recursion_share(samples: &Samples) -> f64 {
    let (profile, magnitude) = (samples.main.profile(), samples.main.weights.magnitude());
    let function_at = |node: usize| profile.function(profile.stacks.frame[node]);
    let repeats = |&node: &usize| {
        let (function, parent) = (function_at(node), profile.stacks.parent[node].index());
        parent > 0 && function.is_named() && function.key == function_at(parent).key
    };
    (1..magnitude.len()).filter(repeats).map(|node| magnitude[node]).sum::<f64>() / magnitude[1..].iter().sum::<f64>()
}

/// Whether the kernels have nothing above them but a launch, and too little room for their names.
fn is_row_of_slivers(samples: &Samples) -> bool {
    let (weights, depths) = (&samples.main.weights, samples.main.profile().stacks.depths());
    let is_sliver = |&(&weight, &depth): &(&f64, &u32)| depth <= 2 && weight < weights.total[0] / 8.0;
    weights.self_weight.iter().zip(&depths).filter(is_sliver).map(|(weight, _)| weight).sum::<f64>()
        >= weights.total[0] / 3.0
}

/// The share of the weight whose stacks have such a function.
fn share_through(samples: &Samples, is_wanted: impl Fn(&Function) -> bool) -> f64 {
    let (profile, magnitude) = (samples.main.profile(), samples.main.weights.magnitude());
    let wanted: Vec<bool> = profile.functions.iter().map(is_wanted).collect();
    let outermost = profile.stacks.outermost(|frame| wanted[profile.frames[frame.index()].function.index()]);
    outermost.map(|node| magnitude[node.index()]).sum::<f64>() / magnitude[0]
}

/// Whether most kernels are right below a graph's launch, since no capture has lent them a stack.
fn is_mostly_flat(samples: &Samples) -> bool {
    let (profile, weights) = (samples.main.profile(), &samples.main.weights);
    let is_below_launch = |&node: &usize| {
        let parent = profile.stacks.parent[node].index();
        parent > 0 && profile.text(profile.function(profile.stacks.frame[parent]).name).contains("GraphLaunch")
    };
    let weighed = (1..profile.stacks.len()).filter(|&node| weights.self_weight[node] > 0.0);
    weighed.filter(is_below_launch).map(|node| weights.self_weight[node]).sum::<f64>() >= weights.total[0] / 2.0
}

/// The self weight of hidden frames that goes to a runtime's frame, or to none.
fn orphaned_share(request: &Request, view: &Pairs) -> Result<f64, ViewError> {
    let request = request.with_params(Params::parse(view.iter().cloned())?);
    let Samples { main: side, .. } = Samples::new(&request)?;
    let (stacks, mut orphaned) = (side.stacks(), 0.0);
    let mut has_heir = vec![false; stacks.len()];
    for node in 1..stacks.len() {
        let (frame, is_hidden) = (stacks.frame[node], side.hidden[stacks.frame[node].index()]);
        has_heir[node] = has_heir[stacks.parent[node].index()]
            || !is_hidden && side.profile().function(frame).origin != Origin::Runtime;
        orphaned += if is_hidden && !has_heir[node] { side.weights.self_weight[node].abs() } else { 0.0 };
    }
    Ok(orphaned / side.weights.magnitude()[0])
}
