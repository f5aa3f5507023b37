//! Reads the acceptance criteria in a maker's answer, and the deviations from them.

use std::collections::HashSet;

use serde_json::Value;

use super::json::{AnswerObject, MAX_ITEM_BYTES, MAX_ITEMS, safe_id, to_line};
use crate::model::{Criterion, Deviation};

const NO_TEXT: &str = "one of its criteria has no `text`";
const INCOMPLETE_DEVIATION: &str = "each of its `deviations` needs `required`, `done` and `why`";

pub fn read_criteria(answer: AnswerObject) -> Result<Vec<Criterion>, String> {
    let items = answer.items("criteria");
    let mut criteria = Vec::new();
    for (item, number) in items.iter().zip(1..=MAX_ITEMS) {
        criteria.push(read_criterion(item, number)?);
    }

    let ids: HashSet<_> = criteria
        .iter()
        .map(|criterion| criterion.id.to_ascii_lowercase())
        .collect();
    if ids.len() != items.len() {
        return Err(format!(
            "its `criteria` must be at most {MAX_ITEMS}, each with an id of its own"
        ));
    }
    Ok(criteria)
}

/// Reads a criterion, which is an object or just its text. One without an id is named by `number`.
fn read_criterion(item: &Value, number: usize) -> Result<Criterion, String> {
    let default_id = format!("AC-{number}");
    if item.is_string() {
        return Ok(Criterion {
            id: default_id,
            text: to_line(item, MAX_ITEM_BYTES).ok_or(NO_TEXT)?,
            command: None,
        });
    }

    let object = AnswerObject::of(item).ok_or(NO_TEXT)?;
    Ok(Criterion {
        id: object.text("id").map_or(default_id, |id| safe_id(&id)),
        text: object
            .first_text(&["text", "description", "criterion"])
            .ok_or(NO_TEXT)?,
        command: object.command("command")?,
    })
}

pub fn read_deviations(answer: AnswerObject) -> Result<Vec<Deviation>, String> {
    let items = answer.items("deviations");
    items.iter().map(read_deviation).collect()
}

fn read_deviation(item: &Value) -> Result<Deviation, String> {
    let object = AnswerObject::of(item).ok_or(INCOMPLETE_DEVIATION)?;
    let criterion_id = object.first_text(&["criterion", "id"]);
    Ok(Deviation {
        criterion: criterion_id.map(|id| safe_id(&id)),
        required: object.text("required").ok_or(INCOMPLETE_DEVIATION)?,
        done: object.text("done").ok_or(INCOMPLETE_DEVIATION)?,
        why: object.text("why").ok_or(INCOMPLETE_DEVIATION)?,
        replacement: read_replacement(object)?,
    })
}

fn read_replacement(deviation: AnswerObject) -> Result<Option<Criterion>, String> {
    match deviation.field("replacement") {
        None => Ok(None),
        Some(item) if item.is_object() => read_criterion(item, 1).map(Some),
        Some(_) => Err("a `replacement` must be an object with `text` and `command`".into()),
    }
}
