//! The function table, and one row of it.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Report;
use super::paging::{Rank, page};
use super::summary::Summary;
use super::{Command, FunctionArgument, Printable, Tabular};
use crate::budget::Overrun;
use crate::profile::{Amount, Key};
use crate::view::engine::describe::{FrameInfo, describe};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::calls::call_counts;
use crate::view::engine::figures::rates::{Rates, Throughput, throughputs};
use crate::view::engine::figures::sums::{FrameSum, frame_sums, heaviest_parts};
use crate::view::engine::side_by_side::side_by_side;
use crate::view::query::arguments::PageRequest;
use crate::view::query::arguments::{Argument, ArgumentKind, of_table};
use crate::view::query::params::Sort;
use crate::view::query::params::{FRAMES, ParameterSet, Tab};
use crate::view::text::{Columns, Medium, Part, Table, TextOptions, Tone, describe_change, row_count};
use crate::view::{Detail, Request, ViewError};

pub static REPORT: Report<FunctionTable> = Report::new(
    "top",
    "Get the function table\n\nJSON has 100 rows unless `limit` says otherwise; CSV has all.",
    "The rows",
    |request, arguments| top(request, &arguments.page()),
)
.with_arguments(&of_table(100))
.with_csv("functions")
.with_command(Command {
    name: "top",
    about: "Print the function table",
    examples: "emberview top cpu.pb.gz --sort total --limit 10\nemberview top trace.json.gz --names 1 --json",
    parameters: ParameterSet::of(FRAMES, &["search", "sort", "reverse", "by"]).except(&["collapse"]),
    rows: 30,
    tab: Tab::Functions,
    function: FunctionArgument::None,
});

pub static ROW_REPORT: Report<FunctionRow> = Report::new(
    "frames/{key}",
    "Get one frame, at verbose detail",
    "The frame, with its weights and originals",
    |request, arguments| {
        let key = arguments.text("key").parse().map_err(|problem: String| ViewError::new("unknown_frame", problem))?;
        row(&request.at_detail(Detail::Verbose), key)
    },
)
.with_id("frame")
.with_arguments(&[Argument { name: "key", about: "The frame's key", kind: ArgumentKind::InPath }]);

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Table)]
pub struct FunctionTable {
    #[serde(flatten)]
    pub summary: Summary,
    /// How many rows there are before `offset` and `limit`.
    pub count: usize,
    /// The `frame` parameter in this reply's keys, if the view shows that frame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<String>,
    /// The `offset` of that frame's row, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame_row: Option<usize>,
    /// Whether the file has each call, or each run of a kernel, under this metric.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_calls: bool,
    /// Whether any row has `flops_per_second` or `bytes_per_second`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_rates: bool,
    pub rows: Vec<FunctionRow>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Row)]
pub struct FunctionRow {
    #[serde(flatten)]
    pub frame: FrameInfo,
    /// From the level `normal`, if the row merges several functions: the key of the heaviest in this view, unless that
    /// is the row's own key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    #[serde(rename = "self")]
    pub self_weight: Amount,
    /// Recursion counts once.
    pub total: Amount,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_self: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_total: Option<Amount>,
    /// From the level `normal`, where the file has each call: how many have weight in this view.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<u64>,
    /// From the level `normal`, under the metric `gpu_time`.
    #[serde(flatten)]
    pub rates: Rates,
}

/// The figures of every display frame.
struct Figures {
    sums: Arc<Vec<FrameSum>>,
    calls: Option<Vec<u64>>,
    throughputs: HashMap<DisplayId, Throughput>,
}

impl Figures {
    fn new(frames: &DisplayFrames) -> Result<Self, Overrun> {
        let params = frames.samples.params;
        let needs_calls = params.detail >= Detail::Normal || params.sort == Some(Sort::Count);
        let figures_of_events = || {
            let calls = if needs_calls { call_counts(frames, &frames.samples.main)? } else { None };
            let throughputs = if params.detail >= Detail::Normal { throughputs(frames)? } else { HashMap::default() };
            Ok::<_, Overrun>((calls, throughputs))
        };
        let (sums, of_events) = side_by_side(frames.samples.main.profile(), || frame_sums(frames), figures_of_events);
        let (calls, throughputs) = of_events?;
        Ok(Self { sums: sums?, calls, throughputs })
    }

    fn calls_of(&self, id: DisplayId) -> Option<u64> {
        self.calls.as_ref().map(|calls| calls[id.index()]).filter(|&calls| calls > 0)
    }
}

pub fn top(request: &Request, wanted: &PageRequest) -> Result<FunctionTable, ViewError> {
    let frames = DisplayFrames::new(request, request.params.table_rows())?;
    let figures = Figures::new(&frames)?;
    let has_row = |id: &DisplayId| figures.sums[id.index()].is_present && frames.group(*id).is_none();
    let ids = (0..frames.count() as u32).map(DisplayId).filter(has_row).collect();
    let page = page(&frames, ids, wanted, |id| id, |id| rank(&figures, id, request.params.sort))?;
    Ok(FunctionTable {
        summary: Summary::new(&frames.samples)?,
        count: page.count,
        frame: frames.selected_key(),
        frame_row: page.selected_row,
        has_calls: figures.calls.is_some(),
        has_rates: !figures.throughputs.is_empty(),
        rows: describe_rows(&frames, &page.rows, &figures)?,
    })
}

/// The row of the function, line, file, binary or group that `key` names.
pub fn row(request: &Request, key: Key) -> Result<FunctionRow, ViewError> {
    let frames = DisplayFrames::around(request, request.params.table_rows(), key)?;
    Ok(describe_rows(&frames, &[frames.require(key)?], &Figures::new(&frames)?)?.remove(0))
}

fn rank(figures: &Figures, id: DisplayId, sort: Option<Sort>) -> Rank {
    let FrameSum { self_weight, total, .. } = figures.sums[id.index()];
    let (total_change, self_change) = (total.change().abs(), self_weight.change().abs());
    match sort {
        Some(Sort::Total) => Rank { first: total.main, second: self_weight.main },
        Some(Sort::Change) => Rank { first: total_change, second: self_change },
        Some(Sort::SelfChange) => Rank { first: self_change, second: total_change },
        Some(Sort::Count) if figures.calls.is_some() => {
            Rank { first: figures.calls_of(id).unwrap_or(0) as f64, second: total.main }
        }
        _ => Rank { first: self_weight.main, second: total.main },
    }
}

fn describe_rows(frames: &DisplayFrames, ids: &[DisplayId], figures: &Figures) -> Result<Vec<FunctionRow>, Overrun> {
    let samples = &frames.samples;
    let parts = heaviest_parts(frames, if samples.params.detail >= Detail::Normal { ids } else { &[] })?;
    let describe_row = |&id: &DisplayId| {
        let FrameSum { self_weight, total, .. } = figures.sums[id.index()];
        Ok(FunctionRow {
            frame: describe(frames, id)?,
            part: parts.get(&id).map(Key::to_string),
            self_weight: Amount(self_weight.main),
            total: Amount(total.main),
            base_self: samples.if_compared(|| Amount(self_weight.base)),
            base_total: samples.if_compared(|| Amount(total.base)),
            calls: figures.calls_of(id),
            rates: figures.throughputs.get(&id).map(Throughput::rates).unwrap_or_default(),
        })
    };
    ids.iter().map(describe_row).collect()
}

impl Tabular for FunctionTable {
    fn table(&self, medium: Medium) -> Table<'_> {
        let (Summary { metric, matched, .. }, mut columns) = (&self.summary, Columns::new(&self.rows, medium));
        if medium == Medium::Text {
            columns.text("name", |row| row.frame.label());
            for (title, weight) in
                [("self", (|row| row.self_weight) as fn(&FunctionRow) -> Amount), ("total", |row| row.total)]
            {
                columns.amount(title, metric.unit, move |row| Some(weight(row)));
                columns.share(*matched, move |row| weight(row));
            }
            let rows = row_count(self.rows.len(), self.count);
            return columns.under(format!("{}: {} ({rows})", metric.name, matched.readable(metric.unit)));
        }
        columns.text("name", |row| row.frame.name.clone());
        columns.text("binary", |row| row.frame.binary.text().unwrap_or_default().into());
        columns.text("file", |row| row.frame.file.text().unwrap_or_default().into());
        columns.amount("self", metric.unit, |row| Some(row.self_weight));
        columns.amount("total", metric.unit, |row| Some(row.total));
        if self.summary.base_total.is_some() {
            columns.amount("base_self", metric.unit, |row| row.base_self);
            columns.amount("base_total", metric.unit, |row| row.base_total);
        }
        if self.has_calls {
            columns.count("calls", |row| row.calls.map(|calls| Amount(calls as f64)));
        }
        if self.has_rates {
            Rates::add_columns(&mut columns, medium, |row| &row.rates);
        }
        columns.under(String::new())
    }
}

impl Printable for FunctionTable {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn text(&self, options: &TextOptions) -> Result<Vec<Part<'_>>, ViewError> {
        if self.summary.base_matched.is_none() {
            return Ok(vec![Part::Table(self.table(Medium::Text))]);
        }
        let (heading, changes) = (self.summary.describe_comparison(options.params), self.changes());
        Ok(match changes.row_count {
            0 => vec![Part::Sentence(heading), Part::Sentence("No function changed.".into())],
            _ => vec![Part::Table(Table { heading, ..changes })],
        })
    }
}

impl FunctionRow {
    /// The self weight and the total in the base.
    fn before(&self) -> (f64, f64) {
        (self.base_self.unwrap_or_default().0, self.base_total.unwrap_or_default().0)
    }
}

impl FunctionTable {
    /// A row for each function whose weight differs from the base's.
    fn changes(&self) -> Table<'_> {
        let unit = self.summary.metric.unit;
        let signed =
            move |value: f64| format!("{}{}", if value > 0.0 { "+" } else { "" }, Amount(value).readable(unit));
        let changed = self.rows.iter().filter(|row| (row.self_weight.0, row.total.0) != row.before());
        let mut columns = Columns::new(changed, Medium::Text);
        columns.text("name", |row| row.frame.label());
        columns.amount("self before", unit, |row| row.base_self);
        columns.amount("self after", unit, |row| Some(row.self_weight));
        columns.figure("self change", move |row| signed(row.self_weight.0 - row.before().0));
        columns.figure("total change", move |row| signed(row.total.0 - row.before().1));
        columns.figure("total %", |row| match row.total.0 / row.before().1 {
            0.0 => "removed".into(),
            1.0 => "same".into(),
            times @ 10.0..f64::INFINITY => format!("{times:.0}×"),
            _ => describe_change(row.before().1, row.total.0),
        });
        columns.tone(|row| if (row.self_weight.0, row.total.0) > row.before() { Tone::Grew } else { Tone::Shrank });
        columns.under(String::new())
    }
}
