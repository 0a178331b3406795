//! Namesakes, lines and source maps, from recordings of `fixtures/recipes/cart.js`.

use std::sync::Arc;

use serde_json::json;

use crate::testing::{archive, comparison, corpus, fixture, open, stacks, top, unpacked};
use crate::view::query::arguments::PageRequest;
use crate::view::{LoadedProfile, reports};

fn text(name: &str) -> String {
    String::from_utf8(fixture(name)).unwrap()
}

fn heaviest(profile: &Arc<LoadedProfile>, query: &str, count: usize) -> Vec<String> {
    let rows = top(profile, &format!("metric=samples&{query}")).rows;
    rows.iter().take(count).map(|row| row.frame.name.clone()).collect()
}

#[test]
fn methods_of_one_name_stay_apart_except_at_the_shortest_level() {
    let profile = open(text("recorded/cart.cpuprofile.gz"));
    assert_eq!(heaviest(&profile, "", 3), ["checksum", "render (line 4)", "render (line 12)"]);
    assert_eq!(heaviest(&profile, "names=1", 2), ["checksum", "render"]);
}

#[test]
fn firefox_keeps_methods_of_one_name_apart_in_both_of_its_formats() {
    let gecko = json!({
        "stringTable": ["render (https://shop.test/cart.js:4:9)[10]", "render (https://shop.test/cart.js:12:9)[10]"],
        "frameTable": {"schema": {"location": 0}, "data": [[0], [1]]},
    });
    let processed = json!({
        "stringArray": ["render", "https://shop.test/cart.js"],
        "frameTable": {"func": [0, 1]},
        "funcTable": {"name": [0, 0], "fileName": [1, 1], "isJS": [true, true], "lineNumber": [4, 12]},
    });
    for mut thread in [gecko, processed] {
        thread["stackTable"] = json!({"frame": [0, 1], "prefix": [null, null]});
        thread["samples"] = json!({"stack": [0, 0, 1], "time": [0, 1, 2]});
        let file = json!({"meta": {"interval": 1, "version": 31}, "libs": [], "threads": [thread]});
        assert_eq!(stacks(&open(file.to_string()), "metric=samples"), ["render (line 12) 1", "render (line 4) 2"]);
    }
}

#[test]
fn samples_go_to_the_lines_that_v8_counted() {
    let row = top(&open(text("recorded/cart.cpuprofile.gz")), "metric=samples&lines=true").rows.remove(0);
    assert_eq!((&*row.frame.name, row.self_weight.0), ("checksum:22", 188.0));
}

#[test]
fn namesakes_that_have_moved_line_up_in_a_comparison() {
    let before = text("recorded/cart.cpuprofile.gz");
    let mut moved: serde_json::Value = serde_json::from_str(&before).unwrap();
    for node in moved["nodes"].as_array_mut().unwrap() {
        // The first `render` moves to where the second was.
        if node["callFrame"]["url"].as_str().unwrap().ends_with("cart.js") {
            node["callFrame"]["lineNumber"] = (node["callFrame"]["lineNumber"].as_i64().unwrap() + 8).into();
        }
    }
    let request = comparison(&open(moved.to_string()), &open(before), "metric=samples");
    let rows = reports::top::top(&request, &PageRequest::default()).unwrap().rows;
    let renders: Vec<_> = rows.iter().filter(|row| row.frame.name.starts_with("render")).collect();
    assert_eq!(renders.len(), 2);
    assert!(renders.iter().all(|row| row.base_self == Some(row.self_weight)));
}

#[test]
fn a_source_map_gives_a_bundles_functions_their_names_and_lines() {
    let (recording, map) = (text("recorded/cart-minified.cpuprofile.gz"), text("bundles/cart.js.map"));
    let minified = ["t", "render (line 1:25)", "render (line 1:93)"];
    assert_eq!(heaviest(&open(&recording), "", 3), minified);
    let mapped = open(archive(&[("cart.js.map", &map), ("cart.cpuprofile", &recording)]));
    assert_eq!(heaviest(&mapped, "", 3), ["checksum", "render (line 4)", "render (line 12)"]);
    assert_eq!(mapped.profile.about.format, "cpuprofile");
    let damaged = open(archive(&[("cart.js.map", &map[..200]), ("cart.cpuprofile", &recording)]));
    assert_eq!(heaviest(&damaged, "", 3), minified);
    assert!(damaged.profile.about.warnings[0].contains("is damaged, so it is not used"));
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads the corpus, which is absent")]
fn corpus_file_addresses_are_decoded_and_tiers_are_one_function() {
    let row = top(&open(unpacked(&corpus("faults/ticks.cpuprofile"))), "lines=true&detail=verbose").rows.remove(0);
    assert!(row.frame.name.ends_with(":4") && serde_json::json!(row)["file"] == "/my app/höt.js");
    assert_eq!(stacks(&open(unpacked(&corpus("faults/node-26-tiers.txt"))), "metric=samples"), ["work 4"]);
}
