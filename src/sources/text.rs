//! Takes lines of Markdown apart: labels, words, inline markup, bullets and headings.

use std::borrow::Cow;
use std::ops::Deref;

use arrayvec::ArrayString;

use crate::record::markdown::ESCAPED;

/// Longer text is prose and not a label. The bound lets a `LabelKey` live on the stack.
const MAX_LABEL_KEY_BYTES: usize = 48;

const MAX_HEADING_LEVEL: usize = 6;

/// A label reduced to its ASCII letters and digits in lower case, so that spellings can be
/// compared.
///
/// `**Git SHA**`, `git_sha` and `gitSha` all have the key `gitsha`.
#[derive(PartialEq)]
pub struct LabelKey(ArrayString<MAX_LABEL_KEY_BYTES>);

impl LabelKey {
    /// Returns the key of a label. The key is empty if the text is too long to be a label.
    pub fn of(label: &str) -> Self {
        let mut key = ArrayString::new();
        for byte in label.bytes().filter(u8::is_ascii_alphanumeric) {
            if key.try_push(byte.to_ascii_lowercase().into()).is_err() {
                key.clear();
                break;
            }
        }
        Self(key)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for LabelKey {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for LabelKey {
    fn eq(&self, key: &&str) -> bool {
        self.as_str() == *key
    }
}

/// Returns the runs of letters and digits in the text. `PASS-NO-CHAOS` has three words.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

/// Returns whether the word is in the list, ignoring ASCII case.
pub fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| word.eq_ignore_ascii_case(listed))
}

/// Returns whether any whole word of the text is in the list, ignoring ASCII case.
pub fn has_any_word(text: &str, list: &[&str]) -> bool {
    words(text).any(|word| is_one_of(word, list))
}

/// Returns whether the first word of the text is in the list, ignoring ASCII case.
pub fn first_word_is_one_of(text: &str, list: &[&str]) -> bool {
    words(text).next().is_some_and(|word| is_one_of(word, list))
}

pub fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

/// Returns the text before the first `mark`, or all of the text if it has no such mark.
pub fn before_first(text: &str, mark: char) -> &str {
    text.split_once(mark).map_or(text, |(before, _)| before)
}

/// Splits the text after the characters at its start that `matches` accepts.
pub fn split_leading(text: &str, matches: impl Fn(char) -> bool) -> (&str, &str) {
    let rest = text.trim_start_matches(matches);
    text.split_at(text.len() - rest.len())
}

/// Returns the text without Markdown's bold marks, code marks and escapes, and without any quotes
/// around it.
pub fn plain_text(text: &str) -> String {
    plain_text_cow(text).into_owned()
}

/// Returns the plain text of a field or a cell, or `None` if it is empty or holds only a
/// placeholder such as `-` or `null`.
pub fn plain_value(text: &str) -> Option<String> {
    plain_value_cow(text).map(Cow::into_owned)
}

/// Returns the same as [`plain_value`], but copies the text only if it has markup to remove.
pub fn plain_value_cow(text: &str) -> Option<Cow<'_, str>> {
    let value = plain_text_cow(text);
    let is_placeholder = matches!(&*value, "" | "-" | "—" | "–" | "null");
    (!is_placeholder).then_some(value)
}

fn plain_text_cow(text: &str) -> Cow<'_, str> {
    let text = text.trim_ascii();
    let text = unquote(text, '"')
        .or_else(|| unquote(text, '\''))
        .unwrap_or(text);

    if memchr::memchr3(b'*', b'`', b'\\', text.as_bytes()).is_some() {
        remove_markup(text).into()
    } else {
        text.into()
    }
}

/// Returns the inside of the text if the whole is one quotation. `"a" or "b"` is not one.
fn unquote(text: &str, quote: char) -> Option<&str> {
    let inside = text.strip_prefix(quote)?.strip_suffix(quote)?;
    (!inside.contains(quote)).then_some(inside)
}

fn remove_markup(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut copy_from = 0;
    let mut escaped_offset = None;

    for offset in memchr::memchr3_iter(b'*', b'`', b'\\', text.as_bytes()) {
        if escaped_offset == Some(offset) {
            continue;
        }
        let rest = &text[offset..];
        let mark_len = if rest.starts_with('\\') && rest[1..].starts_with(ESCAPED) {
            escaped_offset = Some(offset + 1);
            1
        } else if rest.starts_with("**") {
            2
        } else if rest.starts_with('`') {
            1
        } else {
            // A single star stays, since it is as likely a glob or a product as emphasis.
            continue;
        };
        if offset >= copy_from {
            plain.push_str(&text[copy_from..offset]);
            copy_from = offset + mark_len;
        }
    }
    plain.push_str(&text[copy_from..]);

    let trimmed = plain.trim_ascii();
    if trimmed.len() == plain.len() {
        plain
    } else {
        trimmed.to_owned()
    }
}

/// Returns the text after the marker if the line is a list item, such as `- text` or `2) text`.
pub fn list_item(line: &str) -> Option<&str> {
    let (number, after_number) = split_leading(line, |c| c.is_ascii_digit());
    let after_marker = if number.is_empty() {
        line.strip_prefix(['-', '*', '+', '•'])?
    } else {
        after_number.strip_prefix(['.', ')'])?
    };
    after_marker
        .starts_with([' ', '\t'])
        .then(|| after_marker.trim_ascii_start())
}

#[derive(Clone, Copy)]
pub struct MarkdownHeading<'a> {
    /// The level is 1 for `# Title`, 2 for `## Title`, and so on.
    pub level: usize,
    pub title: &'a str,
}

/// Reads a line such as `## Findings`.
pub fn parse_heading(line: &str) -> Option<MarkdownHeading<'_>> {
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    let is_heading = (1..=MAX_HEADING_LEVEL).contains(&level) && title.starts_with([' ', '\t']);
    is_heading.then(|| MarkdownHeading {
        level,
        title: title.trim_ascii(),
    })
}
