//! The overview of the traces in `../shared/corpus`. These tests are skipped where that folder is absent.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{column, is_noticed, kinds, micros, operator_table, overview};
use crate::testing::{archive, comparison, corpus, kernels, open, top, unpacked};
use crate::view::LoadedProfile;
use crate::view::reports::utilization::utilization;

fn load(file: &str) -> Arc<LoadedProfile> {
    open(unpacked(&corpus(file)))
}

fn answers(file: &str) -> Vec<Value> {
    serde_json::from_slice(&unpacked(&corpus(file))).unwrap()
}

fn first_finding(file: &str) -> Value {
    overview(&load(file), "")["findings"][0].clone()
}

/// Whether no finding is about waiting.
fn is_of_busy_device(reply: &Value) -> bool {
    kinds(reply).as_array().unwrap().iter().all(|kind| kind == "small_kernels" || kind == "below_roof")
}

fn says(finding: &Value, words: &str) -> bool {
    finding["text"].as_str().unwrap().contains(words)
}

/// In microseconds.
fn total_of(profile: &Arc<LoadedProfile>, query: &str, name_start: &str) -> i64 {
    top(profile, query).rows.iter().find(|row| row.frame.name.starts_with(name_start)).unwrap().total.0 as i64 / 1000
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn the_times_of_work_are_exact() {
    let entries = answers("utilization.json");
    assert!(entries.len() >= 12);
    // The answers for this trace count a kernel from before its span, and lack its server's step.
    for entry in entries.iter().filter(|entry| entry["file"] != "kineto/rocm-hip-graph-sglang-with-stack.json.gz") {
        let file = entry["file"].as_str().unwrap();
        let reply = overview(&load(file), "");
        let of_work = ["device", "compute", "communication", "exposed_communication", "exposed_copy"];
        for (list, fields) in [("devices", &of_work[..]), ("steps", &["step", "duration", "gpu_time"])] {
            for field in fields {
                assert_eq!(column(&reply[list], field), column(&entry[list], field), "{file}: {list} {field}");
            }
        }
        assert_eq!(reply["devices"][0]["peak_memory"], entry["peak_memory"], "{file}");
    }
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn steps_and_busy_shares_are_what_the_device_did() {
    let entries: Vec<Value> =
        answers("models/answers.json").into_iter().filter(|entry| entry["busy"].is_number()).collect();
    assert!(entries.len() >= 17);
    for entry in entries {
        let file = entry["file"].as_str().unwrap();
        let profile = load(file);
        let reply = overview(&profile, "");
        let number = |value: &Value| value.as_f64().unwrap();
        let times = |list: &Value| list.as_array().unwrap().iter().map(number).collect::<Vec<_>>();
        let (ours, theirs) = (times(&column(&reply["steps"], "time")), times(&entry["step_times"]));
        // Some files have digits below a nanosecond.
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 2.0;
        assert!(ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_close), "{file}: {ours:?}");
        assert!(is_close((&number(&reply["step_time"]), &number(&entry["step_time"]))), "{file}");
        let (idle, span) = (number(&reply["devices"][0]["idle"]), number(&reply["devices"][0]["span"]));
        assert!((1.0 - idle / span - number(&entry["busy"])).abs() <= 0.00051, "{file}");
        let summary = top(&profile, "metric=gpu_idle").summary;
        assert_eq!([summary.matched.0, summary.total.0], [idle; 2], "{file}");
    }
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn a_servers_steps_have_phases_and_tokens() {
    for (file, phase, tokens) in [("vllm-decode", "decode", 32), ("sglang-prefill", "prefill", 15_360)] {
        let reply = overview(&load(&format!("models/{file}.json.gz")), "");
        assert_eq!([&reply["steps"][0]["phase"], &reply["steps"][0]["tokens"]], [&json!(phase), &json!(tokens)]);
        assert!(is_of_busy_device(&reply), "{}", kinds(&reply));
    }
    let reply = overview(&load("faults/server-steps.json"), "");
    assert_eq!(
        [column(&reply["phases"], "step_count"), reply["step_time"].clone()],
        [json!([1, 3, 1]), json!(5_000_000)]
    );
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn a_slower_all_reduce_lengthens_its_step_by_communication_alone() {
    let [slower, original] =
        ["models/resnet-slower-all-reduce.json.gz", "kineto/rocm-mi300-resnet-rccl-with-stack.json.gz"].map(load);
    let reply = json!(utilization(&comparison(&slower, &original, "label=step=16")).unwrap());
    let growth = |field| micros(&reply["devices"][0], [field])[0] - micros(&reply["base"]["devices"][0], [field])[0];
    assert!((7900..8000).contains(&growth("span")) && (growth("span") - growth("exposed_communication")).abs() < 50);
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn ranks_wait_only_for_their_own_partners() {
    let waits = |file: &str| {
        let reply = overview(&load(&format!("faults/{file}")), "");
        (column(&reply["devices"], "collective_wait"), reply["straggler"].clone())
    };
    for file in ["custom-allreduce.tar.gz", "expert-parallel.tar.gz", "merged-ranks.json"] {
        assert_eq!(waits(file), (json!([20_000_000, 0]), json!("1")), "{file}");
    }
    for (file, rank_count) in [
        ("same-group-name.tar.gz", 4),
        ("two-groups.sqlite", 4),
        ("shifted-seq.tar.gz", 2),
        ("visible-devices.sqlite", 2),
    ] {
        assert_eq!(waits(file), (json!(vec![0; rank_count]), Value::Null), "{file}");
    }
    assert_eq!(waits("mild-straggler.tar.gz").1, "1");
    let pipeline = overview(&load("faults/pipeline.tar.gz"), "");
    assert_eq!(pipeline["devices"][1]["collective_wait"], 18_550_000);
    assert_eq!(
        [&pipeline["collectives"][0]["name"], &pipeline["collectives"][0]["bytes_per_second"]],
        [&json!("send"), &json!(41_943_040_000_i64)]
    );
    let texts =
        [0, 1].map(|rank| String::from_utf8(unpacked(&corpus(&format!("kineto/ranks/rank-{rank}.json.gz")))).unwrap());
    let two_of_many = open(archive(&[("0", &texts[0]), ("1", &texts[1])]));
    assert_eq!(column(&overview(&two_of_many, "")["devices"], "collective_wait"), json!([0, 0]));
    assert!(is_noticed(&two_of_many, "not one group"));
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn a_finding_says_only_what_the_trace_shows() {
    assert!(overview(&load("models/timesformer-h100.json.gz"), "")["findings"].to_string().contains("preprocess"));
    let eager = first_finding("models/vllm-eager-b200.json.gz");
    assert!(eager["kind"] == "launch_bound" && eager["code"].is_null() && says(&eager, "nn.Module"), "{eager}");
    let compiled = first_finding("models/diffusion-compiled.json.gz");
    assert!(says(&compiled, "as a graph") && !says(&compiled, "compiler"), "{compiled}");
    let first_launches = first_finding("models/first-launches.json.gz");
    assert!(
        first_launches["kind"] == "first_use" && (975_000..980_000).contains(&micros(&first_launches, ["time"])[0])
    );
    for file in [
        "models/qwen-h100.json.gz",
        "models/sglang-decode-capture.json.gz",
        "models/vllm-decode-capture.json.gz",
        "kineto/rocm-hip-graph-sglang-with-stack.json.gz",
        "faults/graph-replays-lost.json",
    ] {
        assert!(is_of_busy_device(&overview(&load(file), "")), "{file}");
    }
    assert!(is_noticed(&load("faults/graph-replays-lost.json"), "8 of 10"));
    assert!(is_noticed(&load("faults/whole-graphs.sqlite"), "99% of the device time"));
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn the_recorders_faults_are_mended() {
    for case in answers("faults/cases.json").iter().take(2) {
        let table = top(&load(&format!("faults/{}", case["file"].as_str().unwrap())), "");
        assert_eq!(json!(table.summary.total), case["total"]);
        for (name, weight) in case["self"].as_object().unwrap() {
            assert_eq!(json!(table.rows.iter().find(|row| row.frame.name == *name).unwrap().self_weight), *weight);
        }
    }
    assert_eq!(total_of(&load("faults/unclosed-c-calls-gpu.json"), "", "<built-in"), 4500);
    for file in ["faults/backward-thread.json", "faults/backward-thread.sqlite"] {
        assert_eq!(["forward", "backward"].map(|range| total_of(&load(file), "", range)), [1000, 4000]);
    }
    assert_eq!(total_of(&load("faults/backward-thread.json"), "", "aten::mm"), 5000);
    assert_eq!(overview(&load("faults/inductor-name.json"), "")["devices"][0]["communication"], 0);
    assert_eq!(overview(&load("faults/rocm-copy-kernels.json"), "")["devices"][0]["exposed_copy"], 7_000_000);
    let rate = kernels(&load("faults/fp4.json"), "").rows[0].rates.flops_per_second.unwrap().0;
    assert_eq!((rate / 1e12).round(), 1374.0);
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn operation_counts_agree_with_another_tools() {
    let entries: Vec<Value> =
        answers("models/answers.json").into_iter().filter(|entry| entry["flops"].is_object()).collect();
    assert_eq!(entries.len(), 3);
    for entry in entries {
        let table = operator_table(&load(entry["file"].as_str().unwrap()), "");
        for (category, theirs) in entry["flops"].as_object().unwrap() {
            let rows = table["rows"].as_array().unwrap().iter().filter(|row| row["category"] == **category);
            let ours: f64 = rows.filter_map(|row| row["flops"].as_f64()).sum();
            assert!((ours / theirs.as_f64().unwrap() - 1.0).abs() < 0.01, "{} {category}", entry["file"]);
        }
    }
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn a_capture_gives_every_kernel_of_its_replay_a_module() {
    let with_capture = |files: [&str; 2]| {
        let [replay, capture] = files.map(|file| String::from_utf8(unpacked(&corpus(file))).unwrap());
        open(archive(&[("replay", &replay), ("capture", &capture)]))
    };
    let sglang =
        with_capture(["kineto/rocm-hip-graph-sglang-with-stack.json.gz", "models/sglang-decode-capture.json.gz"]);
    assert_eq!(total_of(&sglang, "merge_numbered=true", "nn.Module: MergedColumnParallelLinear"), 2417);
    assert_eq!(kinds(&overview(&sglang, "")), json!(["small_kernels"]));
    let vllm = with_capture(["models/vllm-decode.json.gz", "models/vllm-decode-capture.json.gz"]);
    assert!(!is_noticed(&sglang, "Graph replays") && !is_noticed(&vllm, "Graph replays"));
    let categories = &overview(&load("models/vllm-decode.json.gz"), "")["devices"][0]["categories"];
    assert_eq!(micros(categories, ["moe", "gemm", "attention"]).map(|time| time / 100), [76, 12, 8]);
}
