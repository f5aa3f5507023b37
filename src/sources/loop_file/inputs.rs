//! Reads the `inputs` of the front matter, and fills their values into bullets.
//!
//! ```text
//! inputs:
//!   benchmark: a command that prints a number
//!   passes: {default: 5, description: how many changes to try}
//! ```

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::LocatedText;
use super::bullets::BulletError;
use super::lint::LintList;
use crate::model::Input;
use crate::secrets;
use crate::sources::text::{list_item, split_leading};

const HINT: &str = "write `name: description`, or `name: {default: 5, description: …}`";

/// A word that is this near to `default` or `description` was meant to be that key.
const MAX_KEY_TYPOS: usize = 2;

/// The values of a run's inputs, by their names.
pub type InputValues = BTreeMap<String, String>;

/// Reads the text after `inputs:`, and the indented lines below it.
pub fn read(inline: &LocatedText, below: &[LocatedText], lints: &mut LintList) -> Vec<Input> {
    let names = inline.text.trim_matches(['[', ']', ' ']).split(',');
    let mut entries: Vec<_> = names
        .filter(|name| !name.trim().is_empty())
        .map(|name| (inline.line, name.trim(), Vec::new()))
        .collect();

    let indent_of = |line: &LocatedText| line.text.len() - line.text.trim_start().len();
    let entry_indent = below.first().map_or(0, indent_of);
    for line in below {
        match entries.last_mut() {
            Some((_, _, nested)) if indent_of(line) > entry_indent => nested.push(line.text.trim()),
            _ => entries.push((line.line, line.text.trim(), Vec::new())),
        }
    }

    let mut inputs: Vec<Input> = Vec::new();
    for (line, entry, nested) in entries {
        match read_entry(entry, &nested) {
            Ok(input) if inputs.iter().any(|other| other.is_named(&input.name)) => {
                let cause = format!("the input {} is declared twice", input.name);
                lints.error(line, cause, "keep one");
            }
            Ok(input) => inputs.push(input),
            Err(cause) => lints.error(line, cause, HINT),
        }
    }
    inputs
}

fn read_entry(entry: &str, nested: &[&str]) -> Result<Input, String> {
    let item = list_item(entry);
    let entry = item.unwrap_or(entry);
    let (mut name, mut rest) = entry.split_once(':').unwrap_or((entry, ""));
    // YAML's list of maps has `- name: passes`, with the other keys below it.
    if item.is_some() && name == "name" && is_name(rest.trim()) {
        name = rest;
        rest = "";
    }
    let name = unquoted(name);
    if !is_name(name) {
        return Err(format!(
            "{name:?} is not an input's name, which is a letter and then letters, digits, - or _"
        ));
    }

    let mut input = Input {
        name: name.into(),
        description: String::new(),
        default: None,
    };
    let text = format!("{rest} {}", nested.join(" "));
    let text = text.trim();
    if let Some(map) = text.strip_prefix('{') {
        let map = map
            .strip_suffix('}')
            .ok_or(format!("the braces of the input {name} are never closed"))?;
        set_keys(&mut input, &split_at_keys(map))?;
    } else if rest.trim().is_empty() && nested.first().is_some_and(|line| starts_with_key(line)) {
        set_keys(&mut input, nested)?;
    } else if text.parse::<f64>().is_ok() || starts_with_key(text) {
        return Err(format!(
            "{text:?} would be the description of {name}, and not its default"
        ));
    } else {
        input.description = unquoted(text.trim_start_matches(['>', '|'])).into();
    }
    Ok(input)
}

fn set_keys(input: &mut Input, pairs: &[&str]) -> Result<(), String> {
    for pair in pairs {
        let (key, value) = pair.split_once(':').unwrap_or((pair, ""));
        match key.trim() {
            "default" => input.default = Some(unquoted(value).into()),
            "description" => input.description = unquoted(value).into(),
            "" => {}
            key => return Err(format!("an input has no {key:?}")),
        }
    }
    Ok(())
}

/// Splits at the commas that a key follows, since a value may have commas of its own.
fn split_at_keys(map: &str) -> Vec<&str> {
    let mut pairs = Vec::new();
    let mut start = 0;
    for (offset, _) in map.match_indices(',') {
        if starts_with_key(&map[offset + 1..]) {
            pairs.push(&map[start..offset]);
            start = offset + 1;
        }
    }
    pairs.push(&map[start..]);
    pairs
}

fn starts_with_key(text: &str) -> bool {
    text.split_once(':').is_some_and(|(key, _)| {
        let mut keys = ["default", "description", "required"].into_iter();
        keys.any(|known| strsim::osa_distance(key.trim(), known) <= MAX_KEY_TYPOS)
    })
}

/// Unlike `plain_text`, this leaves the stars of a pattern such as `src/**`.
fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['"', '\'', '`']
        .into_iter()
        .filter_map(|quote| {
            let inside = text.strip_prefix(quote)?.strip_suffix(quote)?;
            (!inside.contains(quote)).then_some(inside)
        })
        .next()
        .unwrap_or(text)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

/// What stands for each `$name` in a loop's bullets.
pub struct InputScope<'a> {
    pub declared: &'a [Input],
    pub given: &'a InputValues,
}

/// A bullet's value, with its inputs filled in.
#[derive(Default)]
pub struct FilledValue {
    pub text: String,
    /// The inputs that it names.
    pub names: Vec<String>,
    /// One of those has neither a value nor a default.
    pub is_incomplete: bool,
    /// The first `$name` that is no input.
    pub undeclared: Option<String>,
}

impl InputScope<'_> {
    /// Fills in each `$name` outside backticks. An input that has no value yet gets `stand_in`, or
    /// else stays as it is written.
    pub fn fill(&self, value: &str, stand_in: Option<&str>) -> Result<FilledValue, BulletError> {
        let mut filled = FilledValue::default();
        let mut rest = value;
        while let Some(offset) = rest.find(['`', '$']) {
            filled.text.push_str(&rest[..offset]);
            rest = &rest[offset..];
            let used_bytes = if rest.starts_with('`') {
                let span = code_span(rest);
                filled.text.push_str(span);
                span.len()
            } else {
                self.fill_name(rest, stand_in, &mut filled)?
            };
            rest = &rest[used_bytes..];
        }
        filled.text.push_str(rest);
        Ok(filled)
    }

    /// Fills in the `$name` or `${name}` that starts the text, and returns its length.
    fn fill_name(
        &self,
        text: &str,
        stand_in: Option<&str>,
        filled: &mut FilledValue,
    ) -> Result<usize, BulletError> {
        static MENTION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^\$(?:\{[A-Za-z][A-Za-z0-9_-]*\}|[A-Za-z][A-Za-z0-9_-]*)")
                .expect("the pattern is sound")
        });
        let whole = MENTION.find(text).map_or("$", |found| found.as_str());
        // In `$first-4`, the hyphen is not a part of the name.
        let shorter = whole.rmatch_indices('-').map(|(end, _)| &whole[..end]);
        let found = std::iter::once(whole).chain(shorter).find_map(|mention| {
            let name = mention.trim_matches(['$', '{', '}']);
            let input = self.declared.iter().find(|input| input.is_named(name))?;
            Some((mention, input))
        });
        let Some((mention, input)) = found else {
            if whole != "$" {
                filled.undeclared.get_or_insert(whole.into());
            }
            filled.text.push_str(whole);
            return Ok(whole.len());
        };

        filled.names.push(input.name.clone());
        match self.given.get(&input.name).or(input.default.as_ref()) {
            Some(value) => {
                require_plain(&input.name, value)?;
                filled.text.push_str(value);
            }
            None => {
                filled.is_incomplete = true;
                filled.text.push_str(stand_in.unwrap_or(mention));
            }
        }
        Ok(mention.len())
    }
}

/// Only backticks make a command, so a value without them can never become one. A bullet is shown
/// and recorded, so it may hold no token.
fn require_plain(name: &str, value: &str) -> Result<(), BulletError> {
    if value.contains(|c: char| c == '`' || c.is_control()) || secrets::mask(value) != value {
        return Err(BulletError::new(
            format!(
                "the input {name} goes into this bullet, and has a backtick, a line break or a token"
            ),
            "give it a plain value",
        ));
    }
    Ok(())
}

/// Returns the code span that starts the text. One that is never closed takes all of it.
fn code_span(text: &str) -> &str {
    let (marks, rest) = split_leading(text, |c| c == '`');
    match rest.find(marks) {
        Some(inside) => &text[..inside + 2 * marks.len()],
        None => text,
    }
}
