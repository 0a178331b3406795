//! Every route, and what wraps it. `auth/need.rs` says who may use each.

use std::any::Any;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Extension, MatchedPath};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{from_fn_with_state, map_request_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::{CompressionLayer, CompressionLevel};
use tower_http::csrf::CsrfLayer;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::api::{
    events, export, history, links, merge, openapi, operator, presets, profiles, progress, push, source, symbols,
    upload, views,
};
use super::app::SharedApp;
use super::auth::access;
use super::http::error::ApiError;
use super::http::site::{self, API};
use super::http::{assets, body};
use super::pages::{self, examples, home, layout, session};

fn api() -> OpenApiRouter<SharedApp> {
    OpenApiRouter::new()
        .routes(routes!(upload::upload))
        // A layer wraps only the routes above it, so the other routes keep the limit.
        .layer(DefaultBodyLimit::disable())
        .routes(routes!(progress::read))
        .routes(routes!(profiles::list))
        .routes(routes!(profiles::read, profiles::edit, profiles::delete))
        .routes(routes!(export::original))
        .routes(routes!(merge::merge))
        .merge(views::routes())
        .routes(routes!(export::export))
        .routes(routes!(source::list, source::attach, source::detach))
        .routes(routes!(symbols::list, symbols::upload))
        .routes(routes!(symbols::delete))
        .routes(routes!(history::series::history, history::removal::remove))
        .routes(routes!(history::ranges::open))
        .routes(routes!(history::services::choices))
        .routes(routes!(history::gate::regressions))
        .routes(routes!(presets::list))
        .routes(routes!(presets::put, presets::delete))
        .routes(routes!(links::create))
        .routes(routes!(links::list))
        .routes(routes!(links::read, links::edit, links::revoke))
        .routes(routes!(events::subscribe))
        .routes(routes!(openapi::document))
}

fn pages() -> Router<SharedApp> {
    Router::new()
        .route("/upload", post(upload::from_form).layer(DefaultBodyLimit::disable()))
        .route("/", get(home::page))
        .route("/examples/{key}", post(examples::open))
        .route("/p/{id}", get(pages::profile::by_id))
        .route("/s/{code}", get(pages::profile::by_link))
        .route("/s/{code}/graph.svg", get(export::linked_graph))
        .route("/s/{code}/embed", get(pages::profile::embedded))
        .route("/history", get(pages::history::page))
        .route("/api", get(pages::api::page))
        .route("/signin", get(session::page).post(session::sign_in))
        .route("/signout", post(session::sign_out))
        .route("/static/{version}/{*path}", get(assets::file))
}

pub fn router(app: &SharedApp) -> Router {
    let root_routes = OpenApiRouter::new()
        .routes(routes!(push::ingest))
        .routes(routes!(push::series))
        .routes(routes!(push::otlp))
        .routes(routes!(operator::health))
        .routes(routes!(operator::metrics));
    let (api, description) = OpenApiRouter::new().nest(API, api()).merge(root_routes).split_for_parts();
    let trusted = app.options.public_url.as_ref().and_then(|url| CsrfLayer::new().add_trusted_origin(&url.origin).ok());
    let cross_site = trusted.unwrap_or_default().with_rejection_response(|_| {
        ApiError::new(StatusCode::FORBIDDEN, "cross_site", "a page on another site cannot change anything here")
            .into_response()
    });
    let routes = (api.merge(pages()))
        .fallback(async || ApiError::not_found("there is nothing at this address"))
        .method_not_allowed_fallback(async |method: Method| {
            ApiError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "method_not_allowed",
                format_args!("this address does not take {method}"),
            )
        })
        .layer(Extension(openapi::complete(description)))
        .layer(from_fn_with_state(app.clone(), access::guard))
        .layer(cross_site)
        .layer(CatchPanicLayer::custom(|_: Box<dyn Any + Send>| ApiError::internal("a panic").into_response()))
        .layer(from_fn_with_state(app.clone(), layout::show_errors))
        .layer(map_response(add_security_headers))
        .layer(CompressionLayer::new().quality(CompressionLevel::Precise(2)))
        .layer(from_fn_with_state(app.clone(), operator::observe))
        .with_state(app.clone());
    // These two run before a route is chosen.
    (Router::new().fallback_service(routes))
        .layer(map_request_with_state(app.clone(), site::strip_prefix))
        .layer(map_request_with_state(app.clone(), body::guard_against_stalls))
}

async fn add_security_headers(route: Option<MatchedPath>, mut response: Response) -> Response {
    let may_be_framed = route.is_some_and(|route| route.as_str() == "/s/{code}/embed");
    let policy = if may_be_framed {
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'none'; base-uri 'none'"
    } else {
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    };
    let defaults = [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        // With any caching, the Back button would show a profile after its reader has lost the right to see it.
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in defaults {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
