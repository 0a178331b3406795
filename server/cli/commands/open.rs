use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::serve::Serve;
use super::upload::Files;
use crate::cli::address::{ProfileLink, address_in};
use crate::cli::client::Client;
use crate::cli::local::{is_standard_stream, open_file};
use crate::cli::outcome::{Outcome, block_on, fail, warn};
use crate::cli::terminal::printable;

const EXAMPLES: &str = "Examples:
  emberview open trace.json.gz
  emberview open traces/          # a folder of ranks opens as one job
  emberview 'http://localhost:6060/debug/pprof/profile?seconds=10'
  perf record --call-graph dwarf ./app && emberview open perf.data --preset hide_libc

If no server is running at --listen, this starts one, which runs until Ctrl-C. BROWSER chooses the browser.
Every view parameter is a flag here, and so is every flag of `emberview serve`.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Open {
    #[command(flatten)]
    files: Files,
    /// Attach no source files; by default they come from below the working folder
    #[arg(long, conflicts_with = "source", help_heading = None)]
    no_source: bool,
    #[command(flatten)]
    serve: Serve,
}

/// Of the flags of `serve`, the help shows only where the server listens and keeps its data.
pub fn hide_server_flags(open: clap::Command) -> clap::Command {
    let serve = Serve::augment_args(clap::Command::new("serve"));
    let hidden = serve.get_arguments().map(|flag| flag.get_id().as_str()).filter(|id| !["listen", "data"].contains(id));
    hidden.fold(open, |open, id| open.mut_arg(id, |flag| flag.hide(true)))
}

/// The command that makes a link to this computer work on the one that an SSH session is from.
fn forwarding_command(link: &str) -> Option<String> {
    let (connection, address) = (std::env::var("SSH_CONNECTION").ok()?, link.parse::<ureq::http::Uri>().ok()?);
    let [_, _, host, ssh_port] = connection.split(' ').collect::<Vec<_>>()[..] else { return None };
    let (listening, port) = (address.host()?, address.port_u16()?);
    let user = std::env::var("USER").map(|user| format!("{user}@")).unwrap_or_default();
    let ssh_port = if ssh_port == "22" { String::new() } else { format!(" -p {ssh_port}") };
    Some(format!("ssh -N -L {port}:{listening}:{port}{ssh_port} {user}{host}"))
}

fn open_in_browser(link: &str) {
    let has_browser = std::env::var_os("BROWSER").is_some_and(|browser| !browser.is_empty());
    if let Some(command) = forwarding_command(link) {
        eprintln!(
            "This is an SSH session. To open the link, first run this on your own computer:\n  {}",
            printable(&command)
        );
        if !has_browser {
            return;
        }
    }
    let opened = match std::env::var("BROWSER") {
        Ok(browser) if !browser.is_empty() => open::with_detached(link, browser),
        _ => open::that_detached(link),
    };
    if opened.is_err() {
        warn("no browser could be started; open the link yourself");
    }
}

impl Open {
    pub fn run(mut self) -> Outcome {
        if !self.no_source {
            self.files.source.get_or_insert_with(|| ".".into());
        }
        let is_page = |path: &mut PathBuf| {
            address_in(path)
                .is_some_and(|address| ProfileLink::parse(address).or(ProfileLink::parse_short(address)).is_some())
        };
        self.files.paths.extract_if(.., is_page).for_each(|page| open_in_browser(&page.to_string_lossy()));
        if self.files.paths.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        // A missing file is reported before a server starts. Other paths are not opened yet, because
        // opening and closing a named pipe would cut its writer off.
        for path in self
            .files
            .paths
            .iter()
            .filter(|path| !is_standard_stream(path) && address_in(path).is_none() && !path.exists())
        {
            open_file(path)?;
        }
        let running = Client::new(&self.serve.web.listen);
        if running.is_up() {
            return self.files.upload(&running, open_in_browser);
        }
        block_on(async {
            let server = self.serve.start().await?;
            let client = Client::new(&server.address.to_string());
            let upload = tokio::task::spawn_blocking(move || {
                let mut opened = 0;
                let code = self.files.upload(&client, |link| {
                    opened += 1;
                    open_in_browser(link);
                });
                code.map(|code| (code, opened))
            });
            let (code, opened): (ExitCode, _) = upload.await.map_err(fail)??;
            if opened > 0 {
                eprintln!("Serving until Ctrl-C.");
                server.finished().await?;
            }
            Ok(code)
        })
    }
}
