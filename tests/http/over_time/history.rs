//! The history of uploads, the changes in it, and the gate that judges by it.

use rand::{Rng, SeedableRng};
use serde_json::json;

use super::pushes::{NOON, push, totals};
use crate::harness::{Server, emberview};

/// A run with up to 3% noise on each function. `parse` is about 14% of it, times `slowdown`.
fn run(seed: u64, slowdown: f64) -> String {
    let mut random = rand::rngs::StdRng::seed_from_u64(seed);
    let stacks =
        [("main;parse;malloc (libc.so.6)", 1400.0 * slowdown), ("main;draw<int>", 5000.0), ("main;save", 3600.0)];
    stacks.map(|(stack, weight)| format!("{stack} {:.0}\n", weight * random.random_range(0.97..1.03))).concat()
}

fn upload_commits(server: &Server, count: u64, first_slow: u64) -> Vec<String> {
    let upload = |commit| {
        let profile = run(commit, if commit < first_slow { 1.0 } else { 1.5 });
        server.upload(&format!("tag=branch=main&tag=commit=c{commit}"), profile)
    };
    (0..count).map(upload).collect()
}

#[test]
fn the_commit_that_made_a_function_slower_is_found_after_presets() {
    let server = Server::start(&[]);
    let ids = upload_commits(&server, 30, 18);
    let changes = |view: &str| server.get(&format!("history?tag=branch=main&{view}")).json()["changes"].clone();
    assert_eq!([&changes("")[0]["name"], &changes("")[0]["callees"][0]["name"]], ["parse", "malloc"]);
    let found = changes("preset=hide_libc");
    let [change] = &found.as_array().unwrap()[..] else { panic!("{found}") };
    assert_eq!([&change["name"], &change["profile"], &change["base"]], ["parse", &ids[18], &ids[17]]);
    let ratio = change["after"].as_f64().unwrap() / change["before"].as_f64().unwrap();
    assert!((1.45..1.55).contains(&ratio), "{change}");
    assert_eq!(changes("filter=stack:name:contains:draw"), json!([]));
}

#[test]
fn points_are_in_the_order_of_their_times_and_then_of_their_uploads() {
    let server = Server::start(&[]);
    for (day, weight) in [(3, 1), (1, 20), (2, 4000), (2, 300)] {
        let stacks = format!("main;work<int> {weight}\nmain;work<char> {weight}\n");
        server.upload(&format!("tag=suite=a&tag=day={day}&time=2026-01-0{day}T00:00:00Z"), stacks);
    }
    server.upload("tag=suite=b", "main 5");
    assert_eq!(totals(&server, "tag=suite=a"), [40.0, 8000.0, 600.0, 2.0]);
    assert_eq!(totals(&server, "tag=suite=a&since=2026-01-02T00:00:00Z&until=2026-01-03T00:00:00Z"), [8000.0, 600.0]);
    let one_function = server.get("history?tag=suite=a&limit=1&names=1&function=work").json();
    assert_eq!([&one_function["points"][0]["found"], &one_function["functions"][0]["self"][0]], [2, 2]);

    let id = server.post("merges", json!({"tag": ["suite=a"], "until": "2026-01-03T00:00:00Z"})).string("id");
    assert_eq!(server.folded(&id, "names=1&group=day"), "2;main;work 8600\n1;main;work 40\n");
    server.get("history?tag=suite=a&since=yesterday").is_refusal(400, "invalid_value", "2026-01-31T12:00:00Z");
    server.get("history?tag=suite=a&metric=cpu").is_refusal(400, "unknown_metric", "samples");
}

#[test]
fn a_change_in_pushes_comes_with_two_ranges_of_equal_length() {
    let server = Server::start(&[]);
    for minute in 0..20 {
        for start in (0..60).step_by(10) {
            let second = 60 * minute + start;
            push(&server, "shop", second, run(second as u64, if minute < 14 { 1.0 } else { 1.5 }));
        }
    }
    let history = server.get("history?tag=service_name=shop").json();
    let [change] = &history["changes"].as_array().unwrap()[..] else { panic!("{history}") };
    let at = |minute: &str| format!("2026-01-31T12:{minute}:00Z");
    assert_eq!([&change["profile"], &change["time"]], [&json!(null), &json!(at("14"))]);
    assert_eq!(
        change["ranges"],
        json!({"base_since": at("08"), "base_until": at("14"), "since": at("14"), "until": at("20")})
    );
}

#[test]
fn the_gate_names_the_function_that_grew_beyond_its_noise() {
    let server = Server::start(&[]);
    let gate = |profile: String, flags: &[&str]| {
        let path = server.store.directory.path().join("new.folded");
        std::fs::write(&path, profile).unwrap();
        let mut diff = emberview();
        diff.args(["diff", "--base-tag", "branch=main", "--preset", "hide_libc", "--server", &server.url]);
        let output = diff.arg(path).args(flags).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let (code, text) = gate(run(99, 1.5), &[]);
    assert!(code == 2 && text.contains("branch=main"), "{text}");
    server.upload("tag=branch=master", run(0, 1.0));
    let (code, text) = gate(run(99, 10.0), &[]);
    assert!(code == 2 && text.contains("branch=master"), "{text}");

    upload_commits(&server, 1, 1);
    let (code, text) = gate(run(99, 1.5), &[]);
    assert!(code == 0 && text.contains("Not judged"), "{text}");
    assert_eq!(gate(run(99, 10.0), &["--fail-above", "50"]).0, 1);

    upload_commits(&server, 20, 20);
    let (code, text) = gate(run(99, 1.5), &["--markdown", "--fail-above", "10"]);
    assert!(code == 1 && text.contains("- ` parse ` is") && !text.contains("- ` draw"), "{text}");
    for (profile, flags, expected) in [
        (run(98, 1.0), &[][..], 0),
        (run(98, 1.0).replace("save", "store"), &[], 0),
        (run(98, 1.0) + "main;new 500\n", &[], 1),
        (run(99, 1.5), &["--ignore-below", "10"], 0),
        (run(99, 1.5), &["--ignore-below", "10", "--fail-above", "1"], 1),
        (run(99, 1.5), &["--filter", "stack:name:contains:absent"], 2),
    ] {
        let (code, text) = gate(profile, flags);
        assert_eq!(code, expected, "{text}");
    }
}

#[test]
fn a_gap_and_then_a_short_stretch_of_pushes_is_no_change() {
    let server = Server::start(&[]);
    for minute in (0..360).chain(420..422) {
        let from = NOON + 60 * minute;
        server.send("POST", &format!("/ingest?name=shop&from={from}&until={}", from + 60), run(minute as u64, 1.0));
    }
    let history = server.get("history?tag=service_name=shop").json();
    assert_eq!([&history["changes"], &history["points"][36]["is_partial"]], [&json!([]), &json!(true)]);
}

#[test]
fn a_functions_chart_has_only_its_own_changes_at_any_name_level() {
    let server = Server::start(&[]);
    upload_commits(&server, 12, 8);
    let history = server.get("history?tag=branch=main&function=draw%3Cint%3E&names=1").json();
    assert_eq!([&history["functions"][0]["name"], &history["changes"]], [&json!("draw"), &json!([])]);
}

/// Three steps, each of a kernel of 100 µs and then so many in which the GPU is idle.
fn trace(idle: u64) -> String {
    let events = (0..3).flat_map(|step| {
        let (start, length) = (step * (100 + idle), 100 + idle);
        let arguments = json!({"correlation": step + 1, "device": 0, "stream": 7});
        [
            json!({"ph": "X", "cat": "user_annotation", "name": format!("ProfilerStep#{step}"), "pid": 1, "tid": 1, "ts": start, "dur": length}),
            json!({"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 1, "ts": start + idle - 2, "dur": 1, "args": arguments}),
            json!({"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": start + idle, "dur": 100, "args": arguments}),
        ]
    });
    json!({"traceEvents": events.collect::<Vec<_>>()}).to_string()
}

#[test]
fn step_time_and_idle_time_are_charted_and_gated() {
    let server = Server::start(&[]);
    [50, 51, 49, 50, 50].iter().for_each(|&idle| drop(server.upload("tag=branch=main", trace(idle))));
    assert_eq!(totals(&server, "tag=branch=main&metric=step_time"), [150e3, 151e3, 149e3, 150e3, 150e3]);
    let gate = |idle: u64, flags: &str| {
        let path = server.store.directory.path().join("new.json");
        std::fs::write(&path, trace(idle)).unwrap();
        let mut diff = emberview();
        diff.args(["diff", "--base-tag", "branch=main", "--server", &server.url]).args(flags.split_whitespace());
        diff.arg(path).output().unwrap().status.code().unwrap()
    };
    let limits = ["", "--metric step_time", "--fail-step-above 30", "--fail-step-above 40", "--fail-idle-above 50"];
    assert_eq!(limits.map(|flags| gate(100, flags)), [0, 1, 1, 0, 1]);
    assert_eq!(limits.map(|flags| gate(50, flags)), [0; 5]);
}

#[test]
fn a_range_numbers_its_lines_as_its_latest_version_does() {
    let server = Server::start(&[]);
    let versions = [("old", 2, "def work():\n    hot()\n"), ("new", 4, "import os\n\ndef work():\n    hot()\n")];
    for (folder, line, text) in versions {
        let id = server.upload("tag=branch=main", format!("main;work (/ci/{folder}/app.py:{line}) 5\n"));
        server.send("PUT", &format!("profiles/{id}/sources?path=/ci/{folder}/app.py"), text).json();
    }
    let range = server.post("history/ranges", json!({"tag": ["branch=main"]})).string("id");
    let source = server.get(&format!("profiles/{range}/source")).json();
    let hot: Vec<_> =
        source["lines"].as_array().unwrap().iter().filter(|line| line["self"].as_f64() > Some(0.0)).collect();
    assert_eq!((hot.len(), &hot[0]["text"], &hot[0]["self"]), (1, &json!("    hot()"), &json!(10)));
}
