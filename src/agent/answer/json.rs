//! Finds the last JSON object in an agent's output, and reads its fields however they are spelled.
//! Every text that comes out is one line of bounded length.

use serde_json::{Map, Value};

use super::lenient;
use crate::model::{is_unsafe, one_line, truncate};
use crate::sources::LabelKey;

/// The limit on a field that is a paragraph, such as a summary.
const MAX_LONG_TEXT_BYTES: usize = 2_000;

/// The limit on any other text.
pub const MAX_ITEM_BYTES: usize = 600;

/// The limit on the length of a list.
pub const MAX_ITEMS: usize = 50;

const MAX_ID_CHARS: usize = 64;

/// A brace is taken to open an object only if a key of less than this size follows it.
const MAX_KEY_BYTES: usize = 64;

/// The readers of reports take a cell that starts with one of these for "there are no findings".
const WORDS_FOR_NONE: [&str; 5] = ["no", "none", "zero", "null", "na"];

/// Every answer has one of these fields.
const ANSWER_KEYS: [&str; 2] = ["result", "verdict"];

/// Returns the last JSON object in a text. One that is begun and broken is still the last, so that
/// neither an earlier object nor one of its own parts can stand in for it.
pub fn last_object(text: &str) -> Result<Map<String, Value>, String> {
    let mut last: Option<serde_json::Result<_>> = None;
    let mut offset = 0;
    while let Some(brace) = text[offset..].find('{') {
        let (before, rest) = text.split_at(offset + brace);
        offset = before.len() + "{".len();

        // Prose and code have braces too.
        let has_answer = matches!(&last, Some(Ok(object)) if is_answer(object));
        let is_begun = starts_with_key(&text[offset..])
            || (!has_answer && starts_with_misquoted_answer_key(&text[offset..]));
        if !is_begun {
            continue;
        }
        let (object, length) = lenient::parse_object(rest);
        offset = offset.max(before.len() + length);

        let is_part_of_broken = matches!(last, Some(Err(_)))
            && (is_nested(before, &text[offset..])
                || object.as_ref().is_ok_and(|object| !is_answer(object)));
        if !is_part_of_broken {
            last = Some(object);
        }
    }
    last.ok_or("it printed no JSON object")?
        .map_err(|error| format!("its last JSON object is broken: {error}"))
}

fn is_answer(object: &Map<String, Value>) -> bool {
    let mut keys = ANSWER_KEYS.iter();
    keys.any(|key| AnswerObject(object).field(key).is_some())
}

/// Whether what lies between these texts is the value of a field, or an item of a list.
fn is_nested(before: &str, after: &str) -> bool {
    let before = before.trim_end();
    let is_closed_in = after.trim_start().starts_with([',', ']', '}']);
    before.ends_with("\":") || (before.ends_with([':', '[', ',']) && is_closed_in)
}

/// Whether a text starts like `result:` or `'result':`, as an answer does in other languages.
fn starts_with_misquoted_answer_key(text: &str) -> bool {
    let text = text.trim_start().trim_start_matches('\'');
    let mut rests = ANSWER_KEYS.iter().filter_map(|key| text.strip_prefix(key));
    rests.any(|rest| rest.trim_start_matches('\'').starts_with(':'))
}

/// Whether a text starts like `"name":`.
fn starts_with_key(text: &str) -> bool {
    let Some(key) = text.trim_start().strip_prefix('"') else {
        return false;
    };
    let closing_quote = key.bytes().take(MAX_KEY_BYTES).position(|b| b == b'"');
    closing_quote.is_some_and(|index| key[index + 1..].trim_start().starts_with(':'))
}

/// An object in an answer. A field is asked for by its letters in lower case, so `costusd` finds
/// `cost_usd` and `costUSD` alike. A field that is `null` counts as missing.
#[derive(Clone, Copy)]
pub struct AnswerObject<'a>(pub &'a Map<String, Value>);

impl<'a> AnswerObject<'a> {
    pub fn of(value: &'a Value) -> Option<Self> {
        value.as_object().map(Self)
    }

    pub fn field(self, name: &str) -> Option<&'a Value> {
        self.0
            .iter()
            .find(|(key, value)| &*LabelKey::of(key) == name && !value.is_null())
            .map(|(_, value)| value)
    }

    pub fn object(self, name: &str) -> Option<Self> {
        Self::of(self.field(name)?)
    }

    pub fn number(self, name: &str) -> Option<f64> {
        to_number(self.field(name)?)
    }

    pub fn text(self, name: &str) -> Option<String> {
        to_line(self.field(name)?, MAX_ITEM_BYTES)
    }

    /// Returns the text of the first of these fields that has any.
    pub fn first_text(self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.text(name))
    }

    /// Does as `text` does, with room for a paragraph.
    pub fn long_text(self, name: &str) -> Option<String> {
        to_line(self.field(name)?, MAX_LONG_TEXT_BYTES)
    }

    /// Returns the items of a list. Any other value counts as a list of one.
    pub fn items(self, name: &str) -> &'a [Value] {
        match self.field(name) {
            Some(Value::Array(items)) => items,
            Some(item) => std::slice::from_ref(item),
            None => &[],
        }
    }

    /// Returns the texts in a list, without the blank ones.
    pub fn list(self, name: &str) -> Vec<String> {
        self.items(name)
            .iter()
            .filter_map(|item| to_line(item, MAX_ITEM_BYTES))
            .take(MAX_ITEMS)
            .collect()
    }

    /// Returns a shell command, unless the field is blank or says `manual`. Unlike a text, a command
    /// is never cut short or joined into one line, since it would then mean something else.
    pub fn command(self, name: &str) -> Result<Option<String>, String> {
        let text = self.field(name).and_then(Value::as_str);
        let command = text.unwrap_or_default().trim();
        if command.is_empty() || command.eq_ignore_ascii_case("manual") {
            return Ok(None);
        }
        if command.len() > MAX_ITEM_BYTES || command.contains(is_unsafe) {
            return Err(format!(
                "a `command` must be one line of at most {MAX_ITEM_BYTES} bytes; put more in a script"
            ));
        }
        Ok(Some(command.into()))
    }
}

/// Returns a finite number, which may have been given as a string.
pub fn to_number(value: &Value) -> Option<f64> {
    let number = match value {
        Value::String(text) => text.trim().parse().ok()?,
        _ => value.as_f64()?,
    };
    number.is_finite().then_some(number)
}

/// Returns a value as one line of text, or `None` if it says nothing.
pub fn to_line(value: &Value, max_bytes: usize) -> Option<String> {
    let line = match value {
        Value::Null | Value::Bool(_) => return None,
        Value::String(text) => one_line(text),
        _ => one_line(&value.to_string()),
    };
    if matches!(line.as_str(), "" | "{}" | "[]") {
        return None;
    }
    Some(truncate(&line, max_bytes).into_owned())
}

/// Changes an id so that it reads back as itself from a report's table. It must start with a letter,
/// and must not seem to say "none".
pub fn safe_id(id: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '_';
    let id: String = id
        .chars()
        .take(MAX_ID_CHARS)
        .map(|c| if is_safe(c) { c } else { '-' })
        .collect();

    let mut words = id.split(|c: char| !c.is_alphanumeric());
    let first_word = words.next().unwrap_or_default().to_ascii_lowercase();
    if id.starts_with(char::is_alphabetic) && !WORDS_FOR_NONE.contains(&first_word.as_str()) {
        id
    } else {
        format!("F-{id}")
    }
}
