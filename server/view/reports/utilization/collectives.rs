//! Pairs up the ranks' collectives, and works out how long each rank waited in them.
//!
//! A collective ends on all ranks at about the same time. So the rank on which it is shortest arrived last, and the others
//! waited for the difference.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::job::{Job, ViewedDevice, median};
use crate::budget::Overrun;
use crate::profile::{Amount, Collective, StringId, TimeRange, WorkClass};
use crate::view::leveled;

leveled! {
    #[schema(as = Collective)]
    CollectiveRow {
        basic {
            /// The kernel's name, if the file gives no other.
            name: String,
            group: Option<String>,
            group_size: Option<u32>,
            /// The larger of its input and its output.
            bytes: Option<u64>,
            count: usize,
            /// The sum of each run's shortest duration among the ranks.
            time: i64,
            /// `bytes` times `count`, divided by `time`.
            bytes_per_second: Option<Amount>,
            /// One for each of the reply's devices. Null for a device that took no part.
            waits: Vec<Option<i64>>,
        }
        normal {}
        verbose {
            runs: Vec<CollectiveRun>,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct CollectiveRun {
    /// On the rank that arrived first.
    pub start: i64,
    /// On the rank that arrived last.
    pub time: i64,
    pub waits: Vec<Option<i64>>,
}

/// One rank's kernel for one collective.
pub struct RankKernel {
    /// An index in the job's devices.
    pub device: usize,
    pub time: TimeRange,
    /// The viewed part of the time that the rank waited for the last to arrive.
    pub wait: i64,
    /// The part of `wait` that no compute hides.
    pub exposed_wait: i64,
    /// The kernel's whole name, and its name at level 1.
    whole_name: StringId,
    short_name: StringId,
    collective: Collective,
}

impl RankKernel {
    fn duration(&self) -> i64 {
        self.time.end - self.time.start
    }
}

/// The n-th kernel of a kind is the same collective on every rank.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CollectiveKind<'a> {
    kernel: StringId,
    group: StringId,
    /// Set if the parts of a merge are not of one job.
    source: Option<&'a str>,
}

pub struct Waits {
    /// For each run of a collective, the ranks' kernels.
    pub runs: Vec<Vec<RankKernel>>,
    /// For each of the job's devices. `None` if it has no collective in common with another device.
    by_device: Vec<Option<WaitSums>>,
    /// Whether two ranks have different numbers of one kind of collective.
    pub has_unequal_counts: bool,
}

#[derive(Clone, Copy, Default)]
pub struct WaitSums {
    pub all: i64,
    /// The part that no compute hides.
    pub exposed: i64,
}

pub struct Straggler {
    pub device: usize,
    /// How much longer than the straggler the median of the other ranks waits.
    pub median_delay: i64,
}

impl Waits {
    pub fn new(job: &Job) -> Result<Self, Overrun> {
        let is_one_job = is_one_job(job);
        let mut runs: Vec<Vec<RankKernel>> = Vec::new();
        // For each kind, the index in `runs` of its first run, its second, and so on.
        let mut runs_by_kind: HashMap<CollectiveKind, Vec<usize>> = HashMap::default();
        for (index, device) in job.devices.iter().enumerate() {
            let mut counts: HashMap<CollectiveKind, usize> = HashMap::default();
            for kernel in kernels_of(job, index, device)? {
                let source = if is_one_job { None } else { device.times.label("source") };
                let kind = CollectiveKind { kernel: kernel.whole_name, group: kernel.collective.group, source };
                let (known, count) = (runs_by_kind.entry(kind).or_default(), counts.entry(kind).or_default());
                if *count == known.len() {
                    known.push(runs.len());
                    runs.push(Vec::new());
                }
                runs[known[*count]].push(kernel);
                *count += 1;
            }
        }
        let mut by_device = vec![None; job.devices.len()];
        for kernels in runs.iter_mut().filter(|kernels| kernels.len() > 1) {
            let shortest = shortest_duration(kernels);
            for kernel in kernels {
                let (device, waiting) = (&job.devices[kernel.device], kernel.time.start..kernel.time.end - shortest);
                kernel.wait = device.viewed.length_within(&waiting);
                kernel.exposed_wait = device.exposed_length(waiting, &device.times.sets.compute, job.budget)?;
                let sums: &mut WaitSums = by_device[kernel.device].get_or_insert_default();
                sums.all = sums.all.saturating_add(kernel.wait);
                sums.exposed = sums.exposed.saturating_add(kernel.exposed_wait);
            }
        }
        let is_unequal = |of_kind: &Vec<usize>| of_kind.iter().any(|&run| runs[run].len() != runs[of_kind[0]].len());
        Ok(Self { has_unequal_counts: runs_by_kind.values().any(is_unequal), runs, by_device })
    }

    pub fn of_device(&self, device: usize) -> WaitSums {
        self.by_device[device].unwrap_or_default()
    }

    /// The rank that waits least, if the median of the others waits longer by a tenth of the straggler's viewed time. A rank
    /// without any viewed time takes no part.
    pub fn straggler(&self, job: &Job) -> Option<Straggler> {
        let viewed_time = |device: usize| job.devices[device].viewed.length();
        let waits = || {
            let all = self.by_device.iter().enumerate().filter_map(|(device, sums)| Some((device, (*sums)?.all)));
            all.filter(|&(device, _)| viewed_time(device) > 0)
        };
        let (device, least) = waits().min_by_key(|&(_, wait)| wait)?;
        let median_delay =
            median(waits().filter(|&(other, _)| other != device).map(|(_, wait)| wait - least).collect())?;
        (median_delay.saturating_mul(10) >= viewed_time(device)).then_some(Straggler { device, median_delay })
    }

    pub fn rows(&self, job: &Job) -> Result<Vec<CollectiveRow>, Overrun> {
        let is_viewed = |kernel: &RankKernel| {
            job.devices[kernel.device].is_chosen && job.devices[kernel.device].viewed.touches(&kernel.time)
        };
        let mut alike: BTreeMap<Collective, Vec<&[RankKernel]>> = BTreeMap::new();
        for kernels in self.runs.iter().filter(|kernels| kernels.iter().any(is_viewed)) {
            alike.entry(described(kernels)).or_default().push(kernels);
        }
        let rows = alike.into_iter().map(|(collective, runs)| row(job, collective, &runs));
        let mut rows = rows.collect::<Result<Vec<_>, _>>()?;
        let with_waiting =
            |row: &CollectiveRow| row.time.saturating_add(*row.waits.iter().flatten().max().unwrap_or(&0));
        rows.sort_by_cached_key(|row| std::cmp::Reverse(with_waiting(row)));
        Ok(rows)
    }
}

/// Two parts of a merge with the same rank are two runs, whose collectives have nothing to do with each other.
pub fn is_one_job(job: &Job) -> bool {
    let rank_and_source = |device: &ViewedDevice<'_>| {
        Some((device.times.label("rank")?.to_owned(), device.times.label("source")?.to_owned()))
    };
    let distinct: Vec<_> =
        job.devices.iter().filter_map(rank_and_source).collect::<BTreeSet<_>>().into_iter().collect();
    distinct.windows(2).all(|pair| pair[0].0 != pair[1].0)
}

/// A device's communication kernels, in time order.
fn kernels_of(job: &Job, index: usize, device: &ViewedDevice) -> Result<Vec<RankKernel>, Overrun> {
    let mut kernels = Vec::new();
    for work in device.times.works() {
        let WorkClass::Communication(id) = work.activity.class else { continue };
        let function = job.profile.function(job.profile.stacks.frame[work.stack.index()]);
        job.budget.spend(32)?;
        kernels.push(RankKernel {
            device: index,
            time: work.time,
            wait: 0,
            exposed_wait: 0,
            whole_name: function.demangled,
            short_name: function.name,
            collective: job.profile.collectives[id.index()],
        });
    }
    kernels.sort_by_key(|kernel| kernel.time.start);
    // A kernel whose launch is not in the file may lack its group. If the device has just one group, it is in that.
    let groups: BTreeSet<StringId> =
        kernels.iter().map(|kernel| kernel.collective.group).filter(|&group| group != StringId::EMPTY).collect();
    if let (1, Some(&only)) = (groups.len(), groups.first()) {
        kernels.iter_mut().for_each(|kernel| kernel.collective.group = only);
    }
    Ok(kernels)
}

fn shortest_duration(kernels: &[RankKernel]) -> i64 {
    kernels.iter().map(RankKernel::duration).min().unwrap_or(0)
}

/// What the rank with the most bytes says about a collective.
fn described(kernels: &[RankKernel]) -> Collective {
    let best = kernels.iter().max_by_key(|kernel| kernel.collective.bytes).expect("a collective has a kernel");
    let name = if best.collective.name == StringId::EMPTY { best.short_name } else { best.collective.name };
    Collective { name, ..best.collective }
}

fn row(job: &Job, collective: Collective, runs: &[&[RankKernel]]) -> Result<CollectiveRow, Overrun> {
    let Collective { name, group, group_size, bytes } = collective;
    let waits_in = |runs: &[&[RankKernel]]| {
        job.budget.hold(job.devices.len() * size_of::<Option<i64>>())?;
        let mut waits: Vec<Option<i64>> = vec![None; job.devices.len()];
        for kernel in runs.iter().copied().flatten() {
            waits[kernel.device] = Some(kernel.wait.saturating_add(waits[kernel.device].unwrap_or(0)));
        }
        Ok::<_, Overrun>(job.chosen_devices().map(|(index, _)| waits[index]).collect())
    };
    let describe_run = |&kernels: &&[RankKernel]| {
        let start = kernels.iter().map(|kernel| kernel.time.start).min().unwrap_or(0);
        Ok::<_, Overrun>(CollectiveRun { start, time: shortest_duration(kernels), waits: waits_in(&[kernels])? })
    };
    let time = runs.iter().fold(0, |sum: i64, kernels| sum.saturating_add(shortest_duration(kernels)));
    let moved = bytes as f64 * runs.len() as f64;
    Ok(CollectiveRow {
        name: job.budget.copy(job.profile.text(name))?,
        group: (group != StringId::EMPTY).then(|| job.budget.copy(job.profile.text(group))).transpose()?,
        group_size: (group_size > 0).then_some(group_size),
        bytes: (bytes > 0).then_some(bytes),
        count: runs.len(),
        time,
        bytes_per_second: (bytes > 0 && time > 0).then(|| Amount((moved / time as f64 * 1e9).round())),
        waits: waits_in(runs)?,
        runs: job.params.detail.try_field(|| runs.iter().map(describe_run).collect::<Result<_, _>>())?,
    })
}
