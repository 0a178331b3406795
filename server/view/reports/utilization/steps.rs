//! A row for each step of each process, and for each phase of a server.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::job::{Job, ViewedDevice, median};
use crate::budget::Overrun;
use crate::profile::gpu::categories::Category;
use crate::profile::{Amount, Phase};
use crate::view::engine::device_times::Split;
use crate::view::engine::time::steps::Step;
use crate::view::leveled;

leveled! {
    #[derive(Deserialize)]
    #[schema(as = Step)]
    StepRow {
        basic {
            /// The part of a merge.
            #[serde(skip_serializing_if = "Option::is_none")]
            source: Option<String>,
            rank: Option<String>,
            process: Option<String>,
            /// The value of the label `step`.
            step: String,
            /// In a comparison of two runs that have no number in common: the other run's step in the same place.
            #[serde(skip_serializing_if = "Option::is_none")]
            paired_with: Option<String>,
            /// Of the host's range.
            start: i64,
            duration: i64,
            /// The later of `start`, and the end of all work that was launched before the step.
            device_start: i64,
            /// From `device_start` until both the range and the step's own work have ended.
            time: i64,
            /// The sum of the work whose launch call began within the step, on any thread of its process.
            gpu_time: i64,
            /// For an inference server.
            phase: Option<Phase>,
            /// The tokens that are new in the step.
            tokens: Option<u64>,
        }
        normal {
            /// What the devices of the step's process did in its `time`, summed.
            split: Split,
            /// How many devices that is.
            device_count: usize,
            /// The `compute` of `split`, by category.
            categories: BTreeMap<Category, i64>,
        }
        verbose {}
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PhaseRow {
    pub phase: Phase,
    /// Summed over the ranks.
    pub step_count: usize,
    /// The median of the steps' times.
    pub step_time: i64,
    /// The tokens of the steps over their times. It is one rank's rate, and leaves out the time between steps.
    pub tokens_per_second: Option<Amount>,
    /// The compute time of its steps, by category. Empty at the level `basic`.
    pub categories: BTreeMap<Category, i64>,
}

/// Whether a step is in the view. A step that crosses an edge of the time range keeps all of its figures.
fn is_listed(job: &Job, step: &Step) -> bool {
    let (range, time) = (job.range(), &step.on_device);
    job.is_step_chosen(step) && time.start < range.end && (time.end > range.start || time.start >= range.start)
}

/// The listed steps that launch work. If the file has no launches, that is all listed steps.
fn working_steps<'a>(job: &'a Job) -> impl Iterator<Item = &'a Step> {
    let has_launches = job.steps.all().any(|step| step.launches_work);
    let processes =
        job.steps.processes.iter().filter(|process| job.is_chosen(&job.profile.series[process.thread.index()]));
    processes
        .flat_map(|process| &process.steps)
        .filter(move |step| is_listed(job, step) && step.launches_work == has_launches)
}

pub fn step_time(job: &Job) -> Option<i64> {
    median(working_steps(job).map(Step::time).collect())
}

/// The viewed time of the chosen devices that lies in a step.
pub fn total_time(job: &Job) -> Option<i64> {
    let of_device = |(_, device): (usize, &ViewedDevice)| {
        let steps = &job.steps.of_series(device.times.id)?.steps;
        Some(steps.iter().map(|step| device.viewed.length_within(&step.on_device)).sum::<i64>())
    };
    job.chosen_devices().map(of_device).try_fold(0, |sum: i64, time| sum.checked_add(time?))
}

pub fn phases(job: &Job, rows: &[StepRow]) -> Vec<PhaseRow> {
    let mut by_phase: BTreeMap<Phase, Vec<&Step>> = BTreeMap::new();
    for (phase, step) in working_steps(job).filter_map(|step| Some((step.phase()?, step))) {
        by_phase.entry(phase).or_default().push(step);
    }
    let row = |(phase, steps): (Phase, Vec<&Step>)| {
        let counted = steps.iter().filter_map(|step| Some((step.batch?.tokens? as f64, step.time() as f64)));
        let (tokens, time) = counted.fold((0.0, 0.0), |sum, (tokens, time)| (sum.0 + tokens, sum.1 + time));
        let mut categories = BTreeMap::new();
        for (&category, time) in
            rows.iter().filter(|row| row.phase == Some(phase)).flat_map(|row| &row.categories.0).flatten()
        {
            categories.entry(category).and_modify(|sum: &mut i64| *sum = sum.saturating_add(*time)).or_insert(*time);
        }
        Some(PhaseRow {
            categories,
            phase,
            step_count: steps.len(),
            step_time: median(steps.iter().map(|step| step.time()).collect())?,
            tokens_per_second: (time > 0.0).then(|| Amount((tokens / time * 1e10).round() / 10.0)),
        })
    };
    by_phase.into_iter().filter_map(row).collect()
}

pub fn rows(job: &Job) -> Result<Vec<StepRow>, Overrun> {
    let (detail, mut rows) = (job.params.detail, Vec::new());
    let mut devices_by_process = vec![Vec::new(); job.steps.processes.len()];
    for (_, device) in job.chosen_devices() {
        if let Some(process) = job.steps.process_index(device.times.id) {
            devices_by_process[process].push(device);
        }
    }
    for ((process, gpu_times), devices) in job.steps.processes.iter().zip(gpu_times(job)?).zip(devices_by_process) {
        let thread = &job.profile.series[process.thread.index()];
        if !job.is_chosen(thread) {
            continue;
        }
        for (step, gpu_time) in process.steps.iter().zip(gpu_times).filter(|(step, _)| is_listed(job, step)) {
            job.budget.hold(size_of::<StepRow>())?;
            job.budget.spend(256 * devices.len())?;
            rows.push(StepRow {
                source: job.copy_label(thread, "source")?,
                rank: job.copy_label(thread, "rank")?,
                process: job.copy_label(thread, "process")?,
                step: step.number.to_string(),
                paired_with: job.paired_steps.get(&step.number.to_string()).cloned(),
                start: step.on_host.start,
                duration: step.duration,
                device_start: step.on_device.start,
                time: step.time(),
                gpu_time,
                phase: step.phase(),
                tokens: step.batch.and_then(|batch| batch.tokens),
                split: detail.field(|| devices.iter().map(|device| device.times.split(&step.on_device)).sum()),
                categories: detail.field(|| {
                    let mut sums = BTreeMap::new();
                    devices.iter().for_each(|device| device.categories.add_within(&step.on_device, &mut sums));
                    sums
                }),
                device_count: detail.field(|| devices.len()),
            });
        }
    }
    rows.sort_by_key(|row| row.start);
    Ok(rows)
}

/// By process, then by step.
fn gpu_times(job: &Job) -> Result<Vec<Vec<i64>>, Overrun> {
    let mut times: Vec<Vec<i64>> = job.steps.processes.iter().map(|process| vec![0; process.steps.len()]).collect();
    for stream in job.profile.series.iter().filter(|series| series.is_on_device() && job.is_chosen(series)) {
        job.budget.spend(4 * stream.activities().len())?;
        for (activity, &duration) in stream.activities().iter().zip(stream.durations()) {
            if let Some(launch) = activity.launch
                && let Some(process) = job.steps.process_index(launch.series)
                && let Some(step) = job.steps.processes[process].step_at(launch.start)
            {
                times[process][step] = times[process][step].saturating_add(duration);
            }
        }
    }
    Ok(times)
}
