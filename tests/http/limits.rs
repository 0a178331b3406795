use std::io::Write;
use std::net::TcpStream;

use crate::harness::{STACKS, Server, bulky, rest_of};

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
    let server = Server::start(&["--max-imports=1", "--import-queue=0"]);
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
