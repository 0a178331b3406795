//! The `.syms.json` file that `samply record --unstable-presymbolicate` writes beside a profile. The command line
//! writes one too, for the symbols that it has found for a profile of any format.

use foldhash::HashMap;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::binary;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::json::Reader;
use crate::profile::build::symbols::Symbol;
use crate::profile::{Builder, ImportError};

pub fn recognise(head: &Head) -> bool {
    head.has_key(&["string_table"]) || head.has_key(&["data"]) && head.text.contains("\"known_addresses\"")
}

/// Every text is an index in `string_table`.
#[derive(Serialize, Deserialize)]
pub struct SymbolFile {
    string_table: Vec<String>,
    data: Vec<Library>,
}

#[derive(Serialize, Deserialize)]
struct Library {
    debug_id: String,
    code_id: Option<String>,
    symbol_table: Vec<Entry>,
    /// Each address that the profile has, with its index in `symbol_table`.
    known_addresses: Vec<(u64, usize)>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    symbol: usize,
    /// From the debug information, innermost first.
    frames: Option<Vec<DebugFrame>>,
}

#[derive(Serialize, Deserialize)]
struct DebugFrame {
    function: Option<usize>,
    file: Option<usize>,
    line: Option<u32>,
}

/// The functions at some offsets of one build.
pub struct BuildSymbols {
    pub build_id: String,
    /// Each offset, with its function and then those that are inlined into it.
    pub offsets: Vec<(u64, Vec<binary::Symbol>)>,
}

impl SymbolFile {
    pub fn new(builds: Vec<BuildSymbols>) -> Self {
        let mut texts = IndexSet::new();
        let mut data = Vec::new();
        for BuildSymbols { build_id, offsets } in builds {
            let (mut symbol_table, mut known_addresses) = (Vec::new(), Vec::new());
            for (offset, symbols) in offsets {
                let Some(outermost) = symbols.first() else { continue };
                let symbol = texts.insert_full(outermost.name.clone()).0;
                let frames = symbols.into_iter().rev().map(|binary::Symbol { name, file, line }| DebugFrame {
                    function: Some(texts.insert_full(name).0),
                    file: Some(texts.insert_full(file).0),
                    line: Some(line),
                });
                known_addresses.push((offset, symbol_table.len()));
                symbol_table.push(Entry { symbol, frames: Some(frames.collect()) });
            }
            data.push(Library { debug_id: String::new(), code_id: Some(build_id), symbol_table, known_addresses });
        }
        Self { string_table: texts.into_iter().collect(), data }
    }

    pub fn is_empty(&self) -> bool {
        self.string_table.is_empty()
    }

    pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<Self, ImportError> {
        Reader::new(source, builder)?.large()
    }

    /// Returns whether any frame got a name.
    pub fn apply(&self, builder: &mut Builder) -> bool {
        if self.is_empty() {
            return false;
        }
        let mut by_build: HashMap<String, HashMap<u64, &Entry>> = HashMap::default();
        for library in &self.data {
            let known = library.known_addresses.iter();
            let entries = known.filter_map(|&(address, index)| Some((address, library.symbol_table.get(index)?)));
            by_build.entry(library.build_id()).or_default().extend(entries);
        }
        builder.apply_symbols(|build_id, offset| {
            by_build
                .get(build_id)
                .and_then(|entries| entries.get(&offset))
                .map_or(Vec::new(), |entry| self.symbols(entry))
        })
    }

    fn symbols(&self, entry: &Entry) -> Vec<Symbol<'_>> {
        let text =
            |index: Option<usize>| index.and_then(|index| self.string_table.get(index)).map_or("", String::as_str);
        let described = |frame: &DebugFrame| Symbol {
            name: text(frame.function.or(Some(entry.symbol))),
            file: text(frame.file),
            line: frame.line.unwrap_or(0),
        };
        match entry.frames.as_deref() {
            None | Some([]) => vec![Symbol { name: text(Some(entry.symbol)), file: "", line: 0 }],
            Some(frames) => frames.iter().rev().map(described).collect(),
        }
    }
}

impl Library {
    /// As the profile's reader has it: the code id, or else the debug id in Breakpad's spelling.
    fn build_id(&self) -> String {
        match self.code_id.as_deref() {
            None | Some("") => format!("{:0<33}", self.debug_id.replace('-', "")).to_lowercase(),
            Some(code_id) => code_id.to_lowercase(),
        }
    }
}
