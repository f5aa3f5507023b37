//! Finds private keys in PEM form. gitleaks' rule would run across the end of a JSON string.

use memchr::memmem;

use super::{FoundSecret, count_while, has_both_cases, is_base64, rest_of_escape};

const KIND: &str = "private key";
const DASHES: &[u8] = b"-----";
const BEGIN: &[u8] = b"-----BEGIN ";

/// The longest label in use is `PGP PRIVATE KEY BLOCK`.
const MAX_LABEL_BYTES: usize = 40;

/// Any line of a key but its last is longer than this, and ordinary words are shorter.
const MIN_LINE_BYTES: usize = 32;

/// This leaves room for the headers of an encrypted key, and for the code between two strings.
const MAX_GAP_BYTES: usize = 120;

pub fn find(text: &[u8], secrets: &mut Vec<FoundSecret>) {
    for start in memmem::find_iter(text, BEGIN) {
        let Some(body_start) = end_of_label(text, start + BEGIN.len()) else {
            continue;
        };
        let body_length = memmem::find(&text[body_start..], DASHES);
        let body_end = body_length.map_or(text.len(), |length| body_start + length);
        let lines = key_lines(&text[..body_end], body_start);
        if lines.is_empty() {
            continue;
        }
        if text[body_end..].starts_with(b"-----END ")
            && is_one_field(&text[body_start..body_end])
            && let Some(end) = end_of_label(text, body_end + DASHES.len())
        {
            secrets.push(FoundSecret {
                kind: KIND,
                range: start..end,
            });
        } else {
            // The key is cut off, or spread over several strings whose quotes must stay.
            secrets.extend(lines);
        }
    }
}

/// Finds the end of the dashes after a label, if the label is a private key's.
fn end_of_label(text: &[u8], start: usize) -> Option<usize> {
    let rest = &text[start..text.len().min(start + MAX_LABEL_BYTES)];
    let length = count_while(rest, |byte| byte.is_ascii_alphanumeric() || *byte == b' ');
    memmem::find(&rest[..length], b"PRIVATE KEY")?;
    let label_end = start + length;
    text[label_end..]
        .starts_with(DASHES)
        .then_some(label_end + DASHES.len())
}

fn is_one_field(body: &[u8]) -> bool {
    // Each of the two headers of an encrypted key has a comma.
    let own_commas = if memmem::find(body, b"DEK-Info:").is_some() {
        2
    } else {
        0
    };
    memchr::memchr2(b'"', b'|', body).is_none()
        && memchr::memchr_iter(b',', body).count() <= own_commas
}

/// Lists the lines of base64 that follow each other from `body_start` on.
fn key_lines(text: &[u8], body_start: usize) -> Vec<FoundSecret> {
    let mut lines = Vec::new();
    let mut last_end = body_start;
    let mut start = body_start;
    while start < text.len() && start - last_end <= MAX_GAP_BYTES {
        start += rest_of_escape(text, start);
        let end = start + count_while(&text[start..], is_base64);
        let line = &text[start..end];
        let is_last_line =
            !lines.is_empty() && line.ends_with(b"=") && line.len().is_multiple_of(4);
        if is_last_line || (line.len() >= MIN_LINE_BYTES && has_both_cases(line)) {
            lines.push(FoundSecret {
                kind: KIND,
                range: start..end,
            });
            last_end = end;
        }
        start = end + 1;
    }
    lines
}
