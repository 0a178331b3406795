//! Which original frames show as one frame at a name level. The table does not depend on filters, so views with
//! different filters share it.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::identity::{Identity, PlaceId};
use super::sides::{BySide, SideId};
use crate::budget::{Budget, Overrun};
use crate::profile::code::places::Place;
use crate::profile::{FrameId, Profile};
use crate::symbol::Level;
use crate::view::query::params::RowKind;

/// A frame as a view displays it: one original frame, or several that read the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DisplayId(pub u32);

impl DisplayId {
    pub const ROOT: Self = Self(0);
    pub const ALL_HIDDEN: Self = Self(1);
    /// The id of every frame that the filters hide. It is not an index in any table.
    pub const HIDDEN: Self = Self(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A frame of one of the view's profiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Original {
    pub side: SideId,
    pub frame: FrameId,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TableShape {
    pub level: Level,
    pub rows: RowKind,
    /// Whether operators are told apart by their shapes.
    pub shapes: bool,
    pub merge_numbered: bool,
    /// One file or binary that shows as a single frame among functions, so that it has callers and callees.
    pub whole_place: Option<(Place, PlaceId)>,
}

impl TableShape {
    /// Whether a function may show as several frames.
    pub fn splits_functions(self) -> bool {
        self.rows == RowKind::Line || self.rows == RowKind::Function && self.shapes
    }

    /// A frame's position, if the view tells it from the other frames of its function by that; else 0.
    pub fn position_of(self, profile: &Profile, frame: FrameId) -> u64 {
        let frame = &profile.frames[frame.index()];
        let is_split =
            if frame.has_shapes() { self.shapes && self.splits_functions() } else { self.rows == RowKind::Line };
        if is_split { frame.position(&profile.strings) } else { 0 }
    }
}

/// What a display frame stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// The root, and `(all frames hidden)`.
    Special,
    Function {
        is_named: bool,
    },
    Place(Place),
}

/// One side, as the table needs it.
pub struct TableSide<'a, I, M> {
    pub id: SideId,
    pub profile: &'a Profile,
    /// Each of these functions is known to show as a frame of its own, so its identity need not be hashed and looked
    /// up.
    pub unique_functions: Option<&'a FixedBitSet>,
    pub identity_of: I,
    /// A function that returns the weight of each frame. It is called only if several functions merge into one frame.
    pub magnitudes: M,
}

pub struct FrameTable {
    /// For each frame of each side.
    pub display_of: BySide<Vec<DisplayId>>,
    pub subjects: Vec<Subject>,
    /// The originals of display frame `n` are `originals[first_original[n]..first_original[n + 1]]`.
    first_original: Vec<u32>,
    originals: Vec<Original>,
}

impl FrameTable {
    pub const BYTES_PER_FRAME: usize = 2 * size_of::<u32>() + size_of::<Subject>() + size_of::<Original>();

    pub fn new<'a>(
        sides: &[TableSide<'a, impl Fn(FrameId) -> Identity, impl Fn() -> &'a [f32]>],
        budget: &Budget,
    ) -> Result<Self, Overrun> {
        // The first two ids are `ROOT` and `ALL_HIDDEN`.
        let mut subjects = vec![Subject::Special; 2];
        let mut display_of: BySide<Vec<DisplayId>> = BySide::default();
        let mut ids: HashMap<Identity, DisplayId> = HashMap::default();
        let mut add_subject = |subject: Subject| {
            subjects.push(subject);
            DisplayId(subjects.len() as u32 - 1)
        };
        for side in sides {
            let TableSide { profile, unique_functions, .. } = *side;
            // The root's id stands for "none yet".
            let mut ids_of_unique = vec![DisplayId::ROOT; unique_functions.map_or(0, FixedBitSet::len)];
            display_of[side.id].reserve_exact(profile.frames.len());
            for (index, frame) in profile.frames.iter().enumerate() {
                let function = frame.function.index();
                let id = if unique_functions.is_some_and(|unique| unique.contains(function)) {
                    if ids_of_unique[function] == DisplayId::ROOT {
                        ids_of_unique[function] = add_subject(Subject::Function { is_named: true });
                    }
                    ids_of_unique[function]
                } else {
                    budget.spend(8)?;
                    let identity = (side.identity_of)(FrameId::at(index));
                    *ids.entry(identity).or_insert_with(|| match identity {
                        Identity::Place(place, _) => add_subject(Subject::Place(place)),
                        Identity::Function { .. } => {
                            add_subject(Subject::Function { is_named: profile.functions[function].is_named() })
                        }
                    })
                };
                display_of[side.id].push(id);
            }
        }
        drop(ids);
        let mut table = Self::with_originals(display_of, subjects);
        table.sort_merged_originals(sides, budget)?;
        Ok(table)
    }

    /// In each display frame that merges several functions, moves the heaviest function's originals to the front.
    fn sort_merged_originals<'a>(
        &mut self,
        sides: &[TableSide<'a, impl Fn(FrameId) -> Identity, impl Fn() -> &'a [f32]>],
        budget: &Budget,
    ) -> Result<(), Overrun> {
        let side_of = |original: &Original| &sides[original.side as usize];
        for bounds in self.first_original.windows(2) {
            let originals = &mut self.originals[bounds[0] as usize..bounds[1] as usize];
            let key_of = |original: &Original| side_of(original).profile.function(original.frame).key;
            if originals.len() > 1 && originals.iter().any(|original| key_of(original) != key_of(&originals[0])) {
                budget.spend(originals.len() * 16)?;
                put_heaviest_first(originals, key_of, |original| {
                    (side_of(original).magnitudes)()[original.frame.index()]
                });
            }
        }
        Ok(())
    }

    /// Lists each display frame's originals, by a counting sort.
    fn with_originals(display_of: BySide<Vec<DisplayId>>, subjects: Vec<Subject>) -> Self {
        let mut first_original = vec![0_u32; subjects.len() + 1];
        for id in display_of.main.iter().chain(&display_of.base) {
            first_original[id.index() + 1] += 1;
        }
        for id in 1..first_original.len() {
            first_original[id] += first_original[id - 1];
        }
        let placeholder = Original { side: SideId::Main, frame: FrameId(0) };
        let mut originals = vec![placeholder; display_of.main.len() + display_of.base.len()];
        let mut next = first_original.clone();
        for side in [SideId::Main, SideId::Base] {
            for (frame, id) in display_of[side].iter().enumerate() {
                originals[next[id.index()] as usize] = Original { side, frame: FrameId::at(frame) };
                next[id.index()] += 1;
            }
        }
        Self { display_of, subjects, first_original, originals }
    }

    /// The main profile's originals come before the base's. On each side, the heaviest function's originals come first.
    pub fn originals(&self, id: DisplayId) -> &[Original] {
        &self.originals[self.first_original[id.index()] as usize..self.first_original[id.index() + 1] as usize]
    }
}

fn put_heaviest_first(
    originals: &mut [Original],
    key_of: impl Fn(&Original) -> u64,
    magnitude_of: impl Fn(&Original) -> f32,
) {
    let mut functions: HashMap<(SideId, u64), f32> = HashMap::default();
    for original in originals.iter() {
        *functions.entry((original.side, key_of(original))).or_default() += magnitude_of(original);
    }
    originals.sort_by_cached_key(|original| {
        // The bits of a float that is not negative sort as the float does.
        let magnitude = functions[&(original.side, key_of(original))].to_bits();
        (original.side, std::cmp::Reverse(magnitude), key_of(original))
    });
}
