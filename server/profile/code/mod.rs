//! What ran: functions, their frames, and the stacks that those form.

pub mod functions;
pub mod kind;
pub mod mapping;
pub mod names;
pub mod places;
pub mod stack_tree;
pub mod stacks;
pub mod structure;
