use serde_json::{Value, json};

use super::cost_of;

/// Arguments are apart by `; `. A tensor is `float[2,3]`, or `float[2,3]/[0,1]` with its strides.
fn cost(operator: &str, arguments: &str) -> Option<(u64, u64)> {
    let mut columns: [Vec<Value>; 4] = Default::default();
    for argument in arguments.split("; ") {
        let (tensor, strides) = argument.split_once('/').unwrap_or((argument, "[]"));
        let cells = match tensor.find('[') {
            Some(start @ 1..) => {
                [json!(tensor[..start]), tensor[start..].parse().unwrap(), strides.parse().unwrap(), json!("")]
            }
            list => {
                [json!(if list.is_some() { "ScalarList" } else { "Scalar" }), json!([]), json!([]), json!(argument)]
            }
        };
        columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
    }
    let [types, sizes, strides, concrete] = columns;
    let arguments =
        json!({"Input type": types, "Input Dims": sizes, "Input Strides": strides, "Concrete Inputs": concrete});
    cost_of(operator, &arguments).map(|cost| (cost.flops, cost.bytes))
}

#[test]
fn products_count_each_operand_once_and_mind_packed_types() {
    assert_eq!(
        cost("aten::addmm", "float[5]; float[2,3]; float[3,5]; 1; 1; float[2,5]"),
        Some((60, 4 * (5 + 6 + 15 + 10)))
    );
    assert_eq!(cost("aten::bmm", "Half[4,2,3]; Half[4,3,5]/[0,5,1]"), Some((240, 2 * (24 + 15 + 40))));
    let packed = "Float4_e2m1fn_x2[2,8]; Float4_e2m1fn_x2[8,4]; float[]; float[]; ; ; 15";
    assert_eq!(cost("aten::_scaled_mm", packed), Some((2 * 2 * 16 * 4, 16 + 32 + 2 * 8)));
}

#[test]
fn convolutions_mind_strides_groups_transposition_and_the_gradients_that_are_asked_for() {
    let grouped = "float[1,4,8,8]; float[6,2,3,3]; ; [2, 2]; [1, 1]; [1, 1]; False; [0, 0]; 2";
    assert_eq!(cost("aten::convolution", grouped), Some((2 * 96 * 18, 4 * (256 + 108 + 96))));
    let transposed = "float[1,4,8]; float[4,3,2]; ; [2]; [0]; [1]; True; [0]; 1";
    assert_eq!(cost("aten::convolution", transposed), Some((2 * 32 * 6, 4 * (32 + 24 + 48))));
    assert_eq!(cost("aten::convolution", "float[1,4,8,8]; float[6,2,3,3]"), None);
    let backward = |mask| format!("float[1,6,4,4]; float[1,4,8,8]; float[6,2,3,3]; ; ; ; ; False; ; 2; {mask}");
    let flops = |mask| cost("aten::convolution_backward", &backward(mask)).unwrap().0;
    assert_eq!([flops("[False, True, False]"), flops("[True, True, True]")], [2 * 96 * 18, 4 * 96 * 18]);
}

#[test]
fn attention_is_halved_by_a_causal_mask_and_grouped_heads_read_less() {
    let (forward, inputs) =
        ("aten::_scaled_dot_product_flash_attention", "Half[1,8,10,4]; Half[1,2,10,4]; Half[1,2,10,4]");
    assert_eq!(cost(forward, &format!("{inputs}; 0.; False")), Some((12_800, 2 * (320 + 80 + 80 + 320))));
    assert_eq!(cost(forward, &format!("{inputs}; 0.; True")).unwrap().0, 6400);
    let backward = format!("Half[1,8,10,4]; {inputs}; ; ; ; ; ; ; 0.; True");
    assert_eq!(cost(&format!("{forward}_backward"), &backward).unwrap().0, 16_000);
    let decoding = |window| format!("Half[1,2,8,4]; Half[1,100,8,4]; Half[1,100,8,4]; 0.; 0.5; True; {window}; -1");
    assert_eq!(cost("flash_attn::_flash_attn_forward", &decoding(-1)).unwrap().0, 2 * 8 * 198 * 8);
    assert_eq!(cost("flash_attn::_flash_attn_forward", &decoding(16)), None);
}

#[test]
fn traffic_minds_broadcasting_views_types_and_work_in_place() {
    for (operator, arguments, bytes) in [
        ("mul", "Half[4,1]; float[5]", 8 + 20 + 80),
        ("mul", "Half[4,5]; double[]", 40 + 40),
        ("add", "float[4,5]; float[4,5]/[0,1]; 1; float[4,5]", 80 + 20 + 80),
        ("add_", "Half[4,5]; float[5]; 1", 40 + 20 + 40),
        ("gt", "float[4,5]; 0", 80 + 20),
        ("where", "bool[4,5]; long int[4,5]; float[]", 20 + 160 + 160),
        ("copy_", "Half[4,5]; float[4,5]; False", 40 + 80),
        ("fill_", "float[4,5]; 0", 80),
        ("mean", "float[4,5]; [-1]; True", 80 + 16),
        ("sum", "float[4,5]; 6", 80 + 4),
        ("_softmax", "Half[4,5]; -1; True", 40 + 80),
        ("native_layer_norm", "float[4,5]; [5]; float[5]; float[5]; 1e-5", 80 + 40 + 80),
    ] {
        assert_eq!(cost(&format!("aten::{operator}"), arguments), Some((0, bytes)), "{operator}({arguments})");
    }
    assert_eq!(cost("aten::sort", "float[4,5]"), None);
}
