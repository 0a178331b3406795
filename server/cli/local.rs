//! Files that the user names. `-` is standard input or output.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::address::{address_in, download, public_part};
use super::folder::archive_of;
use super::outcome::{Failure, Outcome, fail, warn};
use crate::binary::SymbolSearch;
use crate::import::self_contained;
use crate::limits::ImportLimits;

pub fn is_standard_stream(path: &Path) -> bool {
    path == "-"
}

pub fn file_failure(path: &Path, problem: impl std::fmt::Display) -> Failure {
    fail(format_args!("{}: {problem}", file_label(path)))
}

/// Puts the file's name before an error's message. A closed pipe stays as it is.
pub fn failure_in_file(path: &Path, failure: Failure) -> Failure {
    match failure {
        Failure::Error(problem) => file_failure(path, problem),
        Failure::ClosedPipe => Failure::ClosedPipe,
    }
}

/// What a message calls the file.
pub fn file_label(path: &Path) -> String {
    match address_in(path) {
        Some(address) => public_part(address),
        None if is_standard_stream(path) => "standard input".into(),
        None => path.display().to_string(),
    }
}

/// The file's name without its folders, which is the default name of its profile.
pub fn file_name(path: &Path) -> String {
    match Path::new(&address_in(path).map_or_else(|| path.into(), |address| PathBuf::from(public_part(address))))
        .file_name()
    {
        Some(name) if !is_standard_stream(path) => name.to_string_lossy().into(),
        _ => "standard input".into(),
    }
}

/// samply writes the symbols of `profile.json` to `profile.syms.json`, and those of `profile.json.gz` to
/// `profile.json.syms.json`.
pub fn symbol_file_beside(profile: &Path) -> Option<PathBuf> {
    let symbols = profile.with_extension("syms.json");
    let is_json = [".json", ".json.gz"].iter().any(|ending| file_name(profile).ends_with(ending));
    (is_json && symbols.is_file()).then_some(symbols)
}

/// The profile's file, or an archive of it and its symbol file if it has one.
pub fn open_profile(path: &Path, limits: ImportLimits) -> Outcome<File> {
    if let Some(address) = address_in(path) {
        return Ok(download(address, limits.max_unpacked)?.into_file());
    }
    if path.is_dir() {
        return archive_of(path, open_file);
    }
    archive_with_symbols(path)?.map_or_else(|| open_file(path), |archive| Ok(archive.into_file()))
}

fn archive_with_symbols(path: &Path) -> Outcome<Option<NamedTempFile>> {
    let Some(symbols_path) = symbol_file_beside(path) else { return Ok(None) };
    let (mut profile, mut symbols) = (open_file(path)?, open_file(&symbols_path)?);
    let mut archive_of_both = || {
        let mut archive = tar::Builder::new(NamedTempFile::new()?);
        archive.append_file(file_name(path), &mut profile)?;
        archive.append_file(file_name(&symbols_path), &mut symbols)?;
        let mut file = archive.into_inner()?;
        file.rewind().map(|()| Some(file))
    };
    archive_of_both().map_err(|error: io::Error| file_failure(path, error))
}

/// The file to upload for a profile. It can be read more than once, as a retry needs, and needs nothing else from this
/// computer.
pub fn file_to_upload(path: &Path, symbols: &Arc<SymbolSearch>) -> Outcome<File> {
    if path.is_dir() {
        return archive_of(path, |file| self_contained_file(file, symbols));
    }
    archive_with_symbols(path)?.map_or_else(|| self_contained_file(path, symbols), |archive| Ok(archive.into_file()))
}

fn self_contained_file(path: &Path, symbols: &Arc<SymbolSearch>) -> Outcome<File> {
    let copy = match address_in(path) {
        Some(address) => Some(download(address, ImportLimits::default().max_unpacked)?),
        None => (is_standard_stream(path) || !path.is_file()).then(|| copy_of_pipe(path)).transpose()?,
    };
    let readable = copy.as_ref().map_or(path, NamedTempFile::path);
    let file = open_file(readable)?;
    let outcome =
        self_contained(readable, &file_name(path), symbols.clone()).map_err(|error| file_failure(path, error))?;
    outcome.warnings.iter().for_each(|warning| warn(format_args!("{}: {warning}", file_label(path))));
    Ok(outcome.replacement.map_or(file, NamedTempFile::into_file))
}

fn copy_of_pipe(path: &Path) -> Outcome<NamedTempFile> {
    let mut pipe: Box<dyn io::Read> =
        if is_standard_stream(path) { Box::new(io::stdin()) } else { Box::new(open_file(path)?) };
    let mut copy = NamedTempFile::new()?;
    io::copy(&mut pipe, copy.as_file_mut()).map_err(|error| file_failure(path, error))?;
    Ok(copy)
}

pub fn open_file(path: &Path) -> Outcome<File> {
    if path.is_dir() {
        return Err(file_failure(path, "this is a folder; name a file in it"));
    }
    File::open(path).map_err(|error| file_failure(path, format_args!("{error}; check the path")))
}
