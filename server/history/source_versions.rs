//! The versions that one source file has in the parts of a merge. A line's number means something only in its own version.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use indexmap::IndexMap;
use similar::{Algorithm, DiffTag};

use crate::profile::build::merged_parts::AlignedNames;
use crate::view::SourceText;

/// After this time, the rest of a part's changed files counts as replaced.
const MAX_DIFF_TIME: Duration = Duration::from_millis(500);

/// For each line of a file, from 1, its number in the kept version. That is 0 if the kept version lacks the line.
pub struct LineMap(Vec<u32>);

impl LineMap {
    fn new(from: &str, to: &str, deadline: Instant) -> Self {
        let [from, to] = [from, to].map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
        let mut lines = vec![0; from.len() + 1];
        for change in similar::capture_diff_slices_deadline(Algorithm::Patience, &from, &to, Some(deadline)) {
            if let (DiffTag::Equal, old, new) = change.as_tag_tuple() {
                old.zip(new).for_each(|(old, new)| lines[old + 1] = new as u32 + 1);
            }
        }
        Self(lines)
    }

    pub fn line(&self, line: u32) -> u32 {
        self.0.get(line as usize).copied().unwrap_or(0)
    }
}

/// Keeps the first version of each file that it is given.
#[derive(Default)]
pub struct SourceVersions {
    /// By the path that the file has once it is lined up.
    kept: IndexMap<String, SourceText>,
    /// The kept files of which some part has another version.
    changed: BTreeSet<String>,
}

impl SourceVersions {
    /// Returns those of a part's files that differ from the kept version. New files are kept only if `has_room`.
    pub fn compare(&mut self, texts: Vec<SourceText>, files: &AlignedNames, has_room: bool) -> Vec<SourceText> {
        let mut differing = Vec::new();
        for source in texts {
            let path = files.aligned(&source.path).to_owned();
            match self.kept.get(&path) {
                None if has_room => _ = self.kept.insert(path.clone(), SourceText { path, ..source }),
                Some(kept) if kept.text != source.text => {
                    self.changed.insert(path);
                    differing.push(source);
                }
                _ => {}
            }
        }
        differing
    }

    /// Returns a map for each of a part's files that differs from the kept version, by the file's own path.
    pub fn add(&mut self, texts: Vec<SourceText>, files: &AlignedNames) -> HashMap<String, LineMap> {
        let (differing, deadline) = (self.compare(texts, files, true), Instant::now() + MAX_DIFF_TIME);
        let map_of =
            |source: &SourceText| LineMap::new(&source.text, &self.kept[files.aligned(&source.path)].text, deadline);
        differing.iter().map(|source| (source.path.clone(), map_of(source))).collect()
    }

    pub fn bytes(&self) -> usize {
        self.kept.values().map(|source| source.text.len()).sum()
    }

    pub fn into_unchanged(self) -> Vec<SourceText> {
        self.kept.into_values().filter(|source| !self.changed.contains(&source.path)).collect()
    }

    pub fn into_kept(self) -> Vec<SourceText> {
        self.kept.into_values().collect()
    }
}
