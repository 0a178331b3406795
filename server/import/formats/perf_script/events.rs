//! Each event has metrics of its own, since cycles and cache misses cannot be added up.

use indexmap::IndexMap;

use super::switches::{SCHED_SWITCH, SWITCH_EVENTS, Switches};
use crate::profile::{Builder, MetricId, Unit};

/// The events whose period is a time.
const CLOCKS: [&str; 3] = ["cpu-clock", "task-clock", "offcpu-time"];
/// How the names of the counting units start on a processor with several kinds of core.
const KINDS_OF_CORE: [&str; 4] = ["cpu_", "armv8_", "armv9_", "apple_"];

#[derive(Clone, Copy)]
struct Metrics {
    count: MetricId,
    period: Option<MetricId>,
}

#[derive(Default)]
pub struct Events {
    by_name: IndexMap<String, Metrics>,
    pub switches: Switches,
}

impl Events {
    pub fn any_is_named(&self) -> bool {
        self.by_name.keys().any(|name| !name.is_empty())
    }

    /// The metrics get their final names in [`Self::finish`].
    pub fn metrics(&mut self, name: &str, has_period: bool, builder: &mut Builder) -> Vec<MetricId> {
        let new_metrics = || Metrics { count: builder.new_metric(name, Unit::Count), period: None };
        let metrics = self.by_name.entry(name.into()).or_insert_with(new_metrics);
        if !has_period {
            return vec![metrics.count];
        }
        let unit = if CLOCKS.iter().any(|clock| name.starts_with(clock)) { Unit::Nanoseconds } else { Unit::Count };
        vec![metrics.count, *metrics.period.get_or_insert_with(|| builder.new_metric(name, unit))]
    }

    pub fn finish(mut self, builder: &mut Builder) {
        let first_event = self.by_name.keys().next().cloned().unwrap_or_default();
        self.add_sums_over_kinds_of_core(builder);
        let default =
            on_any_core(&first_event).and_then(|name| self.by_name.get(&name)).or(self.by_name.get(&first_event));
        builder.default_metric = default.map(|metrics| metrics.period.unwrap_or(metrics.count));

        let mut uses: IndexMap<&str, usize> = IndexMap::new();
        self.by_name.keys().for_each(|name| *uses.entry(without_modifiers(name)).or_default() += 1);
        for (name, metrics) in &self.by_name {
            let name = if uses[without_modifiers(name)] == 1 { without_modifiers(name) } else { name };
            builder.metrics[metrics.count.index()].name = match metrics.period {
                _ if self.by_name.len() == 1 || name.is_empty() => "samples".into(),
                Some(_) => format!("{name}_samples"),
                None => name.into(),
            };
            if let Some(period) = metrics.period {
                builder.metrics[period.index()].name = if name.is_empty() { "period" } else { name }.into();
            }
        }
        let switch_events = self.by_name.iter().filter(|(name, _)| SWITCH_EVENTS.contains(&without_terms(name)));
        let switch_counts: Vec<MetricId> = switch_events.map(|(_, metrics)| metrics.count).collect();
        self.switches.finish(
            &switch_counts,
            self.by_name.keys().any(|name| without_terms(name) == SCHED_SWITCH),
            builder,
        );
    }

    /// perf splits `cycles` into `cpu_core/cycles/` and `cpu_atom/cycles/`. Those stay, and `cycles` is their sum.
    fn add_sums_over_kinds_of_core(&mut self, builder: &mut Builder) {
        let mut split_events: IndexMap<String, Vec<Metrics>> = IndexMap::new();
        for (name, &metrics) in &self.by_name {
            if let Some(whole) = on_any_core(name) {
                split_events.entry(whole).or_default().push(metrics);
            }
        }
        // For each metric of a part, the metric of the sum.
        let mut sums: IndexMap<MetricId, MetricId> = IndexMap::new();
        for (name, parts) in split_events.into_iter().filter(|(_, parts)| parts.len() > 1) {
            for part in parts {
                let whole = self.metrics(&name, part.period.is_some(), builder);
                sums.extend([part.count].into_iter().chain(part.period).zip(whole));
            }
        }
        for series in &mut builder.series {
            let copies = series.columns.iter().filter_map(|(part, column)| Some((*sums.get(part)?, column.clone())));
            let copies: Vec<_> = copies.collect();
            series.columns.extend(copies);
        }
    }
}

/// `cycles:P` for `cpu_atom/cycles/P` and for `cpu_core/cycles:P/`.
fn on_any_core(event: &str) -> Option<String> {
    let (unit, rest) = event.split_once('/')?;
    let (name, modifiers) = rest.rsplit_once('/')?;
    let modifiers = modifiers.trim_start_matches(':');
    let whole = if modifiers.is_empty() { name.into() } else { format!("{name}:{modifiers}") };
    KINDS_OF_CORE.iter().any(|start| unit.starts_with(start)).then_some(whole)
}

/// `cycles:uppp` is `cycles`, but `sched:sched_switch` stays.
pub fn without_modifiers(event: &str) -> &str {
    match event.rsplit_once(':') {
        Some((name, modifiers)) if modifiers.chars().all(|c| "ukhIGHpPSDWeb".contains(c)) => name,
        _ => event,
    }
}

/// `context-switches` for `context-switches/period=1/`.
pub fn without_terms(event: &str) -> &str {
    without_modifiers(event.split('/').next().unwrap_or(event))
}
