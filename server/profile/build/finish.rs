//! Turns what a builder has gathered into a profile.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::builder::Builder;
use super::shift::Extent;
use crate::profile::code::functions::RawFunction;
use crate::profile::code::names::{Names, named_functions, tell_namesakes_apart};
use crate::profile::origin::by_callers;
use crate::profile::strings::Interner;
use crate::profile::{
    Frame, Function, ImportError, Metric, MetricId, Profile, Series, SeriesId, Stacks, StringId, TimeRange,
};

struct FinishedSamples {
    stacks: Stacks,
    frames: Vec<Frame>,
    /// From the first sample to the end of the last, before they were shifted to start at zero.
    time: Option<TimeRange>,
    default_metric: MetricId,
}

impl Builder {
    pub fn finish(mut self) -> Result<Profile, ImportError> {
        self.require_samples()?;
        self.check_name_lengths()?;
        self.untimed_rows = Default::default();
        let mut raw_functions: Vec<RawFunction> = std::mem::take(&mut self.functions).into_iter().collect();
        let (mut interner, mut names) = (std::mem::take(&mut self.interner), Vec::new());
        tell_namesakes_apart(&mut raw_functions, &mut interner);
        let FinishedSamples { stacks, mut frames, time, default_metric } = rayon::in_place_scope(|scope| {
            scope.spawn(|_| names = Names::of_each(&raw_functions, &interner.strings));
            self.finish_samples()
        })?;
        let skipped: Vec<String> = self.skip_warnings().collect();
        self.about.warnings.extend(skipped);
        let functions = self.finish_functions(&mut frames, &raw_functions, &names, &mut interner);
        let mut profile = Profile {
            about: self.about,
            metrics: self.metrics,
            default_metric,
            duration: time.as_ref().map_or(0, |time| time.end - time.start),
            clock: time.and_then(|time| self.time_base.clock(time.start)),
            annotations: self.annotations.into(),
            arguments: self.arguments.strings.into(),
            strings: interner.strings,
            functions,
            frames,
            mappings: self.mappings.into_iter().collect(),
            stacks,
            series: self.series,
            sample_labels: self.sample_labels.into_iter().collect(),
            launch_configs: self.launch_configs.into_iter().collect(),
            collectives: self.collectives.into_iter().collect(),
            steps: self.steps,
            operators: self.operators,
            recent_threads: Default::default(),
        };
        profile.separate_inner_operators();
        by_callers::refine(&mut profile);
        Ok(profile)
    }

    /// All the work that needs no text, and so can be done while the functions are named.
    fn finish_samples(&mut self) -> Result<FinishedSamples, ImportError> {
        self.put_derived_series_last();
        let mut stacks = self.finish_stacks()?;
        let time = self.finish_times()?;
        let default_metric = total_metrics(&mut self.metrics, &self.series, self.default_metric)?;
        let of_operations = self.operators.operations.iter_mut().map(|operation| &mut operation.frame);
        let references = stacks.frame.iter_mut().skip(1).chain(of_operations).map(|frame| &mut frame.0);
        let frames = keep_used(self.frames.len(), references).into_iter().map(|frame| self.frames[frame]).collect();
        Ok(FinishedSamples { stacks, frames, time, default_metric })
    }

    fn require_samples(&mut self) -> Result<(), ImportError> {
        if self.series.iter().any(|series| series.sample_count() > 0) {
            return Ok(());
        }
        self.skip("counters, instants and asynchronous spans, which have no stacks", self.annotations.count() as u64);
        let format = &self.about.format;
        let skipped = self.skip_warnings().map(|warning| format!(" {warning}")).collect::<String>();
        let advice = if skipped.is_empty() {
            "; record for longer, or while the program is busy"
        } else {
            " or spans that can be read"
        };
        Err(ImportError::unreadable(format_args!(
            "this file has the format {format}, but it holds no samples{advice}.{skipped}"
        )))
    }

    fn check_name_lengths(&self) -> Result<(), ImportError> {
        let length = |id: StringId| self.interner.strings.get(id).len() as u64;
        if self.functions.iter().any(|function| length(function.symbol) > self.limits.max_name) {
            return Err(ImportError::past_size("a function's name", self.limits.max_name, "--max-name"));
        }
        Ok(())
    }

    /// Links name a track of the timeline by the index of its series. That index must not depend on how many series an
    /// earlier part of a merge has derived.
    fn put_derived_series_last(&mut self) {
        let mut numbered: Vec<(usize, Series)> = self.series.drain(..).enumerate().collect();
        numbered.sort_by_key(|(_, series)| series.track.is_derived());
        let mut moved = vec![SeriesId::default(); numbered.len()];
        for (old_index, series) in numbered {
            moved[old_index] = SeriesId::at(self.series.len());
            self.series.push(series);
        }
        self.series.iter_mut().for_each(|series| series.track.each_series(|id| *id = moved[id.index()]));
        self.steps.iter_mut().for_each(|step| step.series = moved[step.series.index()]);
    }

    /// Drops the stacks that nothing refers to, and puts the others in depth-first order.
    fn finish_stacks(&mut self) -> Result<Stacks, ImportError> {
        let mut used = FixedBitSet::with_capacity(self.tree.len());
        self.each_stack(|stack| used.insert(stack.index()));
        let (stacks, moved) = std::mem::take(&mut self.tree).finish(&used);
        self.each_stack(|stack| *stack = moved[stack.index()]);
        drop(moved);
        if stacks.depths().into_iter().any(|depth| u64::from(depth) > self.limits.max_depth) {
            return Err(ImportError::too_deep(self.limits.max_depth));
        }
        Ok(stacks)
    }

    /// Sorts the samples, markers and counters by time, and shifts them so that the first sample is at zero. Returns
    /// the time range of the samples before the shift.
    fn finish_times(&mut self) -> Result<Option<TimeRange>, ImportError> {
        for series in &mut self.series {
            series.sort_by_time();
            series.compact_columns();
        }
        self.annotations.sort();
        let sampled_time = sampled_time(&self.series)?;
        if let Some(time) = &sampled_time {
            let all = Extent::default()..self.extent();
            self.shift(&all, time.start.saturating_neg());
        } else {
            // There is no timeline to show them in.
            let count = std::mem::take(&mut self.annotations).count();
            self.skip("markers and counters, since no sample has a time", count as u64);
        }
        Ok(sampled_time)
    }

    /// The functions of `frames`, with their readable names and origins.
    fn finish_functions(
        &mut self,
        frames: &mut [Frame],
        raw: &[RawFunction],
        names: &[Names],
        interner: &mut Interner,
    ) -> Vec<Function> {
        let used = keep_used(raw.len(), frames.iter_mut().map(|frame| &mut frame.function.0));
        let mut functions = named_functions(used.iter().map(|&index| (raw[index], &names[index])), interner);
        self.merged_parts.apply(used.iter().map(|&index| &raw[index]), &mut functions, interner);
        let still_mangled = used.iter().filter(|&&index| names[index].is_still_mangled).count();
        if still_mangled > 0 {
            self.about.warnings.retain(|warning| !warning.contains("Mangled names that"));
            self.about.warnings.push(format!(
                "Mangled names that are cut off or cannot be demangled, and show as the file has them: {still_mangled}."
            ));
        }
        functions
    }

    fn skip_warnings(&self) -> impl Iterator<Item = String> {
        self.skipped.iter().map(|(what, count)| format!("Skipped {what}: {count}."))
    }
}

/// The rows that `references` point to, in a table of `length` rows. The references are renumbered to match.
fn keep_used<'a>(length: usize, references: impl Iterator<Item = &'a mut u32>) -> Vec<usize> {
    let mut moved = vec![None; length];
    let mut kept = Vec::new();
    for reference in references {
        *reference = *moved[*reference as usize].get_or_insert_with(|| {
            kept.push(*reference as usize);
            kept.len() as u32 - 1
        });
    }
    kept
}

/// From the first sample to the end of the last, if any has a time.
fn sampled_time(all: &[Series]) -> Result<Option<TimeRange>, ImportError> {
    let hull = all.iter().filter_map(Series::sampled_time).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    let Some(TimeRange { start, end }) = hull else { return Ok(None) };
    if end.checked_sub(start).is_none_or(|duration| duration >= i64::MAX / 2) {
        return Err(ImportError::unreadable("the samples' times span more than a century"));
    }
    Ok(Some(start..end))
}

/// Sums each metric and makes the metrics' names unique. Returns the default metric, which a view shows unless it asks
/// for another.
fn total_metrics(metrics: &mut [Metric], all: &[Series], wanted: Option<MetricId>) -> Result<MetricId, ImportError> {
    for series in all {
        for &(id, _) in &series.columns {
            metrics[id.index()].total += series.total(id, None);
        }
    }
    let mut uses: HashMap<String, usize> = HashMap::default();
    for metric in metrics.iter_mut() {
        if !metric.total.is_finite() {
            return Err(ImportError::unreadable(format_args!("the values of {} are not finite numbers", metric.name)));
        }
        let count = uses.entry(metric.name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            metric.name = format!("{}_{count}", metric.name);
        }
    }
    let has_weight = |&id: &MetricId| {
        metrics[id.index()].total != 0.0
            || all.iter().any(|series| {
                series
                    .column(id)
                    .is_some_and(|column| series.rows(None).any(|row| series.weight(column, row, None) != 0.0))
            })
    };
    let mut candidates = wanted.into_iter().chain((0..metrics.len()).rev().map(MetricId::at));
    candidates
        .clone()
        .find(has_weight)
        .or(candidates.next())
        .ok_or_else(|| ImportError::unreadable("the file has no metric"))
}
