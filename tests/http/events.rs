use serde_json::json;

use crate::detail::has_its_fields;
use crate::harness::{STACKS, Server};

fn built(server: &Server) -> String {
    server
        .get("/metrics")
        .text()
        .lines()
        .find_map(|line| line.strip_prefix("emberview_events_built_total "))
        .unwrap()
        .into()
}

#[test]
fn each_subscriber_gets_its_own_level_and_each_level_is_built_once() {
    let server = Server::start(&[]);
    server.upload("", STACKS);
    assert_eq!(built(&server), "0");
    let subscribers = ["basic", "normal", "verbose", "verbose"].map(|level| server.subscribe(level));
    server.upload("", STACKS);
    has_its_fields("profile", &subscribers.map(|mut events| events.next().unwrap().2)[..3], &[]);
    assert_eq!(built(&server), "3");
}

#[test]
fn a_subscriber_that_returns_gets_what_it_missed_or_is_told_to_reload() {
    let server = Server::start(&[]);
    let mut events = server.subscribe("basic");
    let path = format!("profiles/{}", server.upload("name=first", STACKS));
    let (last, ..) = events.next().unwrap();
    // `events` reads no further, and holds nothing up.
    server.send("PATCH", &path, json!({"name": "second"}).to_string());
    server.delete(&path);
    let missed: Vec<_> = server
        .with("last-event-id", &last)
        .subscribe("basic")
        .take(2)
        .map(|(_, kind, data)| format!("{kind} {}", data["name"]))
        .collect();
    assert_eq!(missed, ["profile.updated \"second\"", "profile.deleted \"second\""]);
    assert_eq!(server.with("last-event-id", "999").subscribe("basic").next().unwrap().1, "reload");
}
