//! Runs the work of views and exports off the async threads, each within its budget.
//!
//! All work starts in a quick lane. Work that turns out to take much time or memory moves to the long lane, so that a
//! few heavy requests never keep a small request waiting.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use clap::Args;

use super::error::Result;
use crate::budget::{Budget, Overrun, Spent};
use crate::limits::{default_memory, parse_duration, parse_size};
use crate::store::{Gate, Permit};

const QUICK_TIME: Duration = Duration::from_millis(100);
const QUICK_MEMORY: u64 = 16 << 20;
/// The time limit grows by one `--view-timeout` for every this many bytes of profile. With the default of 3 s, a view
/// of a 32 MiB profile gets 9 s.
const BYTES_PER_TIMEOUT: f64 = (16 << 20) as f64;

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
pub struct ViewAllowance {
    /// Longest time for one view or export; it gets as much again for each 16 MiB of its profiles
    #[arg(long, env = "EMBERVIEW_VIEW_TIMEOUT", value_name = "TIME", default_value = "3s", value_parser = parse_duration)]
    view_timeout: Duration,
    /// Most memory for one view or export, besides what follows the size of its profiles
    #[arg(long, env = "EMBERVIEW_VIEW_MEMORY", value_name = "SIZE", default_value = default_memory(1 << 30, 12), value_parser = parse_size)]
    pub view_memory: u64,
    /// Largest reply to a view or export
    #[arg(long, env = "EMBERVIEW_MAX_REPLY", value_name = "SIZE", default_value = "4GiB", value_parser = parse_size)]
    pub max_reply: u64,
    /// Most views that wait for their turn; more get 503
    #[arg(long, env = "EMBERVIEW_VIEW_QUEUE", value_name = "N", default_value_t = 256)]
    pub view_queue: usize,
}

pub struct Runner {
    allowance: ViewAllowance,
    quick_lane: Gate,
    long_lane: Arc<Gate>,
}

/// One attempt at some work.
struct Attempt {
    /// A view may have several threads. The lock lets the first of them decide for all.
    slot: Mutex<QueueSlot>,
    /// The client has disconnected.
    is_abandoned: AtomicBool,
}

struct QueueSlot {
    lane: Lane,
    _permit: Permit,
}

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Quick,
    Long,
    /// The work became long while the long lane was full. It is stopped, and starts again once that lane has room.
    Deferred,
}

/// Stops the work when its client disconnects. The server then drops the request's future, which holds this guard.
struct AbandonOnDrop {
    attempt: Arc<Attempt>,
}

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.attempt.is_abandoned.store(true, Relaxed);
    }
}

impl Runner {
    pub fn new(allowance: ViewAllowance) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            allowance,
            quick_lane: Gate::new("views", cores + 2, allowance.view_queue),
            long_lane: Arc::new(Gate::new("views", (cores / 2).clamp(2, 4), allowance.view_queue)),
        }
    }

    /// A turn for work that cannot be started twice, and that its caller bounds.
    pub async fn long_turn(&self) -> Result<Permit> {
        Ok(self.long_lane.enter().await?)
    }

    /// `profile_bytes` is the size of the profiles that `work` looks at. `work` may be started twice.
    pub async fn run<T: Send + 'static>(
        &self,
        profile_bytes: usize,
        work: impl Fn(Arc<Budget>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let time_limit = self.allowance.view_timeout.mul_f64(1.0 + profile_bytes as f64 / BYTES_PER_TIMEOUT);
        let (work, mut lane) = (Arc::new(work), Lane::Quick);
        loop {
            let gate = if lane == Lane::Quick { &self.quick_lane } else { &*self.long_lane };
            let attempt = Arc::new(Attempt::new(lane, gate.enter().await?));
            let guard = AbandonOnDrop { attempt: attempt.clone() };
            let work = work.clone();
            let (long_lane, memory_limit) = (self.long_lane.clone(), self.allowance.view_memory);
            let watcher = move |spent: Spent| {
                if spent.time > time_limit {
                    return Err(Overrun::Time(time_limit));
                }
                if spent.memory > memory_limit {
                    return Err(Overrun::Memory(memory_limit));
                }
                attempt.keep_or_change_lane(spent, &long_lane)
            };
            let outcome = tokio::task::spawn_blocking(move || work(Arc::new(Budget::watched_by(watcher)))).await?;
            if guard.attempt.slot().lane != Lane::Deferred {
                return outcome;
            }
            lane = Lane::Long;
        }
    }
}

impl Attempt {
    fn new(lane: Lane, permit: Permit) -> Self {
        Self { slot: Mutex::new(QueueSlot { lane, _permit: permit }), is_abandoned: false.into() }
    }

    fn slot(&self) -> MutexGuard<'_, QueueSlot> {
        self.slot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves work that is no longer quick to the long lane. Stops the work if that lane is full or the client has gone.
    fn keep_or_change_lane(&self, spent: Spent, long_lane: &Gate) -> Result<(), Overrun> {
        if self.is_abandoned.load(Relaxed) {
            return Err(Overrun::Stopped);
        }
        let is_quick = spent.time <= QUICK_TIME && spent.memory <= QUICK_MEMORY;
        if is_quick {
            return Ok(());
        }
        let mut slot = self.slot();
        if slot.lane == Lane::Quick {
            match long_lane.try_enter() {
                Some(permit) => *slot = QueueSlot { lane: Lane::Long, _permit: permit },
                None => slot.lane = Lane::Deferred,
            }
        }
        if slot.lane == Lane::Deferred { Err(Overrun::Stopped) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deferred_view_stops_on_every_thread_even_if_the_long_lane_has_room_by_then() {
        let (quick_lane, long_lane) = (Gate::new("views", 1, 0), Gate::new("views", 1, 0));
        let attempt = Attempt::new(Lane::Quick, quick_lane.try_enter().unwrap());
        let spent = Spent { time: QUICK_TIME * 2, memory: 0 };
        let other_view = long_lane.try_enter().unwrap();
        assert_eq!(attempt.keep_or_change_lane(spent, &long_lane), Err(Overrun::Stopped));
        drop(other_view);
        assert_eq!(attempt.keep_or_change_lane(spent, &long_lane), Err(Overrun::Stopped));
    }
}
