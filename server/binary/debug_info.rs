//! The files, lines and inlined functions at a binary's addresses, from its DWARF.

use std::borrow::Cow;
use std::convert::Infallible;

use addr2line::gimli::{AttributeValue, DW_AT_stmt_list, DwarfSections, EndianSlice, Error, RunTimeEndian, SectionId};
use foldhash::HashMap;
use object::{Object, ObjectSection};
use rayon::prelude::*;

use super::elf::{ElfFile, Parsed};

/// The sections that say which function and line an address belongs to. The others are about variables and macros.
const NEEDED_SECTIONS: [SectionId; 10] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

/// A function at an address. An empty file and line 0 mean that the binary does not say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Symbol {
    pub name: String,
    pub file: String,
    pub line: u32,
}

type Context<'a> = addr2line::Context<EndianSlice<'a, RunTimeEndian>>;

/// For each address, the function there and then those that are inlined into it. `supplement` holds what the tool
/// `dwz` has moved out of `elf`.
pub fn symbols_at(elf: &Parsed, supplement: Option<&Parsed>, addresses: &[u64]) -> Option<Vec<Vec<Symbol>>> {
    let endian = if elf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let (sections, supplement) = (read_sections(elf), supplement.map(read_sections));
    let dwarf = sections.borrow_with_sup(supplement.as_ref(), |bytes| EndianSlice::new(bytes, endian));
    let context = Context::from_dwarf(dwarf).ok()?;
    Some(addresses.iter().map(|&address| inlined_calls(&context, address)).collect())
}

impl ElfFile {
    pub fn has_readable_lines(&self) -> bool {
        self.read(|elf| Some(is_readable(elf))).unwrap_or(false)
    }

    /// How many bytes of its code, names and lines are not zero. Of two files of one build, the one that has lost some of
    /// them, to a failed copy or to stripping, has fewer.
    pub fn useful_bytes(&self) -> u64 {
        let count = |elf: &Parsed| {
            let names =
                NEEDED_SECTIONS.map(SectionId::name).into_iter().chain([".text", ".eh_frame", ".symtab", ".strtab"]);
            let sections = names.filter_map(|name| elf.section_by_name(name)?.uncompressed_data().ok());
            Some(sections.map(|bytes| bytes.iter().filter(|&&byte| byte != 0).count() as u64).sum())
        };
        self.read(count).unwrap_or(0)
    }
}

/// Whether there are units, and the start of each unit and of its table of lines can be read.
fn is_readable(elf: &Parsed) -> bool {
    let endian = if elf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let sections = read_sections(elf);
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, endian));
    let read_units = || {
        let (mut headers, mut has_unit) = (dwarf.units(), false);
        while let Some(header) = headers.next()? {
            let abbreviations = dwarf.abbreviations(&header)?;
            let mut entries = header.entries(&abbreviations);
            let lines = entries.next_dfs()?.ok_or(Error::MissingUnitDie)?.attr_value(DW_AT_stmt_list);
            if let Some(AttributeValue::DebugLineRef(offset)) = lines {
                dwarf.debug_line.program(offset, header.address_size(), None, None)?;
            }
            has_unit = true;
        }
        Ok::<_, Error>(has_unit)
    };
    read_units().unwrap_or(false)
}

/// A section that is missing or damaged is empty.
fn read_sections<'a>(elf: &Parsed<'a>) -> DwarfSections<Cow<'a, [u8]>> {
    let stored = |id: SectionId| Some((id, elf.section_by_name(id.name())?.compressed_data().ok()?));
    let stored: Vec<_> = NEEDED_SECTIONS.into_iter().filter_map(stored).collect();
    let unpacked: Vec<_> =
        stored.into_par_iter().map(|(id, data)| (id, data.decompress().unwrap_or_default())).collect();
    let mut unpacked: HashMap<_, _> = unpacked.into_iter().collect();
    let Ok(sections) = DwarfSections::load(|id| Ok::<_, Infallible>(unpacked.remove(&id).unwrap_or_default()));
    sections
}

fn inlined_calls(context: &Context, address: u64) -> Vec<Symbol> {
    // Split DWARF names further files, which are not opened. The lines are in the binary itself.
    let Ok(mut frames) = context.find_frames(address).skip_all_loads() else { return Vec::new() };
    let mut symbols = Vec::new();
    while let Ok(Some(frame)) = frames.next() {
        let name = frame.function.as_ref().and_then(|function| function.raw_name().ok()).unwrap_or_default();
        // The file beside a missing line is merely left over from the code before.
        let (file, line) = frame.location.and_then(|location| location.file.zip(location.line)).unwrap_or_default();
        symbols.push(Symbol { name: name.into(), file: without_detours(file), line });
    }
    symbols.reverse();
    symbols
}

/// `/usr/include/vector` for `/usr/lib/gcc/../../include/./vector`.
fn without_detours(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|&part| part != ".") {
        if part == ".." && parts.last().is_some_and(|last| !["", ".."].contains(last)) {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.join("/")
}
