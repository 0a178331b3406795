//! Ways to look at a profile. A view never changes one, and never knows its format.

pub mod activity;
mod chart;
pub mod connections;
mod csv;
mod detail;
pub mod effects;
mod error;
pub mod flamegraph;
pub mod graph;
mod identity;
pub mod kernels;
pub mod labels;
mod open;
pub mod params;
mod search;
mod shown;
pub mod summary;
pub mod table;
pub mod timeline;
mod weights;

#[cfg(test)]
mod tests;

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

pub use crate::profile::Amount;
pub(crate) use detail::leveled;
pub use detail::{Detail, Field};
pub use error::ViewError;
use identity::{Identities, Identity};
pub use open::Open;
pub use params::Params;
use params::Rows;
use shown::Shown;
pub use shown::{FrameInfo, ShownId};
use weights::{Selection, Weights, passing_stacks};

use crate::filter::{Preset, Verdict};
use crate::limits::ViewLimits;
use crate::profile::{Metric, MetricId, Profile, Stacks};

/// All that a view is made from.
pub struct Request {
    pub main: Arc<Open>,
    pub base: Option<Arc<Open>>,
    pub params: Params,
    /// The presets that `params` may name.
    pub catalog: Vec<Arc<Preset>>,
    pub limits: ViewLimits,
}

/// One profile of a view. A comparison has the base as a second.
struct Side<'a> {
    open: &'a Open,
    metric: MetricId,
    verdicts: Vec<Arc<Verdict>>,
    weights: Arc<Weights>,
    /// What each frame of `stacks()` becomes.
    shown: Vec<ShownId>,
    /// What `normalize` multiplies its weights by.
    scale: f64,
}

pub struct View<'a> {
    pub params: &'a Params,
    request: &'a Request,
    rows: Rows,
    /// The chosen presets, then each of the user's filters as one.
    rules: Vec<Arc<Preset>>,
    sides: Vec<Side<'a>>,
    identities: Identities<'a>,
    shown: Vec<Shown>,
    index: HashMap<Identity, ShownId>,
}

impl Request {
    pub fn view(&self) -> Result<View<'_>, ViewError> {
        self.view_by(Rows::Function)
    }

    fn view_by(&self, rows: Rows) -> Result<View<'_>, ViewError> {
        let params = &self.params;
        let rows = if params.lines && rows == Rows::Function { Rows::Line } else { rows };
        let (rules, metrics) = self.check(params)?;
        let identities = Identities::new(self.opens().map(|open| &open.profile).collect());
        let mut sides: Vec<Side> = (self.opens().zip(metrics).enumerate())
            .map(|(at, (open, metric))| {
                let keys = |level, keys: &_| identities.like(at, level, keys);
                let verdicts = rules.par_iter().map(|rule| open.verdict(rule, &keys)).collect();
                Side::new(open, metric, params, &rules, verdicts)
            })
            .collect();
        if let [main, base] = &mut sides[..]
            && params.normalize
            && base.weights.total[0] != 0.0
        {
            base.scale = main.weights.total[0] / base.weights.total[0];
        }
        let (shown, index) = shown::assign(&mut sides, &identities, params, rows);
        Ok(View { params, request: self, rows, rules, sides, identities, shown, index })
    }

    fn opens(&self) -> impl Iterator<Item = &Open> {
        [Some(&*self.main), self.base.as_deref()].into_iter().flatten()
    }

    /// Whether `params` fit these profiles. Gives their rules, and the metric of each side.
    pub fn check(&self, params: &Params) -> Result<(Vec<Arc<Preset>>, Vec<MetricId>), ViewError> {
        for key in params.groups.iter().chain(params.labels.iter().map(|(key, _)| key)) {
            let keys = || self.opens().flat_map(|open| labels::keys(&open.profile));
            if !keys().any(|known| known == key) {
                let valid: std::collections::BTreeSet<&str> = keys().collect();
                return Err(ViewError::unknown(
                    "unknown_label",
                    format_args!("no sample has the label {key:?}"),
                    valid,
                ));
            }
        }
        Ok((rules(params, &self.catalog, self.limits)?, self.metrics(params)?))
    }

    fn metrics(&self, params: &Params) -> Result<Vec<MetricId>, ViewError> {
        let main = &self.main.profile;
        let names = |profile: &Profile| profile.metrics.iter().map(|metric| metric.name.clone()).collect::<Vec<_>>();
        let asked = params.metric.as_ref().map(|name| {
            let unknown = || {
                ViewError::unknown("unknown_metric", format_args!("the profile has no metric {name:?}"), names(main))
            };
            main.metric(name).ok_or_else(unknown)
        });
        let asked = asked.transpose()?;
        let Some(base) = self.base.as_ref().map(|base| &base.profile) else {
            return Ok(vec![asked.unwrap_or(main.default_metric)]);
        };
        let paired = |id: MetricId| {
            let Metric { name, unit, .. } = &main.metrics[id.index()];
            base.metric(name).filter(|other| base.metrics[other.index()].unit == *unit).map(|other| vec![id, other])
        };
        let any =
            || [main.default_metric].into_iter().chain((0..main.metrics.len()).map(MetricId::at)).find_map(paired);
        asked.map_or_else(any, paired).ok_or_else(|| {
            let (ours, theirs) = (names(main).join(", "), names(base).join(", "));
            let lack = params.metric.as_ref().map_or("no metric".into(), |name| format!("no metric {name:?}"));
            let message =
                format!("the two profiles have {lack} in common: this one has {ours}, and the base has {theirs}");
            ViewError::new("no_common_metric", message)
        })
    }
}

/// The presets that `params` choose from `catalog`, then their own filters.
pub fn rules(params: &Params, catalog: &[Arc<Preset>], limits: ViewLimits) -> Result<Vec<Arc<Preset>>, ViewError> {
    if params.filters.len() > limits.max_filters {
        let message = format!("a view takes at most {} filters; --max-filters raises the limit", limits.max_filters);
        return Err(ViewError::new("too_many_filters", message));
    }
    let presets = params.presets.iter().map(|key| {
        catalog.iter().find(|preset| preset.key == *key).cloned().ok_or_else(|| {
            ViewError::unknown(
                "unknown_preset",
                format_args!("there is no preset {key:?}"),
                catalog.iter().map(|preset| &preset.key),
            )
        })
    });
    presets.chain(params.filters.iter().map(|filter| Ok(Arc::new(Preset::of(filter.clone()))))).collect()
}

impl<'a> Side<'a> {
    fn new(
        open: &'a Open,
        metric: MetricId,
        params: &Params,
        rules: &[Arc<Preset>],
        verdicts: Vec<Arc<Verdict>>,
    ) -> Self {
        let weigh = || {
            Arc::new(Weights::new(&open.profile, &selection(&open.profile, metric, params, &verdicts), &params.groups))
        };
        let stack_rules = || rules.iter().zip(&verdicts).filter(|(_, verdict)| !verdict.stack_tests.is_empty());
        let weights = if stack_rules().any(|(rule, _)| rule.has_keys()) && params.base.is_some() {
            weigh()
        } else {
            let filters: Vec<String> = stack_rules().map(|(rule, _)| rule.fingerprint()).collect();
            let key = format!("{:?}", (metric, &params.labels, params.range(), &params.groups, filters));
            open::cached(&open.weights, key, weigh)
        };
        Self { open, metric, verdicts, weights, shown: Vec::new(), scale: 1.0 }
    }

    fn profile(&self) -> &'a Profile {
        &self.open.profile
    }

    /// The tree that `weights` is about.
    fn stacks(&self) -> &Stacks {
        self.weights.grouped.as_ref().unwrap_or(&self.open.profile.stacks)
    }

    fn shown_at(&self, node: usize) -> ShownId {
        self.shown[self.stacks().frame[node].index()]
    }

    fn selection<'p>(&self, params: &'p Params) -> Selection<'p> {
        selection(self.profile(), self.metric, params, &self.verdicts)
    }
}

fn is_timed(profile: &Profile, metric: MetricId) -> bool {
    profile.series.iter().any(|series| series.is_timed() && series.column(metric).is_some())
}

fn selection<'p>(profile: &Profile, metric: MetricId, params: &'p Params, verdicts: &[Arc<Verdict>]) -> Selection<'p> {
    let stacks = passing_stacks(&profile.stacks, verdicts.iter().flat_map(|verdict| &verdict.stack_tests));
    Selection { metric, labels: &params.labels, range: params.range().filter(|_| is_timed(profile, metric)), stacks }
}

impl View<'_> {
    pub fn metric(&self) -> &Metric {
        &self.sides[0].profile().metrics[self.sides[0].metric.index()]
    }

    pub fn is_comparison(&self) -> bool {
        self.sides.len() > 1
    }

    /// `value` if the view compares two profiles.
    fn compared<T>(&self, value: impl FnOnce() -> T) -> Option<T> {
        self.is_comparison().then(value)
    }
}
