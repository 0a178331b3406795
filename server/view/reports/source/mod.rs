//! A source file, with the weights of its lines.
//!
//! The text is not part of a profile. So `figures` first says which file is shown, and `listing` then joins those figures
//! with whatever text the caller has for that file.

mod assembly;
mod changes;
mod colors;
mod rows;
mod text;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::declaration::Wanted;
use super::summary::Summary;
use super::{Command, FunctionArgument, Report};
use crate::profile::{Amount, Kind, Origin};
use crate::view::engine::describe::{FrameInfo, describe};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::lines::{FileWeights, ShownFunction, file_weights, shown_function};
use crate::view::engine::request::SourceText;
use crate::view::engine::samples::Samples;
use crate::view::engine::tables::sides::{BySide, SideId};
use crate::view::query::arguments::{Argument, ArgumentKind, Arguments};
use crate::view::query::params::{ParameterSet, RowKind, Stage, Tab};
use crate::view::{Detail, Request, ViewError};
pub use rows::SourceLine;

pub static REPORT: Report<Listing> = Report::new(
    "source",
    "Get the source file of the frame that `frame` names, with the weights of its lines\n\n\
     Without `frame`, this is the file of the hottest line. A link's code gets the text only if the link was made with\n\
     `source`.",
    "The file's lines",
    |request, arguments| {
        let listing = listing(request, &request.sources)?;
        if arguments.number("assembly") == 0 { Ok(listing) } else { with_assembly(listing, request) }
    },
)
.with_arguments(&[Argument { name: "assembly", about: "Give the function's instructions too", kind: ArgumentKind::Flag }])
.with_sources(wanted_files)
.with_csv("source")
.with_command(Command {
    name: "source",
    about: "Print a function's lines, or its instructions, with their weights; without a function, those around the hottest line",
    examples: "emberview source perf.data parse\nemberview source app.folded 'load (shop.py)' --source ~/shop\nemberview source perf.data parse --assembly",
    parameters: ParameterSet::of(&[Stage::Input, Stage::Filters, Stage::Selection], &[]),
    rows: 40,
    tab: Tab::Source,
    function: FunctionArgument::Optional,
});

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Source)]
pub struct Listing {
    #[serde(flatten)]
    pub summary: Summary,
    /// The function whose file this is. Null if the view has no line to show.
    pub function: Option<FrameInfo>,
    /// The frame that `frame` names, if it has no lines. `function` is then the one that calls it most.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callee: Option<FrameInfo>,
    /// The file's path, as the profile has it.
    pub file: Option<String>,
    /// The line of `function` to look at first. Null if only the base has the function.
    pub hottest_line: Option<u32>,
    /// The self weight of code in this file to which the compiler gave no line.
    pub self_without_line: Amount,
    /// Whether the file is attached, and the caller may read it.
    pub has_text: bool,
    /// The path under which the text is attached to this profile. In a merge it may differ from `file`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attached_as: Option<String>,
    /// Every line if there is text, and otherwise those with a weight.
    pub lines: Vec<SourceLine>,
    /// Whether the function's frames have addresses in a known build, so that `assembly` can give instructions.
    pub has_addresses: bool,
    /// With `assembly`. It is empty if the binary is not at hand, or if the caller may not read source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assembly: Option<Vec<assembly::Assembly>>,
}

#[derive(Default)]
struct Figures {
    weights: BySide<FileWeights>,
    hottest_line: Option<u32>,
    /// The name that a Python function has in its file.
    defined_name: Option<String>,
}

fn display_frames(request: &Request) -> Result<DisplayFrames<'_>, ViewError> {
    match request.params.frame {
        Some(key) => DisplayFrames::around(request, RowKind::Function, key),
        None => DisplayFrames::new(request, RowKind::Function),
    }
}

/// A function that only the base has may be in a file that both profiles have attached.
fn wanted_files(request: &Request, arguments: &Arguments) -> Result<Wanted, ViewError> {
    let BySide { main, base } = figures(request)?.1.weights;
    let paths = BySide { main: [main.paths.as_slice(), &base.paths].concat(), base: [base.paths, main.paths].concat() };
    if arguments.number("assembly") == 0 {
        return Ok(Wanted { paths, code: None });
    }
    let frames = display_frames(request)?;
    Ok(Wanted { paths, code: assembly::wanted_code(&frames, disassembled_function(&frames)?)? })
}

/// The selected function has instructions even if it has no lines. `None` stands for the heaviest function, which says more
/// than a runtime's function that happens to have lines.
fn disassembled_function(frames: &DisplayFrames) -> Result<Option<DisplayId>, ViewError> {
    let params = frames.samples.params;
    let is_own = |shown: &ShownFunction| {
        frames.profile_of(shown.original).origin_of(frames.function_of(shown.original), &params.own) == Origin::Own
    };
    match params.frame {
        Some(key) => frames.require(key).map(Some),
        None => Ok(shown_function(frames, None)?.filter(is_own).map(|shown| shown.id)),
    }
}

fn with_assembly(listing: Listing, request: &Request) -> Result<Listing, ViewError> {
    let (frames, file) = (display_frames(request)?, listing.file.as_deref().unwrap_or_default());
    let assembly = match &request.code {
        Some(code) => assembly::assembly(&frames, disassembled_function(&frames)?, code, file)?,
        None => Vec::new(),
    };
    Ok(Listing { assembly: Some(assembly), ..listing })
}

/// The listing without its lines, and what is needed to add them.
fn figures(request: &Request) -> Result<(Listing, Figures), ViewError> {
    let frames = display_frames(request)?;
    let selected = request.params.frame.map(|key| frames.require(key)).transpose()?;
    let shown = shown_function(&frames, selected)?;
    let callee = selected.filter(|&id| shown.as_ref().is_none_or(|shown| shown.id != id));
    let mut listing = Listing {
        summary: Summary::new(&frames.samples)?,
        function: shown.as_ref().map(|shown| describe(&frames, shown.id)).transpose()?,
        callee: callee.map(|id| describe(&frames, id)).transpose()?,
        file: None,
        hottest_line: None,
        self_without_line: Amount(0.0),
        has_text: false,
        attached_as: None,
        lines: Vec::new(),
        has_addresses: assembly::wanted_code(&frames, shown.as_ref().map(|shown| shown.id))?.is_some(),
        assembly: None,
    };
    let Some(shown) = shown else { return Ok((listing, Figures::default())) };
    let (profile, function) = (frames.profile_of(shown.original), frames.function_of(shown.original));
    let mut weights = file_weights(&frames, &shown)?;
    listing.file = Some(request.budget.copy(profile.text(function.file))?);
    listing.self_without_line = Amount(weights.main.lines.remove(&0).map_or(0.0, |line| line.self_weight));
    weights.base.lines.remove(&0);
    listing.hottest_line = match shown.original.side {
        SideId::Base => None,
        SideId::Main if shown.is_selected => weights.main.hottest_line(),
        SideId::Main => Some(frames.frame_of(shown.original).line),
    };
    let is_python = function.kind == Kind::Python && shown.original.side == SideId::Main;
    let defined_name = profile.text(function.name).rsplit('.').next().filter(|name| is_python && is_identifier(name));
    let figures = Figures { weights, hottest_line: listing.hottest_line, defined_name: defined_name.map(String::from) };
    Ok((listing, figures))
}

fn is_identifier(name: &str) -> bool {
    name.chars().all(|character| character.is_alphanumeric() || character == '_')
}

pub fn listing(request: &Request, texts: &BySide<Option<SourceText>>) -> Result<Listing, ViewError> {
    let (mut listing, figures) = figures(request)?;
    let samples = Samples::new(request)?;
    listing.attached_as = texts.main.as_ref().filter(|_| request.main.sharing.is_none()).map(|text| text.path.clone());
    let borrowed_from_base;
    let mut texts = texts;
    if texts.main.is_none() && texts.base.is_some() {
        borrowed_from_base = BySide { main: texts.base.clone(), base: texts.base.clone() };
        texts = &borrowed_from_base;
        listing
            .summary
            .warn("Only the base has a copy of this file, so the lines are taken to have the same numbers.".into());
    }
    listing.has_text = texts.main.is_some();
    listing.lines = rows::rows(&samples, &figures.weights, texts)?;
    if texts.base.is_none() && !figures.weights.base.lines.is_empty() {
        listing
            .summary
            .warn("Without the base's text of this file, its lines are taken to have the same numbers.".into());
    }
    if let Some(text) = &texts.main {
        if let Some(sign) = changes::sign_of_change(text, &figures.weights.main, figures.defined_name.as_deref()) {
            listing.summary.warn(format!("The file seems to have changed since the recording: {sign}."));
        }
        if request.params.detail == Detail::Verbose {
            let file = listing.file.as_deref().unwrap_or_default();
            colors::add_tokens(&mut listing.lines, file, figures.hottest_line.unwrap_or(1), &request.budget)?;
        }
    }
    if let Some(text) = &texts.base
        && let Some(sign) = changes::sign_of_change(text, &figures.weights.base, None)
    {
        listing.summary.warn(format!("The base's copy of the file seems to have changed since its recording: {sign}."));
    }
    Ok(listing)
}
