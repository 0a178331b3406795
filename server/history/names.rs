//! How the replies of a history and of the gate name a function.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::blame::Shift;
use super::table::Table;
use super::weights::Function;
use crate::profile::{Amount, Kind, Origin};
use crate::view::{Detail, leveled};

leveled! {
    #[derive(Deserialize)]
    #[schema(as = HistoryFunction)]
    FunctionName {
        basic {
            name: String,
        }
        normal {
            /// As the latest profile with the function has it.
            key: String,
            kind: Kind,
            origin: Origin,
            binary: Option<String>,
            file: Option<String>,
        }
        verbose {}
    }
}

/// A function below the cause of a change, with its self weight on both sides of the change.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Callee {
    #[serde(flatten)]
    pub function: FunctionName,
    pub before: Amount,
    pub after: Amount,
}

impl Callee {
    pub(super) fn all(table: &Table, callees: &[(usize, Shift)], detail: Detail) -> Vec<Self> {
        let describe = |&(index, Shift { before, after }): &(usize, Shift)| Self {
            function: FunctionName::new(table.function(index), detail),
            before: Amount(before),
            after: Amount(after),
        };
        callees.iter().map(describe).collect()
    }
}

impl FunctionName {
    pub(super) fn new(function: &Function, detail: Detail) -> Self {
        let given = |text: &String| (!text.is_empty()).then(|| text.clone());
        Self {
            name: function.name.clone(),
            key: detail.field(|| function.key.clone()),
            kind: detail.field(|| function.kind),
            origin: detail.field(|| function.origin),
            binary: detail.field(|| given(&function.binary)),
            file: detail.field(|| given(&function.file)),
        }
    }
}
