//! An ELF file: which build it is, what it holds, and where its bytes lie once it is loaded.

use std::fs::File;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection, ObjectSegment, ReadCache};
use serde::{Deserialize, Serialize};

/// perf keeps at most 20 bytes of a build id.
const BUILD_ID_DIGITS: usize = 40;

/// Reads only the parts of the file that are asked for.
pub(super) type Parsed<'a> = object::File<'a, &'a ReadCache<File>>;

/// The form of a build id in which two of them can be compared. It is empty unless `build_id` is hexadecimal, so it is
/// safe in a path or an address.
pub fn comparable_build_id(build_id: &str) -> String {
    let is_valid = build_id.len() >= 4 && build_id.bytes().all(|digit| digit.is_ascii_hexdigit());
    if is_valid { build_id[..build_id.len().min(BUILD_ID_DIGITS)].to_lowercase() } else { String::new() }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Contents {
    /// The machine code, and with it the tables that unwind a stack. A separate debug file has neither.
    pub has_code: bool,
    /// The names of all functions. A stripped file has only those that it exports.
    pub has_names: bool,
    /// DWARF, which gives files, lines and inlined functions.
    pub has_lines: bool,
}

#[derive(Clone, Debug)]
pub struct ElfFile {
    pub path: PathBuf,
    /// Empty if the file has none.
    pub build_id: String,
    pub contents: Contents,
}

impl ElfFile {
    /// Returns `None` unless the path leads to a regular file that is ELF.
    pub fn open(path: &Path) -> Option<Self> {
        read(path, |elf| {
            let has_content = |name| elf.section_by_name(name).is_some_and(|section| section.file_range().is_some());
            let contents = Contents {
                has_code: has_content(".text"),
                has_names: has_content(".symtab"),
                has_lines: has_content(".debug_info") || has_content(".zdebug_info"),
            };
            let build_id = hexadecimal_build_id(elf.build_id().ok().flatten().unwrap_or_default());
            Some(Self { path: path.into(), build_id, contents })
        })
    }

    /// Returns `None` if the file can no longer be read.
    pub fn read<T>(&self, with_file: impl FnOnce(&Parsed) -> Option<T>) -> Option<T> {
        read(&self.path, with_file)
    }

    /// Whether one of its segments, or its whole image, takes exactly this much memory at a usual size of pages.
    pub fn could_take(&self, bytes: u64) -> bool {
        let fits = |elf: &Parsed| {
            let mut ranges: Vec<_> = elf
                .segments()
                .map(|segment| (segment.address(), segment.address().saturating_add(segment.size())))
                .collect();
            ranges.push((ranges.first()?.0, ranges.last()?.1));
            let in_pages = |&(start, end): &(u64, u64), page: u64| {
                end.div_ceil(page).saturating_sub(start / page).saturating_mul(page)
            };
            Some(
                ranges
                    .iter()
                    .any(|range| [4 << 10, 16 << 10, 64 << 10].iter().any(|&page| in_pages(range, page) == bytes)),
            )
        };
        self.read(fits).unwrap_or(false)
    }

    pub fn layout(&self) -> Layout {
        let layout = |elf: &Parsed| {
            let image_start = elf.segments().next().map_or(0, |segment| segment.address());
            let pieces = if self.contents.has_code { code_sections(elf) } else { segments_as_linked(elf) };
            Some(Layout { image_start, pieces })
        };
        self.read(layout).unwrap_or_default()
    }
}

fn read<T>(path: &Path, with_file: impl FnOnce(&Parsed) -> Option<T>) -> Option<T> {
    // Opening a named pipe would wait for ever.
    if !path.is_file() {
        return None;
    }
    let bytes = ReadCache::new(File::open(path).ok()?);
    with_file(&object::File::parse(&bytes).ok()?)
}

pub(super) fn hexadecimal_build_id(bytes: &[u8]) -> String {
    comparable_build_id(&hex::encode(bytes))
}

/// Turns the offsets that profiles have into the addresses that the binary's own tables use.
#[derive(Default)]
pub struct Layout {
    /// The address of the first byte that is loaded.
    pub image_start: u64,
    pieces: Vec<Piece>,
}

/// Bytes of the file that are loaded in one piece.
struct Piece {
    file_offset: u64,
    size: u64,
    address: u64,
}

impl Layout {
    pub fn address_of_file_offset(&self, offset: u64) -> Option<u64> {
        self.pieces.iter().find_map(|piece| {
            let offset_in_piece = offset.checked_sub(piece.file_offset).filter(|&offset| offset < piece.size)?;
            piece.address.checked_add(offset_in_piece)
        })
    }
}

fn code_sections(elf: &Parsed) -> Vec<Piece> {
    let code = elf.sections().filter(|section| section.kind() == object::SectionKind::Text);
    let pieces = code.filter_map(|section| {
        let (file_offset, size) = section.file_range()?;
        Some(Piece { file_offset, size, address: section.address() })
    });
    pieces.collect()
}

/// `objcopy --only-keep-debug` keeps the addresses and sizes of a binary's segments, but not their places in its file.
/// Those follow from the rule that linkers obey: a segment lies at the first offset after the one before it that is
/// aligned as its address is.
fn segments_as_linked(elf: &Parsed) -> Vec<Piece> {
    let mut end_of_previous = 0_u64;
    let pieces = elf.segments().map(|segment| {
        let (address, size) = (segment.address(), segment.size());
        let padding = address.wrapping_sub(end_of_previous) % segment.align().max(1);
        // `eu-strip` does keep the places.
        let (stated_offset, stated_size) = segment.file_range();
        let is_kept = stated_size == size && stated_offset >= end_of_previous;
        let file_offset = if is_kept { stated_offset } else { end_of_previous.saturating_add(padding) };
        end_of_previous = file_offset.saturating_add(size);
        Piece { file_offset, size, address }
    });
    pieces.collect()
}
