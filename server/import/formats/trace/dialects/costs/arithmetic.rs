//! The operations and bytes of products, convolutions and attention. A multiplication and an addition count as two.

use super::tensors::{Arguments, Tensor};
use crate::profile::Cost;

fn cost(flops: f64, bytes: f64, operand: &Tensor) -> Option<Cost> {
    Some(Cost { flops: flops as u64, bytes: bytes as u64, number_type: operand.number_type() })
}

fn bytes_of(tensors: &[Tensor]) -> f64 {
    tensors.iter().map(Tensor::bytes).sum()
}

/// 2·m·k·n for each matrix of a batch. A bias is read, but adds no operations.
pub fn product(operator: &str, arguments: Arguments) -> Option<Cost> {
    let (first, input_count) = match operator.strip_prefix("aten::")? {
        "mm" | "bmm" | "mv" | "_int_mm" => (0, 2),
        "addmm" | "addmm_" | "_addmm_activation" | "baddbmm" | "baddbmm_" | "addbmm" | "addmv" | "addmv_" => (1, 3),
        // The scales and the bias follow the matrices.
        "_scaled_mm" => (0, 5),
        "_weight_int4pack_mm" => (0, 4),
        _ => return None,
    };
    let (left, right) = (arguments.tensor(first)?, arguments.tensor(first + 1)?);
    let columns = match right.sizes[..] {
        // The weights are packed in tiles, so only their scales tell how many columns they have.
        _ if operator.ends_with("int4pack_mm") => *arguments.tensor(3)?.sizes.get(1)?,
        [] => return None,
        [_vector_length] => 1.0,
        [.., columns] => columns,
    };
    let (_, outer_sizes) = left.sizes.split_last()?;
    let rows: f64 = outer_sizes.iter().skip(usize::from(operator == "aten::addbmm")).product();
    let output_element_bytes = match operator {
        "aten::_int_mm" => 4.0,
        // These are the numbers of PyTorch's types Float, Half and BFloat16.
        "aten::_scaled_mm" if arguments.text(6) == Some("6") => 4.0,
        "aten::_scaled_mm" if matches!(arguments.text(6), Some("5" | "15")) => 2.0,
        _ => left.element_bytes,
    };
    let flops = 2.0 * left.elements() * left.numbers_in_an_element() * columns;
    cost(flops, bytes_of(&arguments.tensors(input_count)) + rows * columns * output_element_bytes, &left)
}

/// Each element on the narrow side of the weights meets all weights of its channel, whose sizes leave other groups out.
pub fn convolution(operator: &str, arguments: Arguments) -> Option<Cost> {
    let flops_of_a_pass =
        |elements: f64, weight: &Tensor| Some(2.0 * elements * weight.elements() / weight.sizes.first()?);
    match operator {
        "aten::convolution" | "aten::_convolution" => {
            let (input, weight, is_transposed) = (arguments.tensor(0)?, arguments.tensor(1)?, arguments.flag(6)?);
            let output = output_elements(arguments, &input, &weight, is_transposed)?;
            let flops = flops_of_a_pass(if is_transposed { input.elements() } else { output }, &weight)?;
            cost(flops, bytes_of(&arguments.tensors(3)) + output * input.element_bytes, &input)
        }
        "aten::convolution_backward" => {
            let (gradient, input, weight) = (arguments.tensor(0)?, arguments.tensor(1)?, arguments.tensor(2)?);
            let [for_input, for_weight, _for_bias] = arguments.flags(10)?[..] else { return None };
            let passes = f64::from(u8::from(for_input) + u8::from(for_weight));
            let flops = flops_of_a_pass(if arguments.flag(7)? { &input } else { &gradient }.elements(), &weight)?;
            // Each pass reads one of the input and the weights, and writes the other's gradient.
            cost(passes * flops, gradient.bytes() + passes * (input.whole_bytes() + weight.whole_bytes()), &input)
        }
        _ => None,
    }
}

fn output_elements(arguments: Arguments, input: &Tensor, weight: &Tensor, is_transposed: bool) -> Option<f64> {
    let (&[batch, _, ref lengths @ ..], &[outputs, inputs, ref kernel @ ..]) = (&input.sizes[..], &weight.sizes[..])
    else {
        return None;
    };
    let channels = if is_transposed { inputs * arguments.numbers(8)?.first()? } else { outputs };
    let mut elements = batch * channels;
    for (dimension, (length, kernel)) in lengths.iter().zip(kernel).enumerate() {
        // One number holds for every dimension.
        let along =
            |index| arguments.numbers(index).and_then(|numbers| numbers.get(dimension).or(numbers.first()).copied());
        let (stride, padding, reach) = (along(3)?, along(4)?, along(5)? * (kernel - 1.0) + 1.0);
        elements *= match is_transposed {
            true => (length - 1.0) * stride - 2.0 * padding + reach + along(7)?,
            false => ((length + 2.0 * padding - reach) / stride).floor() + 1.0,
        };
    }
    Some(elements)
}

/// The queries have all heads, so grouped attention computes as much as any other, and only reads fewer keys and values.
pub fn attention(operator: &str, arguments: Arguments) -> Option<Cost> {
    let causal_index = match operator {
        "aten::_scaled_dot_product_flash_attention" => 4,
        "aten::_scaled_dot_product_efficient_attention" | "aten::_scaled_dot_product_cudnn_attention" => 6,
        "aten::_scaled_dot_product_flash_attention_backward"
        | "aten::_scaled_dot_product_efficient_attention_backward"
        | "flash_attn::_flash_attn_backward" => 11,
        "aten::_scaled_dot_product_cudnn_attention_backward" => 14,
        "flash_attn::_flash_attn_forward" => 5,
        _ => return None,
    };
    let (is_backward, is_flash_attn) = (operator.ends_with("backward"), operator.starts_with("flash_attn"));
    if is_flash_attn && [1, 2].iter().any(|after| arguments.text(causal_index + after) != Some("-1")) {
        // It has a sliding window.
        return None;
    }
    let [query, key, value] = [0, 1, 2].map(|index| arguments.tensor(index + usize::from(is_backward)));
    let (query, key, value) = (query?, key?, value?);
    let length_of =
        |tensor: &Tensor| (tensor.sizes.len() == 4).then(|| tensor.sizes[if is_flash_attn { 1 } else { 2 }]);
    let (queries, keys, depth, value_depth) =
        (length_of(&query)?, length_of(&key)?, query.sizes[3], *value.sizes.last()?);
    let triangle = queries.min(keys).powi(2) / 2.0;
    // PyTorch's mask starts at the first key, and FlashAttention's ends at the last.
    let has_rows_that_see_all = if is_flash_attn { queries < keys } else { queries > keys };
    let pairs = match arguments.flag(causal_index)? {
        false => queries * keys,
        true if has_rows_that_see_all => queries * keys - triangle,
        true => triangle,
    };
    let heads = query.elements() / (queries * depth);
    let bytes = query.bytes() + key.bytes() + value.bytes() + heads * queries * value_depth * query.element_bytes;
    // The backward pass computes the scores again, and then four products.
    match is_backward {
        false => cost(2.0 * heads * pairs * (depth + value_depth), bytes, &query),
        true => cost(2.0 * heads * pairs * (3.0 * depth + 2.0 * value_depth), 2.0 * bytes, &query),
    }
}
