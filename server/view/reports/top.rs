//! The function table, and one row of it.

use serde::Serialize;
use utoipa::ToSchema;

use super::paging::{Rank, page};
use super::summary::Summary;
use crate::budget::Overrun;
use crate::profile::{Amount, Key};
use crate::view::engine::describe::{FrameInfo, describe};
use crate::view::engine::display::{DisplayFrames, DisplayId};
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
}

pub fn top(request: &Request, window: &Window) -> Result<FunctionTable, ViewError> {
    let frames = DisplayFrames::new(request, request.params.table_rows())?;
    let sums = frame_sums(&frames)?;
    let has_row = |id: &DisplayId| sums[id.index()].is_present && frames.group(*id).is_none();
    let ids = (0..frames.count() as u32).map(DisplayId).filter(has_row).collect();
    let page = page(&frames, ids, window, |id| id, |id| rank(&sums[id.index()], request.params.sort))?;
    Ok(FunctionTable {
        summary: Summary::new(&frames.samples)?,
        count: page.count,
        frame: frames.selected_key(),
        frame_row: page.selected_row,
        rows: describe_rows(&frames, &page.rows, &sums)?,
    })
}

/// The row of the function, line, file, binary or group that `key` names.
pub fn row(request: &Request, key: Key) -> Result<FunctionRow, ViewError> {
    let frames = DisplayFrames::around(request, request.params.table_rows(), key)?;
    Ok(describe_rows(&frames, &[frames.require(key)?], &frame_sums(&frames)?)?.remove(0))
}

fn rank(&FrameSum { self_weight, total, .. }: &FrameSum, sort: Option<Sort>) -> Rank {
    let (total_change, self_change) = (total.change().abs(), self_weight.change().abs());
    match sort {
        Some(Sort::Total) => Rank { first: total.main, second: self_weight.main },
        Some(Sort::Change) => Rank { first: total_change, second: self_change },
        Some(Sort::SelfChange) => Rank { first: self_change, second: total_change },
        _ => Rank { first: self_weight.main, second: total.main },
    }
}

fn describe_rows(frames: &DisplayFrames, ids: &[DisplayId], sums: &[FrameSum]) -> Result<Vec<FunctionRow>, Overrun> {
    let samples = &frames.samples;
    let parts = heaviest_parts(frames, if samples.params.detail >= Detail::Normal { ids } else { &[] })?;
    let describe_row = |&id: &DisplayId| {
        let FrameSum { self_weight, total, .. } = sums[id.index()];
        Ok(FunctionRow {
            frame: describe(frames, id)?,
            part: parts.get(&id).map(Key::to_string),
            self_weight: Amount(self_weight.main),
            total: Amount(total.main),
            base_self: samples.if_compared(|| Amount(self_weight.base)),
            base_total: samples.if_compared(|| Amount(total.base)),
        })
    };
    ids.iter().map(describe_row).collect()
}
