use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use crate::cli::outcome::{Outcome, block_on};
use crate::cli::signals::stop_signal;
use crate::store::Location;
use crate::store::upkeep::backup::back_up;

const EXAMPLES: &str = "Example:
  emberview backup /mnt/backups/monday --data /srv/profiles";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Backup {
    /// A new directory, which `serve --data` can use as it is
    target: PathBuf,
    #[command(flatten)]
    location: Location,
}

impl Backup {
    pub fn run(self) -> Outcome {
        block_on(async { Ok(back_up(&self.location, &self.target, stop_signal()?).await.map(|()| ExitCode::SUCCESS)?) })
    }
}
