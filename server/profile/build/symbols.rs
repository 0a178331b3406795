//! Changes the frames of stacks that have been added: names those that have only an address, or cuts them off.

use std::collections::BTreeMap;

use super::builder::Builder;
use crate::profile::{FrameId, FrameSpec, MappingId, Offsets, StackId, StackTree, StringId};

/// A function at an address.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub file: &'a str,
    pub line: u32,
}

/// The frames without a name in a binary whose build id is known.
pub struct UnnamedOffsets<'a> {
    pub path: &'a str,
    pub build_id: &'a str,
    pub kind: Offsets,
    pub offsets: Vec<u64>,
}

impl Builder {
    pub fn unnamed_offsets(&self) -> Vec<UnnamedOffsets<'_>> {
        // A binary has a mapping for each address at which it was loaded.
        let mut by_build: BTreeMap<StringId, UnnamedOffsets> = BTreeMap::new();
        for frame in self.frames.iter().filter(|frame| frame.mapping != MappingId::NONE) {
            let mapping = self.mappings[frame.mapping.index()];
            if self.functions[frame.function.index()].symbol == StringId::EMPTY
                && mapping.build_id != StringId::EMPTY
                && let Some(offset) = mapping.offset_of(frame.address)
            {
                let [path, build_id] = [mapping.path, mapping.build_id].map(|text| self.interner.strings.get(text));
                let new = UnnamedOffsets { path, build_id, kind: mapping.offsets, offsets: Vec::new() };
                by_build.entry(mapping.build_id).or_insert(new).offsets.push(offset);
            }
        }
        by_build.into_values().collect()
    }

    /// `symbols_at` is given a build id and an offset in that binary. It gives the function there and then those that
    /// are inlined into it, or nothing. Returns whether any frame got a name.
    ///
    /// The stacks are numbered anew, so only those in the builder's series stay valid.
    pub fn apply_symbols<'a>(&mut self, symbols_at: impl Fn(&str, u64) -> Vec<Symbol<'a>>) -> bool {
        let named: Vec<Vec<FrameId>> = self.all_frames().map(|frame| self.named_frames(frame, &symbols_at)).collect();
        self.replace_frames(&named)
    }

    pub fn all_frames(&self) -> impl Iterator<Item = FrameId> + use<> {
        (0..self.frames.len()).map(FrameId::at)
    }

    /// `named` has the frames that take each frame's place, or none if it stays. Returns whether any is replaced.
    pub fn replace_frames(&mut self, named: &[Vec<FrameId>]) -> bool {
        if named.iter().all(Vec::is_empty) {
            return false;
        }
        let (mut tree, mut new_stacks) = (StackTree::default(), vec![StackId::ROOT]);
        for (parent, frame) in (1..self.tree.len()).map(|node| self.tree.node(StackId::at(node))) {
            let frames = if named[frame.index()].is_empty() { &[frame][..] } else { &named[frame.index()] };
            new_stacks.push(tree.extend(new_stacks[parent.index()], frames.iter().copied()));
        }
        self.tree = tree;
        self.untimed_rows = Default::default();
        self.each_stack(|stack| *stack = new_stacks[stack.index()]);
        true
    }

    /// Ends each stack just above its outermost frame that `is_cut` picks. A stack's first frame always stays.
    pub fn cut_stacks_at(&mut self, is_cut: impl Fn(FrameSpec) -> bool) {
        let is_cut: Vec<bool> = self.all_frames().map(|frame| is_cut(self.describe(frame))).collect();
        let mut ends = vec![StackId::ROOT];
        for node in (1..self.tree.len()).map(StackId::at) {
            let (parent, frame) = self.tree.node(node);
            let is_below_end = ends[parent.index()] != parent || is_cut[frame.index()] && parent != StackId::ROOT;
            ends.push(if is_below_end { ends[parent.index()] } else { node });
        }
        self.untimed_rows = Default::default();
        self.each_stack(|stack| *stack = ends[stack.index()]);
    }

    fn named_frames<'a>(&mut self, frame: FrameId, symbols_at: impl Fn(&str, u64) -> Vec<Symbol<'a>>) -> Vec<FrameId> {
        let FrameSpec { symbol, path, address, mapping, kind, .. } = self.describe(frame);
        let binary = self.mappings[mapping.index()];
        let (Some(offset), "") = (binary.offset_of(address), symbol) else { return Vec::new() };
        let (symbols, path) = (symbols_at(self.interner.strings.get(binary.build_id), offset), path.to_owned());
        let named = |Symbol { name, file, line }| {
            self.frame(FrameSpec {
                symbol: name,
                path: &path,
                file,
                line,
                address,
                mapping,
                kind,
                ..FrameSpec::default()
            })
        };
        symbols.into_iter().map(named).collect()
    }
}
