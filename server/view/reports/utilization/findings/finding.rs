//! What all findings have in common: the time at stake, a line of code and a link.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::profile::{Amount, FrameId, Function, HOST_TIME, Key, NumberType, TimeRange, Unit, base_name};
use crate::symbol::Level;
use crate::view::engine::time::time_set::ALL_TIME;
use crate::view::reports::utilization::job::Job;
use crate::view::reports::utilization::stack_times::StackTimes;

/// A finding needs this share of the devices' time at stake.
const LEAST_SHARE: f64 = 0.05;
const MAX_NAME_LENGTH: usize = 80;
/// A line of the user's is named only if the time is spent at most this many calls below it.
const MAX_DEPTH_BELOW_CULPRIT: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    DataLoader,
    /// Launch calls that load or compile their kernels.
    FirstUse,
    LaunchBound,
    BlockingCall,
    /// Long gaps in which the host does something else than the kinds above.
    HostCode,
    /// Long gaps before work that is launched already.
    QueuedWork,
    PageableCopy,
    /// Copies of other memory take most of the time.
    ExposedCopy,
    ExposedCommunication,
    Straggler,
    SlowFirstStep,
    UnfusedAttention,
    SmallKernels,
    BelowRoof,
    Recompilation,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub kind: FindingKind,
    /// One sentence, which says what happens and what to try.
    pub text: String,
    /// The most that could be won, summed over the devices.
    pub time: i64,
    /// The query string of a view that shows it.
    pub view: String,
    /// The line of the user's own code with most of that time, if it holds a quarter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<CodeLine>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CodeLine {
    pub function: String,
    pub file: String,
    pub line: Option<u32>,
}

/// A finding before it is written out.
pub struct Draft<'a> {
    pub kind: FindingKind,
    pub time: i64,
    /// A sentence without its end, such as "The GPU waits 2 s for the data loader".
    pub observation: String,
    pub advice: &'a str,
    /// Where the time is. The finding names a line, an operator or a module that holds a quarter of it.
    pub stacks: Option<&'a StackTimes>,
    /// The link's parameters. The view's own range, steps and labels are added, unless these set them.
    pub view: Vec<(&'static str, String)>,
}

pub struct Writer<'a> {
    pub job: &'a Job<'a>,
    /// The viewed time of all chosen devices.
    span: i64,
    /// The part of it in which they work.
    busy: i64,
}

impl<'a> Writer<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        let split = job.split(ALL_TIME);
        Self { job, span: split.span, busy: split.span - split.idle }
    }

    pub fn matters(&self, time: i64) -> bool {
        time > 0 && time as f64 >= LEAST_SHARE * self.span as f64
    }

    /// Such as "120 ms (35% of its time)".
    pub fn time_with_share(&self, time: i64) -> String {
        let (time, percent) = (readable(time), time as f64 * 100.0 / self.span as f64);
        format!(
            "{time}{}",
            self.singular_or_plural(
                &format!(" ({percent:.0}% of its time)"),
                &format!(" in all ({percent:.0}% of their time)")
            )
        )
    }

    /// Such as "120 ms (35% of the GPU's work)". Streams that overlap may add up to more than the busy time.
    pub fn time_with_share_of_work(&self, time: i64) -> String {
        let percent = (time as f64 * 100.0 / self.busy as f64).min(100.0);
        format!("{} ({percent:.0}% of the {} work)", readable(time), self.singular_or_plural("GPU's", "GPUs'"))
    }

    /// The words for one device, or those for several.
    pub fn singular_or_plural<'t>(&self, one: &'t str, several: &'t str) -> &'t str {
        if self.job.chosen_devices().nth(1).is_none() { one } else { several }
    }

    /// Such as "The GPU waits 120 ms (35% of its time)".
    pub fn gpu_waits(&self, time: i64) -> String {
        format!("{} {}", self.singular_or_plural("The GPU waits", "The GPUs wait"), self.time_with_share(time))
    }

    pub fn name(&self, frame: FrameId) -> String {
        self.name_of(self.job.profile.function(frame))
    }

    pub fn name_of(&self, function: &Function) -> String {
        let level = if self.job.profile.text(function.name).contains("::") { Level::One } else { Level::Two };
        shortened(&function.name_at(&self.job.profile.strings, level))
    }

    /// Such as `forward (model.py:12)`, or the name alone if the frame has no file.
    pub fn name_and_file(&self, frame: FrameId) -> String {
        let (profile, name) = (self.job.profile, self.name(frame));
        match (shortened(base_name(profile.text(profile.function(frame).file))), profile.frames[frame.index()].line) {
            (file, _) if file.is_empty() => name,
            (file, 0) => format!("{name} ({file})"),
            (file, line) => format!("{name} ({file}:{line})"),
        }
    }

    pub fn write(&self, Draft { kind, time, observation, advice, stacks, mut view }: Draft) -> Finding {
        let (profile, mut place) = (self.job.profile, String::new());
        // A wrapper around the whole recording would be named whatever the cause.
        let near_line = |stacks: &StackTimes| {
            let line = stacks.own_line(profile, &self.job.params.own);
            line.filter(|&frame| stacks.usual_depth_below(profile, frame) <= MAX_DEPTH_BELOW_CULPRIT)
        };
        let code = stacks.and_then(near_line).map(|frame| {
            let (function, original) = (profile.function(frame), profile.frames[frame.index()]);
            let key = Key { function: function.key, position: original.position(&profile.strings) };
            // A table of device work has no lines, and the preset would hide its kernels.
            if !view.iter().any(|(name, tab)| *name == "tab" && ["kernels", "operators"].contains(&tab.as_str())) {
                view.extend([("preset", "only_my_code".into()), ("lines", "true".into()), ("frame", key.to_string())]);
            }
            let (file, line) = (profile.text(function.file), (original.line != 0).then_some(original.line));
            place = format!(", most of all in {}", self.name_and_file(frame));
            CodeLine { function: self.name(frame), file: file.into(), line }
        });
        if code.is_none()
            && let Some(name) = stacks.and_then(|stacks| stacks.operator(profile)).map(|frame| self.name(frame))
            && !observation.contains(&name)
        {
            place = format!(", most of all in {name}");
        }
        Finding { kind, time, text: format!("{observation}{place}: {advice}."), view: self.query(view), code }
    }

    fn query(&self, mut view: Vec<(&'static str, String)>) -> String {
        let params = self.job.params;
        if view.iter().all(|&(name, _)| name != "from") {
            view.extend(params.from.map(|from| ("from", from.to_string())));
            view.extend(params.to.map(|to| ("to", to.to_string())));
        }
        if view.contains(&("tab", "operators".into())) {
            let name = |of: Option<NumberType>| serde_json::json!(of).as_str().unwrap_or("memory").to_owned();
            view.extend(params.peaks.iter().map(|&(of, rate)| ("peak", format!("{}={rate:e}", name(of)))));
        }
        view.extend(params.own.iter().map(|package| ("own", package.clone())));
        view.extend(params.steps.clone().map(|name| ("steps", name)));
        let own_labels: Vec<String> =
            view.iter().filter(|&&(name, _)| name == "label").map(|(_, label)| label.clone()).collect();
        for (key, value) in &params.labels {
            // Host time has no device.
            let applies = matches!(key.as_str(), "source" | "rank" | "host" | "step" | "phase")
                || key == "device" && !view.contains(&("metric", HOST_TIME.into()));
            if applies && !own_labels.iter().any(|label| label.starts_with(&format!("{key}="))) {
                view.push(("label", format!("{key}={value}")));
            }
        }
        form_urlencoded::Serializer::new(String::new()).extend_pairs(view).finish()
    }
}

/// The timeline around `time`, with a margin of the same length on each side.
pub fn timeline_around(time: &TimeRange) -> Vec<(&'static str, String)> {
    let margin = time.end - time.start;
    let (from, to) = ((time.start - margin).max(0), time.end.saturating_add(margin));
    vec![("tab", "timeline".into()), ("from", from.to_string()), ("to", to.to_string())]
}

pub fn readable(nanoseconds: i64) -> String {
    Amount(nanoseconds as f64).readable(Unit::Nanoseconds)
}

pub fn shortened(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME_LENGTH) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
}
