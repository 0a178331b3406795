//! The names that the server answers to, and the addresses that it gives out.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::LazyLock;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};

use super::error::{ApiError, Result};
use super::{Options, Shared};

#[derive(Clone)]
pub struct PublicUrl {
    /// Scheme, host and port.
    pub origin: String,
    host: String,
    /// Empty, or a path without a final slash.
    prefix: String,
}

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str =
            "expected an address such as https://profiles.example.com or https://example.com/emberview";
        let uri: Uri = text.parse().map_err(|_| EXPECTED)?;
        match (uri.scheme_str(), uri.authority(), uri.query()) {
            (Some(scheme @ ("http" | "https")), Some(authority), None) => Ok(Self {
                origin: format!("{scheme}://{authority}").to_lowercase(),
                host: authority.host().to_lowercase(),
                prefix: uri.path().trim_end_matches('/').into(),
            }),
            _ => Err(EXPECTED),
        }
    }
}

impl Options {
    /// What every path in a page starts with.
    pub(super) fn prefix(&self) -> &str {
        self.public_url.as_ref().map_or("", |url| &url.prefix)
    }

    /// A page on another site can point its own name at this server, and would then be let in.
    pub(super) fn check_host(&self, headers: &HeaderMap) -> Result<()> {
        static COMPUTER: LazyLock<String> =
            LazyLock::new(|| gethostname::gethostname().to_string_lossy().to_lowercase());
        let host = authority(headers).map(|authority| authority.host().to_lowercase()).unwrap_or_default();
        let is_own = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || host == "localhost"
            || host.ends_with(".localhost")
            || host == *COMPUTER
            || self.listen.rsplit_once(':').is_some_and(|(name, _)| name.eq_ignore_ascii_case(&host))
            || self.public_url.as_ref().is_some_and(|url| url.host == host);
        is_own.then_some(()).ok_or_else(|| {
            let message =
                format!("this server does not answer to the name {host:?}; start it with --public-url to add one");
            ApiError::new(StatusCode::FORBIDDEN, "unknown_host", message)
        })
    }
}

fn authority(headers: &HeaderMap) -> Option<Authority> {
    headers.get(header::HOST)?.to_str().ok()?.parse().ok()
}

/// A proxy may pass the prefix on or take it off.
pub async fn strip_prefix(State(app): State<Shared>, mut request: Request) -> Request {
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    let rest = target.strip_prefix(app.options.prefix()).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']));
    if let Some(uri) = rest.and_then(|rest| format!("/{}", rest.strip_prefix('/').unwrap_or(rest)).parse().ok()) {
        *request.uri_mut() = uri;
    }
    request
}

/// What every link starts with, without a final slash.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site(pub String);

impl FromRequestParts<Shared> for Site {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        Ok(Self(match &app.options.public_url {
            Some(url) => format!("{}{}", url.origin, url.prefix),
            None => format!(
                "http://{}",
                authority(&parts.headers).map_or(app.options.listen.clone(), |host| host.to_string())
            ),
        }))
    }
}

/// Where a profile opens on a view, below the server's root.
pub fn profile_path(id: &str, view: &str) -> String {
    format!("/p/{id}{}{view}", if view.is_empty() { "" } else { "?" })
}
