//! The second stage of a view: maps each original, which is a frame of a profile, to the display frame that shows it. A
//! display frame has a name and a key.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::loaded::TableKey;
use super::request::Request;
use super::samples::{Group, Samples, Side};
use super::tables::caches::cached;
pub use super::tables::frame_table::{DisplayId, Original, Subject};
use super::tables::frame_table::{FrameTable, TableShape, TableSide};
use super::tables::identity::{Identity, PlaceId, group_key, place_key};
use super::tables::numbered;
use super::tables::numbered::without_number;
use super::tables::sides::{BySide, SideId};
use crate::budget::Overrun;
use crate::profile::code::places::Place;
use crate::profile::{Frame, FrameId, Function, Key, Profile, StackId, StringId};
use crate::symbol::Level;
use crate::view::error::ViewError;
use crate::view::query::params::{ParameterSet, Params, RowKind, Stage};

/// Display frames are of one family if their functions show as one frame at name level 1. So `sort<int>` and
/// `sort<long>` are of one family, and so are the lines of one function.
#[derive(Clone, Copy, PartialEq)]
pub struct Family(Identity);

pub struct DisplayFrames<'a> {
    pub samples: Samples<'a>,
    pub rows: RowKind,
    pub(super) shape: TableShape,
    table: Arc<FrameTable>,
    /// The display ids of the groups follow those of `table`.
    groups: IndexSet<Group, RandomState>,
    /// The display id of each group frame in each side's tree.
    group_ids: BySide<Vec<DisplayId>>,
}

impl<'a> DisplayFrames<'a> {
    pub fn new(request: &'a Request, rows: RowKind) -> Result<Self, ViewError> {
        Self::of_samples(Samples::new(request)?, rows, None)
    }

    /// The frames of the request's graph.
    pub fn for_graph(request: &'a Request) -> Result<Self, ViewError> {
        Self::new(request, request.params.graph_rows())
    }

    /// Like [`Self::new`], but if `key` names a file or binary, all functions in that file or binary show as one frame.
    pub fn around(request: &'a Request, rows: RowKind, key: Key) -> Result<Self, ViewError> {
        let samples = Samples::new(request)?;
        let whole_place = samples.sides().find_map(|side| {
            let (place, frame) = side.viewed.loaded.place_of(key)?;
            let name = side.profile().function(frame).aligned_place(place);
            Some((place, side.viewed.alignment.place_id(side.id(), place, name)))
        });
        Self::of_samples(samples, rows, whole_place)
    }

    fn of_samples(
        samples: Samples<'a>,
        rows: RowKind,
        whole_place: Option<(Place, PlaceId)>,
    ) -> Result<Self, ViewError> {
        let request = samples.request;
        let Params { names: level, shapes, merge_numbered, .. } = request.params;
        let shape = TableShape { level, rows, shapes, merge_numbered, whole_place };
        let table = cached(&request.main.tables, table_key(request, shape), || {
            let shows_one_profiles_functions = samples.base.is_none()
                && rows == RowKind::Function
                && !shapes
                && !merge_numbered
                && whole_place.is_none();
            let sides = samples.sides().map(|side| TableSide {
                unique_functions: shows_one_profiles_functions
                    .then_some(&side.viewed.loaded.indexes().unique_functions),
                id: side.id(),
                profile: side.profile(),
                identity_of: move |frame| identity(side, frame, shape),
                magnitudes: move || side.viewed.loaded.frame_magnitudes(),
            });
            FrameTable::new(&sides.collect::<Vec<_>>(), samples.budget)
        })?;
        let (mut groups, mut group_ids) = (IndexSet::default(), BySide::<Vec<DisplayId>>::default());
        let all_groups = || samples.sides().flat_map(|side| &side.weights.groups);
        let merged_groups = if merge_numbered { numbered::merged_groups(all_groups()) } else { HashMap::default() };
        for side in samples.sides() {
            for group in &side.weights.groups {
                let shown = merged_groups.get(group).unwrap_or(group);
                let index = table.subjects.len() + groups.insert_full(shown.clone()).0;
                group_ids[side.id()].push(DisplayId(index as u32));
            }
        }
        Ok(Self { samples, rows, shape, table, groups, group_ids })
    }

    /// Whether the view is sure to merge no unique function with another function. A comparison may merge one, and so
    /// may rows for whole files or binaries.
    pub(super) fn keeps_functions_apart(&self) -> bool {
        self.samples.base.is_none()
            && self.shape.whole_place.is_none()
            && !self.shape.merge_numbered
            && matches!(self.rows, RowKind::Function | RowKind::Line)
    }

    /// One more than the highest id.
    pub fn count(&self) -> usize {
        self.table.subjects.len() + self.groups.len()
    }

    /// What a frame of a side's tree shows as.
    #[inline]
    pub fn display_of(&self, side: &Side, frame: FrameId) -> DisplayId {
        if side.hidden.contains(frame.index()) {
            return DisplayId::HIDDEN;
        }
        let display_of = &self.table.display_of[side.id()];
        match display_of.get(frame.index()) {
            Some(&id) => id,
            None => self.group_ids[side.id()][frame.index() - display_of.len()],
        }
    }

    /// What a node of a side's tree shows as.
    #[inline]
    pub fn display_at(&self, side: &Side, node: usize) -> DisplayId {
        self.display_of(side, side.stacks().frame[node])
    }

    /// What the last frame of a sample's or call's stack shows as. The stack is the profile's own, whatever the groups.
    #[inline]
    pub fn innermost(&self, side: &Side, stack: StackId) -> DisplayId {
        self.display_of(side, side.profile().stacks.frame[stack.index()])
    }

    pub fn group(&self, id: DisplayId) -> Option<&Group> {
        self.groups.get_index(id.index().checked_sub(self.table.subjects.len())?)
    }

    /// A group's subject is `Special`.
    #[inline]
    pub fn subject(&self, id: DisplayId) -> Subject {
        self.table.subjects.get(id.index()).copied().unwrap_or(Subject::Special)
    }

    /// Whether directly repeated calls of this frame show as one, so that `f;f;f` shows as `f`.
    #[inline]
    pub fn collapses(&self, id: DisplayId) -> bool {
        match self.subject(id) {
            Subject::Special => false,
            Subject::Function { is_named } => self.samples.params.collapse || !is_named && self.rows != RowKind::Line,
            Subject::Place(_) => true,
        }
    }

    /// The originals of a display frame that no filter hides. The first represents the display frame, and belongs to
    /// the function that is heaviest in the whole profile.
    pub fn originals(&self, id: DisplayId) -> impl Iterator<Item = Original> {
        let all = if self.subject(id) == Subject::Special { &[] } else { self.table.originals(id) };
        all.iter().copied().filter(|original| !self.samples.side(original.side).hidden.contains(original.frame.index()))
    }

    pub fn profile_of(&self, original: Original) -> &'a Profile {
        self.samples.side(original.side).profile()
    }

    pub fn frame_of(&self, original: Original) -> Frame {
        self.profile_of(original).frames[original.frame.index()]
    }

    pub fn function_of(&self, original: Original) -> &'a Function {
        self.profile_of(original).function(original.frame)
    }

    /// The function that stands for a display frame.
    pub fn function(&self, id: DisplayId) -> Option<(&'a Profile, &'a Function)> {
        self.originals(id).next().map(|original| (self.profile_of(original), self.function_of(original)))
    }

    /// Whether the frame merges several functions, so that longer names could split it.
    pub fn merges_functions(&self, id: DisplayId) -> bool {
        let Subject::Function { is_named: true } = self.subject(id) else { return false };
        // The originals of one function are next to each other, on each side.
        let originals = self.table.originals(id);
        let in_main = originals.partition_point(|original| original.side == SideId::Main);
        let key_at = |index: usize| self.function_of(originals[index]).key;
        [in_main.saturating_sub(1), originals.len() - 1].into_iter().any(|index| key_at(index) != key_at(0))
    }

    pub fn name(&self, id: DisplayId) -> Result<Cow<'a, str>, Overrun> {
        let Some(original) = self.originals(id).next() else { return Ok(self.special_name(id).into()) };
        let (profile, function) = (self.profile_of(original), self.function_of(original));
        if let Subject::Place(place) = self.subject(id) {
            return Ok(match (function.aligned_place(place), place) {
                (StringId::EMPTY, Place::Binary) => "(no binary)".into(),
                (StringId::EMPTY, Place::File) => "(no file)".into(),
                (name, _) => profile.text(name).into(),
            });
        }
        self.samples.budget.spend_on_text(profile.text(function.demangled))?;
        let mut name = function.name_at(&profile.strings, self.shape.level);
        let has_other_name = |&other: &Original| {
            self.function_of(other).name_hash(self.shape.level) != function.name_hash(self.shape.level)
        };
        if self.shape.merge_numbered
            && let Some(pattern) = without_number(&name)
            && self.table.originals(id).iter().any(has_other_name)
        {
            name = pattern.into();
        }
        let suffix =
            (self.position_of(original) != 0).then(|| self.frame_of(original).position_suffix(&profile.strings));
        // tracemalloc's frames are named by their lines already.
        Ok(suffix
            .filter(|suffix| !name.ends_with(suffix))
            .map(|suffix| format!("{name}{suffix}").into())
            .unwrap_or(name))
    }

    fn special_name(&self, id: DisplayId) -> String {
        match self.group(id) {
            Some(group) => group.name(),
            None if id == DisplayId::ROOT => "all".into(),
            None => "(all frames hidden)".into(),
        }
    }

    pub fn key(&self, id: DisplayId) -> Key {
        match (self.originals(id).next(), self.subject(id), self.group(id)) {
            (Some(original), Subject::Place(place), _) => {
                place_key(place, self.profile_of(original).text(self.function_of(original).aligned_place(place)))
            }
            (Some(original), ..) => self.key_of(original),
            (None, _, Some(group)) => group_key(&group.key, &group.value),
            (None, ..) => group_key("", &self.special_name(id)),
        }
    }

    fn key_of(&self, original: Original) -> Key {
        Key { function: self.function_of(original).key, position: self.position_of(original) }
    }

    fn position_of(&self, original: Original) -> u64 {
        self.shape.position_of(self.profile_of(original), original.frame)
    }

    /// The key of the heaviest function among the `parts` of a merged frame, or `None` if the frame itself has that
    /// key. Each part is an original with its magnitude.
    pub fn heaviest_part(&self, id: DisplayId, parts: impl Iterator<Item = (Original, f64)>) -> Option<Key> {
        let mut magnitudes: HashMap<Key, BySide> = HashMap::default();
        for (original, magnitude) in parts {
            magnitudes.entry(self.key_of(original)).or_default()[original.side] += magnitude;
        }
        let heaviest = magnitudes.into_iter().max_by(|(a_key, a), (b_key, b)| {
            a.main.total_cmp(&b.main).then(a.base.total_cmp(&b.base)).then(b_key.cmp(a_key))
        });
        heaviest.map(|(key, _)| key).filter(|&key| key != self.key(id))
    }

    /// The frames of the function that `key` names. If `key` names a file or binary, one frame in it from each side.
    /// Hidden frames are included.
    fn originals_named(&self, key: Key) -> impl Iterator<Item = Original> {
        self.samples.sides().flat_map(move |side| {
            let loaded = side.viewed.loaded;
            let frames = loaded.frames_of(key).chain(loaded.place_of(key).map(|(_, frame)| frame));
            frames.map(|frame| Original { side: side.id(), frame })
        })
    }

    /// The name of the function that `key` names, even if it is hidden.
    pub fn name_of_key(&self, key: Key) -> Option<Cow<'a, str>> {
        let original = self.originals_named(key).next()?;
        Some(self.function_of(original).name_at(&self.profile_of(original).strings, self.shape.level))
    }

    /// Whether either profile has the function, file or binary that `key` names.
    pub fn knows(&self, key: Key) -> bool {
        self.originals_named(key).next().is_some()
    }

    /// The display frame that a key names. There is none if the filters hide it, or if no frame has the key.
    pub fn find(&self, key: Key) -> Option<DisplayId> {
        if !self.knows(key) {
            let key = self.samples.request.profiles().fold(key, |key, loaded| loaded.current_key(key));
            let groups = (self.table.subjects.len()..self.count()).map(|index| DisplayId(index as u32));
            return [DisplayId::ROOT, DisplayId::ALL_HIDDEN].into_iter().chain(groups).find(|&id| self.key(id) == key);
        }
        let place = self.samples.sides().find_map(|side| Some(side.viewed.loaded.place_of(key)?.0));
        let id_of = |original: Original| self.table.display_of[original.side][original.frame.index()];
        let mut candidates: Vec<Original> = self.originals_named(key).collect();
        if self.shape.splits_functions() {
            // The line or shapes that the key names come first. Without those, the key leads to the function's heaviest
            // frame.
            candidates.sort_by_cached_key(|&original| {
                let magnitude =
                    self.samples.side(original.side).viewed.loaded.frame_magnitudes()[original.frame.index()];
                (self.position_of(original) != key.position, original.side, std::cmp::Reverse(magnitude.to_bits()))
            });
        }
        let mut ids: Vec<DisplayId> = candidates.into_iter().map(id_of).collect();
        ids.dedup();
        ids.into_iter().find(|&id| {
            place.is_none_or(|place| self.subject(id) == Subject::Place(place)) && self.originals(id).next().is_some()
        })
    }

    pub fn require(&self, key: Key) -> Result<DisplayId, ViewError> {
        let message = || format!("the view has no frame {key}: a filter hides it, or it is from another profile");
        self.find(key).ok_or_else(|| ViewError::new("unknown_frame", message()))
    }

    /// The `frame` parameter in this view's keys, if the view shows that frame.
    pub fn selected_key(&self) -> Option<String> {
        self.samples.params.frame.and_then(|key| self.find(key)).map(|id| self.key(id).to_string())
    }

    /// The group that `key` names if `merge_numbered` is switched the other way: `worker-*` for `worker-1`, and the reverse.
    pub fn numbered_group(&self, key: Key) -> Option<DisplayId> {
        self.samples.sides().find_map(|side| {
            let is_named = |group: &Group| {
                let merged = without_number(&group.value);
                [Some(&group.value), merged.as_ref()]
                    .into_iter()
                    .flatten()
                    .any(|value| group_key(&group.key, value) == key)
            };
            Some(self.group_ids[side.id()][side.weights.groups.iter().position(is_named)?])
        })
    }

    pub fn are_numbered_siblings(&self, a: DisplayId, b: DisplayId) -> bool {
        let pattern = |id| match (self.group(id), self.function(id)) {
            (Some(group), _) => without_number(&group.value),
            (_, function) => function.and_then(|(profile, function)| without_number(profile.text(function.name))),
        };
        pattern(a).is_some_and(|ours| Some(ours) == pattern(b))
    }

    pub fn family(&self, id: DisplayId) -> Option<Family> {
        let original = self.originals(id).next()?;
        let alignment = &self.samples.main.viewed.alignment;
        Some(Family(alignment.function_identity(original.side, self.function_of(original), Level::One, 0)))
    }
}

pub(super) fn table_key(request: &Request, shape: TableShape) -> TableKey {
    // `lines` is in the shape's rows, and `collapse` merges no frames.
    let parameters = request.params.fingerprint(ParameterSet::of(&[Stage::Frames], &[]).except(&["lines", "collapse"]));
    TableKey { shape, parameters, base: request.base.as_ref().map(|base| base.id) }
}

fn identity(side: &Side, frame: FrameId, shape: TableShape) -> Identity {
    let (profile, alignment) = (side.profile(), &side.viewed.alignment);
    let function = profile.function(frame);
    let of_place = |place| alignment.place_identity(side.id(), function, place);
    if let Some((place, id)) = shape.whole_place
        && of_place(place) == Identity::Place(place, id)
    {
        return Identity::Place(place, id);
    }
    match shape.rows {
        RowKind::Function | RowKind::Line => {
            let identity =
                alignment.function_identity(side.id(), function, shape.level, shape.position_of(profile, frame));
            if shape.merge_numbered {
                numbered::merged_identity(identity, profile, function, shape.level)
            } else {
                identity
            }
        }
        RowKind::File => of_place(Place::File),
        RowKind::Binary => of_place(Place::Binary),
    }
}
