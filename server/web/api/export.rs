//! Downloads: a view as a file, and the file that was uploaded.

use std::path::Path;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderName, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::openapi::{Binary, ExportParameters};
use super::viewing::Viewing;
use crate::export::{Export, Format, Titles, tab_picture};
use crate::view::{Detail, Request};
use crate::web::app::SharedApp;
use crate::web::auth::access::Caller;
use crate::web::auth::open_link::view_of_link;
use crate::web::http::error::{PathParams, Result};
use crate::web::http::query::Query;

/// inferno's SVG holds a script for zooming. The sandbox lets that script run, but without this site's cookies.
const FILE_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; sandbox allow-scripts";

pub fn download_headers(name: &str, media_type: &str) -> [(HeaderName, String); 3] {
    let name = name.replace(['/', '\\'], "_");
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-+ ".contains(c), "_");
    let disposition =
        format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{}", utf8_percent_encode(&name, NON_ALPHANUMERIC));
    [
        (header::CONTENT_TYPE, media_type.into()),
        (header::CONTENT_DISPOSITION, disposition),
        (header::CONTENT_SECURITY_POLICY, FILE_POLICY.into()),
    ]
}

/// Download the uploaded bytes, exactly
///
/// The original of a merge is a tar archive of its parts'.
#[utoipa::path(get, path = "/profiles/{id}/original", tag = "Profiles",
    responses((status = 200, description = "The file", body = Binary, content_type = "application/octet-stream")))]
pub async fn original(
    State(app): State<SharedApp>,
    PathParams(id): PathParams<String>,
    query: Query,
) -> Result<Response> {
    query.refuse_leftovers()?;
    let (record, original) = (app.store.record(&id, Detail::Basic).await?, app.store.original(&id).await?);
    let mut bytes = Box::pin(original.bytes);
    // The first chunk is read before the reply starts, so an unreachable store gives 503 and not a broken download.
    let first = bytes.next().await.transpose()?.unwrap_or_default();
    let name = with_extension(record.name, &record.format, &first);
    let body = Body::from_stream(stream::iter([Ok(first)]).chain(bytes));
    let length = [(header::CONTENT_LENGTH, original.size)];
    Ok((download_headers(&name, "application/octet-stream"), length, body).into_response())
}

/// Adds an extension to a name that has none, since other programs open a file by its extension. For example, a
/// gzipped pprof file called `nightly` becomes `nightly.pb.gz`. `start` is the first bytes of the file.
fn with_extension(name: String, format: &str, start: &[u8]) -> String {
    let extension = Path::new(&name).extension().and_then(|extension| extension.to_str()).unwrap_or("");
    if extension.starts_with(|c: char| c.is_ascii_alphabetic()) && extension.chars().all(|c| c.is_ascii_alphanumeric())
    {
        return name;
    }
    let format_extension = match format {
        "merge" if start.starts_with(b"PK") => "zip",
        "merge" => "tar",
        "folded" | "jfr" | "pstats" => format,
        "pprof" => "pb",
        "kineto" | "trace-event" | "speedscope" | "firefox" => "json",
        _ if start.starts_with(b"SQLite format") => "sqlite",
        _ if start.trim_ascii_start().starts_with(b"{") => "json",
        "otlp" | "jax" => "pb",
        _ => "txt",
    };
    let compression = match start {
        [0x1f, 0x8b, ..] => ".gz",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ".zst",
        _ => "",
    };
    format!("{name}.{format_extension}{compression}")
}

/// Download the view as a file
#[utoipa::path(get, path = "/profiles/{id}/export", tag = "Views", params(ExportParameters),
    responses((status = 200, description = "The file",
        content((String = "image/svg+xml"), (String = "text/plain"), (String = "text/html"), (String = "text/vnd.graphviz"), (Binary = "application/gzip"), (Object = "application/json")))))]
pub async fn export(mut viewing: Viewing) -> Result<Response> {
    let export = Export::take(&mut viewing.query.pairs)?;
    let request =
        if export.format == Format::Html { viewing.request_to_share().await? } else { viewing.request().await? };
    let titles = titles_of(&viewing, &request).await?;
    let headers =
        download_headers(&format!("{}.{}", titles.main, export.format.extension()), export.format.media_type());
    let file = viewing.reply(request, move |request, out| Ok(export.write(request, &titles, out).map(drop)?)).await?;
    Ok((headers, file).into_response())
}

async fn titles_of(viewing: &Viewing, request: &Request) -> Result<Titles> {
    let store = &viewing.app.store;
    let mut titles = Titles { main: store.record(&viewing.id, Detail::Basic).await?.name, base: None };
    if let Some(base) = &request.params.base {
        titles.base = Some(store.record(base, Detail::Basic).await?.name);
    }
    Ok(if request.main.sharing.is_some() { titles.public() } else { titles })
}

/// A link's picture: for Markdown, and for a reader who has no JavaScript.
pub async fn linked_graph(
    State(app): State<SharedApp>,
    PathParams(code): PathParams<String>,
    query: Query,
) -> Result<Response> {
    let link = app.open_link(&code).await?;
    let query = view_of_link(&link, query)?;
    let viewing = Viewing { app, id: link.profile.clone(), caller: Caller::Link(link), query };
    let request = viewing.request().await?;
    let titles = titles_of(&viewing, &request).await?;
    let headers = download_headers(&format!("{}.svg", titles.main), Format::Svg.media_type());
    let file = viewing.reply(request, move |request, out| Ok(tab_picture::write(request, &titles, out)?)).await?;
    Ok((headers, file).into_response())
}
