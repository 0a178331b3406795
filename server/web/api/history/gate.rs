//! `/profiles/{id}/regressions`: a profile judged against the latest ones before it.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};

use super::scope::{ALL_TIME, parse_tag_conditions};
use super::weighing::{Added, Candidate, Weighing};
use crate::history::gate::{Regressions, judge};
use crate::history::table::Table;
use crate::store::history::uploads::Uploads;
use crate::view::{Detail, ViewError};
use crate::web::api::openapi::HistoryParameters;
use crate::web::app::SharedApp;
use crate::web::auth::access::Caller;
use crate::web::http::error::{ApiError, PathParams, Result};
use crate::web::http::query::Query;

const MAX_LISTED_TAGS: usize = 500;

/// Judge a profile against the latest ones before it that have some tags
///
/// Each function's weights, and the total, are held against their own spread in those profiles. Tags that no profile has are
/// refused.
#[utoipa::path(get, path = "/profiles/{id}/regressions", tag = "History",
    params(
        ("tag" = Vec<String>, Query, description = "KEY=VALUE, or KEY for any value; all must hold", example = "branch=main"),
        ("limit" = Option<u32>, Query, description = "Most profiles in the base; 20 by default", minimum = 1, maximum = 1000),
        ("min_share" = Option<f64>, Query, description = "Growth below this share of the total never fails; 0.01 by default", minimum = 0, maximum = 1),
        ("label" = Option<Vec<String>>, Query, description = "KEY=VALUE: only samples with this label"),
        HistoryParameters,
    ),
    responses((status = 200, description = "The verdicts", body = Regressions)))]
pub async fn regressions(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    PathParams(id): PathParams<String>,
    mut query: Query,
) -> Result<Json<Regressions>> {
    let tags = parse_tag_conditions(query.take_all("tag"))?;
    if tags.is_empty() {
        return Err(ApiError::missing("tag", "the profiles to judge against"));
    }
    let limit = query.number("limit", 1..=1000)?.unwrap_or(20) as usize;
    let least_share = query
        .take("min_share")
        .map_or(Some(0.01), |text| text.parse().ok().filter(|share| (0.0..=1.0).contains(share)));
    let least_share = least_share.ok_or_else(|| ApiError::invalid("min_share: give a share from 0 to 1"))?;
    let labels = query.take_all("label");
    let mut weighing = Weighing::new(&app, &caller, query, None).await?;
    labels.iter().try_for_each(|label| weighing.params.set("label", label))?;

    let new = Candidate::all(vec![app.store.record(&id, Detail::Normal).await?])?.remove(0);
    let metric = weighing.choose_metric(&new.metrics().collect::<Vec<_>>(), &new.outline.default_metric)?;
    let metric = metric.ok_or_else(|| ApiError::internal("a profile has no metric"))?;
    let earlier = Candidate::all(
        app.store.uploads_in(&tags, &(0..new.record.time + 1), Uploads::Before(new.record.seq), limit).await?,
    )?;
    if earlier.is_empty() && app.store.uploads_in(&tags, &ALL_TIME, Uploads::WithMerges, 1).await?.is_empty() {
        let known = app.store.common_tags(1, MAX_LISTED_TAGS).await?;
        // The tags with a key that was asked for come first.
        let (alike, others): (Vec<_>, Vec<_>) =
            known.into_iter().partition(|(key, _)| tags.iter().any(|tag| tag.key == *key));
        let known = alike.into_iter().chain(others).map(|(key, value)| format!("{key}={value}"));
        let asked: Vec<String> = tags.iter().map(ToString::to_string).collect();
        return Err(
            ViewError::unknown("unknown_tag", format_args!("no profile has {}", asked.join(" and ")), known).into()
        );
    }
    if !earlier.is_empty() && !earlier.iter().any(|upload| upload.has(&metric)) {
        let message = format!("none of the profiles with these tags has the metric {:?}", metric.name);
        return Err(ApiError::new(StatusCode::BAD_REQUEST, "no_common_metric", message));
    }

    let (mut table, mut base) = (Table::default(), Vec::new());
    for upload in earlier.iter().filter(|upload| upload.has(&metric)) {
        if weighing.add_upload(&mut table, &upload.record).await? == Added::AsPoint {
            base.push(upload.record.id.clone());
        }
    }
    match weighing.add_upload(&mut table, &new.record).await? {
        Added::AsPoint => {}
        Added::Deleted => return Err(ApiError::not_found("the profile has just been deleted")),
        Added::WithoutSteps => {
            return Err(
                ViewError::new("unknown_steps", "the trace has no steps; `steps` names a range that repeats").into()
            );
        }
    }
    let detail = weighing.params.detail;
    let judgement = app.runner.run(0, move |budget| Ok(judge(&table, least_share, detail, &budget)?)).await?;
    Ok(Json(Regressions { metric, base, judgement }))
}
