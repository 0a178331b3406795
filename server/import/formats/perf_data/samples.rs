//! Turns each sample into a stack of places.

use std::collections::BTreeSet;

use linux_perf_data::linux_perf_event_reader::constants::{
    PERF_CONTEXT_GUEST, PERF_CONTEXT_GUEST_KERNEL, PERF_CONTEXT_GUEST_USER, PERF_CONTEXT_HV, PERF_CONTEXT_KERNEL,
    PERF_CONTEXT_USER,
};
use linux_perf_data::linux_perf_event_reader::{CpuMode, RawDataU64, SampleRecord};

use super::code::{Code, CodeLocation};
use super::recording::{Samples, Stacks};
use super::unwind::{Architecture, Cursor, Rule, Unwinder};
use crate::profile::advice::NOT_UNWOUND;
use crate::profile::{FrameId, StackId, StackTree};

/// In a call chain, this says that the user's part comes in a later record.
const CONTEXT_USER_DEFERRED: u64 = -640_i64 as u64;
/// perf copies at most 64 KiB of a stack, and a call takes at least a word.
const MAX_UNWOUND_FRAMES: usize = 8192;
/// A warning names at most this many binaries.
const MAX_NAMED: usize = 5;

/// Whose addresses a part of a call chain has.
#[derive(Clone, Copy, PartialEq)]
enum Space {
    Kernel,
    User,
    /// A virtual machine or the hypervisor.
    Elsewhere,
}

#[derive(Default)]
pub struct SampleReader {
    architecture: Option<Architecture>,
    unwinder: Unwinder,
    tree: StackTree,
    samples: Samples,
    previous_time: i64,
    /// The current sample's frames, innermost first.
    frames: Vec<FrameId>,
    /// The samples whose stacks pass through a binary that was not found, and those binaries.
    guessed_stacks: usize,
    binaries_without_code: BTreeSet<u32>,
    /// The samples whose user's part cannot be read.
    unread_stacks: usize,
}

impl SampleReader {
    pub fn new(architecture: Option<Architecture>) -> Self {
        Self { architecture, ..Self::default() }
    }

    pub fn add(&mut self, event: usize, period: u64, sample: &SampleRecord, code: &mut Code) {
        let space = match sample.cpu_mode {
            CpuMode::Kernel => Space::Kernel,
            CpuMode::User | CpuMode::Unknown => Space::User,
            _ => Space::Elsewhere,
        };
        if let Some(chain) = sample.callchain {
            self.read_call_chain(chain, space, sample, code);
        }
        // The sample's own address is exact, while that in its registers may be a few instructions later.
        let mut has_user_frame = false;
        if self.frames.is_empty()
            && let Some(address) = sample.ip
        {
            self.push(place_in(space, address, sample, code), code);
            has_user_frame = space == Space::User;
        }
        if let Some((stack, used_bytes)) = sample.user_stack {
            let stack = stack.as_slice();
            let stack = stack.get(..used_bytes as usize).unwrap_or(&stack);
            self.unwind(sample, stack, has_user_frame, code);
        }

        let time = sample.timestamp.map_or(self.previous_time, |time| time as i64);
        self.samples.event.push(event as u32);
        self.samples.thread.push(code.processes.thread(sample.pid.unwrap_or(-1), sample.tid.unwrap_or(-1)));
        self.samples.stack.push(self.tree.extend(StackId::ROOT, self.frames.drain(..).rev()).0);
        self.samples.time_since_previous.push(time.wrapping_sub(self.previous_time));
        self.samples.period.push(period);
        self.previous_time = time;
    }

    fn push(&mut self, place: CodeLocation, code: &mut Code) {
        self.frames.push(code.number(place));
    }

    /// The chain that the kernel has walked. Marks in it say whose addresses follow.
    fn read_call_chain(&mut self, chain: RawDataU64, mut space: Space, sample: &SampleRecord, code: &mut Code) {
        let mut is_return_address = false;
        for entry in (0..chain.len()).filter_map(|index| chain.get(index)) {
            match entry {
                CONTEXT_USER_DEFERRED => return self.unread_stacks += 1,
                PERF_CONTEXT_KERNEL => (space, is_return_address) = (Space::Kernel, false),
                PERF_CONTEXT_USER => (space, is_return_address) = (Space::User, false),
                PERF_CONTEXT_HV | PERF_CONTEXT_GUEST | PERF_CONTEXT_GUEST_KERNEL | PERF_CONTEXT_GUEST_USER => {
                    (space, is_return_address) = (Space::Elsewhere, false);
                }
                0 => {}
                address => {
                    // A return address is that of the instruction after the call, which may be on another line.
                    self.push(place_in(space, address - u64::from(is_return_address), sample, code), code);
                    is_return_address = true;
                }
            }
        }
    }

    fn unwind(&mut self, sample: &SampleRecord, stack: &[u8], has_first_frame: bool, code: &mut Code) {
        let Some(architecture) = self.architecture else { return self.unread_stacks += 1 };
        let Some(mut cursor) = Cursor::new(architecture, sample, stack) else { return };
        let (pid, time) = (sample.pid.unwrap_or(-1), sample.timestamp.unwrap_or(0));
        let (mut address, mut is_guessed) = (cursor.first_address, false);
        for depth in 0..MAX_UNWOUND_FRAMES {
            // An address that is not in code was no return address, but some other content of the stack.
            let Some(place) = code.in_process(pid, address, time) else { break };
            if depth > 0 || !has_first_frame {
                self.push(place, code);
            }
            let rule = code.rule_at(place, &mut self.unwinder).unwrap_or_else(|| {
                is_guessed = true;
                self.binaries_without_code.insert(place.binary);
                Rule::FramePointer
            });
            let Some(return_address) = self.unwinder.step(&mut cursor, rule) else { break };
            address = return_address.wrapping_sub(1);
        }
        self.guessed_stacks += usize::from(is_guessed);
    }

    pub fn warnings(&self, code: &Code) -> Vec<String> {
        let (count, mut warnings) = (self.samples.event.len(), Vec::new());
        if self.guessed_stacks * 100 > count {
            let names = self.binaries_without_code.iter().map(|&binary| code.binaries.name(binary));
            let names: Vec<&str> = names.take(MAX_NAMED).collect();
            let more = if self.binaries_without_code.len() > MAX_NAMED { " and more" } else { "" };
            warnings.push(format!(
                "{NOT_UNWOUND} in {} of {count} samples: unwinding a stack takes the binaries themselves, and these were \
                 not found: {}{more}.",
                self.guessed_stacks,
                names.join(", ")
            ));
        }
        if self.unread_stacks > 0 {
            warnings.push(format!(
                "{NOT_UNWOUND} in {} of {count} samples, whose stacks are deferred or are not of x86-64 or AArch64. Open \
                 the output of `perf script`.",
                self.unread_stacks
            ));
        }
        warnings
    }

    pub fn finish(self) -> (Stacks, Samples) {
        let nodes = (1..self.tree.len()).map(|node| self.tree.node(StackId::at(node)));
        let (parent, location) = nodes.map(|(parent, frame)| (parent.0, frame.0)).unzip();
        (Stacks { parent, location }, self.samples)
    }
}

fn place_in(space: Space, address: u64, sample: &SampleRecord, code: &mut Code) -> CodeLocation {
    let place = match space {
        Space::Kernel => Some(code.in_kernel(address)),
        Space::User => code.in_process(sample.pid.unwrap_or(-1), address, sample.timestamp.unwrap_or(0)),
        Space::Elsewhere => None,
    };
    place.unwrap_or(Code::unknown(address))
}
