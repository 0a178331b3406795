//! A view as a file. An export holds the view's stacks with their names as shown.

mod folded;
mod pprof;
mod speedscope;
mod svg;

use std::io::{self, Write};

use crate::view::params::{DEFAULT_MIN_WIDTH, choices};
use crate::view::{View, ViewError};

choices!(Format { Svg = "svg", Folded = "folded", Pprof = "pprof", Speedscope = "speedscope", });

impl Format {
    /// Takes the format out of a view's parameters. It shares the name `to` with the time range's end.
    pub fn take(pairs: &mut Vec<(String, String)>) -> Result<Self, ViewError> {
        let formats =
            pairs.extract_if(.., |(name, value)| name == "to" && !value.is_empty() && value.parse::<i64>().is_err());
        let missing = || ViewError::unknown("missing_parameter", "to: the file's format is missing", Self::NAMES);
        let (_, format) = formats.last().ok_or_else(missing)?;
        format.parse().map_err(|problem| ViewError::new("invalid_value", format_args!("to: {problem}")))
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Svg => "svg",
            Self::Folded => "folded",
            Self::Pprof => "pb.gz",
            Self::Speedscope => "speedscope.json",
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Svg => "image/svg+xml",
            Self::Folded => "text/plain; charset=utf-8",
            Self::Pprof => "application/gzip",
            Self::Speedscope => "application/json",
        }
    }

    pub fn write(self, view: &View, title: &str, out: &mut dyn Write) -> io::Result<()> {
        let min_width = view.params.min_width.unwrap_or(if self == Self::Svg { DEFAULT_MIN_WIDTH } else { 0.0 });
        let graph = view.graph(min_width, usize::MAX);
        match self {
            Self::Svg => svg::write(view, &graph, title, out),
            Self::Folded => folded::write(view, &graph, out),
            Self::Pprof => pprof::write(view, &graph, out),
            Self::Speedscope => speedscope::write(view, &graph, title, out),
        }
    }
}

/// What stands for the root's children when `min_width` leaves some out.
const NARROW: &str = "(narrow frames)";
