//! Spoils sound input in the ways that parsers trip on.

use std::ops::Range;

use fastrand::Rng;

/// Parsers trip on these pieces, which spaces separate: wide and invisible characters, those whose
/// case changes their length, syntax, and the edges of numbers.
const SPLICES: &str = concat!(
    "é 漢 İ ẞ \u{202e} \u{feff} \x1b[31m \0 \r \n \n\n \t 🦀 — ",
    "| ** ` ``` # ### - : , . \" ' \\ [ ] { } ( ) < > $( && ; % / /* // <!-- --- ",
    "0 -1 4294967295 4294967296 18446744073709551615 1e999 NaN null ",
    "9999-99-99 +262143-01-01 1-4000000000",
);

/// This many pieces at the end of `SPLICES` can take the place of a number.
const NUMBER_SPLICES: usize = 11;

/// Returns the text after a few random edits.
pub fn mangle(rng: &mut Rng, text: &[u8]) -> Vec<u8> {
    let mut bytes = text.to_vec();
    let splices: Vec<_> = SPLICES.split(' ').collect();
    for _ in 0..rng.usize(1..8) {
        let start = rng.usize(..=bytes.len());
        let span = start..(start + rng.usize(..40)).min(bytes.len());
        let splice = splices[rng.usize(..splices.len())];
        let (replaced, replacement) = match rng.u8(..20) {
            0 => (start..bytes.len(), vec![]),
            1 => (start..start, vec![rng.u8(..)]),
            2 => (start..start, splice.repeat(rng.usize(..300)).into()),
            3..6 => (span, vec![]),
            6..9 => (start / 2..start / 2, bytes[span].into()),
            9..13 => {
                let number = splices[splices.len() - 1 - rng.usize(..NUMBER_SPLICES)];
                (next_digits(&bytes, start), number.into())
            }
            _ => (start..start, splice.into()),
        };
        bytes.splice(replaced, replacement);
    }
    bytes
}

/// Returns the first run of digits at or after `from`, or an empty range at the end.
fn next_digits(bytes: &[u8], from: usize) -> Range<usize> {
    let skipped = bytes[from..]
        .iter()
        .take_while(|byte| !byte.is_ascii_digit());
    let start = from + skipped.count();
    let digits = bytes[start..]
        .iter()
        .take_while(|byte| byte.is_ascii_digit());
    start..start + digits.count()
}
