use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use crate::harness::{STACKS, Server, Store, emberview, rest_of, stdout};

const BEFORE: &str = "recorded/py-spy-before.folded.gz";
const AFTER: &str = "recorded/py-spy-after.folded.gz";

fn piped(command: &mut Command, input: &str) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

fn run(line: &str, input: &str) -> Output {
    piped(emberview().args(line.split(' ')), input)
}

#[test]
fn export_top_and_demangle_work_without_a_server() {
    assert_eq!(
        stdout(run("export - --to folded --preset hide_libc --names 1 --invert", STACKS)),
        "work;main 27\nmain 3"
    );
    assert_eq!(
        stdout(run("top - --json --sort total --limit 1", STACKS)).parse::<Value>().unwrap()["rows"][0]["name"],
        "main"
    );
    assert!(stdout(run("top -", STACKS)).contains("   7  23.3%      7   23.3%  free (libc.so.6)"));
    assert_eq!(stdout(run("demangle --names 1", "\u{feff}_Z5scaleIfEvPT_\r\n\n_Z5sca\nmain")), "scale\n\n_Z5sca\nmain");
    assert!(stdout(run("completions bash", "")).contains("--fail-above"));
}

#[test]
fn a_commands_help_has_only_flags_that_change_its_output_and_others_are_still_accepted() {
    let flags = |command: &str| stdout(run(&format!("{command} --help"), "")).matches("\n      --").count();
    assert!(flags("top") <= 27 && flags("open") <= 17 && flags("summary") <= 17);
    let table = stdout(run("top -", STACKS));
    assert_eq!(stdout(run("top - --invert --collapse --tab tree --max-depth 9", STACKS)), table);
    assert!(table.contains("work") && !stdout(run("top - --search free", STACKS)).contains("work"));
    assert!(stdout(run("top - --csv", STACKS)).contains("\nfree,libc.so.6,,7,7"));
}

#[test]
fn errors_exit_with_2_and_name_the_file_and_the_fix() {
    for (line, words) in [
        ("top missing.txt", "missing.txt: No such file"),
        ("top recipes/primes.c", "primes.c: this is text, but no profile"),
        ("top - --preset nope", "hide_libc"),
        ("export - --to png", "speedscope"),
        ("diff a b --fail-above 5 --normalize", "could never fail"),
    ] {
        let output = run(line, STACKS);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && message.contains(words) && output.stdout.is_empty(),
            "{line}: {message}"
        );
    }
}

#[test]
fn colour_follows_no_color_and_a_closed_pipe_ends_quietly() {
    let has_color = |variables: &[(&str, &str)]| {
        stdout(
            emberview().args(["top", AFTER]).env_remove("NO_COLOR").envs(variables.iter().copied()).output().unwrap(),
        )
        .contains('\x1b')
    };
    assert!(has_color(&[("CLICOLOR_FORCE", "1")]) && !has_color(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = emberview().args(["export", AFTER, "--to", "folded"]).stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn diff_gates_on_the_total_for_files_and_for_links() {
    let code = |limit: &str| run(&format!("diff {BEFORE} {AFTER} --fail-above {limit}"), "").status.code();
    assert_eq!([code("5"), code("900"), code("5 --filter stack:name:equal:typo")], [Some(1), Some(0), Some(2)]);
    let server = Server::start(&[]);
    let [base, new] =
        ["main;a|b 100", "main;a|b 105"].map(|text| format!("{}/p/{}", server.url, server.upload("", text)));
    let markdown = stdout(run(&format!("diff {base} {new} --fail-above 5 --markdown"), ""));
    assert!(
        markdown.contains("| 100 | 105 | +5 | +5 | +5.0% | ` a\\|b ` |") && markdown.contains(&format!("(<{new}?")),
        "{markdown}"
    );
    assert_eq!(run(&format!("diff {base} {new} --fail-above 4.9"), "").status.code(), Some(1));
}

#[test]
fn upload_prints_links_alone_and_goes_on_after_a_bad_file() {
    let server = Server::start(&[]);
    let token = server.store.run(&["token", "create", "ci"]);
    let mut command = emberview();
    command
        .args(["upload", "recipes/primes.c", "-", AFTER, "--tag", "a=b", "--names", "1", "--server", &server.url])
        .env("EMBERVIEW_TOKEN", &token);
    let output = piped(&mut command, STACKS);
    let links = String::from_utf8(output.stdout).unwrap();
    assert!(
        links.lines().count() == 2
            && links.lines().all(|link| link.starts_with(&server.url) && link.ends_with("?names=1")),
        "{links}"
    );
    assert_eq!(output.status.code(), Some(2));
    assert_eq!(server.bearing(&token).names("tag=a=b"), ["py-spy-after.folded.gz", "standard input"]);
}

#[test]
fn upload_tries_again_after_a_503() {
    let server = Server::start(&["--max-uploads=1"]);
    let mut slow = server.begin_upload();
    let mut child = emberview()
        .args(["upload", AFTER, "--server", &server.url])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(
        BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap().contains("trying again in 2s")
    );
    slow.write_all(STACKS.as_bytes()).unwrap();
    rest_of(slow);
    assert!(stdout(child.wait_with_output().unwrap()).starts_with(&server.url));
}

#[test]
#[cfg(unix)]
fn open_starts_a_server_or_uses_the_running_one() {
    use std::os::unix::fs::PermissionsExt;
    let store = Store::new();
    let browser = store.directory.path().join("browser");
    std::fs::write(&browser, "#!/bin/sh\necho \"$1\" >> \"$0.log\"\n").unwrap();
    std::fs::set_permissions(&browser, std::fs::Permissions::from_mode(0o755)).unwrap();
    let open = |address: &str| {
        let mut child = store
            .command(&["open", AFTER, "--listen", address])
            .env("BROWSER", &browser)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        (BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), child)
    };
    let (first, mut serving) = open("127.0.0.1:0");
    let (second, mut guest) = open(first.split('/').nth(2).unwrap());
    let has_left = guest.wait().unwrap().success();
    crate::harness::eventually(|| {
        std::fs::read_to_string(browser.with_extension("log"))
            .is_ok_and(|log| log.contains(&first) && log.contains(&second))
    });
    serving.kill().and_then(|()| serving.wait()).unwrap();
    assert!(has_left && store.count("profiles") == 2);
}

#[test]
fn top_and_export_take_links_and_json_has_the_imports_warnings() {
    let (server, file) = (Server::start(&[]), "synthetic/nsys-summary.csv");
    let link = format!("{}/p/{}", server.url, server.upload("", crate::harness::fixture(file)));
    for line in
        [format!("top {file}"), format!("top {link}"), format!("diff {file} {file}"), format!("diff {link} {link}")]
    {
        let table: Value = stdout(run(&format!("{line} --json"), "")).parse().unwrap();
        assert!(table["warnings"][0].as_str().unwrap().contains("does not say what launched"), "{line}");
    }
    let link = format!("{}/p/{}?names=1&preset=hide_libc", server.url, server.upload("", STACKS));
    assert_eq!(stdout(run(&format!("export {link} --to folded"), "")), "main 3\nmain;work 27");
    assert!(stdout(run(&format!("top {link} --names 2"), "")).contains("work<int>"));
}

#[test]
fn control_and_direction_characters_do_not_reach_the_terminal() {
    let name = "a\u{1b}[2Jb\u{9b}c\u{202e}d\u{2066}e";
    for (line, input) in [
        ("top -", format!("{name} 30")),
        ("top - --json", format!("{name} 30")),
        ("demangle", name.into()),
        ("top -", format!("{name}\n")),
    ] {
        let output = run(line, &input);
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            text.contains("2Jb") && !text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{2066}']),
            "{line}: {text:?}"
        );
    }
    let table: Value = stdout(run("top - --json", &format!("{name} 30"))).parse().unwrap();
    assert_eq!(table["rows"][0]["name"], name);
}

/// Three synthetic steps, each of a kernel of 1 ms and a pause.
fn trace_with_pauses(pause: u32) -> String {
    let span = |cat: &str, name: String, ts: u32, dur: u32, id: u32| json!({"ph": "X", "cat": cat, "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": dur, "args": {"correlation": id}});
    let step = |number: u32| {
        let start = number * (1000 + pause);
        [
            span("user_annotation", format!("ProfilerStep#{number}"), start, 1000 + pause, 100 + number),
            span("python_function", "@team_[x].py(3): load_batch".into(), start, pause, 200 + number),
            span("cuda_runtime", "cudaLaunchKernel".into(), start + pause, 0, number),
            span("kernel", "gemm".into(), start + pause, 1000, number),
        ]
    };
    json!({"schemaVersion": 1, "traceEvents": (0..3).flat_map(step).collect::<Vec<_>>()}).to_string()
}

#[test]
fn summary_and_kernels_print_a_gpu_trace_from_a_file_or_a_link() {
    let trace = trace_with_pauses(1500);
    let text = stdout(run("summary -", &trace));
    assert!(text.contains("GPU busy: 40.0% of 7.50 ms") && text.contains("Steps: 3, median 2.50 ms"), "{text}");
    assert!(
        text.contains(
            "waits 4.50 ms (60% of its time) for the data loader, most of all in load_batch (@team_[x].py:3)"
        )
    );
    assert!(stdout(run("kernels - --label step=1", &trace)).contains("1  1.00 ms  100.0%  1.00 ms"));
    assert!(stdout(run("summary -", STACKS)).starts_with("Format: folded."));

    let server = Server::start(&[]);
    let link = format!("{}/p/{}", server.url, server.upload("", trace.clone()));
    assert_eq!(stdout(run(&format!("summary {link} --json"), "")), stdout(run("summary - --json", &trace)));
    let markdown = stdout(run(&format!("summary {link} --markdown"), ""));
    assert!(
        markdown.contains("(@\u{200b}team\\_\\[x\\]") && markdown.contains(&format!("[Show](<{link}?metric=gpu_idle&")),
        "{markdown}"
    );
}

#[test]
fn diff_gates_on_step_time_and_idle_time_although_the_kernels_are_the_same() {
    let server = Server::start(&[]);
    let link = |file: String| format!("{}/p/{}", server.url, server.upload("", file));
    let (before, after, stacks) = (link(trace_with_pauses(1000)), link(trace_with_pauses(3000)), link(STACKS.into()));
    let diff = |flags: &str| run(&format!("diff {before} {after} {flags}"), "");
    let text = stdout(diff("--fail-above 0"));
    assert!(
        text.contains("step time: 2.00 ms → 4.00 ms (+100.0%)\n- idle time: 3.00 ms → 9.00 ms (+200.0%)"),
        "{text}"
    );
    let codes = ["--fail-step-above 99", "--fail-step-above 100", "--fail-idle-above 199", "--fail-idle-above 200"];
    assert_eq!(codes.map(|flags| diff(flags).status.code()), [1, 0, 1, 0].map(Some));
    let reply: Value = stdout(diff("--json")).parse().unwrap();
    assert_eq!(reply["step_time"], json!({"before": 2_000_000, "after": 4_000_000, "change_percent": 100.0}));
    assert_eq!(diff("--label step=99 --fail-idle-above 5").status.code(), Some(2));
    assert_eq!(run(&format!("diff {stacks} {stacks} --fail-idle-above 5"), "").status.code(), Some(2));
}
