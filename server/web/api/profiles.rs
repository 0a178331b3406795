//! Listing, reading, changing and deleting profiles.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse};
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;

use super::history::scope::parse_tag_conditions;
use super::openapi::DetailParameter;
use crate::profile::Unit;
use crate::profile::missing_symbols::MissingSymbols;
use crate::profile::privacy::private::{is_private_key, public_label, public_name, public_text};
use crate::store::rows::profiles::Edit;
use crate::store::rows::record::Record;
use crate::store::{Details, NamedFile, Outline, ProfileSearch, TopFunction};
use crate::timestamp::timestamp;
use crate::view::{Amount, Detail, leveled};
use crate::web::app::{App, SharedApp};
use crate::web::auth::access::Caller;
use crate::web::auth::need::Need;
use crate::web::http::error::{ApiError, JsonBody, PathParams, Result, if_match};
use crate::web::http::query::Query;
use crate::web::http::site::{Site, profile_path};

const MAX_TEXT: usize = 256;
const MAX_TAGS: usize = 64;

leveled! {
    #[schema(as = Profile)]
    ProfileInfo {
        basic {
            id: String,
            name: String,
            /// Opens the profile on its opening view.
            url: String,
            format: String,
            #[schema(format = DateTime)]
            created_at: String,
        }
        normal {
            metrics: Vec<MetricTotal>,
            default_metric: String,
            tags: BTreeMap<String, String>,
            warnings: Vec<String>,
            devices: Vec<String>,
            pinned: bool,
            /// Its place in a history: when it was added, unless the upload gave a time.
            time: String,
            /// Up to 20 binaries that have frames without a name, the heaviest first.
            missing_symbols: Vec<MissingSymbols>,
        }
        verbose {
            /// Up to 100 values of each key. Long texts and lists are cut short; `/labels` has them whole.
            labels: BTreeMap<String, Vec<String>>,
            binaries: Vec<String>,
            /// Up to 1,000 source files in which the profile has lines, the user's own first.
            files: Vec<NamedFile>,
            /// What the recorder says about the recording.
            metadata: BTreeMap<String, String>,
            /// The ten functions with the most self weight.
            top: Vec<TopFunction>,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct MetricTotal {
    pub name: String,
    pub unit: Unit,
    pub total: Amount,
}

impl ProfileInfo {
    /// `record` must have been read at `detail`.
    pub fn new(record: Record, detail: Detail, site: &Site) -> Result<Self> {
        fn parse<T: serde::de::DeserializeOwned + Default>(json: &str) -> serde_json::Result<T> {
            if json.is_empty() { Ok(T::default()) } else { serde_json::from_str(json) }
        }
        let tags = parse(&record.tags)?;
        let outline: Outline = parse(&record.outline)?;
        let details: Details = parse(&record.details)?;
        let metrics = outline.metrics.into_iter().map(|metric| MetricTotal {
            name: metric.name,
            unit: metric.unit,
            total: Amount(metric.total),
        });
        Ok(Self {
            url: format!("{}{}", site.base_url, profile_path(&record.id, &record.view)),
            id: record.id,
            name: record.name,
            format: record.format,
            created_at: timestamp(record.created_at),
            metrics: detail.field(|| metrics.collect()),
            default_metric: detail.field(|| outline.default_metric),
            tags: detail.field(|| tags),
            warnings: detail.field(|| outline.warnings),
            devices: detail.field(|| outline.devices),
            pinned: detail.field(|| record.pinned != 0),
            time: detail.field(|| timestamp(record.time)),
            missing_symbols: detail.field(|| outline.missing_symbols),
            files: detail.field(|| details.files),
            labels: detail.field(|| details.labels),
            binaries: detail.field(|| details.binaries),
            metadata: detail.field(|| details.metadata),
            top: detail.field(|| details.top),
        })
    }

    /// As a link's reader gets it, who is refused verbose detail.
    fn public(mut self) -> Self {
        self.name = public_name(&self.name);
        if let Some(tags) = &mut self.tags.0 {
            tags.retain(|key, _| !is_private_key(key));
            tags.iter_mut().for_each(|(key, value)| *value = public_label(key, value));
        }
        self.devices.0.iter_mut().flatten().for_each(|device| *device = public_label("device", device));
        let paths = self.missing_symbols.0.iter_mut().flatten().map(|binary| &mut binary.path);
        paths.chain(self.warnings.0.iter_mut().flatten()).for_each(|text| *text = public_text(text).into());
        self
    }
}

pub struct ProfileWithRevision {
    pub profile: ProfileInfo,
    /// Changes with every edit, and is sent as the ETag.
    revision: String,
}

/// One page of the list of profiles.
pub struct ListPage {
    pub records: Vec<Record>,
    /// `None` on the last page.
    pub next_cursor: Option<String>,
}

impl App {
    pub(in crate::web) async fn profile_info(&self, id: &str, detail: Detail, site: &Site) -> Result<ProfileInfo> {
        ProfileInfo::new(self.store.record(id, detail).await?, detail, site)
    }

    /// The profile as a caller may see it, and its revision.
    pub(in crate::web) async fn profile_for_caller(
        &self,
        caller: &Caller,
        id: &str,
        detail: Detail,
        site: &Site,
    ) -> Result<ProfileWithRevision> {
        // The revision covers the tags, which a record has only from normal detail up.
        let mut record = self.store.record(id, if detail == Detail::Verbose { detail } else { Detail::Normal }).await?;
        let revision = record.revision();
        if caller.may(Need::Read) {
            return Ok(ProfileWithRevision { profile: ProfileInfo::new(record, detail, site)?, revision });
        }
        // A link's reader must not see the opening view, which may name another profile, or a preset that the link
        // does not use.
        record.view.clear();
        Ok(ProfileWithRevision { profile: ProfileInfo::new(record, detail, site)?.public(), revision })
    }

    /// Takes `q`, `tag`, `pinned`, `limit` and `cursor` from the query.
    pub(in crate::web) async fn list_profiles(&self, query: &mut Query, detail: Detail) -> Result<ListPage> {
        let tags = parse_tag_conditions(query.take_all("tag"))?;
        let text = query.take("q").unwrap_or_default();
        if text.chars().count() > MAX_TEXT {
            return Err(ApiError::invalid(format_args!("a search takes at most {MAX_TEXT} characters")));
        }
        let limit = query.number("limit", 1..=1000)?.unwrap_or(50) as usize;
        let (pinned, before) = (query.flag("pinned")?, query.number("cursor", 0..=i64::MAX)?);
        // Asking for one more record than fits tells whether there is a next page.
        let search = ProfileSearch { text, tags, pinned, before, limit: limit + 1 };
        let mut records = self.store.list(&search, detail).await?;
        let next_cursor = (records.len() > limit).then(|| records[limit - 1].seq.to_string());
        records.truncate(limit);
        Ok(ListPage { records, next_cursor })
    }
}

fn with_etag(ProfileWithRevision { profile, revision }: ProfileWithRevision) -> impl IntoResponse {
    (AppendHeaders([(header::ETAG, format!("\"{revision}\""))]), Json(profile))
}

pub fn check_text(what: &str, text: &str) -> Result<()> {
    if text.chars().count() > MAX_TEXT || text.contains(char::is_control) {
        return Err(ApiError::invalid(format_args!(
            "{what} may have {MAX_TEXT} characters, and no control characters"
        )));
    }
    Ok(())
}

pub fn check_name(name: &str) -> Result<()> {
    if name.trim().is_empty() { Err(ApiError::invalid("a name cannot be empty")) } else { check_text("a name", name) }
}

pub fn check_tags(tags: &BTreeMap<String, String>) -> Result<()> {
    if tags.len() > MAX_TAGS || tags.keys().any(|key| key.is_empty() || key.contains('=')) {
        return Err(ApiError::invalid(format_args!(
            "a profile takes up to {MAX_TAGS} tags, whose keys are not empty and have no `=`"
        )));
    }
    tags.iter().try_for_each(|(key, value)| check_text("a tag's key", key).and(check_text("a tag's value", value)))
}

#[derive(Serialize, ToSchema)]
pub struct ProfileList {
    profiles: Vec<ProfileInfo>,
    /// The `cursor` of the next page, or null after the last.
    next: Option<String>,
}

/// List profiles, newest first
#[utoipa::path(get, path = "/profiles", operation_id = "list_profiles", tag = "Profiles",
    params(
        ("q" = Option<String>, Query, description = "Words that the name, format or tags must hold", max_length = 256),
        ("tag" = Option<Vec<String>>, Query, description = "KEY=VALUE, or KEY for any value"),
        ("pinned" = Option<bool>, Query, description = "Only pinned profiles, or only the others"),
        ("limit" = Option<u32>, Query, description = "Profiles on a page; 50 by default", minimum = 1, maximum = 1000),
        ("cursor" = Option<String>, Query, description = "The `next` of the page before", pattern = "^[0-9]{1,18}$"),
        DetailParameter,
    ),
    responses((status = 200, description = "A page of profiles", body = ProfileList)))]
pub async fn list(State(app): State<SharedApp>, site: Site, mut query: Query) -> Result<Json<ProfileList>> {
    let detail = query.detail()?;
    let ListPage { records, next_cursor } = app.list_profiles(&mut query, detail).await?;
    query.refuse_leftovers()?;
    let profiles = records.into_iter().map(|record| ProfileInfo::new(record, detail, &site)).collect::<Result<_>>()?;
    Ok(Json(ProfileList { profiles, next: next_cursor }))
}

/// Read a profile
#[utoipa::path(get, path = "/profiles/{id}", operation_id = "read_profile", tag = "Profiles", params(DetailParameter),
    responses((status = 200, description = "The profile. Its ETag changes with every edit.", body = ProfileInfo)))]
pub async fn read(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    PathParams(id): PathParams<String>,
    site: Site,
    mut query: Query,
) -> Result<impl IntoResponse> {
    let detail = query.detail()?;
    query.refuse_leftovers()?;
    caller.may_view(&id)?;
    if detail == Detail::Verbose && !caller.may(Need::Read) {
        return Err(ApiError::forbidden("a link does not read the recorder's metadata; ask for detail=normal"));
    }
    app.store.refresh(&id).await?;
    Ok(with_etag(app.profile_for_caller(&caller, &id, detail, &site).await?))
}

/// Change a profile's name, tags, opening view or pin
#[utoipa::path(patch, path = "/profiles/{id}", operation_id = "edit_profile", tag = "Profiles",
    params(DetailParameter, ("If-Match" = Option<String>, Header, description = "Edits only while the profile has this ETag")),
    request_body(content = Edit, example = json!({"name": "nightly", "tags": {"branch": "main"}})),
    responses((status = 200, description = "The changed profile", body = ProfileInfo)))]
pub async fn edit(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    PathParams(id): PathParams<String>,
    site: Site,
    headers: HeaderMap,
    mut query: Query,
    JsonBody(mut edit): JsonBody<Edit>,
) -> Result<impl IntoResponse> {
    let detail = query.detail()?;
    query.refuse_leftovers()?;
    if let Some(name) = &edit.name {
        check_name(name)?;
    }
    if let Some(tags) = &edit.tags {
        check_tags(tags)?;
    }
    if let Some(view) = &mut edit.view {
        *view = app.checked_view(&caller, &id, view).await?.text();
    }
    app.store.edit(&id, edit, if_match(&headers)).await?;
    Ok(with_etag(app.profile_for_caller(&caller, &id, detail, &site).await?))
}

/// Delete a profile and its original
#[utoipa::path(delete, path = "/profiles/{id}", operation_id = "delete_profile", tag = "Profiles",
    responses((status = 204, description = "It is deleted, and its links answer 410")))]
pub async fn delete(
    State(app): State<SharedApp>,
    PathParams(id): PathParams<String>,
    query: Query,
) -> Result<StatusCode> {
    query.refuse_leftovers()?;
    // In a task of its own, the deletion finishes even if the client disconnects.
    tokio::spawn(async move { app.store.delete(&id).await }).await??;
    Ok(StatusCode::NO_CONTENT)
}
