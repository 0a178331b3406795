//! Gives each function its readable names, its key and its origin.

use foldhash::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::functions::RawFunction;
use crate::profile::origin::Evidence;
use crate::profile::strings::Interner;
use crate::profile::{Function, Key, Kind, Origin, StringId, Strings, base_name, origin};
use crate::symbol::{self, Definition, Demangled, Level, Signature};

pub struct Names {
    demangled: Option<String>,
    short: Option<String>,
    pub is_still_mangled: bool,
    key: u64,
    hashes: [[u8; 8]; Level::ALL.len()],
}

impl Names {
    pub fn of_each(functions: &[RawFunction], strings: &Strings) -> Vec<Self> {
        let demangled = symbol::demangle_all(functions.iter().map(|function| strings.get(function.symbol)));
        functions
            .par_iter()
            .zip(demangled)
            .map(|(function, demangled)| Self::of(function, demangled, strings))
            .collect()
    }

    fn of(raw: &RawFunction, demangled: Demangled, strings: &Strings) -> Self {
        let (symbol, binary) = (strings.get(raw.symbol), base_name(strings.get(raw.path)));
        let key = Key::hash(symbol, binary, strings.get(raw.file), raw.kind.realm());
        let is_still_mangled = demangled == Demangled::Failed;
        let (demangled, shortens) = match (demangled, binary) {
            (Demangled::Readable(text), _) => (Some(text), true),
            (_, _) if !symbol.is_empty() => (None, raw.kind.may_be_compiled()),
            (_, "") => (Some("[unknown]".into()), false),
            (_, binary) => (Some(format!("[{}]", binary.trim_matches(['[', ']']))), false),
        };
        let full = demangled.as_deref().unwrap_or(symbol);
        let mut hashes = [xxh3_64(full.as_bytes()).to_le_bytes(); Level::ALL.len()];
        if !symbol.is_empty() {
            hashes[Level::Raw as usize] = xxh3_64(symbol.as_bytes()).to_le_bytes();
        }
        let mut short = None;
        if let Some((name, _)) = Definition::split_off(symbol) {
            hashes[Level::One as usize] = xxh3_64(name.as_bytes()).to_le_bytes();
            short = Some(name.into());
        } else if let Some(name) = symbol::without_run_numbers(full) {
            for level in [Level::Four, Level::Three, Level::Two, Level::One] {
                hashes[level as usize] = xxh3_64(name.as_bytes()).to_le_bytes();
            }
            short = Some(name);
        } else if let Some(signature) = shortens.then(|| Signature::parse(full)).flatten() {
            let mut text = String::with_capacity(full.len());
            for level in [Level::Four, Level::Three, Level::Two, Level::One] {
                text.clear();
                signature.write(level, &mut text);
                hashes[level as usize] = xxh3_64(text.as_bytes()).to_le_bytes();
            }
            short = Some(text.as_str().into());
        }
        Self { demangled, short, is_still_mangled, key, hashes }
    }
}

/// Adds its line to the symbol of each function that has a namesake in its file, and its column if they share the line.
pub fn tell_namesakes_apart(functions: &mut [RawFunction], interner: &mut Interner) {
    let mut defined: Vec<&mut RawFunction> =
        functions.iter_mut().filter(|function| function.definition.line != 0).collect();
    defined.sort_by_key(|function| (function.symbol, function.file, function.definition));
    for namesakes in defined.chunk_by_mut(|a, b| (a.symbol, a.file) == (b.symbol, b.file)) {
        if namesakes[0].definition == namesakes[namesakes.len() - 1].definition {
            continue;
        }
        for on_one_line in namesakes.chunk_by_mut(|a, b| a.definition.line == b.definition.line) {
            let needs_column = on_one_line.len() > 1;
            for function in on_one_line {
                let shown = Definition {
                    column: if needs_column { function.definition.column } else { 0 },
                    ..function.definition
                };
                function.symbol = interner.intern(&shown.added_to(interner.strings.get(function.symbol)));
            }
        }
    }
}

/// Puts the names among the profile's strings, and decides each function's origin.
pub fn named_functions<'a>(
    functions: impl Iterator<Item = (RawFunction, &'a Names)>,
    interner: &mut Interner,
) -> Vec<Function> {
    let mut binaries: HashMap<StringId, StringId> = HashMap::default();
    let functions = functions.map(|(RawFunction { symbol, path, file, kind, .. }, names)| {
        let demangled = names.demangled.as_ref().map_or(symbol, |text| interner.intern(text));
        let name = names.short.as_ref().map_or(demangled, |text| interner.intern(text));
        let binary = *binaries.entry(path).or_insert_with(|| {
            let binary = base_name(interner.strings.get(path)).to_owned();
            interner.intern(&binary)
        });
        Function {
            symbol,
            demangled,
            name,
            path,
            binary,
            file,
            aligned_binary: binary,
            aligned_file: file,
            kind,
            origin: Origin::Own,
            key: names.key,
            hashes: names.hashes,
        }
    });
    let mut functions: Vec<Function> = functions.collect();
    set_origins(&mut functions, &interner.strings);
    functions
}

pub fn set_origins(functions: &mut [Function], strings: &Strings) {
    let origins = origin::decide(functions, |function| Evidence {
        name: match strings.get(function.name) {
            _ if !function.is_named() => "",
            // The lists have the names that libraries generate, and not their summaries.
            name if function.kind == Kind::Gpu && name.ends_with(')') => strings.get(function.demangled),
            name => name,
        },
        path: strings.get(function.path),
        file: strings.get(function.file),
        kind: function.kind,
    });
    for (function, origin) in functions.iter_mut().zip(origins) {
        function.origin = origin;
    }
}
