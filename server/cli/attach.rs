//! Finds the source files that a profile names in a folder, and attaches them.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::builder::styling::AnsiColor;
use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

use super::client::{Client, Uploaded};
use super::local::{file_failure, open_file};
use super::outcome::{Failure, Outcome, print_notice, warn};
use crate::binary::SymbolSearch;
use crate::import::{WantedCode, import_file, source_maps};
use crate::limits::ImportLimits;
use crate::profile::{FrameId, Origin, Profile, StringId};
use crate::store::NamedFile;
use crate::store::models::describe::named_files;
use crate::view::SourceText;
use crate::view::engine::tables::weights::frame_magnitudes;

/// A file that is not the user's own must agree in this many parts of its path, or else every `lib.rs` and
/// `__init__.py` would be taken for the user's.
const MIN_COMMON_PARTS_FOR_LIBRARIES: usize = 3;
const MAX_READ_BYTES: u64 = 256 << 20;
/// What a server takes of one source file by default.
const MAX_INSTRUCTION_BYTES: usize = 2 << 20;
/// A search below the folder stops after this many entries, and skips these folders.
const MAX_ENTRIES_SEARCHED: usize = 50_000;
const SKIPPED_FOLDERS: [&str; 4] = ["node_modules", "__pycache__", "site-packages", "target"];

/// A folder, outside of which nothing is read.
pub struct SourceFolder {
    root: PathBuf,
    /// The texts that the source maps which were found have of their sources, by path.
    mapped_texts: Mutex<BTreeMap<String, String>>,
}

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
            Ok(folder) if folder.is_dir() => Ok(Self { root: folder, mapped_texts: Mutex::default() }),
            _ => Err(file_failure(folder, "--source takes a folder")),
        }
    }

    fn mapped_texts(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.mapped_texts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The JSON of the map that a script names as its `sourceMappingURL`. Both files must be in the folder.
    pub fn source_map(&self, script: &str) -> Option<Vec<u8>> {
        let (real, _) =
            self.find(&NamedFile { path: script.split('?').next()?.into(), is_own: !script.contains("node_modules") })?;
        let reference = sourcemap::locate_sourcemap_reference_slice(read_text(&real)?.as_bytes()).ok()??;
        let json = match reference.get_url().strip_prefix("data:") {
            Some(data) => BASE64_STANDARD.decode(data.split_once("base64,")?.1).ok()?,
            None => {
                let name = percent_encoding::percent_decode_str(reference.get_url()).decode_utf8_lossy();
                read_text(&self.regular_file(&real.parent()?.join(&*name))?)?.into_bytes()
            }
        };
        for map in source_maps::parse(&json).iter() {
            let texts = map.sources().zip(map.source_contents());
            self.mapped_texts().extend(
                texts.filter_map(|(source, text)| Some((source_maps::source_path(script, source), text?.into()))),
            );
        }
        Some(json)
    }

    /// Returns whether any file is attached. One that cannot be gets a warning, since the profile itself is stored.
    pub fn attach(&self, profile: &Uploaded, recorded_at: Option<SystemTime>, client: &Client) -> bool {
        let (mapped, mut count) = (self.mapped_texts(), 0);
        let mut report = |shown: &str, outcome: Outcome<()>| match outcome {
            Ok(()) => {
                print_notice(AnsiColor::Green, "attached", shown);
                count += 1;
            }
            Err(Failure::Error(problem)) => warn(format_args!("{shown} is not attached: {problem}")),
            Err(Failure::ClosedPipe) => {}
        };
        let (from_maps, on_disk): (Vec<_>, Vec<_>) =
            profile.files.iter().cloned().partition(|file| mapped.contains_key(&file.path));
        for NamedFile { path, .. } in &from_maps {
            report(
                &format!("{path}, from its source map"),
                client.attach_text(&profile.id, path, mapped[path].as_bytes()),
            );
        }
        let matches = self.matches(&on_disk);
        for (path, named) in &matches {
            let saved_at = path.metadata().and_then(|file| file.modified()).ok();
            let is_newer = saved_at.zip(recorded_at).is_some_and(|(saved, recorded)| saved > recorded);
            let outcome = open_file(path).and_then(|file| client.attach_source(&profile.id, named, file, is_newer));
            report(&path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy(), outcome);
        }
        if let Some(own) =
            profile.files.iter().find(|file| file.is_own).filter(|_| matches.is_empty() && from_maps.is_empty())
        {
            warn(format_args!(
                "no source file, such as {}, is below {}; name its folder with --source",
                own.path,
                self.root.display()
            ));
        }
        count > 0
    }

    /// The text of the first of a profile's `paths` that a source map or the folder has.
    pub fn read_first(&self, paths: &[String], profile: &Profile) -> Option<SourceText> {
        let files = named_files(profile);
        let matches: BTreeMap<&str, PathBuf> =
            self.matches(&files).into_iter().map(|(real, named)| (named, real)).collect();
        paths.iter().find_map(|path| {
            let text = self.mapped_texts().get(path).cloned().or_else(|| read_text(matches.get(path.as_str())?))?;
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
        let entries = WalkDir::new(&self.root).into_iter().filter_entry(is_searched).flatten();
        let paths: Vec<PathBuf> = entries.take(MAX_ENTRIES_SEARCHED).map(DirEntry::into_path).collect();
        if paths.len() < MAX_ENTRIES_SEARCHED { paths } else { Vec::new() }
    }

    /// The file's real path, if that is in the folder and no part of it there is hidden.
    fn regular_file(&self, path: &Path) -> Option<PathBuf> {
        let real = self.root.join(path).canonicalize().ok()?;
        let is_visible = !real.strip_prefix(&self.root).ok()?.iter().any(is_hidden);
        (is_visible && real.is_file()).then_some(real)
    }
}

fn read_text(path: &Path) -> Option<String> {
    let (file, mut bytes) = (File::open(path).ok()?, Vec::new());
    file.metadata().ok().filter(|facts| facts.len() <= MAX_READ_BYTES)?;
    DecodeReaderBytesBuilder::new().strip_bom(true).build(file).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}

/// Attaches the instructions of the heaviest functions in each binary that has the user's own lines.
pub fn attach_instructions(uploaded: File, id: &str, symbols: &SymbolSearch, client: &Client) {
    let Ok(profile) = import_file(uploaded, ImportLimits::default(), Arc::default()) else { return };
    let (magnitudes, mut by_binary) = (frame_magnitudes(&profile), BTreeMap::<StringId, Vec<FrameId>>::new());
    for frame in (0..profile.frames.len()).map(FrameId::at) {
        by_binary.entry(profile.function(frame).path).or_default().push(frame);
    }
    by_binary.retain(|_, frames| {
        frames.iter().any(|&frame| profile.has_line(frame) && profile.function(frame).origin == Origin::Own)
    });
    for mut frames in by_binary.into_values() {
        frames.sort_by(|a, b| magnitudes[b.index()].total_cmp(&magnitudes[a.index()]));
        let Some(wanted) = WantedCode::of(&profile, &frames) else { continue };
        let Some(json) = wanted.disassemble(symbols).into_json_within(MAX_INSTRUCTION_BYTES) else { continue };
        match client.attach_text(id, &wanted.path, &json) {
            Ok(()) => print_notice(AnsiColor::Green, "attached", format_args!("the instructions of {}", wanted.path)),
            Err(failure) => drop(failure.report()),
        }
    }
}

/// `.env`, `.ssh` and the like hold secrets, and no source. A virtual environment is the exception.
fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") && name != ".venv"
}
