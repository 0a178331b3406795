//! The frames that a view shows, and how a reply describes them.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;
use utoipa::ToSchema;

use super::detail::leveled;
use super::identity::{Identities, Identity, position};
use super::params::{Params, Rows};
use super::{Side, View};
use crate::profile::{FrameId, Function, Key, Kind, Profile, StringId};
use crate::symbol::Level;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShownId(pub u32);

impl ShownId {
    pub const ROOT: Self = Self(0);
    pub const ALL_HIDDEN: Self = Self(1);
    /// What a frame becomes that the filters remove.
    pub const HIDDEN: Self = Self(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub enum Shown {
    Special(&'static str),
    Group(String, String),
    /// Of the originals that read the same, the one with the lowest key stands for all.
    Frame {
        side: usize,
        frame: FrameId,
        key: u64,
        is_named: bool,
    },
}

/// Gives each frame of each side the shown frame that it becomes.
pub(super) fn assign(
    sides: &mut [Side],
    identities: &Identities,
    params: &Params,
    rows: Rows,
) -> (Vec<Shown>, HashMap<Identity, ShownId>) {
    let mut all = vec![Shown::Special("all"), Shown::Special("(all frames hidden)")];
    let mut index: HashMap<Identity, ShownId> = HashMap::default();
    index.reserve(sides[0].profile().functions.len());
    let mut groups = HashMap::default();
    for (at, side) in sides.iter_mut().enumerate() {
        let profile = side.profile();
        let mut shown = vec![ShownId::ROOT; profile.frames.len()];
        for verdict in &side.verdicts {
            let hidden = shown.iter_mut().zip(&verdict.hidden).filter(|(_, hidden)| **hidden);
            hidden.for_each(|(id, _)| *id = ShownId::HIDDEN);
        }
        for (frame, id) in shown.iter_mut().enumerate().filter(|(_, id)| **id != ShownId::HIDDEN) {
            let function = profile.function(FrameId::at(frame));
            let mut identity = identities.of(at, function, params.names, rows);
            if rows == Rows::Line {
                identity.position = position(&profile.frames[frame]);
            }
            let original =
                Shown::Frame { side: at, frame: FrameId::at(frame), key: function.key, is_named: function.is_named() };
            *id = *index.entry(identity).or_insert(ShownId(all.len() as u32));
            match all.get(id.index()) {
                None => all.push(original),
                Some(&Shown::Frame { side, key, .. }) if side == at && function.key < key => all[id.index()] = original,
                Some(_) => {}
            }
        }
        shown.extend(side.weights.groups.iter().map(|(key, value)| {
            *groups.entry((key.clone(), value.clone())).or_insert_with(|| {
                all.push(Shown::Group(key.clone(), value.clone()));
                ShownId(all.len() as u32 - 1)
            })
        }));
        side.shown = shown;
    }
    (all, index)
}

leveled! {
    /// A frame as the view shows it.
    #[schema(as = Frame)]
    FrameInfo {
        basic {
            name: String,
        }
        normal {
            /// Names the frame in `focus`, `frame` and key filters, at any name level.
            key: String,
            kind: Kind,
            /// The binary's base name.
            binary: Option<String>,
            file: Option<String>,
        }
        verbose {
            /// The originals that are merged into the frame.
            symbols: Vec<Original>,
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
pub struct Original {
    /// As the file has it; empty for a frame without a name.
    pub symbol: String,
    pub demangled: String,
    /// The binary's whole path.
    pub path: Option<String>,
    pub line: Option<u32>,
    /// Hexadecimal, since a JSON number cannot hold every address.
    pub address: Option<String>,
}

fn optional(profile: &Profile, text: StringId) -> Option<String> {
    (text != StringId::EMPTY).then(|| profile.text(text).into())
}

impl<'a> View<'a> {
    pub fn function(&self, id: ShownId) -> Option<(&'a Profile, &'a Function)> {
        let Shown::Frame { side, frame, .. } = self.shown[id.index()] else { return None };
        let profile = self.sides[side].profile();
        Some((profile, profile.function(frame)))
    }

    /// Whether a run of this frame shows once.
    #[inline]
    pub(super) fn collapses(&self, id: ShownId) -> bool {
        matches!(self.shown[id.index()], Shown::Frame { is_named, .. } if self.params.collapse || !is_named && self.rows != Rows::Line)
    }

    pub fn name(&self, id: ShownId) -> Cow<'a, str> {
        let (profile, frame) = match &self.shown[id.index()] {
            Shown::Special(name) => return (*name).into(),
            Shown::Group(key, value) if value.is_empty() => return format!("(no {key})").into(),
            Shown::Group(_, value) => return value.clone().into(),
            &Shown::Frame { side, frame, .. } => (self.sides[side].profile(), frame),
        };
        let function = profile.function(frame);
        let or = |text, absent| if text == StringId::EMPTY { absent } else { profile.text(text) }.into();
        let name = || function.name_at(&profile.strings, self.params.names);
        match (self.rows, profile.frames[frame.index()]) {
            (Rows::Binary, _) => or(function.binary, "(no binary)"),
            (Rows::File, _) => or(function.file, "(no file)"),
            (Rows::Line, frame) if frame.line != 0 => format!("{}:{}", name(), frame.line).into(),
            (Rows::Line, frame) if frame.address != 0 => format!("{} {:#x}", name(), frame.address).into(),
            _ => name(),
        }
    }

    pub fn key(&self, id: ShownId) -> Key {
        const NO_FUNCTION: u64 = 3;
        match &self.shown[id.index()] {
            Shown::Special(name) => Key { function: Key::hash(name, "", "", NO_FUNCTION), position: 0 },
            Shown::Group(key, value) => Key { function: Key::hash(value, key, "", NO_FUNCTION), position: 0 },
            &Shown::Frame { side, frame, key, .. } => {
                let frame = &self.sides[side].profile().frames[frame.index()];
                Key { function: key, position: if self.rows == Rows::Line { position(frame) } else { 0 } }
            }
        }
    }

    /// The shown frame that a key names; `None` if the filters hide it or no frame has the key.
    pub fn find(&self, key: Key) -> Option<ShownId> {
        let Some(&(side, function)) = self.identities.find(&[key]).get(&key.function) else {
            let ids = (0..self.shown.len() as u32).map(ShownId);
            return ids.filter(|&id| self.function(id).is_none()).find(|&id| self.key(id) == key);
        };
        self.shown_as(side, function, key.position).or_else(|| {
            let (profile, shown) = (self.sides[side].profile(), &self.sides[side].shown);
            let frames =
                (0..profile.frames.len()).filter(|&frame| std::ptr::eq(profile.function(FrameId::at(frame)), function));
            frames.map(|frame| shown[frame]).find(|&id| id != ShownId::HIDDEN)
        })
    }

    pub(super) fn shown_as(&self, side: usize, function: &Function, position: u64) -> Option<ShownId> {
        let mut identity = self.identities.of(side, function, self.params.names, self.rows);
        identity.position = if self.rows == Rows::Line { position } else { 0 };
        self.index.get(&identity).copied()
    }

    /// What a shown frame has in common with itself at every other name level.
    pub(super) fn family(&self, id: ShownId) -> Option<Identity> {
        let Shown::Frame { side, frame, .. } = self.shown[id.index()] else { return None };
        Some(self.family_of(side, self.sides[side].profile().function(frame)))
    }

    pub(super) fn family_of(&self, side: usize, function: &Function) -> Identity {
        self.identities.of(side, function, Level::One, Rows::Function)
    }

    pub fn describe(&self, ids: &[ShownId]) -> Vec<FrameInfo> {
        let detail = self.params.detail;
        let members = std::sync::OnceLock::new();
        let describe = |&id: &ShownId| {
            let function = self.function(id);
            let field = |hidden_by, text: fn(&Function) -> StringId| {
                function
                    .filter(|_| self.rows != hidden_by)
                    .and_then(|(profile, function)| optional(profile, text(function)))
            };
            FrameInfo {
                name: self.name(id).into_owned(),
                key: detail.field(|| self.key(id).to_string()),
                kind: detail.field(|| function.map_or(Kind::Other, |(_, function)| function.kind)),
                binary: detail.field(|| field(Rows::File, |function| function.binary)),
                file: detail.field(|| field(Rows::Binary, |function| function.file)),
                symbols: detail.field(|| self.originals(&members.get_or_init(|| self.members())[id.index()])),
            }
        };
        ids.par_iter().with_min_len(512).map(describe).collect()
    }

    /// For each shown frame, the side and frame of its originals.
    fn members(&self) -> Vec<Vec<(usize, FrameId)>> {
        let mut members = vec![Vec::new(); self.shown.len()];
        for (at, side) in self.sides.iter().enumerate() {
            let frames = side.shown.iter().take(side.profile().frames.len()).enumerate();
            for (frame, id) in frames.filter(|(_, id)| **id != ShownId::HIDDEN) {
                members[id.index()].push((at, FrameId::at(frame)));
            }
        }
        members
    }

    fn originals(&self, members: &[(usize, FrameId)]) -> Vec<Original> {
        let originals = members.iter().map(|&(side, id)| {
            let profile = self.sides[side].profile();
            let (frame, function) = (profile.frames[id.index()], profile.function(id));
            Original {
                symbol: profile.text(function.symbol).into(),
                demangled: profile.text(function.demangled).into(),
                path: optional(profile, function.path),
                line: (frame.line != 0).then_some(frame.line),
                address: (frame.address != 0).then(|| format!("{:#x}", frame.address)),
            }
        });
        originals.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
