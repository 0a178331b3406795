//! The lists in `known.toml`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use foldhash::HashSet;
use serde::Deserialize;

pub static KNOWN: LazyLock<Known> =
    LazyLock::new(|| toml::from_str(include_str!("known.toml")).expect("the lists of known code are valid"));

#[derive(Deserialize)]
pub struct Known {
    pub python: Python,
    pub node: Node,
    pub go: Go,
    pub binaries: Binaries,
    pub names: Names,
}

#[derive(Deserialize)]
pub struct Python {
    pub standard_files: Words,
    pub standard_extensions: Words,
    pub interpreter_sources: Words,
    pub interpreter_names: Words,
    pub packages: Words,
}

#[derive(Deserialize)]
pub struct Node {
    pub standard_files: Words,
}

#[derive(Deserialize)]
pub struct Go {
    pub standard_folders: Words,
}

#[derive(Deserialize)]
pub struct Binaries {
    pub runtime: Words,
    pub standard: Words,
    pub packages: Words,
}

#[derive(Deserialize)]
pub struct Names {
    pub runtime: Words,
    pub runtime_without_place: Words,
    pub standard: Words,
    pub packages: Words,
    pub package_kernels: Words,
    pub runtime_kernels: Words,
}

/// Whole words, and prefixes, which the file marks with a final `*`.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Words {
    whole: HashSet<String>,
    /// None of them starts with another.
    prefixes: Vec<String>,
}

impl From<String> for Words {
    fn from(list: String) -> Self {
        let (prefixes, whole): (BTreeSet<&str>, BTreeSet<&str>) =
            list.split_whitespace().partition(|word| word.ends_with('*'));
        let prefixes: BTreeSet<&str> = prefixes.into_iter().map(|word| word.trim_end_matches('*')).collect();
        let mut prefixes: Vec<String> = prefixes.into_iter().map(String::from).collect();
        prefixes.dedup_by(|longer, shorter| longer.starts_with(shorter.as_str()));
        Self { whole: whole.into_iter().map(String::from).collect(), prefixes }
    }
}

impl Words {
    pub fn contains(&self, text: &str) -> bool {
        // Only the last prefix that sorts before the text can be a prefix of it.
        let before = self.prefixes.partition_point(|prefix| prefix.as_str() <= text);
        self.whole.contains(text) || self.prefixes[..before].last().is_some_and(|prefix| text.starts_with(prefix))
    }
}
