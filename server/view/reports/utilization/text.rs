//! The overview for a terminal.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::devices::DeviceRow;
use super::steps::StepRow;
use super::{RunFigures, Utilization};
use crate::profile::{Amount, Unit};
use crate::view::text::{Columns, Item, Medium, Part, Table, at_most, describe_change, percent, time};

pub const STEP_TIME: &str = "step time";
pub const IDLE_TIME: &str = "idle time";

/// A figure of two runs.
#[derive(Clone, Copy)]
pub struct Change {
    pub name: &'static str,
    pub before: f64,
    pub after: f64,
}

impl Change {
    /// Such as `step time: 120 ms → 150 ms (+25.0%)`.
    pub fn describe(&self) -> String {
        let Self { name, before, after } = *self;
        format!("{name}: {} → {} ({})", time(before), time(after), describe_change(before, after))
    }
}

impl Utilization {
    /// The figures that both runs of a comparison have.
    pub fn changes(&self) -> Vec<Change> {
        let Some(base) = &self.base else { return Vec::new() };
        let change = |name, figure: fn(&RunFigures) -> Option<f64>| {
            Some(Change { name, before: figure(base)?, after: figure(&self.figures)? })
        };
        let changes = [
            change(STEP_TIME, |run| run.step_time.map(|time| time as f64)),
            change(IDLE_TIME, |run| run.sum(|device| device.split.idle)),
            change("device span", |run| run.sum(|device| device.split.span)),
        ];
        changes.into_iter().flatten().collect()
    }
}

impl Utilization {
    fn operator_table(&self, limit: usize) -> Option<Table<'_>> {
        let rows = self.operators.0.as_ref().filter(|rows| !rows.is_empty())?;
        let mut columns = Columns::new(rows.iter().take(at_most(limit)), Medium::Text);
        columns.text("category", |row| row.category.name().into());
        columns.text("name", |row| row.label());
        columns.count("count", |row| Some(row.count));
        columns.amount("total", Unit::Nanoseconds, |row| Some(row.total));
        columns.number("of peak", |share| percent(share, 1.0), |row| row.share_of_peak());
        Some(columns.under("Top operators".into()))
    }
}

impl Utilization {
    pub fn has_device_time(&self) -> bool {
        self.figures.sum(|device| device.split.span).is_some()
    }

    /// `limit` is the most devices, operators and steps; 0 gives all.
    pub fn text(&self, limit: usize) -> Vec<Part<'_>> {
        let run = &self.figures;
        let mut parts = vec![Part::Table(run.device_table(limit))];
        parts.extend(run.describe_categories().map(Part::Sentence));
        let tables = [self.operator_table(limit), run.phase_table(), run.step_table(limit)];
        parts.extend(tables.into_iter().flatten().map(Part::Table));
        parts.extend(Part::list("Against the base", self.changes().iter().map(Change::describe)));
        let outliers = self.outliers.iter().take(at_most(limit));
        let items = Vec::from_iter(
            outliers.map(|outlier| Item { text: outlier.text.clone(), view: Some(outlier.view.clone()) }),
        );
        parts.extend((!items.is_empty()).then(|| Part::List { heading: "Outliers".into(), items }));
        let findings = self.findings.0.iter().flatten();
        let items: Vec<Item> =
            findings.map(|finding| Item { text: finding.text.clone(), view: Some(finding.view.clone()) }).collect();
        parts.push(if items.is_empty() {
            Part::Sentence("No findings.".into())
        } else {
            Part::List { heading: "Findings".into(), items }
        });
        parts
    }
}

impl DeviceRow {
    /// Such as `rank 3, GPU 1`.
    fn label(&self) -> String {
        let owner = self.rank.as_ref().map(|rank| format!("rank {rank}")).or(self.source.clone());
        let owner = owner.into_iter().chain(self.host.as_ref().map(|host| format!("host {host}")));
        let device = format!("GPU {}", self.device.as_deref().unwrap_or_default());
        owner.chain([device.trim().into()]).collect::<Vec<_>>().join(", ")
    }
}

impl RunFigures {
    /// `None` if no device has any time in the view.
    fn sum(&self, figure: fn(&DeviceRow) -> i64) -> Option<f64> {
        let has_time = self.devices.iter().any(|device| device.split.span > 0);
        has_time.then(|| self.devices.iter().map(|device| figure(device) as f64).sum())
    }

    /// A column is left out if no device has a figure in it.
    fn device_table(&self, limit: usize) -> Table<'_> {
        type Figure = (&'static str, Unit, fn(&DeviceRow) -> i64);
        let figures: [Figure; 10] = [
            ("span", Unit::Nanoseconds, |device| device.split.span),
            ("compute", Unit::Nanoseconds, |device| device.split.compute),
            ("exposed comm.", Unit::Nanoseconds, |device| device.split.exposed_communication),
            ("exposed copies", Unit::Nanoseconds, |device| device.split.exposed_copy),
            ("idle: host late", Unit::Nanoseconds, |device| device.split.idle_host),
            ("idle: queued", Unit::Nanoseconds, |device| device.split.idle_queued),
            ("idle: unknown", Unit::Nanoseconds, |device| device.split.idle_unknown),
            ("collective wait", Unit::Nanoseconds, |device| device.collective_wait),
            ("for the straggler", Unit::Nanoseconds, |device| device.straggler_wait),
            ("peak memory", Unit::Bytes, |device| device.peak_memory.unwrap_or_default().0 as i64),
        ];
        let mut devices: Vec<(usize, &DeviceRow)> = self.devices.iter().enumerate().collect();
        // A few more rows are no loss, and the usual host has eight devices.
        let listed = at_most(limit).max(8);
        if devices.len() > listed {
            let own_time = |device: &DeviceRow| device.split.span - device.split.exposed_communication;
            devices.sort_by_key(|&(index, device)| (Some(index) != self.straggler_device, -own_time(device)));
        }
        let rest = if devices.len() > listed {
            format!("; the {listed} of {} devices that take longest, apart from their communication", devices.len())
        } else {
            String::new()
        };
        let mut columns = Columns::new(devices.into_iter().take(listed).map(|(_, device)| device), Medium::Text);
        columns.text("device", |device| device.label());
        columns.figure("busy", |DeviceRow { split, .. }| percent((split.span - split.idle) as f64, split.span as f64));
        for (title, unit, figure) in figures.into_iter().filter(|&(_, _, figure)| self.sum(figure) > Some(0.0)) {
            columns.amount(title, unit, move |device| Some(Amount(figure(device) as f64)));
        }
        let sum = |figure| self.sum(figure).unwrap_or(0.0);
        let (span, idle, compute) =
            (sum(|row| row.split.span), sum(|row| row.split.idle), sum(|row| row.split.compute));
        columns.under(format!(
            "GPU busy: {} of {}; compute: {}{rest}",
            percent(span - idle, span),
            time(span),
            percent(compute, span)
        ))
    }

    fn describe_categories(&self) -> Option<String> {
        let mut sums: IndexMap<&str, f64> = IndexMap::new();
        for (category, &time) in self.devices.iter().flat_map(|device| &device.categories.0).flatten() {
            *sums.entry(category.name()).or_default() += time as f64;
        }
        sums.sort_by(|_, a, _, b| b.total_cmp(a));
        let compute = self.sum(|device| device.split.compute).filter(|&compute| compute > 0.0)?;
        let described = sums.iter().map(|(name, &sum)| format!("{name} {} ({})", time(sum), percent(sum, compute)));
        Some(format!("Compute by category: {}", described.collect::<Vec<_>>().join(", ")))
    }

    /// Of a step that several ranks have, the table shows the longest.
    fn step_table(&self, limit: usize) -> Option<Table<'_>> {
        // A rank may have a number several times, as when each epoch counts from 0.
        let mut repeats: HashMap<_, usize> = HashMap::new();
        let mut slowest: IndexMap<(&str, usize), &StepRow> = IndexMap::new();
        for step in &self.steps {
            let repeat = repeats.entry((&step.source, &step.rank, &step.process, &step.step)).or_default();
            *repeat += 1;
            let known = slowest.entry((&step.step, *repeat)).or_insert(step);
            if step.time > known.time {
                *known = step;
            }
        }
        let listed = if limit == 0 { slowest.len() } else { limit.min(slowest.len()) };
        let mut heading = format!("Steps: {}, median {}", slowest.len(), time(self.step_time? as f64));
        if slowest.len() < self.steps.len() {
            heading += " over all processes; each row is from the process where that step is longest";
        }
        if listed < slowest.len() {
            heading += &format!("; the first {listed}");
        }
        let mut columns = Columns::new(slowest.into_values().take(listed), Medium::Text);
        columns.text("step", |step| {
            let tokens = step.tokens.map(|count| format!("{count} {}", if count == 1 { "token" } else { "tokens" }));
            let words = [Some(step.step.clone()), step.phase.map(|phase| phase.name().into()), tokens];
            words.into_iter().flatten().collect::<Vec<_>>().join(", ")
        });
        columns.figure("time", |step| time(step.time as f64));
        columns.figure("on the host", |step| time(step.duration as f64));
        columns.figure("work launched", |step| time(step.gpu_time as f64));
        Some(columns.under(heading))
    }

    fn phase_table(&self) -> Option<Table<'_>> {
        let mut columns = Columns::new(&self.phases, Medium::Text);
        columns.text("phase", |phase| phase.phase.name().into());
        columns.figure("steps", |phase| phase.step_count.to_string());
        columns.figure("median step", |phase| time(phase.step_time as f64));
        columns.count("tokens a second", |phase| phase.tokens_per_second.map(|rate| Amount(rate.0.round())));
        (!self.phases.is_empty()).then(|| columns.under("Phases".into()))
    }
}
