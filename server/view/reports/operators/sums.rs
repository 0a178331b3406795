//! Adds device work up by its outermost operator and that operator's shapes.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::budget::Overrun;
use crate::profile::gpu::categories::Category;
use crate::profile::{FrameId, LAUNCHES, NumberType, Profile};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::samples::{Group, Samples, Side};
use crate::view::engine::tables::sides::BySide;

/// The kernels of float32 products that have one of these in their names round their inputs to TF32.
const TF32_KERNELS: [&str; 5] = ["tf32", "TF32", "xf32", "tensorop_s1688", "_S_MX_"];
/// A copy with none of these in its name may cross a link, which is slower than the device's memory.
const COPIES_ON_DEVICE: [&str; 4] = ["DtoD", "Device -> Device", "Memset", "fillBuffer"];

/// One side's work in a row.
#[derive(Clone, Default)]
pub struct Sums {
    pub count: f64,
    pub total: f64,
    pub is_operator: bool,
    /// Each is the share of its calls' cost that the view has of their time.
    pub flops: f64,
    pub bytes: f64,
    pub number_type: Option<NumberType>,
    pub lacks_cost: bool,
    /// The time of each kernel.
    pub kernels: HashMap<(FrameId, Category), f64>,
}

impl Sums {
    fn kernel_names<'a>(&'a self, profile: &'a Profile) -> impl Iterator<Item = (&'a str, Category)> {
        self.kernels.keys().map(|&(frame, category)| (profile.text(profile.function(frame).demangled), category))
    }

    /// The one with most of the time. An operator that multiplies is named for that, even if it spends longer on copies.
    pub fn category(&self) -> Category {
        let mut times: BTreeMap<Category, f64> = BTreeMap::new();
        self.kernels.iter().for_each(|(&(_, category), time)| *times.entry(category).or_default() += time);
        let multiplies = |category| self.flops > 0.0 && category <= Category::Moe;
        let heaviest = times.into_iter().max_by(|a, b| multiplies(a.0).cmp(&multiplies(b.0)).then(a.1.total_cmp(&b.1)));
        heaviest.map_or(Category::Other, |(category, _)| category)
    }

    pub fn multiplied_type(&self, profile: &Profile) -> Option<NumberType> {
        let is_tf32 =
            || self.kernel_names(profile).any(|(name, _)| TF32_KERNELS.iter().any(|word| name.contains(word)));
        if self.number_type == Some(NumberType::Fp32) && is_tf32() { Some(NumberType::Tf32) } else { self.number_type }
    }

    /// Whether the device's own peaks are what bounds the work.
    pub fn stays_on_device(&self, profile: &Profile) -> bool {
        self.kernel_names(profile).all(|(name, category)| match category {
            Category::Copy => COPIES_ON_DEVICE.iter().any(|word| name.contains(word)),
            other => other != Category::Communication,
        })
    }
}

pub struct Row {
    /// The operator with its shapes, or else the kernel.
    pub frame: DisplayId,
    pub groups: Vec<Group>,
    pub sums: BySide<Sums>,
}

/// `frames` hide nothing, so that the rows add up to the time of `samples`.
pub fn rows(samples: &Samples, frames: &DisplayFrames) -> Result<Vec<Row>, Overrun> {
    let mut by_group: BTreeMap<Vec<Group>, BTreeMap<DisplayId, BySide<Sums>>> = BTreeMap::new();
    for side in samples.sides().filter(|side| side.profile().has_activities()) {
        let (profile, selection, budget) = (side.profile(), side.selection()?, samples.budget);
        let (categories, call_times) = (side.viewed.loaded.categories(budget)?, call_times(side));
        let mut counted_in_group = vec![usize::MAX; call_times.len()];
        for (group_index, (groups, sets)) in side.grouping(&selection)?.into_iter().enumerate() {
            let by_frame = by_group.entry(groups).or_default();
            let count_before = by_frame.len();
            for set in sets.into_iter().filter(|set| set.series(profile).is_on_device()) {
                selection.spend_on(set, budget)?;
                let series = set.series(profile);
                let launches = profile.metric(LAUNCHES).and_then(|metric| series.column(metric));
                let starts_inside =
                    |row: usize| selection.range.as_ref().is_none_or(|range| range.contains(&series.starts()[row]));
                for sample in selection.samples(set).filter(|sample| sample.weight > 0.0 || starts_inside(sample.row)) {
                    let (activity, kernel) =
                        (&series.activities()[sample.row], profile.stacks.frame[sample.stack.index()]);
                    let operation = activity.operator_call.map(|call| (call.index(), profile.operators.of_call(call)));
                    let frame = operation.map_or(kernel, |(_, operation)| operation.frame);
                    let sums = &mut by_frame
                        .entry(frames.display_of(frames.samples.side(side.id()), frame))
                        .or_default()[side.id()];
                    sums.total += sample.weight;
                    *sums.kernels.entry((kernel, categories.of(sample.stack, activity))).or_default() += sample.weight;
                    let Some((call, operation)) = operation else {
                        sums.count += launches.map_or(0.0, |column| series.weight(column, sample.row, None));
                        sums.lacks_cost = true;
                        continue;
                    };
                    sums.is_operator = true;
                    sums.count += f64::from(std::mem::replace(&mut counted_in_group[call], group_index) != group_index);
                    sums.lacks_cost |= operation.cost.is_none();
                    let (cost, share) = (operation.cost.unwrap_or_default(), sample.weight / call_times[call].max(1.0));
                    sums.flops += cost.flops as f64 * share;
                    sums.bytes += cost.bytes as f64 * share;
                    sums.number_type = sums.number_type.or(cost.number_type);
                }
            }
            budget.hold((by_frame.len() - count_before) * 2 * size_of::<Row>())?;
        }
    }
    let rows = by_group.into_iter().flat_map(|(groups, by_frame)| {
        by_frame.into_iter().map(move |(frame, sums)| Row { frame, groups: groups.clone(), sums })
    });
    Ok(rows.collect())
}

/// The device time of each operator call, whatever the view.
fn call_times(side: &Side) -> Vec<f64> {
    let mut times = vec![0.0; side.profile().operators.calls.len()];
    for series in side.profile().series.iter().filter(|series| series.is_on_device()) {
        for (activity, &duration) in series.activities().iter().zip(series.durations()) {
            activity.operator_call.iter().for_each(|call| times[call.index()] += duration as f64);
        }
    }
    times
}
