//! Fills a history's table from the store: each profile is loaded, and weighed within a budget.

use axum::http::StatusCode;
use xxhash_rust::xxh3::xxh3_128;

use super::scope::{Pushes, Scope};
use crate::history::pushes::{Choice, SumError, SummedBlocks, sum_blocks};
use crate::history::spans::Spans;
use crate::history::table::{Point, Table, Upload};
use crate::history::uploads::{STEP_TIME, weigh_upload};
use crate::profile::{GPU_IDLE, Unit};
use crate::store::rows::record::Record;
use crate::store::{Outline, StoreError, now};
use crate::view::engine::request::chosen_presets;
use crate::view::query::params::{OF_HISTORY, Parameter, ParameterSet, Stage};
use crate::view::reports::summary::MetricName;
use crate::view::{Params, ViewError};
use crate::web::app::App;
use crate::web::auth::access::Caller;
use crate::web::http::error::{ApiError, Result};
use crate::web::http::query::Query;

/// A chart has the shortest of these spans that gives at most `MAX_SPANS` points.
const STEPS: [i64; 6] = [60, 600, 3600, 6 * 3600, 24 * 3600, 7 * 24 * 3600];
const MAX_SPANS: i64 = 300;
/// Blocks are about this many times as large once they are decoded.
const DECODED_PER_STORED_BYTE: usize = 8;

/// How the points of a history are weighed.
pub struct Weighing<'a> {
    pub app: &'a App,
    pub caller: &'a Caller,
    pub params: Params,
    /// A function's whole name.
    pub function: Option<String>,
    /// What the weights depend on, besides the profile, the metric and the labels.
    setting: String,
}

/// An upload, with its metrics.
pub struct Candidate {
    pub record: Record,
    pub outline: Outline,
}

impl Candidate {
    pub fn all(records: Vec<Record>) -> Result<Vec<Self>> {
        records.into_iter().map(|record| Ok(Self { outline: serde_json::from_str(&record.outline)?, record })).collect()
    }

    /// Its own, and the step time if it is a GPU trace.
    pub fn metrics(&self) -> impl Iterator<Item = MetricName> {
        let own = self.outline.metrics.iter().map(|metric| MetricName { name: metric.name.clone(), unit: metric.unit });
        let is_gpu_trace = self.outline.metrics.iter().any(|metric| metric.name == GPU_IDLE);
        own.chain(is_gpu_trace.then(|| MetricName { name: STEP_TIME.into(), unit: Unit::Nanoseconds }))
    }

    pub fn has(&self, metric: &MetricName) -> bool {
        self.metrics().any(|own| own.name == metric.name && own.unit == metric.unit)
    }
}

/// What became of an upload that was to be added to a table.
#[derive(PartialEq)]
pub enum Added {
    AsPoint,
    Deleted,
    WithoutSteps,
}

impl From<SumError> for ApiError {
    fn from(error: SumError) -> Self {
        match error {
            SumError::Overrun(overrun) => overrun.into(),
            SumError::Damaged(_) => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "damaged", error),
        }
    }
}

impl<'a> Weighing<'a> {
    /// Takes what is left of the query.
    pub async fn new(app: &'a App, caller: &'a Caller, mut query: Query, function: Option<String>) -> Result<Self> {
        let mut view = Query::default();
        for &Parameter { name, .. } in OF_HISTORY.iter() {
            view.pairs.extend(query.take_all(name).into_iter().map(|value| (name.into(), value)));
        }
        query.refuse_leftovers()?;
        let params = view.view(app.options.limits)?;
        let catalog = app.preset_catalog(caller, &params.presets).await?;
        let catalog: Vec<_> = catalog.into_iter().map(|listed| listed.preset).collect();
        let presets = chosen_presets(&params, &catalog, app.options.limits)?;
        let presets: Vec<String> = presets.iter().map(|preset| preset.fingerprint()).collect();
        let symbols = app.store.symbols_revision().await?;
        let setting = format!("{:?}", (presets, &function, symbols));
        Ok(Self { app, caller, params, function, setting })
    }

    /// The metric that the request names, or else the one called `default`. It is `None` only if there are no metrics.
    pub fn choose_metric(&mut self, metrics: &[MetricName], default: &str) -> Result<Option<MetricName>> {
        let name = self.params.metric.get_or_insert_with(|| default.into());
        let chosen = metrics.iter().find(|metric| metric.name == *name).cloned();
        if chosen.is_none() && !metrics.is_empty() {
            let problem = format_args!("no profile here has the metric {name:?}");
            return Err(ViewError::unknown("unknown_metric", problem, metrics.iter().map(|metric| &metric.name)).into());
        }
        Ok(chosen)
    }

    pub async fn add_upload(&self, table: &mut Table, record: &Record) -> Result<Added> {
        let parameters = ParameterSet::of(&[Stage::Input, Stage::Selection, Stage::Frames], &["search"]);
        let setting = self.params.fingerprint(parameters) + &self.setting;
        let key = (record.id.clone(), xxh3_128(setting.as_bytes()));
        let weights = match self.app.history_points.get(&key) {
            Some(weights) => weights,
            None => {
                let loaded = match self.app.store.load(&record.id).await {
                    Err(StoreError::NotFound(_)) => return Ok(Added::Deleted),
                    outcome => outcome?,
                };
                let request = self.app.view_request(self.caller, loaded, self.params.clone()).await?;
                let function = self.function.clone();
                match self.app.run_view(request, move |request| Ok(weigh_upload(request, function.as_deref())?)).await {
                    Ok(Some(weights)) => self.app.history_points.insert(key, weights),
                    Err(error) if error.code != "unknown_steps" => return Err(error),
                    _ => return Ok(Added::WithoutSteps),
                }
            }
        };
        let upload =
            Upload { id: record.id.clone(), name: record.name.clone(), tags: serde_json::from_str(&record.tags)? };
        table.add(Point::of_upload(upload, record.time, weights));
        Ok(Added::AsPoint)
    }

    /// Returns a warning if some of them are damaged.
    pub async fn add_pushes(&self, table: &mut Table, scope: &Scope, pushes: &Pushes) -> Result<Option<String>> {
        let fits = |&step: &i64| step >= pushes.step && (pushes.time.end - pushes.time.start) / step <= MAX_SPANS;
        let step = STEPS.into_iter().find(fits).unwrap_or(STEPS[STEPS.len() - 1]);
        let choice = Choice {
            tags: scope.tags.clone(),
            time: pushes.time.clone(),
            step: Some(step),
            metric: self.params.metric.clone(),
        };
        let summed = self.app.sum_pushes(pushes, choice).await?;
        let (warning, SummedBlocks { roll_up, damaged }, time) = (summed.warning(), summed, pushes.time.clone());
        let (spans, file) = tokio::task::spawn_blocking(move || Spans::new(roll_up, step, time, now())).await?;
        let points = match file {
            Some(file) => self.weigh_spans(spans, file).await?,
            None => spans.without_weight(),
        };
        for mut point in points {
            point.is_partial |= damaged.iter().any(|time| time.start < point.time.end && point.time.start < time.end);
            table.add(point);
        }
        Ok(warning)
    }

    /// Importing `file` gives the frames their names and origins, which presets need.
    async fn weigh_spans(&self, spans: Spans, file: Vec<u8>) -> Result<Vec<Point>> {
        let loaded = self.app.store.import_unstored(file.into()).await?;
        let request = self.app.view_request(self.caller, loaded, Params { steps: None, ..self.params.clone() }).await?;
        let function = self.function.clone();
        self.app.run_view(request, move |request| Ok(spans.weigh(request, function.as_deref())?)).await
    }
}

impl App {
    pub(in crate::web) async fn sum_pushes(&self, pushes: &Pushes, choice: Choice) -> Result<SummedBlocks> {
        // The blocks are in memory before their sum has a budget, so only a few requests may read them at a time.
        let _reading = self.block_readers.enter().await?;
        let (mut blocks, mut bytes) = (Vec::new(), 0);
        for service in &pushes.services {
            let room = self.options.allowance.view_memory.saturating_sub(bytes as u64);
            let of_service = self.store.push_blocks(&service.service, &choice.time, choice.step, room).await?;
            bytes += of_service.iter().map(|block| block.dictionary.len() + block.parts.len()).sum::<usize>();
            blocks.extend(of_service);
        }
        self.runner.run(bytes * DECODED_PER_STORED_BYTE, move |budget| Ok(sum_blocks(&blocks, &choice, &budget)?)).await
    }
}
