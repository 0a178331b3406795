//! All that a view is made from, and whether its parameters fit its profiles.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::loaded::LoadedProfile;
use super::tables::sides::BySide;
use super::time::step_ranges::match_name;
use crate::binary::Disassembly;
use crate::budget::Budget;
use crate::filter::Preset;
use crate::limits::ViewLimits;
use crate::profile::{INUSE_SPACE, Kind, Metric, MetricId, Profile};
use crate::view::error::{ViewError, list_choices};
use crate::view::query::detail::Detail;
use crate::view::query::params::{CATEGORY, PHASE, Params, STEP};

#[derive(Clone)]
pub struct Request {
    pub main: Arc<LoadedProfile>,
    pub base: Option<Arc<LoadedProfile>>,
    pub params: Params,
    /// The presets that `params` may name.
    pub catalog: Vec<Arc<Preset>>,
    /// The source file that a report has asked for, if it is attached.
    pub sources: Arc<BySide<Option<SourceText>>>,
    /// The instructions that a report has asked for, if their binary is at hand.
    pub code: Option<Arc<Disassembly>>,
    pub limits: ViewLimits,
    pub budget: Arc<Budget>,
}

/// A file that is attached to a profile.
#[derive(Clone)]
pub struct SourceText {
    /// The path under which it is attached.
    pub path: String,
    pub text: String,
    /// Whether it was last changed after the recording.
    pub is_newer: bool,
}

/// The parameters, with their names looked up.
pub struct Validated {
    /// The chosen presets, then each of the user's filters as a preset of its own.
    pub presets: Vec<Arc<Preset>>,
    pub metric: BySide<MetricId>,
}

impl Request {
    /// A view of one profile, without presets and without a budget.
    pub fn plain(main: Arc<LoadedProfile>, params: Params) -> Self {
        let budget = Arc::new(Budget::unlimited());
        Self {
            main,
            base: None,
            params,
            catalog: Vec::new(),
            sources: Arc::default(),
            code: None,
            limits: ViewLimits::default(),
            budget,
        }
    }

    /// The same profiles, looked at another way.
    pub fn with_params(&self, params: Params) -> Self {
        Self { params, ..self.clone() }
    }

    pub fn at_detail(&self, detail: Detail) -> Self {
        self.with_params(Params { detail, ..self.params.clone() })
    }

    pub fn profiles(&self) -> impl Iterator<Item = &LoadedProfile> {
        [Some(&*self.main), self.base.as_deref()].into_iter().flatten()
    }

    pub fn validate(&self) -> Result<Validated, ViewError> {
        self.profiles().try_for_each(|loaded| loaded.prepare_labels(&self.budget))?;
        self.check_step_name()?;
        self.check_label_keys()?;
        Ok(Validated { presets: chosen_presets(&self.params, &self.catalog, self.limits)?, metric: self.metrics()? })
    }

    /// [`Self::validate`], and the faults that otherwise show only once frames are matched.
    pub fn validate_fully(&self) -> Result<Validated, ViewError> {
        let validated = self.validate()?;
        self.params.filters.iter().try_for_each(|filter| filter.compile(&self.budget))?;
        Ok(validated)
    }

    fn check_step_name(&self) -> Result<(), ViewError> {
        let Some(wanted) = &self.params.steps else { return Ok(()) };
        let traced = || self.profiles().map(|loaded| &loaded.profile).filter(|profile| profile.has_calls());
        let functions =
            || traced().flat_map(|profile| profile.functions.iter().map(move |function| (profile, function)));
        if functions().any(|(profile, function)| match_name(profile, function, wanted).is_some()) {
            return Ok(());
        }
        let ranges = functions().filter(|(_, function)| function.kind == Kind::Span);
        let names: BTreeSet<&str> = ranges.map(|(profile, function)| profile.text(function.name)).collect();
        Err(ViewError::unknown(
            "unknown_steps",
            format_args!("steps: the profile has no range or call named {wanted:?}"),
            names,
        ))
    }

    /// The keys of the labels that a view works out.
    pub fn derived_keys(&self) -> impl Iterator<Item = &'static str> + Clone {
        let marked = || self.profiles().flat_map(|loaded| &loaded.profile.steps);
        let has_steps = self.params.steps.is_some() || marked().next().is_some();
        let has_phases = self.params.steps.is_some() || marked().any(|step| step.batch.is_some());
        let has_categories = self.profiles().any(|loaded| loaded.profile.has_activities());
        [has_steps.then_some(STEP), has_phases.then_some(PHASE), has_categories.then_some(CATEGORY)]
            .into_iter()
            .flatten()
    }

    fn check_label_keys(&self) -> Result<(), ViewError> {
        let known = || {
            let keys = self.profiles().flat_map(|loaded| loaded.labels().keys().map(|key| loaded.profile.text(key)));
            keys.chain(self.derived_keys().map(|key| -> &str { key }))
        };
        let asked: BTreeSet<&String> =
            self.params.groups.iter().chain(self.params.all_labels().map(|(key, _)| key)).collect();
        for key in asked {
            self.budget.check()?;
            if !known().any(|known| known == key) {
                let problem = format_args!("no sample has the label {key:?}");
                return Err(ViewError::unknown("unknown_label", problem, known().collect::<BTreeSet<_>>()));
            }
        }
        Ok(())
    }

    fn metrics(&self) -> Result<BySide<MetricId>, ViewError> {
        let main = &self.main.profile;
        let asked = self.params.metric.as_ref().map(|name| {
            main.metric(name).ok_or_else(|| {
                let problem = format_args!("the profile has no metric {name:?}");
                ViewError::unknown("unknown_metric", problem, metric_names(main))
            })
        });
        let asked = asked.transpose()?;
        let Some(base) = self.base.as_ref().map(|base| &base.profile) else {
            return Ok(BySide { main: asked.unwrap_or(main.default_metric), base: MetricId::default() });
        };
        let candidates: Vec<MetricId> = match asked {
            Some(metric) => vec![metric],
            // Two snapshots of one process share their peak, and differ in what is live.
            None if main.about.format == "pytorch-memory" => main.metric(INUSE_SPACE).into_iter().collect(),
            None => [main.default_metric].into_iter().chain((0..main.metrics.len()).map(MetricId::at)).collect(),
        };
        for candidate in candidates {
            self.budget.spend(base.metrics.len())?;
            let Metric { name, unit, .. } = &main.metrics[candidate.index()];
            if let Some(in_base) = base.metric(name).filter(|other| base.metrics[other.index()].unit == *unit) {
                return Ok(BySide { main: candidate, base: in_base });
            }
        }
        let (ours, theirs) = (list_choices(metric_names(main)), list_choices(metric_names(base)));
        let lack = self.params.metric.as_ref().map_or("no metric".into(), |name| format!("no metric {name:?}"));
        let message = format!("the two profiles have {lack} in common: this one has {ours}, and the base has {theirs}");
        Err(ViewError::new("no_common_metric", message))
    }
}

fn metric_names(profile: &Profile) -> impl Iterator<Item = &str> {
    profile.metrics.iter().map(|metric| metric.name.as_str())
}

/// The presets that `params` choose from `catalog`, then each of their filters as a preset of its own.
pub fn chosen_presets(
    params: &Params,
    catalog: &[Arc<Preset>],
    limits: ViewLimits,
) -> Result<Vec<Arc<Preset>>, ViewError> {
    check_filter_count(params.filters.len(), limits)?;
    let presets = params.presets.iter().map(|key| {
        catalog.iter().find(|preset| preset.key == *key).cloned().ok_or_else(|| {
            let problem = format_args!("there is no preset {key:?}");
            ViewError::unknown("unknown_preset", problem, catalog.iter().map(|preset| &preset.key))
        })
    });
    presets.chain(params.filters.iter().map(|filter| Ok(Arc::new(Preset::of(filter.clone()))))).collect()
}

pub fn check_filter_count(count: usize, limits: ViewLimits) -> Result<(), ViewError> {
    if count > limits.max_filters {
        let message = format!("a view takes at most {} filters; --max-filters raises the limit", limits.max_filters);
        return Err(ViewError::new("too_many_filters", message));
    }
    Ok(())
}
