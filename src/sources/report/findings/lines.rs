//! Reads a finding from a bullet or a heading, and from the lines that follow it:
//!
//! ```text
//! - **A-1 MEDIUM:** the list query is slow (fixed)
//!
//! ### A-2: Race in the cache
//! - Severity: critical
//! - Status: open
//! ```

use super::{
    CLOSED_WORDS, FindingContext, STILL_OPEN_WORDS, is_closed, leading_severity, parse_id,
    says_none, set_status, severity_of, tag_of,
};
use crate::model::{Finding, Severity, Source};
use crate::sources::table;
use crate::sources::text::{LabelKey, has_any_word, is_one_of, plain_text, plain_value, words};

/// The colon of a field such as `Severity:` lies within this many bytes of the line's start.
const MAX_FIELD_LABEL_BYTES: usize = 24;

/// A status such as `(fixed in a1b2c3d)` lies within this many bytes of the text's end.
const MAX_TRAILING_STATUS_BYTES: usize = 80;

/// The id and the severity with which a line starts, in either order.
struct FindingPrefix<'a> {
    id: Option<&'a str>,
    severity: Option<Severity>,
    /// Punctuation or markup parts the prefix from the rest, as in `HIGH: leak`.
    is_set_off: bool,
    rest: &'a str,
}

impl<'a> FindingPrefix<'a> {
    fn parse(line: &'a str) -> Self {
        let mut prefix = Self {
            id: None,
            severity: None,
            is_set_off: false,
            rest: line,
        };
        loop {
            prefix.rest = prefix
                .rest
                .trim_start_matches(|c: char| !c.is_alphanumeric() && !"#`\"/.".contains(c));
            let token_end = prefix.rest.find([' ', ':', ',', ']', ')']);
            let (token, after) = prefix.rest.split_at(token_end.unwrap_or(prefix.rest.len()));

            let is_set_off = !after.starts_with(' ')
                || token.ends_with('*')
                || after.starts_with(" —")
                || after.starts_with(" - ");
            // `High latency on /list` starts with an adjective, and not with a severity.
            let may_be_severity =
                token.len() > 1 && (is_set_off || !token.contains(char::is_lowercase));

            if prefix.id.is_none()
                && let Some(id) = parse_id(token)
            {
                prefix.id = Some(id);
            } else if prefix.severity.is_none()
                && may_be_severity
                && let Some(severity) = severity_of(token)
            {
                prefix.severity = Some(severity);
            } else {
                return prefix;
            }
            prefix.is_set_off = is_set_off;
            prefix.rest = after;
        }
    }
}

/// Reads a line that marks itself as a finding by starting with an id and a severity, such as
/// `[HIGH] A-2: leak`. Where findings are expected, either of the two is enough.
///
/// `source` is called only if the line is a finding, which most lines are not.
pub fn parse_marked_finding(
    line: &str,
    context: FindingContext,
    source: impl Fn() -> Source,
) -> Option<Finding> {
    let (line, checkbox) = strip_checkbox(line);
    let line = line.trim_ascii_start();
    let FindingPrefix {
        id,
        severity,
        is_set_off,
        rest,
    } = FindingPrefix::parse(line);
    if id.is_some() && severity.is_none() && line.contains(" | ") {
        return parse_headless_row(&table::split_cells(line), source());
    }

    let expects_findings = context == FindingContext::UnderFindings;
    let is_finding = match (id, severity) {
        (Some(_), Some(_)) => true,
        (Some(_), None) => expects_findings,
        (None, Some(severity)) => {
            // `CRITICAL: …` is a finding wherever it stands.
            let is_alarm = severity == Severity::Critical
                && is_set_off
                && line.trim_start_matches(['*', '[']).starts_with("CRITICAL");
            (expects_findings || is_alarm) && !only_counts_findings(rest)
        }
        (None, None) => false,
    };
    if !is_finding {
        return None;
    }

    let mut finding = finding_from_text(rest, checkbox, source());
    finding.id = id.map(str::to_owned);
    finding.severity = severity.or(finding.severity);
    Some(finding)
}

/// Reads a line that only its place shows to be a finding, such as a bullet under `### Critical`.
pub fn parse_unmarked_finding(line: &str, source: Source) -> Option<Finding> {
    let (text, checkbox) = strip_checkbox(line);
    (!only_counts_findings(text)).then(|| finding_from_text(text, checkbox, source))
}

#[derive(Clone, Copy)]
enum Checkbox {
    Ticked,
    EmptyOrAbsent,
}

fn strip_checkbox(line: &str) -> (&str, Checkbox) {
    match line
        .strip_prefix("[x]")
        .or_else(|| line.strip_prefix("[X]"))
    {
        Some(text) => (text, Checkbox::Ticked),
        None => (
            line.strip_prefix("[ ]").unwrap_or(line),
            Checkbox::EmptyOrAbsent,
        ),
    }
}

fn finding_from_text(text: &str, checkbox: Checkbox, source: Source) -> Finding {
    let mut finding = Finding {
        id: None,
        severity: embedded_severity(text),
        open: true,
        text: plain_text(text),
        location: None,
        status: None,
        tag: None,
        work: None,
        source,
    };
    match checkbox {
        Checkbox::Ticked => set_status(&mut finding, "done"),
        Checkbox::EmptyOrAbsent => read_trailing_status(&mut finding),
    }
    finding
}

/// Returns the worst severity that is set off within a text, as in `Injection (CRITICAL, open)` or
/// `Injection — severity: high`.
fn embedded_severity(text: &str) -> Option<Severity> {
    /// A shorter word, such as the `c` in `(a), (b), (c)`, is seldom a severity here.
    const MIN_SEVERITY_BYTES: usize = 3;

    text.split(['(', ')', '[', ']', '—', '–', '|', ',', ';'])
        .skip(1)
        .map(LabelKey::of)
        .filter(|key| key.len() >= MIN_SEVERITY_BYTES && *key != "note")
        .filter_map(|key| {
            severity_of(
                key.trim_start_matches("severity")
                    .trim_end_matches("severity"),
            )
        })
        .min()
}

/// Returns whether the text says how many findings there are and not what one is, as `none proven`,
/// `2` and `findings: 0` do.
fn only_counts_findings(text: &str) -> bool {
    const COUNTED_WORDS: &[&str] = &[
        "critical",
        "high",
        "medium",
        "low",
        "info",
        "findings",
        "finding",
        "issues",
        "open",
        "fixed",
        "resolved",
        "remaining",
        "found",
    ];

    let is_number = |word: &str| word.parse::<u32>().is_ok() || word.eq_ignore_ascii_case("none");
    let is_tally = words(text).any(is_number)
        && words(text).all(|word| is_number(word) || is_one_of(word, COUNTED_WORDS));
    is_tally || says_none(text)
}

/// Reads a row without a header, whose cells are told apart by what they hold:
/// `A-3 | tester | path escape | resolved | critical`.
fn parse_headless_row(cells: &[&str], source: Source) -> Option<Finding> {
    let id = parse_id(cells.first()?)?;
    let one_word_cells = || {
        cells
            .iter()
            .copied()
            .skip(1)
            .filter(|cell| !cell.contains(' '))
    };
    let severity = one_word_cells().find_map(severity_of)?;
    let status = one_word_cells()
        .find(|cell| has_any_word(cell, CLOSED_WORDS) || has_any_word(cell, STILL_OPEN_WORDS));
    let description = cells.iter().copied().find(|cell| cell.contains(' '));

    Some(Finding {
        id: Some(id.to_owned()),
        severity: Some(severity),
        open: !status.is_some_and(is_closed),
        text: plain_text(description.unwrap_or_default()),
        location: None,
        status: status.map(plain_text),
        tag: one_word_cells().find_map(tag_of),
        work: None,
        source,
    })
}

/// Splits a finding that lists several. `MEDIUM: Q-1 slow; Q-2 leaks (fixed)` is two findings of
/// the same severity, and only the second is closed.
pub fn split_listed_findings(mut first: Finding) -> Vec<Finding> {
    let Some((first_text, later_texts)) = first.text.split_once("; ") else {
        return vec![first];
    };

    let mut findings = Vec::new();
    for text in later_texts.split("; ") {
        let parsed =
            parse_marked_finding(text, FindingContext::UnderFindings, || first.source.clone());
        let Some(mut finding) = parsed.filter(|finding| finding.id.is_some()) else {
            return vec![first];
        };
        finding.severity = finding.severity.or(first.severity);
        findings.push(finding);
    }

    // The status that was read from the end of the whole line is the last finding's.
    first.text = first_text.to_owned();
    first.open = true;
    first.status = None;
    read_trailing_status(&mut first);
    findings.insert(0, first);
    findings
}

/// Returns the key of the label that the line starts with, which is empty if it has none.
fn leading_label(line: &str) -> LabelKey {
    let colon = line
        .bytes()
        .take(MAX_FIELD_LABEL_BYTES)
        .position(|byte| byte == b':');
    LabelKey::of(&line[..colon.unwrap_or(0)])
}

/// Returns whether this is a line such as `Severity: high`.
pub fn is_severity_field(line: &str) -> bool {
    matches!(leading_label(line).as_str(), "severity" | "sev")
        && line
            .split_once(':')
            .is_some_and(|(_, value)| leading_severity(value).is_some())
}

/// Returns whether this is a line such as `Impact: …`, which describes the finding above it.
pub fn is_finding_field(line: &str) -> bool {
    const FIELD_LABELS: &[&str] = &[
        "severity",
        "sev",
        "status",
        "fixstatus",
        "resolution",
        "file",
        "location",
        "evidence",
        "impact",
        "fix",
    ];
    FIELD_LABELS.contains(&leading_label(line).as_str())
}

/// Updates the finding if the line gives its status, severity or location, and returns whether it
/// does.
pub fn read_finding_field(finding: &mut Finding, line: &str) -> bool {
    let Some((label, value)) = line.split_once(':') else {
        return false;
    };
    match LabelKey::of(label).as_str() {
        "status" | "fixstatus" | "resolution" => set_status(finding, value),
        "severity" | "sev" => finding.severity = leading_severity(value),
        "file" | "location" => finding.location = plain_value(value),
        _ => return false,
    }
    true
}

/// Adds the next line of a wrapped bullet to the finding's text.
pub fn append_wrapped_line(finding: &mut Finding, line: &str) {
    finding.text.push(' ');
    finding.text.push_str(&plain_text(line));
    read_trailing_status(finding);
}

/// Closes the finding if its text ends with a status that is set off, such as `(fixed)`,
/// `— RESOLVED` or `Status: fixed`.
fn read_trailing_status(finding: &mut Finding) {
    // `tatus:` matches both `Status:` and `status:`.
    const STATUS_MARKS: [&str; 7] = ["(", "[", "—", " - ", "→", "tatus:", "| "];

    let text = &finding.text;
    let tail =
        &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_TRAILING_STATUS_BYTES))..];
    let mark_ends = STATUS_MARKS
        .iter()
        .filter_map(|mark| Some(tail.rfind(mark)? + mark.len()));
    let Some(status_start) = mark_ends.max() else {
        return;
    };
    let status = tail[status_start..].trim_matches([' ', ')', ']', '.']);

    // A status is one word, or goes on to say where. `— fixed width overflows` is prose.
    let is_status = words(status)
        .nth(1)
        .is_none_or(|second| is_one_of(second, &["in", "at", "by", "on"]));
    if is_status && is_closed(status) {
        finding.status = plain_value(status);
        finding.open = false;
    }
}
