//! A tar or zip archive of profiles, which becomes one merged profile.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek};

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use tempfile::NamedTempFile;
use zip::result::ZipError;

use super::formats::firefox::symbols::SymbolFile;
use super::read::head::Head;
use super::read::input::{InputStream, Raw, Within};
use crate::import::gpu::replays;
use crate::limits::ImportLimits;
use crate::profile::build::merge::{MAX_PARTS, TimedPart};
use crate::profile::{Builder, ImportError, Profile, advice};

/// A merge of merges is an archive of archives.
const MAX_NESTING: usize = 16;
const MAX_WARNINGS: usize = 8;
const ZIP: &[u8] = b"PK\x03\x04";

pub fn recognise(head: &Head) -> bool {
    head.bytes.starts_with(ZIP) || head.bytes.get(257..262) == Some(b"ustar") && !head.is_text()
}

fn damaged(error: impl std::fmt::Display) -> ImportError {
    ImportError::unreadable(format_args!("the archive is damaged or cut short ({error}); make or copy it again"))
}

fn from_io(error: io::Error) -> ImportError {
    ImportError::from_io(error, damaged)
}

/// What a file turns out to hold.
pub enum Content {
    Profile(Box<Profile>),
    Symbols(SymbolFile),
}

/// Imports one file of the archive, which may be an archive again.
type ImportPart = fn(Raw, ImportLimits, Within) -> Result<Content, ImportError>;

pub fn read(source: &mut InputStream, builder: &mut Builder, import_part: ImportPart) -> Result<(), ImportError> {
    let mut parts = Parts::new(within(source)?, import_part);
    let limits = builder.limits;
    let special_files = each_file(source, limits, |name, file| parts.add(name, file.into_file(), builder))?;
    builder.skip("links and special files in the archive", special_files);
    parts.finish(builder)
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

struct SharedWarning {
    first_part: String,
    /// As the first part has it.
    text: String,
    other_parts: usize,
    do_figures_differ: bool,
}

impl SharedWarning {
    fn sentence(&self) -> String {
        let Self { first_part, text, other_parts, do_figures_differ } = self;
        match (other_parts, do_figures_differ) {
            (0, _) => format!("{first_part}: {text}"),
            (_, false) => format!("{first_part} and {other_parts} more: {text}"),
            (_, true) => format!("{first_part} and, with other figures, {other_parts} more: {text}"),
        }
    }
}

/// Leaves out each word that starts with a digit, and each unit of time.
fn without_figures(warning: &str) -> String {
    let is_figure = |word: &&str| {
        let word = word.trim_matches(|c: char| c.is_ascii_punctuation());
        word.starts_with(|c: char| c.is_ascii_digit()) || matches!(word, "ns" | "µs" | "ms" | "s")
    };
    warning.split_whitespace().filter(|word| !is_figure(word)).collect::<Vec<_>>().join(" ")
}

struct Parts {
    import_part: ImportPart,
    within: Within,
    names: HashSet<String>,
    /// How many parts have each metric.
    metrics: HashMap<String, usize>,
    /// By their text without its figures, so that the ranks of a job share a warning.
    warnings: IndexMap<String, SharedWarning, RandomState>,
    timed: Vec<TimedPart>,
    refused: Vec<(String, ImportError)>,
    symbol_files: Vec<(String, SymbolFile)>,
    /// The traces that only capture graphs. They wait until it is known whether another part replays any.
    captures: Vec<(String, Profile)>,
    has_replays: bool,
}

impl Parts {
    fn new(within: Within, import_part: ImportPart) -> Self {
        let (names, metrics, warnings, timed, refused, symbol_files, captures, has_replays) = Default::default();
        Self { import_part, within, names, metrics, warnings, timed, refused, symbol_files, captures, has_replays }
    }

    fn add(&mut self, name: &str, mut file: File, builder: &mut Builder) -> Result<(), ImportError> {
        if name.ends_with("js.map") {
            if !self.names.is_empty() {
                builder.warn(format!("{name} names the frames only of the profiles that follow it in the archive."));
            }
            let mut json = Vec::new();
            file.read_to_end(&mut json)?;
            self.within.source_maps.push((name.into(), json.into()));
            return Ok(());
        }
        let part = match (self.import_part)(Box::new(file), builder.limits, self.within.clone()) {
            Ok(Content::Profile(part)) => *part,
            Ok(Content::Symbols(symbols)) => {
                self.symbol_files.push((name.into(), symbols));
                return Ok(());
            }
            Err(error @ (ImportError::TooLarge(_) | ImportError::System(_))) => return Err(error.within(name)),
            Err(error) => {
                self.refused.push((name.into(), error));
                return Ok(());
            }
        };
        self.has_replays |= replays::replays_graphs(&part);
        if replays::only_captures(&part) {
            self.captures.push((name.into(), part));
        } else {
            self.absorb(name, part, builder);
        }
        Ok(())
    }

    fn absorb(&mut self, name: &str, mut part: Profile, builder: &mut Builder) {
        // What a part has paired by order stays so in the merge.
        part.about.warnings.retain(|text| !text.starts_with(replays::NOTICE) || text.contains("by order"));
        let mut names = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name} ({number})")));
        let name = names.find(|name| self.names.insert(name.clone())).unwrap_or_default();
        part.metrics.iter().for_each(|metric| *self.metrics.entry(metric.name.clone()).or_default() += 1);
        for text in part.about.warnings.drain(..) {
            let add_part = |known: &mut SharedWarning| {
                known.other_parts += 1;
                known.do_figures_differ |= known.text != text;
            };
            let entry = self.warnings.entry(without_figures(&text)).and_modify(add_part);
            entry.or_insert(SharedWarning { first_part: name.clone(), text, other_parts: 0, do_figures_differ: false });
        }
        self.timed.extend(builder.absorb(part, &name));
    }

    fn apply_symbol_files(&mut self, builder: &mut Builder) {
        for (name, symbols) in &self.symbol_files {
            if symbols.apply(builder) {
                self.warnings.retain(|_, warning| !warning.text.starts_with(advice::NO_NAMES));
            } else {
                builder.warn(format!("{name} names no frame, so it is from another recording or another build."));
            }
        }
        // An archive of one profile and its symbols is no merge, and takes that profile's format. The metadata has an
        // entry for each part, whose value is the part's format.
        if !(self.symbol_files.is_empty() && self.within.source_maps.is_empty())
            && builder.about.metadata.len() == 1
            && let Some(format) = builder.about.metadata.values().next()
        {
            builder.about.format = format.to_string();
        }
    }

    fn finish(mut self, builder: &mut Builder) -> Result<(), ImportError> {
        for (name, capture) in std::mem::take(&mut self.captures) {
            if self.has_replays {
                builder.absorb_code(&capture);
            } else {
                self.absorb(&name, capture, builder);
            }
        }
        self.apply_symbol_files(builder);
        let mut refusals = self.refused.iter().map(|(name, error)| format!("{name}: {error}"));
        if self.names.is_empty() {
            return Err(ImportError::unreadable(format_args!(
                "the archive holds no profile. {}",
                refusals.next().unwrap_or_default()
            )));
        }
        if let Some(first) = refusals.next() {
            builder.warn(format!(
                "Skipped files in the archive that cannot be read: {}. The first is {first}.",
                self.refused.len()
            ));
        }
        let default = builder.default_metric.map(|id| builder.metrics[id.index()].name.clone()).unwrap_or_default();
        if self.metrics.get(&default).is_some_and(|&parts| parts < self.names.len()) {
            builder.warn(format!("Not every part has the metric {default}; each shows under its own metrics."));
        }
        self.warnings.values().take(MAX_WARNINGS).for_each(|warning| builder.warn(warning.sentence()));
        builder.skip("further warnings about the parts", self.warnings.len().saturating_sub(MAX_WARNINGS) as u64);
        builder.line_up(self.timed);
        Ok(())
    }
}
