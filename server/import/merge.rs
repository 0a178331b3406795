//! Imports the files of an archive, and merges them into one profile.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, ScopedJoinHandle};

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::archive::{each_file, within};
use super::formats::firefox::symbols::SymbolFile;
use super::read::input::{InputStream, Raw, Within};
use crate::import::gpu::replays;
use crate::limits::ImportLimits;
use crate::profile::build::merge::TimedPart;
use crate::profile::{Builder, ImportError, Profile, Series, advice};

const MAX_SIDE_BY_SIDE: usize = 8;
const MAX_BYTES_SIDE_BY_SIDE: u64 = 256 << 20;
/// That of a program's main thread.
const STACK_BYTES: usize = 8 << 20;
const MAX_WARNINGS: usize = 8;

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
    let special_files = thread::scope(|scope| {
        let mut running: VecDeque<RunningImport> = VecDeque::new();
        let special_files = each_file(source, limits, |name, file| {
            let (file, name) = (file.into_file(), name.to_owned());
            if name.ends_with("js.map") {
                return parts.add_source_map(name, file, builder);
            }
            let size = file.metadata()?.len();
            while !has_room(&running, size)
                && let Some(oldest) = running.pop_front()
            {
                parts.add(oldest, builder)?;
            }
            let work = parts.importer_of(file, limits);
            let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
            running.push_back(RunningImport { name, size, thread });
            Ok(())
        })?;
        running.into_iter().try_for_each(|import| parts.add(import, builder)).map(|()| special_files)
    })?;
    builder.skip("links and special files in the archive", special_files);
    parts.finish(builder)
}

/// The files are imported side by side, and merged in their order.
struct RunningImport<'scope> {
    name: String,
    size: u64,
    thread: ScopedJoinHandle<'scope, ImportedFile>,
}

struct ImportedFile {
    content: Result<Content, ImportError>,
    unpacked_bytes: u64,
}

/// Whether the import of a further file may start. Large files take turns, so that their memory does not add up.
fn has_room(running: &VecDeque<RunningImport>, size: u64) -> bool {
    running.len() < rayon::current_num_threads().min(MAX_SIDE_BY_SIDE)
        && running.iter().map(|import| import.size).sum::<u64>() + size <= MAX_BYTES_SIDE_BY_SIDE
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
    has_begun: bool,
    names: HashSet<String>,
    ranks: HashSet<String>,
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
        let (names, ranks, metrics, warnings, timed, refused, symbol_files, captures, has_replays) = Default::default();
        Self {
            import_part,
            within,
            has_begun: false,
            names,
            ranks,
            metrics,
            warnings,
            timed,
            refused,
            symbol_files,
            captures,
            has_replays,
        }
    }

    fn add_source_map(&mut self, name: String, mut file: File, builder: &mut Builder) -> Result<(), ImportError> {
        if self.has_begun {
            builder.warn(format!("{name} names the frames only of the profiles that follow it in the archive."));
        }
        let mut json = Vec::new();
        file.read_to_end(&mut json)?;
        self.within.source_maps.push((name, json.into()));
        Ok(())
    }

    fn importer_of(&mut self, file: File, limits: ImportLimits) -> impl FnOnce() -> ImportedFile + use<> {
        self.has_begun = true;
        let (import_part, before) = (self.import_part, self.within.unpacked.load(Relaxed));
        let within = Within { unpacked: Arc::new(AtomicU64::new(before)), ..self.within.clone() };
        move || {
            let unpacked = within.unpacked.clone();
            let mut content = import_part(Box::new(file), limits, within);
            if let Ok(Content::Profile(part)) = &mut content {
                part.series.iter_mut().for_each(Series::pack_calls);
            }
            ImportedFile { content, unpacked_bytes: unpacked.load(Relaxed) - before }
        }
    }

    /// Whether a part is the trace of a rank that the archive has not had.
    fn is_new_rank(&mut self, content: &Result<Content, ImportError>) -> bool {
        let Ok(Content::Profile(part)) = content else { return false };
        let mut streams = part.series.iter().filter(|series| series.is_on_device());
        let rank = streams.find_map(|stream| part.label(&stream.labels, "rank").next());
        rank.is_some_and(|rank| self.ranks.insert(rank.into()))
    }

    fn add(
        &mut self,
        RunningImport { name, thread, .. }: RunningImport,
        builder: &mut Builder,
    ) -> Result<(), ImportError> {
        let ImportedFile { content, unpacked_bytes } =
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let (name, limit) = (name.as_str(), builder.limits.max_unpacked);
        // Each rank of a job has the limit to itself.
        if !self.is_new_rank(&content)
            && self.within.unpacked.fetch_add(unpacked_bytes, Relaxed) + unpacked_bytes > limit
        {
            return Err(ImportError::past_size("the unpacked file", limit, "--max-unpacked").within(name));
        }
        let part = match content {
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
            let others = Vec::from_iter(self.refused.iter().skip(1).take(MAX_WARNINGS).map(|(name, _)| name.as_str()));
            let others =
                if others.is_empty() { String::new() } else { format!(" The next are {}.", others.join(", ")) };
            builder.warn(format!(
                "Skipped files in the archive that cannot be read: {}. The first is {first}.{others}",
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
