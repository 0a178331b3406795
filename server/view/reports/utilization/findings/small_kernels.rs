//! The same run of tiny kernels, again and again. Each takes about as long as any kernel must, whatever it does.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::finding::{Draft, Finding, FindingKind, Writer, readable, shortened};
use crate::budget::Overrun;
use crate::profile::{FunctionId, Key, WorkClass};
use crate::symbol::Level;
use crate::view::engine::device_times::Work;
use crate::view::reports::utilization::stack_times::StackTimes;

const TINY_KERNEL: i64 = 10_000;
const RUN_LENGTHS: std::ops::RangeInclusive<usize> = 3..=64;
const LEAST_REPEATS: usize = 8;
/// Kernels that are further apart than this wait for the host, which is another finding.
const MAX_GAP: i64 = 5000;

#[derive(Default)]
struct Repeats {
    count: usize,
    stacks: StackTimes,
    /// The sum of each run's longest kernel. One fused kernel would take at least as long.
    fused_time: i64,
}

pub fn finding(writer: &Writer) -> Result<Option<Finding>, Overrun> {
    let (job, mut runs) = (writer.job, IndexMap::<Vec<FunctionId>, Repeats, RandomState>::default());
    let (profile, duration) = (job.profile, |work: &Work| work.time.end - work.time.start);
    let is_tiny =
        |work: &Work| matches!(work.activity.class, WorkClass::Compute { .. }) && duration(work) < TINY_KERNEL;
    for (_, device) in job.chosen_devices() {
        let works: Vec<Work> = device.times.works().filter(|work| device.viewed.touches(&work.time)).collect();
        job.budget.spend(16 * works.len())?;
        let follows = |a: &Work, b: &Work| {
            is_tiny(a) && is_tiny(b) && (a.time.start..a.time.end + MAX_GAP).contains(&b.time.start)
        };
        for run in works.chunk_by(follows).filter(|run| RUN_LENGTHS.contains(&run.len())) {
            let kernels =
                run.iter().map(|work| profile.frames[profile.stacks.frame[work.stack.index()].index()].function);
            let repeats = runs.entry(kernels.collect()).or_default();
            repeats.count += 1;
            repeats.fused_time += run.iter().map(duration).max().unwrap_or(0);
            run.iter().for_each(|work| repeats.stacks.add(work.stack, duration(work) as f64));
        }
    }
    let gain = |repeats: &Repeats| repeats.stacks.total() - repeats.fused_time;
    let repeated = runs.iter().filter(|(_, repeats)| repeats.count >= LEAST_REPEATS);
    let Some((kernels, repeats)) =
        repeated.max_by_key(|(_, repeats)| gain(repeats)).filter(|(_, repeats)| writer.matters(gain(repeats)))
    else {
        return Ok(None);
    };
    let function = |id: &FunctionId| &profile.functions[id.index()];
    let [first, last] = [&kernels[0], &kernels[kernels.len() - 1]]
        .map(|id| shortened(&function(id).name_at(&profile.strings, Level::Two)));
    let mut keys: Vec<String> =
        kernels.iter().map(|id| Key { function: function(id).key, position: 0 }.to_string()).collect();
    keys.sort_unstable();
    keys.dedup();
    Ok(Some(writer.write(Draft {
        kind: FindingKind::SmallKernels,
        time: gain(repeats),
        observation: format!(
            "A run of {} kernels under {} each, from {first} to {last}, repeats {} times and takes {}",
            kernels.len(),
            readable(TINY_KERNEL).replace(".0", ""),
            repeats.count,
            writer.time_with_share_of_work(repeats.stacks.total())
        ),
        advice: &format!("fusing it into one kernel could win up to {}", readable(gain(repeats))),
        stacks: Some(&repeats.stacks),
        view: vec![("tab", "kernels".into()), ("filter", format!("stack:keyraw:equal:{}", keys.join(",")))],
    })))
}
