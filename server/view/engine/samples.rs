//! The first stage of a view: which samples count on each side, and which frames the filters hide.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use foldhash::HashSet;

use super::loaded::{LoadId, LoadedProfile, MaskKey};
use super::request::Request;
use super::tables::caches::cached;
use super::tables::fanout::Fanouts;
use super::tables::identity::{Alignment, Identity};
use super::tables::labels::{Label, LabelChoice, LabelIndex, align_labels};
use super::tables::selection::{Selection, dropped_stacks, is_timed};
use super::tables::sides::SideId;
pub use super::tables::weights::Group;
use super::tables::weights::{Grouping, Weights, group_sets};
use super::time::steps::Steps;
use crate::budget::{Budget, Overrun};
use crate::filter::{Counterparts, Filter, FrameMask, Matcher, Preset, StackTest};
use crate::profile::code::places::Place;
use crate::profile::{FrameId, GPU_IDLE, Key, Metric, MetricId, Profile, Stacks, StringId, Unit};
use crate::symbol::Level;
use crate::view::error::ViewError;
use crate::view::query::params::{CountUnit, ParameterSet, Params, STEP, Stage};

/// One profile of a view, with the means to name its files and labels as the view shows them.
#[derive(Clone)]
pub struct ViewedProfile<'a> {
    pub id: SideId,
    pub loaded: &'a LoadedProfile,
    pub profile: &'a Profile,
    request: &'a Request,
    pub(super) alignment: Arc<Alignment>,
    /// It has `step`, `phase` and `category` only after [`Self::with_derived_labels`], since that splits every series.
    labels: Arc<LabelIndex>,
    /// See [`Self::paired_steps`]. It is filled by [`Self::with_derived_labels`].
    paired_steps: Arc<HashMap<String, String>>,
}

impl<'a> ViewedProfile<'a> {
    pub(super) fn all(request: &'a Request) -> Result<Vec<Self>, Overrun> {
        const STEPS_TO_ALIGN_A_FUNCTION: usize = 16;
        let main = &request.main;
        let align_with = |base: &Arc<LoadedProfile>| {
            main.alignments.get_or_compute(base.id, || {
                let function_count = main.profile.functions.len() + base.profile.functions.len();
                request.budget.announce(STEPS_TO_ALIGN_A_FUNCTION * function_count)?;
                let labels = align_labels((&main.profile, main.labels()), (&base.profile, base.labels()));
                Ok::<_, Overrun>(Alignment::new(&main.profile, &base.profile, labels))
            })
        };
        let alignment = request.base.as_ref().map(align_with).transpose()?.unwrap_or_default();
        let sides = [SideId::Main, SideId::Base].into_iter().zip(request.profiles());
        let viewed_profiles = sides.map(|(id, loaded)| Self {
            id,
            loaded,
            profile: &loaded.profile,
            request,
            alignment: alignment.clone(),
            labels: loaded.labels().clone(),
            paired_steps: Arc::default(),
        });
        Ok(viewed_profiles.collect())
    }

    pub fn steps(&self) -> Result<Arc<Steps>, Overrun> {
        self.loaded.steps(&self.request.params.steps, &self.request.budget)
    }

    pub fn with_derived_labels(self) -> Result<Self, Overrun> {
        let labels = self.loaded.derived_labels(&self.request.params.steps, &self.request.budget)?;
        Ok(Self { labels, paired_steps: Arc::new(self.paired_steps()?), ..self })
    }

    /// The numbers that this profile's steps have in the other profile of a comparison, where the two differ.
    pub fn paired_steps(&self) -> Result<HashMap<String, String>, Overrun> {
        let Some(other) = self.other_profile() else { return Ok(HashMap::default()) };
        Ok(self.steps()?.renumbered_as(&*other.steps(&self.request.params.steps, &self.request.budget)?))
    }

    fn paired_step(&self, label: Label) -> Option<&str> {
        let paired = self.paired_steps.get(self.label_text(label.value))?;
        (self.label_text(label.key) == STEP).then_some(paired)
    }

    /// The view's steps, if the metric is the devices' idle time.
    fn steps_for(&self, metric: MetricId) -> Result<Option<Arc<Steps>>, Overrun> {
        let is_idle_time = self.profile.metrics[metric.index()].name == GPU_IDLE && self.profile.has_devices();
        is_idle_time.then(|| self.steps()).transpose()
    }

    /// A label's key or value.
    pub fn label_text(&self, id: StringId) -> &str {
        self.labels.text(self.profile, id)
    }

    /// The samples of `metric` that have the view's labels, lie in its time range and pass the tests.
    pub fn select<'t>(
        &self,
        metric: MetricId,
        tests: impl IntoIterator<Item = &'t StackTest>,
    ) -> Result<Selection<'_>, Overrun> {
        let Self { profile, request, .. } = *self;
        Ok(Selection {
            profile,
            label_index: &self.labels,
            metric,
            labels: self.choose_labels(self.chosen_labels()),
            // A metric that has no times at all is shown whole, with a warning.
            range: if is_timed(profile, metric) { request.params.range() } else { None },
            dropped: dropped_stacks(&profile.stacks, tests, &request.budget)?,
            steps: self.steps_for(metric)?,
            factor: self.unit_of(metric).1,
        })
    }

    /// A metric's unit in this view, and the factor that converts its values.
    fn unit_of(&self, metric: MetricId) -> (Unit, f64) {
        match (self.profile.metrics[metric.index()].unit, self.request.params.unit) {
            (Unit::Count, Some(stated)) => Unit::parse(CountUnit::NAMES[stated as usize]),
            (unit, _) => (unit, 1.0),
        }
    }

    pub fn chosen_labels(&self) -> impl Iterator<Item = &'a (String, String)> + use<'a> {
        self.request.params.labels_of(self.id == SideId::Base)
    }

    /// The values that the view chooses of a key, on this side.
    pub fn label_values<'k>(&self, key: &'k str) -> impl Iterator<Item = &'a str> + use<'a, 'k> {
        self.chosen_labels().filter(move |(chosen_key, _)| chosen_key == key).map(|(_, value)| value.as_str())
    }

    /// The other profile of a comparison.
    fn other_profile(&self) -> Option<&'a LoadedProfile> {
        match self.id {
            SideId::Main => self.request.base.as_deref(),
            SideId::Base => Some(&self.request.main),
        }
    }

    fn counterpart(&self) -> Option<LoadId> {
        self.other_profile().map(|other| other.id)
    }

    /// A label's value as the view shows it. A thread or a step of the base is shown under the name of its counterpart in the
    /// main profile.
    pub fn shown_value(&self, label: Label) -> &str {
        match (self.id, self.alignment.labels.get(&label)) {
            (SideId::Base, Some(&in_main)) => self.request.main.profile.text(in_main),
            (SideId::Base, None) => self.paired_step(label).unwrap_or_else(|| self.label_text(label.value)),
            (SideId::Main, _) => self.label_text(label.value),
        }
    }

    /// Resolves the `label` parameters for this profile. A thread's name in either profile chooses that thread in both,
    /// so a view means the same when its sides are swapped.
    pub fn choose_labels(&self, labels: impl Iterator<Item = &'a (String, String)>) -> LabelChoice {
        let base_values: HashMap<StringId, &str> = match (self.id, &self.request.base) {
            (SideId::Main, Some(base)) => self
                .alignment
                .labels
                .iter()
                .map(|(label, &in_main)| (in_main, base.profile.text(label.value)))
                .collect(),
            _ => HashMap::default(),
        };
        let other_value = |label: Label| {
            base_values
                .get(&label.value)
                .copied()
                .or(self.paired_step(label))
                .unwrap_or_else(|| self.shown_value(label))
        };
        LabelChoice::new(labels, self.profile, &self.labels, other_value)
    }

    /// Two presets with equal keys have the same mask.
    fn mask_key(&self, preset: &Preset) -> MaskKey {
        let depends_on_counterpart = preset.all_filters().any(Filter::looks_at_counterparts);
        let counterpart = if depends_on_counterpart { self.counterpart() } else { None };
        let own = if preset.all_filters().any(Filter::looks_at_origins) {
            self.request.params.own.clone()
        } else {
            Vec::new()
        };
        MaskKey { fingerprint: preset.fingerprint(), counterpart, own }
    }

    pub fn matcher(&self) -> Matcher<'_> {
        Matcher {
            profile: self.profile,
            counterparts: self,
            own: &self.request.params.own,
            budget: &self.request.budget,
        }
    }

    pub fn mask(&self, preset: &Preset) -> Result<Arc<FrameMask>, ViewError> {
        let key = self.mask_key(preset);
        if key.counterpart.is_none()
            && key.own.is_empty()
            && let Some(stored) = self.loaded.stored_masks.iter().find(|stored| stored.fingerprint == key.fingerprint)
        {
            return Ok(Arc::clone(&stored.mask));
        }
        Ok(cached(&self.loaded.masks, key, || FrameMask::new(preset, &self.matcher()))?)
    }

    /// The identities at `level` of the function, file or binary that `key` names. Either profile may have the key. Only the
    /// key that namesakes once shared has several.
    fn identities_of(&self, key: Key, level: Level) -> Vec<Identity> {
        let of_side = |(side, loaded): (SideId, &LoadedProfile)| {
            let function = |frame| loaded.profile.function(frame);
            if let Some((place, frame)) = loaded.place_of(key) {
                return Some(vec![self.alignment.place_identity(side, function(frame), place)]);
            }
            let of_frames = loaded
                .frames_of(key)
                .map(|frame| self.alignment.function_identity(side, function(frame), level, key.position));
            Some(Vec::from_iter(of_frames)).filter(|identities| !identities.is_empty())
        };
        [SideId::Main, SideId::Base].into_iter().zip(self.request.profiles()).find_map(of_side).unwrap_or_default()
    }
}

impl Counterparts for ViewedProfile<'_> {
    /// A function's key matches all of the function's frames, and a line's key matches only that line.
    fn frames_like(&self, level: Level, keys: &[Key]) -> FixedBitSet {
        let wanted: HashSet<Identity> = keys.iter().flat_map(|&key| self.identities_of(key, level)).collect();
        let wants_places = wanted.iter().any(|identity| matches!(identity, Identity::Place(..)));
        let mut matches = FixedBitSet::with_capacity(self.profile.frames.len());
        for (index, frame) in self.profile.frames.iter().enumerate() {
            let function = &self.profile.functions[frame.function.index()];
            let is_wanted_at =
                |position| wanted.contains(&self.alignment.function_identity(self.id, function, level, position));
            let is_wanted_in = |place| wanted.contains(&self.alignment.place_identity(self.id, function, place));
            let is_in_wanted_place = || wants_places && (is_wanted_in(Place::File) || is_wanted_in(Place::Binary));
            matches.set(
                index,
                is_wanted_at(0) || is_wanted_at(frame.position(&self.profile.strings)) || is_in_wanted_place(),
            );
        }
        matches
    }

    fn shown_place(&self, place: Place, name: StringId) -> &str {
        match self.alignment.in_main(self.id, place, name) {
            Some(in_main) => self.request.main.profile.text(in_main),
            None => self.profile.text(name),
        }
    }
}

/// One profile under the view's metric and filters.
pub struct Side<'a> {
    pub viewed: ViewedProfile<'a>,
    pub metric: MetricId,
    /// The metric, in the unit that the view gives it.
    shown_metric: Metric,
    /// The metric's total in the whole profile.
    pub total: f64,
    /// One for each of [`Samples::presets`].
    pub masks: Vec<Arc<FrameMask>>,
    /// The frames that any of the masks hides.
    pub hidden: FixedBitSet,
    pub weights: Arc<Weights>,
    /// The factor by which `normalize` multiplies this side's weights.
    pub scale: f64,
    /// Two sides of one profile with equal fingerprints have the same weights and hide the same frames.
    pub(super) fingerprint: String,
}

impl<'a> Side<'a> {
    fn new(viewed: ViewedProfile<'a>, metric: MetricId, presets: &[Arc<Preset>]) -> Result<Self, ViewError> {
        let (loaded, params, budget) = (viewed.loaded, &viewed.request.params, &viewed.request.budget);
        let viewed = if params.reads_derived_labels() { viewed.with_derived_labels()? } else { viewed };
        let masks = presets.iter().map(|preset| viewed.mask(preset)).collect::<Result<Vec<_>, _>>()?;
        let mut hidden = FixedBitSet::with_capacity(viewed.profile.frames.len());
        masks.iter().for_each(|mask| hidden.union_with(&mask.hidden));

        let with_stack_tests = presets.iter().zip(&masks).filter(|(_, mask)| !mask.stack_tests.is_empty());
        let stack_filters: Vec<_> = with_stack_tests.map(|(preset, _)| viewed.mask_key(preset)).collect();
        let reads_labels = params.all_labels().next().is_some() || !params.groups.is_empty();
        let aligned_with = if reads_labels { viewed.counterpart() } else { None };
        let ((unit, factor), recorded) = (viewed.unit_of(metric), &viewed.profile.metrics[metric.index()]);
        let shown_metric = Metric { name: recorded.name.clone(), unit, total: recorded.total * factor };
        let total = match viewed.steps_for(metric)?.filter(|_| params.steps.is_some()) {
            Some(named_steps) => named_steps.idle_time(viewed.profile),
            None => shown_metric.total,
        };
        let chosen = params.fingerprint(ParameterSet::of(&[Stage::Selection, Stage::Groups], &[]));
        let has_base_labels = viewed.id == SideId::Base && !params.base_labels.is_empty();
        let key = format!("{:?}", (metric, factor, chosen, has_base_labels, aligned_with, stack_filters));
        let weights = cached(&loaded.weights, key.clone(), || {
            let selection = viewed.select(metric, masks.iter().flat_map(|mask| &mask.stack_tests))?;
            if params.groups.is_empty() {
                return Weights::new(&selection, budget);
            }
            let grouping = group_sets(&selection, &params.groups, |label| viewed.shown_value(label), budget)?;
            Weights::grouped(&selection, grouping, budget)
        })?;
        // The cache has room for trees of about the profile's size, and a grouped one can be far larger.
        if weights.total.len() > 2 * viewed.profile.stacks.len() + 10_000 {
            loaded.weights.remove(&key);
        }
        let fingerprint =
            format!("{key} {:?}", presets.iter().map(|preset| viewed.mask_key(preset)).collect::<Vec<_>>());
        Ok(Self { viewed, metric, shown_metric, total, masks, hidden, weights, scale: 1.0, fingerprint })
    }

    pub fn id(&self) -> SideId {
        self.viewed.id
    }

    pub fn profile(&self) -> &'a Profile {
        self.viewed.profile
    }

    pub fn metric(&self) -> &Metric {
        &self.shown_metric
    }

    /// The tree whose nodes index `weights`. With `group`, this is a copy of the profile's tree with the groups on top.
    #[inline]
    pub fn stacks(&self) -> &Stacks {
        self.weights.grouped_tree.as_ref().unwrap_or(&self.viewed.profile.stacks)
    }

    pub(super) fn fanouts(&self) -> Result<&Fanouts, Overrun> {
        let (weights, unique_functions) = (&self.weights, &self.viewed.loaded.indexes().unique_functions);
        if weights.fanouts.get().is_none() {
            self.viewed.request.budget.announce(2 * self.stacks().len() + self.profile().frames.len())?;
        }
        let find =
            || Fanouts::new(self.profile(), unique_functions, self.stacks(), &weights.total, weights.magnitude());
        Ok(weights.fanouts.get_or_init(find))
    }

    /// Whether a frame of [`Self::stacks`] stands for a group.
    #[inline]
    pub fn is_group(&self, frame: FrameId) -> bool {
        frame.index() >= self.viewed.profile.frames.len()
    }

    pub fn stack_tests(&self) -> impl Iterator<Item = &StackTest> + Clone {
        self.masks.iter().flat_map(|mask| &mask.stack_tests)
    }

    pub fn selection(&self) -> Result<Selection<'_>, Overrun> {
        self.selection_passing(self.stack_tests())
    }

    /// The selection with other stack tests than the view's.
    pub fn selection_passing<'t>(
        &self,
        tests: impl IntoIterator<Item = &'t StackTest>,
    ) -> Result<Selection<'_>, Overrun> {
        self.viewed.select(self.metric, tests)
    }

    /// The label sets of `selection`, by the view's groups. Without groups they all come under one empty combination.
    pub fn grouping<'s>(&self, selection: &Selection<'s>) -> Result<Grouping<'s>, Overrun> {
        let Request { params, budget, .. } = self.viewed.request;
        group_sets(selection, &params.groups, |label| self.viewed.shown_value(label), budget)
    }
}

pub struct Samples<'a> {
    pub request: &'a Request,
    pub params: &'a Params,
    pub budget: &'a Budget,
    /// The chosen presets, then each of the user's filters as a preset of its own.
    pub presets: Vec<Arc<Preset>>,
    pub main: Side<'a>,
    pub base: Option<Side<'a>>,
}

impl<'a> Samples<'a> {
    pub fn new(request: &'a Request) -> Result<Self, ViewError> {
        let validated = request.validate()?;
        let mut sides = ViewedProfile::all(request)?.into_iter().map(|viewed| {
            let metric = validated.metric[viewed.id];
            Side::new(viewed, metric, &validated.presets)
        });
        let main = sides.next().expect("every view has a main profile")?;
        let mut base = sides.next().transpose()?;
        if let Some(base) = &mut base
            && request.params.normalize
        {
            base.scale = scale_between(&main, base).unwrap_or(1.0);
        }
        Ok(Self { request, params: &request.params, budget: &request.budget, presets: validated.presets, main, base })
    }

    pub fn sides(&self) -> impl Iterator<Item = &Side<'a>> {
        [Some(&self.main), self.base.as_ref()].into_iter().flatten()
    }

    #[inline]
    pub fn side(&self, id: SideId) -> &Side<'a> {
        match (id, &self.base) {
            (SideId::Base, Some(base)) => base,
            _ => &self.main,
        }
    }

    pub fn base_scale(&self) -> f64 {
        self.base.as_ref().map_or(1.0, |base| base.scale)
    }

    /// `value` if the view compares two profiles.
    pub fn if_compared<T>(&self, value: impl FnOnce() -> T) -> Option<T> {
        self.base.is_some().then(value)
    }

    pub fn has_negatives(&self) -> bool {
        self.sides().any(|side| side.weights.has_negatives())
    }
}

/// The factor that scales the base to the main profile's total, or `None` if no positive factor does.
///
/// The factor comes from the totals of the whole profiles. If it came from the filtered totals, a view of a single
/// kernel would always show no change.
pub fn scale_between(main: &Side, base: &Side) -> Option<f64> {
    let scale = main.total / base.total;
    (scale.is_finite() && scale > 0.0).then_some(scale)
}
