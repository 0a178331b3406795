//! Makes the file of a merge that is summed from models: of a range of uploads and pushes, or of chosen uploads.
//!
//! The file is imported like an upload, and is the new profile's original. So upgrades and symbol files work on it as
//! on any other.

use std::collections::BTreeMap;
use std::ops::Range;

use tokio::task::spawn_blocking;

use super::scope::{ALL_TIME, Pushes, Scope};
use crate::budget::Overrun;
use crate::history::pushes::{Choice, SummedBlocks};
use crate::history::uploads::UploadSums;
use crate::import::formats::rollup::dictionary::Tags;
use crate::import::formats::rollup::messages::File;
use crate::profile::build::merge::MAX_PARTS;
use crate::store::Outline;
use crate::store::history::blocks::PushExtent;
use crate::store::history::services::default_metric;
use crate::store::history::uploads::Uploads;
use crate::store::rows::record::Record;
use crate::store::rows::sums::{NewMerge, SummedPushes};
use crate::timestamp::timestamp;
use crate::view::SourceText;
use crate::view::{Detail, Params, Request};
use crate::web::app::App;
use crate::web::http::error::{ApiError, Result};

pub struct SummedFile {
    pub bytes: Vec<u8>,
    /// The times that it covers.
    pub bounds: Range<i64>,
    /// Its parts.
    pub merge: NewMerge,
    /// A hash that is the same whenever the same samples are summed.
    pub digest: String,
    /// The versions of the parts' source files in which its lines are numbered.
    pub sources: Vec<SourceText>,
}

impl App {
    /// Earlier merges are left out, since their parts would count twice.
    pub(in crate::web) async fn sum_range(&self, scope: &Scope) -> Result<SummedFile> {
        let uploads = self.store.uploads_in(&scope.tags, &scope.time, Uploads::WithoutMerges, MAX_PARTS + 1).await?;
        if uploads.len() > MAX_PARTS {
            return Err(ApiError::invalid(format_args!("the range has more than the limit of {MAX_PARTS} uploads")));
        }
        let Some(pushes) = self.pushes_in(scope).await? else {
            let mut file = self.sum_uploads(uploads, SummedBlocks::default(), None).await?;
            let is_given = |bound: &i64| ![ALL_TIME.start, ALL_TIME.end].contains(bound);
            let [since, until] = [scope.time.start, scope.time.end].map(|bound| Some(bound).filter(is_given));
            file.bounds = since.unwrap_or(file.bounds.start)..until.unwrap_or(file.bounds.end);
            return Ok(file);
        };
        let choice = Choice { tags: scope.tags.clone(), time: pushes.time.clone(), step: None, metric: None };
        let pushed = self.sum_pushes(&pushes, choice).await?;
        let mut file = self.sum_uploads(uploads, pushed, Some((&pushes, scope))).await?;
        let of_service =
            |extent: &PushExtent| SummedPushes { service: extent.service.clone(), time: pushes.time.clone() };
        file.merge.pushes = pushes.services.iter().map(of_service).collect();
        Ok(file)
    }

    pub(in crate::web) async fn sum_profiles(&self, ids: &[String]) -> Result<SummedFile> {
        let mut records = Vec::new();
        for id in ids {
            records.push(self.store.record(id, Detail::Normal).await?);
        }
        self.sum_uploads(records, SummedBlocks::default(), None).await
    }

    /// Adds uploads to the sums of `pushed`, which are those of `pushes`. Each upload's tags become labels, and its name the label
    /// `source`.
    async fn sum_uploads(
        &self,
        uploads: Vec<Record>,
        pushed: SummedBlocks,
        pushes: Option<(&Pushes, &Scope)>,
    ) -> Result<SummedFile> {
        let bounds = pushes.map(|(pushes, scope)| pushes.bounds(scope));
        let lacks_rates = pushes.is_some_and(|(pushes, _)| pushes.lacks_rates());
        // The sums grow outside any view's budget.
        let _summing = self.block_readers.enter().await?;
        let (warnings, pushed) = (Vec::from_iter(pushed.warning()), pushed.roll_up);
        let names = || pushed.dictionary.metrics.iter().map(|metric| metric.name.as_str());
        let default_metric = match uploads.last() {
            Some(latest) => serde_json::from_str::<Outline>(&latest.outline)?.default_metric,
            None => names().nth(default_metric(names(), lacks_rates)).unwrap_or_default().into(),
        };
        let mut sums = UploadSums::on_top_of(pushed);
        // The latest comes first, so that the sum has its paths and its line numbers.
        for upload in uploads.iter().rev() {
            let sources = self.store.source_texts(&upload.id).await?;
            let mut tags: Tags = serde_json::from_str(&upload.tags)?;
            tags.entry("source".into()).or_insert_with(|| upload.name.clone());
            let request = Request::plain(self.store.load(&upload.id).await?, Params::default());
            let _turn = self.runner.long_turn().await?;
            sums = spawn_blocking(move || sums.add(&request, &tags, sources).map(|()| sums)).await??;
            let limit = self.options.allowance.view_memory;
            if sums.bytes() as u64 > limit {
                return Err(Overrun::Memory(limit).into());
            }
        }
        let (mut roll_up, sources) = sums.finish();
        if roll_up.parts.values().all(|part| part.rows.is_empty()) {
            return Err(ApiError::not_found(
                "no sample has these tags in this range of time; a range takes in no merges",
            ));
        }
        let times = uploads.iter().map(|upload| upload.time..upload.time + 1).chain(bounds);
        let bounds = times.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let metadata =
            BTreeMap::from([("since".into(), timestamp(bounds.start)), ("until".into(), timestamp(bounds.end))]);
        let about = File { metadata, default_metric, warnings, ..File::default() };
        let finish = move || (format!("{:032x} {about:?}", roll_up.digest()), roll_up.into_file(about));
        let (digest, bytes) = spawn_blocking(finish).await?;
        let merge = NewMerge { uploads: uploads.into_iter().map(|upload| upload.id).collect(), ..NewMerge::default() };
        Ok(SummedFile { bytes, bounds, merge, digest, sources })
    }
}

/// `shop region=eu, 2026-01-31 12:00 to 13:00 UTC`
pub fn range_name(tags: &[String], bounds: &Range<i64>) -> String {
    let tags: Vec<&str> = tags.iter().map(|tag| tag.strip_prefix("service_name=").unwrap_or(tag)).collect();
    let [since, until] =
        [bounds.start, bounds.end].map(|time| timestamp(time)[.."YYYY-MM-DD hh:mm".len()].replace('T', " "));
    let until = until.strip_prefix(&since[.."YYYY-MM-DD ".len()]).unwrap_or(&until);
    let subject = if tags.is_empty() { "all".into() } else { tags.join(" ").replace(char::is_control, "") };
    format!("{subject:.200}, {since} to {until} UTC")
}
