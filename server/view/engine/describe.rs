//! How a reply describes a display frame.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::display::{DisplayFrames, DisplayId, Subject};
use super::figures::all_hidden;
use crate::budget::Overrun;
use crate::profile::code::places::Place;
use crate::profile::{Kind, Origin, Profile, StringId, base_name};
use crate::view::query::detail::{Detail, Field, leveled};
use crate::view::text::label_with_place;

leveled! {
    /// A frame as the view shows it.
    #[derive(Deserialize)]
    #[derive(Clone)]
    #[schema(as = Frame)]
    FrameInfo {
        basic {
            name: String,
        }
        normal {
            /// Names the frame in `focus`, `frame` and key filters, at any name level.
            key: String,
            kind: Kind,
            origin: Origin,
            /// The binary's base name.
            binary: Option<String>,
            file: Option<String>,
            /// Present if the frame is from a package. It is a value for `own`.
            package: String,
            /// For `(all frames hidden)`: what most of it is, such as `garbage collector`.
            holds: String,
            /// Absent for a function or a line.
            stands_for: StandsFor,
        }
        verbose {
            /// The originals that are merged into the frame.
            symbols: Vec<Symbol>,
        }
    }
}

impl FrameInfo {
    /// [`Self::label`], without the file's folders.
    pub fn short_label(&self) -> String {
        self.file.text().map_or_else(|| self.label(), |file| label_with_place(&self.name, Some(base_name(file))))
    }

    /// Such as `malloc (libc.so.6)`.
    pub fn label(&self) -> String {
        label_with_place(&self.name, self.file.text().or(self.binary.text()).or(self.holds.0.as_deref()))
    }
}

/// What a frame is that is no function.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum StandsFor {
    File,
    Binary,
    Group,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[schema(as = Original)]
pub struct Symbol {
    /// As the file has it; empty for a frame without a name.
    pub symbol: String,
    pub demangled: String,
    /// The binary's whole path.
    pub path: Option<String>,
    pub line: Option<u32>,
    /// Hexadecimal, since a JSON number cannot hold every address.
    pub address: Option<String>,
    /// The address within the binary, where the file says at which address the binary was loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
}

pub fn describe_all(
    frames: &DisplayFrames,
    ids: impl IntoIterator<Item = DisplayId>,
) -> Result<Vec<FrameInfo>, Overrun> {
    ids.into_iter().map(|id| describe(frames, id)).collect()
}

pub fn describe(frames: &DisplayFrames, id: DisplayId) -> Result<FrameInfo, Overrun> {
    let (detail, budget, function) = (frames.samples.params.detail, frames.samples.budget, frames.function(id));
    let place = |place: Place| match (function, frames.subject(id)) {
        (_, Subject::Place(whole)) if whole != place => Ok(None),
        (Some((profile, function)), _) => copy_if_given(frames, profile, function.aligned_place(place)),
        (None, _) => Ok(None),
    };
    budget.hold(size_of::<FrameInfo>())?;
    Ok(FrameInfo {
        name: budget.copy(&frames.name(id)?)?,
        key: detail.field(|| frames.key(id).to_string()),
        kind: detail.field(|| function.map_or(Kind::Other, |(_, function)| function.kind)),
        origin: detail.field(|| {
            function.map_or(Origin::Own, |(profile, function)| profile.origin_of(function, &frames.samples.params.own))
        }),
        package: detail.optional_field(|| {
            function.and_then(|(profile, function)| profile.package_of(function)).map(|name| format!("{name:.100}"))
        }),
        holds: Field(if id == DisplayId::ALL_HIDDEN && detail >= Detail::Normal {
            all_hidden::contents(frames)?
        } else {
            None
        }),
        binary: detail.try_field(|| place(Place::Binary))?,
        file: detail.try_field(|| place(Place::File))?,
        stands_for: detail.optional_field(|| match frames.subject(id) {
            Subject::Place(Place::File) => Some(StandsFor::File),
            Subject::Place(Place::Binary) => Some(StandsFor::Binary),
            _ => frames.group(id).map(|_| StandsFor::Group),
        }),
        symbols: detail.try_field(|| symbols(frames, id))?,
    })
}

fn copy_if_given(frames: &DisplayFrames, profile: &Profile, text: StringId) -> Result<Option<String>, Overrun> {
    (text != StringId::EMPTY).then(|| frames.samples.budget.copy(profile.text(text))).transpose()
}

fn symbols(frames: &DisplayFrames, id: DisplayId) -> Result<Vec<Symbol>, Overrun> {
    let budget = frames.samples.budget;
    let symbols = frames.originals(id).map(|original| {
        let (profile, function) = (frames.profile_of(original), frames.function_of(original));
        let frame = frames.frame_of(original);
        let mapping = profile.mappings[frame.mapping.index()];
        budget.hold(size_of::<Symbol>())?;
        Ok(Symbol {
            symbol: budget.copy(profile.text(function.symbol))?,
            demangled: budget.copy(profile.text(function.demangled))?,
            path: copy_if_given(frames, profile, function.path)?,
            line: (frame.line != 0).then_some(frame.line),
            address: (frame.address != 0).then(|| format!("{:#x}", frame.address)),
            offset: mapping.offset_of(frame.address).map(|offset| format!("{offset:#x}")),
            build_id: copy_if_given(frames, profile, mapping.build_id)?,
        })
    });
    Ok(symbols.collect::<Result<BTreeSet<_>, Overrun>>()?.into_iter().collect())
}
