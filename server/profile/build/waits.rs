//! Adds samples that last, such as the times for which threads waited.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::builder::{Builder, LabelledSeries};
use crate::profile::{Column, LabelsId, Series, StackId, Track};

pub struct Wait {
    /// From [`Builder::series_for`], with times and one metric. That series must get no other samples.
    pub to: LabelledSeries,
    pub stack: StackId,
    pub start: i64,
    pub duration: i64,
}

impl Builder {
    /// A series' samples never overlap. Threads of one name can wait at the same time, so those get further series.
    pub fn add_waits(&mut self, mut waits: Vec<Wait>) {
        waits.sort_by_key(|wait| (wait.to.id, wait.start));
        for waits in waits.chunk_by(|a, b| a.to.id == b.to.id) {
            let first = waits[0].to.id.index();
            self.series[first].columns[0].1 = Column::Duration;
            let mut by_end = BinaryHeap::from([Reverse((i64::MIN, first))]);
            for &Wait { to, stack, start, duration } in waits {
                let is_free = by_end.peek().is_some_and(|&Reverse((end, _))| end <= start);
                let lane = is_free.then(|| by_end.pop()).flatten().map_or_else(
                    || {
                        let Series { labels, columns, .. } = &self.series[first];
                        self.series.push(Series::new(labels.clone(), Track::Sampled, columns.clone()));
                        self.series.len() - 1
                    },
                    |Reverse((_, lane))| lane,
                );
                by_end.push(Reverse((start.saturating_add(duration), lane)));
                let stack = self.or_no_stack(stack);
                let series = &mut self.series[lane];
                if to.sample_labels != LabelsId::NONE || !series.sample_labels.is_empty() {
                    series.sample_labels.resize(series.stacks().len(), LabelsId::NONE);
                    series.sample_labels.push(to.sample_labels);
                }
                series.push_lasting(stack, start, duration.max(0));
            }
        }
    }
}
