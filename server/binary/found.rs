//! The files of one build of a binary, and the functions and lines that they give together.

use foldhash::HashMap;

use super::debug_info::{self, Symbol};
use super::elf::{ElfFile, Layout};
use super::symbol_table::{Function, Stubs, functions_at};

/// What was found of one build of a binary.
#[derive(Default)]
pub struct Binary {
    /// Empty if neither the profile nor the file has one.
    pub build_id: String,
    pub with_code: Option<ElfFile>,
    /// The file that says most about the functions.
    pub(super) with_symbols: Option<ElfFile>,
    pub(super) supplement: Option<ElfFile>,
    /// The file at the path that the profile names is of another build.
    pub path_has_other_build: bool,
}

impl Binary {
    /// Keeps the file if it is of this build, and says more than those found so far.
    pub(super) fn consider(&mut self, file: ElfFile) {
        if file.build_id != self.build_id {
            return;
        }
        let detail = |file: &ElfFile| (file.contents.has_lines, file.contents.has_names, file.contents.has_code);
        if self.with_symbols.as_ref().is_none_or(|known| detail(known) < detail(&file)) {
            self.with_symbols = Some(file.clone());
        }
        if file.contents.has_code {
            self.with_code.get_or_insert(file);
        }
    }

    pub fn is_found(&self) -> bool {
        self.with_symbols.is_some()
    }

    pub fn has_lines(&self) -> bool {
        self.with_symbols.as_ref().is_some_and(|file| file.contents.has_lines)
    }

    pub fn layout(&self) -> Layout {
        self.with_code.as_ref().or(self.with_symbols.as_ref()).map(ElfFile::layout).unwrap_or_default()
    }

    /// For each address, the function there and then those that are inlined into it, or nothing.
    pub fn symbols_at(&self, addresses: &[u64]) -> Vec<Vec<Symbol>> {
        let functions = self.functions_at(addresses);
        let starts = functions
            .iter()
            .zip(addresses)
            .map(|(function, &address)| function.as_ref().map_or(address, |function| function.start));
        let with_starts: Vec<u64> = addresses.iter().copied().chain(starts).collect();
        let mut calls = self.debug_symbols_at(&with_starts).unwrap_or_else(|| vec![Vec::new(); with_starts.len()]);
        let calls_at_starts = calls.split_off(addresses.len());
        for ((calls, function), at_start) in calls.iter_mut().zip(functions).zip(calls_at_starts) {
            if let Some(function) = function {
                let own_file = at_start.into_iter().next().map(|symbol| symbol.file).unwrap_or_default();
                set_outermost(calls, function.name, own_file);
            }
            calls.retain(|symbol| !symbol.name.is_empty());
        }
        fill_in_files(&mut calls);
        calls
    }

    fn debug_symbols_at(&self, addresses: &[u64]) -> Option<Vec<Vec<Symbol>>> {
        let file = self.with_symbols.as_ref().filter(|file| file.contents.has_lines)?;
        file.read(|elf| match &self.supplement {
            Some(supplement) => supplement.read(|supplement| debug_info::symbols_at(elf, Some(supplement), addresses)),
            None => debug_info::symbols_at(elf, None, addresses),
        })
    }

    pub(super) fn functions_at(&self, addresses: &[u64]) -> Vec<Option<Function>> {
        let functions = self.with_symbols.as_ref().and_then(|file| file.read(|elf| Some(functions_at(elf, addresses))));
        let mut functions = functions.unwrap_or_else(|| vec![None; addresses.len()]);
        if let Some(file) = &self.with_code {
            file.read(|elf| {
                let stubs = Stubs::of(elf)?;
                for (function, &address) in
                    functions.iter_mut().zip(addresses).filter(|(function, _)| function.is_none())
                {
                    *function = stubs.name_at(elf, address).map(|name| Function { name, start: address, size: 0 });
                }
                Some(())
            });
        }
        functions
    }
}

/// The name is the symbol table's, since DWARF has only the bare name of a C++ function that is private to its file.
///
/// A function's body may include another file. Those lines get a frame of their own, as an inlined function does, since a
/// function with two files would show as two.
fn set_outermost(calls: &mut Vec<Symbol>, name: String, own_file: String) {
    match calls.first_mut() {
        Some(included) if !own_file.is_empty() && !included.file.is_empty() && included.file != own_file => {
            included.name = format!("(code from {})", included.file.rsplit('/').next().unwrap_or_default());
            calls.insert(0, Symbol { name, file: own_file, line: 0 });
        }
        Some(outermost) => {
            outermost.name = name;
            if outermost.file.is_empty() {
                outermost.file = own_file;
            }
        }
        None => calls.push(Symbol { name, file: own_file, line: 0 }),
    }
}

/// A compiler gives some instructions no line, and so no file. They get the file of their function's other
/// instructions, since a function with a file and one without would show as two.
fn fill_in_files(calls: &mut [Vec<Symbol>]) {
    let mut files: HashMap<String, String> = HashMap::default();
    for symbol in calls.iter().flatten().filter(|symbol| !symbol.file.is_empty()) {
        if !files.contains_key(&symbol.name) {
            files.insert(symbol.name.clone(), symbol.file.clone());
        }
    }
    for symbol in calls.iter_mut().flatten().filter(|symbol| symbol.file.is_empty()) {
        symbol.file = files.get(&symbol.name).cloned().unwrap_or_default();
    }
}
