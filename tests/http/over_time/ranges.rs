//! Ranges that are opened from a history, and what retention keeps of them and of uploads.

use serde_json::json;

use super::pushes::{merged, push};
use crate::harness::{STACKS, Server, bulky, eventually, sql};

/// Folded stacks whose names hardly compress, so that a sum of them is as large as they are.
fn bulky_stacks(bytes: usize) -> String {
    bulky(bytes).lines().filter_map(|line| Some(format!("main;f{} 1\n", line.strip_prefix("# ")?))).collect()
}

#[test]
fn a_range_that_is_only_looked_at_is_in_no_list_and_is_made_once() {
    let server = Server::start(&[]);
    let mut events = server.subscribe("basic");
    for (start, stacks) in [(0, "main;b 1"), (10, "main;a;c 20\nmain;b 3"), (60, "main;a 400")] {
        push(&server, "shop", start, stacks);
    }
    let open = || server.post("history/ranges", json!({"tag": ["service_name=shop"]})).string("id");
    let first = open();
    eventually(|| {
        sql(&server.store.url, "UPDATE push_blocks SET received_at = received_at - 20");
        server.store.count("push_blocks") == 1
    });
    assert_eq!((open(), server.store.count("profiles")), (first.clone(), 1));
    push(&server, "shop", 20, "main;b 5000");
    let second = open();
    assert_eq!(
        [&first, &second].map(|id| server.get(&format!("profiles/{id}/top")).json()["total"].clone()),
        [424, 5424]
    );
    assert!(server.names("").is_empty() && server.get("history").json()["points"].as_array().unwrap().len() == 2);

    server.link(&second, "");
    assert_eq!(
        events.next().map(|(_, kind, profile)| (kind, profile["id"].clone())),
        Some(("profile.created".into(), json!(second)))
    );
    server.send("PATCH", &format!("profiles/{first}"), json!({"name": "named"}).to_string());
    assert_eq!(server.names(""), ["shop, 2026-01-31 12:00 to 12:02 UTC", "named"]);
    assert_eq!(open(), second);
}

#[test]
fn a_token_that_reads_opens_a_range_and_an_unused_one_goes_after_a_week() {
    let server = Server::start(&[]);
    let ids = ["main 1", "main 20"].map(|stacks| server.upload("", stacks));
    let [reader, uploader] = ["read", "upload"]
        .map(|scope| server.bearing(&server.store.run(&["token", "create", scope, "--scope", scope])));
    let range = json!({"profiles": ids});
    assert_eq!(
        [uploader.post("history/ranges", range.clone()).status, reader.post("merges", range.clone()).status],
        [403; 2]
    );
    assert_eq!(reader.folded(&reader.post("history/ranges", range).string("id"), ""), "main 21\n");
    sql(&server.store.url, "UPDATE profiles SET opened_at = opened_at - 8 * 86400 WHERE opened_at > 0");
    let _cleaning = server.store.serve(&[]);
    eventually(|| server.store.count("profiles") == 2);
}

#[test]
fn a_merge_by_time_takes_in_no_earlier_merge() {
    let server = Server::start(&[]);
    let ids = ["main 100", "main 200"].map(|stacks| server.upload("tag=suite=a", stacks));
    server.post("merges", json!({"profiles": ids, "tags": {"suite": "a"}}));
    for range in [json!({"since": "2020-01-01T00:00:00Z"}), json!({"tag": ["suite=a"], "tags": {"suite": "a"}})] {
        (0..3).for_each(|_| assert_eq!(merged(&server, range.clone(), ""), "main 300\n"));
    }
}

#[test]
fn retention_takes_a_sum_before_an_upload_unless_the_sum_is_the_only_copy() {
    let server = Server::start(&[]);
    let [_, gone] = [("first", 200_000), ("gone", 100_000)]
        .map(|(name, bytes)| server.upload(&format!("name={name}&tag={name}=1"), bulky_stacks(bytes)));
    push(&server, "removed", 0, bulky_stacks(100_001));
    push(&server, "stored", 0, bulky_stacks(100_002));
    for (name, tag) in [
        ("of gone", "gone"),
        ("of removed", "service_name=removed"),
        ("of first", "first"),
        ("of stored", "service_name=stored"),
    ] {
        server.post("merges", json!({"tag": [tag], "name": name}));
    }
    (0..5)
        .for_each(|number| drop(server.post("history/ranges", json!({"tag": ["first"], "name": number.to_string()}))));
    assert_eq!(
        [server.delete(&format!("profiles/{gone}")), server.delete("history?tag=service_name=removed")],
        [204; 2]
    );
    let sizes = "SELECT CAST(SUM(stored_size) AS BIGINT) FROM blobs, profiles p WHERE blobs.id IN (original, model)";
    let kept_bytes = sql(&server.store.url, &format!("{sizes} AND name IN ('first', 'of gone', 'of removed')"))[0];
    let _retaining = server.store.serve(&[&format!("--keep-size={}", kept_bytes + 30_000)]);
    eventually(|| server.names("") == ["of removed", "of gone", "first"]);
}

#[test]
fn an_upload_that_retention_would_delete_at_once_is_refused() {
    let server = Server::start(&["--keep-size=1MiB"]);
    server.send("POST", "profiles", bulky(3 << 20)).is_refusal(413, "too_large", "--keep-size");
    let [pinned, linked] = [900_000, 900_001].map(|bytes| server.upload("", bulky(bytes)));
    server.send("PATCH", &format!("profiles/{pinned}"), json!({"pinned": true}).to_string());
    let code = server.link(&linked, "");
    server.send("POST", "profiles", bulky(900_002)).is_refusal(413, "too_large", "pinned and linked");
    assert_eq!((server.store.count("blobs"), server.send("POST", "profiles", STACKS).status), (4, 201));
    server.delete(&format!("links/{code}"));
    assert_eq!(server.send("POST", "profiles", bulky(900_002)).status, 201);
}
