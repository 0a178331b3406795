//! The services that push, as the home page lists them.

use std::collections::BTreeMap;

use super::blocks::{lacks_rate, parse_totals};
use crate::import::formats::rollup::block::{MetricTotals, Resolution};
use crate::store::{Store, StoreError};

/// The metrics that a history of pushes opens on, if it has one of them.
const PREFERRED_METRICS: [&str; 3] = ["cpu", "wall", "samples"];
const CHARTED_SECONDS: i64 = 24 * 3600;

pub struct Service {
    pub name: String,
    /// The end of its latest minute.
    pub until: i64,
    /// Its default metric in its latest day, by spans of ten minutes. A gauge is each span's average.
    pub recent: Option<MetricTotals>,
}

/// The index of the metric that a history of pushes opens on. With `lacks_rates`, only `samples` has all of the pushes.
pub fn default_metric<'a>(names: impl Iterator<Item = &'a str> + Clone, lacks_rates: bool) -> usize {
    let mut preferred = lacks_rates.then_some("samples").into_iter().chain(PREFERRED_METRICS);
    preferred.find_map(|wanted| names.clone().position(|name| name == wanted)).unwrap_or(0)
}

impl Store {
    /// The names of those that pushed last, in alphabetical order, each with the end of its latest minute.
    pub async fn latest_services(&self, limit: usize) -> Result<Vec<(String, i64)>, StoreError> {
        let select =
            sqlx::query_as("SELECT service, MAX(until) FROM push_blocks GROUP BY service ORDER BY 2 DESC, 1 LIMIT $1");
        let mut latest: Vec<(String, i64)> = select.bind(limit as i64).fetch_all(&self.database.read).await?;
        latest.sort();
        Ok(latest)
    }

    pub async fn services(&self, limit: usize) -> Result<Vec<Service>, StoreError> {
        let mut services = Vec::new();
        for (name, until) in self.latest_services(limit).await? {
            let select = sqlx::query_scalar("SELECT totals FROM push_blocks WHERE service = $1 AND until > $2");
            let blocks: Vec<String> =
                select.bind(&name).bind(until - CHARTED_SECONDS).fetch_all(&self.database.read).await?;
            services.push(Service { name, until, recent: sum_default_metric(&blocks) });
        }
        Ok(services)
    }
}

fn sum_default_metric(blocks: &[String]) -> Option<MetricTotals> {
    let blocks: Vec<Vec<MetricTotals>> = blocks.iter().map(|json| parse_totals(json)).collect();
    let (lacks_rates, metrics) =
        (blocks.iter().any(|block| lacks_rate(block)), Vec::from_iter(blocks.iter().flatten()));
    let chosen = metrics.get(default_metric(metrics.iter().map(|metric| metric.name.as_str()), lacks_rates))?;
    let divisor = if chosen.is_gauge { Resolution::MINUTES.coarse as f64 } else { 1.0 };
    let mut totals = BTreeMap::new();
    for (&start, total) in metrics.iter().filter(|metric| metric.name == chosen.name).flat_map(|metric| &metric.totals)
    {
        *totals.entry(start).or_default() += total / divisor;
    }
    Some(MetricTotals { name: chosen.name.clone(), unit: chosen.unit.clone(), is_gauge: chosen.is_gauge, totals })
}
