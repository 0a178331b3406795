//! A row for each device.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::job::{Job, ViewedDevice, median};
use super::waits::Waits;
use crate::budget::Overrun;
use crate::profile::gpu::categories::Category;
use crate::profile::{Amount, TimeRange};
use crate::view::engine::device_times::Split;
use crate::view::engine::time::time_set::ALL_TIME;
use crate::view::leveled;

const SLICES_OVER_TIME: i64 = 200;

leveled! {
    #[derive(Deserialize)]
    #[schema(as = Device)]
    DeviceRow {
        basic {
            /// The part of a merge.
            #[serde(skip_serializing_if = "Option::is_none")]
            source: Option<String>,
            rank: Option<String>,
            /// In a report of several machines.
            #[serde(skip_serializing_if = "Option::is_none")]
            host: Option<String>,
            device: Option<String>,
            #[serde(flatten)]
            split: Split,
            /// How much longer its collectives took than on the rank where each was shortest.
            collective_wait: i64,
            /// The part of that in which it waits for the straggler, and no compute hides the wait.
            straggler_wait: i64,
            /// The most bytes allocated at once, where the file says.
            peak_memory: Option<Amount>,
        }
        normal {
            /// From the return of a launch call to the start of its work. Null if the file has no launches.
            launch_delay: Option<LaunchDelay>,
            over_time: OverTime,
            /// `compute`, split by category.
            categories: BTreeMap<Category, i64>,
        }
        verbose {}
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LaunchDelay {
    pub p50: i64,
    pub p95: i64,
    pub max: i64,
}

/// Nanoseconds in each of 200 equal slices between the reply's `from` and `to`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct OverTime {
    pub compute: Vec<i64>,
    pub exposed_communication: Vec<i64>,
    pub exposed_copy: Vec<i64>,
    pub idle_host: Vec<i64>,
    pub idle_queued: Vec<i64>,
    pub idle_unknown: Vec<i64>,
}

pub fn rows(job: &Job, waits: &Waits) -> Result<Vec<DeviceRow>, Overrun> {
    let (detail, extent) = (job.params.detail, job.extent());
    let row = |(index, device): (usize, &ViewedDevice)| {
        let series = device.times.series;
        job.budget.hold(size_of::<DeviceRow>())?;
        job.budget.check()?;
        Ok(DeviceRow {
            source: job.copy_label(series, "source")?,
            rank: job.copy_label(series, "rank")?,
            host: job.copy_label(series, "host")?,
            device: job.copy_label(series, "device")?,
            split: device.split(ALL_TIME),
            collective_wait: waits.of_device(index).all,
            straggler_wait: waits.for_straggler(index),
            peak_memory: peak_memory(job, device).map(Amount),
            categories: detail.field(|| {
                let mut sums = BTreeMap::new();
                device.viewed.ranges().iter().for_each(|range| device.categories.add_within(range, &mut sums));
                sums
            }),
            launch_delay: detail.field(|| launch_delay(device)),
            over_time: detail.try_field(|| {
                job.budget.hold(SLICES_OVER_TIME as usize * size_of::<Split>())?;
                Ok::<_, Overrun>(over_time(device, &extent))
            })?,
        })
    };
    job.chosen_devices().map(row).collect()
}

/// Memory may be fullest before the device's first work, so a view of all time looks at all readings.
fn peak_memory(job: &Job, device: &ViewedDevice) -> Option<f64> {
    let readings = &device.times.device.memory;
    let within = |range: &TimeRange| {
        let begun_by = |time: i64| readings.partition_point(|reading| reading.time < time);
        // The last reading before the range still holds at its start.
        let first = begun_by(range.start).saturating_sub(1);
        readings[first..begun_by(range.end).max(first)].iter().map(|reading| reading.value)
    };
    if job.params.chooses_steps() {
        device.viewed.ranges().iter().flat_map(within).reduce(f64::max)
    } else {
        within(&job.params.range().unwrap_or(i64::MIN..i64::MAX)).reduce(f64::max)
    }
}

fn launch_delay(device: &ViewedDevice) -> Option<LaunchDelay> {
    let in_view = device.times.works().filter(|work| device.viewed.touches(&work.time));
    // Work can start before its launch call returns.
    let mut delays: Vec<i64> =
        in_view.filter_map(|work| Some((work.time.start - work.activity.launch?.end).max(0))).collect();
    let max = *delays.iter().max()?;
    let nearest_rank = (delays.len() * 95).div_ceil(100) - 1;
    let (_, &mut p95, _) = delays.select_nth_unstable(nearest_rank);
    Some(LaunchDelay { p50: median(delays)?, p95, max })
}

fn over_time(device: &ViewedDevice, extent: &TimeRange) -> OverTime {
    let length = i128::from(extent.end - extent.start);
    let edge = |slice: i64| extent.start + (length * i128::from(slice) / i128::from(SLICES_OVER_TIME)) as i64;
    let mut columns = OverTime::default();
    for slice in 0..SLICES_OVER_TIME {
        let split = device.split(edge(slice)..edge(slice + 1));
        columns.compute.push(split.compute);
        columns.exposed_communication.push(split.exposed_communication);
        columns.exposed_copy.push(split.exposed_copy);
        columns.idle_host.push(split.idle_host);
        columns.idle_queued.push(split.idle_queued);
        columns.idle_unknown.push(split.idle_unknown);
    }
    columns
}
