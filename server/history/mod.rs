//! Many profiles over time: what each function weighs in each, where that changed, and the merge of a range.
//!
//! `uploads`, and the `spans` of `pushes`, each give `weights` for the points of a `table`. `changes` and `gate` judge the table: `steps`
//! has the statistics, and `blame` finds the function that a step comes from.

pub mod blame;
pub mod changes;
pub mod gate;
pub mod names;
pub mod pushes;
pub mod removal;
pub mod report;
mod sampling;
pub mod source_versions;
pub mod spans;
mod steps;
pub mod table;
pub mod uploads;
pub mod weights;

#[cfg(test)]
mod tests;
