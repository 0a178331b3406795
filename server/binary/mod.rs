//! Programs and libraries on disk: finding the build that a profile names, and reading the functions at its addresses.

mod debug_info;
mod elf;
mod found;
mod instructions;
mod kallsyms;
mod search;
mod symbol_table;

pub use debug_info::Symbol;
pub use elf::{Contents, ElfFile, Layout, comparable_build_id};
pub use found::Binary;
pub use instructions::{Disassembly, MachineFunction};
pub use kallsyms::Kallsyms;
pub use search::{Download, LoadedFile, SymbolSearch};
