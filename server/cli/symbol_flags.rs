//! Where the command line looks for the symbols of frames that have only an address.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use clap::Args;
use tempfile::NamedTempFile;
use ureq::http::StatusCode;

use super::attach::SourceFolder;
use super::client::agent_for;
use super::local::file_failure;
use super::outcome::{Outcome, warn};
use crate::binary::{Download, SymbolSearch};

const MAX_REDIRECTS: u32 = 5;

#[derive(Args)]
#[command(next_help_heading = "Symbols")]
pub struct SymbolFlags {
    /// A folder with binaries and debug files, which are matched by build id
    #[arg(long = "symbols", value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// A debuginfod server to ask for the builds that are not on this computer
    #[arg(long, env = "EMBERVIEW_DEBUGINFOD", value_name = "URL")]
    debuginfod: Option<String>,
}

impl SymbolFlags {
    /// Source maps are looked for below `source`.
    pub fn search(&self, source: Option<Arc<SourceFolder>>) -> Outcome<Arc<SymbolSearch>> {
        if let Some(missing) = self.folders.iter().find(|folder| !folder.exists()) {
            return Err(file_failure(missing, "--symbols names a folder that does not exist"));
        }
        let server = self.debuginfod.as_ref().map(|url| url.trim_end_matches('/').to_owned());
        let download = server.filter(|url| !url.is_empty()).map(downloads_from);
        let mut search = SymbolSearch::on_this_computer(self.folders.clone(), download);
        search.find_source_map = source.map(|folder| Box::new(move |script: &str| folder.source_map(script)) as _);
        Ok(Arc::new(search))
    }
}

fn downloads_from(server: String) -> Download {
    let agent = agent_for(&server, MAX_REDIRECTS);
    let has_failed = AtomicBool::new(false);
    Box::new(move |build_id, kind| {
        let folder = dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("emberview/debuginfod").join(build_id);
        let path = folder.join(kind);
        if path.is_file() || has_failed.load(Relaxed) {
            return Some(path);
        }
        let fetch = || -> Result<(), ureq::Error> {
            let reply = agent.get(format!("{server}/buildid/{build_id}/{kind}")).call()?;
            match reply.status() {
                StatusCode::OK => {}
                StatusCode::NOT_FOUND => return Ok(()),
                status => return Err(ureq::Error::StatusCode(status.as_u16())),
            }
            std::fs::create_dir_all(&folder)?;
            let mut file = NamedTempFile::new_in(&folder)?;
            io::copy(&mut reply.into_body().into_reader(), &mut file)?;
            Ok(file.persist(&path).map(drop).map_err(io::Error::from)?)
        };
        if let Err(error) = fetch() {
            has_failed.store(true, Relaxed);
            warn(format_args!("no symbols can be fetched from {server}: {error}"));
        }
        Some(path)
    })
}
