//! Samples usually come before the tables that they refer to, so they are first gathered in a tree whose frames are
//! location ids.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::damaged;
use super::messages::Label;
use super::records::{DecodedBlock, SampleRecord};
use crate::import::read::protobuf::at_byte;
use crate::profile::build::batch::StackBatch;
use crate::profile::build::rows::RowIndex;
use crate::profile::{FrameId, ImportError, StackId, StackTree};

/// Writers number locations from 1. Higher ids than this are numbered afresh.
const PLAIN_IDS: u32 = 1 << 31;

/// The samples that have one stack and the same labels.
#[derive(Clone, Copy, PartialEq)]
pub struct Row {
    pub stack: StackId,
    /// An index in `label_sets`.
    pub labels: usize,
}

#[derive(Default)]
pub struct Samples {
    pub tree: StackTree,
    pub label_sets: IndexSet<Vec<Label>, RandomState>,
    pub rows: Vec<Row>,
    /// The sums of the rows, one row after the other. Each row has one sum for each sample type.
    pub values: Vec<f64>,
    row_index: RowIndex<usize>,
    high_ids: IndexSet<u64, RandomState>,
}

impl Samples {
    /// What stands for a location in the tree.
    #[inline]
    pub fn location_key(&mut self, id: u64) -> FrameId {
        let plain_id = u32::try_from(id).ok().filter(|&id| id < PLAIN_IDS);
        FrameId(plain_id.unwrap_or_else(|| PLAIN_IDS + self.high_ids.insert_full(id).0 as u32))
    }

    /// Takes the samples out of the block.
    pub fn add(&mut self, block: &mut DecodedBlock) -> Result<(), ImportError> {
        let mut batch = StackBatch::default();
        let mut samples = block.samples.drain(..).peekable();
        while let Some(sample) = samples.next() {
            let locations = &block.joined.locations[sample.locations.clone()];
            batch.push(sample, locations.iter().rev().map(|&id| self.location_key(id)));
            if batch.is_full() || samples.peek().is_none() {
                for (SampleRecord { offset, values, labels, .. }, stack) in batch.insert_into(&mut self.tree) {
                    self.add_to_row(stack, labels, &block.joined.values[values]).map_err(at_byte(offset))?;
                }
            }
        }
        Ok(())
    }

    fn add_to_row(&mut self, stack: StackId, labels: Vec<Label>, values: &[i64]) -> Result<(), ImportError> {
        let width = values.len();
        if self.rows.len() * width != self.values.len() {
            return Err(damaged("its samples differ in how many values they have"));
        }
        let row = Row { stack, labels: self.label_sets.insert_full(labels).0 };
        let index = self.row_index.row(row.labels, stack, self.rows.len(), |index| self.rows[index] == row);
        if index == self.rows.len() {
            self.rows.push(row);
            self.values.resize(self.rows.len() * width, 0.0);
        }
        for (sum, &value) in self.values[index * width..].iter_mut().zip(values) {
            *sum += value as f64;
        }
        Ok(())
    }
}
