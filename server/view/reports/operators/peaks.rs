//! How fast a view's device could be.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::profile::gpu::devices;
use crate::profile::{Amount, NumberType, Profile};
use crate::view::Params;

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Peaks {
    /// Null if the file names no device, or several kinds.
    pub name: Option<String>,
    /// By the type of the numbers. Empty for a device that is not known.
    pub flops_per_second: BTreeMap<NumberType, Amount>,
    pub bytes_per_second: Option<Amount>,
    /// Where the figures are from, apart from those that `peak` gives.
    pub source: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    Compute,
    Memory,
}

impl Peaks {
    pub fn new(profile: &Profile, params: &Params) -> Self {
        let mut peaks = Self::default();
        if let [name] = &profile.about.devices[..] {
            peaks.name = Some(name.clone());
        }
        let known: Option<Vec<_>> = profile.about.devices.iter().map(|name| devices::by_name(name)).collect();
        if let Some([first, others @ ..]) = known.as_deref()
            && others.iter().all(|other| other.name == first.name)
        {
            let from_tera = |rate: f64| Amount((rate * 1e12).round());
            peaks.name.get_or_insert_with(|| first.name.clone());
            peaks.flops_per_second = first.teraflops.iter().map(|(&of, &rate)| (of, from_tera(rate))).collect();
            (peaks.bytes_per_second, peaks.source) =
                (Some(from_tera(first.terabytes_per_second)), Some(first.source.clone()));
        }
        for &(number_type, rate) in &params.peaks {
            match number_type {
                Some(number_type) => drop(peaks.flops_per_second.insert(number_type, Amount(rate))),
                None => peaks.bytes_per_second = Some(Amount(rate)),
            }
        }
        peaks
    }

    /// The larger of the two times at the peaks, in nanoseconds.
    pub fn best_time(&self, flops: f64, number_type: Option<NumberType>, bytes: f64) -> Option<(Bound, f64)> {
        let moving = bytes * 1e9 / self.bytes_per_second?.0;
        let computing = if flops == 0.0 { 0.0 } else { flops * 1e9 / self.flops_per_second.get(&number_type?)?.0 };
        Some(if computing > moving { (Bound::Compute, computing) } else { (Bound::Memory, moving) })
    }
}
