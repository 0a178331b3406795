//! What each preset would do to a profile.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use serde::Serialize;
use utoipa::ToSchema;

use super::Report;
use super::summary::Summary;
use crate::filter::Preset;
use crate::profile::{Amount, MetricId};
use crate::view::engine::samples::Samples;
use crate::view::engine::tables::selection::dropped_stacks;
use crate::view::{Params, Request, ViewError};

pub static REPORT: Report<Effects> = Report::new(
    "presets",
    "Get what each preset would do to the profile\n\n\
     Each is judged alone: the view's presets and filters do not count, but its labels and time range do.",
    "An effect for each preset",
    |request, _| presets(request),
)
.with_id("effects");

#[derive(Serialize, ToSchema)]
pub struct Effects {
    #[serde(flatten)]
    pub summary: Summary,
    /// How many distinct functions the profile has.
    pub frames: usize,
    pub presets: Vec<Effect>,
}

#[derive(Serialize, ToSchema)]
pub struct Effect {
    pub key: String,
    /// The distinct functions that the preset hides, or that its stack filters match.
    pub frames: usize,
    /// The weight, out of `matched`, of the samples that lose a frame or are left out.
    pub weight: Amount,
    /// The share of all frames that it hides, each counted by the weight of its stacks.
    pub hidden_share: f64,
    /// The share of `matched` that it leaves out.
    pub dropped_share: f64,
    /// True if these are the figures of the base, since the preset does nothing to the profile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_of_base: bool,
}

/// In a comparison, a preset that does nothing to the profile is judged on the base.
pub fn presets(request: &Request) -> Result<Effects, ViewError> {
    let metric = request.validate_fully()?.metric;
    let mut effects = effects_on(&Request { base: None, ..request.clone() }, metric.main)?;
    if let Some(base) = &request.base {
        let on_base = effects_on(&Request { main: base.clone(), base: None, ..request.clone() }, metric.base)?;
        for (effect, on_base) in effects.presets.iter_mut().zip(on_base.presets) {
            if effect.hidden_share + effect.dropped_share == 0.0 && on_base.frames > 0 {
                *effect = Effect { is_of_base: true, ..on_base };
            }
        }
    }
    Ok(effects)
}

/// Each preset is judged alone. Only the view's metric, labels, time range and own packages count.
fn effects_on(request: &Request, metric: MetricId) -> Result<Effects, ViewError> {
    let main = &request.main;
    let Params { mut labels, steps, from, to, own, detail, .. } = request.params.clone();
    // A label or a step's name may be known only to the base.
    let alone = |params: Params| Request { base: None, ..request.with_params(params) };
    let steps =
        steps.filter(|name| alone(Params { steps: Some(name.clone()), ..Params::default() }).validate().is_ok());
    let derived_keys: Vec<&str> = alone(Params { steps: steps.clone(), ..Params::default() }).derived_keys().collect();
    labels.retain(|(key, _)| {
        main.labels().find_key(&main.profile, key).is_some() || derived_keys.contains(&key.as_str())
    });
    let metric = Some(main.profile.metrics[metric.index()].name.clone());
    let request = alone(Params { metric, labels, steps, from, to, own, detail, ..Params::default() });
    let samples = Samples::new(&request)?;
    let presets = request.catalog.par_iter().map(|preset| effect(&samples, preset)).collect::<Result<_, _>>()?;
    Ok(Effects { summary: Summary::new(&samples)?, frames: main.profile.functions.len(), presets })
}

pub(super) fn effect(samples: &Samples, preset: &Preset) -> Result<Effect, ViewError> {
    let (profile, weights) = (samples.main.profile(), &samples.main.weights);
    let (stacks, magnitude, mask) = (&profile.stacks, weights.magnitude(), samples.main.viewed.mask(preset)?);
    let touched_frames = mask.stack_tests.iter().flat_map(|test| test.matches.ones()).chain(mask.hidden.ones());
    let touched_functions: FixedBitSet = touched_frames.map(|frame| profile.frames[frame].function.index()).collect();
    let dropped = dropped_stacks(stacks, &mask.stack_tests, samples.budget)?;
    let mut effect = Effect {
        key: preset.key.clone(),
        frames: touched_functions.count_ones(..),
        weight: Amount(0.0),
        hidden_share: 0.0,
        dropped_share: 0.0,
        is_of_base: false,
    };
    if mask.hidden.is_clear() && dropped.is_clear() {
        return Ok(effect);
    }
    samples.budget.spend(stacks.len())?;
    let (mut all_magnitude, mut hidden_magnitude, mut dropped_magnitude) = (0.0, 0.0, 0.0);
    // The end of the subtree of the latest outermost hidden node. Nodes before this end have a hidden frame in their
    // stacks.
    let mut hidden_until = 0;
    for (node, frame) in stacks.frame.iter().enumerate().skip(1) {
        all_magnitude += magnitude[node];
        if mask.hidden[frame.index()] {
            hidden_magnitude += magnitude[node];
            hidden_until = hidden_until.max(stacks.end[node].index());
        }
        if dropped[node] {
            dropped_magnitude += weights.self_weight[node].abs();
        }
        if dropped[node] || node < hidden_until {
            effect.weight.0 += weights.self_weight[node];
        }
    }
    let share = |part: f64, whole: f64| if whole > 0.0 { (part / whole).min(1.0) } else { 0.0 };
    effect.hidden_share = share(hidden_magnitude, all_magnitude);
    effect.dropped_share = share(dropped_magnitude, magnitude[0]);
    Ok(effect)
}
