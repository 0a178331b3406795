//! What a loaded profile works out once and keeps: indexes, weights, and which frames read the same. None of it knows a
//! request.

pub mod caches;
pub mod categories;
pub mod event_index;
pub mod fanout;
pub mod former_keys;
pub mod frame_sum;
pub mod frame_table;
pub mod identity;
pub mod indexes;
pub mod labels;
pub mod numbered;
pub mod selection;
pub mod sides;
pub mod step_labels;
pub mod weights;
