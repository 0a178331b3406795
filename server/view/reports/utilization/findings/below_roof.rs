//! The operator that could win most by reaching the device's peak.

use super::finding::{Draft, Finding, FindingKind, Writer, readable, shortened};
use crate::profile::NumberType;
use crate::profile::gpu::categories::Category;
use crate::view::reports::operators::{Bound, OperatorRow};
use crate::view::text::{percent, rate};

/// The best libraries reach half to four fifths of a data sheet's peak, so only a share below this is a sign of a fault.
const LOW_SHARE_OF_PEAK: f64 = 1.0 / 3.0;
/// A shorter call cannot fill a device, however well its kernel is written.
const LEAST_CALL_TIME: f64 = 50_000.0;
/// Matrix cores load 16 bytes at a time, which is this many numbers of 16 bits.
const ALIGNMENT: u64 = 8;

/// With `has_unfused_attention`, the parts of attention have their finding already.
pub fn finding(writer: &Writer, rows: &[OperatorRow], has_unfused_attention: bool) -> Option<Finding> {
    let is_part_of_attention = |row: &OperatorRow| {
        let has_batches = row.shapes.iter().any(|sizes| sizes.as_array().is_some_and(|sizes| sizes.len() > 2));
        has_batches
            && ["softmax", "matmul", "bmm", "einsum", "scaled_dot_product"].iter().any(|word| row.name.contains(word))
    };
    let is_far_below = |row: &&OperatorRow| {
        row.share_of_peak().is_some_and(|share| share.0 < LOW_SHARE_OF_PEAK)
            && row.total.0 >= LEAST_CALL_TIME * row.count.0
            && !(has_unfused_attention && is_part_of_attention(row))
    };
    let gain = |row: &OperatorRow| row.gain.unwrap_or_default().0 as i64;
    let row = rows.iter().filter(is_far_below).max_by_key(|row| gain(row)).filter(|row| writer.matters(gain(row)))?;
    let reached = match row.bound? {
        Bound::Compute => rate(row.per_second(row.flops)?.0, "FLOP/s"),
        Bound::Memory => rate(row.per_second(row.bytes)?.0, "B/s"),
    };
    Some(writer.write(Draft {
        kind: FindingKind::BelowRoof,
        time: gain(row),
        observation: format!(
            "{} takes {} at {reached}, which is {} of the device's peak",
            shortened(&row.label()),
            writer.time_with_share_of_work(row.total.0 as i64),
            percent(row.share_of_peak()?.0, 1.0)
        ),
        advice: &format!("{}, which could win up to {}", remedy(row), readable(gain(row))),
        stacks: None,
        view: vec![
            ("tab", "operators".into()),
            ("sort", "gain".into()),
            ("shapes", "true".into()),
            ("frame", row.key.0.clone()?),
        ],
    }))
}

fn remedy(row: &OperatorRow) -> String {
    let row_lengths =
        row.shapes.iter().filter_map(|sizes| sizes.as_array().filter(|sizes| sizes.len() > 1)?.last()?.as_u64());
    let odd_length = row_lengths.filter(|&length| length > ALIGNMENT).find(|length| length % ALIGNMENT != 0);
    let kernel = row.kernel.0.as_deref().unwrap_or_default();
    match (row.category, row.number_type.0.flatten(), odd_length) {
        (_, Some(NumberType::Fp32), _) => "it multiplies in float32, so try bfloat16 or TF32".into(),
        (Category::Gemm | Category::Attention, _, Some(length)) => {
            format!("the size {length} is no multiple of {ALIGNMENT}, so pad it")
        }
        (Category::Attention, ..) => format!("try another attention backend than {}", shortened(kernel)),
        (Category::Gemm | Category::Convolution, ..) => {
            "let the library tune its kernel for these shapes, or try another layout".into()
        }
        // PyTorch has this kernel for tensors that it cannot read as vectors.
        (Category::Elementwise, ..) if kernel.contains("::elementwise_kernel") => {
            "its inputs are strided or broadcast, so keep them contiguous, or fuse it with `torch.compile`".into()
        }
        _ => "try fusing it with `torch.compile`".into(),
    }
}
