//! A folder of profiles, such as the ranks of a job, as one archive.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use super::outcome::{Outcome, fail, warn};
use crate::import::check_is_profile;
use crate::profile::build::merge::MAX_PARTS;

/// The plain files of a folder with more bytes than this are compressed, so that the archive stays within the limits.
const MAX_PLAIN_BYTES: u64 = 1 << 30;
const MAX_NAMED: usize = 8;

/// The regular files below a folder that are not hidden. `rank2` comes before `rank10`.
fn files_below(folder: &Path) -> Outcome<Vec<PathBuf>> {
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = walkdir::WalkDir::new(folder).into_iter().filter_entry(is_shown).flatten();
    let mut files: Vec<PathBuf> =
        entries.map(walkdir::DirEntry::into_path).filter(|path| path.is_file()).take(MAX_PARTS + 1).collect();
    if files.len() > MAX_PARTS {
        return Err(fail(format_args!(
            "{} has more than the limit of {MAX_PARTS} files; name the folder with the profiles",
            folder.display()
        )));
    }
    files.sort_by_cached_key(|path| (path.as_os_str().len(), path.clone()));
    Ok(files)
}

/// `open` gives what goes into the archive for a file. Files that are no profiles stay on this computer.
pub fn archive_of(folder: &Path, open: impl Fn(&Path) -> Outcome<File>) -> Outcome<File> {
    let (mut profiles, mut left_out) = (Vec::new(), Vec::new());
    for path in files_below(folder)? {
        match check_is_profile(&path) {
            Ok(()) => profiles.push(path),
            Err(error) => left_out.push(format!("{} is left out: {error}", path.display())),
        }
    }
    if profiles.is_empty() {
        return Err(fail(format_args!(
            "{}: this folder holds no profile. {}",
            folder.display(),
            left_out.first().map_or("", |first| first)
        )));
    }
    left_out.iter().take(MAX_NAMED).for_each(warn);
    if left_out.len() > MAX_NAMED {
        warn(format_args!("{} more files are left out", left_out.len() - MAX_NAMED));
    }
    let bytes: u64 = profiles.iter().flat_map(|path| path.metadata()).map(|file| file.len()).sum();
    let mut archive = tar::Builder::new(tempfile::tempfile()?);
    for path in profiles {
        let mut file = if bytes > MAX_PLAIN_BYTES { compressed(open(&path)?)? } else { open(&path)? };
        file.rewind()?;
        archive.append_file(path.strip_prefix(folder).unwrap_or(&path), &mut file)?;
    }
    let mut file = archive.into_inner()?;
    file.rewind()?;
    Ok(file)
}

fn compressed(mut file: File) -> io::Result<File> {
    let mut start = [0; 2];
    file.rewind().and_then(|()| file.read_exact(&mut start)).and_then(|()| file.rewind())?;
    if matches!(start, [0x1f, 0x8b] | [0x28, 0xb5]) {
        return Ok(file);
    }
    let copy = tempfile::tempfile()?;
    zstd::stream::copy_encode(file, &copy, 1).map(|()| copy)
}

/// Where each file of a tar archive starts. It is empty for any other file.
pub fn part_starts(mut file: &File) -> io::Result<Vec<u64>> {
    if !file.metadata()?.is_file() {
        return Ok(Vec::new());
    }
    file.rewind()?;
    let starts = tar::Archive::new(file)
        .entries_with_seek()?
        .map_while(|entry| Some(entry.ok()?.raw_header_position()))
        .collect();
    file.rewind().map(|()| starts)
}
