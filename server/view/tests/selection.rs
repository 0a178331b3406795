//! A zoom, a selection, a filter and a search mean what the user saw when making them.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::testing::{corpus, fixture, graph, kernels, open, request, stacks, top, unpacked};
use crate::view::query::arguments::PageRequest;
use crate::view::reports::flamegraph::Flamegraph;
use crate::view::{LoadedProfile, reports};

fn path_to(graph: &Flamegraph, node: usize) -> Vec<usize> {
    let mut path: Vec<usize> =
        std::iter::successors(Some(node), |&node| usize::try_from(graph.nodes.parent[node]).ok()).collect();
    path.pop();
    path.reverse();
    path
}

/// What a click on a node puts in the address.
fn click(graph: &Flamegraph, node: usize) -> String {
    let key = |node: usize| {
        let part = graph.nodes.part.as_ref().and_then(|parts| parts[node].clone());
        part.or_else(|| graph.frames[graph.nodes.frame[node]].key.0.clone()).unwrap()
    };
    format!("focus={}&frame={}", path_to(graph, node).into_iter().map(key).collect::<Vec<_>>().join("."), key(node))
}

fn names_to(graph: &Flamegraph, node: usize) -> String {
    path_to(graph, node)
        .iter()
        .map(|&node| graph.frames[graph.nodes.frame[node]].name.as_str())
        .collect::<Vec<_>>()
        .join(";")
}

fn click_on(graph: &Flamegraph, path: &str) -> String {
    click(graph, (0..graph.nodes.frame.len()).find(|&node| names_to(graph, node) == path).unwrap())
}

/// The zoomed path, which must also be what is selected.
#[track_caller]
fn zoomed(profile: &Arc<LoadedProfile>, query: &str) -> String {
    let graph = graph(profile, query);
    if graph.focus_is_cut_short.is_none() {
        assert_eq!(graph.frame, graph.frames[graph.nodes.frame[graph.focus_node]].key.0);
    }
    names_to(&graph, graph.focus_node)
}

fn row_key(profile: &Arc<LoadedProfile>, query: &str, name: &str) -> String {
    top(profile, query).rows.into_iter().find(|row| row.frame.name == name).unwrap().frame.key.0.unwrap()
}

#[test]
fn a_merged_frame_that_splits_is_followed_to_its_heaviest_part() {
    let profile = open("a;f<int> 90\na;f<char> 5\nb;f<int> 1\nb;f<char> 8\nc;f<char> 2");
    let short = graph(&profile, "names=1");
    for (clicked, expected) in [("a;f", "a;f<int>"), ("b;f", "b;f<char>"), ("c;f", "c;f<char>")] {
        assert_eq!(zoomed(&profile, &format!("names=raw&{}", click_on(&short, clicked))), expected);
    }
    // A script may use the frame's one key for every node.
    let [c, f] = ["c", "f"].map(|name| row_key(&profile, "names=1", name));
    assert_eq!(f, row_key(&profile, "names=5", "f<int>"));
    assert_eq!(zoomed(&profile, &format!("names=raw&focus={c}.{f}&frame={f}")), "c;f<char>");
    let under_b = top(&profile, "names=1&filter=stack:name:equal:b").rows.remove(0);
    assert_eq!(under_b.part, Some(row_key(&profile, "names=5", "f<char>")));
}

#[test]
fn a_path_goes_through_the_part_that_leads_to_its_end() {
    let profile = open("f<int>;x 90\nf<char>;y 5");
    assert_eq!(zoomed(&profile, &format!("names=5&{}", click_on(&graph(&profile, "names=1"), "f;y"))), "f<char>;y");
}

fn check_every_kernel_node(profile: &Arc<LoadedProfile>) {
    let short = graph(profile, "names=1&min_width=0.002");
    let is_kernel = |&node: &usize| short.frames[short.nodes.frame[node]].kind.0 == Some(crate::profile::Kind::Gpu);
    let kernel_nodes: Vec<usize> = (0..short.nodes.frame.len()).filter(is_kernel).collect();
    assert!(kernel_nodes.len() > 20);
    for node in kernel_nodes {
        let raw = graph(profile, &format!("names=raw&{}", click(&short, node)));
        let (caller, zoomed) = (short.nodes.parent[node] as usize, raw.nodes.frame[raw.focus_node]);
        assert_eq!((raw.focus_node, &raw.frame), (path_to(&short, node).len(), &raw.frames[zoomed].key.0));
        let siblings = graph(profile, &format!("names=raw&min_width=0&{}", click(&short, caller)));
        let name = &short.frames[short.nodes.frame[node]].name;
        let is_part = |&other: &usize| {
            crate::symbol::shorten(&siblings.frames[siblings.nodes.frame[other]].name, crate::symbol::Level::One)
                == *name
        };
        let children =
            (0..siblings.nodes.frame.len()).filter(|&other| siblings.nodes.parent[other] == siblings.focus_node as i64);
        assert_eq!(
            children.filter(is_part).map(|part| siblings.nodes.total[part]).next(),
            Some(raw.nodes.total[raw.focus_node])
        );
    }
}

#[test]
fn every_kernel_of_the_example_stays_selected_at_the_raw_level() {
    check_every_kernel_node(&open(fixture("examples/pytorch-train.json.gz")));
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads the corpus, which is absent")]
fn corpus_kernels_stay_selected_at_the_raw_level() {
    check_every_kernel_node(&open(unpacked(&corpus("kineto/cuda-h100-bert-with-stack.json.gz"))));
}

#[test]
fn a_zoom_outlives_the_preset_that_it_was_made_with() {
    let profile = open(
        "x (libc.so.6);main;y (libc.so.6);sort;compare 3\nx (libc.so.6);main;z (libc.so.6);sort;compare 9\nother;sort;compare 50",
    );
    let address = click_on(&graph(&profile, "preset=hide_libc"), "main;sort;compare");
    assert_eq!(zoomed(&profile, &address), "x;main;z;sort;compare");
    let address = click_on(&graph(&profile, "preset=hide_libc&invert=true"), "compare;sort;main");
    assert_eq!(zoomed(&profile, &format!("invert=true&{address}")), "compare;sort;z;main");
}

#[test]
fn a_zoom_whose_samples_are_left_out_does_not_move_to_other_calls() {
    let profile = open("main;sort;early 3\nmain;load;sort 9");
    let query = format!("filter=stack:name:not_equal:early&{}", click_on(&graph(&profile, ""), "main;sort"));
    assert_eq!((zoomed(&profile, &query), graph(&profile, &query).focus_is_cut_short), ("main".into(), Some(true)));
}

#[test]
fn a_librarys_a_files_and_a_groups_row_have_callers_and_callees_of_their_own() {
    let profile = open(
        "main (app.py:1);qsort (libc.so.6);msort (libc.so.6);less (app.py:9) 5\nmain (app.py:2);load (io.py:1);read (libc.so.6) 3",
    );
    let around = |key: String| {
        let sandwich = reports::sandwich::sandwich(&request(&profile, &format!("frame={key}"))).unwrap();
        [sandwich.callers, sandwich.callees].map(|graph| {
            let nodes = graph.nodes.frame.iter().zip(&graph.nodes.total);
            nodes.map(|(&frame, total)| format!("{} {total}", graph.frames[frame].name)).collect::<Vec<_>>().join(", ")
        })
    };
    let library = row_key(&profile, "by=binary", "libc.so.6");
    assert_eq!(around(library.clone()), ["libc.so.6 8, main 5, load 3, main 3", "libc.so.6 8, less 5"]);
    assert_eq!(around(row_key(&profile, "by=file", "io.py")), ["io.py 3, main 3", "io.py 3, read 3"]);
    let row = json!(reports::top::row(&request(&profile, ""), library.parse().unwrap()).unwrap());
    assert_eq!([&row["stands_for"], &row["self"], &row["total"]], [&json!("binary"), &json!(3), &json!(8)]);

    let trace = open(fixture("examples/pytorch-train.json.gz"));
    let grouped = graph(&trace, "group=thread");
    let query = format!("group=thread&frame={}", grouped.frames[1].key.0.as_ref().unwrap());
    let sandwich = reports::sandwich::sandwich(&request(&trace, &query)).unwrap();
    assert_eq!(
        (sandwich.callers.nodes.total, sandwich.callees.nodes.total[0]),
        (vec![grouped.nodes.total[1]], grouped.nodes.total[1])
    );
}

#[test]
fn a_table_says_where_the_selected_row_is() {
    let profile = open((1..=500).map(|n| format!("f{n} {n}\n")).collect::<String>());
    let query = format!("frame={}", row_key(&profile, "", "f20"));
    assert_eq!(
        [top(&profile, &query).frame_row, top(&profile, &format!("{query}&reverse=true")).frame_row],
        [Some(480), Some(19)]
    );
}

#[test]
fn an_inverted_graph_gives_each_functions_own_self_weight() {
    let inverted = graph(&open("main;sort;partition 155\nmain;sort 4"), "invert=true");
    let self_weights = inverted.frames.iter().zip(inverted.frame_weights.unwrap().self_weight);
    let self_weights: Vec<String> = self_weights.map(|(frame, weight)| format!("{} {weight}", frame.name)).collect();
    assert_eq!(self_weights, ["all 0", "partition 155", "sort 4", "main 0"]);
}

#[test]
fn a_filter_can_name_a_frame_as_it_is_shown() {
    let profile = open("main (a.py:3);void ns::f<std::vector<int>>(int);libcuda.so.575.57+0x10 3\nmain (b.py:4) 1");
    let left = |filter: &str| stacks(&profile, &format!("names=1&filter=frame:{filter}"));
    assert_eq!(left("name2:not_equal:NS::f<vector<…>>"), ["main 1", "main;[libcuda.so.575.57] 3"]);
    assert_eq!(left("name2:not_contains:f<vec"), left("name2:not_equal:ns::f<vector<…>>"));
    assert_eq!(left("name2:equal:main (b.py)"), ["(all frames hidden) 3", "main 1"]);
    assert_eq!(left("name2:equal:main:3"), ["(all frames hidden) 1", "main 3"]);
    assert_eq!(left("name2:not_equal:[libcuda.so]"), ["main 1", "main;ns::f 3"]);
    assert_eq!(left("library:not_equal:libcuda.so.1"), ["main 1", "main;ns::f 3"]);
}

#[test]
fn saved_rules_can_be_read_and_hold_in_another_profile() {
    let here = open("run (/a/app/main.py:1);run (/a/app/db.py:1);_Z5scaleIfEvPT_;go (libcuda.so.535.1) 3\nother 1");
    let there =
        open("run (/b/app/main.py:2);run (/b/app/db.py:2);void scale<float>(float*);go (libcuda.so.575.5) 3\nother 1");
    let key = |name: &str, file: Option<&str>| {
        let is_it = |row: &reports::top::FunctionRow| {
            row.frame.name == name && row.frame.file.0.as_ref().unwrap().as_deref() == file
        };
        top(&here, "").rows.into_iter().find(is_it).unwrap().frame.key.0.unwrap()
    };
    let (scale, other, run) = (key("scale<float>", None), key("other", None), key("run", Some("/a/app/db.py")));
    for (filter, rule) in [
        (format!("frame:key2:not_equal:{scale}"), "frame:name2:not_equal:scale<float>"),
        (format!("frame:key2:not_equal:{run}"), "frame:name2:not_equal:run (db.py)"),
        (format!("stack:key2:equal:{scale},{other}"), "stack:name2:matches:^(scale<float>|other)$"),
        ("frame:binary:not_equal:libcuda.so.535.1".into(), "frame:library:not_equal:libcuda.so"),
        ("frame:file:not_equal:/a/app/db.py".into(), r"frame:file:not_matches:(^|[/\\])db\.py$"),
    ] {
        let rules = json!(reports::rules::rules(&request(&here, &format!("filter={filter}"))).unwrap());
        assert_eq!(rules["filters"], json!([rule]));
        assert_eq!(stacks(&there, &format!("filter={rule}")), stacks(&here, &format!("filter={filter}")));
    }
}

#[test]
fn a_search_finds_files_libraries_and_mangled_names() {
    let profile = open("step (train.py:3);aten::addmm;cudaLaunch (libcudart.so.12);_Z5scaleIfEvPT_ 3\nidle 1");
    for (text, name) in
        [("TRAIN.py", "step"), ("libcudart", "cudaLaunch"), ("_Z5scale", "scale<float>"), ("addmm ", "aten::addmm")]
    {
        let found = graph(&profile, &format!("search={text}"));
        let search = found.search.unwrap();
        assert_eq!(
            (search.frames.iter().map(|&frame| found.frames[frame].name.as_str()).collect::<Vec<_>>(), search.total.0),
            (vec![name], 3.0)
        );
        let rows =
            reports::top::top(&request(&profile, ""), &PageRequest { text: text.into(), ..PageRequest::default() })
                .unwrap()
                .rows;
        assert_eq!((rows.len(), rows[0].frame.name.as_str()), (1, name));
    }
}

#[test]
fn matches_lead_to_every_node_however_narrow() {
    let profile = open("a;needle 3\nb;c;needle 1000000\nd;needle;e;needle 1\nf 9");
    let found = reports::matches::matches(&request(&profile, "search=needle"), 3).unwrap();
    let paths = found
        .matches
        .iter()
        .map(|found| graph(&profile, &format!("focus={}", found.focus)))
        .map(|graph| names_to(&graph, graph.focus_node));
    assert_eq!(
        (paths.collect::<Vec<_>>(), found.has_more),
        (vec!["b;c;needle".into(), "a;needle".into(), "d;needle".into()], true)
    );
}

const TRACE: &str = r#"{"schemaVersion": 1, "traceEvents": [
    {"ph": "X", "cat": "cpu_op", "name": "step", "pid": 1, "tid": 1, "ts": 0, "dur": 20},
    {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 1, "ts": 2, "dur": 2, "args": {"correlation": 1}},
    {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 1, "ts": 8, "dur": 3, "args": {"correlation": 2}},
    {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 2, "ts": 12, "dur": 1, "args": {"correlation": 3}},
    {"ph": "X", "cat": "kernel", "name": "add", "ts": 10, "dur": 4, "args": {"device": 0, "stream": 7, "correlation": 1}},
    {"ph": "X", "cat": "kernel", "name": "mul", "ts": 14, "dur": 2, "args": {"device": 0, "stream": 7, "correlation": 2}},
    {"ph": "X", "cat": "kernel", "name": "add", "ts": 20, "dur": 9, "args": {"device": 0, "stream": 7, "correlation": 3}}]}"#;

fn blocks(query: &str) -> Value {
    let tracks = reports::timeline::timeline(&request(&open(TRACE), query), 1000).unwrap().tracks;
    tracks
        .into_iter()
        .map(|track| {
            json!(
                track
                    .blocks
                    .start
                    .iter()
                    .zip(track.blocks.end)
                    .map(|(start, end)| [start / 1000, end / 1000])
                    .collect::<Vec<_>>()
            )
        })
        .collect()
}

#[test]
fn picking_a_kernel_leaves_its_launch_on_the_host_at_its_whole_length() {
    assert_eq!(blocks("filter=stack:name:equal:mul"), json!([[[0, 20], [8, 11]], [], [[14, 16]]]));
}

#[test]
fn a_threads_label_chooses_the_device_work_that_it_launched() {
    assert_eq!(stacks(&open(TRACE), "label=thread=2"), ["cudaLaunchKernel;add 9000"]);
    assert_eq!(blocks("label=thread=2"), json!([[[12, 13]], [[20, 29]]]));
    let rows = json!(kernels(&open(TRACE), "group=thread&detail=basic").rows);
    assert_eq!(rows[0], json!({"name": "add", "group": {"thread": "2"}, "count": 1, "total": 9000}));
    assert_eq!(rows[1], json!({"name": "add", "group": {"thread": "1"}, "count": 1, "total": 4000}));
}

#[test]
fn under_a_range_every_figure_of_a_kernel_is_clipped() {
    let table = json!(kernels(&open(TRACE), "from=13000&to=22000"));
    let figures = ["count", "total", "mean", "min", "max"].map(|name| table["rows"][0][name].as_i64().unwrap());
    assert_eq!((figures, &table["clipped_count"]), ([2, 3000, 1500, 1000, 2000], &json!(2)));
}

#[test]
fn a_search_weighs_the_same_at_every_name_level() {
    let profile = open("main;void k<Silu>() 4\nmain;void k<Add>() 12");
    for level in ["1", "2", "raw"] {
        assert_eq!(graph(&profile, &format!("search=silu&names={level}")).search.unwrap().total.0, 4.0);
    }
}
