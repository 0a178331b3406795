//! The routes that look at a profile. Each takes every view parameter.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::access::Caller;
use super::error::{ApiError, Result, Segments};
use super::export::download_headers;
use super::openapi::{TableParameters, ViewParameters};
use super::query::Query;
use super::{App, Shared};
use crate::filter::Preset;
use crate::profile::SeriesId;
use crate::view::activity::Activity;
use crate::view::connections::Connections;
use crate::view::effects::Effects;
use crate::view::flamegraph::{Flamegraph, Sandwich};
use crate::view::kernels::Kernels;
use crate::view::labels::Labels;
use crate::view::params::choices;
use crate::view::table::{Row, Table};
use crate::view::timeline::Timeline;
use crate::view::{Detail, Open, Params, Request};

choices!(TableFormat { Json = "json", Csv = "csv", });

impl App {
    /// The base and the presets that `params` may need.
    pub(super) async fn context(&self, params: &Params) -> Result<(Option<Arc<Open>>, Vec<Arc<Preset>>)> {
        let base = match &params.base {
            Some(id) => Some(self.store.load(id).await?),
            None => None,
        };
        Ok((base, self.store.database.presets_with(&params.presets).await?))
    }

    pub(super) async fn request(&self, id: &str, params: Params) -> Result<Request> {
        let (main, (base, catalog)) =
            tokio::try_join!(async { Ok(self.store.load(id).await?) }, self.context(&params))?;
        Ok(Request { main, base, params, catalog, limits: self.options.limits })
    }

    /// A query string that is to be stored, once it is known to fit the profile.
    pub(super) async fn checked_view(&self, id: &str, view: &str) -> Result<Query> {
        let query = Query::parse(view)?;
        let request = self.request(id, query.view()?).await?;
        request.check(&request.params)?;
        Ok(query)
    }
}

/// A request for a view of the profile in its path.
pub struct Viewing {
    pub app: Shared,
    pub caller: Caller,
    pub id: String,
    pub query: Query,
}

impl FromRequestParts<Shared> for Viewing {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        #[derive(Deserialize)]
        struct Path {
            id: String,
        }
        let Segments(Path { id }) = Segments::from_request_parts(parts, app).await?;
        let caller =
            parts.extensions.get().cloned().ok_or_else(|| ApiError::internal("a view route is marked open"))?;
        Ok(Self { app: app.clone(), caller, id, query: Query::from_request_parts(parts, app).await? })
    }
}

impl Viewing {
    pub async fn request(&self) -> Result<Request> {
        let params = self.query.view()?;
        [&self.id].into_iter().chain(&params.base).try_for_each(|id| self.caller.may_view(id))?;
        self.app.request(&self.id, params).await
    }

    /// Runs `work` off the async threads, when its turn comes.
    async fn run<T: Send + 'static>(&self, work: impl FnOnce(Request) -> Result<T> + Send + 'static) -> Result<T> {
        let request = self.request().await?;
        let pass = self.app.views.enter().await?;
        tokio::task::spawn_blocking(move || {
            let _pass = pass;
            work(request)
        })
        .await?
    }

    async fn json<T: Serialize>(&self, work: impl FnOnce(Request) -> Result<T> + Send + 'static) -> Result<Response> {
        let bytes = self.run(|request| Ok(serde_json::to_vec(&work(request)?)?)).await?;
        Ok(([(header::CONTENT_TYPE, "application/json")], bytes).into_response())
    }

    async fn csv(
        &self,
        table: &str,
        write: impl FnOnce(Request, &mut Vec<u8>) -> Result<()> + Send + 'static,
    ) -> Result<Response> {
        let rows = self.run(|mut request| {
            request.params.detail = Detail::Normal;
            let mut bytes = Vec::new();
            write(request, &mut bytes).map(|()| bytes)
        });
        let (rows, name) = (rows.await?, self.app.store.record(&self.id, Detail::Basic).await?.name);
        Ok((download_headers(&format!("{name}.{table}.csv"), "text/csv; charset=utf-8"), rows).into_response())
    }

    fn wants_csv(&mut self) -> Result<bool> {
        Ok(self.query.choice("format")? == Some(TableFormat::Csv))
    }

    fn width(&mut self) -> Result<usize> {
        Ok(self.query.number("width", 1..=10_000)?.unwrap_or(1000) as usize)
    }
}

/// Get the flame graph
#[utoipa::path(get, path = "/profiles/{id}/flamegraph", tag = "Views", params(ViewParameters),
    responses((status = 200, description = "The graph, in columns", body = Flamegraph)))]
pub async fn flamegraph(viewing: Viewing) -> Result<Response> {
    viewing.json(|request| Ok(request.view()?.flamegraph())).await
}

/// Get the function table
///
/// JSON has 100 rows unless `limit` says otherwise; CSV has all.
#[utoipa::path(get, path = "/profiles/{id}/top", tag = "Views", params(TableParameters, ViewParameters),
    responses((status = 200, description = "The rows", content((Table = "application/json"), (String = "text/csv")))))]
pub async fn top(mut viewing: Viewing) -> Result<Response> {
    let is_csv = viewing.wants_csv()?;
    let window = viewing.query.window(if is_csv { 0 } else { 100 })?;
    match is_csv {
        true => viewing.csv("functions", move |request, out| Ok(request.table(&window)?.write_csv(out)?)).await,
        false => viewing.json(move |request| Ok(request.table(&window)?)).await,
    }
}

/// Get one frame, at verbose detail
#[utoipa::path(get, path = "/profiles/{id}/frames/{key}", tag = "Views", params(ViewParameters),
    responses((status = 200, description = "The frame, with its weights and originals", body = Row)))]
pub async fn frame(viewing: Viewing, Segments((_, key)): Segments<(String, String)>) -> Result<Response> {
    let key = key
        .parse()
        .map_err(|problem: String| ApiError::new(axum::http::StatusCode::NOT_FOUND, "unknown_frame", problem))?;
    let row = move |mut request: Request| {
        request.params.detail = Detail::Verbose;
        Ok(request.row(key)?)
    };
    viewing.json(row).await
}

/// Get the callers and callees of the frame that `frame` names
#[utoipa::path(get, path = "/profiles/{id}/sandwich", tag = "Views", params(ViewParameters),
    responses((status = 200, description = "Two graphs", body = Sandwich)))]
pub async fn sandwich(viewing: Viewing) -> Result<Response> {
    viewing.json(|request| Ok(request.view()?.sandwich()?)).await
}

/// Get the table of kernels, copies and memsets
#[utoipa::path(get, path = "/profiles/{id}/kernels", tag = "Views", params(TableParameters, ViewParameters),
    responses((status = 200, description = "The rows, in device time", content((Kernels = "application/json"), (String = "text/csv")))))]
pub async fn kernels(mut viewing: Viewing) -> Result<Response> {
    let window = viewing.query.window(0)?;
    match viewing.wants_csv()? {
        true => viewing.csv("kernels", move |request, out| Ok(request.kernels(&window)?.write_csv(out)?)).await,
        false => viewing.json(move |request| Ok(request.kernels(&window)?)).await,
    }
}

/// Get each label's values and their weights
#[utoipa::path(get, path = "/profiles/{id}/labels", tag = "Views",
    params(("limit" = Option<u64>, Query, description = "Values of each key; 100 by default, and 0 gives all"), ViewParameters),
    responses((status = 200, description = "The labels", body = Labels)))]
pub async fn labels(mut viewing: Viewing) -> Result<Response> {
    let limit = viewing.query.count("limit", 100)?;
    viewing.json(move |request| Ok(request.view()?.labels(limit))).await
}

/// Get the weight over time
#[utoipa::path(get, path = "/profiles/{id}/activity", tag = "Views",
    params(("width" = Option<u32>, Query, description = "How many slices; 1000 by default", minimum = 1, maximum = 10000), ViewParameters),
    responses((status = 200, description = "A weight for each slice", body = Activity)))]
pub async fn activity(mut viewing: Viewing) -> Result<Response> {
    let width = viewing.width()?;
    viewing.json(move |request| Ok(request.view()?.activity(width))).await
}

/// Get the flame chart between `from` and `to`
#[utoipa::path(get, path = "/profiles/{id}/timeline", tag = "Views",
    params(("width" = Option<u32>, Query, description = "Pixels across; 1000 by default", minimum = 1, maximum = 10000), ViewParameters),
    responses((status = 200, description = "A track for each thread and stream", body = Timeline)))]
pub async fn timeline(mut viewing: Viewing) -> Result<Response> {
    let width = viewing.width()?;
    viewing.json(move |request| Ok(request.view()?.timeline(width))).await
}

/// Get the launch of a block on a device track, or all that a block on a host track launched
#[utoipa::path(get, path = "/profiles/{id}/launches", tag = "Views",
    params(
        ("track" = u32, Query, description = "The track's id in the timeline", example = 0),
        ("start" = u64, Query, description = "The block's start", example = 0),
        ("end" = u64, Query, description = "The block's end", example = 1000000),
        ViewParameters,
    ),
    responses((status = 200, description = "The activities and their launches", body = Connections)))]
pub async fn launches(mut viewing: Viewing) -> Result<Response> {
    let mut required = |name, most| {
        viewing.query.number(name, 0..=most)?.ok_or_else(|| ApiError::missing(name, "a block of the timeline"))
    };
    let (track, block) = (
        SeriesId(required("track", u32::MAX.into())? as u32),
        required("start", i64::MAX)?..required("end", i64::MAX)?,
    );
    viewing.json(move |request| Ok(request.view()?.connections(track, &block))).await
}

/// Get what each preset would do to the profile
///
/// Each is judged alone: the view's presets and filters do not count, but its labels and time range do.
#[utoipa::path(get, path = "/profiles/{id}/presets", tag = "Views", params(ViewParameters),
    responses((status = 200, description = "An effect for each preset", body = Effects)))]
pub async fn effects(viewing: Viewing) -> Result<Response> {
    let effects = |mut request: Request| {
        let metric = request.check(&request.params)?.1[0];
        let metric = Some(request.main.profile.metrics[metric.index()].name.clone());
        let own_keys: Vec<&str> = crate::view::labels::keys(&request.main.profile).collect();
        let Params { mut labels, from, to, detail, .. } = request.params;
        labels.retain(|(key, _)| own_keys.contains(&key.as_str()));
        (request.params, request.base) = (Params { metric, labels, from, to, detail, ..Params::default() }, None);
        Ok(request.view()?.effects())
    };
    viewing.json(effects).await
}
