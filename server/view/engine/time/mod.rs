//! What views work out along the time axis.

pub mod device_sets;
pub mod idle;
pub mod step_ranges;
pub mod steps;
pub mod time_set;
