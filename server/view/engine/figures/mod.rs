//! What reports and exports are made of: sums, graphs, charts and the like, all of display frames.

pub mod all_hidden;
pub mod anchors;
pub mod blocks;
pub mod calls;
pub mod chart;
pub mod edges;
pub mod graph;
pub mod lines;
pub mod rates;
pub mod search;
pub mod sums;
pub mod zoom;
