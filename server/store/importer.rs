//! Runs each import in a child process, so that no file can take the server down and the memory
//! goes back afterwards.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use clap::Args;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, Command};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::gate::Pass;
use super::{Gate, StoreError};
use crate::limits::{ImportLimits, parse_duration, parse_size};
use crate::profile::ImportError;

/// How the child says why it failed. Its message is on standard error.
pub const EXIT_UNREADABLE: u8 = 2;
pub const EXIT_TOO_LARGE: u8 = 3;

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
pub struct ImporterOptions {
    /// Largest upload
    #[arg(long, env = "EMBERVIEW_MAX_UPLOAD", value_name = "SIZE", default_value = "4GiB", value_parser = parse_size)]
    pub max_upload: u64,
    /// Most memory for one import
    #[arg(long, env = "EMBERVIEW_IMPORT_MEMORY", value_name = "SIZE", default_value = "8GiB", value_parser = parse_size)]
    pub import_memory: u64,
    /// Longest time for one import, not counting the wait for its upload
    #[arg(long, env = "EMBERVIEW_IMPORT_TIMEOUT", value_name = "TIME", default_value = "10m", value_parser = parse_duration)]
    pub import_timeout: Duration,
    /// Most imports at a time
    #[arg(long, env = "EMBERVIEW_MAX_IMPORTS", value_name = "N", default_value_t = 4)]
    pub max_imports: usize,
    /// Most uploads that wait for their turn; more get 503
    #[arg(long, env = "EMBERVIEW_IMPORT_QUEUE", value_name = "N", default_value_t = 32)]
    pub import_queue: usize,
    #[command(flatten)]
    pub limits: ImportLimits,
}

pub struct Importer {
    pub options: ImporterOptions,
    gate: Gate,
    scratch: PathBuf,
    /// Tells a server that starts later that the scratch files and unfinished blobs are in use.
    _lock: File,
}

pub struct Job {
    input: Option<ChildStdin>,
    output: JoinHandle<std::io::Result<Output>>,
    time_left: Duration,
    options: ImporterOptions,
    _scratch: TempDir,
    _pass: Pass,
}

impl Importer {
    /// Also says whether no other server uses the data directory.
    pub fn new(data: &Path, options: ImporterOptions) -> Result<(Self, bool), StoreError> {
        let (lock, scratch) = (File::create(data.join("server.lock"))?, std::path::absolute(data.join("scratch"))?);
        let is_alone = lock.try_lock().is_ok();
        if is_alone {
            if scratch.exists() {
                fs::remove_dir_all(&scratch)?;
            }
            lock.unlock()?;
        }
        lock.lock_shared()?;
        fs::create_dir_all(&scratch)?;
        let gate = Gate::new("uploads", options.max_imports, options.import_queue);
        Ok((Self { options, gate, scratch, _lock: lock }, is_alone))
    }

    pub async fn start(&self) -> Result<Job, StoreError> {
        let pass = self.gate.enter().await?;
        let scratch = tempfile::tempdir_in(&self.scratch)?;
        // The file at the program's path may have been replaced by a release with another encoding.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = Command::new(program);
        command
            .arg("import-worker")
            .arg(format!("--memory={}", self.options.import_memory))
            .args(self.options.limits.flags());
        command.env("TMPDIR", scratch.path()).env("TMP", scratch.path()).env("RUST_BACKTRACE", "0");
        // Ctrl-C goes to the terminal's whole process group, but uploads in flight are to finish.
        #[cfg(unix)]
        command.process_group(0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (input, output) = (child.stdin.take(), tokio::spawn(child.wait_with_output()));
        Ok(Job {
            input,
            output,
            time_left: self.options.import_timeout,
            options: self.options,
            _scratch: scratch,
            _pass: pass,
        })
    }
}

impl Job {
    /// Returns false once the child has stopped reading, because it has failed or has all it needs.
    pub async fn feed(&mut self, bytes: &[u8]) -> Result<bool, StoreError> {
        let Some(input) = &mut self.input else { return Ok(false) };
        let started = Instant::now();
        let written = timeout(self.time_left, input.write_all(bytes)).await.map_err(|_| self.too_slow())?;
        self.time_left = self.time_left.saturating_sub(started.elapsed());
        Ok(written.is_ok())
    }

    /// The encoded profile.
    pub async fn finish(&mut self) -> Result<Vec<u8>, StoreError> {
        self.input = None;
        let output = timeout(self.time_left, &mut self.output).await.map_err(|_| self.too_slow())???;
        let message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        let code = output.status.code().and_then(|code| u8::try_from(code).ok());
        let lacks_memory = ["memory allocation", "allocate memory", "out of memory", "temporarily unavailable"];
        Err(match code {
            Some(0) => return Ok(output.stdout),
            _ if message.contains("No space left on device") => StoreError::DiskFull,
            Some(EXIT_UNREADABLE) => ImportError::Unreadable(message).into(),
            Some(EXIT_TOO_LARGE) => ImportError::TooLarge(message).into(),
            _ if message.is_empty() || lacks_memory.iter().any(|sign| message.contains(sign)) => {
                ImportError::past_size(
                    "the memory that the import needs",
                    self.options.import_memory,
                    "--import-memory",
                )
                .into()
            }
            _ => {
                tracing::error!(status = %output.status, message, "an import crashed");
                ImportError::unreadable(
                    "the importer crashed on this file, which is a fault in emberview; the server's log has more",
                )
                .into()
            }
        })
    }

    fn too_slow(&self) -> ImportError {
        let limit = self.options.import_timeout;
        ImportError::TooLarge(format!(
            "the import takes longer than the limit of {limit:?}; --import-timeout raises it"
        ))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.output.abort();
    }
}
