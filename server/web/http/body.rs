//! Request bodies: one that stalls fails, and one that is refused early is still read to its end.

use std::io;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes};
use axum::extract::{Request, State};
use axum::http::header;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout, timeout_at};

use crate::web::app::Shared;

/// Fewer bytes than this within the timeout is a stall, so that a trickle cannot hold an import's turn.
const PROGRESS: usize = 1024;

struct Watched {
    rest: Option<BodyDataStream>,
    /// A client that waits for `100 Continue` sends nothing unless the body is read.
    is_coming: bool,
    patience: Duration,
    deadline: Option<Instant>,
    received: usize,
}

impl Watched {
    async fn next(&mut self) -> Option<io::Result<Bytes>> {
        self.is_coming = true;
        let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + self.patience);
        let error = match timeout_at(deadline, self.rest.as_mut()?.next()).await {
            Ok(Some(Ok(bytes))) => {
                self.received += bytes.len();
                if self.received >= PROGRESS {
                    (self.received, self.deadline) = (0, None);
                }
                return Some(Ok(bytes));
            }
            Ok(None) => None,
            Ok(Some(Err(error))) => Some(io::Error::other(format!("the upload stopped before its end: {error}"))),
            Err(_) => Some(io::Error::other(format!(
                "the upload stalled for {:?}; --stall-timeout raises the limit",
                self.patience
            ))),
        };
        self.rest = None;
        error.map(Err)
    }
}

/// Closing a socket with unread bytes resets it, and the client would never see the refusal.
impl Drop for Watched {
    fn drop(&mut self) {
        if self.is_coming
            && let Some(rest) = self.rest.take()
        {
            tokio::spawn(timeout(self.patience, rest.take_while(|bytes| std::future::ready(bytes.is_ok())).count()));
        }
    }
}

pub async fn watch(State(app): State<Shared>, request: Request) -> Request {
    if request.method().is_safe() {
        return request;
    }
    let is_coming = !request.headers().contains_key(header::EXPECT);
    request.map(|body| {
        let rest = Some(body.into_data_stream());
        let watched = Watched { rest, is_coming, patience: app.options.stall_timeout, deadline: None, received: 0 };
        Body::from_stream(stream::unfold(watched, async |mut watched| Some((watched.next().await?, watched))).fuse())
    })
}
