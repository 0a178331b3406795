//! What an operator sees: health, Prometheus metrics, and one log line a request.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Shared;
use super::error::{ApiError, Result};

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Monitor {
    registry: Registry,
    requests: Family<Labels<3>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    cached_bytes: Gauge,
    pub imports: Family<Labels<1>, Counter>,
    pub events_built: Counter,
}

impl Monitor {
    pub fn new() -> Self {
        let mut monitor = Self {
            registry: Registry::with_prefix("emberview"),
            requests: Family::default(),
            seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9))),
            cached_bytes: Gauge::default(),
            imports: Family::default(),
            events_built: Counter::default(),
        };
        let registry = &mut monitor.registry;
        registry.register("requests", "Requests by method, route and status", monitor.requests.clone());
        registry.register("request_duration_seconds", "Time until a reply starts", monitor.seconds.clone());
        registry.register("cache_bytes", "Memory set aside for open profiles", monitor.cached_bytes.clone());
        registry.register("imports", "Uploads and merges by outcome", monitor.imports.clone());
        registry.register("events_built", "Events that were serialised for subscribers", monitor.events_built.clone());
        monitor
    }
}

pub async fn observe(State(app): State<Shared>, request: Request, next: Next) -> Response {
    let route = request.extensions().get().map(MatchedPath::as_str);
    // A link's code is a secret, also where it is mistyped into a path that is no route.
    let path = route
        .map_or("(no route)", |route| if route.contains("{code}") { route } else { request.uri().path() })
        .to_owned();
    let (route, method, started) = (route.unwrap_or("none").to_owned(), request.method().clone(), Instant::now());
    let response = next.run(request).await;
    let (status, elapsed) = (response.status().as_u16(), started.elapsed());
    let error = response.extensions().get::<ApiError>().map(|error| error.code);
    tracing::info!(status, ms = format_args!("{:.1}", elapsed.as_secs_f64() * 1e3), error, "{method} {path}");
    // A client can make up methods without end.
    let method =
        ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"].into_iter().find(|&known| known == method).unwrap_or("other");
    app.monitor.seconds.get_or_create(&[("route", route.clone())]).observe(elapsed.as_secs_f64());
    app.monitor
        .requests
        .get_or_create(&[("method", method.into()), ("route", route), ("status", status.to_string())])
        .inc();
    response
}

/// Check that the server is up
#[utoipa::path(get, path = "/healthz", tag = "Server", responses((status = 200, description = "The text `ok`", body = String)))]
pub async fn health() -> &'static str {
    "ok"
}

/// Read Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "Server",
    responses((status = 200, description = "OpenMetrics text", body = String, content_type = "application/openmetrics-text")))]
pub async fn metrics(State(app): State<Shared>) -> Result<impl IntoResponse> {
    app.monitor.cached_bytes.set(app.store.cached_bytes() as i64);
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &app.monitor.registry).map_err(ApiError::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
