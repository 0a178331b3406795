//! The table of work on devices: kernels, copies and memsets.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::params::Sort;
use super::shown::Original;
use super::summary::Summary;
use super::table::Window;
use super::{Amount, Field, Request, ShownId, Side, View, ViewError, leveled};
use crate::profile::{GPU_TIME, LAUNCHES, LaunchConfig, Series};

#[derive(Serialize, ToSchema)]
pub struct Kernels {
    #[serde(flatten)]
    pub summary: Summary,
    /// The device time, out of `matched`, of the activities whose launch is in the file.
    pub attributed: Amount,
    pub attributed_count: Amount,
    /// How many rows there are before `offset` and `limit`.
    pub count: usize,
    pub rows: Vec<KernelRow>,
}

leveled! {
    /// Statistics are null where a file that sums its activities does not give them.
    KernelRow {
        basic {
            name: String,
            count: Amount,
            total: Amount,
            #[serde(skip_serializing_if = "Option::is_none")]
            base_count: Option<Amount>,
            #[serde(skip_serializing_if = "Option::is_none")]
            base_total: Option<Amount>,
        }
        normal {
            key: String,
            mean: Option<Amount>,
            min: Option<Amount>,
            max: Option<Amount>,
            p50: Option<Amount>,
            p95: Option<Amount>,
        }
        verbose {
            symbols: Vec<Original>,
            launches: Vec<Launches>,
        }
    }
}

/// The activities of a row that were launched alike.
#[derive(Serialize, ToSchema)]
pub struct Launches {
    #[serde(flatten)]
    pub config: LaunchConfig,
    pub device: Option<String>,
    pub stream: Option<String>,
    pub count: Amount,
    pub total: Amount,
}

/// A sample of a device series: one activity, or a summary's row.
#[derive(Clone, Copy)]
struct Run<'a> {
    series: &'a Series,
    row: usize,
    count: f64,
    /// The whole duration, and the part of it inside the time range.
    duration: f64,
    weight: f64,
}

fn sum(runs: &[Run], value: impl Fn(&Run) -> f64) -> f64 {
    runs.iter().fold(0.0, |sum, run| sum + value(run))
}

/// `runs` are in order of duration.
fn statistic(runs: &[Run], which: Sort) -> Option<f64> {
    let count = sum(runs, |run| run.count);
    let summed = runs.iter().any(|run| run.count != 1.0);
    let spread = |run: &Run| run.series.spreads.get(run.row).copied().unwrap_or_default();
    let extreme = |given: fn(crate::profile::Spread) -> Option<f64>, pick: fn(f64, f64) -> f64| {
        let values = runs.iter().map(|run| if run.count == 1.0 { Some(run.duration) } else { given(spread(run)) });
        values.reduce(|a, b| Some(pick(a?, b?)))?
    };
    match which {
        _ if count == 0.0 => None,
        Sort::Mean => Some(sum(runs, |run| run.duration) / count),
        Sort::Min => extreme(|spread| spread.min, f64::min),
        Sort::Max => extreme(|spread| spread.max, f64::max),
        Sort::Median if summed => (runs.len() == 1).then(|| spread(&runs[0]).median)?,
        _ if summed => None,
        Sort::Median => Some(f64::midpoint(runs[(runs.len() - 1) / 2].duration, runs[runs.len() / 2].duration)),
        _ => Some(runs[(runs.len() * 95).div_ceil(100) - 1].duration),
    }
}

impl Request {
    /// Always in device time, whatever the view's metric.
    pub fn kernels(mut self, window: &Window) -> Result<Kernels, ViewError> {
        self.check(&self.params)?;
        let has_kernels = self.main.profile.has_activities();
        if has_kernels {
            self.params.metric = Some(GPU_TIME.into());
        }
        let mut kernels = self.view()?.kernels(window);
        if !has_kernels {
            (kernels.summary.total, kernels.summary.matched) = (Amount(0.0), Amount(0.0));
        }
        Ok(kernels)
    }
}

impl<'a> View<'a> {
    fn kernels(&self, window: &Window) -> Kernels {
        let sides: Vec<_> = self.sides.iter().map(|side| self.runs(side)).collect();
        let runs =
            |side: usize, id: ShownId| sides.get(side).and_then(|side| side.get(&id)).map_or(&[][..], Vec::as_slice);
        let total = |side: usize, id| {
            sum(runs(side, id), |run| run.weight) * self.sides.get(side).map_or(0.0, |side| side.scale)
        };
        let count = |side: usize, id| sum(runs(side, id), |run| run.count);
        let rank = |id| {
            let first = match self.params.sort {
                Some(Sort::Count) => count(0, id),
                Some(Sort::Change | Sort::OwnChange) => (total(0, id) - total(1, id)).abs(),
                Some(which @ (Sort::Mean | Sort::Min | Sort::Max | Sort::Median | Sort::Tail)) => {
                    statistic(runs(0, id), which).unwrap_or(-1.0)
                }
                _ => total(0, id),
            };
            [first, total(0, id)]
        };
        let mut ids: Vec<ShownId> = sides.iter().flat_map(|side| side.keys().copied()).collect();
        ids.sort_unstable();
        ids.dedup();
        let (row_count, ids) = self.page(ids, window, rank);
        let detail = self.params.detail;
        let rows = ids.iter().zip(self.describe(&ids)).map(|(&id, frame)| {
            let of = |which| detail.field(|| statistic(runs(0, id), which).map(Amount));
            KernelRow {
                name: frame.name,
                count: Amount(count(0, id)),
                total: Amount(total(0, id)),
                base_count: self.compared(|| Amount(count(1, id))),
                base_total: self.compared(|| Amount(total(1, id))),
                key: Field(frame.key.0),
                mean: of(Sort::Mean),
                min: of(Sort::Min),
                max: of(Sort::Max),
                p50: of(Sort::Median),
                p95: of(Sort::Tail),
                symbols: frame.symbols,
                launches: detail.field(|| self.launches(runs(0, id))),
            }
        });
        let launched = || sides[0].values().flatten().filter(|run| run.series.activities[run.row].launch.is_some());
        Kernels {
            summary: self.summary(),
            attributed: Amount(launched().fold(0.0, |sum, run| sum + run.weight)),
            attributed_count: Amount(launched().fold(0.0, |sum, run| sum + run.count)),
            count: row_count,
            rows: rows.collect(),
        }
    }

    /// The selected activities by shown frame. One whose frame is hidden has no row.
    fn runs(&self, side: &Side<'a>) -> HashMap<ShownId, Vec<Run<'a>>> {
        let (profile, selection) = (side.profile(), side.selection(self.params));
        let mut runs: HashMap<ShownId, Vec<Run>> = HashMap::default();
        for series in profile
            .series
            .iter()
            .filter(|series| !series.activities.is_empty() && selection.has_labels(profile, series))
        {
            let whole = |name, row| {
                let column = profile.metric(name).and_then(|metric| series.column(metric));
                column.map_or(0.0, |column| series.weight(column, row, None))
            };
            for (row, weight) in selection.samples(series) {
                let frame = side.shown[profile.stacks.frame[series.stacks[row].index()].index()];
                let is_inside =
                    weight > 0.0 || selection.range.as_ref().is_none_or(|range| range.contains(&series.starts[row]));
                if frame != ShownId::HIDDEN && is_inside {
                    let run = Run { series, row, count: whole(LAUNCHES, row), duration: whole(GPU_TIME, row), weight };
                    runs.entry(frame).or_default().push(run);
                }
            }
        }
        runs.values_mut().for_each(|runs| runs.sort_unstable_by(|a, b| a.duration.total_cmp(&b.duration)));
        runs
    }

    fn launches(&self, runs: &[Run]) -> Vec<Launches> {
        let profile = self.sides[0].profile();
        let mut alike = BTreeMap::new();
        for run in runs {
            let label = |key| profile.label(run.series, key).next();
            let config = profile.launch_configs[run.series.activities[run.row].config as usize];
            let (count, total) = alike.entry((config, label("device"), label("stream"))).or_insert((0.0, 0.0));
            (*count, *total) = (*count + run.count, *total + run.weight);
        }
        let mut launches: Vec<Launches> = (alike.into_iter())
            .map(|((config, device, stream), (count, total))| Launches {
                config,
                device: device.map(String::from),
                stream: stream.map(String::from),
                count: Amount(count),
                total: Amount(total),
            })
            .collect();
        launches.sort_by(|a, b| b.total.0.total_cmp(&a.total.0));
        launches
    }
}
