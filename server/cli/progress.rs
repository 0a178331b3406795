//! Shows on a terminal how far a large file is. Quick work, and work whose standard error is no terminal, shows nothing.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::terminal::printable;

const FIRST_UPDATE: Duration = Duration::from_millis(300);
const BETWEEN_UPDATES: Duration = Duration::from_millis(150);

/// What is being done with a file.
pub enum Activity {
    /// The other side has not answered yet, as when it records for some seconds first.
    Recording,
    /// With the bytes that are done.
    Downloading(u64),
    Sending(u64),
    Waiting,
    Reading(u64),
    Building,
}

impl Activity {
    /// A file that is read to its end is not imported yet.
    pub fn reading(bytes: u64, size: u64) -> Self {
        if bytes < size { Self::Reading(bytes) } else { Self::Building }
    }
}

/// Does `work`, and meanwhile shows what `observe` sees. `label` and `size` are the file's. If that is an archive,
/// `part_starts` says where its files begin.
pub fn with_progress<T>(
    label: &str,
    size: u64,
    part_starts: &[u64],
    observe: impl Fn() -> Activity + Send,
    work: impl FnOnce() -> T,
) -> T {
    let style = ProgressStyle::with_template("{prefix}: {msg} {wide_bar} {bytes}/{total_bytes}");
    let bar = ProgressBar::new(size)
        .with_style(style.expect("the template is valid"))
        .with_prefix(printable(label))
        .with_finish(ProgressFinish::AndClear);
    if bar.is_hidden() {
        return work();
    }
    let (working, work_ended) = channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut pause = FIRST_UPDATE;
            while work_ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let (message, position) = match observe() {
                    Activity::Recording => ("waiting for the answer", 0),
                    Activity::Downloading(bytes) => ("downloading", bytes),
                    Activity::Sending(bytes) => ("sending", bytes),
                    Activity::Waiting => ("waiting for other imports", 0),
                    Activity::Reading(bytes) => ("reading", bytes),
                    Activity::Building => ("building the profile", size),
                };
                let part = part_starts.partition_point(|&start| start <= position);
                bar.set_message(match part_starts.len() {
                    count @ 2.. if (1..size).contains(&position) => format!("{message} file {part} of {count}"),
                    _ => message.into(),
                });
                bar.set_length(size.max(position));
                bar.set_position(position);
                pause = BETWEEN_UPDATES;
            }
        });
        let _working = working;
        work()
    })
}
