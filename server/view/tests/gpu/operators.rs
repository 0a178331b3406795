//! Categories, operators against the device's peaks, and the findings for a busy device.

use serde_json::{Value, json};

use super::{Trace, column, kinds, operator_table, overview};
use crate::testing::{comparison, fixture, open, top};
use crate::view::reports::operators::operators;

fn on_h100() -> Trace {
    Trace { device_name: Some("NVIDIA H100 80GB HBM3"), ..Trace::default() }
}

/// `aten::linear` takes 4 ms in two kernels, and 1 ms is in a kernel without an operator.
fn linear(mut trace: Trace, kernel: &str) -> Trace {
    trace.operator("aten::linear", 0..9, &[&[2000, 1000], &[4000, 1000]]);
    trace.operator("aten::mm", 1..8, &[&[2000, 1000], &[1000, 4000]]);
    trace.work(kernel, 2..3, 10..3010).work(&format!("{kernel}_tail"), 4..5, 3010..4010);
    trace.work("rms_norm_kernel", 9..10, 4010..5010);
    trace
}

#[test]
fn a_row_is_the_outermost_operator_and_the_rows_add_up() {
    let table = operator_table(&linear(on_h100(), "first").open(), "peak=fp32=1e13");
    assert_eq!(column(&table["rows"], "name"), json!(["aten::linear", "rms_norm_kernel"]));
    assert_eq!(column(&table["rows"], "category"), json!(["gemm", "norm"]));
    assert_eq!(
        (column(&table["rows"], "total"), &table["matched"]),
        (json!([4_000_000, 1_000_000]), &json!(5_000_000))
    );
    let figures =
        |row: &Value| json!(["count", "flops", "bytes", "bound", "best_time", "gain"].map(|field| &row[field]));
    assert_eq!(figures(&table["rows"][0]), json!([1, 16_000_000_000_u64, 56_000_000, "compute", 1_600_000, 2_400_000]));
    assert_eq!(figures(&table["rows"][1]), json!([1, null, null, null, null, null]));
}

#[test]
fn an_unknown_device_has_no_roof_and_a_rate_above_the_peak_wins_nothing() {
    let profile = linear(Trace::default(), "first").open();
    let unknown = operator_table(&profile, "");
    assert!(unknown["rows"][0]["best_time"].is_null() && unknown["warnings"].to_string().contains("peak="));
    let slow = &operator_table(&profile, "peak=fp32=1e15&peak=memory=1e9")["rows"][0];
    assert_eq!([&slow["bound"], &slow["best_time"], &slow["gain"]], [&json!("memory"), &json!(56_000_000), &json!(0)]);
    let without_shapes = Trace::default().span("cpu_op", "aten::mm", 0..3, json!({})).work("k", 1..2, 5..9).open();
    assert!(operator_table(&without_shapes, "")["warnings"].to_string().contains("record_shapes"));
}

#[test]
fn the_category_is_a_label_and_splits_compute() {
    let profile = linear(on_h100(), "first").open();
    assert_eq!(top(&profile, "label=category=gemm").summary.matched.0, 4e6);
    assert_eq!(overview(&profile, "")["devices"][0]["categories"], json!({"gemm": 4_000_000, "norm": 1_000_000}));
    let half = &operator_table(&profile, "from=0&to=2010000")["rows"][0];
    assert_eq!([&half["total"], &half["flops"]], [&json!(2_000_000), &json!(8_000_000_000_u64)]);
}

#[test]
fn runs_with_other_kernels_compare_by_operator() {
    let [main, same, other] = ["first", "first", "second"].map(|kernel| linear(on_h100(), kernel).open());
    let compared = |base| operators(&comparison(&main, base, ""), &Default::default()).unwrap();
    assert!(compared(&other).compares_better_than_kernels && !compared(&same).compares_better_than_kernels);
    assert_eq!(compared(&other).rows[0].base_total.unwrap().0, 4e6);
}

#[test]
fn a_softmax_between_two_products_is_attention_only_if_the_sizes_fit() {
    let with_second_product = |left: &[u32], right: &[u32]| {
        let mut trace = Trace::default();
        trace.operator("aten::bmm", 0..3, &[&[8, 512, 64], &[8, 64, 512]]).work("a", 1..2, 10..1010);
        trace.operator("aten::_softmax", 3..6, &[&[8, 512, 512]]).work("b", 4..5, 1010..2010);
        trace.operator("aten::bmm", 6..9, &[left, right]).work("c", 7..8, 2010..3010);
        kinds(&overview(&trace.open(), ""))
    };
    assert_eq!(with_second_product(&[8, 512, 512], &[8, 512, 64]), json!(["unfused_attention"]));
    assert_eq!(with_second_product(&[8, 512, 100], &[8, 100, 64]), json!([]));
}

#[test]
fn a_second_version_of_a_region_is_a_recompilation() {
    let with_region = |region: &str| {
        let mut trace = Trace::default();
        trace.work("first", 0..1, 2..1000).range("_compile.compile_inner (dynamo_timed)", 1000..90_000);
        trace.span("cpu_op", region, 90_000..90_010, json!({})).work("second", 90_001..90_002, 90_003..91_000);
        kinds(&overview(&trace.open(), ""))
    };
    assert_eq!(with_region("Torch-Compiled Region: 0/1"), json!(["recompilation"]));
    assert!(!with_region("Torch-Compiled Region: 0/0").to_string().contains("recompilation"));
}

#[test]
fn the_example_server_has_its_two_planted_causes_and_their_links_show_them() {
    let profile = open(fixture("examples/synthetic-server.tar.gz"));
    let reply = overview(&profile, "");
    assert_eq!(kinds(&reply), json!(["small_kernels", "below_roof"]));
    assert_eq!(reply["findings"][0]["code"]["line"], 21);
    assert!(reply["findings"][1]["text"].as_str().unwrap().contains("50257 is no multiple of 8"));
    let link =
        |index: usize| reply["findings"][index]["view"].as_str().unwrap().replace("%3A", ":").replace("%2C", ",");
    assert_eq!(column(&operator_table(&profile, &link(0))["rows"], "count"), json!(vec![192; 5]));
    assert_eq!(operator_table(&profile, &link(1))["frame_row"], 0);
}
