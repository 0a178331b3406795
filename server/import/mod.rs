//! Recognises a file's format by its content, and reads it into a profile.

pub mod archive;
pub mod formats;
mod gpu;
mod merge;
pub mod push;
mod read;
mod refusals;
mod self_contained;
pub mod source_maps;
mod symbols;

#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::BufRead;
use std::path::Path;
use std::sync::Arc;

use crate::binary::SymbolSearch;
use crate::limits::ImportLimits;
use crate::profile::{Builder, ImportError, Profile, advice};
use formats::firefox::symbols::SymbolFile;
use formats::{
    callgrind, dtrace, firefox, folded, go, gperftools, heap, jfr, macos, otlp, perf_data, perf_script, perfetto,
    pprof, pstats, rollup, speedscope, stackprof, trace, v8,
};
use merge::Content;
use read::head::Head;
use read::input::{InputStream, Raw, Within};
pub use self_contained::self_contained;
pub use symbols::WantedCode;

struct Format {
    name: &'static str,
    recognise: fn(&Head) -> bool,
    read: fn(&mut InputStream, &mut Builder) -> Result<(), ImportError>,
}

macro_rules! formats {
    ($($name:literal => $($module:ident)::+,)*) => {
        &[$(Format { name: $name, recognise: $($module)::+::recognise, read: $($module)::+::read }),*]
    };
}

const ARCHIVE: Format = Format {
    name: "merge",
    recognise: archive::recognise,
    read: |source, builder| merge::read(source, builder, import_within),
};

/// Tried after [`ARCHIVE`] and in this order, from the surest signs to none at all. A reader may give a more exact name.
const FORMATS: &[Format] = formats! {
    "perf-data" => perf_data,
    "merge" => rollup,
    "jfr" => jfr,
    "nsys" => gpu::nsys,
    "rocprof" => gpu::amd::rpd,
    "rocprof" => gpu::amd::rocpd,
    "pstats" => pstats,
    "tracemalloc" => heap::tracemalloc,
    "pytorch-memory" => heap::pytorch,
    "heaptrack" => heap::heaptrack,
    "dhat" => heap::dhat,
    "gperftools" => gperftools,
    "perfetto" => perfetto,
    "jax" => gpu::xla::xspace,
    "otlp" => otlp,
    "pprof" => pprof,
    "rocprof" => gpu::amd::rocprof_json,
    "stackprof" => stackprof,
    "trace-event" => trace,
    "firefox" => firefox,
    "speedscope" => speedscope,
    "v8" => v8,
    "xctrace" => macos::xctrace,
    "macos-sample" => macos::sample,
    "massif" => heap::massif,
    "jemalloc" => heap::jemalloc,
    "go" => go::counts,
    "go" => go::goroutines,
    "unitrace" => gpu::unitrace,
    "table" => gpu::tables,
    "callgrind" => callgrind,
    "dtrace" => dtrace,
    "perf-script" => perf_script,
    "folded" => folded,
};

/// `symbols` says where the names of frames that have only an address may come from.
pub fn import(raw: Raw, limits: ImportLimits, symbols: Arc<SymbolSearch>) -> Result<Profile, ImportError> {
    import_outermost(raw, limits, Within { symbols, ..Within::default() })
}

fn import_outermost(raw: Raw, limits: ImportLimits, within: Within) -> Result<Profile, ImportError> {
    match import_within(raw, limits, within)? {
        Content::Profile(profile) => Ok(*profile),
        Content::Symbols(_) => Err(refusals::symbols_alone()),
    }
}

/// Like [`import`], but reads `perf.data` where it lies. That format cannot be streamed, so it would first be copied.
pub fn import_file(file: File, limits: ImportLimits, symbols: Arc<SymbolSearch>) -> Result<Profile, ImportError> {
    let written_at = file.metadata()?.modified().ok();
    if !perf_data::is_plain_file(&file)? {
        return import_outermost(Box::new(file), limits, Within { symbols, written_at, ..Within::default() });
    }
    let mut builder = Builder::new(limits);
    builder.about.format = perf_data::NAME.into();
    perf_data::build(perf_data::resolve(file, written_at, &symbols)?, &mut builder);
    let mut profile = builder.finish()?;
    profile.about.warnings.extend(advice::advise(&profile));
    Ok(profile)
}

fn import_within(raw: Raw, limits: ImportLimits, within: Within) -> Result<Content, ImportError> {
    let mut builder = Builder::new(limits);
    let mut source = InputStream::open(raw, limits.max_unpacked, within)?;
    let head = Head::new(source.fill_buf()?);
    if firefox::symbols::recognise(&head) {
        return SymbolFile::read(&mut source, &mut builder).map(Content::Symbols);
    }
    // The parts of an archive have had their symbols and their advice.
    let is_archive = archive::recognise(&head);
    let outcome = recognise(&head).and_then(|format| {
        builder.about.format = format.name.into();
        (format.read)(&mut source, &mut builder)
    });
    if outcome.is_ok() && !is_archive && builder.about.format != perf_data::NAME {
        symbols::look_up(&mut builder, &source.within.symbols).apply(&mut builder);
        source_maps::apply(&mut builder, &source.within);
    }
    if outcome.is_ok() {
        gpu::replays::lend_stacks(&mut builder);
        heap::drop_allocator_frames(&mut builder);
    }
    if source.was_cut_short() {
        builder.warn("The compressed file is cut short, so the samples after the cut are missing.");
    }
    let mut profile = outcome.and_then(|()| builder.finish()).map_err(|error| match source.was_cut_short() {
        true => error.within("the compressed file is cut short; copy it again. Of what is there"),
        false => error,
    })?;
    if !is_archive {
        profile.about.warnings.extend(advice::advise(&profile));
    }
    Ok(Content::Profile(Box::new(profile)))
}

/// Refuses a file that is no profile. It reads only the start, except of plain text, which any text could be taken for.
pub fn check_is_profile(path: &Path) -> Result<(), ImportError> {
    let limits = ImportLimits::default();
    let mut source = InputStream::open(Box::new(File::open(path)?), limits.max_unpacked, Within::default())?;
    let head = Head::new(source.fill_buf()?);
    if !firefox::symbols::recognise(&head) && recognise(&head)?.name == "folded" {
        import(Box::new(File::open(path)?), limits, Arc::default())?;
    }
    Ok(())
}

fn recognise(head: &Head) -> Result<&'static Format, ImportError> {
    refusals::check(head)?;
    let format = std::iter::once(&ARCHIVE).chain(FORMATS).find(|format| (format.recognise)(head));
    // Any text may be folded stacks, so what is known to be something else is refused before that is tried.
    match format {
        Some(folded @ Format { name: "folded", .. }) => refusals::by_content(head).map_or(Ok(folded), Err),
        Some(format) => Ok(format),
        None => Err(refusals::by_content(head).unwrap_or_else(|| refusals::unknown(head))),
    }
}
