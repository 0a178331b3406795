//! The API's description: what all routes share.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::{Extension, Json};
use serde_json::{Value, json};
use utoipa::openapi::OpenApi;
use utoipa::openapi::path::{Parameter, ParameterIn, PathItem};
use utoipa::{IntoParams, PartialSchema, ToSchema};

use crate::choices::choices;
use crate::export::Format;
use crate::view::query::arguments::{Argument, ArgumentKind};
use crate::view::query::params::{OF_HISTORY, PARAMETERS};
use crate::view::query::parsers::Shape;
use crate::view::reports::Declaration;
use crate::web::auth::need::{Need, need};
use crate::web::http::error::{ApiError, ErrorReply, Result};
use crate::web::http::query::Query;
use crate::web::http::site::Site;

choices!(TableFormat { Json = "json", Csv = "csv", });

#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Binary(#[expect(dead_code, reason = "only describes a body")] Vec<u8>);

fn parameter(name: &str, shape: Shape, about: &str) -> Parameter {
    let schema = match shape {
        Shape::Text => json!({"type": "string"}),
        Shape::Repeated => json!({"type": "array", "items": {"type": "string"}}),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Integer => json!({"type": "integer", "format": "int64", "minimum": 0}),
        Shape::Share => json!({"type": "number", "minimum": 0, "maximum": 1}),
        Shape::Choice(names) => json!({"type": "string", "enum": names}),
    };
    let parameter = json!({"name": name, "in": "query", "description": about, "required": false, "schema": schema});
    serde_json::from_value(parameter).expect("this is the shape of a parameter")
}

fn view_parameters(wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Parameter> {
    PARAMETERS
        .iter()
        .filter(move |known| wanted(known.name))
        .map(|known| parameter(known.name, known.shape, known.about))
}

/// `None` for an argument in the path, which [`complete`] lists.
fn describe_argument(&Argument { name, about, kind }: &Argument) -> Option<Value> {
    let integer = |min: i64, max: i64| {
        let mut schema = json!({"type": "integer", "format": if max == i64::MAX { "int64" } else { "int32" }});
        for (bound, value, is_stated) in [("minimum", min, min > i64::MIN), ("maximum", max, max < u32::MAX.into())] {
            if is_stated {
                schema[bound] = value.into();
            }
        }
        schema
    };
    let mut described = json!(parameter(name, Shape::Text, about));
    match kind {
        ArgumentKind::InPath => return None,
        ArgumentKind::Text => {}
        ArgumentKind::Flag => described["schema"] = json!({"type": "boolean"}),
        ArgumentKind::Number { min, max, .. } => described["schema"] = integer(min, max),
        ArgumentKind::OfBlock { min, max, example } => {
            described["schema"] = integer(min, max);
            (described["required"], described["example"]) = (true.into(), example.into());
        }
    }
    Some(described)
}

/// `reply` is the name of the reply's schema.
pub fn describe_report(report: &Declaration, reply: &str) -> PathItem {
    let mut parameters: Vec<Value> = report.arguments.iter().filter_map(describe_argument).collect();
    let mut content = json!({"application/json": {"schema": {"$ref": format!("#/components/schemas/{reply}")}}});
    if report.csv_name.is_some() {
        parameters.push(json!(parameter("format", Shape::Choice(TableFormat::NAMES), "json by default")));
        content["text/csv"] = json!({"schema": {"type": "string"}});
    }
    parameters.extend(view_parameters(|_| true).map(|parameter| json!(parameter)));
    let (summary, description) =
        report.about.split_once("\n\n").map_or((report.about, None), |(line, rest)| (line, Some(rest)));
    let operation = json!({
        "tags": ["Views"], "summary": summary, "description": description, "operationId": report.id, "parameters": parameters,
        "responses": {"200": {"description": report.about_reply, "content": content}},
    });
    serde_json::from_value(json!({"get": operation})).expect("this is the shape of an operation")
}

/// Defines a type for each list, which a handler can name in its `params(…)`.
macro_rules! parameter_lists {
    ($($name:ident = $list:expr;)*) => {$(
        pub struct $name;

        impl IntoParams for $name {
            fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
                $list.into_iter().collect()
            }
        }
    )*};
}

parameter_lists! {
    ViewParameters = view_parameters(|_| true);
    DetailParameter = view_parameters(|name| name == "detail");
    HistoryParameters = view_parameters(|name| OF_HISTORY.contains(name));
    ExportParameters = {
        let mut format = parameter("format", Shape::Choice(Format::NAMES), "The file's format. `to=svg` and the like also work");
        format.required = utoipa::openapi::Required::True;
        let omit_hidden = parameter("omit_hidden", Shape::Flag, "Leave out of an HTML file what the presets and filters hide");
        [format, omit_hidden].into_iter().chain(view_parameters(|_| true))
    };
}

/// The error statuses that an operation can give, each with a text that lists its error codes.
pub fn errors(method: &str, path: &str, has_body: bool) -> BTreeMap<u16, &'static str> {
    let is_below_profile = path.contains("/profiles/{id}/");
    let mut errors = BTreeMap::from([
        (
            400,
            "`unknown_parameter`, `missing_parameter`, `invalid_value`, `invalid_filter`, `invalid_body`, `unknown_preset`, `unknown_metric`, `unknown_label`, `unknown_tag`, `no_common_metric`, `too_many_filters` or `interrupted`",
        ),
        (401, "`unauthorized`: the server has tokens, and the request has no valid one"),
        (403, "`forbidden`, `cross_site` or `unknown_host`"),
        (410, "`link_gone`: the bearer token is a link that was revoked or has expired"),
        (503, "`busy`, `disk_full` or `unavailable`: try again as `Retry-After` says"),
    ]);
    if has_body || path.contains('{') {
        errors.insert(404, "`not_found` or `unknown_frame`");
    }
    if path.ends_with("/presets/{key}") {
        errors.insert(409, "`built_in`");
    }
    if matches!((method, path), ("put", "/api/v1/presets/{key}") | ("patch", "/api/v1/profiles/{id}")) {
        errors.insert(412, "`changed`: `If-Match` or `If-None-Match` does not hold");
    }
    if has_body || is_below_profile {
        errors.insert(413, "`too_large`: the message names the limit and its flag");
    }
    if has_body
        && ["/profiles", "/merges", "/ranges", "/symbols", "/sources", "/ingest", "/Push"]
            .iter()
            .any(|end| path.ends_with(end))
    {
        errors.insert(422, "`unreadable`: the message says what was found and what to do");
    }
    if is_below_profile {
        errors.insert(500, "`damaged`: what the server stored has changed or gone");
    }
    errors
}

/// The method, path and description of each operation.
pub fn operations(description: &mut Value) -> impl Iterator<Item = (&str, &str, &mut Value)> {
    description["paths"].as_object_mut().into_iter().flatten().flat_map(|(path, item)| {
        item.as_object_mut()
            .into_iter()
            .flatten()
            .map(move |(method, operation)| (method.as_str(), path.as_str(), operation))
    })
}

/// Adds what the handlers do not each repeat: path parameters, errors and access.
pub fn complete(description: OpenApi) -> Arc<Value> {
    let mut description = json!(description);
    description["info"] = json!({"title": "emberview", "version": "1", "description": env!("CARGO_PKG_DESCRIPTION")});
    description["components"]["schemas"]["Error"] = json!(ErrorReply::schema());
    description["components"]["schemas"]["Problem"] = json!(ApiError::schema());
    description["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    for (method, path, operation) in operations(&mut description) {
        complete_parameters(path, operation);
        if need(&axum::http::Method::GET, path) == Need::Nothing {
            continue;
        }
        operation["security"] = json!([{}, {"token": []}]);
        for (status, about) in errors(method, path, operation.get("requestBody").is_some()) {
            let content = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}});
            operation["responses"][status.to_string()] = json!({"description": about, "content": content});
        }
    }
    Arc::new(description)
}

/// Lists a parameter for each `{name}` in the path, followed by the handler's own query and header parameters.
fn complete_parameters(path: &str, operation: &mut Value) {
    let names_in_path = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<Value> = names_in_path
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string", "minLength": 1}}))
        .collect();
    for mut parameter in operation["parameters"].as_array().cloned().unwrap_or_default() {
        // A form sends an empty value for a blank field, and the server reads that as a missing parameter.
        if parameter["in"] == "query" {
            parameter["allowEmptyValue"] = true.into();
        }
        if parameter["in"] != "path" {
            parameters.push(parameter);
        }
    }
    operation["parameters"] = parameters.into();
}

/// Get this description
#[utoipa::path(get, path = "/openapi.json", operation_id = "openapi", tag = "Server",
    responses((status = 200, description = "An OpenAPI 3.1 document", body = Object)))]
pub async fn document(Extension(description): Extension<Arc<Value>>, site: Site, query: Query) -> Result<Json<Value>> {
    query.refuse_leftovers()?;
    let mut description = Value::clone(&description);
    description["servers"] = json!([{"url": site.base_url}]);
    Ok(Json(description))
}
