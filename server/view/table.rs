//! The function table.

use std::cmp::Ordering;

use rayon::prelude::*;
use serde::Serialize;
use utoipa::ToSchema;

use super::graph::Pair;
use super::params::Sort;
use super::summary::Summary;
use super::{Amount, FrameInfo, Request, ShownId, Side, View, ViewError};
use crate::profile::Key;

/// Which rows of a table to give.
#[derive(Default)]
pub struct Window {
    /// Only rows whose name holds this.
    pub text: String,
    pub offset: usize,
    /// 0 gives all.
    pub limit: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Table {
    #[serde(flatten)]
    pub summary: Summary,
    /// How many rows there are before `offset` and `limit`.
    pub count: usize,
    /// The `frame` parameter in this reply's keys, if the view shows that frame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<String>,
    pub rows: Vec<Row>,
}

#[derive(Serialize, ToSchema)]
pub struct Row {
    #[serde(flatten)]
    pub frame: FrameInfo,
    #[serde(rename = "self")]
    pub own: Amount,
    /// Recursion counts once.
    pub total: Amount,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_self: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_total: Option<Amount>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    own: Pair,
    pub total: Pair,
    is_present: bool,
}

impl Request {
    pub fn table(&self, window: &Window) -> Result<Table, ViewError> {
        let view = self.view_by(self.params.by)?;
        let sums = view.sums();
        let present = (0..sums.len() as u32).map(ShownId).filter(|id| sums[id.index()].is_present);
        let sort = self.params.sort.unwrap_or(Sort::Own);
        let rank = |id: ShownId| {
            let Sums { own, total, .. } = sums[id.index()];
            let (change, own_change) = ((total[0] - total[1]).abs(), (own[0] - own[1]).abs());
            match sort {
                Sort::Total => [total[0], own[0]],
                Sort::Change => [change, own_change],
                Sort::OwnChange => [own_change, change],
                _ => [own[0], total[0]],
            }
        };
        let (count, ids) = view.page(present.collect(), window, rank);
        Ok(Table { summary: view.summary(), count, frame: view.selected(), rows: view.table_rows(&ids, &sums) })
    }

    pub fn row(&self, key: Key) -> Result<Row, ViewError> {
        let view = self.view_by(self.params.by)?;
        Ok(view.table_rows(&[view.require(key)?], &view.sums()).remove(0))
    }
}

impl View<'_> {
    fn table_rows(&self, ids: &[ShownId], sums: &[Sums]) -> Vec<Row> {
        let rows = ids.iter().zip(self.describe(ids)).map(|(id, frame)| {
            let Sums { own, total, .. } = sums[id.index()];
            let (base_self, base_total) = (self.compared(|| Amount(own[1])), self.compared(|| Amount(total[1])));
            Row { frame, own: Amount(own[0]), total: Amount(total[0]), base_self, base_total }
        });
        rows.collect()
    }

    /// Filters and sorts a table's rows, the highest `rank` first. Gives their number and the window.
    pub(super) fn page(
        &self,
        mut ids: Vec<ShownId>,
        window: &Window,
        rank: impl Fn(ShownId) -> [f64; 2],
    ) -> (usize, Vec<ShownId>) {
        if !window.text.is_empty() {
            let matching = self.matching(&window.text);
            ids.retain(|id| matching[id.index()]);
        }
        if self.params.sort == Some(Sort::Name) {
            ids.par_sort_by_cached_key(|&id| self.name(id).to_lowercase());
        } else {
            let mut ranked: Vec<_> = ids.iter().map(|&id| (rank(id), id)).collect();
            ranked.sort_unstable_by(|a, b| b.0.partial_cmp(&a.0).unwrap_or(Ordering::Equal).then(a.1.cmp(&b.1)));
            ids = ranked.into_iter().map(|(_, id)| id).collect();
        }
        if self.params.reverse {
            ids.reverse();
        }
        let limit = if window.limit == 0 { usize::MAX } else { window.limit };
        (ids.len(), ids.into_iter().skip(window.offset).take(limit).collect())
    }

    pub(super) fn sums(&self) -> Vec<Sums> {
        let mut sums = vec![Sums::default(); self.shown.len()];
        for (at, side) in self.sides.iter().enumerate() {
            add_side(&mut sums, at, side);
            for row in &mut sums {
                (row.own[at], row.total[at]) = (row.own[at] * side.scale, row.total[at] * side.scale);
            }
        }
        sums
    }
}

fn add_side(sums: &mut [Sums], at: usize, side: &Side) {
    let (stacks, weights, mass) = (side.stacks(), &side.weights, side.weights.mass());
    // The frame that gets each node's own weight, and the end of each frame's outermost open call.
    let mut owner = vec![ShownId::ALL_HIDDEN; stacks.len()];
    let mut open_until = vec![0; sums.len()];
    let mut node = 1;
    while node < stacks.len() {
        let (frame, end) = (side.shown_at(node), stacks.end[node].index());
        if mass[node] == 0.0 {
            node = end;
            continue;
        }
        if frame == ShownId::HIDDEN || stacks.frame[node].index() >= side.profile().frames.len() {
            owner[node] = owner[stacks.parent[node].index()];
        } else {
            owner[node] = frame;
            if node >= open_until[frame.index()] {
                open_until[frame.index()] = end;
                sums[frame.index()].total[at] += weights.total[node];
            }
        }
        let row = &mut sums[owner[node].index()];
        row.own[at] += weights.own[node];
        row.is_present |= owner[node] == frame || weights.own[node] != 0.0;
        node += 1;
    }
    let all_hidden = &mut sums[ShownId::ALL_HIDDEN.index()];
    all_hidden.total[at] = all_hidden.own[at];
}
