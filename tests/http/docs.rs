//! The documentation says what the product does.

use std::path::Path;
use std::process::Command;

use crate::harness::{Server, emberview, project, stdout};

fn page(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
}

fn example<'a>(page: &'a str, language: &str) -> &'a str {
    page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
}

#[test]
fn the_description_of_the_api_changes_only_on_purpose() {
    let server = Server::start(&["--public-url", "http://localhost"]);
    let description = server.get("openapi.json").json();
    insta::assert_snapshot!("openapi", format!("{description:#}"));
    let operations: usize =
        description["paths"].as_object().unwrap().values().map(|item| item.as_object().unwrap().len()).sum();
    assert_eq!(server.get("/api").text().matches("<pre>curl").count(), operations);
    let text = description.to_string();
    for name in text.split("#/components/schemas/").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(description["components"]["schemas"].get(name).is_some(), "{name}");
    }
}

#[test]
fn the_examples_on_the_api_page_run() {
    let (server, api) = (Server::start(&[]), page("docs/api.md"));
    let token = server.store.run(&["token", "create", "ci"]);
    let run = |language: &str, program: &str| {
        let code = example(&api, language);
        let variables = [
            ("EMBERVIEW_SERVER", &*server.url),
            ("EMBERVIEW_TOKEN", &token),
            ("PROFILE", "go-cpu.pb.gz"),
            ("COMMIT", "abc"),
            ("no_proxy", "*"),
        ];
        stdout(
            Command::new(program)
                .args(["-c", code])
                .envs(variables)
                .current_dir(project("fixtures/recorded"))
                .output()
                .unwrap(),
        )
    };
    assert!(run("sh", "sh").contains("\"url\":"));
    assert!(run("python", "python3").starts_with("65.2% cmpbody"));
}

#[test]
fn the_gate_learns_the_noise_and_then_fails_with_a_link_that_anyone_can_open() {
    let (server, history) = (Server::start(&[]), page("docs/history.md"));
    let token = server.store.run(&["token", "create", "ci"]);
    let folder = Path::new(env!("CARGO_BIN_EXE_emberview")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let commit = |name: &str, run: &str| {
        let profile = format!("fixtures/recorded/py-spy-{run}.folded.gz");
        let variables =
            [("EMBERVIEW_SERVER", &*server.url), ("EMBERVIEW_TOKEN", &token), ("PATH", &path), ("no_proxy", "*")];
        let mut command = Command::new("bash");
        command.args(["-c", example(&history, "bash")]).envs(variables).current_dir(project(""));
        let output = command.envs([("PROFILE", &*profile), ("COMMIT", name), ("BRANCH", "main")]).output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    };
    for (name, outcome) in
        [("1", "no base yet"), ("2", "**Not judged:**"), ("3", "**Not judged:**"), ("4", "**Passed:**")]
    {
        let (status, text) = commit(name, "before");
        assert!(status == Some(0) && text.contains(outcome), "{text}");
    }
    let (status, text) = commit("slow", "after");
    assert!(status == Some(1) && text.contains("**Regression:**"), "{text}");
    let code = text.trim_end().trim_end_matches(">)").rsplit("/s/").next().unwrap();
    assert!(server.get(&format!("/s/{code}")).text().contains("<title>slow"));
}

#[test]
fn the_docs_name_every_flag_preset_and_recording_command() {
    let (server_page, filters, formats) =
        (page("docs/server.md"), page("docs/filters.md"), page("docs/formats.md") + &page("docs/memory.md"));
    let help = stdout(emberview().args(["serve", "--help"]).output().unwrap());
    for flag in help.lines().filter_map(|line| line.trim().split(' ').next()).filter(|word| word.starts_with("--")) {
        assert!(server_page.contains(&format!("`{flag}")), "{flag}");
        assert!(help.contains(&format!("EMBERVIEW_{}", flag[2..].to_uppercase().replace('-', "_"))), "{flag}");
    }
    for preset in Server::start(&[]).get("presets").json()["presets"].as_array().unwrap() {
        assert!(filters.contains(&format!("`{}`", preset["key"].as_str().unwrap())), "{preset}");
    }
    for command in
        page("templates/recording.html").split("<code>").skip(1).map(|rest| rest.split("</code>").next().unwrap())
    {
        assert!(formats.contains(&command.replace("&amp;", "&").replace("&gt;", ">")), "{command}");
    }
}
