//! What each preset would do to a profile.

use rayon::prelude::*;
use serde::Serialize;
use utoipa::ToSchema;

use super::summary::Summary;
use super::weights::passing_stacks;
use super::{Amount, View};
use crate::filter::Preset;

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
}

impl View<'_> {
    /// Judges each preset on its own, so the view should have no filters or groups.
    pub fn effects(&self) -> Effects {
        let presets = self.request.catalog.par_iter().map(|preset| self.effect(preset)).collect();
        Effects { summary: self.summary(), frames: self.sides[0].profile().functions.len(), presets }
    }

    fn effect(&self, preset: &Preset) -> Effect {
        let side = &self.sides[0];
        let (profile, weights, mass) = (side.profile(), &side.weights, side.weights.mass());
        let verdict = side.open.verdict(preset, &|level, keys| self.identities.like(0, level, keys));
        let mut touched = vec![false; profile.functions.len()];
        for marks in verdict.stack_tests.iter().map(|(_, matches)| matches).chain([&verdict.hidden]) {
            profile.frames.iter().zip(marks).for_each(|(frame, &mark)| touched[frame.function.index()] |= mark);
        }
        let frames = touched.into_iter().filter(|&touched| touched).count();
        let kept = passing_stacks(&profile.stacks, &verdict.stack_tests);
        let (mut weight, mut hidden, mut all, mut dropped, mut hidden_until) = (0.0, 0.0, 0.0, 0.0, 0);
        for node in (1..profile.stacks.len()).take_while(|_| frames > 0 || !kept.is_empty()) {
            all += mass[node];
            if verdict.hidden.get(profile.stacks.frame[node].index()) == Some(&true) {
                hidden += mass[node];
                hidden_until = hidden_until.max(profile.stacks.end[node].index());
            }
            let is_dropped = kept.get(node) == Some(&false);
            weight += if is_dropped || node < hidden_until { weights.own[node] } else { 0.0 };
            dropped += if is_dropped { weights.own[node].abs() } else { 0.0 };
        }
        let share = |part: f64, whole: f64| if whole > 0.0 { (part / whole).min(1.0) } else { 0.0 };
        let (hidden_share, dropped_share) = (share(hidden, all), share(dropped, mass[0]));
        Effect { key: preset.key.clone(), frames, weight: Amount(weight), hidden_share, dropped_share }
    }
}
