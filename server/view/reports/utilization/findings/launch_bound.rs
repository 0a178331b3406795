//! Many short gaps between small kernels.

use super::finding::{Draft, Finding, FindingKind, Writer, readable};
use super::pattern::Pattern;
use crate::profile::{GPU_IDLE, WorkClass};
use crate::view::ViewError;
use crate::view::reports::utilization::job::median;
use crate::view::reports::utilization::stack_times::StackTimes;
use crate::view::reports::utilization::steps;

/// Fewer gaps than this are no pattern.
const LEAST_GAPS: usize = 10;
const GRAPH_REPLAY: &str = "stack:name:matches:(?-i)GraphLaunch";
/// The ranges and kernels of `torch.compile` and of XLA.
const COMPILED: &str = "stack:name:matches:(?-i)^(Torch-Compiled Region|## Call CompiledFxGraph|CompiledFunction\
    |triton_(poi|red|per|tem)_|jit[_(]|XlaModule)";

#[derive(Default)]
pub struct ShortGaps {
    pub stacks: StackTimes,
    pub count: usize,
    /// The part of their time in which the next kernel is launched already.
    pub queued: i64,
}

impl ShortGaps {
    pub fn finding(&self, writer: &Writer) -> Result<Option<Finding>, ViewError> {
        let (job, time) = (writer.job, self.stacks.total());
        if self.count < LEAST_GAPS || !writer.matters(time) {
            return Ok(None);
        }
        let (replay, compiled) = (Pattern::new(job, GRAPH_REPLAY)?, Pattern::new(job, COMPILED)?);
        let (mut durations, mut replayed_count, mut compiled_count) = (Vec::new(), 0, 0);
        for (_, device) in job.chosen_devices() {
            let kernels = device.times.works().filter(|work| matches!(work.activity.class, WorkClass::Compute { .. }));
            for kernel in kernels.filter(|kernel| device.viewed.touches(&kernel.time)) {
                durations.push(kernel.time.end - kernel.time.start);
                replayed_count += usize::from(replay.is_in(kernel.stack));
                compiled_count += usize::from(compiled.is_in(kernel.stack));
            }
        }
        // A healthy run also has some short gaps, as its queue fills up after each synchronization.
        if self.count * 4 < durations.len() && !writer.matters(time / 2) {
            return Ok(None);
        }
        let is_in_use = |count: usize| count * 4 >= durations.len();
        let has_most_gaps = |pattern: &Pattern| self.stacks.total_where(|stack| pattern.is_in(stack)) * 2 >= time;
        let advice = match (is_in_use(replayed_count), is_in_use(compiled_count)) {
            _ if has_most_gaps(&replay) => "use larger batches, or fewer and larger kernels",
            (true, _) => "use larger batches, or capture the kernels that are still launched one by one too",
            (false, true) => "use larger batches, or replay the kernels as a graph",
            (false, false) => "use larger batches, fuse kernels with a compiler, or replay them as a graph",
        };
        // Without its short gaps, each step is shorter by their share of all steps' time.
        let reachable = steps::step_time(job)
            .zip(steps::total_time(job))
            .filter(|&(_, total)| total > time && !has_most_gaps(&replay));
        let advice = &match reachable {
            Some((step, total)) => {
                let without_gaps = (step as f64 * (1.0 - time as f64 / total as f64)) as i64;
                format!(
                    "{advice}; a graph could bring a step from {} down to {} at best",
                    readable(step),
                    readable(without_gaps)
                )
            }
            None => advice.into(),
        };
        let Some(kernel_time) = median(durations).map(readable) else { return Ok(None) };
        let reason = if self.queued * 2 > time || has_most_gaps(&replay) {
            format!("between small kernels (median {kernel_time}), each of which takes the device a moment to start")
        } else {
            format!("because small kernels (median {kernel_time}) end before the host has launched the next")
        };
        Ok(Some(writer.write(Draft {
            kind: FindingKind::LaunchBound,
            time,
            observation: format!("{} in {} short gaps, {reason}", writer.gpu_waits(time), self.count),
            advice,
            stacks: Some(&self.stacks),
            view: vec![("metric", GPU_IDLE.into())],
        })))
    }
}
