//! Symbol files and source files, from the API and the command line.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Client, Server, Store, emberview, eventually, fixture, project, protobuf_field, sql, stdout};

const RECORDING: &str = "recorded/spin-dwarf.data.gz";
const BUILD_ID: &str = "11b4226d17b95e4ef3084674759e0b96d23112a5";
const UNNAMED: &str = "[spin] 31\n[spin];[unknown] 10\n";
const NAMED: &str = "_start;generated;[unknown] 10\n_start;outer;hot 28\n_start;outer;hot;mix 3\n";

fn sorted(folded: String) -> String {
    let mut lines: Vec<String> = folded.lines().map(|line| format!("{line}\n")).collect();
    lines.sort();
    lines.concat()
}

fn add_symbols(server: &Server, name: &str) -> Value {
    server.send("POST", &format!("symbols?name={name}"), fixture(&format!("binaries/{name}"))).json()
}

#[test]
fn symbols_name_earlier_and_later_profiles_and_old_links_still_open() {
    let server = Server::start(&[]);
    let earlier = server.upload("", fixture(RECORDING));
    assert_eq!(sorted(server.folded(&earlier, "metric=samples")), UNNAMED);
    assert_eq!(server.get(&format!("profiles/{earlier}")).json()["missing_symbols"][0]["build_id"], BUILD_ID);
    let rows = server.get(&format!("profiles/{earlier}/top")).json()["rows"].take();
    let [program, generated] = [0, 1].map(|row| rows[row]["key"].as_str().unwrap().to_owned());
    let hiding = format!("metric=samples&filter=frame:key2:not_equal:{program}");
    let (hidden, code) =
        (server.folded(&earlier, &hiding), server.link(&earlier, &format!("frame={program}&tab=callers")));

    assert_eq!(add_symbols(&server, "spin")["profiles"], 1);
    add_symbols(&server, "spin.debug");
    let later = server.upload("", fixture(RECORDING));
    let merge = server.post("merges", json!({"profiles": [earlier, later]})).string("id");
    for id in [&earlier, &later] {
        assert_eq!(server.get(&format!("profiles/{id}")).json()["warnings"], json!([]));
        assert_eq!(sorted(server.folded(id, "metric=samples")), NAMED);
    }
    assert!(server.folded(&merge, "metric=samples").contains("_start;outer;hot 56\n"));
    assert_eq!(sorted(server.folded(&earlier, &hiding)), sorted(hidden));
    let callers =
        server.bearing(&code).get(&format!("profiles/{earlier}/sandwich?metric=samples&frame={program}")).json();
    assert_eq!(callers["callees"]["nodes"]["total"][0], 41);
    assert_eq!(
        server.folded(&earlier, &format!("metric=samples&focus={program}.{generated}")),
        "_start;generated;[unknown] 10\n"
    );

    assert_eq!(server.delete(&format!("symbols/{}", BUILD_ID.to_uppercase())), 204);
    assert_eq!(server.delete(&format!("symbols/{BUILD_ID}")), 404);
    assert_eq!(sorted(server.folded(&later, "metric=samples")), UNNAMED);
}

#[test]
fn a_symbol_file_is_checked_replaced_listed_and_needs_a_full_token() {
    let server = Server::start(&[]);
    server.send("POST", "symbols", "text").is_refusal(422, "unreadable", "not a whole ELF file");
    server.send("POST", "symbols", &fixture("binaries/spin")[..900]).is_refusal(422, "unreadable", "ELF");
    assert_eq!(server.store.count("blobs"), 0);
    ["spin", "spin.debug", "spin"].iter().for_each(|name| _ = add_symbols(&server, name));
    assert_eq!(server.store.count("blobs"), 2);
    let first = server.get("symbols?limit=1").json();
    let second = server.get(&format!("symbols?cursor={}", first["next"].as_str().unwrap())).json();
    assert_eq!([&first["symbols"][0]["name"], &second["symbols"][0]["name"]], ["spin", "spin.debug"]);

    let uploader = server.bearing(&server.store.run(&["token", "create", "ci", "--scope", "upload"]));
    uploader.send("POST", "symbols", fixture("binaries/spin")).is_refusal(403, "forbidden", "only upload");
    assert_eq!(uploader.delete(&format!("symbols/{BUILD_ID}")), 403);
}

#[test]
fn retention_deletes_a_symbol_file_only_once_no_profile_wants_it() {
    let server = Server::start(&[]);
    let id = server.upload("", fixture(RECORDING));
    server.send("PATCH", &format!("profiles/{id}"), r#"{"pinned": true}"#).json();
    ["spin.debug", "spin-fp"].iter().for_each(|name| _ = add_symbols(&server, name));
    let strict = server.store.serve(&["--keep-size", "1"]);
    eventually(|| strict.store.count("symbol_files") == 1);
    assert_eq!(strict.get("symbols").json()["symbols"][0]["name"], "spin.debug");
}

#[test]
fn source_stays_out_of_exports_and_out_of_links_that_were_made_without_it() {
    let server = Server::start(&["--max-source-file", "1KiB", "--max-source", "100"]);
    let stacks = "main (app.py:1);work (lib.py:2) 3\n";
    let id = server.upload("", stacks);
    let attach = |path: &str, text: &[u8]| server.send("PUT", &format!("profiles/{id}/sources?path={path}"), text);
    let utf16: Vec<u8> =
        "\u{feff}def work():\r\n    secret('é')\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    attach("lib.py", &utf16).json();
    attach("other.py", b"x").is_refusal(400, "invalid_value", "no such file");
    attach("app.py", b"\0\x01").is_refusal(422, "unreadable", "binary");
    attach("app.py", &[b'x'; 2000]).is_refusal(413, "too_large", "--max-source-file");
    attach("app.py", &[b'x'; 90]).is_refusal(413, "too_large", "--max-source ");

    let source = format!("profiles/{id}/source");
    assert_eq!(server.get(&source).json()["lines"][1]["text"], "    secret('é')");
    assert_eq!(server.get(&format!("profiles/{id}/original")).text(), stacks);
    for format in ["svg", "folded", "speedscope"] {
        assert!(!server.get(&format!("profiles/{id}/export?to={format}")).text().contains("secret"));
    }
    let merge = server.post("merges", json!({"profiles": [id, id]})).string("id");
    assert_eq!(server.get(&format!("profiles/{merge}/source")).json()["has_text"], true);
    for shows_source in [false, true] {
        let reader =
            server.bearing(&server.post("links", json!({"profile": id, "source": shows_source})).string("code"));
        let reply = reader.get(&format!("{source}?detail=verbose"));
        assert_eq!((reply.text().contains("secret"), &reply.json()["hottest_line"]), (shows_source, &json!(2)));
        assert_eq!(reader.get(&format!("profiles/{id}/sources")).status, 403);
    }

    let edited = server.upload("", stacks);
    server.send("PUT", &format!("profiles/{edited}/sources?path=lib.py"), "other\ntext").json();
    let of_versions = server.post("merges", json!({"profiles": [id, edited]})).string("id");
    assert_eq!(server.get(&format!("profiles/{of_versions}/source")).json()["has_text"], false);

    assert_eq!([merge, edited].map(|id| server.delete(&format!("profiles/{id}/sources"))), [204; 2]);
    assert_eq!(server.store.count("source_files"), 1);
    let uploader = server.bearing(&server.store.run(&["token", "create", "ci", "--scope", "upload"]));
    let put = |path: &str| uploader.send("PUT", &format!("profiles/{id}/sources?path={path}"), "x").status;
    assert_eq!([put("app.py"), put("app.py"), put("lib.py")], [200, 403, 403]);
}

#[test]
fn upload_resolves_the_recording_and_attaches_source_only_when_asked() {
    let server = Server::start(&[]);
    let upload = |flags: &[&str]| {
        let mut command = emberview();
        let output =
            command.args(["upload", RECORDING, "--symbols", "binaries", "--server", &server.url]).args(flags).output();
        let output = output.unwrap();
        let notices = String::from_utf8(output.stderr.clone()).unwrap();
        (stdout(output).rsplit('/').next().unwrap().to_owned(), notices)
    };
    let (id, notices) = upload(&[]);
    assert_eq!((sorted(server.folded(&id, "metric=samples")), &*notices), (NAMED.into(), ""));
    assert_eq!((server.store.count("source_files"), server.store.count("symbol_files")), (0, 0));
    let (id, notices) = upload(&["--source", "recipes"]);
    assert_eq!(notices, "attached: spin.c\nattached: the instructions of /opt/demo/spin\n");
    let listing = server.get(&format!("profiles/{id}/source?metric=samples")).json();
    assert_eq!((&listing["hottest_line"], &listing["lines"][9]["self"]), (&json!(10), &json!(28)));

    let symbols = |words: &[&str]| {
        stdout(emberview().arg("symbols").args(words).args(["--server", &server.url]).output().unwrap())
    };
    assert_eq!(symbols(&["upload", "binaries"]).lines().count(), 3);
    symbols(&["delete", BUILD_ID]);
    assert!(symbols(&["list"]).contains("\tspin-fp\t") && server.store.count("symbol_files") == 1);
}

/// The counts are those of `perf annotate`.
#[test]
fn instructions_have_their_samples_and_are_as_private_as_source() {
    let (server, other) = (Server::start(&[]), Server::start(&[]));
    let upload = |to: &Server, flags: &[&str]| {
        let arguments = ["upload", RECORDING, "--symbols", "binaries", "--server", &to.url];
        stdout(emberview().args(arguments).args(flags).output().unwrap()).rsplit('/').next().unwrap().to_owned()
    };
    let sampled = |client: &Client, id: &str| {
        let reply = client.get(&format!("profiles/{id}/source?metric=samples&assembly=true")).json();
        let all = reply["assembly"][0]["instructions"].as_array().cloned().unwrap_or_default();
        let rows = all.iter().filter(|row| row["self"] != 0);
        Vec::from_iter(rows.map(|row| format!("{} {}", row["address"].as_str().unwrap(), row["self"])))
    };
    let expected = ["0x13c0 1", "0x13c4 2", "0x13d3 28"];

    let id = upload(&server, &[]);
    assert_eq!(sampled(&server, &id), [""; 0]);
    ["spin", "spin.debug"].iter().for_each(|name| _ = add_symbols(&server, name));
    assert_eq!(sampled(&server, &id), expected);
    assert_eq!(sampled(&other, &upload(&other, &["--source", "recipes"])), expected);
    for shows_source in [false, true] {
        let code = server.post("links", json!({"profile": id, "source": shows_source})).string("code");
        assert_eq!(sampled(&server.bearing(&code), &id).is_empty(), !shows_source);
    }
}

#[cfg(unix)]
#[test]
fn only_regular_files_below_the_folder_are_attached() {
    let (server, home) = (Server::start(&[]), tempfile::tempdir().unwrap());
    let folder = home.path().join("project");
    fs::create_dir_all(folder.join("src/folder.py")).unwrap();
    fs::create_dir_all(folder.join(".ssh")).unwrap();
    for file in [
        "outside.py",
        "project/.env",
        "project/.ssh/key",
        "project/src/short.py",
        "project/src/app.py",
        "project/src/lib.rs",
        "project/util.py",
    ] {
        fs::write(home.path().join(file), "text").unwrap();
    }
    std::os::unix::fs::symlink(home.path().join("outside.py"), folder.join("link.py")).unwrap();
    let outside = home.path().join("outside.py").display().to_string();
    let named = [
        &outside,
        "../outside.py",
        "link.py",
        ".env",
        ".ssh/key",
        "short.py",
        "src/folder.py",
        "/build/src/app.py",
        "/build/other/app.py",
        "/rustc/abc/library/core/src/lib.rs",
        "/a/util.py",
        "/b/util.py",
    ];
    let profile = home.path().join("stacks.folded");
    fs::write(&profile, named.map(|file| format!("main ({file}:1) 1\n")).concat()).unwrap();
    let mut command = emberview();
    let link = stdout(
        command
            .arg("upload")
            .arg(&profile)
            .arg("--source")
            .arg(&folder)
            .args(["--server", &server.url])
            .output()
            .unwrap(),
    );
    let attached = server.get(&format!("profiles/{}/sources", link.rsplit('/').next().unwrap())).json();
    assert_eq!(attached["sources"], json!([{"path": "/build/src/app.py", "size": 4}, {"path": "short.py", "size": 4}]));
}

#[test]
fn debuginfod_gives_the_files_of_a_build() {
    use std::io::{BufRead, BufReader, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let head: Vec<String> =
                BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let name =
                if head[0].contains(&format!(" /buildid/{BUILD_ID}/debuginfo ")) { "spin.debug" } else { "spin" };
            let body = fs::read(project("fixtures/binaries").join(name)).unwrap();
            write!(socket, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            socket.write_all(&body).unwrap();
        }
    });
    let cache = tempfile::tempdir().unwrap();
    let export = |flags: &[&str]| {
        let mut command = emberview();
        command.envs([("XDG_CACHE_HOME", cache.path()), ("HOME", cache.path())]).env("DEBUGINFOD_URLS", &url);
        sorted(stdout(
            command.args(["export", RECORDING, "--to", "folded", "--metric", "samples"]).args(flags).output().unwrap(),
        ))
    };
    assert_eq!(export(&[]), UNNAMED);
    assert_eq!(export(&["--debuginfod", &url]), NAMED);
}

/// The debug file, with a part of one section overwritten by zeros.
fn with_zeros_in(section: &str, skipped_share: f64) -> Vec<u8> {
    use object::{Object, ObjectSection};
    let mut bytes = fixture("binaries/spin.debug");
    let (start, size) =
        object::File::parse(&bytes[..]).unwrap().section_by_name(section).unwrap().file_range().unwrap();
    bytes[(start + (size as f64 * skipped_share) as u64) as usize..(start + size) as usize].fill(0);
    bytes
}

#[test]
fn a_damaged_debug_file_never_replaces_a_good_one() {
    let server = Server::start(&[]);
    let id = server.upload("", fixture(RECORDING));
    ["spin", "spin.debug"].iter().for_each(|name| drop(add_symbols(&server, name)));
    let good = server.folded(&id, "lines=true");
    for section in [".debug_info", ".debug_abbrev", ".debug_line"] {
        server.send("POST", "symbols", with_zeros_in(section, 0.0)).is_refusal(422, "unreadable", "damaged");
    }
    for (section, skipped_share) in [(".debug_info", 0.5), (".debug_line", 0.8), (".debug_str", 0.0), (".strtab", 0.0)]
    {
        assert_eq!(server.send("POST", "symbols", with_zeros_in(section, skipped_share)).string("name"), "spin.debug");
    }
    assert_eq!((server.folded(&id, "lines=true"), server.store.count("blobs")), (good, 4));
}

#[test]
fn profiles_that_import_again_share_one_copy_of_a_symbol_file() {
    let server = Store::sqlite().serve(&[]);
    let ids = [(); 3].map(|()| server.upload("", fixture(RECORDING)));
    ["spin", "spin.debug"].iter().for_each(|name| drop(add_symbols(&server, name)));
    assert_eq!(sorted(server.folded(&ids[0], "metric=samples")), NAMED);
    // From here on, the files cannot be copied again.
    sql(&server.store.url, "DELETE FROM chunks WHERE blob IN (SELECT blob FROM symbol_files)");
    ids.iter().for_each(|id| assert_eq!(sorted(server.folded(id, "metric=samples")), NAMED));
    server.delete(&format!("symbols/{BUILD_ID}"));
    assert_eq!(fs::read_dir(server.store.directory.path().join("scratch")).unwrap().count(), 0);
}

/// A pprof file whose one frame has no name. Its address, 0x3a0, is in the function `hot` of the build.
fn unnamed_pprof() -> Vec<u8> {
    let strings = ["", "samples", "count", "/bin/spin", BUILD_ID].map(|text| protobuf_field(6, text));
    let fields = [
        (1, &[0x08, 1, 0x10, 2][..]),
        (2, &[0x08, 1, 0x10, 1]),
        (3, &[0x08, 1, 0x18, 0x80, 0x20, 0x28, 3, 0x30, 4]),
        (4, &[0x08, 1, 0x10, 1, 0x18, 0xa0, 0x07]),
    ];
    [fields.map(|(number, bytes)| protobuf_field(number, bytes)).concat(), strings.concat()].concat()
}

#[test]
fn symbol_files_name_the_functions_in_a_chart_of_pushes() {
    let server = Server::start(&[]);
    crate::over_time::pushes::push(&server, "shop", 0, unnamed_pprof());
    let heaviest = || server.get("history?tag=service_name=shop").json()["functions"][0]["name"].take();
    assert_ne!(heaviest(), "hot");
    add_symbols(&server, "spin.debug");
    add_symbols(&server, "spin");
    assert_eq!(heaviest(), "hot");
}

#[test]
fn retention_keeps_the_symbol_files_of_pushes() {
    let profile = unnamed_pprof();
    for is_from_earlier_release in [false, true] {
        let server = Server::start(&[]);
        assert_eq!(crate::over_time::pushes::push(&server, "shop", 0, &profile).status, 200);
        ["spin", "spin-fp"].iter().for_each(|name| drop(add_symbols(&server, name)));
        sql(&server.store.url, "UPDATE symbol_files SET created_at = created_at - 2 * 86400");
        if is_from_earlier_release {
            sql(&server.store.url, "UPDATE pushed_builds SET build_id = ''");
        }
        let _retaining = server.store.serve(&["--keep-for=1d"]);
        eventually(|| server.store.count("symbol_files") < 2);
        assert_eq!(server.get("symbols").json()["symbols"][0]["name"], "spin");
    }
}
