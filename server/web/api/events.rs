//! Server-sent events. Each subscriber reads the store's log at its own pace.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use super::openapi::DetailParameter;
use super::profiles::ProfileInfo;
use crate::store::rows::events;
use crate::view::Detail;
use crate::web::app::Shared;
use crate::web::auth::access::Caller;
use crate::web::http::error::{ApiError, Result};
use crate::web::http::query::Query;
use crate::web::http::site::Site;

struct Subscriber {
    app: Shared,
    caller: Caller,
    site: Site,
    detail: Detail,
    position: i64,
    changes: watch::Receiver<()>,
}

impl Subscriber {
    /// `None` ends the stream; a browser then connects again, and is checked again.
    async fn next(&mut self) -> Result<Option<Event>> {
        let store = &self.app.store;
        loop {
            let found = store.event_after(self.position).await?;
            let positions = store.event_positions().await?;
            if !self.app.still_admits(&self.caller).await? {
                return Ok(None);
            }
            if !positions.contains(&self.position) {
                self.position = *positions.end();
                return Ok(Some(Event::default().id(self.position.to_string()).event("reload").data("{}")));
            }
            if let Some((seq, kind)) = found {
                self.position = seq;
                return Ok(Some(Event::default().id(seq.to_string()).event(kind).data(self.data(seq).await?)));
            }
            events::wait(&mut self.changes).await;
        }
    }

    async fn data(&self, seq: i64) -> Result<Arc<str>> {
        let build = async {
            self.app.monitor.events_built.inc();
            let profile =
                ProfileInfo::new(self.app.store.event_record(seq, self.detail).await?, self.detail, &self.site)?;
            Ok::<_, ApiError>(serde_json::to_string(&profile)?.into())
        };
        self.app.built_events.get_or_insert_async(&(seq, self.detail as u8, self.site.0.clone()), build).await
    }
}

/// Follow changes to the list of profiles
///
/// The events are `profile.created`, `profile.updated` and `profile.deleted`, each with the profile
/// as its data. The event `reload` says that some were missed, and that the list must be read again.
#[utoipa::path(get, path = "/events", tag = "Profiles",
    params(DetailParameter, ("Last-Event-ID" = Option<String>, Header, description = "The last event that was received")),
    responses((status = 200, description = "A stream that does not end", body = String, content_type = "text/event-stream")))]
pub async fn subscribe(
    State(app): State<Shared>,
    Extension(caller): Extension<Caller>,
    site: Site,
    headers: HeaderMap,
    mut query: Query,
) -> Result<impl IntoResponse> {
    let detail = query.detail()?;
    query.finish()?;
    let (changes, mut stopping) = (app.store.changes(), app.stopping.subscribe());
    let position = match headers.get("last-event-id") {
        Some(id) => id.to_str().ok().and_then(|id| id.parse().ok()).unwrap_or(-1),
        None => *app.store.event_positions().await?.end(),
    };
    // An id without data is no event, but a client that reconnects before the first one sends it back.
    let start = Event::default().id(position.to_string());
    let subscriber = Subscriber { app, caller, site, detail, position, changes };
    let events = stream::unfold(subscriber, async |mut subscriber| Some((subscriber.next().await.ok()??, subscriber)));
    let events = stream::iter([start])
        .chain(events)
        .take_until(async move { stopping.wait_for(|&is_stopping| is_stopping).await.is_ok() });
    // nginx would hold events back until its buffer fills.
    Ok((
        [("x-accel-buffering", "no")],
        Sse::new(events.map(Ok::<_, std::convert::Infallible>)).keep_alive(KeepAlive::default()),
    ))
}
