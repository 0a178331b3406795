//! The API's description as a page, with a `curl` line for each route.

use std::collections::BTreeMap;
use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::response::Html;
use serde_json::Value;

use super::layout::Layout;
use crate::view::query::params::is_parameter;
use crate::view::query::parsers::Shape;
use crate::web::api::openapi::{errors, operations};
use crate::web::app::SharedApp;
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
    /// The name and description of each parameter that is not a view parameter.
    parameters: Vec<(String, String)>,
    takes_view: bool,
}

impl Route {
    /// `token_flag` is the `curl` flag that sends a token, or is empty.
    fn new(method: &str, path: &str, operation: &Value, site: &Site, token_flag: &str) -> Self {
        let mut parameters: Vec<&Value> = operation["parameters"].as_array().into_iter().flatten().collect();
        parameters.retain(|parameter| parameter["in"] != "path");
        let takes_view = parameters.iter().any(|parameter| parameter["name"] == "metric");
        if takes_view {
            // The page lists the view parameters once, at its end.
            parameters.retain(|parameter| parameter["required"] == true || !is_parameter(&text(&parameter["name"])));
        }
        let body_flags = example_body_flags(path, operation);
        let method = method.to_uppercase();
        let method_flag = if method == "GET" || method == "POST" { String::new() } else { format!(" -X {method}") };
        let address = example_address(path, &parameters);
        Self {
            curl: format!("curl{method_flag}{token_flag}{body_flags} '{}{address}'", site.base_url),
            method,
            path: path.into(),
            group: text(&operation["tags"][0]),
            summary: text(&operation["summary"]),
            about: text(&operation["description"]),
            parameters: parameters
                .iter()
                .map(|parameter| (text(&parameter["name"]), text(&parameter["description"])))
                .collect(),
            takes_view,
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or("").to_owned()
}

/// The path with placeholders, and an example of each required parameter: `/api/v1/profiles/ID/export?to=svg`.
fn example_address(path: &str, parameters: &[&Value]) -> String {
    let mut query = Vec::new();
    for parameter in parameters.iter().filter(|parameter| parameter["required"] == true) {
        let example = match parameter["schema"]["enum"][0].as_str().or(parameter["example"].as_str()) {
            Some(text) => text.to_owned(),
            None => parameter["example"].to_string(),
        };
        query.push(format!("{}={example}", text(&parameter["name"])));
    }
    if path.ends_with("/sandwich") {
        query.push("frame=KEY".into());
    }
    let path =
        path.replace("{id}", "ID").replace("{key}", "KEY").replace("{code}", "CODE").replace("{build_id}", "BUILD_ID");
    if query.is_empty() { path } else { format!("{path}?{}", query.join("&")) }
}

/// The `curl` flags that send an example of the request's body. A body without a JSON example is a file.
fn example_body_flags(path: &str, operation: &Value) -> String {
    match &operation["requestBody"]["content"]["application/json"]["example"] {
        Value::Null if operation["requestBody"].is_null() => String::new(),
        Value::Null if path.ends_with("/symbols") => " --data-binary @app.debug".into(),
        Value::Null if path.ends_with("/sources") => " --data-binary @app.py".into(),
        Value::Null => " --data-binary @profile.pb.gz".into(),
        example => format!(" -H 'Content-Type: application/json' -d '{example}'"),
    }
}

#[derive(Template)]
#[template(path = "api.html")]
struct ApiPage {
    layout: Layout,
    routes: Vec<Route>,
    errors: BTreeMap<u16, &'static str>,
}

pub async fn page(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    Extension(description): Extension<Arc<Value>>,
    site: Site,
) -> Result<Html<String>> {
    let token = if matches!(caller, Caller::Anyone) { "" } else { " -H \"Authorization: Bearer $EMBERVIEW_TOKEN\"" };
    let mut description = Value::clone(&description);
    let routes = operations(&mut description)
        .map(|(method, path, operation)| Route::new(method, path, operation, &site, token))
        .collect();
    // Between them, these operations can give every error.
    let covering =
        [("post", "/api/v1/profiles"), ("put", "/api/v1/presets/{key}"), ("get", "/api/v1/profiles/{id}/top")];
    let errors = covering.into_iter().flat_map(|(method, path)| errors(method, path, true)).collect();
    Ok(Html(ApiPage { layout: Layout::new(&app, &caller), routes, errors }.render()?))
}
