//! Reads the items that a maker lists for a later node.

use serde_json::Value;

use super::findings::{loop_name, task_text};
use super::json::{AnswerObject, MAX_ITEM_BYTES, to_line};
use crate::model::{Item, PathPatterns};
use crate::rules::items::in_order;

/// Returns `None` if the answer has no list. Otherwise its items are in an order that can be worked.
pub fn read(answer: AnswerObject) -> Result<Option<Vec<Item>>, String> {
    if answer.field("items").is_none_or(Value::is_null) {
        return Ok(None);
    }
    let mut items = Vec::new();
    for (value, number) in answer.items("items").iter().zip(1..) {
        let item = read_item(value, number);
        let item = item.ok_or_else(|| format!("its item {number} has no `task`"))?;
        PathPatterns::new(&item.paths)?;
        items.push(item);
    }
    in_order(items).map(Some)
}

/// An item without an id is known by its place in the list.
fn read_item(value: &Value, number: usize) -> Option<Item> {
    let Some(object) = AnswerObject::of(value) else {
        return Some(Item {
            id: number.to_string(),
            task: task_text(value)?,
            ..Item::default()
        });
    };
    // No need or path may be dropped in silence, as those past the usual length of a list would be.
    let whole_list = |name| {
        let values = object.items(name).iter();
        values.filter_map(|value| to_line(value, MAX_ITEM_BYTES))
    };
    Some(Item {
        id: object
            .field("id")
            .and_then(|id| to_line(id, MAX_ITEM_BYTES))
            .unwrap_or_else(|| number.to_string()),
        task: ["task", "description", "title"]
            .into_iter()
            .find_map(|name| task_text(object.field(name)?))?,
        needs: whole_list("needs").collect(),
        paths: whole_list("paths").collect(),
        loop_name: loop_name(object),
        is_finding: false,
    })
}
