//! How a view is shared: its reader gets the same picture, and none of the profile's [private](crate::profile::privacy::private) parts.
//!
//! A view may itself choose or group by a private label, such as a host. That label then stays, with stand-ins for its values.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::params::Params;
use crate::filter::{Entry, Filter, Preset, built_in};
use crate::profile::privacy::private::{is_private_key, public_label, public_text};

pub struct Sharing {
    /// The view that was shared.
    pub view: Params,
    /// Its filters and team presets. They may look at private text, so they are matched before that is taken out.
    pub rules: Vec<Arc<Preset>>,
    /// Keeps a reader from finding a value by trying which one gives its stand-in.
    secret: String,
}

impl Sharing {
    /// `catalog` has the presets that the view names.
    pub fn new(view: Params, catalog: &[Arc<Preset>], secret: String) -> Self {
        let is_team_preset = |preset: &&Arc<Preset>| {
            view.presets.contains(&preset.key) && !built_in().iter().any(|known| Arc::ptr_eq(known, preset))
        };
        let filters = view.filters.iter().map(|filter| Arc::new(Preset::of(filter.clone())));
        let rules = catalog.iter().filter(is_team_preset).cloned().chain(filters).collect();
        Self { view, rules, secret }
    }

    fn used_keys(&self) -> impl Iterator<Item = &String> {
        self.view.groups.iter().chain(self.view.all_labels().map(|(key, _)| key))
    }

    /// Two sharings with equal fingerprints give the same profile, and translate parameters alike.
    pub fn fingerprint(&self) -> String {
        let private_keys: Vec<&String> = self.used_keys().filter(|key| is_private_key(key)).collect();
        let stand_ins = (!private_keys.is_empty()).then_some((private_keys, &self.view.labels, &self.secret));
        let group_keys =
            (!self.view.groups.is_empty()).then_some((&self.view.groups, &self.view.focus, self.view.frame));
        let rules: Vec<String> = self.rules.iter().map(|rule| rule.fingerprint()).collect();
        hex::encode(Sha256::digest(format!("{:?}", (stand_ins, group_keys, rules))))
    }

    /// What the reader sees of a label's value. It is `None` if the reader does not see the label.
    pub fn shown_value(&self, key: &str, value: &str) -> Option<String> {
        if !is_private_key(key) {
            return Some(public_label(key, value));
        }
        let stand_in = || format!("hidden-{}", hex::encode(&Sha256::digest(format!("{} {value}", self.secret))[..4]));
        self.used_keys().any(|used| used == key).then(stand_in)
    }

    /// Rewrites a view's parameters to mean the same in the shared profile.
    pub fn translate(&self, pairs: &mut [(String, String)]) {
        for (name, value) in pairs {
            match name.as_str() {
                "filter" => *value = value.parse().map_or(value.clone(), |filter| public_filter(&filter).text),
                "search" | "steps" => *value = public_text(value).into(),
                "label" | "base_label" => *value = self.translate_label(value).unwrap_or(value.clone()),
                _ => {}
            }
        }
    }

    /// Of a private label, only the values in the shared view are translated, or else a reader could try out others.
    fn translate_label(&self, pair: &str) -> Option<String> {
        let (key, value) = pair.split_once('=')?;
        let is_known =
            !is_private_key(key) || self.view.all_labels().any(|shared| (&*shared.0, &*shared.1) == (key, value));
        Some(format!("{key}={}", self.shown_value(key, value).filter(|_| is_known)?))
    }
}

fn public_filter(filter: &Filter) -> Filter {
    let (start, value) = filter.text.split_at(filter.text.len() - filter.value().len());
    format!("{start}{}", public_text(value)).parse().unwrap_or_else(|_| filter.clone())
}

/// A preset as the reader sees it.
pub fn public_preset(preset: &Arc<Preset>) -> Arc<Preset> {
    if built_in().iter().any(|known| Arc::ptr_eq(known, preset)) {
        return preset.clone();
    }
    let public_entry = |entry: &Entry| match entry {
        Entry::One(filter) => Entry::One(public_filter(filter)),
        Entry::Any(filters) => Entry::Any(filters.iter().map(public_filter).collect()),
    };
    Arc::new(Preset { filters: preset.filters.iter().map(public_entry).collect(), ..Preset::clone(preset) })
}
