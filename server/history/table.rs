//! The weights of each function in each point of a history.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::weights::{Function, FunctionWeight, PointWeights};
use crate::profile::build::merged_parts::AlignedNames;
use crate::profile::code::places::Place;
use crate::symbol::Definition;

/// At most this many functions are judged.
const MAX_JUDGED: usize = 500;

/// An uploaded profile that is a point.
#[derive(Clone)]
pub struct Upload {
    pub id: String,
    pub name: String,
    pub tags: BTreeMap<String, String>,
}

pub struct Point {
    /// In seconds since 1970. It is empty for an upload, and starts at the upload's time.
    pub time: Range<i64>,
    /// `None` for a span of pushes.
    pub upload: Option<Upload>,
    /// Whether pushes cover only a part of the span, so that its weights are lower for that reason.
    pub is_partial: bool,
    pub weights: Arc<PointWeights>,
    /// For each of the weights' functions, its index in the table. [`Table::add`] fills this in.
    indexes: Vec<u32>,
}

impl Point {
    pub fn of_upload(upload: Upload, time: i64, weights: Arc<PointWeights>) -> Self {
        Self { time: time..time, upload: Some(upload), is_partial: false, weights, indexes: Vec::new() }
    }

    pub fn of_span(time: Range<i64>, is_partial: bool, weights: PointWeights) -> Self {
        Self { time, upload: None, is_partial, weights: Arc::new(weights), indexes: Vec::new() }
    }

    /// With their indexes in the table.
    pub fn functions(&self) -> impl Iterator<Item = (usize, &FunctionWeight)> {
        self.indexes.iter().map(|&index| index as usize).zip(&self.weights.functions)
    }

    /// Each call's caller and callee, as indexes in the table, and its weight.
    pub fn calls(&self) -> impl Iterator<Item = ((usize, usize), f64)> {
        let index = |place: u16| self.indexes[usize::from(place)] as usize;
        self.weights.calls.iter().map(move |call| ((index(call.caller), index(call.callee)), f64::from(call.weight)))
    }

    /// A function of the table, with the key and the file that it has in this point.
    pub fn function(&self, wanted: usize) -> Option<&Function> {
        self.functions().find(|&(index, _)| index == wanted).map(|(_, weight)| &*weight.function)
    }
}

/// Functions of different profiles are the same if they have the same name, and their files and binaries line up.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    name: String,
    binary: String,
    file: String,
    realm: u64,
}

/// One of the functions that share a name and a file, as the latest profile with it has it.
struct Namesake {
    definition: Definition,
    total: f64,
    index: usize,
}

#[derive(Default)]
pub struct Table {
    /// By the identity that they share.
    namesakes: HashMap<Identity, Vec<Namesake>>,
    /// Each as the latest profile that has it describes it.
    functions: IndexMap<Identity, Arc<Function>, RandomState>,
    /// Most profiles describe a function just as an earlier one did.
    by_fingerprint: HashMap<u64, u32>,
    files: AlignedNames,
    binaries: AlignedNames,
    /// In the order of time.
    pub points: Vec<Point>,
}

/// The mean of the points' totals, without their signs. It is 0 if there are no points.
pub fn mean_total(points: &[&Point]) -> f64 {
    points.iter().map(|point| point.weights.total.abs()).sum::<f64>() / points.len().max(1) as f64
}

/// What one sample weighs in the median point.
pub fn sample_weight(points: &[&Point]) -> f64 {
    let mut weights: Vec<f64> = points.iter().map(|point| point.weights.sample_weight).collect();
    weights.sort_by(f64::total_cmp);
    weights.get(weights.len() / 2).copied().unwrap_or(0.0)
}

/// A function's weights in each of some points.
pub struct FunctionSeries {
    pub function: usize,
    pub self_weights: Vec<f64>,
    pub totals: Vec<f64>,
}

impl Table {
    /// Uploads must be added in the order of their time.
    pub fn add(&mut self, mut point: Point) {
        let functions = &point.weights.functions;
        let known = functions.iter().map(|weight| self.by_fingerprint.get(&weight.fingerprint).copied());
        point.indexes = known.collect::<Option<_>>().unwrap_or_else(|| self.line_up(functions));
        self.points.insert(self.points.partition_point(|earlier| earlier.time.start <= point.time.start), point);
    }

    /// The functions' indexes, for a point with functions that no earlier one has described so.
    fn line_up(&mut self, functions: &[FunctionWeight]) -> Vec<u32> {
        let names = |name_of: fn(&Function) -> &str| {
            let names: foldhash::HashSet<&str> = functions.iter().map(|weight| name_of(&weight.function)).collect();
            let mut names: Vec<(&str, &str)> = names.into_iter().map(|name| (name, name)).collect();
            names.sort_unstable();
            names
        };
        self.files.add_names(&names(|function| &function.file), Place::File);
        self.binaries.add_names(&names(|function| &function.binary), Place::Binary);
        let mut families: IndexMap<Identity, Vec<(Definition, &FunctionWeight)>> = IndexMap::new();
        for weight in functions {
            let FunctionWeight { function, fingerprint, .. } = weight;
            let (name, definition) =
                Definition::split_off(&function.name).unwrap_or((&function.name, Definition::default()));
            let has_definition = definition.line != 0;
            if !has_definition && self.namesakes.is_empty() && self.by_fingerprint.contains_key(fingerprint) {
                continue;
            }
            let identity = Identity {
                name: name.into(),
                binary: self.binaries.aligned(&function.binary).into(),
                file: self.files.aligned(&function.file).into(),
                realm: function.kind.realm(),
            };
            if has_definition || self.namesakes.contains_key(&identity) {
                families.entry(identity).or_default().push((definition, weight));
            } else {
                let index = || self.functions.insert_full(identity, function.clone()).0 as u32;
                self.by_fingerprint.entry(*fingerprint).or_insert_with(index);
            }
        }
        families.into_iter().for_each(|(identity, members)| self.line_up_namesakes(identity, members));
        functions.iter().map(|weight| self.by_fingerprint[&weight.fingerprint]).collect()
    }

    /// A profile that has sampled only one of the namesakes does not say which. That one is taken for the heaviest.
    fn line_up_namesakes(&mut self, shared: Identity, mut members: Vec<(Definition, &FunctionWeight)>) {
        members.sort_by(|(_, a), (_, b)| b.total.total_cmp(&a.total));
        let alone =
            self.functions.get_index_of(&shared).map(|index| Namesake { definition: members[0].0, total: 0.0, index });
        let known = self.namesakes.entry(shared.clone()).or_insert_with(|| Vec::from_iter(alone));
        known.sort_by(|a, b| b.total.total_cmp(&a.total));
        if members[0].0.line == 0 {
            members[0].0 = known.first().map_or(members[0].0, |heaviest| heaviest.definition);
        }
        let definitions = Vec::from_iter(members.iter().map(|&(definition, _)| definition));
        let pairs = Definition::pair(&definitions, &Vec::from_iter(known.iter().map(|namesake| namesake.definition)));
        let partners: HashMap<usize, usize> = pairs.into_iter().collect();
        for (member, (definition, weight)) in members.into_iter().enumerate() {
            let partner = partners.get(&member).copied().unwrap_or_else(|| {
                let identity = Identity { name: format!("{}\n{}", shared.name, known.len()), ..shared.clone() };
                known.push(Namesake {
                    definition,
                    total: 0.0,
                    index: self.functions.insert_full(identity, weight.function.clone()).0,
                });
                known.len() - 1
            });
            let index = known[partner].index;
            (known[partner], self.functions[index]) =
                (Namesake { definition, total: weight.total, index }, weight.function.clone());
            self.by_fingerprint.insert(weight.fingerprint, index as u32);
        }
    }

    pub fn function(&self, index: usize) -> &Function {
        &self.functions[index]
    }

    /// The functions with the greatest sums of `weight_of`, among those for which it reaches `least` in some point.
    pub fn heaviest(
        &self,
        points: &[&Point],
        least: f64,
        count: usize,
        weight_of: impl Fn(&FunctionWeight) -> f64,
    ) -> Vec<usize> {
        let (mut sums, mut reaches) = (vec![0.0; self.functions.len()], vec![false; self.functions.len()]);
        for (function, weights) in points.iter().flat_map(|point| point.functions()) {
            let weight = weight_of(weights).abs();
            sums[function] += weight;
            reaches[function] |= weight >= least && weight > 0.0;
        }
        let mut functions: Vec<usize> = (0..sums.len()).filter(|&function| reaches[function]).collect();
        functions.sort_by(|&a, &b| sums[b].total_cmp(&sums[a]));
        functions.truncate(count);
        functions
    }

    pub fn series(&self, functions: &[usize], points: &[&Point]) -> Vec<FunctionSeries> {
        let mut row_of = vec![None; self.functions.len()];
        functions.iter().enumerate().for_each(|(row, &function)| row_of[function] = Some(row));
        let zeros = || vec![0.0; points.len()];
        let mut all: Vec<FunctionSeries> = functions
            .iter()
            .map(|&function| FunctionSeries { function, self_weights: zeros(), totals: zeros() })
            .collect();
        for (column, point) in points.iter().enumerate() {
            for (function, weights) in point.functions() {
                if let Some(row) = row_of[function] {
                    all[row].self_weights[column] += weights.self_weight;
                    all[row].totals[column] += weights.total;
                }
            }
        }
        all
    }

    /// The series of the functions whose total reaches `least` in one of `points`. Of very many, these are the heaviest.
    pub fn judged_series(&self, least: f64, points: &[&Point]) -> Vec<FunctionSeries> {
        let mut functions = self.heaviest(points, least, MAX_JUDGED / 2, |weights| weights.self_weight);
        let by_total = self.heaviest(points, least, MAX_JUDGED, |weights| weights.total);
        let further: Vec<usize> = by_total.into_iter().filter(|function| !functions.contains(function)).collect();
        functions.extend(further);
        functions.truncate(MAX_JUDGED);
        self.series(&functions, points)
    }
}
