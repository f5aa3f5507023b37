//! Whether two failures are the same one.

use std::collections::BTreeSet;

use crate::model::Failure;

/// Times, paths and addresses differ from one try to the next, and so does the order in which tests
/// finish. Counts, names and messages do not.
pub fn is_same(a: &Failure, b: &Failure) -> bool {
    let lines = |failure: &Failure| {
        failure
            .text
            .lines()
            .map(gist)
            .filter(|line| !line.is_empty())
            .collect::<BTreeSet<_>>()
    };
    a.class == b.class && lines(a) == lines(b)
}

pub fn gist(line: &str) -> String {
    const UNITS: [&str; 12] = [
        "ns", "us", "µs", "ms", "s", "sec", "secs", "second", "seconds", "m", "min", "minutes",
    ];
    let words: Vec<_> = line
        .split(|c: char| c.is_whitespace() || "\"'`()[]<>,;=".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    let kept = words.iter().enumerate().filter_map(|(at, word)| {
        let word = word.trim_end_matches(['.', ':']);
        let is_number = word.parse::<f64>().is_ok();
        let follows = |names: &[&str]| {
            at > 0
                && names.iter().any(|name| {
                    words[at - 1]
                        .trim_end_matches(':')
                        .eq_ignore_ascii_case(name)
                })
        };
        let next = words
            .get(at + 1)
            .map_or("", |next| next.trim_end_matches('.'));
        let is_timed = is_number && UNITS.contains(&next);
        let is_numbered_afresh = is_number
            && (follows(&["pid", "process", "port", "duration_ms"]) || next == "panicked");
        let unit = word.trim_start_matches(|c: char| c.is_ascii_digit() || ".hm".contains(c));
        let is_duration = word.starts_with(|c: char| c.is_ascii_digit()) && UNITS.contains(&unit);
        let is_share = word.split('/').all(|part| part.parse::<u32>().is_ok());
        match word.split_once("::") {
            _ if is_timed || is_numbered_afresh || is_duration || is_time_or_address(word) => None,
            // `tests/cart.py::test_total` still names its test.
            Some((path, name)) if path.contains('/') => Some(name),
            _ if word.contains(['/', '\\']) && !is_share => None,
            _ => Some(word),
        }
    });
    kept.collect::<Vec<_>>().join(" ")
}

/// `12:04:11`, `2027-01-02T12:04:11Z`, `1767355451`, `127.0.0.1:5432`, `localhost:80`, `0x7ffd`, a commit or a UUID.
fn is_time_or_address(word: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_hex = |text: &str| {
        text.bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
    };
    let is_stamp = word.starts_with(|c: char| c.is_ascii_digit())
        && word
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b"-:.TZ+".contains(&byte));
    (is_stamp
        && (word.contains(':') || word.matches('-').count() == 2 || word.matches('.').count() == 3))
        || word.rsplit_once(':').is_some_and(|(host, port)| {
            is_digits(port) && (host.contains(['.', ':']) || matches!(host, "" | "localhost"))
        })
        || word.strip_prefix("0x").is_some_and(is_hex)
        || (word.len() >= 10 && is_hex(word) && word.contains(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FailureClass;

    fn same(a: &str, b: &str) -> bool {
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
            assert!(same(a, b), "{a}");
        }
    }

    #[test]
    fn counts_names_and_values_do() {
        for (a, b) in [
            ("3 failed", "2 failed"),
            ("passed 3/7", "passed 4/7"),
            ("FAILED tests/a.py::test_sum", "FAILED tests/a.py::test_tax"),
            ("expected 1.5, got 2", "expected 1.5, got 1.25"),
            ("error E0308", "error E0599"),
        ] {
            assert!(!same(a, b), "{a}");
        }
    }
}
