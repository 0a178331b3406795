use std::io::{Read, Write};
use std::net::TcpStream;

use crate::harness::{STACKS, Server, bulky, eventually, rest_of, sql};

#[test]
fn each_limit_is_refused_with_its_flag_and_the_server_goes_on() {
    let server = Server::start(&["--max-upload=2MiB", "--max-unpacked=4MiB", "--max-filters=2"]);
    server.send("POST", "profiles", bulky(20 << 20)).is_refusal(413, "too_large", "--max-upload");
    server.send("POST", "profiles", zstd::encode_all("a;b 1\n".repeat(4 << 20).as_bytes(), 1).unwrap()).is_refusal(
        413,
        "too_large",
        "--max-unpacked",
    );
    let top = format!("profiles/{}/top?", server.upload("", STACKS));
    server.get(&format!("{top}{}", "filter=frame:name:contains:a&".repeat(3))).is_refusal(
        400,
        "too_many_filters",
        "--max-filters",
    );
    server.get(&format!("{top}filter=frame:name:matches:(%5Cw%7B500%7D)%7B500%7D")).is_refusal(
        400,
        "invalid_filter",
        "size limit",
    );
    assert_eq!((server.get(&top).status, server.store.count("blobs")), (200, 2));
}

#[test]
#[cfg(target_os = "linux")]
fn an_import_past_its_memory_or_time_is_ended() {
    let many: String = (0..400_000).map(|at| format!("main;function_number_{at};leaf_number_{at} 1\n")).collect();
    for (flag, value) in [("--import-memory", "48MiB"), ("--import-timeout", "1ms")] {
        Server::start(&[flag, value]).send("POST", "profiles", &many).is_refusal(413, "too_large", flag);
    }
}

#[test]
fn a_client_that_stalls_is_let_go() {
    let server = Server::start(&["--stall-timeout=1s"]);
    let mut half_a_header = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    half_a_header.write_all(b"GET / HTTP/1.1\r\nHo").unwrap();
    assert!(rest_of(server.begin_upload()).contains("--stall-timeout"));
    assert!(!rest_of(half_a_header).contains("200"));
    assert_eq!(server.store.count("profiles"), 0);
}

#[test]
fn a_full_queue_answers_503_and_views_go_on() {
    let server = Server::start(&["--max-uploads=1"]);
    let id = server.upload("", STACKS);
    let mut slow = server.begin_upload();
    let busy = server.send("POST", "profiles", STACKS);
    busy.is_refusal(503, "busy", "try again");
    assert_eq!(
        (busy.headers["retry-after"].to_str().unwrap(), server.get(&format!("profiles/{id}/top")).status),
        ("2", 200)
    );
    slow.write_all(STACKS.as_bytes()).unwrap();
    assert!(rest_of(slow).starts_with("HTTP/1.1 201"));
}

/// One chain of calls with a sample at each depth. Its inverted graph has the square of that many nodes.
fn chain(depth: usize) -> String {
    let node = |id: usize| serde_json::json!({"id": id, "callFrame": {"functionName": format!("f{id}")}, "children": Vec::from_iter((id < depth).then_some(id + 1))});
    let (nodes, samples): (Vec<_>, Vec<_>) = (1..=depth).map(|id| (node(id), id)).unzip();
    serde_json::json!({"nodes": nodes, "timeDeltas": vec![1; depth], "samples": samples}).to_string()
}

#[test]
fn a_view_past_its_budget_is_refused_with_the_flag() {
    for (flag, value, route) in [
        ("--view-timeout", "50ms", "export?to=folded&invert=true"),
        ("--view-memory", "1MiB", "flamegraph?invert=true&min_width=0"),
        ("--max-reply", "1MiB", "export?to=speedscope"),
        ("--max-nodes", "1000", "export?to=pprof"),
    ] {
        let server = Server::start(&[flag, value]);
        let id = server.upload("", chain(3000));
        server.get(&format!("profiles/{id}/{route}")).is_refusal(413, "too_large", flag);
        assert_eq!(server.get(&format!("profiles/{}/top", server.upload("", STACKS))).status, 200);
    }
}

#[test]
fn a_timeline_past_max_nodes_loses_its_deepest_rows_and_says_so() {
    let server = Server::start(&["--max-nodes=100"]);
    let timeline = server.get(&format!("profiles/{}/timeline", server.upload("", chain(300)))).json();
    assert!(timeline["warnings"][0].as_str().unwrap().contains("--max-nodes"));
    assert!((1..=100).contains(&timeline["tracks"][0]["depth"].as_array().unwrap().len()));
}

#[test]
fn a_model_past_its_limit_is_neither_stored_nor_loaded() {
    let server = Server::start(&[]);
    let id = server.upload("", chain(3000));
    let strict = server.store.serve(&["--max-model=100KiB"]);
    strict.get(&format!("profiles/{id}/top")).is_refusal(413, "too_large", "--max-model");
    strict.send("POST", "profiles", chain(3000)).is_refusal(413, "too_large", "--max-model");
    assert_eq!(server.store.count("profiles"), 1);
}

#[test]
fn a_traces_events_may_take_as_much_again_as_the_models_limit() {
    let trace = |argument_length: usize| {
        let text = "x".repeat(argument_length);
        format!(r#"[{{"ph":"X","name":"load","pid":1,"tid":1,"ts":0,"dur":5,"args":{{"query":"{text}"}}}}]"#)
    };
    let server = Server::start(&["--max-model=100KiB"]);
    let id = server.upload("", trace(150 << 10));
    assert_eq!(server.get(&format!("profiles/{id}/top")).json()["total"], 5000);
    server.send("POST", "profiles", trace(250 << 10)).is_refusal(413, "too_large", "--max-model");
}

#[test]
fn long_views_keep_no_small_one_waiting_and_stop_when_their_clients_leave() {
    let server = Server::start(&["--view-timeout=1h", "--view-memory=8GiB", "--max-reply=1TiB"]);
    let (long, small) = (server.upload("", chain(90_000)), server.upload("", STACKS));
    let endless = format!("/api/v1/profiles/{long}/export?to=pprof&invert=true");
    let clients: Vec<TcpStream> = (0..12).map(|_| server.begin_get(&endless)).collect();
    (0..20).for_each(|_| assert_eq!(server.get(&format!("profiles/{small}/top")).json()["total"], 30));
    drop(clients);
    // This one is long too, so it gets its turn only once those have ended.
    assert_eq!(server.folded(&server.upload("", chain(2000)), "invert=true").lines().count(), 2000);
}

#[test]
fn slow_uploads_hold_no_turn_to_import() {
    let server = Server::start(&["--max-imports=1", "--stall-timeout=1h"]);
    let slow: Vec<TcpStream> = (0..4).map(|_| server.begin_upload()).collect();
    server.upload("", STACKS);
    for mut socket in slow {
        socket.write_all(STACKS.as_bytes()).unwrap();
        assert!(rest_of(socket).contains("\"total\":30"));
    }
}

#[test]
#[cfg(unix)]
fn a_client_that_stops_reading_does_not_keep_the_server_from_exiting() {
    let mut server = Server::start(&["--stall-timeout=1s"]);
    let id = server.upload("", bulky(40 << 20));
    let mut download = server.begin_get(&format!("/api/v1/profiles/{id}/original"));
    download.read_exact(&mut [0; 100]).unwrap();
    server.terminate();
    eventually(|| server.process.try_wait().unwrap().is_some());
}

#[test]
fn a_comparison_larger_than_the_cache_is_loaded_once() {
    let server = Server::start(&["--cache=1KiB"]);
    let [id, base] = [STACKS, "main;old 5"].map(|stacks| server.upload("", stacks));
    let compared = server.folded(&id, &format!("base={base}"));
    // From here on, only what is in memory can answer.
    sql(&server.store.url, "DELETE FROM blobs");
    (0..3).for_each(|_| assert_eq!(server.folded(&id, &format!("base={base}")), compared));
}

#[test]
fn filters_are_counted_before_they_are_compiled_and_idle_presets_are_never_compiled() {
    let server = Server::start(&[]);
    let top = format!("profiles/{}/top?", server.upload("", STACKS));
    server.get(&format!("{top}{}", "filter=frame:name:matches:(&".repeat(900))).is_refusal(
        400,
        "too_many_filters",
        "64",
    );
    let broken =
        r#"{"key": "broken", "name": "", "description": "", "host_only": false, "filters": ["frame:name:matches:("]}"#;
    sql(&server.store.url, &format!("INSERT INTO presets VALUES ('broken', 1, 1, '{broken}')"));
    assert_eq!(server.get(&top).status, 200);
    server.get(&format!("{top}preset=broken")).is_refusal(400, "invalid_filter", "unclosed group");
}

#[test]
fn an_uploader_sees_how_far_its_import_is() {
    const ID: &str = "0123456789abcdef";
    let server = Server::start(&["--stall-timeout=1h"]);
    let progress = || server.get(&format!("uploads/{ID}"));
    progress().is_refusal(404, "not_found", "no upload");
    server.with("upload-id", "short").send("POST", "profiles", STACKS).is_refusal(400, "invalid_value", "Upload-Id");

    let (start, rest) = STACKS.split_at(5);
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let head = format!("POST /api/v1/profiles HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nUpload-Id: {ID}");
    write!(socket, "{head}\r\nContent-Length: {}\r\n\r\n{start}", STACKS.len()).unwrap();
    eventually(|| progress().status == 200 && progress().json()["received"] == start.len());
    assert_ne!(progress().json()["stage"], "ended");
    socket.write_all(rest.as_bytes()).unwrap();
    assert!(rest_of(socket).starts_with("HTTP/1.1 201"));
    assert_eq!(
        progress().json(),
        serde_json::json!({"stage": "ended", "received": STACKS.len(), "read": STACKS.len()})
    );
}

#[test]
fn loaded_profiles_stay_within_the_cache_while_views_use_them() {
    let server = Server::start(&["--cache=3MiB", "--view-timeout=1h", "--view-memory=8GiB", "--max-reply=1TiB"]);
    let ids = [5000, 5001, 5002].map(|depth| server.upload("", chain(depth)));
    let reserved = || {
        let metrics = server.get("/metrics").text();
        metrics.lines().find_map(|line| line.strip_prefix("emberview_cache_bytes ")).unwrap().parse::<u64>().unwrap()
    };
    let readers = ids.map(|id| {
        let client = server.client.clone();
        std::thread::spawn(move || client.get(&format!("profiles/{id}/flamegraph?invert=true&min_width=0.01")).status)
    });
    let mut most = reserved();
    while readers.iter().any(|reader| !reader.is_finished()) {
        most = most.max(reserved());
    }
    assert!((3 << 19..=3 << 20).contains(&most), "{most}");
    assert_eq!(readers.map(|reader| reader.join().unwrap()), [200; 3]);
}

#[test]
fn only_a_tar_archive_may_be_larger_than_a_file_and_only_by_default() {
    let reply = |server: &Server, gibibytes: u64, start: &[u8]| {
        let mut socket = server.begin_post("/api/v1/profiles", (gibibytes << 30) as usize);
        socket.write_all(start).unwrap();
        socket.shutdown(std::net::Shutdown::Write).unwrap();
        rest_of(socket)
    };
    let mut header = tar::Header::new_gnu();
    header.set_cksum();
    let (server, tar) = (Server::start(&[]), header.as_bytes());
    assert!(reply(&server, 5, &[b'a'; 512]).contains("--max-upload"));
    assert!(reply(&server, 17, b"").contains("--max-unpacked"));
    assert!(reply(&server, 5, tar).contains("interrupted"));
    assert!(reply(&Server::start(&["--max-upload=4GiB"]), 5, b"").contains("--max-upload"));
}
