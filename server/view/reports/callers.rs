//! A function's direct callers and callees. Recursion is one row, however deep it goes.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::summary::Summary;
use super::top::{FunctionRow, row};
use super::{Command, FunctionArgument, Printable, Report, Tabular};
use crate::profile::Amount;
use crate::view::engine::describe::{FrameInfo, describe};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::edges::edge_weights;
use crate::view::query::arguments::{ANY_COUNT, Argument};
use crate::view::query::params::{FRAMES, ParameterSet, Params, RowKind, Tab};
use crate::view::text::{Columns, Medium, Part, Table, TextOptions, at_most, describe_change, percent, row_count};
use crate::view::{Request, ViewError};

pub static REPORT: Report<Callers> = Report::new(
    "callers",
    "Get the direct callers and callees of the frame that `frame` names",
    "The frame, and a row for each caller and callee",
    |request, arguments| callers(request, arguments.count("limit")),
)
.with_arguments(&[Argument::number("limit", "Most callers, and most callees; 0 gives all", ANY_COUNT, 100)])
.with_csv("callers")
.with_command(Command {
    name: "callers",
    about: "Print a function's callers and callees, with their shares",
    examples: "emberview callers cpu.pb.gz runtime.mallocgc\nemberview callers app.folded malloc --preset hide_libc --lines",
    parameters: ParameterSet::of(FRAMES, &[]).except(&["collapse"]),
    rows: 12,
    tab: Tab::Callers,
    function: FunctionArgument::Required,
});

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Callers {
    #[serde(flatten)]
    pub summary: Summary,
    pub function: FunctionRow,
    /// How many there are before `limit`.
    pub caller_count: usize,
    pub callee_count: usize,
    /// Heaviest first. A function that calls itself is among its callees alone.
    pub callers: Vec<Call>,
    pub callees: Vec<Call>,
}

/// The calls between the function and one other.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Call {
    #[serde(flatten)]
    pub frame: FrameInfo,
    /// The weight of the stacks that have such a call. Under recursion, one stack may count in several rows.
    pub total: Amount,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_total: Option<Amount>,
    /// Whether it is the function itself.
    pub is_recursive: bool,
}

pub fn callers(request: &Request, limit: usize) -> Result<Callers, ViewError> {
    let key = (request.params.frame).ok_or_else(|| {
        ViewError::new("missing_parameter", "frame: give the key of the frame whose callers and callees you want")
    })?;
    let request = request.with_params(Params { by: RowKind::Function, ..request.params.clone() });
    let frames = DisplayFrames::around(&request, request.params.graph_rows(), key)?;
    let center = frames.require(key)?;
    let edges = edge_weights(&frames, |_| true, |edge| edge.caller == center || edge.callee == center)?;
    let mut edges = Vec::from_iter(edges);
    edges.sort_by(|(a, of_a), (b, of_b)| {
        (of_b.main.abs() + of_b.base.abs()).total_cmp(&(of_a.main.abs() + of_a.base.abs())).then(a.cmp(b))
    });
    let (callees, mut callers): (Vec<_>, Vec<_>) = edges.into_iter().partition(|(edge, _)| edge.caller == center);
    callers.retain(|(edge, _)| edge.caller != DisplayId::ROOT);
    let [callers_listed, callees_listed] = [&callers, &callees].map(|edges| {
        let calls = edges.iter().take(at_most(limit)).map(|(edge, total)| {
            let other = if edge.caller == center { edge.callee } else { edge.caller };
            Ok(Call {
                frame: describe(&frames, other)?,
                total: Amount(total.main),
                base_total: frames.samples.if_compared(|| Amount(total.base)),
                is_recursive: other == center,
            })
        });
        calls.collect::<Result<Vec<Call>, ViewError>>()
    });
    Ok(Callers {
        summary: Summary::new(&frames.samples)?,
        function: row(&request, key)?,
        caller_count: callers.len(),
        callee_count: callees.len(),
        callers: callers_listed?,
        callees: callees_listed?,
    })
}

impl Callers {
    /// Each call comes with its direction.
    fn columns<'a>(
        &self,
        calls: impl Iterator<Item = (&'static str, &'a Call)>,
        medium: Medium,
    ) -> Columns<'a, (&'static str, &'a Call)> {
        let (unit, mut columns) = (self.summary.metric.unit, Columns::new(calls, medium));
        if medium == Medium::Csv {
            columns.figure("direction", |(direction, _)| direction.to_string());
            columns.text("name", |(_, call)| call.frame.name.clone());
            columns.text("binary", |(_, call)| call.frame.binary.text().unwrap_or_default().into());
            columns.text("file", |(_, call)| call.frame.file.text().unwrap_or_default().into());
        } else {
            columns.text(
                "name",
                |(_, call)| if call.is_recursive { "(itself, by recursion)".into() } else { call.frame.label() },
            );
        }
        columns.amount("total", unit, |(_, call)| Some(call.total));
        columns.share(self.function.total, |(_, call)| call.total);
        if self.summary.base_total.is_some() {
            columns.amount("base_total", unit, |(_, call)| call.base_total);
            if medium == Medium::Text {
                columns
                    .figure("change", |(_, call)| describe_change(call.base_total.unwrap_or_default().0, call.total.0));
            }
        }
        columns
    }
}

impl Tabular for Callers {
    fn table(&self, medium: Medium) -> Table<'_> {
        let callers = self.callers.iter().map(|call| ("caller", call));
        self.columns(callers.chain(self.callees.iter().map(|call| ("callee", call))), medium).under(String::new())
    }
}

impl Printable for Callers {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn text(&self, _: &TextOptions) -> Result<Vec<Part<'_>>, ViewError> {
        let (Summary { metric, matched, .. }, FunctionRow { frame, self_weight, total, .. }) =
            (&self.summary, &self.function);
        let [self_weight, total] = [self_weight, total]
            .map(|weight| format!("{} ({})", weight.readable(metric.unit), percent(weight.0, matched.0)));
        let mut parts =
            vec![Part::Sentence(format!("{}: {} total {total}, self {self_weight}", frame.label(), metric.name))];
        for (title, calls, count) in
            [("callers", &self.callers, self.caller_count), ("callees", &self.callees, self.callee_count)]
        {
            let heading = format!("Its {title}, with their shares of its total ({})", row_count(calls.len(), count));
            parts.push(match count {
                0 => Part::Sentence(format!("It has no {title}.")),
                _ => Part::Table(self.columns(calls.iter().map(|call| (title, call)), Medium::Text).under(heading)),
            });
        }
        Ok(parts)
    }
}
