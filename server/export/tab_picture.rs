//! A link's picture, which shows the link's tab: a table as text, and otherwise the flame graph.

use std::io::Write;

use quick_xml::escape::escape;

use super::svg::without_controls;
use super::{Export, ExportError, Format, Titles};
use crate::profile::GPU_TIME;
use crate::view::query::arguments::Arguments;
use crate::view::query::params::{Sort, Tab};
use crate::view::reports::{AnyReport, digest, kernels, operators, top};
use crate::view::text::{Layout, TextOptions};
use crate::view::{Detail, Params, Request};

const ROWS: usize = 20;
const COLUMNS: usize = 160;
const LINE_HEIGHT: usize = 17;

pub fn write(request: &Request, titles: &Titles, out: &mut dyn Write) -> Result<(), ExportError> {
    let (profile, mut params) = (&request.main.profile, Params { detail: Detail::Normal, ..request.params.clone() });
    let report: &dyn AnyReport = match params.tab {
        Some(Tab::Functions) => &top::REPORT,
        Some(Tab::Kernels) if profile.has_activities() => &kernels::REPORT,
        Some(Tab::Operators) if profile.has_activities() => &operators::REPORT,
        Some(Tab::Overview) if profile.has_devices() => &digest::REPORT,
        _ => {
            if let (Some(Tab::Callers), Some(frame)) = (params.tab, params.frame) {
                (params.invert, params.focus, params.groups, params.window) = (false, vec![frame], Vec::new(), None);
            }
            let export = Export { format: Format::Svg, omit_hidden: false };
            return export.write(&request.with_params(params), titles, out).map(drop);
        }
    };
    let is_of_functions = params.tab == Some(Tab::Functions);
    params.metric = if is_of_functions { params.metric } else { Some(GPU_TIME.into()) };
    params.sort =
        params.sort.or(request.base.as_ref().map(|_| if is_of_functions { Sort::SelfChange } else { Sort::Change }));
    let arguments = Arguments::parse(report.declaration().arguments, |name| match name {
        "limit" => Some(ROWS.to_string()),
        "q" => Some(params.search.clone()),
        _ => None,
    })?;
    let reply = report.answer(&request.with_params(params.clone()), &arguments)?;
    let text = Layout::default().plain(&reply.text(&TextOptions { params: &params, limit: ROWS, call: None })?);
    write_text(&format!("{}\n\n{text}", titles.main), out)
}

/// A finding is wrapped, and any other long line is cut.
fn write_text(text: &str, out: &mut dyn Write) -> Result<(), ExportError> {
    let wrap = |line: &str| {
        let characters: Vec<char> =
            without_controls(line).chars().take(if line.starts_with("- ") { 4 * COLUMNS } else { COLUMNS }).collect();
        let pieces: Vec<String> = characters.chunks(COLUMNS).map(String::from_iter).collect();
        if pieces.is_empty() { vec![String::new()] } else { pieces }
    };
    let lines: Vec<String> = text.lines().take(5 * ROWS).flat_map(wrap).collect();
    let height = (lines.len() + 1) * LINE_HEIGHT;
    write!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="{height}" font-family="monospace" font-size="12">"#
    )?;
    writeln!(out, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    for (number, line) in (1..).zip(lines) {
        writeln!(out, r#"<text x="12" y="{}" xml:space="preserve">{}</text>"#, number * LINE_HEIGHT, escape(line))?;
    }
    Ok(writeln!(out, "</svg>")?)
}
