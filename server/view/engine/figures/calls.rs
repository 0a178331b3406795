//! How often each display frame was called, where the file has each call.

use crate::budget::Overrun;
use crate::profile::{FrameId, LAUNCHES, Series, Track};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::samples::Side;
use crate::view::engine::tables::labels::LabelSet;
use crate::view::engine::tables::selection::{Moments, Selection};
use crate::view::engine::time::time_set::TimeSet;

/// The number of calls, or of a kernel's runs, indexed by display frame. Returns `None` if the file has no such counts.
///
/// A call counts if any part of it has weight in the view's metric. So a call counts even if it lies only partly in the
/// time range, or if only some of its time passes the stack filters.
pub fn call_counts(frames: &DisplayFrames, side: &Side) -> Result<Option<Vec<u64>>, Overrun> {
    let (profile, selection) = (side.profile(), side.selection()?);
    let launches = profile.metric(LAUNCHES);
    let mut counts: Option<Vec<u64>> = None;
    let all_sets: Vec<&LabelSet> = selection.sets().collect();
    for sets in all_sets.chunk_by(|a, b| a.series == b.series) {
        let series = sets[0].series(profile);
        let has_counts = match series.track {
            Track::Sampled | Track::Idle(_) | Track::Memory => false,
            // The file does not say which of a function's calls have which callers.
            Track::CallGraph { .. } => selection.dropped.is_clear() && selection.range.is_none(),
            Track::Traced { .. } | Track::Stream { .. } | Track::DeviceSummary { .. } => true,
        };
        if !has_counts || series.column(selection.metric).is_none() {
            continue;
        }
        sets.iter().try_for_each(|set| selection.spend_on(set, frames.samples.budget))?;
        let counts = counts.get_or_insert_with(|| vec![0; frames.count()]);
        let mut add = |frame: FrameId, count: u64| {
            let frame = frames.display_of(side, frame);
            if frame != DisplayId::HIDDEN {
                counts[frame.index()] += count;
            }
        };
        if let Track::CallGraph { call_counts } = &series.track {
            call_counts.iter().for_each(|calls| add(profile.stacks.frame[calls.stack.index()], calls.count));
            continue;
        }
        if let Some(packed) = selection.whole_thread(sets[0]).filter(|_| selection.dropped.is_clear()) {
            packed.sums().for_each(|(stack, sum)| add(profile.stacks.frame[stack.index()], sum.calls));
            continue;
        }
        let event_frames = &side.viewed.loaded.event_index(sets[0].series).frames;
        if let Some(launches) = launches.and_then(|metric| series.column(metric))
            && series.is_on_device()
        {
            let runs = sets.iter().flat_map(|set| selection.samples(set));
            for sample in runs.filter(|sample| sample.weight != 0.0 || selection.range.is_none()) {
                add(event_frames[sample.row], series.weight(launches, sample.row, None) as u64);
            }
            continue;
        }
        each_counted_call(&selection, &profile.unpacked(sets[0].series), &selection.viewed_time(sets), |call| {
            add(event_frames[call], 1)
        });
    }
    Ok(counts)
}

/// Visits the index of each call of a traced thread that touches `viewed` and passes the stack filters.
fn each_counted_call(selection: &Selection, series: &Series, viewed: &TimeSet, mut visit: impl FnMut(usize)) {
    let passing = (!selection.dropped.is_clear()).then(|| Moments::new(selection.passing_starts(series)));
    for (index, call) in series.calls().iter().enumerate() {
        let is_in_range = viewed.touches(&(call.start..call.end));
        // A call without length has no samples, so its own stack decides.
        let passes = |passing: &Moments| {
            passing.any_in(&(call.start..call.end)) || call.start == call.end && selection.keeps(call.stack)
        };
        if is_in_range && passing.as_ref().is_none_or(passes) {
            visit(index);
        }
    }
}
