//! An operator's arguments, as `record_shapes=True` records them.

use serde_json::Value;

use crate::profile::NumberType;

pub struct Tensor<'a> {
    pub sizes: Vec<f64>,
    strides: &'a Value,
    type_name: &'a str,
    pub element_bytes: f64,
}

impl Tensor<'_> {
    pub fn elements(&self) -> f64 {
        self.sizes.iter().product()
    }

    /// What has to be read. A view that is expanded along a dimension has the stride 0 there, and is read once.
    pub fn bytes(&self) -> f64 {
        let stored =
            self.sizes.iter().enumerate().filter(|&(dimension, &size)| self.strides[dimension] != 0 || size == 0.0);
        stored.map(|(_, size)| size).product::<f64>() * self.element_bytes
    }

    /// What a new tensor of the same sizes and type takes.
    pub fn whole_bytes(&self) -> f64 {
        self.elements() * self.element_bytes
    }

    /// A type such as `Float4_e2m1fn_x2` packs two numbers into each element, along the last dimension.
    pub fn numbers_in_an_element(&self) -> f64 {
        if self.type_name.ends_with("_x2") { 2.0 } else { 1.0 }
    }

    pub fn is_floating(&self) -> bool {
        self.number_type().is_some_and(|number_type| number_type != NumberType::Int8)
    }

    pub fn number_type(&self) -> Option<NumberType> {
        Some(match self.type_name {
            "double" => NumberType::Fp64,
            "float" => NumberType::Fp32,
            "Half" => NumberType::Fp16,
            "BFloat16" => NumberType::Bf16,
            "signed char" => NumberType::Int8,
            name if name.starts_with("Float8") => NumberType::Fp8,
            name if name.starts_with("Float4") => NumberType::Fp4,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Arguments<'a>(pub &'a Value);

impl<'a> Arguments<'a> {
    pub fn type_at(self, index: usize) -> &'a str {
        self.0["Input type"][index].as_str().unwrap_or_default().trim_start_matches("c10::")
    }

    /// `None` for a number, a list of tensors, or a tensor that is left out.
    pub fn tensor(self, index: usize) -> Option<Tensor<'a>> {
        let type_name = self.type_at(index);
        let sizes = self.0["Input Dims"][index].as_array()?.iter().map(Value::as_f64).collect::<Option<_>>()?;
        Some(Tensor {
            sizes,
            strides: &self.0["Input Strides"][index],
            type_name,
            element_bytes: element_size(type_name)? as f64,
        })
    }

    /// The tensors among the first `count` arguments. A tensor without dimensions is only a wrapped number.
    pub fn tensors(self, count: usize) -> Vec<Tensor<'a>> {
        let count = count.min(self.0["Input Dims"].as_array().map_or(0, Vec::len));
        (0..count).filter_map(|index| self.tensor(index)).filter(|tensor| !tensor.sizes.is_empty()).collect()
    }

    /// An argument that is no tensor. Traces before PyTorch 2.1 have none.
    pub fn text(self, index: usize) -> Option<&'a str> {
        self.0["Concrete Inputs"][index].as_str()
    }

    /// A number such as `2`, or a list such as `[2, 2]`.
    pub fn numbers(self, index: usize) -> Option<Vec<f64>> {
        self.items(index)?.map(|item| item.parse().ok()).collect()
    }

    pub fn flags(self, index: usize) -> Option<Vec<bool>> {
        self.items(index)?.map(|item| item.to_lowercase().parse().ok()).collect()
    }

    pub fn flag(self, index: usize) -> Option<bool> {
        self.flags(index)?.first().copied()
    }

    fn items(self, index: usize) -> Option<impl Iterator<Item = &'a str>> {
        Some(self.text(index)?.split(['[', ',', ' ', ']']).filter(|item| !item.is_empty()))
    }
}

/// Operators name a type as C++ does, and collectives by its `ScalarType`.
pub fn element_size(type_name: &str) -> Option<u64> {
    Some(match type_name.to_lowercase().as_str() {
        "bool" | "byte" | "char" | "signed char" | "unsigned char" => 1,
        name if name.starts_with("float8") || name.starts_with("float4") => 1,
        "half" | "bfloat16" | "short" | "short int" => 2,
        "float" | "int" => 4,
        "double" | "long" | "long int" | "complexfloat" | "complex<float>" => 8,
        "complexdouble" | "complex<double>" => 16,
        _ => return None,
    })
}
