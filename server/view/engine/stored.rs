//! Encodes a loaded profile for the store, and decodes it again.

use std::io::{self, Write};
use std::sync::Arc;

use rayon::prelude::*;

use super::loaded::LoadedProfile;
use super::request::Request;
use super::samples::ViewedProfile;
use super::tables::indexes::{Indexes, StoredMask};
use crate::budget::Reservation;
use crate::filter::{FrameMask, Preset, built_in};
use crate::profile::Series;
use crate::profile::encoding::{self, Encoded};
use crate::view::error::ViewError;
use crate::view::query::params::Params;

/// A profile with fewer functions stores no masks. A view works out such a mask in a millisecond or two, and the
/// import's process would take longer just to compile the presets' regular expressions.
const LEAST_FUNCTIONS_TO_STORE_MASKS: usize = 10_000;

pub fn encode(mut loaded: LoadedProfile, out: impl Write) -> io::Result<()> {
    // The server's copy of the bytes grows while the import's process still holds the profile. Packing the series first
    // lowers the memory that the two need together. The indexes and masks need no series, and are made meanwhile.
    let mut series = std::mem::take(&mut loaded.profile.series);
    let shared = Arc::new(loaded);
    let pack = || series.par_iter_mut().for_each(Series::pack);
    let (masks, _) = rayon::join(|| masks_to_store(&shared), || rayon::join(pack, || shared.indexes()));
    let masks = masks.map_err(|error| io::Error::other(error.to_string()))?;
    let mut loaded = Arc::into_inner(shared).expect("the masks hold no reference to the profile");
    loaded.profile.series = series;
    let indexes = (loaded.indexes(), masks);
    encoding::encode(&Encoded { footprint: loaded.footprint, profile: &loaded.profile, indexes }, out)
}

pub fn decode(bytes: &[u8], reservation: Option<Arc<Reservation>>) -> io::Result<LoadedProfile> {
    let Encoded { footprint, profile, indexes: (indexes, masks) } =
        encoding::decode::<(Indexes, Vec<StoredMask>)>(bytes)?;
    let mut loaded = LoadedProfile::from_stored(profile, indexes.into(), masks, footprint);
    loaded.reservation = reservation;
    Ok(loaded)
}

fn masks_to_store(loaded: &Arc<LoadedProfile>) -> Result<Vec<StoredMask>, ViewError> {
    if loaded.profile.functions.len() < LEAST_FUNCTIONS_TO_STORE_MASKS {
        return Ok(Vec::new());
    }
    let masks_of = |presets: &[Arc<Preset>]| {
        // Each thread has a request of its own, since threads that share a budget slow each other down.
        let request = Request::plain(loaded.clone(), Params::default());
        FrameMask::of_each(presets.iter().map(Arc::as_ref), &ViewedProfile::all(&request)?[0].matcher())
    };
    let groups = built_in().par_chunks(built_in().len().div_ceil(rayon::current_num_threads()));
    let masks = groups.map(masks_of).collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
    let stored = |(preset, mask): (&Arc<Preset>, FrameMask)| StoredMask {
        fingerprint: preset.fingerprint(),
        mask: Arc::new(mask).into(),
    };
    Ok(built_in().iter().zip(masks).map(stored).collect())
}
