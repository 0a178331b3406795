//! Uploaded profiles as points of a history, and as parts of a range's merge. Both work from their models.

use super::sampling::sample_weight;
use super::source_versions::SourceVersions;
use super::weights::{Function, FunctionWeight, PointWeights, Weigher, at_normal_detail};
use crate::budget::Budget;
use crate::import::formats::rollup::dictionary::{Tags, Unnamed};
use crate::import::formats::rollup::messages::Metric;
use crate::import::formats::rollup::sums::{PartKey, RollUp, Row};
use crate::import::push::is_gauge;
use crate::profile::build::merged_parts::AlignedNames;
use crate::profile::code::places::Place;
use crate::profile::{FrameId, FrameSpec, MetricId, Profile, StackId};
use crate::view::SourceText;
use crate::view::engine::samples::Samples;
use crate::view::reports::utilization::median_step;
use crate::view::{Request, ViewError};

/// A metric of histories alone: the median step of a GPU trace.
pub const STEP_TIME: &str = "step_time";

/// `None` for the step time of a trace without steps.
pub fn weigh_upload(request: &Request, function: Option<&str>) -> Result<Option<PointWeights>, ViewError> {
    if request.params.metric.as_deref() == Some(STEP_TIME) && request.main.profile.has_devices() {
        let step = Function { name: "(median step)".into(), is_wanted: true, ..Function::default() };
        let weights = |time: f64| PointWeights {
            total: time,
            functions: vec![FunctionWeight::new(step, time, time)],
            ..PointWeights::default()
        };
        return Ok(median_step(request)?.map(|time| weights(time as f64)));
    }
    let request = at_normal_detail(request);
    let mut weigher = Weigher::new(&request, function)?;
    let side = &weigher.frames.samples.main;
    let (weights, sample_weight) = (side.weights.clone(), sample_weight(side.profile(), side.metric));
    Ok(Some(weigher.weigh((0..).map(StackId).zip(weights.self_weight.iter().copied()), sample_weight)?))
}

/// The sum of uploads. Functions are matched as in a comparison. Lines get the numbers that they have in the first version of
/// their file that is added.
pub struct UploadSums {
    roll_up: RollUp,
    files: AlignedNames,
    binaries: AlignedNames,
    sources: SourceVersions,
    /// How many uploads there are so far. An upload's parts have its number as their start, which keeps them apart.
    count: i64,
}

impl UploadSums {
    /// `pushed` has parts that start at 0.
    pub fn on_top_of(pushed: RollUp) -> Self {
        Self {
            roll_up: pushed,
            files: AlignedNames::default(),
            binaries: AlignedNames::default(),
            sources: SourceVersions::default(),
            count: 0,
        }
    }

    /// `tags` become labels of all the profile's samples.
    pub fn add(&mut self, request: &Request, tags: &Tags, sources: Vec<SourceText>) -> Result<(), ViewError> {
        self.count += 1;
        let profile = &request.main.profile;
        let stacks = self.copy_stacks(profile, sources, &request.budget)?;
        let source = Samples::new(request)?.main.viewed;
        let RollUp { dictionary, parts } = &mut self.roll_up;
        let tags = dictionary.label_set(tags);
        for (index, metric) in profile.metrics.iter().enumerate() {
            let (name, unit) = (metric.name.clone(), metric.unit.name().into());
            let key = PartKey {
                metric: dictionary.metric(Metric { is_gauge: is_gauge(&name), name, unit }),
                tags,
                start: self.count,
            };
            let (sums, selection) = (parts.entry(key).or_default(), source.select(MetricId::at(index), [])?);
            for set in selection.sets() {
                selection.spend_on(set, &request.budget)?;
                let labels = set
                    .labels(profile)
                    .map(|label| [label.key, label.value].map(|id| source.label_text(id).to_owned()));
                let labels = dictionary.label_set(&labels.map(|[key, value]| (key, value)).collect());
                let mut row_of =
                    |stack: StackId, value| Row { entry: dictionary.entry(stacks[stack.index()], labels), value };
                sums.rows.extend(selection.weights(set).map(|(stack, weight)| row_of(stack, weight)));
            }
            sums.consolidate();
            sums.rows.shrink_to_fit();
        }
        Ok(())
    }

    fn copy_stacks(
        &mut self,
        profile: &Profile,
        sources: Vec<SourceText>,
        budget: &Budget,
    ) -> Result<Vec<StackId>, ViewError> {
        budget.spend(profile.stacks.len() + 16 * profile.frames.len())?;
        self.files.add(profile, Place::File);
        self.binaries.add(profile, Place::Binary);
        let line_maps = self.sources.add(sources, &self.files);
        let dictionary = &mut self.roll_up.dictionary;
        let frames = profile.frames.iter().map(|frame| {
            let (function, mapping) =
                (&profile.functions[frame.function.index()], profile.mappings[frame.mapping.index()]);
            let (binary, aligned_binary) =
                (profile.text(function.binary), self.binaries.aligned(profile.text(function.binary)));
            let spec = FrameSpec {
                path: if binary == aligned_binary { profile.text(function.path) } else { aligned_binary },
                file: self.files.aligned(profile.text(function.file)),
                line: line_maps.get(profile.text(function.file)).map_or(frame.line, |map| map.line(frame.line)),
                ..FrameSpec::named(profile.text(function.symbol), function.kind)
            };
            let offset = if function.is_named() { None } else { mapping.offset_of(frame.address) };
            let build_id = profile.text(mapping.build_id);
            dictionary.frame(spec, offset.map(|offset| Unnamed { build_id, offset, offsets: mapping.offsets }))
        });
        let frames: Vec<FrameId> = frames.collect();
        let mut stacks = vec![StackId::ROOT];
        for (parent, frame) in profile.stacks.parent.iter().zip(&profile.stacks.frame).skip(1) {
            stacks.push(dictionary.tree.child(stacks[parent.index()], frames[frame.index()]));
        }
        Ok(stacks)
    }

    /// Roughly the memory that the sums take.
    pub fn bytes(&self) -> usize {
        const BYTES_PER_STACK_OR_ENTRY: usize = 32;
        let RollUp { dictionary, parts } = &self.roll_up;
        (dictionary.tree.len() + dictionary.entries.len()) * BYTES_PER_STACK_OR_ENTRY
            + parts.values().map(|sums| size_of_val(&*sums.rows)).sum::<usize>()
            + self.sources.bytes()
    }

    /// A gauge becomes the average of the uploads that have it.
    pub fn finish(mut self) -> (RollUp, Vec<SourceText>) {
        let RollUp { dictionary, parts } = &mut self.roll_up;
        for (metric, _) in (0..).zip(&dictionary.metrics).filter(|(_, metric)| metric.is_gauge) {
            let mut of_metric: Vec<_> =
                parts.iter_mut().filter(|(key, _)| key.metric == metric && key.start > 0).collect();
            let upload_count = of_metric.len() as f64;
            of_metric.iter_mut().flat_map(|(_, sums)| &mut sums.rows).for_each(|row| row.value /= upload_count);
        }
        (self.roll_up, self.sources.into_kept())
    }
}
