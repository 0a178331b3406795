//! What one push, and one service, may take of the server.

use std::io::Write;

use serde_json::json;

use super::pushes::{NOON, SERIES_ROUTE, labelled_pprof, merged, pprof, push, series, totals};
use crate::harness::{Server, Store, otlp, rest_of, sql};

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn stalled_pushers_hold_little_memory_and_no_turn() {
    let server = Server::start(&["--stall-timeout=1h"]);
    let (path, body) =
        (format!("/ingest?name=slow&from={NOON}"), format!("{}\nmain;work 1\n", "#".repeat(1023)).repeat(12 << 10));
    let (start, last_byte) = body.as_bytes().split_at(body.len() - 1);
    let before = server.memory("VmRSS");
    let stall = |_| {
        let mut socket = server.begin_post(&path, body.len());
        socket.write_all(start).unwrap();
        socket
    };
    let mut stalled: Vec<_> = (0..30).map(stall).collect();
    assert_eq!(push(&server, "shop", 0, "main 1").status, 200);
    assert!(server.memory("VmRSS") < before + 60, "the bodies have 360 MiB");
    stalled[0].write_all(last_byte).unwrap();
    assert!(rest_of(stalled.remove(0)).starts_with("HTTP/1.1 200"));
}

#[test]
fn the_limit_holds_for_all_profiles_of_a_request_together() {
    let server = Server::start(&["--max-push=1MiB"]);
    let packed = zstd::encode_all("main;work 1\n".repeat(30_000).as_bytes(), 1).unwrap();
    let send = |count| server.send("POST", SERIES_ROUTE, series(&[], &vec![packed.clone(); count]));
    send(3).is_refusal(413, "too_large", "--max-push");
    assert_eq!((send(2).status, totals(&server, "tag=service_name")), (200, vec![60_000.0]));
}

#[test]
fn long_tags_are_not_stored_again_for_each_value_of_a_label() {
    let server = Store::sqlite().serve(&[]);
    let tags: Vec<_> = (0..60).map(|number| (format!("{number:k>250}"), "v".repeat(250))).collect();
    let reply = server.send("POST", SERIES_ROUTE, series(&tags, &[labelled_pprof("request", &numbered(1000))]));
    assert_eq!((reply.status, totals(&server, "tag=service_name")), (200, vec![1000.0]));
    assert!(sql(&server.store.url, "SELECT SUM(LENGTH(tags)) FROM label_sets")[0] < 100_000);
}

#[test]
fn a_service_past_its_allowance_keeps_its_samples_and_loses_the_label_with_the_most_values() {
    let server = Server::start(&["--max-label-sets=10"]);
    for (pod, requests) in [("a", 0..4), ("b", 4..8), ("a", 8..12), ("b", 12..100)] {
        let profile = labelled_pprof("request_id", &numbered(requests.end)[requests]);
        assert_eq!(push(&server, &format!("noisy{{pod={pod}}}"), 0, profile).status, 200);
    }
    assert_eq!(totals(&server, "tag=service_name=noisy"), [100.0]);
    assert_eq!(totals(&server, "tag=service_name=noisy&tag=pod=b"), [92.0]);
    assert_eq!(totals(&server, "tag=service_name=noisy&tag=request_id"), [8.0]);
    for query in ["tag=service_name=noisy", "tag=pod=a", "tag=service_name=noisy&tag=request_id=50"] {
        assert!(server.warnings(&format!("history?{query}")).contains("the label `request_id` is dropped"), "{query}");
    }

    (0..10).for_each(|pod| assert_eq!(push(&server, &format!("quiet{{pod={pod}}}"), 0, "main 1").status, 200));
    assert_eq!(totals(&server, "tag=service_name=quiet&tag=pod=9"), [1.0]);
    assert_eq!(server.warnings("history?tag=service_name=quiet"), "[]");

    sql(&server.store.url, "UPDATE dropped_labels SET until = until - 86401");
    push(&server, "noisy{pod=a}", 0, labelled_pprof("request_id", &["next day".into()]));
    assert_eq!(totals(&server, "tag=request_id=next%20day"), [1.0]);
}

#[test]
fn one_opentelemetry_request_may_lose_several_labels() {
    let server = Server::start(&["--max-label-sets=10"]);
    let of_key = |key, count| numbered(count).into_iter().map(move |value| (key, value));
    let samples: Vec<_> =
        of_key("thread.id", 40).chain(of_key("cpu.logical_number", 16)).chain(of_key("state", 2)).collect();
    assert_eq!(server.send("POST", "/v1development/profiles", otlp(&[("service.name", "ebpf")], &samples)).status, 200);
    assert_eq!([totals(&server, "tag=service_name=ebpf"), totals(&server, "tag=state")], [[58.0], [2.0]]);
    let warnings = server.warnings("history?tag=service_name=ebpf");
    assert!(warnings.contains("`thread.id`") && warnings.contains("`cpu.logical_number`"), "{warnings}");
}

#[test]
fn ever_new_keys_end_with_every_label_dropped() {
    let server = Server::start(&["--max-label-sets=3"]);
    (0..70).for_each(|key| assert_eq!(push(&server, &format!("shop{{k{key}=1}}"), 0, "main 1").status, 200));
    assert_eq!(totals(&server, "tag=service_name=shop"), [70.0]);
    assert!(server.warnings("history?tag=service_name=shop").contains("every label is dropped"));
}

#[test]
fn gauges_still_add_up_when_the_tag_of_their_processes_is_dropped() {
    let server = Server::start(&["--max-label-sets=2"]);
    (0..5).for_each(|pod| drop(push(&server, &format!("shop{{pod={pod}}}"), 0, pprof("inuse_space", "bytes", 100))));
    assert_eq!(totals(&server, "tag=service_name=shop"), [500.0]);
    assert_eq!(merged(&server, json!({"tag": ["service_name=shop"]}), ""), "main.keep 500\n");
    let id = server.post("merges", json!({"tag": ["service_name=shop"]})).string("id");
    assert!(!server.get(&format!("profiles/{id}/labels")).text().contains("__"));
}
