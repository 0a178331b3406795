//! What one view or export may spend. Every loop whose length depends on the profile reports here, so that the work
//! can be stopped from outside.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::limits::show_size;

/// The clock is read once in this many steps, which take well under a millisecond.
const STEPS_BETWEEN_CHECKS: usize = 16_384;
const BYTES_IN_A_STEP: usize = 4;
const NANOSECONDS_IN_A_STEP: u64 = 4;

/// Why work was stopped.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Overrun {
    #[error("the view takes longer than the limit of {0:.1?}; narrow it, or raise --view-timeout")]
    Time(Duration),
    #[error("the view needs more memory than the limit of {}; narrow it, or raise --view-memory", show_size(*.0))]
    Memory(u64),
    #[error("the reply is larger than the limit of {}; narrow the view, or raise --max-reply", show_size(*.0))]
    Reply(u64),
    #[error("the view has more than the limit of {0} nodes; narrow it, raise min_width, or raise --max-nodes")]
    Nodes(usize),
    /// The budget's watcher has ended the work, for example because the client has disconnected.
    #[error("the view was stopped")]
    Stopped,
}

/// What the work has spent so far.
#[derive(Clone, Copy)]
pub struct Spent {
    pub time: Duration,
    pub memory: u64,
}

type Watcher = Box<dyn Fn(Spent) -> Result<(), Overrun> + Send + Sync>;

pub struct Budget {
    started: Instant,
    steps_since_check: AtomicUsize,
    memory: AtomicUsize,
    watcher: Watcher,
}

impl Budget {
    pub fn unlimited() -> Self {
        Self::watched_by(|_| Ok(()))
    }

    /// `watcher` is called many times a second, and stops the work by returning an error.
    pub fn watched_by(watcher: impl Fn(Spent) -> Result<(), Overrun> + Send + Sync + 'static) -> Self {
        Self { started: Instant::now(), steps_since_check: 0.into(), memory: 0.into(), watcher: Box::new(watcher) }
    }

    /// Reports work. A step is a few nanoseconds, such as a look at one node.
    #[inline]
    pub fn spend(&self, steps: usize) -> Result<(), Overrun> {
        // Threads may overwrite each other's counts, which only delays a check a little.
        let steps = self.steps_since_check.load(Relaxed).saturating_add(steps);
        self.steps_since_check.store(steps, Relaxed);
        if steps < STEPS_BETWEEN_CHECKS { Ok(()) } else { self.check() }
    }

    /// Reports that a text is about to be searched, hashed or copied.
    #[inline]
    pub fn spend_on_text(&self, text: &str) -> Result<(), Overrun> {
        self.spend(1 + text.len() / BYTES_IN_A_STEP)
    }

    /// Reports memory that the work is about to take. Tables with one entry for each row of the model need no report.
    #[inline]
    pub fn hold(&self, bytes: usize) -> Result<(), Overrun> {
        self.memory.fetch_add(bytes, Relaxed);
        self.spend(bytes / BYTES_IN_A_STEP)
    }

    /// Reports that memory which was given to [`Self::hold`] is free again.
    pub fn release(&self, bytes: usize) {
        self.memory.fetch_sub(bytes, Relaxed);
    }

    /// Copies `text`, and reports the copy's memory.
    pub fn copy(&self, text: &str) -> Result<String, Overrun> {
        self.hold(size_of::<String>() + text.len()).map(|()| text.into())
    }

    /// Reports work that cannot be stopped once it has begun, such as decoding a section. The watcher hears of the time
    /// beforehand, so it can move the work to another lane first, or refuse it.
    pub fn announce(&self, steps: usize) -> Result<(), Overrun> {
        if steps < STEPS_BETWEEN_CHECKS {
            return self.spend(steps);
        }
        self.ask_watcher(Duration::from_nanos(NANOSECONDS_IN_A_STEP.saturating_mul(steps as u64)))
    }

    /// Asks the watcher now whether the work may go on. Call this before a single step that is slow.
    #[cold]
    pub fn check(&self) -> Result<(), Overrun> {
        self.ask_watcher(Duration::ZERO)
    }

    fn ask_watcher(&self, time_ahead: Duration) -> Result<(), Overrun> {
        self.steps_since_check.store(0, Relaxed);
        (self.watcher)(Spent { time: self.started.elapsed() + time_ahead, memory: self.memory.load(Relaxed) as u64 })
    }
}

/// Memory that the server has set aside for one loaded profile. It is free again once its last holder drops it.
pub struct Reservation {
    pub bytes: u64,
}
