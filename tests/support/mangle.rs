//! Spoils sound input in the ways that parsers trip on.

use fastrand::Rng;

/// What parsers trip on: wide and invisible characters, those whose case changes their length, the edges of numbers.
const SPLICES: &str = "é 漢 İ ẞ \u{202e} \u{feff} \x1b[31m \0 \r \n \n\n \t 🦀 — | ** ` ``` # ### - : , . \" ' \\ [ ] { } ( ) < > \
    $( && ; % / /* // <!-- --- 0 -1 4294967295 4294967296 18446744073709551615 1e999 NaN null 9999-99-99 +262143-01-01 1-4000000000";

pub fn mangle(rng: &mut Rng, text: &[u8]) -> Vec<u8> {
    let (mut bytes, splices) = (text.to_vec(), SPLICES.split(' ').collect::<Vec<_>>());
    for _ in 0..rng.usize(1..8) {
        let at = rng.usize(..=bytes.len());
        let (span, splice) = (
            at..(at + rng.usize(..40)).min(bytes.len()),
            splices[rng.usize(..splices.len())],
        );
        let digits = || {
            let start = at
                + bytes[at..]
                    .iter()
                    .take_while(|byte| !byte.is_ascii_digit())
                    .count();
            start
                ..start
                    + bytes[start..]
                        .iter()
                        .take_while(|byte| byte.is_ascii_digit())
                        .count()
        };
        let (span, with) = match rng.u8(..20) {
            0 => (at..bytes.len(), vec![]),
            1 => (at..at, vec![rng.u8(..)]),
            2 => (at..at, splice.repeat(rng.usize(..300)).into()),
            3..6 => (span, vec![]),
            6..9 => (at / 2..at / 2, bytes[span].into()),
            9..13 => (
                digits(),
                splices[splices.len() - 1 - rng.usize(..11)].into(),
            ),
            _ => (at..at, splice.into()),
        };
        bytes.splice(span, with);
    }
    bytes
}
