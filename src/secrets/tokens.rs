//! Finds the places where a vendor's token could start. Only long words are looked at.

use super::{FoundSecret, count_while, rest_of_escape, rules};

/// Shorter words are skipped without a look at most of their bytes.
const MIN_TOKEN_BYTES: usize = 18;

/// A rule sees no more than this of a word, so that one endless word takes linear time.
const MAX_TOKEN_BYTES: usize = 8192;

/// The bytes that tokens are made of. None of them means anything to JSON, CSV or a Markdown table.
const IS_WORD_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric()
            || matches!(byte, b'_' | b'-' | b'.' | b'+' | b'/' | b'=' | b'~');
        byte += 1;
    }
    table
};

fn is_word_byte(byte: &u8) -> bool {
    IS_WORD_BYTE[usize::from(*byte)]
}

pub fn find(text: &[u8], secrets: &mut Vec<FoundSecret>) {
    let mut start = 0;
    while let Some(window) = text.get(start..start + MIN_TOKEN_BYTES) {
        if let Some(gap) = window.iter().rposition(|byte| !is_word_byte(byte)) {
            start += gap + 1;
            continue;
        }
        let end = start + count_while(&text[start..], is_word_byte);
        find_in_word(&text[..end], start, secrets);
        start = end;
    }
}

/// Tries each part of the word that runs from `word_start` to the end of `text`.
fn find_in_word(text: &[u8], word_start: usize, secrets: &mut Vec<FoundSecret>) {
    let mut start = word_start + rest_of_code(text, word_start);
    while start + MIN_TOKEN_BYTES <= text.len() {
        let rest = &text[start..text.len().min(start + MAX_TOKEN_BYTES)];
        let Some((kind, length)) = rules::token_at_start(rest) else {
            start += count_while(&text[start..], u8::is_ascii_alphanumeric) + 1;
            continue;
        };
        // Vendors make their tokens longer over time, and the rest must not be left in the open.
        let end = start + length + count_while(&text[start + length..], u8::is_ascii_alphanumeric);
        secrets.push(FoundSecret {
            kind,
            range: start..end,
        });
        start = end;
    }
}

/// Says how many bytes at the start of a word belong to a code such as `\n`, `%20` or a colour.
fn rest_of_code(text: &[u8], start: usize) -> usize {
    let word = &text[start..];
    let digit_count = count_while(word, u8::is_ascii_digit);
    match text[..start].last() {
        Some(b'%') if word.iter().take(2).all(u8::is_ascii_hexdigit) => 2,
        Some(b'[' | b';') if digit_count > 0 && word.get(digit_count) == Some(&b'm') => {
            digit_count + 1
        }
        _ => rest_of_escape(text, start),
    }
}
