use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Args, CommandFactory};

use super::{Cli, Outcome};

const EXAMPLES: &str = "Example:
  source <(emberview completions bash)";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Outcome {
        // clap panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "emberview", &mut script);
        io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
