//! The parameters that make up a view, the same for pages, the API and the command line.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::Range;

use super::detail::Detail;
use super::parsers::*;
use crate::choices::choices;
use crate::filter::Filter;
use crate::profile::{Key, NumberType, TimeRange};
use crate::symbol::Level;
use crate::view::error::ViewError;

/// About a pixel on a wide screen.
const DEFAULT_MIN_WIDTH: f64 = 0.000_75;

/// The key of the label whose value is a step's number.
pub const STEP: &str = "step";
/// The label of a server's steps, whose value is `prefill`, `decode` or `mixed`.
pub const PHASE: &str = "phase";
/// The label of device work that says what it computes.
pub const CATEGORY: &str = "category";

choices!(Tab { Overview = "overview", Flamegraph = "flamegraph", Tree = "tree", Functions = "functions", Callers = "callers", Source = "source", Timeline = "timeline", Kernels = "kernels", Operators = "operators", });
choices!(#[derive(Default)] RowKind { #[default] Function = "function", Line = "line", File = "file", Binary = "binary", });
choices!(CountUnit { Bytes = "bytes", Nanoseconds = "ns", Microseconds = "us", Milliseconds = "ms", Seconds = "s", });
choices!(Coloring { Category = "category", Kind = "kind", });
choices!(Sort {
    SelfWeight = "self",
    Total = "total",
    Name = "name",
    Change = "change",
    SelfChange = "self_change",
    Count = "count",
    Mean = "mean",
    Min = "min",
    Max = "max",
    Median = "p50",
    P95 = "p95",
    Gain = "gain",
});

choices!(
    /// The part of a view that reads a parameter. Cache keys, a command's help and the page's requests follow from it.
    Stage {
        /// Which profiles are weighed, and by what.
        Input = "input",
        Filters = "filters",
        /// Which samples count.
        Selection = "selection",
        Groups = "groups",
        /// Which frames read the same.
        Frames = "frames",
        /// Which call paths a graph has.
        Paths = "paths",
        /// Only the reports that name it.
        Report = "report",
        /// Only the page.
        Page = "page",
    }
);

pub struct Parameter {
    pub name: &'static str,
    pub shape: Shape,
    pub stage: Stage,
    pub about: &'static str,
    assign: fn(&mut Params, &str) -> Result<(), String>,
    value: fn(&Params) -> &dyn Debug,
}

/// Declares [`Params`] and [`PARAMETERS`]. A row is `"name" => field: Type = parser, stage, help`.
macro_rules! parameters {
    ($($name:literal => $field:ident: $type:ty = $parser:expr, $stage:ident, $about:literal;)*) => {
        #[derive(Clone, Default)]
        pub struct Params {
            $(#[doc = $about] pub $field: $type,)*
        }

        pub const PARAMETERS: &[Parameter] = &[$(
            Parameter {
                name: $name,
                shape: { const PARSER: Parser<$type> = $parser; PARSER.shape },
                stage: Stage::$stage,
                about: $about,
                assign: |params, text| ($parser.assign)(&mut params.$field, text),
                value: |params| &params.$field,
            },
        )*];
    };
}

parameters! {
    "metric" => metric: Option<String> = TEXT, Input, "One of the profile's metrics";
    "unit" => unit: Option<CountUnit> = optional(Shape::Choice(CountUnit::NAMES)), Input, "What a count stands for, in a file that does not say, such as folded stacks";
    "preset" => presets: Vec<String> = DISTINCT_TEXTS, Filters, "A preset's key";
    "filter" => filters: Vec<Filter> = FILTERS, Filters, "TYPE:FIELD:MATCH:VALUE, such as frame:binary:not_contains:libc.so";
    "own" => own: Vec<String> = DISTINCT_TEXTS, Filters, "A package that counts as your own code, such as vllm";
    "names" => names: Level = choice(&["1", "2", "3", "4", "5", "raw"]), Frames, "How much of each name to show; 2 by default";
    "invert" => invert: bool = FLAG, Paths, "Reverse each stack";
    "search" => search: String = TRIMMED_TEXT, Report, "Text to highlight";
    "focus" => focus: Vec<Key> = CALL_PATH, Paths, "The zoomed call path: frame keys joined by dots. A command also takes names joined by semicolons";
    "label" => labels: Vec<(String, String)> = LABELS, Selection, "KEY=VALUE: only samples with this label";
    "base_label" => base_labels: Vec<(String, String)> = LABELS, Selection, "KEY=VALUE: the base's value of a key, in place of `label`'s. Without `base`, the profile is its own base";
    "group" => groups: Vec<String> = DISTINCT_TEXTS, Groups, "A label key whose values become the first row of frames";
    "steps" => steps: Option<String> = TEXT, Selection, "The name of a repeated range whose calls are the steps, in place of the recorder's";
    "from" => from: Option<i64> = TIME, Selection, "Start of the time range, in nanoseconds from the profile's start";
    "to" => to: Option<i64> = TIME, Selection, "End of the time range, not included";
    "lines" => lines: bool = FLAG, Frames, "One frame for each source line or address";
    "shapes" => shapes: bool = FLAG, Frames, "One frame for each operator's input shapes and types";
    "collapse" => collapse: bool = FLAG, Frames, "Show a run of equal frames once";
    "merge_numbered" => merge_numbered: bool = FLAG, Frames, "Show names that differ only in a final number as one, such as worker-*";
    "base" => base: Option<String> = TEXT, Input, "A second profile to compare against";
    "normalize" => normalize: bool = FLAG, Input, "Scale the base to the same total";
    "min_width" => min_width: Option<f64> = SHARE, Report, "Leave out nodes below this share of the focused total; 0 gives all";
    "window" => window: Option<Range<f64>> = SHARES, Report, "The part of the zoomed frame's width that is in sight, as two shares such as 0.25:0.5";
    "unfold" => unfold: bool = FLAG, Page, "Show each frame of the page's flame graph above its first branch";
    "tab" => tab: Option<Tab> = optional(Shape::Choice(Tab::NAMES)), Page, "The page's open tab";
    "frame" => frame: Option<Key> = optional(Shape::Text), Report, "The selected frame's key";
    "row" => row: Vec<Key> = CALL_PATH, Page, "The call tree's selected row, as a call path below `focus`";
    "block" => block: Option<[i64; 4]> = BLOCK, Page, "The timeline's selected block, as TRACK:START:END:DEPTH";
    "sort" => sort: Option<Sort> = optional(Shape::Choice(Sort::NAMES)), Report, "A table's order: largest first, or names from A";
    "reverse" => reverse: bool = FLAG, Report, "Reverse a table's order";
    "by" => by: RowKind = choice(RowKind::NAMES), Report, "What the function table has a row for";
    "peak" => peaks: Vec<(Option<NumberType>, f64)> = PEAKS, Report, "A device's peak for the operators: TYPE=FLOP/s such as bf16=8e14, or memory=BYTES/s";
    "color" => color: Option<Coloring> = optional(Shape::Choice(Coloring::NAMES)), Page, "What the timeline colours device work by; category by default";
    "note" => note: Option<String> = NOTE, Page, "A few words for a link's reader, shown above the view";
    "detail" => detail: Detail = choice(Detail::NAMES), Report, "How many fields a reply has; normal by default";
}

/// Some of the parameters: those of `stages`, with `also`, and without `except`.
#[derive(Clone, Copy)]
pub struct ParameterSet {
    pub stages: &'static [Stage],
    pub also: &'static [&'static str],
    pub except: &'static [&'static str],
}

impl ParameterSet {
    pub const fn of(stages: &'static [Stage], also: &'static [&'static str]) -> Self {
        Self { stages, also, except: &[] }
    }

    pub const fn except(self, except: &'static [&'static str]) -> Self {
        Self { except, ..self }
    }

    pub fn iter(self) -> impl Iterator<Item = &'static Parameter> {
        debug_assert!(self.also.iter().chain(self.except).all(|name| is_parameter(name)));
        PARAMETERS.iter().filter(move |Parameter { name, stage, .. }| {
            (self.stages.contains(stage) || self.also.contains(name)) && !self.except.contains(name)
        })
    }

    pub fn contains(self, name: &str) -> bool {
        self.iter().any(|parameter| parameter.name == name)
    }
}

/// The stages that decide which samples count, and how frames are named and merged.
pub const FRAMES: &[Stage] = &[Stage::Input, Stage::Filters, Stage::Selection, Stage::Frames];
/// All stages of a graph.
pub const GRAPH: &[Stage] =
    &[Stage::Input, Stage::Filters, Stage::Selection, Stage::Groups, Stage::Frames, Stage::Paths];
/// The parameters that apply to a history of many profiles.
pub const OF_HISTORY: ParameterSet =
    ParameterSet::of(&[Stage::Filters], &["metric", "names", "search", "steps", "detail"]);

/// The name of each parameter's stage, for the page.
pub fn stages() -> BTreeMap<&'static str, &'static str> {
    PARAMETERS.iter().map(|parameter| (parameter.name, Stage::NAMES[parameter.stage as usize])).collect()
}

pub fn is_parameter(name: &str) -> bool {
    PARAMETERS.iter().any(|parameter| parameter.name == name)
}

impl Params {
    pub fn parse<K: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (K, V)>) -> Result<Self, ViewError> {
        let mut params = Self::default();
        pairs.into_iter().try_for_each(|(name, value)| params.set(name.as_ref(), value.as_ref()))?;
        Ok(params)
    }

    /// An empty value changes nothing, since a form sends its empty fields too.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), ViewError> {
        let Some(parameter) = PARAMETERS.iter().find(|parameter| parameter.name == name) else {
            let valid = PARAMETERS.iter().map(|parameter| parameter.name);
            return Err(ViewError::unknown("unknown_parameter", format_args!("{name:?} is not a parameter"), valid));
        };
        let code = if name == "filter" { "invalid_filter" } else { "invalid_value" };
        let refusal = |problem: String| ViewError::new(code, format_args!("{name}: {problem}"));
        if !value.is_empty() {
            (parameter.assign)(self, value).map_err(refusal)?;
        }
        match self.range() {
            Some(range) if range.start > range.end => Err(refusal("the range ends before it starts".into())),
            _ => Ok(()),
        }
    }

    /// The values of some parameters, as the key of a cache.
    pub fn fingerprint(&self, parameters: ParameterSet) -> String {
        format!("{:?}", Vec::from_iter(parameters.iter().map(|parameter| (parameter.value)(self))))
    }

    /// The `min_width` of a graph that is to be drawn.
    pub fn picture_min_width(&self) -> f64 {
        self.min_width.unwrap_or(DEFAULT_MIN_WIDTH)
    }

    /// What the frames of a graph stand for.
    pub fn graph_rows(&self) -> RowKind {
        if self.lines { RowKind::Line } else { RowKind::Function }
    }

    /// What the rows of the function table stand for.
    pub fn table_rows(&self) -> RowKind {
        if self.by == RowKind::Function { self.graph_rows() } else { self.by }
    }

    /// The labels that choose the samples of the main profile, or those of the base.
    pub fn labels_of(&self, is_base: bool) -> impl Iterator<Item = &(String, String)> {
        let replacing = if is_base { &self.base_labels[..] } else { &[] };
        self.labels.iter().filter(move |(key, _)| replacing.iter().all(|(other, _)| other != key)).chain(replacing)
    }

    /// The labels of either side.
    pub fn all_labels(&self) -> impl Iterator<Item = &(String, String)> {
        self.labels.iter().chain(&self.base_labels)
    }

    /// Whether the view chooses or groups samples by a label that it has to work out.
    pub fn reads_derived_labels(&self) -> bool {
        let mut keys = self.groups.iter().chain(self.all_labels().map(|(key, _)| key));
        keys.any(|key| [STEP, PHASE, CATEGORY].contains(&key.as_str()))
    }

    pub fn chooses_steps(&self) -> bool {
        self.all_labels().any(|(key, _)| key == STEP || key == PHASE)
    }

    pub fn range(&self) -> Option<TimeRange> {
        self.from.or(self.to).map(|_| self.from.unwrap_or(0)..self.to.unwrap_or(i64::MAX))
    }
}
