//! What the readers of formats share.

mod blocks;
mod byte_search;
pub mod call_graph;
pub mod decimal;
pub mod frame_text;
pub mod head;
pub mod json;
pub mod lines;
pub mod pieces;
pub mod protobuf;
pub mod source;
mod split;
pub mod text_hash;
pub mod trunk_batch;
pub mod trunks;
pub mod turns;
