//! A name from a profile that shows what the name levels do.

use crate::budget::{Budget, Overrun};
use crate::profile::{FrameId, Function};
use crate::symbol::Level;
use crate::view::LoadedProfile;

const MAX_CHARACTERS: usize = 300;

/// The name at each level of the heaviest function among those that read differently at the most levels.
pub fn name_example(loaded: &LoadedProfile, budget: &Budget) -> Result<[String; 6], Overrun> {
    let (profile, magnitudes) = (&loaded.profile, loaded.frame_magnitudes());
    budget.spend(magnitudes.len())?;
    let differences = |function: &Function| {
        Level::ALL.windows(2).filter(|pair| function.name_hash(pair[0]) != function.name_hash(pair[1])).count()
    };
    // The bits of a float that is not negative sort as the float does.
    let rank = |&frame: &FrameId| (differences(profile.function(frame)), magnitudes[frame.index()].to_bits());
    let Some(frame) = (0..magnitudes.len()).map(FrameId::at).max_by_key(rank) else { return Ok(Default::default()) };
    let function = profile.function(frame);
    budget.spend_on_text(profile.text(function.demangled))?;
    Ok(Level::ALL.map(|level| function.name_at(&profile.strings, level).chars().take(MAX_CHARACTERS).collect()))
}
