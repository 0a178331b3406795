//! Calls, markers and counters, as a trace recorded them. The traces here are synthetic, with times in microseconds.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::testing::{archive, corpus, fixture, open, request, stacks, top, unpacked};
use crate::view::LoadedProfile;
use crate::view::reports::arguments::arguments;
use crate::view::reports::timeline::timeline;

fn span(name: &str, start: i64, duration: i64) -> Value {
    json!({"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": start, "dur": duration})
}

fn trace(events: &[Value]) -> String {
    json!({"traceEvents": events}).to_string()
}

fn reply(profile: &Arc<LoadedProfile>, query: &str) -> Value {
    json!(timeline(&request(profile, query), 1000).unwrap())
}

/// The blocks of all `tracks`, each as `name depth start..end`, in whole microseconds and sorted.
fn spell_blocks(tracks: &Value, name_of: impl Fn(usize) -> Value) -> Vec<String> {
    let mut blocks = Vec::new();
    for track in tracks.as_array().unwrap() {
        for (at, frame) in track["frame"].as_array().unwrap().iter().enumerate() {
            let name = frame.as_u64().map_or("(short)".into(), |frame| name_of(frame as usize));
            let [start, end] = ["start", "end"].map(|column| track[column][at].as_i64().unwrap() / 1000);
            blocks.push(format!("{} {} {start}..{end}", name.as_str().unwrap(), track["depth"][at]));
        }
    }
    blocks.sort();
    blocks
}

fn blocks(profile: &Arc<LoadedProfile>, query: &str) -> Vec<String> {
    let reply = reply(profile, query);
    spell_blocks(&reply["tracks"], |frame| reply["frames"][frame]["name"].clone())
}

fn markers(profile: &Arc<LoadedProfile>, query: &str) -> Vec<String> {
    let reply = reply(profile, query);
    spell_blocks(&reply["marker_tracks"], |name| reply["marker_names"][name].clone())
}

fn calls(profile: &Arc<LoadedProfile>, query: &str) -> Vec<String> {
    let rows = top(profile, &format!("sort=count&{query}")).rows;
    rows.iter().map(|row| format!("{} {}", row.frame.name, row.calls.unwrap_or(0))).collect()
}

#[test]
fn calls_that_follow_each_other_stay_apart_and_are_counted() {
    let profile = open(trace(&[span("f", 0, 100), span("f", 100, 100), span("f", 200, 100), span("g", 210, 20)]));
    assert_eq!(blocks(&profile, ""), ["f 0 0..100", "f 0 100..200", "f 0 200..300", "g 1 210..230"]);
    assert_eq!(calls(&profile, ""), ["f 3", "g 1"]);
    assert_eq!(calls(&profile, "from=100000&to=205000"), ["f 2"]);
    assert_eq!(calls(&profile, "filter=stack:name:equal:g"), ["f 1", "g 1"]);
    assert_eq!(blocks(&profile, "filter=stack:name:equal:g"), ["f 0 200..300", "g 1 210..230"]);
    assert_eq!(blocks(&profile, "filter=frame:name:not_equal:f"), ["g 0 210..230"]);
}

#[test]
fn a_call_keeps_its_length_however_far_the_range_zooms_in() {
    let short_calls = (0..30_000).map(|at| span("step", 2 * at, 1));
    let profile = open(trace(&short_calls.chain([span("main", 0, 60_000)]).collect::<Vec<_>>()));
    assert_eq!(blocks(&profile, "from=30000500&to=30001500"), ["main 0 0..60000", "step 1 30000..30001"]);
}

#[test]
fn a_short_range_has_the_kernel_that_began_long_before_it() {
    let kernel = |name: &str, start, duration| {
        with(
            with(span(name, start, duration), "cat", "kernel"),
            "args",
            json!({"device": 0, "stream": 7, "correlation": start + 1}),
        )
    };
    let short_kernels = (1..100).map(|at| kernel(&format!("k{at}"), 10 * at, 5));
    let profile = open(trace(&short_kernels.chain([kernel("long", 0, 903)]).collect::<Vec<_>>()));
    let range = "from=902000&to=912000";
    let in_range = |name: &str, weight: u32| format!("(launch not in the file);{name} {weight}");
    assert_eq!(stacks(&profile, range), [in_range("k90", 3000), in_range("k91", 2000), in_range("long", 1000)]);
    assert_eq!(reply(&profile, range)["matched"], 6000);
}

#[test]
fn spans_that_overlap_in_turn_share_two_rows_and_recursion_collapses() {
    let profile = open(trace(&[span("a", 0, 20), span("b", 10, 20), span("c", 25, 20), span("c", 32, 5)]));
    assert_eq!(blocks(&profile, ""), ["a 0 0..20", "b 1 10..30", "c 0 25..45", "c 1 32..37"]);
    assert_eq!(blocks(&profile, "collapse=true"), ["a 0 0..20", "b 1 10..30", "c 0 25..45"]);
}

#[test]
fn a_block_has_the_arguments_of_its_begin_and_its_end() {
    let edge = |phase, ts, args| json!({"ph": phase, "name": "read", "pid": 1, "tid": 1, "ts": ts, "args": args});
    let profile =
        open(trace(&[edge("B", 5, json!({"path": "a\"b", "Ev Idx": 4})), edge("E", 9, json!({"bytes": [1]}))]));
    let events = arguments(&request(&profile, ""), 0, &(0..4000)).unwrap();
    assert_eq!(json!(events)["events"], json!([{"name": "read", "arguments": {"path": "a\"b", "bytes": [1]}}]));
}

#[test]
fn markers_and_counters_keep_their_times_from_the_first_sample() {
    let event = |phase, name, ts, id, args| json!({"ph": phase, "name": name, "pid": 1, "tid": 1, "ts": ts, "id": id, "args": args});
    let none = || Value::Null;
    let profile = open(trace(&[
        span("main", 100, 100),
        event("i", "start", 90, none(), none()),
        event("b", "fetch", 110, json!("0x1"), none()),
        event("b", "fetch", 120, json!("0x2"), none()),
        event("e", "fetch", 130, json!("0x1"), none()),
        event("e", "fetch", 160, json!("0x2"), none()),
        event("b", "lost", 170, json!(3), none()),
        event("C", "heap", 150, none(), json!({"used": 7.5})),
        event("C", "heap", 80, none(), json!({"used": 2})),
        event("O", "snapshot", 150, json!(1), none()),
    ]));
    assert_eq!(markers(&profile, ""), ["fetch 0 10..30", "fetch 1 20..60", "start 0 -10..-10"]);
    assert_eq!(markers(&profile, "from=40000"), ["fetch 0 20..60"]);
    let counter = &reply(&profile, "")["counters"][0];
    assert_eq!(
        [&counter["name"], &counter["time"], &counter["value"]],
        [&json!("heap used · 1"), &json!([-20_000, 50_000]), &json!([2.0, 7.5])]
    );
    assert_eq!(reply(&profile, "from=60000")["counters"][0]["value"], json!([7.5]));
    assert_eq!((profile.profile.duration, stacks(&profile, "")), (100_000, vec!["main 100000".into()]));
    let warnings = &profile.profile.about.warnings;
    assert!(
        warnings.len() == 2 && warnings[0].contains("snapshots") && warnings[1].contains("never end: 1"),
        "{warnings:?}"
    );
}

#[test]
fn pytorchs_memory_events_are_counters_that_keep_their_peaks() {
    let allocation = |ts: f64, total| json!({"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": ts, "args": {"Device Type": 1, "Device Id": 0, "Total Allocated": total}});
    let profile = open(trace(&[
        span("main", 0, 1000),
        allocation(5.1, 10),
        allocation(5.2, 900),
        allocation(5.3, 40),
        allocation(5.4, 20),
    ]));
    let counter = &reply(&profile, "")["counters"][0];
    assert_eq!(
        [&counter["name"], &counter["unit"], &counter["value"]],
        [&json!("Memory allocated on device 0 · 1"), &json!("bytes"), &json!([10.0, 900.0, 20.0])]
    );
}

#[test]
fn the_firefox_profilers_markers_read_alike_as_columns_and_as_rows() {
    let as_columns = json!({"name": [1, 2, 3, 3], "startTime": [1, 2, 5, null], "endTime": [null, 4, null, 8], "phase": [0, 1, 2, 3], "data": [null, {"type": "GC"}, {}, null], "length": 4});
    let as_rows = json!({"schema": {"name": 0, "time": 1, "data": 2}, "data": [[1, 1], [2, 4, {"startTime": 2, "endTime": 4}], [3, 5, {"interval": "start"}], [3, 8, {"interval": "end"}]]});
    for table in [as_columns, as_rows] {
        let thread = json!({
            "name": "main", "stringArray": ["f", "click", "gc", "paint"], "markers": table,
            "samples": {"stack": [0, 0], "time": [0, 10]}, "stackTable": {"frame": [0], "prefix": [null]},
            "frameTable": {"func": [0]}, "funcTable": {"name": [0]},
        });
        let profile = open(json!({"meta": {"interval": 1}, "libs": [], "threads": [thread]}).to_string());
        assert_eq!(markers(&profile, ""), ["click 0 1000..1000", "gc 0 2000..4000", "paint 0 5000..8000"]);
    }
}

#[test]
fn parts_of_a_merge_keep_their_offsets_only_where_they_overlap() {
    let [first, second, later] =
        [("a", 1000), ("b", 1060), ("c", 5000)].map(|(name, start)| trace(&[span(name, start, 100)]));
    let merge = open(archive(&[("second", &second), ("later", &later), ("first", &first)]));
    assert_eq!(blocks(&merge, ""), ["a 0 0..100", "b 0 60..160", "c 0 0..100"]);
}

#[test]
fn processes_that_share_a_correlation_id_keep_their_own_kernels() {
    let process = |pid: u32, launched: u32, kernel_pid: u32, start: u32| {
        [
            json!({"ph": "X", "cat": "cpu_op", "name": format!("op{pid}"), "pid": pid, "tid": pid, "ts": launched, "dur": 2}),
            json!({"ph": "X", "cat": "cuda_runtime", "name": "launch", "pid": pid, "tid": pid, "ts": launched, "dur": 1, "args": {"correlation": 5}}),
            json!({"ph": "X", "cat": "kernel", "name": format!("k{pid}"), "pid": kernel_pid, "tid": 7, "ts": start, "dur": 1, "args": {"correlation": 5}}),
        ]
    };
    for (first, second, is_guess) in [
        (process(10, 0, 0, 5), process(20, 50, 0, 55), false),
        (process(10, 0, 10, 90), process(20, 3, 20, 8), false),
        (process(10, 0, 0, 8), process(20, 3, 1, 9), true),
    ] {
        let profile = open(trace(&[first, second].concat()));
        assert_eq!(stacks(&profile, ""), ["op10;launch;k10 1000", "op20;launch;k20 1000"]);
        assert_eq!(!profile.profile.about.warnings.is_empty(), is_guess);
    }
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads the corpus, which is absent")]
fn corpus_traces_show_their_calls_whole_and_their_ranks_in_step() {
    let lengths = |file: &str, query: &str, name: &str| -> Vec<i64> {
        let length = |block: &String| {
            let (start, end) = block.strip_prefix(name)?.rsplit(' ').next()?.split_once("..")?;
            Some(end.parse::<i64>().ok()? - start.parse::<i64>().ok()?)
        };
        blocks(&open(unpacked(&corpus(file))), query).iter().filter_map(length).collect()
    };
    let main = lengths("kineto/rocm-mi300-resnet-rccl-with-stack.json.gz", "from=8690079&to=8776980", "main ");
    assert_eq!(main.iter().map(|length| (length + 50) / 100).collect::<Vec<_>>(), [869]);
    let steps = lengths("kineto/cuda-old-call-stack-resnet50.json.gz", "", "ProfilerStep");
    assert_eq!((steps.len(), (steps.iter().sum::<i64>() + 50) / 100), (6, 8382));

    let ranks = ["rank-0", "rank-1"]
        .map(|rank| String::from_utf8(unpacked(&corpus(&format!("kineto/ranks/{rank}.json.gz")))).unwrap());
    let merge = open(archive(&[("0", &ranks[0]), ("1", &ranks[1])]));
    let first_start = |source: &str| {
        let profile = &merge.profile;
        let of_source = profile.series.iter().filter(|series| profile.label(&series.labels, "source").eq([source]));
        of_source.filter_map(|series| series.starts().first().copied()).min()
    };
    assert_eq!([first_start("0"), first_start("1")], [Some(0), Some(192_000)]);
    // Each recording began long before its first call.
    assert_eq!(
        markers(&merge, "")
            .iter()
            .filter(|marker| marker.starts_with("PyTorch Profiler"))
            .map(|marker| marker.split([' ', '.']).nth(4).unwrap())
            .collect::<Vec<_>>(),
        ["-851992", "-852545"]
    );
}

#[test]
fn too_many_markers_leave_the_rest_of_the_timeline_and_a_warning() {
    let instants = (1..9).map(|at| json!({"ph": "i", "name": "tick", "pid": 1, "tid": 1, "ts": 10 * at}));
    let mut request = request(&open(trace(&instants.chain([span("main", 0, 100)]).collect::<Vec<_>>())), "");
    request.limits.max_nodes = Some(5);
    let reply = json!(timeline(&request, 1000).unwrap());
    assert_eq!([&reply["tracks"][0]["end"], &reply["marker_tracks"]], [&json!([100_000]), &json!([])]);
    assert!(reply["warnings"][0].as_str().unwrap().contains("--max-nodes"));
}

fn edge(phase: &str, name: &str, time: i64) -> Value {
    json!({"ph": phase, "name": name, "pid": 1, "tid": 1, "ts": time})
}

fn with(mut event: Value, field: &str, value: impl Into<Value>) -> Value {
    event[field] = value.into();
    event
}

#[test]
fn a_child_that_is_written_before_its_parent_stays_inside_it_whatever_its_category() {
    let events = [span("child", 0, 10), span("parent", 0, 10), span("child", 21, 5), span("parent", 20, 10)];
    for category in ["", "app"] {
        let profile = open(trace(&events.clone().map(|event| with(event, "cat", category))));
        assert_eq!(stacks(&profile, ""), ["parent 5000", "parent;child 15000"]);
    }
}

#[test]
fn a_span_that_never_ends_lasts_until_an_instant_and_an_overlay_closes_only_itself() {
    let sync = |phase, time| with(edge(phase, "sync", time), "cat", "cuda_sync");
    let profile = open(trace(&[edge("B", "outer", 0), sync("B", 2), sync("E", 4), edge("i", "Profile", 100)]));
    assert_eq!(blocks(&profile, ""), ["outer 0 0..100"]);
    assert_eq!(markers(&profile, ""), ["Profile 0 100..100", "sync 0 2..4"]);
}

#[test]
fn scopes_keep_asynchronous_spans_apart_and_ids_keep_threads_apart() {
    let scoped = |phase, time, scope| with(with(edge(phase, "get", time), "id", 1), "scope", scope);
    let named = |tid| with(with(edge("M", "thread_name", 0), "tid", tid), "args", json!({"name": "pool-12"}));
    let profile = open(trace(&[
        span("main", 0, 100),
        with(span("main", 0, 30), "tid", 2),
        named(1),
        named(2),
        scoped("b", 10, "A"),
        scoped("b", 20, "B"),
        scoped("e", 30, "A"),
        scoped("e", 90, "B"),
    ]));
    assert_eq!(markers(&profile, ""), ["get 0 10..30", "get 1 20..90"]);
    assert_eq!(stacks(&profile, "label=thread=pool-12 2"), ["main 30000"]);
}

#[test]
fn samples_that_share_their_times_still_make_a_block() {
    let samples = [0, 0, 0, 1000, 1000, 1000, 2000].map(|time| json!({"pid": 1, "tid": 1, "ts": time, "sf": 1}));
    let profile = open(json!({"traceEvents": [], "stackFrames": {"1": {"name": "f"}}, "samples": samples}).to_string());
    assert_eq!(blocks(&profile, ""), ["f 0 0..3000"]);
}

#[test]
fn a_call_graph_has_each_functions_calls_unless_a_stack_filter_takes_some() {
    let profile = open(
        "events: Ir\nfn=main\n1 5\ncfn=f\ncalls=3 1\n1 30\ncfn=g\ncalls=2 1\n1 24\nfn=g\n1 4\ncfn=f\ncalls=4 1\n1 20\nfn=f\n1 50\n",
    );
    assert_eq!(calls(&profile, ""), ["f 7", "g 2", "main 0"]);
    assert!(!top(&profile, "filter=stack:name:equal:g").has_calls);
    assert_eq!(calls(&open(fixture("recorded/cprofile.pstats.gz")), "")[0], "<genexpr> 488000");
}

#[test]
fn a_firefox_counter_adds_up_its_changes_in_every_version() {
    let columns = json!({"timeDeltas": [1, 1, 1], "count": [100, 50, -30]});
    let rows = json!({"schema": {"time": 0, "count": 1}, "data": [[1, 100], [2, 50], [3, -30]]});
    for (key, samples) in [
        ("samples", columns.clone()),
        ("sampleGroups", json!([{"samples": columns}])),
        ("sample_groups", json!({"samples": rows})),
    ] {
        let mut file: Value = serde_json::from_slice(&fixture("synthetic/firefox.json")).unwrap();
        file["counters"] = json!([{"name": "malloc", "category": "Memory", key: samples}]);
        let counter = reply(&open(file.to_string()), "")["counters"][0].take();
        assert_eq!((&counter["unit"], &counter["value"]), (&json!("bytes"), &json!([100.0, 150.0, 120.0])), "{key}");
    }
}
