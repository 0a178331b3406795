//! Utilization, idle time, steps, ranks, shapes and memory. The traces here are synthetic, with times in microseconds.

mod classes;
mod corpus;
mod figures;
mod findings;
mod jobs;
mod misreads;
mod missing_work;
mod operators;
mod properties;
mod ranks;
mod replays;
mod shapes;
mod steps;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::testing::{archive, open, request};
use crate::view::LoadedProfile;
use crate::view::reports::utilization::utilization;

const ALL_REDUCE: &str = "ncclDevKernel_AllReduce";

/// A PyTorch trace of one process, whose work is on device 0 unless `device` is changed.
#[derive(Clone, Default)]
struct Trace {
    events: Vec<Value>,
    rank: Option<usize>,
    device_name: Option<&'static str>,
    thread: i64,
    device: i64,
    stream: i64,
}

type Interval = std::ops::Range<i64>;

impl Trace {
    fn of_rank(rank: usize) -> Self {
        Self { rank: Some(rank), ..Self::default() }
    }

    fn span(&mut self, category: &str, name: &str, time: Interval, args: Value) -> &mut Self {
        let (ts, dur) = (time.start, time.end - time.start);
        self.events.push(json!({"ph": "X", "cat": category, "name": name, "pid": 9, "tid": self.thread, "ts": ts, "dur": dur, "args": args}));
        self
    }

    fn range(&mut self, name: &str, time: Interval) -> &mut Self {
        self.span("user_annotation", name, time, json!({}))
    }

    fn python(&mut self, name: &str, time: Interval) -> &mut Self {
        self.span("python_function", name, time, json!({}))
    }

    fn operator(&mut self, name: &str, time: Interval, shapes: &[&[u32]]) -> &mut Self {
        self.span("cpu_op", name, time, json!({"Input Dims": shapes, "Input type": vec!["float"; shapes.len()]}))
    }

    fn work_with(&mut self, name: &str, launch: Option<Interval>, time: Interval, mut args: Value) -> &mut Self {
        let correlation = self.events.len() + 1;
        if let Some(launch) = launch {
            self.span("cuda_runtime", "cudaLaunchKernel", launch, json!({"correlation": correlation}));
        }
        (args["correlation"], args["device"], args["stream"]) =
            (json!(correlation), json!(self.device), json!(self.stream));
        self.span(if name.starts_with("Memcpy") { "gpu_memcpy" } else { "kernel" }, name, time, args)
    }

    fn work(&mut self, name: &str, launch: Interval, time: Interval) -> &mut Self {
        self.work_with(name, Some(launch), time, json!({}))
    }

    /// A call of the runtime that starts no work.
    fn call(&mut self, name: &str, time: Interval) -> &mut Self {
        let correlation = self.events.len() + 1;
        self.span("cuda_runtime", name, time, json!({"correlation": correlation}))
    }

    /// Renames every launch call so far.
    fn launched_by(&mut self, call: &str) -> &mut Self {
        let launches = self.events.iter_mut().filter(|event| event["name"] == "cudaLaunchKernel");
        launches.for_each(|event| event["name"] = json!(call));
        self
    }

    fn on_stream(&mut self, stream: i64) -> &mut Self {
        self.stream = stream;
        self
    }

    fn on_thread(&mut self, thread: i64) -> &mut Self {
        self.thread = thread;
        self
    }

    fn text(&self) -> String {
        let devices = Vec::from_iter(self.device_name.map(|name| json!({"id": 0, "name": name})));
        json!({"schemaVersion": 1, "deviceProperties": devices, "distributedInfo": {"rank": self.rank}, "traceEvents": self.events}).to_string()
    }

    fn open(&self) -> Arc<LoadedProfile> {
        open(self.text())
    }
}

fn merge(traces: &[Trace]) -> Arc<LoadedProfile> {
    let parts: Vec<(String, String)> =
        (0..).zip(traces).map(|(at, trace)| (format!("{at}.json"), trace.text())).collect();
    open(archive(&parts.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect::<Vec<_>>()))
}

#[track_caller]
fn overview(profile: &Arc<LoadedProfile>, query: &str) -> Value {
    json!(utilization(&request(profile, query)).unwrap())
}

#[track_caller]
fn operator_table(profile: &Arc<LoadedProfile>, query: &str) -> Value {
    json!(crate::view::reports::operators::operators(&request(profile, query), &Default::default()).unwrap())
}

/// Some times of an object, in microseconds.
#[track_caller]
fn micros<const N: usize>(object: &Value, fields: [&str; N]) -> [i64; N] {
    fields.map(|field| object[field].as_i64().unwrap_or_else(|| panic!("{object} has no {field}")) / 1000)
}

/// One field of each object of a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|object| object[field].clone()).collect()
}

/// The kinds of a reply's findings.
fn kinds(reply: &Value) -> Value {
    column(&reply["findings"], "kind")
}

/// Whether the import's or the view's notices have these words.
fn is_noticed(profile: &Arc<LoadedProfile>, words: &str) -> bool {
    json!([overview(profile, "")["warnings"], profile.profile.about.warnings]).to_string().contains(words)
}
