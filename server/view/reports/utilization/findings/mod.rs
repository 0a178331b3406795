//! What is worth changing, in plain sentences.

mod below_roof;
mod captures;
mod finding;
mod first_use;
mod late_host;
mod launch_bound;
mod pattern;
mod queued;
mod recompilation;
mod slow_step;
mod small_kernels;
mod transfers;
mod unfused_attention;

use super::job::Job;
use super::waits::Waits;
use crate::view::ViewError;
use crate::view::reports::operators::OperatorRow;
pub use captures::Captures;
use finding::Writer;
pub use finding::{Finding, readable, shortened};
use first_use::FirstUses;
use recompilation::Recompilations;
use unfused_attention::UnfusedAttention;

const MAX_FINDINGS: usize = 5;

pub fn find(
    job: &Job,
    waits: &Waits,
    captures: &Captures,
    operators: &[OperatorRow],
) -> Result<Vec<Finding>, ViewError> {
    if captures.fill_the_view(job) {
        return Ok(Vec::new());
    }
    let writer = Writer::new(job);
    let slow_step = slow_step::find(job)?.filter(|step| writer.matters(step.excess));
    let (first_uses, recompilations) = (FirstUses::find(job)?, Recompilations::find(job)?);
    let explained = late_host::Explained {
        slow_step: slow_step.as_ref().map(|step| &step.times),
        captures,
        first_uses: &first_uses,
        recompilations: &recompilations,
    };
    let mut findings = late_host::findings(&writer, explained)?;
    findings.extend(first_uses.finding(&writer));
    findings.extend(queued::finding(&writer)?);
    findings.extend(transfers::copies(&writer)?);
    findings.extend(transfers::exposed_communication(&writer, waits)?);
    findings.extend(transfers::straggler(&writer, waits));
    findings.extend(slow_step.map(|step| step.finding(&writer)));
    findings.extend(recompilations.finding(&writer));
    let unfused_attention = UnfusedAttention::find(&writer)?.finding(&writer);
    findings.extend(below_roof::finding(&writer, operators, unfused_attention.is_some()));
    findings.extend(unfused_attention);
    findings.extend(small_kernels::finding(&writer)?);
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.time));
    findings.truncate(MAX_FINDINGS);
    Ok(findings)
}
