//! What an operator sees: health, Prometheus metrics, and one log line a request.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::web::app::Shared;
use crate::web::http::error::{ApiError, Result};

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
