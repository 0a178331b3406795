use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;

use crate::cli::outcome::{Outcome, block_on};
use crate::cli::terminal::printable;
use crate::store::upkeep::check::check;
use crate::store::{Location, StoreError};

const EXAMPLES: &str = "Example:
  emberview check --data /srv/profiles

It exits with 1 if anything is damaged. It mends nothing, and servers may go on running.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    #[command(flatten)]
    location: Location,
}

impl Check {
    pub fn run(self) -> Outcome {
        let mut faults = 0;
        let mut report = |fault: String| {
            faults += 1;
            let _ = writeln!(io::stdout(), "damaged: {}", printable(&fault));
        };
        match block_on(async { Ok(check(&self.location, &mut report).await) })? {
            Ok(profiles) => _ = writeln!(io::stdout(), "Profiles checked: {profiles}. Faults: {faults}."),
            Err(StoreError::Damaged(fault)) => report(fault),
            Err(error) => return Err(error.into()),
        }
        Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
