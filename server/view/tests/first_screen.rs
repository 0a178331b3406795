//! What makes a real profile read at once: the model's structure, the first view, and whose code a frame is.

use serde_json::json;

use crate::export::Format;
use crate::testing::{comparison, corpus, export, fixture, graph, open, request, stacks, top, unpacked};
use crate::view::reports::first_view::first_view;
use crate::view::reports::presets::presets;

fn first_query(file: Vec<u8>) -> String {
    let pairs = first_view(&request(&open(file), "")).unwrap();
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

#[test]
fn a_profile_opens_without_its_plumbing() {
    assert_eq!(first_query(fixture("examples/pytorch-train.json.gz")), "preset=model_structure&merge_numbered=true");
    assert_eq!(first_query(fixture("examples/python-perf.txt.gz")), "preset=hide_python_internals");
    assert_eq!(first_query("main;parse 3".into()), "");
    // The interpreter is all that this one has.
    assert_eq!(first_query("Py_RunMain (python3.12);_PyEval_EvalFrameDefault (python3.12) 3".into()), "");
}

#[test]
fn the_structure_has_an_operator_only_where_it_is_the_outermost() {
    let span = |category: &str, name: &str, start: u32, end: u32| json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": end - start});
    let events = [
        span("python_function", "nn.Module: Net_0", 0, 9),
        span("python_function", "net.py(3): forward", 0, 8),
        span("cpu_op", "aten::linear", 1, 4),
        span("cpu_op", "aten::mm", 2, 3),
        span("cpu_op", "aten::mm", 5, 7),
    ];
    let profile = open(json!({"schemaVersion": 1, "traceEvents": events}).to_string());
    let expected = ["nn.Module: Net_0 4000", "nn.Module: Net_0;aten::linear 3000", "nn.Module: Net_0;aten::mm 2000"];
    assert_eq!(stacks(&profile, "preset=model_structure"), expected);
    assert_eq!(top(&profile, "").rows.iter().find(|row| row.frame.name == "aten::mm").unwrap().total.0, 3000.0);
    assert_eq!(stacks(&open("main;f 1"), "preset=model_structure"), ["main;f 1"]);
}

#[test]
fn a_wheels_native_code_is_not_the_users_but_their_extension_and_callback_are() {
    let (main, package) = ("main (/srv/app/run.py:1)", "apply (/venv/site-packages/kit/api.py:2)");
    let profile = open(format!(
        "{main};{package};rank (/project/src/rank.c:3) 8\n{main};sort (/project/src/sort.c:3) 4\n\
         {main};{package};rank (/project/src/rank.c:4);score (/build/mine/score.c:1) 2\n{main};fill (/build/mine/fill.c:1) 1\n\
         {main};{package};fast (/srv/app/ext/fast.c:1) 16"
    ));
    assert_eq!(stacks(&profile, "preset=only_my_code"), ["main 12", "main;fast 16", "main;fill 1", "main;score 2"]);
    assert_eq!(stacks(&profile, "preset=only_my_code&own=kit")[..2], ["main 4", "main;apply 8"]);
    assert!(top(&profile, "own=other").summary.warnings()[0].contains("package other"));
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn corpus_pillows_filter_counts_toward_the_function_that_calls_it() {
    let table = top(&open(unpacked(&corpus("faults/pillow.folded"))), "preset=only_my_code");
    assert_eq!(
        (&*table.rows[0].frame.name, (table.rows[0].self_weight.0 * 100.0 / table.summary.total.0).round()),
        ("sharpen", 85.0)
    );
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn corpus_recorders_own_sums_and_unwinder_do_not_lead() {
    let clang = unpacked(&corpus("trace-event/clang-time-trace.json"));
    assert_eq!(top(&open(clang.clone()), &first_query(clang)).summary.matched.0, 664_005_000.0);
    let rust = top(&open(unpacked(&corpus("pprof/rust-cpu.pb.gz"))), "");
    assert_eq!(rust.summary.total.0, 11_960_000_000.0);
    // The first row is the stacks that hold nothing but the unwinder.
    assert_eq!((&*rust.rows[1].frame.name, rust.rows[1].self_weight.0), ("core::cmp::PartialOrd::ge", 540e6));
}

#[test]
fn stacks_without_a_frame_say_what_they_are() {
    let profile = open("main.work 5\nruntime.gcBgMarkWorker;runtime.gcDrain 9\nruntime.mcall 1");
    assert_eq!(top(&profile, "preset=hide_go_runtime").rows[0].frame.holds.0.as_deref(), Some("garbage collector"));
}

#[test]
fn a_runs_own_numbers_keep_no_two_runs_apart() {
    for (before, after, shown) in [
        ("a.B$$Lambda$41/0x0000000800c01a00.apply", "a.B$$Lambda$42/0x0000000800c07a00.apply", "a.B$$Lambda.apply"),
        (
            "a.B$$Lambda$lambda$wrap$2$18300.0x00000000000100d0.call",
            "a.B$$Lambda.0x00007f3a8c001200.call",
            "a.B$$Lambda.call",
        ),
        ("process 52:\"/v/bin/python -u a.py\"", "process 57:\"/v/bin/python a.py --slow\"", "process: a.py"),
        ("thread (0x7F01): Main", "thread (77): Main", "thread: Main"),
        ("x.GeneratedMethodAccessor12.invoke", "x.GeneratedMethodAccessor7.invoke", "x.GeneratedMethodAccessor.invoke"),
        ("a.B$$EnhancerBySpringCGLIB$$1f2e.go", "a.B$$EnhancerBySpringCGLIB$$77aa.go", "a.B$$EnhancerBySpringCGLIB.go"),
        ("hash.llvm.1234567890", "hash.llvm.9876543210", "hash"),
    ] {
        let [base, main] = [before, after].map(|name| open(format!("{name};f 1")));
        let rows =
            crate::view::reports::top::top(&comparison(&main, &base, "sort=self"), &Default::default()).unwrap().rows;
        assert_eq!((rows.len(), &*rows[1].frame.name), (2, shown));
        assert_eq!(top(&main, &format!("filter=stack:name2:equal:{after}")).summary.matched.0, 1.0);
    }
}

#[test]
fn a_generated_name_is_summarised_and_its_whole_still_finds_it() {
    let whole = "Cijk_Alik_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_MT128x256x32_MI16x16x1_SN_LDSB1";
    let profile = open(format!("main;[GPU_Kernel]{whole} 2\nmain;[GPU_Kernel]{whole}_AFC1 1"));
    let names = |query: &str| top(&profile, query).rows.into_iter().map(|row| row.frame.name).collect::<Vec<_>>();
    assert!(names("").len() == 3 && names("")[0].starts_with("gemm bf16 TN 128x256x32 (Tensile #"));
    assert_eq!([&names("names=1")[0], &names("names=5")[0]], ["gemm (Tensile)", whole]);
    for field in ["name", "name1", "name2", "function"] {
        assert_eq!(top(&profile, &format!("filter=stack:{field}:equal:{whole}")).summary.matched.0, 2.0, "{field}");
    }
    assert_eq!(graph(&profile, "search=LDSB1_AFC1").search.unwrap().total.0, 1.0);
}

#[test]
fn a_zoom_outlives_the_merging_of_numbered_siblings() {
    let profile = open("layer_0;a 5\nlayer_1;b 1");
    let merged = graph(&profile, "merge_numbered=true");
    let key = |name: &str| merged.frames.iter().find(|frame| frame.name == name).unwrap().key.0.clone().unwrap();
    let apart = graph(&profile, &format!("focus={}.{}", key("layer_*"), key("b")));
    assert_eq!((apart.focus_is_cut_short, apart.nodes.total[apart.focus_node].0), (None, 1.0));
}

#[test]
fn a_preset_that_hides_only_in_the_base_has_an_effect() {
    let effects = presets(&comparison(&open("main 1"), &open("main;free (libc.so.6) 1"), "")).unwrap().presets;
    let libc = effects.iter().find(|effect| effect.key == "hide_libc").unwrap();
    assert!(libc.is_of_base && libc.hidden_share == 0.5);
}

#[test]
fn exports_keep_fractions_and_follow_the_window() {
    let fractions = open("main;a 0.28\nmain;b 0.72");
    assert!(String::from_utf8(export(&request(&fractions, ""), Format::Svg)).unwrap().contains("a (0.28, 28.0%)"));
    let again = top(&open(export(&request(&fractions, ""), Format::Pprof)), "");
    assert!((again.rows[1].self_weight.0 - 0.28).abs() < 1e-9);
    let profile = open("main;a 6\nmain;b 3\nmain;c 1");
    assert_eq!(stacks(&profile, "window=0.7:1"), ["main;b 3", "main;c 1"]);
    assert_eq!(stacks(&open(export(&request(&profile, "window=0.7:1"), Format::Pprof)), ""), ["main;b 3", "main;c 1"]);
    assert_eq!(stacks(&open("(no stack) 4"), ""), ["(no stack) 4"]);
}
