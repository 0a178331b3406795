//! The names of a binary's functions, from its symbol table.

use std::cmp::Reverse;
use std::ops::Range;

use object::elf::Rela64;
use object::{Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, SymbolIndex};
use object::{SymbolKind, pod};

use super::elf::Parsed;

/// The size of a stub through which a binary calls a function of another, on x86-64 and AArch64.
const STUB_BYTES: u64 = 16;

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub start: u64,
    /// 0 if the symbol does not say.
    pub size: u64,
}

/// For each address, the function that it lies in.
pub fn functions_at(elf: &Parsed, addresses: &[u64]) -> Vec<Option<Function>> {
    let mut symbols: Vec<_> =
        if elf.symbol_table().is_some() { elf.symbols() } else { elf.dynamic_symbols() }.collect();
    // A function in assembly language may have neither a type nor a size.
    symbols.retain(|symbol| matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Unknown) && symbol.address() != 0);
    symbols.sort_by_key(|symbol| symbol.address());
    let (sized, labels): (Vec<_>, Vec<_>) = symbols.into_iter().partition(|symbol| symbol.size() > 0);

    let function_at = |&address: &u64| {
        let function = aliases_before(&sized, address);
        if function.iter().any(|symbol| address - symbol.address() < symbol.size()) {
            return best_alias(function);
        }
        let label = aliases_before(&labels, address);
        let section = elf.section_by_index(label.first()?.section_index()?).ok()?;
        let is_nearest = function.first().is_none_or(|function| function.address() < label[0].address());
        if is_nearest && addresses_of(&section).contains(&address) { best_alias(label) } else { None }
    };
    addresses.iter().map(function_at).collect()
}

fn addresses_of<'a>(section: &impl ObjectSection<'a>) -> Range<u64> {
    section.address()..section.address().saturating_add(section.size())
}

/// The symbols that share the last start at or before `address`.
fn aliases_before<'a, S: ObjectSymbol<'a>>(sorted: &[S], address: u64) -> &[S] {
    let before = &sorted[..sorted.partition_point(|symbol| symbol.address() <= address)];
    let start = before.last().map_or(0, S::address);
    &before[before.partition_point(|symbol| symbol.address() < start)..]
}

/// Of several names for one function, the one that its callers would use: `malloc`, and not `__GI___libc_malloc`.
fn best_alias<'a>(aliases: &[impl ObjectSymbol<'a>]) -> Option<Function> {
    let named = aliases.iter().filter_map(|symbol| {
        // A versioned name reads `memcpy@@GLIBC_2.14`, or with one `@` if it is outdated. On Arm, `$x` only marks the
        // start of code.
        let versioned = symbol.name().ok()?;
        let name = versioned.split('@').next().filter(|name| !name.is_empty() && !name.starts_with('$'))?;
        let is_outdated = versioned.contains('@') && !versioned.contains("@@");
        let underscores = name.len() - name.trim_start_matches('_').len();
        Some((is_outdated, underscores, !symbol.is_global(), Reverse(name.len()), name))
    });
    named.min().map(|(.., name)| Function { name: name.into(), start: aliases[0].address(), size: aliases[0].size() })
}

/// The stubs through which a binary calls other binaries. They have no symbols, so perf calls them `malloc@plt`.
pub struct Stubs {
    addresses: Range<u64>,
    /// The dynamic symbol that each stub calls.
    targets: Vec<SymbolIndex>,
}

impl Stubs {
    pub fn of(elf: &Parsed) -> Option<Self> {
        let header_bytes = match elf.architecture() {
            Architecture::X86_64 => STUB_BYTES,
            Architecture::Aarch64 => 2 * STUB_BYTES,
            _ => return None,
        };
        let addresses = match elf.section_by_name(".plt.sec") {
            Some(section) => addresses_of(&section),
            None => {
                let with_header = addresses_of(&elf.section_by_name(".plt")?);
                with_header.start.saturating_add(header_bytes)..with_header.end
            }
        };
        let relocations = elf.section_by_name(".rela.plt")?.data().ok()?;
        let mut relocations = pod::slice_from_all_bytes::<Rela64<LittleEndian>>(relocations).ok()?.to_vec();
        // The stubs are in the order of the pointers that they jump through.
        relocations.sort_by_key(|relocation| relocation.r_offset.get(LittleEndian));
        let targets = relocations.iter().map(|relocation| SymbolIndex(relocation.r_sym(LittleEndian, false) as usize));
        let is_as_expected = addresses.end.saturating_sub(addresses.start) == relocations.len() as u64 * STUB_BYTES;
        is_as_expected.then(|| Self { addresses, targets: targets.collect() })
    }

    pub fn name_at(&self, elf: &Parsed, address: u64) -> Option<String> {
        let target = self.targets.get((address.checked_sub(self.addresses.start)? / STUB_BYTES) as usize)?;
        let symbol = elf.dynamic_symbol_table()?.symbol_by_index(*target).ok();
        // A stub for a function that is chosen when the binary is loaded has no symbol.
        Some(format!("{}@plt", symbol.and_then(|symbol| symbol.name().ok()).unwrap_or("*ABS*")))
    }
}
