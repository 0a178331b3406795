//! Finds the moment at which a device's memory was fullest, and the allocations that were live then.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::hosts::Hosts;
use super::idle::DEVICE_KEYS;
use super::streams::OUTSIDE_CALLS;
use super::work::Allocation;
use crate::profile::tracks::events::Reading;
use crate::profile::{Builder, Labels, PEAK_MEMORY, SeriesId, Track, Unit};

const ALLOCATED_BEFORE_RECORDING: &str = "(allocated before the recording)";

/// `devices` are the series of idle time.
pub fn add_peaks(
    allocations: IndexMap<Labels, Vec<Allocation>, RandomState>,
    devices: &[SeriesId],
    hosts: &Hosts,
    builder: &mut Builder,
) {
    // On ROCm, PyTorch's allocator numbers the devices in another way than the tracer of kernels does.
    let is_only_device = allocations.len() == 1 && devices.len() == 1;
    let keys = DEVICE_KEYS.map(|key| builder.text(key));
    let number_in =
        |labels: &Labels| keys.map(|key| labels.iter().find(|&&(known, _)| known == key).map(|&(_, number)| number));
    let by_number: HashMap<_, &SeriesId> =
        devices.iter().map(|id| (number_in(&builder.series[id.index()].labels), id)).collect();
    for (mut labels, mut changes) in allocations {
        changes.sort_by_key(|change| change.time);
        let device = if is_only_device { devices.first() } else { by_number.get(&number_in(&labels)).copied() };
        let is_on_host = labels.iter().all(|&(key, _)| builder.describe_text(key) != "device");
        if let Some(id) = device.filter(|_| !is_on_host) {
            let series = &mut builder.series[id.index()];
            if let Track::Idle(device) = &mut series.track {
                let reading = |change: &Allocation| Reading { time: change.time, value: change.total as f64 };
                *device.memory = changes.iter().map(reading).collect();
            }
            labels = series.labels.clone();
        }
        add_live_at_peak(&labels, &changes, hosts, builder);
    }
}

fn add_live_at_peak(labels: &Labels, changes: &[Allocation], hosts: &Hosts, builder: &mut Builder) {
    // Of equal totals `max_by_key` takes the last, so this finds the first moment of the peak.
    let Some((at_peak, peak)) = changes.iter().enumerate().rev().max_by_key(|(_, change)| change.total) else { return };
    let mut live: IndexMap<u64, &Allocation, RandomState> = IndexMap::default();
    for change in &changes[..=at_peak] {
        if change.bytes > 0 {
            live.insert(change.address, change);
        } else {
            live.swap_remove(&change.address);
        }
    }
    let metric = builder.metric(PEAK_MEMORY, Unit::Bytes);
    let series = builder.series_for(labels, &[metric], false);
    builder.series[series.id.index()].track = Track::Memory;
    let mut unexplained = peak.total as f64;
    for allocation in live.into_values() {
        let stack = hosts.stack_of_caller(allocation.caller).unwrap_or_else(|| builder.placeholder(OUTSIDE_CALLS));
        builder.add(series, stack, None, [allocation.bytes as f64]);
        unexplained -= allocation.bytes as f64;
    }
    if unexplained > 0.0 {
        let stack = builder.placeholder(ALLOCATED_BEFORE_RECORDING);
        builder.add(series, stack, None, [unexplained]);
    } else if unexplained < 0.0 {
        builder.warn(format!(
            "The file lacks some frees of memory, so {PEAK_MEMORY} adds up to more than the peak that it states."
        ));
    }
}
