//! When it ran: series of samples, and the calls, device work and steps behind them.

pub mod clock;
pub mod device;
pub mod events;
pub mod nesting;
pub mod operators;
pub mod packed;
pub mod search;
pub mod series;
pub mod step;
pub mod track;
pub mod unpacked;
