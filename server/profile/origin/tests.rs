use crate::testing::{corpus, fixture, open, stacks, try_import, unpacked};

/// Imports `frames` as one recording, and checks the origin of each.
#[track_caller]
fn check(frames: &[(&str, &str)]) {
    let stack = frames.iter().map(|(frame, _)| *frame).collect::<Vec<_>>().join(";");
    let profile = try_import(format!("{stack} 30")).unwrap();
    let origins = profile.stacks.frame[1..].iter().map(|&frame| profile.function(frame).origin.name());
    assert_eq!(frames.iter().map(|(frame, _)| *frame).zip(origins).collect::<Vec<_>>(), frames);
}

#[test]
fn a_path_that_was_cut_short_is_judged_by_the_lists() {
    check(&[
        ("<module> (script.py:1)", "own"),
        ("<module> (uuid.py:1)", "standard"),
        ("send (email/sender.py:1)", "own"),
        ("parse (email/parser.py:1)", "standard"),
        ("run (test.py:1)", "own"),
        ("price (vendor/prices.py:1)", "own"),
        ("sort (numpy/_core/fromnumeric.py:1)", "package"),
        ("Parse (google/protobuf/message.py:1)", "package"),
        ("PyArray_Sort (numpy/_core/_umath.cpython-312-x86_64-linux-gnu.so)", "package"),
        ("scan (_json.cpython-312-x86_64-linux-gnu.so)", "standard"),
        ("fast (_speedups.cpython-312-x86_64-linux-gnu.so)", "own"),
        ("csv_writerows (_csv.c:1)", "runtime"),
        ("pysqlite_step (cursor.c:1)", "runtime"),
        ("bind_parameters (cursor.c:9)", "runtime"),
        ("__create_fn__.<locals>.__lt__ (<string>:1)", "standard"),
        ("<module> (<string>:1)", "own"),
        ("spam_system (spammodule.c:1)", "own"),
        ("_load (<frozen importlib._bootstrap>:1)", "runtime"),
        ("join (<frozen posixpath>:1)", "standard"),
        ("0x7f12 (libz.so.1)", "runtime"),
    ]);
}

#[test]
fn a_whole_path_settles_it() {
    check(&[
        ("make (/home/me/app/secrets.py:1)", "own"),
        ("send (/home/me/app/email/utils.py:1)", "own"),
        ("mean (/home/me/app/numpy/helpers.py:1)", "own"),
        ("token_hex (/usr/lib/python3.12/secrets.py:1)", "standard"),
        ("run (C:\\Python312\\Lib\\threading.py:1)", "standard"),
        ("get (/env/lib/python3.12/site-packages/rare/api.py:1)", "package"),
        // cProfile keeps the script's path as it was typed.
        ("main (random.py:1)", "own"),
    ]);
}

#[test]
fn native_code_is_judged_by_its_library_and_then_by_its_namespace() {
    check(&[
        ("/home/me/app`main", "own"),
        ("/home/me/app`_start", "runtime"),
        ("/home/me/app`malloc", "own"),
        ("/home/me/app`sort.part.0", "own"),
        ("/home/me/app`std::sort<int*>", "standard"),
        ("/home/me/app`Eigen::internal::gemm<float>", "package"),
        ("/home/me/app`<shop::Cart as core::fmt::Display>::fmt", "own"),
        ("/home/me/app`<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop", "standard"),
        ("/home/me/app`<&T as core::fmt::Debug>::fmt", "standard"),
        ("/home/me/app`<T as shop::Price>::of", "own"),
        ("/home/me/app`runtime.mallocgc", "runtime"),
        ("/home/me/app`net/http.(*conn).serve", "standard"),
        ("/home/me/app`example.com/shop/cart.Add", "own"),
        ("f (/usr/lib/x86_64-linux-gnu/librare.so.2)", "package"),
        ("f (/usr/lib/shop/libshop.so)", "own"),
        ("f (libc-2.27.so)", "runtime"),
        ("f (libcart.so)", "own"),
        ("malloc", "runtime"),
        ("vfs_read_[k]", "runtime"),
    ]);
}

#[test]
fn go_java_and_javascript_have_their_own_signs() {
    check(&[
        ("runtime.main (/opt/sdk/src/runtime/proc.go:1)", "runtime"),
        ("cmpbody (/opt/sdk/src/internal/bytealg/compare_amd64.s:1)", "standard"),
        ("log.Print (/home/me/shop/log/log.go:1)", "own"),
        ("example.com/kit.Do (example.com/kit@v1.2.0/kit.go:1)", "package"),
        ("java/util/HashMap.get_[j]", "standard"),
        ("io/netty/channel/Loop.run_[j]", "package"),
        ("com/shop/Cart.add_[j]", "own"),
        ("void java.util.List.add(int)", "standard"),
        ("int com.shop.Cart.price(java.lang.String)", "own"),
        ("tick (tty.js:1)", "standard"),
        ("Interpreter", "runtime"),
        ("load (node:internal/modules/cjs/loader:1)", "runtime"),
        ("readFileSync (node:fs:1)", "standard"),
        ("map (/app/node_modules/lodash/map.js:1)", "package"),
        ("emit (/app/events.js:1)", "own"),
    ]);
}

/// The files of the functions that `only_my_code` leaves or, for one without a file, its name.
fn left_in(bytes: Vec<u8>) -> Vec<String> {
    let profile = open(bytes);
    let rows = crate::testing::top(&profile, "preset=only_my_code").rows;
    let places = rows.into_iter().map(|row| row.frame.file.0.flatten().unwrap_or(row.frame.name));
    let places = places.map(|place| crate::profile::base_name(&place).to_owned());
    let places: std::collections::BTreeSet<String> = places.filter(|name| name != "(all frames hidden)").collect();
    places.into_iter().collect()
}

#[test]
fn only_my_code_leaves_the_program_of_each_recording() {
    for (recording, expected) in [
        ("recorded/py-spy-after.folded.gz", &["shop.py"][..]),
        ("recorded/py-spy.speedscope.json.gz", &["shop.py"]),
        ("examples/python-perf.txt.gz", &["shop.py"]),
        ("recorded/node.cpuprofile.gz", &["words.js"]),
        ("recorded/go-cpu.pb.gz", &["hash.go"]),
    ] {
        assert_eq!(left_in(fixture(recording)), expected, "{recording}");
    }
    assert!(left_in(fixture("recorded/java.jfr.gz")).iter().all(|name| name.starts_with("Collatz")));
}

#[test]
fn only_my_code_keeps_the_structure_of_a_model() {
    let lines = stacks(&open(fixture("examples/pytorch-train.json.gz")), "preset=only_my_code&names=1");
    let has = |text| lines.iter().any(|line| line.contains(text));
    assert!(has(";nn.Module: Linear_0;aten::linear;aten::addmm;gemm (cuBLAS nvjet)") && has(";forward;"));
    assert!(!has("_call_impl") && !has("cudaLaunchKernel") && !has("<built-in") && !has("autograd::engine"));
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads the corpus, which is absent")]
fn corpus_scripts_are_all_that_only_my_code_leaves() {
    let script = unpacked(&corpus("mixed/pyspy-top-level-script.folded"));
    assert_eq!(
        stacks(&open(script), "preset=only_my_code"),
        ["(all frames hidden) 1", "<module> 166", "<module>;load 8"]
    );
    assert_eq!(left_in(unpacked(&corpus("mixed/pyspy-standard-library.folded"))), ["report.py"]);
}
