//! The table of collectives.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::job::Job;
use super::waits::{WaitingKernel, Waits, last_to_arrive};
use crate::budget::Overrun;
use crate::profile::{Amount, Collective, Peer, StringId};
use crate::view::leveled;

leveled! {
    #[derive(Deserialize)]
    #[schema(as = Collective)]
    CollectiveRow {
        basic {
            /// The kernel's name, if the file gives no other.
            name: String,
            group: Option<String>,
            /// The group's ranks, such as `[0, 1]`.
            #[serde(skip_serializing_if = "Option::is_none")]
            members: Option<String>,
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

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CollectiveRun {
    /// On the rank that arrived first.
    pub start: i64,
    /// On the rank that arrived last.
    pub time: i64,
    pub waits: Vec<Option<i64>>,
}

pub fn rows(job: &Job, waits: &Waits) -> Result<Vec<CollectiveRow>, Overrun> {
    let is_viewed = |WaitingKernel { kernel, .. }: &WaitingKernel| {
        job.devices[kernel.device].is_chosen && job.devices[kernel.device].viewed.touches(&kernel.time)
    };
    let mut alike: BTreeMap<Collective, Vec<&[WaitingKernel]>> = BTreeMap::new();
    for run in waits.runs.iter().filter(|run| run.iter().any(is_viewed)) {
        alike.entry(described(run)).or_default().push(run);
    }
    let rows = alike.into_iter().map(|(collective, runs)| row(job, collective, &runs));
    let mut rows = rows.collect::<Result<Vec<_>, _>>()?;
    let with_waiting = |row: &CollectiveRow| row.time.saturating_add(*row.waits.iter().flatten().max().unwrap_or(&0));
    rows.sort_by_cached_key(|row| std::cmp::Reverse(with_waiting(row)));
    Ok(rows)
}

/// What the sender, or else the rank with the most bytes, says about the kind of collective.
fn described(run: &[WaitingKernel]) -> Collective {
    let kernels = run.iter().map(|waiting| &waiting.kernel);
    let best = kernels
        .max_by_key(|kernel| (matches!(kernel.collective.peer, Some(Peer::Receiver(_))), kernel.collective.bytes));
    let best = best.expect("a run has a kernel");
    let name = if best.collective.name == StringId::EMPTY { best.short_name } else { best.collective.name };
    Collective { name, sequence: None, peer: None, ..best.collective }
}

fn row(job: &Job, collective: Collective, runs: &[&[WaitingKernel]]) -> Result<CollectiveRow, Overrun> {
    let Collective { name, group, members, group_size, bytes, .. } = collective;
    let waits_in = |runs: &[&[WaitingKernel]]| {
        job.budget.hold(job.devices.len() * size_of::<Option<i64>>())?;
        let mut waits: Vec<Option<i64>> = vec![None; job.devices.len()];
        for WaitingKernel { kernel, wait } in runs.iter().copied().flatten() {
            waits[kernel.device] = Some(wait.all.saturating_add(waits[kernel.device].unwrap_or(0)));
        }
        Ok::<_, Overrun>(job.chosen_devices().map(|(index, _)| waits[index]).collect())
    };
    let describe_run = |&run: &&[WaitingKernel]| {
        let start = run.iter().map(|waiting| waiting.kernel.time.start).min().unwrap_or(0);
        Ok::<_, Overrun>(CollectiveRun { start, time: last_to_arrive(run).duration(), waits: waits_in(&[run])? })
    };
    let time = runs.iter().fold(0, |sum: i64, run| sum.saturating_add(last_to_arrive(run).duration()));
    let moved = bytes as f64 * runs.len() as f64;
    let text_of =
        |text: StringId| (text != StringId::EMPTY).then(|| job.budget.copy(job.profile.text(text))).transpose();
    Ok(CollectiveRow {
        name: job.budget.copy(job.profile.text(name))?,
        group: text_of(group)?,
        members: text_of(members)?,
        group_size: (group_size > 0).then_some(group_size),
        bytes: (bytes > 0).then_some(bytes),
        count: runs.len(),
        time,
        bytes_per_second: (bytes > 0 && time > 0).then(|| Amount((moved / time as f64 * 1e9).round())),
        waits: waits_in(runs)?,
        runs: job.params.detail.try_field(|| runs.iter().map(describe_run).collect::<Result<_, _>>())?,
    })
}
