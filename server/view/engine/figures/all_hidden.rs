//! Says what the stacks are of which the filters leave no frame.

use indexmap::IndexMap;

use crate::budget::Overrun;
use crate::view::engine::display::{DisplayFrames, DisplayId};

/// What a runtime does on its own, with the starts of the functions below which it does that.
const PURPOSES: [(&str, &[&str]); 4] = [
    (
        "garbage collector",
        &[
            "(garbage collect",
            "Garbage Collection",
            "gc_collect",
            "runtime.gcBgMarkWorker",
            "runtime.bgs",
            "GCTaskThread::",
            "G1",
            "ZWorker",
            "v8::internal::Scavenge",
            "v8::internal::ConcurrentMarking",
        ],
    ),
    ("compiler", &["CompileBroker::", "v8::internal::compiler::", "v8::internal::maglev::"]),
    ("imports", &["_find_and_load"]),
    ("idle", &["(idle)", "do_idle"]),
];
/// A second part is named if it has this share.
const LEAST_SHARE: f64 = 0.25;

/// The purpose that has most of the weight. Where none is known, the innermost function counts.
pub fn contents(frames: &DisplayFrames) -> Result<Option<String>, Overrun> {
    let side = &frames.samples.main;
    let (stacks, mut weights) = (side.stacks(), IndexMap::<&str, f64>::new());
    // The purpose that the nodes before an index have.
    let (mut node, mut purpose) = (1, ("", 0));
    while node < stacks.len() {
        frames.samples.budget.spend(8)?;
        let frame = stacks.frame[node];
        if side.is_group(frame) {
            node += 1;
            continue;
        }
        if frames.display_of(side, frame) != DisplayId::HIDDEN || side.weights.magnitude()[node] == 0.0 {
            node = stacks.end[node].index();
            continue;
        }
        let name = side.profile().text(side.profile().function(frame).name);
        if node >= purpose.1
            && let Some((known, _)) =
                PURPOSES.iter().find(|(_, starts)| starts.iter().any(|start| name.starts_with(start)))
        {
            purpose = (known, stacks.end[node].index());
        }
        *weights.entry(if node < purpose.1 { purpose.0 } else { name }).or_default() +=
            side.weights.self_weight[node].abs();
        node += 1;
    }
    weights.sort_by(|_, a, _, b| b.total_cmp(a));
    let total: f64 = weights.values().sum();
    let large =
        weights.iter().enumerate().take(2).filter(|&(rank, (_, &weight))| rank == 0 || weight >= LEAST_SHARE * total);
    let (names, weights): (Vec<String>, Vec<f64>) =
        large.map(|(_, (name, weight))| (format!("{name:.60}"), weight)).unzip();
    let rest = if weights.iter().sum::<f64>() < (1.0 - LEAST_SHARE) * total { " and others" } else { "" };
    Ok((total > 0.0).then(|| names.join(", ") + rest))
}
