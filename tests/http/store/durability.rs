use std::io::Write;
use std::time::Duration;

use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::harness::{STACKS, Server, Store, bulky, eventually, fixture, rest_of, sql};

fn size_on_disk(store: &Store) -> u64 {
    std::fs::read_dir(store.directory.path()).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn whatever_was_acknowledged_survives_a_kill_at_any_moment() {
    let (store, file, mut random) = (Store::sqlite(), bulky(5 << 20), rand::rngs::StdRng::seed_from_u64(7878));
    let mut acknowledged = Vec::new();
    for _ in 0..6 {
        let server = store.serve(&[]);
        acknowledged.push(server.upload("", &file));
        let (client, file) = (server.client.clone(), file.clone());
        let upload = move || {
            serde_json::from_reader::<_, Value>(
                client.open("POST", "profiles", file.as_bytes()).ok()?.into_body().into_reader(),
            )
            .ok()
        };
        let uploads = std::thread::spawn(move || {
            std::iter::from_fn(upload).map(|profile| profile["id"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
        });
        std::thread::sleep(Duration::from_millis(random.random_range(0..400)));
        drop(server);
        acknowledged.extend(uploads.join().unwrap());
    }
    let server = store.serve(&[]);
    let listed = server.get("profiles?limit=1000").json();
    let listed: Vec<&str> =
        listed["profiles"].as_array().unwrap().iter().map(|profile| profile["id"].as_str().unwrap()).collect();
    assert!(acknowledged.iter().all(|id| listed.contains(&id.as_str())));
    for id in &listed {
        assert!(server.get(&format!("profiles/{id}/original")).bytes == file.as_bytes());
        assert_eq!(server.get(&format!("profiles/{id}/top")).json()["total"], 30);
    }
    assert_eq!(store.count("blobs"), 2 * listed.len() as i64);
    assert_eq!(std::fs::read_dir(store.directory.path().join("scratch")).unwrap().count(), 0);
}

#[test]
#[cfg(unix)]
fn a_shutdown_finishes_the_upload_in_flight() {
    let mut server = Server::start(&[]);
    let (mut upload, _events) = (server.begin_upload(), server.subscribe("basic"));
    server.terminate();
    eventually(|| server.log().contains("stopping"));
    upload.write_all(STACKS.as_bytes()).unwrap();
    assert!(rest_of(upload).starts_with("HTTP/1.1 201") && server.process.wait().unwrap().success());
}

#[test]
#[cfg(unix)]
fn a_full_disk_gives_a_clear_error_and_harms_nothing() {
    let store = Store::sqlite();
    let server = store.serve_on_small_disk(6000);
    let id = server.upload("", STACKS);
    server.send("POST", "profiles", bulky(40 << 20)).is_refusal(503, "disk_full", "disk is full");
    assert_eq!(server.get(&format!("profiles/{id}/original")).text(), STACKS);
    drop(server);
    assert_eq!((store.serve(&[]).get(&format!("profiles/{id}/top")).status, store.count("blobs")), (200, 2));
}

#[test]
#[cfg(unix)]
fn deleting_works_on_a_full_disk_and_makes_room() {
    for file_size in [100_000, 700_000, 2_500_000] {
        let (store, file) = (Store::sqlite(), bulky(file_size));
        let server = store.serve_on_small_disk(6000);
        let upload = |server: &Server| server.send("POST", "profiles", &file);
        let ids: Vec<String> = std::iter::repeat_with(|| upload(&server))
            .take_while(|reply| reply.status == 201)
            .map(|reply| reply.string("id"))
            .collect();
        (0..20).for_each(|_| upload(&server).is_refusal(503, "disk_full", "disk is full"));
        drop(server);
        let server = store.serve_on_small_disk(6000);
        assert!(!ids.is_empty() && ids.iter().all(|id| server.delete(&format!("profiles/{id}")) == 204), "{file_size}");
        assert_eq!(upload(&server).status, 201, "{file_size}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_imports_failure_is_told_by_its_cause_and_not_by_its_words() {
    let server = Store::sqlite().serve_on_small_disk(6000);
    server.send("POST", "profiles", "No space left on device\nout of memory\n").is_refusal(
        422,
        "unreadable",
        "No space",
    );
    let (mut archive, mut header, part) =
        (tar::Builder::new(Vec::new()), tar::Header::new_gnu(), "a;b 1\n".repeat(1 << 20));
    header.set_size(part.len() as u64);
    archive.append_data(&mut header, "part", part.as_bytes()).unwrap();
    // Only the import's temporary copy of the part is too large for the disk.
    server.send("POST", "profiles", archive.into_inner().unwrap()).is_refusal(503, "disk_full", "disk is full");
}

#[test]
fn the_backup_of_a_running_server_serves() {
    let (server, copy) = (Store::sqlite().serve(&[]), Store::sqlite());
    let code = server.link(&server.upload("name=kept", STACKS), "names=1");
    server.store.run(&["backup", copy.directory.path().to_str().unwrap()]);
    let restored = copy.serve(&[]);
    assert!(restored.get(&format!("/s/{code}/graph.svg")).text().contains("work (27 "));
    assert_eq!(restored.names("q=kept"), ["kept"]);
}

#[test]
fn retention_spares_pinned_and_linked_profiles() {
    for flags in [["--keep-for", "30d"], ["--keep-size", "1"]] {
        let server = Server::start(&[]);
        let [pinned, linked, base, _] =
            ["pinned", "linked", "base", "plain"].map(|name| server.upload(&format!("name={name}"), STACKS));
        server.send("PATCH", &format!("profiles/{pinned}"), json!({"pinned": true}).to_string());
        server.link(&linked, &format!("base={base}"));
        sql(&server.store.url, "UPDATE profiles SET created_at = created_at - 31 * 86400");
        server.upload("name=new", STACKS);
        let _retaining = server.store.serve(&flags);
        let expected = if flags[0] == "--keep-for" {
            &["new", "base", "linked", "pinned"][..]
        } else {
            &["base", "linked", "pinned"]
        };
        eventually(|| server.names("") == expected);
    }
}

#[test]
fn deleting_gives_the_space_back() {
    let server = Store::sqlite().serve(&[]);
    let id = server.upload("", bulky(40 << 20));
    assert!(size_on_disk(&server.store) > 18 << 20);
    server.delete(&format!("profiles/{id}"));
    assert!(size_on_disk(&server.store) < 6 << 20);
}

#[test]
fn data_from_a_newer_release_is_refused_untouched() {
    let store = Store::sqlite();
    store.run(&["token", "list"]);
    sql(
        &store.url,
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (9999, 'later', 1, x'00', 0)",
    );
    let bytes = || std::fs::read(store.directory.path().join("emberview.db")).unwrap();
    let (before, output) = (bytes(), store.command(&["serve", "--listen", "127.0.0.1:0"]).output().unwrap());
    assert!(String::from_utf8_lossy(&output.stderr).contains("newer release") && bytes() == before);
}

/// The server rolls a fixture's minutes of pushes up into hours, either before a test asks for them or after.
fn rolled_up_into_hours(points: &Value) -> Value {
    let mut points = points.as_array().unwrap().clone();
    for point in points.iter_mut().filter(|point| point["profile"].is_null()) {
        let (date_and_hour, _) = point["time"].as_str().unwrap().split_once(':').unwrap();
        point["time"] = json!(format!("{date_and_hour}:00:00Z"));
    }
    json!(points)
}

/// Every later release must pass this with the fixture as it is.
#[test]
fn the_first_releases_data_and_links_still_open() {
    // Without its originals, a profile opens from the model that its own release stored.
    for (version, has_originals) in (1..=4).flat_map(|version| [(version, true), (version, false)]) {
        let expected: Value = serde_json::from_slice(&fixture(&format!("stores/v{version}.json"))).unwrap();
        let store = Store::sqlite();
        std::fs::write(
            store.directory.path().join("emberview.db"),
            zstd::decode_all(&fixture(&format!("stores/v{version}.db.zst"))[..]).unwrap(),
        )
        .unwrap();
        if !has_originals {
            sql(&store.url, "DELETE FROM chunks WHERE blob IN (SELECT original FROM profiles)");
        }
        let server = store.serve(&["--keep-pushes-for", "36500d"]);
        assert_eq!(json!(server.bearing(expected["token"].as_str().unwrap()).names("")), expected["names"]);
        for history in expected["histories"].as_array().into_iter().flatten() {
            let reply = server.bearing(expected["token"].as_str().unwrap()).get(history["path"].as_str().unwrap());
            let (points, stored) = (&reply.json()["points"], &history["points"]);
            assert!(points == stored || *points == rolled_up_into_hours(stored), "{points} is not {stored}");
        }
        for link in expected["links"].as_array().unwrap() {
            let [code, profile, view, folded] =
                ["code", "profile", "view", "folded"].map(|field| link[field].as_str().unwrap());
            let page = server.get(&format!("/s/{code}")).text();
            assert!(!page.contains("is left out"));
            if has_originals || version == 1 {
                assert_eq!(page.contains("as an earlier release read it"), !has_originals);
            }
            assert_eq!(server.bearing(code).folded(profile, view), folded);
            let source = server.bearing(code).get(&format!("profiles/{profile}/source")).json();
            assert_eq!(source["has_text"], link["has_source"] == true);
        }
    }
}
