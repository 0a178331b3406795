//! A view as a file. An export holds the view's stacks with their names as shown.

mod dot;
mod folded;
mod html;
mod pprof;
mod speedscope;
mod stacks;
mod svg;
pub mod tab_picture;

use std::io::Write;

use stacks::ExportedView;
pub use stacks::{ExportError, Titles};

use crate::choices::choices;
use crate::view::engine::display::DisplayFrames;
use crate::view::reports::summary::warnings;
use crate::view::{Request, ViewError};

choices!(Format { Svg = "svg", Folded = "folded", Pprof = "pprof", Speedscope = "speedscope", Html = "html", Dot = "dot", });

/// What kind of file to make of a view.
#[derive(Clone, Copy)]
pub struct Export {
    pub format: Format,
    /// Only an HTML file holds the frames that presets and filters hide.
    pub omit_hidden: bool,
}

impl Export {
    /// Takes `format` and `omit_hidden` out of a view's parameters. The format may also be given as `to`, which otherwise
    /// ends the time range: `to=svg&to=5000` asks for an SVG of the time up to 5000.
    pub fn take(pairs: &mut Vec<(String, String)>) -> Result<Self, ViewError> {
        let is_format = |(name, value): &mut (String, String)| {
            name == "format" || name == "to" && !value.is_empty() && value.parse::<i64>().is_err()
        };
        let missing = || ViewError::unknown("missing_parameter", "format: the file's format is missing", Format::NAMES);
        let (name, format) = pairs.extract_if(.., is_format).last().ok_or_else(missing)?;
        let format =
            format.parse().map_err(|problem| ViewError::new("invalid_value", format_args!("{name}: {problem}")))?;
        let omit_hidden = pairs.extract_if(.., |(name, _)| name == "omit_hidden").last();
        let omit_hidden = omit_hidden.map_or(Ok(false), |(_, value)| value.parse());
        let omit_hidden = omit_hidden.map_err(|_| ViewError::new("invalid_value", "omit_hidden: use true or false"))?;
        Ok(Self { format, omit_hidden })
    }

    /// Returns the view's warnings. A view that is not valid fails before anything is written.
    pub fn write(self, request: &Request, titles: &Titles, out: &mut dyn Write) -> Result<Vec<String>, ExportError> {
        let through_focus = (self.format == Format::Dot).then(|| through_focus(request)).transpose()?;
        let frames = DisplayFrames::for_graph(through_focus.as_ref().unwrap_or(request))?;
        let mut exported = ExportedView::new(&frames)?;
        let mut warnings = warnings(&frames.samples)?;
        if !matches!(self.format, Format::Svg | Format::Html | Format::Dot) {
            exported.check_node_limit()?;
        }
        match self.format {
            Format::Svg => svg::write(&mut exported, &titles.main, out)?,
            Format::Dot => dot::write(&frames, &titles.main, out)?,
            Format::Folded => folded::write(&mut exported, out)?,
            Format::Pprof => pprof::write(&mut exported, out)?,
            Format::Speedscope => speedscope::write(&mut exported, &titles.main, out)?,
            Format::Html => warnings.extend(html::write(&exported, titles, self.omit_hidden, out)?),
        }
        if self.format == Format::Speedscope && frames.samples.has_negatives() {
            warnings.push(
                "speedscope has no negative weights. They are in a second profile of the file, without their sign."
                    .into(),
            );
        }
        Ok(warnings)
    }
}

/// A call graph has no paths to zoom to, so it gets the stacks that go through the zoomed function.
fn through_focus(request: &Request) -> Result<Request, ViewError> {
    let (mut narrowed, frames) = (request.clone(), DisplayFrames::for_graph(request)?);
    if let Some(key) = request.params.focus.last().filter(|&&key| frames.knows(key)) {
        narrowed.params.set("filter", &format!("stack:key{}:equal:{key}", request.params.names.name()))?;
        narrowed.limits.max_filters += 1;
    }
    Ok(narrowed)
}

impl Format {
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Svg => "svg",
            Self::Folded => "folded",
            Self::Pprof => "pb.gz",
            Self::Speedscope => "speedscope.json",
            Self::Html => "html",
            Self::Dot => "dot",
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Svg => "image/svg+xml",
            Self::Folded => "text/plain; charset=utf-8",
            Self::Pprof => "application/gzip",
            Self::Speedscope => "application/json",
            Self::Dot => "text/vnd.graphviz; charset=utf-8",
            Self::Html => "text/html; charset=utf-8",
        }
    }
}
