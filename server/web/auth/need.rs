//! Who may use each route.

use axum::http::Method;

use crate::view::reports::REPORTS;

/// What a route asks of its caller.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// The caller is not even identified, so the route answers while the store is unreachable.
    Nothing,
    /// Open to all, but may show more to someone who has signed in.
    OptionalSignIn,
    /// Reading, for which a link is enough. The handler asks [`Caller::may_view`] about each profile.
    View,
    Read,
    Upload,
    Change,
}

/// The routes that Pyroscope's clients and OpenTelemetry's exporters send to.
pub fn is_push_route(route: &str) -> bool {
    matches!(route, "/ingest" | "/push.v1.PusherService/Push" | "/v1development/profiles")
}

/// A route that is not named here needs `Read` for a safe method such as GET, and `Change` for any other.
pub fn need(method: &Method, route: &str) -> Need {
    let view = route.strip_prefix("/api/v1/profiles/{id}/").unwrap_or("");
    let is_view = view == "export" || REPORTS.iter().any(|report| report.declaration().route == view);
    match (method.is_safe(), route) {
        (_, "/healthz" | "/s/{code}/embed" | "/static/{version}/{*path}") => Need::Nothing,
        (_, "/signin" | "/signout" | "/s/{code}" | "/s/{code}/graph.svg") => Need::OptionalSignIn,
        (true, "/api/v1/links/{code}") => Need::OptionalSignIn,
        (true, "/api/v1/profiles/{id}" | "/api/v1/presets") => Need::View,
        (true, _) if is_view => Need::View,
        // The list holds the links' codes, with which a read-only token could keep its access after it is revoked.
        (true, "/api/v1/profiles/{id}/links") => Need::Change,
        (true, "/api/v1/uploads/{upload_id}") => Need::Upload,
        (true, _) => Need::Read,
        // Opening a range changes nothing that anyone else sees.
        (false, "/api/v1/history/ranges") => Need::Read,
        (false, "/api/v1/profiles" | "/upload") => Need::Upload,
        (false, "/api/v1/profiles/{id}/sources") if method == Method::PUT => Need::Upload,
        (false, _) if is_push_route(route) => Need::Upload,
        (false, _) => Need::Change,
    }
}
