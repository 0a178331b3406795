//! The first thing to ask of any profile: what was recorded, where the weight is, and what to ask next.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Tabular;
use super::summary::Summary;
use super::top::{FunctionRow, FunctionTable, top};
use super::utilization::{NO_OVERVIEW, Utilization, utilization};
use super::{Command, FunctionArgument, Printable, Report};
use crate::profile::{Amount, GPU_IDLE, GPU_TIME, INUSE_SPACE, Metric, Origin, Unit};
use crate::view::engine::describe::FrameInfo;
use crate::view::engine::device_times::Split;
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::graph::{Grower, Node, Start};
use crate::view::query::arguments::{ANY_COUNT, Argument, PageRequest};
use crate::view::query::params::{ParameterSet, RowKind, Sort, Stage, Tab};
use crate::view::text::{Columns, Medium, Part, Table, TextOptions, at_most};
use crate::view::{Detail, Params, Request, ViewError};

pub static REPORT: Report<Digest> = Report::new(
    "summary",
    "Get what was recorded, its heaviest functions and paths, and the user's own hot lines\n\n\
     The reply also has the fields of `/utilization`, whose lists are empty without a GPU.",
    "The summary",
    |request, arguments| digest(request, arguments.count("limit")),
)
.with_arguments(&[Argument::number("limit", "Most rows of each list; 0 gives all", ANY_COUNT, ROWS as i64)])
.with_command(Command {
    name: "summary",
    about: "Start here: what was recorded, where the time or memory goes, what is wrong, and what to ask next",
    examples: "emberview summary cpu.pb.gz\n\
               emberview summary heap.pb.gz --metric alloc_space\n\
               emberview summary report.sqlite --steps iteration --markdown\n\
               emberview summary new.json.gz --base old.json.gz",
    parameters: ParameterSet::of(&[Stage::Selection], &["metric", "unit", "base", "peak", "own"]),
    rows: ROWS,
    tab: Tab::Overview,
    function: FunctionArgument::None,
});

const ROWS: usize = 5;
const OTHER_ROWS: usize = 3;
const PATH_COUNT: usize = 3;
/// Of a longer path, the innermost frames are given.
const PATH_LENGTH: usize = 5;
/// A path or a line with less of the weight is not listed.
const LEAST_SHARE: f64 = 0.01;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Digest {
    #[serde(flatten)]
    pub overview: Utilization,
    pub recording: Recording,
    /// By self weight or, with `base`, by its change.
    pub heaviest: FunctionTable,
    /// The same for the lines of the user's own code, each with the weight of the other code that it calls.
    pub own_lines: FunctionTable,
    /// The heaviest stacks. They have only the user's own frames and the innermost, if the user's code has any weight.
    pub paths: Vec<HeavyPath>,
    /// The heaviest functions by a metric that answers the next question: `gpu_idle` beside `gpu_time`, and `inuse_space`
    /// beside any other of a heap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_metric: Option<FunctionTable>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Recording {
    pub format: String,
    /// Nanoseconds; 0 if the samples have no times.
    pub duration: i64,
    pub metrics: Vec<Metric>,
    /// What is wrong with it, or was left out.
    pub problems: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct HeavyPath {
    /// Outermost first. `…` stands for frames that are left out.
    pub frames: Vec<String>,
    pub total: Amount,
}

pub fn digest(request: &Request, limit: usize) -> Result<Digest, ViewError> {
    let (profile, mut overview) = (&request.main.profile, utilization(request)?);
    if !profile.has_devices() {
        overview.summary.warnings.0.iter_mut().for_each(|warnings| {
            warnings.retain(|text| !text.ends_with(NO_OVERVIEW) && !text.starts_with("The overview"))
        });
    }
    let sort = request.base.as_ref().map(|_| Sort::SelfChange);
    let params = Params {
        sort,
        reverse: false,
        by: RowKind::Function,
        groups: Vec::new(),
        detail: Detail::Normal,
        ..request.params.clone()
    };
    let page = PageRequest { limit, ..PageRequest::default() };
    let mut of_own_code = Params { lines: profile.has_lines(), ..params.clone() };
    of_own_code.set("filter", "frame:origin:equal:own")?;
    of_own_code.set("filter", if profile.has_lines() { "frame:file:matches:." } else { "frame:kind:not_equal:gpu" })?;
    let limits = crate::limits::ViewLimits { max_filters: request.limits.max_filters + 2, ..request.limits };
    let mut own_lines = top(&Request { limits, ..request.with_params(of_own_code) }, &page)?;
    let least = LEAST_SHARE * own_lines.summary.matched.0.abs();
    own_lines.rows.retain(|row| {
        row.frame.holds.is_absent() && (row.self_weight.0 - row.base_self.unwrap_or_default().0).abs() >= least
    });
    let request = request.with_params(params);
    let heaviest = top(&request, &page)?;
    let split = || overview.figures.devices.iter().map(|device| device.split).sum::<Split>();
    let other = match heaviest.summary.metric.name.as_str() {
        // In a large job, that reads every rank's calls.
        GPU_TIME => Some(GPU_IDLE).filter(|_| !profile.is_large_job() && split().idle_host > split().span / 10),
        INUSE_SPACE => None,
        _ => Some(INUSE_SPACE)
            .filter(|name| profile.metric(name).is_some_and(|id| profile.metrics[id.index()].total > 0.0)),
    };
    let by_other = |metric: &str| {
        let params = Params { metric: Some(metric.into()), lines: profile.has_lines(), ..request.params.clone() };
        top(&request.with_params(params), &PageRequest { limit: OTHER_ROWS, ..PageRequest::default() })
    };
    let other_metric = other.filter(|_| request.base.is_none()).map(by_other).transpose()?;
    Ok(Digest {
        overview,
        other_metric,
        recording: Recording {
            format: profile.about.format.clone(),
            duration: profile.duration,
            metrics: profile.metrics.iter().take(100).cloned().collect(),
            problems: profile.about.warnings.iter().take(100).cloned().collect(),
        },
        heaviest,
        own_lines,
        paths: if request.base.is_some() { Vec::new() } else { heavy_paths(&request)? },
    })
}

fn heavy_paths(request: &Request) -> Result<Vec<HeavyPath>, ViewError> {
    let request = request.with_params(Params { collapse: true, invert: false, ..request.params.clone() });
    let frames = DisplayFrames::for_graph(&request)?;
    let mut grower = Grower::for_flame_graph(&frames)?;
    let graph =
        grower.graph(&Start { path: Vec::new(), top: grower.root() }, LEAST_SHARE / 4.0, request.limits.max_nodes())?;
    let is_own = |id: DisplayId| {
        frames
            .function(id)
            .is_some_and(|(profile, function)| profile.origin_of(function, &request.params.own) == Origin::Own)
    };
    let ends_here = |node: &Node| node.self_weight.main + node.pruned.main;
    // Stacks that read the same once they are shortened count as one.
    let (mut stack, mut totals) = (Vec::new(), indexmap::IndexMap::<Vec<Option<DisplayId>>, f64>::new());
    for node in &graph.nodes[1..] {
        stack.truncate(node.depth as usize - 1);
        stack.push(node.frame);
        if ends_here(node) < LEAST_SHARE / 4.0 * graph.nodes[0].width {
            continue;
        }
        request.budget.spend(stack.len())?;
        let has_own = stack.iter().any(|&id| is_own(id));
        let mut path: Vec<_> =
            stack.iter().map(|&id| (!has_own || is_own(id) || id == node.frame).then_some(id)).collect();
        path.dedup();
        let start = path
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, id)| id.is_some())
            .take(PATH_LENGTH)
            .last()
            .map_or(0, |(at, _)| at);
        path.splice(..start, path[..start].iter().any(Option::is_some).then_some(None));
        *totals.entry(path).or_default() += ends_here(node);
    }
    totals.sort_by(|_, a, _, b| b.total_cmp(a));
    let describe = |(path, total): (Vec<Option<DisplayId>>, f64)| {
        let names = path
            .into_iter()
            .map(|id| id.map_or(Ok("…".into()), |id| frames.name(id).map(|name| format!("{name:.60}"))));
        Ok(HeavyPath { frames: names.collect::<Result<_, _>>()?, total: Amount(total) })
    };
    totals.into_iter().take(PATH_COUNT).map(describe).collect()
}

impl Printable for Digest {
    fn summary(&self) -> &Summary {
        &self.overview.summary
    }

    fn text(&self, options: &TextOptions) -> Result<Vec<Part<'_>>, ViewError> {
        let is_of_devices = self.overview.has_device_time() && self.heaviest.summary.metric.name == GPU_TIME;
        let mut parts = vec![Part::Sentence(self.describe_recording())];
        parts.extend(Part::list(
            "About the recording",
            self.recording.problems.iter().take(at_most(options.limit)).cloned(),
        ));
        if is_of_devices {
            parts.extend(self.overview.text(options.limit));
        } else {
            parts.extend(self.heaviest.text(options)?);
            parts.extend(self.path_table().map(Part::Table));
        }
        let is_told = |(own, heavy): (&FunctionRow, &FunctionRow)| {
            (&own.frame.name, own.self_weight) == (&heavy.frame.name, heavy.self_weight)
        };
        if !self.own_lines.rows.iter().zip(&self.heaviest.rows).all(is_told) && !is_of_devices {
            let heading = "Your own code, with the libraries that it calls".into();
            let table = self
                .own_lines
                .text(options)?
                .into_iter()
                .find_map(|part| if let Part::Table(table) = part { Some(table) } else { None });
            parts.extend(table.map(|table| Part::Table(Table { heading, ..table })));
        }
        if let Some(other) = &self.other_metric {
            let what = if is_of_devices {
                "What the host does while the GPU is idle"
            } else {
                "Still in use, as a leak would be"
            };
            let heading = format!(
                "{what}: {} {}",
                other.summary.metric.name,
                other.summary.matched.readable(other.summary.metric.unit)
            );
            parts.push(Part::Table(Table { heading, ..other.table(Medium::Text) }));
        }
        if self.heaviest.summary.metric.name == "delay"
            && self.heaviest.rows.first().is_some_and(|row| row.frame.name.ends_with("nlock"))
        {
            parts.push(Part::Sentence(
                "The delay is that of the goroutines that waited. It is charged to the code that held the lock.".into(),
            ));
        }
        parts.extend(Part::list("Ask next", self.next_calls(options, is_of_devices)));
        Ok(parts)
    }
}

/// A function's name without its line, or its key if the name is long.
fn spelling_of(frame: &FrameInfo) -> Option<&str> {
    let key = frame.key.0.as_deref()?;
    let (name, key) = match key.split_once('-') {
        Some((function, _)) => (frame.name.rsplit_once(':').map_or(&*frame.name, |(name, _)| name), function),
        None => (&*frame.name, key),
    };
    Some(if name.len() <= 50 && !name.starts_with(['(', '<', '-', '[']) { name } else { key })
}

impl Digest {
    /// Such as `Format: pprof. Metrics: samples 412, cpu 4.12 s.`
    fn describe_recording(&self) -> String {
        let Recording { format, duration, metrics, .. } = &self.recording;
        let length = if *duration > 0 {
            format!(", over {}", Amount(*duration as f64).readable(Unit::Nanoseconds))
        } else {
            String::new()
        };
        let totals: Vec<String> = metrics
            .iter()
            .take(8)
            .map(|metric| format!("{} {}", metric.name, Amount(metric.total).readable(metric.unit)))
            .collect();
        format!("Format: {format}{length}. Metrics: {}.", totals.join(", "))
    }

    fn path_table(&self) -> Option<Table<'_>> {
        let (summary, mut columns) = (&self.heaviest.summary, Columns::new(&self.paths, Medium::Text));
        columns.text("path", |path| path.frames.join(" > "));
        columns.amount("total", summary.metric.unit, |path| Some(path.total));
        columns.share(summary.matched, |path| path.total);
        self.paths.iter().any(|path| path.frames.len() > 1).then(|| columns.under("Heaviest paths".into()))
    }

    fn next_calls(&self, options: &TextOptions, is_of_devices: bool) -> Vec<String> {
        let Some(call) = options.call else { return Vec::new() };
        if is_of_devices {
            return vec![
                call("operators", &[("sort", "gain")]),
                call("tree", &[("preset", "model_structure"), ("merge_numbered", "true")]),
                call("top", &[("metric", "gpu_idle"), ("lines", "true")]),
            ];
        }
        let heaviest = self.heaviest.rows.first().and_then(|row| spelling_of(&row.frame));
        let own_line = self
            .own_lines
            .rows
            .first()
            .filter(|row| row.frame.name.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok()))
            .and_then(|row| spelling_of(&row.frame));
        let other_metric = (self.recording.metrics.iter()).find(|metric| {
            metric.unit != Unit::Count && metric.total != 0.0 && metric.name != self.heaviest.summary.metric.name
        });
        let calls = [
            heaviest.map(|key| call("callers", &[("frame", key)])),
            own_line.map(|function| call("source", &[("frame", function)])),
            Some(call("tree", if self.own_lines.rows.is_empty() { &[] } else { &[("preset", "only_my_code")] })),
            other_metric.map(|metric| call("summary", &[("metric", &metric.name)])),
        ];
        calls.into_iter().flatten().collect()
    }
}
