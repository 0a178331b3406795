//! Gives a recording's locations their functions, files and lines.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rayon::prelude::*;

use super::binaries::KERNEL;
use super::recording::{Call, RecordedBinary, Recording};
use crate::binary::{Binary, Kallsyms, Symbol, SymbolSearch};
use crate::import::symbols::symbols_at_offsets;
use crate::profile::Offsets;

const NO_KERNEL_NAMES: &str = "The kernel's functions have no names. Read the file as root on the machine that recorded \
                               it, or copy that machine's /proc/kallsyms into a folder and name it with `--symbols`.";

/// The symbols for one of the recording's locations.
pub struct Named {
    pub location: usize,
    pub symbols: Vec<Symbol>,
}

impl Recording {
    /// For each binary, the indexes of its locations.
    pub fn locations_by_binary(&self) -> Vec<Vec<usize>> {
        let mut by_binary = vec![Vec::new(); self.binaries.len()];
        for (index, location) in self.locations.iter().enumerate() {
            by_binary[location.binary as usize].push(index);
        }
        by_binary
    }

    /// `binaries` has what was found of each of the recording's binaries.
    pub fn names_from_binaries(&self, binaries: &[Binary]) -> Vec<Named> {
        let each_binary = self.binaries.par_iter().zip(binaries).zip(self.locations_by_binary());
        let named = each_binary.flat_map_iter(|((recorded, binary), mut locations)| {
            // A module's addresses do not follow from its file alone.
            if recorded.kernel_start.is_some() && recorded.path != KERNEL {
                locations.clear();
            }
            let could_gain_line = |call: &Call| call.line == 0 && binary.has_lines();
            locations.retain(|&index| self.locations[index].calls.first().is_none_or(could_gain_line));
            let start = recorded.kernel_start.unwrap_or(0);
            let offsets = locations.iter().map(|&index| self.locations[index].address.wrapping_sub(start));
            let kind = if recorded.kernel_start.is_some() { Offsets::InImage } else { Offsets::InFile };
            let symbols = symbols_at_offsets(binary, &offsets.collect::<Vec<_>>(), kind);
            locations.into_iter().zip(symbols).map(|(location, symbols)| Named { location, symbols })
        });
        named.collect()
    }

    /// Adds names and lines from symbols that the recording was made without.
    pub fn add_symbols(&mut self, search: &SymbolSearch) {
        let find = |binary: &RecordedBinary| match binary.build_id.as_str() {
            "" => Binary::default(),
            build_id => search.find(&binary.path, build_id),
        };
        let binaries: Vec<Binary> = self.binaries.iter().map(find).collect();
        self.set_names(self.names_from_binaries(&binaries));
    }

    /// `anchor` is the symbol whose address is the kernel's `kernel_start`.
    pub fn names_from_kallsyms(
        &self,
        anchor: &str,
        is_of_this_host: Option<bool>,
        search: &SymbolSearch,
    ) -> Option<Vec<Named>> {
        let kernel = self.binaries.iter().find(|binary| binary.path == KERNEL)?;
        let is_in_kernel = |index: &usize| {
            let location = &self.locations[*index];
            location.calls.is_empty() && self.binaries[location.binary as usize].kernel_start.is_some()
        };
        let locations: Vec<usize> = (0..self.locations.len()).filter(is_in_kernel).collect();
        if locations.is_empty() {
            return Some(Vec::new());
        }
        let kallsyms: Kallsyms = search.kallsyms(&kernel.build_id, is_of_this_host != Some(false))?;
        // The kernel is loaded at another address at each boot. Its modules are too, each by an amount of its own.
        let shift = kallsyms.address_of(anchor)?.wrapping_sub(kernel.kernel_start.filter(|&start| start != 0)?);
        if shift != 0 && kernel.build_id.is_empty() {
            return None;
        }
        let named = locations.into_iter().filter_map(|index| {
            let location = &self.locations[index];
            if shift != 0 && self.binaries[location.binary as usize].path != KERNEL {
                return None;
            }
            let name = kallsyms.name_at(location.address.wrapping_add(shift))?.into();
            Some(Named { location: index, symbols: vec![Symbol { name, ..Symbol::default() }] })
        });
        Some(named.collect())
    }

    pub fn explain_unnamed_kernel(&mut self) {
        for kernel in self.binaries.iter_mut().filter(|binary| binary.path == KERNEL) {
            kernel.why_unnamed = NO_KERNEL_NAMES.into();
        }
    }

    /// A later entry for a location replaces an earlier one, unless it has no symbols.
    pub fn set_names(&mut self, named: impl IntoIterator<Item = Named>) {
        // A file from elsewhere may have a text twice, so the texts that it has keep their indexes.
        let (known, mut added) = (self.texts.len(), IndexSet::<String, RandomState>::default());
        let mut index_of = |text: String| if text.is_empty() { 0 } else { (known + added.insert_full(text).0) as u32 };
        for Named { location, symbols } in named.into_iter().filter(|named| !named.symbols.is_empty()) {
            let call = |Symbol { name, file, line }| Call { name: index_of(name), file: index_of(file), line };
            self.locations[location].calls = symbols.into_iter().map(call).collect();
        }
        self.texts.extend(added);
    }
}
