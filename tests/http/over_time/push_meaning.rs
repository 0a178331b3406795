//! A push means what it means to Pyroscope. One test reads `../shared/corpus`, and is skipped where that folder is absent.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::encoding::int64;
use serde_json::json;

use super::pushes::{NOON, SERIES_ROUTE, merged, pprof, push, push_form, series, totals};
use crate::harness::{Server, fixture, project};

#[track_caller]
fn ingest(server: &Server, query: &str, profile: impl AsRef<[u8]>) {
    let reply = server.send("POST", &format!("/ingest?from={NOON}&until={}&{query}", NOON + 10), profile);
    assert_eq!(reply.status, 200, "{}", reply.text());
}

#[test]
fn samples_at_different_rates_add_up_as_time() {
    let server = Server::start(&[]);
    ingest(&server, "name=shop&sampleRate=100", "main;render 600");
    ingest(&server, "name=shop.cpu&sampleRate=20", "main;compress 180");
    let expected = "main;compress 9000000000\nmain;render 6000000000\n";
    assert_eq!(merged(&server, json!({"tag": ["service_name=shop"]}), ""), expected);
    assert_eq!(totals(&server, "tag=service_name=shop"), [15e9]);

    // Only the counts have the pushes that give no rate.
    ingest(&server, "name=shop", "main 20");
    assert_eq!(totals(&server, "tag=service_name=shop"), [800.0]);
    server.send("POST", "/ingest?name=shop&sampleRate=fast", "main 1").is_refusal(422, "unreadable", "sampleRate");
}

#[test]
fn the_name_gives_the_service_and_the_metric() {
    let server = Server::start(&[]);
    ingest(&server, "name=app%7Bservice_name=checkout%7D", "main 3");
    assert_eq!(totals(&server, "tag=service_name=checkout&tag=app_name=app"), [3.0]);
    for name in ["shop.wall", "shop.goroutines", "shop.mutex_duration", "shop.example.com"] {
        ingest(&server, &format!("name={name}&sampleRate=50"), "main 7");
    }
    let of_metric = |metric: &str| totals(&server, &format!("tag=service_name=shop&metric={metric}"));
    assert_eq!(["wall", "goroutine", "mutex_delay"].map(of_metric), [[140e6], [7.0], [7.0]]);
    assert_eq!(totals(&server, "tag=service_name=shop.example.com"), [140e6]);
}

#[test]
fn lines_speedscope_and_the_json_form_are_read() {
    let server = Server::start(&[]);
    ingest(&server, "name=lines&format=lines", "\u{feff}main;worker 2\r\n\r\nmain;worker 2\r\nmain");
    assert_eq!(merged(&server, json!({"tag": ["service_name=lines"]}), ""), "main 1\nmain;worker 2 2\n");

    let speedscope = fixture("recorded/py-spy.speedscope.json.gz");
    let uploaded = server.get(&format!("profiles/{}/top", server.upload("", &speedscope))).json();
    ingest(&server, "name=scope&format=speedscope", speedscope);
    assert_eq!(totals(&server, "tag=service_name=scope&metric=cpu"), [uploaded["total"].as_f64().unwrap()]);

    let profile = BASE64_STANDARD.encode(pprof("cpu", "nanoseconds", 9));
    let request = json!({"series": [{"labels": [{"name": "service_name", "value": "json"}], "samples": [{"rawProfile": profile}]}]});
    let reply = server.with("content-type", "application/json").send("POST", SERIES_ROUTE, request.to_string());
    assert_eq!((reply.text().as_str(), totals(&server, "tag=service_name=json")), ("{}", vec![9.0]));
}

#[test]
fn allocations_since_the_start_count_by_their_growth() {
    let server = Server::start(&[]);
    let heap = |second: i64, allocated: u8, duration: i64| {
        let mut profile = pprof("alloc_space", "bytes", allocated);
        int64::encode(9, &((NOON + second) * 1_000_000_000), &mut profile);
        int64::encode(10, &duration, &mut profile);
        profile
    };
    let send = |tags: &[(&str, &str)], profiles: &[Vec<u8>]| {
        let tags: Vec<_> =
            tags.iter().chain(&[("__name__", "memory")]).map(|&(key, value)| (key.into(), value.into())).collect();
        assert_eq!(server.send("POST", SERIES_ROUTE, series(&tags, profiles)).status, 200);
    };
    // The fourth push arrives late, and the process has restarted before the fifth.
    for (second, allocated) in [(0, 10), (15, 20), (40, 50), (30, 40), (60, 5), (75, 12)] {
        send(&[("service_name", "go"), ("pod", "a")], &[heap(second, allocated, 0)]);
    }
    send(&[("service_name", "go"), ("pod", "b")], &[heap(0, 100, 0), heap(15, 101, 0), heap(30, 103, 0)]);
    assert_eq!(totals(&server, "tag=service_name=go"), [43.0, 7.0]);

    send(&[("service_name", "alloy"), ("__delta__", "false")], &[heap(0, 10, 0), heap(15, 20, 0)]);
    send(&[("service_name", "python")], &[heap(0, 10, 1), heap(15, 20, 1)]);
    assert_eq!(["alloy", "python"].map(|name| totals(&server, &format!("tag=service_name={name}"))), [[30.0]; 2]);
}

#[test]
fn gauges_with_equal_tags_are_averaged_whenever_they_arrive_unless_their_sessions_differ() {
    let server = Server::start(&[]);
    for (name, start, bytes) in [
        ("together", 0, 10),
        ("together", 0, 30),
        ("apart", 0, 10),
        ("apart", 3, 30),
        ("go{__session_id__=a}", 0, 10),
        ("go{__session_id__=b}", 3, 30),
    ] {
        push(&server, name, start, pprof("inuse_space", "bytes", bytes));
    }
    let of_service = |name: &str| totals(&server, &format!("tag=service_name={name}"));
    assert_eq!(["together", "apart", "go"].map(of_service), [[20.0], [20.0], [40.0]]);
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads third-party profiles from ../shared/corpus")]
fn the_events_of_a_flight_recording_get_the_labels_of_their_contexts() {
    let server = Server::start(&[]);
    let read = |name: &str| std::fs::read(project(&format!("../shared/corpus/faults/push-java.{name}.gz"))).unwrap();
    let query = format!("name=java&from={NOON}&format=jfr&sampleRate=100&units=samples");
    push_form(&server, &query, &[("jfr", &read("jfr")), ("labels", &read("labels"))]);
    assert_eq!(
        ["samples", "cpu"].map(|metric| totals(&server, &format!("tag=endpoint=cart&metric={metric}"))),
        [[30.0], [300e6]]
    );
}
