//! The one error type: a cause, and the next step where there is one.

use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{cause}{}", .hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default())]
pub struct Error {
    pub cause: String,
    /// What the user can do about it.
    pub hint: Option<String>,
    /// What the operator saw is no longer what is there, so it must be shown afresh.
    pub stale: bool,
}

impl Error {
    pub fn new(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            hint: None,
            stale: false,
        }
    }

    /// Makes the error for a decision whose subject has changed since the operator saw it.
    pub fn stale(cause: impl Into<String>) -> Self {
        Self {
            stale: true,
            ..Self::new(cause)
        }
    }

    /// Adds the next step, in place of any earlier one.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    /// Makes an error about what a file holds. Errors of `fs_err` name their file already.
    pub fn in_file(path: &Path, cause: impl std::fmt::Display) -> Self {
        Self::new(format!("{}: {cause}", path.display()))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(error.to_string())
    }
}
