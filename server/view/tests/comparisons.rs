//! Two runs, side by side or merged.

use serde_json::{Value, json};

use crate::export::Format;
use crate::testing::{archive, comparison, export, open, stacks, top};
use crate::view::query::arguments::PageRequest;
use crate::view::reports;

/// One thread launches the kernels, one after another. Each is a name and its microseconds.
fn trace(thread: u32, kernels: &[(&str, u32)]) -> String {
    let (mut events, mut now) = (Vec::new(), 0);
    for (id, (name, duration)) in kernels.iter().enumerate() {
        events.push(json!({"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": thread, "ts": now, "dur": 1, "args": {"correlation": id}}));
        events.push(json!({"ph": "X", "cat": "kernel", "name": name, "ts": now, "dur": duration, "args": {"device": 0, "stream": 7, "correlation": id}}));
        now += duration;
    }
    json!({"schemaVersion": 1, "traceEvents": events}).to_string()
}

fn compared_kernels(main: &str, base: &str, query: &str) -> Value {
    json!(reports::kernels::kernels(&comparison(&open(main), &open(base), query), &PageRequest::default()).unwrap())
}

#[test]
fn the_scale_of_the_base_does_not_follow_a_picked_kernel() {
    let (before, after) = (trace(1, &[("add", 10), ("mul", 10), ("mul", 20)]), trace(1, &[("add", 40), ("mul", 40)]));
    let row = &compared_kernels(&after, &before, "normalize=true&filter=stack:name:equal:add")["rows"][0];
    assert_eq!([&row["total"], &row["base_total"], &row["base_count"]], [40_000, 20_000, 2]);
}

#[test]
fn a_base_that_the_range_empties_is_said_to_be_empty() {
    let (short, long) = (trace(1, &[("add", 10)]), trace(1, &[("add", 50), ("new", 5)]));
    let table = compared_kernels(&long, &short, "from=20000");
    assert_eq!(table["base_is_empty"], true);
    assert_eq!(table["warnings"], json!(["The base ends at 10.0 µs, before the time range, so nothing is compared."]));
    let table = compared_kernels(&long, &short, "from=5000");
    assert_eq!(table["warnings"], json!(["The base ends at 10.0 µs, so it covers only a part of the time range."]));
    let table = compared_kernels(&long, &short, "label=stream=7&filter=stack:name:equal:new");
    assert!(table["base_is_empty"].is_null() && table["base_matched"] == 0, "a kernel that the base lacks is new");
}

#[test]
fn a_thread_lines_up_with_the_one_that_had_another_id() {
    let (before, after) = (trace(4711, &[("add", 10)]), trace(5200, &[("add", 15)]));
    let table = compared_kernels(&after, &before, "label=thread=5200");
    assert_eq!(
        (&table["base_matched"], &table["warnings"]),
        (&json!(10_000), &json!(["In the base, the thread “4711” stands for “5200”."]))
    );
    assert_eq!(compared_kernels(&after, &before, "group=thread")["count"], 1);
}

const OLD: &str = "main (/old/app/main.py:3);f (/old/app/db/util.py:1);g (/old/app/util.py:1);go (libcuda.so.535.1) 2";
const NEW: &str = "main (/new/app/main.py:5);f (/new/app/db/util.py:1);g (/new/app/util.py:1);go (libcuda.so.575.5) 3";

#[test]
fn a_merge_lists_a_function_once_although_install_paths_differ() {
    let merge = open(archive(&[("old", OLD), ("new", NEW)]));
    assert_eq!(stacks(&merge, ""), ["main;f;g;go 5"]);
    assert_eq!(stacks(&merge, "filter=frame:file:not_equal:/old/app/util.py"), ["main;f;go 5"]);
    let key_in_new = top(&open(NEW), "").rows.remove(0).frame.key.0.unwrap();
    assert_eq!(stacks(&merge, &format!("filter=frame:key2:not_equal:{key_in_new}")), ["main;f;g 5"]);
    let packages =
        open(archive(&[("a", "<module> (/a/numpy/__init__.py:1) 1"), ("b", "<module> (/b/pandas/__init__.py:1) 1")]));
    assert_eq!(top(&packages, "").count, 2);
}

#[test]
fn hiding_a_file_or_library_of_a_comparison_hides_it_in_both_runs() {
    let query = "filter=frame:file:not_equal:/new/app/util.py&filter=frame:binary:not_equal:libcuda.so.575.5";
    assert_eq!(export(&comparison(&open(NEW), &open(OLD), query), Format::Folded), b"main;f 2 3\n");
}

#[test]
fn a_range_says_what_it_leaves_out_of_a_merge() {
    let timed = "app 7 1.000: cpu-clock:\n\t1 work (/app)\n\napp 7 1.001: cpu-clock:\n\t1 work (/app)\n";
    let table = top(&open(archive(&[("timed", timed), ("untimed", "main 40")])), "metric=samples&from=0");
    assert_eq!(table.summary.matched.0, 2.0);
    assert_eq!(
        table.summary.warnings.0.unwrap(),
        ["The time range leaves out the parts that have no times (samples: 40)."]
    );
}

/// Each row's name, with its total in the base and in the main profile.
fn compared_totals(main: &str, base: &str) -> Vec<(String, f64, f64)> {
    let table = reports::top::top(&comparison(&open(main), &open(base), "sort=name"), &PageRequest::default()).unwrap();
    table.rows.into_iter().map(|row| (row.frame.name, row.base_total.unwrap().0, row.total.0)).collect()
}

#[test]
fn a_thread_of_the_base_chooses_its_counterpart_too() {
    let (before, after) = (trace(4711, &[("add", 10)]), trace(5200, &[("add", 15)]));
    let table = compared_kernels(&after, &before, "label=thread=4711");
    assert_eq!([&table["base_matched"], &table["matched"]], [10_000, 15_000]);
}

#[test]
fn py_spys_thread_frames_line_up_whatever_their_ids() {
    let totals = compared_totals("thread (7): Main;f (a.py:1) 3", "thread (0x5E): Main;f (a.py:1) 2");
    assert_eq!(totals, [("f".into(), 2.0, 3.0), ("thread: Main".into(), 2.0, 3.0)]);
}

#[test]
fn a_short_path_lines_up_with_the_one_that_ends_in_it() {
    let short = "f (numpy/__init__.py:1) 100\ng (pandas/compat/numpy/__init__.py:1) 2";
    let whole = "f (/v2/site-packages/numpy/__init__.py:1) 90";
    assert_eq!(compared_totals(whole, short), [("f".into(), 100.0, 90.0), ("g".into(), 2.0, 0.0)]);
    assert_eq!(compared_totals(short, whole), [("f".into(), 90.0, 100.0), ("g".into(), 0.0, 2.0)]);
}

#[test]
fn two_builds_of_a_program_line_up_whatever_their_names() {
    assert_eq!(compared_totals("new`work 3", "old`work 2"), [("work".into(), 2.0, 3.0)]);
}
