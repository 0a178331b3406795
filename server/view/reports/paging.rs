//! Searches and sorts the rows of a table, and cuts a page out of them.

use std::cmp::Ordering;

use crate::budget::Overrun;
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::search;
use crate::view::query::arguments::PageRequest;
use crate::view::query::params::Sort;

/// Rows are sorted by `first`, highest first, and then by `second`.
#[derive(Clone, Copy)]
pub struct Rank {
    pub first: f64,
    pub second: f64,
}

pub struct Page<T> {
    /// How many rows there are before the page is cut.
    pub count: usize,
    /// The position of the selected frame's first row among all sorted rows, not just those in the page.
    pub selected_row: Option<usize>,
    pub rows: Vec<T>,
}

/// Rows that rank alike keep their order.
pub fn page<T: Copy>(
    frames: &DisplayFrames,
    mut rows: Vec<T>,
    wanted: &PageRequest,
    frame_of: impl Fn(T) -> DisplayId,
    rank: impl Fn(T) -> Rank,
) -> Result<Page<T>, Overrun> {
    let (params, budget) = (frames.samples.params, frames.samples.budget);
    if !wanted.text.trim().is_empty() {
        let found = search::find(frames, &wanted.text)?.frames;
        rows.retain(|&row| found[frame_of(row).index()]);
    }
    let selected = params.frame.and_then(|key| frames.find(key));
    let is_selected = |index: usize| Some(frame_of(rows[index])) == selected;
    let page = if params.sort == Some(Sort::Name) {
        let names = rows.iter().map(|&row| budget.copy(&frames.name(frame_of(row))?.to_lowercase()));
        let names = names.collect::<Result<Vec<String>, Overrun>>()?;
        cut(rows.len(), wanted, params.reverse, is_selected, |a, b| names[a].cmp(&names[b]))
    } else {
        let ranks: Vec<Rank> = rows.iter().map(|&row| rank(row)).collect();
        // Adding zero turns -0 into 0.
        let descending = |a: f64, b: f64| (b + 0.0).total_cmp(&(a + 0.0));
        cut(rows.len(), wanted, params.reverse, is_selected, |a, b| {
            descending(ranks[a].first, ranks[b].first).then(descending(ranks[a].second, ranks[b].second))
        })
    };
    Ok(Page {
        count: page.count,
        selected_row: page.selected_row,
        rows: page.rows.into_iter().map(|index| rows[index]).collect(),
    })
}

/// The indexes in the page. Only the rows up to its end are sorted.
fn cut(
    count: usize,
    wanted: &PageRequest,
    is_reversed: bool,
    is_selected: impl Fn(usize) -> bool,
    compare: impl Fn(usize, usize) -> Ordering,
) -> Page<usize> {
    let order = |&a: &usize, &b: &usize| {
        let order = compare(a, b).then(a.cmp(&b));
        if is_reversed { order.reverse() } else { order }
    };
    let selected = (0..count).filter(|&index| is_selected(index)).min_by(order);
    let selected_row = selected.map(|selected| (0..count).filter(|index| order(index, &selected).is_lt()).count());
    let mut indexes: Vec<usize> = (0..count).collect();
    let end = if wanted.limit == 0 { count } else { wanted.offset.saturating_add(wanted.limit) };
    if end < count {
        indexes.select_nth_unstable_by(end, order);
        indexes.truncate(end);
    }
    indexes.sort_unstable_by(order);
    indexes.drain(..wanted.offset.min(indexes.len()));
    Page { count, selected_row, rows: indexes }
}
