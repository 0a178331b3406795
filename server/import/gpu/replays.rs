//! Gives the kernels of a graph's replay the stacks and shapes that its capture recorded.
//!
//! A replay has one launch for all of its kernels: `step;hipGraphLaunch;gemm`. The capture has a launch for each, and no
//! kernels: `Linear;aten::mm;hipLaunchKernel`. Together they give `step;hipGraphLaunch;Linear;aten::mm;gemm`.

use std::collections::VecDeque;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::profile::{
    Amount, Builder, CapturedLaunch, FrameId, Operation, OperationId, OperatorCallId, Profile, SeriesId, StringId,
    TimeRange, Unit, WorkClass,
};

/// The key of the metadata that says how many graphs a trace captures.
const CAPTURES: &str = "graph_captures";
/// How the notices of this module start. A merge works them out anew, from all of its parts.
pub const NOTICE: &str = "Graph replays:";
/// At least this share of a capture's named launches must have left a kernel.
const LEAST_SHARE_WITH_KERNELS: f64 = 0.9;

struct Kernel {
    series: usize,
    row: usize,
    time: TimeRange,
}

/// All that pairing looks at. Most replays are alike, so they are paired once.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    /// Each kernel's frame, and whether it is a copy.
    kernels: Vec<(FrameId, bool)>,
    /// Whether branches of the graph ran side by side. The order of the starts is then not that of the launches.
    has_branches: bool,
}

/// What a capture lends to one kernel.
#[derive(Clone, PartialEq)]
struct Loan {
    frames: Vec<FrameId>,
    /// The capture's call, which tells which kernels belong to one call, and its operation.
    call: Option<(OperatorCallId, OperationId)>,
}

struct Pairing {
    /// For each kernel.
    loans: Vec<Option<Loan>>,
    is_by_name: bool,
}

fn is_graph_launch(name: &str) -> bool {
    name.contains("GraphLaunch")
}

/// Whether a trace captures graphs, and replays none.
pub fn only_captures(profile: &Profile) -> bool {
    !profile.operators.captures.is_empty() && !replays_graphs(profile)
}

pub fn replays_graphs(profile: &Profile) -> bool {
    profile.functions.iter().any(|function| is_graph_launch(profile.text(function.symbol)))
}

pub fn lend_stacks(builder: &mut Builder) {
    let capture_count = builder.operators.captures.len();
    let replays = unpaired_replays(builder);
    if replays.is_empty() && capture_count > 0 && builder.about.format != "merge" {
        builder.about.metadata.insert(CAPTURES.into(), capture_count.to_string());
        builder.warn(format!("{NOTICE} this trace captures a graph, whose kernels do not run then. Drop it on the page of a trace that replays the graph."));
    }
    let (mut pairings, mut tally): (HashMap<Shape, Option<Pairing>>, Tally) = Default::default();
    for kernels in replays {
        let pairing = pairings.entry(shape_of(&kernels, builder)).or_insert_with_key(|shape| pair(shape, builder));
        let mut calls: HashMap<OperatorCallId, OperatorCallId> = HashMap::default();
        for (index, kernel) in kernels.iter().enumerate() {
            let loan = pairing.as_ref().and_then(|pairing| Some((pairing.loans[index].as_ref()?, pairing.is_by_name)));
            let Some((Loan { frames, call }, is_by_name)) = loan else {
                tally.unpaired += 1;
                tally.unpaired_time += (kernel.time.end - kernel.time.start) as f64;
                continue;
            };
            *if is_by_name { &mut tally.by_name } else { &mut tally.by_order } += 1;
            let (launch, frame) = builder.tree.node(builder.series[kernel.series].stacks()[kernel.row]);
            let stack = builder.tree.extend(launch, frames.iter().copied().chain([frame]));
            let call = call
                .map(|(call, operation)| *calls.entry(call).or_insert_with(|| builder.operators.add_call(operation)));
            let series = &mut builder.series[kernel.series];
            series.set_stack(kernel.row, stack);
            series.track.activities_mut()[kernel.row].operator_call = call;
        }
    }
    tally.warn(builder);
}

/// The kernels that are right below a graph's launch, by that launch and in order of their starts.
fn unpaired_replays(builder: &Builder) -> Vec<Vec<Kernel>> {
    let mut replays: IndexMap<(SeriesId, i64), Vec<Kernel>, RandomState> = IndexMap::default();
    let mut is_graph_launch_by_frame: HashMap<FrameId, bool> = HashMap::default();
    for (index, series) in builder.series.iter().enumerate() {
        for (row, activity) in series.activities().iter().enumerate() {
            let Some(launch) = activity.launch else { continue };
            let (_, call) = builder.tree.node(builder.tree.node(series.stacks()[row]).0);
            if *is_graph_launch_by_frame.entry(call).or_insert_with(|| is_graph_launch(builder.describe(call).symbol)) {
                replays.entry((launch.series, launch.start)).or_default().push(Kernel {
                    series: index,
                    row,
                    time: series.time(row),
                });
            }
        }
    }
    replays.values_mut().for_each(|kernels| kernels.sort_by_key(|kernel| kernel.time.start));
    replays.into_values().collect()
}

fn shape_of(kernels: &[Kernel], builder: &Builder) -> Shape {
    let describe = |&Kernel { series, row, .. }: &Kernel| {
        let series = &builder.series[series];
        (builder.tree.node(series.stacks()[row]).1, matches!(series.activities()[row].class, WorkClass::Copy { .. }))
    };
    let has_branches =
        kernels.windows(2).any(|pair| pair[0].series != pair[1].series && pair[1].time.start < pair[0].time.end);
    Shape { kernels: kernels.iter().map(describe).collect(), has_branches }
}

/// Several captures may fit, as those of two batch sizes or two layers do. They then lend only what they agree on.
fn pair(shape: &Shape, builder: &mut Builder) -> Option<Pairing> {
    let is_named = |launches: &[CapturedLaunch]| launches.iter().any(|launch| launch.kernel != StringId::EMPTY);
    let fitting = builder.operators.captures.iter().filter_map(|launches| {
        let paired = if is_named(launches) { by_name(shape, launches, builder) } else { by_order(shape, launches) }?;
        Some((launches.len(), is_named(launches), paired))
    });
    let fitting: Vec<_> = fitting.collect();
    let &(least_launches, is_by_name, _) = fitting.iter().min_by_key(|(launch_count, ..)| *launch_count)?;
    let mut loans: Option<Vec<Option<Loan>>> = None;
    for (_, _, paired) in fitting.into_iter().filter(|&(launch_count, ..)| launch_count == least_launches) {
        let loan = |launch: CapturedLaunch| Loan {
            frames: builder.tree.frames(launch.stack),
            call: launch.operator_call.map(|call| (call, builder.operators.calls[call.index()])),
        };
        let theirs: Vec<Option<Loan>> = paired.into_iter().map(|launch| launch.map(loan)).collect();
        loans = Some(match loans {
            None => theirs,
            Some(ours) => {
                ours.into_iter().zip(theirs).map(|(ours, theirs)| Some(in_common(ours?, theirs?, builder))).collect()
            }
        });
    }
    Some(Pairing { loans: loans?, is_by_name })
}

/// Every kernel must have a launch of its name. Copies have no name in their calls, and get nothing.
fn by_name(shape: &Shape, launches: &[CapturedLaunch], builder: &Builder) -> Option<Vec<Option<CapturedLaunch>>> {
    let mut waiting: HashMap<&str, VecDeque<usize>> = HashMap::default();
    for (index, launch) in launches.iter().enumerate().filter(|(_, launch)| !launch.is_copy) {
        waiting.entry(builder.describe_text(launch.kernel)).or_default().push_back(index);
    }
    let named_count = launches.iter().filter(|launch| !launch.is_copy).count();
    let kernel_count = shape.kernels.iter().filter(|(_, is_copy)| !is_copy).count();
    if (kernel_count as f64) < LEAST_SHARE_WITH_KERNELS * named_count as f64
        || shape.has_branches && kernel_count != named_count
    {
        return None;
    }
    let (mut paired, mut next_launch) = (Vec::new(), 0);
    for &(frame, is_copy) in &shape.kernels {
        if is_copy {
            paired.push(None);
            continue;
        }
        // A launch that comes before the latest pair has left no kernel.
        let of_name = waiting.get_mut(builder.describe(frame).symbol)?;
        let index =
            std::iter::from_fn(|| of_name.pop_front()).find(|&index| index >= next_launch || shape.has_branches)?;
        next_launch = index + 1;
        paired.push(Some(launches[index]));
    }
    Some(paired)
}

/// One activity may be a whole graph that the recorder did not look into, so it proves nothing.
fn by_order(shape: &Shape, launches: &[CapturedLaunch]) -> Option<Vec<Option<CapturedLaunch>>> {
    let agrees = launches.iter().map(|launch| launch.is_copy).eq(shape.kernels.iter().map(|&(_, is_copy)| is_copy));
    (agrees && launches.len() > 1 && !shape.has_branches).then(|| launches.iter().copied().map(Some).collect())
}

fn in_common(ours: Loan, theirs: Loan, builder: &mut Builder) -> Loan {
    let mut frames = Vec::new();
    for (our_frame, their_frame) in ours.frames.into_iter().zip(theirs.frames) {
        frames.extend(common_frame(our_frame, their_frame, builder));
    }
    let call = ours.call.zip(theirs.call).and_then(|((call, our_id), (_, their_id))| {
        let [ours, theirs] = [our_id, their_id].map(|id| builder.operators.operations[id.index()]);
        if ours == theirs {
            return Some((call, our_id));
        }
        let frame = common_frame(ours.frame, theirs.frame, builder)?;
        builder.operators.operations.push(Operation { frame, cost: None, generated_file: StringId::EMPTY });
        Some((call, OperationId::at(builder.operators.operations.len() - 1)))
    });
    Loan { frames, call }
}

/// The operator without its shapes, if only those differ.
fn common_frame(ours: FrameId, theirs: FrameId, builder: &mut Builder) -> Option<FrameId> {
    let differ_in_shapes = builder.describe(ours) == builder.describe(theirs);
    if ours == theirs { Some(ours) } else { differ_in_shapes.then(|| builder.with_shapes(ours, "")) }
}

/// Counts of kernels.
#[derive(Default)]
struct Tally {
    by_name: usize,
    by_order: usize,
    unpaired: usize,
    unpaired_time: f64,
}

impl Tally {
    fn warn(&self, builder: &mut Builder) {
        let Self { by_name, by_order, unpaired, unpaired_time } = *self;
        let (all, time) = (by_name + by_order + unpaired, Amount(unpaired_time).readable(Unit::Nanoseconds));
        if by_order > 0 {
            builder.warn(format!(
                "{NOTICE} {by_order} of {all} kernels are paired with a capture's launches by order, since CUDA's calls do not \
                 name their kernels. The counts agree."
            ));
        }
        if unpaired > 0 && !builder.operators.captures.is_empty() {
            builder.warn(format!(
                "{NOTICE} {unpaired} of {all} kernels ({time}) fit no capture, and stay under the graph launch. The capture must \
                 be of the same model, batch size and build."
            ));
            return;
        }
        let streams = builder.series.iter().filter(|series| series.is_on_device());
        let device_time: f64 = streams.flat_map(|series| series.durations()).map(|&duration| duration as f64).sum();
        let is_from_pytorch =
            builder.about.format == "kineto" || builder.about.metadata.values().any(|format| format == "kineto");
        if unpaired_time > device_time / 2.0 && is_from_pytorch {
            builder.warn(format!(
                "{NOTICE} {:.0}% of the device time has no operators or modules. To get them, also profile the graph's capture, \
                 with `with_stack=True, record_shapes=True`, and drop that trace here or merge the two.",
                unpaired_time * 100.0 / device_time
            ));
        }
    }
}
