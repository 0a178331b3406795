//! A function's instructions, with their weights.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::binary::{Disassembly, MachineFunction, Symbol, comparable_build_id};
use crate::budget::Overrun;
use crate::import::WantedCode;
use crate::profile::privacy::private::public_text;
use crate::profile::{Amount, FrameId, Profile};
use crate::symbol::{self, Demangled, Level};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::samples::Side;
use crate::view::engine::tables::sides::SideId;

/// A function that is inlined in many others is shown in this many of them.
const MAX_FUNCTIONS: usize = 8;

/// A function of the binary. The listing's function is either this one, or is inlined into it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Assembly {
    pub name: String,
    pub instructions: Vec<InstructionRow>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Instruction)]
pub struct InstructionRow {
    /// In the binary, as `objdump` gives it.
    pub address: String,
    pub text: String,
    /// The weight of the samples that were taken at it.
    #[serde(rename = "self")]
    pub self_weight: Amount,
    /// With what it calls.
    pub total: Amount,
    /// The address within the function to which it jumps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jumps_to: Option<String>,
    /// The function that it is of, and then those that are inlined there.
    pub calls: Vec<InlinedCall>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct InlinedCall {
    pub name: String,
    /// Absent unless the call is in the listing's file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

/// The frames of a function in the main profile, heaviest first. Without a function, they are those of the heaviest one.
fn frames_of(frames: &DisplayFrames, function: Option<DisplayId>) -> Result<Vec<FrameId>, Overrun> {
    let side = &frames.samples.main;
    frames.samples.budget.spend(side.stacks().len())?;
    let shown = (1..side.stacks().len()).filter(|&node| frames.display_at(side, node) != DisplayId::HIDDEN);
    let heaviest = || shown.max_by(|&a, &b| side.weights.self_weight[a].total_cmp(&side.weights.self_weight[b]));
    let function = function.or_else(|| heaviest().map(|node| frames.display_at(side, node)));
    let originals =
        function.into_iter().flat_map(|id| frames.originals(id)).filter(|original| original.side == SideId::Main);
    let (mut found, magnitudes) =
        (Vec::from_iter(originals.map(|original| original.frame)), side.viewed.loaded.frame_magnitudes());
    found.sort_by(|a, b| magnitudes[b.index()].total_cmp(&magnitudes[a.index()]));
    Ok(found)
}

pub fn wanted_code(frames: &DisplayFrames, function: Option<DisplayId>) -> Result<Option<WantedCode>, Overrun> {
    Ok(WantedCode::of(frames.samples.main.profile(), &frames_of(frames, function)?))
}

/// For each frame, its offset if it is in the build.
fn offsets_in(profile: &Profile, build_id: &str) -> Vec<Option<u64>> {
    let is_of_build: Vec<bool> = profile
        .mappings
        .iter()
        .map(|mapping| comparable_build_id(profile.text(mapping.build_id)) == build_id)
        .collect();
    let offsets = profile.frames.iter().map(|frame| {
        profile.mappings[frame.mapping.index()].offset_of(frame.address).filter(|_| is_of_build[frame.mapping.index()])
    });
    offsets.collect()
}

/// A caller's offset is that of the last byte of its call.
fn instruction_at(function: &MachineFunction, offset: u64) -> Option<usize> {
    let address = Some(offset.wrapping_add(function.shift)).filter(|&address| address < function.end)?;
    function.instructions.partition_point(|instruction| instruction.address <= address).checked_sub(1)
}

/// Each instruction's self weight and total. Recursion counts once, and so do the inlined frames of one address.
fn weigh(function: &MachineFunction, offsets: &[Option<u64>], side: &Side) -> Vec<(f64, f64)> {
    let count = function.instructions.len();
    let (mut weights, mut counted_up_to) = (vec![(0.0, 0.0); count], vec![0; count]);
    for node in 1..side.stacks().len() {
        let offset = offsets.get(side.stacks().frame[node].index()).copied().flatten();
        let Some(index) = offset.and_then(|offset| instruction_at(function, offset)) else { continue };
        weights[index].0 += side.weights.self_weight[node];
        if node >= counted_up_to[index] {
            weights[index].1 += side.weights.total[node];
            counted_up_to[index] = side.stacks().end[node].index();
        }
    }
    weights
}

pub fn assembly(
    frames: &DisplayFrames,
    function: Option<DisplayId>,
    code: &Disassembly,
    file: &str,
) -> Result<Vec<Assembly>, Overrun> {
    let (side, budget) = (&frames.samples.main, frames.samples.budget);
    let offsets = offsets_in(side.profile(), &code.build_id);
    let mut containing = indexmap::IndexSet::new();
    for offset in frames_of(frames, function)?.into_iter().filter_map(|frame| offsets[frame.index()]) {
        budget.spend(code.functions.len())?;
        containing.extend(code.functions.iter().position(|function| instruction_at(function, offset).is_some()));
    }
    let mut names: HashMap<&str, String> = HashMap::default();
    let mut all = Vec::new();
    for function in containing.into_iter().take(MAX_FUNCTIONS).map(|index| &code.functions[index]) {
        budget.spend(side.stacks().len())?;
        let start = function.instructions.first().map_or(0, |first| first.address);
        let mut instructions = Vec::new();
        for (instruction, (self_weight, total)) in function.instructions.iter().zip(weigh(function, &offsets, side)) {
            let mut calls = Vec::new();
            for Symbol { name, file: its_file, line } in code.places.get(instruction.place).into_iter().flatten() {
                let is_in_file = its_file == file || public_text(its_file) == file;
                let name = budget.copy(names.entry(name).or_insert_with(|| short_name(name)))?;
                calls.push(InlinedCall { name, line: Some(*line).filter(|&line| is_in_file && line > 0) });
            }
            let callee = instruction.text.strip_suffix('>').and_then(|text| text.split_once(" <"));
            let text =
                callee.map_or(instruction.text.clone(), |(call, callee)| format!("{call} <{}>", short_name(callee)));
            instructions.push(InstructionRow {
                address: format!("{:#x}", instruction.address),
                text: budget.copy(&text)?,
                self_weight: Amount(self_weight),
                total: Amount(total),
                jumps_to: instruction
                    .target
                    .filter(|target| (start..function.end).contains(target))
                    .map(|target| format!("{target:#x}")),
                calls,
            });
        }
        all.push(Assembly { name: short_name(&function.symbol), instructions });
    }
    Ok(all)
}

fn short_name(symbol: &str) -> String {
    match symbol::demangle_all([symbol].into_iter()).pop() {
        Some(Demangled::Readable(name)) => symbol::shorten(&name, Level::One).into(),
        _ => symbol.into(),
    }
}
