use std::fmt::Display;

/// A view that cannot be shown as asked. The message names the valid choices.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ViewError {
    pub code: &'static str,
    pub message: String,
}

impl ViewError {
    pub fn new(code: &'static str, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    /// `what` is not one of `valid`.
    pub fn unknown<S: AsRef<str>>(code: &'static str, what: impl Display, valid: impl IntoIterator<Item = S>) -> Self {
        let valid: Vec<String> = valid.into_iter().map(|name| name.as_ref().into()).collect();
        match valid.is_empty() {
            true => Self::new(code, format_args!("{what}; there is none to choose from")),
            false => Self::new(code, format_args!("{what}; use one of: {}", valid.join(", "))),
        }
    }
}
