//! Attention as a product, a softmax and a product, with the N×N scores going through the device's memory in between.

use foldhash::HashMap;

use super::finding::{Draft, Finding, FindingKind, Writer, readable};
use crate::budget::Overrun;
use crate::profile::{FrameId, NumberType, Profile, StackId};
use crate::view::engine::device_times::Work;
use crate::view::engine::figures::rates::operator_of;
use crate::view::reports::operators::{Peaks, tensors};
use crate::view::reports::utilization::stack_times::StackTimes;

/// Scaling, masks, casts and dropout come between a product and the softmax.
const MAX_KERNELS_BETWEEN: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    /// `batch` matrices of `rows` × `inner`, times `inner` × `columns`.
    Product {
        batch: u64,
        rows: u64,
        inner: u64,
        columns: u64,
    },
    Softmax {
        batch: u64,
        rows: u64,
        columns: u64,
    },
    Other,
}

impl Operator {
    fn of(profile: &Profile, frame: FrameId) -> Option<Self> {
        let name = profile.text(profile.function(frame).symbol);
        let sizes = tensors(profile.text(profile.frames[frame.index()].shapes))
            .filter_map(|(_, sizes)| serde_json::from_value(sizes).ok());
        let sizes: Vec<Vec<u64>> = sizes.collect();
        match (name, &sizes[..]) {
            ("aten::bmm", [left, right, ..]) | ("aten::baddbmm", [_, left, right, ..]) => {
                let (&[batch, rows, inner], &[_, _, columns]) = (&left[..], &right[..]) else { return None };
                Some(Self::Product { batch, rows, inner, columns })
            }
            ("aten::_softmax", [scores, ..]) => {
                let &[ref outer @ .., rows, columns] = &scores[..] else { return None };
                Some(Self::Softmax {
                    batch: outer.iter().try_fold(1, |batch: u64, &size| batch.checked_mul(size))?,
                    rows,
                    columns,
                })
            }
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct UnfusedAttention {
    stacks: StackTimes,
    count: usize,
    /// Of the two products, which a fused kernel has to compute too.
    flops: f64,
    /// The sizes of the scores that take longest at once, and that time.
    largest: (i64, u64, u64),
}

impl UnfusedAttention {
    pub fn find(writer: &Writer) -> Result<Self, Overrun> {
        let (job, mut found) = (writer.job, Self::default());
        let has_softmax =
            job.profile.functions.iter().any(|function| job.profile.text(function.symbol) == "aten::_softmax");
        let mut known: HashMap<StackId, Operator> = HashMap::default();
        let mut operator = |kernel: StackId| {
            *known.entry(kernel).or_insert_with(|| {
                let frame = operator_of(job.profile, kernel).map(|stack| job.profile.stacks.frame[stack.index()]);
                frame.and_then(|frame| Operator::of(job.profile, frame)).unwrap_or(Operator::Other)
            })
        };
        for (_, device) in job.chosen_devices().filter(|_| has_softmax) {
            let in_view = device.times.works().filter(|work| device.viewed.touches(&work.time));
            let works: Vec<(Operator, Work)> = in_view.map(|work| (operator(work.stack), work)).collect();
            job.budget.spend(16 * works.len())?;
            let mut next_free = 0;
            for index in 0..works.len() {
                let Some((pattern, flops, (rows, columns))) =
                    around_softmax(&works, index).filter(|(pattern, ..)| pattern.start >= next_free)
                else {
                    continue;
                };
                next_free = pattern.end;
                let times =
                    works[pattern].iter().map(|(_, work)| (work.stack, device.viewed.length_within(&work.time)));
                let time = times
                    .inspect(|&(stack, time)| found.stacks.add(stack, time as f64))
                    .fold(0, |sum: i64, (_, time)| sum.saturating_add(time));
                (found.count, found.flops, found.largest) =
                    (found.count + 1, found.flops + flops, found.largest.max((time, rows, columns)));
            }
        }
        Ok(found)
    }

    pub fn finding(&self, writer: &Writer) -> Option<Finding> {
        let (time, (_, rows, columns)) = (self.stacks.total(), self.largest);
        let peaks = Peaks::new(writer.job.profile, writer.job.params);
        let fused_time = peaks.best_time(self.flops, Some(NumberType::Bf16), 0.0).map_or(0.0, |(_, time)| time);
        let gain = time - fused_time as i64;
        writer.matters(gain).then(|| {
            writer.write(Draft {
                kind: FindingKind::UnfusedAttention,
                time: gain,
                observation: format!(
                    "Attention runs {} times as a product, a softmax and a product, on up to {rows}×{columns} scores, and takes {}",
                    self.count,
                    writer.time_with_share_of_work(time)
                ),
                advice: &format!("a fused kernel, as `scaled_dot_product_attention` has, could win up to {}", readable(gain)),
                stacks: Some(&self.stacks),
                view: vec![("tab", "operators".into())],
            })
        })
    }
}

/// The works from the first product to the second, their operations, and the sizes of the scores.
fn around_softmax(works: &[(Operator, Work)], softmax: usize) -> Option<(std::ops::Range<usize>, f64, (u64, u64))> {
    let Operator::Softmax { batch, rows: queries, columns: keys } = works[softmax].0 else { return None };
    let nearest_product = |indexes: &mut dyn Iterator<Item = usize>| {
        indexes.take(MAX_KERNELS_BETWEEN + 1).find_map(|index| match works[index].0 {
            Operator::Product { batch: its_batch, rows, inner, columns } => {
                Some((index, (its_batch, rows), inner, columns))
            }
            _ => None,
        })
    };
    let (first, first_rows, depth, first_columns) = nearest_product(&mut (0..softmax).rev())?;
    let (last, last_rows, last_inner, value_depth) = nearest_product(&mut (softmax + 1..works.len()))?;
    let is_attention =
        first_rows == (batch, queries) && last_rows == first_rows && first_columns == keys && last_inner == keys;
    let flops = 2.0 * batch as f64 * queries as f64 * keys as f64 * (depth as f64 + value_depth as f64);
    is_attention.then_some((first..last + 1, flops, (queries, keys)))
}
