use std::io::Write;

use super::load;
use crate::testing::{corpus, fixture, open, refusal, stacks, top, try_import, unpacked};

/// The figures are those of each recorder's own report.
#[test]
fn recordings_have_the_top_function_that_their_recorder_reports() {
    for (file, format, query, name, weight) in [
        ("perf.txt.gz", "perf-script", "metric=samples", "is_prime", 133.0),
        ("callgrind.out.gz", "callgrind", "", "is_prime", 27_295_310.0),
        ("node.cpuprofile.gz", "cpuprofile", "metric=samples", "countWords", 310.0),
        ("java.jfr.gz", "jfr", "", "java.lang.Integer.getChars", 137.0),
        ("go-cpu.pb.gz", "pprof", "", "cmpbody", 1_030_000_000.0),
        ("py-spy-after.folded.gz", "folded", "names=1", "partition_unrolled", 109.0),
        ("py-spy.speedscope.json.gz", "speedscope", "", "render_receipt.<locals>.<genexpr>", 800_000_000.0),
        ("cprofile.pstats.gz", "pstats", "metric=calls", "<genexpr>", 488_000.0),
        ("python-sampling.pstats.gz", "pstats", "", "render_receipt.<locals>.<genexpr>", 310_000_000.0),
        ("python-sampling.folded.gz", "folded", "", "render_receipt.<locals>.<genexpr>", 62.0),
        ("samply.json.gz", "firefox", "", "[primes]", 144.0),
        ("bpftrace.txt.gz", "bpftrace", "", "is_prime", 100.0),
    ] {
        let profile = open(fixture(&format!("recorded/{file}")));
        let row = top(&profile, query).rows.remove(0);
        assert_eq!((&*profile.profile.about.format, &*row.frame.name, row.self_weight.0), (format, name, weight));
    }
}

#[test]
fn a_heap_profile_sums_its_tree() {
    fn sum(node: &serde_json::Value) -> f64 {
        node["selfSize"].as_f64().unwrap() + node["children"].as_array().unwrap().iter().map(sum).sum::<f64>()
    }
    let bytes = fixture("recorded/node.heapprofile.gz");
    assert_eq!(
        try_import(&bytes).unwrap().metrics[0].total,
        sum(&serde_json::from_slice::<serde_json::Value>(&bytes).unwrap()["head"])
    );
}

#[test]
fn small_files_give_exactly_their_stacks() {
    for (file, query, expected) in [
        (
            "bpftrace.txt",
            "group=key",
            &["shop;main;[unknown] 30", "shop;main;read;entry_SYSCALL_64_after_hwframe;vfs_read 7"][..],
        ),
        ("dtrace.txt", "", &["main 30", "main;__write;sys_syscall;zfs_write 12"]),
        ("dtrace.txt", "preset=hide_os_kernel&preset=hide_libc", &["main 42"]),
        ("firefox.json", "", &["(no stack) 1", "main 2", "main;work 30"]),
        ("gecko.json", "", &["[libxul.so] 1", "[libxul.so];draw 2"]),
        ("otlp.json", "group=process&lines=true", &["4;main;work:9 1000"]),
        ("otlp.pb", "group=process&lines=true", &["4;main;work:9 1000"]),
        ("evented.speedscope.json", "", &["main 3500000", "main;Shop.Cart.Add(int32) 4500000"]),
        ("old.cpuprofile", "", &["main 1", "main;work 2"]),
        ("chrome.json", "metric=duration", &["RunTask 15000", "RunTask;parse 5000"]),
        ("chrome.json", "metric=time", &["main 4000", "main;draw 2000"]),
    ] {
        assert_eq!(stacks(&open(load(&format!("synthetic/{file}"))), query), expected, "{file}");
    }
}

#[test]
fn folded_text_has_its_fields_taken_apart() {
    let profile =
        try_import("py::main:/app.py+0x5;free (libc.so.6);read_[k];work+0x1a;[GPU_Kernel]_Z3addPf 0.5").unwrap();
    let fields = profile.functions.iter().map(|it| {
        format!("{} {} {}{}", it.kind.name(), profile.text(it.symbol), profile.text(it.binary), profile.text(it.file))
    });
    assert_eq!(
        fields.collect::<Vec<_>>(),
        ["python main /app.py", "native free libc.so.6", "os read ", "native work ", "gpu _Z3addPf "]
    );
    assert_eq!(stacks(&open("a;b 1 4\na;c 2 0"), "metric=before"), ["a;b 1", "a;c 2"]);
}

#[test]
fn perf_events_are_metrics_of_their_own() {
    let profile = open(
        "my app 7/8 [001] 1.5: 300 cycles: \n\t10 f(int (*)(int))+0x1 (/a b/x.so)\n\t20 main (/bin/a)\n\nmy app 7/8 [001] 1.6: 20 cache-misses: \n\t20 main (/bin/a)\n\n",
    );
    assert_eq!(stacks(&profile, "metric=cycles&names=5&group=thread"), ["my app 8;main;f(int (*)(int)) 300"]);
    assert_eq!(stacks(&profile, "metric=cache-misses"), ["main 20"]);
}

#[test]
fn estimated_paths_keep_each_self_cost_through_a_cycle() {
    let text = "events: Ir\nfn=main\n0 1\ncfn=a\ncalls=1 0\n0 90\ncfn=b\ncalls=1 0\n0 20\nfn=a\n0 33\ncfn=b\ncalls=1 0\n0 60\nfn=b\n0 77\ncfn=a\ncalls=1 0\n0 3\n";
    let profile = open(text);
    let rows = top(&profile, "").rows;
    assert_eq!(
        rows.iter().map(|row| (&*row.frame.name, row.self_weight.0)).collect::<Vec<_>>(),
        [("b", 77.0), ("a", 33.0), ("main", 1.0)]
    );
    assert_eq!(rows[2].total.0, 111.0);
    assert!(profile.profile.about.warnings[0].contains("estimates"));
}

#[test]
fn a_zip_of_profiles_is_one_merge_that_names_what_it_skips() {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in [("rank0", "a;b 1"), ("rank1", "a;b 2"), ("README", "Nightly run."), ("__MACOSX/._rank0", "x")]
    {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    let bytes = zip.finish().unwrap().into_inner();
    let profile = open(&bytes);
    assert_eq!(stacks(&profile, "group=source"), ["rank0;a;b 1", "rank1;a;b 2"]);
    assert!(profile.profile.about.warnings[0].contains("cannot be read: 1. The first is README"));
    assert!(refusal(&bytes[..bytes.len() - 30]).contains("cut short"));
}

#[test]
fn broken_recordings_get_the_command_that_mends_them() {
    let advice = |text: String| try_import(text).unwrap().about.warnings.join(" ");
    let perf = |frames: &str| (0..30).map(|at| format!("app 7 1.{at:06}: 1 cycles: \n{frames}\n")).collect::<String>();
    assert!(advice(perf("\t10 a (/x)\n\t20 b (/x)\n")).contains("--call-graph dwarf"));
    assert!(advice(perf("\t10 [unknown] (/x)\n\t11 [unknown] (/x)\n\t20 main (/x)\n")).contains("do not strip"));
    assert!(advice(perf("\t10 _PyEval_EvalFrameDefault (/x)\n\t20 main (/x)\n")).contains("py-spy record"));
    assert!(advice("main (a.py:1);f (a.py:2) 3".into()).contains("very few samples"));
    assert_eq!(advice(perf("\t10 a (/x)\n\t20 main (/x)\n")), "");
    assert_eq!(try_import(fixture("examples/python-perf.txt.gz")).unwrap().about.warnings, [""; 0]);
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads the corpus, which is absent")]
fn corpus_recordings_get_advice_only_if_they_are_broken() {
    for (file, is_broken) in [
        ("perf-dwarf-jit-after.txt.gz", false),
        ("pyspy-native-before.folded", false),
        ("pyspy-native-after.speedscope.json", false),
        ("perf-fp-xperf-after.txt", true),
        ("perf-dwarf-xperf-after.txt.gz", true),
    ] {
        let path = corpus(&format!("mixed/{file}"));
        assert_eq!(!try_import(unpacked(&path)).unwrap().about.warnings.is_empty(), is_broken, "{file}");
    }
}
