//! The longest stretches in which a device ran nothing.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::job::{Job, ViewedDevice};
use super::stack_times::StackTimes;
use crate::budget::Overrun;
use crate::profile::{FrameId, IdleCause, TimeRange};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::time::idle::HostSamples;

const LISTED_GAPS: usize = 10;
/// A device takes some microseconds to start any work, so a shorter gap says nothing.
const SHORTEST_LISTED: i64 = 5000;

/// A gap that crosses an edge of the view is cut there.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Gap {
    /// An index in the reply's devices.
    pub device: usize,
    pub start: i64,
    pub duration: i64,
    pub idle_host: i64,
    pub idle_queued: i64,
    pub idle_unknown: i64,
    /// The innermost shown call that the launching thread was in for most of `idle_host`.
    pub host_call: Option<String>,
    /// The work that ends the gap.
    pub next_work: Option<String>,
}

/// The order of the fields is the order of the list.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Found {
    duration: Reverse<i64>,
    device: usize,
    start: i64,
    /// Where the gap ends, whatever the view.
    uncut_end: i64,
}

pub fn longest(job: &Job, frames: &DisplayFrames) -> Result<Vec<Gap>, Overrun> {
    let devices: Vec<&ViewedDevice> = job.chosen_devices().map(|(_, device)| device).collect();
    let mut longest = BinaryHeap::new();
    for (index, device) in devices.iter().enumerate() {
        job.budget.spend(8 * device.times.device.causes.len())?;
        for gap in whole_gaps(device) {
            let is_too_short = |shortest: &Found| Reverse(gap.end - gap.start) >= shortest.duration;
            if longest.len() == LISTED_GAPS && longest.peek().is_some_and(is_too_short) {
                continue;
            }
            for TimeRange { start, end } in
                device.viewed.parts_of(gap.clone()).filter(|part| part.end - part.start >= SHORTEST_LISTED)
            {
                longest.push(Found { duration: Reverse(end - start), device: index, start, uncut_end: gap.end });
                if longest.len() > LISTED_GAPS {
                    longest.pop();
                }
            }
        }
    }
    longest.into_sorted_vec().iter().map(|found| describe(job, frames, devices[found.device], found)).collect()
}

/// A gap has a sample for each of its causes.
fn whole_gaps(device: &ViewedDevice) -> impl Iterator<Item = TimeRange> {
    use IdleCause::{Host, Queued, Unrecorded};
    let (series, causes) = (device.times.series, &device.times.device.causes);
    let mut rows = series.rows(None).peekable();
    std::iter::from_fn(move || {
        let first = rows.next()?;
        let continues = |&next: &usize| {
            matches!(
                (causes[next - 1], causes[next]),
                (Host(_), Queued(_) | Unrecorded) | (Unrecorded, Host(_) | Queued(_))
            ) && series.end(next - 1) == series.starts()[next]
        };
        let last = std::iter::from_fn(|| rows.next_if(continues)).last().unwrap_or(first);
        Some(series.starts()[first]..series.end(last))
    })
}

fn describe(job: &Job, frames: &DisplayFrames, device: &ViewedDevice, found: &Found) -> Result<Gap, Overrun> {
    let &Found { duration: Reverse(duration), start, uncut_end, .. } = found;
    let (time, series) = (start..start + duration, device.times.series);
    let mut host_times = StackTimes::default();
    for row in series.rows(Some(&time)).filter(|&row| matches!(device.times.device.causes[row], IdleCause::Host(_))) {
        for charge in HostSamples::new(job.profile).charges(series, row, &time) {
            job.budget.spend(4)?;
            host_times.add(charge.stack, charge.length() as f64);
        }
    }
    let first_shown = |candidates: Vec<FrameId>| {
        let mut ids = candidates.into_iter().map(|frame| frames.display_of(job.side, frame));
        ids.find(|&id| id != DisplayId::HIDDEN).map(|id| job.budget.copy(&frames.name(id)?)).transpose()
    };
    job.budget.check()?;
    let starting = device.times.works_starting_at(uncut_end);
    let next_work = starting.min_by_key(|work| work.activity.launch.map_or(i64::MAX, |launch| launch.end));
    let split = device.times.split(&time);
    Ok(Gap {
        device: found.device,
        start,
        duration,
        idle_host: split.idle_host,
        idle_queued: split.idle_queued,
        idle_unknown: split.idle_unknown,
        host_call: first_shown(host_times.dominant_frames(job.profile))?,
        next_work: first_shown(next_work.iter().map(|work| job.profile.stacks.frame[work.stack.index()]).collect())?,
    })
}
