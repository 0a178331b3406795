//! A file for each report, which declares it with a [`Report`]. `declaration`, `summary` and `paging` are shared.

pub mod activity;
mod annotations;
pub mod arguments;
pub mod callers;
mod declaration;
pub mod digest;
pub mod first_view;
pub mod flamegraph;
pub mod kernels;
pub mod labels;
pub mod launches;
pub mod matches;
pub mod name_example;
pub mod operators;
mod paging;
pub mod presets;
pub mod rules;
pub mod sandwich;
pub mod source;
pub mod summary;
pub mod timeline;
pub mod top;
pub mod tree;
pub mod utilization;
pub mod work;

pub use declaration::{AnyReply, AnyReport, Command, Declaration, FunctionArgument, Printable, Report, Tabular};

/// In the order of the API's description.
pub static REPORTS: &[&dyn AnyReport] = &[
    &digest::REPORT,
    &flamegraph::REPORT,
    &tree::REPORT,
    &top::REPORT,
    &top::ROW_REPORT,
    &sandwich::REPORT,
    &callers::REPORT,
    &source::REPORT,
    &kernels::REPORT,
    &operators::REPORT,
    &work::REPORT,
    &utilization::REPORT,
    &labels::REPORT,
    &activity::REPORT,
    &timeline::REPORT,
    &launches::REPORT,
    &arguments::REPORT,
    &presets::REPORT,
    &matches::REPORT,
    &rules::REPORT,
];
