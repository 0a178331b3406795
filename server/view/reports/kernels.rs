//! The table of work on devices: kernels, copies and memsets.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Report;
use super::paging::{Rank, page};
use super::summary::Summary;
use super::{Command, FunctionArgument, Printable, Tabular};
use crate::budget::Overrun;
use crate::profile::{Amount, GPU_TIME, LAUNCHES, LaunchConfig, Profile, Series, Spread};
use crate::view::engine::describe::{Symbol, describe};
use crate::view::engine::display::{DisplayFrames, DisplayId, Original};
use crate::view::engine::figures::rates::{Rates, Throughput, operator_of};
use crate::view::engine::samples::{Group, Side};
use crate::view::engine::tables::sides::{BySide, SideId};
use crate::view::query::arguments::PageRequest;
use crate::view::query::arguments::of_table;
use crate::view::query::params::Sort;
use crate::view::query::params::{FRAMES, ParameterSet, Tab};
use crate::view::text::{Columns, Medium, Part, Table, TextOptions, describe_change, row_count, time};
use crate::view::{Detail, Field, Params, Request, ViewError, leveled};

pub static REPORT: Report<KernelTable> = Report::new(
    "kernels",
    "Get the table of kernels, copies and memsets",
    "The rows, in device time",
    |request, arguments| kernels(request, &arguments.page()),
)
.with_arguments(&of_table(0))
.with_csv("kernels")
.with_command(Command {
    name: "kernels",
    about: "Print the table of kernels, copies and memsets",
    examples: "emberview kernels trace.json.gz --names 1 --sort mean\nemberview kernels trace.json.gz --shapes --label step=15",
    parameters: ParameterSet::of(FRAMES, &["group", "search", "sort", "reverse"]).except(&["metric", "lines", "collapse"]),
    rows: 30,
    tab: Tab::Kernels,
    function: FunctionArgument::None,
});

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Kernels)]
pub struct KernelTable {
    #[serde(flatten)]
    pub summary: Summary,
    /// The device time, out of `matched`, of the activities whose launch is in the file.
    pub attributed: Amount,
    pub attributed_count: Amount,
    /// How many activities cross an edge of the time range. Every figure takes just their part inside it.
    pub clipped_count: usize,
    /// How many rows there are before `offset` and `limit`.
    pub count: usize,
    /// The `frame` parameter in this reply's keys, if the view shows that frame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<String>,
    /// The `offset` of that frame's first row, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame_row: Option<usize>,
    /// Whether any row has `flops_per_second` or `bytes_per_second`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_rates: bool,
    pub rows: Vec<KernelRow>,
}

leveled! {
    /// Statistics are null where a file that sums its activities does not give them.
    #[derive(Deserialize)]
    KernelRow {
        basic {
            name: String,
            /// With `group`, a kernel has a row for each group. A value is empty for work that lacks the label.
            /// With `shapes`, the key `operator` has the launching operator and its shapes.
            #[serde(skip_serializing_if = "Option::is_none")]
            group: Option<BTreeMap<String, String>>,
            count: Amount,
            total: Amount,
            /// Scaled, as `base_total` is, if `normalize` is set.
            #[serde(skip_serializing_if = "Option::is_none")]
            base_count: Option<Amount>,
            #[serde(skip_serializing_if = "Option::is_none")]
            base_total: Option<Amount>,
            /// From the level `normal`.
            #[serde(flatten)]
            rates: Rates,
        }
        normal {
            key: String,
            /// If the row merges several kernels: the key of the heaviest, unless that is the row's own key.
            part: String,
            mean: Option<Amount>,
            min: Option<Amount>,
            max: Option<Amount>,
            p50: Option<Amount>,
            p95: Option<Amount>,
        }
        verbose {
            symbols: Vec<Symbol>,
            launches: Vec<ConfigurationRow>,
            /// The files in which `torch.compile` wrote the kernel.
            generated_files: BTreeSet<String>,
        }
    }
}

/// The activities of a row that were launched alike.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Launches)]
pub struct ConfigurationRow {
    #[serde(flatten)]
    pub config: LaunchConfig,
    pub device: Option<String>,
    pub stream: Option<String>,
    pub count: Amount,
    pub total: Amount,
}

/// A sample of a device's series: one activity, or a summary's row that stands for `count` of them.
#[derive(Clone, Copy)]
struct Run<'a> {
    series: &'a Series,
    row: usize,
    original: Original,
    count: f64,
    /// The part of it inside the time range.
    duration: f64,
    is_clipped: bool,
}

/// What tells the rows of one group apart.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowId {
    frame: DisplayId,
    /// With `shapes`, the operator that launched the kernel. `HIDDEN` if there is none to show.
    operator: DisplayId,
}

/// The runs of a kernel in a group, on each side in order of duration.
struct Kernel<'a> {
    frame: DisplayId,
    groups: Vec<Group>,
    runs: BySide<Vec<Run<'a>>>,
}

/// Always in device time, whatever the view's metric.
pub fn kernels(request: &Request, wanted: &PageRequest) -> Result<KernelTable, ViewError> {
    request.validate()?;
    let has_kernels = request.main.profile.has_activities();
    let metric = if has_kernels { Some(GPU_TIME.into()) } else { request.params.metric.clone() };
    let request = request.with_params(Params { metric, ..request.params.clone() });
    let frames = DisplayFrames::for_graph(&request)?;
    let (kernels, scale) = (collect_kernels(&frames)?, frames.samples.base_scale());
    let rank = |kernel: &Kernel| kernel.rank(request.params.sort, scale);
    let page = page(&frames, kernels.iter().collect(), wanted, |kernel| kernel.frame, rank)?;
    let mut summary = Summary::new(&frames.samples)?;
    if !has_kernels {
        (summary.total, summary.matched) = (Amount(0.0), Amount(0.0));
    }
    let runs = || kernels.iter().flat_map(|kernel| &kernel.runs.main);
    let launched = || runs().filter(|run| run.series.activities()[run.row].launch.is_some());
    Ok(KernelTable {
        summary,
        attributed: Amount(total_duration(launched())),
        attributed_count: Amount(total_count(launched())),
        clipped_count: runs().filter(|run| run.is_clipped).count(),
        count: page.count,
        frame: frames.selected_key(),
        frame_row: page.selected_row,
        has_rates: kernels.iter().any(|kernel| kernel.rates(request.params.detail) != Rates::default()),
        rows: page.rows.into_par_iter().map(|kernel| kernel.describe(&frames)).collect::<Result<_, _>>()?,
    })
}

fn collect_kernels<'a>(frames: &DisplayFrames<'a>) -> Result<Vec<Kernel<'a>>, Overrun> {
    let has_shapes = frames.samples.params.shapes && frames.samples.sides().any(|side| side.profile().has_shapes());
    let mut by_group: BTreeMap<Vec<Group>, BTreeMap<RowId, BySide<Vec<Run>>>> = BTreeMap::new();
    for side in frames.samples.sides() {
        let selection = side.selection()?;
        for (groups, sets) in side.grouping(&selection)? {
            let by_frame = by_group.entry(groups).or_default();
            for set in sets.into_iter().filter(|set| set.series(side.profile()).is_on_device()) {
                selection.spend_on(set, frames.samples.budget)?;
                let series = set.series(side.profile());
                for sample in selection.samples(set) {
                    let run = Run::new(side, series, sample.row, sample.weight);
                    let frame = frames.display_of(side, run.original.frame);
                    let starts_inside =
                        selection.range.as_ref().is_none_or(|range| range.contains(&series.starts()[run.row]));
                    if frame != DisplayId::HIDDEN && (run.duration > 0.0 || starts_inside) {
                        let operator = if has_shapes { operator_of(side.profile(), sample.stack) } else { None };
                        let operator = operator.map_or(DisplayId::HIDDEN, |stack| frames.innermost(side, stack));
                        by_frame.entry(RowId { frame, operator }).or_default()[side.id()].push(run);
                    }
                }
            }
        }
    }
    let mut kernels = Vec::new();
    for (groups, by_frame) in by_group {
        for (RowId { frame, operator }, runs) in by_frame {
            let mut groups = groups.clone();
            if has_shapes {
                let value = if operator == DisplayId::HIDDEN { String::new() } else { frames.name(operator)?.into() };
                groups.push(Group { key: "operator".into(), value });
            }
            frames.samples.budget.hold(groups.iter().map(|group| group.key.len() + group.value.len()).sum())?;
            kernels.push(Kernel { frame, groups, runs });
        }
    }
    kernels.par_iter_mut().for_each(|Kernel { runs, .. }| {
        for side in [SideId::Main, SideId::Base] {
            runs[side].sort_unstable_by(|a, b| a.duration.total_cmp(&b.duration));
        }
    });
    Ok(kernels)
}

impl<'a> Run<'a> {
    fn new(side: &Side, series: &'a Series, row: usize, duration: f64) -> Self {
        let profile = side.profile();
        let launches = profile.metric(LAUNCHES).and_then(|metric| series.column(metric));
        Self {
            series,
            row,
            original: Original { side: side.id(), frame: profile.stacks.frame[series.stacks()[row].index()] },
            count: launches.map_or(0.0, |column| series.weight(column, row, None)),
            duration,
            is_clipped: series.durations().get(row).is_some_and(|&whole| duration < whole as f64),
        }
    }

    /// What a summary table says about the activities behind its row.
    fn spread(&self) -> Spread {
        if self.count == 1.0 {
            Spread { min: Some(self.duration), max: Some(self.duration), median: Some(self.duration) }
        } else {
            self.series.spread(self.row).unwrap_or_default()
        }
    }
}

fn total_duration<'a>(runs: impl IntoIterator<Item = &'a Run<'a>>) -> f64 {
    runs.into_iter().fold(0.0, |sum, run| sum + run.duration)
}

fn total_count<'a>(runs: impl IntoIterator<Item = &'a Run<'a>>) -> f64 {
    runs.into_iter().fold(0.0, |sum, run| sum + run.count)
}

impl Kernel<'_> {
    /// `which` is `Mean`, `Min`, `Max`, `Median` or `P95`. Returns `None` if a summary table does not give enough to
    /// work the statistic out.
    fn statistic(&self, which: Sort) -> Option<f64> {
        let runs = &self.runs.main[..];
        let (count, has_summaries) = (total_count(runs), runs.iter().any(|run| run.count != 1.0));
        let spreads = || runs.iter().map(Run::spread);
        match which {
            _ if count == 0.0 => None,
            Sort::Mean => Some(total_duration(runs) / count),
            Sort::Min => spreads().try_fold(f64::INFINITY, |least, spread| Some(least.min(spread.min?))),
            Sort::Max => spreads().try_fold(f64::NEG_INFINITY, |most, spread| Some(most.max(spread.max?))),
            Sort::Median if runs.len() == 1 => runs[0].spread().median,
            _ if has_summaries => None,
            Sort::Median => Some(f64::midpoint(runs[(runs.len() - 1) / 2].duration, runs[runs.len() / 2].duration)),
            _ => Some(runs[(runs.len() * 95).div_ceil(100) - 1].duration),
        }
    }

    fn rates(&self, detail: Detail) -> Rates {
        let mut throughput = Throughput::default();
        if detail >= Detail::Normal {
            self.runs.main.iter().for_each(|run| throughput.add(run.series, run.row, run.duration));
        }
        throughput.rates()
    }

    fn rank(&self, sort: Option<Sort>, base_scale: f64) -> Rank {
        let total = total_duration(&self.runs.main);
        let first = match sort {
            Some(Sort::Count) => total_count(&self.runs.main),
            Some(Sort::Change | Sort::SelfChange) => (total - total_duration(&self.runs.base) * base_scale).abs(),
            Some(which @ (Sort::Mean | Sort::Min | Sort::Max | Sort::Median | Sort::P95)) => {
                self.statistic(which).unwrap_or(-1.0)
            }
            _ => total,
        };
        Rank { first, second: total }
    }

    fn describe(&self, frames: &DisplayFrames) -> Result<KernelRow, Overrun> {
        let samples = &frames.samples;
        let (detail, scale, frame) = (samples.params.detail, samples.base_scale(), describe(frames, self.frame)?);
        let statistic = |which| detail.field(|| self.statistic(which).map(Amount));
        let labels = self.groups.iter().map(|group| (group.key.clone(), group.value.clone()));
        let parts = self.runs.main.iter().chain(&self.runs.base).map(|run| (run.original, run.duration));
        Ok(KernelRow {
            name: frame.name,
            group: (!self.groups.is_empty()).then(|| labels.collect()),
            count: Amount(total_count(&self.runs.main)),
            total: Amount(total_duration(&self.runs.main)),
            base_count: samples.if_compared(|| Amount(total_count(&self.runs.base) * scale)),
            base_total: samples.if_compared(|| Amount(total_duration(&self.runs.base) * scale)),
            rates: self.rates(detail),
            key: Field(frame.key.0),
            part: detail.optional_field(|| {
                let part = frames.merges_functions(self.frame).then(|| frames.heaviest_part(self.frame, parts))?;
                part.map(|key| key.to_string())
            }),
            mean: statistic(Sort::Mean),
            min: statistic(Sort::Min),
            max: statistic(Sort::Max),
            p50: statistic(Sort::Median),
            p95: statistic(Sort::P95),
            symbols: frame.symbols,
            launches: detail.try_field(|| self.configurations(frames))?,
            generated_files: detail.field(|| self.generated_files(samples.main.profile())),
        })
    }

    fn generated_files(&self, profile: &Profile) -> BTreeSet<String> {
        let calls = self.runs.main.iter().filter_map(|run| run.series.activities()[run.row].operator_call);
        let files: BTreeSet<_> = calls.map(|call| profile.operators.of_call(call).generated_file).collect();
        files.into_iter().map(|file| profile.text(file).to_owned()).filter(|file| !file.is_empty()).collect()
    }

    fn configurations(&self, frames: &DisplayFrames) -> Result<Vec<ConfigurationRow>, Overrun> {
        let (profile, budget) = (frames.samples.main.profile(), frames.samples.budget);
        let mut alike: BTreeMap<_, Vec<&Run>> = BTreeMap::new();
        for run in &self.runs.main {
            let label = |key| profile.label(&run.series.labels, key).next();
            let config = profile.launch_configs[run.series.activities()[run.row].config as usize];
            alike.entry((config, label("device"), label("stream"))).or_default().push(run);
        }
        let rows = alike.into_iter().map(|((config, device, stream), runs)| {
            Ok(ConfigurationRow {
                config,
                device: device.map(|name| budget.copy(name)).transpose()?,
                stream: stream.map(|name| budget.copy(name)).transpose()?,
                count: Amount(total_count(runs.iter().copied())),
                total: Amount(total_duration(runs)),
            })
        });
        let mut rows = rows.collect::<Result<Vec<_>, Overrun>>()?;
        rows.sort_by(|a, b| b.total.0.total_cmp(&a.total.0));
        Ok(rows)
    }
}

impl Tabular for KernelTable {
    fn table(&self, medium: Medium) -> Table<'_> {
        let (Summary { metric, matched, .. }, mut columns) = (&self.summary, Columns::new(&self.rows, medium));
        columns.text("name", |row| row.name.clone());
        columns.count("count", |row| Some(row.count));
        columns.amount("total", metric.unit, |row| Some(row.total));
        columns.share(*matched, |row| row.total);
        columns.amount("mean", metric.unit, |row| row.mean.0?);
        columns.amount("min", metric.unit, |row| row.min.0?);
        columns.amount("max", metric.unit, |row| row.max.0?);
        columns.amount("p50", metric.unit, |row| row.p50.0?);
        columns.amount("p95", metric.unit, |row| row.p95.0?);
        if self.summary.base_total.is_some() {
            columns.count("base_count", |row| row.base_count);
            columns.amount("base_total", metric.unit, |row| row.base_total);
            if medium == Medium::Text {
                columns.figure("change", |row| describe_change(row.base_total.unwrap_or_default().0, row.total.0));
            }
        }
        for key in self.rows.first().into_iter().flat_map(|row| &row.group).flat_map(BTreeMap::keys) {
            columns
                .text(key, move |row| row.group.as_ref().and_then(|group| group.get(key).cloned()).unwrap_or_default());
        }
        if self.has_rates {
            Rates::add_columns(&mut columns, medium, |row| &row.rates);
        }
        columns.under(format!("gpu_time: {} ({})", time(matched.0), row_count(self.rows.len(), self.count)))
    }
}

impl Printable for KernelTable {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn text(&self, _: &TextOptions) -> Result<Vec<Part<'_>>, ViewError> {
        Ok(vec![Part::Table(self.table(Medium::Text))])
    }
}
