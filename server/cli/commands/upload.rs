use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;

use crate::binary::SymbolSearch;
use crate::cli::address::ProfileLink;
use crate::cli::attach::{SourceFolder, attach_instructions};
use crate::cli::client::{Client, Uploaded};
use crate::cli::function_names::take_names;
use crate::cli::local::{failure_in_file, file_label, file_name, file_to_upload, symbol_file_beside};
use crate::cli::location::keys_on_server;
use crate::cli::outcome::{Outcome, warn};
use crate::cli::symbol_flags::SymbolFlags;
use crate::cli::terminal::printable;
use crate::cli::view_flags::ViewFlags;
use crate::view::Params;

/// The formats whose samples have the addresses of instructions.
const WITH_ADDRESSES: [&str; 4] = ["perf-data", "pprof", "firefox", "otlp"];
const EXAMPLES: &str = "Examples:
  emberview upload cpu.pb.gz --server https://profiles.example.com --tag branch=main
  emberview upload perf.data --source . --name nightly --preset hide_libc

EMBERVIEW_TOKEN holds the token, for a server that needs one. Every view parameter is a flag here.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Upload {
    /// The server's address
    #[arg(long, env = "EMBERVIEW_SERVER", value_name = "URL", default_value = "http://127.0.0.1:7878")]
    server: String,
    #[command(flatten)]
    files: Files,
}

#[derive(Args)]
#[command(mut_arg("base", |flag| flag.help("The id or link of a profile to compare against")))]
pub struct Files {
    /// Profiles: files, - for standard input, or addresses to download
    #[arg(required = true, value_name = "FILE")]
    pub paths: Vec<PathBuf>,
    /// The profile's name; the file's by default
    #[arg(long)]
    name: Option<String>,
    /// A tag to find the profile by
    #[arg(long, value_name = "KEY=VALUE")]
    tag: Vec<String>,
    /// Its place in a history, such as 2026-01-31T12:00:00Z; now by default
    #[arg(long)]
    time: Option<String>,
    /// Attach the source files that the profile names from below this folder
    #[arg(long, value_name = "DIR")]
    pub source: Option<PathBuf>,
    #[command(flatten)]
    view: ViewFlags,
    #[command(flatten)]
    symbols: SymbolFlags,
}

impl Upload {
    pub fn run(self) -> Outcome {
        self.files.upload(&Client::new(&self.server), |_| {})
    }
}

impl Files {
    /// Prints each link, and hands it to `on_link`. One file's failure does not stop the others.
    pub fn upload(mut self, client: &Client, mut on_link: impl FnMut(&str)) -> Outcome {
        if let Some(id) = ProfileLink::parse(self.view.get("base").unwrap_or("")).map(|link| link.id.to_owned()) {
            self.view.set("base", &id);
        }
        // A mistake in the view's flags is reported once, before any file is sent.
        let names = take_names(&mut self.view);
        Params::parse(self.view.pairs.iter().cloned())?;
        self.view.pairs.extend(self.tag.into_iter().map(|tag| ("tag".into(), tag)));
        self.view.pairs.extend(self.time.map(|time| ("time".into(), time)));
        let source_folder = self.source.as_deref().map(SourceFolder::new).transpose()?.map(Arc::new);
        let symbols = self.symbols.search(source_folder.clone())?;
        let mut code = ExitCode::SUCCESS;
        let symbol_files: Vec<PathBuf> = self.paths.iter().filter_map(|path| symbol_file_beside(path)).collect();
        for path in self.paths.iter().filter(|path| !symbol_files.contains(path)) {
            self.view.set("name", &self.name.clone().unwrap_or_else(|| file_name(path)));
            let uploaded = upload_profile(path, &self.view.pairs, &symbols, client);
            match uploaded.and_then(|(profile, file)| {
                Ok((Uploaded { url: keys_on_server(&profile, &names, client)?, ..profile }, file))
            }) {
                Ok((profile, file)) => {
                    let recorded_at = path.metadata().and_then(|file| file.modified()).ok();
                    // Instructions are as private as source, so they go only where source goes.
                    if source_folder.as_ref().is_some_and(|folder| folder.attach(&profile, recorded_at, client))
                        && WITH_ADDRESSES.contains(&profile.format.as_str())
                        && (&file).rewind().is_ok()
                    {
                        attach_instructions(file, &profile.id, &symbols, client);
                    }
                    let link = printable(&profile.url);
                    // The other files are still wanted if nobody reads their links.
                    let _ = writeln!(io::stdout(), "{link}");
                    on_link(&link);
                }
                Err(failure) => code = failure.report(),
            }
        }
        Ok(code)
    }
}

/// Also returns the file that was sent.
pub fn upload_profile(
    path: &Path,
    query: &[(String, String)],
    symbols: &Arc<SymbolSearch>,
    client: &Client,
) -> Outcome<(Uploaded, File)> {
    let file = file_to_upload(path, symbols)?;
    let profile = client.upload(file.try_clone()?, &file_label(path), query);
    let profile = profile.map_err(|failure| failure_in_file(path, failure))?;
    profile.warnings.iter().for_each(|warning| warn(format_args!("{}: {warning}", file_label(path))));
    Ok((profile, file))
}
