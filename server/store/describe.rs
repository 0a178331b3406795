//! What is stored beside a model, so that describing a profile never opens one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::limits::ViewLimits;
use crate::profile::{Metric, StringId};
use crate::view::table::Window;
use crate::view::{Amount, Detail, Open, Params, Request, ViewError, labels};

const MAX_LISTED: usize = 100;
const TOP_FUNCTIONS: usize = 10;

#[derive(Default, Serialize, Deserialize)]
pub struct Outline {
    pub metrics: Vec<Metric>,
    pub default_metric: String,
    pub warnings: Vec<String>,
    pub devices: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Details {
    pub labels: BTreeMap<String, Vec<String>>,
    pub binaries: Vec<String>,
    pub metadata: BTreeMap<String, String>,
    pub top: Vec<TopFunction>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TopFunction {
    pub name: String,
    #[serde(rename = "self")]
    pub own: Amount,
    pub total: Amount,
}

pub fn describe(open: &Arc<Open>) -> Result<(Outline, Details), ViewError> {
    let profile = &open.profile;
    let outline = Outline {
        metrics: profile.metrics.clone(),
        default_metric: profile.metrics[profile.default_metric.index()].name.clone(),
        warnings: profile.about.warnings.clone(),
        devices: profile.about.devices.clone(),
    };
    let params = Params { detail: Detail::Basic, ..Params::default() };
    let request =
        Request { main: open.clone(), base: None, params, catalog: Vec::new(), limits: ViewLimits::default() };
    let rows = request.table(&Window { limit: TOP_FUNCTIONS, ..Window::default() })?.rows;
    let paths: BTreeSet<StringId> = profile.functions.iter().map(|function| function.path).collect();
    let mut binaries: Vec<String> = paths.range(StringId(1)..).map(|&path| profile.text(path).into()).collect();
    binaries.sort_unstable();
    let details = Details {
        labels: labels::values(profile)
            .into_iter()
            .map(|(key, values)| (key, values.into_iter().take(MAX_LISTED).collect()))
            .collect(),
        binaries,
        metadata: profile.about.metadata.clone(),
        top: rows.into_iter().map(|row| TopFunction { name: row.frame.name, own: row.own, total: row.total }).collect(),
    };
    Ok((outline, details))
}
