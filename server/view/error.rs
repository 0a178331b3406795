use std::fmt::Display;

use crate::budget::Overrun;
use crate::filter::FilterError;

/// A refusal lists at most this many of the valid choices, each cut to this many characters.
const MAX_CHOICES: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum ViewError {
    /// The view cannot be shown as asked. The message names the valid choices.
    #[error("{message}")]
    Invalid { code: &'static str, message: String },
    #[error(transparent)]
    Overrun(#[from] Overrun),
}

impl ViewError {
    pub fn new(code: &'static str, message: impl Display) -> Self {
        Self::Invalid { code, message: message.to_string() }
    }

    /// `what` is not one of `valid`.
    pub fn unknown<S: AsRef<str>>(code: &'static str, what: impl Display, valid: impl IntoIterator<Item = S>) -> Self {
        match list_choices(valid).as_str() {
            "" => Self::new(code, format_args!("{what}; there is none to choose from")),
            valid => Self::new(code, format_args!("{what}; use one of: {valid}")),
        }
    }
}

pub fn list_choices<S: AsRef<str>>(choices: impl IntoIterator<Item = S>) -> String {
    let mut choices = choices.into_iter().map(|choice| format!("{:.MAX_CHOICES$}", choice.as_ref()));
    let listed = choices.by_ref().take(MAX_CHOICES).collect::<Vec<_>>().join(", ");
    if choices.next().is_some() { format!("{listed}, …") } else { listed }
}

impl From<FilterError> for ViewError {
    fn from(error: FilterError) -> Self {
        match error {
            FilterError::Invalid(problem) => Self::new("invalid_filter", format_args!("filter: {problem}")),
            FilterError::Overrun(overrun) => Self::Overrun(overrun),
        }
    }
}
