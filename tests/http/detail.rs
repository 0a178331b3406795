use serde_json::Value;

use crate::harness::{Server, fixture, project, sql};

const LEVELS: [&str; 3] = ["basic", "normal", "verbose"];

/// The fields that each level adds, by the table in the docs.
pub fn documented(object: &str) -> Vec<Vec<String>> {
    let page = std::fs::read_to_string(project("docs/api.md")).unwrap();
    let row = page.lines().find(|line| line.starts_with(&format!("| {object} |"))).unwrap();
    row.split('|').skip(2).take(3).map(|cell| cell.split('`').skip(1).step_by(2).map(String::from).collect()).collect()
}

#[track_caller]
pub fn has_its_fields(object: &str, at_each_level: &[Value], others: &[&str]) {
    for (level, value) in at_each_level.iter().enumerate() {
        let fields: Vec<&String> =
            value.as_object().unwrap().keys().filter(|field| !others.contains(&field.as_str())).collect();
        assert_eq!(
            fields,
            documented(object)[..=level].iter().flatten().collect::<Vec<_>>(),
            "{object} at {}",
            LEVELS[level]
        );
        assert!(fields.iter().all(|&field| value[field] == at_each_level[2][field]));
    }
}

#[test]
fn replies_have_the_fields_that_the_docs_give_each_level() {
    let server = Server::start(&[]);
    let id = server.upload("", fixture("synthetic/kineto-old.json"));
    let at = |route: &str, pointer: &str| {
        LEVELS.map(|level| server.get(&format!("{route}?detail={level}")).json().pointer(pointer).unwrap().clone())
    };
    has_its_fields("profile", &at("profiles", "/profiles/0"), &[]);
    has_its_fields("frame", &at(&format!("profiles/{id}/flamegraph"), "/frames/1"), &["package"]);
    has_its_fields("frame", &at(&format!("profiles/{id}/timeline"), "/frames/0"), &["package"]);
    has_its_fields("frame", &at(&format!("profiles/{id}/top"), "/rows/0"), &["self", "total", "calls", "package"]);
    has_its_fields("kernel row", &at(&format!("profiles/{id}/kernels"), "/rows/0"), &[]);
    has_its_fields("view reply", &at(&format!("profiles/{id}/labels"), ""), &["labels"]);
    assert_eq!(server.get(&format!("profiles/{id}/top")).json(), at(&format!("profiles/{id}/top"), "")[1]);
}

#[test]
fn a_list_opens_no_model() {
    let store = Server::start(&[]).store.clone();
    store.serve(&[]).upload("name=kept", fixture("synthetic/kineto-old.json"));
    sql(&store.url, "DELETE FROM blobs");
    let server = store.serve(&[]);
    assert_eq!(LEVELS.map(|level| server.names(&format!("detail={level}"))), [["kept"]; 3]);
}
