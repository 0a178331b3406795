use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;

use crate::cli::outcome::Outcome;

const EXAMPLES: &str = "Example:
  source <(emberview completions bash)";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, mut command_line: clap::Command) -> Outcome {
        // clap panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command_line, "emberview", &mut script);
        io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
