//! Reads the review of one round, `round-N-review-result.md`. Any of these parts may be missing:
//!
//! ```text
//! ACs: 3/7 addressed | Forgotten items: 0
//! Mainline Progress Verdict: ADVANCED
//!
//! - [P1] Close the file — /shop/a.rs:3-9
//!
//! ## Mainline Gaps
//! 1. AC-2 fails
//!
//! STOP
//! ```

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use strum::VariantArray;

use crate::model::{Finding, Fingerprint, RoundProgress, Severity, Source, truncate};
use crate::sources::text::{has_any_word, is_one_of, list_item, parse_heading, plain_text, words};

/// No more findings than this are read from one review, since a review may quote a whole log.
const MAX_FINDINGS: usize = 200;
const MAX_FINDING_BYTES: usize = 600;

/// humanize takes a line with `Open Question` for a question only if it is no longer than this.
const MAX_QUESTION_LABEL_BYTES: usize = 39;

/// What a review means for the run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ReviewDecision {
    /// The last line is `COMPLETE`, which ends the build phase.
    Complete,
    /// The last line is `STOP`, which ends the run.
    Stop,
    /// The builder must do another round.
    Continue(RoundProgress),
}

impl ReviewDecision {
    fn parse(review: &str) -> Self {
        match review.lines().map(str::trim).rfind(|line| !line.is_empty()) {
            Some("COMPLETE") => Self::Complete,
            Some("STOP") => Self::Stop,
            _ => {
                let progress = review.lines().rev().find_map(parse_progress);
                Self::Continue(progress.unwrap_or(RoundProgress::Unstated))
            }
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Complete => "COMPLETE",
            Self::Stop => "STOP",
            Self::Continue(progress) => progress.into_str(),
        }
    }
}

/// How many of the acceptance criteria a review calls addressed or met.
#[derive(Clone, Copy)]
pub struct ReviewTally {
    pub addressed: usize,
    pub total: usize,
}

pub struct RoundReview {
    pub decision: ReviewDecision,
    pub findings: Vec<Arc<Finding>>,
    pub tally: Option<ReviewTally>,
    /// The review has a question that the builder must put to a person.
    pub has_open_question: bool,
    pub source: Source,
    pub fingerprint: Fingerprint,
}

impl RoundReview {
    pub fn read(text: &str, file: &Arc<Path>) -> Self {
        let decision = ReviewDecision::parse(text);
        // A review that passes the work lists what it found to be right, and those are no findings.
        let findings = if decision == ReviewDecision::Complete {
            vec![]
        } else {
            read_findings(text, file)
        };
        Self {
            decision,
            findings,
            tally: text.lines().rev().find_map(parse_tally),
            has_open_question: open_question(text).is_some_and(|question| !says_nothing(&question)),
            source: Source::new(file, 1),
            fingerprint: Fingerprint::of(text),
        }
    }
}

/// Reads a line such as `Mainline Progress Verdict: STALLED`. A line that names two verdicts is
/// only quoting the reviewer's instructions.
fn parse_progress(line: &str) -> Option<RoundProgress> {
    let line = line.to_ascii_uppercase();
    let (_, value) = line.split_once("MAINLINE PROGRESS VERDICT")?;
    let mut verdicts = RoundProgress::VARIANTS
        .iter()
        .filter(|progress| has_any_word(value, &[progress.into_str()]));
    let verdict = *verdicts.next()?;
    verdicts.next().is_none().then_some(verdict)
}

/// Reads a line such as `ACs: 3/7 addressed` or `Acceptance Criteria: 3/7 met`.
fn parse_tally(line: &str) -> Option<ReviewTally> {
    let line = plain_text(line).to_ascii_lowercase();
    let (_, value) = line
        .split_once("acs:")
        .or_else(|| line.split_once("acceptance criteria:"))?;
    let (addressed, total) = value.split_whitespace().next()?.split_once('/')?;
    let tally = ReviewTally {
        addressed: addressed.parse().ok()?,
        total: total.parse().ok()?,
    };
    (tally.addressed <= tally.total).then_some(tally)
}

/// Returns whether the text only fills an empty section, as `None.` or `No blocking issues` does.
fn says_nothing(text: &str) -> bool {
    const OPENINGS: [&str; 6] = [
        "n/a",
        "no blocking",
        "no mainline",
        "no queued",
        "no new",
        "no open",
    ];

    if words(text)
        .next()
        .is_none_or(|first| is_one_of(first, &["none", "nothing"]))
    {
        return true;
    }
    let text = text.to_lowercase();
    OPENINGS.iter().any(|opening| text.starts_with(opening))
}

/// Returns the text after `Open Question:`, or the first line under `## Open Questions`. humanize
/// has the builder put such a question to a person.
fn open_question(review: &str) -> Option<String> {
    let mut lines = review
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let label_line = lines
        .find(|line| line.len() <= MAX_QUESTION_LABEL_BYTES && line.contains("Open Question"))?;

    if let Some((_, value)) = label_line.split_once(':') {
        let question = plain_text(value);
        if !question.is_empty() {
            return Some(question);
        }
    }
    let next_line = lines.next().filter(|line| parse_heading(line).is_none())?;
    Some(plain_text(list_item(next_line).unwrap_or(next_line)))
}

/// A section of a review in which every top-level item is a finding.
struct FindingsSection {
    /// The words in the section's title, in lower case.
    title: &'static str,
    severity: Option<Severity>,
}

const FINDINGS_SECTIONS: &[FindingsSection] = &[
    FindingsSection {
        title: "mainline gaps",
        severity: None,
    },
    FindingsSection {
        title: "blocking side issues",
        severity: Some(Severity::High),
    },
    FindingsSection {
        title: "queued side issues",
        severity: Some(Severity::Low),
    },
    FindingsSection {
        title: "findings",
        severity: None,
    },
];

/// Returns the lines that start with a priority such as `[P1]`, and the items of the sections that
/// list findings. A reviewer may print its findings twice, so repeats are dropped.
fn read_findings(review: &str, file: &Arc<Path>) -> Vec<Arc<Finding>> {
    let mut findings = Vec::new();
    let mut seen_texts = HashSet::new();
    let mut section = None;

    for (line, number) in review.lines().zip(1..) {
        let title = section_title(line);
        let item = list_item(line);
        let text = plain_text(title.or(item).unwrap_or(line));

        let finding = if let Some((severity, text)) = strip_priority(&text) {
            new_finding(text, Some(severity), Source::new(file, number))
        } else if title.is_some() {
            let title = text.to_lowercase();
            section = FINDINGS_SECTIONS
                .iter()
                .find(|section| title.contains(section.title));
            continue;
        } else if let Some(section) = section
            && item.is_some()
            && !says_nothing(&text)
        {
            new_finding(&text, section.severity, Source::new(file, number))
        } else {
            continue;
        };

        if seen_texts.insert(finding.text.clone()) {
            findings.push(Arc::new(finding));
        }
        if findings.len() == MAX_FINDINGS {
            break;
        }
    }
    findings
}

/// Returns the text of a heading, or of a line in bold, which reviewers use as a heading.
fn section_title(line: &str) -> Option<&str> {
    if let Some(heading) = parse_heading(line) {
        return Some(heading.title);
    }
    let text = line.strip_prefix("**")?;
    line.trim_end().ends_with("**").then_some(text)
}

/// Splits `[P1] Close the file` into its severity and the rest. Further into a line, a priority is
/// only being talked about.
fn strip_priority(text: &str) -> Option<(Severity, &str)> {
    let (priority, rest) = text.strip_prefix("[P")?.split_once("] ")?;
    let severity = match priority.parse::<usize>().ok()? {
        0 => Severity::Critical,
        1 => Severity::High,
        2 => Severity::Medium,
        _ => Severity::Low,
    };
    Some((severity, rest))
}

/// Makes a finding from text that may end with a location, as `Close the file — a.rs:3-9` does.
fn new_finding(text: &str, severity: Option<Severity>, source: Source) -> Finding {
    let (text, location) = match text.rsplit_once(" — ") {
        Some((title, location)) if location.contains(':') && !location.contains(", ") => {
            (title, Some(location.to_owned()))
        }
        _ => (text, None),
    };
    Finding {
        id: None,
        severity,
        open: true,
        text: truncate(text, MAX_FINDING_BYTES).into_owned(),
        location,
        status: None,
        tag: None,
        work: None,
        source,
    }
}
