//! What the arguments of PyTorch's operators say about their tensors.

use serde_json::Value;

use super::costs::tensors::element_size;
use crate::import::formats::trace::event::Event;
use crate::import::gpu::CollectiveFacts;
use crate::profile::Peer;

const DIMENSIONS: &str = "Input Dims";
const TYPES: &str = "Input type";

/// An operator's arguments, as `record_shapes=True` records them.
pub struct Inputs {
    /// For each argument: a tensor's sizes, a list of those for a list of tensors, or an empty list.
    dimensions: Vec<Value>,
    types: Vec<String>,
}

pub fn has_inputs(event: &Event) -> bool {
    event.args.get(DIMENSIONS).is_some()
}

impl Inputs {
    pub fn of(event: &Event) -> Option<Self> {
        let parsed = |name| serde_json::from_str(event.args.get(name)?.raw()).ok();
        Self::new(&parsed(DIMENSIONS)?, &parsed(TYPES).unwrap_or_default())
    }

    fn new(dimensions: &Value, types: &Value) -> Option<Self> {
        let type_at = |index: usize| types[index].as_str().unwrap_or_default().trim_start_matches("c10::").into();
        let dimensions = dimensions.as_array()?.clone();
        Some(Self { types: (0..dimensions.len()).map(type_at).collect(), dimensions })
    }

    /// The tensors, such as `float[512], float[141,512]`. Numbers and other arguments are left out.
    pub fn shapes(&self) -> String {
        let is_tensor = |(dimensions, type_name): &(&Value, &String)| {
            dimensions.as_array().is_some_and(|sizes| !sizes.is_empty()) || element_size(type_name).is_some()
        };
        let tensors = self.dimensions.iter().zip(&self.types).filter(is_tensor);
        tensors.map(|(dimensions, type_name)| format!("{type_name}{dimensions}")).collect::<Vec<_>>().join(", ")
    }

    fn sizes(&self, argument: usize) -> Option<Vec<f64>> {
        self.dimensions.get(argument)?.as_array()?.iter().map(Value::as_f64).collect()
    }

    fn bytes_of_first(&self) -> Option<u64> {
        let elements: f64 = self.sizes(0).filter(|sizes| !sizes.is_empty())?.iter().product();
        Some((elements as u64).saturating_mul(element_size(self.types.first()?)?))
    }
}

/// Recent versions describe a collective in the operator `record_param_comms`, and often in the kernel too. Older ones
/// have only a range such as `nccl:all_reduce`, with the shape of its input.
pub fn collective_facts(event_name: &str, arguments: &Value) -> CollectiveFacts {
    if let Some(name) = event_name.strip_prefix("nccl:") {
        let bytes = Inputs::new(&arguments[DIMENSIONS], &arguments[TYPES]).and_then(|inputs| inputs.bytes_of_first());
        return CollectiveFacts { name: name.into(), bytes: bytes.unwrap_or(0), ..CollectiveFacts::default() };
    }
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    let number = |name: &str| arguments[name].as_u64().unwrap_or(0);
    let elements = number("In msg nelems").max(number("Out msg nelems"));
    let rank = |name: &str| arguments[name].as_u64()?.try_into().ok();
    CollectiveFacts {
        name: text("Collective name").into(),
        members: Some(text("Process Group Ranks")).filter(|&ranks| ranks != "[]").unwrap_or_default().into(),
        sequence: arguments["Seq"].as_u64(),
        peer: rank("Dst Rank").map(Peer::Receiver).or(rank("Src Rank").map(Peer::Sender)),
        group: text("Process Group Name").into(),
        group_size: number("Group size").try_into().unwrap_or(0),
        bytes: elements.saturating_mul(element_size(text("dtype")).unwrap_or(0)),
    }
}

/// The spans of autograd, of the compiler and of the profiler, which only wrap operators.
const WRAPPERS: [&str; 9] = [
    "autograd::",
    "torch::autograd::",
    "torch::distributed::",
    "torch.distributed.",
    "Torch-Compiled Region",
    "## Call CompiledFxGraph",
    "CompiledFunction",
    "CheckpointFunction",
    "ProfilerStep#",
];

/// Of the operator spans around a launch, innermost first, the one that its work counts toward.
///
/// That is the outermost with a namespace. A span without one is a custom function of autograd, which may hold a whole
/// layer. It counts only where it launches kernels itself.
pub fn outermost_operator(names: &[&str]) -> Option<usize> {
    let is_wrapper = |name: &str| WRAPPERS.iter().any(|start| name.starts_with(start));
    let is_operator = |name: &&str| (name.contains("::") || name.starts_with("triton_")) && !is_wrapper(name);
    let is_custom_function = |name: &&&str| !is_wrapper(name) && !name.contains("Backward");
    names.iter().rposition(is_operator).or(names.first().filter(is_custom_function).map(|_| 0))
}
