//! How fast matrix products computed, and how fast copies moved their bytes.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::budget::Overrun;
use crate::profile::{Amount, GPU_TIME, Profile, Series, StackId, WorkClass};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::text::{Columns, Medium, rate};

/// An operator is at most this many frames above its kernel.
const NEARBY_FRAMES: usize = 6;

/// Work whose size the file gives, and the device time that it took.
#[derive(Clone, Copy, Default)]
struct Rate {
    amount: f64,
    nanoseconds: f64,
}

impl Rate {
    fn per_second(self) -> Option<Amount> {
        (self.nanoseconds > 0.0).then(|| Amount((self.amount / self.nanoseconds * 1e9).round()))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Throughput {
    flops: Rate,
    bytes: Rate,
}

impl Throughput {
    /// Adds an activity, of which `duration` nanoseconds are in the view.
    pub fn add(&mut self, series: &Series, row: usize, duration: f64) {
        let (rate, amount) = match series.activities()[row].class {
            WorkClass::Compute { flops } => (&mut self.flops, flops),
            WorkClass::Copy { bytes, .. } => (&mut self.bytes, bytes as f64),
            WorkClass::Communication(_) => return,
        };
        if amount > 0.0 && duration > 0.0 {
            rate.amount += amount * duration / series.durations()[row] as f64;
            rate.nanoseconds += duration;
        }
    }

    pub fn rates(&self) -> Rates {
        Rates { flops_per_second: self.flops.per_second(), bytes_per_second: self.bytes.per_second() }
    }
}

/// Rates count only the work whose operations or bytes the file gives.
#[derive(Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Rates {
    /// For a matrix product and its kernels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flops_per_second: Option<Amount>,
    /// For a copy or memset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_per_second: Option<Amount>,
}

impl Rates {
    /// No row has both rates, so a terminal gets one column for the two.
    pub fn add_columns<'a, Row>(columns: &mut Columns<'a, &'a Row>, medium: Medium, rates: fn(&Row) -> &Self) {
        if medium == Medium::Csv {
            columns.count("flops_per_second", move |row| rates(row).flops_per_second);
            return columns.count("bytes_per_second", move |row| rates(row).bytes_per_second);
        }
        columns.figure("rate", move |row| match *rates(row) {
            Self { flops_per_second: Some(flops), .. } => rate(flops.0, "FLOP/s"),
            Self { bytes_per_second, .. } => bytes_per_second.map_or("-".into(), |bytes| rate(bytes.0, "B/s")),
        });
    }
}

/// The stack of the nearest operator with shapes above a kernel.
pub fn operator_of(profile: &Profile, kernel: StackId) -> Option<StackId> {
    let has_shapes = |node: &StackId| profile.frames[profile.stacks.frame[node.index()].index()].has_shapes();
    profile.stacks.ancestry(kernel).take(NEARBY_FRAMES).find(has_shapes)
}

/// The throughput of each matrix product, of its kernels and of each copy. Empty unless the metric is device time.
pub fn throughputs(frames: &DisplayFrames) -> Result<HashMap<DisplayId, Throughput>, Overrun> {
    let (side, mut by_frame) = (&frames.samples.main, HashMap::<DisplayId, Throughput>::default());
    if side.metric().name != GPU_TIME {
        return Ok(by_frame);
    }
    let (profile, selection) = (side.profile(), side.selection()?);
    for set in selection.sets().filter(|set| set.series(profile).is_on_device()) {
        selection.spend_on(set, frames.samples.budget)?;
        let series = set.series(profile);
        for sample in selection.samples(set) {
            let operator = match series.activities()[sample.row].class {
                WorkClass::Compute { flops } if flops > 0.0 => operator_of(profile, sample.stack),
                WorkClass::Copy { bytes: 1.., .. } => None,
                _ => continue,
            };
            let kernel = frames.innermost(side, sample.stack);
            let operator = operator.map(|stack| frames.innermost(side, stack)).filter(|&operator| operator != kernel);
            for frame in operator.into_iter().chain([kernel]).filter(|&frame| frame != DisplayId::HIDDEN) {
                by_frame.entry(frame).or_default().add(series, sample.row, sample.weight);
            }
        }
    }
    Ok(by_frame)
}
