//! Says which code a process has at an address, and gives each distinct place in the code a number.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rangemap::RangeMap;

use super::binaries::{Binaries, KERNEL, MappedFile, NO_BINARY};
use super::generated::{GeneratedCode, Load};
use super::processes::{Processes, Region};
use super::unwind::{Rule, Unwinder};
use crate::binary::{Symbol, SymbolSearch};
use crate::profile::{FrameId, base_name};

/// The process id under which the kernel's generated code is kept, which is BPF programs.
const KERNEL_PID: i32 = -1;
/// How the names of memory that is no file start.
const ANONYMOUS: [&str; 8] = ["//anon", "/anon_hugepage", "/dev/zero", "/memfd:", "/SYSV", "[anon", "[heap", "[stack"];

/// What becomes a location of the recording.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CodeLocation {
    pub binary: u32,
    pub address: u64,
    /// For generated code that has a name.
    function: Option<GeneratedFunction>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GeneratedFunction {
    pid: i32,
    load: Load,
}

/// Memory that the recording says a process or the kernel has mapped as code.
pub struct Mapped {
    pub pid: i32,
    pub is_kernel: bool,
    pub start: u64,
    pub size: u64,
    pub file_offset: u64,
    pub file: MappedFile,
    /// 0 if perf does not say.
    pub inode: u64,
}

pub struct Code<'a> {
    search: &'a SymbolSearch,
    pub processes: Processes,
    pub binaries: Binaries<'a>,
    kernel_regions: RangeMap<u64, u32>,
    kernel: Option<u32>,
    /// The symbol, usually `_text`, whose address is the kernel's `kernel_start`.
    pub kernel_anchor: String,
    /// By process.
    generated: HashMap<i32, GeneratedCode>,
    is_monotonic: bool,
    pub places: IndexSet<CodeLocation, RandomState>,
}

impl<'a> Code<'a> {
    pub fn new(search: &'a SymbolSearch, binaries: Binaries<'a>, is_monotonic: bool) -> Self {
        Self {
            search,
            processes: Processes::default(),
            binaries,
            kernel_regions: RangeMap::new(),
            kernel: None,
            kernel_anchor: String::new(),
            generated: HashMap::from_iter([(KERNEL_PID, GeneratedCode::default())]),
            is_monotonic,
            places: IndexSet::default(),
        }
    }

    pub fn map(&mut self, Mapped { pid, is_kernel, start, size, file_offset, mut file, inode }: Mapped) {
        let addresses = start..start.saturating_add(size);
        let name = base_name(&file.path);
        if let Some(anchor) = file.path.strip_prefix(KERNEL) {
            // The kernel's own mapping has the anchor's name after its path, and the anchor's address as its offset.
            self.kernel_anchor = anchor.into();
            file = MappedFile { path: KERNEL.into(), kernel_start: Some(file_offset), ..file };
            self.kernel = Some(self.binaries.add(file));
        } else if is_kernel {
            let module = self.binaries.add(MappedFile { kernel_start: Some(start), ..file });
            if !addresses.is_empty() {
                self.kernel_regions.insert(addresses, module);
            }
        } else if name.starts_with("jit-") && name.ends_with(".dump") {
            // A runtime maps its jitdump only so that the recording has the path.
            if let Some(path) = self.search.runtime_file(Path::new(&file.path)) {
                self.generated.insert(pid, GeneratedCode::from_jitdump(&path, self.is_monotonic));
            }
        } else if ANONYMOUS.iter().any(|start| file.path.starts_with(start)) {
            self.processes.map(pid, addresses, Region { binary: NO_BINARY, base: 0 });
        } else {
            let region = Region { binary: self.binaries.add(file), base: start.wrapping_sub(file_offset) };
            self.binaries.note_load(region.binary, size, inode);
            self.processes.map(pid, addresses, region);
        }
    }

    pub fn add_kernel_function(&mut self, name: String, start: u64, size: u64) {
        self.generated.entry(KERNEL_PID).or_default().add(name, start, size);
    }

    pub fn in_kernel(&mut self, address: u64) -> CodeLocation {
        let kernel = *self.kernel.get_or_insert_with(|| {
            let file = MappedFile { path: KERNEL.into(), build_id: String::new(), kernel_start: Some(0) };
            self.binaries.add(file)
        });
        let binary = self.kernel_regions.get(&address).copied().unwrap_or(kernel);
        CodeLocation { binary, address, function: self.generated_function(KERNEL_PID, address, 0) }
    }

    /// Returns `None` if the process is not known to have code at the address.
    pub fn in_process(&mut self, pid: i32, address: u64, time: u64) -> Option<CodeLocation> {
        let process = self.processes.get(pid);
        let (region, parent) = (
            process.and_then(|process| process.regions.get(&address)).copied(),
            process.and_then(|process| process.forked_from),
        );
        if let Some(Region { binary, base }) = region.filter(|region| region.binary != NO_BINARY) {
            return Some(CodeLocation { binary, address: address.wrapping_sub(base), function: None });
        }
        let function =
            self.generated_function(pid, address, time).or_else(|| self.generated_function(parent?, address, time));
        (region.is_some() || function.is_some()).then_some(CodeLocation { binary: NO_BINARY, address, function })
    }

    pub fn unknown(address: u64) -> CodeLocation {
        CodeLocation { binary: NO_BINARY, address, function: None }
    }

    fn generated_function(&mut self, pid: i32, address: u64, time: u64) -> Option<GeneratedFunction> {
        let code = self.generated.entry(pid).or_insert_with(|| {
            let map = self.search.runtime_file(&PathBuf::from(format!("/tmp/perf-{pid}.map")));
            map.map(|path| GeneratedCode::from_perf_map(&path)).unwrap_or_default()
        });
        Some(GeneratedFunction { pid, load: code.function_at(address, time)? })
    }

    /// The index of the place's location, as a frame of the recording's tree of stacks.
    pub fn number(&mut self, place: CodeLocation) -> FrameId {
        FrameId::at(self.places.insert_full(place).0)
    }

    /// Returns `None` if the place is in a binary whose code was not found.
    pub fn rule_at(&mut self, place: CodeLocation, unwinder: &mut Unwinder) -> Option<Rule> {
        match place.function {
            Some(GeneratedFunction { pid, load }) if self.generated[&pid].name(load).starts_with("py::") => {
                Some(Rule::PythonTrampoline)
            }
            _ if place.binary == NO_BINARY => Some(Rule::FramePointer),
            _ => self.binaries.rule_at(place.binary, place.address, unwinder),
        }
    }

    pub fn generated_symbol(&self, place: &CodeLocation) -> Option<Symbol> {
        place.function.map(|GeneratedFunction { pid, load }| self.generated[&pid].symbol(load, place.address))
    }
}
