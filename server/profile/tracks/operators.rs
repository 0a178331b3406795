//! The operators that launched device work, what their calls cost, and the launches that a graph's capture recorded.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::profile::{FrameId, OperationId, OperatorCallId, StackId, StringId};

/// The type in which a product multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum NumberType {
    Fp64,
    Fp32,
    Tf32,
    Fp16,
    Bf16,
    Fp8,
    Fp4,
    Int8,
}

/// The least that one call has to do.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cost {
    /// Multiplications and additions of products, convolutions and attention. 0 for any other operator.
    pub flops: u64,
    /// Each input read once, and each output written once.
    pub bytes: u64,
    pub number_type: Option<NumberType>,
}

/// What alike calls of an operator have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Operation {
    /// The outermost operator, with its shapes.
    pub frame: FrameId,
    /// `None` if there is no formula for all of its kernels.
    pub cost: Option<Cost>,
    /// The source that a compiler has written for its kernel.
    pub generated_file: StringId,
}

/// A launch that became a node of a graph, and ran nothing then.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CapturedLaunch {
    /// The frames between the code that captures and the launch call.
    pub stack: StackId,
    /// The kernel's symbol. Only ROCm's calls give it.
    pub kernel: StringId,
    pub is_copy: bool,
    pub operator_call: Option<OperatorCallId>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Operators {
    pub operations: Vec<Operation>,
    /// An entry for each call of an outermost operator that launched work.
    pub calls: Vec<OperationId>,
    /// The launches of each captured graph, in order.
    pub captures: Vec<Vec<CapturedLaunch>>,
    /// The indexes of the frames of operators that are inside other operators.
    pub inner_frames: std::ops::Range<usize>,
}

impl Operators {
    pub fn of_call(&self, call: OperatorCallId) -> &Operation {
        &self.operations[self.calls[call.index()].index()]
    }

    pub fn add_call(&mut self, operation: OperationId) -> OperatorCallId {
        self.calls.push(operation);
        OperatorCallId::at(self.calls.len() - 1)
    }

    pub fn bytes(&self) -> usize {
        let captures = self.captures.iter().map(|launches| size_of_val(&**launches));
        size_of_val(&*self.operations) + size_of_val(&*self.calls) + captures.sum::<usize>()
    }
}
