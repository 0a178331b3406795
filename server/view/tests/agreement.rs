//! On random recordings and under random views, every report and export agrees with the oracle, and so with the others.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use prost::Message;

use super::oracle::{Choice, Recording, Sample, choice, recording};
use crate::export::Format;
use crate::testing::{comparison, export, open, seeded, stacks, unpacked_bytes};
use crate::view::query::arguments::PageRequest;
use crate::view::reports::flamegraph::Flamegraph;
use crate::view::{Amount, Request, reports};

/// Weights by name. The base's names start with `base `.
type Figures = BTreeMap<String, f64>;

fn add(figures: &mut Figures, side: &str, name: impl AsRef<str>, weight: f64) {
    *figures.entry(format!("{side}{}", name.as_ref())).or_default() += weight;
}

/// A name that is missing counts as zero.
#[track_caller]
fn assert_agree(what: &str, actual: &Figures, expected: &Figures, tolerance: f64) {
    for name in actual.keys().chain(expected.keys()) {
        let [actual, expected] = [actual, expected].map(|figures| figures.get(name).copied().unwrap_or(0.0));
        assert!((actual - expected).abs() <= tolerance, "{what}: {name} is {actual}, and not {expected}");
    }
}

struct Case {
    choice: Choice,
    request: Request,
    main: Recording,
    /// The samples that count, each with its side's prefix. The base's are scaled.
    samples: Vec<(&'static str, Sample)>,
    base_scale: f64,
}

impl Case {
    fn new(main: Recording, base: &Recording, choice: Choice) -> Self {
        let total = |recording: &Recording| recording.samples().iter().map(|sample| sample.weight).sum::<f64>();
        let ratio = total(&main) / total(base);
        let base_scale = if choice.normalize && ratio > 0.0 && ratio.is_finite() { ratio } else { 1.0 };
        let of_base = choice
            .select(base)
            .into_iter()
            .map(|sample| ("base ", Sample { weight: sample.weight * base_scale, ..sample }));
        let samples = choice.select(&main).into_iter().map(|sample| ("", sample)).chain(of_base).collect();
        Self { request: comparison(&main.load(), &base.load(), &choice.query()), choice, main, samples, base_scale }
    }

    fn with(&self, name: &str, value: &str) -> Request {
        let mut request = self.request.clone();
        request.params.set(name, value).unwrap();
        request
    }

    /// Adds each sample's weight to the names that `names_of` gives it.
    fn expected(&self, names_of: impl Fn(&Sample) -> Vec<String>) -> Figures {
        let mut figures = Figures::new();
        for (side, sample) in &self.samples {
            names_of(sample).into_iter().for_each(|name| add(&mut figures, side, name, sample.weight));
        }
        figures
    }

    fn check_graph(&self) -> Flamegraph {
        let graph = reports::flamegraph::flamegraph(&self.request).unwrap();
        assert_agree(
            "the graph",
            &graph_figures(&graph),
            &self.expected(|sample| path_names(&self.choice.path(sample))),
            1e-6,
        );
        let matched = Figures::from([
            ("".into(), graph.summary.matched.0),
            ("base ".into(), graph.summary.base_matched.unwrap().0),
        ]);
        assert_agree("matched", &matched, &self.expected(|_| vec![String::new()]), 1e-6);
        graph
    }

    fn check_table_and_callers(&self) {
        let rows = reports::top::top(&self.request, &PageRequest::default()).unwrap().rows;
        let expected = self.expected(|sample| {
            let stack = self.choice.shown_stack(sample);
            let totals = stack.iter().collect::<BTreeSet<_>>().into_iter().map(|name| format!("total {name}"));
            totals.chain([format!("self {}", stack[stack.len() - 1])]).collect()
        });
        let (mut in_table, mut in_callers) = (Figures::new(), Figures::new());
        for row in rows {
            let name = &row.frame.name;
            let sandwich = reports::sandwich::sandwich(&self.with("frame", row.frame.key.0.as_ref().unwrap())).unwrap();
            let center = sandwich.callers.frame_weights.as_ref().unwrap();
            let columns = [
                ("", "self", row.self_weight, center.self_weight[0]),
                ("", "total", row.total, center.total[0]),
                ("base ", "self", row.base_self.unwrap(), center.base_self.as_ref().unwrap()[0]),
                ("base ", "total", row.base_total.unwrap(), center.base_total.as_ref().unwrap()[0]),
            ];
            for (side, column, of_row, of_center) in columns {
                add(&mut in_table, side, format!("{column} {name}"), of_row.0);
                add(&mut in_callers, side, format!("{column} {name}"), of_center.0);
            }
            for (graph, goes_up) in [(&sandwich.callers, true), (&sandwich.callees, false)] {
                let around = self.expected(|sample| {
                    let stack = self.choice.shown_stack(sample);
                    let Some(outermost) = stack.iter().position(|frame| frame == name) else { return Vec::new() };
                    let callers = stack[..outermost].iter().rev().cloned().collect();
                    path_names(&if goes_up { callers } else { stack[outermost + 1..].to_vec() })
                });
                assert_agree("callers and callees", &graph_figures(graph), &around, 1e-6);
            }
        }
        assert_agree("the table", &in_table, &expected, 1e-6);
        assert_agree("the frame of the callers graph", &in_callers, &expected, 1e-6);
    }

    fn check_kernels(&self) {
        let mut durations: BTreeMap<(&str, String), Vec<f64>> = BTreeMap::new();
        for (side, sample) in self.samples.iter().filter(|(_, sample)| !sample.stream.is_empty()) {
            let kernel = sample.stack[sample.stack.len() - 1];
            if !self.choice.hidden.contains(&kernel) {
                let name = format!("{} {}", self.choice.name(kernel), self.choice.group_value(sample).unwrap_or(""));
                durations.entry((side, name)).or_default().push(sample.weight);
            }
        }
        let (mut expected, mut actual) = (Figures::new(), Figures::new());
        for ((side, name), durations) in durations {
            let count = durations.len() as f64 * if side.is_empty() { 1.0 } else { self.base_scale };
            add(&mut expected, side, format!("count {name}"), count);
            add(&mut expected, side, format!("total {name}"), durations.iter().sum());
            if side.is_empty() {
                add(&mut expected, "", format!("min {name}"), durations.iter().copied().fold(f64::MAX, f64::min));
                add(&mut expected, "", format!("max {name}"), durations.iter().copied().fold(0.0, f64::max));
            }
        }
        for row in reports::kernels::kernels(&self.request, &PageRequest::default()).unwrap().rows {
            let name = format!(
                "{} {}",
                row.name,
                row.group.iter().flat_map(BTreeMap::values).next().map_or("", String::as_str)
            );
            let columns = [
                ("count", Some(row.count)),
                ("total", Some(row.total)),
                ("base count", row.base_count),
                ("base total", row.base_total),
                ("min", row.min.0.flatten()),
                ("max", row.max.0.flatten()),
            ];
            columns.into_iter().for_each(|(column, value)| {
                add(&mut actual, "", format!("{column} {name}"), value.unwrap_or_default().0)
            });
        }
        assert_agree("the kernels", &actual, &expected, 1e-6);
    }

    fn check_labels(&self) {
        let (mut expected, mut actual) = (Figures::new(), Figures::new());
        for sample in (Choice { thread: None, ..self.choice.clone() }).select(&self.main) {
            add(&mut expected, "thread=", sample.thread, sample.weight);
        }
        for sample in (Choice { stream: None, ..self.choice.clone() })
            .select(&self.main)
            .iter()
            .filter(|sample| !sample.stream.is_empty())
        {
            add(&mut expected, "stream=", sample.stream, sample.weight);
        }
        for label in
            reports::labels::labels(&self.request, 0).unwrap().labels.iter().filter(|label| label.key != "category")
        {
            label
                .values
                .iter()
                .for_each(|value| add(&mut actual, &format!("{}=", label.key), &value.value, value.total.0));
        }
        assert_agree("the labels", &actual, &expected, 1e-6);
    }

    /// With a bucket for each nanosecond, the buckets of the range add up to what the range matches.
    fn check_strip(&self) {
        let duration = self.request.main.profile.duration as usize;
        let buckets = reports::activity::activity(&self.request, duration).unwrap().buckets;
        let (from, to) = self.choice.range.unwrap_or((0, i64::MAX));
        let in_range: f64 = buckets.iter().take(to as usize).skip(from as usize).map(|bucket| bucket.0).sum();
        let timed = self.samples.iter().filter(|(side, sample)| side.is_empty() && sample.start.is_some());
        assert_eq!(in_range, timed.map(|(_, sample)| sample.weight).sum::<f64>(), "the strip");
    }

    /// `focus` is a path of names, and `keys` the same as a parameter.
    fn check_exports(&self, focus: &[String], keys: &str) {
        let request = self.with("focus", keys);
        let under_focus = |sample: &Sample| Some(self.choice.path(sample)).filter(|path| path.starts_with(focus));
        let expected = self.expected(|sample| under_focus(sample).map(|path| path.join(";")).into_iter().collect());
        assert_agree("folded", &folded_figures(&export(&request, Format::Folded)), &expected, 1e-6);
        assert_agree("speedscope", &speedscope_figures(&export(&request, Format::Speedscope)), &expected, 1e-6);
        // pprof's values are whole, so each sample of a scaled base may be off by one.
        let rounding = if self.base_scale == 1.0 { 0.0 } else { self.samples.len() as f64 };
        assert_agree("pprof", &pprof_figures(&export(&request, Format::Pprof)), &expected, rounding);

        let svg = String::from_utf8(export(&request, Format::Svg)).unwrap();
        let totals = self.expected(|sample| under_focus(sample).map_or(Vec::new(), |path| path_names(&path)));
        for path in self.samples.iter().filter_map(|(_, sample)| under_focus(sample)).filter(|_| self.base_scale == 1.0)
        {
            let [before, after] = ["base ", ""]
                .map(|side| totals.get(&format!("{side}total {}", path.join(";"))).copied().unwrap_or(0.0));
            let [before_text, after_text] =
                [before, after].map(|weight| Amount(weight).readable(crate::profile::Unit::Nanoseconds));
            let name = path[path.len() - 1].replace('<', "&lt;").replace('>', "&gt;");
            let title = format!("<title>{name} ({before_text} → {after_text}, ");
            assert!(before == 0.0 && after == 0.0 || svg.contains(&title), "the SVG lacks {title}");
        }
    }
}

/// The names under which a graph's figures hold a stack with this path.
fn path_names(path: &[String]) -> Vec<String> {
    let totals = (0..=path.len()).map(|length| format!("total {}", path[..length].join(";")));
    totals.chain([format!("self {}", path.join(";"))]).collect()
}

/// For each node, the frames from the root's child on.
fn node_paths(graph: &Flamegraph) -> Vec<Vec<usize>> {
    let mut paths: Vec<Vec<usize>> = vec![Vec::new()];
    for (&parent, &frame) in graph.nodes.parent.iter().zip(&graph.nodes.frame).skip(1) {
        paths.push([&paths[parent as usize][..], &[frame]].concat());
    }
    paths
}

fn graph_figures(graph: &Flamegraph) -> Figures {
    let (nodes, mut figures) = (&graph.nodes, Figures::new());
    for (node, path) in node_paths(graph).into_iter().enumerate() {
        let path = path.iter().map(|&frame| graph.frames[frame].name.as_str()).collect::<Vec<_>>().join(";");
        let columns = [
            ("total", &nodes.total),
            ("self", &nodes.self_weight),
            ("base total", nodes.base_total.as_ref().unwrap()),
            ("base self", nodes.base_self.as_ref().unwrap()),
        ];
        for (column, weights) in columns {
            assert!(figures.insert(format!("{column} {path}"), weights[node].0).is_none(), "two nodes have one path");
        }
    }
    figures
}

fn folded_figures(file: &[u8]) -> Figures {
    let mut figures = Figures::new();
    for line in std::str::from_utf8(file).unwrap().lines() {
        let [main, base, stack] = line.rsplitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        add(&mut figures, "", stack, main.parse().unwrap());
        add(&mut figures, "base ", stack, base.parse().unwrap());
    }
    figures
}

fn speedscope_figures(file: &[u8]) -> Figures {
    let (file, mut figures): (serde_json::Value, _) = (serde_json::from_slice(file).unwrap(), Figures::new());
    let name = |frame: &serde_json::Value| {
        file["shared"]["frames"][frame.as_u64().unwrap() as usize]["name"].as_str().unwrap()
    };
    for profile in file["profiles"].as_array().unwrap() {
        let title = profile["name"].as_str().unwrap();
        let (side, sign) = (
            if title.starts_with("base_") { "base " } else { "" },
            if title.ends_with("(negative values)") { -1.0 } else { 1.0 },
        );
        for (stack, weight) in profile["samples"].as_array().unwrap().iter().zip(profile["weights"].as_array().unwrap())
        {
            assert!(weight.as_f64().unwrap() > 0.0, "speedscope refuses a negative weight");
            let stack = stack.as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(";");
            add(&mut figures, side, stack, sign * weight.as_f64().unwrap());
        }
    }
    figures
}

fn pprof_figures(file: &[u8]) -> Figures {
    #[derive(Message)]
    struct SampleCount {
        #[prost(bytes, repeated, tag = "2")]
        samples: Vec<Vec<u8>>,
    }
    let mut figures = Figures::new();
    // A profile without samples is not imported.
    if SampleCount::decode(&unpacked_bytes(file.to_vec())[..]).unwrap().samples.is_empty() {
        return figures;
    }
    for (side, metric) in [("", "gpu_time"), ("base ", "base_gpu_time")] {
        for line in stacks(&open(file), &format!("names=5&metric={metric}")) {
            let (stack, weight) = line.rsplit_once(' ').unwrap();
            add(&mut figures, side, stack, weight.parse().unwrap());
        }
    }
    figures
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn every_report_and_export_agrees_with_the_oracle(main in recording(), base in recording(), choice in choice(), zoom in any::<prop::sample::Index>()) {
        let case = Case::new(main, &base, choice);
        let graph = case.check_graph();
        case.check_table_and_callers();
        case.check_kernels();
        case.check_labels();
        case.check_strip();
        case.check_exports(&[], "");
        let path = zoom.get(&node_paths(&graph)).clone();
        let names: Vec<String> = path.iter().map(|&frame| graph.frames[frame].name.clone()).collect();
        let keys: Vec<&str> = path.iter().map(|&frame| graph.frames[frame].key.0.as_deref().unwrap()).collect();
        case.check_exports(&names, &keys.join("."));
    }
}
