//! Finds the source files that a profile names in a folder, and attaches them.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::builder::styling::AnsiColor;
use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

use super::client::{Client, Uploaded};
use super::local::{file_failure, open_file};
use super::outcome::{Failure, Outcome, print_notice, warn};
use crate::profile::Profile;
use crate::store::NamedFile;
use crate::store::models::describe::named_files;
use crate::view::SourceText;

/// A file that is not the user's own must agree in this many parts of its path, or else every `lib.rs` and
/// `__init__.py` would be taken for the user's.
const MIN_COMMON_PARTS_FOR_LIBRARIES: usize = 3;
const MAX_PRINTED_FILE_BYTES: u64 = 64 << 20;
/// A search below the folder stops after this many entries, and skips these folders.
const MAX_ENTRIES_SEARCHED: usize = 50_000;
const SKIPPED_FOLDERS: [&str; 4] = ["node_modules", "__pycache__", "site-packages", "target"];

/// A folder, outside of which nothing is read.
pub struct SourceFolder(PathBuf);

/// A file in the folder that may be one that the profile names.
struct Candidate<'a> {
    named: &'a str,
    likeness: Likeness,
}

/// A greater one is the better match.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// The named path is the end of the file's, as when a recorder has cut it short.
    InSubfolder,
    /// The file's path below the folder is the end of the named one, and has this many parts.
    CommonParts(usize),
    Exact,
}

impl SourceFolder {
    pub fn new(folder: &Path) -> Outcome<Self> {
        match folder.canonicalize() {
            Ok(folder) if folder.is_dir() => Ok(Self(folder)),
            _ => Err(file_failure(folder, "--source takes a folder")),
        }
    }

    /// A file that cannot be attached gets a warning, since the profile itself is stored.
    pub fn attach(&self, profile: &Uploaded, recorded_at: Option<SystemTime>, client: &Client) {
        for (path, named) in self.matches(&profile.files) {
            let saved_at = path.metadata().and_then(|file| file.modified()).ok();
            let is_newer = saved_at.zip(recorded_at).is_some_and(|(saved, recorded)| saved > recorded);
            let shown = path.strip_prefix(&self.0).unwrap_or(&path).display();
            match open_file(&path).and_then(|file| client.attach_source(&profile.id, named, file, is_newer)) {
                Ok(()) => print_notice(AnsiColor::Green, "attached", shown),
                Err(Failure::Error(problem)) => warn(format_args!("{shown} is not attached: {problem}")),
                Err(Failure::ClosedPipe) => {}
            }
        }
    }

    /// The text of the first of a profile's `paths` that the folder has.
    pub fn read_first(&self, paths: &[String], profile: &Profile) -> Option<SourceText> {
        let matches = self
            .matches(&named_files(profile))
            .into_iter()
            .map(|(real, named)| (named.to_owned(), real))
            .collect::<BTreeMap<_, _>>();
        paths.iter().find_map(|path| {
            let real = matches
                .get(path)
                .filter(|real| real.metadata().is_ok_and(|file| file.len() <= MAX_PRINTED_FILE_BYTES))?;
            let mut text = String::new();
            DecodeReaderBytesBuilder::new()
                .strip_bom(true)
                .build(File::open(real).ok()?)
                .read_to_string(&mut text)
                .ok()?;
            Some(SourceText { path: path.clone(), text, is_newer: false })
        })
    }

    /// Each file in the folder that the profile names, with that name. If several names lead to one file, it goes to the
    /// name that agrees with it best, and to none on a tie.
    fn matches<'a>(&self, files: &'a [NamedFile]) -> Vec<(PathBuf, &'a str)> {
        let all_files = LazyCell::new(|| self.all_files());
        let mut candidates: BTreeMap<PathBuf, Vec<Candidate>> = BTreeMap::new();
        for file in files {
            let path = Path::new(&file.path);
            let is_cut_short = file.is_own && path.is_relative();
            let in_subfolder = || if is_cut_short { self.only_file_ending_in(path, &all_files) } else { None };
            if let Some((real, likeness)) = self.find(file).or_else(in_subfolder) {
                candidates.entry(real).or_default().push(Candidate { named: &file.path, likeness });
            }
        }
        let mut matches = Vec::new();
        for (path, mut candidates) in candidates {
            let best = candidates.iter().map(|candidate| candidate.likeness).max();
            candidates.retain(|candidate| Some(candidate.likeness) == best);
            if candidates.len() == 1 || best == Some(Likeness::Exact) {
                matches.extend(candidates.iter().map(|candidate| (path.clone(), candidate.named)));
            }
        }
        matches
    }

    /// Tries the path as it is, and then ever shorter ends of it, since the program may have been built elsewhere.
    fn find(&self, file: &NamedFile) -> Option<(PathBuf, Likeness)> {
        let path = file.path.strip_prefix("file://").unwrap_or(&file.path);
        if (file.is_own || Path::new(path).is_absolute())
            && let Some(exact) = self.regular_file(Path::new(path))
        {
            return Some((exact, Likeness::Exact));
        }
        let parts: Vec<&str> = path.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
        let least_parts = if file.is_own { 1 } else { MIN_COMMON_PARTS_FOR_LIBRARIES };
        (least_parts..=parts.len()).rev().find_map(|common_parts| {
            let end: PathBuf = parts[parts.len() - common_parts..].iter().collect();
            Some((self.regular_file(&end)?, Likeness::CommonParts(common_parts)))
        })
    }

    fn only_file_ending_in(&self, end: &Path, all_files: &[PathBuf]) -> Option<(PathBuf, Likeness)> {
        let mut found = all_files.iter().filter(|path| path.ends_with(end));
        let (Some(only), None) = (found.next(), found.next()) else { return None };
        Some((self.regular_file(only)?, Likeness::InSubfolder))
    }

    /// Empty if there are too many, since a file could then have a namesake that was not seen.
    fn all_files(&self) -> Vec<PathBuf> {
        let is_searched = |entry: &DirEntry| {
            let name = entry.file_name();
            entry.depth() == 0 || !is_hidden(name) && !SKIPPED_FOLDERS.iter().any(|&skipped| name == skipped)
        };
        let entries = WalkDir::new(&self.0).into_iter().filter_entry(is_searched).flatten();
        let paths: Vec<PathBuf> = entries.take(MAX_ENTRIES_SEARCHED).map(DirEntry::into_path).collect();
        if paths.len() < MAX_ENTRIES_SEARCHED { paths } else { Vec::new() }
    }

    /// The file's real path, if that is in the folder and no part of it there is hidden.
    fn regular_file(&self, path: &Path) -> Option<PathBuf> {
        let real = self.0.join(path).canonicalize().ok()?;
        let is_visible = !real.strip_prefix(&self.0).ok()?.iter().any(is_hidden);
        (is_visible && real.is_file()).then_some(real)
    }
}

/// `.env`, `.ssh` and the like hold secrets, and no source. A virtual environment is the exception.
fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") && name != ".venv"
}
