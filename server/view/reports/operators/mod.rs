//! Device time by operator and shapes, against the device's peaks.

mod peaks;
mod sums;
mod text;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::paging::{Rank, page};
use super::summary::Summary;
use super::{Command, FunctionArgument, Report};
use crate::budget::Overrun;
use crate::profile::gpu::categories::Category;
use crate::profile::{Amount, GPU_TIME, NumberType};
use crate::symbol::Level;
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::samples::Samples;
use crate::view::engine::tables::sides::BySide;
use crate::view::query::arguments::{PageRequest, of_table};
use crate::view::query::params::{FRAMES, ParameterSet, Sort, Tab};
use crate::view::{Field, Params, Request, ViewError, leveled};
pub use peaks::{Bound, Peaks};
use sums::{Row, Sums};

pub static REPORT: Report<OperatorTable> = Report::new(
    "operators",
    "Get the device time of each operator and its shapes, against the device's peaks\n\n\
     A row is the outermost operator of a launch. Work without an operator has a row for each kernel. Filters on frames hide \
     no row, so the rows add up to `matched`.",
    "The rows, in device time",
    |request, arguments| operators(request, &arguments.page()),
)
.with_arguments(&of_table(0))
.with_csv("operators")
.with_command(Command {
    name: "operators",
    about: "Print each operator's time, its rates against the device's peaks, and what could be won",
    examples: "emberview operators trace.json.gz --sort gain\nemberview operators trace.json.gz --peak bf16=8e14 --label category=gemm",
    parameters: ParameterSet::of(FRAMES, &["group", "search", "sort", "reverse", "peak"]).except(&["metric", "lines", "shapes", "collapse"]),
    rows: 30,
    tab: Tab::Operators,
    function: FunctionArgument::None,
});

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Operators)]
pub struct OperatorTable {
    #[serde(flatten)]
    pub summary: Summary,
    pub device: Peaks,
    /// In a comparison: true if most time is in kernels that only one run has, and in operators that both have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compares_better_than_kernels: bool,
    /// How many rows there are before `offset` and `limit`.
    pub count: usize,
    /// The `frame` parameter in this reply's keys, if the view shows that frame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<String>,
    /// The `offset` of that frame's first row, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame_row: Option<usize>,
    pub rows: Vec<OperatorRow>,
}

leveled! {
    #[derive(Deserialize)]
    OperatorRow {
        basic {
            name: String,
            /// The sizes of each input tensor. A list of tensors has a list of those.
            #[schema(value_type = Vec<Vec<Object>>)]
            shapes: Vec<Value>,
            /// With `group`, an operator has a row for each group.
            #[serde(skip_serializing_if = "Option::is_none")]
            group: Option<BTreeMap<String, String>>,
            category: Category,
            /// Calls of the operator, or runs of the kernel.
            count: Amount,
            total: Amount,
            #[serde(skip_serializing_if = "Option::is_none")]
            base_count: Option<Amount>,
            #[serde(skip_serializing_if = "Option::is_none")]
            base_total: Option<Amount>,
            /// Over all calls. Null where there is no formula.
            flops: Option<Amount>,
            /// Each input read once, and each output written once.
            bytes: Option<Amount>,
            bound: Option<Bound>,
            /// The larger of the two times at the device's peaks. Null if they are not known.
            best_time: Option<Amount>,
            /// `total` less `best_time`, and never below zero.
            gain: Option<Amount>,
        }
        normal {
            /// It names the operator with its shapes in a view with `shapes=true`.
            key: String,
            /// False for a kernel that no operator launched.
            is_operator: bool,
            /// The element type of each of `shapes`.
            types: Vec<String>,
            /// Whose peak the operations are held against.
            number_type: Option<NumberType>,
            /// The name of its longest kernel. Absent if only the base has the row.
            kernel: String,
        }
        verbose {}
    }
}

/// Always in device time, whatever the view's metric.
pub fn operators(request: &Request, wanted: &PageRequest) -> Result<OperatorTable, ViewError> {
    request.validate()?;
    let (profile, params) = (&request.main.profile, &request.params);
    let metric = if profile.has_activities() { Some(GPU_TIME.into()) } else { params.metric.clone() };
    let request = request.with_params(Params { metric: metric.clone(), ..params.clone() });
    let Params { names, merge_numbered, sort, reverse, frame, .. } = *params;
    let unfiltered = request.with_params(Params {
        metric,
        names,
        merge_numbered,
        sort,
        reverse,
        frame,
        shapes: true,
        ..Params::default()
    });
    let (samples, frames) = (Samples::new(&request)?, DisplayFrames::for_graph(&unfiltered)?);
    let (rows, device) = (sums::rows(&samples, &frames)?, Peaks::new(profile, params));
    let scale = samples.base_scale();
    let rank = |row: &Row| {
        let BySide { main, base } = &row.sums;
        let first = match sort {
            Some(Sort::Count) => main.count,
            Some(Sort::Mean) => main.total / main.count.max(1.0),
            Some(Sort::Gain) => roof(main, &device, &request).map_or(-1.0, |(_, best)| (main.total - best).max(0.0)),
            Some(Sort::Change | Sort::SelfChange) => (main.total - base.total * scale).abs(),
            _ => main.total,
        };
        Rank { first, second: main.total }
    };
    let page = page(&frames, rows.iter().collect(), wanted, |row| row.frame, rank)?;
    let mut summary = Summary::new(&samples)?;
    if !profile.has_activities() {
        (summary.total, summary.matched) = (Amount(0.0), Amount(0.0));
    }
    warning(&request, &device).into_iter().for_each(|warning| summary.warn(warning));
    Ok(OperatorTable {
        summary,
        compares_better_than_kernels: request.base.is_some() && compares_better_than_kernels(&rows, &frames),
        count: page.count,
        frame: frames.selected_key(),
        frame_row: page.selected_row,
        rows: page.rows.into_iter().map(|row| describe(row, &samples, &frames, &device)).collect::<Result<_, _>>()?,
        device,
    })
}

fn warning(request: &Request, device: &Peaks) -> Option<String> {
    let operations = &request.main.profile.operators.operations;
    if !operations.is_empty() && !request.main.profile.has_shapes() {
        return Some("The trace has no shapes, so no operator has a rate. Record with `torch.profiler.profile(record_shapes=True)`.".into());
    }
    (device.bytes_per_second.is_none() && operations.iter().any(|operation| operation.cost.is_some())).then(|| {
        let name = device.name.as_deref().unwrap_or("this device");
        format!("The peaks of {name:.100} are not known. Give them in the view, such as `peak=bf16=3e14` and `peak=memory=2e12`.")
    })
}

fn roof(sums: &Sums, device: &Peaks, request: &Request) -> Option<(Bound, f64)> {
    let profile = &request.main.profile;
    let has_roof = sums.is_operator && !sums.lacks_cost && sums.stays_on_device(profile);
    has_roof.then(|| device.best_time(sums.flops, sums.multiplied_type(profile), sums.bytes))?
}

fn describe(row: &Row, samples: &Samples, frames: &DisplayFrames, device: &Peaks) -> Result<OperatorRow, Overrun> {
    let (BySide { main, base }, detail, budget) = (&row.sums, samples.params.detail, samples.budget);
    let original = frames.originals(row.frame).next().expect("no frame is hidden");
    let (profile, frame) = (frames.profile_of(original), frames.frame_of(original));
    let name = frames.name(row.frame)?;
    let suffix = if frame.has_shapes() { frame.position_suffix(&profile.strings) } else { String::new() };
    let (types, shapes): (Vec<String>, Vec<Value>) = tensors(&budget.copy(profile.text(frame.shapes))?).unzip();
    let roof = roof(main, device, samples.request);
    let known = |amount: f64| (main.is_operator && !main.lacks_cost && amount > 0.0).then(|| Amount(amount.round()));
    let longest_kernel = main.kernels.iter().max_by(|a, b| a.1.total_cmp(b.1).then(a.0.cmp(b.0)));
    let main_profile = samples.main.profile();
    let kernel_name = |frame| budget.copy(&main_profile.function(frame).name_at(&main_profile.strings, Level::Two));
    Ok(OperatorRow {
        name: budget.copy(name.strip_suffix(&suffix).unwrap_or(&name))?,
        shapes,
        group: (!row.groups.is_empty())
            .then(|| row.groups.iter().map(|group| (group.key.clone(), group.value.clone())).collect()),
        category: if main.kernels.is_empty() { base } else { main }.category(),
        count: Amount(main.count),
        total: Amount(main.total),
        base_count: samples.if_compared(|| Amount(base.count * samples.base_scale())),
        base_total: samples.if_compared(|| Amount(base.total * samples.base_scale())),
        flops: known(main.flops),
        bytes: known(main.bytes),
        bound: roof.map(|(bound, _)| bound),
        best_time: roof.map(|(_, best)| Amount(best.round())),
        gain: roof.map(|(_, best)| Amount((main.total - best.round()).max(0.0))),
        key: detail.field(|| frames.key(row.frame).to_string()),
        is_operator: detail.field(|| main.is_operator || base.is_operator),
        types: detail.field(|| types),
        number_type: detail.field(|| main.multiplied_type(main_profile)),
        kernel: match longest_kernel {
            Some((&(frame, _), _)) => detail.try_field(|| kernel_name(frame))?,
            None => Field::absent(),
        },
    })
}

/// The type and sizes of each tensor in a frame's shapes, such as `float[8,512], float[512]`.
pub fn tensors(shapes: &str) -> impl Iterator<Item = (String, Value)> {
    shapes.split(", ").filter_map(|tensor| {
        let (type_name, sizes) = tensor.split_at(tensor.find('[')?);
        Some((type_name.into(), sizes.parse().ok()?))
    })
}

/// Two GPUs, or two versions of a library, run the same operators with other kernels.
fn compares_better_than_kernels(rows: &[Row], frames: &DisplayFrames) -> bool {
    let mut kernels: BTreeMap<DisplayId, BySide> = BTreeMap::new();
    for (row, side) in rows.iter().flat_map(|row| frames.samples.sides().map(move |side| (row, side))) {
        for (&(frame, _), time) in &row.sums[side.id()].kernels {
            kernels.entry(frames.display_of(side, frame)).or_default()[side.id()] += time;
        }
    }
    let share_in_both = |times: &mut dyn Iterator<Item = BySide>| {
        let (mut in_both, mut all) = (0.0, 0.0);
        for BySide { main, base } in times {
            all += main + base;
            in_both += if main > 0.0 && base > 0.0 { main + base } else { 0.0 };
        }
        in_both / all
    };
    let mut of_rows = rows.iter().map(|row| BySide { main: row.sums.main.total, base: row.sums.base.total });
    share_in_both(&mut kernels.into_values()) < 0.5 && share_in_both(&mut of_rows) >= 0.5
}
