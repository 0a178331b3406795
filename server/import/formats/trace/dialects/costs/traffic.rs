//! The bytes of operators that compute next to nothing: norms, softmax, reductions, elementwise work and copies.

use super::tensors::{Arguments, Tensor};

const UNARY: &str = "relu gelu silu sigmoid tanh exp exp2 log log1p sqrt rsqrt neg abs sin cos erf reciprocal leaky_relu \
    hardtanh hardswish hardsigmoid mish elu softplus round floor ceil threshold bitwise_not";
const BINARY: &str = "add sub rsub mul div pow maximum minimum remainder clamp_min clamp_max masked_fill bitwise_and \
    bitwise_or threshold_backward gelu_backward silu_backward sigmoid_backward tanh_backward native_dropout_backward";
const TERNARY: &str = "where addcmul addcdiv lerp clamp";
const COMPARISONS: &str = "eq ne lt le gt ge logical_and logical_or logical_not isnan";
/// These read all of their tensors, and write one like the first. So do their backward operators.
const LIKE_THEIR_INPUT: &str = "_softmax _log_softmax _softmax_backward_data _log_softmax_backward_data native_layer_norm \
    native_batch_norm cudnn_batch_norm miopen_batch_norm native_group_norm _fused_rms_norm cumsum";
/// These take a list of dimensions, and those below take one.
const REDUCTIONS: &str = "sum mean amax amin var std";
const REDUCTIONS_ALONG_ONE: &str = "max min argmax argmin any all";
/// Operators of inference servers that are given their outputs, so that each tensor is either read or written.
const WITH_OUTPUTS: &str = "_C::rms_norm _C::silu_and_mul _C::gelu_and_mul sgl_kernel::rmsnorm sgl_kernel::silu_and_mul \
    sgl_kernel::gelu_and_mul aiter::rmsnorm aiter::add_rmsnorm aiter::silu_and_mul";
/// These read and write both their input and their residual.
const WITH_RESIDUAL: &str = "_C::fused_add_rms_norm sgl_kernel::fused_add_rmsnorm";

fn is_in(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

pub fn bytes(operator: &str, arguments: Arguments) -> Option<f64> {
    let all = || arguments.tensors(usize::MAX).iter().map(Tensor::bytes).sum::<f64>();
    let first = arguments.tensor(0)?;
    let Some(name) = operator.strip_prefix("aten::") else {
        let with_residual = || is_in(WITH_RESIDUAL, operator).then(|| all() + 2.0 * first.whole_bytes());
        return is_in(WITH_OUTPUTS, operator).then(all).or_else(with_residual);
    };
    match name {
        "fill_" | "zero_" => Some(first.bytes()),
        "copy_" => Some(first.bytes() + arguments.tensor(1)?.bytes()),
        "embedding" => {
            let indexes = arguments.tensor(1)?;
            Some(indexes.bytes() + 2.0 * indexes.elements() * first.sizes.last()? * first.element_bytes)
        }
        "_softmax" | "_log_softmax" if arguments.flag(2) == Some(true) => Some(first.bytes() + 4.0 * first.elements()),
        _ if is_in(LIKE_THEIR_INPUT, name.trim_end_matches("_backward")) => Some(all() + first.whole_bytes()),
        "max" | "min" if arguments.tensor(1).is_some() => elementwise("maximum", arguments),
        _ if is_in(REDUCTIONS, name) => reduction(&first, arguments, "ScalarList"),
        _ if is_in(REDUCTIONS_ALONG_ONE, name) => reduction(&first, arguments, "Scalar"),
        _ => elementwise(name, arguments),
    }
}

/// The second argument has the dimensions if it is of `dimensions_type`. Otherwise all are reduced.
fn reduction(input: &Tensor, arguments: Arguments, dimensions_type: &str) -> Option<f64> {
    let reduced = if arguments.type_at(1) == dimensions_type { arguments.numbers(1)? } else { Vec::new() };
    let is_kept = |dimension: usize| {
        let from_the_end = dimension as f64 - input.sizes.len() as f64;
        !reduced.is_empty() && !reduced.contains(&(dimension as f64)) && !reduced.contains(&from_the_end)
    };
    let kept = input.sizes.iter().enumerate().filter(|&(dimension, _)| is_kept(dimension));
    Some(input.bytes() + kept.map(|(_, size)| size).product::<f64>() * input.element_bytes)
}

/// Any tensor after the inputs is the output, as `out=` gives it.
fn elementwise(name: &str, arguments: Arguments) -> Option<f64> {
    let (is_in_place, name) = name.strip_suffix('_').map_or((false, name), |name| (true, name));
    let lists = [(UNARY, 1), (BINARY, 2), (COMPARISONS, 2), (TERNARY, 3)];
    let inputs = arguments.tensors(lists.into_iter().find(|(list, _)| is_in(list, name))?.1);
    let element_bytes = match is_in_place {
        true => inputs.first()?.element_bytes,
        false if is_in(COMPARISONS, name) => 1.0,
        false => inputs.iter().max_by_key(|input| (input.is_floating(), input.element_bytes as u8))?.element_bytes,
    };
    Some(inputs.iter().map(Tensor::bytes).sum::<f64>() + broadcast_elements(&inputs) * element_bytes)
}

/// Sizes line up at their ends, and a size of 1 stretches.
fn broadcast_elements(inputs: &[Tensor]) -> f64 {
    let rank = inputs.iter().map(|input| input.sizes.len()).max().unwrap_or(0);
    let size_at = |from_the_end: usize| {
        let mut sizes = inputs.iter().filter_map(|input| input.sizes.iter().rev().nth(from_the_end).copied());
        sizes.find(|&size| size != 1.0).unwrap_or(1.0)
    };
    (0..rank).map(size_at).product()
}
