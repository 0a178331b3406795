//! Typed indexes into the model's tables.

use serde::{Deserialize, Serialize};

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            pub fn at(index: usize) -> Self {
                Self(u32::try_from(index).expect("memory runs out before a table has 2^32 rows"))
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handles!(
    StringId,
    FunctionId,
    FrameId,
    StackId,
    MetricId,
    SeriesId,
    ArgumentsId,
    LabelsId,
    MappingId,
    CollectiveId,
    OperationId,
    OperatorCallId
);

impl LabelsId {
    pub const NONE: Self = Self(0);
}

impl MappingId {
    pub const NONE: Self = Self(0);
}

/// Key and value pairs, sorted.
pub type Labels = Vec<(StringId, StringId)>;
