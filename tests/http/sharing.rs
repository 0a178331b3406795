//! A link or an HTML file shows the view that was shared, and nothing of the computer and person that recorded it.

use std::io::Read;

use base64::Engine;
use serde_json::{Value, json};

use crate::harness::{Client, Server, emberview, otlp, stdout};

/// The user, the host, and a value in a command line or the environment.
const SECRETS: [&str; 3] = ["ada", "gpu-7", "hunter2"];
const PY_SPY: &str = "process 57:\"python /home/ada/app/main.py --key hunter2\";work (/home/ada/app/main.py:2) 3\n\
    process 57:\"python /home/ada/app/main.py --key hunter2\";process 58:\"python -c import a; b(hunter2); c(hunter2)\";idle (/srv/a.py:1) 5\n";

fn open_telemetry(host: &str) -> String {
    let resource = [
        ("service.name", "shop"),
        ("process.command_line", "python main.py --key hunter2"),
        ("process.environment_variable.KEY", "hunter2"),
        ("process.owner", "ada"),
        ("process.executable.path", "/home/ada/bin/python"),
        ("host.name", host),
    ];
    otlp(&resource, &[("state", "running".into())])
}

fn trace() -> String {
    let arguments = json!({"argv": ["hunter2"], "file": "C:\\Users\\ada\\a.c", "size": 4});
    let events = json!([
        {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "HOST<gpu-7>"}},
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "python main.py hunter2"}},
        {"ph": "X", "name": "/home/ada/app/main.py(2): work", "pid": 1, "tid": 1, "ts": 0, "dur": 5, "args": arguments},
        {"ph": "i", "name": "read /Users/ada/data.csv", "pid": 1, "tid": 1, "ts": 1},
    ]);
    json!({"traceEvents": events, "host_name": "gpu-7"}).to_string()
}

fn gunzipped(bytes: &[u8]) -> String {
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(bytes).read_to_end(&mut plain).unwrap();
    String::from_utf8_lossy(&plain).into()
}

/// The profile's data in an HTML file, and the view that it opens on.
fn html_data(html: &str) -> String {
    let packed = html[html.find("H4sI").unwrap()..].split(['"', '<']).next().unwrap();
    let boot = html.split("data-boot=\"").nth(1).unwrap().split('"').next().unwrap();
    gunzipped(&base64::engine::general_purpose::STANDARD.decode(packed.trim()).unwrap()) + boot
}

#[track_caller]
fn assert_no_secret(text: &str) {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '-').map(|word| word.trim_start_matches("2F"));
    assert_eq!(words.find(|word| SECRETS.contains(word)), None, "{text}");
}

/// The path of each report, with an example of each argument that it needs.
fn reports() -> Vec<String> {
    let snapshot = include_str!("snapshots/http__docs__openapi.snap");
    let description: Value = snapshot[snapshot.find("\n{").unwrap()..].parse().unwrap();
    let paths = description["paths"].as_object().unwrap().iter();
    let with_examples = |(path, item): (&String, &Value)| {
        let parameters = item["get"]["parameters"].as_array().unwrap().iter();
        let examples =
            parameters.filter_map(|needed| Some(format!("{}={}&", needed["name"].as_str()?, needed.get("example")?)));
        format!("{path}?{}", examples.collect::<String>())
    };
    paths
        .filter(|(path, item)| item["get"]["tags"][0] == "Views" && !path.ends_with("export"))
        .map(with_examples)
        .collect()
}

/// All that the reader can ask for.
fn everything(reader: &Client, id: &str, code: &str) -> String {
    let key = reader.get(&format!("profiles/{id}/top")).json()["rows"][0]["key"].as_str().unwrap().to_owned();
    let view = |path: String| {
        path.replace("{id}", id).replace("{key}", &key) + &format!("frame={key}&detail=verbose&names=raw")
    };
    let exports = ["folded", "svg", "speedscope"].map(|format| format!("profiles/{id}/export?format={format}"));
    let pages = ["", "/embed", "/graph.svg"].map(|page| format!("/s/{code}{page}"));
    let paths =
        reports().into_iter().map(view).chain(exports).chain(pages).chain([format!("profiles/{id}"), "presets".into()]);
    let read = |path: String| {
        let reply = reader.get(&path);
        assert_eq!(reply.status, 200, "{path} {}", reply.text());
        reply.text()
    };
    let export = |format: &str| reader.get(&format!("profiles/{id}/export?format={format}"));
    paths.map(read).chain([gunzipped(&export("pprof").bytes), html_data(&export("html").text())]).collect()
}

#[test]
fn a_links_reader_gets_no_command_line_environment_user_or_host() {
    let server = Server::start(&[]);
    let uploads = [PY_SPY.into(), open_telemetry("gpu-7"), trace()].map(|file| server.upload("tag=host=gpu-7", file));
    server.send("POST", "/v1development/profiles", open_telemetry("gpu-7"));
    let range = server.post("merges", json!({"tag": ["service_name=shop", "host.name=gpu-7"]})).string("id");
    let ids = [&uploads[..], &[range]].concat();
    let codes: Vec<String> = ids.iter().map(|id| server.link(id, "")).collect();
    let team = server.bearing(&server.store.run(&["token", "create", "team"]));
    for (id, code) in ids.iter().zip(&codes) {
        let seen = everything(&server.bearing(code), id, code);
        assert_no_secret(&seen);
        assert!(seen.contains("~/app/main.py"));
        assert_no_secret(&html_data(&team.get(&format!("profiles/{id}/export?format=html")).text()));
    }
    let reader = server.bearing(&codes[0]);
    assert_eq!(reader.folded(&ids[0], ""), "process 57;process 58;…;…;idle 5\nprocess 57;work 3\n");
    assert_eq!(reader.folded(&ids[0], "filter=stack:symbol:contains:hunter"), "");
    server.bearing(&codes[1]).get(&format!("profiles/{}/top?label=host.name=gpu-7", ids[1])).is_refusal(
        400,
        "unknown_label",
        "",
    );
    assert_eq!(team.folded(&ids[1], "label=host.name=gpu-7&group=process.owner"), "ada;work 1\n");
}

#[test]
fn a_view_that_depends_on_private_text_shows_the_same_in_its_link() {
    let server = Server::start(&[]);
    let hosts = ["gpu-7", "gpu-8", "gpu-8"].map(|host| server.upload("", open_telemetry(host)));
    let (job, py_spy) = (server.post("merges", json!({"profiles": hosts})).string("id"), server.upload("", PY_SPY));
    server.send("PUT", "presets/mine", r#"{"filters": ["stack:file:starts_with:/home/ada/app"]}"#);
    let key_in = |id: &str, view: &str, name: &str| {
        let frames = server.get(&format!("profiles/{id}/{view}")).json();
        let frames = frames.get("frames").unwrap_or(&frames["rows"]).as_array().unwrap();
        frames.iter().find(|frame| frame["name"] == name).unwrap()["key"].as_str().unwrap().to_owned()
    };
    let views = [
        (&job, "label=host.name=gpu-7".to_owned()),
        (&job, format!("group=host.name&base={}", hosts[0])),
        (&job, format!("group=host.name&focus={}", key_in(&job, "flamegraph?group=host.name", "gpu-7"))),
        (&py_spy, "preset=mine".into()),
        (&py_spy, "filter=stack:symbol:contains:import+a".into()),
        (&py_spy, "filter=frame:file:equal:/home/ada/app/main.py&search=/home/ada/app".into()),
        (&py_spy, format!("filter=stack:key2:equal:{}", key_in(&py_spy, "top?by=file", "/home/ada/app/main.py"))),
    ];
    let codes = views.each_ref().map(|(id, view)| server.link(id, view));
    let team = server.bearing(&server.store.run(&["token", "create", "team"]));
    for ((id, view), code) in views.iter().zip(codes) {
        let figures = |client: &Client, view: &str| {
            let graph = client.get(&format!("profiles/{id}/flamegraph?{view}")).json();
            let mut totals: Vec<String> =
                graph["nodes"]["total"].as_array().unwrap().iter().map(Value::to_string).collect();
            totals.sort();
            json!([graph["matched"], graph["found"], graph["focus_is_cut_short"], totals])
        };
        let page = server.get(&format!("/s/{code}")).text();
        let view_on_page = page.split("graph.svg?").nth(1).unwrap().split('"').next().unwrap().replace("&#38;", "&");
        for asked in [view, &view_on_page] {
            assert_eq!(figures(&server.bearing(&code), asked), figures(&team, view), "{asked}");
        }
        assert_no_secret(&everything(&server.bearing(&code), id, &code));
        assert_no_secret(&html_data(&team.get(&format!("profiles/{id}/export?format=html&{view}")).text()));
    }
}

#[test]
fn a_reader_cannot_try_out_hosts_that_the_link_does_not_name() {
    let server = Server::start(&[]);
    let id = server.upload("", open_telemetry("gpu-7"));
    let reader = server.bearing(&server.link(&id, "group=host.name"));
    assert!(reader.folded(&id, "group=host.name").starts_with("hidden-"));
    assert_eq!(reader.folded(&id, "label=host.name=gpu-7"), "");
}

#[test]
fn a_link_with_source_finds_a_file_in_a_home_folder() {
    let server = Server::start(&[]);
    let id = server.upload("", "work (/home/ada/app/main.py:1) 3");
    server.send("PUT", &format!("profiles/{id}/sources?path=/home/ada/app/main.py"), "def work(): pass");
    let code = server.post("links", json!({"profile": id, "source": true})).string("code");
    let source = server.bearing(&code).get(&format!("profiles/{id}/source"));
    assert_eq!([&source.json()["file"], &source.json()["lines"][0]["text"]], ["~/app/main.py", "def work(): pass"]);
    assert_no_secret(&source.text());
}

#[test]
fn an_html_file_from_the_command_line_has_no_secret() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, PY_SPY).unwrap();
    let mut export = emberview();
    export.args(["export", "--format", "html", "--filter", "stack:file:contains:/home/ada/"]).args([file.path()]);
    let data = html_data(&stdout(export.arg("--base").arg(file.path()).output().unwrap()));
    assert!(data.contains("~/app/main.py"));
    assert_no_secret(&data);
}
