//! Spreads an import over the cores, with the same result as on one.
//!
//! Each thread reads a block of the file and parses it. Then it waits for its turn, and adds what it found to the
//! profile. Turns come in the order of the blocks. A block stays with one thread, and so in one core's cache.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::profile::ImportError;

/// Only one thread can read at a time, and only one can add, so more threads would only wait.
const MAX_THREADS: usize = 4;
/// A thread polls this long before it sleeps, since waking a core can take longer than a turn. Polling for longer would
/// take the core from the server, which is storing the upload meanwhile.
const POLLING_TIME: Duration = Duration::from_micros(150);

/// The right to change `State` after all earlier blocks have.
///
/// The state is passed like a baton: each block has a channel from the block before it and one to the block after it.
/// Dropping a turn closes its channel, which stops all later blocks.
pub struct Turn<'a, State> {
    from_previous: Receiver<&'a mut State>,
    to_next: Sender<&'a mut State>,
    failure: &'a OnceLock<ImportError>,
}

/// What comes after a turn.
#[derive(PartialEq)]
pub enum Next {
    GoOn,
    Stop,
}

impl<State> Turn<'_, State> {
    /// Waits for the turn, and then calls `add`. If an earlier block has failed, `add` is not called.
    pub fn take(self, add: impl FnOnce(&mut State) -> Result<(), ImportError>) -> Next {
        let state = poll_briefly(|| self.from_previous.try_recv().ok()).or_else(|| self.from_previous.recv().ok());
        let Some(state) = state else { return Next::Stop };
        match add(state) {
            Ok(()) => {
                let _ = self.to_next.send(state);
                Next::GoOn
            }
            Err(error) => {
                let _ = self.failure.set(error);
                Next::Stop
            }
        }
    }
}

/// Retries `attempt` for up to [`POLLING_TIME`], and yields the core between tries.
fn poll_briefly<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            None if started.elapsed() < POLLING_TIME => std::thread::yield_now(),
            outcome => return outcome,
        }
    }
}

struct Input<'a, Read, State> {
    read: Read,
    /// Where the next block gets the state from. `None` once there is no next block.
    from_previous: Option<Receiver<&'a mut State>>,
}

/// Each thread has a `Worker` of its own. `read` puts the next block into it, and returns false at the end of the input.
/// `work` then parses that block, and takes its turn. The first error in the file's order is returned.
pub fn in_turns<Worker: Default, State: Send>(
    state: &mut State,
    read: impl FnMut(&mut Worker) -> Result<bool, ImportError> + Send,
    work: impl Fn(&mut Worker, Turn<State>) -> Next + Sync,
) -> Result<(), ImportError> {
    let failure = OnceLock::new();
    let (to_first, from_start) = channel();
    let _ = to_first.send(state);
    let input = Mutex::new(Input { read, from_previous: Some(from_start) });
    let read_next = |worker: &mut Worker| {
        let mut input = poll_briefly(|| input.try_lock().ok()).or_else(|| input.lock().ok())?;
        let (from_previous, (to_next, from_this)) = (input.from_previous.take()?, channel());
        let turn = Turn { from_previous, to_next, failure: &failure };
        match (input.read)(worker) {
            Ok(true) => input.from_previous = Some(from_this),
            Ok(false) => return None,
            Err(error) => {
                turn.take(|_| Err(error));
                return None;
            }
        }
        Some(turn)
    };
    let work_to_end =
        |worker: &mut Worker| while read_next(worker).is_some_and(|turn| work(worker, turn) == Next::GoOn) {};

    // A file of one block needs no other thread.
    let mut worker = Worker::default();
    if read_next(&mut worker).is_some_and(|turn| work(&mut worker, turn) == Next::GoOn)
        && let Some(second) = read_next(&mut worker)
    {
        rayon::in_place_scope(|scope| {
            for _ in 1..rayon::current_num_threads().min(MAX_THREADS) {
                scope.spawn(|_| work_to_end(&mut Worker::default()));
            }
            if work(&mut worker, second) == Next::GoOn {
                work_to_end(&mut worker);
            }
        });
    }
    drop((input, to_first));
    failure.into_inner().map_or(Ok(()), Err)
}
