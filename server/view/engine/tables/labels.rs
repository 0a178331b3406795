//! The labels of samples. Work on a device, and the idle time before it, also have the label `thread` of the thread that
//! launched the work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::caches::Measured;
use crate::profile::{LabelsId, Profile, Series, SeriesId, StringId, TimeRange};

const THREAD: &str = "thread";
/// The values of these keys hold numbers that the system gives out anew in every run.
const NUMBERED_KEYS: [&str; 2] = [THREAD, "process"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label {
    pub key: StringId,
    pub value: StringId,
}

/// Samples that have the same labels: a whole series, or a part of one.
#[derive(Clone)]
pub struct LabelSet {
    pub series: SeriesId,
    pub sample_labels: LabelsId,
    pub launching_thread: Option<Label>,
    pub step: Option<Label>,
    pub phase: Option<Label>,
    pub category: Option<Label>,
    /// Ascending. `None` is every row.
    pub rows: Option<Arc<[u32]>>,
    /// If the set is of a step, or of the time between two, it has only the parts of its samples in this range.
    pub window: Option<TimeRange>,
}

impl LabelSet {
    pub fn series<'a>(&self, profile: &'a Profile) -> &'a Series {
        &profile.series[self.series.index()]
    }

    pub fn each_row(&self, profile: &Profile) -> impl Iterator<Item = usize> + use<'_> {
        self.rows_near(profile, None)
    }

    /// The set's rows that can touch `range`.
    pub fn rows_near(&self, profile: &Profile, range: Option<&TimeRange>) -> impl Iterator<Item = usize> + use<'_> {
        let in_range = self.series(profile).rows(range);
        let (every_row, listed_rows) = match &self.rows {
            None => (in_range, &[][..]),
            Some(rows) => {
                let place_of = |bound: usize| rows.partition_point(|&row| (row as usize) < bound);
                (0..0, &rows[place_of(in_range.start)..place_of(in_range.end)])
            }
        };
        every_row.chain(listed_rows.iter().map(|&row| row as usize))
    }

    /// A set for each value that `value_of` gives for a row. If all rows have the same value, they are not listed again.
    pub fn split_rows<T: Ord, F: Fn(usize) -> T>(
        &self,
        profile: &Profile,
        value_of: F,
    ) -> impl Iterator<Item = (T, Self)> + use<'_, T, F> {
        let mut by_value: BTreeMap<T, Vec<u32>> = BTreeMap::new();
        self.each_row(profile).for_each(|row| by_value.entry(value_of(row)).or_default().push(row as u32));
        let is_split = by_value.len() > 1;
        by_value.into_iter().map(move |(value, rows)| {
            (value, Self { rows: if is_split { Some(rows.into()) } else { self.rows.clone() }, ..self.clone() })
        })
    }

    pub fn labels<'a>(&self, profile: &'a Profile) -> impl Iterator<Item = Label> + use<'a> {
        let pairs = self.series(profile).labels.iter().chain(&profile.sample_labels[self.sample_labels.index()]);
        let derived = [self.launching_thread, self.step, self.phase, self.category];
        pairs.map(|&(key, value)| Label { key, value }).chain(derived.into_iter().flatten())
    }

    pub fn label_count(&self, profile: &Profile) -> usize {
        self.series(profile).labels.len() + profile.sample_labels[self.sample_labels.index()].len()
    }
}

pub struct LabelIndex {
    /// In the order of their series.
    pub sets: Vec<LabelSet>,
    values: BTreeMap<StringId, BTreeSet<StringId>>,
    /// Keys and values that the profile's strings lack. Their ids follow those of the profile.
    added_texts: Vec<String>,
}

/// A value's share of the tree that holds it.
const BYTES_PER_VALUE: usize = 3 * size_of::<StringId>();

impl Measured for LabelIndex {
    fn bytes(&self) -> usize {
        let row_bytes = self.sets.iter().flat_map(|set| &set.rows).map(|rows| size_of_val(&**rows));
        size_of_val(&*self.sets)
            + row_bytes.sum::<usize>()
            + self.values.values().map(|values| values.len() * BYTES_PER_VALUE).sum::<usize>()
            + self.added_texts.iter().map(|text| size_of::<String>() + text.len()).sum::<usize>()
    }
}

impl LabelIndex {
    /// How many rows have labels that their series as a whole lacks.
    pub fn labelled_row_count(profile: &Profile) -> usize {
        let of_series = |series: &Series| {
            let idle_rows = series.device().map_or(0, |device| device.causes.len());
            series.sample_labels.len() + series.activities().len() + idle_rows
        };
        profile.series.iter().map(of_series).sum()
    }

    /// About the most memory that the profile's index takes, without making the index.
    pub fn max_bytes(profile: &Profile) -> usize {
        let sets_of = |series: &Series| 1 + series.sample_labels.len().min(profile.sample_labels.len());
        let set_count: usize = profile.series.iter().map(sets_of).sum();
        set_count * (size_of::<LabelSet>() + BYTES_PER_VALUE) + Self::labelled_row_count(profile) * size_of::<u32>()
    }

    pub fn new(profile: &Profile) -> Self {
        let mut values: BTreeMap<StringId, BTreeSet<StringId>> = BTreeMap::new();
        for &(key, value) in profile.series.iter().map(|series| &series.labels).chain(&profile.sample_labels).flatten()
        {
            values.entry(key).or_default().insert(value);
        }
        let thread_key = values.keys().copied().find(|&key| profile.text(key) == THREAD);
        let thread_of = |series: &Series| {
            let &(key, value) = series.labels.iter().find(|&&(key, _)| Some(key) == thread_key)?;
            Some(Label { key, value })
        };
        let threads: Vec<Option<Label>> = profile.series.iter().map(thread_of).collect();
        let mut sets = Vec::new();
        for (index, series) in profile.series.iter().enumerate() {
            let id = SeriesId::at(index);
            let whole = LabelSet {
                series: id,
                sample_labels: LabelsId::NONE,
                launching_thread: None,
                step: None,
                phase: None,
                category: None,
                rows: None,
                window: None,
            };
            if threads[index].is_none() && (series.is_on_device() || series.device().is_some()) {
                let parts = whole.split_rows(profile, |row| threads[series.launching_thread(row)?.index()]);
                sets.extend(parts.map(|(launching_thread, part)| LabelSet { launching_thread, ..part }));
            } else if series.sample_labels.is_empty() {
                sets.push(whole);
            } else {
                let parts = whole.split_rows(profile, |row| series.sample_labels[row]);
                sets.extend(parts.map(|(sample_labels, part)| LabelSet { sample_labels, ..part }));
            }
        }
        Self { sets, values, added_texts: Vec::new() }
    }

    pub fn without_sets(&self) -> Self {
        Self { sets: Vec::new(), values: self.values.clone(), added_texts: self.added_texts.clone() }
    }

    pub fn add_text(&mut self, profile: &Profile, text: String) -> StringId {
        self.added_texts.push(text);
        StringId::at(profile.strings.len() + self.added_texts.len() - 1)
    }

    pub fn add_value(&mut self, profile: &Profile, key: StringId, text: String) -> Label {
        let value = self.add_text(profile, text);
        self.values.entry(key).or_default().insert(value);
        Label { key, value }
    }

    /// A label's key or value.
    pub fn text<'a>(&'a self, profile: &'a Profile, id: StringId) -> &'a str {
        id.index().checked_sub(profile.strings.len()).map_or_else(|| profile.text(id), |added| &self.added_texts[added])
    }

    pub fn keys(&self) -> impl Iterator<Item = StringId> {
        self.values.keys().copied()
    }

    pub fn find_key(&self, profile: &Profile, text: &str) -> Option<StringId> {
        self.keys().find(|&key| self.text(profile, key) == text)
    }

    pub fn values(&self, key: StringId) -> impl Iterator<Item = StringId> {
        self.values.get(&key).into_iter().flatten().copied()
    }
}

/// Maps each thread or process of the base to its counterpart in the main profile, which has the same name apart from
/// its numbers. For example, `worker 4711` is paired with `worker 5020`.
///
/// If several threads share such a name, they are paired in the order of their numbers, but only if both profiles have
/// equally many.
pub fn align_labels(main: (&Profile, &LabelIndex), base: (&Profile, &LabelIndex)) -> HashMap<Label, StringId> {
    let mut aligned = HashMap::default();
    for key in NUMBERED_KEYS {
        let [ours, theirs] = [main, base].map(|(profile, index)| {
            let values = index
                .find_key(profile, key)
                .into_iter()
                .flat_map(|key| index.values(key).map(move |value| Label { key, value }));
            values.map(|label| (profile.text(label.value), label)).collect::<HashMap<&str, Label>>()
        });
        let our_candidates = unmatched_by_name(&ours, &theirs);
        for (name, labels) in unmatched_by_name(&theirs, &ours) {
            if let Some(candidates) = our_candidates.get(&name).filter(|candidates| candidates.len() == labels.len()) {
                aligned.extend(labels.into_iter().zip(candidates.iter().map(|label| label.value)));
            }
        }
    }
    aligned
}

/// The labels whose values `others` lacks, grouped by their names without numbers. Each group is in the order of those
/// numbers.
fn unmatched_by_name(labels: &HashMap<&str, Label>, others: &HashMap<&str, Label>) -> HashMap<String, Vec<Label>> {
    let mut unmatched: Vec<&str> = labels.keys().copied().filter(|value| !others.contains_key(value)).collect();
    unmatched.sort_unstable_by_key(|value| (value.len(), *value));
    let mut by_name: HashMap<String, Vec<Label>> = HashMap::default();
    for value in unmatched {
        // `pt_autograd_0 4711` keeps its `_0`: only a word that starts with a digit is an id.
        let words =
            value.split([' ', '(', ')', ':', '/']).filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
        by_name.entry(words.collect::<Vec<_>>().join(" ")).or_default().push(labels[value]);
    }
    by_name
}

/// The `label` parameters, as the string ids of one profile. A sample must have one of the chosen values of every
/// chosen key. So `thread=a`, `thread=b` and `rank=0` choose the threads `a` and `b` of rank 0.
#[derive(Clone, Default)]
pub struct LabelChoice {
    keys: HashSet<StringId>,
    labels: HashSet<Label>,
    /// How many chosen keys no sample of this profile has.
    absent_keys: usize,
}

/// The chosen keys for which a label set has none of the chosen values.
#[derive(PartialEq)]
pub enum Unmet {
    None,
    Only(StringId),
    Several,
}

impl LabelChoice {
    /// A label is chosen by its own value, or by the value that it has in the other profile of a comparison.
    pub fn new<'a, 'v>(
        chosen: impl Iterator<Item = &'a (String, String)>,
        profile: &Profile,
        index: &LabelIndex,
        other_value: impl Fn(Label) -> &'v str,
    ) -> Self {
        let mut by_key: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for (key, value) in chosen {
            by_key.entry(key).or_default().insert(value);
        }
        let mut choice = Self::default();
        for (key, values) in by_key {
            let Some(key) = index.find_key(profile, key) else {
                choice.absent_keys += 1;
                continue;
            };
            let is_chosen = |&label: &Label| {
                values.contains(index.text(profile, label.value)) || values.contains(other_value(label))
            };
            choice.keys.insert(key);
            choice.labels.extend(index.values(key).map(|value| Label { key, value }).filter(is_chosen));
        }
        choice
    }

    pub fn chosen(&self) -> impl Iterator<Item = Label> {
        self.labels.iter().copied()
    }

    pub fn unmet(&self, profile: &Profile, set: &LabelSet) -> Unmet {
        if self.absent_keys > 0 {
            return Unmet::Several;
        }
        if self.keys.is_empty() {
            return Unmet::None;
        }
        let met: HashSet<StringId> =
            set.labels(profile).filter(|label| self.labels.contains(label)).map(|label| label.key).collect();
        let mut unmet = self.keys.difference(&met);
        match (unmet.next(), unmet.next()) {
            (None, _) => Unmet::None,
            (Some(&key), None) => Unmet::Only(key),
            _ => Unmet::Several,
        }
    }

    pub fn admits(&self, profile: &Profile, set: &LabelSet) -> bool {
        self.unmet(profile, set) == Unmet::None
    }
}
