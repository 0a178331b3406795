//! A region that `torch.compile` compiles again, while the device waits.
//!
//! A compiled region's name has two numbers: `Torch-Compiled Region: 3/0` is the first version of frame 3. A compilation
//! that is followed by a later version is a recompilation.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{Draft, Finding, FindingKind, Writer, timeline_around};
use crate::budget::Overrun;
use crate::profile::{FrameId, Function, SeriesId, TimeRange};
use crate::view::engine::time::time_set::TimeSet;
use crate::view::reports::utilization::job::Job;
use crate::view::reports::utilization::stack_times::StackTimes;

#[derive(Clone, Copy, PartialEq)]
enum Role<'a> {
    Compilation,
    Region { frame: &'a str, is_first_version: bool },
}

#[derive(Default)]
pub struct Recompilations {
    times: BTreeMap<SeriesId, TimeSet>,
    /// The viewed time in which a device waits, by the stack of the compilation.
    waits: StackTimes,
    frames: BTreeSet<String>,
    /// The waits, each with the time of its compilation.
    each: Vec<(i64, TimeRange)>,
}

impl Recompilations {
    pub fn find(job: &Job) -> Result<Self, Overrun> {
        let (profile, mut found) = (job.profile, Self::default());
        let role_of = |function: &Function| match profile.text(function.symbol) {
            name if name.starts_with("_compile.") && name.contains("compile_inner (dynamo_timed)") => {
                Some(Role::Compilation)
            }
            name => {
                let (frame, version) = name.strip_prefix("Torch-Compiled Region: ")?.rsplit_once('/')?;
                Some(Role::Region { frame, is_first_version: version.split('_').next() == Some("0") })
            }
        };
        let roles: Vec<Option<Role>> = profile.functions.iter().map(role_of).collect();
        if !roles.contains(&Some(Role::Compilation)) {
            return Ok(found);
        }
        let role_at = |frame: FrameId| roles[profile.frames[frame.index()].function.index()];
        for (thread, series) in profile.threads_calling(|frame| role_at(frame) == Some(Role::Compilation)) {
            series.prepare_calls(job.budget)?;
            job.budget.spend(series.calls().len() + roles.len())?;
            let (mut latest, mut times) = (None, Vec::new());
            for call in series.calls() {
                match role_at(profile.stacks.frame[call.stack.index()]) {
                    Some(Role::Compilation) => latest = Some(call),
                    Some(Role::Region { frame, is_first_version }) => {
                        let Some(compilation) = latest.take().filter(|_| !is_first_version) else { continue };
                        let time = compilation.start..compilation.end;
                        let fed = job
                            .chosen_devices()
                            .filter(|(_, device)| device.times.device.late_threads().contains(&thread));
                        let wait: i64 = fed.map(|(_, device)| device.split(time.clone()).idle_host).sum();
                        if wait > 0 {
                            found.waits.add(compilation.stack, wait as f64);
                            found.frames.insert(job.budget.copy(frame)?);
                            found.each.push((wait, time.clone()));
                        }
                        times.push(time);
                    }
                    None => {}
                }
            }
            found.times.insert(thread, times.into_iter().collect());
        }
        Ok(found)
    }

    pub fn times_of(&self, thread: SeriesId) -> Option<&TimeSet> {
        self.times.get(&thread)
    }

    pub fn finding(&self, writer: &Writer) -> Option<Finding> {
        let time = self.waits.total();
        let (_, longest) = self.each.iter().max_by_key(|(wait, _)| *wait).filter(|_| writer.matters(time))?;
        let regions = match (self.frames.len(), self.frames.first()?) {
            (1, frame) => format!("region {frame:.20}"),
            (count, _) => format!("{count} regions"),
        };
        let repeats = if self.each.len() == 1 { String::new() } else { format!(", {} times", self.each.len()) };
        Some(writer.write(Draft {
            kind: FindingKind::Recompilation,
            time,
            observation: format!("{} while `torch.compile` compiles {regions} again{repeats}", writer.gpu_waits(time)),
            advice: "`TORCH_LOGS=recompiles` names the guard that failed; pad inputs to a few sizes, or mark those that vary as dynamic",
            stacks: Some(&self.waits),
            view: timeline_around(longest),
        }))
    }
}
