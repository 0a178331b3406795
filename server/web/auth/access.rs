//! Who is asking, and whether they may.

use std::net::SocketAddr;

use axum::extract::{MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use axum_extra::extract::CookieJar;

use super::need::{Need, need};
use super::open_link::still_open;
use crate::store::rows::links::{CODE_LENGTH, Link};
use crate::store::rows::tokens::Scope;
use crate::web::app::{App, Shared};
use crate::web::http::error::{ApiError, Result};

/// Holds the token of someone who has signed in.
pub const COOKIE: &str = "emberview_token";

#[derive(Clone)]
pub enum Caller {
    /// The server has no tokens.
    Anyone,
    /// Named by a trusted proxy.
    User,
    Token {
        scope: Scope,
        secret: String,
    },
    Link(Link),
    Stranger,
}

impl Caller {
    pub fn may(&self, need: Need) -> bool {
        match (self, need) {
            (_, Need::Nothing | Need::Anyone) | (Self::Anyone | Self::User, _) | (Self::Link(_), Need::View) => true,
            (Self::Token { scope, .. }, _) => {
                matches!(
                    (scope, need),
                    (Scope::Full, _) | (Scope::Read, Need::View | Need::Read) | (Scope::Upload, Need::Upload)
                )
            }
            _ => false,
        }
    }

    pub fn may_view(&self, profile: &str) -> Result<()> {
        match self {
            Self::Link(link) if profile != link.profile && profile != link.base => {
                Err(ApiError::forbidden("the link opens another profile; sign in to see this one"))
            }
            _ => Ok(()),
        }
    }

    fn refusal(&self) -> ApiError {
        match self {
            Self::Token { scope: Scope::Read, .. } => ApiError::forbidden("the token can only read"),
            Self::Token { .. } => ApiError::forbidden("the token can only upload"),
            Self::Link(_) => ApiError::forbidden("a link only reads the views of its profile; sign in for more"),
            _ => {
                let message =
                    "this needs a valid token: sign in, set EMBERVIEW_TOKEN, or send `Authorization: Bearer TOKEN`";
                ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
            }
        }
    }
}

impl App {
    pub(in crate::web) async fn is_closed(&self) -> Result<bool> {
        Ok(self.options.user_header.is_some() || self.store.has_tokens().await?)
    }

    /// For a stream that outlives the check at its start.
    pub(in crate::web) async fn still_admits(&self, caller: &Caller) -> Result<bool> {
        Ok(match caller {
            Caller::Anyone => !self.is_closed().await?,
            Caller::Token { secret, .. } => self.store.scope_of(secret).await?.is_some(),
            _ => true,
        })
    }

    async fn identify(&self, request: &Parts) -> Result<Caller> {
        let authorization =
            request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let bearer =
            authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret.trim());
        if let Some(code) = bearer.filter(|code| code.len() == CODE_LENGTH)
            && let Some(link) = self.store.link(code).await?
        {
            return Ok(Caller::Link(still_open(link)?));
        }
        if !self.is_closed().await? {
            self.options.check_host(&request.headers)?;
            return Ok(Caller::Anyone);
        }
        let cookies = CookieJar::from_headers(&request.headers);
        if let Some(secret) = bearer.or_else(|| Some(cookies.get(COOKIE)?.value()))
            && let Some(scope) = self.store.scope_of(secret).await?
        {
            return Ok(Caller::Token { scope, secret: secret.into() });
        }
        let user = self.options.user_header.as_ref().and_then(|name| request.headers.get(name));
        let peer = request.extensions.get::<SocketAddr>().map(|peer| peer.ip().to_canonical());
        let is_proxy =
            peer.is_some_and(|peer| self.options.trusted_proxy.iter().any(|network| network.contains(&peer)));
        Ok(if is_proxy && user.is_some_and(|user| !user.is_empty()) { Caller::User } else { Caller::Stranger })
    }
}

/// Runs before every handler, and hands it the [`Caller`].
pub async fn guard(State(app): State<Shared>, request: Request, next: Next) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let need = need(&parts.method, parts.extensions.get().map_or("", MatchedPath::as_str));
    if need != Need::Nothing {
        let caller = app.identify(&parts).await?;
        if !caller.may(need) {
            return Err(caller.refusal());
        }
        parts.extensions.insert(caller);
    }
    Ok(next.run(Request::from_parts(parts, body)).await)
}
