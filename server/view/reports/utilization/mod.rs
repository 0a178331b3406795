//! The overview of a GPU trace: how busy each device is, what it waits for, and what to change.

mod categories;
mod collectives;
mod devices;
mod findings;
mod gaps;
mod job;
mod outliers;
mod pairing;
mod stack_times;
mod steps;
mod text;
mod waits;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Report;
use super::operators::{OperatorRow, operators};
use super::summary::Summary;
use crate::budget::Overrun;
use crate::profile::{GPU_TIME, IdleCause};
use crate::view::engine::display::DisplayFrames;
use crate::view::engine::samples::Samples;
use crate::view::engine::side_by_side::side_by_side;
use crate::view::query::arguments::PageRequest;
use crate::view::query::detail::Detail;
use crate::view::query::params::{FRAMES, PHASE, ParameterSet, STEP};
use crate::view::{Params, Request, ViewError, leveled};
use collectives::CollectiveRow;
use devices::DeviceRow;
use findings::{Captures, Finding, readable};
use gaps::Gap;
use job::{DEVICE_KEYS, Job};
use steps::{PhaseRow, StepRow};
pub use text::{Change, IDLE_TIME, STEP_TIME};
use waits::Waits;

pub static REPORT: Report<Utilization> = Report::new(
    "utilization",
    "Get how busy each device is, what it waits for, and what to change\n\n\
     The figures are of whole devices. Of the view's choices, the time range and the labels `source`, `rank`, `device` and\n\
     `step` change them.",
    "Devices, steps, collectives and findings",
    |request, _| utilization(request),
);

leveled! {
    /// All times are whole nanoseconds.
    #[derive(Deserialize)]
    Utilization {
        basic {
            #[serde(flatten)]
            summary: Summary,
            #[serde(flatten)]
            figures: RunFigures,
            /// With `base`: that profile's figures. They are never scaled.
            #[serde(skip_serializing_if = "Option::is_none")]
            base: Option<RunFigures>,
            /// In a job of three ranks or more: at most ten ranks and steps that are slower than the others, slowest first.
            outliers: Vec<outliers::Outlier>,
            /// The label that chooses the job's median rank, such as `rank=12`.
            median_rank: Option<String>,
        }
        normal {
            /// At most five, largest first.
            findings: Vec<Finding>,
            /// The first rows of `/operators`, for whole devices.
            operators: Vec<OperatorRow>,
            /// The ten longest, of at least 5 µs.
            gaps: Vec<Gap>,
            /// Collectives of the same name, size and group share a row. The longest come first.
            collectives: Vec<CollectiveRow>,
        }
        verbose {}
    }
}

/// What can be compared between two runs.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunFigures {
    /// From the start of any device's span to the latest end, as far as the view reaches.
    pub from: i64,
    pub to: i64,
    /// By rank, then by device.
    pub devices: Vec<DeviceRow>,
    /// By their starts.
    pub steps: Vec<StepRow>,
    /// The median `time` of the steps that launch work.
    pub step_time: Option<i64>,
    /// For an inference server.
    pub phases: Vec<PhaseRow>,
    /// The rank that the others wait for. Where the file has no ranks, this is a part of a merge, or a device.
    pub straggler: Option<String>,
    /// Its index in `devices`, if the view has it.
    pub straggler_device: Option<usize>,
}

impl RunFigures {
    fn new(job: &Job, waits: &Waits) -> Result<Self, Overrun> {
        let (steps, extent) = (steps::rows(job)?, job.extent());
        let straggler = waits.straggler.as_ref().map(|straggler| straggler.device);
        Ok(Self {
            from: extent.start,
            to: extent.end,
            devices: devices::rows(job, waits)?,
            step_time: steps::step_time(job),
            phases: steps::phases(job, &steps),
            steps,
            straggler: straggler.map(|device| job.rank_name(device).into()),
            straggler_device: job.chosen_devices().position(|(index, _)| Some(index) == straggler),
        })
    }
}

/// The view's metric does not matter. A large job's overview reads every rank, so it is kept.
pub fn utilization(request: &Request) -> Result<Utilization, ViewError> {
    let presets = request.validate()?.presets;
    if !request.main.profile.is_large_job() {
        return work_out(request);
    }
    let parameters = request.params.fingerprint(ParameterSet::of(FRAMES, &["peak", "detail"]).except(&["metric"]));
    let rules = Vec::from_iter(presets.iter().map(|preset| preset.fingerprint()));
    let key = format!("{:?}", (parameters, rules, request.base.as_ref().map(|base| base.id)));
    let to_json = |reply: Utilization| serde_json::to_vec(&reply).expect("a reply can be written");
    let json = request.main.overviews.get_or_compute(key, || work_out(request).map(to_json))?;
    Ok(serde_json::from_slice(&json).expect("a reply can be read back"))
}

fn work_out(request: &Request) -> Result<Utilization, ViewError> {
    let metric = if request.main.profile.has_devices() { Some(GPU_TIME.into()) } else { request.params.metric.clone() };
    let request = request.with_params(Params { metric, groups: Vec::new(), ..request.params.clone() });
    let frames = DisplayFrames::for_graph(&request)?;
    let (samples, detail) = (&frames.samples, request.params.detail);
    let job = Job::new(samples, &samples.main)?.with_categories()?;
    let waits = Waits::new(&job)?;
    let base = samples.base.as_ref().map(|side| {
        let job = Job::new(samples, side)?.with_categories()?;
        RunFigures::new(&job, &Waits::new(&job)?)
    });
    let mut summary = Summary::new(samples)?;
    let captures = if detail == Detail::Basic { Captures::default() } else { Captures::find(&job)? };
    warnings(samples, &job, &waits).into_iter().chain(captures.notice(&job)).for_each(|warning| summary.warn(warning));
    let mut operators = if detail == Detail::Basic { Vec::new() } else { operators_of_devices(&request)? };
    let findings = || detail.try_field(|| findings::find(&job, &waits, &captures, &operators));
    let figures_and_gaps = || (RunFigures::new(&job, &waits), detail.try_field(|| gaps::longest(&job, &frames)));
    let (findings, (figures, gaps)) = side_by_side(job.profile, findings, figures_and_gaps);
    let findings = findings?;
    operators.truncate(LISTED_OPERATORS);
    let (outliers, median_rank) = outliers::find(&job, &request)?;
    Ok(Utilization {
        outliers,
        median_rank,
        operators: detail.field(|| operators),
        summary,
        figures: figures?,
        base: base.transpose()?,
        findings,
        gaps: gaps?,
        collectives: detail.try_field(|| collectives::rows(&job, &waits))?,
    })
}

pub const NO_OVERVIEW: &str = "has no device work with start times, so it has no overview.";
const LISTED_OPERATORS: usize = 8;

fn applies_to_devices(key: &str) -> bool {
    key == STEP || key == PHASE || DEVICE_KEYS.contains(&key)
}

fn operators_of_devices(request: &Request) -> Result<Vec<OperatorRow>, ViewError> {
    if !request.main.profile.has_devices() {
        return Ok(Vec::new());
    }
    let Params { mut labels, mut base_labels, steps, from, to, names, peaks, .. } = request.params.clone();
    [&mut labels, &mut base_labels].into_iter().for_each(|labels| labels.retain(|(key, _)| applies_to_devices(key)));
    let view = request.with_params(Params { labels, base_labels, steps, from, to, names, peaks, ..Params::default() });
    let mut rows = operators(&view, &PageRequest::default())?.rows;
    rows.retain(|row| row.count.0 > 0.0);
    Ok(rows)
}

fn warnings(samples: &Samples, job: &Job, waits: &Waits) -> Vec<String> {
    let mut warnings = Vec::new();
    for (side, whose) in samples.sides().zip(["The profile", "The base"]) {
        if !side.profile().has_devices() {
            warnings.push(format!("{whose} {NO_OVERVIEW}"));
        }
    }
    let split = job.split(job.range());
    let unrecorded = unrecorded_time(job);
    if unrecorded > 0 {
        let replays_graphs =
            job.profile.functions.iter().any(|function| job.profile.text(function.name).contains("GraphLaunch"));
        let cause =
            if replays_graphs { "the kernels of a graph replay" } else { "dropped records, or another process's work" };
        warnings.push(format!(
            "For {} the host waits for the device while nothing runs in the file. So the file lacks work, most likely \
             {cause}. That time shows as idle with an unknown cause.",
            readable(unrecorded)
        ));
    }
    if split.idle > 0 && split.idle_unknown - unrecorded == split.idle {
        warnings.push(
            "The file does not have the launches that end the gaps, so it cannot say why the device is idle. Record the \
             host's calls too."
                .into(),
        );
    }
    warnings.extend(waits.notices.iter().map(|&notice| notice.into()));
    if samples.main.stack_tests().next().is_some()
        || samples.params.labels.iter().any(|(key, _)| !applies_to_devices(key))
    {
        warnings.push(
            "The overview is of whole devices. Filters on stacks do not change it, and of the labels only source, rank, \
             host, device, step and phase do."
                .into(),
        );
    }
    warnings
}

fn unrecorded_time(job: &Job) -> i64 {
    let times = job.chosen_devices().flat_map(|(_, device)| {
        let rows = device.times.device.causes.iter().enumerate().filter(|&(_, &cause)| cause == IdleCause::Unrecorded);
        rows.map(|(row, _)| device.viewed.length_within(&device.times.series.time(row)))
    });
    times.fold(0, i64::saturating_add)
}

/// [`RunFigures::step_time`] alone.
pub fn median_step(request: &Request) -> Result<Option<i64>, ViewError> {
    let request = request.with_params(Params { metric: Some(GPU_TIME.into()), ..request.params.clone() });
    let samples = Samples::new(&request)?;
    Ok(steps::step_time(&Job::new(&samples, &samples.main)?))
}
