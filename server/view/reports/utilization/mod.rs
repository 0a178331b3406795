//! The overview of a GPU trace: how busy each device is, what it waits for, and what to change.

mod collectives;
mod devices;
mod findings;
mod gaps;
mod job;
mod stack_times;
mod steps;

use serde::Serialize;
use utoipa::ToSchema;

use super::summary::Summary;
use crate::budget::Overrun;
use crate::profile::GPU_TIME;
use crate::view::engine::display::DisplayFrames;
use crate::view::engine::samples::Samples;
use crate::view::engine::side_by_side::side_by_side;
use crate::view::query::params::STEP;
use crate::view::{Params, Request, ViewError, leveled};
use collectives::{CollectiveRow, Waits};
use devices::DeviceRow;
use findings::Finding;
use gaps::Gap;
use job::{DEVICE_KEYS, Job};
use steps::StepRow;

leveled! {
    /// All times are whole nanoseconds.
    Utilization {
        basic {
            #[serde(flatten)]
            summary: Summary,
            #[serde(flatten)]
            figures: RunFigures,
            /// With `base`: that profile's figures. They are never scaled.
            #[serde(skip_serializing_if = "Option::is_none")]
            base: Option<RunFigures>,
        }
        normal {
            /// At most five, largest first.
            findings: Vec<Finding>,
            /// The ten longest.
            gaps: Vec<Gap>,
            /// Collectives of the same name, size and group share a row. The longest come first.
            collectives: Vec<CollectiveRow>,
        }
        verbose {}
    }
}

/// What can be compared between two runs.
#[derive(Serialize, ToSchema)]
pub struct RunFigures {
    /// From the first work of any device to the last, as far as the view reaches.
    pub from: i64,
    pub to: i64,
    /// By rank, then by device.
    pub devices: Vec<DeviceRow>,
    /// By their starts.
    pub steps: Vec<StepRow>,
    /// The median of the steps' durations.
    pub step_time: Option<i64>,
    /// The rank that the others wait for. Where the file has no ranks, this is a part of a merge, or a device.
    pub straggler: Option<String>,
    /// Its index in `devices`, if the view has it.
    pub straggler_device: Option<usize>,
}

impl RunFigures {
    fn new(job: &Job, waits: &Waits) -> Result<Self, Overrun> {
        let (steps, extent) = (steps::rows(job)?, job.extent());
        let straggler = waits.straggler(job).map(|straggler| straggler.device);
        Ok(Self {
            from: extent.start,
            to: extent.end,
            devices: devices::rows(job, waits)?,
            step_time: job::median(steps.iter().map(|step| step.duration).collect()),
            steps,
            straggler: straggler.map(|device| job.rank_name(device).into()),
            straggler_device: job.chosen_devices().position(|(index, _)| Some(index) == straggler),
        })
    }
}

/// The view's metric does not matter.
pub fn utilization(request: &Request) -> Result<Utilization, ViewError> {
    request.validate()?;
    let metric = if request.main.profile.has_devices() { Some(GPU_TIME.into()) } else { request.params.metric.clone() };
    let request = request.with_params(Params { metric, groups: Vec::new(), ..request.params.clone() });
    let frames = DisplayFrames::for_graph(&request)?;
    let (samples, detail) = (&frames.samples, request.params.detail);
    let job = Job::new(samples, &samples.main)?;
    let waits = Waits::new(&job)?;
    let base = samples.base.as_ref().map(|side| {
        let job = Job::new(samples, side)?;
        RunFigures::new(&job, &Waits::new(&job)?)
    });
    let mut summary = Summary::new(samples)?;
    warnings(samples, &job, &waits).into_iter().for_each(|warning| summary.warn(warning));
    let findings = || detail.try_field(|| findings::find(&job, &waits));
    let figures_and_gaps = || (RunFigures::new(&job, &waits), detail.try_field(|| gaps::longest(&job, &frames)));
    let (findings, (figures, gaps)) = side_by_side(job.profile, findings, figures_and_gaps);
    Ok(Utilization {
        summary,
        figures: figures?,
        base: base.transpose()?,
        findings: findings?,
        gaps: gaps?,
        collectives: detail.try_field(|| waits.rows(&job))?,
    })
}

fn warnings(samples: &Samples, job: &Job, waits: &Waits) -> Vec<String> {
    let mut warnings = Vec::new();
    for (side, whose) in samples.sides().zip(["The profile", "The base"]) {
        if !side.profile().has_devices() {
            warnings.push(format!("{whose} has no device work with start times, so it has no overview."));
        }
    }
    let split = job.split(job.range());
    if split.idle > 0 && split.idle_unknown == split.idle {
        warnings.push(
            "The file does not have the launches that end the gaps, so it cannot say why the device is idle. Record the \
             host's calls too."
                .into(),
        );
    }
    if !collectives::is_one_job(job) && !job.profile.collectives.is_empty() {
        warnings.push(
            "Two parts of the merge have the same rank, so no part's collectives are paired with another's.".into(),
        );
    }
    if waits.has_unequal_counts {
        warnings.push(
            "The ranks have different numbers of collectives. They are paired from the first on, so waits and bandwidths \
             are wrong if the recordings began at different steps."
                .into(),
        );
    }
    let applies = |key: &str| key == STEP || DEVICE_KEYS.contains(&key);
    if samples.main.stack_tests().next().is_some() || samples.params.labels.iter().any(|(key, _)| !applies(key)) {
        warnings.push(
            "The overview is of whole devices. Filters on stacks do not change it, and of the labels only source, rank, \
             device and step do."
                .into(),
        );
    }
    warnings
}
