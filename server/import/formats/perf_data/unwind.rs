//! Finds a sample's callers in the copy of the stack that `perf record --call-graph dwarf` takes.
//!
//! framehop sees one made-up address space, in which each binary has a slot of its own. So all processes share one
//! unwinder and its cache, wherever they have loaded a library.

use std::sync::Arc;

use framehop::aarch64::{CacheAarch64, PtrAuthMask, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder as _};
use linux_perf_data::linux_perf_event_reader::{SampleRecord, constants};
use object::{Object, ObjectSection};

use crate::binary::{ElfFile, Layout};

type Section = Arc<[u8]>;

/// framehop's offsets within a binary have 32 bits.
const SLOT_BYTES: u64 = 1 << 32;
/// The registers that perf records for each architecture.
const X86_64_REGISTERS: u64 = 0xff_0fff;
const AARCH64_REGISTERS: u64 = 0x1_ffff_ffff;
/// The bits of an AArch64 return address that are no signature.
const AARCH64_ADDRESS_BITS: u64 = (1 << 48) - 1;

/// `mov $15, %rax; syscall`, with which a signal handler ends on x86-64.
const SIGNAL_RETURN: &[u8] = b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
/// Those instructions are in the C library, so a binary with more code than this is not searched.
const MAX_C_LIBRARY_BYTES: u64 = 4 << 20;
/// Where the kernel's `ucontext_t` has the registers.
const SAVED_BP_AT: u64 = 120;
const SAVED_SP_AT: u64 = 160;
const SAVED_IP_AT: u64 = 168;

#[derive(Clone, Copy)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    /// A recording that is cut short has lost the name, and is told by the registers that it holds.
    pub fn of(name: Option<&str>, register_mask: u64) -> Option<Self> {
        match (name, register_mask) {
            (Some("x86_64"), _) | (None, X86_64_REGISTERS) => Some(Self::X86_64),
            (Some("aarch64"), _) | (None, AARCH64_REGISTERS) => Some(Self::Aarch64),
            _ => None,
        }
    }
}

/// How to find the caller of the code at an address.
#[derive(Clone, Copy)]
pub enum Rule {
    /// By the binary's tables, at this address of the made-up address space.
    Table(u64),
    /// For generated code, and for a binary that was not found.
    FramePointer,
    /// `python -X perf` calls each Python function through a few instructions, whose frame is one word and the return
    /// address. Before Python 3.15 that word is unused. From then on it is the caller's frame pointer.
    PythonTrampoline,
    /// A signal handler returns to these few instructions. The stack then holds the registers of the interrupted code.
    SignalReturn,
}

enum Registers {
    X86_64(UnwindRegsX86_64),
    Aarch64(UnwindRegsAarch64),
}

/// A place in a sample's stack, which moves outwards with each step.
pub struct Cursor<'a> {
    /// Where the thread was interrupted.
    pub first_address: u64,
    is_first: bool,
    registers: Registers,
    stack_start: u64,
    stack: &'a [u8],
}

impl<'a> Cursor<'a> {
    /// Returns `None` for a sample without the registers of user code, such as one of a kernel thread.
    pub fn new(architecture: Architecture, sample: &SampleRecord, stack: &'a [u8]) -> Option<Self> {
        let register = |number| sample.user_regs.as_ref()?.get(number);
        let (first_address, stack_start, registers) = match architecture {
            Architecture::X86_64 => {
                let (ip, sp) = (register(constants::PERF_REG_X86_IP)?, register(constants::PERF_REG_X86_SP)?);
                (ip, sp, Registers::X86_64(UnwindRegsX86_64::new(ip, sp, register(constants::PERF_REG_X86_BP)?)))
            }
            Architecture::Aarch64 => {
                let (pc, sp) = (register(constants::PERF_REG_ARM64_PC)?, register(constants::PERF_REG_ARM64_SP)?);
                let (lr, fp) = (register(constants::PERF_REG_ARM64_LR)?, register(constants::PERF_REG_ARM64_X29)?);
                let mask = PtrAuthMask(AARCH64_ADDRESS_BITS);
                (pc, sp, Registers::Aarch64(UnwindRegsAarch64::new_with_ptr_auth_mask(mask, lr, sp, fp)))
            }
        };
        Some(Self { first_address, is_first: true, registers, stack_start, stack })
    }
}

#[derive(Default)]
pub struct Unwinder {
    x86_64: UnwinderX86_64<Section>,
    x86_64_cache: CacheX86_64,
    aarch64: UnwinderAarch64<Section>,
    aarch64_cache: CacheAarch64,
    slots_used: u64,
}

/// A binary whose tables the unwinder has.
pub struct Slot {
    start: u64,
    layout: Layout,
    /// The offset in the file of [`SIGNAL_RETURN`].
    signal_return: Option<u64>,
}

impl Slot {
    pub fn rule_at(&self, file_offset: u64) -> Rule {
        // A caller's offset is that of the byte before its return address.
        if self
            .signal_return
            .is_some_and(|start| file_offset.wrapping_add(1).wrapping_sub(start) <= SIGNAL_RETURN.len() as u64)
        {
            return Rule::SignalReturn;
        }
        let in_slot = self
            .layout
            .address_of_file_offset(file_offset)
            .and_then(|address| address.checked_sub(self.layout.image_start).filter(|&offset| offset < SLOT_BYTES - 1));
        in_slot.map_or(Rule::FramePointer, |offset| Rule::Table(self.start + offset))
    }
}

impl Unwinder {
    pub fn add(&mut self, file: &ElfFile) -> Option<Slot> {
        let layout = file.layout();
        let sections = file.read(|elf| {
            let addresses = |name| {
                let section = elf.section_by_name(name)?;
                Some(section.address()..section.address().saturating_add(section.size()))
            };
            let bytes = |name| Some(Section::from(elf.section_by_name(name)?.uncompressed_data().ok()?));
            // A Go program has its tables in `.debug_frame`, and `.eh_frame` only for the C code in it.
            let prefers_debug_frame = addresses(".gopclntab").is_some() && addresses(".debug_frame").is_some();
            let eh_frame = if prefers_debug_frame { None } else { bytes(".eh_frame") };
            Some(ExplicitModuleSectionInfo {
                base_svma: layout.image_start,
                text_svma: addresses(".text"),
                got_svma: addresses(".got"),
                eh_frame_svma: addresses(".eh_frame"),
                eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
                eh_frame_hdr: bytes(".eh_frame_hdr"),
                debug_frame: if eh_frame.is_none() { bytes(".debug_frame") } else { None },
                eh_frame,
                ..ExplicitModuleSectionInfo::default()
            })
        })?;
        // The first slot stays empty, for code without tables.
        self.slots_used += 1;
        let start = self.slots_used * SLOT_BYTES;
        let module = Module::new(String::new(), start..start + SLOT_BYTES, start, sections);
        self.x86_64.add_module(module.clone());
        self.aarch64.add_module(module);
        let signal_return = file.read(|elf| {
            let code = elf.section_by_name(".text").filter(|code| code.size() <= MAX_C_LIBRARY_BYTES)?;
            code.file_range()?.0.checked_add(memchr::memmem::find(code.data().ok()?, SIGNAL_RETURN)? as u64)
        });
        Some(Slot { start, layout, signal_return })
    }

    /// Moves the cursor to the caller, and returns the return address. `rule` is for the code that the cursor is in.
    /// Returns `None` at the root, and where the copy of the stack ends.
    pub fn step(&mut self, cursor: &mut Cursor, rule: Rule) -> Option<u64> {
        let Cursor { stack, stack_start, .. } = *cursor;
        let mut read_word = |address: u64| {
            let bytes = stack.get(address.checked_sub(stack_start).ok_or(())? as usize..).ok_or(())?;
            bytes.first_chunk().map(|&bytes| u64::from_le_bytes(bytes)).ok_or(())
        };
        let code = if let Rule::Table(address) = rule { address } else { 0 };
        let is_first = std::mem::take(&mut cursor.is_first);
        // framehop looks a return address up at the byte before it.
        let code = if is_first {
            FrameAddress::InstructionPointer(code)
        } else {
            FrameAddress::from_return_address(code + 1)?
        };
        match &mut cursor.registers {
            Registers::X86_64(registers) if matches!(rule, Rule::SignalReturn) => {
                let saved =
                    [SAVED_IP_AT, SAVED_SP_AT, SAVED_BP_AT].map(|at| read_word(registers.sp().wrapping_add(at)).ok());
                let [Some(ip), Some(sp), Some(bp)] = saved else { return None };
                *registers = UnwindRegsX86_64::new(ip, sp, bp);
                // The interrupted instruction is no call, so it is itself the byte before the "return address".
                cursor.is_first = true;
                ip.checked_add(1)
            }
            Registers::X86_64(registers) if matches!(rule, Rule::PythonTrampoline) && !is_first => {
                let return_address = read_word(registers.sp().checked_add(8)?).ok()?;
                if registers.bp() == registers.sp() {
                    registers.set_bp(read_word(registers.sp()).ok()?);
                }
                registers.set_sp(registers.sp().checked_add(16)?);
                registers.set_ip(return_address);
                Some(return_address)
            }
            Registers::X86_64(registers) => {
                self.x86_64.unwind_frame(code, registers, &mut self.x86_64_cache, &mut read_word).ok()?
            }
            Registers::Aarch64(registers) => {
                self.aarch64.unwind_frame(code, registers, &mut self.aarch64_cache, &mut read_word).ok()?
            }
        }
    }
}
