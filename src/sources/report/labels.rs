//! The labels that agents put before values, with their synonyms.

use crate::sources::names::STEPS;
use crate::sources::values::{Key, number_after};
use crate::sources::verdict::Weight;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Label {
    Verdict(Weight),
    /// The result of some part, which counts only in a report's header or conclusion.
    PartResult,
    Confidence,
    FinalConfidence,
    ConfidenceBlock,
    /// A confidence only inside a confidence block.
    Score,
    Risk,
    List(List),
    Branch,
    Commit,
    Date,
    Cost,
    CostUsd,
    Summary,
    Title,
    Findings,
    /// Some other field of a header, which shows that its line is about the whole run.
    Header,
    Other,
}

/// The lists of a confidence block.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum List {
    Evidence,
    Unknown,
    Missing,
}

impl Label {
    /// Whatever follows such a label is the verdict, while a `Status:` may be followed by anything.
    pub fn names_verdict(self) -> bool {
        matches!(self, Self::Verdict(Weight::Verdict | Weight::Final))
    }

    pub fn of(text: &str) -> Self {
        let key = Key::of(text);
        match &*key {
            "finalverdict" | "verdictfinal" | "overallverdict" | "finalresult" | "finalstatus"
            | "finaloutcome" => Self::Verdict(Weight::Final),
            "verdict" | "loopverdict" | "runverdict" => Self::Verdict(Weight::Verdict),
            "status" | "result" | "outcome" | "runstatus" | "overallstatus" | "overallresult" => {
                Self::Verdict(Weight::Status)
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
            "evidence" => Self::List(List::Evidence),
            "unknown" | "unknowns" | "remainingunknowns" | "notverified" | "unverified" => {
                Self::List(List::Unknown)
            }
            "missingevidence" | "missing" => Self::List(List::Missing),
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
            "run" | "runid" | "loop" | "loopid" | "target" | "base" | "node" => Self::Header,
            key if key.ends_with("verdict") && number_after(text, STEPS).is_none() => {
                Self::Verdict(Weight::Partial)
            }
            key if ["result", "acceptance"]
                .iter()
                .any(|end| key.ends_with(end)) =>
            {
                let earlier = ["baseline", "before", "previous", "initial"]
                    .iter()
                    .any(|word| key.contains(word));
                if earlier || number_after(text, STEPS).is_some() {
                    Self::Other
                } else {
                    Self::PartResult
                }
            }
            _ => Self::Other,
        }
    }
}

/// The `label: value` pairs on one line of Markdown or YAML, without its bullet.
pub fn fields(line: &str) -> Vec<(Label, &str)> {
    const LONGEST_LABEL: usize = 64;
    let bytes = line.as_bytes();
    let ends_label = |&at: &usize| {
        bytes
            .get(at + 1)
            .is_none_or(|next| b" \t*_`\"[".contains(next))
    };
    let mut fields: Vec<(Label, &str)> = Vec::new();
    let (mut value_start, mut searched) = (0, 0);
    for colon in memchr::memchr_iter(b':', bytes).filter(ends_label) {
        let from = line.ceil_char_boundary(searched.max(colon.saturating_sub(LONGEST_LABEL)));
        let before = &line[from..colon];
        let (label, label_start, parted) = match separator(before) {
            _ if from == 0 && !before.contains(['·', '|', '—']) && !before.contains(". ") => {
                (Label::of(before), 0, true)
            }
            Some((at, width, parts)) => (Label::of(&before[at + width..]), from + at, parts),
            None => (Label::Other, colon, false),
        };
        searched = colon + 1;
        if label != Label::Other || parted {
            if let Some((_, value)) = fields.last_mut() {
                *value = trim_value(&line[value_start..label_start]);
            }
            value_start = colon + 1;
            fields.push((label, trim_value(&line[value_start..])));
        }
    }
    if fields.is_empty() {
        loose_field(line).into_iter().collect()
    } else {
        fields
    }
}

/// The two labels that matter most, with some other mark after them: `**VERDICT — PASS**`,
/// `Verdict=PASS`, `Final confidence is 0.9`, or `**Verdict**` over its value.
fn loose_field(line: &str) -> Option<(Label, &str)> {
    let bare = line.trim_start_matches('*');
    if !bare.starts_with(['v', 'V', 'c', 'C', 'f', 'F', 'o', 'O']) {
        return None;
    }
    let start = &bare[..bare.floor_char_boundary(32)];
    let marks = [":", "=", "—", "–", " - ", " is "]
        .into_iter()
        .filter_map(|mark| Some((start.find(mark)?, mark.len())));
    let (at, width) = marks
        .min()
        .or((line.starts_with("**") && line.ends_with("**")).then_some((bare.len(), 0)))?;
    let (label, value) = (Label::of(&bare[..at]), trim_value(&bare[at + width..]));
    matches!(
        label,
        Label::Verdict(Weight::Verdict | Weight::Final)
            | Label::Confidence
            | Label::FinalConfidence
    )
    .then_some((label, value))
}

/// The last mark after which a label may start: its offset, its width, and whether it always
/// parts two fields.
fn separator(text: &str) -> Option<(usize, usize, bool)> {
    let text = text.trim_end_matches(['*', '_', '`', '"']);
    text.char_indices().rev().find_map(|(at, c)| match c {
        '·' | '|' | '•' => Some((at, c.len_utf8(), true)),
        ';' | ',' | '.' | '(' | '{' | '—' | '–' | '*' | '\t' => Some((at, c.len_utf8(), false)),
        ' ' if text[..at].ends_with([' ', '`', '/', '-']) => Some((at, 1, false)),
        _ => None,
    })
}

fn trim_value(value: &str) -> &str {
    let value = ["** ", "__ ", "* "]
        .iter()
        .find_map(|close| value.strip_prefix(close))
        .unwrap_or(value);
    let value = value.trim_ascii();
    if value == "**" {
        ""
    } else {
        value.strip_suffix(" *").unwrap_or(value)
    }
}
