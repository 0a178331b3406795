//! Makes the file that the command line uploads, which needs nothing from the machine that recorded it.
//!
//! `perf.data` becomes a recording with whole, named stacks, and without the stack memory that it may hold. Any other
//! profile that has bare addresses goes into an archive with the symbols for them, and one of bundles with their source maps.

use std::fs::File;
use std::io::{BufRead, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::formats::{firefox, heap::jemalloc, otlp, perf_data, perfetto, pprof, trace, v8};
use super::read::head::Head;
use super::read::input::{InputStream, Within};
use super::{archive, refusals, source_maps, symbols};
use crate::binary::SymbolSearch;
use crate::limits::ImportLimits;
use crate::profile::{Builder, ImportError};

/// No limits apply here. The server applies its limits to the upload.
const LIMITS: ImportLimits = ImportLimits::NONE;

#[derive(Default)]
pub struct SelfContained {
    /// `None` if the file is uploaded as it is.
    pub replacement: Option<NamedTempFile>,
    /// What the server cannot know, since it is about this computer's files.
    pub warnings: Vec<String>,
}

/// `name` is what the profile is called in an archive.
pub fn self_contained(path: &Path, name: &str, symbols: Arc<SymbolSearch>) -> Result<SelfContained, ImportError> {
    let mut warnings = Vec::new();
    let written_at = path.metadata()?.modified().ok();
    let replacement = replacement_for(path, name, Within { symbols, written_at, ..Within::default() }, &mut warnings)?;
    Ok(SelfContained { replacement, warnings })
}

fn replacement_for(
    path: &Path,
    name: &str,
    within: Within,
    warnings: &mut Vec<String>,
) -> Result<Option<NamedTempFile>, ImportError> {
    let (file, search) = (File::open(path)?, within.symbols.clone());
    if perf_data::is_plain_file(&file)? {
        return compressed(&perf_data::resolve(file, within.written_at, &search)?.to_bytes()).map(Some);
    }
    let mut source = InputStream::open(Box::new(file), LIMITS.max_unpacked, within)?;
    let head = Head::new(source.fill_buf()?);
    // The server would refuse such a file too, and it may be `perf.data` in a wrapping that cannot be opened.
    refusals::check(&head)?;
    if perf_data::is_unresolved(&head) {
        return compressed(&perf_data::resolve_stream(&mut source)?.to_bytes()).map(Some);
    }
    if archive::recognise(&head) {
        return replace_in_archive(&mut source, warnings);
    }
    let mut copy = None;
    let read = match &head {
        head if jemalloc::recognise(head) => {
            let file = copy.insert(NamedTempFile::new()?);
            jemalloc::copy_with_build_ids(&mut source, BufWriter::new(file.as_file()))?;
            source = InputStream::open(Box::new(file.reopen()?), LIMITS.max_unpacked, Within::default())?;
            jemalloc::read
        }
        head if perfetto::recognise(head) => perfetto::read,
        head if otlp::recognise(head) => otlp::read,
        head if pprof::recognise(head) => pprof::read,
        head if firefox::recognise(head) => firefox::read,
        _ if search.find_source_map.is_none() => return Ok(None),
        head if trace::recognise(head) && head.text.contains("devtools.timeline") => trace::read,
        head if v8::recognise(head) && !trace::recognise(head) => v8::read,
        _ => return Ok(None),
    };
    let mut builder = Builder::new(LIMITS);
    if read(&mut source, &mut builder).is_err() {
        // The server will say what is wrong with the file.
        return Ok(None);
    }
    builder.about.warnings.clear();
    let symbols = symbols::look_up(&mut builder, &search);
    let maps = source_maps::find(&mut builder, &search);
    warnings.append(&mut builder.about.warnings);
    if symbols.is_empty() && maps.is_empty() {
        return Ok(None);
    }
    let mut archive = tar::Builder::new(NamedTempFile::new()?);
    for (name, json) in maps {
        let mut map = NamedTempFile::new()?;
        map.write_all(&json)?;
        append(&mut archive, &name, map.path())?;
    }
    append(&mut archive, name, copy.as_ref().map_or(path, NamedTempFile::path))?;
    if !symbols.is_empty() {
        let symbols = compressed(&serde_json::to_vec(&symbols).map_err(std::io::Error::from)?)?;
        append(&mut archive, &format!("{name}.syms.json.zst"), symbols.path())?;
    }
    Ok(Some(archive.into_inner()?))
}

fn replace_in_archive(
    source: &mut InputStream,
    warnings: &mut Vec<String>,
) -> Result<Option<NamedTempFile>, ImportError> {
    let within = archive::within(source)?;
    let (mut copy, mut is_changed) = (tar::Builder::new(NamedTempFile::new()?), false);
    archive::each_file(source, LIMITS, |name, file| {
        let replacement = match replacement_for(file.path(), name, within.clone(), warnings) {
            Err(ImportError::Unreadable(problem)) => {
                warnings.push(format!("{name} is left out: {problem}."));
                is_changed = true;
                return Ok(());
            }
            outcome => outcome.map_err(|error| error.within(name))?,
        };
        is_changed |= replacement.is_some();
        append(&mut copy, name, replacement.as_ref().unwrap_or(&file).path())
    })?;
    if !is_changed {
        return Ok(None);
    }
    let mut compressed = NamedTempFile::new()?;
    zstd::stream::copy_encode(copy.into_inner()?.reopen()?, &mut compressed, 1)?;
    Ok(Some(compressed))
}

fn append(archive: &mut tar::Builder<NamedTempFile>, name: &str, content: &Path) -> Result<(), ImportError> {
    // An archive refuses a name that leads out of its folder.
    let parts: Vec<&str> = name.split('/').filter(|part| !["", ".."].contains(part)).collect();
    Ok(archive.append_file(parts.join("/"), &mut File::open(content)?)?)
}

fn compressed(bytes: &[u8]) -> Result<NamedTempFile, ImportError> {
    let mut file = NamedTempFile::new()?;
    file.write_all(&zstd::encode_all(bytes, 3)?)?;
    Ok(file)
}
