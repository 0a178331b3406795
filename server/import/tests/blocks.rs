//! A file is read in blocks, on several threads. In tests a block has about 1 KiB, so these synthetic files have many.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::import::import;
use crate::import::read::json::RawJson;
use crate::limits::ImportLimits;
use crate::testing::{open, refusal, seeded, stacks};

const FRAMES: &[&str] = &["main", "a", "a_rather_long_name_of_a_function", "caf\u{e9}", "run_the_loop_again_and_again"];
/// Frames, and the other lines that may come among them.
const PERF_LINES: &[&str] = &[
    "\t 1000 main (/bin/app)",
    "\t 2000 run_the_loop_again_and_again_and_again (/bin/app)",
    "\t 3000 work (/lib/libwork.so)",
    "\t 3000 helper (inlined)",
    "\t 1000 main (/bin/app)\n  main.c:7",
    "\t 3000 a_rather_long_name_of_a_function (/lib/libwork.so)\n  /a/rather/long/path/to/the/source/of/work.c:12 (inlined)",
    "\t 3000 work (/lib/libwork.so)\n ABI:2 AX:0x1",
    "\t 1000 main (/bin/app)\n\tno frame",
    "\t 1000 main (/bin/app)\napp 8 9.000001: 1 cycles: ",
    "\t 1000 main (/bin/app)\n",
];
const FOLDED_PIECES: &[&str] = &["main", "run_the_loop", "tid:7", "", "f<[u8", " 32]>", "g<[u8; 32]>", "a; b", "x 1"];
const ENDINGS: &[&str] = &["\n", "\r\n", "\r", "\r\r\n"];

/// Each stack keeps some of the frames of the stack before, as in a real file.
fn samples(frames: &'static [&'static str]) -> impl Strategy<Value = Vec<(Vec<&'static str>, u64)>> {
    let change = (0..12_usize, prop::collection::vec(select(frames), 2..6), 1..50_u64);
    prop::collection::vec(change, 3..150).prop_map(|changes| {
        let mut stack = Vec::new();
        let apply = |(kept, added, weight)| {
            stack.truncate(kept);
            stack.extend(added);
            (stack.clone(), weight)
        };
        changes.into_iter().map(apply).collect()
    })
}

fn summed(samples: &[(Vec<&str>, u64)]) -> Vec<String> {
    let mut sums: BTreeMap<String, u64> = BTreeMap::new();
    samples.iter().for_each(|(stack, weight)| *sums.entry(stack.join(";")).or_default() += weight);
    let mut lines: Vec<String> = sums.into_iter().map(|(stack, sum)| format!("{stack} {sum}")).collect();
    lines.sort();
    lines
}

/// All that an import makes of the text, but for the names of functions at each level.
fn imported(text: String) -> (Vec<String>, Vec<String>) {
    let loaded = open(text);
    (stacks(&loaded, "lines=true&group=thread"), loaded.profile.about.warnings.clone())
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn folded_stacks_sum_up_with_any_line_ending(samples in samples(FRAMES), ending in select(ENDINGS)) {
        let text: String = samples.iter().map(|(stack, weight)| format!("{} {weight}{ending}", stack.join(";"))).collect();
        prop_assert_eq!(stacks(&open(&text), ""), summed(&samples));
        let faulty_line = format!("line {}:", samples.len() + 1);
        let message = refusal(format!("{text}main;a 1,5{ending}{text}main;a 2,5"));
        prop_assert!(message.contains(&faulty_line), "{}", message);
    }

    #[test]
    fn a_semicolon_in_a_type_separates_nothing(samples in samples(&["main", "run_the_loop_again", "f<[u8; 32]>"])) {
        let text: String = samples.iter().map(|(stack, weight)| format!("{} {weight}\n", stack.join(";"))).collect();
        let loaded = open(text);
        let depth = samples.iter().map(|(stack, _)| stack.len() as u32).max();
        prop_assert_eq!(loaded.profile.stacks.depths().into_iter().max(), depth);
        prop_assert!(loaded.profile.functions.len() <= 3);
    }

    #[test]
    fn perf_samples_sum_up_with_any_line_ending(samples in samples(FRAMES), ending in select(ENDINGS)) {
        let mut text = String::new();
        for (time, (stack, weight)) in samples.iter().enumerate() {
            text += &format!("app 7 {time}.000001: {weight} cycles: {ending}");
            text.extend(stack.iter().rev().map(|name| format!("\t            1000 {name} ([unknown]){ending}")));
            text += ending;
        }
        prop_assert_eq!(stacks(&open(text), ""), summed(&samples));
    }

    #[test]
    fn perf_text_reads_the_same_with_crlf(samples in samples(PERF_LINES)) {
        let mut text = String::new();
        for (time, (stack, weight)) in samples.iter().enumerate() {
            text += &format!("app 7 {time}.000001: {weight} cycles: \n");
            text.extend(stack.iter().rev().map(|lines| format!("{lines}\n")));
            text += "\n";
        }
        prop_assert_eq!(imported(text.replace('\n', "\r\n")), imported(text));
    }

    /// Blank pieces are no frames.
    #[test]
    fn folded_stacks_read_the_same_with_a_space_after_a_semicolon(samples in samples(FOLDED_PIECES)) {
        let text = |start: &str| {
            let lines = samples.iter().map(|(stack, weight)| format!("{start}{};leaf {weight}\n", stack.join(";")));
            lines.chain(["tid:7;main;leaf 1\n".to_owned()]).collect()
        };
        prop_assert_eq!(imported(text("; ;")), imported(text(";;;")));
    }

    #[test]
    fn an_odd_event_costs_no_other_event(kinds in prop::collection::vec(0..60_usize, 1..400), is_indented: bool) {
        let space = if is_indented { "\r\n    " } else { "" };
        let mut text = b"{\"traceEvents\": [".to_vec();
        for (index, &kind) in kinds.iter().enumerate() {
            let note: &[u8] = match kind {
                0 => br#""a "bare" quote""#,
                1 => br#"[{"ph": 1}, {"ph": 2}]"#,
                2 => b"\"no UTF-8: \xff\"",
                3 => "\"\u{20ac}\u{20ac}, {\\\"ph\\\"\"".as_bytes(),
                4 => b"-1.5e3",
                5..10 => br#"1}, "pid": 1, "args": {"note": 2"#,
                _ => b"12.5",
            };
            text.extend(format!(r#"{{{space}"ph": "X",{space}"name": "f{kind}", "pid": 1, "tid": 1, "ts": {index}0, "dur": 3, "args": {{"note": "#).bytes());
            text.extend([note, b"}},", space.as_bytes()].concat());
        }
        text.extend(b"{}], \"after\": \"the events\"}");
        let loaded = open(text);
        let names: Vec<String> = kinds.iter().map(|kind| format!("f{kind}")).collect();
        prop_assert_eq!(stacks(&loaded, ""), summed(&Vec::from_iter(names.iter().map(|name| (vec![&**name], 3000)))));
        prop_assert_eq!(&loaded.profile.about.metadata["after"], "the events");
    }

    /// Such an event is mended or skipped, and either is said.
    #[test]
    fn only_valid_json_is_read_without_a_warning(value in r#"[0-9.eE+\-]{1,5}|"[a\\"nu0\t ]{0,5}""#) {
        let event = |value: &str| format!(r#"{{"ph": "X", "name": "f", "ts": 1, "dur": 1, "args": {{"x": {value}, "padding": "0123456789abcdef"}}}},"#);
        let loaded = open(format!(r#"{{"traceEvents": [{}{}{{}}]}}"#, event("1"), event(&value)));
        let is_valid = serde_json::from_str::<RawJson>(&value.replace('\t', " ")).is_ok();
        prop_assert_eq!(loaded.profile.about.warnings.is_empty(), is_valid, "{:?}", loaded.profile.about.warnings);
    }
}

#[test]
fn a_comment_or_thread_starts_a_line_even_if_its_text_was_a_frame_before() {
    let loaded = open("main;# x;tid:7;leaf 1\n# x;old 20\ntid:7;main;leaf 300\n");
    assert_eq!(stacks(&loaded, ""), ["main;# x;tid:7;leaf 1", "main;leaf 300"]);
}

#[test]
fn a_fault_far_into_a_trace_is_reported_at_its_byte() {
    let events: Vec<Value> = (0..500).map(|time| json!({"ph": "X", "name": "f", "ts": time, "dur": 1})).collect();
    let start = format!(r#"{{"traceEvents": {}, "more" "#, json!(events));
    assert!(refusal(format!("{start}1}}")).contains(&format!("byte {}:", start.len())));
}

#[test]
fn a_line_may_be_as_long_as_the_limit_wherever_a_block_ends() {
    let limits = ImportLimits { max_line: 3000, ..ImportLimits::default() };
    for ending in ENDINGS {
        for lines_before in [1, 127, 128, 129, 300] {
            let read = |length: usize| {
                let short = format!("a;bcd 1{ending}");
                let text = format!("{}a;{} 1{ending}{short}", short.repeat(lines_before), "x".repeat(length - 4));
                import(Box::new(std::io::Cursor::new(text)), limits, Default::default())
            };
            assert_eq!(read(3000).unwrap().metrics[0].total, lines_before as f64 + 2.0);
            for length in [3001, 9000] {
                let message = read(length).map(drop).unwrap_err().to_string();
                assert!(message.starts_with(&format!("line {}: a line is larger", lines_before + 1)), "{message}");
            }
        }
    }
}

#[test]
fn the_last_value_of_a_repeated_key_counts_in_every_event() {
    let event =
        |name: &str, time: u32| format!(r#"{{"ph":"X","name":"first","{name}":"f","ts":{time},"dur":9,"dur":1}}"#);
    let events = [event("name", 0), event(r"n\u0061me", 10), event("name", 20)].join(",");
    let loaded = open(format!(r#"{{"traceEvents":[{events}]}}"#));
    assert_eq!(stacks(&loaded, ""), ["f 3000"]);
    assert_eq!(loaded.profile.about.warnings, [""; 0]);
}

#[test]
fn a_stack_that_is_much_too_deep_is_refused_at_its_line() {
    let read = |depth: usize| {
        let text = format!("a;b 1\n{}b 1\n{}", "a;".repeat(depth - 1), "\n".repeat(30_000));
        import(
            Box::new(std::io::Cursor::new(text)),
            ImportLimits { max_depth: 9000, ..Default::default() },
            Default::default(),
        )
    };
    assert_eq!(read(9000).unwrap().metrics[0].total, 2.0);
    let message = read(30_000).map(drop).unwrap_err().to_string();
    assert!(message.starts_with("line 2:") && message.contains("--max-depth"), "{message}");
}

#[test]
fn perf_text_that_ends_inside_a_frame_says_so_with_or_without_a_line_ending() {
    for ending in ["", "\n", "\r\n"] {
        let loaded = open(format!("app 7 1.000001: 1 cycles: \n\t 1000 foo (/lib/a.so)\n\t 2000 ba{ending}"));
        let warnings = &loaded.profile.about.warnings;
        assert!(warnings.iter().any(|warning| warning.contains("cut short")), "{ending:?}: {warnings:?}");
    }
}

#[test]
fn calls_that_each_outlast_many_others_keep_their_self_time_in_little_room() {
    let events: Vec<Value> = (0..500).map(|time| json!({"ph": "X", "name": "f", "ts": time, "dur": 40})).collect();
    let loaded = open(json!({"traceEvents": events}).to_string());
    // One more call is running in each of the first 40 µs, and one fewer in each of the last.
    let microseconds = |depth: usize| if depth == 40 { 461 } else { 2 };
    let expected: Vec<_> = (1..=40).map(|depth| (vec!["f"; depth], 1000 * microseconds(depth))).collect();
    assert_eq!(stacks(&loaded, ""), summed(&expected));
    assert!(postcard::to_stdvec(&loaded.profile.series).unwrap().len() < 500 * 16);
}
