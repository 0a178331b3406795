//! The frames of an HTML file. Each has its name at every level and the rules that hide it, so that the file needs neither
//! a demangler nor the presets' conditions.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::budget::Overrun;
use crate::export::stacks::NARROW_FRAMES;
use crate::filter::FrameMask;
use crate::profile::{FrameId, Key};
use crate::symbol::Level;
use crate::view::Field;
use crate::view::engine::describe::{FrameInfo, describe};
use crate::view::engine::display::{DisplayFrames, DisplayId, Original};
use crate::view::engine::samples::Side;
use crate::view::engine::tables::sides::BySide;

/// Frames of the profiles that are equal in all of this are one frame in the file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Signature {
    /// `symbol` is a hash, which tells numbered siblings apart for a search.
    Code {
        shown_as: [DisplayId; 6],
        symbol: u64,
        hidden_by: usize,
    },
    Group(Key),
    Narrow,
}

/// What a frame of the file is described from.
enum FrameSubject {
    Code(Original),
    /// A group is described at once, since its display frame belongs to one metric.
    Group(FrameInfo),
    Narrow,
}

#[derive(Serialize)]
pub struct FileFrame {
    /// It has the raw name.
    #[serde(flatten)]
    info: FrameInfo,
    /// At each level but the raw one, or `None` where the name is that of the next level.
    names: Vec<Option<String>>,
    /// At each level. Frames with the same number show as one. It is empty for a frame that is no code.
    shown_as: Vec<u32>,
    /// The frame's own name, if it shows under the one that it shares with its numbered siblings.
    #[serde(skip_serializing_if = "Option::is_none")]
    numbered_name: Option<String>,
    /// An index in the file's `rule_sets`.
    hidden_by: usize,
    /// Whether a run of this frame shows once even without `collapse`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    always_collapses: bool,
}

impl FileFrame {
    fn without_code(info: FrameInfo) -> Self {
        Self {
            info,
            names: Vec::new(),
            shown_as: Vec::new(),
            numbered_name: None,
            hidden_by: 0,
            always_collapses: false,
        }
    }
}

/// Lists of the numbers of rules. The first list is empty.
pub type RuleSets = IndexSet<Vec<usize>, RandomState>;

pub struct FrameList<'a> {
    /// The view at each name level, with none of the rules that the file can switch.
    levels: &'a [DisplayFrames<'a>],
    /// The mask of each of those rules.
    pub masks: BySide<Vec<Arc<FrameMask>>>,
    pub rule_sets: RuleSets,
    frames: IndexMap<Signature, FrameSubject, RandomState>,
    of_code: BySide<HashMap<FrameId, FrameId>>,
}

impl<'a> FrameList<'a> {
    pub const NARROW: FrameId = FrameId(0);

    pub fn new(levels: &'a [DisplayFrames<'a>], masks: BySide<Vec<Arc<FrameMask>>>) -> Self {
        let (rule_sets, frames) =
            ([Vec::new()].into_iter().collect(), [(Signature::Narrow, FrameSubject::Narrow)].into_iter().collect());
        Self { levels, masks, rule_sets, frames, of_code: BySide::default() }
    }

    /// Finds or adds the file's frame for a frame in the tree of one of `view`'s sides. It is `None` if the file leaves the
    /// frame out.
    pub fn intern(&mut self, view: &DisplayFrames, side: &Side, frame: FrameId) -> Result<Option<FrameId>, Overrun> {
        if side.is_group(frame) {
            let id = view.display_of(side, frame);
            let (index, _) =
                self.frames.insert_full(Signature::Group(view.key(id)), FrameSubject::Group(describe(view, id)?));
            return Ok(Some(FrameId::at(index)));
        }
        if self.levels[Level::Raw as usize].samples.side(side.id()).hidden.contains(frame.index()) {
            return Ok(None);
        }
        let found = self.of_code[side.id()].entry(frame).or_insert_with(|| {
            let at_level =
                |level: usize| self.levels[level].display_of(self.levels[level].samples.side(side.id()), frame);
            let masks = self.masks[side.id()].iter().enumerate();
            let hiding = masks.filter(|(_, mask)| mask.hidden.contains(frame.index())).map(|(rule, _)| rule);
            let signature = Signature::Code {
                shown_as: std::array::from_fn(at_level),
                symbol: side.profile().function(frame).name_hash(Level::Raw),
                hidden_by: self.rule_sets.insert_full(hiding.collect()).0,
            };
            FrameId::at(self.frames.insert_full(signature, FrameSubject::Code(Original { side: side.id(), frame })).0)
        });
        Ok(Some(*found))
    }

    pub fn describe(&self, frame: FrameId) -> Result<FileFrame, Overrun> {
        let raw = &self.levels[Level::Raw as usize];
        let (shown_as, hidden_by, original) = match self.frames.get_index(frame.index()) {
            Some((&Signature::Code { shown_as, hidden_by, .. }, &FrameSubject::Code(original))) => {
                (shown_as, hidden_by, original)
            }
            Some((_, FrameSubject::Group(info))) => return Ok(FileFrame::without_code(info.clone())),
            _ => {
                let mut info = FrameInfo {
                    name: NARROW_FRAMES.into(),
                    holds: Field::absent(),
                    ..describe(raw, DisplayId::ALL_HIDDEN)?
                };
                info.key.0 = Some(Key { function: Key::hash(NARROW_FRAMES, "", "", 0), position: 0 }.to_string());
                return Ok(FileFrame::without_code(info));
            }
        };
        let (budget, raw_id) = (raw.samples.budget, shown_as[Level::Raw as usize]);
        let names =
            self.levels.iter().zip(shown_as).map(|(level, id)| level.name(id)).collect::<Result<Vec<_>, _>>()?;
        let own_name = raw.profile_of(original).text(raw.function_of(original).demangled);
        let is_merged = raw.samples.params.merge_numbered && !names[Level::Full as usize].starts_with(own_name);
        let differing = names.windows(2).map(|pair| (pair[0] != pair[1]).then(|| budget.copy(&pair[0])).transpose());
        Ok(FileFrame {
            info: describe(raw, raw_id)?,
            names: differing.collect::<Result<_, _>>()?,
            shown_as: shown_as.map(|id| id.0).into(),
            numbered_name: is_merged.then(|| budget.copy(own_name)).transpose()?,
            hidden_by,
            always_collapses: raw.collapses(raw_id),
        })
    }
}
