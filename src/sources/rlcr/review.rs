//! One round's review: its verdict, its findings and its count of criteria.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use strum::VariantArray;

use crate::model::{Finding, Fingerprint, RoundProgress, Severity, Source, truncate};
use crate::sources::values::{self, heading, list_item, plain};

const MAX_FINDINGS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Word {
    Complete,
    Stop,
    GoOn(RoundProgress),
}

pub struct Review {
    pub word: Word,
    pub findings: Vec<Arc<Finding>>,
    /// Of how many criteria, how many it calls addressed or met.
    pub tally: Option<(usize, usize)>,
    pub asks_a_person: bool,
    pub source: Source,
    pub fingerprint: Fingerprint,
}

impl Review {
    pub fn read(text: &str, file: &Arc<Path>) -> Self {
        let word = match text.lines().map(str::trim).rfind(|line| !line.is_empty()) {
            Some("COMPLETE") => Word::Complete,
            Some("STOP") => Word::Stop,
            _ => Word::GoOn(
                text.lines()
                    .rev()
                    .find_map(progress)
                    .unwrap_or(RoundProgress::Unstated),
            ),
        };
        Self {
            word,
            // A review that passes the work lists what it found to be right.
            findings: if word == Word::Complete {
                vec![]
            } else {
                findings(text, file)
            },
            tally: text.lines().rev().find_map(tally),
            asks_a_person: asks(text),
            source: Source::new(file, 1),
            fingerprint: Fingerprint::of(text),
        }
    }

    pub fn words(&self) -> &'static str {
        match self.word {
            Word::Complete => "COMPLETE",
            Word::Stop => "STOP",
            Word::GoOn(progress) => progress.into_str(),
        }
    }
}

/// A line that names two of the words is quoting its instructions.
fn progress(line: &str) -> Option<RoundProgress> {
    let line = line.to_ascii_uppercase();
    let said = line.split_once("MAINLINE PROGRESS VERDICT")?.1;
    let mut named = RoundProgress::VARIANTS
        .iter()
        .filter(|own| values::has_any(said, &[own.into_str()]));
    named.next().filter(|_| named.next().is_none()).copied()
}

/// `ACs: 3/7 addressed`, or `Acceptance Criteria: 3/7 met`.
fn tally(line: &str) -> Option<(usize, usize)> {
    let line = plain(line).to_ascii_lowercase();
    let rest = ["acs:", "acceptance criteria:"]
        .iter()
        .find_map(|label| Some(line.split_once(label)?.1))?;
    let (part, whole) = rest.split_whitespace().next()?.split_once('/')?;
    Some((part.parse().ok()?, whole.parse().ok()?)).filter(|(part, whole)| part <= whole)
}

fn is_nothing(text: &str) -> bool {
    let mut words = values::words(text);
    words
        .next()
        .is_none_or(|first| values::is_any(first, &["none", "nothing"]))
        || [
            "n/a",
            "no blocking",
            "no mainline",
            "no queued",
            "no new",
            "no open",
        ]
        .iter()
        .any(|start| text.to_lowercase().starts_with(start))
}

/// humanize takes a short line with these words for a question, and has the builder put it to a person.
fn asks(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let Some(label) = lines.find(|line| line.len() < 40 && line.contains("Open Question")) else {
        return false;
    };
    let beside = label
        .split_once(':')
        .map(|(_, rest)| plain(rest))
        .filter(|rest| !rest.is_empty());
    let question = beside.or_else(|| {
        lines
            .next()
            .filter(|line| heading(line).is_none())
            .map(|line| plain(list_item(line).unwrap_or(line)))
    });
    question.is_some_and(|question| !is_nothing(&question))
}

/// `[P1] Title — path:3-9`. Further into a line, such a tag is only being talked about.
fn prioritised(item: &str) -> Option<(Severity, &str)> {
    let (digit, rest) = item.strip_prefix("[P")?.split_once("] ")?;
    let severity = [Severity::Critical, Severity::High, Severity::Medium]
        .get(digit.parse::<usize>().ok()?)
        .copied();
    Some((severity.unwrap_or(Severity::Low), rest))
}

fn findings(text: &str, file: &Arc<Path>) -> Vec<Arc<Finding>> {
    const SECTIONS: [(&str, Option<Severity>); 4] = [
        ("mainline gaps", None),
        ("blocking side issues", Some(Severity::High)),
        ("queued side issues", Some(Severity::Low)),
        ("findings", None),
    ];
    let (mut section, mut seen) = (None, HashSet::new());
    let finding = |(line, number): (&str, u32)| {
        let title = heading(line).map(|(_, title)| title).or(line
            .strip_prefix("**")
            .filter(|_| line.trim_end().ends_with("**")));
        let item = plain(title.or(list_item(line)).unwrap_or(line));
        let (severity, text) = match prioritised(&item) {
            Some((severity, text)) => (Some(severity), text),
            None if title.is_some() => {
                section = SECTIONS
                    .iter()
                    .find(|(name, _)| item.to_lowercase().contains(name));
                return None;
            }
            None => (
                section
                    .filter(|_| list_item(line).is_some() && !is_nothing(&item))?
                    .1,
                &*item,
            ),
        };
        let (text, location) = match text.rsplit_once(" — ") {
            Some((title, place)) if place.contains(':') && !place.contains(", ") => {
                (title, Some(place.to_owned()))
            }
            _ => (text, None),
        };
        let (text, source) = (truncate(text, 600).into_owned(), Source::new(file, number));
        let own = Finding {
            id: None,
            severity,
            open: true,
            text,
            location,
            status: None,
            tag: None,
            source,
        };
        seen.insert(own.text.clone()).then(|| Arc::new(own))
    };
    text.lines()
        .zip(1..)
        .filter_map(finding)
        .take(MAX_FINDINGS)
        .collect()
}
