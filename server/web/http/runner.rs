//! Runs the work of views and exports off the async threads, each within its budget.
//!
//! All work starts in a quick lane. What turns out to be long moves to a lane of its own, so that a few heavy requests
//! never keep a small one waiting.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use clap::Args;

use super::error::Result;
use crate::budget::{Budget, Overrun, Spent};
use crate::limits::{default_memory, parse_duration, parse_size};
use crate::store::{Gate, Pass};

const QUICK_TIME: Duration = Duration::from_millis(100);
const QUICK_MEMORY: u64 = 16 << 20;
/// Work gets `--view-timeout` once more for each so many bytes of its profiles.
const BYTES_PER_TIMEOUT: f64 = (16 << 20) as f64;

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
pub struct ViewAllowance {
    /// Longest time for one view or export; it gets as much again for each 16 MiB of its profiles
    #[arg(long, env = "EMBERVIEW_VIEW_TIMEOUT", value_name = "TIME", default_value = "3s", value_parser = parse_duration)]
    view_timeout: Duration,
    /// Most memory for one view or export, besides what follows the size of its profiles
    #[arg(long, env = "EMBERVIEW_VIEW_MEMORY", value_name = "SIZE", default_value = default_memory(1 << 30, 12), value_parser = parse_size)]
    view_memory: u64,
    /// Largest reply to a view or export
    #[arg(long, env = "EMBERVIEW_MAX_REPLY", value_name = "SIZE", default_value = "4GiB", value_parser = parse_size)]
    pub max_reply: u64,
    /// Most views that wait for their turn; more get 503
    #[arg(long, env = "EMBERVIEW_VIEW_QUEUE", value_name = "N", default_value_t = 256)]
    view_queue: usize,
}

pub struct Runner {
    allowance: ViewAllowance,
    quick_lane: Gate,
    long_lane: Arc<Gate>,
}

/// One attempt at some work.
struct Turn {
    pass: Mutex<Pass>,
    is_in_long_lane: AtomicBool,
    /// It became long while the long lane was full, and has to start again there.
    is_deferred: AtomicBool,
    is_abandoned: AtomicBool,
}

/// The server drops a request's future when its client has gone, and this with it.
struct AbandonOnDrop(Arc<Turn>);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.is_abandoned.store(true, Relaxed);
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

    /// `profile_bytes` is the size of the profiles that `work` looks at. It may be started twice.
    pub async fn run<T: Send + 'static>(
        &self,
        profile_bytes: usize,
        work: impl Fn(Arc<Budget>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let time_limit = self.allowance.view_timeout.mul_f64(1.0 + profile_bytes as f64 / BYTES_PER_TIMEOUT);
        let (work, mut is_long) = (Arc::new(work), false);
        loop {
            let pass = if is_long { self.long_lane.enter().await? } else { self.quick_lane.enter().await? };
            let turn = Arc::new(Turn {
                pass: Mutex::new(pass),
                is_in_long_lane: is_long.into(),
                is_deferred: false.into(),
                is_abandoned: false.into(),
            });
            let (guard, work) = (AbandonOnDrop(turn.clone()), work.clone());
            let (long_lane, memory_limit) = (self.long_lane.clone(), self.allowance.view_memory);
            let watcher = move |spent: Spent| match spent {
                _ if spent.time > time_limit => Err(Overrun::Time(time_limit)),
                _ if spent.memory > memory_limit => Err(Overrun::Memory(memory_limit)),
                _ => turn.go_on(spent, &long_lane),
            };
            let outcome = tokio::task::spawn_blocking(move || work(Arc::new(Budget::watched_by(watcher)))).await?;
            if !guard.0.is_deferred.load(Relaxed) {
                return outcome;
            }
            is_long = true;
        }
    }
}

impl Turn {
    fn go_on(&self, spent: Spent, long_lane: &Gate) -> Result<(), Overrun> {
        if self.is_abandoned.load(Relaxed) {
            return Err(Overrun::Stopped);
        }
        let is_quick = spent.time <= QUICK_TIME && spent.memory <= QUICK_MEMORY;
        if is_quick || self.is_in_long_lane.load(Relaxed) {
            return Ok(());
        }
        let Some(pass) = long_lane.try_enter() else {
            self.is_deferred.store(true, Relaxed);
            return Err(Overrun::Stopped);
        };
        *self.pass.lock().unwrap_or_else(PoisonError::into_inner) = pass;
        self.is_in_long_lane.store(true, Relaxed);
        Ok(())
    }
}
