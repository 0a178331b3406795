//! The stages of a view. Each uses only those before it.
//!
//! 1. `time` finds steps and what each device does at each moment, and `tables` has the indexes and weights. Both need only
//!    the model.
//! 2. `loaded` is a profile in memory, with the tables that earlier views worked out. `request` adds the parameters.
//! 3. `samples` decides which samples count, and what each stack weighs. `stored` encodes a loaded profile, and `redacted`
//!    makes the form of it that may be shared.
//! 4. `display` gives the frame that each original shows as, and `describe` its fields in a reply.
//! 5. `figures` has the sums, graphs and charts.

pub mod describe;
pub mod device_times;
pub mod display;
pub mod figures;
pub mod loaded;
pub mod redacted;
pub mod request;
pub mod samples;
pub mod side_by_side;
pub mod stored;
pub mod tables;
pub mod time;
