//! Demangles many symbols on every core, in bounded time whatever they hold.
//!
//! A damaged name can keep a demangler busy for hours, and a thread cannot be stopped. So a worker
//! that stalls is left behind, to end with the process, and another takes over. The server never
//! runs this itself: its imports are child processes.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{panic, thread};

use super::demangle::{Demangled, demangle, is_candidate};

/// A worker that stays on one symbol for this long is replaced.
const STALL_TIME: Duration = Duration::from_millis(400);
/// After this much time is lost on names that fail, deeply nested names are no longer tried.
const MAX_LOST_TIME: Duration = Duration::from_secs(2);
const STACK_BYTES: usize = 64 << 20;

struct Batch {
    symbols: Vec<String>,
    outcomes: Vec<Mutex<Option<Demangled>>>,
    /// The index of the first symbol that no worker has taken yet.
    next: AtomicUsize,
    /// The time spent on symbols that failed or stalled.
    lost_micros: AtomicU64,
}

struct Worker {
    /// The index of the symbol that the worker is demangling.
    current: Arc<AtomicUsize>,
    /// What `current` was at the last check for stalls.
    last_seen: usize,
}

impl Batch {
    fn add_lost_time(&self, time: Duration) {
        self.lost_micros.fetch_add(time.as_micros() as u64, Relaxed);
    }

    fn work(&self, current: &AtomicUsize) {
        loop {
            let index = self.next.fetch_add(1, Relaxed);
            current.store(index, Relaxed);
            let Some(symbol) = self.symbols.get(index) else { return };
            let shallow_only = Duration::from_micros(self.lost_micros.load(Relaxed)) > MAX_LOST_TIME;
            let started = Instant::now();
            let outcome = panic::catch_unwind(|| demangle(symbol, shallow_only)).unwrap_or(Demangled::Failed);
            if outcome == Demangled::Failed {
                self.add_lost_time(started.elapsed());
            }
            if let Ok(mut slot) = self.outcomes[index].lock() {
                *slot = Some(outcome);
            }
        }
    }

    fn run(self: &Arc<Self>) {
        let (finished, finishes) = mpsc::channel();
        let spawn = || {
            let current = Arc::new(AtomicUsize::new(0));
            let (batch, finished, shared) = (self.clone(), finished.clone(), current.clone());
            let work = move || {
                batch.work(&shared);
                finished.send(())
            };
            // With no room for the thread's stack, the process ends as it does for any other allocation.
            if thread::Builder::new().stack_size(STACK_BYTES).spawn(work).is_err() {
                std::alloc::handle_alloc_error(std::alloc::Layout::new::<[u8; STACK_BYTES]>());
            }
            Worker { current, last_seen: usize::MAX }
        };
        let count = rayon::current_num_threads().min(8).min(self.symbols.len().div_ceil(64));
        let mut workers: Vec<Worker> = (0..count).map(|_| spawn()).collect();
        while !workers.is_empty() {
            if finishes.recv_timeout(STALL_TIME).is_err() {
                for worker in &mut workers {
                    let current = worker.current.load(Relaxed);
                    let has_stalled = worker.last_seen == current;
                    worker.last_seen = current;
                    if has_stalled {
                        self.add_lost_time(STALL_TIME);
                        *worker = spawn();
                    }
                }
            }
            workers.retain(|worker| worker.current.load(Relaxed) < self.symbols.len());
        }
    }
}

/// An outcome for each symbol, in the same order.
pub fn demangle_all<'a>(symbols: impl Iterator<Item = &'a str>) -> Vec<Demangled> {
    let mut candidates = Vec::new();
    let candidate_indexes: Vec<Option<usize>> = symbols
        .map(|symbol| {
            is_candidate(symbol).then(|| {
                candidates.push(symbol.to_owned());
                candidates.len() - 1
            })
        })
        .collect();
    let outcomes = candidates.iter().map(|_| Mutex::default()).collect();
    let batch = Arc::new(Batch { symbols: candidates, outcomes, next: 0.into(), lost_micros: 0.into() });
    batch.run();
    let outcome =
        |index: usize| batch.outcomes[index].lock().ok().and_then(|mut slot| slot.take()).unwrap_or(Demangled::Failed);
    candidate_indexes.into_iter().map(|index| index.map_or(Demangled::Plain, outcome)).collect()
}
