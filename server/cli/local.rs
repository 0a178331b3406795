//! Files that the user names. `-` is standard input or output.

use std::fs::File;
use std::path::Path;

use super::outcome::{Failure, Outcome, fail};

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
