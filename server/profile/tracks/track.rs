//! What a series' samples are of, and what the file says besides them.

use serde::{Deserialize, Serialize};

use super::device::{Device, DeviceActivity, IdleCause, Spread};
use super::events::Calls;
use crate::profile::{Section, SeriesId, StackId};

#[derive(Default, Serialize, Deserialize)]
pub enum Track {
    /// Stacks that were sampled, of one thread or of the whole program.
    #[default]
    Sampled,
    /// A thread whose every call was recorded. Its samples are the calls' slices of self time.
    Traced { calls: Section<Calls> },
    /// Stacks that are estimated from pairs of caller and callee.
    CallGraph { call_counts: Vec<CallCount> },
    /// A stream of a device. Each sample is one of the activities.
    Stream { activities: Vec<DeviceActivity> },
    /// A table that sums a device's work by name. Each sample is one of its rows, and has an activity and a spread.
    DeviceSummary { activities: Vec<DeviceActivity>, spreads: Vec<Spread> },
    /// The time in which a device ran nothing.
    Idle(Box<Device>),
    /// The allocations that were live when a heap was fullest, or how each stack's share of the heap grew over time.
    Memory,
}

/// How often a function was called in all.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CallCount {
    /// One of the stacks that end in the function.
    pub stack: StackId,
    pub count: u64,
}

impl Track {
    /// Whether the import has worked the samples out from other tracks. The timeline does not show such a track.
    pub fn is_derived(&self) -> bool {
        matches!(self, Self::Idle(_) | Self::Memory)
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Sampled | Self::Memory => 0,
            Self::Traced { calls } => size_of_val(&*calls.0),
            Self::CallGraph { call_counts } => size_of_val(&**call_counts),
            Self::Stream { activities } => size_of_val(&**activities),
            Self::DeviceSummary { activities, spreads } => size_of_val(&**activities) + size_of_val(&**spreads),
            Self::Idle(device) => size_of_val(&*device.causes) + size_of_val(&**device.memory),
        }
    }

    /// Visits every reference to another series.
    pub fn each_series(&mut self, mut visit: impl FnMut(&mut SeriesId)) {
        let launches = self.activities_mut().iter_mut().filter_map(|activity| activity.launch.as_mut());
        launches.for_each(|launch| visit(&mut launch.series));
        let Self::Idle(device) = self else { return };
        device.streams.iter_mut().for_each(&mut visit);
        for cause in &mut device.causes {
            if let IdleCause::Host(thread) | IdleCause::Queued(thread) = cause {
                visit(thread);
            }
        }
    }

    pub fn activities_mut(&mut self) -> &mut [DeviceActivity] {
        match self {
            Self::Stream { activities } | Self::DeviceSummary { activities, .. } => activities,
            _ => &mut [],
        }
    }
}
