//! A capture lends its stacks to the kernels of a graph's replay.

use serde_json::json;

use super::{Trace, is_noticed, merge};
use crate::testing::{stacks, top};

/// Each kernel is launched by a module of its own name. With `names_kernels`, the calls are as ROCm records them.
fn capture(kernels: &[&str], names_kernels: bool) -> Trace {
    let mut trace = Trace::default();
    trace.call("cudaStreamBeginCapture", 0..1);
    for (start, kernel) in (10..).step_by(10).zip(kernels) {
        let args = json!({"correlation": 1000 + start, "kernel": if names_kernels { kernel } else { "" }});
        trace.python(&format!("nn.Module: Of{kernel}"), start..start + 5);
        trace.span("cuda_runtime", "cudaLaunchKernel", start + 1..start + 2, args);
    }
    trace.call("cudaStreamEndCapture", 900..901);
    trace
}

/// Each kernel takes 1 µs.
fn replay(kernels: &[&str]) -> Trace {
    let mut trace = Trace::default();
    trace.span("cuda_runtime", "cudaGraphLaunch", 0..5, json!({"correlation": 1}));
    for (start, kernel) in (10..).zip(kernels) {
        trace.span("kernel", kernel, start..start + 1, json!({"correlation": 1, "device": 0, "stream": 0}));
    }
    trace
}

const PAIRED: [&str; 2] = ["cudaGraphLaunch;nn.Module: OfA;A 1000", "cudaGraphLaunch;nn.Module: OfB;B 1000"];

#[test]
fn calls_that_name_their_kernels_prove_the_pair_among_several_graphs() {
    let profile = merge(&[capture(&["C", "D"], true), capture(&["A", "B"], true), replay(&["A", "B"])]);
    assert_eq!(stacks(&profile, ""), PAIRED);
    assert!(!is_noticed(&profile, "Graph replays"));
    assert_eq!(top(&profile, "metric=host_time").summary.total.0, 5000.0);
}

#[test]
fn other_calls_pair_by_order_if_the_counts_agree() {
    let profile = merge(&[replay(&["A", "B"]), capture(&["A", "B"], false)]);
    assert_eq!(stacks(&profile, ""), PAIRED);
    assert!(is_noticed(&profile, "by order"));
    let longer = merge(&[replay(&["A", "B"]), capture(&["A", "B", "C"], false)]);
    assert_eq!(stacks(&longer, ""), ["cudaGraphLaunch;A 1000", "cudaGraphLaunch;B 1000"]);
    assert!(is_noticed(&longer, "fit no capture"));
}

#[test]
fn a_named_launch_may_leave_no_kernel() {
    let mut launched = vec!["A"; 12];
    launched.extend(["Empty", "B"]);
    let kernels: Vec<&str> = launched.iter().copied().filter(|&name| name != "Empty").collect();
    assert_eq!(stacks(&merge(&[replay(&kernels), capture(&launched, true)]), "")[1], PAIRED[1]);
}

#[test]
fn a_replay_alone_says_how_to_record_the_capture() {
    assert!(is_noticed(&replay(&["A", "B"]).open(), "profile the graph's capture"));
}
