//! Samples without a time are summed into one row if they have the same labels and stack.

use std::hash::Hash;

use foldhash::HashMap;

use crate::profile::StackId;

const NO_ROW: u32 = u32::MAX;

/// Finds the row of a stack and its `Labels`.
pub struct RowIndex<Labels> {
    /// By stack. Most stacks have only one row, and a new stack comes last, so this is much quicker than hashing.
    first_rows: Vec<u32>,
    further_rows: HashMap<(Labels, StackId), u32>,
}

impl<Labels> Default for RowIndex<Labels> {
    fn default() -> Self {
        Self { first_rows: Vec::new(), further_rows: HashMap::default() }
    }
}

impl<Labels: Eq + Hash> RowIndex<Labels> {
    /// Gives `new_row` if the pair has no row yet. `is_match` tells whether a row has this stack and these labels.
    #[inline]
    pub fn row(&mut self, labels: Labels, stack: StackId, new_row: usize, is_match: impl Fn(usize) -> bool) -> usize {
        if self.first_rows.len() <= stack.index() {
            self.first_rows.resize(stack.index() + 1, NO_ROW);
        }
        let first = &mut self.first_rows[stack.index()];
        let row = if *first == NO_ROW {
            *first = new_row as u32;
            *first
        } else if is_match(*first as usize) {
            *first
        } else {
            *self.further_rows.entry((labels, stack)).or_insert(new_row as u32)
        };
        row as usize
    }
}
