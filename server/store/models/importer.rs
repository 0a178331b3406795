//! Runs each import in a child process, so that no file can take the server down and the memory
//! goes back afterwards.
//!
//! Ending the process also ends demangler threads that stall, which nothing else can stop.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{ExitStatus, Output, Stdio};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use clap::Args;
use futures_util::{Stream, TryStreamExt};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::cache::{Beside, ProfileCache};
use crate::binary::Contents;
use crate::budget::Reservation;
use crate::limits::{ImportLimits, default_memory, parse_duration, parse_size};
use crate::profile::ImportError;
use crate::profile::encoding::{self, Footprint};
use crate::store::{Gate, Permit, StoreError};

const DEFAULT_MEMORY: u64 = 8 << 30;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// The child's exit code when it fails. Its message is on standard error, and may quote the file.
#[derive(Clone, Copy)]
pub enum WorkerExit {
    Unreadable = 2,
    TooLarge = 3,
    DiskFull = 4,
    OutOfMemory = 5,
    SystemFailed = 6,
}

/// What a child process does with the file that it is fed.
#[derive(Clone, Copy)]
pub enum Task<'a> {
    /// It writes the encoded model. `symbols` is a folder of symbol files.
    Import { symbols: Option<&'a Path>, beside: &'a Beside },
    /// It writes an [`InspectedFile`] as JSON.
    InspectSymbols,
    /// It reads the code that is wanted, and writes its instructions. Both are JSON.
    Disassemble { symbols: &'a Path },
}

/// What a child process has written.
pub struct ChildOutput {
    pub bytes: Bytes,
    /// For a model: the memory in which it may be loaded.
    pub reservation: Option<Arc<Reservation>>,
}

#[derive(Serialize, Deserialize)]
pub struct InspectedFile {
    pub build_id: String,
    pub contents: Contents,
    /// See `ElfFile::useful_bytes`.
    pub useful_bytes: u64,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
pub struct ImporterOptions {
    /// Largest upload, 4GiB by default. Only if given does it bound a tar archive, such as a folder
    #[arg(long, env = "EMBERVIEW_MAX_UPLOAD", value_name = "SIZE", value_parser = parse_size)]
    pub max_upload: Option<u64>,
    /// Most memory for one import
    #[arg(long, env = "EMBERVIEW_IMPORT_MEMORY", value_name = "SIZE", default_value = "8GiB", value_parser = parse_size)]
    pub import_memory: u64,
    /// Longest time for one import, not counting the wait for its upload
    #[arg(long, env = "EMBERVIEW_IMPORT_TIMEOUT", value_name = "TIME", default_value = "10m", value_parser = parse_duration)]
    pub import_timeout: Duration,
    /// Most memory for one profile once it is loaded
    #[arg(long, env = "EMBERVIEW_MAX_MODEL", value_name = "SIZE", default_value = default_memory(16 << 30, 4), value_parser = parse_size)]
    pub max_model: u64,
    /// Most uploads that arrive at a time; more get 503
    #[arg(long, env = "EMBERVIEW_MAX_UPLOADS", value_name = "N", default_value_t = 128)]
    pub max_uploads: usize,
    /// Most imports at a time
    #[arg(long, env = "EMBERVIEW_MAX_IMPORTS", value_name = "N", default_value_t = 4)]
    pub max_imports: usize,
    /// Most uploads that wait for their turn; more get 503
    #[arg(long, env = "EMBERVIEW_IMPORT_QUEUE", value_name = "N", default_value_t = 32)]
    pub import_queue: usize,
    #[command(flatten)]
    pub limits: ImportLimits,
}

impl ImporterOptions {
    /// For a file that was accepted once, and so must open whatever the limits on new uploads are now.
    pub fn for_stored_file(self) -> Self {
        Self {
            import_memory: self.import_memory.max(DEFAULT_MEMORY),
            import_timeout: self.import_timeout.max(DEFAULT_TIMEOUT),
            limits: ImportLimits::NONE,
            ..self
        }
    }
}

pub struct Importer {
    pub options: ImporterOptions,
    /// Limits the uploads that are arriving, whether or not their import has started.
    pub uploads: Gate,
    /// Limits the child processes.
    pub imports: Gate,
    pub scratch: PathBuf,
    cache: Arc<ProfileCache>,
    /// Whether no other server was using the data directory.
    pub started_alone: bool,
    /// Tells a server that starts later that the scratch files and unfinished blobs are in use.
    _lock: File,
}

/// One running child process. Dropping the job kills the child.
pub struct ImportJob {
    input: Option<ChildStdin>,
    output: JoinHandle<Result<EndedChild, StoreError>>,
    time_left: Duration,
    options: ImporterOptions,
    _scratch: TempDir,
    _permit: Permit,
}

struct EndedChild {
    output: Output,
    reservation: Option<Arc<Reservation>>,
}

/// A model starts with its footprint. The rest stays in the child until the server has set that much memory aside.
async fn receive_model(mut child: Child, cache: Arc<ProfileCache>, beside: Beside) -> Result<EndedChild, StoreError> {
    let (Some(mut model), mut bytes) = (child.stdout.take(), Vec::new()) else {
        return Err(StoreError::Failed("an import's output is not piped".into()));
    };
    let read_model = async {
        (&mut model).take(Footprint::MAX_ENCODED_BYTES).read_to_end(&mut bytes).await?;
        let reservation = cache.reserve(encoding::stated_footprint(&bytes), &beside).await?;
        model.read_to_end(&mut bytes).await?;
        Ok::<_, StoreError>(Some(reservation))
    };
    let (reservation, output) = tokio::try_join!(read_model, async { Ok(child.wait_with_output().await?) })?;
    Ok(EndedChild { output: Output { stdout: bytes, ..output }, reservation })
}

/// The command for a child process, which is killed when its handle is dropped.
pub(in crate::store) fn own_program() -> std::io::Result<Command> {
    // The file at the program's path may have been replaced by a release with another encoding.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.env("RUST_BACKTRACE", "0").kill_on_drop(true);
    // Ctrl-C goes to the terminal's whole process group, but uploads in flight are to finish.
    #[cfg(unix)]
    command.process_group(0);
    Ok(command)
}

/// With the usual 64 KiB, the server and its child would wake each other thousands of times a second.
#[cfg(target_os = "linux")]
fn widen_pipes(child: &Child) {
    use std::os::fd::AsFd;

    const PIPE_BYTES: usize = 1 << 20;
    for pipe in child.stdin.iter().map(AsFd::as_fd).chain(child.stdout.iter().map(AsFd::as_fd)) {
        // The system may allow less, and the usual size works too.
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES);
    }
}

impl Importer {
    pub fn new(data: &Path, options: ImporterOptions, cache: Arc<ProfileCache>) -> Result<Self, StoreError> {
        let lock = File::create(data.join("server.lock"))?;
        let scratch = std::path::absolute(data.join("scratch"))?;
        // Every running server holds a shared lock, so the exclusive lock is free only if no other server runs.
        let is_alone = lock.try_lock().is_ok();
        if is_alone {
            if scratch.exists() {
                fs::remove_dir_all(&scratch)?;
            }
            lock.unlock()?;
        }
        lock.lock_shared()?;
        fs::create_dir_all(&scratch)?;
        Ok(Self {
            options,
            uploads: Gate::new("uploads", options.max_uploads, 0),
            imports: Gate::new("uploads", options.max_imports, options.import_queue),
            scratch,
            cache,
            started_alone: is_alone,
            _lock: lock,
        })
    }

    /// `permit` is from [`Self::imports`].
    pub fn start(&self, permit: Permit, options: ImporterOptions, task: Task) -> Result<ImportJob, StoreError> {
        fs::create_dir_all(&self.scratch)?;
        let scratch = tempfile::tempdir_in(&self.scratch)?;
        let mut command = own_program()?;
        command
            .arg("import-worker")
            .arg(format!("--memory={}", options.import_memory))
            .arg(format!("--max-model={}", options.max_model))
            .args(options.limits.flags());
        match task {
            Task::Import { symbols: Some(folder), .. } => _ = command.arg("--symbols").arg(folder),
            Task::Import { symbols: None, .. } => {}
            Task::InspectSymbols => _ = command.arg("--inspect-symbols"),
            Task::Disassemble { symbols } => _ = command.arg("--disassemble").arg("--symbols").arg(symbols),
        }
        command.env("TMPDIR", scratch.path()).env("TMP", scratch.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        #[cfg(target_os = "linux")]
        widen_pipes(&child);
        let input = child.stdin.take();
        let output = match task {
            Task::Import { beside, .. } => tokio::spawn(receive_model(child, self.cache.clone(), beside.clone())),
            Task::InspectSymbols | Task::Disassemble { .. } => {
                tokio::spawn(async { Ok(EndedChild { output: child.wait_with_output().await?, reservation: None }) })
            }
        };
        Ok(ImportJob { input, output, time_left: options.import_timeout, options, _scratch: scratch, _permit: permit })
    }
}

impl ImportJob {
    /// Feeds the child a whole file, and returns what it has written.
    pub async fn run(mut self, file: impl Stream<Item = Result<Bytes, StoreError>>) -> Result<ChildOutput, StoreError> {
        let mut file = pin!(file);
        while let Some(bytes) = file.try_next().await?
            && self.feed(&bytes).await?
        {}
        self.finish().await
    }

    /// Returns false once the child has stopped reading, because it has failed or has all it needs.
    pub async fn feed(&mut self, bytes: &[u8]) -> Result<bool, StoreError> {
        let Some(input) = &mut self.input else { return Ok(false) };
        let started = Instant::now();
        let written = timeout(self.time_left, input.write_all(bytes)).await.map_err(|_| self.too_slow())?;
        self.time_left = self.time_left.saturating_sub(started.elapsed());
        Ok(written.is_ok())
    }

    /// Ends the child's input, waits for the child, and returns what it has written.
    pub async fn finish(&mut self) -> Result<ChildOutput, StoreError> {
        self.input = None;
        let joined = timeout(self.time_left, &mut self.output).await.map_err(|_| self.too_slow())?;
        let EndedChild { output, reservation } = joined??;
        if output.status.success() {
            return Ok(ChildOutput { bytes: output.stdout.into(), reservation });
        }
        Err(self.failure(output.status, String::from_utf8_lossy(&output.stderr).trim().to_owned()))
    }

    fn failure(&self, status: ExitStatus, message: String) -> StoreError {
        let exited_with = |exit: WorkerExit| status.code() == Some(exit as i32);
        if exited_with(WorkerExit::Unreadable) {
            ImportError::Unreadable(message).into()
        } else if exited_with(WorkerExit::TooLarge) {
            ImportError::TooLarge(message).into()
        } else if exited_with(WorkerExit::DiskFull) {
            StoreError::DiskFull
        } else if exited_with(WorkerExit::SystemFailed) {
            StoreError::Unavailable(format!("an import cannot use its temporary files: {message}"))
        } else if exited_with(WorkerExit::OutOfMemory) || status.code().is_none() {
            // A failed allocation aborts the child, and the system kills a child that takes too much memory.
            tracing::warn!(%status, report = message, "an import ran out of memory");
            ImportError::past_size("the memory that the import needs", self.options.import_memory, "--import-memory")
                .into()
        } else {
            tracing::error!(%status, report = message, "an import crashed");
            let message = "the importer crashed on this file, which is a fault in emberview; the server's log has more";
            ImportError::unreadable(message).into()
        }
    }

    fn too_slow(&self) -> ImportError {
        let limit = self.options.import_timeout;
        ImportError::TooLarge(format!(
            "the import takes longer than the limit of {limit:?}; --import-timeout raises it"
        ))
    }
}

impl Drop for ImportJob {
    fn drop(&mut self) {
        self.output.abort();
    }
}
