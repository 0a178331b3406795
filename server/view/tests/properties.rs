//! Random profiles under random views, against a slow and obvious way to the same numbers.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::export::Format;
use crate::testing::{archive, export, graph, open, request, seeded, stacks, top};
use crate::view::query::arguments::PageRequest;
use crate::view::reports;
use crate::view::reports::flamegraph::{Flamegraph, flamegraph};

type Stack = Vec<&'static str>;
/// The total and self weight at each path.
type Paths = BTreeMap<Vec<String>, (f64, f64)>;

const FRAMES: &[&str] = &["a", "b", "c", "f<int>", "f<char>"];
const FILTERS: &[&str] = &[
    "frame:function:not_equal:a",
    "frame:function:not_contains:<i",
    "frame:name:matches:^[abf]",
    "stack:function:equal:b",
    "stack:function:not_equal:c",
];

fn samples() -> impl Strategy<Value = Vec<(Stack, u32)>> {
    prop::collection::vec((prop::collection::vec(select(FRAMES), 1..7), 1..100_u32), 2..25)
}

fn folded(samples: &[(Stack, u32)]) -> String {
    samples.iter().map(|(stack, weight)| format!("{} {weight}\n", stack.join(";"))).collect()
}

#[derive(Clone, Debug)]
struct Choice {
    filters: Vec<&'static str>,
    is_short: bool,
    invert: bool,
    collapse: bool,
}

fn choice() -> impl Strategy<Value = Choice> {
    (subsequence(FILTERS, 0..4).prop_shuffle(), any::<[bool; 3]>())
        .prop_map(|(filters, [is_short, invert, collapse])| Choice { filters, is_short, invert, collapse })
}

impl Choice {
    fn query(&self) -> String {
        let filters: String = self.filters.iter().map(|filter| format!("&filter={filter}")).collect();
        format!(
            "names={}&invert={}&collapse={}{filters}",
            if self.is_short { 1 } else { 5 },
            self.invert,
            self.collapse
        )
    }

    fn shown(&self, samples: &[(Stack, u32)]) -> Vec<(Vec<String>, f64)> {
        let on = |index| self.filters.contains(&FILTERS[index]);
        let kept =
            samples.iter().filter(|(stack, _)| (!on(3) || stack.contains(&"b")) && !(on(4) && stack.contains(&"c")));
        let shown = kept.map(|(stack, weight)| {
            let frames = stack
                .iter()
                .filter(|&&frame| !(on(0) && frame == "a" || on(1) && frame == "f<int>" || on(2) && frame == "c"));
            let mut names: Vec<String> =
                frames.map(|frame| if self.is_short { &frame[..1] } else { frame }.into()).collect();
            names.extend(names.is_empty().then(|| "(all frames hidden)".into()));
            if self.collapse {
                names.dedup();
            }
            if self.invert {
                names.reverse();
            }
            (names, f64::from(*weight))
        });
        shown.collect()
    }

    fn paths(&self, samples: &[(Stack, u32)]) -> Paths {
        let mut paths = Paths::from([(Vec::new(), (0.0, 0.0))]);
        for (stack, weight) in self.shown(samples) {
            (0..=stack.len()).for_each(|length| paths.entry(stack[..length].to_vec()).or_default().0 += weight);
            paths.entry(stack).or_default().1 += weight;
        }
        paths
    }
}

fn node_paths(graph: &Flamegraph) -> Vec<Vec<String>> {
    let mut paths: Vec<Vec<String>> = vec![Vec::new()];
    for (&parent, &frame) in graph.nodes.parent.iter().zip(&graph.nodes.frame).skip(1) {
        paths.push([&paths[parent as usize][..], &[graph.frames[frame].name.clone()]].concat());
    }
    paths
}

fn paths(graph: &Flamegraph) -> Paths {
    let weights =
        graph.nodes.total.iter().zip(&graph.nodes.self_weight).map(|(total, self_weight)| (total.0, self_weight.0));
    let paths: Paths = node_paths(graph).into_iter().zip(weights).collect();
    assert_eq!(paths.len(), graph.nodes.total.len(), "two nodes have one path");
    paths
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_pruned_graph_agrees_with_the_slow_one(samples in samples(), choice in choice(), min_width in select(&[0.0, 0.03125, 0.25][..])) {
        let mut expected = choice.paths(&samples);
        let least = expected[&Vec::new()].0 * min_width;
        expected.retain(|_, (total, _)| *total >= least);
        let request = request(&open(folded(&samples)), &format!("{}&min_width={min_width}", choice.query()));
        prop_assert_eq!(paths(&flamegraph(&request).unwrap()), expected);
    }

    #[test]
    fn a_zoomed_graph_is_the_path_and_what_is_below_it(samples in samples(), choice in choice(), pick in any::<prop::sample::Index>()) {
        let profile = open(folded(&samples));
        let whole = graph(&profile, &format!("{}&min_width=0", choice.query()));
        let target = pick.get(&node_paths(&whole)).clone();
        let key = |name: &String| whole.frames.iter().find(|frame| frame.name == *name).unwrap().key.0.clone().unwrap();
        let focus = target.iter().map(key).collect::<Vec<_>>().join(".");
        let zoomed = graph(&profile, &format!("{}&min_width=0&focus={focus}", choice.query()));
        let mut expected = choice.paths(&samples);
        expected.retain(|path, _| path.starts_with(&target) || target.starts_with(path));
        prop_assert_eq!(paths(&zoomed), expected);
        prop_assert_eq!(zoomed.focus, focus);
    }

    #[test]
    fn frame_filters_names_and_inverting_keep_the_total(samples in samples(), mut choice in choice()) {
        choice.filters.retain(|filter| filter.starts_with("frame"));
        let graph = graph(&open(folded(&samples)), &format!("{}&min_width=0", choice.query()));
        let total = f64::from(samples.iter().map(|(_, weight)| weight).sum::<u32>());
        let self_weight: f64 = graph.nodes.self_weight.iter().map(|self_weight| self_weight.0).sum();
        prop_assert_eq!([graph.summary.total.0, graph.summary.matched.0, graph.nodes.total[0].0, self_weight], [total; 4]);
    }

    #[test]
    fn the_order_of_filters_makes_no_difference(samples in samples(), choice in choice()) {
        let reversed = Choice { filters: choice.filters.iter().rev().copied().collect(), ..choice.clone() };
        prop_assert_eq!(stacks(&open(folded(&samples)), &choice.query()), stacks(&open(folded(&samples)), &reversed.query()));
    }

    #[test]
    fn the_table_counts_recursion_once(samples in samples(), choice in choice()) {
        let choice = Choice { invert: false, ..choice };
        let mut expected: BTreeMap<String, (f64, f64)> = BTreeMap::new();
        for (stack, weight) in choice.shown(&samples) {
            stack.iter().collect::<std::collections::BTreeSet<_>>().into_iter().for_each(|name| expected.entry(name.clone()).or_default().0 += weight);
            expected.entry(stack[stack.len() - 1].clone()).or_default().1 += weight;
        }
        let table = top(&open(folded(&samples)), &choice.query());
        prop_assert_eq!(table.rows.into_iter().map(|row| (row.frame.name, (row.total.0, row.self_weight.0))).collect::<BTreeMap<_, _>>(), expected);
    }

    #[test]
    fn callers_and_callees_both_weigh_what_the_table_says(samples in samples(), choice in choice()) {
        let profile = open(folded(&samples));
        for row in top(&profile, &choice.query()).rows {
            let query = format!("{}&frame={}", choice.query(), row.frame.key.0.unwrap());
            let sandwich = reports::sandwich::sandwich(&request(&profile, &query)).unwrap();
            prop_assert_eq!([sandwich.callers.nodes.total[0], sandwich.callees.nodes.total[0]], [row.total; 2]);
        }
    }

    #[test]
    fn a_comparison_has_each_side_as_it_is_alone(samples in samples(), others in samples(), choice in choice()) {
        for base in [&samples, &others] {
            let mut request = request(&open(folded(&samples)), &format!("{}&min_width=0", choice.query()));
            request.base = Some(open(folded(base)));
            let mut graph = flamegraph(&request).unwrap();
            let present = |graph: &Flamegraph| paths(graph).into_iter().filter(|(path, (total, _))| *total > 0.0 || path.is_empty()).collect::<Paths>();
            prop_assert_eq!(present(&graph), choice.paths(&samples));
            (graph.nodes.total, graph.nodes.self_weight) = (graph.nodes.base_total.take().unwrap(), graph.nodes.base_self.take().unwrap());
            prop_assert_eq!(present(&graph), choice.paths(base));
        }
    }

    #[test]
    fn a_profile_compared_with_itself_shows_no_change(samples in samples(), choice in choice(), normalize in any::<bool>()) {
        let mut request = request(&open(folded(&samples)), &format!("{}&normalize={normalize}", choice.query()));
        request.base = Some(open(folded(&samples)));
        for row in reports::top::top(&request, &PageRequest::default()).unwrap().rows {
            prop_assert_eq!((row.base_total, row.base_self), (Some(row.total), Some(row.self_weight)));
        }
    }

    #[test]
    fn a_merge_is_the_sum_of_its_parts(first in samples(), second in samples(), choice in choice()) {
        let (merge, query) = (open(archive(&[("one", &folded(&first)), ("two", &folded(&second))])), choice.query());
        prop_assert_eq!(stacks(&merge, &format!("{query}&label=source=two")), stacks(&open(folded(&second)), &query));
        prop_assert_eq!(stacks(&merge, &query), stacks(&open(folded(&[first, second].concat())), &query));
    }

    #[test]
    fn an_export_reads_back_as_the_same_stacks(samples in samples(), choice in choice(), format in select(&[Format::Folded, Format::Pprof, Format::Speedscope][..])) {
        let profile = open(folded(&samples));
        let expected = stacks(&profile, &choice.query());
        prop_assume!(!expected.is_empty());
        prop_assert_eq!(stacks(&open(export(&request(&profile, &choice.query()), format)), "names=5"), expected);
    }
}
