//! Describes what is wrong with a loop file, as judged by the protocol's template.

use serde::Serialize;
use serde_with::SerializeDisplay;
use strum::{Display, IntoStaticStr};

/// The note on a loop whose text asks for what none of its bullets makes happen.
pub const ONE_PASS_NOTE: &str = "a driven run takes one pass through its nodes per round, and its verdict is qualified: the loop's text repeats nodes or starts other loops, and no bullet does";

/// How serious a lint is. The worst is first, and only an error keeps a loop from running.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, SerializeDisplay,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum LintLevel {
    Error,
    Warning,
    Note,
}

/// One fault in a loop file, or one remark on it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Lint {
    pub line: u32,
    pub level: LintLevel,
    pub cause: String,
    /// What the loop's author can do about it.
    pub hint: String,
}

impl Lint {
    pub fn new(
        level: LintLevel,
        line: u32,
        cause: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            line,
            level,
            cause: cause.into(),
            hint: hint.into(),
        }
    }
}

/// The lints of one file, in the order in which they were found.
#[derive(Clone, Default)]
pub(super) struct LintList(pub Vec<Lint>);

impl LintList {
    pub fn error(&mut self, line: u32, cause: impl Into<String>, hint: impl Into<String>) {
        self.0.push(Lint::new(LintLevel::Error, line, cause, hint));
    }

    pub fn warning(&mut self, line: u32, cause: impl Into<String>, hint: impl Into<String>) {
        self.0
            .push(Lint::new(LintLevel::Warning, line, cause, hint));
    }

    pub fn note(&mut self, line: u32, cause: impl Into<String>, hint: impl Into<String>) {
        self.0.push(Lint::new(LintLevel::Note, line, cause, hint));
    }
}
