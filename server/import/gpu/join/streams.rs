//! Adds a series for each stream, and for each table that sums device work.

use super::classify::Classifier;
use super::hosts::Hosts;
use super::operator_calls::OperatorCalls;
use super::work::{DeviceWork, HostNames, MIGRATION_SUFFIX, Summed};
use crate::import::gpu::blocks;
use crate::profile::{
    Amount, ArgumentsId, Builder, Column, DeviceActivity, GPU_TIME, LAUNCHES, Labels, LaunchConfig, MetricId, Series,
    SeriesId, StackId, Track, Unit, WorkClass,
};

pub const NO_LAUNCH: &str = "(launch not in the file)";
const MIGRATION: &str = "(unified memory migration)";
pub const OUTSIDE_CALLS: &str = "(outside any recorded call)";

#[derive(Default)]
struct Tally {
    count: f64,
    duration: f64,
}

pub struct DeviceSeries {
    pub classifier: Classifier,
    names: HostNames,
    gpu_time: MetricId,
    launches: MetricId,
    /// Work goes under this stack if its launch is not in the file.
    no_launch: StackId,
    all: Tally,
    without_launch: Tally,
    late_ends: usize,
}

impl DeviceSeries {
    pub fn new(names: HostNames, builder: &mut Builder) -> Self {
        Self {
            classifier: Classifier::new(names),
            names,
            gpu_time: builder.metric(GPU_TIME, Unit::Nanoseconds),
            launches: builder.metric(LAUNCHES, Unit::Count),
            no_launch: builder.placeholder(NO_LAUNCH),
            all: Tally::default(),
            without_launch: Tally::default(),
            late_ends: 0,
        }
    }

    fn tally(&mut self, count: f64, duration: f64, has_launch: bool) {
        self.all.count += count;
        self.all.duration += duration;
        if !has_launch {
            self.without_launch.count += count;
            self.without_launch.duration += duration;
        }
    }

    pub fn add_stream(
        &mut self,
        labels: Labels,
        mut works: Vec<DeviceWork>,
        hosts: &mut Hosts,
        operators: &mut OperatorCalls,
        builder: &mut Builder,
    ) -> SeriesId {
        self.late_ends += mend_late_ends(&mut works, hosts, builder);
        let columns = vec![(self.gpu_time, Column::Duration), (self.launches, Column::Constant(1.0))];
        let mut series = Series::new(labels, Track::default(), columns);
        let mut activities = Vec::with_capacity(works.len());
        for work in works {
            let Some(duration) = work.duration() else {
                builder.skip("device activities that end before they start", 1);
                continue;
            };
            let (above, launch) = hosts.launch_of(work, builder).unzip();
            let is_in_threads = above.is_some_and(|stack| {
                let (_, launcher) = builder.tree.node(stack);
                (self.names.gives_grid_in_threads)(builder.describe(launcher).symbol)
            });
            let config = if is_in_threads { in_blocks(work.config, builder) } else { work.config };
            let is_migration = above.is_none() && builder.describe(work.frame).symbol.ends_with(MIGRATION_SUFFIX);
            let above = match above {
                Some(stack) => stack,
                None if is_migration => builder.placeholder(MIGRATION),
                None => builder.tree.graft(self.no_launch, work.source),
            };
            series.push_lasting(builder.tree.child(above, work.frame), work.start, duration);
            let class = self.classifier.class_of(&work, hosts, builder);
            let operator_call = operators.add(work.call, matches!(class, WorkClass::Copy { .. }), hosts, builder);
            activities.push(DeviceActivity { config, launch, arguments: work.arguments, class, operator_call });
            self.tally(1.0, duration as f64, launch.is_some() || is_migration);
        }
        series.track = Track::Stream { activities };
        inherit_process(&mut series, builder);
        builder.series.push(series);
        SeriesId::at(builder.series.len() - 1)
    }

    pub fn add_summary(&mut self, labels: Labels, rows: &[Summed], builder: &mut Builder) {
        let column = |value: fn(&Summed) -> f64| Column::Values(rows.iter().map(value).collect());
        let activity = |row: &Summed| DeviceActivity {
            config: row.config,
            launch: None,
            arguments: ArgumentsId::NONE,
            class: WorkClass::PLAIN_COMPUTE,
            operator_call: None,
        };
        rows.iter().for_each(|row| self.tally(row.count, row.total, false));
        let columns = vec![(self.gpu_time, column(|row| row.total)), (self.launches, column(|row| row.count))];
        let (activities, spreads) = (rows.iter().map(activity).collect(), rows.iter().map(|row| row.spread).collect());
        let mut series = Series::new(labels, Track::DeviceSummary { activities, spreads }, columns);
        rows.iter().for_each(|row| series.push(builder.tree.child(self.no_launch, row.frame), None));
        builder.series.push(series);
    }

    pub fn warn(&self, builder: &mut Builder) {
        if self.late_ends > 0 {
            builder.warn(format!(
                "Kernels that ROCm recorded as lasting past later kernels of their stream, and that now end where the next \
                 one starts: {}.",
                self.late_ends
            ));
        }
        let Tally { count, duration } = self.without_launch;
        if count == self.all.count {
            builder.warn(format!(
                "The file does not say what launched its device work, so all of it is under {NO_LAUNCH}."
            ));
        } else if count > 0.0 {
            let (time, share) =
                (Amount(duration).readable(Unit::Nanoseconds), duration / self.all.duration.max(1.0) * 100.0);
            builder.warn(format!(
                "{count} of {} device activities ({time}, {share:.1}% of device time) are under {NO_LAUNCH}. They may \
                 have been launched before the recording began.",
                self.all.count
            ));
        }
    }
}

/// A stream runs one call's kernels after another's. ROCm at times gives a kernel an end so late that it wholly covers
/// the next. Returns the number of such kernels.
///
/// On CUDA, a dependent launch may really run inside the kernel before it.
fn mend_late_ends(works: &mut [DeviceWork], hosts: &Hosts, builder: &Builder) -> usize {
    /// Kernels that follow each other overlap by some microseconds in ROCm's times.
    const TOLERANCE: i64 = 100_000;
    let is_hip = |work: &DeviceWork| {
        let call = hosts.span_of_call(work.call)?;
        Some(builder.describe(builder.tree.node(call.stack).1).symbol.starts_with("hip"))
    };
    if works.iter().find_map(is_hip) != Some(true) {
        return 0;
    }
    let mut kernels: Vec<&mut DeviceWork> = works.iter_mut().filter(|work| !work.is_copy).collect();
    kernels.sort_by_key(|kernel| kernel.start);
    let mut count = 0;
    for index in 1..kernels.len() {
        let (next, kernel) = (*kernels[index], &mut *kernels[index - 1]);
        let launched_at = |work: &DeviceWork| hosts.span_of_call(work.call).map(|call| call.start);
        let covers_next = kernel.start < next.start && next.end.saturating_add(TOLERANCE) < kernel.end;
        if covers_next && launched_at(kernel).zip(launched_at(&next)).is_some_and(|(first, second)| first < second) {
            kernel.end = next.start;
            count += 1;
        }
    }
    count
}

fn in_blocks(config: u32, builder: &mut Builder) -> u32 {
    let config = builder.describe_launch(config);
    builder.launch_config(LaunchConfig { grid: blocks(config.grid, config.block), ..config })
}

/// A stream belongs to the process that launches its work.
fn inherit_process(series: &mut Series, builder: &mut Builder) {
    let key = builder.text("process");
    let host = series
        .activities()
        .iter()
        .find_map(|activity| activity.launch)
        .map(|launch| &builder.series[launch.series.index()]);
    if series.labels.iter().all(|label| label.0 != key) {
        series.labels.extend(host.and_then(|host| host.labels.iter().find(|label| label.0 == key)));
        series.labels.sort_unstable();
    }
}
