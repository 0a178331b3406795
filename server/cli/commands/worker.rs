//! The child process in which the server imports a file: the file comes in, and the model goes out.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use crate::binary::{ElfFile, SymbolSearch};
use crate::cli::memory::cap_child_memory;
use crate::cli::outcome::Outcome;
use crate::cli::signals::survive_file_size_limit;
use crate::import::{WantedCode, import};
use crate::limits::ImportLimits;
use crate::profile::ImportError;
use crate::store::models::importer::{InspectedFile, WorkerExit};
use crate::view::{LoadedProfile, stored};

#[derive(Args)]
pub struct Worker {
    #[arg(long)]
    memory: u64,
    #[arg(long)]
    max_model: u64,
    /// A folder with the symbol files for the import
    #[arg(long)]
    symbols: Option<PathBuf>,
    /// The file is a binary or debug file, and its description goes out
    #[arg(long)]
    inspect_symbols: bool,
    /// The input names code in the symbol files, and its instructions go out
    #[arg(long)]
    disassemble: bool,
    #[command(flatten)]
    limits: ImportLimits,
}

impl Worker {
    pub fn run(self) -> Outcome {
        let Err(error) = self.import() else { return Ok(ExitCode::SUCCESS) };
        eprintln!("{error}");
        let exit = match error {
            ImportError::Unreadable(_) => WorkerExit::Unreadable,
            ImportError::TooLarge(_) => WorkerExit::TooLarge,
            ImportError::System(error) => match error.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => WorkerExit::DiskFull,
                // Starting a thread fails with `WouldBlock` when there is no memory for its stack.
                ErrorKind::OutOfMemory | ErrorKind::WouldBlock => WorkerExit::OutOfMemory,
                _ => WorkerExit::SystemFailed,
            },
        };
        Ok(ExitCode::from(exit as u8))
    }

    fn import(&self) -> Result<(), ImportError> {
        tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?
            .block_on(async { survive_file_size_limit() })?;
        // rayon's threads are started before memory is limited, since rayon panics if it cannot start them later.
        rayon::ThreadPoolBuilder::new().build_global().map_err(|_| io::Error::from(ErrorKind::OutOfMemory))?;
        cap_child_memory(self.memory);
        if self.inspect_symbols {
            return inspect_symbols();
        }
        let symbols = self.symbols.clone().map(SymbolSearch::in_folder).unwrap_or_default();
        if self.disassemble {
            let wanted: WantedCode = serde_json::from_reader(io::stdin().lock()).map_err(io::Error::from)?;
            return Ok(serde_json::to_writer(io::BufWriter::new(io::stdout()), &wanted.disassemble(&symbols))
                .map_err(io::Error::from)?);
        }
        let loaded = LoadedProfile::new(import(Box::new(io::stdin()), self.limits, symbols.into())?);
        if loaded.footprint.counted_bytes() > self.max_model {
            return Err(ImportError::past_size("the profile, once loaded,", self.max_model, "--max-model"));
        }
        Ok(stored::encode(loaded, io::stdout().lock())?)
    }
}

fn inspect_symbols() -> Result<(), ImportError> {
    let mut copy = tempfile::NamedTempFile::new()?;
    io::copy(&mut io::stdin(), copy.as_file_mut())?;
    let file = ElfFile::open(copy.path()).ok_or_else(|| {
        ImportError::unreadable("this is not a whole ELF file; send a Linux binary or its debug file, uncompressed")
    })?;
    if file.build_id.is_empty() {
        return Err(ImportError::unreadable(
            "the file has no build id, by which a profile could be matched with it; link it with `-Wl,--build-id`",
        ));
    }
    if file.contents.has_lines && !file.has_readable_lines() {
        return Err(ImportError::unreadable(
            "the file's debug information is damaged, and gives no lines; copy or build the file again, \
             or send it without that, after `strip --strip-debug`",
        ));
    }
    let inspected =
        InspectedFile { useful_bytes: file.useful_bytes(), build_id: file.build_id, contents: file.contents };
    Ok(serde_json::to_writer(io::stdout(), &inspected).map_err(io::Error::from)?)
}
