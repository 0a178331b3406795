//! What the readers of formats share.

mod blocks;
mod byte_search;
pub mod call_graph;
pub mod decimal;
pub mod frame_text;
pub mod head;
pub mod input;
pub mod json;
pub mod lines;
pub mod memory_map;
pub mod pieces;
pub mod protobuf;
pub mod split;
pub mod text_hash;
pub mod turns;
