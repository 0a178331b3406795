//! Views of files, without a server.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use clap::Args;

use super::view_flags::ViewFlags;
use super::{Failure, Outcome, fail, warn};
use crate::filter::built_in;
use crate::import::import;
use crate::limits::{ImportLimits, ViewLimits};
use crate::view::{self, Open, Params, Request};

#[derive(Args)]
#[command(mut_arg("base", |flag| flag.help("A second file to compare against")))]
pub struct Local {
    #[command(flatten)]
    pub view: ViewFlags,
    #[command(flatten)]
    import_limits: ImportLimits,
    #[command(flatten)]
    view_limits: ViewLimits,
}

pub fn is_standard(path: &Path) -> bool {
    path == "-"
}

pub fn about_file(path: &Path, problem: impl std::fmt::Display) -> Failure {
    fail(format_args!("{}: {problem}", file_label(path)))
}

pub fn file_label(path: &Path) -> String {
    if is_standard(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn file_name(path: &Path) -> String {
    path.file_name()
        .filter(|_| !is_standard(path))
        .map_or("standard input".into(), |name| name.to_string_lossy().into())
}

pub fn open_file(path: &Path) -> Outcome<File> {
    if path.is_dir() {
        return Err(about_file(path, "this is a directory; name the profile in it, or a tar archive of several"));
    }
    File::open(path).map_err(|error| about_file(path, format_args!("{error}; check the path")))
}

impl Local {
    pub fn request(&self, path: &Path) -> Outcome<Request> {
        let params = Params::parse(self.view.0.iter().cloned())?;
        let (catalog, limits) = (built_in().to_vec(), self.view_limits);
        view::rules(&params, &catalog, limits)?;
        let base = params.base.as_ref().map(|base| self.load(Path::new(base))).transpose()?;
        Ok(Request { main: self.load(path)?, base, params, catalog, limits })
    }

    fn load(&self, path: &Path) -> Outcome<Arc<Open>> {
        let raw: Box<dyn Read + Send> =
            if is_standard(path) { Box::new(io::stdin()) } else { Box::new(open_file(path)?) };
        let profile = import(raw, self.import_limits).map_err(|error| about_file(path, error))?;
        for warning in &profile.about.warnings {
            warn(format_args!("{}: {warning}", file_label(path)));
        }
        Ok(Arc::new(Open::new(profile)))
    }
}
