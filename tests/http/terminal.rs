//! The views as text, names in place of keys, and addresses in place of files.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Output, Stdio};

use crate::harness::{STACKS, Server, emberview, project, stdout};

fn run(words: &[&str], stacks: &str) -> Output {
    let mut child =
        emberview().args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(stacks.as_bytes());
    child.wait_with_output().unwrap()
}

fn squeezed(output: Output) -> String {
    stdout(output).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn callers_count_a_stack_once_and_recursion_is_one_row() {
    let stacks = "main;a;f;f;f;g 6\nmain;b;f 2\nmain 2";
    let expected = "direction,name,binary,file,total_count,share\ncaller,a,,,6,0.75\ncaller,b,,,2,0.25\ncallee,f,,,6,0.75\ncallee,g,,,6,0.75";
    assert_eq!(stdout(run(&["callers", "-", "f", "--csv"], stacks)).replace(['\r', '\u{feff}'], ""), expected);
    let dot =
        stdout(run(&["export", "-", "--format", "dot"], &format!("{stacks}\nmain;\"x\\;rare 0.001\nmain;\"x\\ 1")));
    assert!(
        dot.matches(" -> ").count() == 6 && !dot.contains("rare") && dot.contains(r#"label="\"x\\\nself"#),
        "{dot}"
    );
}

#[test]
fn a_name_that_fits_several_functions_lists_them_in_spellings_that_work() {
    let stacks = "main;face (a.py:1);x 3\nmain;face (b.py:1);y 1";
    let refusal = String::from_utf8(run(&["callers", "-", "face"], stacks).stderr).unwrap();
    assert!(refusal.contains("fits 2 functions") && refusal.contains("face (b.py)"), "{refusal}");
    assert!(
        squeezed(run(&["tree", "-", "--focus", "face (b.py)"], stacks)).ends_with("1 25.0% 0 face (b.py) 1 25.0% 1 y")
    );
    let key = refusal.lines().nth(1).unwrap().split_whitespace().next().unwrap();
    assert_eq!(stdout(run(&["export", "-", "--to", "folded", "--focus", key], stacks)), "main;face;x 3");
}

#[test]
fn every_summary_fits_a_screen_and_its_commands_run() {
    for file in ["recorded/go-cpu.pb.gz", "examples/python-perf.txt.gz", "examples/synthetic-job.tar.gz"] {
        let summary = stdout(run(&["summary", file], ""));
        assert!(summary.lines().count() <= 55, "{summary}");
        for line in summary.lines().filter_map(|line| line.strip_prefix("- emberview ")) {
            let words = shlex::split(line).unwrap();
            assert!(!stdout(run(&Vec::from_iter(words.iter().map(String::as_str)), "")).is_empty());
        }
    }
    let source = squeezed(run(&["source", "-", "--source", "recipes"], "main (shop.py:1) 4"));
    assert!(source.contains("4 4 100.0% 1 \"\"\""), "{source}");
}

/// Answers each request with the next of `replies`, and returns the requests' heads.
fn mock(replies: Vec<String>) -> (String, std::thread::JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |reply: &String| {
        let (mut socket, _) = listener.accept().unwrap();
        let head: String =
            BufReader::new(&socket).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let _ = write!(socket, "HTTP/1.1 {reply}");
        head
    };
    (address, std::thread::spawn(move || replies.iter().map(answer).collect()))
}

#[test]
fn a_download_follows_redirects_within_the_limit_and_never_gets_the_token() {
    let file = format!("200 OK\r\nConnection: close\r\n\r\n{STACKS}");
    let (address, requests) = mock(vec![
        "302 Found\r\nConnection: close\r\nLocation: /p/ID\r\nContent-Length: 0\r\n\r\n".into(),
        file.clone(),
        file,
    ]);
    let top = |flags: &[&str]| {
        let profile = format!("{address}/debug/pprof/profile?seconds=1");
        emberview().args(["top", &profile]).args(flags).env("EMBERVIEW_TOKEN", "sesame").output().unwrap()
    };
    assert!(stdout(top(&[])).starts_with("samples: 30"));
    assert!(String::from_utf8(top(&["--max-unpacked", "10"]).stderr).unwrap().contains("--max-unpacked"));
    let requests = requests.join().unwrap();
    assert!(requests.contains("seconds=1") && !requests.contains("sesame"), "{requests}");
}

#[test]
fn a_short_link_opens_with_its_view_and_without_a_token() {
    let server = Server::start(&[]);
    let code = server.link(&server.upload("", STACKS), "preset=hide_libc&names=1");
    server.store.run(&["token", "create", "ci"]);
    let link = format!("{}/s/{code}", server.url);
    assert!(squeezed(run(&["callers", &link, "work"], "")).starts_with("work: samples total 27 (90.0%), self 27"));
}

#[test]
fn a_file_alone_opens_and_over_ssh_the_port_is_forwarded() {
    let server = Server::start(&[]);
    let listen = server.url.trim_start_matches("http://");
    let mut command = emberview();
    command.args(["recorded/go-cpu.pb.gz", "--listen", listen, "--frame", "cmpbody"]).env_remove("BROWSER");
    let output =
        command.envs([("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.7 2222"), ("USER", "ada")]).output().unwrap();
    let port = listen.rsplit(':').next().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains(&format!("ssh -N -L {port}:{listen} -p 2222 ada@192.0.2.7"))
    );
    assert!(stdout(output).contains("?frame=") && server.names("") == ["go-cpu.pb.gz"]);
}

#[test]
fn a_folder_is_one_job_without_its_other_files() {
    let (server, folder) = (Server::start(&[]), tempfile::tempdir().unwrap());
    tar::Archive::new(flate2::read::GzDecoder::new(
        &std::fs::read(project("fixtures/examples/synthetic-job.tar.gz")).unwrap()[..],
    ))
    .unpack(folder.path())
    .unwrap();
    std::fs::write(folder.path().join("notes.txt"), "The password is swordfish.\n").unwrap();
    std::fs::write(folder.path().join("rank9.json"), r#"{"traceEvents": [{"ph": "X", "na"#).unwrap();
    let output = emberview().arg("upload").arg(folder.path()).args(["--server", &server.url]).output().unwrap();
    let warnings = String::from_utf8(output.stderr.clone()).unwrap();
    assert!(warnings.contains("notes.txt is left out") && warnings.contains("rank9.json"), "{warnings}");
    let id = stdout(output).rsplit('/').next().unwrap().to_owned();
    assert_eq!(server.get(&format!("profiles/{id}/utilization")).json()["devices"].as_array().unwrap().len(), 4);
    let original =
        server.open("GET", &format!("profiles/{id}/original"), &[]).unwrap().into_body().read_to_vec().unwrap();
    assert!(!String::from_utf8_lossy(&original).contains("swordfish"));
    let compared = server.get(&format!("profiles/{id}/top?label=rank=2&base_label=rank=0")).json();
    assert_eq!(compared["base_matched"], server.get(&format!("profiles/{id}/top?label=rank=0")).json()["matched"]);
}
