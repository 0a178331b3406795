//! The one shape of an error, and extractors whose refusals have it.

use std::fmt::Display;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use crate::profile::ImportError;
use crate::store::StoreError;
use crate::view::ViewError;

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Problem)]
pub struct ApiError {
    #[serde(skip)]
    pub status: StatusCode,
    /// Stays the same from release to release.
    pub code: &'static str,
    /// What went wrong and what to do, for people.
    pub message: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Error)]
pub struct ErrorReply {
    error: ApiError,
}

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: impl Display) -> Self {
        Self { status, code, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_value", message)
    }

    pub fn missing(name: &str, what: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "missing_parameter", format_args!("{name} is missing; it names {what}"))
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    /// The cause goes to the log, where it cannot tell a stranger about the server.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the server failed; its log says why")
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(ErrorReply { error: self.clone() })).into_response();
        let hint = match self.status {
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, HeaderValue::from_static("2"))),
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            _ => None,
        };
        response.headers_mut().extend(hint);
        response.extensions_mut().insert(self);
        response
    }
}

impl From<ViewError> for ApiError {
    fn from(error: ViewError) -> Self {
        let status = if error.code == "unknown_frame" { StatusCode::NOT_FOUND } else { StatusCode::BAD_REQUEST };
        Self::new(status, error.code, error.message)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        let (status, code) = match &error {
            StoreError::NotFound(_) => (StatusCode::NOT_FOUND, "not_found"),
            StoreError::Import(ImportError::Unreadable(_)) => (StatusCode::UNPROCESSABLE_ENTITY, "unreadable"),
            StoreError::Import(ImportError::TooLarge(_)) => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            StoreError::Interrupted(_) => (StatusCode::BAD_REQUEST, "interrupted"),
            StoreError::Busy(_) => (StatusCode::SERVICE_UNAVAILABLE, "busy"),
            StoreError::DiskFull => (StatusCode::SERVICE_UNAVAILABLE, "disk_full"),
            StoreError::Unavailable(cause) => {
                tracing::error!(cause, "the store cannot be reached");
                let message = "the server cannot reach its store; try again shortly";
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message);
            }
            StoreError::Failed(cause) => return Self::internal(cause),
        };
        Self::new(status, code, error)
    }
}

macro_rules! internal_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for ApiError {
            fn from(error: $error) -> Self {
                Self::internal(error)
            }
        }
    )*};
}

internal_errors!(tokio::task::JoinError, serde_json::Error, askama::Error, std::io::Error);

/// The parameters in a route's path.
pub struct Segments<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Segments<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        if parts.uri.path().contains("%00") {
            return Err(ApiError::not_found("no name holds a NUL character"));
        }
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(value)| Self(value)).map_err(|rejection| ApiError::not_found(rejection.body_text()))
    }
}

/// A JSON object, whatever content type the client gives it.
pub struct JsonBody<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let invalid = |status, text: String| ApiError::new(status, "invalid_body", text);
        let bytes = Bytes::from_request(request, state).await.map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                ApiError::new(status, "too_large", "a JSON body may have 2 MiB at most")
            }
            status => invalid(status, rejection.body_text()),
        })?;
        // serde would also take an array as a struct's fields in order.
        if !bytes.trim_ascii_start().starts_with(b"{") {
            return Err(invalid(StatusCode::BAD_REQUEST, "the body must be a JSON object".into()));
        }
        let json =
            Json::from_bytes(&bytes).map_err(|rejection| invalid(StatusCode::BAD_REQUEST, rejection.body_text()))?;
        Ok(Self(json.0))
    }
}
