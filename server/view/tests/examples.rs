use serde_json::{Value, json};

use crate::export::Format;
use crate::testing::{corpus, export, fixture, graph, kernels, open, request, stacks, top, unpacked};
use crate::view::query::arguments::PageRequest;
use crate::view::reports;
use crate::view::reports::Tabular;
use crate::view::reports::flamegraph::flamegraph;
use crate::view::text::Medium;

#[track_caller]
fn check(input: &str, query: &str, expected: &[&str]) {
    assert_eq!(stacks(&open(input), query), expected);
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn presets_hide_the_runtime_and_spare_the_users_code() {
    for (preset, hidden, spared) in [
        (
            "hide_libc",
            "malloc (libc.so.6);x (libc-2.27.so);y (libpthread.so.0);z (ld-musl-x86_64.so.1)",
            "a (libcuda.so.1);b (libcrypt.so.1);free (app.py:3)",
        ),
        (
            "hide_python_internals",
            "<module> (app.py:1);_PyEval_EvalFrameDefault;f (libpython3.12.so);unicode_join (python3.13);_load (<frozen importlib._bootstrap>:3);Py_DECREF (object.h:7);EVP_hash (_hashopenssl.c:3)",
            "PyArray_Sort (/lib/python3.12/numpy/_umath.so);PyThing (app.py:2)",
        ),
        (
            "hide_cuda_internals",
            "x (libcudart.so.12);libcuda.so.1+0x51c;cudaLaunchKernel;y (libparcagpucupti.so)",
            "cudaify;[GPU_Kernel]cudaLaunchMine",
        ),
        ("hide_v8_internals", "node`uv_run;v8::internal::Invoke;Builtins_Call", "addon.node`compress;main (app.js:1)"),
        ("hide_go_runtime", "runtime.mallocgc", "main.runtime"),
        ("hide_jvm_internals", "Interpreter;java/lang/reflect/Method.invoke_[j]", "com/shop/Cart.add_[j]"),
        ("hide_dotnet_internals", "Thread (7);CPU_TIME;System.Private.CoreLib`Task.Run", "Shop`Cart.Threads"),
        ("hide_os_kernel", "vfs_read_[k]", "read"),
        ("hide_tokio", "tokio::runtime::task::poll", "shop::tokio_glue"),
        ("hide_rust_futures", "futures_util::future::Map::poll", "shop::future"),
        ("hide_rust_panic", "std::panicking::try", "shop::panic_button"),
        (
            "hide_third_party",
            "sort (/env/site-packages/numpy/core.py:3);SHA256_Init (libcrypto.so.3)",
            "main (app.py:1);f (libzoo.so)",
        ),
        ("hide_unnamed", "0x7f12;[unknown]", "main"),
        (
            "hide_pytorch_internals",
            "_call_impl (torch/nn/modules/module.py:9);c10::Dispatcher::call",
            "forward (model.py:4);at::native::add",
        ),
        ("hide_cuda_libraries", "cublasSgemm_v2;x (libcudnn_ops.so.9)", "[GPU_Kernel]ncclDevKernel_Sum"),
        ("hide_rocm_internals", "hipLaunchKernel;hsa_signal_wait", "hippo;[GPU_Kernel]hipThing"),
        ("hide_level_zero", "zeCommandListClose;clEnqueueNDRangeKernel", "zero;clamp"),
        ("hide_sycl_runtime", "sycl::_V1::queue::submit;urEnqueueKernelLaunch", "urlOpen;pivot"),
    ] {
        let expected = stacks(&open(format!("top;{spared} 30")), "");
        assert_eq!(
            stacks(&open(format!("top;{hidden};{spared} 30")), &format!("preset={preset}")),
            expected,
            "{preset}"
        );
    }
}

#[test]
fn presets_of_stack_filters_drop_whole_samples() {
    check("main;work 3\nmain;epoll_wait 9", "preset=hide_idle", &["main;work 3"]);
    check("main;[GPU_Kernel]scale 3\nmain;[GPU_Kernel]Memcpy HtoD 9", "preset=hide_copies", &["main;scale 3"]);
}

#[test]
fn a_frame_without_the_field_meets_only_negated_matches() {
    check("main;free (libc.so.6) 3", "filter=frame:binary:not_contains:LIBC", &["main 3"]);
    check("main;free (libc.so.6) 3", "filter=frame:binary:matches:.*", &["free 3"]);
    check("main;Work 3", "filter=frame:function:matches:(?-i)^w", &["(all frames hidden) 3"]);
}

#[test]
fn unnamed_frames_show_once_unless_lines_are_asked_for() {
    let input = "main (a.py:3);libcuda.so.1+0x10;libcuda.so.1+0x20 2";
    check(input, "", &["main;[libcuda.so.1] 2"]);
    check(input, "lines=true", &["main:3;[libcuda.so.1] 0x10;[libcuda.so.1] 0x20 2"]);
}

#[test]
fn a_focus_survives_other_name_levels_and_hidden_steps() {
    let profile = open("main;lib (libc.so.6);f<int>;leaf 3\nmain;lib (libc.so.6);f<char> 2\nmain;other 9");
    let whole = graph(&profile, "names=5");
    let key = |name: &str| whole.frames.iter().find(|frame| frame.name == name).unwrap().key.0.clone().unwrap();
    let focus = ["main", "lib", "f<int>"].map(key).join(".");
    let zoomed = graph(&profile, &format!("names=1&preset=hide_libc&focus={focus}"));
    assert_eq!((zoomed.focus_node, zoomed.nodes.total[2].0), (2, 5.0));
}

#[test]
fn a_rows_key_names_its_line_or_its_file() {
    let profile = open("f (a.py:1);x 3\nf (a.py:2);y 2\ng (a.py:9) 1");
    let key = |query, text: &str| {
        let rows =
            reports::top::top(&request(&profile, query), &PageRequest { text: text.into(), ..PageRequest::default() })
                .unwrap()
                .rows;
        rows[0].frame.key.0.clone().unwrap()
    };
    let (line, function, file) = (key("by=line", "f:2"), key("", "f"), key("by=file", "a.py"));
    assert_eq!(stacks(&profile, &format!("filter=stack:key2:equal:{line}")), ["f;y 2"]);
    assert_eq!(stacks(&profile, &format!("filter=stack:key2:equal:{function}")), ["f;x 3", "f;y 2"]);
    let total = |query, key: &str| reports::top::row(&request(&profile, query), key.parse().unwrap()).unwrap().total.0;
    assert_eq!([total("by=line", &line), total("", &function), total("by=file", &file)], [2.0, 5.0, 6.0]);
}

#[test]
fn too_many_nodes_raise_min_width_and_say_so() {
    let mut request = request(&open((1..=50).map(|n| format!("main;f{n} {n}\n")).collect::<String>()), "min_width=0");
    request.limits.max_nodes = Some(20);
    let graph = flamegraph(&request).unwrap();
    assert!(graph.nodes.total.len() <= 20 && graph.min_width > 0.0);
    assert!(graph.summary.warnings.0.unwrap()[0].contains("--max-nodes"));
}

#[test]
fn the_deepest_stack_opens_in_every_view() {
    let profile = open(format!("{}leaf 1", "a;b;".repeat(49_999)));
    for query in ["", "invert=true", "search=leaf"] {
        assert_eq!(graph(&profile, query).nodes.total.len(), 100_000);
    }
    assert_eq!(top(&profile, "").count, 3);
}

#[test]
fn two_runs_line_up_although_their_install_paths_differ() {
    let mut request = request(&open("main (/new/app.py:3);0x20 (libc-2.36.so) 30"), "normalize=true");
    request.base = Some(open("main (/old/app.py:5);0x10 (libc-2.31.so) 60"));
    let graph = json!(flamegraph(&request).unwrap());
    assert_eq!((&graph["nodes"]["total"], &graph["nodes"]["base_total"]), (&json!([30, 30, 30]), &json!([30, 30, 30])));
}

const TRACE: &str = r#"{"schemaVersion": 1, "traceEvents": [
    {"ph": "X", "cat": "cpu_op", "name": "op", "pid": 1, "tid": 1, "ts": 0, "dur": 10},
    {"ph": "X", "cat": "cuda_runtime", "name": "cudaGraphLaunch", "pid": 1, "tid": 1, "ts": 2, "dur": 2, "args": {"correlation": 1}},
    {"ph": "X", "cat": "kernel", "name": "void k<int>()", "ts": 10, "dur": 1, "args": {"device": 0, "stream": 7, "correlation": 1}},
    {"ph": "X", "cat": "kernel", "name": "void k<char>()", "ts": 12, "dur": 2, "args": {"device": 0, "stream": 7, "correlation": 1}},
    {"ph": "X", "cat": "kernel", "name": "void k<int>()", "ts": 20, "dur": 9, "args": {"device": 0, "stream": 8, "correlation": 1}}]}"#;

#[test]
fn labels_and_time_narrow_a_view() {
    check(TRACE, "names=1&group=stream", &["7;op;cudaGraphLaunch;k 3000", "8;op;cudaGraphLaunch;k 9000"]);
    check(TRACE, "label=stream=8&label=device=0", &["op;cudaGraphLaunch;k<int> 9000"]);
    check(TRACE, "from=13000&to=21500", &["op;cudaGraphLaunch;k<char> 1000", "op;cudaGraphLaunch;k<int> 1500"]);
    check(TRACE, "metric=host_time&to=3000", &["op 2000", "op;cudaGraphLaunch 1000"]);
}

#[test]
fn kernel_rows_follow_the_name_level() {
    let rows = |query| json!(kernels(&open(TRACE), query))["rows"].take();
    assert_eq!(column(&rows(""), "total"), json!([10000, 2000]));
    let row = &rows("names=1&detail=verbose")[0];
    assert_eq!(
        ["count", "mean", "min", "p50", "p95", "max"].map(|name| row[name].as_i64().unwrap()),
        [3, 4000, 1000, 2000, 9000, 9000]
    );
    assert_eq!(column(&row["launches"], "stream"), json!(["8", "7"]));
}

#[test]
fn the_timeline_joins_a_kernel_and_its_launch_both_ways() {
    let request = request(&open(TRACE), "");
    let timeline_at = |width| json!(reports::timeline::timeline(&request, width).unwrap());
    let connections = |track, block| reports::launches::launches(&request, track, block).unwrap();
    let timeline = timeline_at(1000);
    assert_eq!(column(&timeline["tracks"], "start"), json!([[0, 2000], [10000, 12000], [20000]]));
    let track = |at: usize| crate::profile::SeriesId(timeline["tracks"][at]["id"].as_u64().unwrap() as u32);
    assert_eq!(connections(track(0), &(0..10_000)).count, 3);
    assert_eq!(connections(track(2), &(20_000..29_000)).launches[0].launched, 2000);
    assert_eq!(timeline_at(2)["tracks"][1]["frame"], json!([-1]));
    assert_ne!(timeline_at(2)["tracks"][2]["frame"], json!([-1]), "a narrow call on its own keeps its frame");
    assert_eq!(
        reports::activity::activity(&request, 29).unwrap().buckets.iter().map(|bucket| bucket.0).sum::<f64>(),
        12_000.0
    );
}

#[test]
fn names_stay_text_in_csv_and_svg() {
    let request = request(&open("=cmd|x;<script>&\u{1};Thread 12 3\nb;c 1"), "");
    let mut csv = Vec::new();
    reports::top::top(&request, &PageRequest::default()).unwrap().table(Medium::Csv).write_csv(&mut csv).unwrap();
    assert!(String::from_utf8(csv).unwrap().contains("\n'=cmd|x,,,0,3\n"));
    let svg = String::from_utf8(export(&request, Format::Svg)).unwrap();
    assert!(svg.contains("&lt;script&gt;&amp;\u{fffd} (3 samples") && svg.contains("Thread\u{a0}12 (3 samples"));
}

#[test]
fn two_presets_put_python_code_right_above_numpy() {
    let lines = stacks(&open(fixture("examples/python-perf.txt.gz")), "preset=hide_python_internals&preset=hide_libc");
    assert!(
        lines
            .iter()
            .any(|line| line.starts_with("main;score;cheapest;dispatcher_vectorcall;sort;array_sort;PyArray_Sort"))
    );
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads the corpus, which is absent")]
fn corpus_regression_leads_the_table_of_change() {
    let (before, after) = (corpus("mixed/pyspy-native-before.folded"), corpus("mixed/pyspy-native-after.folded"));
    let mut request = request(
        &open(unpacked(&after)),
        "sort=self_change&preset=hide_libc&preset=hide_python_internals&preset=hide_third_party&preset=hide_unnamed",
    );
    request.base = Some(open(unpacked(&before)));
    assert_eq!(reports::top::top(&request, &PageRequest::default()).unwrap().rows[0].frame.name, "lookup_prices");
}

#[test]
fn numbered_siblings_merge_and_other_names_keep_their_numbers() {
    let profile =
        "worker-1;layer_0;sha256 1\nworker-17;layer_3;sha512 20\nThread-2 (run);only_7 300\nThread-3 (run) 4000";
    let merged =
        ["Thread-* (run) 4000", "Thread-* (run);only_7 300", "worker-*;layer_*;sha256 1", "worker-*;layer_*;sha512 20"];
    check(profile, "merge_numbered=true", &merged);
    check("f_1 (a.py:1) 1\nf_2 (b.py:1) 20", "merge_numbered=true", &["f_1 1", "f_2 20"]);
}
