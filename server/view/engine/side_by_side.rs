//! Runs two parts of a view at once.
//!
//! The two parts of an inverted graph, or of a trace's function table, take 15% to 30% less time that way. Both report
//! to the same budget.

use std::panic::resume_unwind;
use std::thread;

use crate::profile::Profile;

/// With fewer stacks than this, starting a thread would cost more than it saves. The number is low in tests, whose trees
/// are small.
const LEAST_STACKS_FOR_A_THREAD: usize = if cfg!(test) { 8 } else { 50_000 };

/// Gives the results of both parts. The second has a thread of its own if the profile is large. That thread is from no
/// pool, in which a small view could wait behind a costly one.
pub fn side_by_side<First, Second: Send>(
    profile: &Profile,
    first: impl FnOnce() -> First,
    second: impl Fn() -> Second + Sync,
) -> (First, Second) {
    thread::scope(|scope| {
        let is_large = profile.stacks.len() >= LEAST_STACKS_FOR_A_THREAD || profile.is_large_job();
        let helper = is_large.then(|| thread::Builder::new().spawn_scoped(scope, &second).ok()).flatten();
        let first = first();
        match helper {
            Some(helper) => (first, helper.join().unwrap_or_else(|panic| resume_unwind(panic))),
            None => (first, second()),
        }
    })
}
