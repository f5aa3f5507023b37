//! Reads the findings in a maker's or a reviewer's answer.

use serde_json::Value;

use super::json::{AnswerObject, MAX_ITEM_BYTES, safe_id, to_line};
use crate::model::{Advice, FindingStatus, ProposedWork, ReportedFinding, truncate};
use crate::process;
use crate::sources::{LabelKey, is_closed, severity_of, tag_of};

const MAX_FINDINGS: usize = 500;

/// The operator reads a proposed task before they start it, so it fits a screen or two.
const MAX_TASK_BYTES: usize = 4_000;

/// A closed finding whose status starts with one of these was wrong, as opposed to fixed.
const WORDS_FOR_REFUTED: [&str; 4] = ["refuted", "invalid", "withdrawn", "falsepositive"];

/// Reads an answer's findings, and skips any that says nothing.
pub fn read(answer: AnswerObject) -> Result<Vec<ReportedFinding>, String> {
    let items = answer.items("findings");
    if items.len() > MAX_FINDINGS {
        return Err(format!(
            "it lists over {MAX_FINDINGS} findings; report the gravest"
        ));
    }

    let findings = items
        .iter()
        .filter_map(|item| match AnswerObject::of(item) {
            Some(object) => from_object(object),
            None => from_text(item),
        });
    Ok(findings.collect())
}

/// Reads a finding that is only a line, such as `HIGH: the token is logged`.
fn from_text(item: &Value) -> Option<ReportedFinding> {
    let text = to_line(item, MAX_ITEM_BYTES)?;
    let severity = text.split_once(':').and_then(|(word, _)| severity_of(word));
    Some(ReportedFinding {
        severity,
        ..ReportedFinding::open(text)
    })
}

fn from_object(object: AnswerObject) -> Option<ReportedFinding> {
    let id = object.text("id").map(|id| safe_id(&id));
    let severity = object
        .text("severity")
        .and_then(|words| severity_of(words.split([' ', '/']).next()?));
    let text = object.first_text(&["description", "text", "title", "summary"]);
    if id.is_none() && severity.is_none() && text.is_none() {
        return None;
    }

    Some(ReportedFinding {
        id,
        severity,
        status: read_status(object),
        text: text.unwrap_or_default(),
        location: read_location(object),
        domain: object.text("domain"),
        tag: ["tag", "class", "kind"]
            .into_iter()
            .find_map(|name| tag_of(&object.text(name)?)),
        advice: Advice {
            diagnosis: object.long_text("diagnosis"),
            instead: object.text("verifyinstead"),
            command: object.command("verifycommand").unwrap_or_default(),
        },
        work: read_work(object),
        variant_of: object
            .text("variantof")
            .filter(|id| !super::is_word_for_no(id)),
    })
}

/// A path would let an agent name a loop that it has written itself.
pub fn loop_name(object: AnswerObject) -> Option<String> {
    object
        .text("loop")
        .filter(|name| !name.contains(['/', '.']))
}

/// A task keeps its lines.
pub fn task_text(value: &Value) -> Option<String> {
    let task = process::readable(value.as_str()?.as_bytes(), false);
    let task = truncate(task.trim(), MAX_TASK_BYTES);
    (!task.is_empty()).then(|| task.into_owned())
}

fn read_work(finding: AnswerObject) -> Option<ProposedWork> {
    let loop_name = loop_name(finding);
    let task = finding.field("task").and_then(task_text);
    (loop_name.is_some() || task.is_some()).then(|| ProposedWork {
        loop_name,
        task,
        rank: finding.number("rank").map(|rank| rank as u32),
    })
}

fn read_status(finding: AnswerObject) -> FindingStatus {
    let status = finding
        .first_text(&["status", "fixstatus"])
        .unwrap_or_default();
    let is_open = match finding.field("open") {
        Some(Value::Bool(is_open)) => *is_open,
        _ => !is_closed(&status),
    };
    if is_open {
        return FindingStatus::Open;
    }

    let status = LabelKey::of(&status);
    if WORDS_FOR_REFUTED
        .iter()
        .any(|word| status.starts_with(word))
    {
        FindingStatus::Refuted
    } else {
        FindingStatus::Fixed
    }
}

fn read_location(finding: AnswerObject) -> Option<String> {
    let file = finding.first_text(&["location", "fileline", "file"])?;
    Some(match finding.text("line") {
        Some(line) => format!("{file}:{line}"),
        None => file,
    })
}
