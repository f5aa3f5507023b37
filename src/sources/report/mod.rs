//! Reads one file of a run into a `FileReport`, whether the file is Markdown or JSON.

mod confidence;
mod findings;
mod json;
mod labels;
mod markdown;
#[cfg(test)]
mod tests;
mod trace;

use std::path::Path;
use std::sync::Arc;

use super::dates::parse_time;
use super::names::ReportFormat;
use super::numbers::parse_dollars;
use super::statement::{StatementWeight, VerdictStatement};
use super::text::{is_one_of, plain_text, plain_value};
use super::verdict;
use crate::model::{Confidence, Finding, Fingerprint, Outcome, Source, Time, TraceRow, Verdict};
use labels::FieldLabel;

pub use findings::{is_closed, severity_of, tag_of};

/// Git abbreviates a commit's id to no fewer digits than this by default.
const MIN_COMMIT_ID_DIGITS: usize = 7;

/// Everything that one file of a run says.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileReport {
    pub title: Option<String>,
    /// Every verdict that the file states, in order.
    pub statements: Vec<VerdictStatement>,
    /// A result that is not a verdict, such as `in progress` or `complete`.
    pub status: Option<String>,
    pub summary: Option<String>,
    pub confidence: Option<Arc<Confidence>>,
    pub branch: Option<String>,
    pub commit: Option<Arc<str>>,
    pub date: Option<Time>,
    pub cost_usd: Option<f64>,
    pub findings: Vec<Arc<Finding>>,
    pub trace: Vec<Arc<TraceRow>>,
    /// The fingerprint of the file's whole text.
    pub fingerprint: Fingerprint,
}

/// The reason why a file cannot be read.
#[derive(Debug, Clone, PartialEq)]
pub struct ReportError {
    pub cause: String,
    /// The fault may go away once the agent has finished writing the file.
    pub may_be_half_written: bool,
}

impl ReportError {
    /// Makes the error for a fault that waiting will not mend.
    pub fn broken(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            may_be_half_written: false,
        }
    }

    fn half_written(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            may_be_half_written: true,
        }
    }
}

impl FileReport {
    pub fn read(text: &str, format: ReportFormat, file: &Arc<Path>) -> Result<Self, ReportError> {
        if text.trim_ascii().is_empty() {
            return Err(ReportError::half_written("the file is empty"));
        }
        if memchr::memchr(0, text.as_bytes()).is_some() {
            return Err(ReportError::half_written(
                "the file is not text; save it as UTF-8",
            ));
        }

        let mut report = Self {
            fingerprint: Fingerprint::of(text),
            ..Self::default()
        };
        match format {
            ReportFormat::Markdown => markdown::read(text, file, &mut report),
            ReportFormat::Json => json::read(text, file, &mut report)?,
        }
        Ok(report)
    }

    /// Records the value of a field such as `Verdict:` or `Status:`. A value that is no verdict,
    /// such as `in progress`, becomes the report's status.
    fn add_statement(&mut self, weight: StatementWeight, text: &str, source: Source) {
        let words = plain_text(text);
        let outcome = verdict::classify(&words);

        // Unclear words are a verdict only if their label says so: `Verdict: looks good` is one,
        // and `Status: complete` is not.
        let is_labelled_verdict =
            !matches!(weight, StatementWeight::Partial | StatementWeight::Status);
        if outcome != Outcome::Unclear || (is_labelled_verdict && !verdict::is_unfinished(&words)) {
            let verdict = Verdict {
                words,
                outcome,
                source,
                fingerprint: self.fingerprint,
            };
            self.statements.push(VerdictStatement { weight, verdict });
        } else if weight > StatementWeight::Partial && self.status.is_none() {
            self.status = plain_value(&words);
        }
    }

    /// Records a field such as `Branch:` or `Date:`. The first value of each kind stands.
    fn set_header_field(&mut self, label: FieldLabel, value: &str) {
        match label {
            FieldLabel::Branch if self.branch.is_none() => self.branch = parse_branch(value),
            FieldLabel::Commit if self.commit.is_none() => self.commit = parse_commit_id(value),
            FieldLabel::Date if self.date.is_none() => self.date = parse_time(value),
            FieldLabel::Cost if self.cost_usd.is_none() && value.contains('$') => {
                self.cost_usd = parse_dollars(value);
            }
            FieldLabel::CostUsd if self.cost_usd.is_none() => self.cost_usd = parse_dollars(value),
            FieldLabel::Summary if self.summary.is_none() => self.summary = plain_value(value),
            FieldLabel::Title if self.title.is_none() => self.title = plain_value(value),
            _ => {}
        }
    }
}

/// Reads the branch from a value such as `loop/a (from main)`.
fn parse_branch(value: &str) -> Option<String> {
    const NO_BRANCH: &[&str] = &[
        "", "none", "n/a", "null", "no", "not", "unknown", "detached",
    ];

    // A forge writes `owner/repo:branch`, and git forbids a colon in the branch's own name.
    let name = first_token(value)?.rsplit(':').next()?;
    (!is_one_of(name, NO_BRANCH)).then(|| name.to_owned())
}

fn parse_commit_id(value: &str) -> Option<Arc<str>> {
    let id = first_token(value)?;
    let is_hex = id.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hex && id.len() >= MIN_COMMIT_ID_DIGITS).then(|| id.into())
}

/// Returns the first token that has a letter or a digit, without the markup around it.
fn first_token(value: &str) -> Option<&str> {
    let token = value
        .split([' ', ',', ';'])
        .find(|token| token.contains(char::is_alphanumeric))?;
    Some(token.trim_matches(['*', '`', '"', '\'', '(', ')', '.']))
}
