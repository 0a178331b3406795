//! Makes one profile of several.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use futures_util::stream::{self, BoxStream, StreamExt};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::history::range_merge::{SummedFile, range_name};
use super::history::scope::Scope;
use super::openapi::DetailParameter;
use super::profiles::ProfileInfo;
use super::upload::created;
use crate::history::source_versions::SourceVersions;
use crate::profile::build::merge::MAX_PARTS;
use crate::profile::build::merged_parts::AlignedNames;
use crate::profile::code::places::Place;
use crate::store::models::original::ArchivePart;
use crate::store::rows::sums::NewMerge;
use crate::store::{NewProfile, StoreError};
use crate::timestamp::timestamp;
use crate::view::Detail;
use crate::view::SourceText;
use crate::web::app::{App, SharedApp};
use crate::web::auth::access::Caller;
use crate::web::http::error::{ApiError, JsonBody, Result};
use crate::web::http::query::Query;
use crate::web::http::site::Site;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// The ids of the parts. Give these, or `tag`.
    #[schema(min_items = 2)]
    profiles: Option<Vec<String>>,
    /// With `profiles`: add up their stacks as the merge of a range does, and keep their tags as labels.
    summed: Option<bool>,
    /// `KEY=VALUE`, or `KEY` for any value. The merge has all uploads and pushes with all of these, and no earlier merge.
    tag: Option<Vec<String>>,
    #[schema(format = DateTime)]
    since: Option<String>,
    /// Not included.
    #[schema(format = DateTime)]
    until: Option<String>,
    name: Option<String>,
    tags: Option<BTreeMap<String, String>>,
}

#[derive(Serialize, ToSchema)]
pub struct Merged {
    #[serde(flatten)]
    profile: ProfileInfo,
    /// For a range: the bounds that were used, which for pushes are whole minutes or hours.
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<String>,
}

/// Looks up the parts, and fails unless some metric has the same name and unit in all of them.
async fn parts_with_common_metric(app: &App, ids: Vec<String>, site: &Site) -> Result<Vec<ArchivePart>> {
    let mut parts = Vec::new();
    let mut common_metrics: Option<BTreeSet<_>> = None;
    for id in ids {
        let part = app.profile_info(&id, Detail::Normal, site).await?;
        let metrics: BTreeSet<_> =
            part.metrics.0.into_iter().flatten().map(|metric| (metric.name, metric.unit.name())).collect();
        let common = common_metrics.get_or_insert_with(|| metrics.clone());
        common.retain(|metric| metrics.contains(metric));
        if common.is_empty() {
            let names = metrics.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
            let message =
                format!("{:?} has no metric in common with the profiles before it: it has {names}", part.name);
            return Err(ApiError::new(StatusCode::BAD_REQUEST, "no_common_metric", message));
        }
        parts.push(ArchivePart { id, name: part.name });
    }
    Ok(parts)
}

/// Merge profiles into a new one
///
/// The label `source` tells the parts apart. The merge keeps its own copy of them. The merge of a range has the parts'
/// stacks, labels and tags, but not their times.
#[utoipa::path(post, path = "/merges", tag = "Profiles", params(DetailParameter),
    request_body(content = Merge, example = json!({"profiles": ["ID", "OTHER_ID"]})),
    responses((status = 201, description = "The merged profile", body = Merged)))]
pub async fn merge(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    site: Site,
    mut query: Query,
    JsonBody(merge): JsonBody<Merge>,
) -> Result<impl IntoResponse> {
    let detail = query.detail()?;
    query.refuse_leftovers()?;
    let keeps_times = merge.summed != Some(true);
    let parts = Parts { profiles: merge.profiles, tag: merge.tag, since: merge.since, until: merge.until };
    let mut file = merged_file(&app, parts, keeps_times, &site).await?;
    file.name = merge.name.unwrap_or(file.name);
    let bounds = file.bounds.clone();
    let id = store_merge(&app, caller, file, merge.tags.unwrap_or_default()).await?;
    let (status, headers) = created(&app, &id);
    Ok((status, headers, Json(Merged::new(app.profile_info(&id, detail, &site).await?, bounds))))
}

impl Merged {
    pub(in crate::web::api) fn new(profile: ProfileInfo, bounds: Option<Range<i64>>) -> Self {
        let (since, until) = bounds.map(|bounds| (timestamp(bounds.start), timestamp(bounds.end))).unzip();
        Self { profile, since, until }
    }
}

/// Chosen profiles, or tags and a range of time.
pub(in crate::web::api) struct Parts {
    pub profiles: Option<Vec<String>>,
    pub tag: Option<Vec<String>>,
    pub since: Option<String>,
    pub until: Option<String>,
}

/// The file that a merge is imported from, as if it had been uploaded.
pub(in crate::web::api) struct MergedFile {
    pub name: String,
    bytes: BoxStream<'static, Result<Bytes, StoreError>>,
    pub sources: Vec<SourceText>,
    /// For a range of time.
    pub bounds: Option<Range<i64>>,
    pub merge: NewMerge,
    /// For a sum: see `SummedFile::digest`.
    pub digest: String,
}

impl MergedFile {
    fn of_sum(name: String, sum: SummedFile, is_range: bool) -> Self {
        let SummedFile { bytes, bounds, merge, digest, sources } = sum;
        let bytes = stream::iter([Ok(bytes.into())]).boxed();
        Self { name, bytes, sources, bounds: is_range.then_some(bounds), merge, digest }
    }
}

/// With `keeps_times`, the file of chosen profiles is a tar archive of their originals. Any other file is a sum.
pub(in crate::web::api) async fn merged_file(
    app: &App,
    parts: Parts,
    keeps_times: bool,
    site: &Site,
) -> Result<MergedFile> {
    let is_range = parts.tag.is_some() || parts.since.is_some() || parts.until.is_some();
    match parts.profiles {
        Some(ids) if !is_range => {
            if !(2..=MAX_PARTS).contains(&ids.len()) {
                return Err(ApiError::invalid(format_args!("a merge takes from 2 to {MAX_PARTS} profiles")));
            }
            let parts = parts_with_common_metric(app, ids.clone(), site).await?;
            let name = format!("{:.200} + {} more", parts[0].name, parts.len() - 1);
            if !keeps_times {
                return Ok(MergedFile::of_sum(name, app.sum_profiles(&ids).await?, false));
            }
            let bytes = app.store.archive(&parts).await?.boxed();
            Ok(MergedFile {
                name,
                bytes,
                sources: unchanged_sources(app, &ids).await?,
                bounds: None,
                merge: NewMerge::default(),
                digest: String::new(),
            })
        }
        None if is_range => {
            let tags = parts.tag.unwrap_or_default();
            let sum = app.sum_range(&Scope::parse(tags.clone(), parts.since, parts.until)?).await?;
            Ok(MergedFile::of_sum(range_name(&tags, &sum.bounds), sum, true))
        }
        _ => {
            Err(ApiError::new(StatusCode::BAD_REQUEST, "invalid_body", "give either `profiles`, or `tag` and a range"))
        }
    }
}

/// Returns the new profile's id.
pub(in crate::web::api) async fn store_merge(
    app: &SharedApp,
    caller: Caller,
    MergedFile { name, bytes, sources, merge, .. }: MergedFile,
    tags: BTreeMap<String, String>,
) -> Result<String> {
    let (task_app, new) = (app.clone(), NewProfile { name, tags, merge: Some(merge), ..NewProfile::default() });
    let id = tokio::spawn(async move { task_app.add_profile(&caller, &new, bytes).await }).await??;
    attach_sources(app, &sources, &id).await;
    Ok(id)
}

/// An archive keeps each part's line numbers. So a file of which the parts have different versions is left out.
async fn unchanged_sources(app: &App, ids: &[String]) -> Result<Vec<SourceText>> {
    let (mut files, mut versions) = (AlignedNames::default(), SourceVersions::default());
    for id in ids {
        let texts = app.store.source_texts(id).await?;
        files.add_names(&Vec::from_iter(texts.iter().map(|source| (&*source.path, &*source.path))), Place::File);
        let has_room = versions.bytes() as u64 <= app.options.max_source;
        versions.compare(texts, &files, has_room);
    }
    Ok(versions.into_unchanged())
}

/// Attaches as many of the files as fit.
pub(in crate::web::api) async fn attach_sources(app: &App, sources: &[SourceText], id: &str) {
    for source in sources {
        if let Err(error) = app.store.attach_source(id, source, false, app.options.max_source).await {
            return tracing::warn!(id, %error, "a merge is stored without some source of its parts");
        }
    }
}
