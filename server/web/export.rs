//! Downloads: a view as a file, and the file that was uploaded.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderName, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::Shared;
use super::access::Caller;
use super::error::{ApiError, Result, Segments};
use super::openapi::{Binary, ExportParameters};
use super::query::Query;
use super::views::Viewing;
use crate::export::Format;
use crate::view::Detail;

/// inferno's SVG zooms by a script of its own, which must not act as this site.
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
pub async fn original(State(app): State<Shared>, Segments(id): Segments<String>, query: Query) -> Result<Response> {
    query.finish()?;
    let name = app.store.record(&id, Detail::Basic).await?.name;
    let (mut bytes, size) = app.store.original(&id).await.map(|(bytes, size)| (Box::pin(bytes), size))?;
    // A store that is away should give 503, not a download that breaks off.
    let first = bytes.next().await.transpose()?;
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(bytes));
    Ok((download_headers(&name, "application/octet-stream"), [(header::CONTENT_LENGTH, size)], body).into_response())
}

/// Hands bytes from a blocking thread to the reply.
struct Pipe {
    sender: mpsc::Sender<Bytes>,
    patience: Duration,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.sender.send_timeout(Bytes::copy_from_slice(bytes), self.patience);
        Handle::current().block_on(sent).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Download the view as a file
#[utoipa::path(get, path = "/profiles/{id}/export", tag = "Views", params(ExportParameters),
    responses((status = 200, description = "The file",
        content((String = "image/svg+xml"), (String = "text/plain"), (Binary = "application/gzip"), (Object = "application/json")))))]
pub async fn export(mut viewing: Viewing) -> Result<Response> {
    let format = Format::take(&mut viewing.query.pairs)?;
    let (request, app) = (viewing.request().await?, &viewing.app);
    let title = app.store.record(&viewing.id, Detail::Basic).await?.name;
    let headers = download_headers(&format!("{title}.{}", format.extension()), format.media_type());
    let (pass, (sender, mut receiver)) = (app.exports.enter().await?, mpsc::channel(4));
    let mut out = BufWriter::with_capacity(1 << 16, Pipe { sender, patience: app.options.stall_timeout });
    let writing = tokio::task::spawn_blocking(move || {
        let written = format.write(&request.view()?, &title, &mut out).and_then(|()| out.flush());
        drop((pass, out.into_parts()));
        written.map_err(ApiError::invalid)
    });
    // A failure before the first byte still gets its own status. One after it breaks the reply off.
    let Some(first) = receiver.recv().await else { return writing.await?.map(|()| headers.into_response()) };
    let end = stream::once(async { writing.await?.map(|()| Bytes::new()) });
    let bytes =
        stream::iter([first]).chain(stream::poll_fn(move |context| receiver.poll_recv(context))).map(Ok).chain(end);
    Ok((headers, Body::from_stream(bytes.map(|bytes| bytes.map_err(|error| io::Error::other(error.message)))))
        .into_response())
}

/// The picture for a reader who has a link and no JavaScript.
pub async fn linked_graph(
    State(app): State<Shared>,
    Segments(code): Segments<String>,
    mut query: Query,
) -> Result<Response> {
    let link = app.open_link(&code).await?;
    query.pairs.push(("to".into(), "svg".into()));
    export(Viewing { app, id: link.profile.clone(), caller: Caller::Link(link), query }).await
}
