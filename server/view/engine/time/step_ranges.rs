//! Chooses the ranges of the host that are steps: those that the recorder marked, or those of the `steps` parameter.

use std::cmp::Reverse;

use crate::budget::{Budget, Overrun};
use crate::profile::{Batch, Function, Kind, Profile, RecordedStep};

/// How a function's name matches the `steps` parameter.
#[derive(Clone, Copy)]
pub enum NameMatch {
    Exact,
    /// Such as `batch 12` for `steps=batch`.
    Numbered(i64),
    /// Such as `step[DECODE bs=4]` for `steps=step`. It counts only if no name matches in another way.
    Prefix,
}

pub fn match_name(profile: &Profile, function: &Function, wanted: &str) -> Option<NameMatch> {
    let rest = profile.text(function.name).strip_prefix(wanted).filter(|_| function.kind != Kind::Gpu)?;
    match rest.trim_start_matches([' ', '#', '_', '-', ':', '=']).parse() {
        _ if rest.is_empty() => Some(NameMatch::Exact),
        Ok(number) => Some(NameMatch::Numbered(number)),
        Err(_) => (function.kind == Kind::Span).then_some(NameMatch::Prefix),
    }
}

pub fn calls_named(profile: &Profile, wanted: &str, budget: &Budget) -> Result<Vec<RecordedStep>, Overrun> {
    let mut matches: Vec<Option<NameMatch>> =
        profile.functions.iter().map(|function| match_name(profile, function, wanted)).collect();
    if matches.iter().any(|found| matches!(found, Some(NameMatch::Exact | NameMatch::Numbered(_)))) {
        matches.iter_mut().for_each(|found| _ = found.take_if(|found| matches!(found, NameMatch::Prefix)));
    }
    let mut ranges = Vec::new();
    for (thread, series) in
        profile.threads_calling(|frame| matches[profile.frames[frame.index()].function.index()].is_some())
    {
        series.prepare_calls(budget)?;
        budget.spend(series.calls().len())?;
        for call in series.calls() {
            let function = profile.frames[profile.stacks.frame[call.stack.index()].index()].function.index();
            let Some(found) = matches[function] else { continue };
            budget.hold(3 * size_of::<RecordedStep>())?;
            ranges.push(RecordedStep {
                series: thread,
                number: if let NameMatch::Numbered(number) = found { Some(number) } else { None },
                batch: Batch::of_range(profile.text(profile.functions[function].symbol)),
                start: call.start,
                end: call.end,
            });
        }
    }
    Ok(ranges)
}

/// Of one process's ranges, in time order, those that lie in no other.
///
/// A server's profiler may put `ProfilerStep#N` around its batches. Around one batch, that range is the step and takes the
/// batch's phase. If it is around several, the batches are the steps.
pub fn outermost(ranges: Vec<RecordedStep>) -> Vec<RecordedStep> {
    let batches = without_inner(ranges.iter().copied().filter(|range| range.batch.is_some()).collect());
    let mut steps = without_inner(ranges);
    for step in steps.iter_mut().filter(|step| step.batch.is_none()) {
        let begun_by = |time: i64| batches.partition_point(|batch| batch.start < time);
        match batches[begun_by(step.start)..begun_by(step.end)] {
            [] => {}
            [only] => step.batch = only.batch,
            _ => return batches,
        }
    }
    steps
}

fn without_inner(mut ranges: Vec<RecordedStep>) -> Vec<RecordedStep> {
    ranges.sort_by_key(|range| (range.start, Reverse(range.end)));
    ranges.dedup_by(|later, earlier| later.end <= earlier.end);
    ranges
}
