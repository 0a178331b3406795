//! Looks up the frames that have only an address in the binaries that they are from, and their instructions.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::formats::firefox::symbols::{BuildSymbols, SymbolFile};
use crate::binary::{Binary, Disassembly, Layout, Symbol, SymbolSearch, comparable_build_id};
use crate::profile::{Builder, FrameId, Offsets, Profile, StringId};

pub fn other_build_warning(path: &str, build_id: &str) -> String {
    format!("{path} is not the build that was recorded, whose build id is {build_id}, so its symbols are not used.")
}

fn address_of(layout: &Layout, offset: u64, kind: Offsets) -> Option<u64> {
    match kind {
        Offsets::InFile => layout.address_of_file_offset(offset),
        Offsets::InImage => layout.image_start.checked_add(offset),
    }
}

/// The places in one binary whose functions are to be disassembled.
#[derive(Serialize, Deserialize)]
pub struct WantedCode {
    pub path: String,
    pub build_id: String,
    kind: Offsets,
    /// Heaviest first.
    offsets: Vec<u64>,
}

impl WantedCode {
    const MAX_OFFSETS: usize = 20_000;

    /// `frames` are heaviest first. Only those in the first one's binary count.
    pub fn of(profile: &Profile, frames: &[FrameId]) -> Option<Self> {
        let places = frames.iter().map(|frame| {
            let frame = profile.frames[frame.index()];
            let mapping = profile.mappings[frame.mapping.index()];
            Some((mapping, mapping.offset_of(frame.address).filter(|_| mapping.build_id != StringId::EMPTY)?))
        });
        let (first, _) = places.clone().flatten().next()?;
        let offsets =
            places.flatten().filter(|(mapping, _)| mapping.build_id == first.build_id).map(|(_, offset)| offset);
        let (path, build_id) = (profile.text(first.path).into(), comparable_build_id(profile.text(first.build_id)));
        Some(Self { path, build_id, kind: first.offsets, offsets: offsets.take(Self::MAX_OFFSETS).collect() })
    }

    pub fn disassemble(&self, search: &SymbolSearch) -> Disassembly {
        if self.build_id.is_empty() {
            return Disassembly::default();
        }
        let binary = search.find(&self.path, &self.build_id);
        let layout = binary.layout();
        let addresses =
            self.offsets.iter().filter_map(|&offset| Some((address_of(&layout, offset, self.kind)?, offset)));
        binary.disassemble(&Vec::from_iter(addresses))
    }
}

/// For each offset, the function there and then those that are inlined into it, or nothing.
pub fn symbols_at_offsets(binary: &Binary, offsets: &[u64], kind: Offsets) -> Vec<Vec<Symbol>> {
    if offsets.is_empty() {
        return Vec::new();
    }
    let layout = binary.layout();
    let addresses: Vec<Option<u64>> = offsets.iter().map(|&offset| address_of(&layout, offset, kind)).collect();
    let mut symbols = binary.symbols_at(&addresses.iter().flatten().copied().collect::<Vec<_>>()).into_iter();
    addresses.iter().map(|address| address.and_then(|_| symbols.next()).unwrap_or_default()).collect()
}

/// The symbols that can be found for the builder's frames. The builder is warned of a binary of another build.
pub fn look_up(builder: &mut Builder, search: &SymbolSearch) -> SymbolFile {
    let mut unnamed = builder.unnamed_offsets();
    unnamed.retain(|binary| !comparable_build_id(binary.build_id).is_empty());
    let found: Vec<Binary> = unnamed.iter().map(|binary| search.find(binary.path, binary.build_id)).collect();
    let other_builds = unnamed.iter().zip(&found).filter(|(_, found)| found.path_has_other_build && !found.is_found());
    let warnings: Vec<String> =
        other_builds.map(|(binary, _)| other_build_warning(binary.path, binary.build_id)).collect();
    let builds = unnamed.into_par_iter().zip(found).filter(|(_, found)| found.is_found()).map(|(binary, found)| {
        let symbols = symbols_at_offsets(&found, &binary.offsets, binary.kind);
        BuildSymbols { build_id: binary.build_id.into(), offsets: binary.offsets.into_iter().zip(symbols).collect() }
    });
    let symbols = SymbolFile::new(builds.collect());
    warnings.into_iter().for_each(|warning| builder.warn(warning));
    symbols
}
