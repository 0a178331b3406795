//! A row for each launch of a kernel, copy or memset, for analysis elsewhere.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::summary::Summary;
use super::{Command, FunctionArgument, Printable, Report, Tabular};
use crate::profile::gpu::categories::Category;
use crate::profile::{Amount, GPU_TIME, LaunchConfig, Series, Unit};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::search;
use crate::view::query::arguments::{PageRequest, of_table};
use crate::view::query::params::{FRAMES, ParameterSet, STEP, Tab};
use crate::view::text::{Columns, Medium, Part, Table, TextOptions, at_most, row_count};
use crate::view::{Params, Request, ViewError};

pub static REPORT: Report<WorkTable> = Report::new(
    "work",
    "Get a row for each launch of a kernel, copy or memset\n\nA file that only sums its kernels has no rows.",
    "The rows, by their starts",
    |request, arguments| work(request, &arguments.page()),
)
.with_arguments(&of_table(1000))
.with_csv("launches")
.with_command(Command {
    name: "launches",
    about: "Print a row for each launch of a kernel, copy or memset",
    examples: "emberview launches trace.json.gz --csv > launches.csv\nemberview launches trace.json.gz --label step=15 --search gemm",
    parameters: ParameterSet::of(FRAMES, &["search"]).except(&["metric", "base", "normalize", "lines", "shapes", "collapse"]),
    rows: 30,
    tab: Tab::Timeline,
    function: FunctionArgument::None,
});

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WorkTable {
    #[serde(flatten)]
    pub summary: Summary,
    /// How many rows there are before `offset` and `limit`.
    pub count: usize,
    pub rows: Vec<WorkRow>,
}

/// Times are nanoseconds. What the file does not say is null.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct WorkRow {
    pub name: String,
    pub category: Category,
    pub start: Option<i64>,
    /// The part of it in the time range.
    pub duration: Amount,
    /// When the host's launch call began.
    pub launched: Option<i64>,
    pub rank: Option<String>,
    pub device: Option<String>,
    pub stream: Option<String>,
    pub step: Option<String>,
    /// The outermost operator of its launch.
    pub operator: Option<String>,
    /// That operator's inputs, such as `float[8,512], float[512]`.
    pub shapes: Option<String>,
    #[serde(flatten)]
    pub config: LaunchConfig,
}

struct Found<'a> {
    series: &'a Series,
    row: usize,
    frame: DisplayId,
    duration: f64,
    /// An index among the steps.
    step: usize,
}

pub fn work(request: &Request, wanted: &PageRequest) -> Result<WorkTable, ViewError> {
    request.validate()?;
    let (profile, budget) = (&request.main.profile, &request.budget);
    let metric = if profile.has_activities() { Some(GPU_TIME.into()) } else { request.params.metric.clone() };
    let groups = request.derived_keys().filter(|&key| key == STEP).map(String::from).collect();
    let request = request.with_params(Params { metric, groups, ..request.params.clone() });
    let frames = DisplayFrames::for_graph(&request)?;
    let (side, selection) = (&frames.samples.main, frames.samples.main.selection()?);
    let searched = (!wanted.text.trim().is_empty()).then(|| search::find(&frames, &wanted.text)).transpose()?;
    let (mut found, mut steps) = (Vec::new(), Vec::new());
    for (groups, sets) in side.grouping(&selection)? {
        for set in sets.into_iter().filter(|set| set.series(profile).is_on_device()) {
            selection.spend_on(set, budget)?;
            let series = set.series(profile);
            for sample in selection.samples(set).filter(|sample| series.spread(sample.row).is_none()) {
                let frame = frames.innermost(side, sample.stack);
                let is_in_range = sample.weight > 0.0 || selection.range.is_none();
                if is_in_range
                    && frame != DisplayId::HIDDEN
                    && searched.as_ref().is_none_or(|search| search.frames[frame.index()])
                {
                    budget.hold(size_of::<Found>())?;
                    found.push(Found { series, row: sample.row, frame, duration: sample.weight, step: steps.len() });
                }
            }
        }
        steps.push(groups.into_iter().map(|group| group.value).find(|step| !step.is_empty()));
    }
    found.sort_by_key(|found| found.series.starts().get(found.row));
    let categories = side.viewed.loaded.categories(budget)?;
    let describe = |&Found { series, row, frame, duration, step }: &Found| {
        let (activity, label) = (&series.activities()[row], |key| {
            profile.label(&series.labels, key).next().map(|value| budget.copy(value)).transpose()
        });
        let operator = activity.operator_call.map(|call| profile.operators.of_call(call).frame);
        let shapes = operator
            .map(|frame| profile.text(profile.frames[frame.index()].shapes))
            .filter(|shapes| !shapes.is_empty());
        budget.hold(size_of::<WorkRow>())?;
        Ok(WorkRow {
            name: budget.copy(&frames.name(frame)?)?,
            category: categories.of(series.stacks()[row], activity),
            start: series.starts().get(row).copied(),
            duration: Amount(duration),
            launched: activity.launch.map(|launch| launch.start),
            rank: label("rank")?,
            device: label("device")?,
            stream: label("stream")?,
            step: steps[step].clone(),
            operator: operator.map(|frame| budget.copy(profile.text(profile.function(frame).name))).transpose()?,
            shapes: shapes.map(|shapes| budget.copy(shapes)).transpose()?,
            config: profile.launch_configs[activity.config as usize],
        })
    };
    let rows = found.iter().skip(wanted.offset).take(at_most(wanted.limit)).map(describe);
    Ok(WorkTable {
        summary: Summary::new(&frames.samples)?,
        count: found.len(),
        rows: rows.collect::<Result<_, ViewError>>()?,
    })
}

impl Tabular for WorkTable {
    fn table(&self, medium: Medium) -> Table<'_> {
        type Text = (&'static str, fn(&WorkRow) -> &Option<String>);
        let mut columns = Columns::new(&self.rows, medium);
        columns.amount("start", Unit::Nanoseconds, |row| Some(Amount(row.start? as f64)));
        columns.amount("duration", Unit::Nanoseconds, |row| Some(row.duration));
        columns.text("category", |row| row.category.name().into());
        let texts: [Text; 6] = [
            ("stream", |row| &row.stream),
            ("operator", |row| &row.operator),
            ("shapes", |row| &row.shapes),
            ("rank", |row| &row.rank),
            ("device", |row| &row.device),
            ("step", |row| &row.step),
        ];
        for (title, text) in texts.into_iter().take(if medium == Medium::Csv { usize::MAX } else { 2 }) {
            columns.text(title, move |row| text(row).clone().unwrap_or_default());
        }
        columns.text("name", |row| row.name.clone());
        if medium == Medium::Csv {
            let sizes = |sizes: Option<[u32; 3]>| sizes.map(|[x, y, z]| format!("{x}x{y}x{z}")).unwrap_or_default();
            columns.amount("launched", Unit::Nanoseconds, |row| Some(Amount(row.launched? as f64)));
            columns.figure("grid", move |row| sizes(row.config.grid));
            columns.figure("block", move |row| sizes(row.config.block));
            columns.count("registers", |row| Some(Amount(row.config.registers?.into())));
            columns.amount("shared_memory", Unit::Bytes, |row| Some(Amount(row.config.shared_memory?.into())));
        }
        columns.under(format!("Launches ({})", row_count(self.rows.len(), self.count)))
    }
}

impl Printable for WorkTable {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn text(&self, _: &TextOptions) -> Result<Vec<Part<'_>>, ViewError> {
        Ok(vec![Part::Table(self.table(Medium::Text))])
    }
}
