//! The instructions of a binary's functions, each with its line of source.

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter};
use indexmap::{IndexMap, IndexSet};
use object::{Architecture, Object, ObjectSection};
use serde::{Deserialize, Serialize};
use yaxpeax_arch::{Decoder as _, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use super::debug_info::Symbol;
use super::elf::Parsed;
use super::found::Binary;

/// Functions are left out once their code has more bytes than this together.
const MAX_BYTES: u64 = 96 << 10;

/// The command line attaches this to a profile as JSON. Stores hold it, so a field may be added but never changed.
#[derive(Default, Serialize, Deserialize)]
pub struct Disassembly {
    pub build_id: String,
    pub functions: Vec<MachineFunction>,
    /// The distinct places in the source: a function, and then those that are inlined into it there.
    pub places: Vec<Vec<Symbol>>,
}

#[derive(Serialize, Deserialize)]
pub struct MachineFunction {
    pub symbol: String,
    /// An address in the binary, less the offset that a profile has for it.
    pub shift: u64,
    /// The address after the last instruction.
    pub end: u64,
    pub instructions: Vec<Instruction>,
}

#[derive(Serialize, Deserialize)]
pub struct Instruction {
    pub address: u64,
    pub text: String,
    /// Where it jumps to, or what it calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<u64>,
    /// An index in [`Disassembly::places`].
    pub place: usize,
}

impl Disassembly {
    /// Leaves out the last functions until the JSON fits. `None` if no function is left.
    pub fn into_json_within(mut self, max_bytes: usize) -> Option<Vec<u8>> {
        loop {
            let last_place = self
                .functions
                .iter()
                .flat_map(|function| &function.instructions)
                .map(|instruction| instruction.place)
                .max()?;
            self.places.truncate(last_place + 1);
            let json = serde_json::to_vec(&self).ok()?;
            if json.len() <= max_bytes {
                return Some(json);
            }
            self.functions.truncate(self.functions.len() * 3 / 4);
        }
    }
}

impl Binary {
    /// The functions at some addresses, most wanted first. Each address comes with the offset that the profile has for it.
    pub fn disassemble(&self, addresses: &[(u64, u64)]) -> Disassembly {
        let found = self.functions_at(&Vec::from_iter(addresses.iter().map(|&(address, _)| address)));
        let (mut wanted, mut bytes) = (IndexMap::new(), 0);
        for (function, &(address, offset)) in found.into_iter().zip(addresses) {
            if let Some(function) =
                function.filter(|function| !wanted.contains_key(&function.start) && function.size <= MAX_BYTES - bytes)
            {
                bytes += function.size;
                wanted.insert(function.start, (function, address.wrapping_sub(offset)));
            }
        }
        let decode_all = |elf: &Parsed| {
            let functions = wanted.into_values().filter_map(|(function, shift)| {
                let (start, end) = (function.start, function.start.checked_add(function.size)?);
                Some(MachineFunction {
                    instructions: decode(elf, start, function.size)?,
                    symbol: function.name,
                    shift,
                    end,
                })
            });
            Some(functions.filter(|function| !function.instructions.is_empty()).collect())
        };
        let mut functions: Vec<MachineFunction> =
            self.with_code.as_ref().and_then(|file| file.read(decode_all)).unwrap_or_default();
        let mut instructions: Vec<&mut Instruction> =
            functions.iter_mut().flat_map(|function| &mut function.instructions).collect();
        let places = self.symbols_at(&Vec::from_iter(instructions.iter().map(|instruction| instruction.address)));
        let targets =
            self.functions_at(&Vec::from_iter(instructions.iter().map(|instruction| instruction.target.unwrap_or(0))));
        let mut distinct = IndexSet::new();
        for ((instruction, place), callee) in instructions.iter_mut().zip(places).zip(targets) {
            instruction.place = distinct.insert_full(place).0;
            if let Some(callee) = callee.filter(|callee| Some(callee.start) == instruction.target) {
                instruction.text += &format!(" <{:.200}>", callee.name);
            }
        }
        Disassembly { build_id: self.build_id.clone(), functions, places: distinct.into_iter().collect() }
    }
}

/// `None` for an architecture other than x86-64 and AArch64.
fn decode(elf: &Parsed, start: u64, size: u64) -> Option<Vec<Instruction>> {
    let mut sections = elf.sections().filter(|section| section.kind() == object::SectionKind::Text);
    let section = sections.find(|section| start.wrapping_sub(section.address()) < section.size())?;
    let code = section.data_range(start, size).ok()??;
    match elf.architecture() {
        Architecture::X86_64 => Some(decode_x86_64(code, start)),
        Architecture::Aarch64 => Some(code.chunks_exact(4).zip((start..).step_by(4)).map(decode_aarch64).collect()),
        _ => None,
    }
}

/// In the syntax of `perf annotate` and `objdump`.
fn decode_x86_64(code: &[u8], start: u64) -> Vec<Instruction> {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_first_operand_char_index(7);
    let describe = |instruction: iced_x86::Instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        Instruction {
            address: instruction.ip(),
            text,
            target: Some(instruction.near_branch_target()).filter(|&to| to != 0),
            place: 0,
        }
    };
    Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter().map(describe).collect()
}

fn decode_aarch64((bytes, address): (&[u8], u64)) -> Instruction {
    let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(bytes)) else {
        let word = hex::encode(Vec::from_iter(bytes.iter().rev().copied()));
        return Instruction { address, text: format!(".inst 0x{word}"), target: None, place: 0 };
    };
    let is_branch = matches!(
        instruction.opcode,
        Opcode::B | Opcode::BL | Opcode::Bcc(_) | Opcode::CBZ | Opcode::CBNZ | Opcode::TBZ | Opcode::TBNZ
    );
    let target = instruction.operands.iter().find_map(|operand| match operand {
        Operand::PCOffset(distance) if is_branch => Some(address.wrapping_add_signed(*distance)),
        _ => None,
    });
    // The library writes a target as its distance, such as `$-0x10`.
    let mut text = instruction.to_string();
    if let Some((target, at)) = target.zip(text.rfind('$')) {
        text.replace_range(at.., &format!("{target:#x}"));
    }
    Instruction { address, text, target, place: 0 }
}

#[cfg(test)]
mod tests {
    use super::decode_aarch64;

    /// The bytes and the texts are those of `objdump -d`.
    #[test]
    fn aarch64_instructions_have_their_text_and_their_target() {
        for (word, text, target) in [
            (0x9ac2_0803_u32, "udiv x3, x0, x2", None),
            (0x54ff_ff81, "b.ne 0xff0", Some(0xff0)),
            (0x9400_0004, "bl 0x1010", Some(0x1010)),
            (0xb400_0060, "cbz x0, 0x100c", Some(0x100c)),
        ] {
            let instruction = decode_aarch64((&word.to_le_bytes(), 0x1000));
            assert_eq!((&*instruction.text, instruction.target), (text, target));
        }
    }
}
