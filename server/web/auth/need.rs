//! Who may use each route.

use axum::http::Method;

/// What a route asks of its caller.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// Answers even when the store is away.
    Nothing,
    /// Open to all, but may show more to someone who has signed in.
    Anyone,
    /// Reading, for which a link is enough. The handler asks [`Caller::may_view`] about each profile.
    View,
    Read,
    Upload,
    Change,
}

/// A route that is not named here needs a token: any to read, and a full one to change.
pub fn need(method: &Method, route: &str) -> Need {
    let view = route.strip_prefix("/api/v1/profiles/{id}/").unwrap_or("");
    let is_view = matches!(
        view,
        "flamegraph"
            | "top"
            | "frames/{key}"
            | "sandwich"
            | "kernels"
            | "labels"
            | "activity"
            | "timeline"
            | "launches"
            | "arguments"
            | "presets"
            | "matches"
            | "rules"
            | "export"
    );
    match (method.is_safe(), route) {
        (_, "/healthz" | "/static/{version}/{*path}") => Need::Nothing,
        (_, "/signin" | "/signout" | "/s/{code}" | "/s/{code}/graph.svg") => Need::Anyone,
        (true, "/api/v1/profiles/{id}" | "/api/v1/presets") => Need::View,
        (true, _) if is_view => Need::View,
        // A link's code is a key that would outlive the token that read it.
        (true, "/api/v1/profiles/{id}/links") => Need::Change,
        (true, _) => Need::Read,
        (false, "/api/v1/profiles" | "/upload") => Need::Upload,
        (false, _) => Need::Change,
    }
}
