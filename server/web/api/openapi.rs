//! The API's description: what all routes share.

use std::sync::Arc;

use axum::{Extension, Json};
use serde_json::{Value, json};
use utoipa::openapi::OpenApi;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::{IntoParams, PartialSchema, ToSchema};

use crate::choices::choices;
use crate::export::Format;
use crate::view::query::params::{PARAMETERS, Shape};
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
    PARAMETERS.iter().filter(move |it| wanted(it.name)).map(|it| parameter(it.name, it.shape, it.about))
}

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
    TableParameters = [
        parameter("q", Shape::Text, "Only rows whose name, symbol, file or binary holds this"),
        parameter("offset", Shape::Integer, "Rows to skip"),
        parameter("limit", Shape::Integer, "Most rows; 0 gives all"),
        parameter("format", Shape::Choice(TableFormat::NAMES), "json by default"),
    ];
    ExportParameters = {
        let mut to = parameter("to", Shape::Choice(Format::NAMES), "The file's format. A second `to`, a number, ends the time range");
        to.required = utoipa::openapi::Required::True;
        [to].into_iter().chain(view_parameters(|name| name != "to"))
    };
}

/// The errors that an operation can give, with their codes.
pub fn errors(method: &str, path: &str, has_body: bool) -> impl Iterator<Item = (u16, &'static str)> {
    let imports = method == "post" && (path.ends_with("/profiles") || path.ends_with("/merges"));
    let all = [
        (
            400,
            true,
            "`unknown_parameter`, `missing_parameter`, `invalid_value`, `invalid_filter`, `invalid_body`, `unknown_preset`, `unknown_metric`, `unknown_label`, `no_common_metric`, `too_many_filters` or `interrupted`",
        ),
        (401, true, "`unauthorized`: the server has tokens, and the request has no valid one"),
        (403, true, "`forbidden`, `cross_site` or `unknown_host`"),
        (404, has_body || path.contains('{'), "`not_found` or `unknown_frame`"),
        (409, path.ends_with("/presets/{key}"), "`built_in`"),
        (410, true, "`link_gone`: the bearer token is a link that was revoked or has expired"),
        (
            412,
            matches!((method, path), ("put", "/api/v1/presets/{key}") | ("patch", "/api/v1/profiles/{id}")),
            "`changed`: `If-Match` or `If-None-Match` does not hold",
        ),
        (413, has_body || path.contains("/profiles/{id}/"), "`too_large`: the message names the limit and its flag"),
        (422, imports, "`unreadable`: the message says what was found and what to do"),
        (500, path.contains("/profiles/{id}/"), "`damaged`: what the server stored has changed or gone"),
        (503, true, "`busy`, `disk_full` or `unavailable`: try again as `Retry-After` says"),
    ];
    all.into_iter().filter(|(_, applies, _)| *applies).map(|(status, _, about)| (status, about))
}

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
        let in_path = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let in_path = in_path.map(
            |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string", "minLength": 1}}),
        );
        let mut others = operation["parameters"].as_array().cloned().unwrap_or_default();
        // An empty value counts as none, as a form sends it.
        others.iter_mut().filter(|it| it["in"] == "query").for_each(|it| it["allowEmptyValue"] = true.into());
        operation["parameters"] = in_path.chain(others.into_iter().filter(|it| it["in"] != "path")).collect();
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

/// Get this description
#[utoipa::path(get, path = "/openapi.json", operation_id = "openapi", tag = "Server",
    responses((status = 200, description = "An OpenAPI 3.1 document", body = Object)))]
pub async fn document(Extension(description): Extension<Arc<Value>>, site: Site, query: Query) -> Result<Json<Value>> {
    query.finish()?;
    let mut description = Value::clone(&description);
    description["servers"] = json!([{"url": site.0}]);
    Ok(Json(description))
}
