//! Steps as ranges of time, and as a label.

use serde_json::json;

use super::{Trace, column, micros, overview};
use crate::testing::{comparison, kernels, open, request, stacks, top};
use crate::view::reports::labels::labels;
use crate::view::reports::timeline::timeline;
use crate::view::reports::utilization::utilization;

/// Another thread launches `backward` in the first step, and the kernel runs during the second.
fn two_steps(first: &str, second: &str) -> Trace {
    let mut trace = Trace::default();
    trace.range(first, 0..100).range(second, 100..200).work("forward", 10..20, 20..50).work(
        "forward",
        150..160,
        160..190,
    );
    trace.work("after", 210..215, 215..220);
    trace.on_thread(1).range("autograd", 60..120).work("backward", 90..95, 110..150);
    trace
}

#[test]
fn work_belongs_to_the_step_of_its_launch_on_any_thread_and_other_time_to_the_step_that_it_lies_in() {
    let profile = two_steps("ProfilerStep#7", "ProfilerStep#8").open();
    let steps = overview(&profile, "")["steps"].take();
    assert_eq!([column(&steps, "step"), column(&steps, "gpu_time")], [json!(["7", "8"]), json!([70_000, 30_000])]);
    assert_eq!([&steps[0]["split"]["idle"], &steps[1]["split"]["idle"]], [80_000, 20_000]);
    let names: Vec<String> = kernels(&profile, "label=step=7").rows.into_iter().map(|row| row.name).collect();
    assert_eq!(names, ["backward", "forward"]);
    assert_eq!(
        stacks(&profile, "group=step&filter=frame:name:equal:cudaLaunchKernel"),
        ["(no step);cudaLaunchKernel 5000", "7;cudaLaunchKernel 70000", "8;cudaLaunchKernel 30000"]
    );
    assert_eq!(stacks(&profile, "metric=host_time&label=step=8&label=thread=1"), ["autograd 20000"]);
    assert_eq!(top(&profile, "metric=gpu_idle&label=step=8").summary.matched.0, 20_000.0);
    let values = json!(labels(&request(&profile, "label=step=7"), 0).unwrap())["labels"].take();
    let step = values.as_array().unwrap().iter().find(|label| label["key"] == "step").unwrap();
    assert_eq!(step["values"], json!([{"value": "7", "total": 70_000}, {"value": "8", "total": 30_000}]));
}

#[test]
fn a_call_that_lasts_through_several_chosen_steps_counts_once() {
    let profile = two_steps("ProfilerStep#7", "ProfilerStep#8").open();
    let rows = top(&profile, "metric=host_time&label=step=7&label=step=8").rows;
    assert_eq!(rows.iter().find(|row| row.frame.name == "autograd").unwrap().calls, Some(1));
}

#[test]
fn the_timeline_of_a_step_reaches_to_the_end_of_its_work() {
    let reply =
        timeline(&request(&two_steps("ProfilerStep#7", "ProfilerStep#8").open(), "label=step=7"), 1000).unwrap();
    assert_eq!([reply.from, reply.to], [0, 150_000]);
    let starts: Vec<_> = reply.tracks.iter().map(|track| json!(track)["start"].take()).collect();
    assert_eq!(starts, [json!([0, 10_000]), json!([60_000, 90_000]), json!([20_000, 110_000])]);
}

#[test]
fn any_repeated_range_can_be_the_step_with_or_without_numbers() {
    for (names, numbers) in [(["batch", "batch"], ["1", "2"]), (["batch 41", "batch_42"], ["41", "42"])] {
        let profile =
            two_steps(names[0], names[1]).on_thread(0).range(names[0], 5..30).range("batches", 300..310).open();
        assert_eq!(overview(&profile, "")["steps"], json!([]));
        assert_eq!(column(&overview(&profile, "steps=batch")["steps"], "step"), json!(numbers));
        assert_eq!(top(&profile, &format!("steps=batch&label=step={}", numbers[0])).summary.matched.0, 70_000.0);
        let refusal = utilization(&request(&profile, "steps=epoch")).err().unwrap().to_string();
        assert!(refusal.contains("\"epoch\"") && refusal.contains("autograd"), "{refusal}");
    }
}

#[test]
fn another_process_is_in_no_step_unless_the_one_that_marks_steps_launches_nothing() {
    let gpu_times = |own_launches: bool| {
        let mut trace = Trace::default();
        trace.work("theirs", 10..20, 20..50);
        trace.events.iter_mut().for_each(|event| event["pid"] = json!(77));
        trace.range("ProfilerStep#1", 0..100);
        if own_launches {
            trace.work("ours", 60..70, 70..75);
        }
        column(&overview(&trace.open(), "")["steps"], "gpu_time")
    };
    assert_eq!([gpu_times(true), gpu_times(false)], [json!([5000]), json!([30_000])]);
}

#[test]
fn jaxs_steps_are_found_alone() {
    let named = |kind: &str, pid, tid, name: &str| json!({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": {"name": name}});
    let span = |name: &str, pid, ts, dur, args| json!({"ph": "X", "name": name, "pid": pid, "tid": 1, "ts": ts, "dur": dur, "args": args});
    let events = [
        named("process_name", 1, 0, "/device:GPU:0"),
        named("thread_name", 1, 1, "Stream #7(Compute)"),
        named("process_name", 2, 0, "/host:CPU"),
        span("train", 2, 0, 50, json!({"step_num": "3"})),
        span("cuLaunchKernel", 2, 10, 5, json!({"correlation_id": "1"})),
        span("fusion", 1, 60, 20, json!({"correlation_id": "1"})),
    ];
    let steps = overview(&open(json!({"traceEvents": events}).to_string()), "")["steps"].take();
    assert_eq!([column(&steps, "step"), column(&steps, "gpu_time")], [json!(["3"]), json!([20_000])]);
}

#[test]
fn a_step_may_be_a_begin_and_an_end() {
    let mut trace = Trace::default();
    let edge = |phase, ts| json!({"ph": phase, "cat": "user_annotation", "name": "ProfilerStep#4", "pid": 9, "tid": 0, "ts": ts});
    trace.range("epoch", 0..90).work("gemm", 10..20, 20..50).events.extend([edge("B", 0), edge("E", 40)]);
    let steps = overview(&trace.open(), "")["steps"].take();
    assert_eq!([column(&steps, "duration"), column(&steps, "gpu_time")], [json!([40_000]), json!([30_000])]);
}

/// The host launches each step's kernel in 10 µs, and so runs ahead of the device.
fn running_ahead(steps: &[(&str, i64)]) -> Trace {
    let (mut trace, mut now) = (Trace::default(), 2);
    for (start, &(name, duration)) in (0..).step_by(10).zip(steps) {
        trace.range(name, start..start + 10).work("gemm", start + 1..start + 2, now..now + duration);
        now += duration;
    }
    trace
}

#[test]
fn a_step_lasts_from_when_the_device_is_free_until_its_own_work_ends() {
    let mut trace = running_ahead(&[("ProfilerStep#1", 98), ("ProfilerStep#2", 300), ("ProfilerStep#3", 200)]);
    let profile = trace.range("ProfilerStep#4", 30..31).open();
    let reply = overview(&profile, "");
    assert_eq!(micros(&reply["steps"][1], ["start", "duration", "device_start", "time"]), [10, 10, 100, 300]);
    assert_eq!([&reply["steps"][3]["time"], &reply["step_time"]], [0, 200_000]);
    let second = overview(&profile, "label=step=2");
    assert_eq!(
        [micros(&second, ["from", "to"]), micros(&second["devices"][0], ["span", "compute"])],
        [[100, 400], [300, 300]]
    );
}

#[test]
fn the_span_covers_the_steps_so_that_input_before_the_first_kernel_is_idle_time() {
    let mut trace = Trace::default();
    trace.range("setup", 0..100).range("batch", 100..1000).range("preprocess", 100..700).work(
        "gemm",
        700..700,
        700..900,
    );
    let profile = trace.open();
    assert_eq!(stacks(&profile, "metric=gpu_idle"), [""; 0]);
    assert_eq!(stacks(&profile, "metric=gpu_idle&steps=batch"), ["batch 100000", "batch;preprocess 600000"]);
    assert_eq!(top(&profile, "metric=gpu_idle&steps=batch").summary.total.0, 700_000.0);
    assert_eq!(micros(&overview(&profile, "steps=batch")["devices"][0], ["span", "idle_host"]), [900, 700]);
}

#[test]
fn a_servers_steps_are_found_by_name_and_their_phase_is_a_label() {
    let profile = running_ahead(&[
        ("execute_context_1(512)_generation_0(0)", 998),
        ("execute_5_context_0(sq0sk0sqsq0sqsk0)_generation_5(sq5sk90sqsq5sqsk90)", 100),
        ("execute_context_2(80)_generation_1(1)", 500),
        ("step[DECODE bs=3]", 300),
        ("step[EXTEND bs=2 toks=88]", 200),
    ])
    .open();
    let reply = overview(&profile, "");
    assert_eq!(column(&reply["steps"], "phase"), json!(["prefill", "decode", "mixed", "decode", "prefill"]));
    assert_eq!(column(&reply["steps"], "tokens"), json!([512, 5, 81, 3, 88]));
    assert_eq!(
        reply["phases"][1],
        json!({"phase": "decode", "step_count": 2, "step_time": 200_000, "tokens_per_second": 20_000, "categories": {"gemm": 400_000}})
    );
    assert_eq!(top(&profile, "label=phase=decode").summary.matched.0, 400_000.0);
    assert_eq!(overview(&profile, "label=phase=decode")["devices"][0]["span"], 400_000);
    assert_eq!(column(&overview(&profile, "steps=step")["steps"], "tokens"), json!([3, 88]));
    assert_eq!(reply["findings"], json!([]));
}

#[test]
fn the_profilers_step_around_one_batch_takes_its_phase_and_around_several_gives_way() {
    let steps = |around: &[(&str, std::ops::Range<i64>)]| {
        let mut trace = Trace::default();
        trace.range("step[DECODE bs=3]", 1..9).range("step[DECODE bs=4]", 11..19).work("gemm", 2..3, 3..30);
        around.iter().for_each(|(name, time)| _ = trace.range(name, time.clone()));
        let steps = overview(&trace.open(), "")["steps"].take();
        json!([column(&steps, "step"), column(&steps, "tokens")])
    };
    assert_eq!(steps(&[("ProfilerStep#7", 0..10), ("ProfilerStep#8", 10..20)]), json!([["7", "8"], [3, 4]]));
    assert_eq!(steps(&[("ProfilerStep#7", 0..20)]), json!([["1", "2"], [3, 4]]));
}

#[test]
fn two_runs_pair_their_steps_by_number_or_else_in_order() {
    let run = |first: i64, durations: [i64; 2]| {
        let names = [first, first + 1].map(|number| format!("ProfilerStep#{number}"));
        running_ahead(&[(&names[0], durations[0]), (&names[1], durations[1])]).open()
    };
    let main = run(5, [98, 200]);
    for (base, query, base_time, paired_with) in [
        (run(6, [298, 400]), "label=step=6", 298, json!(null)),
        (run(50, [298, 400]), "label=step=6", 400, json!("6")),
        (run(50, [298, 400]), "label=step=51", 400, json!("6")),
    ] {
        let request = comparison(&main, &base, query);
        let reply = json!(utilization(&request).unwrap());
        assert_eq!([&reply["matched"], &reply["base_matched"]], [200_000, base_time * 1000]);
        assert_eq!(
            [&reply["devices"][0]["compute"], &reply["base"]["devices"][0]["compute"]],
            [200_000, base_time * 1000]
        );
        assert_eq!(reply["base"]["steps"][0]["paired_with"], paired_with);
    }
    let grouped = comparison(&main, &run(50, [298, 400]), "group=step");
    let graph = json!(crate::view::reports::flamegraph::flamegraph(&grouped).unwrap());
    assert!(graph["frames"].to_string().contains("\"6\"") && !graph["frames"].to_string().contains("\"51\""));
}
