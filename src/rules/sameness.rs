//! Decides whether two failures are the same one.
//!
//! Times, paths and addresses differ from one attempt to the next, and so does the order in which
//! tests finish. Counts, names and messages do not, so only those are compared.

use std::collections::BTreeSet;

use crate::model::Failure;

const TIME_UNITS: [&str; 12] = [
    "ns", "us", "µs", "ms", "s", "sec", "secs", "second", "seconds", "m", "min", "minutes",
];

/// The number after one of these labels is different in every attempt.
const VARYING_LABELS: [&str; 4] = ["pid", "process", "port", "duration_ms"];

/// A hex word at least this long is taken for a commit, a UUID or a Unix time, and not for a count.
const MIN_ID_CHARS: usize = 10;

/// Whether both failures have the same class and say the same, in any order of lines.
pub fn is_same(a: &Failure, b: &Failure) -> bool {
    a.class == b.class && gists_of_lines(&a.text) == gists_of_lines(&b.text)
}

fn gists_of_lines(text: &str) -> BTreeSet<String> {
    text.lines()
        .map(gist)
        .filter(|line| !line.is_empty())
        .collect()
}

/// Reduces a line to the words that stay the same between attempts.
/// `1 failed in 0.31s` gives `1 failed in`.
pub fn gist(line: &str) -> String {
    let words: Vec<_> = line
        .split(|c: char| c.is_whitespace() || "\"'`()[]<>,;=".contains(c))
        .filter(|word| !word.is_empty())
        .collect();

    let mut stable_words = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let word = word.trim_end_matches(['.', ':']);
        let previous = words[..index].last().copied().unwrap_or_default();
        let next = words.get(index + 1).copied().unwrap_or_default();
        if is_varying_number(previous, word, next) || is_duration(word) || is_time_or_address(word)
        {
            continue;
        }
        match word.split_once("::") {
            // `tests/cart.py::test_total` still names its test.
            Some((path, test_name)) if path.contains('/') => stable_words.push(test_name),
            _ if is_path(word) => {}
            _ => stable_words.push(word),
        }
    }
    stable_words.join(" ")
}

/// Whether the word is a number that its neighbours show to vary: `12 ms`, `pid 41`, or the thread's
/// id in `thread 'a' (411) panicked`.
fn is_varying_number(previous: &str, word: &str, next: &str) -> bool {
    if word.parse::<f64>().is_err() {
        return false;
    }
    let label = previous.trim_end_matches(':');
    let next = next.trim_end_matches('.');
    TIME_UNITS.contains(&next)
        || next == "panicked"
        || VARYING_LABELS
            .iter()
            .any(|varying| label.eq_ignore_ascii_case(varying))
}

/// Whether the word is like `0.31s` or `1m2s`.
fn is_duration(word: &str) -> bool {
    let unit = word.trim_start_matches(|c: char| c.is_ascii_digit() || ".hm".contains(c));
    starts_with_digit(word) && TIME_UNITS.contains(&unit)
}

/// Whether the word has a slash, and is not a fraction such as `3/7`.
fn is_path(word: &str) -> bool {
    word.contains(['/', '\\']) && !word.split('/').all(|part| part.parse::<u32>().is_ok())
}

fn is_time_or_address(word: &str) -> bool {
    let is_pointer = word.strip_prefix("0x").is_some_and(is_hex);
    let is_id =
        word.len() >= MIN_ID_CHARS && is_hex(word) && word.contains(|c: char| c.is_ascii_digit());
    is_pointer || is_id || is_timestamp_or_ip(word) || is_host_and_port(word)
}

/// Whether the word is like `12:04:11`, `2027-01-02T12:04:11Z` or `127.0.0.1`.
fn is_timestamp_or_ip(word: &str) -> bool {
    let is_numeric = starts_with_digit(word)
        && word
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b"-:.TZ+".contains(&byte));
    if !is_numeric {
        return false;
    }
    let is_time = word.contains(':');
    let is_date = word.matches('-').count() == 2;
    let is_ip = word.matches('.').count() == 3;
    is_time || is_date || is_ip
}

/// Whether the word is like `db.local:5432`, `localhost:80` or `:8080`.
fn is_host_and_port(word: &str) -> bool {
    let Some((host, port)) = word.rsplit_once(':') else {
        return false;
    };
    let is_port = !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
    is_port && (host.contains(['.', ':']) || matches!(host, "" | "localhost"))
}

/// Whether the text has only hex digits and the dashes of a UUID.
fn is_hex(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

fn starts_with_digit(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FailureClass;

    fn fail_alike(a: &str, b: &str) -> bool {
        is_same(
            &Failure::new(FailureClass::Logic, a),
            &Failure::new(FailureClass::Logic, b),
        )
    }

    #[test]
    fn times_paths_and_addresses_make_no_difference() {
        for (a, b) in [
            (
                "[12:04:11] refused 127.0.0.1:5432",
                "[12:09:50] refused 10.0.0.7:40112",
            ),
            (
                "at 2027-01-02T12:04:11.5Z in /tmp/a1/x.rs:12:5",
                "at 2027-01-03T01:00:00Z in /tmp/b2/x.rs:14:5",
            ),
            (
                "1 failed in 0.31s (1m2s), took 12 ms",
                "1 failed in 4.10s (2m9.5s), took 7 ms",
            ),
            (
                "<Cart at 0x7ffd10> pid=41 at 1767355451",
                "<Cart at 0x55aa00> pid=977 at 1767355999",
            ),
            (
                "thread 'a' (411) panicked at lib.rs:3:9:",
                "thread 'a' (873) panicked at lib.rs:4:9:",
            ),
            ("test a ok\ntest b FAILED", "test b FAILED\ntest a ok\n"),
        ] {
            assert!(fail_alike(a, b), "{a}");
        }
    }

    #[test]
    fn counts_names_and_values_make_a_difference() {
        for (a, b) in [
            ("3 failed", "2 failed"),
            ("passed 3/7", "passed 4/7"),
            ("FAILED tests/a.py::test_sum", "FAILED tests/a.py::test_tax"),
            ("expected 1.5, got 2", "expected 1.5, got 1.25"),
            ("error E0308", "error E0599"),
        ] {
            assert!(!fail_alike(a, b), "{a}");
        }
    }
}
