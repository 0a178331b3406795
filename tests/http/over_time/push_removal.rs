//! Pushes that are wrong: removing them, and showing a history in spite of them.

use serde_json::json;

use super::pushes::{NOON, labelled_pprof, merged, push, totals};
use crate::harness::{Server, Store, eventually, sql};

#[test]
fn removal_takes_only_the_pushes_that_match() {
    let server = Server::start(&[]);
    server.upload("tag=service_name=shop&time=2026-01-31T12:10:00Z", "main 50000");
    for (name, start, weight) in
        [("shop{pod=a}", 0, 1), ("shop{pod=bad}", 0, 20), ("shop{pod=a}", 60, 300), ("shpo", 0, 7)]
    {
        push(&server, name, start, format!("main;in_{weight} {weight}"));
    }
    push(&server, "shop{pod=a}", 120, labelled_pprof("route", &["cart".into(), "home".into()]));
    eventually(|| {
        sql(&server.store.url, "UPDATE push_blocks SET received_at = received_at - 20");
        server.store.count("push_blocks") == 2
    });
    let opened = server.post("history/ranges", json!({"tag": ["service_name=shop"]})).string("id");
    for (query, expected) in [
        ("tag=service_name=shpo", &[21.0, 300.0, 2.0, 50000.0][..]),
        ("tag=service_name=shop&tag=pod=bad", &[1.0, 300.0, 2.0, 50000.0]),
        ("tag=service_name=shop&tag=route=cart", &[1.0, 300.0, 1.0, 50000.0]),
        ("tag=service_name=shop&since=2026-01-31T12:01:00Z&until=2026-01-31T12:02:00Z", &[1.0, 1.0, 50000.0]),
    ] {
        assert_eq!(server.delete(&format!("history?{query}")), 204);
        assert_eq!(totals(&server, "tag=service_name=shop"), expected, "{query}");
    }
    assert_eq!(merged(&server, json!({"tag": ["pod=a"]}), "group=route"), "(no route);main;in_1 1\nhome;main.keep 1\n");
    let original =
        server.get(&format!("profiles/{}/original", server.post("merges", json!({"tag": ["pod"]})).string("id")));
    assert!(["in_20", "in_300", "bad", "cart"].iter().all(|removed| !original.text().contains(removed)));
    let offered = server.get("history/tags").text();
    assert!(offered.contains("pod=a") && ["shpo", "bad", "cart"].iter().all(|removed| !offered.contains(removed)));
    assert_eq!(server.get(&format!("profiles/{opened}")).status, 404);

    assert_eq!(server.delete("history?tag=service_name=shop"), 204);
    assert_eq!(totals(&server, "tag=service_name=shop"), [50000.0]);
    push(&server, "shop{pod=a}", 0, "main 9");
    assert_eq!(totals(&server, "tag=pod=a"), [9.0]);
}

#[test]
fn removal_is_refused_where_it_would_take_more_than_was_asked() {
    let server = Server::start(&[]);
    (0..3).for_each(|minute| drop(push(&server, "shop{pod=a}", 60 * minute, "main 1")));
    let remove = |query: &str| server.send("DELETE", &format!("history?{query}"), "");
    for query in ["", "tag=pod=a", "tag=service_name", "tag=service_name="] {
        remove(query).is_refusal(400, "missing_parameter", "service_name");
    }
    for empty in ["since=", "until=", "tag="] {
        remove(&format!("tag=service_name=shop&{empty}")).is_refusal(400, "invalid_value", "empty");
    }
    let range = "tag=service_name=shop&since=2026-01-31T12:00:00Z&until=2026-01-31T12:01:30Z";
    remove(range).is_refusal(400, "invalid_value", "since=2026-01-31T12:00:00Z and until=2026-01-31T12:02:00Z");
    eventually(|| {
        sql(&server.store.url, "UPDATE push_blocks SET received_at = received_at - 2 * 86400 WHERE step = 60");
        sql(&server.store.url, "SELECT MIN(step) FROM push_blocks") == [3600]
    });
    remove(range).is_refusal(400, "invalid_value", "until=2026-01-31T13:00:00Z");
    for scope in ["read", "upload"] {
        let token = server.store.run(&["token", "create", scope, "--scope", scope]);
        assert_eq!(server.bearing(&token).delete("history?tag=service_name=shop"), 403);
    }
    assert_eq!(
        totals(&server.bearing(&server.store.run(&["token", "create", "full"])), "tag=service_name=shop"),
        [3.0]
    );
}

#[test]
fn a_push_from_a_clock_that_was_never_set_is_left_out_of_the_chart_and_named() {
    let server = Server::start(&[]);
    (0..5).for_each(|minute| drop(push(&server, "shop", 60 * minute, "main 1")));
    push(&server, "shop", 946_684_800 - NOON, "main 100");
    assert_eq!(totals(&server, "tag=service_name=shop"), [1.0; 5]);
    assert!(
        server.warnings("history?tag=service_name=shop").contains("from 2000-01-01T00:00:00Z to 2000-01-01T00:01:00Z")
    );
    assert_eq!(totals(&server, "tag=service_name=shop&since=2000-01-01T00:00:00Z"), [100.0, 5.0]);
}

#[test]
fn a_damaged_block_or_upload_leaves_the_rest_of_a_history() {
    let store = Store::sqlite();
    let server = store.serve(&[]);
    (0..3).for_each(|minute| drop(push(&server, "shop", 60 * minute, format!("main {}", 1 << minute))));
    server.upload("name=lost&tag=service_name=shop", "main 100");
    drop(server);
    sql(
        &store.url,
        "UPDATE push_blocks SET dictionary = x'28b52ffd00', totals = '[' WHERE seq = 2; DELETE FROM chunks",
    );
    sql(&store.url, "UPDATE push_blocks SET received_at = received_at - 20");
    let server = store.serve(&[]);
    eventually(|| store.count("push_blocks") == 2);
    assert_eq!((totals(&server, "tag=service_name=shop"), server.get("/").status), (vec![1.0, 4.0], 200));
    let (warnings, damaged) =
        (server.warnings("history?tag=service_name=shop"), "2026-01-31T12:01:00Z to 2026-01-31T12:02:00Z");
    assert!(warnings.contains(damaged) && warnings.contains("“lost”"), "{warnings}");
    let range =
        server.post("history/ranges", json!({"tag": ["service_name=shop"], "until": "2026-02-01T00:00:00Z"})).json();
    assert!(range["metrics"][0]["total"] == 5 && range["warnings"].to_string().contains(damaged), "{range}");

    assert_eq!(
        server.delete("history?tag=service_name=shop&since=2026-01-31T12:01:00Z&until=2026-01-31T12:02:00Z"),
        204
    );
    assert!(!server.warnings("history?tag=service_name=shop").contains(damaged));
}
