//! Finds credentials in text, and masks them.
//!
//! The text may be JSON, CSV or Markdown, so a secret's range never holds a quote, a `|` or half of an
//! escape. Every record passes through here, often in a process that lives for milliseconds, so
//! nothing is set up until something that looks like a token is seen.

mod passwords;
mod private_keys;
mod rules;
#[cfg(test)]
mod tests;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;

const MASK: &str = "[masked]";

#[derive(Debug, Clone, PartialEq)]
pub struct FoundSecret {
    /// What it is, in words such as "GitHub token".
    pub kind: &'static str,
    pub range: Range<usize>,
}

/// Lists the secrets in the order of the text. Their ranges do not overlap.
pub fn find(text: &str) -> Vec<FoundSecret> {
    let mut candidates = Vec::new();
    tokens::find(text.as_bytes(), &mut candidates);
    private_keys::find(text.as_bytes(), &mut candidates);
    passwords::find_in_urls(text, &mut candidates);
    passwords::find_aws_keys(text, &mut candidates);
    candidates.sort_by_key(|secret| secret.range.start);

    let mut secrets: Vec<FoundSecret> = Vec::new();
    for secret in candidates {
        match secrets.last_mut() {
            Some(last) if secret.range.start < last.range.end => {
                last.range.end = last.range.end.max(secret.range.end);
            }
            _ => secrets.push(secret),
        }
    }
    secrets
}

/// Replaces each secret with `[masked]`.
pub fn mask(text: &str) -> Cow<'_, str> {
    let secrets = find(text);
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for secret in secrets {
        masked.push_str(&text[copied..secret.range.start]);
        masked.push_str(MASK);
        copied = secret.range.end;
    }
    masked.push_str(&text[copied..]);
    Cow::Owned(masked)
}

/// Says how many bytes at `position` finish an escape such as `\n`, whose backslash is before them.
fn rest_of_escape(text: &[u8], position: usize) -> usize {
    if !text[..position].ends_with(b"\\") {
        return 0;
    }
    match &text[position..] {
        [b'n' | b'r' | b't' | b'b' | b'f' | b'/', ..] => 1,
        [b'u', digits @ ..]
            if count_while(&digits[..digits.len().min(4)], u8::is_ascii_hexdigit) == 4 =>
        {
            5
        }
        _ => 0,
    }
}

fn count_while(bytes: &[u8], belongs: impl Fn(&u8) -> bool) -> usize {
    bytes.iter().take_while(|byte| belongs(byte)).count()
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}

/// Random base64 has both cases, which tells it from a hash in hex and from a row of `x`.
fn has_both_cases(bytes: &[u8]) -> bool {
    bytes.iter().any(u8::is_ascii_lowercase) && bytes.iter().any(u8::is_ascii_uppercase)
}
