//! Time off the CPU, from recordings of `fixtures/recipes/lock.c` and `Waits.java`.

use crate::testing::{corpus, fixture, open, refusal, stacks, top, try_import, unpacked};

#[test]
fn a_long_wait_outweighs_many_short_ones() {
    let profile = open(fixture("recorded/perf-switches.txt.gz"));
    let total_of =
        |query, name: &str| top(&profile, query).rows.iter().find(|row| row.frame.name == name).unwrap().total.0;
    assert_eq!(top(&profile, "").summary.metric.name, "off_cpu");
    assert_eq!([total_of("", "checkout"), total_of("", "poll_queue")], [528_554_000.0, 27_156_000.0]);
    assert!(total_of("metric=samples", "poll_queue") > total_of("metric=samples", "checkout"));
}

#[test]
fn sched_switch_alone_gives_the_time_until_the_thread_is_named_as_next() {
    let switch = |time: &str, from: u32, to: u32, frame: &str| {
        format!(
            "app {from} [000] {time}: sched:sched_switch: prev_comm=app prev_pid={from} prev_prio=120 prev_state=S ==> \
             next_comm=app next_pid={to} next_prio=120\n\t10 {frame} (/app)\n\n"
        )
    };
    let text = switch("1.000000", 7, 8, "lock") + &switch("1.300000", 8, 7, "poll") + &switch("1.310000", 7, 8, "lock");
    assert_eq!(stacks(&open(text), "metric=off_cpu"), ["lock 300000000", "poll 10000000"]);
}

#[test]
fn a_flight_recording_opens_on_its_waits_which_are_spans() {
    let profile = open(fixture("examples/lock.jfr.gz"));
    let summary = top(&profile, "").summary;
    assert_eq!((&*summary.metric.name, summary.total.0), ("lock_delay", 2_804_282_631.0));
    for metric in ["lock_delay", "socket_delay", "sleep_delay"] {
        assert_eq!(
            top(&profile, &format!("metric={metric}&from=100000000&to=150000000")).summary.matched.0,
            5e7,
            "{metric}"
        );
    }
    assert!(profile.profile.about.warnings[0].contains("2.80 s for locks"));
}

#[test]
fn a_go_trace_is_refused_with_each_kind_of_wait() {
    let message = refusal("go 1.26 trace\0\0\0");
    assert!(["sync", "net", "syscall", "sched"].iter().all(|kind| message.contains(&format!("-pprof={kind}"))));
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "reads the corpus, which is absent")]
fn corpus_files_that_are_easy_to_misread_have_their_recorders_totals() {
    let totals = |name: &str| {
        let metrics = try_import(unpacked(&corpus(&format!("faults/{name}")))).unwrap().metrics;
        Vec::from_iter(metrics.iter().map(|metric| metric.total))
    };
    assert!(totals("go-mutex.txt").iter().any(|total| (total / 1e6).round() == 693.0));
    let two_events = totals("two-events.pftrace");
    assert!(two_events.contains(&10.0) && two_events.contains(&90.0) && !two_events.contains(&100.0), "{two_events:?}");
    assert!(totals("stack-sample.pftrace").contains(&50.0));
    assert!(totals("rbspy-processes.json").contains(&5e7));
}
