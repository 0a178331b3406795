//! The weight of every node of the stack tree, for one metric and one choice of samples.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::profile::{FrameId, MetricId, Profile, Series, StackId, StackTree, Stacks, TimeRange};

/// Which samples count.
pub struct Selection<'a> {
    pub metric: MetricId,
    pub labels: &'a [(String, String)],
    pub range: Option<TimeRange>,
    /// For each stack, whether the stack filters keep it. Empty if there are none.
    pub stacks: Vec<bool>,
}

impl Selection<'_> {
    /// Labels are alternatives within a key, and conditions across keys.
    pub fn has_labels(&self, profile: &Profile, series: &Series) -> bool {
        self.labels.iter().all(|(key, _)| {
            profile
                .label(series, key)
                .any(|value| self.labels.iter().any(|wanted| wanted.0 == *key && wanted.1 == value))
        })
    }

    pub fn keeps(&self, stack: StackId) -> bool {
        self.stacks.get(stack.index()).is_none_or(|&kept| kept)
    }

    /// The rows of a series that count, with their weights. Labels are not looked at.
    pub fn samples<'a>(&'a self, series: &'a Series) -> impl Iterator<Item = (usize, f64)> {
        let range = self.range.as_ref();
        let column = series.column(self.metric).filter(|_| series.is_timed() || range.is_none());
        column.into_iter().flat_map(move |column| {
            let rows = series.rows(range).filter(|&row| self.keeps(series.stacks[row]));
            rows.map(move |row| (row, series.weight(column, row, range)))
        })
    }
}

/// For each stack, whether it passes every test: whether some frame of it matches or, negated, none.
pub fn passing_stacks<'a>(stacks: &Stacks, tests: impl IntoIterator<Item = &'a (bool, Vec<bool>)>) -> Vec<bool> {
    let mut kept = Vec::new();
    for (negated, matches) in tests {
        kept.resize(stacks.len(), true);
        let mut next = 0;
        for node in stacks.outermost(|frame| matches[frame.index()]) {
            let end = stacks.end[node.index()].index();
            kept[if *negated { node.index()..end } else { next..node.index() }].fill(false);
            next = end;
        }
        if !negated {
            kept[next..].fill(false);
        }
    }
    kept
}

pub struct Weights {
    /// With `group`, the tree that has the groups on top. Their frames follow the profile's own.
    pub grouped: Option<Stacks>,
    /// The key and value of each group's frame.
    pub groups: Vec<(String, String)>,
    pub own: Vec<f64>,
    pub total: Vec<f64>,
    /// Totals of magnitudes, where values are negative and may cancel out.
    magnitude: Option<Vec<f64>>,
}

impl Weights {
    pub fn new(profile: &Profile, selection: &Selection, group_keys: &[String]) -> Self {
        let chosen = profile.series.iter().filter(|series| selection.has_labels(profile, series));
        if !group_keys.is_empty() {
            return Self::grouped(profile, selection, chosen, group_keys);
        }
        let mut own = vec![0.0; profile.stacks.len()];
        for series in chosen {
            selection.samples(series).for_each(|(row, weight)| own[series.stacks[row].index()] += weight);
        }
        Self::summed(&profile.stacks, own)
    }

    fn summed(stacks: &Stacks, own: Vec<f64>) -> Self {
        let sum_up = |mut totals: Vec<f64>| {
            for node in (1..totals.len()).rev() {
                totals[stacks.parent[node].index()] += totals[node];
            }
            totals
        };
        let magnitude =
            own.iter().any(|&weight| weight < 0.0).then(|| sum_up(own.iter().map(|weight| weight.abs()).collect()));
        Self { grouped: None, groups: Vec::new(), total: sum_up(own.clone()), own, magnitude }
    }

    fn grouped<'a>(
        profile: &'a Profile,
        selection: &Selection,
        chosen: impl Iterator<Item = &'a Series>,
        keys: &'a [String],
    ) -> Self {
        let mut members: BTreeMap<Vec<String>, Vec<&Series>> = BTreeMap::new();
        for series in chosen {
            let values = keys.iter().map(|key| profile.label(series, key).collect::<Vec<_>>().join(", "));
            members.entry(values.collect()).or_default().push(series);
        }
        let (mut tree, mut own) = (StackTree::default(), Vec::new());
        let mut groups = Vec::new();
        let mut group_frames = HashMap::default();
        // Each node's copy, with the group that it was last copied for.
        let mut copies = vec![(StackId::ROOT, StackId::ROOT); profile.stacks.len()];
        let mut missing = Vec::new();
        for (values, all_series) in members {
            let path = keys.iter().cloned().zip(values).map(|label| {
                *group_frames.entry(label.clone()).or_insert_with(|| {
                    groups.push(label);
                    FrameId::at(profile.frames.len() + groups.len() - 1)
                })
            });
            let group = tree.extend(StackId::ROOT, path);
            copies[0] = (group, group);
            for series in all_series {
                for (row, weight) in selection.samples(series) {
                    let stack = series.stacks[row];
                    missing.extend(profile.stacks.ancestry(stack).take_while(|node| copies[node.index()].0 != group));
                    for node in missing.drain(..).rev() {
                        let above = copies[profile.stacks.parent[node.index()].index()].1;
                        copies[node.index()] = (group, tree.child(above, profile.stacks.frame[node.index()]));
                    }
                    own.resize(tree.len(), 0.0);
                    own[copies[stack.index()].1.index()] += weight;
                }
            }
        }
        let used = || own.iter().enumerate().filter(|&(_, &weight)| weight != 0.0);
        let (stacks, moved) = tree.finish(used().map(|(node, _)| StackId::at(node)));
        let mut ordered = vec![0.0; stacks.len()];
        used().for_each(|(node, &weight)| ordered[moved[node].index()] = weight);
        let summed = Self::summed(&stacks, ordered);
        Self { grouped: Some(stacks), groups, ..summed }
    }

    /// What decides a node's width, and whether it is there at all.
    pub fn mass(&self) -> &[f64] {
        self.magnitude.as_deref().unwrap_or(&self.total)
    }

    pub fn has_negatives(&self) -> bool {
        self.magnitude.is_some()
    }
}
