//! What the model knows of a device: the work that it ran, and why it stood idle in between.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::events::Reading;
use crate::profile::{ArgumentsId, CollectiveId, OperatorCallId, Section, SeriesId, StringId};

/// The metrics that every series of device activities has.
pub const GPU_TIME: &str = "gpu_time";
pub const LAUNCHES: &str = "launches";
/// The metric of the host's calls and ranges, in a profile that has device work too.
pub const HOST_TIME: &str = "host_time";
/// The metric of the series that have the track [`super::Track::Idle`].
pub const GPU_IDLE: &str = "gpu_idle";
/// The metric of the allocations that were live when a device's memory was fullest.
pub const PEAK_MEMORY: &str = "peak_memory";
/// The last frame of the idle time in which work was launched and had not started.
pub const QUEUED: &str = "(queued)";

/// A kernel, copy or memset.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DeviceActivity {
    /// An index into the profile's launch configurations.
    pub config: u32,
    pub launch: Option<Launch>,
    pub arguments: ArgumentsId,
    pub class: WorkClass,
    pub operator_call: Option<OperatorCallId>,
}

/// The call with which the host asked for an activity.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub series: SeriesId,
    pub start: i64,
    pub end: i64,
}

/// A size of 0 means that the file does not say.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum WorkClass {
    /// `flops` is the kernel's share, by duration, of the operations of the matrix product that launched it.
    Compute {
        flops: f64,
    },
    Communication(CollectiveId),
    /// A copy or a memset.
    Copy {
        bytes: u64,
        is_pageable: bool,
    },
}

impl WorkClass {
    pub const PLAIN_COMPUTE: Self = Self::Compute { flops: 0.0 };
}

/// What a communication kernel does. Empty text and zero mean that the file does not say.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Collective {
    pub name: StringId,
    /// The name of the group of ranks that take part. Two groups without a rank in common may have the same name.
    pub group: StringId,
    /// The group's ranks, such as `[0, 1]`.
    pub members: StringId,
    pub group_size: u32,
    pub bytes: u64,
    /// The group's count of its collectives, which is the same on every member.
    pub sequence: Option<u64>,
    pub peer: Option<Peer>,
}

/// The other rank of a send or a receive.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Peer {
    Receiver(u32),
    Sender(u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct LaunchConfig {
    /// Blocks in each dimension.
    pub grid: Option<[u32; 3]>,
    /// Threads of a block in each dimension.
    pub block: Option<[u32; 3]>,
    /// Registers of a thread.
    pub registers: Option<u32>,
    /// Bytes for a block.
    pub shared_memory: Option<u32>,
}

/// What a summary says of the activities behind one of its rows.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spread {
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub median: Option<f64>,
}

/// A whole device. The samples of its series are the gaps between its work, each split by cause. They reach to both ends
/// of the recording, and a view counts the part that lies in the device's span, which depends on the view's steps.
#[derive(Serialize, Deserialize)]
pub struct Device {
    pub streams: Vec<SeriesId>,
    /// One for each sample.
    pub causes: Vec<IdleCause>,
    /// The bytes allocated on the device, in time order. Empty if the file does not say.
    pub memory: Section<Vec<Reading>>,
    #[serde(skip)]
    late_threads: OnceLock<BTreeSet<SeriesId>>,
}

impl Device {
    pub fn new(streams: Vec<SeriesId>, causes: Vec<IdleCause>) -> Self {
        Self { streams, causes, memory: Section::default(), late_threads: OnceLock::new() }
    }

    /// The threads for whose launches the device has waited. Ask only once the profile is finished.
    pub fn late_threads(&self) -> &BTreeSet<SeriesId> {
        let late = |cause: &IdleCause| if let IdleCause::Host(thread) = *cause { Some(thread) } else { None };
        self.late_threads.get_or_init(|| self.causes.iter().filter_map(late).collect())
    }
}

/// Why the work that ends a gap had not started yet. Each series is the thread that launched that work.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum IdleCause {
    /// The launch call had not returned.
    ///
    /// A view charges this time to the thread's own samples, so the model needs no second copy of them. The idle
    /// sample's own stack, `(outside any recorded call)`, gets the time in which the thread has no sample.
    Host(SeriesId),
    /// The work was launched.
    Queued(SeriesId),
    /// The launch is not in the file.
    Unknown,
    /// The host waited for the device, so the device most likely ran work that the file lacks.
    Unrecorded,
    /// The device was busy with work from before the recording. Only the first sample can have this cause, and the
    /// device's span starts after it.
    EarlierWork,
}

impl IdleCause {
    pub fn launching_thread(self) -> Option<SeriesId> {
        match self {
            Self::Host(thread) | Self::Queued(thread) => Some(thread),
            Self::Unknown | Self::Unrecorded | Self::EarlierWork => None,
        }
    }
}
