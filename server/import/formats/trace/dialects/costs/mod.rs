//! What one call of a PyTorch operator has to compute and move, from the shapes of its inputs.

mod arithmetic;
pub mod tensors;
#[cfg(test)]
mod tests;
mod traffic;

use serde_json::Value;

use crate::profile::Cost;
use tensors::Arguments;

/// `None` if there is no formula, or if the trace lacks an argument that the formula needs.
pub fn cost_of(operator: &str, arguments: &Value) -> Option<Cost> {
    let arguments = Arguments(arguments);
    let formulas = [arithmetic::product, arithmetic::convolution, arithmetic::attention];
    let of_traffic = || Some(Cost { bytes: traffic::bytes(operator, arguments)? as u64, ..Cost::default() });
    formulas.iter().find_map(|formula| formula(operator, arguments)).or_else(of_traffic).filter(|cost| cost.bytes > 0)
}
