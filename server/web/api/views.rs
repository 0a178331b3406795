//! The route of each report. Each takes every view parameter.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use utoipa::openapi::Paths;
use utoipa_axum::router::OpenApiRouter;

use super::export::download_headers;
use super::openapi::{TableFormat, describe_report};
use super::viewing::Viewing;
use crate::view::Detail;
use crate::view::query::arguments::Arguments;
use crate::view::reports::{AnyReport, Declaration, REPORTS};
use crate::web::app::SharedApp;
use crate::web::http::error::{PathParams, Result};

pub fn routes() -> OpenApiRouter<SharedApp> {
    REPORTS.iter().fold(OpenApiRouter::new(), |router, &report| {
        let (schemas, mut paths) = (report.schemas(), Paths::new());
        let description = describe_report(report.declaration(), &schemas[0].0);
        paths.paths.insert(format!("/profiles/{{id}}/{}", report.declaration().route), description);
        router.routes((schemas, paths, get(move |viewing, PathParams(in_path)| answer(report, viewing, in_path))))
    })
}

async fn answer(
    report: &'static dyn AnyReport,
    mut viewing: Viewing,
    mut in_path: HashMap<String, String>,
) -> Result<Response> {
    let Declaration { arguments, csv_name, wanted_sources, .. } = *report.declaration();
    let is_csv = csv_name.is_some() && viewing.query.choice("format")? == Some(TableFormat::Csv);
    let arguments = Arguments::parse(arguments, |name| {
        let all_rows = || (is_csv && name == "limit").then(|| "0".into());
        in_path.remove(name).or_else(|| viewing.query.take(name)).or_else(all_rows)
    })?;
    let mut request = viewing.request().await?;
    if let Some(wanted) = wanted_sources.filter(|_| viewing.caller.may_read_source()) {
        let arguments = arguments.clone();
        let wanted = viewing.app.run_view(request.clone(), move |request| Ok(wanted(request, &arguments)?)).await?;
        request.sources = Arc::new(viewing.attached_texts(wanted.paths, &request).await?);
        if let Some(code) = wanted.code {
            request.code = viewing.instructions(&code, &request).await?.map(Arc::new);
        }
    }
    let Some(table) = csv_name.filter(|_| is_csv) else {
        let json =
            viewing.reply(request, move |request, out| Ok(report.answer(request, &arguments)?.write_json(out)?));
        return Ok(([(header::CONTENT_TYPE, "application/json")], json.await?).into_response());
    };
    let request = request.at_detail(Detail::Normal);
    let rows = viewing
        .reply(request, move |request, out| Ok(report.answer(request, &arguments)?.table().write_csv(out)?))
        .await?;
    let name = viewing.app.store.record(&viewing.id, Detail::Basic).await?.name;
    Ok((download_headers(&format!("{name}.{table}.csv"), "text/csv; charset=utf-8"), rows).into_response())
}
