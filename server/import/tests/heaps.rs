//! Heap profiles of `fixtures/recipes/leak.c` and `leak.py`. The figures are those of each recorder's own tool.

use crate::testing::{comparison, fixture, open, refusal, request, stacks, top, try_import};
use crate::view::query::arguments::PageRequest;
use crate::view::reports;

const HEAPTRACK: &str = "examples/leak-heaptrack.txt.gz";
const MIB: f64 = 1_048_576.0;

fn totals(file: &str, names: &[&str]) -> Vec<f64> {
    let metrics = try_import(fixture(file)).unwrap().metrics;
    names.iter().map(|name| metrics.iter().find(|metric| metric.name == *name).unwrap().total).collect()
}

fn total_of(file: &str, metric: &str, function: &str) -> f64 {
    let rows = top(&open(fixture(file)), &format!("metric={metric}")).rows;
    rows.iter().find(|row| row.frame.name == function).map_or(0.0, |row| row.total.0)
}

#[test]
fn totals_are_those_of_the_recorders_tools() {
    let all = ["peak_memory", "inuse_space", "alloc_space", "alloc_objects"];
    assert_eq!(totals(HEAPTRACK, &all), [9_463_312.0, 2_000_000.0, 16_651_312.0, 21_002.0]);
    assert_eq!(totals("recorded/dhat.json.gz", &all), [9_390_608.0, 2_000_000.0, 16_578_608.0, 21_001.0]);
    assert_eq!(totals("recorded/massif.out.gz", &all[..2]), [9_390_608.0, 2_000_000.0]);
    assert_eq!(totals("recorded/jemalloc.heap.gz", &["inuse_space"]), [2_052_142.0]);
    assert_eq!(totals("recorded/tracemalloc.pickle.gz", &["inuse_space"]), [2_041_832.0]);
}

#[test]
fn the_leak_the_peak_and_the_churn_each_go_to_their_own_function() {
    for file in [HEAPTRACK, "recorded/dhat.json.gz", "recorded/massif.out.gz"] {
        assert_eq!(top(&open(fixture(file)), "").summary.metric.name, "peak_memory");
        assert_eq!(total_of(file, "peak_memory", "load_table"), 8.0 * MIB, "{file}");
        assert_eq!(total_of(file, "inuse_space", "load_table"), 0.0, "{file}");
        assert_eq!(total_of(file, "inuse_space", "remember"), 2_000_000.0, "{file}");
    }
    assert_eq!(total_of(HEAPTRACK, "alloc_objects", "format_reply"), 20_000.0);
    let leaks = top(&open(fixture("recorded/xtleak.kcg.gz")), "").summary;
    assert_eq!((&*leaks.metric.name, leaks.total.0), ("inuse_space", 2_000_000.0));
}

#[test]
fn the_heap_over_time_is_a_counter_that_reaches_the_peak() {
    for (file, peak) in [(HEAPTRACK, 9_463_312.0), ("recorded/massif.out.gz", 9_390_608.0)] {
        let timeline = reports::timeline::timeline(&request(&open(fixture(file)), ""), 2000).unwrap();
        let values = serde_json::json!(timeline)["counters"][0]["value"].take();
        assert_eq!(values.as_array().unwrap().iter().filter_map(|value| value.as_f64()).fold(0.0, f64::max), peak);
    }
}

#[test]
fn a_pytorch_snapshot_says_who_held_the_peak_and_how_much_is_free() {
    let snapshot = open(fixture("synthetic/pytorch-memory.pickle"));
    let held = [
        "(allocated before the recording) 1048576",
        "train;forward;aten::linear 6291456",
        "train;keep_loss;aten::clone 2097152",
    ];
    assert_eq!(stacks(&snapshot, ""), held);
    assert_eq!(totals("synthetic/pytorch-memory.pickle", &["reserved_space", "inuse_space"]), [20.0 * MIB, 3.0 * MIB]);
    let notices = snapshot.profile.about.warnings.join(" ");
    assert!(notices.contains("17.0 MiB of the 20.0 MiB") && notices.contains("40.0 MiB were asked for"), "{notices}");
    let table = reports::top::top(&comparison(&snapshot, &snapshot, ""), &PageRequest::default()).unwrap();
    assert_eq!(table.summary.metric.name, "inuse_space");
}

#[test]
fn a_pickle_that_names_a_function_is_only_read() {
    let folder = tempfile::tempdir().unwrap();
    let made = folder.path().join("made");
    let text = |text: &str| [&[0x8c, text.len() as u8], text.as_bytes()].concat();
    // `{"device_traces": os.mkdir(PATH)}`
    let call = [text("os"), text("mkdir"), b"\x93".to_vec(), text(made.to_str().unwrap()), b"\x85R".to_vec()].concat();
    let pickle = [b"\x80\x04}".to_vec(), text("device_traces"), call, b"s.".to_vec()].concat();
    assert!(try_import(pickle).is_err() && !made.exists());
}

#[test]
fn a_damaged_heap_file_is_refused_with_its_line() {
    let text = String::from_utf8(fixture(HEAPTRACK)).unwrap();
    let message = refusal(text.replacen("\n+ 0\n", "\n+ ffffff\n", 1));
    assert!(message.contains("heaptrack file is damaged: line"), "{message}");
    assert!(refusal(b"memray\0\x0c\0\0\0").contains("memray transform speedscope"));
}

#[test]
fn counts_are_bytes_or_time_where_the_user_says_so() {
    let profile = open("main;load 3\n");
    let summary = |query| serde_json::json!(top(&profile, query).summary);
    assert_eq!(
        (&summary("unit=ms")["metric"]["unit"], &summary("unit=ms")["total"]),
        (&"nanoseconds".into(), &3_000_000.into())
    );
    assert_eq!(
        (&summary("unit=bytes")["metric"]["unit"], &summary("unit=bytes")["total"]),
        (&"bytes".into(), &3.into())
    );
}
