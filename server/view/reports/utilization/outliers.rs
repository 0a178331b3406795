//! The ranks and steps of a job that stand out from the others.
//!
//! Ranks that wait for each other all take as long as the slowest. So a rank is judged by its own time: a step's time less the
//! communication that no compute hides.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::findings::{readable, shortened};
use super::job::Job;
use crate::budget::Overrun;
use crate::profile::{GPU_IDLE, GPU_TIME};
use crate::view::engine::device_times::Split;
use crate::view::engine::time::time_set::ALL_TIME;
use crate::view::query::arguments::PageRequest;
use crate::view::query::params::STEP;
use crate::view::reports::top::top;
use crate::view::{Detail, Params, Request, ViewError};

/// With fewer ranks or steps, none is the usual one.
const LEAST_TO_COMPARE: usize = 3;
/// The least share by which a rank is slow in most steps, a rank in one step, or a step on most ranks.
const SLOW_RANK: f64 = 0.05;
const SLOW_ONCE: f64 = 0.2;
/// An outlier also lies this many median deviations above the median. For normal noise that is four standard deviations.
const DEVIATIONS: f64 = 6.0;
const MAX_OUTLIERS: usize = 10;
/// A function is named as the cause if it has this share of the excess.
const CAUSE_SHARE: f64 = 1.0 / 3.0;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Outlier {
    /// The label that chooses the rank, such as `rank=37`. Null for a step that is slow on most ranks.
    pub label: Option<String>,
    /// Null for a rank that is slow in most steps.
    pub step: Option<String>,
    /// How much longer than usual a step takes, without its waits for other ranks.
    pub excess: i64,
    /// From the level `normal`: the kernel or the host's function that has much of the excess.
    pub cause: Option<String>,
    pub text: String,
    /// The query string of the comparison with the median rank, or with a usual step.
    pub view: String,
}

/// A device in a step, or without steps in the whole view.
#[derive(Clone, Copy)]
struct Cell {
    device: usize,
    step: Option<i64>,
    split: Split,
}

impl Cell {
    /// Outside steps, ranks are idle for as long as their recordings happen to last.
    fn own_time(&self) -> i64 {
        if self.step.is_some() { self.split.span - self.split.exposed_communication } else { self.split.compute }
    }
}

struct Slow {
    cell: Cell,
    usual: Cell,
    is_of_rank: bool,
    is_of_step: bool,
    excess: i64,
}

/// The devices' cells of each step. A process may have a number several times, as when each epoch counts from 0.
fn cells_by_step(job: &Job) -> Result<Vec<Vec<Cell>>, Overrun> {
    let mut by_step: BTreeMap<(usize, i64), Vec<Cell>> = BTreeMap::new();
    for (index, device) in job.devices.iter().enumerate() {
        let mut repeats: BTreeMap<i64, usize> = BTreeMap::new();
        for step in job.steps.of_series(device.times.id).iter().flat_map(|process| &process.steps) {
            job.budget.hold(size_of::<Cell>())?;
            let repeat = *repeats.entry(step.number).and_modify(|count| *count += 1).or_default();
            // A server's ranks each have batches of their own.
            if step.launches_work && step.batch.is_none() && device.viewed.touches(&step.on_device) {
                let cell = Cell { device: index, step: Some(step.number), split: device.times.split(&step.on_device) };
                by_step.entry((repeat, step.number)).or_default().push(cell);
            }
        }
    }
    if job.steps.processes.is_empty() {
        let whole = |(device, viewed): (usize, &super::job::ViewedDevice)| Cell {
            device,
            step: None,
            split: viewed.split(ALL_TIME),
        };
        by_step.insert((0, 0), job.devices.iter().enumerate().map(whole).collect());
    }
    Ok(by_step.into_values().filter(|cells| cells.len() >= LEAST_TO_COMPARE).collect())
}

/// Of an even count, the lower of the two in the middle.
fn middle<T: Copy>(items: impl IntoIterator<Item = T>, value: impl Fn(&T) -> i64) -> Option<T> {
    let mut items = Vec::from_iter(items);
    let place = items.len().checked_sub(1)? / 2;
    Some(*items.select_nth_unstable_by_key(place, value).1)
}

/// How far above the usual an outlier lies, given how far each value does.
fn noise(excesses: impl Iterator<Item = i64>) -> f64 {
    DEVIATIONS * middle(excesses.map(i64::abs), |&excess| excess).unwrap_or(0) as f64
}

/// The slowest first, and the device of the median rank.
fn find_slow(job: &Job) -> Result<(Vec<Slow>, Option<usize>), Overrun> {
    let steps = cells_by_step(job)?;
    let usual_cells: Vec<Cell> =
        steps.iter().filter_map(|cells| middle(cells.iter().copied(), Cell::own_time)).collect();
    let mut by_device: BTreeMap<usize, Vec<(Cell, Cell)>> = BTreeMap::new();
    for (cells, &usual) in steps.iter().zip(&usual_cells) {
        cells.iter().for_each(|&cell| by_device.entry(cell.device).or_default().push((cell, usual)));
    }
    let excess = |(cell, usual): &(Cell, Cell)| cell.own_time() - usual.own_time();
    // Each device in the step in which it is as far from the others as it usually is.
    let ranks: Vec<(Cell, Cell)> =
        by_device.values().filter_map(|pairs| middle(pairs.iter().copied(), excess)).collect();
    let Some((median_rank, _)) = middle(ranks.iter().copied(), excess) else { return Ok((Vec::new(), None)) };
    let mut slow = Vec::new();
    let mut judge =
        |(cell, usual): (Cell, Cell), excess: i64, least: f64, noise: f64, [is_of_rank, is_of_step]: [bool; 2]| {
            if excess > 0 && excess as f64 >= noise.max(least * usual.own_time() as f64) {
                slow.push(Slow { cell, usual, is_of_rank, is_of_step, excess });
            }
        };
    let of_ranks = noise(ranks.iter().map(excess));
    ranks.iter().for_each(|pair| judge(*pair, excess(pair), SLOW_RANK, of_ranks, [true, false]));
    let once = || {
        by_device
            .values()
            .zip(&ranks)
            .flat_map(|(pairs, rank)| pairs.iter().map(|pair| (*pair, excess(pair) - excess(rank))))
    };
    let of_cells = noise(once().map(|(_, excess)| excess));
    once().for_each(|(pair, excess)| judge(pair, excess, SLOW_ONCE, of_cells, [true, true]));
    if let Some(usual) = middle(usual_cells.iter().copied(), Cell::own_time).filter(|_| steps.len() >= LEAST_TO_COMPARE)
    {
        let beyond_usual = |cell: &Cell| cell.own_time() - usual.own_time();
        let of_steps = noise(usual_cells.iter().map(beyond_usual));
        // A slow first step has a finding of its own.
        usual_cells[1..]
            .iter()
            .for_each(|cell| judge((*cell, usual), beyond_usual(cell), SLOW_ONCE, of_steps, [false, true]));
    }
    slow.retain(|slow| !slow.is_of_rank || job.devices[slow.cell.device].is_chosen);
    let lost = |slow: &Slow| if slow.is_of_step { slow.excess } else { slow.excess.saturating_mul(steps.len() as i64) };
    slow.sort_by_key(|slow| std::cmp::Reverse(lost(slow)));
    slow.truncate(MAX_OUTLIERS);
    Ok((slow, Some(median_rank.device)))
}

/// The outliers, and the label that chooses the median rank.
pub fn find(job: &Job, request: &Request) -> Result<(Vec<Outlier>, Option<String>), ViewError> {
    let (slow, Some(median_rank)) = find_slow(job)? else { return Ok(Default::default()) };
    let outliers = slow.iter().map(|slow| describe(job, request, slow, median_rank)).collect::<Result<_, _>>()?;
    Ok((outliers, Some(label_of(job, median_rank))))
}

fn label_of(job: &Job, device: usize) -> String {
    let (key, value) = job.rank_label(device);
    format!("{key}={value}")
}

fn describe(job: &Job, request: &Request, slow: &Slow, median_rank: usize) -> Result<Outlier, ViewError> {
    let &Slow { cell, usual, is_of_rank, is_of_step, excess } = slow;
    let is_idle = cell.step.is_some() && 2 * (cell.split.idle - usual.split.idle) > cell.own_time() - usual.own_time();
    let step_label = |cell: Cell| cell.step.filter(|_| is_of_step).map(|number| format!("{STEP}={number}"));
    let label = label_of(job, if is_of_rank { cell.device } else { median_rank });
    let base_label = if is_of_rank { Some(label_of(job, median_rank)) } else { step_label(usual) };
    let mut view = vec![("metric", if is_idle { GPU_IDLE } else { GPU_TIME }.to_owned()), ("label", label.clone())];
    view.extend(step_label(cell).map(|step| ("label", step)));
    view.extend(base_label.map(|label| ("base_label", label)));
    view.extend(job.params.steps.clone().map(|name| ("steps", name)));
    let cause = if job.params.detail == Detail::Basic { None } else { cause(request, &view, slow, job)? };
    view.push(("tab", if is_idle { "functions" } else { "operators" }.into()));

    let (rank, number) = (label.replacen('=', " ", 1), cell.step.unwrap_or(0));
    let more = format!("{} ({:.0}%)", readable(excess), 100.0 * excess as f64 / usual.own_time().max(1) as f64);
    let what = match (is_of_rank, is_of_step) {
        _ if cell.step.is_none() => format!("On {rank}, the work takes {more} longer than on the median rank"),
        (true, false) => format!("On {rank}, a step takes {more} longer than on the median rank"),
        (true, true) => format!("On {rank}, step {number} takes {more} longer than on the median rank"),
        (false, _) => format!("On most ranks, step {number} takes {more} longer than a usual step"),
    };
    let why = match (is_idle, &cause) {
        (true, Some(function)) => format!("the GPU is idle while the host is in {function}"),
        (true, None) => "the GPU is idle for longer".into(),
        (false, Some(kernel)) => format!("much of that is {kernel}"),
        (false, None) => "the GPU works for longer".into(),
    };
    Ok(Outlier {
        label: is_of_rank.then_some(label),
        step: is_of_step.then(|| number.to_string()),
        excess,
        cause,
        text: format!("{what}: {why}."),
        view: form_urlencoded::Serializer::new(String::new()).extend_pairs(view).finish(),
    })
}

/// The function whose self weight grows most in the comparison, if that explains enough.
fn cause(request: &Request, view: &[(&str, String)], slow: &Slow, job: &Job) -> Result<Option<String>, ViewError> {
    let table = [("sort", "self_change"), ("detail", "basic")].map(|(name, value)| (name, value.to_owned()));
    let params = Params::parse(view.iter().cloned().chain(table))?;
    let comparison = Request { base: Some(request.main.clone()), ..request.with_params(params) };
    let rows = top(&comparison, &PageRequest { limit: 10, ..PageRequest::default() })?.rows;
    let steps = job.steps.of_series(job.devices[slow.cell.device].times.id).filter(|_| !slow.is_of_step);
    let excess = slow.excess as f64 * steps.map_or(1, |process| process.steps.len()) as f64;
    let grown = rows.iter().find(|row| row.self_weight.0 - row.base_self.unwrap_or_default().0 >= CAUSE_SHARE * excess);
    Ok(grown.map(|row| shortened(&row.frame.label())))
}
