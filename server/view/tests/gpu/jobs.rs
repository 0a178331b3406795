//! Whole jobs: packed threads, outliers, and one rank against another. The traces are synthetic.

use std::io::Cursor;
use std::sync::Arc;

use serde_json::json;

use crate::import::import;
use crate::limits::ImportLimits;
use crate::testing::{archive, comparison, fixture, open, request, stacks, top};
use crate::view::LoadedProfile;
use crate::view::query::arguments::PageRequest;
use crate::view::reports::{self, utilization::utilization};

/// What a rank does in a step, in microseconds.
#[derive(Clone, Copy)]
struct Work {
    tokenize: u32,
    gemm: u32,
}

/// Six steps. Each ends with an all-reduce, in which all ranks wait for the slowest.
fn traces(rank_count: u32, work: impl Fn(u32, u32) -> Work) -> Vec<(String, String)> {
    let trace_of = |rank: u32| {
        let (mut events, mut now) = (Vec::new(), 1000);
        for step in 1..=6 {
            let own = |rank| work(rank, step).tokenize + work(rank, step).gemm + 10;
            let (Work { tokenize, gemm }, length) = (work(rank, step), (0..rank_count).map(own).max().unwrap() + 50);
            let mut add = |category: &str, name: &str, start: u32, duration: u32, id: u32| {
                let arguments = json!({"correlation": 10 * step + id, "device": 0, "stream": 7});
                events.push(json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": now + start, "dur": duration,
                    "args": if id > 0 { arguments } else { json!({}) }}));
            };
            add("user_annotation", &format!("ProfilerStep#{step}"), 0, length, 0);
            add("python_function", "data.py(3): tokenize", 0, tokenize, 0);
            add("cuda_runtime", "cudaLaunchKernel", tokenize, 10, 1);
            add("kernel", "sgemm", tokenize + 10, gemm, 1);
            add("cuda_runtime", "cudaLaunchKernel", tokenize + 10, 10, 2);
            add("kernel", "ncclDevKernel_AllReduce", own(rank), length - own(rank), 2);
            now += length;
        }
        json!({"schemaVersion": 1, "distributedInfo": {"rank": rank}, "traceEvents": events}).to_string()
    };
    (0..rank_count).map(|rank| (format!("rank{rank}.json"), trace_of(rank))).collect()
}

fn tar(traces: &[(String, String)]) -> Vec<u8> {
    archive(&Vec::from_iter(traces.iter().map(|(name, text)| (name.as_str(), text.as_str()))))
}

fn healthy(rank: u32, step: u32) -> Work {
    Work { tokenize: 100 + (rank * 7 + step) % 5, gemm: 900 + (rank * 5 + step * 3) % 17 }
}

fn outliers(job: &Arc<LoadedProfile>) -> Vec<String> {
    let found = utilization(&request(job, "")).unwrap().outliers.into_iter();
    found.map(|it| [it.label, it.step, it.cause].map(Option::unwrap_or_default).join(" | ")).collect()
}

#[test]
fn a_slow_rank_host_function_and_step_are_found_although_all_ranks_wait_for_them() {
    let job = open(tar(&traces(12, |rank, step| match (healthy(rank, step), rank, step) {
        (work, 3, _) => Work { gemm: work.gemm + 300, ..work },
        (work, 8, _) => Work { tokenize: work.tokenize + 200, ..work },
        (work, 5, 4) => Work { tokenize: work.tokenize + 500, ..work },
        (work, ..) => work,
    })));
    assert_eq!(outliers(&job), ["rank=3 |  | sgemm", "rank=8 |  | tokenize", "rank=5 | 4 | tokenize"]);
    let checkpoint = |rank, step| Work { tokenize: if step == 5 { 900 } else { 100 }, ..healthy(rank, step) };
    assert_eq!(outliers(&open(tar(&traces(4, checkpoint)))), [" | 5 | tokenize"]);
}

#[test]
fn a_healthy_job_has_no_outliers() {
    assert_eq!(outliers(&open(tar(&traces(40, healthy)))), [""; 0]);
}

#[test]
fn a_rank_is_compared_with_another_of_its_job() {
    let job = open(tar(&traces(3, |rank, _| Work { tokenize: 100 + 50 * rank, gemm: 900 })));
    let request = comparison(&job, &job, "metric=host_time&label=rank=2&label=step=1&base_label=rank=0");
    let rows = reports::top::top(&request, &PageRequest::default()).unwrap().rows;
    let row = rows.iter().find(|row| row.frame.name == "tokenize").unwrap();
    assert_eq!((row.self_weight.0, row.base_self.unwrap().0), (200_000.0, 100_000.0));
    let overview = utilization(&request).unwrap();
    assert_eq!([overview.figures, overview.base.unwrap()].map(|run| run.devices[0].rank.clone().unwrap()), ["2", "0"]);
}

#[test]
fn a_packed_thread_gives_what_it_gives_alone() {
    let trace = String::from_utf8(fixture("examples/pytorch-train.json.gz")).unwrap();
    let (alone, merged) = (open(&trace), open(archive(&[("a", "other;code 1"), ("b", &trace)])));
    assert!(merged.profile.series.iter().any(|series| series.packed().is_some()));
    for view in [
        "metric=host_time",
        "metric=host_time&from=1000000&to=9000000",
        "metric=gpu_idle",
        "metric=host_time&group=thread",
    ] {
        let calls = |profile| top(profile, view).rows.iter().filter_map(|row| row.calls).sum::<u64>();
        assert_eq!((stacks(&merged, view), calls(&merged)), (stacks(&alone, view), calls(&alone)), "{view}");
    }
}

#[test]
fn each_rank_has_the_limit_on_unpacked_bytes_to_itself() {
    let ranks = traces(3, healthy);
    let open_all = |traces: Vec<&(String, String)>| {
        let mut tar = tar::Builder::new(Vec::new());
        for (name, text) in traces {
            let packed = zstd::encode_all((text.clone() + &" ".repeat(100_000)).as_bytes(), 1).unwrap();
            let mut header = tar::Header::new_gnu();
            header.set_size(packed.len() as u64);
            tar.append_data(&mut header, name, &packed[..]).unwrap();
        }
        let limits = ImportLimits { max_unpacked: 150_000, ..ImportLimits::default() };
        import(Box::new(Cursor::new(tar.into_inner().unwrap())), limits, Arc::default())
            .map(drop)
            .map_err(|error| error.to_string())
    };
    assert_eq!(open_all(ranks.iter().collect()), Ok(()));
    assert!(open_all(vec![&ranks[0]; 3]).unwrap_err().contains("--max-unpacked"));
}
