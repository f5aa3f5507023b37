//! Reads a checkpoint or a report in JSON, such as:
//!
//! ```json
//! {
//!   "result": "PASS",
//!   "gitSha": "a1b2c3d",
//!   "confidence_block": {"confidence": 0.86, "risk": "low"},
//!   "findings": [{"id": "F-1", "severity": "high", "description": "Token leak"}]
//! }
//! ```
//!
//! Only the top level is about the whole file. A `"status"` further down is that of some item.

mod value;

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use super::confidence::{has_details, item_text, list_mut};
use super::findings::{FindingColumns, FindingContext, parse_marked_finding};
use super::labels::FieldLabel;
use super::{FileReport, ReportError};
use crate::model::{Confidence, Finding, Source, TextList};
use crate::sources::numbers::{number_as_score, parse_score};
use crate::sources::statement::StatementWeight;
use crate::sources::text::{LabelKey, plain_value};
use value::{BorrowedJson, JsonMember};

/// Fills in the report from a file of JSON.
pub fn read(text: &str, file: &Arc<Path>, report: &mut FileReport) -> Result<(), ReportError> {
    let json: BorrowedJson = serde_json::from_str(text).map_err(|error| {
        if error.is_eof() {
            ReportError::half_written(format!("the JSON ends early (line {})", error.line()))
        } else {
            ReportError::broken(format!("not valid JSON: {error}"))
        }
    })?;

    let locator = LineLocator::new(text, Source::new(file, 1));
    report.findings = read_findings(&json, &locator);
    report.confidence = read_confidence(json.members(), &locator).map(Arc::new);
    for member in json.members() {
        read_top_level_member(member, &locator, report);
    }
    Ok(())
}

/// Returns the confidence block in a piece of JSON that a Markdown file quotes from `start` on.
pub fn read_fenced_confidence(text: &str, start: Source) -> Option<Confidence> {
    let json: BorrowedJson = serde_json::from_str(text).ok()?;
    read_confidence(json.members(), &LineLocator::new(text, start))
}

fn read_top_level_member(member: &JsonMember, locator: &LineLocator, report: &mut FileReport) {
    let JsonMember { key, value } = member;
    match (FieldLabel::parse(key), value) {
        (FieldLabel::Verdict(weight), BorrowedJson::String(words)) => {
            report.add_statement(weight, words, locator.source_of(key));
        }
        (FieldLabel::PartResult, BorrowedJson::String(words)) => {
            report.add_statement(StatementWeight::Partial, words, locator.source_of(key));
        }
        // `"passed": false` puts a `"status": "success"` beside it in doubt.
        (_, BorrowedJson::Bool(false))
            if matches!(LabelKey::of(key).as_str(), "passed" | "pass" | "success") =>
        {
            let words = format!("FAIL ({key}: false)");
            report.add_statement(StatementWeight::Partial, &words, locator.source_of(key));
        }
        // These values may be large, so they are not turned into text for nothing.
        (FieldLabel::Unrecognised | FieldLabel::OtherHeaderField | FieldLabel::Findings, _) => {}
        (label, value) => report.set_header_field(label, &value.to_text()),
    }
}

/// Returns the confidence of the whole file, given the members of its top level.
fn read_confidence(members: &[JsonMember], locator: &LineLocator) -> Option<Confidence> {
    if let Some(block) = read_block(members, ParentKey::Other, locator) {
        return Some(block);
    }

    // A block may stand under any key, as in `{"assessment": {"confidence": 0.86, "risk": "low"}}`.
    // But several such blocks are those of items, and so is a lone score among other data.
    let mut nested_blocks = members.iter().filter_map(|member| match &member.value {
        BorrowedJson::Object(inner) => read_block(inner, ParentKey::Other, locator),
        _ => None,
    });
    let block = nested_blocks.next()?;
    let is_only_block = nested_blocks.next().is_none();
    (is_only_block && (members.len() == 1 || has_details(&block))).then_some(block)
}

/// The key under which an object stands.
#[derive(Clone, Copy, PartialEq)]
enum ParentKey {
    /// Under a key such as `confidence`, a `score` in the object is the confidence.
    Confidence,
    Other,
}

/// Returns the confidence block that these members are, or that they hold under a key such as
/// `confidence_block`.
fn read_block(
    members: &[JsonMember],
    parent: ParentKey,
    locator: &LineLocator,
) -> Option<Confidence> {
    let mut block = Confidence::new(None, locator.start.clone());
    for JsonMember { key, value } in members {
        let label = FieldLabel::parse(key);
        if matches!(
            label,
            FieldLabel::Confidence | FieldLabel::FinalConfidence | FieldLabel::ConfidenceBlock
        ) && let BorrowedJson::Object(inner) = value
        {
            if let Some(inner_block) = read_block(inner, ParentKey::Confidence, locator) {
                return Some(inner_block);
            }
            continue;
        }

        // The first score stands, unless a later one is labelled as final.
        let sets_score = match label {
            FieldLabel::FinalConfidence => true,
            FieldLabel::Confidence => block.score.is_none(),
            FieldLabel::Score => block.score.is_none() && parent == ParentKey::Confidence,
            _ => false,
        };
        if sets_score {
            block.score = read_score(value);
            block.source = locator.source_of(key);
        } else if label == FieldLabel::Risk {
            block.risk = plain_value(&value.to_text());
        } else if let FieldLabel::List(list) = label {
            add_items(list_mut(&mut block, list), value);
        }
    }
    (block.score.is_some() || !block.unknown.is_empty()).then_some(block)
}

fn read_score(value: &BorrowedJson) -> Option<f64> {
    match value {
        BorrowedJson::Number(number) => number_as_score(*number),
        BorrowedJson::String(text) => parse_score(text),
        _ => None,
    }
}

/// Adds an array's items to a list, or any other value as one item.
fn add_items(list: &mut TextList, value: &BorrowedJson) {
    if let BorrowedJson::Array(items) = value {
        let texts: Vec<_> = items.iter().map(BorrowedJson::to_text).collect();
        list.extend(texts.iter().filter_map(|text| item_text(text)));
    } else if let Some(item) = item_text(&value.to_text()) {
        list.extend([item]);
    }
}

/// Returns the findings in each array under a key such as `findings`, in the top two levels. A file
/// that is one array may be a list of findings too.
fn read_findings(json: &BorrowedJson, locator: &LineLocator) -> Vec<Arc<Finding>> {
    let mut findings = Vec::new();
    let mut read_items = |items: &[BorrowedJson], context| {
        let parsed = items
            .iter()
            .filter_map(|item| read_finding(item, context, locator));
        findings.extend(parsed.map(Arc::new));
    };

    let top_level = json.members();
    let second_level = top_level.iter().flat_map(|member| member.value.members());
    for member in top_level.iter().chain(second_level) {
        let items = member.value.items();
        if !items.is_empty() && FieldLabel::parse(&member.key) == FieldLabel::Findings {
            read_items(items, FindingContext::UnderFindings);
        }
    }
    read_items(json.items(), FindingContext::Elsewhere);
    findings
}

fn read_finding(
    item: &BorrowedJson,
    context: FindingContext,
    locator: &LineLocator,
) -> Option<Finding> {
    match item {
        BorrowedJson::String(line) => {
            parse_marked_finding(line, context, || locator.source_of(line))
        }
        BorrowedJson::Object(members) => {
            let headers: Vec<_> = members
                .iter()
                .map(|member| LabelKey::of(&member.key))
                .collect();
            let columns = FindingColumns::from_header(&headers, context)?;

            let texts: Vec<_> = members
                .iter()
                .map(|member| member.value.to_text())
                .collect();
            let cells: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
            columns.read_row(&cells, locator.source_of(&members.first()?.key))
        }
        _ => None,
    }
}

/// Finds the line on which a string stands, from the address at which it borrows the JSON's text.
struct LineLocator<'a> {
    text: &'a str,
    /// The file and the line at which `text` starts.
    start: Source,
    /// The place that was last asked for. Keys are met in order, so counting goes on from there.
    last_place: Cell<TextPlace>,
}

#[derive(Clone, Copy)]
struct TextPlace {
    offset: usize,
    line: u32,
}

impl<'a> LineLocator<'a> {
    fn new(text: &'a str, start: Source) -> Self {
        let last_place = Cell::new(TextPlace {
            offset: 0,
            line: start.line,
        });
        Self {
            text,
            start,
            last_place,
        }
    }

    /// Returns where the string stands. One with escapes is a copy and so cannot be found, and it
    /// gets the start of the text.
    fn source_of(&self, string: &str) -> Source {
        let offset = string
            .as_ptr()
            .addr()
            .wrapping_sub(self.text.as_ptr().addr());
        let mut from = self.last_place.get();
        if from.offset > offset {
            from = TextPlace {
                offset: 0,
                line: self.start.line,
            };
        }
        let Some(between) = self.text.as_bytes().get(from.offset..offset) else {
            return self.start.clone();
        };

        let line = from.line + memchr::memchr_iter(b'\n', between).count() as u32;
        self.last_place.set(TextPlace { offset, line });
        Source::new(&self.start.file, line)
    }
}
