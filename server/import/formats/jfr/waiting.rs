//! Says how a recording's time divides between running and waiting, and opens it on what dominates.

use super::chunk::{Chunk, Value};
use crate::profile::advice::FEW_SAMPLES;
use crate::profile::{Amount, Builder, MetricId, Unit};

/// That of the JDK's default settings.
const USUAL_PERIOD: f64 = 20e6;

struct KindOfWait {
    metric: &'static str,
    words: &'static str,
    /// Whether a thread without work waits in this way, as those of a pool do all day.
    may_be_idle: bool,
}

const WAITS: [KindOfWait; 7] = [
    KindOfWait { metric: "lock_delay", words: "for locks", may_be_idle: false },
    KindOfWait { metric: "native_lock_delay", words: "for native locks", may_be_idle: false },
    KindOfWait { metric: "socket_delay", words: "for sockets", may_be_idle: false },
    KindOfWait { metric: "file_delay", words: "for files", may_be_idle: false },
    KindOfWait { metric: "park_delay", words: "parked", may_be_idle: true },
    KindOfWait { metric: "wait_delay", words: "in `wait`", may_be_idle: true },
    KindOfWait { metric: "sleep_delay", words: "asleep", may_be_idle: true },
];

/// The nanoseconds between samples, if a `jdk.ActiveSetting` gives them. The JDK writes `10 ms`, and async-profiler a bare number.
pub fn sampling_period(setting: &Value, chunk: &Chunk) -> Option<f64> {
    let is_of_samples = chunk.class_name(chunk.number(setting, "id")?) == "jdk.ExecutionSample";
    let value = chunk.text(setting, "value");
    let (number, unit) = value.split_once(' ').unwrap_or((value, "ns"));
    let period = number.parse::<f64>().ok()? * Unit::parse(unit).1;
    (is_of_samples && matches!(chunk.text(setting, "name"), "period" | "interval") && (1.0..1e12).contains(&period))
        .then_some(period)
}

pub fn weigh_against_running(period: Option<f64>, builder: &mut Builder) {
    let total_of = |name: &str| {
        let metric = MetricId::at(builder.metrics.iter().position(|metric| metric.name == name)?);
        Some((metric, builder.series.iter().map(|series| series.total(metric, None)).sum::<f64>()))
    };
    let samples = total_of("samples").or(total_of("cpu_time_samples")).map_or(0.0, |(_, count)| count);
    let running = samples * period.unwrap_or(USUAL_PERIOD);
    let mut waits: Vec<_> = WAITS.iter().filter_map(|kind| Some((kind, total_of(kind.metric)?))).collect();
    waits.sort_by(|(_, (_, a)), (_, (_, b))| b.total_cmp(a));
    let dominant =
        |may_be_idle| waits.iter().find(|(kind, (_, time))| kind.may_be_idle == may_be_idle && *time > running);
    // A recording of allocations alone has no samples, although its threads ran.
    let has_barely_run = samples < FEW_SAMPLES && (samples > 0.0 || total_of("native_samples").is_some());
    let Some(&(_, (metric, _))) = dominant(false).or(dominant(true).filter(|_| has_barely_run)) else { return };
    let readable = |time| Amount(time).readable(Unit::Nanoseconds);
    let parts: Vec<String> =
        waits.iter().map(|(kind, (_, time))| format!("{} {}", readable(*time), kind.words)).collect();
    let ran = if samples > 0.0 { format!("ran for about {}, and ", readable(running)) } else { String::new() };
    builder.warn(format!("The threads {ran}waited {}. Each kind of wait is a metric.", parts.join(", ")));
    builder.default_metric = Some(metric);
}
