//! The reply of `/history`: the points, the heaviest functions in them, and the changes.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::changes::Change;
use super::names::FunctionName;
use super::table::{Point, Table};
use super::weights::FunctionWeight;
use crate::profile::Amount;
use crate::timestamp::timestamp;
use crate::view::reports::summary::MetricName;
use crate::view::{Detail, leveled};

const STACKED_FUNCTIONS: usize = 8;

leveled! {
    History {
        basic {
            /// Null if nothing matches.
            metric: Option<MetricName>,
            /// The bounds that were used, which for pushes are whole minutes or hours. Null if nothing matches.
            since: Option<String>,
            until: Option<String>,
            /// Oldest first.
            points: Vec<HistoryPoint>,
            /// False if there are fewer than four whole points, which cannot tell a change from noise.
            is_judged: bool,
            /// Largest first.
            changes: Vec<Change>,
        }
        normal {
            /// All that `metric` can be.
            metrics: Vec<MetricName>,
            /// The heaviest of those that `search` or `function` finds.
            functions: Vec<FunctionHistory>,
            warnings: Vec<String>,
        }
        verbose {}
    }
}

leveled! {
    #[schema(as = Point)]
    HistoryPoint {
        basic {
            #[schema(format = DateTime)]
            time: String,
            /// The upload's id. Null for a span of pushes.
            profile: Option<String>,
            /// After stack filters.
            total: Amount,
            /// With `search` or `function`: the weight of the stacks that hold what it finds.
            #[serde(skip_serializing_if = "Option::is_none")]
            found: Option<Amount>,
        }
        normal {
            /// The end of a span of pushes.
            until: String,
            /// True if pushes cover only a part of the span.
            is_partial: bool,
            /// An upload's name and tags.
            name: String,
            tags: BTreeMap<String, String>,
        }
        verbose {}
    }
}

#[derive(Serialize, ToSchema)]
pub struct FunctionHistory {
    #[serde(flatten)]
    function: FunctionName,
    /// Its self weight in each point.
    #[serde(rename = "self")]
    self_weights: Vec<Amount>,
}

pub fn points(table: &Table, detail: Detail) -> Vec<HistoryPoint> {
    let describe = |point: &Point| HistoryPoint {
        time: timestamp(point.time.start),
        profile: point.upload.as_ref().map(|upload| upload.id.clone()),
        total: Amount(point.weights.total),
        found: point.weights.found.map(Amount),
        until: detail.optional_field(|| point.upload.is_none().then(|| timestamp(point.time.end))),
        is_partial: detail.optional_field(|| point.is_partial.then_some(true)),
        name: detail.optional_field(|| Some(point.upload.as_ref()?.name.clone())),
        tags: detail.optional_field(|| Some(point.upload.as_ref()?.tags.clone())),
    };
    table.points.iter().map(describe).collect()
}

pub fn heaviest_functions(table: &Table, detail: Detail) -> Vec<FunctionHistory> {
    let points: Vec<&Point> = table.points.iter().collect();
    let wanted_self = |weights: &FunctionWeight| if weights.function.is_wanted { weights.self_weight } else { 0.0 };
    let functions = table.heaviest(&points, 0.0, STACKED_FUNCTIONS, wanted_self);
    let histories = table.series(&functions, &points).into_iter().map(|series| FunctionHistory {
        function: FunctionName::new(table.function(series.function), detail),
        self_weights: series.self_weights.into_iter().map(Amount).collect(),
    });
    histories.collect()
}
