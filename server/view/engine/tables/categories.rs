//! The category of each piece of device work, and the label that it gives. The user may add rules, so a view works this out,
//! and not the import.

use foldhash::HashMap;

use super::labels::{LabelIndex, LabelSet};
use crate::budget::{Budget, Overrun};
use crate::profile::gpu::categories::{Category, FirstRule};
use crate::profile::{DeviceActivity, Function, Kind, Profile, StackId, WorkClass};
use crate::view::query::params::CATEGORY;

/// For each stack that ends in a kernel.
pub struct Categories(Vec<Category>);

/// The first rules that the frames of a stack match.
#[derive(Clone, Copy)]
struct Matched {
    within: FirstRule,
    innermost_operator: FirstRule,
}

#[derive(Clone, Copy)]
enum Effect {
    None,
    Kernel(FirstRule),
    Operator(Matched),
    Module(FirstRule),
    /// Backward work sits under its forward operator. What it computes may be something else, as with checkpoints.
    Backward,
}

const NO_MATCH: Matched = Matched { within: FirstRule::NONE, innermost_operator: FirstRule::NONE };

fn effect_of(profile: &Profile, function: &Function) -> Effect {
    match (function.kind, profile.text(function.demangled)) {
        (Kind::Gpu, name) => Effect::Kernel(FirstRule::for_kernel(name)),
        (Kind::Span, name) if name.starts_with("autograd::engine") => Effect::Backward,
        (Kind::Span, name) if name.contains("::") => Effect::Operator(Matched {
            within: FirstRule::for_work_within(name),
            innermost_operator: FirstRule::for_innermost_operator(name),
        }),
        (Kind::Python, name) if name.starts_with("nn.Module: ") => Effect::Module(FirstRule::for_work_within(name)),
        _ => Effect::None,
    }
}

impl Categories {
    pub fn new(profile: &Profile, budget: &Budget) -> Result<Self, Overrun> {
        let effect = |function: &Function| budget.spend(256).map(|()| effect_of(profile, function));
        let (effects, stacks) = (profile.functions.iter().map(effect).collect::<Result<Vec<_>, _>>()?, &profile.stacks);
        budget.spend(2 * stacks.len())?;
        let (mut matched, mut categories) = (vec![NO_MATCH; stacks.len()], vec![Category::Other; stacks.len()]);
        for node in 1..stacks.len() {
            let above = matched[stacks.parent[node].index()];
            matched[node] = match effects[profile.frames[stacks.frame[node].index()].function.index()] {
                Effect::None => above,
                Effect::Backward => NO_MATCH,
                Effect::Operator(own) => Matched { within: above.within.min(own.within), ..own },
                Effect::Module(rule) => Matched { within: above.within.min(rule), ..above },
                Effect::Kernel(rule) => {
                    categories[node] = rule.min(above.within).min(above.innermost_operator).category();
                    above
                }
            };
        }
        Ok(Self(categories))
    }

    #[inline]
    pub fn of(&self, stack: StackId, activity: &DeviceActivity) -> Category {
        match activity.class {
            WorkClass::Compute { .. } => self.0[stack.index()],
            WorkClass::Communication(_) => Category::Communication,
            WorkClass::Copy { .. } => Category::Copy,
        }
    }

    /// Splits the label sets of device work by category.
    pub fn label(&self, plain: &LabelIndex, profile: &Profile, budget: &Budget) -> Result<LabelIndex, Overrun> {
        let mut index = plain.without_sets();
        let key = index.find_key(profile, CATEGORY).unwrap_or_else(|| index.add_text(profile, CATEGORY.into()));
        let mut labels = HashMap::default();
        for set in &plain.sets {
            let series = set.series(profile);
            if !series.is_on_device() {
                index.sets.push(set.clone());
                continue;
            }
            budget.spend(8 * set.rows.as_ref().map_or(series.activities().len(), |rows| rows.len()))?;
            for (category, part) in
                set.split_rows(profile, |row| self.of(series.stacks()[row], &series.activities()[row]))
            {
                let label =
                    *labels.entry(category).or_insert_with(|| index.add_value(profile, key, category.name().into()));
                budget.hold(size_of::<LabelSet>())?;
                index.sets.push(LabelSet { category: Some(label), ..part });
            }
        }
        Ok(index)
    }
}
