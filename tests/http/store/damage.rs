//! Stored data that has changed, gone, or been written by another release.

use serde_json::json;

use crate::harness::{STACKS, Server, Store, bulky, eventually, fixture, sql};

/// Stores [`STACKS`], and stops the server so that nothing stays in its cache.
fn stored_profile() -> (Store, String) {
    let server = Store::sqlite().serve(&[]);
    (server.store.clone(), server.upload("", STACKS))
}

/// `blob` is `original` or `model`.
fn flip_a_bit(store: &Store, blob: &str, position: i64) {
    use sqlx::Connection;
    let chunk = format!("blob = (SELECT {blob} FROM profiles) AND number = 0");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut connection = sqlx::SqliteConnection::connect(&store.url).await.unwrap();
        let select = sqlx::query_scalar(sqlx::AssertSqlSafe(format!("SELECT bytes FROM chunks WHERE {chunk}")));
        let mut bytes: Vec<u8> = select.fetch_one(&mut connection).await.unwrap();
        let position = position.rem_euclid(bytes.len() as i64) as usize;
        bytes[position] ^= 4;
        let update = sqlx::query(sqlx::AssertSqlSafe(format!("UPDATE chunks SET bytes = $1 WHERE {chunk}")));
        update.bind(bytes).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    });
}

fn check(store: &Store) -> (Option<i32>, String) {
    let output = store.command(&["check"]).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_damaged_model_is_made_again_from_its_original() {
    let (store, id) = stored_profile();
    let intact = store.serve(&[]).folded(&id, "");
    assert_eq!(check(&store), (Some(0), "Profiles checked: 1. Faults: 0.\n".into()));
    for position in [0, 4, 5, 20, 60, 100, -6, -1] {
        flip_a_bit(&store, "model", position);
        let (code, report) = check(&store);
        assert!(code == Some(1) && report.contains(&format!("the model of profile {id}")), "{position}: {report}");
        assert_eq!(store.serve(&[]).folded(&id, ""), intact, "{position}");
        assert_eq!((check(&store).0, store.count("blobs")), (Some(0), 2));
    }
}

#[test]
fn a_damaged_or_missing_original_is_reported_as_that() {
    for damage in [
        "",
        "DELETE FROM chunks WHERE blob = (SELECT original FROM profiles)",
        "UPDATE blobs SET chunks = 0 WHERE id = (SELECT original FROM profiles)",
    ] {
        let (store, id) = stored_profile();
        if damage.is_empty() {
            flip_a_bit(&store, "original", 30)
        } else {
            drop(sql(&store.url, damage))
        }
        let server = store.serve(&[]);
        server.get(&format!("profiles/{id}/original")).is_refusal(500, "damaged", "original");
        server.post("merges", json!({"profiles": [id, id]})).is_refusal(500, "damaged", "original");
        assert_eq!(server.get(&format!("profiles/{id}/top")).json()["total"], 30);
        let (code, report) = check(&store);
        assert!(code == Some(1) && report.contains("original"), "{report}");
        flip_a_bit(&store, "model", 30);
        store.serve(&[]).get(&format!("profiles/{id}/top")).is_refusal(500, "damaged", "original");
        assert_eq!(server.delete(&format!("profiles/{id}")), 204);
    }
}

#[test]
fn a_damaged_database_is_named_at_once() {
    let store = Store::sqlite();
    std::fs::write(store.directory.path().join("emberview.db"), bulky(100_000)).unwrap();
    let output = store.command(&["serve", "--listen", "127.0.0.1:0"]).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains("emberview.db: the database is damaged") && output.status.code() == Some(2), "{message}");
    assert_eq!(check(&store).0, Some(1));
}

#[test]
fn an_upgrade_imports_profiles_again_unasked_and_whatever_the_limits_are() {
    let (store, id) = stored_profile();
    sql(&store.url, "UPDATE profiles SET model_version = 2, outline = REPLACE(outline, '30.0', '99.0')");
    let server = store.serve(&["--max-depth=1", "--max-unpacked=10", "--import-timeout=1ms"]);
    let listed_total = || server.get("profiles").json()["profiles"][0]["metrics"][0]["total"].clone();
    eventually(|| listed_total() == 30);
    assert_eq!(server.get(&format!("profiles/{id}/top")).json()["total"], 30);
}

#[test]
fn an_import_after_an_upgrade_goes_on_when_its_client_leaves() {
    let server = Store::sqlite().serve(&[]);
    let id = server.upload("", (0..50_000).map(|at| format!("main;f{at} 1\n")).collect::<String>());
    sql(&server.store.url, "UPDATE profiles SET model_version = 2, model = 'gone'");
    let request = server.begin_get(&format!("/api/v1/profiles/{id}/top"));
    eventually(|| std::fs::read_dir(server.store.directory.path().join("scratch")).unwrap().next().is_some());
    drop(request);
    eventually(|| sql(&server.store.url, "SELECT model_version FROM profiles")[0] > 2);
}

#[test]
fn data_without_checksums_is_whole() {
    let (store, database) = (Store::sqlite(), zstd::decode_all(&fixture("stores/v1.db.zst")[..]).unwrap());
    std::fs::write(store.directory.path().join("emberview.db"), database).unwrap();
    assert_eq!(check(&store).0, Some(0));
}

#[test]
fn a_newer_model_is_left_as_it_is() {
    let (store, id) = stored_profile();
    sql(&store.url, "UPDATE profiles SET model_version = 9999");
    assert_eq!(store.serve(&[]).get(&format!("profiles/{id}/top")).json()["total"], 30);
    assert_eq!((sql(&store.url, "SELECT model_version FROM profiles"), store.count("blobs")), (vec![9999], 2));
}

#[test]
fn the_data_folder_is_a_path_and_no_url() {
    let store = Store::sqlite();
    let folder = |name: &str| store.directory.path().join(name);
    let serve_from = |name: &str| store.serve(&["--data", folder(name).to_str().unwrap()]);
    for name in ["x%41y", "a%20b", "what? #1"] {
        serve_from(name).upload("", STACKS);
        assert!(folder(name).join("emberview.db").exists() && !folder("xAy").exists(), "{name}");
    }
    // This is where an earlier release put the data of `old%41`.
    serve_from("oldA").upload("name=kept", STACKS);
    let server = serve_from("old%41");
    assert!(server.names("") == ["kept"] && server.log().contains("wrongly named"));
}

#[test]
fn first_starts_may_come_at_once_and_the_scratch_folder_may_go() {
    let store = Store::sqlite();
    let servers: [Server; 4] = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| store.serve(&[]))).map(|start| start.join().unwrap())
    });
    let remove_scratch = || std::fs::remove_dir_all(store.directory.path().join("scratch")).unwrap();
    remove_scratch();
    let id = servers[0].upload("", (0..3000).map(|at| format!("{};f{at} 1\n", "long".repeat(100))).collect::<String>());
    remove_scratch();
    assert_eq!(servers[3].folded(&id, "").lines().count(), 3000);
}

#[test]
#[cfg(unix)]
fn an_interrupted_backup_leaves_no_copy_that_could_be_taken_for_whole() {
    let ((store, _), copy) = (stored_profile(), Store::sqlite());
    let target = copy.directory.path().join("monday");
    // While another connection holds this lock, the backup waits with its copy begun.
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut holder = runtime.block_on(<sqlx::SqliteConnection as sqlx::Connection>::connect(&store.url)).unwrap();
    runtime.block_on(sqlx::raw_sql("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE").execute(&mut holder)).unwrap();
    for (signal, leaves_folder) in [("TERM", false), ("KILL", true)] {
        let mut backup =
            store.command(&["backup", target.to_str().unwrap()]).stderr(std::process::Stdio::null()).spawn().unwrap();
        eventually(|| target.join("unfinished-backup").exists());
        std::process::Command::new("sh").arg("-c").arg(format!("kill -s {signal} {}", backup.id())).status().unwrap();
        assert!(!backup.wait().unwrap().success() && target.exists() == leaves_folder, "{signal}");
    }
    let serve =
        copy.command(&["serve", "--listen", "127.0.0.1:0", "--data", target.to_str().unwrap()]).output().unwrap();
    assert!(String::from_utf8_lossy(&serve.stderr).contains("not finished"));
    runtime.block_on(sqlx::Connection::close(holder)).unwrap();
    store.run(&["backup", target.to_str().unwrap()]);
    assert_eq!(std::fs::read_dir(&target).unwrap().count(), 1);
}
