//! Knows the labels that agents put before values, and finds the `label: value` fields on a line.

use crate::sources::names::names_a_step;
use crate::sources::statement::StatementWeight;
use crate::sources::text::LabelKey;

/// A label is looked for only this far before its colon, so that a long line stays cheap to read.
const MAX_LABEL_BYTES: usize = 64;

/// The mark after a label without a colon is looked for only this far into the line.
const MAX_LOOSE_LABEL_BYTES: usize = 32;

/// What a label means, whichever of its synonyms was written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FieldLabel {
    Verdict(StatementWeight),
    /// The result of some part, such as `Test result`. It counts only in a report's header or
    /// conclusion.
    PartResult,
    Confidence,
    FinalConfidence,
    ConfidenceBlock,
    /// A label such as `Score`, which gives a confidence only inside a confidence block.
    Score,
    Risk,
    List(ConfidenceList),
    Branch,
    Commit,
    Date,
    /// A cost in any unit. It is money only if its value has a dollar sign.
    Cost,
    CostUsd,
    Summary,
    Title,
    Findings,
    /// Another field of a header, such as `Run ID`. Its value is not used, but it shows that its
    /// line is about the whole run.
    OtherHeaderField,
    Unrecognised,
}

/// One of the lists of a confidence block.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ConfidenceList {
    Evidence,
    Unknowns,
    MissingEvidence,
}

impl FieldLabel {
    /// Returns whether any text after this label is the verdict. That is so after `Verdict:`, while
    /// anything may follow `Status:`.
    pub fn announces_verdict(self) -> bool {
        matches!(
            self,
            Self::Verdict(StatementWeight::Verdict | StatementWeight::Final)
        )
    }

    pub fn parse(text: &str) -> Self {
        match LabelKey::of(text).as_str() {
            "finalverdict" | "verdictfinal" | "overallverdict" | "finalresult" | "finalstatus"
            | "finaloutcome" => Self::Verdict(StatementWeight::Final),
            "verdict" | "loopverdict" | "runverdict" => Self::Verdict(StatementWeight::Verdict),
            "status" | "result" | "outcome" | "runstatus" | "overallstatus" | "overallresult" => {
                Self::Verdict(StatementWeight::Status)
            }
            "confidence" | "confidencescore" | "confidencelevel" => Self::Confidence,
            "finalconfidence" | "confidencefinal" | "overallconfidence" | "finalloopconfidence" => {
                Self::FinalConfidence
            }
            "confidenceblock" | "confidenceblockfinal" | "finalconfidenceblock" => {
                Self::ConfidenceBlock
            }
            "score" | "value" | "overall" => Self::Score,
            "risk" | "risklevel" => Self::Risk,
            "evidence" => Self::List(ConfidenceList::Evidence),
            "unknown" | "unknowns" | "remainingunknowns" | "notverified" | "unverified" => {
                Self::List(ConfidenceList::Unknowns)
            }
            "missingevidence" | "missing" => Self::List(ConfidenceList::MissingEvidence),
            "branch" | "loopbranch" | "gitbranch" | "workbranch" | "workingbranch"
            | "branchname" => Self::Branch,
            "gitsha" | "sha" | "commit" | "commitsha" | "gitcommit" | "head" | "headsha" => {
                Self::Commit
            }
            "date" | "started" | "startedat" | "timestamp" => Self::Date,
            "cost" | "spend" | "totalcost" | "totalspend" => Self::Cost,
            "costusd" | "totalcostusd" | "spendusd" => Self::CostUsd,
            "summary" | "outputsummary" | "nodesummary" | "reasoningsummary" => Self::Summary,
            "title" | "nodename" | "nodetitle" => Self::Title,
            "findings" | "issues" | "openfindings" => Self::Findings,
            "run" | "runid" | "loop" | "loopid" | "target" | "base" | "node" => {
                Self::OtherHeaderField
            }
            // `Reviewer verdict` can put the run's pass in doubt, and `Round 1 verdict` cannot.
            key if key.ends_with("verdict") && !names_a_step(text) => {
                Self::Verdict(StatementWeight::Partial)
            }
            key if is_current_result(key) && !names_a_step(text) => Self::PartResult,
            _ => Self::Unrecognised,
        }
    }
}

/// Returns true for the key of `Test result`, and false for that of `Baseline result`.
fn is_current_result(key: &str) -> bool {
    const EARLIER_WORDS: [&str; 4] = ["baseline", "before", "previous", "initial"];

    (key.ends_with("result") || key.ends_with("acceptance"))
        && !EARLIER_WORDS.iter().any(|word| key.contains(word))
}

#[derive(Clone, Copy)]
pub struct LabelledValue<'a> {
    pub label: FieldLabel,
    pub value: &'a str,
}

/// Returns the fields on one line of Markdown or YAML, which is given without its bullet. A line
/// may hold several:
///
/// ```text
/// **run:** 1 · **branch:** `loop/a` · **final confidence:** 0.86
/// Verdict: PASS. Confidence: 0.9.
/// ```
pub fn parse_fields(line: &str) -> Vec<LabelledValue<'_>> {
    let bytes = line.as_bytes();
    let mut fields: Vec<LabelledValue> = Vec::new();
    let mut value_start = 0;
    let mut after_last_colon = 0;

    for colon in memchr::memchr_iter(b':', bytes) {
        // The colons in `https://` and `12:30` end no label.
        if bytes
            .get(colon + 1)
            .is_some_and(|next| !b" \t*_`\"[".contains(next))
        {
            continue;
        }
        let search_start = after_last_colon.max(colon.saturating_sub(MAX_LABEL_BYTES));
        after_last_colon = colon + 1;
        let Some((label, field_start)) = label_at_end(&line[..colon], search_start) else {
            continue;
        };

        if let Some(previous) = fields.last_mut() {
            previous.value = trim_value(&line[value_start..field_start]);
        }
        value_start = colon + 1;
        let value = trim_value(&line[value_start..]);
        fields.push(LabelledValue { label, value });
    }

    if fields.is_empty()
        && let Some(field) = parse_loose_field(line)
    {
        return vec![field];
    }
    fields
}

/// Returns the label with which `text` ends, and the offset at which its field starts. It returns
/// `None` if the end of the text is only part of a value or of a sentence.
fn label_at_end(text: &str, search_start: usize) -> Option<(FieldLabel, usize)> {
    let search_start = text.ceil_char_boundary(search_start);
    let searched = &text[search_start..];
    if search_start == 0 && !searched.contains(['·', '|', '—']) && !searched.contains(". ") {
        return Some((FieldLabel::parse(searched), 0));
    }

    let (offset, separator) = last_separator(searched)?;
    let label = FieldLabel::parse(&searched[offset + separator.len_utf8()..]);
    // These marks always part two fields. Any other does so only before a known label.
    let is_field = matches!(separator, '·' | '|' | '•') || label != FieldLabel::Unrecognised;
    is_field.then_some((label, search_start + offset))
}

/// Returns the last mark after which a label may start, with its offset.
fn last_separator(text: &str) -> Option<(usize, char)> {
    let text = text.trim_end_matches(['*', '_', '`', '"']);
    text.char_indices().rfind(|&(offset, c)| match c {
        '·' | '|' | '•' | ';' | ',' | '.' | '(' | '{' | '—' | '–' | '*' | '\t' => true,
        // A label may itself have spaces, so a space parts fields only after another mark.
        ' ' => text[..offset].ends_with([' ', '`', '/', '-']),
        _ => false,
    })
}

/// Reads the verdict or the confidence, the two fields that matter most, from a line that does not
/// have the usual colon:
///
/// ```text
/// **VERDICT — PASS**
/// Verdict=PASS
/// Final confidence is 0.9
/// **Verdict**
/// ```
///
/// The last of these has an empty value, and announces the line below it.
fn parse_loose_field(line: &str) -> Option<LabelledValue<'_>> {
    let text = line.trim_start_matches('*');
    // Most lines are ruled out cheaply, as they cannot start with verdict, confidence, final or
    // overall.
    if !text.starts_with(['v', 'V', 'c', 'C', 'f', 'F', 'o', 'O']) {
        return None;
    }

    let searched = &text[..text.floor_char_boundary(MAX_LOOSE_LABEL_BYTES)];
    let first_mark = [":", "=", "—", "–", " - ", " is "]
        .into_iter()
        .filter_map(|mark| Some((searched.find(mark)?, mark.len())))
        .min();
    let (label, value) = match first_mark {
        Some((offset, mark_len)) => (&text[..offset], &text[offset + mark_len..]),
        None if line.starts_with("**") && line.ends_with("**") => (text, ""),
        None => return None,
    };

    let label = FieldLabel::parse(label);
    let is_confidence = matches!(label, FieldLabel::Confidence | FieldLabel::FinalConfidence);
    (label.announces_verdict() || is_confidence).then(|| LabelledValue {
        label,
        value: trim_value(value),
    })
}

/// Trims a value of the emphasis marks that close its own label or open the next one.
fn trim_value(value: &str) -> &str {
    let value = ["** ", "__ ", "* "]
        .iter()
        .find_map(|closing_mark| value.strip_prefix(closing_mark))
        .unwrap_or(value)
        .trim_ascii();
    if value == "**" {
        return "";
    }
    value.strip_suffix(" *").unwrap_or(value)
}
