//! Profiles that running services push: what their clients send, and what becomes of it.

use prost::Message;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::harness::{Client, Reply, Server, Store, eventually, fixture, protobuf_field, sql};

/// 2026-01-31T12:00:00Z
pub const NOON: i64 = 1_769_860_800;
pub const SERIES_ROUTE: &str = "/push.v1.PusherService/Push";

/// Pushes ten seconds that start so many seconds after noon.
pub fn push(client: &Client, name: &str, start: i64, profile: impl AsRef<[u8]>) -> Reply {
    let (name, from) = (name.replace('{', "%7B").replace('}', "%7D"), NOON + start);
    client.send("POST", &format!("/ingest?name={name}&from={from}&until={}", from + 10), profile)
}

#[track_caller]
pub fn totals(client: &Client, query: &str) -> Vec<f64> {
    let history = client.get(&format!("history?{query}")).json();
    history["points"].as_array().unwrap().iter().map(|point| point["total"].as_f64().unwrap()).collect()
}

#[track_caller]
pub fn merged(client: &Client, range: Value, view: &str) -> String {
    client.folded(&client.post("merges", range).string("id"), view)
}

/// A request of Pyroscope's Push route with one series.
pub fn series(tags: &[(String, String)], profiles: &[Vec<u8>]) -> Vec<u8> {
    let label = |(key, value): &(String, String)| {
        protobuf_field(1, [protobuf_field(1, key), protobuf_field(2, value)].concat())
    };
    let sample = |profile: &Vec<u8>| protobuf_field(2, protobuf_field(1, profile));
    protobuf_field(1, tags.iter().flat_map(label).chain(profiles.iter().flat_map(sample)).collect::<Vec<u8>>())
}

/// As much of pprof as one sample in one function needs.
#[derive(Message)]
struct Pprof {
    #[prost(bytes = "vec", repeated, tag = "1")]
    sample_types: Vec<Vec<u8>>,
    #[prost(bytes = "vec", tag = "2")]
    sample: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    location: Vec<u8>,
    #[prost(bytes = "vec", tag = "5")]
    function: Vec<u8>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
}

/// A profile in which `main.keep` has a value below 128.
pub fn pprof(metric: &str, unit: &str, value: u8) -> Vec<u8> {
    let profile = Pprof {
        sample_types: vec![vec![0x08, 1, 0x10, 2]],
        sample: vec![0x08, 1, 0x10, value],
        location: vec![0x08, 1, 0x22, 2, 0x08, 1],
        function: vec![0x08, 1, 0x10, 3],
        strings: ["", metric, unit, "main.keep"].map(String::from).into(),
    };
    profile.encode_to_vec()
}

/// A profile with a sample of 1 in `main.keep` for each value of the label `key`.
pub fn labelled_pprof(key: &str, values: &[String]) -> Vec<u8> {
    let mut profile = Pprof::decode(&pprof("samples", "count", 1)[..]).unwrap();
    profile.strings.extend([key.into()].into_iter().chain(values.iter().cloned()));
    let labelled = |value: usize| {
        let mut label = vec![0x08, 4, 0x10];
        prost::encoding::encode_varint(5 + value as u64, &mut label);
        protobuf_field(2, [profile.sample.clone(), protobuf_field(3, label)].concat())
    };
    let samples: Vec<u8> = (0..values.len()).flat_map(labelled).collect();
    [Pprof { sample: Vec::new(), ..profile }.encode_to_vec(), samples].concat()
}

#[track_caller]
pub fn push_form(client: &Client, query: &str, parts: &[(&str, &[u8])]) {
    let part = |(name, bytes): &(&str, &[u8])| {
        let head = format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"; filename=\"{name}\"\r\n\r\n");
        [head.as_bytes(), bytes, b"\r\n"].concat()
    };
    let body: Vec<u8> = parts.iter().flat_map(part).chain(*b"--edge--\r\n").collect();
    let reply = client.with("content-type", "multipart/form-data; boundary=edge").send(
        "POST",
        &format!("/ingest?{query}"),
        body,
    );
    assert_eq!(reply.status, 200, "{}", reply.text());
}

/// Go's client sends a form, and its times are in nanoseconds.
fn push_as_go(client: &Client, parts: &[(&str, &[u8])]) {
    let (from, until) = (NOON * 1_000_000_000, (NOON + 15) * 1_000_000_000);
    push_form(
        client,
        &format!("name=api%7Benv%3Dprod%7D&from={from}&until={until}&spyName=gospy&sampleRate=100&units="),
        parts,
    );
}

#[test]
fn what_pyroscopes_python_and_node_clients_sent_keeps_its_totals_and_labels() {
    let server = Server::start(&[]);
    let python = server.with("content-encoding", "gzip").send("POST", SERIES_ROUTE, fixture("pushes/python.series.gz"));
    let path = format!("/ingest?name=web%7Bsdk%3Da/b%7D&from={NOON}&until={}&spyName=nodespy", NOON + 5);
    assert_eq!([python.status, server.send("POST", &path, fixture("pushes/node-wall.pb.gz")).status], [200, 200]);

    assert_eq!(totals(&server, "tag=service_name=python-app&tag=region=eu"), [4_850_000_000.0]);
    assert_eq!(totals(&server, "tag=service_name=python-app&metric=alloc_space"), [1_159_493_094.0]);
    let in_block = merged(&server, json!({"tag": ["route=/checkout"]}), "metric=cpu");
    assert!(in_block.contains("checkout") && !in_block.contains("price"), "{in_block}");
    assert_eq!(totals(&server, "tag=sdk=a/b&metric=wall"), [2_614_660_000.0]);
    assert_eq!(server.get("history?tag=service_name=web").json()["functions"][0]["name"], "render");
}

#[test]
fn a_push_shaped_like_the_go_clients_keeps_mutexes_and_blocking_apart() {
    let server = Server::start(&[]);
    let cpu = fixture("recorded/go-cpu.pb.gz");
    push_as_go(&server, &[("profile", &cpu)]);
    for (kind, value) in [("mutex", 3), ("block", 50)] {
        let config = json!({"delay": {"units": "lock_nanoseconds", "display-name": format!("{kind}_duration")}});
        let profile = pprof("delay", "nanoseconds", value);
        push_as_go(&server, &[("profile", &profile), ("sample_type_config", config.to_string().as_bytes())]);
    }
    assert_eq!(totals(&server, "tag=env=prod&metric=mutex_delay"), [3.0]);
    assert_eq!(totals(&server, "tag=env=prod&metric=block_delay"), [50.0]);
    assert_eq!(merged(&server, json!({"tag": ["service_name=api"]}), ""), server.folded(&server.upload("", cpu), ""));
}

#[test]
fn an_opentelemetry_export_has_the_total_of_the_same_file_uploaded() {
    let server = Server::start(&[]);
    let uploaded = server.get(&format!("profiles/{}/top", server.upload("", fixture("synthetic/otlp.pb")))).json();
    for (name, media_type, reply) in
        [("otlp.pb", "application/x-protobuf", ""), ("otlp.json", "application/json", "{}")]
    {
        let client = server.with("content-type", media_type);
        let answer = client.send("POST", "/v1development/profiles", fixture(&format!("synthetic/{name}")));
        assert_eq!((answer.status, answer.text().as_str()), (200, reply));
    }
    let pushed = totals(&server, &format!("tag=service_name&metric={}", uploaded["metric"]["name"].as_str().unwrap()));
    assert_eq!(pushed.iter().sum::<f64>(), 2.0 * uploaded["total"].as_f64().unwrap());
}

#[test]
fn a_gauge_is_averaged_over_time_and_summed_across_processes() {
    let server = Server::start(&[]);
    for (pod, start, bytes) in [("a", 0, 10), ("a", 10, 30), ("b", 0, 100), ("a", 60, 50), ("b", 60, 100)] {
        push(&server, &format!("shop{{pod={pod}}}"), start, pprof("inuse_space", "bytes", bytes));
    }
    assert_eq!(totals(&server, "tag=service_name=shop"), [120.0, 150.0]);
    assert_eq!(merged(&server, json!({"tag": ["service_name=shop"]}), ""), "main.keep 130\n");

    for minute in 0..40 {
        push(&server, &format!("rolling{{pod={}}}", minute / 10), 60 * minute + 50, pprof("inuse_space", "bytes", 100));
    }
    assert_eq!(merged(&server, json!({"tag": ["service_name=rolling"]}), ""), "main.keep 100\n");

    for (start, bytes) in [(0, 10), (10, 30)] {
        push(&server, "old.inuse_space", start, format!("main {bytes}"));
    }
    assert_eq!(totals(&server, "tag=service_name=old&metric=inuse_space"), [20.0]);
}

#[test]
fn a_label_weighs_nothing_in_the_spans_in_which_no_sample_has_it() {
    let server = Server::start(&[]);
    let mut labelled = Pprof::decode(&pprof("goroutine", "count", 100)[..]).unwrap();
    labelled.sample.extend([0x1a, 4, 0x08, 4, 0x10, 5]);
    labelled.strings.extend(["route".into(), "x".into()]);
    push(&server, "shop", 0, labelled.encode_to_vec());
    push(&server, "shop", 60, pprof("goroutine", "count", 7));
    push(&server, "other", 120, pprof("goroutine", "count", 7));
    assert_eq!(totals(&server, "tag=route=x"), [100.0, 0.0]);
    assert_eq!(merged(&server, json!({"tag": ["route=x"]}), ""), "main.keep 50\n");
}

#[test]
fn a_range_is_exact_to_the_minute_and_becomes_a_profile_that_never_changes() {
    let server = Server::start(&[]);
    let mut events = server.subscribe("basic");
    for (pod, start, weight) in [("a", 50, 1), ("a", 60, 20), ("b", 119, 300), ("a", 120, 4000)] {
        assert_eq!(push(&server, &format!("shop{{pod={pod}}}"), start, format!("main;work {weight}")).status, 200);
    }
    push(&server, "other", 60, "main 50000");
    assert!(server.names("").is_empty());
    assert_eq!(server.get("/").text().matches("class=\"sparkline\"").count(), 2);

    let range =
        json!({"tag": ["service_name=shop"], "since": "2026-01-31T13:01:00+01:00", "until": "2026-01-31T12:02:00Z"});
    let id = server.post("merges", range).string("id");
    assert_eq!(events.next().unwrap().2["id"], id);
    push(&server, "shop{pod=a}", 70, "main;work 7");
    assert_eq!(server.folded(&id, "group=pod"), "b;main;work 300\na;main;work 20\n");
    assert_eq!(totals(&server, "tag=service_name=shop&tag=pod=a"), [1.0, 27.0, 4000.0]);
    server.post("merges", json!({"tag": ["pod=c"]})).is_refusal(404, "not_found", "no sample");
}

#[test]
fn any_range_has_the_sum_of_its_pushes_once_they_are_rolled_up() {
    let (server, mut random) = (Server::start(&[]), rand::rngs::StdRng::seed_from_u64(19));
    // The runs of pushes start and end off the round times at which spans do.
    let minutes = (3..58).chain(127..143).chain(415..432).chain(1435..1452).chain(3001..3015);
    let pushed: Vec<(i64, i64)> = minutes.map(|minute| (60 * minute, random.random_range(1..1000))).collect();
    for (start, weight) in &pushed {
        push(&server, "shop", *start, format!("main {weight}"));
    }
    let text = |second: i64| jiff::Timestamp::from_second(NOON + second).unwrap().to_string();
    let second = |text: &Value| text.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second() - NOON;
    let now = jiff::Timestamp::now().as_second();
    for (age, block_count) in [(20, 7), (2 * 86400, 3)] {
        eventually(|| {
            sql(&server.store.url, &format!("UPDATE push_blocks SET received_at = {}", now - age));
            server.store.count("push_blocks") == block_count
        });
        let mut ranges = vec![[-86400, 9 * 86400], [180, 3480], [127 * 60, 432 * 60]];
        ranges.extend((0..8).map(|_| [(); 2].map(|()| pushed[random.random_range(0..pushed.len())].0)));
        for [a, b] in ranges {
            let (since, until) = (text(a.min(b)), text(a.max(b) + 60));
            let merge = server.post("merges", json!({"tag": ["service_name=shop"], "since": since, "until": until}));
            let used = second(&merge.json()["since"])..second(&merge.json()["until"]);
            let sum: i64 = pushed.iter().filter(|(start, _)| used.contains(start)).map(|(_, weight)| weight).sum();
            assert_eq!(server.folded(&merge.string("id"), ""), format!("main {sum}\n"), "{since} {until}");
            let charted = totals(&server, &format!("tag=service_name=shop&since={since}&until={until}"));
            assert_eq!(charted.iter().sum::<f64>(), sum as f64, "{since} {until}");
        }
    }
}

#[test]
fn a_bad_push_is_refused_and_logged_with_its_route() {
    let server = Server::start(&["--max-push", "1KiB"]);
    push(&server, "shop", 0, [0xff, 0, 1]).is_refusal(422, "unreadable", "not pprof");
    push(&server, "shop", 0, "a 1e308\nb 1e308").is_refusal(422, "unreadable", "above 1e30");
    push(&server, "shop", -NOON, "main 1").is_refusal(422, "unreadable", "clock");
    push(&server, "shop{pod", 0, "main 1").is_refusal(422, "unreadable", "APPLICATION");
    push(&server, "shop", 0, "main 1\n".repeat(200)).is_refusal(413, "too_large", "--max-push");
    server.send("POST", SERIES_ROUTE, "main 1").is_refusal(422, "unreadable", "PushRequest");
    eventually(|| server.log().lines().any(|line| line.contains(SERIES_ROUTE) && line.contains("PushRequest")));
}

#[test]
fn a_token_works_as_a_bearer_or_on_push_routes_as_the_basic_password() {
    use base64::Engine;
    let server = Server::start(&[]);
    let code = server.link(&server.upload("", "main 1"), "");
    let [upload, read] =
        ["upload", "read"].map(|scope| server.store.run(&["token", "create", scope, "--scope", scope]));
    let basic = |password: &str| {
        let pair = base64::engine::general_purpose::STANDARD.encode(format!("anyone:{password}"));
        server.with("authorization", &format!("Basic {pair}"))
    };
    let clients = [server.bearing(&upload), basic(&upload), basic(&read), basic("wrong"), server.bearing(&code)];
    assert_eq!(clients.map(|client| push(&client, "shop", 0, "main 1").status), [200, 200, 403, 401, 403]);
    let clients = [server.bearing(&read), basic(&read), server.bearing(&upload), server.bearing(&code)];
    assert_eq!(clients.map(|client| client.get("history?tag=service_name=shop").status), [200, 401, 403, 403]);
}

#[test]
fn minutes_become_hours_after_a_day_and_pushes_end_with_their_retention() {
    let server = Server::start(&[]);
    let upload = server.upload("", "main 1");
    for start in (0..7200).step_by(300) {
        push(&server, "shop", start, "main;work 1");
    }
    let range = json!({"tag": ["service_name=shop"], "since": "2026-01-31T12:30:00Z", "until": "2026-01-31T12:40:00Z"});
    assert_eq!(merged(&server, range.clone(), ""), "main;work 2\n");

    eventually(|| {
        sql(&server.store.url, "UPDATE push_blocks SET received_at = received_at - 2 * 86400 WHERE step = 60");
        server.store.count("push_blocks") == 1
    });
    assert_eq!(totals(&server, "tag=service_name=shop"), [12.0, 12.0]);
    let widened = server.post("merges", range);
    assert_eq!([widened.string("since"), widened.string("until")], ["2026-01-31T12:00:00Z", "2026-01-31T13:00:00Z"]);

    let _retaining = server.store.serve(&["--keep-pushes-for", "1d"]);
    eventually(|| totals(&server, "tag=service_name=shop").is_empty());
    assert_eq!([server.folded(&upload, ""), server.folded(&widened.string("id"), "")], ["main 1\n", "main;work 12\n"]);
}

/// One server takes pushes while others roll them up, and all are killed. A push that was not answered may or may not be stored.
#[test]
fn kills_and_races_during_roll_ups_neither_lose_nor_double_a_push() {
    let (store, mut random) = (Store::new(), rand::rngs::StdRng::seed_from_u64(19));
    let mut acknowledged = Vec::new();
    for round in 0..3 {
        let first = store.serve(&[]);
        let pushers = [0, 1].map(|place| {
            let client = first.client.clone();
            let path = format!("/ingest?name=shop&from={NOON}");
            let is_stored = move |line: &String| {
                client.open("POST", &path, line.as_bytes()).is_ok_and(|reply| reply.status() == 200)
            };
            let lines = (0..).map(move |number| format!("r{round}s{place}n{number} 1"));
            std::thread::spawn(|| lines.take_while(is_stored).collect::<Vec<_>>())
        });
        // A server rolls up when it starts, so these two race for the same blocks. All are killed at the first roll-up.
        let backlog = random.random_range(20..40);
        eventually(|| store.count("push_blocks") >= backlog);
        let oldest = || sql(&store.url, "SELECT MIN(seq) FROM push_blocks");
        let oldest_before = oldest();
        let racers = std::thread::scope(|scope| {
            [(); 2].map(|()| scope.spawn(|| store.serve(&[]))).map(|racer| racer.join().unwrap())
        });
        eventually(|| oldest() != oldest_before);
        drop((first, racers));
        acknowledged.extend(pushers.into_iter().flat_map(|pusher| pusher.join().unwrap()));
    }
    let server = store.serve(&[]);
    eventually(|| store.count("push_blocks") < 12);
    let stored = merged(&server, json!({"tag": ["service_name=shop"]}), "");
    let stored: std::collections::BTreeSet<&str> = stored.lines().collect();
    assert!(acknowledged.len() > 12 && acknowledged.iter().all(|line| stored.contains(line.as_str())));
    assert!(stored.iter().all(|line| line.ends_with(" 1")));
}
