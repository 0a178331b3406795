use std::process::ExitCode;

use clap::Args;

use crate::cli::outcome::{Outcome, block_on};
use crate::store::Location;
use crate::store::upkeep::transfer::transfer;

const EXAMPLES: &str = "Example:
  emberview transfer --data /srv/profiles --database postgres://db/emberview --blobs s3://profiles";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Transfer {
    #[command(flatten)]
    location: Location,
}

impl Transfer {
    pub fn run(self) -> Outcome {
        let count = block_on(async { Ok(transfer(&self.location).await?) })?;
        eprintln!("Profiles copied: {count}. The SQLite data is left as it was.");
        Ok(ExitCode::SUCCESS)
    }
}
