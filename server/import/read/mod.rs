//! What the readers of formats share.

pub mod call_graph;
pub mod decimal;
pub mod frame_text;
pub mod head;
pub mod json;
pub mod lines;
pub mod protobuf;
pub mod source;
