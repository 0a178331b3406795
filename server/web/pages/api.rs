//! The API's description as a page, with a `curl` line for each route.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::response::Html;
use serde_json::Value;

use super::layout::Layout;
use crate::view::query::params::{Shape, is_parameter};
use crate::web::api::openapi::{errors, operations};
use crate::web::app::Shared;
use crate::web::auth::access::Caller;
use crate::web::http::error::Result;
use crate::web::http::site::Site;

struct Route {
    method: String,
    path: String,
    group: String,
    summary: String,
    about: String,
    curl: String,
    /// Those that are not view parameters.
    parameters: Vec<(String, String)>,
    takes_view: bool,
}

impl Route {
    fn new(method: &str, path: &str, operation: &Value, site: &Site, token: &str) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or("").to_owned();
        let all =
            operation["parameters"].as_array().map_or(&[][..], Vec::as_slice).iter().filter(|it| it["in"] != "path");
        let takes_view = all.clone().any(|it| it["name"] == "metric");
        let of_route = all.filter(|it| it["required"] == true || !takes_view || !is_parameter(&text(&it["name"])));
        let example =
            |it: &Value| it["schema"]["enum"][0].as_str().map_or_else(|| it["example"].to_string(), String::from);
        let mut query: Vec<String> = of_route
            .clone()
            .filter(|it| it["required"] == true)
            .map(|it| format!("{}={}", text(&it["name"]), example(it)))
            .collect();
        query.extend(path.ends_with("/sandwich").then(|| "frame=KEY".into()));
        let body = match (&operation["requestBody"]["content"]["application/json"]["example"], method) {
            (Value::Null, "post") => " --data-binary @profile.pb.gz".into(),
            (Value::Null, _) => String::new(),
            (example, _) => format!(" -H 'Content-Type: application/json' -d '{example}'"),
        };
        let method = method.to_uppercase();
        let verb = if method == "GET" || method == "POST" { String::new() } else { format!(" -X {method}") };
        let address = path.replace("{id}", "ID").replace("{key}", "KEY").replace("{code}", "CODE");
        let mark = if query.is_empty() { "" } else { "?" };
        Self {
            curl: format!("curl{verb}{token}{body} '{}{address}{mark}{}'", site.0, query.join("&")),
            method,
            path: path.into(),
            group: text(&operation["tags"][0]),
            summary: text(&operation["summary"]),
            about: text(&operation["description"]),
            parameters: of_route.map(|it| (text(&it["name"]), text(&it["description"]))).collect(),
            takes_view,
        }
    }
}

#[derive(Template)]
#[template(path = "api.html")]
struct ApiPage {
    layout: Layout,
    routes: Vec<Route>,
    errors: Vec<(u16, &'static str)>,
}

pub async fn page(
    State(app): State<Shared>,
    Extension(caller): Extension<Caller>,
    Extension(description): Extension<Arc<Value>>,
    site: Site,
) -> Result<Html<String>> {
    let token = if matches!(caller, Caller::Anyone) { "" } else { " -H \"Authorization: Bearer $EMBERVIEW_TOKEN\"" };
    let mut description = Value::clone(&description);
    let routes = operations(&mut description)
        .map(|(method, path, operation)| Route::new(method, path, operation, &site, token))
        .collect();
    let all = [("post", "/api/v1/profiles"), ("put", "/api/v1/presets/{key}"), ("get", "/api/v1/profiles/{id}/top")];
    let all = all.into_iter().flat_map(|(method, path)| errors(method, path, true));
    let errors = all.collect::<std::collections::BTreeSet<_>>().into_iter().collect();
    Ok(Html(ApiPage { layout: Layout::new(&app, &caller), routes, errors }.render()?))
}
