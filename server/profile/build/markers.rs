//! Makes markers of the separate events with which some spans begin and end.

use foldhash::HashMap;

use super::builder::Builder;
use crate::profile::tracks::events::Marker;

struct Edge {
    key: u64,
    marker: Marker,
    is_begin: bool,
}

#[derive(Default)]
pub struct MarkerPairs {
    whole: Vec<Marker>,
    edges: Vec<Edge>,
}

impl MarkerPairs {
    pub fn add_whole(&mut self, marker: Marker) {
        self.whole.push(marker);
    }

    /// `marker` is an instant. An end closes the latest begin that has its `key`.
    pub fn add_edge(&mut self, key: u64, marker: Marker, is_begin: bool) {
        self.edges.push(Edge { key, marker, is_begin });
    }

    pub fn finish(mut self, builder: &mut Builder) -> Vec<Marker> {
        self.edges.sort_by_key(|edge| edge.marker.start);
        let mut begun: HashMap<u64, Vec<Marker>> = HashMap::default();
        for Edge { key, marker, is_begin } in self.edges {
            let begins = begun.entry(key).or_default();
            if is_begin {
                begins.push(marker);
            } else if let Some(begin) = begins.pop() {
                let arguments = builder.join_arguments(begin.arguments, marker.arguments);
                self.whole.push(Marker { end: marker.start, arguments, ..begin });
            } else {
                builder.skip("ends of asynchronous spans that began before the recording", 1);
            }
        }
        let unended = begun.values().map(Vec::len).sum::<usize>();
        builder.skip("asynchronous spans that never end", unended as u64);
        self.whole
    }
}
