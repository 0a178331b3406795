//! The weights of a source file's lines.

use serde_json::{Value, json};

use crate::testing::{comparison, open, request, top};
use crate::view::Request;
use crate::view::SourceText;
use crate::view::engine::tables::sides::BySide;
use crate::view::reports::source::listing;

const TEXT: &str = "def main():\n    walk()\ndef walk():\n    work('a')  # hot\n    walk()\n";
const STACKS: &str = "\
main (app.py:2);walk (app.py:4) 5
main (app.py:2);walk (app.py:4);memcpy (libc.so.6) 2
main (app.py:2);walk (app.py:5);walk (app.py:5);walk (app.py:4) 10
main (app.py:2);other (lib.py:9) 1
";

fn list(request: &Request, main: Option<&str>, base: Option<&str>) -> Value {
    let [main, base] = [main, base]
        .map(|text| text.map(|text| SourceText { path: String::new(), text: text.into(), is_newer: false }));
    json!(listing(request, &BySide { main, base }).unwrap())
}

/// Each line's `fields`, joined by spaces, with `-` for one that is absent.
fn lines(listing: &Value, fields: &[&str]) -> Vec<String> {
    let shown = |value: &Value| if value.is_null() { "-".into() } else { value.to_string() };
    let line = |line: &Value| fields.iter().map(|&field| shown(&line[field])).collect::<Vec<_>>().join(" ");
    listing["lines"].as_array().unwrap().iter().map(line).collect()
}

fn key_of(name: &str) -> String {
    top(&open(STACKS), "").rows.into_iter().find(|row| row.frame.name == name).unwrap().frame.key.0.unwrap()
}

#[test]
fn a_line_has_its_self_and_its_total_with_recursion_counted_once() {
    let profile = open(STACKS);
    let listing = list(&request(&profile, ""), Some(TEXT), None);
    assert_eq!(lines(&listing, &["line", "self", "total"]), ["1 - -", "2 0 18", "3 - -", "4 15 17", "5 0 10"]);
    assert_eq!((&listing["function"]["name"], &listing["hottest_line"]), (&json!("walk"), &json!(4)));
    assert_eq!(listing["warnings"], json!([]));

    let without_text = list(&request(&profile, "preset=hide_libc&filter=stack:line:not_equal:5"), None, None);
    assert_eq!(lines(&without_text, &["line", "self", "total"]), ["2 0 8", "4 7 7"]);
}

#[test]
fn a_frame_without_lines_leads_to_the_line_that_calls_it() {
    let listing = list(&request(&open(STACKS), &format!("frame={}", key_of("memcpy"))), None, None);
    assert_eq!([&listing["callee"]["name"], &listing["function"]["name"]], ["memcpy", "walk"]);
    assert_eq!(listing["hottest_line"], 4);
    assert_eq!(list(&request(&open(STACKS), &format!("frame={}", key_of("other"))), None, None)["file"], "lib.py");
    assert_eq!(list(&request(&open("main;work 1"), ""), None, None)["file"], Value::Null);
}

#[test]
fn a_comparison_pairs_lines_by_their_text_and_opens_on_what_changed_most() {
    let after = open("main (/new/app.py:3) 30\nmain (/new/app.py:4);walk (/new/app.py:6) 100\n");
    let before = open("main (/old/app.py:2);walk (/old/app.py:4) 99\nmain (/old/app.py:2);walk (/old/app.py:5) 2\n");
    let new_text = "import os\r\ndef main():\r\n    os.sync()\r\n    walk()\r\ndef walk():\r\n  work('a')  # hot\r\n";
    let listing = list(&comparison(&after, &before, ""), Some(new_text), Some(TEXT));
    assert_eq!(
        lines(&listing, &["base_line", "line", "base_total", "total"]),
        ["- 1 - -", "1 2 - -", "- 3 - 30", "2 4 101 100", "3 5 - -", "4 6 99 100", "5 - 2 -"]
    );
    assert_eq!((&listing["function"]["name"], &listing["hottest_line"]), (&json!("main"), &json!(3)));
}

#[test]
fn a_file_that_has_changed_is_pointed_out() {
    for (text, sign) in [
        ("def main():\n    walk()\n".into(), "the file ends at line 2"),
        (TEXT.replace("def main():\n", "def main():\n\n"), "line 2 has weight, but no code"),
        (TEXT.replace("walk", "run"), "does not have the function walk"),
    ] {
        let warnings = list(&request(&open(STACKS), ""), Some(&text), None)["warnings"].to_string();
        assert!(warnings.contains("seems to have changed") && warnings.contains(sign), "{warnings}");
    }
}

#[test]
fn verbose_detail_adds_colours_and_keeps_the_text() {
    let listing = list(&request(&open(STACKS), "detail=verbose"), Some(TEXT), None);
    let tokens = listing["lines"][3]["tokens"].as_array().unwrap();
    assert_eq!(tokens.iter().map(|token| token["text"].as_str().unwrap()).collect::<String>(), "    work('a')  # hot");
    assert_eq!(
        tokens.iter().filter_map(|token| token["kind"].as_str()).collect::<Vec<_>>(),
        ["function", "string", "comment"]
    );
}
