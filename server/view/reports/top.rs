//! The function table, and one row of it.

use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::paging::{Rank, page};
use super::summary::Summary;
use crate::budget::Overrun;
use crate::profile::{Amount, Key};
use crate::view::engine::calls::call_counts;
use crate::view::engine::describe::{FrameInfo, describe};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::rates::{Rates, Throughput, throughputs};
use crate::view::engine::side_by_side::side_by_side;
use crate::view::engine::sums::{FrameSum, frame_sums, heaviest_parts};
use crate::view::query::params::{Sort, Window};
use crate::view::{Detail, Request, ViewError};

#[derive(Serialize, ToSchema)]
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
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_calls: bool,
    /// Whether any row has `flops_per_second` or `bytes_per_second`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_rates: bool,
    pub rows: Vec<FunctionRow>,
}

#[derive(Serialize, ToSchema)]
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

pub fn top(request: &Request, window: &Window) -> Result<FunctionTable, ViewError> {
    let frames = DisplayFrames::new(request, request.params.table_rows())?;
    let figures = Figures::new(&frames)?;
    let has_row = |id: &DisplayId| figures.sums[id.index()].is_present && frames.group(*id).is_none();
    let ids = (0..frames.count() as u32).map(DisplayId).filter(has_row).collect();
    let page = page(&frames, ids, window, |id| id, |id| rank(&figures, id, request.params.sort))?;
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
