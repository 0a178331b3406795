//! Turns a loaded profile into the form that a link's reader or an HTML file gets.
//!
//! That form is another copy of the profile, so no view can leak a private text, or find one with a filter.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::loaded::LoadedProfile;
use super::request::Request;
use super::samples::ViewedProfile;
use super::tables::identity::{group_key, place_key};
use super::tables::indexes::StoredMask;
use crate::filter::{FrameMask, Preset};
use crate::profile::code::places::Place;
use crate::profile::privacy::private::public_text;
use crate::profile::{Key, StringId};
use crate::view::error::ViewError;
use crate::view::query::params::Params;
use crate::view::query::sharing::{Sharing, public_preset};

/// Nothing else may hold `whole`, since it is changed in place.
pub fn redact(whole: Arc<LoadedProfile>, sharing: Arc<Sharing>) -> Result<Arc<LoadedProfile>, ViewError> {
    let masks = masks_of_rules(&whole, &sharing)?;
    let renamed_keys = renamed_places(&whole).chain(renamed_groups(&whole, &sharing)).collect();
    let LoadedProfile { mut profile, indexes, mut stored_masks, footprint, reservation, .. } =
        Arc::into_inner(whole).expect("nothing else holds the profile");
    profile.redact(|key, value| sharing.shown_value(key, value));
    stored_masks.extend(masks);
    let mut shared = LoadedProfile::from_stored(profile, indexes, stored_masks, footprint);
    (shared.reservation, shared.sharing, shared.renamed_keys) = (reservation, Some(sharing), renamed_keys);
    Ok(Arc::new(shared))
}

/// What the shared view's rules match in the whole profile, under the fingerprints that the reader's copies of them have.
fn masks_of_rules(whole: &Arc<LoadedProfile>, sharing: &Sharing) -> Result<Vec<StoredMask>, ViewError> {
    if sharing.rules.is_empty() {
        return Ok(Vec::new());
    }
    let request = Request::plain(whole.clone(), Params::default());
    let masks = FrameMask::of_each(sharing.rules.iter().map(Arc::as_ref), &ViewedProfile::all(&request)?[0].matcher())?;
    let stored = |(rule, mask): (&Arc<Preset>, FrameMask)| StoredMask {
        fingerprint: public_preset(rule).fingerprint(),
        mask: Arc::new(mask).into(),
    };
    Ok(sharing.rules.iter().zip(masks).map(stored).collect())
}

fn renamed_places(whole: &LoadedProfile) -> impl Iterator<Item = (Key, Key)> {
    let files: HashSet<StringId> = whole.profile.functions.iter().map(|function| function.file).collect();
    let keys_of = |file: &str| (place_key(Place::File, file), place_key(Place::File, &public_text(file)));
    files.into_iter().map(move |file| keys_of(whole.profile.text(file))).filter(|(old, new)| old != new)
}

/// Only the groups that the shared view zooms to or selects, since a group's key tells whether a guess at its name is right.
fn renamed_groups(whole: &LoadedProfile, sharing: &Sharing) -> HashMap<Key, Key> {
    let (profile, view) = (&whole.profile, &sharing.view);
    let mut renamed = HashMap::default();
    for key in &view.groups {
        let labels = whole.labels();
        for value in labels.find_key(profile, key).into_iter().flat_map(|key| labels.values(key)) {
            let old = group_key(key, profile.text(value));
            if view.focus.contains(&old) || view.frame == Some(old) {
                renamed.extend(sharing.shown_value(key, profile.text(value)).map(|new| (old, group_key(key, &new))));
            }
        }
    }
    renamed
}
