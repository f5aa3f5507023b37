//! Reads one file of a run, Markdown or JSON, into the same `Report`.

mod confidence;
mod findings;
mod json;
mod labels;
mod listing;
mod markdown;
mod trace;

pub use findings::{is_closed, severity_of, tag_of};

use std::path::Path;
use std::sync::Arc;

use super::names::Format;
use super::values::{self, plain};
use super::verdict::{self, Statement, Weight};
use crate::model::{Confidence, Finding, Fingerprint, Outcome, Source, Time, TraceRow, Verdict};
use labels::Label;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    pub title: Option<String>,
    pub statements: Vec<Statement>,
    /// A result that is no verdict, such as `in progress` or `complete`.
    pub status: Option<String>,
    pub summary: Option<String>,
    pub confidence: Option<Arc<Confidence>>,
    pub branch: Option<String>,
    pub commit: Option<Arc<str>>,
    pub date: Option<Time>,
    pub cost_usd: Option<f64>,
    pub findings: Vec<Arc<Finding>>,
    pub trace: Vec<Arc<TraceRow>>,
    pub fingerprint: Fingerprint,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Unreadable {
    pub cause: String,
    /// It may only be half written.
    pub cut_off: bool,
}

impl Report {
    pub fn read(text: &str, format: Format, file: &Arc<Path>) -> Result<Self, Unreadable> {
        if text.trim_ascii().is_empty() {
            return Err(Unreadable {
                cause: "the file is empty".into(),
                cut_off: true,
            });
        }
        if memchr::memchr(0, text.as_bytes()).is_some() {
            return Err(Unreadable {
                cause: "the file is not text; save it as UTF-8".into(),
                cut_off: true,
            });
        }
        let mut report = Self {
            fingerprint: Fingerprint::of(text),
            ..Self::default()
        };
        match format {
            Format::Markdown => markdown::read(text, file, &mut report),
            Format::Json => json::read(text, file, &mut report)?,
        }
        Ok(report)
    }

    fn state(&mut self, weight: Weight, text: &str, source: Source) {
        let words = plain(text);
        let outcome = verdict::classify(&words);
        let is_verdict = match outcome {
            Outcome::Unclear => {
                !matches!(weight, Weight::Partial | Weight::Status)
                    && !verdict::is_unfinished(&words)
            }
            _ => true,
        };
        if is_verdict {
            let verdict = Verdict {
                words,
                outcome,
                source,
                fingerprint: self.fingerprint,
            };
            self.statements.push(Statement { weight, verdict });
        } else if weight > Weight::Partial && self.status.is_none() {
            self.status = values::stated(&words);
        }
    }

    /// Takes a field of the header. The first of each kind stands.
    fn note(&mut self, label: Label, value: &str) {
        let token = || {
            let token = value
                .split([' ', ',', ';'])
                .find(|token| token.contains(char::is_alphanumeric))?;
            Some(token.trim_matches(|c| "*`\"'().".contains(c)).to_owned())
        };
        match label {
            Label::Branch if self.branch.is_none() => {
                // `owner/repo:branch` is how a forge names it; git forbids the colon.
                let name = token().and_then(|name| name.rsplit(':').next().map(str::to_owned));
                let absent = [
                    "", "none", "n/a", "null", "no", "not", "unknown", "detached",
                ];
                self.branch = name.filter(|name| !values::is_any(name, &absent));
            }
            Label::Commit if self.commit.is_none() => {
                self.commit = token()
                    .filter(|hex| {
                        hex.len() >= 7 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
                    })
                    .map(Arc::from);
            }
            Label::Date if self.date.is_none() => self.date = values::time(value),
            Label::Cost if self.cost_usd.is_none() && value.contains('$') => {
                self.cost_usd = values::dollars(value)
            }
            Label::CostUsd if self.cost_usd.is_none() => self.cost_usd = values::dollars(value),
            Label::Summary if self.summary.is_none() => self.summary = values::stated(value),
            Label::Title if self.title.is_none() => self.title = values::stated(value),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests;
