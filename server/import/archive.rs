//! The files in a tar or zip archive.

use std::io::{self, BufRead, Read, Seek};
use std::ops::Range;

use tempfile::NamedTempFile;
use zip::result::ZipError;

use super::read::head::Head;
use super::read::input::{InputStream, Within};
use crate::limits::ImportLimits;
use crate::profile::ImportError;
use crate::profile::build::merge::MAX_PARTS;

/// A merge of merges is an archive of archives.
const MAX_NESTING: usize = 16;
const ZIP: &[u8] = b"PK\x03\x04";
pub const TAR_MARK: &[u8] = b"ustar";
pub const TAR_MARK_PLACE: Range<usize> = 257..262;

pub fn recognise(head: &Head) -> bool {
    head.bytes.starts_with(ZIP) || head.bytes.get(TAR_MARK_PLACE) == Some(TAR_MARK) && !head.is_text()
}

fn damaged(error: impl std::fmt::Display) -> ImportError {
    ImportError::unreadable(format_args!("the archive is damaged or cut short ({error}); make or copy it again"))
}

fn from_io(error: io::Error) -> ImportError {
    ImportError::from_io(error, damaged)
}

/// What the files in an archive share.
pub fn within(archive: &InputStream) -> Result<Within, ImportError> {
    let outer = archive.within.clone();
    if outer.archives >= MAX_NESTING {
        return Err(ImportError::TooLarge(format!(
            "archives or merges lie more than {MAX_NESTING} deep in each other; merge their parts instead"
        )));
    }
    // The parts count towards the limit together, but not together with the archive that holds them.
    let unpacked = if outer.archives == 0 { Default::default() } else { outer.unpacked.clone() };
    Ok(Within { archives: outer.archives + 1, unpacked, ..outer })
}

/// Hands `visit` the name and a temporary copy of each regular file. Returns the number of links and special files.
pub fn each_file(
    source: &mut InputStream,
    limits: ImportLimits,
    mut visit: impl FnMut(&str, NamedTempFile) -> Result<(), ImportError>,
) -> Result<u64, ImportError> {
    let (mut files, mut special_files) = (0, 0);
    let mut unpack = |name: &str, size: u64, content: &mut dyn Read| {
        let name = name.trim_start_matches("./");
        if name.split('/').any(|part| part == "__MACOSX" || part == ".DS_Store" || part.starts_with("._")) {
            return Ok(());
        }
        files += 1;
        if files > MAX_PARTS {
            return Err(ImportError::TooLarge(format!("the archive has more than the limit of {MAX_PARTS} files")));
        }
        if size > limits.max_unpacked {
            return Err(ImportError::past_size("the unpacked file", limits.max_unpacked, "--max-unpacked").within(name));
        }
        let mut file = NamedTempFile::new()?;
        if io::copy(&mut content.take(size + 1), file.as_file_mut()).map_err(from_io)? != size {
            return Err(damaged(format_args!("{name} is not whole")));
        }
        file.rewind()?;
        visit(name, file)
    };
    if source.fill_buf()?.starts_with(ZIP) {
        let mut zip = zip::ZipArchive::new(source.spool()?).map_err(damaged)?;
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index).map_err(|error| match error {
                ZipError::UnsupportedArchive(_) | ZipError::InvalidPassword => ImportError::unreadable(
                    "the zip archive is encrypted, or is compressed with a method such as bzip2 or LZMA; unpack it, and \
                     make it again with `zip -Z deflate -r` or `tar czf`",
                ),
                error => damaged(error),
            })?;
            if entry.is_file() {
                let name = entry.name().to_owned();
                unpack(&name, entry.size(), &mut entry)?;
            }
        }
    } else {
        for entry in tar::Archive::new(source).entries().map_err(from_io)? {
            let mut entry = entry.map_err(from_io)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            match entry.header().entry_type() {
                kind if kind.is_file() => unpack(&name, entry.size(), &mut entry)?,
                kind if kind.is_dir() || kind.is_pax_global_extensions() => {}
                _ => special_files += 1,
            }
        }
    }
    Ok(special_files)
}
