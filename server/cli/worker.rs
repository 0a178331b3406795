//! The child process in which the server imports a file: the file comes in, and the model goes out.

use std::io;
use std::process::ExitCode;

use clap::Args;

use super::Outcome;
use crate::import::import;
use crate::limits::ImportLimits;
use crate::profile::{ImportError, encoding};
use crate::store::importer::{EXIT_TOO_LARGE, EXIT_UNREADABLE};

#[derive(Args)]
pub struct Worker {
    #[arg(long)]
    memory: u64,
    #[command(flatten)]
    limits: ImportLimits,
}

impl Worker {
    pub fn run(self) -> Outcome {
        // This fails only where a lower limit is set already.
        #[cfg(unix)]
        let _ = (rlimit::Resource::DATA.set(self.memory, self.memory), rlimit::Resource::CORE.set(0, 0));
        match import(Box::new(io::stdin()), self.limits) {
            Ok(profile) => {
                encoding::encode(&profile, io::stdout().lock())?;
                Ok(ExitCode::SUCCESS)
            }
            Err(error) => {
                eprintln!("{error}");
                Ok(ExitCode::from(if matches!(error, ImportError::TooLarge(_)) {
                    EXIT_TOO_LARGE
                } else {
                    EXIT_UNREADABLE
                }))
            }
        }
    }
}
